"""A regular table as a dense array of series × time steps."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from smoothrank.core.observations import Observations
from smoothrank.core.time_axis import TimeGrid
from smoothrank.utils.arrays import Array


@dataclass(frozen=True)
class StepGrid:
    """The normalized `times` of consecutive steps, of which the first and last are observed."""

    times: Array

    @classmethod
    def from_observed_times(cls, observed_times: Array, step: float) -> "StepGrid":
        """Insert the missing steps between the distinct, increasing `observed_times`."""
        indices = np.append(0, np.cumsum(np.rint(np.diff(observed_times) / step)))
        return cls(np.interp(np.arange(indices[-1] + 1), indices, observed_times))

    @cached_property
    def _midpoints(self) -> Array:
        return (self.times[1:] + self.times[:-1]) / 2

    def __len__(self) -> int:
        return len(self.times)

    def build_panel(
        self, observations: Observations, series_indices: Array, n_series: int
    ) -> Array:
        """Average the values at each nearest step, as (n_series, n_steps) with NaN for missing."""
        flat_indices = series_indices * len(self) + np.searchsorted(
            self._midpoints, observations.time
        )
        size = n_series * len(self)
        counts = np.bincount(flat_indices, minlength=size)
        sums = np.bincount(flat_indices, observations.value, size)
        return (sums / np.where(counts, counts, np.nan)).reshape(n_series, -1)


def compute_density(n_observations: int, n_series: int, time_grid: TimeGrid) -> float:
    """Compute the observations per entry of a panel on the steps of `time_grid`."""
    return n_observations / n_series / (np.ptp(time_grid.times) / time_grid.step + 1)
