import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit, logit
from scipy.stats import binom, norm, t, ttest_rel

import catmodel
from analysis.studies.inference import effects
from tests.groups import OF_LOG_ODDS, choosers, logistic_normal, spread_prior
from tests.helpers import refusal, write

pytestmark = pytest.mark.usefixtures("in_tmp")
AGES = np.array([21, 25, 30, 34, 38, 43, 47, 52, 58, 61, 66, 70] * 2)
COUNTS = logistic_normal(0.04 * (AGES - 45), 24, seed=1)
PEOPLE = pd.DataFrame(
    {"participant": [f"p{at}" for at in range(24)], "age": AGES, "group": ["a"] * 12 + ["b"] * 12}
)


@pytest.fixture(scope="module")
def table():
    return catmodel.read_trials(choosers(COUNTS))


def fitted(table, formula, people=PEOPLE, **options):
    return catmodel.fit(table, "guess", vary=formula, participants=people, **options)


@pytest.fixture(scope="module")
def by_age(table):
    return fitted(table, "bias ~ age")


def test_a_slope_agrees_with_quadrature(by_age):
    x, scores = np.linspace(-5, 5, 801), (AGES - AGES.mean()) / AGES.std()
    likelihoods = binom.pmf(COUNTS[:, 1:], 30, expit(x))

    def cost(vector):
        means, spread = vector[0] + vector[1] * scores[:, None], np.exp(vector[2])
        prior = norm.logpdf(vector[:2], 0, [OF_LOG_ODDS, 2 * OF_LOG_ODDS]).sum()
        prior += spread_prior(vector[2], 24)
        return -np.log((likelihoods * norm.pdf(x, means, spread)).sum(axis=1)).sum() - prior

    best = minimize(cost, [0, 0, 0], method="Nelder-Mead", tol=1e-8).x
    step = np.array([0, 0.01, 0])
    error = ((cost(best + step) + cost(best - step) - 2 * cost(best)) / 0.01**2) ** -0.5
    assert list(by_age.effects) == ["model", "parameter", "term", "estimate", "low", "high"]
    assert list(by_age.effects["term"]) == ["Intercept", "age"]
    estimate, low, high = by_age.effects.iloc[1, 3:] * AGES.std()
    assert estimate == pytest.approx(best[1], abs=0.02)
    assert (high - low) / 2 == pytest.approx(t.ppf(0.975, 22) * error, rel=0.08)


def test_natural_units_follow_from_the_coefficients_and_reach_the_conclusion(by_age):
    intercept, slope = by_age.effects["estimate"]
    values = by_age.effect_values
    assert list(values["level"]) == ["29.5", "45.4", "61.3"]
    expected = expit(intercept + slope * values["level"].astype(float))
    np.testing.assert_allclose(values["estimate"], expected)
    said = (
        f"rises with age: it is typically {expected[0]:.3f} at 29.5 and {expected[2]:.3f} at 61.3"
    )
    odds = np.exp(slope * (61.3 - 29.5))
    assert f"{said}, an odds ratio of {odds:#.3g} (95%" in catmodel.compare(by_age).conclusion[0]


def test_an_effect_on_a_log_scale_is_a_ratio_and_a_posterior_gives_it_a_probability_and_a_plot():
    fixed = {"background": 0.3, "bias": "equal"}
    learners = catmodel.simulate("overlap", "gcm-nw", participants=10, fixed=fixed | {"scale": 6})
    rows = learners.frame.query("trial <= 32")
    rows = rows.assign(group=np.where(rows["participant"] < "sim-006", "a", "b"))
    options = {"fixed": fixed, "evidence": "bic", "posterior": True, "draws": 500, "jobs": 1}
    results = catmodel.fit(rows, "gcm-nw", vary="scale ~ group", **options)
    effect = results.effect_values.iloc[1]
    drawn = np.exp(results.posteriors["gcm-nw"].posterior["scale_coefficient"].values[..., 1])
    limits = effect[["ratio_low", "ratio_high"]]
    assert list(limits) == pytest.approx(np.quantile(drawn, [0.025, 0.975]))
    assert effect["probability_higher"] == pytest.approx((drawn > 1).mean())
    said = catmodel.compare(results).conclusion[0]
    assert f"a ratio of {effect['ratio']:#.3g} (95% credible interval" in said
    assert said.endswith(f"{max((drawn > 1).mean(), (drawn < 1).mean()):.3f}."[1:])
    x, density = catmodel.figure(results, "effect-posteriors").axes[0].lines[0].get_data()
    above = np.asarray(density)[np.asarray(x) > effect["ratio"]].sum() / np.sum(density)
    assert above == pytest.approx(0.5, abs=0.06)


def test_units_and_centring_change_no_conclusion(table, by_age):
    born = fitted(
        table,
        "bias ~ `day of birth`",
        PEOPLE.assign(**{"Day of birth": 7e5 + AGES * 365}),
        evidence="bic",
    )
    np.testing.assert_allclose(born.effects.iloc[1, 3:] * 365, by_age.effects.iloc[1, 3:], 1e-3)


def test_terms_are_named_as_the_formula_has_them(table):
    results = fitted(table, "bias ~ C(group, Treatment('b')) * scale(age)", evidence="bic")
    group = "C(group, Treatment('b'))[T.a]"
    assert list(results.effects["term"]) == [
        "Intercept",
        group,
        "scale(age)",
        f"{group}:scale(age)",
    ]
    assert set(results.effect_values.query("covariate == 'age'")["where"]) == {
        "group = a",
        "group = b",
    }
    assert "the interaction" in catmodel.compare(results).conclusion[0]


@pytest.mark.usefixtures("without_checks")
def test_an_effect_within_people_is_judged_against_how_it_differs_between_them():
    """With so many responses, each run's value is as good as known, and a paired test is right."""
    draw = np.random.default_rng(0)
    odds = draw.normal(0, 0.8, (20, 1)) + draw.normal([0, 0.3], 0.25, (20, 2))
    chosen = draw.binomial(300, expit(odds)).T
    table = [choosers(np.c_[300 - own, own], problem=at, dose=at) for at, own in enumerate(chosen)]
    results = catmodel.fit(table, "guess", vary="bias ~ dose", jobs=1, evidence="bic")
    paired = ttest_rel(*logit(chosen[::-1] / 300)).confidence_interval()
    assert list(results.effects.iloc[1, 4:]) == pytest.approx(list(paired), abs=0.025)
    assert len(results.fits) == 20


@pytest.mark.usefixtures("without_checks")
def test_a_linear_parameter_of_ones_own_has_coefficients_in_its_own_units(table):
    class Leaning(catmodel.Model):
        parameters = {"odds": catmodel.Parameter(0, -4, 8, scale="linear")}

        def predict(self, trial):
            return np.array([1, np.exp(self.odds)]) / (1 + np.exp(self.odds))

    few = table.with_frame(table.frame[table.frame["trial"] % 6 == 0].iloc[:30])
    results = catmodel.fit(
        few, Leaning, vary="odds ~ age", participants=PEOPLE[:6], jobs=1, evidence="bic"
    )
    intercept, slope = results.effects["estimate"]
    values = results.effect_values
    np.testing.assert_allclose(
        values["estimate"], intercept + slope * values["level"].astype(float)
    )


@pytest.mark.usefixtures("without_checks")
def test_the_coverage_study_measures_what_fit_gives():
    trials, runs = effects.study(0, 8)
    results = catmodel.fit(
        trials, effects.MODEL, fixed=effects.FIXED, vary=effects.FORMULA, jobs=1, evidence="bic"
    )
    pd.testing.assert_frame_equal(effects.effects_of(trials, runs), results.effects.iloc[:, 1:])


def test_in_small_simulated_studies_intervals_cover_the_truth():
    found = pd.concat(effects.one_study(seed, 12) for seed in range(5))
    assert ((found["low"] <= found["true"]) & (found["true"] <= found["high"])).sum() >= 17
    assert len(list(effects.summary(found))) == 4


def test_saved_results_repeat_the_analysis_without_the_participants_file(table, by_age):
    PEOPLE.assign(secret="x").to_csv("people.csv", index=False)
    write(
        "plan.toml", 'participants = "people.csv"\n[[models]]\nmodel = "guess"\nvary = "bias~age"'
    )
    catmodel.save_results(catmodel.fit(table, plan="plan.toml"), "results", report=False)
    saved = catmodel.load_results("results")
    assert "secret" not in saved.trials.frame and saved.manifest["participants"]["sha256"]
    again = catmodel.fit("results/trials.csv", plan=saved.manifest["plan"])
    for name in ("effects", "effect_values"):
        for results in (saved, again):
            pd.testing.assert_frame_equal(
                getattr(results, name), getattr(by_age, name), check_dtype=False
            )


def test_results_with_different_covariates_merge(table, by_age):
    entry = {"model": "guess", "label": "groups", "vary": "bias ~ group"}
    other = catmodel.fit(table, plan={"models": [entry]}, participants=PEOPLE)
    merged = catmodel.merge_results([by_age, other])
    assert list(merged.effects["term"]) == ["Intercept", "age", "Intercept", "group[T.b]"]
    again = catmodel.fit(merged.trials, plan=merged.manifest["plan"])
    pd.testing.assert_frame_equal(again.effects, merged.effects)


def test_a_file_from_a_spreadsheet_is_matched_to_ids_with_zeros(caplog):
    table = choosers(COUNTS[:5])
    table["participant"] = table["participant"].str.replace("p", "00")
    rows = "".join(f"{at};{at},5;{'xy'[at % 2]}\r\n" for at in range(6))
    write("people.csv", f"My study;;\r\nParticipant;Span;Condition\r\n{rows};;\r\n", "utf-8-sig")
    results = fitted(table, "bias ~ span + condition", "people.csv")
    people = results.trials.frame.drop_duplicates("participant").set_index("participant")
    assert people.loc["003", ["span", "condition"]].tolist() == ["3.5", "y"]
    assert "1 participant without trials: 5." in caplog.text
    assert "1 participant without trials: 5." in results.manifest["advice"][-1]


def test_someone_who_is_excluded_needs_no_covariate(table):
    plan = {"exclude": [{"reason": "age unknown", "participants": ["p0"]}]}
    results = fitted(table, "bias ~ age", PEOPLE[1:], plan=plan)
    assert (len(results.fits), len(results.scores_without_exclusions)) == (23, 24)


BORN = PEOPLE.assign(born=2026 - AGES)


def changed(column, row, value):
    return PEOPLE.astype(object).assign(
        **{column: lambda own: own[column].mask(own.index == row, value)}
    )


@pytest.mark.parametrize(
    ("formula", "people", "said"),
    [
        ("bias ~ age", PEOPLE[2:], "no row for 2 participants: p0 and p1"),
        ("bias ~ age", changed("participant", 3, "P 3"), "p3. Add them"),
        ("bias ~ age", changed("participant", 3, "p2"), "'p2' has a row already"),
        ("bias ~ age", changed("age", 3, "NA"), "age is missing for 1 participant: p3"),
        ("bias ~ age", changed("age", 3, "34 years"), "'34 years' is no number"),
        ("bias ~ group", changed("group", 3, "A"), "differs only in case"),
        ("bias ~ age", PEOPLE.rename(columns={"participant": "id"}), "no column 'participant'"),
        ("bias ~ problem", PEOPLE.assign(problem=2), "'2' in the participants' table but '1'"),
        ("bias ~ aeg", PEOPLE, "Did you mean 'age'"),
        ("bias ~ age", None, "--participants"),
        ("bias ~ age + born", BORN, "born is collinear with Intercept and age"),
        ("bias ~ site", PEOPLE.assign(site="Leeds"), "'Leeds' for everyone"),
        ("bias ~ log(group)", PEOPLE, "needs numbers"),
        ("bias ~ participant", PEOPLE, "24 coefficients"),
        ("bias ~ trial", PEOPLE, "limit is 12"),
        ("bias ~ age + (1 | participant)", PEOPLE, "Leave out the part with |"),
        ("bias ~ age +", PEOPLE, "missing or out of place"),
        ("age", PEOPLE, "Write one parameter"),
        ("baias ~ age", PEOPLE, "Did you mean 'bias'"),
        (["bias ~ age", "bias ~ group"], PEOPLE, "has a formula already"),
        ("bias ~ I(open('made', 'w'))", PEOPLE, "cannot be read"),
        ("bias ~ {open('made', 'w')}", PEOPLE, "cannot be read"),
        ("bias ~ `open('made', 'w')`", PEOPLE, "Unknown column"),
    ],
)  # fmt: skip
def test_a_fault_is_named(table, formula, people, said, in_tmp):
    assert said in refusal(fitted, table, formula, people)
    assert not list(in_tmp.iterdir())
