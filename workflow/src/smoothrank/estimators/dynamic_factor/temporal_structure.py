"""The knots and seasonalities that all chains on one table share."""

from dataclasses import dataclass

import numpy as np

from smoothrank.core.axis_metadata import AxisMetadata
from smoothrank.core.seasonality import Seasonality
from smoothrank.core.time_axis import TimeGrid
from smoothrank.estimators.dynamic_factor.config import KNOTS
from smoothrank.utils.arrays import Array


@dataclass(frozen=True)
class TemporalStructure:
    """The discretization of time for the temporal factors.

    Attributes
    ----------
    axis_metadata
        The table's time axis, and the correspondence of its row and column labels.
    seasonalities
        All detected seasonalities, by increasing period.
    factor_seasonalities
        Those that the knots resolve, and that the temporal factors therefore have.
    knots
        The increasing normalized times between which the temporal factors are linear.
    knot_step
        The spacing of the knots where there is data.
    """

    axis_metadata: AxisMetadata
    seasonalities: tuple[Seasonality, ...]
    factor_seasonalities: tuple[Seasonality, ...]
    knots: Array
    knot_step: float

    @property
    def primary_seasonality(self) -> Seasonality | None:
        """The week, which contains the day; else the longest, with the calendar's preferred."""
        by_name = {seasonality.name: seasonality for seasonality in self.seasonalities}
        preferred_names = ("week", "year", "working days", "day", *reversed(by_name))
        return next((by_name[name] for name in preferred_names if name in by_name), None)

    @classmethod
    def from_time_grid(
        cls,
        axis_metadata: AxisMetadata,
        time_grid: TimeGrid,
        seasonalities: tuple[Seasonality, ...],
        max_knots: int,
    ) -> "TemporalStructure":
        """Put at most `max_knots` knots at the observed times, and more in gaps and outside."""
        knots, step = _subsample_times(time_grid, max_knots)
        factor_seasonalities = tuple(
            seasonality
            for seasonality in seasonalities
            if seasonality.period > min(seasonality.n_bins - 0.1, KNOTS.min_knots_per_period) * step
        )
        knots = _extend_knots(knots, step if time_grid.is_regular else 2 * step)
        return cls(axis_metadata, seasonalities, factor_seasonalities, knots, step)


def _subsample_times(time_grid: TimeGrid, max_knots: int) -> tuple[Array, float]:
    """Coarsen the grid to at most `max_knots` knots, and return them with their spacing."""
    knots = time_grid.times
    step = time_grid.step
    while len(knots) > max_knots:
        if time_grid.is_regular:
            step *= 2
            knots = np.unique(np.append(knots[::2], knots[-1]))
        else:
            step *= KNOTS.coarsening_ratio
            knots = knots[0] + step * np.unique(np.rint((time_grid.times - knots[0]) / step))
    return knots, step


def _extend_knots(knots: Array, step: float) -> Array:
    """Add knots in long gaps and past both ends, more widely spaced farther from the data."""
    earlier_knots = np.empty(0)
    if knots[0] > step / 2:
        earlier_knots = knots[0] - _build_geometric_offsets(step, knots[0])
    later_knots = knots[-1] + _build_geometric_offsets(step, KNOTS.forecast_range)
    gap_knots = _build_gap_knots(knots, step)
    return np.sort(np.concatenate([earlier_knots, knots, gap_knots, later_knots]))


def _build_gap_knots(knots: Array, step: float) -> Array:
    """Build knots from both ends of each gap to its middle, doubling `step` to fit the budget."""
    gaps = np.diff(knots)
    while True:
        offsets = _build_geometric_offsets(step, 1)
        gap_indices, offset_indices = np.nonzero(offsets <= gaps[:, None] / 2 + 1e-3 * step)
        if len(gap_indices) <= max(len(knots), KNOTS.min_gap_budget) / 2:
            break
        step *= 2
    offsets = offsets[offset_indices]
    from_start = knots[gap_indices] + offsets
    from_end = knots[gap_indices + 1] - offsets
    is_distinct = gaps[gap_indices] - 2 * offsets > step / 2
    return np.concatenate([from_start, from_end[is_distinct]])


def _build_geometric_offsets(step: float, max_offset: float) -> Array:
    """Build geometrically growing integer multiples of `step`, up to about `max_offset`."""
    n_offsets = int(np.log(max(max_offset / step, 1)) / np.log(KNOTS.distance_ratio)) + 2
    return step * np.unique(np.rint(KNOTS.distance_ratio ** np.arange(n_offsets)))
