"""Do the intervals of `--vary` cover the truth, and how often do they find an effect?

Each simulated study has 40 learners of gcm-mw in two groups. Each learns `overlap` for 24 trials
three times: as a baseline, under a sham, and under a drug. The group and the drug change the log of
scale, and age and the sham do not. People differ in scale and background, and scale also varies
from one of their runs to the next. The t tests use each run's separate estimate of log scale.
"""

import argparse
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from scipy.stats import ttest_ind, ttest_rel

import catmodel
from analysis.studies.inference.population import rate
from catmodel._data.runs import Run, split_runs
from catmodel._data.table import with_metadata
from catmodel._engine.simulation import option_names
from catmodel._engine.through_design import longest_table
from catmodel._engine.variant_options import make_variant
from catmodel._estimate.covariates import Covariates
from catmodel._estimate.group_tables import group_tables
from catmodel._estimate.hierarchy import hierarchies_of
from catmodel._estimate.plan import make_plan
from catmodel._estimate.population import fitted_population
from catmodel._estimate.problem import Problem
from catmodel._estimate.sharing import covariate_names, problems_of, sharings_of
from catmodel._experiment.designs.loading import load_design
from catmodel._jobs.workers import Computing

MODEL, FIXED, FORMULA = "gcm-mw", {"bias": "equal"}, "scale ~ group + age + treatment"
TRUE = {"group[T.b]": 0.35, "age": 0.0, "treatment[T.drug]": 0.25, "treatment[T.sham]": 0.0}
TREATMENTS = ["baseline", "drug", "sham"]
SCALE, BACKGROUND = np.log(6), np.log(0.1)
PERSON_SPREAD, RUN_SPREAD, BACKGROUND_SPREAD = 0.35, 0.2, 0.5
N_PEOPLE, N_TRIALS = 40, 24


@cache
def _sequences(n_people: int) -> tuple[catmodel.TrialTable, list[Run]]:
    """Every run has an order of its own. All the studies use these."""
    table = longest_table(load_design("overlap"), range(1, 3 * n_people + 1), None, 0)[0]
    frame = table.frame[table.frame["trial"] <= N_TRIALS]
    person, run = np.divmod(frame.groupby("participant").ngroup().to_numpy(), 3)
    treatment = np.array(TREATMENTS)[run]
    frame = frame.assign(
        participant=[f"sim-{at:03}" for at in person], problem=treatment, treatment=treatment
    )
    options = {
        (condition, problem, question): names
        for (condition, _, question), names in table.metadata.options.items()
        for problem in TREATMENTS
    }
    table = catmodel.read_trials(with_metadata(table.with_frame(frame), options=options))
    return table, list(split_runs(table))


def study(seed: int, n_people: int = N_PEOPLE) -> tuple[catmodel.TrialTable, list[Run]]:
    """The trials, with the covariates, and their runs."""
    (table, blank), draw = _sequences(n_people), np.random.default_rng(seed)
    in_b, ages = np.arange(n_people) % 2, draw.integers(18, 70, n_people)
    scales = draw.normal(SCALE + TRUE["group[T.b]"] * in_b, PERSON_SPREAD)
    backgrounds = draw.normal(BACKGROUND, BACKGROUND_SPREAD, n_people)
    runs, responses = [], []
    for at, run in enumerate(blank):
        shift = draw.normal(TRUE.get(f"treatment[T.{run.problem}]", 0), RUN_SPREAD)
        logs = {"scale": scales[at // 3] + shift, "background": backgrounds[at // 3]}
        player = make_variant(MODEL, {name: np.exp(log) for name, log in logs.items()})
        every = np.ones(len(run.trial), dtype=bool)
        made = player.prepare(run).simulate(player.given_values(run), draw.random(len(every)))
        runs.append(replace(run, response=made, scored=every))
        responses += option_names(run, every, made)
    person = table.frame.groupby("participant").ngroup().to_numpy()
    covariates = {"group": np.array(["a", "b"])[in_b[person]], "age": ages[person]}
    frame = table.frame.assign(response=responses, scored=True, simulated=MODEL, **covariates)
    return table.with_frame(frame), runs


def effects_of(trials: catmodel.TrialTable, runs: Sequence[Run]) -> pd.DataFrame:
    """What `fit` gives as its effects, in half the time, since it makes no other table."""
    plan, variants = make_plan(None, MODEL, FIXED, (), vary=[FORMULA])
    sharings = sharings_of(plan, runs, Covariates(trials, covariate_names(plan), runs, []))
    problems = problems_of(variants, runs, plan.by, sharings)
    [hierarchy] = hierarchies_of(problems, sharings, plan).values()
    done = [(problem, problem.fit()) for problem in problems]
    with Computing(jobs=1).start() as workers:
        population = fitted_population(hierarchy, done, plan.seed, workers)
    return group_tables(population, population.approximate_draws(plan.seed), plan.seed)["effects"]


def one_study(seed: int, n_people: int = N_PEOPLE) -> pd.DataFrame:
    """A row per term, with its interval and, but for age, a t test's p."""
    trials, runs = study(seed, n_people)
    variant = make_variant(MODEL, FIXED, [])
    separate = np.log([Problem(variant, (run,)).fit().estimates[0].estimate for run in runs])
    logs = pd.DataFrame(separate.reshape(-1, 3), columns=TREATMENTS)
    means = logs.mean(axis=1).to_numpy()
    tests = {
        "group[T.b]": ttest_ind(means[1::2], means[::2]).pvalue,
        "treatment[T.drug]": ttest_rel(logs["drug"], logs["baseline"]).pvalue,
        "treatment[T.sham]": ttest_rel(logs["sham"], logs["baseline"]).pvalue,
    }
    found = effects_of(trials, runs).iloc[1:]
    return found.assign(study=seed, true=found["term"].map(TRUE), p=found["term"].map(tests))


def summary(found: pd.DataFrame) -> Iterator[str]:
    """A study without an interval counts as a miss."""
    for term, rows in found.groupby("term", sort=False):
        covers = (rows["low"] <= rows["true"]) & (rows["true"] <= rows["high"])
        claims = (rows["low"] > 0) | (rows["high"] < 0)
        yield (
            f"{term} = {rows['true'].iloc[0]}: mean estimate {rows['estimate'].mean():.3f}; "
            f"covered {rate(covers)}; claimed {rate(claims)}; "
            f"no interval {rows['low'].isna().sum()}"
            + f"; by a t test {rate(rows['p'] < 0.05)}"
            * bool(rows["p"].notna().any())
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=100)
    n_studies, found = parser.parse_args().studies, []
    for seed in range(n_studies):
        found.append(one_study(seed))
        if len(found) % 25 == 0 or len(found) == n_studies:
            print(f"{len(found)} studies, in {time.process_time():.0f} CPU seconds")
            print(*summary(pd.concat(found)), sep="\n", flush=True)


if __name__ == "__main__":
    main()
