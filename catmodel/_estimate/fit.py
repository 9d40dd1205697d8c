"""`fit`, from trial tables to results: plan, prepare, fit, analyse and record."""

from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from typing import Any

from catmodel._arguments import checked_except
from catmodel._data.columns import RUN
from catmodel._data.importing.stimulus_table import StimulusFiles, read_with_stimuli
from catmodel._data.sources import Tables
from catmodel._engine.definition import ModelName
from catmodel._estimate.analysis import analyse
from catmodel._estimate.covariates import Participants
from catmodel._estimate.group_tables import unconverged_models
from catmodel._estimate.manifest import fit_manifest, needed_trials
from catmodel._estimate.means import MeansSource, means_to_fit
from catmodel._estimate.plan import make_plan, with_kinds, with_representations
from catmodel._estimate.preparing import Preparation, warn
from catmodel._estimate.problem import OK
from catmodel._estimate.simulating import refuse_design
from catmodel._jobs.workers import Computing, Progress
from catmodel._results.plan import OPTIONS
from catmodel._results.results import Results
from catmodel._words import count, listing, split_names

_REMEDY = "Try fixing a parameter that your question does not need, with --set."


# The plan checks its own options, though those that are names must first be of the right kind.
@checked_except(*OPTIONS - {"by", "evidence", "kinds", "leave_out"})
def fit(
    tables: Tables,
    models: ModelName | Sequence[ModelName] | None = None,
    *,
    means: MeansSource | None = None,
    sequences: int | None = None,
    fixed: Mapping[str, Any] | None = None,
    free: Sequence[str] = (),
    bounds: Mapping[str, Any] | None = None,
    kinds: Sequence[str] = (),
    by: str | None = None,
    per: Mapping[str, Any] | None = None,
    vary: Sequence[str] = (),
    participants: Participants | None = None,
    stimuli: StimulusFiles | None = None,
    plan: str | PathLike[str] | Mapping[str, Any] | None = None,
    evidence: str | None = None,
    mix_simulated: bool = False,
    priors: bool = False,
    intervals: bool = False,
    cross_validate: bool = False,
    hierarchical: bool = False,
    posterior: bool = False,
    leave_out: Sequence[str] = (),
    draws: int | None = None,
    bootstraps: int | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    checkpoint: str | PathLike[str] | None = None,
    progress: Progress | None = None,
) -> Results:
    """Fit models to trial tables or published means, and find how well each predicts them.

    Args:
        tables: A file, a folder, a DataFrame, a `TrialTable`, or a list of these. With `means`, it
            is a design's file or a built-in design's name.
        models: Built-in models' names, FILE.py:CLASS or subclasses of `Model`. By default gcm-nw,
            gcm-sw and gcm-mw, unless the plan has models.
        means: A file or a DataFrame of published means, such as learning curves, to fit in place
            of responses.
        sequences: Over how many of the design's sequences a model's means are taken, in each
            condition. By default 24.
        fixed: Parameters to fix and settings to choose, as in `{"scale": 5, "r": 1}`. A name
            applies to the models that have it.
        free: More parameters to fit, besides those that each model fits by default.
        bounds: Other bounds to fit parameters within, as in `{"scale": (0.1, 50)}`.
        kinds: The kinds of trial to score, of "classification", "recognition", "rating" and
            "inference". By default classification or, where there is none, whatever there is.
        by: Which runs share parameters: "run" (none do, which is the default), "participant",
            "condition" or "all". With "block", each block of a run has a fit of its own, and with
            "last-block" only the last is fitted.
        per: Parameters that have several values within a fit, as in `{"scale": "condition"}`: one
            per "participant", per "run", or per level of a column or of a list of columns.
        vary: Formulas for the group's means, such as "scale ~ condition + age". The fit is then
            hierarchical, and by default each participant's runs share their parameters.
        participants: A file or a DataFrame with a row per participant, whose columns `per` and
            `vary` can name as they do those of the trial table.
        stimuli: A file of coordinates by the name in `stimulus`, which take the place of the
            table's attributes. With several files, each model is fitted with each.
        plan: A TOML file with labelled models, options and exclusions, or a dictionary of the same
            shape.
        evidence: What the verdict rests on. By default "predictive", which is how well each model
            predicts a new person. "bic" skips that, the population and the yardstick.
        mix_simulated: Whether to allow simulated learners among people.
        priors: Whether to estimate at the posterior mode instead, under the declared priors.
        intervals: Whether to give each estimate a 95% interval.
        cross_validate: Whether to score each model on responses that it was not fitted to.
        hierarchical: Whether to estimate the population of just the parameters that are fitted,
            more exactly, and with any evidence.
        posterior: Whether to draw from the posterior of each fit or, if the fit is hierarchical,
            of the whole group. This needs the extra `bayes`.
        leave_out: "participant", "condition" or both, to predict each from the others.
        draws: How many draws each of a posterior's four chains makes. By default 1,000.
        bootstraps: How many refits give an interval where the likelihood has steps. By default 200.
        seed: Decides the evidence's draws, the folds and the simulations. By default 0.
        jobs: How many processes to use. By default one per core.
        cluster: The address of a Dask scheduler to use instead, as in tcp://HOST:8786.
        checkpoint: A file in which finished work is saved. The same call goes on from there.
        progress: A function that is called with the number of steps done and the number in all.
            There is one step per fit, and more for the evidence and the checks.

    Returns:
        The fits, estimates and predictions. Nothing is saved until you call `save_results`.
    """
    options = {name: value for name, value in locals().items() if name in OPTIONS}
    options["leave_out"] = split_names(leave_out) or None
    options["kinds"] = split_names(kinds) or None
    if means is None:
        refuse_design(tables)
    full_plan, variants = make_plan(
        plan, models, fixed, free, bounds, per, vary, has_means=means is not None, **options
    )
    people = full_plan.participants if participants is None else participants
    full_plan = full_plan.model_copy(update={"participants": None})
    published = None
    if full_plan.is_of_means:
        given = {"--participants": people is not None, "--stimuli": bool(stimuli)}
        published = means_to_fit(tables, means, full_plan, variants, given)
        variants = list(map(published.observing, variants))
    table = published.trials if published else read_with_stimuli(tables, stimuli)
    full_plan, variants = with_kinds(full_plan, variants, table)
    full_plan, variants = with_representations(full_plan, variants, table.metadata.stimuli)
    work = Preparation(published or table, people, full_plan, variants)
    with Computing(jobs, cluster, checkpoint, progress).start(lambda: work.identity) as workers:
        result_tables, responsive = analyse(work, workers)
    manifest = fit_manifest(work, responsive)
    trials = needed_trials(work.table, manifest)
    results = Results(**result_tables, exclusions=work.exclusions, trials=trials, manifest=manifest)
    warn(unconverged(results))
    return results


def unconverged(results: Results) -> Iterator[str]:
    """Names each analysis that was asked for and gives no numbers, with what to do about it."""
    plan, labels = results.manifest.plan, unconverged_models(results.group_parameters)
    if labels and not (plan.posterior and plan.hierarchical):  # that has checks of its own
        what = "hierarchical fit" if plan.hierarchical else "estimate of the population"
        yield (
            f"The {what} of {listing(labels, most=100)} did not converge, so it gives no "
            f"group values, differences or shrunken estimates. The separate fits stand. {_REMEDY}"
        )
        if plan.leave_out and plan.hierarchical:
            yield "Its predictions of those left out come from a pooled fit to the others instead."
    yield from failed_posteriors(results)
    if len(held_out := results.held_out):
        failed = held_out[held_out["log_likelihood"].isna()].drop_duplicates([*RUN, "model"])
        for model, rows in failed.groupby("model", sort=False):
            yield (
                f"{model} has no held-out score for {count(len(rows), 'run')}, since a fit to the "
                "other responses failed or did not converge. Those runs are not in the held-out "
                f"comparison. {_REMEDY}"
            )


def failed_posteriors(results: Results) -> Iterator[str]:
    if (checks := results.posterior_checks).empty:
        return
    for model, rows in checks.groupby("model", sort=False):
        if len(failed := rows[rows["status"] != OK]):
            yield (
                f"The posterior of {model} failed its checks for {listing(failed['whose'])} (at "
                f"worst R-hat {failed['r_hat'].max():.3f}, {failed['effective_draws'].min():,.0f} "
                f"effective draws and {count(failed['divergences'].max(), 'divergence')}), so "
                "nothing is concluded from those draws. They are saved only for finding the "
                "cause. Try more --draws, or fix a parameter that the data say little about."
            )
