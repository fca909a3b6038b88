"""A vector autoregression with Student's t innovations, and its conditional distributions.

    x[t] = c + Σ_k a[k] · x[t − lag k] + Σ_k x[t − k] B[k] + e[t],    e[t] ~ N(0, Σ / w[t])

Arrays are (n_steps, n_series) in float32. Times before the first repeat it.
"""

from dataclasses import dataclass

import numpy as np

from smoothrank.estimators.var.config import VAR_CONFIG as CONFIG
from smoothrank.utils.arrays import Array

_EPSILON = 1e-6


def _delay_steps(panel: Array, lag: int) -> Array:
    return np.concatenate([np.broadcast_to(panel[0], (lag, panel.shape[1])), panel[:-lag]])


def _subtract_adjoint_delay(target: Array, panel: Array, lag: int) -> None:
    target[:-lag] -= panel[lag:]
    target[0] -= panel[:lag].sum(axis=0)


@dataclass(frozen=True)
class VarProcess:
    """The parameters.

    Attributes
    ----------
    lags, diagonal_coefficients : (n_lags,), (n_lags, n_series)
    cross_coefficients : (n_cross_lags, n_series, n_series)
    intercept : (n_series,)
    precision, precision_root : (n_series, n_series)
        Σ⁻¹, and a matrix R with RᵀR = Σ⁻¹.
    step_weights : (n_steps, 1)
    """

    lags: list[int]
    diagonal_coefficients: Array
    cross_coefficients: Array
    intercept: Array
    precision: Array
    precision_root: Array
    step_weights: Array

    @classmethod
    def from_panel(
        cls, panel: Array, lags: list[int], step_weights: Array, observed_fractions: Array
    ) -> "VarProcess":
        """Estimate the parameters from a completed `panel`, and update the `step_weights`."""
        n_steps, n_series = panel.shape
        density = float(observed_fractions.mean())
        diagonal_coefficients, errors = _fit_diagonal_lags(
            panel, lags, step_weights, observed_fractions
        )
        cross_coefficients = np.zeros((0, n_series, n_series), np.float32)
        if n_series > 1:
            design = np.hstack([_delay_steps(panel, lag) for lag in lags[: CONFIG.n_cross_lags]])
            weighted = design * step_weights
            variance = np.median(np.mean(step_weights * errors**2, axis=0)) + _EPSILON
            ridge = CONFIG.cross_ridge * n_series * float(variance) / density
            gram = (weighted.T @ design).astype(float) + ridge * np.eye(design.shape[1])
            coefficients = np.linalg.solve(gram, weighted.T @ errors).astype(np.float32)
            errors = errors - design @ coefficients
            cross_coefficients = coefficients.reshape(-1, n_series, n_series)
        intercept = np.average(errors, axis=0, weights=step_weights[:, 0])
        errors -= intercept

        covariance = ((step_weights * errors).T @ errors).astype(float) / n_steps
        prior_steps = CONFIG.covariance_prior_steps * n_series
        variances = np.diag(covariance) + _EPSILON**2
        covariance *= n_steps * density**2 / (n_steps * density**2 + prior_steps)
        np.fill_diagonal(covariance, (1 + 1e-4) * variances)
        root = np.linalg.inv(np.linalg.cholesky(covariance)).astype(np.float32)

        # The E step for t innovations. Their kurtosis gives the degrees of freedom, which are at
        # least the number of series.
        distances = np.sum((errors @ root.T) ** 2, axis=1, keepdims=True) + _EPSILON
        kurtosis_ratio = np.mean((distances / distances.mean()) ** 2) / (1 + 2 / n_series)
        freedom = max(n_series, 4 + 2 / max(float(kurtosis_ratio) - 1, _EPSILON))
        step_weights = 1 / ((freedom - 2) / n_series + distances / distances.mean())
        step_weights *= n_series / np.mean(step_weights * distances)
        return cls(
            lags,
            diagonal_coefficients,
            cross_coefficients,
            intercept,
            root.T @ root,
            root,
            step_weights,
        )

    @property
    def conditional_variances(self) -> Array:
        """About each series' variance, given all other entries of the panel."""
        return 1 / (np.diag(self.precision) * (1 + np.sum(self.diagonal_coefficients**2, axis=0)))

    def impute_missing(
        self, panel: Array, is_missing: Array, n_iterations: int, rng: np.random.Generator | None
    ) -> Array:
        """Replace the missing entries by a conditional draw, or without `rng` by their mean.

        Preconditioned conjugate gradients start from `panel`. A draw perturbs the innovations
        (Papandreou and Yuille 2010).
        """
        rhs = self.step_weights * (self.intercept @ self.precision)
        if rng:
            noise = rng.standard_normal(panel.shape, np.float32)
            rhs += np.sqrt(self.step_weights) * (noise @ self.precision_root)
        preconditioner = is_missing * self.conditional_variances / self.step_weights
        panel = panel.copy()
        residual = self._apply_adjoint_filter(rhs) - self._apply_precision(panel)
        direction = np.zeros_like(panel)
        previous_norm, tolerance = np.inf, None
        for _ in range(n_iterations):
            step = preconditioner * residual
            norm = float(np.vdot(residual, step))
            tolerance = _EPSILON * norm if tolerance is None else tolerance
            if norm <= tolerance:
                break
            direction = step + norm / previous_norm * direction
            product = self._apply_precision(direction)
            step_size = norm / float(np.vdot(direction, product))
            panel += step_size * direction
            residual -= step_size * product
            previous_norm = norm
        return panel

    def compute_leave_one_out_errors(self, panel: Array) -> Array:
        """Compute about each entry's deviation from its mean given all other entries."""
        rhs = self._apply_adjoint_filter(self.step_weights * (self.intercept @ self.precision))
        return (self._apply_precision(panel) - rhs) * self.conditional_variances / self.step_weights

    def _apply_precision(self, panel: Array) -> Array:
        innovations = panel.copy()
        for index, lag in enumerate(self.lags):
            lagged = self._apply_coefficients(panel, index, is_adjoint=False)
            innovations[lag:] -= lagged[:-lag]
            innovations[:lag] -= lagged[0]
        return self._apply_adjoint_filter(self.step_weights * (innovations @ self.precision))

    def _apply_adjoint_filter(self, innovations: Array) -> Array:
        panel = innovations.copy()
        for index, lag in enumerate(self.lags):
            lagged = self._apply_coefficients(innovations, index, is_adjoint=True)
            _subtract_adjoint_delay(panel, lagged, lag)
        return panel

    def _apply_coefficients(self, panel: Array, lag_index: int, is_adjoint: bool) -> Array:
        if lag_index >= len(self.cross_coefficients):
            return panel * self.diagonal_coefficients[lag_index]
        matrix = self.cross_coefficients[lag_index] + np.diag(self.diagonal_coefficients[lag_index])
        return panel @ (matrix.T if is_adjoint else matrix)


def _fit_diagonal_lags(
    panel: Array, lags: list[int], step_weights: Array, observed_fractions: Array
) -> tuple[Array, Array]:
    """Regress each series on its own lags. Return the coefficients and the residuals."""
    design = np.stack([_delay_steps(panel, lag).T for lag in lags], axis=1)
    targets = panel.T[:, None]
    weighted = design * step_weights.T
    grams = (weighted @ design.mT).astype(float)
    moments = (weighted @ targets.mT).astype(float)
    identity = np.eye(len(lags))
    pooled = np.linalg.solve(grams.sum(0) + _EPSILON * len(panel) * identity, moments.sum(0))
    squared_errors = (targets - pooled.T.astype(np.float32) @ design) ** 2
    variances = np.mean(step_weights.T * squared_errors, axis=2, keepdims=True) + _EPSILON
    ridge = CONFIG.diagonal_ridge * variances / observed_fractions[:, None, None]
    coefficients = np.linalg.solve(grams + ridge * identity, moments + ridge * pooled)
    coefficients = coefficients.astype(np.float32)
    return coefficients[:, :, 0].T.copy(), (targets - coefficients.mT @ design)[:, 0].T.copy()
