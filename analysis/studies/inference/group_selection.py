"""How often does group selection by BIC name a winner, and does it agree with groupBMC?"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from groupBMC.groupBMC import GroupBMC
from scipy.special import expit

import catmodel
from analysis.studies.inference.population import PAIR, TRUE, rate
from catmodel._arrays import Floats
from catmodel._compare.verdict import Verdict
from catmodel._estimate.selection import select

N_GROUPS, GROUP_SIZE = 200, 40


def groups(scores: pd.DataFrame, share_of_mw: float, seed: int) -> Iterator[Verdict]:
    """Each learner's model is drawn by chance, and nobody is in two groups."""
    names = scores["learner"].unique()
    is_mw = np.random.default_rng(seed).random(len(names)) < share_of_mw
    people = pd.DataFrame(
        {
            "learner": names,
            "true_model": np.where(is_mw, "gcm-mw", "gcm-sw"),
            "group": np.arange(len(names)) // GROUP_SIZE,
        }
    )
    runs = scores.merge(people).rename(columns={"learner": "participant"}).assign(problem="1")
    return (Verdict(rows) for _, rows in runs.groupby("group"))


def disagreement(log_evidence: Floats, prior: float) -> float:
    """The largest, over frequencies, attributions and exceedance, plain and protected."""
    n_people, n_models = log_evidence.shape
    fitted = GroupBMC(log_evidence.T, np.full(n_models, prior), max_iter=5000, tolerance=1e-11)
    ours, theirs = select(log_evidence, prior), fitted.get_result()
    # Its null model takes the prior counts for frequencies, so they are scaled here to sum to 1.
    risk = expit(fitted.F0() - n_people * np.log(n_models * prior) - fitted.F1())
    pairs = [
        (ours.frequencies, theirs.frequency_mean),
        (ours.attribution, theirs.attribution.T),
        (ours.exceedance, theirs.exceedance_probability),
        (ours.protected_exceedance, (1 - risk) * theirs.exceedance_probability + risk / n_models),
    ]
    if n_models * prior == 1:
        pairs.append((ours.protected_exceedance, theirs.protected_exceedance_probability))
    return max(float(np.abs(own - other).max()) for own, other in pairs)


def main() -> None:
    n_learners = N_GROUPS * GROUP_SIZE
    scores = catmodel.recover(
        "overlap", PAIR, true=TRUE, learners=n_learners, evidence="bic"
    ).scores
    for seed, share in enumerate([0.5, 0.8, 0.2]):
        drawn = list(groups(scores, share, seed))
        named = {model: rate([it.winner == model for it in drawn]) for model in PAIR}
        gap = max(
            disagreement(it.evidence.log_evidence, prior) for it in drawn for prior in (1, 0.5)
        )
        print(f"{share:.0%} gcm-mw: named {named}; largest difference from groupBMC {gap:.0e}")


if __name__ == "__main__":
    main()
