"""The scale on which effects add: logarithms for non-negative values, else standardized ones."""

import numpy as np

from smoothrank.core.label_scaler import LabelScaler
from smoothrank.core.observations import Observations
from smoothrank.preprocessing.regression.config import REGRESSION_CONFIG as CONFIG
from smoothrank.preprocessing.regression.prewhitening import Prewhitener
from smoothrank.utils.arrays import Array

MULTIPLICATIVE_TYPES = ("positive", "count", "distance")
_EPSILON = 1e-12


class Response:
    """The observed values of a regression.

    Attributes
    ----------
    scaler
        Gives the unit of additive effects in each cell. None if effects are multiplicative.
    cells : (n_observations,)
        Each observation's index among the observed cells.
    """

    def __init__(self, observations: Observations, value_type: str, prewhitener: Prewhitener):
        self.observations, self.prewhitener = observations, prewhitener
        self.cells = observations.compute_cell_indices()
        self._counts = np.diff(observations.cell_starts)
        values = observations.value
        self.scaler = None
        if value_type in MULTIPLICATIVE_TYPES:
            means = self.compute_cell_means(values)
            means[means == 0] = values.mean() or 1
            offsets = np.maximum(
                CONFIG.log_offset * means, CONFIG.count_offset * (value_type == "count")
            )
            self._offsets = offsets[self.cells]
        else:
            self.scaler = LabelScaler.from_observations(observations)
            self._centers, self._scales = self.scaler.get_center_and_scale(
                observations.row, observations.col
            )

    def compute_cell_means(self, values: Array) -> Array:
        return np.bincount(self.cells, values) / self._counts

    def transform_values(self, effects: Array) -> Array:
        """Remove `effects` from the values, and convert those to the scale of the effects."""
        values = self.observations.value
        if self.scaler:
            return (values - self._centers) / self._scales - effects
        return np.log(values / compute_factors(effects) + self._offsets)

    def compute_cell_levels(self, effects: Array) -> Array:
        """Average each cell's values without `effects`, on the scale of the effects."""
        centers = self._centers / self._scales if self.scaler else 0
        return self.compute_cell_means(self.transform_values(effects) + centers)

    def compute_residuals(self, effects: Array) -> tuple[Array, Array]:
        """Return the prewhitened residuals, and the size of their derivative in `effects`."""
        transformed = self.transform_values(effects)
        residuals = self.prewhitener.compute_residuals(transformed)
        if self.scaler:
            return residuals, np.ones(len(residuals))
        slopes = 1 - self._offsets * np.exp(residuals - transformed)
        return residuals, np.maximum(slopes, CONFIG.log_offset)

    def compute_weights(self, residuals: Array) -> Array:
        """Weight by each cell's precision, which is shrunk toward the table's."""
        squares = residuals**2
        return 1 / (self.compute_cell_means(squares) + squares.mean() + _EPSILON)[self.cells]

    def compute_squared_error(self, effects: Array) -> float:
        """Sum the squared residuals, in the units of the values."""
        transformed = self.transform_values(effects)
        residuals = self.prewhitener.compute_residuals(transformed)
        if self.scaler:
            return float(np.sum((self._scales * residuals) ** 2))
        errors = compute_factors(effects) * np.exp(transformed) * np.expm1(-residuals)
        return float(errors @ errors)

    def remove_effects(self, effects: Array) -> Array:
        """Return the values that there would have been without `effects`.

        Dividing by a small factor would amplify the noise. Such values therefore move toward their
        cell's level and season.
        """
        values = self.observations.value
        if self.scaler:
            return values - self._scales * effects
        factors = compute_factors(effects)
        transformed = self.transform_values(effects)
        baseline = np.exp(transformed - self.prewhitener.compute_residuals(transformed))
        baseline = np.maximum(baseline - self._offsets, 0)
        reliability = np.minimum(2 * factors, 1)
        return reliability * values / factors + (1 - reliability) * baseline


def compute_factors(effects: Array) -> Array:
    return np.exp(np.clip(effects, -CONFIG.max_log_factor, CONFIG.max_log_factor))
