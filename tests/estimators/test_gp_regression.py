"""Gaussian process regression on other series: its conditional mean, and what it recovers."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

import smoothrank
from smoothrank.estimators.gp_regression import _fill_series, regress_on_other_series
from smoothrank.estimators.var.imputation import impute_panel
from smoothrank.model_selection.metrics import compute_rms


def impute_by_regression(values):
    """Return the imputations of the vector autoregression and of the regression."""
    first_imputation, variances = impute_panel(values, [], 0)
    return first_imputation, regress_on_other_series(values, first_imputation, variances, 0)[0]


def test_conditional_mean_matches_scikit_learn():
    rng = np.random.default_rng(0)
    features, values = rng.standard_normal((60, 3)), rng.standard_normal(60)
    is_missing = rng.random(60) < 0.3
    kernel = 0.5 * kernels.DotProduct(0, "fixed") + 2 * kernels.Matern(np.sqrt(3), nu=1.5)
    reference = GaussianProcessRegressor(kernel, alpha=0.1, optimizer=None)
    expected = reference.fit(features[~is_missing], values[~is_missing]).predict(features)
    values[is_missing] = np.nan
    _fill_series(values, features, np.array([[0.5] * 60, [2] * 60, [0.1] + [0] * 59]))
    np.testing.assert_allclose(values[is_missing], expected[is_missing], atol=0.002)


@pytest.mark.parametrize("relation", ["nonlinear", "drifting"])
def test_regression_approaches_noise_where_linear_imputation_fails(relation):
    rng = np.random.default_rng(0)
    source = rng.standard_normal(900)
    slopes = np.sign(source) if relation == "nonlinear" else np.cos(np.arange(900) / 80)
    truth = slopes * source
    values = np.array([truth + 0.05 * rng.standard_normal(900), source])
    is_missing = np.arange(900) % 30 < 5
    values[0, is_missing] = np.nan
    linear, regressed = impute_by_regression(values)
    assert compute_rms((linear[0] - truth)[is_missing]) > 0.4
    assert compute_rms((regressed[0] - truth)[is_missing]) < 0.1


def test_regression_extrapolates_to_shared_spike():
    rng = np.random.default_rng(0)
    factor = rng.standard_normal(400)
    factor[200] = 25
    truth = np.outer([1, -0.7, 0.5, 1.3, -1], factor)
    values = truth + 0.1 * rng.standard_normal(truth.shape)
    values[:2, 195:205] = np.nan
    _, regressed = impute_by_regression(values)
    np.testing.assert_allclose(regressed[:2, 200], truth[:2, 200], rtol=0.1)


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.integers(2, 5), st.integers(10, 700), st.floats(0, 1), st.sampled_from([0, 2, 7]))
def test_regression_keeps_observations_and_stays_bounded(
    n_series, n_steps, missing_fraction, seasonal_lag
):
    rng = np.random.default_rng(n_steps)
    # The series may be constant, or copies of each other.
    completed = rng.standard_t(3, (2, n_steps))[rng.integers(2, size=n_series)]
    completed *= rng.integers(2, size=(n_series, 1))
    is_missing = (rng.random(completed.shape) < missing_fraction) & (np.arange(n_steps) != 3)
    regressed, variances = regress_on_other_series(
        np.where(is_missing, np.nan, completed), completed, np.ones(n_series), seasonal_lag
    )
    np.testing.assert_array_equal(regressed[~is_missing], completed[~is_missing])
    assert np.abs(regressed).max() <= 2 * np.abs(completed).max()
    assert np.all(variances >= 0)


def test_default_model_stacks_denoises_saves_and_updates_regression(tmp_path, compute_rmse):
    rng = np.random.default_rng(0)
    source = rng.uniform(-2, 2, 400)
    truth = np.array([source, -source, np.cos(2 * source), np.abs(source)])
    row, time = np.indices(truth.shape).reshape(2, -1)
    table = pd.DataFrame({"time": time, "row": row, "truth": truth.ravel()})
    table["value"] = table["truth"] + 0.05 * rng.standard_normal(len(table))
    is_query = (row >= 2) & (time % 10 == row)
    training_table = table[~is_query].drop(columns="truth")
    model = smoothrank.fit(training_table[training_table["time"] < 390])
    model = model.update(training_table[training_table["time"] >= 390])
    model.save(tmp_path / "model", rows=False)
    model = smoothrank.load(tmp_path / "model")
    factor_rmse = compute_rmse(
        smoothrank.fit(training_table, method="factors").predict(table[is_query])
    )
    assert compute_rmse(model.predict(table[is_query])) < 0.7 * factor_rmse
    member_keys = model.state.fitted_ensemble.member_keys
    member = model.predictor.members[member_keys.index("gp regression")]
    stored_values = member.centers[0] + member.scales[0] * member.values[0]
    assert compute_rms(stored_values - table["value"][:400]) > 0.01
