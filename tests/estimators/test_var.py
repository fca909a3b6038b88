"""The vector autoregression's conditional distribution, and its imputation of a known process."""

import numpy as np
import pandas as pd

from smoothrank.api import prepare_fit
from smoothrank.core.baselines import fit_global_mean
from smoothrank.estimators.var.imputation import impute_panel
from smoothrank.estimators.var.process import VarProcess


def simulate_panel(n_steps, rng):
    """Simulate three AR(1) series whose innovations have a correlation of 0.9."""
    innovations = rng.multivariate_normal(np.zeros(3), 0.9 + 0.1 * np.eye(3), n_steps)
    panel = np.zeros((n_steps, 3))
    for step in range(1, n_steps):
        panel[step] = 0.8 * panel[step - 1] + innovations[step]
    return panel


def test_conditional_mean_and_draws_match_dense_gaussian():
    rng = np.random.default_rng(0)
    panel = simulate_panel(30, rng).astype(np.float32)
    process = VarProcess.from_panel(panel, [1, 2, 5], np.ones((30, 1), np.float32), np.ones(3))
    # The innovations are `filter_matrix` times the flattened panel, less the intercept.
    filter_matrix = np.eye(90)
    for step in range(30):
        for index, lag in enumerate(process.lags):
            coefficients = np.diag(process.diagonal_coefficients[index])
            if index < len(process.cross_coefficients):
                coefficients = coefficients + process.cross_coefficients[index]
            source = 3 * max(step - lag, 0)
            filter_matrix[3 * step : 3 * step + 3, source : source + 3] -= coefficients.T
    weights = np.kron(np.diag(process.step_weights[:, 0]), process.precision)
    precision = filter_matrix.T @ weights @ filter_matrix
    is_missing = rng.random(90) < 0.3
    rhs = filter_matrix.T @ weights @ np.tile(process.intercept, 30)
    rhs = rhs[is_missing] - precision[np.ix_(is_missing, ~is_missing)] @ panel.ravel()[~is_missing]
    covariance = np.linalg.inv(precision[np.ix_(is_missing, is_missing)])

    def impute_entries(generator):
        return process.impute_missing(panel, is_missing.reshape(30, 3), 100, generator).ravel()

    np.testing.assert_allclose(impute_entries(None)[is_missing], covariance @ rhs, atol=0.02)
    draws = np.array([impute_entries(rng)[is_missing] for _ in range(400)])
    np.testing.assert_allclose(draws.std(axis=0), np.sqrt(np.diag(covariance)), rtol=0.15)


def test_imputation_approaches_error_of_true_parameters():
    rng = np.random.default_rng(0)
    values = simulate_panel(2000, rng).T
    is_missing = np.zeros(values.shape, bool)
    is_missing[0, 5::5] = True
    completed, variances = impute_panel(np.where(is_missing, np.nan, values), [], 0)
    # An entry appears in two innovations. These are the errors of the true conditional mean.
    precision = np.linalg.inv(0.9 + 0.1 * np.eye(3))[0]
    true_variance = 1 / precision[0] / (1 + 0.8**2)
    scores = precision @ (values - 0.8 * np.roll(values, 1, axis=1))
    oracle_errors = true_variance * (scores - 0.8 * np.roll(scores, -1))[is_missing[0]]
    assert np.mean((completed - values)[is_missing] ** 2) < 1.1 * np.mean(oracle_errors**2)
    np.testing.assert_allclose(variances, true_variance, rtol=0.3)


def test_series_of_zeros_keeps_finite_predictions():
    values = np.abs(simulate_panel(80, np.random.default_rng(0))).cumsum(axis=0) * [1, 1, 0]
    time, row = np.indices(values.shape).reshape(2, -1)
    table = pd.DataFrame({"time": time, "row": row, "value": values.ravel()})
    prepared = prepare_fit(table)
    trainer = prepared.create_trainer()
    observations = trainer.observations
    panel = trainer.candidates["var"].fit(observations, None, None).predictor
    denoised = panel.denoise_observed_entries(observations, fit_global_mean(observations))
    np.testing.assert_allclose(
        denoised.predict_mean(*observations.points), values.mean(), rtol=1e-5
    )
