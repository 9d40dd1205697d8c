"""From a plan and trials to the problems to fit. All that can be refused is, before any work."""

import logging
from collections.abc import Iterable, Iterator, Sequence

from catmodel._data.checks import without_slips
from catmodel._data.columns import LONGEST_LIKELY_MEDIAN_RT
from catmodel._data.rows import RECOGNITION, is_asked
from catmodel._data.runs import Run, split_runs
from catmodel._data.sources import SideTable
from catmodel._data.table import TrialTable, choice_rows
from catmodel._data.values import Slip
from catmodel._engine.parameters import Parameter, Shares
from catmodel._engine.variant import Variant, columns_read_by, shared_observation
from catmodel._errors import InputError
from catmodel._estimate.covariates import (
    Covariates,
    Participants,
    read_participants,
    slips_in_trials,
    with_participants,
)
from catmodel._estimate.evidence import MOST_VALUES
from catmodel._estimate.exclusions import apply_exclusions, without_excluded
from catmodel._estimate.held_out import learns_from_responses
from catmodel._estimate.hierarchy import hierarchies_of
from catmodel._estimate.means import PublishedMeans
from catmodel._estimate.population import FEWEST_PARTICIPANTS
from catmodel._estimate.posterior import N_CHAINS
from catmodel._estimate.problem import Problem
from catmodel._estimate.sharing import (
    check_blocks,
    check_splits,
    covariate_names,
    problems_of,
    sharings_of,
)
from catmodel._results.plan import BIC, PARTICIPANT, PREDICTIVE, Plan
from catmodel._results.posteriors import check_bayes_extra
from catmodel._words import count, listing

# With more, each attribute has too few responses to go round.
_MOST_ATTRIBUTES_FITTED = 50
_NO_ATTRIBUTES = (
    "The stimuli have no attributes, so the models know only which stimulus is which, and take "
    "all to be equally unlike. They can learn a stimulus that recurs, but cannot generalise to a "
    "new one, and their fits say nothing about similarity or attention. To add features, such as "
    "ratings or scaling coordinates, give the table columns named like attr_size."
)
_MOST_NUMBERS_DRAWN = 100_000_000
_log = logging.getLogger(__name__)


class Preparation:
    def __init__(
        self,
        data: TrialTable | PublishedMeans,
        about: Participants | None,
        plan: Plan,
        variants: Sequence[Variant],
    ) -> None:
        """`about` is any table of facts about the participants."""
        self.variants, self.advice = variants, list[str]()
        self.people: SideTable | None = None
        self.means = data if isinstance(data, PublishedMeans) else None
        if isinstance(data, PublishedMeans):
            all_runs = runs = self._runs_of_means(data, plan, variants)
        else:
            all_runs, runs = self._runs_of_trials(data, about, plan, variants)

        offered: list[str] = list(self.people.cells.text.columns) if self.people else []
        covariates = Covariates(self.table, covariate_names(plan), runs, offered)
        self.sharings = sharings_of(plan, runs, covariates)
        # The second are the problems that there would be without the plan's exclusions.
        self.problems = self.unexcluded = problems_of(variants, runs, plan.by, self.sharings)
        if len(self.exclusions):
            self.unexcluded = problems_of(variants, all_runs, plan.by, self.sharings)
        # All that decides the results, by which a checkpoint knows its job.
        self.identity = plan.model_dump(), variants, all_runs, runs, covariates

        for problem in self.problems:
            check_splits(problem, plan)
        _check_people(plan, [run for run in runs if run.scored.any()])
        if plan.posterior:
            _check_posterior(plan, self.problems)
        hierarchies_of(self.problems, self.sharings, plan)  # which refuses a faulty formula
        self.plan, reasons = feasible(plan, self.unexcluded)
        self.advice += reasons

    def _runs_of_trials(
        self, table: TrialTable, about: Participants | None, plan: Plan, variants: Sequence[Variant]
    ) -> tuple[list[Run], list[Run]]:
        """Gives them before the exclusions, and after."""
        _check_responses(table, plan)
        observation, wanted = shared_observation(variants), covariate_names(plan)
        as_read, kinds = without_slips(table), plan.scored_kinds
        table = observation.with_columns(table)

        about_people, slips = list[str](), list[Slip]()
        if about is not None:
            self.people = read_participants(about, wanted)
            kept = apply_exclusions(choice_rows(table, kinds), plan.exclude, kinds)[0]
            fitted = kept.loc[kept["scored"], "participant"].unique()
            table, about_people, slips = with_participants(table, self.people, wanted, fitted)
            warn(about_people)

        all_runs = list(split_runs(table, columns_read_by(variants), kinds))
        _check_study(all_runs)
        for variant in variants:
            self.advice += warn(_check_model(variant, all_runs, plan))
        self.advice += warn(observation.warnings(all_runs)) + warn_without_attributes(all_runs[0])

        runs, self.exclusions = without_excluded(table, all_runs, plan)
        slips += [*slips_in_trials(as_read, wanted, runs), *observation.slips(as_read, runs)]
        self.table = without_slips(table, slips)  # with the wanted columns of the participants'
        self.advice += about_people + warn(check_blocks(runs, plan.by))
        return all_runs, runs

    def _runs_of_means(
        self, means: PublishedMeans, plan: Plan, variants: Sequence[Variant]
    ) -> list[Run]:
        means.check_splits(covariate_names(plan))
        for variant in variants:
            self.advice += warn(_check_model(variant, means.sequences, plan))
        self.advice += warn(means.advice) + warn_without_attributes(means.runs[0])
        self.table, self.exclusions = means.trials, without_excluded(means.trials, [], plan)[1]
        return list(means.runs)


def warn(texts: Iterable[str]) -> list[str]:
    """Logs the warnings, and gives them back for the manifest."""
    warnings = list(texts)
    for warning in warnings:
        _log.warning(f"Warning: {warning}")
    return warnings


def warn_without_attributes(run: Run) -> list[str]:
    return [] if run.has_attributes else warn([_NO_ATTRIBUTES])


def _check_responses(table: TrialTable, plan: Plan) -> None:
    frame = choice_rows(table, plan.scored_kinds)
    names = listing(source["name"] for source in table.metadata.inputs)
    for kind in plan.scored_kinds:
        if not (asked := is_asked(frame, [kind])).any():
            raise InputError(
                f"{names}: No trial is a classification, an inference, a recognition or a rating, "
                "and only those are fitted. Check the column trial_kind."
            )
        if not (asked & frame["scored"] & (frame["response"] != "")).any():
            raise InputError(
                f"{names}: Fitting needs the column 'response', with the option chosen, but it is "
                f"missing, empty or never scored{f' on {kind} trials' if plan.kinds else ''}."
            )
    has_time_limit = any(
        rule.given("rt_below", "rt_above", "median_rt_below") for rule in plan.exclude
    )
    if has_time_limit and (median := frame["rt"].dropna().median()) > LONGEST_LIKELY_MEDIAN_RT:
        raise InputError(
            f"{names}: The plan excludes by times in seconds, but the median of the column 'rt' is "
            f"{median:,.0f}. If it is in milliseconds, divide it by 1,000."
        )
    simulated = frame.loc[frame["simulated"] != "", "participant"].unique()
    if len(simulated) and (frame["simulated"] == "").any() and not plan.mix_simulated:
        raise InputError(
            f"The input mixes people with {count(len(simulated), 'simulated participant')} "
            f"({listing(simulated)}). Leave those out, or pass --mix-simulated."
        )


def _check_study(runs: Sequence[Run]) -> None:
    for run in runs:
        is_recognised = any(question.kind == RECOGNITION for question in run.questions)
        if is_recognised and run.exposures is not None and not len(run.exposures):
            raise InputError(
                f"Participant {run.participant!r} has recognition trials, but studied nothing in "
                f"problem {run.problem!r}. Give each studied stimulus a row before them, with "
                "trial_kind = observation."
            )


def _check_model(variant: Variant, runs: Sequence[Run], plan: Plan) -> Iterator[str]:
    """Refuses what cannot be fitted, and yields advice on what can but should not be."""
    variant.check_runs(runs)
    if runs[0].counts is not None:
        variant.check_counts(is_responsive=learns_from_responses(variant, runs))
    for played in (variant, *variant.members.values()):
        if played.accelerator:
            played.accelerator.check_size(runs)
    n_attributes = len(variant.attributes(runs[0]))
    for name, parameter in variant.parameters.items():
        if name not in variant.free:
            continue
        if plan.hierarchical and isinstance(parameter, Parameter) and parameter.scale == "periodic":
            raise InputError(
                f"--hierarchical and --vary cannot average {name} of {variant.label}, which is "
                "periodic. Fix it with --set, or fit without them."
            )
        if "attribute" in (parameter.per or "") and n_attributes > _MOST_ATTRIBUTES_FITTED:
            value = "equal" if isinstance(parameter, Shares) else f"{parameter.default:g}"
            yield (
                f"{variant.label} fits {name} for each of {n_attributes:,} attributes. That is "
                f"slow, and the estimates will mostly be noise. Pass --set {name}={value}, or "
                "first reduce the attributes to a few, as by principal components."
            )


def feasible(plan: Plan, problems: Sequence[Problem]) -> tuple[Plan, list[str]]:
    """Gives the plan with BIC in place of evidence that could not be sampled, and says why."""
    if plan.evidence != PREDICTIVE:
        return plan, []
    # Runs of the same questions have the same values, unless a parameter is split.
    kinds = {
        (
            problem.label,
            *{run.questions for run in problem.runs},
            bool(problem.parts) and at,
        ): problem
        for at, problem in enumerate(problems)
    }
    for problem in kinds.values():
        if (size := len(problem.predictive({}).space.bounds)) > MOST_VALUES:
            reason = (
                f"One fit of {problem.label} has {size:,} free values, and predictive "
                f"evidence can be computed for up to {MOST_VALUES}. So the models are compared by "
                "BIC. Fix some values with --set, or split fewer with --per."
            )
            return plan.model_copy(update={"evidence": BIC}), warn([reason])
    return plan, []


def _check_people(plan: Plan, runs: Sequence[Run]) -> None:
    if any(run.is_pooled for run in runs) and (plan.hierarchical or PARTICIPANT in plan.leave_out):
        option = plan.group_option if plan.hierarchical else "--leave-out participant"
        raise InputError(
            f"{option} is about people, and counts without responses from training are taken as "
            "pooled over people. To compare conditions, fit each with --intervals."
        )
    n_people = len({run.participant for run in runs})
    if plan.hierarchical and n_people < FEWEST_PARTICIPANTS:
        raise InputError(
            f"{plan.group_option} estimates how people differ, which takes {FEWEST_PARTICIPANTS} "
            f"participants or more, and these data have {n_people}. Fit without it."
        )
    for unit in plan.leave_out:
        if len({getattr(run, unit) for run in runs}) < 2:
            raise InputError(
                f"--leave-out {unit} predicts each {unit} from the others, and these data have "
                "only one. Fit without it."
            )


def _check_posterior(plan: Plan, problems: Sequence[Problem]) -> None:
    n_numbers = 0
    for problem in problems:
        variant = problem.variant
        if variant.is_stepped and variant.free:
            raise InputError(
                f"--posterior follows the slopes of the likelihood, and that of {variant.label} "
                "has steps. Leave that model out, or drop --posterior: --intervals, --hierarchical "
                "and --vary all work without slopes."
            )
        n_numbers += problem.space.is_free.sum() * N_CHAINS * plan.draws
    if n_numbers > _MOST_NUMBERS_DRAWN:
        raise InputError(
            f"The posteriors would hold {n_numbers:,} numbers, and the limit is "
            f"{_MOST_NUMBERS_DRAWN:,}. Fit fewer models at a time, or ask for fewer --draws."
        )
    check_bayes_extra()
