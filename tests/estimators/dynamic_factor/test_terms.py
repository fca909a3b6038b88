"""Each block of the Gibbs sampler against its dense closed-form posterior."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import block_diag

from smoothrank.core.axis_metadata import AxisMetadata
from smoothrank.core.observations import Observations
from smoothrank.core.seasonality import Seasonality
from smoothrank.core.space import MatrixSpace
from smoothrank.core.time_axis import TimeGrid
from smoothrank.estimators.dynamic_factor.state_space.kalman import FAST_OU_LENGTHSCALE
from smoothrank.estimators.dynamic_factor.state_space.whitening import N_FILTER_COEFFICIENTS
from smoothrank.estimators.dynamic_factor.temporal_structure import TemporalStructure
from smoothrank.estimators.dynamic_factor.terms.base import WorkingResponse
from smoothrank.estimators.dynamic_factor.terms.grouping import Grouping
from smoothrank.estimators.dynamic_factor.terms.loadings import (
    LoadingPrior,
    PriorExpansion,
    draw_label_loadings,
)
from smoothrank.estimators.dynamic_factor.terms.low_rank import (
    TIME_EFFECT,
    LowRankState,
    LowRankTerm,
)
from smoothrank.estimators.dynamic_factor.terms.random_effect import RandomEffectTerm
from smoothrank.estimators.dynamic_factor.terms.temporal_factors import TemporalFactors

HYPERPARAMETERS = np.log([0.7, 3.0, 0.4, 0.05, 1.3, 0.2, 1])
# Four steps of a grid with 12 times.
SEASONALITY = Seasonality("every 4", "unit", 0.0, 1 / 11, 4, 4 / 11)


def draw_observations(rng, n_observations, shape, n_times):
    """Draw standard normal values at random cells, and at random times of a regular grid."""
    time = rng.integers(n_times, size=n_observations) / (n_times - 1)
    row, col = (rng.integers(n_labels, size=n_observations) for n_labels in shape)
    space = MatrixSpace.create_rectangular(*shape)
    return Observations.from_unsorted(space, time, row, col, rng.standard_normal(n_observations))


def build_structure(observations, seasonalities=(), max_knots=10_000):
    axis_metadata = AxisMetadata.from_space(observations.space)
    time_grid = TimeGrid.from_times(observations.time)
    return TemporalStructure.from_time_grid(axis_metadata, time_grid, seasonalities, max_knots)


def build_working_response(observations, precision):
    return WorkingResponse(observations.value, observations.value.copy(), precision)


def assert_moments_match(draws, mean, covariance, tolerance=0.1):
    std = np.sqrt(np.diag(covariance))
    np.testing.assert_allclose((np.mean(draws, axis=0) - mean) / std, 0, atol=tolerance)
    covariance_error = (np.cov(np.transpose(draws)) - covariance) / np.outer(std, std)
    np.testing.assert_allclose(covariance_error, 0, atol=1.3 * tolerance)


def compute_prior_covariance(covariance_function, grouping, first, second):
    """Compute the covariance of a row or cell random effect between two sets of points."""
    first_phases, second_phases = (np.rint(11 * points.time) % 4 for points in (first, second))
    is_same_series = np.equal.outer(first.row, second.row)
    if grouping.group_by == "cell":
        is_same_series &= np.equal.outer(first.col, second.col)
    if grouping.is_time_varying:
        is_same_series &= np.equal.outer(first_phases, second_phases)
    if grouping.is_time_indexed:
        return is_same_series * covariance_function(first.time, second.time, HYPERPARAMETERS)
    return is_same_series * covariance_function(
        first_phases / 4, second_phases / 4, HYPERPARAMETERS
    )


@pytest.mark.parametrize(
    "grouping",
    [
        Grouping("cell"),
        Grouping("row"),
        Grouping("cell", SEASONALITY),
        Grouping("row", SEASONALITY, is_time_varying=True),
    ],
    ids=lambda grouping: grouping.key,
)
def test_random_effect_draws_and_predictions_match_dense_posterior(covariance_function, grouping):
    rng = np.random.default_rng(0)
    observations = draw_observations(rng, 30, (2, 2), 12)
    structure = build_structure(observations)
    working_response = build_working_response(observations, rng.uniform(1, 6, 30))
    term = RandomEffectTerm(grouping, observations, structure)
    term.hyperparameters = HYPERPARAMETERS
    draws = []
    for _ in range(3000):
        term.draw_conditional(working_response, 0.5, rng)
        draws.append(observations.value - working_response.residual)
    prior = compute_prior_covariance(covariance_function, grouping, observations, observations)
    inverse = np.linalg.inv(prior + np.diag(1 / working_response.precision))
    assert_moments_match(
        draws, prior @ inverse @ observations.value, prior - prior @ inverse @ prior
    )

    # New points, at times up to twice the observed range.
    queries = draw_observations(rng, 40, (3, 3), 23)
    points = queries.select_subset((queries.row < 2) & (queries.col < 2)).points
    points = replace(points, time=2 * points.time)
    cross_covariance = compute_prior_covariance(covariance_function, grouping, points, observations)
    covariance = compute_prior_covariance(covariance_function, grouping, points, points)
    covariance -= cross_covariance @ inverse @ cross_covariance.T
    posterior = term.finalize_posterior(working_response)
    mean, variance = posterior.compute_moments(structure.axis_metadata, points)
    np.testing.assert_allclose(mean, cross_covariance @ inverse @ observations.value, atol=0.03)
    np.testing.assert_allclose(variance, np.diag(covariance), rtol=0.01)
    samples = posterior.draw_samples(structure.axis_metadata, points, 3000, rng)
    assert_moments_match(samples, mean, covariance)


def test_row_effect_lengthscale_is_bounded_below_when_times_are_distinct():
    rng = np.random.default_rng(4)
    row, col = rng.integers(5, size=(2, 4000), dtype=np.int32)
    noise = rng.standard_normal(4000)
    space = MatrixSpace.create_rectangular(5, 5)
    observations = Observations.from_unsorted(space, rng.random(4000), row, col, noise)
    structure = build_structure(observations, max_knots=100)
    lower_bounds, _ = RandomEffectTerm(
        Grouping("row"), observations, structure
    ).hyperparameter_bounds
    # At the median spacing the correlation is at least 1/e, which distinguishes it from noise.
    assert np.exp(lower_bounds[FAST_OU_LENGTHSCALE]) == pytest.approx(np.log(2) / 800, rel=0.1)


@pytest.mark.parametrize("has_cell_effect", [False, True])
def test_loading_draws_match_generalized_least_squares(covariance_function, has_cell_effect):
    rng = np.random.default_rng(1)
    observations = draw_observations(rng, 500, (2, 5), 12)
    structure = build_structure(observations)
    working_response = build_working_response(observations, rng.uniform(1, 6, 500))
    state = LowRankState.initialize_randomly((2, 5), structure, 15, 2, rng)
    state.temporal_factors[:] = rng.standard_normal(state.temporal_factors.shape)
    term = LowRankTerm(observations, structure, state)
    term.observation_records["value"] = observations.value
    term.observation_records["weight"] = np.sqrt(working_response.precision)
    filter_coefficients = np.empty((0, N_FILTER_COEFFICIENTS), np.float32)
    if has_cell_effect:
        cell_effect = RandomEffectTerm(Grouping("cell"), observations, structure)
        cell_effect.hyperparameters = HYPERPARAMETERS
        filter_coefficients = cell_effect.compute_filter_coefficients(working_response)

    # The dense posterior of row 0.
    row_loadings, col_loadings = term.loadings
    free_indices, _ = term.free_indices
    mask = observations.row == 0
    subset = observations.select_subset(mask)
    knot_indices = term.observation_records["knot"][mask]
    basis = term.basis_at_knots[knot_indices]
    col_coefficients = col_loadings[subset.col].reshape(len(subset), 2, -1)
    products = np.einsum("nb,nbk->nk", basis, col_coefficients)
    products *= term.factors_at_knots[knot_indices]
    design = np.einsum("nb,nk->nbk", basis, products).reshape(len(subset), -1).astype(float)
    offset = np.delete(design, free_indices, axis=1) @ np.delete(row_loadings[0], free_indices)
    noise_covariance = np.diag(1 / working_response.precision[mask])
    if has_cell_effect:
        noise_covariance += compute_prior_covariance(
            covariance_function, Grouping("cell"), subset, subset
        )
    weighted_design = np.linalg.solve(noise_covariance, design[:, free_indices]).T
    prior_precision = 2 * np.eye(len(free_indices))
    covariance = np.linalg.inv(weighted_design @ design[:, free_indices] + prior_precision)
    mean = covariance @ weighted_design @ (subset.value - offset)

    draws = []
    for _ in range(4000):
        draw_label_loadings(
            records=term.observation_records,
            filter_coefficients=filter_coefficients,
            label_groups=term.label_groups[0],
            factors=term.factor_arrays,
            free_indices=free_indices,
            prior=PriorExpansion(prior_precision, -row_loadings[:, free_indices] @ prior_precision),
            normal_draws=rng.standard_normal((2, len(free_indices))),
            symmetry_permutation=term.symmetry_permutation,
            overrelaxation=0.5,
            labels=np.arange(1),
        )
        draws.append(row_loadings[0, free_indices])
    assert_moments_match(draws[20:], mean, covariance)


def test_loading_prior_recovers_mean_and_covariance():
    rng = np.random.default_rng(0)
    covariance = np.array([[2.0, 0.5], [0.5, 1.0]])
    prior = LoadingPrior.from_loadings(rng.multivariate_normal([1, -3], covariance, 20_000), rng)
    np.testing.assert_allclose(prior.mean, [1, -3], atol=0.05)
    np.testing.assert_allclose(np.linalg.inv(prior.precision), covariance, atol=0.06)


def test_seasonal_temporal_factor_draws_match_dense_posterior(covariance_function):
    rng = np.random.default_rng(2)
    observations = draw_observations(rng, 60, (4, 3), 12)
    structure = build_structure(observations, (SEASONALITY,))
    noise_precision = 0.5
    working_response = build_working_response(observations, np.full(60, noise_precision))
    state = LowRankState.initialize_randomly((4, 3), structure, 2, 1, rng)
    state.hyperparameters[:] = HYPERPARAMETERS
    term = LowRankTerm(observations, structure, state)
    term.fits_seasonality_first = False
    term.update_residuals(working_response)
    # The observed times and two future ones; the time effect and both factors.
    n_knots = 14
    components = [TIME_EFFECT, 3, 4]
    draws = np.empty((9000, len(components), n_knots))
    for draw in draws:
        term.draw_conditional(working_response, 0.5, rng)
        draw[:] = term.factors_at_knots[:n_knots, components].T

    # The time effect's prior is on the mean of all cells, to which every component contributes.
    row_loadings, col_loadings = term.loadings
    mean_loadings = row_loadings.mean(axis=0) * col_loadings.mean(axis=0)
    mean_loadings[TIME_EFFECT] = 0
    loadings = row_loadings[observations.row] * col_loadings[observations.col] - mean_loadings
    draws[:, 0] += mean_loadings[:TIME_EFFECT].sum() + mean_loadings[components] @ draws

    knots = structure.knots[:n_knots]
    phases = np.rint(11 * knots) % 4 / 4
    factor_prior = covariance_function(knots, knots, HYPERPARAMETERS)
    factor_prior += covariance_function(phases, phases, HYPERPARAMETERS)
    prior = block_diag(*[factor_prior] * len(components))
    is_at_knot = np.equal.outer(term.observation_records["knot"], np.arange(n_knots))
    design = np.hstack([is_at_knot * loadings[:, [k]] for k in components])
    covariance = np.linalg.inv(np.linalg.inv(prior) + noise_precision * design.T @ design)
    residual = observations.value - loadings[:, :TIME_EFFECT].sum(axis=1)
    mean = covariance @ design.T @ residual * noise_precision
    assert_moments_match(draws.reshape(len(draws), -1), mean, covariance, 0.13)


def test_rescale_components_rescales_prior_variances():
    observations = draw_observations(np.random.default_rng(0), 30, (2, 2), 12)
    factors = TemporalFactors(build_structure(observations))
    factors.values = np.ones((1, 3))
    factors.hyperparameters = HYPERPARAMETERS.reshape(1, 1, -1).copy()
    factors.rescale_components(np.array([0.5]))
    variances = np.exp(factors.hyperparameters[0, 0, [0, 2, 4]])
    np.testing.assert_allclose(variances, [0.175, 0.1, 0.325])
