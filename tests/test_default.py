"""The default method on varied tables: finite, calibrated, and competitive with the baselines."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import smoothrank
from smoothrank.core.baselines import fit_additive_effects, fit_cell_interpolator, fit_global_mean
from smoothrank.estimators import compute_budget, subsampling
from smoothrank.io.queries import read_queries

TIME_SAMPLERS = {
    "even": lambda rng, size: rng.integers(30, size=size),
    "irregular": lambda rng, size: rng.random(size),
    "clustered": lambda rng, size: rng.integers(3, size=size) + rng.random(size) / 500,
    "two": lambda rng, size: rng.integers(2, size=size),
}
VALUE_SAMPLERS = {
    "gaussian": lambda rng, signal, time: signal + rng.normal(0, 0.3, len(time)),
    "exact": lambda rng, signal, time: signal,
    "noise only": lambda rng, signal, time: rng.standard_normal(len(time)),
    "heteroscedastic": lambda rng, signal, time: rng.normal(signal, 0.02 + 2 * (time > 0.8)),
    "heavy-tailed": lambda rng, signal, time: signal + 0.3 * rng.standard_t(3, len(time)),
    "counts": lambda rng, signal, time: rng.poisson(np.exp(signal / 2)),
    "positive": lambda rng, signal, time: rng.lognormal(signal / 2, 0.3),
    "binary": lambda rng, signal, time: 1 * (rng.logistic(signal) > 0),
}
N_TEST_OBSERVATIONS = 500


def compute_rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


def predict_statuses(model, time, row, col):
    queries = pd.DataFrame({"time": time, "row": row, "col": col})
    with warnings.catch_warnings(action="ignore", category=smoothrank.DataWarning):
        return model.predict(queries)["status"].tolist()


def compute_best_baseline_rmse(model, test_table):
    """Fit the baselines to the model's observations, and return their lowest test RMSE."""
    queries = read_queries(test_table, model.table_schema)
    time = np.clip(queries.time, 0, 1)
    baseline_rmses = []
    for fit_baseline in (fit_global_mean, fit_additive_effects, fit_cell_interpolator):
        means = fit_baseline(model.state.observations).predict_mean(time, queries.row, queries.col)
        baseline_rmses.append(compute_rms(means - test_table["value"].to_numpy()))
    return min(baseline_rmses)


def set_large_table_thresholds(monkeypatch, n_observations):
    """Apply every rule for large tables to those with more than `n_observations`."""
    sizes = dict.fromkeys(
        ["min_subsample_size", "full_schedule_size", "sequential_size"], n_observations
    )
    config = replace(compute_budget.CONFIG, subsample_size_per_label=1, **sizes)
    monkeypatch.setattr(compute_budget, "CONFIG", config)


# The cases are listed, because Hypothesis would derive its examples from this test's source text.
@pytest.mark.parametrize(
    ("shape", "n_train", "time_distribution", "value_distribution", "scale"),
    [
        ((1, 1), 40, "clustered", "counts", 1),
        ((1, 1), 40, "clustered", "heavy-tailed", 1e60),
        ((1, 6), 40, "clustered", "counts", 1),
        ((1, 6), 40, "clustered", "heavy-tailed", 1),
        ((1, 6), 40, "clustered", "heavy-tailed", 1e60),
        ((1, 6), 40, "irregular", "counts", 1),
        ((1, 6), 40, "irregular", "heavy-tailed", 1),
        ((1, 6), 40, "irregular", "gaussian", 1),
        ((1, 6), 40, "two", "binary", 1),
        ((1, 6), 400, "clustered", "binary", 1e60),
        ((1, 6), 400, "clustered", "exact", 1e60),
        ((1, 6), 400, "clustered", "heavy-tailed", 1e60),
        ((9, 1), 40, "clustered", "counts", 1),
        ((9, 1), 40, "even", "positive", 1),
        ((9, 1), 400, "clustered", "exact", 1e60),
        ((9, 1), 400, "irregular", "gaussian", 1),
        ((9, 1), 400, "two", "positive", 1e60),
        ((3, 40), 40, "clustered", "counts", 1),
        ((3, 40), 400, "irregular", "heteroscedastic", 1),
        ((10, 10), 40, "clustered", "heavy-tailed", 1),
        ((10, 10), 40, "two", "exact", 1e-30),
        ((10, 10), 400, "even", "binary", 1e60),
        ((150, 100), 400, "even", "noise only", 1),
    ],
    ids=str,
)
def test_fit_is_finite_and_competitive_with_best_baseline(
    shape, n_train, time_distribution, value_distribution, scale
):
    rng = np.random.default_rng(n_train + shape[0])
    n_observations = n_train + N_TEST_OBSERVATIONS
    time = TIME_SAMPLERS[time_distribution](rng, n_observations)
    row, col = (rng.integers(size, size=n_observations) for size in shape)
    normalized_time = time / time.max()
    signal = np.sin(row + 3 * normalized_time) * np.cos(col) * 2 + np.cos(row)
    value = VALUE_SAMPLERS[value_distribution](rng, signal, normalized_time) * scale
    table = pd.DataFrame({"time": time, "row": row, "col": col, "value": value})
    test_table = table[n_train:]

    with warnings.catch_warnings(action="ignore", category=smoothrank.DataWarning):
        model = smoothrank.fit(table[:n_train])
        predictions = model.predict(test_table, interval=0.9)

    assert not model.state.fitted_ensemble.failed_candidates
    assert np.isfinite(predictions[["prediction", "lower", "upper"]]).all(axis=None)
    assert predictions["prediction"].between(predictions["lower"], predictions["upper"]).all()
    max_rmse_ratio = 1.1 if n_train > 100 else 1.35
    max_rmse = max_rmse_ratio * compute_best_baseline_rmse(model, test_table) + 1e-3 * scale
    assert compute_rms(predictions["prediction"] - value[n_train:]) <= max_rmse


def test_fit_is_accurate_for_columns_in_different_units(wave_table, compute_coverage):
    def compute_column_scales(table):
        return 1e3 ** (table["col"] % 4)

    def convert_units(table):
        shifted = table["value"] - 5 * (table["col"] % 2)
        return table.assign(value=shifted * compute_column_scales(table))

    model = smoothrank.fit(convert_units(wave_table()))
    predictions = model.predict(convert_units(wave_table(seed=1)), interval=0.9)
    errors = (predictions["prediction"] - predictions["value"]) / compute_column_scales(predictions)
    assert errors.groupby(predictions["col"]).agg(compute_rms).max() < 0.13
    assert 0.86 < compute_coverage(predictions) < 0.94


def test_binary_predictions_are_strictly_between_0_and_1(wave_table, compute_rmse):
    def sample_binary_table(n_observations, seed):
        table = wave_table(n_observations, seed=seed)
        probability = 1 / (1 + np.exp(15 - 3 * table["truth"]))
        is_success = np.random.default_rng(seed).random(n_observations) < probability
        return table.assign(truth=probability, value=is_success.astype(int))

    model = smoothrank.fit(sample_binary_table(3000, seed=0))
    predictions = model.predict(sample_binary_table(1000, seed=1))
    assert "Bernoulli" in model.summary()
    assert predictions["prediction"].between(0, 1, inclusive="neither").all()
    assert compute_rmse(predictions) < 0.1


def test_status_flags_queries_in_unvalidated_gaps(wave_table):
    table = wave_table(2000).query("(row != 2 or col != 3) and not 14 < time < 27")
    model = smoothrank.fit(table, time_range=(-9, 50))
    statuses = predict_statuses(model, time=[5, 5, 20, -4, 42], row=2, col=[4, 3, 4, 4, 4])
    assert statuses == ["ok", "unobserved cell", "no data nearby", "no data nearby", "forecast"]


@pytest.mark.parametrize("method", ["auto", "kernel"])
def test_status_flags_empty_triangle_and_diagonal(method):
    rng = np.random.default_rng(0)
    time, row, col = rng.integers(25, size=(3, 900))
    table = pd.DataFrame({"time": time, "row": row, "col": col, "value": rng.normal(row + col)})
    model = smoothrank.fit(table[row < col], method=method)
    statuses = predict_statuses(model, time=9, row=[10, 14, 12], col=[14, 10, 12])
    assert statuses == ["ok", "unobserved cell", "unobserved cell"]


def test_fit_imputes_outages_from_correlated_series_and_reports_true_error(
    compute_rmse, compute_coverage
):
    rng = np.random.default_rng(0)
    signal = rng.standard_normal((400, 3)) @ rng.standard_normal((3, 15))
    values = 10 + signal + 0.3 * rng.standard_normal(signal.shape)
    is_missing = np.repeat(rng.random((20, 15)) < 0.2, 20, axis=0).ravel()
    time, row = np.indices(values.shape).reshape(2, -1)
    table = pd.DataFrame({"time": time, "row": row, "value": values.ravel()})
    model = smoothrank.fit(table[~is_missing])
    predictions = model.predict(table[is_missing], interval=0.9)
    test_rmse = compute_rmse(predictions, "value")
    assert test_rmse < 0.4
    reported_rmse = model.errors.set_index("gap")["rmse"]["runs in a cell"]
    assert reported_rmse == pytest.approx(test_rmse, rel=0.15)
    assert 0.86 < compute_coverage(predictions) < 0.94


def test_fit_imputes_missing_days_of_underdispersed_counts(compute_rmse, compute_coverage):
    rng = np.random.default_rng(0)
    day, route = np.indices((70, 30)).reshape(2, -1)
    # Two weekly timetables, of which the second applies after day 20.
    timetables = rng.integers(2, 12, 30)[:, None] + rng.integers(3, size=(2, 30, 7))
    scheduled_counts = timetables[(day > 20).astype(int), route, day % 7]
    cancellations = rng.random(len(day)) < 0.02
    table = pd.DataFrame(
        {
            "time": pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D"),
            "row": route,
            "value": scheduled_counts - cancellations,
        }
    )
    is_missing = (day >= 44) & (day < 49)
    model = smoothrank.fit(table[~is_missing])
    with warnings.catch_warnings(action="ignore", category=smoothrank.DataWarning):
        predictions = model.predict(table[is_missing], interval=0.9)
    assert "Poisson" not in model.summary()
    assert compute_rmse(predictions, "value") < 0.22
    assert compute_coverage(predictions) > 0.86


def test_large_table_budget_gives_accurate_calibrated_fit(
    wave_table, monkeypatch, compute_rmse, compute_coverage
):
    set_large_table_thresholds(monkeypatch, 2000)
    model = smoothrank.fit(wave_table(8000))
    predictions = model.predict(wave_table(seed=1), interval=0.9)
    assert compute_rmse(predictions) < 0.05
    assert 0.86 < compute_coverage(predictions) < 0.94


def test_adaptation_on_label_subset_keeps_weak_components(monkeypatch, compute_rmse):
    set_large_table_thresholds(monkeypatch, 6000)
    monkeypatch.setattr(subsampling, "_MIN_LABEL_COUNT", 20)
    rng = np.random.default_rng(0)
    time, row, col = (rng.integers(size, size=42_000) for size in (10, 40, 400))
    row_loadings = rng.standard_normal((40, 4))
    col_loadings = rng.standard_normal((400, 4))
    truth = (row_loadings[row] * col_loadings[col]) @ [1, 1, 0.15, 0.15]
    value = rng.normal(truth, 0.3)
    table = pd.DataFrame({"time": time, "row": row, "col": col, "value": value, "truth": truth})
    predictions = smoothrank.fit(table[:40_000]).predict(table[40_000:])
    assert compute_rmse(predictions) < 0.1  # Missing the two weak components would give 0.21.
