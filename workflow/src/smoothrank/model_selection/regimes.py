"""The three regimes that have separate ensemble weights, and the soft assignment to them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from smoothrank.core.knots import find_knot_interval
from smoothrank.core.observations import Observations
from smoothrank.core.query_points import QueryPoints
from smoothrank.model_selection.missingness import MissingnessPattern
from smoothrank.utils.arrays import Array

N_REGIMES = 3
# A query is near observations, far from them, or after the last time.
SHORT_GAP_REGIME, LONG_GAP_REGIME, FORECAST_REGIME = range(N_REGIMES)


@dataclass(frozen=True)
class RegimeGate:
    """Assigns queries to regimes continuously in time, so that the ensemble has no jumps.

    A gap turns from short to long between one and three times `typical_time_distance` from its
    cell's nearest observation. If the times are on a grid (`is_regular`), a grid time that the
    whole table lacks is in a long gap too. The forecast regime sets in over one `time_step`.
    """

    observations: Observations
    typical_time_distance: float
    last_time: float
    time_step: float
    is_regular: bool = False

    @classmethod
    def from_pattern(cls, pattern: MissingnessPattern) -> "RegimeGate":
        # On a grid, what matters is whether other series are observed. No distance exceeds 1.
        return cls(
            pattern.observations,
            1.0 if pattern.time_grid.is_regular else pattern.typical_time_distance,
            float(pattern.last_time),
            pattern.time_grid.step,
            pattern.time_grid.is_regular,
        )

    def compute_regime_weights(self, points: QueryPoints) -> Array:
        """Compute weights of shape (N_REGIMES, n_queries) that sum to 1 for each query."""
        previous_time, next_time, _ = self.observations.find_neighbor_times(points)
        distance = np.minimum(points.time - previous_time, next_time - points.time)
        long_gap = np.clip((distance / self.typical_time_distance - 1) / 2, 0, 1)
        forecast = np.clip((points.time - self.last_time) / self.time_step, 0, 1)
        if self.is_regular:
            interval, fraction = find_knot_interval(self._observed_times, points.time)
            width = np.diff(self._observed_times)[interval]
            steps_to_observed_time = width * np.minimum(fraction, 1 - fraction) / self.time_step
            long_gap = np.maximum(long_gap, np.clip(2 * steps_to_observed_time - 1, 0, 1))
        return np.stack([(1 - long_gap) * (1 - forecast), long_gap * (1 - forecast), forecast])

    @cached_property
    def _observed_times(self) -> Array:
        return np.union1d(self.observations.time, [0.0, 1.0])
