"""The regression on covariates and calendar events, against known effects."""

import numpy as np
import pandas as pd
import pytest

from smoothrank.api import prepare_fit
from smoothrank.io.queries import read_queries
from smoothrank.model.schema_metadata import build_axis_metadata
from smoothrank.preprocessing.regression.effects import INTERVAL_MULTIPLIER
from smoothrank.preprocessing.regression.selection import build_regression

N_SERIES = 12


def build_panel(n_times=150, frequency="D"):
    times = pd.date_range("2019-01-01", periods=n_times, freq=frequency)
    index = pd.MultiIndex.from_product([times, range(N_SERIES)], names=["time", "row"])
    return index.to_frame(index=False)


def fit_regression(table, value_type="real", **options):
    """Return the effects, or None without a regression, and the schema."""
    prepared = prepare_fit(table, **options)
    schema = prepared.table_schema
    regression = build_regression(
        prepared.cleaned_data.observations,
        schema.covariate_table,
        (),
        build_axis_metadata(schema).time_axis,
        value_type,
    )
    return regression and regression.fit().effects, schema


def compute_transform(table, value_type="real", **options):
    effects, schema = fit_regression(table, value_type, **options)
    return effects.compute_transform(read_queries(table, schema).points)


def draw_shared_walk(table, rng):
    return np.cumsum(rng.normal(size=table.time.nunique())).repeat(N_SERIES)


def test_unrelated_random_walks_get_little_effect():
    """A naive regression of one random walk on another is significant most of the time."""
    added_variances = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        table = build_panel()
        table["value"] = draw_shared_walk(table, rng) + rng.normal(size=len(table))
        _, offset = compute_transform(table.assign(x=draw_shared_walk(table, rng)), covariates="x")
        added_variances.append(np.diff(offset[::N_SERIES]).var())
    assert np.mean(added_variances) < 0.02  # A step of the values has variance 3.
    assert np.median(added_variances) < 1e-3


def test_series_get_separate_slopes():
    rng = np.random.default_rng(0)
    table = build_panel()
    table["x"] = rng.normal(size=len(table))
    expected = (table.row - 5.5) * table.x
    _, offset = compute_transform(
        table.assign(value=expected + rng.normal(size=len(table))), covariates="x"
    )
    assert (offset - expected).groupby(table.row).std().mean() < 0.15


@pytest.mark.parametrize("rate", [0.5, 200])
def test_the_factor_of_counts_is_recovered(rate):
    rng = np.random.default_rng(0)
    table = build_panel(400)
    table["deal"] = rng.random(len(table)) < 0.2
    table["value"] = rng.poisson(rate * np.where(table.deal, 3, 1))
    factor, _ = compute_transform(table, "count", covariates="deal")
    assert factor[table.deal].mean() / factor[~table.deal].mean() == pytest.approx(3, rel=0.12)


def test_blanks_may_mean_no_discount_and_no_event():
    rng = np.random.default_rng(0)
    table = build_panel()
    table["discount"] = np.where(
        rng.random(len(table)) < 0.2, rng.uniform(5, 9, len(table)), np.nan
    )
    table["event"] = rng.choice([None, "fair", "match"], len(table), p=[0.8, 0.1, 0.1])
    expected = table.discount.fillna(0) + 6 * (table.event == "fair")
    table["value"] = expected + rng.normal(size=len(table))
    _, offset = compute_transform(table, covariates=["discount", "event"])
    assert (offset - expected).groupby(table.row).std().mean() < 0.2


def test_a_trait_predicts_the_level_of_an_unknown_label():
    rng = np.random.default_rng(0)
    table = build_panel()
    table["size"] = table.row**2 / 10
    table["value"] = 3 * table["size"] + rng.normal(size=len(table))
    effects, schema = fit_regression(table, covariates="size")
    queries = pd.DataFrame({"time": "2030-01-01", "row": [0, 99], "size": [np.nan, 5]})
    _, offset = effects.compute_transform(read_queries(queries, schema).points)
    assert offset[1] - offset[0] == pytest.approx(15, abs=0.5)


def test_recurring_dates_are_learned_and_storms_are_not():
    rng = np.random.default_rng(0)
    table = build_panel(4 * 365)
    table["value"] = rng.normal(size=len(table)) + rng.standard_t(2, 4 * 365).repeat(N_SERIES) / 3
    assert fit_regression(table)[0] is None
    thanksgivings = pd.to_datetime(["2019-11-28", "2020-11-26", "2021-11-25", "2022-11-24"])
    good_fridays = pd.to_datetime(["2019-04-19", "2020-04-10", "2021-04-02", "2022-04-15"])
    table["value"] += 6 * table.time.isin(thanksgivings) - 6 * table.time.isin(good_fridays)
    effects, _ = fit_regression(table)
    names = {event.name for event in effects.terms.events}
    assert names == {"fourth Thursday of November", "Easter Sunday -2 days"}


def test_the_day_after_given_dates_gets_separate_effect():
    rng = np.random.default_rng(0)
    table = build_panel()
    dates = pd.to_datetime(["2019-01-20", "2019-02-23", "2019-04-11", "2019-05-05"])
    expected = 5 * table.time.isin(dates + pd.Timedelta(days=1)) - 8 * table.time.isin(dates)
    table["value"] = expected + rng.normal(size=len(table))
    for holidays in (dates, list(dates.strftime("%d %b %Y")), pd.DataFrame({"Day": dates})):
        _, offset = compute_transform(table, holidays=holidays)
        assert np.std(offset - expected) < 0.1


def test_a_peak_that_a_covariate_explains_is_no_outlier():
    rng = np.random.default_rng(0)
    table = build_panel()
    table["launch"] = table.index.isin([500, 1203])
    table["value"] = rng.normal(size=len(table)) + 400 * table.launch
    with pytest.warns(UserWarning, match="Excluded 2 outliers"):
        prepare_fit(table.drop(columns="launch"))
    assert not len(prepare_fit(table, covariates="launch").cleaned_data.excluded_outliers)


def test_confidence_intervals_cover_a_slope_under_shared_persistent_errors():
    z_scores = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        table = build_panel(100)
        table["x"] = draw_shared_walk(table, rng) > 0
        table["value"] = 2 * table.x + draw_shared_walk(table, rng) + rng.normal(size=len(table))
        if table.x.nunique() == 2:
            effects, _ = fit_regression(table, covariates="x")
            _, (scale,) = effects.scaler.get_center_and_scale(np.zeros(1, int), np.zeros(1, int))
            error = effects.unshrunk_coefficients[0] - 2 / scale
            z_scores.append(error / np.sqrt(effects.covariance[0, 0]))
    assert np.mean(np.abs(z_scores) < INTERVAL_MULTIPLIER) >= 0.85
    assert np.std(z_scores) > 0.7
