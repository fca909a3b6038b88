"""`run_backtest` and its command: windows, metrics, table formats, and the absence of leakage."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray
from click.testing import CliRunner

import smoothrank
from smoothrank.backtest.tables import read_backtest_table
from smoothrank.cli import main
from smoothrank.io.queries import read_queries
from smoothrank.model_selection.rolling_origin_splitter import ForecastWindow
from smoothrank.report.plots import plot_backtest

DAYS = pd.date_range("2024-01-01", periods=56)
WINDOWS = {"steps": 7, "n_windows": 2}
FAST_OPTIONS = {"method": "kernel", "bandwidth": 0.3, "degree": 0, "penalty": 0}
FORECAST_COLUMNS = ["prediction", "median", "lower", "upper", "last_value", "seasonal_naive"]

pytestmark = pytest.mark.filterwarnings("ignore:.*low confidence:smoothrank.DataWarning")


@pytest.fixture(scope="module")
def wide_table():
    """Four shops' daily sales with a strong weekly season."""
    rng = np.random.default_rng(0)
    means = np.outer(np.tile([10, 11, 12, 13, 20, 30, 5], 8), [1, 2, 3, 4])
    return pd.DataFrame(rng.normal(means, 1).round(2), DAYS.rename("time"), list("abcd"))


@pytest.fixture(scope="module")
def long_table(wide_table):
    return wide_table.melt(var_name="row", ignore_index=False).reset_index()


@pytest.fixture(scope="module")
def result(long_table):
    return smoothrank.run_backtest(long_table, **WINDOWS, quantiles=np.arange(1, 10) / 10)


@pytest.fixture(scope="module")
def fast_result(long_table):
    return smoothrank.run_backtest(long_table, **WINDOWS, **FAST_OPTIONS)


def test_predictions_equal_those_of_fit_and_update(result, long_table):
    first, second = (long_table[long_table["time"].isin(days)] for days in (DAYS[42:49], DAYS[49:]))
    model = smoothrank.fit(long_table[long_table["time"] < DAYS[42]])
    expected = pd.concat([model.predict(first, 0.9), model.update(first).predict(second, 0.9)])
    predictions = result.predictions
    pd.testing.assert_frame_equal(predictions[list(expected)], expected.reset_index(drop=True))
    assert predictions["origin"].unique().tolist() == [DAYS[41], DAYS[48]]
    assert ((predictions["time"] - predictions["origin"]).dt.days == predictions["horizon"]).all()


def test_refit_fits_from_scratch_at_every_origin(long_table):
    result = smoothrank.run_backtest(long_table, steps=1, n_windows=2, refit=True, seed=3)
    model = smoothrank.fit(long_table[long_table["time"] < DAYS[-1]], seed=3)
    np.testing.assert_allclose(
        result.predictions["prediction"][4:], model.forecast(1)["prediction"]
    )


def test_baselines_and_metrics_match_their_definitions(result, wide_table):
    predictions = result.predictions
    history = wide_table.stack()
    for name, times in {
        "last_value": predictions["origin"],
        "seasonal_naive": predictions["time"] - pd.Timedelta(days=7),
    }.items():
        expected = history.loc[list(zip(times, predictions["row"], strict=True))]
        np.testing.assert_allclose(predictions[name], expected)

    values = predictions["value"]
    scales = [
        wide_table.loc[:origin, row].diff().abs().mean()
        for origin, row in zip(predictions["origin"], predictions["row"], strict=True)
    ]
    columns = ["prediction", "median", "last_value", "seasonal_naive"]
    errors = predictions[columns].sub(values, axis=0).abs()
    expected = [(errors**2).mean() ** 0.5, errors.mean(), errors.div(scales, axis=0).mean()]
    np.testing.assert_allclose(result.metrics[["rmse", "mae", "mase"]].T, expected)
    losses = [
        2 * ((values - quantile) * (level - (values < quantile))).sum() / values.sum()
        for level in np.arange(1, 10) / 10
        for quantile in [predictions[f"q{level}"]]
    ]
    coverage = values.between(predictions["lower"], predictions["upper"]).mean()
    assert result.metrics.loc["model", "wql"] == pytest.approx(np.mean(losses))
    assert result.metrics.loc["model", "coverage"] == pytest.approx(coverage)
    # The seasonal naive's error is the difference of two noise terms, as its interval assumes.
    assert result.metrics.loc["seasonal_naive", "coverage"] == pytest.approx(0.9, abs=0.1)


@pytest.mark.parametrize("n_unchanged_windows", [1, 2])
def test_later_rows_do_not_change_earlier_forecasts(result, long_table, n_unchanged_windows):
    """The later rows get other scales, signs, outliers, a new label and another calendar."""
    origin = DAYS[34 + 7 * n_unchanged_windows]
    is_later = long_table["time"] > origin
    changed = long_table.assign(value=long_table["value"].mask(is_later, lambda value: -50 * value))
    changed.loc[changed.index[-1], "value"] = 1e9
    changed.loc[changed["time"] == DAYS[-1], "time"] += pd.Timedelta(hours=5)
    changed = pd.concat([changed, changed[is_later].query("row == 'a'").assign(row="A new shop")])
    predictions = smoothrank.run_backtest(changed, **WINDOWS).predictions
    query = "origin <= @origin and row != 'A new shop' and time < '2024-02-25'"
    np.testing.assert_array_equal(
        predictions.query(query)[FORECAST_COLUMNS],
        result.predictions.query(query)[FORECAST_COLUMNS],
    )


@pytest.mark.parametrize("table_format", ["wide", "transposed", "array", "xarray", "csv"])
def test_table_formats_give_equal_forecasts(
    fast_result, wide_table, long_table, tmp_path, table_format
):
    table, options = {
        "wide": (wide_table, {}),
        "transposed": (wide_table.T.rename_axis("shop").reset_index(), {}),
        "array": (wide_table.to_numpy()[:, :, None], {"times": DAYS}),
        "xarray": (xarray.DataArray(wide_table.rename_axis(columns="shop")), {}),
        "csv": (tmp_path / "sales.csv", {}),
    }[table_format]
    long_table.to_csv(
        tmp_path / "sales.csv", sep=";", decimal=",", index=False, date_format="%d/%m/%Y"
    )
    actual = smoothrank.run_backtest(table, **WINDOWS, **FAST_OPTIONS, **options)
    pd.testing.assert_frame_equal(actual.metrics, fast_result.metrics)


def test_integer_months_are_parsed_as_in_the_whole_table():
    months = pd.period_range("2019-01", periods=16, freq="M")
    table = pd.DataFrame(
        {"time": months.strftime("%Y%m").astype(int), "row": "a", "value": range(16)}
    )
    result = smoothrank.run_backtest(table, steps=2, step_size=1, time_as="months", **FAST_OPTIONS)
    assert result.predictions["time"].tolist() == list(months[[12, 13, 13, 14, 14, 15]].start_time)
    assert result.predictions["last_value"].tolist() == [11, 11, 12, 12, 13, 13]


def test_event_log_counts_empty_periods_before_and_after_origins():
    """Days 7 and 9 are origins without events, and "late" first occurs on day 13."""
    days = [0, 0, 1, 2, 3, 3, 4, 5, 6, 8, 8, 10, 11, 11, 11, 12, 13]
    times = DAYS[days] + pd.Timedelta(hours=15)
    log = pd.DataFrame({"time": times, "origin": ["early"] * 16 + ["late"]})
    options = {"row": "origin", "count_every": "1D", **FAST_OPTIONS}
    predictions = smoothrank.run_backtest(log, steps=2, **options).predictions
    assert predictions["origin_input"].tolist() == ["early"] * 6 + ["late"]
    assert predictions["value"].tolist() == [2, 0, 1, 3, 1, 0, 1]
    assert predictions["last_value"].tolist()[:6] == [0, 0, 0, 0, 3, 3]


def test_queries_keep_the_other_columns_of_held_out_rows(long_table):
    table = long_table.assign(price=np.arange(len(long_table)))
    backtest_table = read_backtest_table(table, {"col": False})
    window = ForecastWindow(*backtest_table.times[[-3, -1]])
    queries = backtest_table.build_held_out_set(window, backtest_table.schema).queries
    pd.testing.assert_frame_equal(
        read_queries(queries, backtest_table.schema).frame, table[table["time"] > DAYS[-3]]
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"steps": 0}, "steps must be a whole number"),
        ({"step_size": 1.5}, "step_size must be a whole number"),
        ({"n_windows": 8}, "need 60 distinct times.*has 56"),
        ({"interval": 90}, "interval must lie between"),
        ({"kind": "hermitian"}, "needs real values"),
        ({"kind": "binary"}, "At the origin 2024-02-04"),
    ],
)
def test_invalid_options_raise_input_error(long_table, options, message):
    with pytest.raises(smoothrank.InputError, match=message):
        smoothrank.run_backtest(long_table, **options)


def test_plot_shows_every_window_and_the_errors_by_horizon(result):
    cell_axes, error_axes = plot_backtest(result, ["b"]).axes
    predictions = result.predictions
    drawn = np.concatenate([line.get_ydata() for line in cell_axes.lines[:2]])
    np.testing.assert_array_equal(drawn, predictions.query("row == 'b'")["prediction"])
    assert error_axes.lines[-1].get_ydata().mean() == pytest.approx(result.metrics["mae"]["model"])


def test_command_writes_predictions_metrics_and_plot(
    fast_result, long_table, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    options = [f"--{name}={value}" for name, value in FAST_OPTIONS.items()]
    arguments = ["backtest", "-", "--n-windows=2", "-o-", "--metrics=m.csv", *options]
    output = CliRunner().invoke(main, [*arguments, "--plot=p.svg"], long_table.to_csv(index=False))
    assert "seasonal_naive" in output.stderr
    np.testing.assert_allclose(
        pd.read_csv(io.StringIO(output.stdout))[FORECAST_COLUMNS],
        fast_result.predictions[FORECAST_COLUMNS],
    )
    pd.testing.assert_frame_equal(pd.read_csv("m.csv", index_col="method"), fast_result.metrics)
    assert "<svg" in Path("p.svg").read_text()
    assert CliRunner().invoke(main, [*arguments, "--plot=p.txt"]).exit_code == 2
