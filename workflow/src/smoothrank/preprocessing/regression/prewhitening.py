"""The removal of levels and seasons from both sides of a regression (Robinson 1988)."""

from collections.abc import Sequence

import numpy as np

from smoothrank.core.observations import Observations
from smoothrank.core.seasonality import Seasonality
from smoothrank.core.time_axis import TimeAxis
from smoothrank.preprocessing.regression.config import REGRESSION_CONFIG as CONFIG
from smoothrank.utils.arrays import Array


class Prewhitener:
    """Subtracts each cell's moving average and seasonal means from values at the observations.

    Where cells have few observations, it subtracts the means of rows, columns and phases instead.

    Attributes
    ----------
    seasonalities, phases
        Those that have enough periods, and the observations' phases in each.
    """

    def __init__(
        self, observations: Observations, seasonalities: Sequence[Seasonality], time_axis: TimeAxis
    ) -> None:
        time, row, col = observations.points
        span = np.ptp(time)
        starts, cells = observations.cell_starts, observations.compute_cell_indices()
        mean_length = len(observations) / (len(starts) - 1)
        rate = mean_length / (span or 1)
        repeated = [
            seasonality
            for seasonality in seasonalities
            if CONFIG.min_cycles * seasonality.full_period <= span
        ]
        length = _select_window_length(repeated, rate)
        # The moving average follows a longer seasonality, whose phases would hide single dates.
        max_period = CONFIG.max_windows_per_period * length / rate
        self.seasonalities = [
            seasonality for seasonality in repeated if seasonality.period <= max_period
        ]
        self.phases = [
            seasonality.find_nearest_phase(time_axis, time) for seasonality in self.seasonalities
        ]
        self._window: tuple[Array, Array] | None = None
        groupings = [row, col, *self.phases]
        if mean_length > CONFIG.min_cycles:
            first, stop = starts[cells], starts[cells + 1]
            lower = np.maximum(np.minimum(np.arange(len(time)) - length // 2, stop - length), first)
            self._window = lower, np.minimum(lower + length, stop)
            groupings = [
                cells * seasonality.n_phases + phases
                if mean_length >= CONFIG.min_cycles * seasonality.n_phases
                else phases
                for seasonality, phases in zip(self.seasonalities, self.phases, strict=True)
            ]
        self._groupings = [(ids, np.maximum(np.bincount(ids), 1)) for ids in groupings]

    def compute_residuals(self, values: Array) -> Array:
        """Filter `values`, of shape (n_observations,)."""
        if self._window:
            lower, upper = self._window
            sums = np.cumsum(np.append(0, values))
            values = values - (sums[upper] - sums[lower]) / (upper - lower)
        for ids, counts in self._groupings:
            values = values - (np.bincount(ids, values) / counts)[ids]
        return values


def _select_window_length(seasonalities: Sequence[Seasonality], rate: float) -> int:
    """Span whole periods of the seasonalities up to a week. `rate` is a cell's observations."""
    periods = [seasonality.full_period * rate for seasonality in seasonalities]
    short_periods = [
        period
        for seasonality, period in zip(seasonalities, periods, strict=True)
        if seasonality.name in ("day", "working days", "week") or period <= CONFIG.min_window
    ]
    period = max([1.0, *short_periods])
    return round(period * np.ceil(CONFIG.min_window / period))
