"""The seasonal baseline: linear interpolation between observations at the same phase."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from smoothrank.core.baselines import CellInterpolator, fit_cell_interpolator
from smoothrank.core.observations import Observations
from smoothrank.core.predictor import FitStage, Predictor
from smoothrank.core.seasonality import Seasonality
from smoothrank.core.space import MatrixSpace
from smoothrank.core.time_axis import TimeAxis
from smoothrank.utils.arrays import Array


@dataclass(frozen=True)
class SeasonalInterpolation(Predictor):
    """Interpolates each cell's observations at each phase; past them, the seasonal naive forecast.

    A phase that a cell has no observation at falls back to interpolation over all phases.
    """

    can_forecast: ClassVar[bool] = True

    observations: Observations
    time_axis: TimeAxis
    seasonality: Seasonality

    def predict_mean(self, time: Array, row: Array, col: Array) -> Array:
        row, col = self.space.to_canonical_indices(row, col)
        fallback = self._cell_interpolator.predict_mean(np.minimum(time, 1), row, col)
        previous_phase, next_phase, fraction = self.seasonality.find_adjacent_phases(
            self.time_axis, time
        )
        mean = np.zeros(len(time))
        for phase, weight in ((previous_phase, 1 - fraction), (next_phase, fraction)):
            phase_col = col * np.int32(self.seasonality.n_phases) + phase
            start, stop, _ = self._phase_interpolator.observations.locate_points(
                time, row, phase_col
            )
            interpolated = self._phase_interpolator.predict_mean(time, row, phase_col)
            mean += weight * np.where(stop > start, interpolated, fallback)
        return mean

    def warm_start(
        self, observations: Observations, stage: FitStage, rng: np.random.Generator
    ) -> Predictor:
        return fit_seasonal_interpolation(self.time_axis, self.seasonality, observations)

    @cached_property
    def _cell_interpolator(self) -> CellInterpolator:
        return fit_cell_interpolator(self.observations)

    @cached_property
    def _phase_interpolator(self) -> CellInterpolator:
        """The interpolator of a wider matrix that has one column per (column, phase)."""
        time, row, col = self.observations.points
        n_phases = self.seasonality.n_phases
        space = MatrixSpace.create_rectangular(self.space.n_rows, self.space.n_cols * n_phases)
        phase_col = col * n_phases + self.seasonality.find_nearest_phase(self.time_axis, time)
        return fit_cell_interpolator(
            Observations.from_unsorted(space, time, row, phase_col, self.observations.value)
        )


def fit_seasonal_interpolation(
    time_axis: TimeAxis, seasonality: Seasonality, observations: Observations
) -> SeasonalInterpolation:
    return SeasonalInterpolation(observations.space, observations, time_axis, seasonality)
