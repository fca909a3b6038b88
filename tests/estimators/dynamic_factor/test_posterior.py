"""The posterior of a whole chain, on simulated arrays of shape (n_rows, n_cols, n_times)."""

import numpy as np
import pytest

from smoothrank.core.axis_metadata import AxisMetadata
from smoothrank.core.observations import Observations
from smoothrank.core.predictor import PredictiveMoments
from smoothrank.core.query_points import QueryPoints
from smoothrank.core.space import MatrixSpace
from smoothrank.core.time_axis import TimeAxis, TimeGrid
from smoothrank.estimators.compute_budget import ComputeBudget
from smoothrank.estimators.dynamic_factor.inference import (
    FactorModelConfig,
    SamplingSchedule,
    initialize_chain_state,
)
from smoothrank.estimators.dynamic_factor.posterior import fit_posterior, resume_chain
from smoothrank.estimators.dynamic_factor.temporal_structure import TemporalStructure
from smoothrank.estimators.seasonality.detection import detect_seasonalities

SHAPE = (12, 10)
TIMES = np.linspace(0, 1, 60)


def draw_gaussian_processes(covariance_function, rng, shape, variances, lengthscales):
    hyperparameters = np.log(np.column_stack([variances, lengthscales]).ravel())
    covariance = covariance_function(TIMES, TIMES, hyperparameters)
    return rng.multivariate_normal(0 * TIMES, covariance, shape, method="eigh")


def draw_rank_two_signal(covariance_function, rng, seasonal_std=0.0):
    """Draw from the prior. The temporal factors have a seasonality of 6 steps."""
    factors = draw_gaussian_processes(
        covariance_function, rng, 2, [0.5, 0.02, 0.5], [30, 0.03, 0.2]
    )
    factors += seasonal_std * np.tile(rng.standard_normal((2, 6)), 10)
    row_loadings, col_loadings = (rng.standard_normal((n_labels, 2)) for n_labels in SHAPE)
    return np.einsum("ik,jk,kt->ijt", row_loadings, col_loadings, factors)


def build_observations(values, mask):
    """Select the entries under `mask`. The last axis spans the times 0 to 1."""
    n_rows, n_cols, n_times = values.shape
    row, col, time_index = np.nonzero(mask)
    time = np.linspace(0, 1, n_times)[time_index]
    space = MatrixSpace.create_rectangular(n_rows, n_cols)
    return Observations.from_unsorted(space, time, row, col, values[mask])


def fit_and_predict(rng, values, mask, likelihood_key="gaussian"):
    """Fit with seasonality detection. Returns the posterior, and its moments at every entry."""
    observations = build_observations(values, mask)
    time_grid = TimeGrid.from_times(observations.time)
    seasonalities = detect_seasonalities(observations, time_grid, TimeAxis(0, 59))
    structure = TemporalStructure.from_time_grid(
        AxisMetadata.from_space(observations.space), time_grid, seasonalities, 1000
    )
    config = FactorModelConfig(likelihood_key, max_rank=5)
    state = initialize_chain_state(observations, structure, config, rng)
    posterior = fit_posterior(observations, structure, state, SamplingSchedule(80, 72, 24), rng)
    row, col, time_index = np.indices(values.shape, np.int32).reshape(3, -1)
    moments = posterior.predict(QueryPoints(TIMES[time_index], row, col))
    arrays = (array.reshape(values.shape) for array in moments.to_arrays())
    return posterior, PredictiveMoments(*arrays)


def fit_nonseasonal_posterior(rng, values, mask, max_rank, schedule, state=None):
    """Run a Gaussian chain with a knot at every time, from `state` if one is given."""
    observations = build_observations(values, mask)
    time_grid = TimeGrid.from_times(np.linspace(0, 1, values.shape[2]))
    structure = TemporalStructure.from_time_grid(
        AxisMetadata.from_space(observations.space), time_grid, (), 1000
    )
    if state is None:
        config = FactorModelConfig("gaussian", max_rank)
        state = initialize_chain_state(observations, structure, config, rng)
    return fit_posterior(observations, structure, state, schedule, rng)


def compute_rmse(errors):
    return np.sqrt(np.mean(errors**2))


def test_credible_intervals_cover_signals_drawn_from_prior(covariance_function):
    coverages = []
    errors = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        cell_effect = draw_gaussian_processes(
            covariance_function, rng, SHAPE, [0.05, 0.01, 0.1], [30, 0.1, 0.15]
        )
        truth = draw_rank_two_signal(covariance_function, rng) + cell_effect
        values = truth + 0.3 * rng.standard_normal(truth.shape)
        _, moments = fit_and_predict(rng, values, rng.random(truth.shape) < 0.4)
        coverages.append(np.mean((moments.mean - truth) ** 2 < 1.645**2 * moments.signal_variance))
        errors.append(compute_rmse(moments.mean - truth))
        assert np.sqrt(moments.noise_variance.mean()) == pytest.approx(0.3, rel=0.08)
    assert 0.86 < np.mean(coverages) < 0.94
    # The cell effect alone has a standard deviation of 0.4.
    assert max(errors) < 0.2


def test_seasonal_factors_interpolate_missing_times(covariance_function):
    rng = np.random.default_rng(0)
    truth = draw_rank_two_signal(covariance_function, rng, seasonal_std=1.0)
    mask = (rng.random(truth.shape) < 0.5) & (np.arange(60) % 7 != 3)
    values = truth + 0.2 * rng.standard_normal(truth.shape)
    posterior, moments = fit_and_predict(rng, values, mask)
    assert posterior.seasonality_names == ("every 6",)
    assert posterior.rank == 2
    assert compute_rmse((moments.mean - truth)[:, :, 3::7]) < 0.25 * truth.std()


@pytest.mark.parametrize("likelihood_key", ["counts", "root", "log-normal", "bernoulli"])
def test_likelihood_recovers_mean_of_matching_data(covariance_function, likelihood_key):
    rng = np.random.default_rng(1)
    signal = draw_rank_two_signal(covariance_function, rng)
    signal /= signal.std()
    if likelihood_key == "bernoulli":
        truth = 1 / (1 + np.exp(1 - 1.5 * signal))
        values = rng.random(truth.shape) < truth
    else:
        truth = np.exp(0.6 * signal)
        noise = rng.lognormal(-0.08, 0.4, truth.shape)
        values = truth * noise if likelihood_key == "log-normal" else rng.poisson(truth)
        if likelihood_key == "root":
            truth = (9 + signal) ** 2 + 1
            values = rng.normal(9 + signal, 1) ** 2
    _, moments = fit_and_predict(rng, values, rng.random(truth.shape) < 0.7, likelihood_key)
    assert moments.mean.mean() == pytest.approx(truth.mean(), rel=0.05)
    assert compute_rmse(moments.mean - truth) < 0.35 * np.std(values - truth)


def test_spectral_initialization_finds_weak_sign_changing_component():
    rng = np.random.default_rng(0)
    times = np.linspace(0, 1, 12)
    row_loadings, col_loadings = rng.standard_normal((2, 600, 2))
    factors = np.array([np.ones(12), 0.1 * np.cos(3 * np.pi * times)])
    truth = np.einsum("ik,jk,kt->ijt", row_loadings, col_loadings, factors)
    values = rng.normal(truth, 0.2)
    mask = rng.random(truth.shape) < 0.03
    posterior = fit_nonseasonal_posterior(rng, values, mask, 5, SamplingSchedule(32, 6, 6))
    row, col, time_index = rng.integers([600, 600, 12], size=(5000, 3), dtype=np.int32).T
    errors = posterior.predict_mean(times[time_index], row, col) - truth[row, col, time_index]
    # The weak component has a standard deviation of 0.07.
    assert np.std(errors) < 0.05


@pytest.mark.parametrize("seed", range(3))
def test_warm_start_on_later_times_forecasts_common_trend(seed):
    rng = np.random.default_rng(seed)
    random_walks = [
        rng.normal(0, 0.02, (*shape, 120)).cumsum(-1) for shape in ((8, 1), (1, 10), (8, 10))
    ]
    values = sum(random_walks) + rng.normal(0, 1, (8, 1, 1)) + rng.normal(0, 1, (1, 10, 1))
    values += rng.normal(np.linspace(0, 3, 120), 0.02, values.shape)
    early_mask = np.broadcast_to(np.arange(120) < 105, values.shape)
    full_mask = np.ones(values.shape, bool)
    early = fit_nonseasonal_posterior(rng, values, early_mask, 13, SamplingSchedule(56, 8, 8))
    posterior = fit_nonseasonal_posterior(
        rng, values, full_mask, 13, SamplingSchedule(6, 24, 12), early.state
    )
    row, col = np.indices((8, 10), np.int32).reshape(2, -1)
    forecast = posterior.predict_mean(np.full(80, 1 + 6 / 119), row, col)
    assert forecast.mean() - values[:, :, -1].mean() == pytest.approx(3 * 6 / 119, abs=0.06)


def predict_all_entries(posterior, shape):
    row, col, time_index = np.indices(shape, np.int32).reshape(3, -1)
    return posterior.predict_mean(time_index / (shape[2] - 1), row, col).reshape(shape)


def fit_forward(rng, values, mask, max_rank):
    """Start a chain on the first 70% of the times, and warm-start it on all."""
    early_mask = mask & (np.linspace(0, 1, mask.shape[2]) < 0.7)
    early = fit_nonseasonal_posterior(rng, values, early_mask, max_rank, SamplingSchedule(32, 8, 8))
    observations = build_observations(values, mask)
    budget = ComputeBudget.from_observations(observations)
    return resume_chain(observations, early.temporal_structure, early.state, budget, "final", rng)


@pytest.mark.parametrize("late_scale", [1, 1e-4, 1e4])
def test_forward_warm_start_fits_late_labels_of_any_scale(covariance_function, late_scale):
    rng = np.random.default_rng(0)
    truth = 4 + draw_rank_two_signal(covariance_function, rng)
    scales = np.where(np.arange(12) < 10, 1, late_scale)[:, None, None]
    values = scales * rng.normal(truth, 0.1)
    mask = rng.random(truth.shape) < 0.5
    mask[10:, :, :45] = False
    # More factors than one SIMD vector holds.
    posterior = fit_forward(rng, values, mask, max_rank=17)
    errors = (predict_all_entries(posterior, truth.shape) / scales - truth)[:, :, 45:]
    assert compute_rmse(errors[:10]) < 0.06
    assert compute_rmse(errors[10:]) < 0.1


def test_shared_spike_in_white_noise_factor_is_fitted():
    rng = np.random.default_rng(0)
    factors = rng.standard_normal((2, 300))
    factors[0, [100, 220]] = -25, 20
    truth = (rng.standard_normal((30, 2)) @ factors)[:, None]
    values = rng.normal(truth, 0.1)
    mask = rng.random(truth.shape) < 0.6
    posterior = fit_nonseasonal_posterior(rng, values, mask, 5, SamplingSchedule(32, 8, 8))
    errors = predict_all_entries(posterior, truth.shape) - truth
    assert compute_rmse(errors[:, :, [100, 220]]) < 0.05 * compute_rmse(truth[:, :, [100, 220]])


def compute_monte_carlo_std(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(rng.normal(0, 0.1, 100).cumsum(), 0.05, (6, 5, 100))
    mask = np.ones(values.shape, bool)
    adapted = fit_nonseasonal_posterior(rng, values, mask, 0, SamplingSchedule(40, 1, 1))
    points = QueryPoints(np.array([1.05]), np.zeros(1, np.int32), np.zeros(1, np.int32))
    forecasts = [
        fit_nonseasonal_posterior(
            rng, values, mask, 0, SamplingSchedule(1, 2, 2), adapted.state
        ).predict_mean(*points)
        for _ in range(12)
    ]
    return np.std(forecasts)


def test_short_run_forecast_has_little_monte_carlo_error():
    # Five steps of the random walk have a standard deviation of 0.22.
    assert np.mean([compute_monte_carlo_std(seed) for seed in range(3)]) < 0.04
