"""COVIS, with the equation numbers of Ashby, Paul and Maddox (2011).

Ashby, F. G., Alfonso-Reese, L. A., Turken, A. U., & Waldron, E. M. (1998). A neuropsychological
theory of multiple systems in category learning. Psychological Review, 105, 442-481.

Which rule is held is never seen, and nor is the trust that past rules have earned. So the model
carries a probability for each *state*, a rule with a level of trust, and sums over every random
draw. The histories that end in one rule are merged into two states, and all share their mean
saliences. analysis/findings.md has the error of that, and the manual the other departures.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from catmodel import Bias, Lapse, Model, Parameter, Shares, Task, Trial
from catmodel.equations import (
    add_scaled,
    centred,
    dot,
    normal_cdf,
    normalise,
    softmax,
    weighted_gaps,
    weighted_sums,
)

FIRST_STRENGTH, REWARD_RATE, BASE_DOPAMINE = 0.00225, 0.025, 0.2
TINY, LEAST_VARIANCE = 1e-150, 1e-10
Floats = NDArray[np.float64]
# Beliefs this close are tied, so that rounding cannot pick the most probable rule.
TIED = 1 + 1e-10


def published_rate(value: float) -> Parameter:
    """It is not fitted unless it is freed."""
    plausible = (value / 2, value * 2)
    return Parameter(value, 1e-4, 1, False, prior=(value, 1), plausible=plausible, allowed=(0, 1))


def add_moments(moments: Floats, chance: float, trust: float) -> None:
    for power in range(4):
        moments[power] += chance
        chance *= trust


def merge_into_two(moments: Floats, chances: Floats, trusts: Floats) -> None:
    """Find two levels of trust with the total chance, mean, variance and skew of many."""
    mean, square, cube = moments[1] / moments[0], moments[2] / moments[0], moments[3] / moments[0]
    variance = max(square - mean * mean, 0.0) + LEAST_VARIANCE
    lean = (cube - 3 * mean * square + 2 * mean * mean * mean) / (2 * variance)
    reach = np.sqrt(lean * lean + variance)
    trusts[0], trusts[1] = max(mean + lean - reach, 0.0), min(mean + lean + reach, 1.0)
    chances[0] = moments[0] * (reach + lean) / (2 * reach)
    chances[1] = moments[0] * (reach - lean) / (2 * reach)


class COVIS(Model):
    """A competition between explicit rules and procedural learning (Ashby et al., 1998)."""

    parameters = {
        "noise": Parameter(
            0.02,
            0.005,
            2,
            prior=(0.08, 1.2),
            plausible=(0.015, 0.06),
            starts=(0.04, 0.3),
            allowed="positive",
        ),
        "perseveration": Parameter(
            5, 0.1, 1000, prior=(8, 1.5), plausible=(1, 30), starts=(1, 30), allowed="positive"
        ),
        "selection": Parameter(
            5, 0.1, 20, fitted=False, prior=(5, 0.7), plausible=(2, 8), allowed=(0, 100)
        ),
        "salience_gain": published_rate(0.0025),
        "salience_loss": published_rate(0.02),
        "criterion": Parameter(
            0.5,
            0,
            1,
            fitted=False,
            per="attribute",
            scale="linear",
            prior=(0.5, 0.15),
            plausible=(0.44, 0.56),
            starts=(0.5,),
        ),
        "rule_salience": Shares("attribute", fitted=False),
        "scale": Parameter(
            50, 0.1, 2000, prior=(20, 1.5), plausible=(30, 120), starts=(4, 60), allowed="positive"
        ),
        "learning_rate": Parameter(
            0.2, 1e-3, 1, prior=(0.2, 1.2), plausible=(0.1, 0.5), starts=(0.05, 0.5), allowed=(0, 1)
        ),
        "unlearning_rate": published_rate(0.19),
        "decision": Parameter(
            15, 0.1, 200, prior=(15, 1.1), plausible=(8, 25), starts=(4, 20), allowed="positive"
        ),
        "first_trust": Parameter(
            0.99, 0, 1, fitted=False, scale="linear", prior=(0.9, 0.2), plausible=(0.8, 0.99)
        ),
        "trust_gain": published_rate(0.01),
        "trust_loss": Parameter(
            0.04,
            1e-3,
            1,
            prior=(0.08, 1.3),
            plausible=(0.02, 0.15),
            starts=(0.01, 0.06, 0.4),
            allowed=(0, 1),
        ),
        "lapse": Lapse(0.05, 0.001, 1, fitted=True, starts=(0.03, 0.3)),
        "bias": Bias(),
    }
    signals = {
        "explicit_trust": "question",
        "explicit_control": "question",
        "rule": "question",
        "rule_attribute": "question",
        "rule_probability": "question",
        "dopamine": "question after feedback",
    }
    learns_from_responses = compiled = True

    def before_run(self, task: Task) -> None:
        """A rule gives its option to the stimuli that pass its test, and guesses at the others."""
        self.cortex, self.nominal = task.stimuli[task.trained], task.nominal
        self.equal_weights = np.ones(len(task.nominal))
        # What each test looks at, from 0 to 1. A nominal attribute has a test for each value.
        blocks = []
        for column, is_nominal in zip(centred(task)[0].T, task.nominal, strict=True):
            values = np.unique(column[task.trained]) if len(task.trained) else [np.nan]
            blocks.append(column[:, None] == values if is_nominal else (column[:, None] + 1) / 2)
        sides = [1, -1] if task.most_options > 2 else [1]  # with two, -1 would repeat the rules
        self.tested = np.hstack(blocks * len(sides)).astype(float)
        attribute = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
        self.side, self.attribute = np.repeat(sides, len(attribute)), np.tile(attribute, len(sides))
        self.share_of_attribute = 1 / np.bincount(self.attribute)[self.attribute]
        # By rule, the option that it names and its test. Its states are 2 * rule and the next.
        self.n_rules = task.n_options * len(self.attribute)
        self.named, self.test_of = np.divmod(np.arange(self.n_rules.max()), len(self.attribute))

    def start(self, task: Task) -> None:
        n_questions, n_options, n_rules = len(task.n_options), task.most_options, len(self.named)
        self.passes, self.fails = np.zeros(self.tested.shape), np.zeros(self.tested.shape)
        self.confidence = np.zeros(self.tested.shape)
        for test, i in enumerate(self.attribute):  # Equation 1
            criterion = 0.5 if self.nominal[i] else self.criterion[i]
            for shown in range(len(self.tested)):
                h = self.side[test] * (self.tested[shown, test] - criterion)
                self.passes[shown, test] = normal_cdf(h / self.noise)
                self.fails[shown, test] = normal_cdf(-h / self.noise)
                self.confidence[shown, test] = 2 * abs(h)
        self.saliences = np.zeros((n_questions, n_rules))
        by_state = (n_questions, 2 * n_rules)
        self.belief, self.trust = np.zeros(by_state), np.full(by_state, self.first_trust)
        for q, n in enumerate(task.n_options):
            for rule, test in enumerate(self.test_of[: self.n_rules[q]]):
                share = self.rule_salience[q, self.attribute[test]] * self.share_of_attribute[test]
                self.saliences[q, rule] = self.belief[q, 2 * rule] = share / n
        # The chance that a state holds and its rule suggests an option. Then, given the state,
        # the chance that the procedural system answers with an option, or that the rule answers.
        self.suggests = np.zeros((n_questions, 2 * n_rules, n_options))
        self.procedural = np.zeros((n_questions, 2 * n_rules, n_options))
        self.explicit = np.zeros(by_state)
        self.poisson = np.zeros(int(self.selection + 6 * np.sqrt(self.selection)) + 6)
        self.poisson[0] = np.exp(-self.selection)
        for x in range(1, len(self.poisson)):
            self.poisson[x] = self.poisson[x - 1] * self.selection / x
        normalise(self.poisson)
        self.strengths = np.full((n_questions, n_options, len(self.cortex)), FIRST_STRENGTH)
        self.activity, self.striatum = np.zeros(len(self.cortex)), np.zeros(n_options)
        self.predicted_reward, self.released = np.zeros(n_questions), BASE_DOPAMINE

    def procedural_choice(self, trial: Trial) -> Floats:
        """Equations 8 and 9: the chance that each striatal unit is the most active."""
        total, striatum = 0.0, self.striatum[: trial.n_options]
        for unit in range(len(self.cortex)):
            position = self.cortex[unit]
            squared = weighted_gaps(position, trial.stimulus, self.equal_weights, self.nominal, 2)
            self.activity[unit] = np.exp(-self.scale * squared)
            total += self.activity[unit]
        weighted_sums(self.strengths[trial.question], self.activity, striatum)
        return softmax(striatum, self.decision / max(total, 1.0))

    def predict(self, trial: Trial) -> ArrayLike:
        """The system with the greater trust times confidence answers."""
        q, n, shown = trial.question, trial.n_options, trial.stimulus_index
        wins, loses, probabilities = self.procedural_choice(trial), np.zeros(n), np.zeros(n)
        for k in range(n):  # not 1 - wins[k], which would round to 0
            for other in range(n):
                loses[k] += wins[other] if other != k else TINY
        for state in range(2 * self.n_rules[q]):
            test, named = self.test_of[state // 2], self.named[state // 2]
            belief, trust = self.belief[q, state], self.trust[q, state]
            procedural, suggests = self.procedural[q, state], self.suggests[q, state]
            # To take over, one striatal unit must lead all the others by this much.
            lead = self.confidence[shown, test] * trust / max(1 - trust, TINY)
            handicap, explicit = np.exp(-self.decision * lead), 1.0
            for k in range(n):
                procedural[k] = handicap * wins[k] / (handicap * wins[k] + loses[k])
                explicit -= procedural[k]
            self.explicit[q, state] = max(explicit, 0.0)
            guessed = self.fails[shown, test] / (n - 1)
            for k in range(n):
                suggests[k] = belief * (self.passes[shown, test] if k == named else guessed)
                probabilities[k] += self.explicit[q, state] * suggests[k] + belief * procedural[k]
        return probabilities

    def after_response(self, trial: Trial, response: int) -> None:
        """Bayes' rule, for the state and for what its rule suggested."""
        q, n = trial.question, trial.n_options
        belief, suggests = self.belief[q, : 2 * self.n_rules[q]], self.suggests[q]
        lapsing, total = max(self.lapse / n, TINY), 0.0
        for state in range(len(belief)):
            belief[state] = 0.0
            for k in range(n):
                chance = self.procedural[q, state, response]
                chance += self.explicit[q, state] if k == response else 0.0
                suggests[state, k] *= (1 - self.lapse) * chance + lapsing
                belief[state] += suggests[state, k]
            total += belief[state]
        scaling = 1 / total
        for state in range(len(belief)):
            belief[state] *= scaling
            for k in range(n):
                suggests[state, k] *= scaling

    def learn(self, trial: Trial, category: int, response: int) -> None:
        self.test_rule(trial, category, True)
        self.reinforce(trial.question, response, 1 if response == category else -1)

    def rule_out(self, trial: Trial, response: int) -> None:
        """A rule that suggested some other option is neither right nor wrong."""
        self.test_rule(trial, response, False)
        self.reinforce(trial.question, response, -1)

    def test_rule(self, trial: Trial, option: int, is_right: bool) -> None:
        """Equations 2, 3, 15 and 16: salience and trust follow what the rule suggested."""
        q, n_rules = trial.question, self.n_rules[trial.question]
        kept, failed = np.zeros((n_rules, 4)), np.zeros((n_rules, 4))  # the moments of trust
        for rule in range(n_rules):
            salience = self.saliences[q, rule]
            for state in range(2 * rule, 2 * rule + 2):
                suggested, trust = self.suggests[q, state, option], self.trust[q, state]
                rest = max(self.belief[q, state] - suggested, 0.0)
                right, wrong = (suggested, rest) if is_right else (0 * rest, suggested)
                salience += self.salience_gain * right - self.salience_loss * wrong
                add_moments(kept[rule], right, trust + self.trust_gain * (1 - trust))
                add_moments(kept[rule], TINY if is_right else rest + TINY, trust)
                add_moments(failed[rule], wrong, trust - self.trust_loss * trust)
            self.saliences[q, rule] = max(salience, 0.0)
        self.select_rule(trial, kept, failed)

    def select_rule(self, trial: Trial, kept: Floats, failed: Floats) -> None:
        """Equations 4 to 7: after an error, a rule is drawn in proportion to its weight.

        That is its salience, plus `perseveration` if it is the old rule, plus a Poisson bonus if
        it is the one picked at random.
        """
        q, total_weight, any_failed = trial.question, self.perseveration, np.zeros(4)
        for rule in range(len(kept)):
            total_weight += self.saliences[q, rule]
            add_scaled(any_failed, 1.0, failed[rule])
        per_weight = 0.0
        for bonus in range(len(self.poisson)):
            per_weight += self.poisson[bonus] / (total_weight + bonus)
        by_bonus = max(1 - per_weight * total_weight, 0.0) / (len(self.nominal) * trial.n_options)
        for rule in range(len(kept)):
            drawn = per_weight * self.saliences[q, rule]
            drawn += by_bonus * self.share_of_attribute[self.test_of[rule]]
            add_scaled(kept[rule], drawn, any_failed)
            add_scaled(kept[rule], per_weight * self.perseveration, failed[rule])
            merge_into_two(kept[rule], self.belief[q, 2 * rule :], self.trust[q, 2 * rule :])

    def reinforce(self, question: int, response: int, reward: int) -> None:
        """Equations 10 to 14, for the striatal unit of the response. A miss teaches it nothing."""
        if response < 0:
            self.released = BASE_DOPAMINE
            return
        surprise = reward - self.predicted_reward[question]
        self.predicted_reward[question] += REWARD_RATE * surprise
        self.released = min(max(BASE_DOPAMINE + 0.8 * surprise, 0.0), 1.0)
        growth = self.learning_rate * max(self.released - BASE_DOPAMINE, 0.0)
        decline = self.unlearning_rate * max(BASE_DOPAMINE - self.released, 0.0)
        strengths = self.strengths[question, response]
        for unit in range(len(strengths)):
            change = growth * (1 - strengths[unit]) - decline * strengths[unit]
            strengths[unit] += self.activity[unit] * change

    def attribute_weights(self, trial: Trial) -> Floats:
        """The probability that the rule uses each attribute."""
        weights = np.zeros(len(trial.stimulus))
        for state, belief in enumerate(self.belief[trial.question]):
            weights[self.attribute[self.test_of[state // 2]]] += belief
        return weights

    def explicit_trust(self, trial: Trial) -> float:
        """The trust in the explicit system. The procedural system has the rest."""
        return dot(self.belief[trial.question], self.trust[trial.question])

    def explicit_control(self, trial: Trial) -> float:
        """The probability that the explicit system gives the answer."""
        return dot(self.belief[trial.question], self.explicit[trial.question])

    def likeliest_rule(self, trial: Trial) -> tuple[int, float]:
        """Give it with its probability. Of equals, it is the first."""
        belief, best, largest = self.belief[trial.question], 0, 0.0
        for rule in range(self.n_rules[trial.question]):
            chance = belief[2 * rule] + belief[2 * rule + 1]
            if chance > largest * TIED:
                best, largest = rule, chance
        return best, largest

    def rule(self, trial: Trial) -> int:
        """A number that stands for the most probable rule, given the responses so far."""
        return self.likeliest_rule(trial)[0] + 1

    def rule_attribute(self, trial: Trial) -> int:
        """The attribute that the most probable rule tests, counted from 1."""
        return int(self.attribute[self.test_of[self.likeliest_rule(trial)[0]]]) + 1

    def rule_probability(self, trial: Trial) -> float:
        """The probability that the learner holds the most probable rule."""
        return self.likeliest_rule(trial)[1]

    def dopamine(self, trial: Trial) -> float:
        """The dopamine that the feedback releases, from 0 to 1. Its baseline is 0.2."""
        return float(self.released)
