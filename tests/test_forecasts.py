"""Forecasts of panels with a known future, through the public interface."""

import numpy as np
import pandas as pd
import pytest

import smoothrank

SHAPE = (6, 5)


def build_table(values):
    """Convert an array of shape (n_rows, n_cols, n_times) to a long table."""
    row, col, time = np.indices(values.shape).reshape(3, -1)
    return pd.DataFrame({"time": time, "row": row, "col": col, "value": values.ravel()})


@pytest.mark.parametrize("seed", range(2))
def test_forecast_continues_steady_growth(seed):
    """All cells share a random walk with a drift of 1 per step."""
    rng = np.random.default_rng(seed)
    n_times = 60
    n_steps = 20
    trend = np.arange(n_times) + rng.normal(0, 0.5, n_times).cumsum()
    levels = rng.normal(100, 5, (*SHAPE, 1))
    values = rng.normal(levels + trend, 1)

    forecast = smoothrank.fit(build_table(values)).forecast(n_steps)

    final_mean = forecast.groupby("time")["prediction"].mean().iloc[-1]
    growth_per_step = (final_mean - values[:, :, -1].mean()) / n_steps
    # The growth is damped, so it may fall somewhat short of the drift.
    assert 0.7 < growth_per_step < 1.15


def test_forecast_repeats_seasonal_pattern():
    """Each cell has its own multiple of a pattern with a period of 24 steps."""
    rng = np.random.default_rng(0)
    period = 24
    noise_std = 0.3
    angles = 2 * np.pi * np.arange(period) / period
    pattern = 3 * np.sin(angles) + 2 * np.cos(2 * angles)
    signal = rng.normal(0, 1, (*SHAPE, 1)) + rng.uniform(0.5, 1.5, (*SHAPE, 1)) * pattern
    values = rng.normal(np.tile(signal, 8), noise_std)

    forecast = smoothrank.fit(build_table(values), method="factors").forecast(2 * period)

    row, col, time = forecast[["row", "col", "time"]].to_numpy(int).T
    errors = forecast["prediction"] - signal[row, col, time % period]
    # Repeating the last period would have an RMSE of `noise_std`.
    assert np.sqrt(np.mean(errors**2)) < noise_std / 2
