"""A forecaster's result as a `Predictor`: each cell's forecasts at the next steps."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from smoothrank.core.predictor import PredictiveMoments, Predictor
from smoothrank.core.query_points import QueryPoints
from smoothrank.utils.arrays import Array

# Months differ in length, so a time within this fraction of a step has that step's forecast.
_STEP_TOLERANCE = 0.2


@dataclass(frozen=True)
class ForecastTable(Predictor):
    """Forecasts that are continuous and piecewise linear in time. It supports only its own cells.

    Attributes
    ----------
    cell_ids : (n_cells,)
        Sorted.
    last_time, time_step
        The origin and the length of one step, in normalized time.
    centers, scales : (n_cells,)
        A forecast is center + scale · `means`, and its standard deviation scale · `stds`.
    means, stds : (n_cells, n_horizons)
        At 1, 2, ... steps after `last_time`.
    noise_fractions : (n_cells,)
        The part of the first horizon's variance that is noise.
    period
        Later forecasts repeat this many last horizons.
    """

    can_forecast: ClassVar[bool] = True
    can_fit_subsets: ClassVar[bool] = False

    cell_ids: Array
    last_time: float
    time_step: float
    centers: Array
    scales: Array
    means: Array
    stds: Array
    noise_fractions: Array
    period: int

    def predict_mean(self, time: Array, row: Array, col: Array) -> Array:
        return self.predict(QueryPoints(time, row, col)).mean

    def predict(self, points: QueryPoints) -> PredictiveMoments:
        cells, _ = self._find_cells(points)
        position = np.clip((points.time - self.last_time) / self.time_step - 1, 0, 2.0**52)
        index, fraction = np.divmod(position, 1)
        fraction = np.clip((fraction - _STEP_TOLERANCE) / (1 - 2 * _STEP_TOLERANCE), 0, 1)
        before, after = self._wrap_horizons(index), self._wrap_horizons(index + 1)
        mean, std = (
            self.scales[cells]
            * ((1 - fraction) * table[cells, before] + fraction * table[cells, after])
            for table in (self.means, self.stds)
        )
        first_variance = (self.scales[cells] * self.stds[cells, 0]) ** 2
        noise_variance = self.noise_fractions[cells] * np.minimum(first_variance, std**2)
        return PredictiveMoments(
            self.centers[cells] + mean, std**2 - noise_variance, noise_variance
        )

    def has_cell_state(self, points: QueryPoints) -> Array:
        return self._find_cells(points)[1]

    def _find_cells(self, points: QueryPoints) -> tuple[Array, Array]:
        return self.space.find_cells(self.cell_ids, points.row, points.col)

    def _wrap_horizons(self, index: Array) -> Array:
        start = self.means.shape[1] - self.period
        return np.where(index < start, index, start + (index - start) % self.period).astype(np.intp)
