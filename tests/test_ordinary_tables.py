"""Properties of the default on small ordinary tables: no row is lost, and no forecast is absurd."""

import warnings

import numpy as np
import pandas as pd
import pytest

import smoothrank

N_DAYS, HORIZON = 98, 10
DAYS = np.arange(N_DAYS + HORIZON)
DATES = pd.date_range("2023-03-06", periods=len(DAYS))


def build_table(values, times=DATES):
    """Convert (n_series, n_times) to a long table, without NaN."""
    row, step = np.indices(values.shape).reshape(2, -1)
    return pd.DataFrame({"time": times[step], "row": row, "value": values.ravel()}).dropna()


def fit_without_warnings(table):
    with warnings.catch_warnings(action="error"):
        return smoothrank.fit(table)


def sample_levels(rng, n_series):
    return rng.normal(rng.uniform(60, 140, (n_series, 1)), 2, (n_series, len(DAYS)))


def change_first_series(values, mask, replacement):
    values[0] = np.where(mask, replacement, values[0])
    return values


SIMULATORS = {
    "shutdown": lambda rng, n: change_first_series(sample_levels(rng, n), DAYS >= 80, 0),
    "launch": lambda rng, n: change_first_series(sample_levels(rng, n), DAYS < 90, 0),
    "recent shift": lambda rng, n: sample_levels(rng, n) + 30 * (DAYS >= 92),
    "old shift": lambda rng, n: sample_levels(rng, n) + 30 * (DAYS >= 55),
    "closed day": lambda rng, n: sample_levels(rng, n) * (DAYS % 7 != 6),
    "weekly order": lambda rng, n: change_first_series(sample_levels(rng, n), DAYS % 7 == 2, 900),
    "spike train": lambda rng, n: change_first_series(sample_levels(rng, n), DAYS % 17 == 0, 900),
    "intermittent": lambda rng, n: sample_levels(rng, n) * (rng.random((n, len(DAYS))) < 0.15),
    "decline": lambda rng, n: rng.normal(0.4 * (N_DAYS - DAYS) + 1, 0.3, (n, len(DAYS))),
    "mixed units": lambda rng, n: sample_levels(rng, n) * 1e3 ** (np.arange(n)[:, None] % 4 - 1),
}  # fmt: skip


def check_forecasts(values, period):
    """Assert the properties on all but the last `HORIZON` days, and return the coverage there."""
    history, future = values[:, :N_DAYS], values[:, N_DAYS:]
    model = fit_without_warnings(build_table(history))
    assert len(model.state.observations) == history.size
    forecast = model.forecast(HORIZON, interval=0.9)
    mean, lower, upper = (
        forecast.pivot(index="row", columns="time", values=name).to_numpy()
        for name in ("prediction", "lower", "upper")
    )
    assert (upper - lower <= 4 * np.ptp(history, axis=1, keepdims=True)).all()
    seasonal_naive = history[:, np.arange(HORIZON) % period - period]
    best_rmse = min(
        np.sqrt(np.mean((future - baseline) ** 2))
        for baseline in (history[:, -1:], history.mean(axis=1, keepdims=True), seasonal_naive)
    )
    assert np.sqrt(np.mean((future - mean) ** 2)) <= 1.3 * best_rmse + 0.02 * history.std()
    return np.mean((lower <= future) & (future <= upper))


@pytest.mark.parametrize("name", SIMULATORS)
def test_forecasts_rival_best_baseline_with_intervals_on_series_scale(name):
    series_counts = (1, 8)
    coverages = [
        check_forecasts(
            1.0 * SIMULATORS[name](np.random.default_rng(seed), n_series),
            17 if name == "spike train" else 7,
        )
        for seed, n_series in enumerate(series_counts)
    ]
    assert np.average(coverages, weights=series_counts) >= 0.8


def test_single_series_of_two_years_has_seasonal_forecast():
    months = np.arange(36)
    values = np.random.default_rng(0).normal(100 + months / 2 + 20 * np.sin(months * np.pi / 6), 2)
    table = build_table(values[None, :24], pd.date_range("2020-01-01", periods=24, freq="MS"))
    errors = fit_without_warnings(table).forecast(12)["prediction"] - values[24:]
    assert np.std(errors) < 5  # A flat forecast has 14.


def test_forecast_has_peak_on_last_day_of_month():
    dates = pd.date_range("2022-01-01", "2023-04-25")
    values = np.random.default_rng(0).normal(50 + 100 * dates.is_month_end, 2, (3, len(dates)))
    forecast = fit_without_warnings(build_table(values, dates)).forecast(40)
    expected = 50 + 100 * forecast["time"].dt.is_month_end
    np.testing.assert_allclose(forecast["prediction"], expected, atol=10)


def test_updates_follow_shutdown_of_one_series():
    table = build_table(SIMULATORS["shutdown"](np.random.default_rng(0), 8))
    model = smoothrank.fit(table[table["time"] < DATES[80]])
    for start in range(80, 100, 5):
        model = model.update(table[table["time"].isin(DATES[start : start + 5])])
    assert model.state.added_row_count == 160
    assert model.forecast(5).query("row == 0")["prediction"].max() < 2


def test_horizon_of_ended_series_counts_from_its_last_observation():
    values = 50 + np.random.default_rng(0).standard_normal((8, len(DAYS))).cumsum(axis=1)
    model = smoothrank.fit(build_table(change_first_series(values, DAYS > 40, np.nan)))
    queries = pd.DataFrame({"time": DATES[-1] + pd.to_timedelta([0, 1, 1], "D"), "row": [0, 0, 1]})
    with pytest.warns(smoothrank.DataWarning):
        predictions = model.predict(queries, interval=0.9)
    assert predictions["status"].tolist() == ["no data nearby", "far forecast", "forecast"]
    before, after, active = predictions["upper"] - predictions["lower"]
    assert after > max(0.7 * before, 2 * active)


@pytest.mark.parametrize("n_block_steps", [1, 12])
def test_reported_error_and_intervals_hold_in_blocks_across_labels(
    n_block_steps, compute_rmse, compute_coverage
):
    """Profiles are smooth along the labels, and independent between times."""
    rng = np.random.default_rng(0)
    positions = np.arange(24)
    covariance = np.exp(-(((positions[:, None] - positions) / 3) ** 2)) + 0.01 * np.eye(24)
    table = build_table(rng.multivariate_normal(0 * positions, covariance, 480).T, np.arange(480))
    starts = rng.integers(-24, 24, 480)[table["time"] // n_block_steps]
    is_missing = (table["row"] - starts).between(0, 7)
    model = smoothrank.fit(table[~is_missing])
    with warnings.catch_warnings(action="ignore", category=smoothrank.DataWarning):
        predictions = model.predict(table[is_missing], interval=0.9)
    # Isolated entries have a quarter of this error.
    assert model.validation_report.rmse == pytest.approx(
        compute_rmse(predictions, "value"), rel=0.3
    )
    assert 0.83 < compute_coverage(predictions) < 0.96


def test_errors_by_label_are_in_every_label_unit():
    noise_std = np.array([0.01, 1, 100])
    values = np.random.default_rng(0).normal(0, noise_std[:, None], (3, 400))
    table = build_table(values, np.arange(400)).rename(columns={"row": "sensor"})
    model = smoothrank.fit(table, row="sensor", col=False)
    errors = model.errors_by("sensor").pivot(index="sensor", columns="gap", values="rmse")
    np.testing.assert_allclose(errors, np.tile(noise_std[:, None], 2), rtol=0.25)
    with pytest.raises(smoothrank.InputError, match="by must be 'sensor', not 'col'"):
        model.errors_by("col")


def test_spike_train_in_one_of_many_series_is_forecast():
    check_forecasts(SIMULATORS["spike train"](np.random.default_rng(0), 80), period=17)


def test_zeros_of_intermittent_amounts_do_not_inflate_upper_bounds():
    check_forecasts(SIMULATORS["intermittent"](np.random.default_rng(101), 8), period=7)


def test_staircase_has_interval_of_nonzero_width():
    """Most validation errors are exactly zero, which must not shrink the scale without limit."""
    values = np.repeat([20.5, 22.1, 23.9, 25.2, 28.3], 24)
    table = build_table(values[None], pd.date_range("2010-01-01", periods=120, freq="MS"))
    assert smoothrank.fit(table).forecast(6, interval=0.9)["upper"].min() > 28.31
