"""The Methods section, from the settings that were really used."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from catmodel._compare.verdict import BY_BIC, BY_HELD_OUT, Verdict
from catmodel._data.columns import COUNT, DAY, KIND, RUN, TOLD, TOLD_CATEGORY
from catmodel._data.rows import (
    CLASSIFICATION,
    INFERENCE,
    RATING,
    RECOGNITION,
    confidence_questions,
    counts_of,
    distinct_rows,
    has_counts,
    has_verdict_only,
    is_asked,
    is_classification,
    is_exposure,
    is_modelled,
    is_pooled,
)
from catmodel._data.table import modelled_rows, standard_rows
from catmodel._engine.joining import SWITCH_RATE, without_files
from catmodel._engine.race.scoring import STRAY_MEDIAN
from catmodel._engine.switching import RESPONSES_IN_USE
from catmodel._engine.variant import LEAST_CHANCE
from catmodel._estimate import posterior as sampler
from catmodel._estimate import yardstick
from catmodel._estimate.checks import N_SIMULATIONS
from catmodel._estimate.group_tables import unconverged_models
from catmodel._estimate.means import published
from catmodel._estimate.population import PRIOR_WEIGHT_PER_FIT
from catmodel._estimate.problem import OK
from catmodel._estimate.selection import BEYOND_LUCK
from catmodel._report.citing import CATMODELS_OWN, Citations
from catmodel._report.findings import SCHEMES
from catmodel._results.manifest import Manifest, ModelRecord, StudyManifest
from catmodel._results.plan import BIC, BY_BLOCK, EACH_BLOCK, PARTICIPANT, SHARED_BY
from catmodel._results.results import Power, Results, Study
from catmodel._words import count, grouped, listing, settings_text

_SHARING = {
    "run": "separately for each run (one participant learning one problem)",
    "participant": "with one fit for each participant",
    "condition": "with one fit for all the participants in a condition",
    "all": "with one fit for all the participants",
    "block": "separately for each block of each run, from the responses of that block alone",
    "last-block": "separately for each run, from the responses of its last block alone",
}


def methods(results: Results, verdict: Verdict, cite: Citations) -> list[str]:
    manifest = results.manifest
    if manifest.plan.is_of_means:
        data, fitting = _means(results), _fitting_means(results, cite)
    else:
        data, fitting = _data(results, cite), _fitting(results, cite)
    paragraphs = [
        data,
        _models(manifest, cite, results),
        fitting,
        _comparison(results, verdict, cite),
        [*_inference(results, cite), _software(manifest)],
    ]
    return list(filter(None, map(" ".join, paragraphs)))


def _data(results: Results, cite: Citations) -> Iterator[str]:
    rows = standard_rows(results.trials)
    is_choice = is_asked(rows, kinds := results.manifest.plan.scored_kinds)
    frame = rows if is_choice.all() else rows[is_choice]
    analysed = results.scores[results.scores["n_responses"] > 0].drop_duplicates(RUN)
    counts, is_answered, pooled = counts_of(frame), frame["response"] != "", is_pooled(rows)
    missed = counts[~is_answered & ~(frame["feedback"] & pooled)].sum()
    unscored = counts[is_answered & ~frame["scored"]].sum()

    def responses(n: int, people: "pd.Series[str]") -> str:
        if pooled:
            return count(n, "pooled response")
        return f"{count(n, 'response')} from {count(people.nunique(), 'participant')}"

    yield (
        f"The data were {responses(counts[is_answered].sum(), frame['participant'])} in "
        f"{count(len(distinct_rows(frame[RUN])), 'run')}"
        + (f"; {missed:,} more were missed." if missed else ".")
    )
    if has_counts(rows):
        yield "Responses without feedback were given as counts, and taken to be independent."
    if not is_classification(rows).all():
        yield from _other_kinds(rows, kinds, cite)
    if DAY in rows and rows[DAY].nunique() > 1:
        yield "Each participant's days were one continuing run, with nothing forgotten overnight."
    if unscored:
        yield f"The table marked {count(unscored, 'response')} as not to be scored."
    if len(results.exclusions):
        rules = results.exclusions.drop_duplicates("rule")
        yield f"Exclusions: {'; '.join(rules['reason'] + ' (' + rules['criterion'] + ')')}."
    if is_last := results.manifest.plan.by == "last-block":
        yield "Only the last block of each run was scored."
    if unscored or len(results.exclusions) or is_last:
        yield f"That left {responses(analysed['n_responses'].sum(), analysed['participant'])}."
    yield from _attributes(results)
    simulations = (source["origin"].get("simulation") for source in results.manifest.inputs)
    yield from map(cite.quoting, dict.fromkeys(map(_simulation, filter(None, simulations))))
    yield from (f"Source: {cite.crediting(credit)}" for credit in results.trials.citations)


def _means(results: Results) -> Iterator[str]:
    file, design = (source["name"] for source in results.manifest.inputs)
    n_means = count(len(published(results.means)), "mean")
    yield f"The data were {n_means} ({file}) of the design {design}."
    yield from _attributes(results)


def _fitting_means(results: Results, cite: Citations) -> Iterator[str]:
    manifest, plan = results.manifest, results.manifest.plan
    yield (
        "A model's mean was its probability of the response, averaged over the same trials of "
        f"{count(plan.sequences or 0, 'sequence')} in each condition (seed {plan.seed}). No "
        "criterion ended a phase early."
    )
    if responsive := manifest.learn_from_responses:
        yield (
            f"Since responses affect {listing(responsive)}, they were simulated, with the same "
            "random numbers at all parameter values."
        )
    if "se" in results.means:
        yield "Errors were normal, with the variance error_sd² plus the squared standard error."
    else:
        yield "Errors were normal with the SD error_sd, which makes the fit one of least squares."
    sharing = "from all the means together" if plan.by == "all" else "separately for each condition"
    yield from _search(manifest, sharing, cite)


def _attributes(results: Results) -> Iterator[str]:
    attributes = results.trials.metadata.attributes
    if named := [f"{name} ({attribute})" for name, attribute in attributes.items()]:
        yield f"The stimulus attributes were {listing(named, most=30)}."
    else:
        yield "The stimuli had no attributes: to the models, each was equally unlike all others."
    if any(attribute.range and not attribute.coordinates for attribute in attributes.values()):
        yield "Numeric attributes were rescaled from these ranges to run from 0 to 1."
    if any(attribute.coordinates for attribute in attributes.values()):
        yield "Coordinates were used as they stand."
    if files := [file["name"] for file in results.manifest.stimuli.values()]:
        each = ", and a model saw only the file that its label names" if files[1:] else ""
        yield f"They came from {listing(files)}{each}."


def _other_kinds(rows: pd.DataFrame, kinds: Sequence[str], cite: Citations) -> Iterator[str]:
    is_other = ~rows[KIND].isin(kinds)
    trials = rows.loc[is_other, [*RUN, "trial", KIND]].drop_duplicates()[KIND]
    others = [count(n, f"{kind} trial") for kind, n in trials.value_counts(sort=False).items()]
    yield f"Those are the responses on {listing(kinds)} trials, which were fitted."
    if others:
        yield f"The data also had {listing(others)}."
    modelled = is_modelled(rows, kinds)
    if n_examples := int((modelled & ~is_asked(rows, {CLASSIFICATION, *kinds})).sum()):
        yield f"The models learned from {count(n_examples, 'labelled example')}."
    if n_studied := int(is_exposure(rows, modelled).sum()):
        yield f"The models stored {count(n_studied, 'unlabelled example')}, as of one category."
    if (rows[KIND] == RECOGNITION).any():
        correction = f"the log-linear correction ({cite('Hautus, 1995')})"
        yield f"For recognition, d' took {correction}."


def _judgements(rows: pd.DataFrame, kinds: Sequence[str], cite: Citations) -> Iterator[str]:
    if RECOGNITION in kinds:
        yield (
            "A stimulus was called old with probability F / (F + old_criterion), where F is its "
            f"summed similarity to all that the model had stored ({cite('Nosofsky, 1988')})."
        )
    if INFERENCE in kinds:
        yield (
            "A missing feature was given each value in proportion to the completed stimulus's "
            "summed similarity to its category, raised to the power inference_gamma."
        )
    if RATING in kinds:
        confidence = confidence_questions(rows)
        follows = [
            f"{name} followed the probability of the choice that was made"
            if name in confidence
            else f"{name} followed the summed similarity to the stimulus's category, relative to "
            "its mean over the rated stimuli"
            for name in rows["question"][is_asked(rows, [RATING])].unique()
        ]
        yield (
            "Ratings were ordered logistic responses with evenly spaced thresholds: "
            f"{'; '.join(follows)}."
        )


def _simulation(simulation: Mapping[str, Any]) -> str:
    return (
        f"Responses were simulated by {simulation['model']} on {listing(simulation['from'])} "
        f"(seed {simulation['seed']}), with {settings_text(simulation['set'])}."
    )


def model_descriptions(manifest: Manifest) -> list[str]:
    sentences = []
    for label, entry in manifest.entries.items():
        name = without_files(entry.model)
        base = "" if label == name else f"a variant of {name}, "
        source = " It is catmodel's own model." if entry.model in CATMODELS_OWN else ""
        sentences.append(f"{label} is {base}{manifest.models[label].description}.{source}")
    return sentences


def _models(manifest: Manifest, cite: Citations, results: Results | None = None) -> Iterator[str]:
    """There are no `results` where the data were simulated for a study of power or recovery."""
    yield from map(cite.quoting, model_descriptions(manifest))
    if manifest.has_races:
        yield from _races(manifest, cite, results)
    set_ups = {}
    for label, entry in manifest.entries.items():
        model = manifest.models[label]
        set_up = f"we fitted {_each(model.bounds) or 'nothing'}"
        if entry.set:
            set_up += f", with {cite.quoting(settings_text(entry.set))}"
        if model.priors:
            set_up += f". The priors were {_each(model.priors, most=100)}"
        set_ups[label] = set_up
    for set_up, labels in grouped(set_ups, set_ups.__getitem__).items():
        yield f"For {listing(labels)}, {set_up}."


def _each(by_parameter: Mapping[str, str], most: int = 12) -> str:
    return listing((f"{name} ({words})" for name, words in by_parameter.items()), most=most)


def _races(manifest: Manifest, cite: Citations, results: Results | None) -> Iterator[str]:
    yield (
        "Choices and response times were fitted together by a racing diffusion "
        f"({cite('Tillman, Van Zandt & Logan, 2020')}), "
        "with one accumulator for each option, a noise of 1 and no "
        "spread of starting points. An option's drift rate was a baseline plus a multiple of "
        "the probability that the model gave it on that trial."
    )
    if any(entry.set.get("race_stray") != 0 for entry in manifest.plan.models):
        yield (
            "A share of responses were strays, which were blind guesses with log-logistic times "
            f"(shape 1, median {STRAY_MEDIAN:g} s)."
        )
    if results is None:
        return
    rows = modelled_rows(results.trials)
    is_missed = (rows["response"] == "") & is_classification(rows)
    if rows.dropna(subset="rt").duplicated([*RUN, "trial", "rt"]).any():
        yield "Questions that shared one time were one race between their combinations of answers."
    if (rows["rt"].isna() & (rows["response"] != "")).any():
        yield "A response without a time was scored by its choice alone."
    if is_missed.any():
        yield "A miss was scored only if its deadline was known, as a race that outlasted it."


def _fitting(results: Results, cite: Citations) -> Iterator[str]:
    manifest, by = results.manifest, results.manifest.plan.by
    runs, kinds = results.scores.drop_duplicates(RUN), manifest.plan.scored_kinds
    n_people, rows = runs["participant"].nunique(), standard_rows(results.trials)
    told, pooled = [name for name in TOLD if name in rows], is_pooled(rows)
    whose = f"{'each' if n_people > 1 else 'the'} participant's own"
    if pooled:
        n_people, whose = 1, "the table's"
    judgements = list(_judgements(rows, kinds, cite))
    rows = rows.filter(["response", "feedback", "scored", COUNT, *told])[is_asked(rows, kinds)]
    is_missed = rows["response"] == ""
    afresh = f", starting afresh on every {'run' if pooled else 'problem'},"
    yield (
        f"{'Each' if len(manifest.models) > 1 else 'The'} model went through {whose} sequence of "
        f"trials{afresh if len(runs) > n_people else ''} and predicted each response from the "
        "trials before it."
    )
    yield from judgements
    if CLASSIFICATION in kinds and (rows["scored"] & ~is_missed & ~rows["feedback"]).any():
        yield "Trials without feedback taught no category."
    if has_verdict_only(rows).any():
        yield "Where feedback said only right or wrong, no more than that was learned from it."
    if TOLD_CATEGORY in rows and (rows[TOLD_CATEGORY] != "").any():
        yield "The label that was learned was the one shown, also where it was false."
    unscored = ["missed"] if is_missed.any() and not (manifest.has_races or pooled) else []
    has_lost_responses = (
        len(results.exclusions) and (results.exclusions["excluded"] != PARTICIPANT).any()
    )
    if has_lost_responses or (~rows["scored"] & ~is_missed & (counts_of(rows) > 0)).any():
        unscored.append("left out")
    if unscored:
        yield (
            f"A response that was {listing(unscored, last='or')} was not scored, but its trial "
            "stayed in the sequence."
        )
    sharing = _SHARING[by]
    if n_people == 1 and by not in BY_BLOCK:
        n_fits = len(results.fits) // len(manifest.models)
        sharing = f"separately for each {by}" if n_fits > 1 else "from all the responses together"
    elif by == "condition" and runs["condition"].nunique() == 1:
        sharing = _SHARING["all"]
    yield from _search(manifest, sharing, cite)


def _search(manifest: Manifest, sharing: str, cite: Citations) -> Iterator[str]:
    if not any(model.bounds for model in manifest.models.values()):
        return
    search = cite.quoting(manifest.search)
    yield f"Parameters were estimated {_estimation(manifest)}, {sharing}, using {search}."
    if joined := [label for label, model in manifest.models.items() if model.members]:
        yield (
            f"In the search for {listing(joined)}, a member that was in charge of more than about "
            f"{RESPONSES_IN_USE} responses paid BIC's penalty for each parameter beyond the "
            "simplest member's."
        )


def _estimation(manifest: Manifest) -> str:
    at_mode = "at the posterior mode, under independent normal priors on their fitting scales"
    if not manifest.with_priors:
        return "by maximum likelihood"
    if len(manifest.with_priors) == len(manifest.models):
        return at_mode
    return f"{at_mode} ({listing(manifest.with_priors, most=100)}) or else by maximum likelihood"


def _comparison(results: Results, verdict: Verdict, cite: Citations) -> Iterator[str]:
    scopes = verdict.scopes.values()
    if verdict.scores.empty:
        return
    criterion = _criterion(results.manifest, cite)
    if len(verdict.equivalent_models) == 1:
        text = f"The fit was set against guessing by {criterion}"
    else:
        text = f"Models were compared with each other and with guessing by {criterion}"
    if verdict.by_block:
        text += " in each block"
    n_runs = len(verdict.scores.drop_duplicates(RUN))
    if n_runs < len(results.scores.drop_duplicates(RUN)):
        text += f", over the {count(n_runs, 'run')} in which no fit failed"
    elif n_runs > 1:
        text += ", summed over the runs"
    yield f"{text}."
    if verdict.source == BY_BIC:
        yield f"AIC ({cite('Akaike, 1974')}) is given beside it."
    else:
        yield from _evidence(results.manifest, is_group=verdict.n_participants > 1)
        yield f"AIC ({cite('Akaike, 1974')}) and BIC ({cite('Schwarz, 1978')}) are also given."
    n_tests = max(scope.differences["p"].count() for scope in scopes)
    if n_tests > 1:
        holms = cite.quoting("Holm's (1979)")
        yield (
            f"Differences were tested with paired t tests over participants, with {holms} "
            "correction for the number of pairs, and called reliable at p < .05."
        )
    elif n_tests:
        yield (
            "The difference was tested with a paired t test over participants, and called reliable "
            "at p < .05."
        )
    if n_tests and verdict.shared:
        yield "Since participants shared parameters, p values are approximate."
    if selection := next((scope for scope in scopes if scope.has_selection), None):
        works = f"{cite('Stephan et al., 2009')}; {cite('Rigoux et al., 2014')}"
        stand_ins = {BY_BIC: "−BIC/2 as their ", BY_HELD_OUT: "held-out log-likelihood as their "}
        stand_in = stand_ins.get(selection.frequencies["evidence"][0], "")
        yield (
            "Model frequencies and protected exceedance probabilities came from random-effects "
            f"model selection ({works}), with a flat Dirichlet "
            f"prior and each participant's {stand_in}log evidence."
        )
    if len(results.yardstick):
        yield _yardstick(cite)


def _yardstick(cite: Citations) -> str:
    return (
        "As a yardstick, a conditional logistic regression, corrected by gradient-boosted trees, "
        "predicted each response from that participant's earlier stimuli, responses and feedback, "
        f"and was trained only on other participants ({yardstick.N_FOLDS} folds). A model's "
        "completeness is its gain in predictive log-likelihood over guessing, as a share of the "
        f"yardstick's ({cite('Fudenberg et al., 2022')}), with a delta-method interval over "
        "participants."
    )


def _criterion(manifest: Manifest, cite: Citations) -> str:
    if manifest.plan.evidence == BIC:
        return f"the Bayesian information criterion (BIC; {cite('Schwarz, 1978')})"
    return "predictive evidence"


def _evidence(manifest: Manifest, *, is_group: bool) -> Iterator[str]:
    yield (
        "That is the likelihood averaged over parameter values, whose log is the sum of the log "
        "probabilities given to the responses before each was made."
    )
    if is_group and "participant" in SHARED_BY[manifest.plan.by]:
        has_formulas = any(entry.vary for entry in manifest.plan.models)
        means = (
            "means that followed any formulas" if has_formulas else "one mean for all conditions"
        )
        yield (
            "For each participant, the average was over a normal population on the fitting scales, "
            f"with {means}. It was estimated from the other participants under the priors below, "
            "and mixed with those priors at the weight of one participant."
        )
    else:
        yield "The average was over the priors below, with no population."
    entries, models = manifest.entries, manifest.models
    for weighed, labels in grouped(entries, lambda it: listing(entries[it].weigh or ())).items():
        if weighed:
            yield f"For {listing(labels, most=100)}, the average was also over {weighed}."
    if any(SWITCH_RATE in model.population_priors for model in models.values() if model.members):
        yield "A joined model had to switch between the first scored response and the last."
    if any("p" in (entry.weigh or ()) for entry in entries.values()):
        yield "Each value of p counted as much as it was common among any other participants."
    yield from _priors({label: model.population_priors for label, model in models.items()})
    lacks_lapse = any("lapse" not in model.population_priors for model in models.values())
    if lacks_lapse and not manifest.plan.is_of_means:
        yield (
            f"A model without a free lapse gave each response at least {LEAST_CHANCE:g} of the "
            "probability of a guess."
        )
    yield (
        "The averages were found by adaptive importance sampling. To beat guessing, a model had to "
        f"make the data {np.exp(BEYOND_LUCK):.0f} times as probable."
    )


def _priors(by_label: Mapping[str, Mapping[str, str]]) -> Iterator[str]:
    for stated, labels in grouped(by_label, lambda it: _each(by_label[it], most=100)).items():
        if stated:
            yield f"For {listing(labels, most=100)}, the normal priors were {stated}."


def _inference(results: Results, cite: Citations) -> Iterator[str]:
    manifest, plan = results.manifest, results.manifest.plan
    if len(results.held_out):
        used = listing(SCHEMES[scheme].method for scheme in results.held_out["scheme"].unique())
        yield f"Held-out log-likelihoods were found {used}."
        if plan.by == EACH_BLOCK and plan.cross_validate:
            yield "Trials were held out within each block."
    fitted = {label: model for label, model in manifest.models.items() if model.bounds}
    if plan.intervals and fitted:
        stepped = [label for label, model in fitted.items() if model.stepped]
        ways = ["profile likelihood"] if len(stepped) < len(fitted) else []
        if stepped:
            ways.append(
                f"a parametric bootstrap of {plan.bootstraps:,} refits ({listing(stepped)})"
            )
        yield f"The 95% intervals of the estimates came from {listing(ways, last='or')}."
        if with_priors := manifest.with_priors:
            yield f"Those of {listing(with_priors, most=100)} took the priors in."
    yield from _levels(results)
    if len(results.group_parameters):
        yield from _hierarchy(results, cite)
    if len(results.posterior_checks):
        yield from _posterior(results, cite)
    if len(results.predictive_checks):
        yield (
            f"Predictive checks used {N_SIMULATIONS} simulations of the study at the estimates. "
            f"The seed for random numbers was {plan.seed}."
        )


def _levels(results: Results) -> Iterator[str]:
    frame, columns = results.trials.frame, list[str]()
    for label, model in results.manifest.models.items():
        if per := model.per:
            splits = listing(f"{name} had a value per {listing(by)}" for name, by in per.items())
            yield f"Within each fit of {label}, {splits}."
            columns += [name for by in per.values() for name in by]
    if columns:
        yield "In BIC, each value cost the log of the number of responses that it applied to."
    further = frame.columns.intersection(columns).difference(RUN)
    if any(frame.groupby(RUN)[name].nunique().max() > 1 for name in further):
        yield (
            "Where a level changed within a run, the model went through the whole run at each "
            "level's values, and that level's responses were scored."
        )
    if len(results.level_differences) and results.level_differences["p"].notna().any():
        yield "Differences between levels were tested by the jackknife over participants."


def _hierarchy(results: Results, cite: Citations) -> Iterator[str]:
    plan = results.manifest.plan
    yield (
        "For the hierarchical estimates, each parameter was normal in the population on its "
        "fitting scale (usually a log scale, and log ratios for shares), with one spread."
    )
    if not plan.hierarchical and any(entry.weigh for entry in plan.models):
        yield "They were of the models as set up for the evidence, each in its best form."
    entries = results.manifest.entries
    estimated = [label for label in entries if label in set(results.group_parameters["model"])]
    for formulas, labels in grouped(estimated, lambda it: listing(entries[it].vary or ())).items():
        if formulas:
            yield f"In {listing(labels)}, means followed {formulas}."
            yield "Any other parameter had one mean."
        elif results.scores["condition"].nunique() > 1:
            yield f"In {listing(labels)}, each condition had its own means."
    if is_split := any(model.per for model in results.manifest.models.values()):
        yield (
            "A parameter with several values per person had a deviation for the person, and a "
            "further one for each of those values."
        )
    if plan.posterior:
        return
    failed = unconverged_models(results.group_parameters)
    priors = {label: model.population_priors for label, model in results.manifest.models.items()}
    if any(priors.values()):
        yield (
            "The fit was by maximum marginal likelihood, with importance sampling. A parameter's "
            "prior was that of its mean. Its spread's was half-normal with the same SD, as a "
            f"density of the log spread, and was raised to the power 1 + {PRIOR_WEIGHT_PER_FIT:g}n "
            "for n fits."
        )
        if plan.evidence == BIC:  # or they were stated with the evidence
            yield from _priors(priors)
    else:  # older results
        yield (
            "The fit was by maximum marginal likelihood under weak priors, with importance "
            f"sampling ({cite('Cornuet et al., 2012')})."
        )
    if failed:
        yield f"It did not converge for {listing(failed, most=100)}."
    if set(estimated).difference(failed):
        has_repeats = results.fits.duplicated(["model", "participant"]).any()
        yield "Intervals came from the information matrix" + (
            ", clustered by participant where one had several fits or over two levels."
            if has_repeats or is_split
            else "."
        )


def _posterior(results: Results, cite: Citations) -> Iterator[str]:
    plan = results.manifest.plan
    yield (
        f"Posteriors were drawn by the No-U-Turn sampler ({cite('Hoffman & Gelman, 2014')}) "
        "in nutpie, with "
        f"{sampler.N_CHAINS} chains of {plan.draws:,} draws. A run was accepted with R-hat "
        f"below {sampler.LARGEST_R_HAT}, bulk and tail effective sample sizes of "
        f"{sampler.FEWEST_EFFECTIVE} or more ({cite('Vehtari et al., 2021')}) and at most "
        f"{sampler.MOST_DIVERGING:.1%} divergences, and was otherwise repeated once, for twice as "
        "long and in smaller steps. Intervals hold the central 95% of the draws."
    )
    checks = results.posterior_checks
    if len(failed := checks[checks["status"] != OK]):
        yield f"Of {count(len(checks), 'run')}, {len(failed):,} failed again and gave no estimates."
    if len(longer := checks[checks["n_draws"] > sampler.N_CHAINS * plan.draws]):
        yield f"For {listing(longer['model'])}, the draws are those of that longer run."
    yield from _priors(
        {it: results.manifest.models[it].posterior_priors for it in results.posteriors}
    )
    if plan.hierarchical:
        yield "Those were the priors of the means, and each spread's was half-normal with that SD."


def _software(manifest: Manifest) -> str:
    versions = (f"{name} {version}" for name, version in manifest.versions.items())
    return f"Software: {listing(versions)}."


def study_methods(study: Study, cite: Citations) -> list[str]:
    manifest = study.manifest
    sentences = []
    if any(model.bounds for model in manifest.models.values()):
        search = cite.quoting(manifest.search)
        sentences.append(f"The simulated data were fitted {_estimation(manifest)}, using {search}.")
    if len(manifest.models) > 1:
        sentences.append(f"The models were compared by {_criterion(manifest, cite)}.")
        if manifest.plan.evidence != BIC:
            sentences.append("The learners of each model were scored in groups of about 30.")
            sentences += _evidence(manifest, is_group=True)
    if _has_ranges(manifest):
        sentences.append(
            "True values given as a range were drawn evenly on a log scale, or on a plain scale if "
            "the range reaches 0."
        )
    text = " ".join([*sentences, f"The seed was {manifest.seed}."])
    if isinstance(study, Power):
        text += (
            " The error of each estimate of power, from the finite numbers of learners and of "
            f"studies, was found by the infinitesimal jackknife ({cite('Efron, 2014')})."
        )
    return [" ".join(_models(manifest, cite)), f"{text} {_software(manifest)}"]


def _has_ranges(manifest: StudyManifest) -> bool:
    """A study's true values are lists of numbers where they are ranges, or shares."""
    for key, value in manifest.true.items():
        label, _, name = key.rpartition(":")
        bounds = manifest.models.get(label, ModelRecord()).bounds.get(name.partition(".")[0], "")
        if isinstance(value, list | tuple) and not bounds.startswith("log ratio"):
            return True
    return False
