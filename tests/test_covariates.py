"""Covariates and holidays through the public interface, against known effects."""

import numpy as np
import pandas as pd
import pytest

import smoothrank
from smoothrank.api import prepare_fit
from smoothrank.io.queries import read_queries
from smoothrank.report.model_page import write_report
from smoothrank.sklearn import SmoothRankRegressor

COVARIATES = ["price", "display"]
DISPLAY_EFFECTS = {"none": 0.0, "aisle": 4.0, "<b>window</b>": 9.0}
PRICE_EFFECT = -5.0
N_TRAINING_TIMES = 70


def compute_rmse(result, column="value"):
    return np.sqrt(np.mean((result.prediction - result[column]) ** 2))


@pytest.fixture(scope="module")
def sales():
    """Six series with unit noise. `signal` is the value without it."""
    rng = np.random.default_rng(0)
    table = pd.MultiIndex.from_product(
        [pd.date_range("2024-01-01", periods=80), list("abcdef")], names=["time", "row"]
    ).to_frame(index=False)
    table["price"] = rng.uniform(1, 5, len(table)).round(2)
    table["display"] = rng.choice(list(DISPLAY_EFFECTS), len(table), p=[0.6, 0.2, 0.2])
    level = np.tile(np.arange(6), 80) + 2 * np.sin(np.repeat(np.arange(80), 6) / 30)
    table["signal"] = level + PRICE_EFFECT * table.price + table.display.map(DISPLAY_EFFECTS)
    return table.assign(value=table.signal + rng.normal(size=len(table)))


@pytest.fixture(scope="module")
def history(sales):
    return sales.iloc[: 6 * N_TRAINING_TIMES].drop(columns="signal")


@pytest.fixture(scope="module")
def future(sales):
    return sales.iloc[6 * N_TRAINING_TIMES :].reset_index(drop=True)


@pytest.fixture(scope="module")
def model(history):
    return smoothrank.fit(history, covariates=COVARIATES)


def test_forecasts_and_intervals_use_the_queries_covariates(model, future):
    result = model.predict(future, interval=0.9)
    assert compute_rmse(result, "signal") < 0.7
    assert result.value.between(result.lower, result.upper).mean() > 0.8
    assert (result.upper - result.lower).mean() < 5
    total = model.total(future, interval=0.99).iloc[0]
    assert total.prediction == pytest.approx(result.prediction.sum())
    assert total.lower < future.value.sum() < total.upper


def test_coefficients_are_near_the_true_effects(model):
    table = model.coefficients
    assert list(table.term) == ["price", "display", "display"]
    expected = {"per": PRICE_EFFECT, **DISPLAY_EFFECTS}
    for row in table.itertuples():
        width = row.upper - row.lower
        assert row.lower < row.effect < row.upper and width < 1
        assert abs(row.effect - expected[row.change.split()[0]]) < width
    assert "aisle instead of none" in model.summary()


def test_one_cell_and_time_takes_several_scenarios(model, future):
    scenarios = future.iloc[[0, 0]].assign(price=[2.0, 3.0])
    difference = model.predict(scenarios).prediction.diff().iloc[1]
    assert difference == pytest.approx(PRICE_EFFECT, abs=0.2)


def test_forecast_takes_a_table_of_covariates(model, future):
    shuffled = future.sample(frac=1, random_state=0).rename(columns=str.upper)
    forecast = model.forecast(10, covariates=shuffled)
    np.testing.assert_allclose(forecast.prediction, model.predict(future).prediction)


def test_a_missing_future_value_names_the_covariate_and_the_first_time(model, future):
    incomplete = future.assign(price=future.price.mask(future.time >= "2024-03-14"))
    for call in (model.predict, model.total, lambda table: model.forecast(10, covariates=table)):
        with pytest.raises(smoothrank.InputError, match="'price' has no value at 2024-03-14"):
            call(incomplete.iloc[::-1])
    for call in (lambda: model.forecast(1), lambda: model("2024-03-11")):
        with pytest.raises(smoothrank.InputError, match="'price' has no value at 2024-03-11"):
            call()
    with pytest.raises(smoothrank.InputError, match="'display' has no value"):
        model.update(future.drop(columns=["display", "signal"]))


def test_an_unseen_category_is_reported(model, future):
    with pytest.warns(smoothrank.DataWarning, match="'roof'"):
        model.predict(future.assign(display="roof"))


def test_saved_and_updated_models_keep_the_effects(model, future, tmp_path):
    model.save(tmp_path / "sales.model")
    loaded = smoothrank.load(tmp_path / "sales.model")
    pd.testing.assert_frame_equal(loaded.predict(future, 0.9), model.predict(future, 0.9))
    batch, later = future.iloc[:30].drop(columns="signal"), future.iloc[30:]
    updated = loaded.update(batch)
    assert updated.state.added_row_count == len(batch)
    assert compute_rmse(updated.predict(later), "signal") < 0.7
    stored = updated.predict(batch[["time", "row", "value"]])
    assert compute_rmse(stored) < 1.3


def test_anomalies_are_relative_to_the_covariates(model):
    anomalies = model.anomalies()
    assert np.std(anomalies.value - anomalies.expected) < 1.3


def test_the_page_lists_the_effects_as_text(model, tmp_path):
    write_report(model, tmp_path / "page.html")
    assert "&lt;b&gt;window&lt;/b&gt; instead of none" in (tmp_path / "page.html").read_text()


def test_a_file_with_blank_values_and_covariates_is_filled(sales, tmp_path):
    is_blank = (np.arange(len(sales)) % 7 == 3) | (sales.time > "2024-03-18")
    has_no_price = (np.arange(len(sales)) % 97 == 0) & ~is_blank
    table = sales.assign(value=sales.value.mask(is_blank), price=sales.price.mask(has_no_price))
    table.drop(columns="signal").to_csv(tmp_path / "sales.csv", sep=";", decimal=",", index=False)
    filled = smoothrank.fill(tmp_path / "sales.csv", covariates="Price,display")
    errors = (filled.value.astype(float) - sales.signal)[is_blank]
    assert np.sqrt(np.mean(errors**2)) < 0.9


def test_the_regressor_gives_the_librarys_predictions(model, history, future):
    columns = ["time", "row", *COVARIATES]
    regressor = SmoothRankRegressor(covariates=COVARIATES).fit(history[columns], history.value)
    np.testing.assert_allclose(regressor.predict(future[columns]), model.predict(future).prediction)


def test_a_daily_table_explains_hourly_series_and_runs_past_them():
    rng = np.random.default_rng(1)
    days = pd.date_range("2024-01-01", periods=43, name="time")
    weather = pd.DataFrame({"temperature": rng.uniform(0, 30, len(days))}, days)
    hours = pd.date_range("2024-01-01", periods=43 * 4, freq="6h", name="time")
    load = 100 + 3 * np.abs(weather.temperature.reindex(hours, method="ffill") - 15)
    noisy = (load + rng.normal(size=len(load))).rename("load")
    model = smoothrank.fit(noisy.iloc[:-12].to_frame(), covariates=weather)
    assert np.abs(model.forecast(12).prediction - load.iloc[-12:].to_numpy()).max() < 4
    with pytest.raises(smoothrank.InputError, match="'temperature' has no value at 2024-02-13"):
        model.forecast(13)


@pytest.mark.parametrize("holidays", [None, "US"])
def test_christmas_is_forecast(holidays):
    rng = np.random.default_rng(2)
    days = pd.date_range("2020-11-01", "2023-12-31", name="time")
    expected = np.where(days.day_of_week < 5, 100, 60) * np.where(
        days.strftime("%m%d") == "1225", 0.15, 1
    )
    riders = pd.DataFrame({"riders": expected * rng.lognormal(0, 0.05, len(days))}, days)
    model = smoothrank.fit(riders.iloc[:-14], holidays=holidays)
    np.testing.assert_allclose(model.forecast(14).prediction, expected[-14:], rtol=0.12)
    assert ("Christmas Day" if holidays else "25 December") in list(model.coefficients.term)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"covariates": ["cost"]}, "no covariate 'cost'"),
        ({"covariates": ["value"]}, "cannot be both"),
        ({"covariates": COVARIATES, "method": "kernel"}, "takes no covariates"),
        ({"covariates": COVARIATES, "holidays": "Atlantis"}, "no calendar 'Atlantis'"),
        ({"covariates": COVARIATES, "holidays": ["2024-01-01", "2024-13-45"]}, r"holidays\[1\]"),
        ({"col": False, "covariates": {"day": [1], "rain": [2]}}, "needs a column 'time'"),
        ({"col": False, "covariates": {"row": ["a", "a"], "size": [1, 2]}}, "differs from an"),
        ({"col": False, "covariates": {"row": ["z"], "size": [1]}}, "'size' has no value"),
    ],
)
def test_invalid_options_name_their_cause(history, options, message):
    with pytest.raises(smoothrank.InputError, match=message):
        smoothrank.fit(history, **options)


def test_one_named_series_needs_no_label_column(history):
    table = history.query("row == 'a'").drop(columns="row").rename(columns={"value": "sales"})
    schema = prepare_fit(table, value="sales", covariates=COVARIATES).table_schema
    assert (schema.row_labels.names, schema.covariate_names) == (("sales",), COVARIATES)
    for queries in (table, table.drop(columns="sales")):
        np.testing.assert_array_equal(read_queries(queries, schema).row, np.zeros(len(table)))


@pytest.mark.parametrize("layout", ["long", "wide", "table"])
def test_a_backtest_uses_the_covariates(history, layout):
    table = history.query("row == 'a'")
    covariates = table[["time", *COVARIATES]] if layout == "table" else COVARIATES
    dropped = {"long": [], "wide": ["row"], "table": COVARIATES}[layout]
    result = smoothrank.run_backtest(table.drop(columns=dropped), 5, 2, covariates=covariates)
    assert result.metrics.rmse["model"] < 2 < 4 < result.metrics.rmse["last_value"]


def test_samples_center_on_the_queries_covariates(model, future):
    means = model.draw_samples(future, 200).groupby(level=0)["value"].mean()
    np.testing.assert_allclose(means, model.predict(future).prediction, atol=0.4)
