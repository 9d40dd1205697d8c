"""How the fitted models stand against each other and against guessing: the evidence as tables."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from catmodel._data.columns import RUN
from catmodel._data.rows import is_pooled, named_conditions
from catmodel._data.table import standard_rows
from catmodel._estimate.exclusions import fitted_runs
from catmodel._estimate.held_out import FOLDS, FORWARD, NEW_CONDITION, NEW_PARTICIPANTS, TEST_TRIALS
from catmodel._estimate.selection import (
    BEYOND_LUCK,
    FEWEST_FOR_HEADLINE,
    NO_WINNER,
    TIE,
    Evidence,
    winner_of,
)
from catmodel._results.plan import EACH_BLOCK, SHARED_BY
from catmodel._results.results import Results, changed
from catmodel._statistics import ALPHA, t_margin
from catmodel._words import grouped, sorted_names

BY_PREDICTION = "predictive evidence"
BY_BIC = "BIC"
BY_HELD_OUT = "held-out log-likelihood"
# What several people can have in common. Then nobody is counted, since someone's score says as much
# about how typical they are as about their model.
PARAMETERS = "parameters"
COUNTS = "counts"
MEANS = "means"
# They are the same model where a run asks one question with two options.
TWINS = "gcm-sw", "gcm-mw"
_SCHEMES = FOLDS, FORWARD, TEST_TRIALS, NEW_PARTICIPANTS, NEW_CONDITION
_OF_PARAMETERS = (
    *("effects", "effect_values", "effect_posteriors", "level_differences"),
    *("forms", "group_parameters", "shrunken_parameters", "trade_offs"),
)
# Fits to one run that agree this closely come from the same predictions.
_SAME = 1e-9
# They get the same draws too, unless rounding makes one of them draw again.
_SAME_EVIDENCE = 0.3


def chance_bic(scores: pd.DataFrame) -> "pd.Series[float]":
    """Only the scores of races have the column, since otherwise chance has no parameters."""
    return scores["chance_bic"] if "chance_bic" in scores else -2 * scores["chance_log_likelihood"]


def source_of(scores: pd.DataFrame) -> str:
    return BY_PREDICTION if "log_evidence" in scores else BY_BIC


def margin_of(source: str) -> float:
    """BIC has already charged a model for its luck."""
    return BEYOND_LUCK if source == BY_PREDICTION else 0.0


def with_predictive(scores: pd.DataFrame, evidence: pd.DataFrame) -> pd.DataFrame:
    """Add any predictive evidence to the scores, with its error as a variance, so that both sum."""
    if evidence.empty:
        return scores
    keys = [*RUN, "model", *(["block"] if "block" in scores else [])]
    rows = evidence.assign(
        variance=evidence["error"] ** 2, chance_evidence=evidence["chance_log_likelihood"]
    )
    groups = rows.groupby(keys)[["log_evidence", "variance", "chance_evidence"]]
    return scores.join(groups.sum().where(groups.count().eq(groups.size(), axis=0)), on=keys)


def with_evidence(scores: pd.DataFrame, source: str) -> pd.DataFrame:
    """Add each run's `log_evidence`, and that of guessing as `chance`, from this source."""
    if source == BY_PREDICTION:
        return scores.assign(chance=scores.get("chance_evidence", scores["chance_log_likelihood"]))
    if source == BY_BIC:
        return scores.assign(log_evidence=-scores["bic"] / 2, chance=-chance_bic(scores) / 2)
    return scores.assign(
        log_evidence=scores["log_likelihood"], chance=scores["chance_log_likelihood"]
    )


def comparable(scores: pd.DataFrame) -> pd.DataFrame:
    """Return the runs that every model could fit, leaving aside any model that could fit none."""
    score = scores["log_evidence" if source_of(scores) == BY_PREDICTION else "log_likelihood"]
    fitted = scores[score.notna() & (scores["n_responses"] > 0)]
    return fitted[fitted.groupby(RUN)["model"].transform("size") == fitted["model"].nunique()]


def equivalent_models(scores: pd.DataFrame, run: Sequence[str] = RUN) -> list[list[str]]:
    """Return the labels, in sets that fit every run alike, or fail alike."""
    groups: list[tuple[list[str], np.ndarray]] = []
    # Models that differ only in their priors fit alike, and predict differently.
    tolerances = {"log_likelihood": _SAME, "n_parameters": _SAME}
    if source_of(scores) == BY_PREDICTION:
        tolerances["log_evidence"] = _SAME_EVIDENCE
    for label, rows in scores.groupby("model", sort=False):
        fits = rows.sort_values(list(run))[list(tolerances)].to_numpy()
        for labels, others in groups:
            if np.allclose(fits, others, rtol=0, atol=[*tolerances.values()], equal_nan=True):
                labels.append(str(label))
                break
        else:
            groups.append(([str(label)], fits))
    return [labels for labels, _ in groups]


def joint_name(labels: Sequence[str]) -> str:
    return " = ".join(labels)


def under_names(table: pd.DataFrame, names: Mapping[str, str]) -> pd.DataFrame:
    """Keep the rows of the models with these labels, and put their names in place of the labels."""
    rows = table[table["model"].isin(list(names))]
    return rows.assign(model=rows["model"].map(names))


@dataclass(frozen=True, eq=False)
class Verdict:
    """The comparison on one set of runs. Models that are the same there count as one."""

    scores: pd.DataFrame
    held_out_scores: pd.DataFrame = field(default_factory=pd.DataFrame)
    # PARAMETERS, COUNTS or MEANS, unless each person stands alone.
    shared: str = ""
    # People who were fitted block by block may change models, so only the blocks have a selection.
    by_block: Mapping[int, "Verdict"] = field(default_factory=dict)

    @property
    def is_pooled(self) -> bool:
        """Whether the data are sums over people. All runs are then judged as one person's are."""
        return self.shared in (COUNTS, MEANS)

    @cached_property
    def equivalent_models(self) -> list[list[str]]:
        return equivalent_models(self.scores)

    @property
    def names(self) -> dict[str, str]:
        """The first label of each distinct model, with the name that it stands under."""
        return {labels[0]: joint_name(labels) for labels in self.equivalent_models}

    @property
    def has_rivals(self) -> bool:
        return len(self.equivalent_models) > 1

    def _named(self, runs: pd.DataFrame) -> pd.DataFrame:
        named = runs.assign(model=runs["model"].map(self.names))
        return named.assign(participant="all") if self.is_pooled else named

    def _evidence(self, runs: pd.DataFrame, source: str) -> Evidence:
        labels = set(runs["model"])
        models = [name for label, name in self.names.items() if label in labels]
        return Evidence.summed(with_evidence(self._named(runs), source), models, margin_of(source))

    def _held_out(self, *schemes: str) -> pd.DataFrame:
        """Return those schemes' scores on these runs, wherever every model has one."""
        rows = self.held_out_scores
        if rows.empty:
            return rows
        return comparable(rows[rows["scheme"].isin(schemes)].merge(self.scores[[*RUN, "model"]]))

    @property
    def source(self) -> str:
        return source_of(self.scores)

    @cached_property
    def evidence(self) -> Evidence:
        """The evidence that is summed over people, for the ranking and its tests."""
        return self._evidence(self.scores, self.source)

    @cached_property
    def _individual(self) -> tuple[str, Evidence]:
        """The evidence by which each person is judged, with its source."""
        rows = self._held_out(FOLDS, FORWARD)
        if len(rows) and rows["model"].nunique() == self.scores["model"].nunique():
            return BY_HELD_OUT, self._evidence(rows, BY_HELD_OUT)
        return self.source, self.evidence

    @property
    def n_participants(self) -> int:
        return self.evidence.n_participants

    @property
    def _unit(self) -> int:
        """A difference in BIC is twice that in the log evidence that it stands for."""
        return 2 if self.source == BY_BIC else 1

    def lead_of(self, model: str, rival: str) -> "pd.Series[float]":
        """Return each participant's, in log evidence or BIC."""
        people = pd.Index(self.evidence.participants, name="participant")
        table = pd.DataFrame(self.evidence.log_evidence, people, list(self.evidence.models))
        return self._unit * (table[model] - table[rival])

    @cached_property
    def gains(self) -> pd.DataFrame:
        """By model, best first: its log evidence per response above guessing, with its interval.

        Beside races, guessing is timed as the best one is, so that all have the same zero.
        """
        evidence, n_people = self.evidence, self.n_participants
        runs = self._named(self.scores.drop_duplicates(RUN)).groupby("participant")["n_responses"]
        n_responses = runs.sum()[list(evidence.participants)].to_numpy()
        above = evidence.log_evidence[:, evidence.order] - evidence.chance[:, evidence.order[:1]]
        gain = above.sum(axis=0) / n_responses.sum()
        residuals = pd.DataFrame(above - np.outer(n_responses, gain))
        margin = t_margin(residuals.sem().to_numpy() / n_responses.mean(), n_people - 1)
        columns = {"gain": gain, "low": gain - margin, "high": gain + margin}
        return pd.DataFrame(columns, pd.Index(evidence.ranked_models, name="model"))

    @property
    def best(self) -> str:
        """The model with the most evidence in total."""
        return self.evidence.ranked_models[0]

    @property
    def unbeaten(self) -> list[str]:
        """The rivals that the best model does not clearly lead."""
        return list(itertools.compress(self.evidence.ranked_models[1:], ~self.evidence.is_ahead))

    @property
    def beats_chance(self) -> bool:
        return bool(self.evidence.beats_chance)

    @property
    def has_selection(self) -> bool:
        """Whether one can ask how common each model is."""
        if self.shared or self.by_block:
            return False
        return self.has_rivals and self._individual[1].n_participants > 1

    @property
    def rests_on_selection(self) -> bool:
        """Whether the headline is about the most common model, and not the best in total."""
        return (
            self.has_selection
            and self._individual[1].n_participants >= FEWEST_FOR_HEADLINE
            and self.beats_chance
        )

    @property
    def winner(self) -> str | None:
        """The model that the headline names without a doubt."""
        if not self.has_rivals:
            return None
        index = int(winner_of(self.evidence, self._individual[1] if self.has_selection else None))
        return None if index == NO_WINNER else self.evidence.models[index]

    @property
    def leader(self) -> str:
        """The model that the conclusion puts first."""
        return str(self.frequencies["model"][0]) if self.rests_on_selection else self.best

    def _totals(self, runs: pd.DataFrame, evidence: Evidence, min_count: int = 0) -> pd.DataFrame:
        sums = self._named(runs).groupby("model").sum(numeric_only=True, min_count=min_count)
        return sums.loc[evidence.ranked_models]

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """A row per model, best first."""
        evidence, totals = self.evidence, self._totals(self.scores, self.evidence)
        is_best = evidence.is_best
        is_alone = is_best.sum(axis=1) == 1
        counted = {
            "n_best": is_best[is_alone],
            "n_tied": is_best[~is_alone],
            "n_above_chance": evidence.log_evidence > evidence.chance,
        }
        unfitted = self._named(self.scores[self.scores["log_likelihood"].isna()])["model"]
        totals.loc[totals.index.isin(unfitted), ["log_likelihood", "aic", "bic"]] = np.nan
        ranking = totals.assign(
            n_parameters=totals["n_parameters"].round().astype(int),
            delta_bic=totals["bic"] - totals["bic"].min(),
            pseudo_r2=1 - totals["log_likelihood"] / totals["chance_log_likelihood"],
            n_participants=evidence.n_participants,
            **{name: self._count(flags[:, evidence.order]) for name, flags in counted.items()},
        )
        if self.source == BY_BIC:
            return ranking
        return ranking.drop(columns=["log_evidence", "variance", "chance_evidence"]).assign(
            log_evidence=totals["log_evidence"],
            error=np.sqrt(totals["variance"]),
            delta_evidence=totals["log_evidence"].max() - totals["log_evidence"],
        )

    def _count(self, flags: np.ndarray) -> np.ndarray:
        return np.full(flags.shape[1], np.nan) if self.shared else np.asarray(flags.sum(axis=0))

    @cached_property
    def differences(self) -> pd.DataFrame:
        """A row per pair of models, in log evidence or BIC. A positive mean favours `model`."""
        leads, pairs = self.evidence.leads, itertools.combinations(self.evidence.ranked_models, 2)
        margin = np.where(np.isnan(leads.t), np.nan, leads.margin)
        unit = self._unit
        return pd.DataFrame(pairs, columns=["model", "rival"]).assign(
            n_participants=self.n_participants,
            n_better=self._count(leads.by_participant > TIE),
            n_worse=self._count(leads.by_participant < -TIE),
            mean=unit * leads.mean,
            low=unit * (leads.mean - margin),
            high=unit * (leads.mean + margin),
            t=leads.t,
            p=leads.p,
            p_holm=leads.p_holm,
        )

    @property
    def leads(self) -> pd.DataFrame:
        """The best model's differences from its rivals, nearest first."""
        return self.differences[self.differences["model"] == self.best]

    @cached_property
    def frequencies(self) -> pd.DataFrame:
        """A row per model, the most common first."""
        source, evidence = self._individual
        selection, tails = evidence.selection, np.array([[ALPHA / 2], [1 - ALPHA / 2]])
        low, high = betaincinv(selection.counts, selection.counts.sum() - selection.counts, tails)
        table = {
            "model": evidence.models,
            "evidence": source,
            "n_participants": evidence.n_participants,
            "frequency": selection.frequencies,
            "low": low,
            "high": high,
            "exceedance": selection.exceedance,
            "protected_exceedance": selection.protected_exceedance,
            "omnibus_risk": float(selection.omnibus_risk),
        }
        return pd.DataFrame(table).sort_values(
            "frequency", ascending=False, kind="stable", ignore_index=True
        )

    @property
    def attributions(self) -> pd.DataFrame:
        """A row per participant and model."""
        source, evidence = self._individual
        whose = itertools.product(evidence.participants, evidence.models)
        table = pd.DataFrame(whose, columns=["participant", "model"]).assign(
            log_evidence=evidence.log_evidence.ravel(),
            probability=evidence.selection.attribution.ravel(),
        )
        return table if source != BY_HELD_OUT else table.sort_values(["participant", "model"])

    @cached_property
    def held_out(self) -> pd.DataFrame:
        """A row per scheme and model, best first, with how far it is behind per participant."""
        scores = {scheme: self._held_out(scheme) for scheme in _SCHEMES}
        tables = {name: self._held_out_ranking(rows) for name, rows in scores.items() if len(rows)}
        return pd.concat(tables, names=["scheme"]).reset_index() if tables else pd.DataFrame()

    def _held_out_ranking(self, rows: pd.DataFrame) -> pd.DataFrame:
        evidence = self._evidence(rows, BY_HELD_OUT)
        sums = ["n_responses", "log_likelihood", "chance_log_likelihood"]
        totals = self._totals(rows[["model", *sums]], evidence, min_count=1)
        behind, margin = (
            np.append(np.nan, by_pair[: len(totals) - 1])
            for by_pair in (evidence.leads.mean, evidence.leads.margin)
        )
        # A response that was called impossible leaves no difference to take a mean of.
        behind[np.isinf(behind)] = np.nan
        # A race has a density in place of a probability, and no score for chance.
        is_probability = totals["chance_log_likelihood"].notna()
        per_response = (totals["log_likelihood"] / totals["n_responses"]).where(is_probability)
        return totals.assign(
            n_participants=evidence.n_participants,
            mean_probability=np.exp(per_response),
            behind=behind,
            low=behind - margin,
            high=behind + margin,
        )

    @cached_property
    def by_condition(self) -> dict[str, "Verdict"]:
        """A verdict for each condition, if there are several."""
        conditions = named_conditions(self.scores["condition"])
        if conditions.nunique() < 2:
            return {}
        return {
            name: self._on(self.scores[conditions == name]) for name in sorted_names(conditions)
        }

    def _on(self, scores: pd.DataFrame) -> "Verdict":
        blocks = {
            block: replace(verdict, scores=rows)
            for block, verdict in self.by_block.items()
            if len(rows := verdict.scores.merge(scores[[*RUN, "model"]]))
        }
        return replace(self, scores=scores, by_block=blocks)

    @property
    def scopes(self) -> dict[tuple[str, int], "Verdict"]:
        """All that is judged, by condition and block. "" and 0 stand for all of them."""
        return {
            (name, block): verdict
            for name, within in {"": self, **self.by_condition}.items()
            for block, verdict in (within.by_block or {0: within}).items()
        }


def verdict_of(results: Results) -> Verdict:
    scores = comparable(with_predictive(results.scores, results.evidence))
    verdict = Verdict(scores, results.held_out, _shared(results))
    if results.manifest.plan.by != EACH_BLOCK or scores.empty:
        return verdict
    # Held-out scores are sums over a run's blocks, so a block does not go by them.
    by_block = with_predictive(_block_scores(results, scores), results.evidence)
    blocks = {
        int(rows["block"].iloc[0]): Verdict(rows.drop(columns="block"), shared=verdict.shared)
        for _, rows in by_block.groupby("block")
    }
    return replace(verdict, by_block=blocks)


def with_joint_names(results: Results, verdict: Verdict) -> Results:
    """In the tables about parameters, models that are the same appear once, under one name.

    Models that fit alike, but were given different formulas, stay apart.
    """
    formulas = {label: str(entry.vary) for label, entry in results.manifest.entries.items()}
    names, repeats = {}, []
    for labels in verdict.equivalent_models:
        for first, *others in grouped(labels, formulas.get).values():
            names[first] = joint_name([first, *others])
            repeats += others
    tables = {
        name: table[~table["model"].isin(repeats)].replace({"model": names})
        for name in _OF_PARAMETERS
        if len(table := getattr(results, name))
    }
    return changed(results, **tables)


def verdict_without_exclusions(results: Results) -> Verdict:
    scores = with_predictive(results.scores_without_exclusions, results.evidence_without_exclusions)
    return Verdict(comparable(scores), results.held_out_without_exclusions, _shared(results))


def verdict_tables(results: Results, verdict: Verdict) -> dict[str, pd.DataFrame]:
    """Return the tables of a `Comparison`, each with rows for every condition and block."""
    if verdict.scores.empty:
        return {"ranking": pd.DataFrame(), "differences": pd.DataFrame()}
    scopes, conditions = verdict.scopes, {"": verdict, **verdict.by_condition}
    selections = {key: scope for key, scope in scopes.items() if scope.has_selection}
    ranking = _stacked({key: scope.ranking.reset_index() for key, scope in scopes.items()})
    if results.manifest.has_races or verdict.shared == MEANS:  # a density's log depends on its unit
        ranking["pseudo_r2"] = np.nan
        if verdict.by_block:
            ranking[["chance_log_likelihood", "chance_bic", "n_above_chance"]] = np.nan
    return {
        "ranking": ranking,
        "differences": _stacked({key: scope.differences for key, scope in scopes.items()}),
        "frequencies": _stacked({key: scope.frequencies for key, scope in selections.items()}),
        "attributions": _stacked({key: scope.attributions for key, scope in selections.items()}),
        "held_out": _stacked({(name, 0): scope.held_out for name, scope in conditions.items()}),
    }


def _stacked(by_scope: dict[tuple[str, int], pd.DataFrame]) -> pd.DataFrame:
    if not any(len(table.columns) for table in by_scope.values()):
        return pd.DataFrame()
    tables = {key: table for key, table in by_scope.items() if len(table)} or by_scope
    names = ["condition", "block"]
    stacked = pd.concat(tables, names=names).reset_index(names).reset_index(drop=True)
    return stacked if any(block for _, block in tables) else stacked.drop(columns="block")


def _shared(results: Results) -> str:
    if results.manifest.plan.is_of_means:
        return MEANS
    if is_pooled(standard_rows(results.trials)):
        return COUNTS
    people = results.scores.assign(all="").groupby(["all", *SHARED_BY[results.manifest.plan.by]])
    is_of_several = people["participant"].nunique().max() > 1 and any(
        "participant" not in model.per.get(name, ())
        for model in results.manifest.models.values()
        for name in model.bounds
    )
    return PARAMETERS if is_of_several else ""


def _block_scores(results: Results, scores: pd.DataFrame) -> pd.DataFrame:
    """Return the scores of these runs, with a row for each block."""
    keys = [*RUN, "model"]
    columns = ["condition", "block", "n_responses", "n_parameters", "log_likelihood", "aic", "bic"]
    fits = results.fits[[*keys, *columns]]
    if results.manifest.has_races:
        # A race's chance is known only for whole runs, so a block beats it if its run does.
        fits = fits.merge(scores[keys].assign(margin=chance_bic(scores) - scores["bic"]))
        return fits.assign(
            chance_log_likelihood=np.nan, chance_bic=fits["bic"] + fits["margin"]
        ).drop(columns="margin")
    chance = []
    for run in fitted_runs(results):
        n_options = run.option_counts[run.question[run.scored]]
        sums = np.bincount(
            run.block[run.scored] + 1, -np.log(n_options) * run.n_responses[run.scored]
        )
        chance += [(run.participant, run.problem, *pair) for pair in enumerate(sums)]
    by_block = pd.DataFrame(chance, columns=[*RUN, "block", "chance_log_likelihood"])
    return fits.merge(scores[keys]).merge(by_block)
