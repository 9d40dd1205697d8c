"""Predictive evidence: its integral, whose data it learns from, and the verdict that it gives."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import comb, expit, logsumexp
from scipy.stats import norm

import catmodel
from catmodel import Model, OneOf, Parameter
from catmodel.models import GCMNW

pytestmark = [
    pytest.mark.filterwarnings("error::RuntimeWarning"),
    pytest.mark.usefixtures("without_checks"),
]


class Logistic(Model):
    """Log odds that rise with the first attribute, and over trials."""

    parameters = {
        "lean": Parameter(0, -6, 6, scale="linear", prior=(0.5, 1)),
        "slope": Parameter(1, 0.5, 50, prior=(2, 1)),
        "drift": Parameter(0, -6, 6, scale="linear", prior=(0, 1.5)),
    }
    learns_from_responses, many_peaks, compiled = False, False, True

    def predict(self, trial):
        odds = self.lean + self.slope * (trial.stimulus[0] - 0.5) + self.drift * trial.position / 60
        p = 1 / (1 + np.exp(-odds))
        return np.array([1 - p, p])


def logistic_people(leans, n_trials=60, seed=0):
    generator, people = np.random.default_rng(seed), []
    for number, lean in enumerate(leans):
        x = np.resize(np.linspace(0, 1, 6), n_trials)
        said = generator.random(n_trials) < expit(lean + 2 * (x - 0.5))
        people.append(
            pd.DataFrame(
                {"participant": f"p{number}", "trial": np.arange(n_trials) + 1, "attr_x": x}
                | {"category": np.where(x > 0.5, "b", "a"), "response": np.where(said, "b", "a")}
            )
        )
    return pd.concat(people, ignore_index=True).assign(simulated="logistic")


def log_likelihoods(rows, lean, slope=2.0, drift=0.0):
    total = 0.0
    for position, (x, said) in enumerate(zip(rows["attr_x"], rows["response"], strict=True)):
        p = expit((lean + slope * (x - 0.5) + drift * position / 60) * (1 if said == "b" else -1))
        total = total + np.log(np.maximum(p, 0.0005))
    return total


def log_weights(grid, mean, deviation):
    logs = norm.logpdf(grid, mean, deviation)
    return logs - logsumexp(logs, axis=0)


Z = np.linspace(-5, 5, 61)
ONLY_LEAN = {"slope": 2, "drift": 0}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("n_free", [0, 1, 2, 3])
def test_one_persons_evidence_is_the_integral_over_the_declared_priors(n_free, seed):
    rows = logistic_people([seed - 1.5], seed=seed)
    fixed = dict(list({"lean": 0.3, "slope": 2, "drift": 0}.items())[n_free:])
    grids = {
        "lean": 0.5 + Z,
        "slope": (2 * np.exp(Z)).clip(0.5, 50),
        "drift": (1.5 * Z).clip(-6, 6),
    }
    free = [name for name in grids if name not in fixed]
    values = dict(zip(free, np.meshgrid(*(grids[name] for name in free)), strict=True))
    weights = sum(np.meshgrid(*[log_weights(Z, 0, 1)] * n_free))
    exact = logsumexp(log_likelihoods(rows, **values, **fixed) + weights)
    [row] = catmodel.fit(rows, Logistic, fixed=fixed, seed=seed).evidence.itertuples()
    assert row.error <= 0.03
    assert row.log_evidence == pytest.approx(exact, abs=0.1 if n_free else 1e-9)


def by_full_bayes(table):
    """Each person's evidence given the others, with the population integrated out on a grid."""
    leans, spreads = np.linspace(-6, 6, 481), np.linspace(0.02, 4, 60)
    means, spreads = (grid.ravel() for grid in np.meshgrid(0.5 + Z, spreads))
    people = [log_likelihoods(rows, leans) for _, rows in table.groupby("participant", sort=False)]
    populations = log_weights(leans[:, None], means, spreads)
    given = np.array([logsumexp(each[:, None] + populations, axis=0) for each in people])
    posterior = given.sum(axis=0) + norm.logpdf(means, 0.5) + norm.logpdf(spreads)
    learned = logsumexp(posterior) - logsumexp(posterior - given, axis=1)
    declared = logsumexp(people + log_weights(leans, 0.5, 1), axis=1)
    return np.logaddexp(learned + np.log(len(people) - 1), declared) - np.log(len(people))


@pytest.mark.parametrize("n_people", [2, 5, 30])
def test_the_population_is_learned_from_the_other_people(n_people):
    table = logistic_people(np.random.default_rng(n_people).normal(-1, 0.6, n_people))
    evidence = catmodel.fit(table, Logistic, fixed=ONLY_LEAN).evidence["log_evidence"]
    assert (evidence - by_full_bayes(table)).abs().max() < 0.2


@pytest.mark.parametrize("n_others", [1, 4, 15])
def test_a_persons_own_responses_do_not_flatter_their_score(n_others):
    """Only then do the probabilities of all that they could have answered sum to 1."""
    others = logistic_people(np.random.default_rng(n_others).normal(-1, 0.6, n_others))
    person = logistic_people([0], n_trials=10).assign(participant="z", attr_x=0.5, category="a")
    total = 0
    for n_b in range(11):
        answered = person.assign(response=np.where(person["trial"] <= n_b, "b", "a"))
        evidence = catmodel.fit(pd.concat([others, answered]), Logistic, fixed=ONLY_LEAN).evidence
        total += comb(10, n_b) * np.exp(evidence["log_evidence"].iloc[-1])
    assert total == pytest.approx(1, abs=0.06)


def test_responses_that_are_not_scored_change_no_evidence():
    table = logistic_people([0, 1, -1]).assign(scored=lambda rows: rows["trial"] <= 30)
    changed = table.assign(response=table["response"].where(table["scored"], "a"))
    one, other = (catmodel.fit(each, Logistic).evidence for each in (table, changed))
    pd.testing.assert_frame_equal(one, other)


def test_a_fits_evidence_is_split_among_its_runs_and_sums_to_its_integral():
    table = logistic_people([0, 0.5, 1])
    evidence = catmodel.fit(table, Logistic, fixed=ONLY_LEAN, by="all").evidence
    leans = np.linspace(-5, 6, 1101)
    summed = sum(log_likelihoods(rows, leans) for _, rows in table.groupby("participant"))
    assert list(evidence["participant"]) == ["p0", "p1", "p2"]
    exact = logsumexp(summed + log_weights(leans, 0.5, 1))
    assert evidence["log_evidence"].sum() == pytest.approx(exact, abs=0.1)


class Sure(Model):
    """It always gives one option."""

    parameters = {"option": OneOf(2)}

    def predict(self, trial):
        return np.eye(2)[int(self.option) - 1]


def test_alternatives_are_summed_over_and_no_response_is_impossible():
    rows = logistic_people([2], n_trials=12)
    n_first = (rows["response"] == "a").sum()
    assert 0 < n_first < 12
    [row] = catmodel.fit(rows, Sure).evidence.itertuples()
    each = np.array([12 - n_first, n_first]) * np.log(0.0005)
    assert row.log_evidence == pytest.approx(logsumexp(each) - np.log(2))


@pytest.mark.parametrize("model", ["gcm-nw", "gcm"])
def test_no_response_is_impossible_to_a_gcm_without_a_lapse(model):
    rows = pd.DataFrame({"category": ["a", "b"], "response": ["a", "b"], "attr_x": [0, 1]})
    fixed = {"lapse": 0, "background": 0, "bias": "equal", "scale": 5}
    results = catmodel.fit(rows.assign(participant="p", trial=[1, 2]), model, fixed=fixed)
    assert results.evidence["log_evidence"].item() == pytest.approx(np.log(0.5 * 0.0005))


def test_no_held_out_response_is_impossible():
    table = catmodel.simulate("shj", "gcm-mw", participants=1, fixed={"scale": 300}).frame
    last = table.index[-1]
    table.loc[last, "response"] = ({*table["response"]} - {table.loc[last, "response"]}).pop()
    fixed = {"scale": 1000, "background": 1e-6}
    results = catmodel.fit(table, "gcm-mw", fixed=fixed, cross_validate=True)
    assert results.held_out_predictions["probability"].min() == 0.0005
    assert np.isfinite(results.held_out["log_likelihood"]).all()


@pytest.fixture(scope="module")
def learners():
    fixed = {"scale": 3, "background": 0.3}
    return catmodel.simulate("overlap", "gcm-mw", participants=30, fixed=fixed)


def test_the_true_model_is_named_where_bic_names_another(learners):
    by_default = catmodel.fit(learners, "gcm-mw,rule", jobs=1)
    by_bic = catmodel.fit(learners, "gcm-mw,rule", evidence="bic", jobs=1)
    assert catmodel.compare(by_default).conclusion[0].startswith("gcm-mw ")
    assert catmodel.compare(by_bic).conclusion[0].startswith("rule ")
    whose, numbers = "participant problem condition model", "n_responses log_evidence error"
    assert list(by_default.evidence) == f"{whose} {numbers} chance_log_likelihood".split()
    assert by_bic.evidence.empty and by_bic.group_parameters.empty
    pd.testing.assert_frame_equal(by_default.fits, by_bic.fits)
    pd.testing.assert_frame_equal(by_default.parameters, by_bic.parameters)
    # The learners are all alike, so the spread is 0.
    scale = by_default.group_parameters.query("model == 'gcm-mw' and parameter == 'scale'").iloc[0]
    assert 2.4 < scale["people_low"] < scale["low"] < 3 < scale["high"] < scale["people_high"] < 3.8


def test_the_error_is_the_spread_over_seeds(learners):
    some = learners.frame[
        learners.frame["participant"].isin(learners.frame["participant"].unique()[:10])
    ]
    tables = [catmodel.fit(some, "gcm-mw", seed=seed, jobs=1).evidence for seed in range(6)]
    by_run = pd.concat(tables).groupby("participant")
    ratio = np.sqrt(by_run["log_evidence"].var().mean() / (pd.concat(tables)["error"] ** 2).mean())
    assert 0.6 < ratio < 1.5


def test_no_model_beats_guessing_on_coin_flips():
    frame = catmodel.simulate("shj", "guess", participants=12).frame
    comparison = catmodel.compare(catmodel.fit(frame[frame["trial"] <= 64], "gcm-nw,rule,guess"))
    assert "guessing" in comparison.conclusion[0]
    assert comparison.conclusion[0].startswith("No model")


@pytest.mark.parametrize("p", [1, 2])
def test_the_form_of_similarity_is_weighed_unless_it_is_set(p):
    true = {"p": p, "scale": 8, "background": 0.01, "weights": "equal", "bias": "equal"}
    table = catmodel.simulate("gabor", "gcm", participants=4, fixed=true)
    fixed = {"weights": "equal", "bias": "equal", "lapse": 0}
    weighed = catmodel.fit(table, "gcm,gcm-nw", fixed=fixed, jobs=1)
    forms = weighed.forms.set_index("form")
    assert set(forms["model"]) == {"gcm"}
    assert forms["log_evidence"].idxmax() == forms["share"].idxmax() == f"p = {p}"
    given = catmodel.fit(table, "gcm", fixed=fixed | {"p": p}, jobs=1)
    assert given.forms.empty
    assert given.evidence["log_evidence"].sum() == pytest.approx(
        forms.loc[f"p = {p}", "log_evidence"], abs=0.5
    )


def test_the_recorded_plan_repeats_the_evidence():
    table = catmodel.simulate("shj", "gcm", participants=2)
    first = catmodel.fit(table, "gcm", fixed={"bias": "equal"})
    assert first.manifest["plan"]["models"][0]["weigh"] == ["lapse", "p"]
    again = catmodel.fit(table, plan=first.manifest["plan"])
    pd.testing.assert_frame_equal(first.evidence, again.evidence)


@pytest.mark.parametrize(("p", "weighed"), [(2, ["lapse", "p"]), (1, ["lapse"])])
def test_a_record_of_version_1_weighs_what_it_left_at_the_default(p, weighed):
    table = catmodel.simulate("shj", "gcm", participants=1)
    plan = catmodel.fit(table, "gcm", fixed={"p": p}, evidence="bic").manifest["plan"]
    del plan["evidence"], plan["models"][0]["weigh"]
    again = catmodel.fit(table, plan=plan | {"format_version": 1}, evidence="predictive")
    assert again.manifest["plan"]["models"][0]["weigh"] == weighed


def test_what_is_set_stays_fixed_though_a_plan_weighs_it():
    table = catmodel.simulate("shj", "gcm", participants=1)
    plan = {"models": [{"model": "gcm", "weigh": ["lapse", "p"]}]}
    assert catmodel.fit(table, plan=plan, fixed={"p": 1}).forms.empty


class Blunt(GCMNW):
    """The same equations, with a prior that is far off."""

    parameters = GCMNW.parameters | {"scale": Parameter(1, 0.01, 1000, prior=(0.1, 0.2))}


def test_models_that_differ_only_in_their_priors_are_told_apart():
    table = catmodel.simulate("shj", "gcm-nw", participants=1, fixed={"scale": 10})
    ranking = catmodel.compare(catmodel.fit(table, ["gcm-nw", Blunt])).ranking
    assert list(ranking["model"]) == ["gcm-nw", "Blunt"]


def test_a_huge_clean_effect_is_found():
    groups = [
        catmodel.simulate("overlap", "gcm-mw", participants=20, fixed={"scale": scale})
        .frame.assign(group=name)
        .assign(participant=lambda rows: rows["group"] + rows["participant"])
        for name, scale in [("a", 2.5), ("b", 10)]
    ]
    results = catmodel.fit(pd.concat(groups), "gcm-mw", vary="scale ~ group", evidence="bic")
    effect = results.effects.iloc[1]
    assert 3 < np.exp(effect["low"]) < 4 < np.exp(effect["high"]) < 5.3


def test_with_too_many_values_the_verdict_says_that_it_rests_on_bic(caplog):
    table = logistic_people(np.zeros(101), n_trials=6)
    results = catmodel.fit(table, Logistic, fixed=ONLY_LEAN, by="all", per={"lean": "participant"})
    assert results.manifest["plan"]["evidence"] == "bic"
    assert "101 free values" in caplog.text
