"""The Kalman filter, smoothers and Metropolis updates against dense Gaussian formulas."""

from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import block_diag

from smoothrank.estimators.dynamic_factor.state_space import kalman
from smoothrank.estimators.dynamic_factor.state_space.hyperparameters import (
    HyperparameterSpace,
    update_hyperparameters,
)

HYPERPARAMETERS = np.log([0.7, 3.0, 0.4, 0.05, 1.3, 0.2, 1])
SERIES_LENGTHS = (9, 1, 6)
N_NODES = sum(SERIES_LENGTHS)


class DenseSolution(NamedTuple):
    """The prior covariance of all nodes, and their posterior moments."""

    prior_covariance: np.ndarray
    mean: np.ndarray
    covariance: np.ndarray


def build_problem(covariance_function, seed, hyperparameters):
    """Build and solve three series with repeated times, and with nodes of precision 0."""
    rng = np.random.default_rng(seed)
    series_times = [np.sort(rng.integers(20, size=length)) / 19 for length in SERIES_LENGTHS]
    multipliers = rng.uniform(0.5, 2, len(SERIES_LENGTHS))
    prior = block_diag(
        *(
            multiplier * covariance_function(times, times, hyperparameters)
            for multiplier, times in zip(multipliers, series_times, strict=True)
        )
    )
    spacings = np.concatenate([np.diff(times, prepend=-np.inf) for times in series_times])
    targets = rng.standard_normal(N_NODES)
    precision = rng.uniform(0.5, 9, N_NODES) * (np.arange(N_NODES) % 5 != 2)
    covariance = prior @ np.linalg.inv(np.eye(N_NODES) + precision[:, None] * prior)
    problem = kalman.LatentSeries(*kalman.index_spacings(spacings), multipliers, targets, precision)
    return problem, DenseSolution(prior, covariance @ (precision * targets), covariance)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 99), st.lists(st.floats(-4, 2), min_size=6, max_size=6))
def test_filter_and_smoother_match_dense_solution(covariance_function, seed, log_parameters):
    hyperparameters = np.array([*log_parameters, 0])
    problem, expected = build_problem(covariance_function, seed, hyperparameters)
    output = kalman.FilterOutput.allocate(N_NODES, N_NODES)
    deviance = kalman.run_filter(problem, hyperparameters, output)
    weights = np.sqrt(problem.precision)
    covariance = np.eye(N_NODES) + weights[:, None] * expected.prior_covariance * weights
    weighted_targets = weights * problem.targets
    quadratic_form = weighted_targets @ np.linalg.solve(covariance, weighted_targets)
    log_determinant = np.linalg.slogdet(covariance).logabsdet
    assert deviance == pytest.approx(log_determinant + quadratic_form, rel=1e-8)
    means, variances = kalman.compute_posterior_moments(problem, hyperparameters)
    np.testing.assert_allclose(means, expected.mean, atol=1e-8)
    np.testing.assert_allclose(variances, np.diag(expected.covariance), atol=1e-8)


@pytest.mark.parametrize("overrelaxation", [0.0, 0.5])
def test_simulation_smoother_matches_posterior_moments(covariance_function, overrelaxation):
    problem, expected = build_problem(covariance_function, 0, HYPERPARAMETERS)
    rng = np.random.default_rng(0)
    output = kalman.filter_series(problem, HYPERPARAMETERS)
    draws = [expected.mean]
    for _ in range(12_000):
        draws.append(kalman.draw_from_posterior(problem, output, draws[-1], overrelaxation, rng))
    std = np.sqrt(np.diag(expected.covariance))
    np.testing.assert_allclose((np.mean(draws, axis=0) - expected.mean) / std, 0, atol=0.04)
    covariance_error = (np.cov(np.transpose(draws)) - expected.covariance) / np.outer(std, std)
    np.testing.assert_allclose(covariance_error, 0, atol=0.06)


@pytest.mark.parametrize("log_ou_variance", [-24, -8])
@pytest.mark.parametrize("matern_lengthscale", [0.01, 10])
def test_simulation_smoother_is_stable_on_nearly_deterministic_series(
    covariance_function, log_ou_variance, matern_lengthscale
):
    """A draw is linear in the normal draws, so unit vectors give a root of its covariance."""
    n_nodes = 300
    times = np.linspace(0, 0.03, n_nodes)
    hyperparameters = np.array(
        [log_ou_variance, 9, log_ou_variance, 0, 2, np.log(matern_lengthscale), 0]
    )
    precision = 1e3 * (np.arange(n_nodes) % 50 == 0)
    spacings = kalman.index_spacings(np.diff(times, prepend=-np.inf))
    series = kalman.LatentSeries(*spacings, np.ones(1), np.zeros(n_nodes), precision)
    output = kalman.filter_series(series, hyperparameters)
    root = np.zeros((n_nodes, n_nodes))
    for unit_vector, draw in zip(np.eye(n_nodes), root, strict=True):
        kalman.run_smoother(series, output, unit_vector, 0.0, draw, np.empty(0))
    prior = covariance_function(times, times, hyperparameters)
    expected = np.linalg.solve(np.eye(n_nodes) + prior * precision, prior)
    np.testing.assert_allclose(root.T @ root, expected, atol=0.01 * expected.max())


def test_draws_stay_near_posterior_mean_at_clustered_times_and_extreme_precision():
    rng = np.random.default_rng(0)
    n_nodes = 200
    for _ in range(1000):
        space = HyperparameterSpace(10 ** rng.uniform(-7, -2), min_lengthscale_steps=0.2)
        hyperparameters = rng.uniform(*space.bounds)
        spacings = space.step_size * rng.choice([0, 1, 2, 1000], n_nodes, p=[0.1, 0.6, 0.25, 0.05])
        spacings[0] = np.inf
        precision = 10 ** rng.uniform(0, 12) * rng.integers(3, size=n_nodes)
        series = kalman.LatentSeries(
            *kalman.index_spacings(spacings), np.ones(1), np.zeros(n_nodes), precision
        )
        _, variances = kalman.compute_posterior_moments(series, hyperparameters)
        output = kalman.filter_series(series, hyperparameters)
        draw = kalman.draw_from_posterior(series, output, np.zeros(n_nodes), 0.0, rng)
        prior_variance = np.exp(hyperparameters[kalman.VARIANCE_INDICES]).sum()
        # The smoothed variances have rounding errors of their own.
        assert np.all(np.abs(draw) < 7 * np.sqrt(variances + 1e-7 * prior_variance))


@pytest.mark.parametrize("precision", [1e-9, 1e9])
def test_filter_avoids_underflow_and_overflow_on_long_series(precision):
    n_nodes = 100_000
    spacings = np.append(np.inf, np.full(n_nodes - 1, 1e3))
    problem = kalman.LatentSeries(
        *kalman.index_spacings(spacings),
        variance_multipliers=np.ones(1),
        targets=np.zeros(n_nodes),
        precision=np.full(n_nodes, precision),
    )
    output = kalman.FilterOutput.allocate(2, n_nodes)
    deviance = kalman.run_filter(problem, HYPERPARAMETERS, output)
    assert deviance == pytest.approx(n_nodes * np.log1p(2.4 * precision), rel=1e-6)


def test_hyperparameter_updates_recover_covariance(covariance_function):
    rng = np.random.default_rng(0)
    n_series = 300
    times = np.linspace(0, 1, 50)
    expected = covariance_function(times, times, HYPERPARAMETERS)
    targets = rng.multivariate_normal(np.zeros(50), expected + 0.1 * np.eye(50), n_series).ravel()
    spacings = np.tile(np.diff(times, prepend=-np.inf), n_series)
    sample = kalman.LatentSeries(
        *kalman.index_spacings(spacings), np.ones(n_series), targets, np.full(len(targets), 10.0)
    )
    space = HyperparameterSpace(times[1])
    hyperparameters = space.initialize_hyperparameters(0.05)
    update_hyperparameters(hyperparameters, space.bounds, sample, rng, 2400)
    estimated = covariance_function(times, times, hyperparameters)
    np.testing.assert_allclose(estimated[0], expected[0], atol=0.25)
