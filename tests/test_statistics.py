import numpy as np
import pytest
from scipy.stats import qmc
from statsmodels.stats.proportion import proportion_confint

from catmodel._statistics import halton_points, wilson_interval


@pytest.mark.parametrize("n", [1, 7, 300])
def test_wilsons_interval_is_that_of_statsmodels(n):
    counts = np.arange(n + 1)
    expected = proportion_confint(counts, n, method="wilson")
    np.testing.assert_allclose(wilson_interval(counts / n, n), expected, atol=1e-12)


@pytest.mark.parametrize(("n_points", "size"), [(1, 1), (64, 3), (4096, 40)])
def test_haltons_points_are_those_of_scipy(n_points, size):
    expected = qmc.Halton(size, scramble=False).random(n_points)
    np.testing.assert_allclose(halton_points(n_points, size), expected, rtol=0, atol=1e-15)
