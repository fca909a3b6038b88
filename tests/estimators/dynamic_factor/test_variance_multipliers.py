"""The hierarchical variance multipliers, on variances drawn from their prior."""

import numpy as np
import pytest

from smoothrank.estimators.dynamic_factor.variance_multipliers import draw_variance_multipliers


@pytest.mark.parametrize("true_degrees_of_freedom", [4, 400])
def test_multiplier_draws_cover_variances_and_recover_prior(true_degrees_of_freedom):
    rng = np.random.default_rng(0)
    counts = np.full(1000, 30.0)
    true_variances = true_degrees_of_freedom / rng.chisquare(true_degrees_of_freedom, 1000)
    squares = true_variances * rng.chisquare(counts)
    draws = []
    for _ in range(300):
        multipliers, degrees_of_freedom, common_factor = draw_variance_multipliers(
            squares, counts, rng
        )
        draws.append(multipliers * common_factor)
    lower, upper = np.quantile(draws[100:], [0.05, 0.95], axis=0)
    assert 0.83 < np.mean((lower < true_variances) & (true_variances < upper)) < 0.98
    assert true_degrees_of_freedom / 3 < degrees_of_freedom < true_degrees_of_freedom * 5
