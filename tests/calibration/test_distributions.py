"""The base distributions, against scipy's."""

import numpy as np
import pytest
import scipy.stats

from smoothrank.calibration.distributions import COUNT, GAMMA, GAUSSIAN, BaseDistribution


def build_distribution(family, mean, std, size=1):
    return BaseDistribution(np.full(size, family), np.full(size, mean), np.full(size, std))


@pytest.mark.parametrize("shape", [0.1, 2.0, 300.0])
def test_positive_interval_matches_gamma_quantiles(shape):
    gamma = scipy.stats.gamma(shape, scale=7)
    multiplier = scipy.stats.norm.ppf(0.95)
    distribution = build_distribution(GAMMA, gamma.mean(), gamma.std())
    bounds = distribution.compute_interval(-multiplier, multiplier)
    np.testing.assert_allclose(np.ravel(bounds), gamma.interval(0.9), atol=1e-9)


@pytest.mark.parametrize("family", [GAUSSIAN, GAMMA])
def test_scores_invert_values(family):
    scores = np.linspace(-3, 5, 9)
    distribution = build_distribution(family, 4.0, 2.0, len(scores))
    values = distribution.compute_values(scores)
    np.testing.assert_allclose(distribution.compute_scores(values), scores, atol=1e-8)


def test_randomized_scores_of_rounded_gamma_counts_are_standard_normal():
    rng = np.random.default_rng(0)
    counts = np.rint(rng.gamma(0.25, 4, 20_000))
    distribution = build_distribution(COUNT, 1.0, 2.0, len(counts))
    scores = distribution.compute_scores(counts, rng.random(len(counts)))
    assert scipy.stats.kstest(scores, "norm").statistic < 0.015
