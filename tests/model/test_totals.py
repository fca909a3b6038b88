"""`Model.total`: sums of predictions, and the coverage of their intervals."""

import numpy as np
import pandas as pd

import smoothrank

# The width of a 90% normal interval, in standard deviations.
NORMAL_INTERVAL_WIDTH = 3.29


def test_total_sums_predictions_and_covers_held_out_sums(
    sales_model, sales_table, compute_coverage
):
    unobserved = sales_table.query("not is_observed")
    totals = sales_model.total(unobserved, by=["time", "row"], interval=0.9)
    groups = sales_model.predict(unobserved).groupby(["time", "row"], as_index=False)
    sums = groups[["value", "prediction"]].sum()
    assert list(totals) == ["time", "row", "prediction", "lower", "upper"]
    np.testing.assert_allclose(totals["prediction"], sums["prediction"])
    assert 0.85 < compute_coverage(totals.assign(value=sums["value"])) < 0.95


def test_total_interval_is_calibrated_for_long_sums_over_observed_cells():
    rng = np.random.default_rng(0)
    time, row, col = np.indices((20, 60, 8)).reshape(3, -1)
    cell_effect = rng.standard_normal((60, 8))[row, col]
    value = rng.normal(np.sin(row) * np.cos(col + time / 9) + cell_effect, 0.3)
    table = pd.DataFrame({"time": time, "row": row, "col": col, "value": value})
    is_observed = rng.random(len(table)) < 0.5
    unobserved = table[~is_observed]
    totals = smoothrank.fit(table[is_observed]).total(unobserved, by="row", interval=0.9)
    errors = unobserved.groupby("row")["value"].sum().to_numpy() - totals["prediction"]
    predicted_std = (totals["upper"] - totals["lower"]) / NORMAL_INTERVAL_WIDTH
    assert 0.7 < np.std(errors / predicted_std) < 1.25


def test_total_interval_covers_sums_of_forecasts(compute_coverage):
    """Each series is a random walk with noise, so its errors are correlated over the horizon."""
    rng = np.random.default_rng(0)
    values = rng.normal(rng.standard_normal((300, 68)).cumsum(axis=1), 1)
    row, time = np.indices(values.shape).reshape(2, -1)
    table = pd.DataFrame({"time": time, "row": row, "value": values.ravel()})
    totals = smoothrank.fit(table[time < 60]).total(table[time >= 60], by="row", interval=0.9)
    assert 0.85 < compute_coverage(totals.assign(value=values[:, 60:].sum(axis=1))) < 0.95
