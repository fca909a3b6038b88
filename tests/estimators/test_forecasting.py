"""The forecasters on panels whose best forecast is known."""

import numpy as np
import pytest

from smoothrank.core.query_points import QueryPoints
from smoothrank.core.space import MatrixSpace
from smoothrank.estimators.forecasting.autoregression_features import build_features
from smoothrank.estimators.forecasting.decomposition import get_seasonal_effects
from smoothrank.estimators.forecasting.exponential_smoothing import forecast_by_ets
from smoothrank.estimators.forecasting.forecast_table import ForecastTable
from smoothrank.estimators.forecasting.level_shifts import remove_level_shifts
from smoothrank.estimators.forecasting.panel import Panel, SeasonalPhases
from smoothrank.estimators.forecasting.pooled_autoregression import (
    forecast_by_adjusted_autoregression,
    forecast_by_autoregression,
)
from smoothrank.estimators.forecasting.recursive_autoregression import forecast_by_recursion

FORECASTERS = [
    forecast_by_ets,
    forecast_by_autoregression,
    forecast_by_adjusted_autoregression,
]


def build_panel(values, horizon, period=None, is_nonnegative=False):
    n_series, n_steps = values.shape
    seasons = (SeasonalPhases(np.arange(n_steps + horizon) % period, period),) if period else ()
    labels = np.arange(n_series), np.zeros(n_series, int)
    return Panel(values, np.ones((n_series, 1)), *labels, seasons, horizon, is_nonnegative)


def compute_rms(errors):
    return np.sqrt(np.mean(errors**2))


def test_ets_matches_optimal_forecast_and_variance_of_local_level_model():
    """With α = 0.5, the level is the exponentially weighted mean at that rate."""
    innovations = np.random.default_rng(0).standard_normal((100, 200))
    levels = np.cumsum(0.5 * innovations, axis=1)
    paths = forecast_by_ets(build_panel(levels + 0.5 * innovations, horizon=9))
    assert compute_rms(paths.mean - levels[:, -1:]) < 0.2
    np.testing.assert_allclose(paths.std.mean(axis=0), np.sqrt(1 + 0.25 * np.arange(9)), rtol=0.15)


def test_autoregression_matches_optimal_forecast_of_ar1_process():
    rng = np.random.default_rng(0)
    values = rng.standard_normal((200, 150))
    for step in range(1, 150):
        values[:, step] += 0.7 * values[:, step - 1]
    paths = forecast_by_autoregression(build_panel(values, horizon=3))
    # The last value would be 0.7 away.
    assert compute_rms(paths.mean - values[:, -1:] * 0.7 ** np.arange(1, 4)) < 0.25


@pytest.mark.parametrize("forecast", FORECASTERS)
def test_forecasters_repeat_season_across_gaps(forecast):
    rng = np.random.default_rng(0)
    truth = rng.uniform(5, 20, (30, 1)) * np.tile([1, 1.2, 0.9, 1, 1.5, 2, 0.4], 13)
    values = np.where(
        rng.random(truth.shape) < 0.2, np.nan, truth * rng.normal(1, 0.05, truth.shape)
    )
    paths = forecast(build_panel(values[:, :84], horizon=7, period=7, is_nonnegative=True))
    # The seasonal naive forecast has 0.05.
    assert compute_rms(paths.mean / truth[:, 84:] - 1) < 0.03


@pytest.mark.parametrize("forecast", FORECASTERS)
def test_forecasts_of_intermittent_series_are_unbiased(forecast):
    values = 8.0 * (np.random.default_rng(0).random((300, 80)) < 0.15)
    paths = forecast(build_panel(values, horizon=5, is_nonnegative=True))
    assert paths.mean.mean() == pytest.approx(1.2, rel=0.15)


def test_seasonal_indices_borrow_strength_from_other_series():
    rng = np.random.default_rng(0)
    pattern = np.sin(np.arange(12))
    pattern -= pattern.mean()
    values = rng.normal(np.tile(pattern, 3), 1, (200, 36))
    offsets = get_seasonal_effects(build_panel(values, horizon=12, period=12)).offset
    # Each series' own means have an error of 0.58.
    assert compute_rms(offsets[:, :12] - pattern) < 0.2


def test_features_depend_only_on_values_up_to_origin():
    rng = np.random.default_rng(0)
    values = np.where(rng.random((4, 90)) < 0.2, np.nan, rng.standard_normal((4, 90)))
    steps = np.arange(91)
    seasons = SeasonalPhases(steps % 5, 5), SeasonalPhases(steps // 4 % 6, 24)
    origins, targets = np.full(30, 57), np.arange(58, 88)
    expected, actual = (
        build_features(history, seasons, origins, targets)
        for history in (values, np.where(steps[:90] > 57, 99, values))
    )
    np.testing.assert_array_equal(actual.columns, expected.columns)
    np.testing.assert_array_equal(actual.prior_forecast, expected.prior_forecast)


def test_forecast_table_tolerates_uneven_steps_and_repeats_last_period():
    means = np.array([[1, 2, 3, 4, 5]], np.float32)
    space = MatrixSpace.create_rectangular(1, 1)
    ones = np.ones(1)
    table = ForecastTable(space, np.array([0]), 1.0, 0.1, 0 * ones, ones, means, means, ones, 3)
    time = 1 + 0.1 * np.array([1.1, 1.9, 2.5, 5, 6, 7, 306])
    labels = np.zeros(len(time), np.int32)
    mean = table.predict(QueryPoints(time, labels, labels)).mean
    np.testing.assert_allclose(mean, [1, 2, 2.5, 5, 3, 4, 3])


def test_level_shifts_are_removed_but_trends_spikes_and_seasons_kept():
    steps = np.arange(60)
    noise = np.random.default_rng(0).normal(0, 0.3, 60)
    values = (
        20
        + noise
        + np.array([30 * (steps > 54), 3 * steps, 30 * (steps > 57), 30 * (steps % 20 > 11)])
    )
    values[0, 54] = np.nan
    adjusted = remove_level_shifts(values, period=20, is_nonnegative=True)
    np.testing.assert_allclose(adjusted[0], 50 + noise + 0 * values[0], atol=0.4)
    np.testing.assert_array_equal(adjusted[1:], values[1:])


def test_recursion_continues_damped_cycle():
    rng = np.random.default_rng(0)
    values = rng.standard_normal((100, 153))
    values[:, 150:] = 0  # Without innovations, the future is the optimal forecast.
    for step in range(2, 153):
        values[:, step] += 1.5 * values[:, step - 1] - 0.9 * values[:, step - 2]
    paths = forecast_by_recursion(build_panel(values[:, :150], horizon=3))
    assert compute_rms(paths.mean - values[:, 150:]) < 0.15 * compute_rms(values[:, 150:])
