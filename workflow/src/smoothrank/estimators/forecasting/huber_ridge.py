"""A ridge regression with Huber's loss, which the autoregressions share."""

import numpy as np

from smoothrank.estimators.forecasting.config import AUTOREGRESSION_CONFIG as CONFIG
from smoothrank.utils.arrays import Array

_EPSILON = 1e-9


def fit_huber_ridge(
    design: Array, targets: Array, sample_weights: Array, ridge: Array | float
) -> tuple[Array, float]:
    """Reweight least squares twice. Return the coefficients and a robust mean absolute residual."""
    residuals = targets
    for _ in range(2):
        threshold = CONFIG.huber_threshold * np.average(np.abs(residuals), weights=sample_weights)
        huber_weights = np.minimum(1, (threshold + _EPSILON) / (np.abs(residuals) + _EPSILON))
        root_weights = np.sqrt(sample_weights * huber_weights).astype(np.float32)
        weighted_design = design * root_weights[:, None]
        gram = (weighted_design.T @ weighted_design).astype(float)
        # The trace keeps a column of mere rounding errors from receiving a large coefficient.
        gram += np.diag(ridge * np.diag(gram) + 1e-7 * np.trace(gram) + _EPSILON)
        coefficients = np.linalg.solve(gram, weighted_design.T @ (root_weights * targets))
        residuals = targets - design @ coefficients.astype(np.float32)
    # A few shocks to calm series would dominate the plain mean.
    abs_residuals = np.abs(residuals) + _EPSILON
    abs_error = np.average(abs_residuals, weights=sample_weights / np.maximum(abs_residuals, 2))
    return coefficients.astype(np.float32), abs_error
