"""Made-up groups whose likelihoods are binomial, so that the right answers can be calculated."""

import numpy as np
import pandas as pd
from scipy.special import expit

# The declared prior's standard deviation, for the log odds of a bias between two options.
OF_LOG_ODDS = 0.3 * np.sqrt(2)


def spread_prior(log_spread, n_fits):
    """Its log density: half-normal, with a weight that grows with the fits."""
    return (1 + 0.05 * n_fits) * (log_spread - (np.exp(log_spread) / OF_LOG_ODDS) ** 2 / 2)


def choosers(counts, options="AB", **columns):
    """A participant per row of `counts`, who chooses each option so many times."""
    frames = [
        pd.DataFrame({"participant": f"p{at}", "response": np.repeat(list(options), own)}).assign(
            trial=range(sum(own)), attr_x=0, category=np.resize(list(options), sum(own))
        )
        for at, own in enumerate(counts)
    ]
    return pd.concat(frames, ignore_index=True).assign(**columns)


def logistic_normal(mean, n_people, seed):
    draw = np.random.default_rng(seed)
    chosen = draw.binomial(30, expit(draw.normal(mean, 0.8, n_people)))
    return np.column_stack([30 - chosen, chosen])
