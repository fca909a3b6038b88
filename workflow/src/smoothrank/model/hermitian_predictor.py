"""Complex predictions from the fit of the real form N = Re A + Im A.

For a Hermitian A, A = (N + Nᵀ)/2 + i (N − Nᵀ)/2.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from smoothrank.calibration.distributions import compute_normal_multiplier
from smoothrank.core.query_points import QueryPoints
from smoothrank.model.calibrated_predictor import CalibratedPredictor
from smoothrank.serialization.state import ModelState
from smoothrank.utils.arrays import Array

_MAX_CORRELATION_SAMPLE_SIZE = 40_000
_MAX_PAIR_CORRELATION = 0.98
# A fit that nearly interpolates has tiny residuals, so their variance is taken to be at least this
# fraction of the validation MSE.
_MIN_RESIDUAL_VARIANCE_FRACTION = 0.6


def from_real_form(entries: Array, transposed_entries: Array) -> Array:
    """Compute A from entries of N and Nᵀ. Swapping the arguments gives exactly the conjugate."""
    return (entries + transposed_entries) / 2 + 1j * ((entries - transposed_entries) / 2)


class HermitianCalibratedPredictor(CalibratedPredictor):
    """Combines the real form's predictions at (i, j) and (j, i)."""

    def __call__(
        self,
        points: QueryPoints,
        interval: float | None = None,
        of: str = "observation",
        quantiles: Sequence[float] = (),
    ) -> dict[str, Array]:
        """As the base class; `lower` and `upper` bound the real and imaginary parts."""
        if quantiles:
            self.state.require_real_values("A quantile")
        direct = super().__call__(points, interval, of)
        transposed = super().__call__(
            QueryPoints(points.time, points.col, points.row), interval, of
        )
        prediction = from_real_form(direct["prediction"], transposed["prediction"])
        columns = {"prediction": prediction, "status": direct["status"]}
        if interval is None:
            return columns
        direct_half_width = (direct["upper"] - direct["lower"]) / 2
        transposed_half_width = (transposed["upper"] - transposed["lower"]) / 2
        # Only the noise is known to be correlated. What a long gap adds is taken as independent.
        noise_term: Array | float = 0.0
        if of == "observation":
            typical_half_width = compute_normal_multiplier(interval) * self.validation_report.rmse
            noise_term = np.minimum(
                direct_half_width * transposed_half_width, typical_half_width**2
            )
        covariance_term = 2 * self.pair_correlation * noise_term
        sum_of_squares = direct_half_width**2 + transposed_half_width**2
        real_half_width = np.sqrt(sum_of_squares + covariance_term) / 2
        imaginary_half_width = np.sqrt(sum_of_squares - covariance_term) / 2
        is_diagonal = (points.row == points.col) & (points.row >= 0)
        half_width = np.where(
            is_diagonal, direct_half_width, real_half_width + 1j * imaginary_half_width
        )
        return columns | {"lower": prediction - half_width, "upper": prediction + half_width}

    def predict_matrix(self, time: float) -> Array:
        real_form = super().predict_matrix(time)
        return from_real_form(real_form, real_form.T)

    def build_self_contained_state(self) -> ModelState:
        return replace(super().build_self_contained_state(), pair_correlation=self.pair_correlation)

    @cached_property
    def pair_correlation(self) -> float:
        """The correlation of the errors at (i, j) and (j, i); positive if Re A is the noisier."""
        if not self.state.has_values:
            return self.state.pair_correlation
        if not self.validation_report.rmse > 0:
            return 0.0
        observations = self.state.observations
        time, row, col = observations.points
        keys = pd.DataFrame(
            {"low": np.minimum(row, col), "time": time, "high": np.maximum(row, col)}
        )
        pair_ids = keys.groupby(list(keys), sort=False).ngroup().to_numpy()
        stride = len(observations) // _MAX_CORRELATION_SAMPLE_SIZE + 1
        mask = (pair_ids % stride == 0) & (row != col)
        sample = observations.select_subset(mask)
        if not len(sample):
            return 0.0
        residuals = sample.value - self.predictor.predict_mean(*sample.points)
        # Replicates are summed, because their order need not match between the two triangles.
        upper_sums = np.bincount(pair_ids[mask], residuals * (sample.row < sample.col))
        lower_sums = np.bincount(pair_ids[mask], residuals * (sample.row > sample.col))
        min_variance = _MIN_RESIDUAL_VARIANCE_FRACTION * self.validation_report.rmse**2
        variance = max(min_variance, np.mean(residuals**2))
        correlation = 2 * (upper_sums @ lower_sums) / len(sample) / variance
        return float(np.clip(correlation, -_MAX_PAIR_CORRELATION, _MAX_PAIR_CORRELATION))
