"""`recover` and `power`: what a design can show, from simulated learners, in plain words."""

from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from catmodel._arguments import checked
from catmodel._compare.estimates import with_value_names, without_mirrors
from catmodel._engine.definition import ModelName
from catmodel._engine.simulation import check_seed
from catmodel._errors import InputError
from catmodel._estimate.plan import make_plan
from catmodel._estimate.simulating import fitted_variants
from catmodel._experiment.designs.loading import load_design, names_a_design
from catmodel._jobs.workers import Computing, Progress
from catmodel._planning.learners import (
    AS_DESIGNED,
    Pool,
    check_learners,
    check_plan,
    make_truths,
    plan_on_design,
    pool_on_design,
    study_manifest,
)
from catmodel._planning.power import N_STUDIES, PowerAnalysis, analyse_power
from catmodel._planning.recovery import (
    is_design,
    pool_on_results,
    recovery_tables,
    strong_trade_offs,
)
from catmodel._report.findings import (
    ENOUGH_POWER,
    EVIDENCE_NAMES,
    has_power,
    is_enough,
    simulated_unit,
)
from catmodel._results.folder import load_results
from catmodel._results.plan import Plan
from catmodel._results.results import Power, Recovery, Results, fingerprint
from catmodel._statistics import ALPHA, wilson_interval
from catmodel._words import count, grouped, listing

_DEFAULT_LEARNERS = 100
# Of rank correlations between true values and estimates.
_GOOD, _POOR = 0.8, 0.5
# Of the share of learners who are given to their true model.
_RELIABLE = 0.8
_WIDE_ERROR = 0.05


@checked
def recover(
    design_or_results: str | PathLike[str] | Results,
    models: ModelName | Sequence[ModelName] | None = None,
    *,
    true: Mapping[str, Any] | None = None,
    fixed: Mapping[str, Any] | None = None,
    free: Sequence[str] = (),
    bounds: Mapping[str, Any] | None = None,
    plan: str | PathLike[str] | Mapping[str, Any] | None = None,
    evidence: str | None = None,
    priors: bool = False,
    learners: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    cluster: str | None = None,
    checkpoint: str | PathLike[str] | None = None,
    progress: Progress | None = None,
) -> Recovery:
    """Simulate learners of each model, fit every model to them, and see what comes back.

    Args:
        design_or_results: A built-in design's name, a design file, or results or their folder. With
            results, each participant is simulated on their own trials.
        models: Built-in models' names, FILE.py:CLASS or subclasses of `Model`. By default gcm-nw,
            gcm-sw and gcm-mw, unless the plan has models. With results, it picks among those
            fitted, and is by default all of them.
        true: The learners' true values or ranges, as in `{"scale": (3, 20), "alcove:scale": 4}`.
            Free parameters that it leaves out get their plausible ranges or, with results, each
            participant's estimates.
        fixed: Parameters to fix and settings to choose, as in `{"scale": 5, "r": 1}`. A name
            applies to the models that have it.
        free: More parameters to fit, besides those that each model fits by default.
        bounds: Other bounds to fit parameters within, as in `{"scale": (0.1, 50)}`.
        plan: A plan whose models are used, as a TOML file or a dictionary.
        evidence: What the verdict rests on, "predictive" or "bic", as in `fit`.
        priors: Whether to estimate at the posterior mode, under the declared priors.
        learners: How many to simulate of each model. By default 100 on a design. With results it is
            the number of people, or 20 if that is more.
        seed: Decides the sequences, the true values and the responses.
        jobs: How many processes to use. By default one per core.
        cluster: The address of a Dask scheduler to use instead, as in tcp://HOST:8786.
        checkpoint: A file in which finished work is saved. The same call goes on from there.
        progress: A function that is called with the number of steps done and the number in all.

    Returns:
        How well the parameters and the models were found again.
    """
    check_learners(learners)
    check_seed(seed)
    source, computing = design_or_results, Computing(jobs, cluster, checkpoint, progress)
    if not isinstance(source, Results) and is_design(source):
        design = load_design(source)
        full_plan, variants = make_plan(
            plan, models, fixed or {}, free, bounds, evidence=evidence, priors=priors
        )
        check_plan(full_plan)
        truths = make_truths(variants, true or {}, typical=True)
        learners = learners or _DEFAULT_LEARNERS
        full_plan = plan_on_design(full_plan, design, truths, seed)
        pool = pool_on_design(design, truths, learners, [AS_DESIGNED], full_plan, computing)
        origin = {"source": Path(source).name, "design": design.content}
    else:
        if fixed or free or bounds or plan or priors:
            raise InputError(
                "Results are recovered with the models as they were fitted. For other settings, "
                "fit again, or give a design. --true changes the simulated values."
            )
        results = source if isinstance(source, Results) else load_results(source)
        full_plan, variants = fitted_variants(results, models, evidence=evidence)
        full_plan = full_plan.model_copy(update={"seed": seed})
        truths = make_truths(variants, true or {}, typical=False)
        pool = pool_on_results(results, full_plan, truths, learners, computing)
        names = listing((table["name"] for table in results.manifest.inputs), most=3)
        origin = {"source": f"the trials of {names}", "fits": fingerprint(results)}
    tables = recovery_tables(pool)
    conclusion = [
        *_model_findings(tables["confusion"], full_plan),
        *_sameness(pool.equivalent_models),
        *_parameter_findings(tables["parameter_recovery"], tables["trade_offs"]),
        *_failures(pool),
        _assumptions(pool, fitted="fits" in origin),
    ]
    n_learners = pool.scores["learner"].nunique()
    manifest = study_manifest(
        Recovery,
        full_plan,
        truths,
        pool.runs,
        **origin,
        learners=n_learners,
        seed=seed,
        conclusion=conclusion,
    )
    return Recovery(**{name: _marked(table) for name, table in tables.items()}, manifest=manifest)


@checked
def power(
    design: str | PathLike[str],
    models: ModelName | Sequence[ModelName] | None = None,
    *,
    participants: int | Sequence[int] | None = None,
    trials: int | Sequence[int] | None = None,
    share: float = 1.0,
    true: Mapping[str, Any] | None = None,
    fixed: Mapping[str, Any] | None = None,
    free: Sequence[str] = (),
    bounds: Mapping[str, Any] | None = None,
    plan: str | PathLike[str] | Mapping[str, Any] | None = None,
    evidence: str | None = None,
    priors: bool = False,
    learners: int = 500,
    seed: int = 0,
    jobs: int | None = None,
    cluster: str | None = None,
    checkpoint: str | PathLike[str] | None = None,
    progress: Progress | None = None,
) -> Power:
    """The chance that the report's headline names the true model, by size of study.

    A design that cannot separate the models is refused at once.

    Args:
        design: A built-in design's name, or a design file.
        models: Built-in models' names, FILE.py:CLASS or subclasses of `Model`. By default gcm-nw,
            gcm-sw and gcm-mw, unless the plan has models.
        participants: The sizes of group to try. By default 5, 10, 15, 20, 30, 40 and 60.
        trials: The numbers of trials with feedback to try. By default half, all and twice the
            design's.
        share: The share of people who follow the true model. The others follow its rivals.
        true: The learners' true values or ranges, as in `{"scale": (3, 20), "alcove:scale": 4}`.
            Free parameters that it leaves out get their plausible ranges.
        fixed: Parameters to fix and settings to choose, as in `{"scale": 5, "r": 1}`. A name
            applies to the models that have it.
        free: More parameters to fit, besides those that each model fits by default.
        bounds: Other bounds to fit parameters within, as in `{"scale": (0.1, 50)}`.
        plan: A plan whose models are used, as a TOML file or a dictionary.
        evidence: What the verdict rests on, "predictive" or "bic", as in `fit`.
        priors: Whether to estimate at the posterior mode, under the declared priors.
        learners: How many learners of each model the studies are drawn from. More of them make the
            error smaller.
        seed: Decides the sequences, the true values and the responses.
        jobs: How many processes to use. By default one per core.
        cluster: The address of a Dask scheduler to use instead, as in tcp://HOST:8786.
        checkpoint: A file in which finished work is saved. The same call goes on from there.
        progress: A function that is called with the number of steps done and the number in all.

    Returns:
        The power for each true model and size of study.
    """
    check_learners(learners)
    check_seed(seed)
    computing = Computing(jobs, cluster, checkpoint, progress)
    if not names_a_design(design):
        raise InputError(f"{design} is no design. Give a built-in design's name or a .toml file.")
    loaded = load_design(design)
    full_plan, variants = make_plan(
        plan, models, fixed or {}, free, bounds, evidence=evidence, priors=priors
    )
    check_plan(full_plan)
    truths = make_truths(variants, true or {}, typical=True)
    full_plan = plan_on_design(full_plan, loaded, truths, seed)
    analysis = analyse_power(
        loaded, truths, participants, trials, share, learners, full_plan, computing
    )
    conclusion = [
        *_power_findings(analysis, share),
        f"Each study was judged by {EVIDENCE_NAMES[full_plan.evidence]}, as its report would be.",
        *_sameness(analysis.equivalent_models),
        *_failures(analysis.pool),
        _assumptions(analysis.pool, fitted=False),
    ]
    manifest = study_manifest(
        Power,
        full_plan,
        truths,
        analysis.pool.runs,
        source=Path(design).name,
        design=loaded.content,
        learners=analysis.n_learners,
        studies=N_STUDIES,
        share=share,
        seed=seed,
        conclusion=conclusion,
    )
    scores = _marked(analysis.pool.scores)
    return Power(power=_marked(analysis.table), scores=scores, manifest=manifest)


def _marked(table: pd.DataFrame) -> pd.DataFrame:
    """Mark each row as simulated, by the model that answered."""
    return table.assign(simulated=table["true_model" if "true_model" in table else "model"])


def _sameness(groups: Sequence[Sequence[str]]) -> Iterator[str]:
    for labels in groups:
        if len(labels) > 1:
            yield f"{listing(labels)} are the same model on these trials, and count as one."


def _failures(pool: Pool) -> Iterator[str]:
    failed = pool.scores[pool.scores.get("log_evidence", pool.scores["log_likelihood"]).isna()]
    for model, rows in failed.groupby("model", sort=False):
        yield f"{count(len(rows), 'fit')} of {model} failed. A model that failed was not chosen."


def _assumptions(pool: Pool, *, fitted: bool) -> str:
    values = {truth.variant.label: str(truth) for truth in pool.truths}
    alike = grouped(values, values.get)
    stated = "; ".join(f"for {listing(labels)}, {text}" for text, labels in alike.items() if text)
    if fitted:
        exceptions = f", except: {stated}" if stated else ""
        return f"The learners had the participants' fitted values{exceptions}."
    if not stated:
        return "The models have no free parameters."
    return f"All this assumes these true values: {stated}. Change them with --true."


def _model_findings(table: pd.DataFrame, plan: Plan) -> Iterator[str]:
    is_right = table["true_model"] == table["chosen_model"]
    right = table[is_right].set_index("true_model")["confusion"]
    if len(right) < 2:
        return
    weak, (unit, units) = right.index[right < _RELIABLE], simulated_unit(plan.by)
    is_pooled = plan.by in ("all", "condition")
    subject = f"If people are all alike, one {unit}'s data" if is_pooled else f"One {unit}'s data"
    if len(weak):
        yield f"{subject} often miss the true model when that is {listing(weak, last='or')}."
    else:
        yield f"{subject} usually pick the true model."
    if is_pooled:
        yield (
            f"Everyone in a simulated {unit} had the same values, as in your fit. Real people "
            "differ, and a wrong model can then fit their pooled responses best. To see whether "
            "models can be told apart in such people, fit without --by and recover those results."
        )
    rates = (f"{rate:.0%} of {model}" for model, rate in right.items())
    wrong = table[~is_right].nlargest(1, "confusion").iloc[0]
    mistake = (
        f" The commonest mistake is to take {wrong['true_model']} for {wrong['chosen_model']} "
        f"({wrong['confusion']:.0%})."
    )
    n_learners = round(table.loc[table["true_model"] == right.idxmin(), "n"].sum())
    low, high = wilson_interval(right.min(), n_learners)
    yield (
        f"By {EVIDENCE_NAMES[plan.evidence]}, the true model was picked for "
        f"{listing(rates, most=100)} {units}. With {n_learners:,} of each, the lowest rate has a "
        f"95% interval of {low:.0%} to {high:.0%}." + (mistake if wrong["n"] else "")
    )


def _parameter_findings(summary: pd.DataFrame, trade_offs: pd.DataFrame) -> Iterator[str]:
    varied = with_value_names(without_mirrors(summary)).dropna(subset="rank_correlation")
    for model, values in varied.groupby("model", sort=False):
        r = values.set_index("name")["rank_correlation"].round(2)
        grades = {
            "well": r >= _GOOD,
            "roughly": r.between(_POOR, _GOOD, "left"),
            "poorly": r < _POOR,
        }
        parts = [
            f"{listing((f'{name} ({rho:.2f})' for name, rho in r[which].items()), most=6)} {grade}"
            for grade, which in grades.items()
            if which.any()
        ]
        yield f"{model} recovers {'; '.join(parts)}, by rank correlation with the true values."
    for model, pairs in strong_trade_offs(trade_offs).groupby("model", sort=False):
        named = [
            f"{pair.parameter} and {pair.other} ({pair.correlation:.2f})"
            for pair in pairs.itertuples()
        ]
        yield f"In {model} these trade off, so their errors go together: {'; '.join(named[:4])}."
    if varied.empty and len(summary):
        yield (
            "The true parameters did not vary enough for correlations, so the table gives only the "
            "estimates' errors. Give a range, as in --true scale=3..20."
        )


def _power_findings(analysis: PowerAnalysis, share: float) -> Iterator[str]:
    """A study has to work whichever model is true, so each size is judged by its worst case."""
    table, designed = analysis.table, analysis.designed_trials
    up_to = "up to " if analysis.has_criterion else ""
    worst = table.loc[table.groupby(["trials", "participants"])["power"].idxmin()]
    smallest = worst[is_enough(table)[worst.index]].drop_duplicates("trials")
    goal = f"at least an {ENOUGH_POWER:.0%} chance of naming the true model, whichever it is"
    if smallest.empty:
        yield f"Even the largest group tried does not have {goal}."
    else:
        plan = smallest.iloc[int((smallest["trials"] - designed).abs().argmin())]
        yield (
            f"Plan for {count(plan['participants'], 'participant')} if each has "
            f"{up_to}{count(plan['trials'], 'training trial')}. From that size on, there is {goal}."
        )
    for _, rows in worst.groupby("trials"):
        reached = smallest[smallest.index.isin(rows.index)]
        row = reached.iloc[0] if len(reached) else rows.iloc[-1]
        yield (
            f"With {up_to}{count(row['trials'], 'training trial')} and "
            f"{count(row['participants'], 'participant')}, the chance is "
            f"{'' if len(reached) else 'still only '}{row['power']:.0%} (95% interval "
            f"{row['low']:.0%} to {row['high']:.0%}) in the worst case, "
            f"where {row['true_model']} is true."
        )
        fewer = rows[rows["participants"] < row["participants"]]
        if len(lucky := fewer[has_power(fewer)]):
            yield (
                f"There {count(lucky['participants'].iloc[0], 'participant')} also reach "
                f"{ENOUGH_POWER:.0%}, but some larger groups do not, so do not count on it."
            )
    if analysis.guessers:
        yield (
            f"Where {listing(analysis.guessers, last='or')} is true, a study also counts as right "
            "if it finds that no model is better than guessing."
        )
    if analysis.has_criterion:
        given = analysis.pool.scores.groupby("trials")["n_responses"].mean()
        means = (f"{n:,.0f} responses with up to {at:,} trials" for at, n in given.items())
        yield (
            "The design's criterion can end training sooner. On average, tests included, learners "
            f"gave {listing(means, most=20)}. Where these are alike, so is the power, and a "
            "difference is the simulation's error."
        )
    if (misled := table.iloc[int(table["wrong"].argmax())])["wrong"] > ALPHA:
        yield (
            f"Beware: where {misled['true_model']} is true, {misled['wrong']:.0%} of studies with "
            f"{count(misled['participants'], 'participant')} and "
            f"{count(misled['trials'], 'trial')} name another model."
        )
    if table["standard_error"].max() > _WIDE_ERROR:
        yield (
            f"The intervals come from simulating only {analysis.n_learners:,} learners of each "
            "model. Raise --learners to narrow them."
        )
    yield (
        "Every participant was taken to follow the true model. Real groups are mixed, and need "
        "more people: try --share 0.8."
        if share == 1
        else f"{share:.0%} of people were taken to follow the true model, and the rest its rivals."
    )
