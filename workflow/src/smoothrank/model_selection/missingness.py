"""A table's missingness pattern: which type of gap a query is in, and which gaps are structural."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from smoothrank.core.axis_metadata import AxisMetadata
from smoothrank.core.calendars.base import Calendar
from smoothrank.core.calendars.inference import infer_calendar
from smoothrank.core.observations import Observations
from smoothrank.core.query_points import QueryPoints
from smoothrank.core.time_axis import TIME_TOLERANCE, TimeGrid
from smoothrank.estimators.forecasting.estimator import find_ended_series
from smoothrank.utils.arrays import Array
from smoothrank.utils.indexing import compute_cell_ids

# A cell is a (row, col) pair. The gap types, by increasing precedence, are: an isolated missing
# entry, consecutive missing times in one cell, times missing in all cells, a cell missing at all
# times, and times after the last. These are their labels in the output of `Model.errors`.
GAP_TYPE_NAMES = ("single entries", "runs in a cell", "whole times", "whole cells", "later times")
ENTRY_GAP, CONSECUTIVE_GAP, TIME_BLOCK_GAP, CELL_GAP, FORECAST_GAP = range(len(GAP_TYPE_NAMES))

# A time within this fraction of a step, or of a calendar bin, is at that step or in that bin.
_STEP_TOLERANCE = 0.01
_BIN_TOLERANCE = 1e-4


@dataclass(frozen=True)
class MissingnessConfig:
    """The thresholds beyond which missing observations are not due to chance.

    Attributes
    ----------
    consecutive_gap_threshold
        A gap in a cell is a consecutive gap if its negative log probability exceeds this
        (p < 0.0025), for observations that are missing completely at random.
    max_observation_probability
        Without this limit, a nearly complete cell's shortest gaps would pass the threshold.
    min_regular_block_steps, min_irregular_block_steps
        The shortest interval that contains a missing time block, in steps of the time grid. Random
        times have exponentially distributed intervals, which need a much higher limit.
    min_expected_count, min_regular_expected_count
        A count of zero is significant if its expectation is above this. That applies to cells,
        triangles of the matrix and calendar bins, whose counts vary less on a regular grid.
    max_calendar_step_days
        Only daily and finer tables have calendar bins.
    """

    consecutive_gap_threshold: float = 6.0
    max_observation_probability: float = 0.8
    min_regular_block_steps: float = 1.5
    min_irregular_block_steps: float = 12.0
    min_expected_count: int = 8
    min_regular_expected_count: int = 3
    max_calendar_step_days: float = 1.5


MISSINGNESS = MissingnessConfig()


@dataclass(frozen=True)
class GapDescriptor:
    """The gap that each query is in.

    Attributes
    ----------
    gap_type : (n_queries,)
        An index into `GAP_TYPE_NAMES`.
    distance_to_data : (n_queries,)
        The normalized time to the gap's nearer end; for a forecast, the horizon.
    """

    gap_type: Array
    distance_to_data: Array

    def take(self, indices: Array) -> "GapDescriptor":
        """Select queries by indices or a mask."""
        return GapDescriptor(self.gap_type[indices], self.distance_to_data[indices])


class _CalendarCoverage(NamedTuple):
    """Which bins of a daily or weekly period have observations."""

    bins_per_day: int
    is_observed: Array


class MissingnessPattern:
    """The times and cells at which a table has observations. It never reads their values."""

    def __init__(self, observations: Observations, axis_metadata: AxisMetadata) -> None:
        self.observations = observations
        self.axis_metadata = axis_metadata
        self.time_grid = TimeGrid.from_times(observations.time)
        self.first_time = self.time_grid.times[0]
        self.last_time = self.time_grid.times[-1]

    @property
    def min_time_block_gap(self) -> float:
        """The distance between adjacent distinct times beyond which a time block is missing."""
        grid = self.time_grid
        if grid.is_regular:
            return MISSINGNESS.min_regular_block_steps * grid.step
        # Clustered times have a tiny typical step, so the mean step bounds it from below.
        mean_step = (self.last_time - self.first_time) / len(grid.times)
        return MISSINGNESS.min_irregular_block_steps * max(grid.step, mean_step / 4)

    @cached_property
    def typical_time_distance(self) -> float:
        """The typical interval between a cell's consecutive times; 1 if no cell has two."""
        intervals = np.diff(self.observations.time)
        intervals[self.observations.cell_starts[1:-1] - 1] = 0
        if not intervals.any():
            return 1.0
        # For exponentially distributed intervals, this quantile is the mean.
        return float(np.quantile(intervals[intervals > 0], 1 - 1 / np.e))

    @cached_property
    def calendar(self) -> Calendar | None:
        """The calendar that the table's dates follow; None if they follow none, or are no dates."""
        time_axis = self.axis_metadata.time_axis
        if not time_axis.has_dates:
            return None
        return infer_calendar(time_axis.convert_to_ticks(self.time_grid.times), time_axis.timezone)

    @cached_property
    def ended_cell_mask(self) -> Array:
        """The observed cells that were series and have ended, and False for an empty cell."""
        is_series = np.diff(self.observations.cell_starts) >= MISSINGNESS.min_expected_count
        return np.append(is_series & find_ended_series(self.observations), False)

    def compute_time_rank(self, time: Array) -> Array:
        """Interpolate each time's rank among the table's distinct times."""
        times = self.time_grid.times
        return np.interp(time, times, np.arange(len(times)), left=-1, right=len(times))

    def compute_neg_log_missing_probability(self, cell_counts: Array) -> Array:
        """Compute −log P(a given time is missing) for cells with these observation counts."""
        observed_fraction = cell_counts / len(self.time_grid.times)
        return -np.log1p(-np.minimum(observed_fraction, MISSINGNESS.max_observation_probability))

    def classify_gaps(self, points: QueryPoints) -> GapDescriptor:
        """Assign each query the gap type of the highest precedence that applies to it."""
        time = points.time
        previous_time, next_time, cell_counts = self.observations.find_neighbor_times(points)
        distance = np.minimum(time - previous_time, next_time - time)
        gap_type = np.full(len(time), ENTRY_GAP, np.int8)

        # The query's time is missing by definition, so only the gap's other times are evidence.
        n_missing = self.compute_time_rank(next_time) - self.compute_time_rank(previous_time) - 2
        neg_log_probability = n_missing * self.compute_neg_log_missing_probability(cell_counts)
        is_consecutive = (neg_log_probability > MISSINGNESS.consecutive_gap_threshold) & (
            distance > 0
        )
        gap_type[is_consecutive] = CONSECUTIVE_GAP

        block_distance = self._compute_time_block_distance(time)
        is_in_block = block_distance > 0
        gap_type[is_in_block] = TIME_BLOCK_GAP
        distance[is_in_block] = block_distance[is_in_block]

        is_empty_cell = cell_counts == 0
        gap_type[is_empty_cell] = CELL_GAP
        distance[is_empty_cell] = block_distance[is_empty_cell]

        is_forecast = time > self.last_time + TIME_TOLERANCE
        gap_type[is_forecast] = FORECAST_GAP
        distance[is_forecast] = time[is_forecast] - self.last_time
        return GapDescriptor(gap_type, distance)

    def is_unobserved_calendar_bin(self, time: Array) -> Array:
        """Mask the times whose time of day, or day of the week, the table never observes.

        After the last observation, the table's `calendar` takes precedence: its own times are
        never masked, and times outside its opening hours always are.
        """
        mask = np.zeros(len(time), bool)
        for bins_per_day, is_observed in self._calendar_coverages:
            bins = self._compute_calendar_bins(time, bins_per_day)
            mask |= ~is_observed[bins % len(is_observed)]
        is_future = time > self.last_time + TIME_TOLERANCE
        if is_future.any() and self._has_daily_resolution and self.calendar:
            ticks = self.axis_metadata.time_axis.convert_to_ticks(time[is_future])
            is_scheduled, is_closed = self.calendar.classify_times(ticks)
            mask[is_future] = (mask[is_future] | is_closed) & ~is_scheduled
        return mask

    def is_structurally_missing(self, row: Array, col: Array) -> Array:
        """Mask those of the given empty cells that are unlikely to be missing at random.

        That is all of them if the other cells are densely observed. Otherwise, where the axes share
        labels, it is the cells of an empty triangle or diagonal, and the transposes of observed
        cells if each pair is only ever given in one direction.
        """
        is_dense = self._median_cell_count >= MISSINGNESS.min_expected_count
        if is_dense or not self.axis_metadata.has_shared_labels:
            return np.full(len(row), is_dense)
        is_shared = self._has_shared_labels(row, col)
        row, col = row[is_shared], col[is_shared]
        row_index_of_column = self.axis_metadata.row_index_of_column
        region = np.sign(row_index_of_column[col] - row)
        region_fraction = np.where(region == 0, 1 / len(row_index_of_column), 0.5)
        expected_count = region_fraction * self._region_counts.sum()
        mask = np.zeros(len(is_shared), bool)
        is_empty_region = self._region_counts[region] == 0
        mask[is_shared] = is_empty_region & (expected_count > MISSINGNESS.min_expected_count)
        if self._has_one_direction_per_pair:
            mask[is_shared] |= self._is_transpose_observed(row, col)
        return mask

    def _compute_time_block_distance(self, time: Array) -> Array:
        """Compute the distance to the nearest observed time; 0 outside missing time blocks."""
        grid = self.time_grid
        index = np.searchsorted(grid.times, time)
        previous_time = np.append(-np.inf, grid.times)[index]
        next_time = np.append(grid.times, np.inf)[index]
        distance = np.minimum(time - previous_time, next_time - time)
        is_long_interval = next_time - previous_time > self.min_time_block_gap
        return np.where(is_long_interval & (distance > grid.step * _STEP_TOLERANCE), distance, 0)

    def _has_shared_labels(self, row: Array, col: Array) -> Array:
        """Mask the cells whose two labels are on both axes. Only those have a transpose."""
        is_shared_row = self._col_index_of_row[row] >= 0
        return is_shared_row & (col >= 0) & (self.axis_metadata.row_index_of_column[col] >= 0)

    def _is_transpose_observed(self, row: Array, col: Array) -> Array:
        """Mask the cells, all with shared labels, whose transpose has observations."""
        # Only each cell's range of observations is used, so the times are arbitrary.
        transposed = self.observations.locate_points(
            np.zeros(len(row)),
            self.axis_metadata.row_index_of_column[col],
            self._col_index_of_row[row],
        )
        return transposed.stop > transposed.start

    @cached_property
    def _col_index_of_row(self) -> Array:
        """The column with each row's label, or −1. The last entry is for an unknown row."""
        row_index_of_column = self.axis_metadata.row_index_of_column
        shared_cols = np.flatnonzero(row_index_of_column >= 0)
        col_indices = np.full(self.observations.space.n_rows + 1, -1, np.int32)
        col_indices[row_index_of_column[shared_cols]] = shared_cols
        return col_indices

    @cached_property
    def _median_cell_count(self) -> float:
        return float(np.median(np.diff(self.observations.cell_starts)))

    @cached_property
    def _region_counts(self) -> Array:
        """The observation counts on, above and below the diagonal, at the indices 0, 1 and −1."""
        _, row, col = self.observations.points
        col_as_row = self.axis_metadata.row_index_of_column[col]
        regions = np.sign(col_as_row - row)[self._has_shared_labels(row, col)]
        return np.bincount(regions % 3, minlength=3)

    @cached_property
    def _has_one_direction_per_pair(self) -> bool:
        """Whether no cell's transpose is observed, although many would be by chance."""
        space = self.observations.space
        if space.is_self_adjoint:
            return False
        _, row, col = self.observations.points.take(self.observations.cell_starts[:-1])
        col_as_row = self.axis_metadata.row_index_of_column[col]
        pair_ids = compute_cell_ids(
            np.minimum(row, col_as_row), np.maximum(row, col_as_row), space.n_rows
        )[self._has_shared_labels(row, col)]
        # The expected number of collisions in the birthday problem.
        expected_count = len(pair_ids) ** 2 / space.size / 2
        return expected_count > MISSINGNESS.min_expected_count and len(np.unique(pair_ids)) == len(
            pair_ids
        )

    @property
    def _has_daily_resolution(self) -> bool:
        """Whether the times are dates whose typical step is about a day or less."""
        time_axis = self.axis_metadata.time_axis
        return (
            time_axis.has_dates
            and self.time_grid.step * time_axis.span < MISSINGNESS.max_calendar_step_days
        )

    @cached_property
    def _calendar_coverages(self) -> list[_CalendarCoverage]:
        """The coverage of the day and of the week, if the table has enough periods to show it."""
        if not self._has_daily_resolution:
            return []
        time_axis = self.axis_metadata.time_axis
        grid = self.time_grid
        step_days = grid.step * time_axis.span
        range_days = (self.last_time - self.first_time) * time_axis.span
        min_count = (
            MISSINGNESS.min_regular_expected_count
            if grid.is_regular
            else MISSINGNESS.min_expected_count
        )
        coverages = []
        for period_days, bins_per_day in ((1, min(round(1 / step_days), 24)), (7, 1)):
            n_bins = period_days * bins_per_day
            has_three_periods = range_days * bins_per_day >= 3 * n_bins
            has_two_times_per_bin = len(grid.times) >= 2 * n_bins
            if n_bins > 1 and has_three_periods and has_two_times_per_bin:
                bins = self._compute_calendar_bins(grid.times, bins_per_day)
                counts = np.bincount(bins % n_bins, minlength=n_bins)
                if np.median(counts[counts > 0]) >= min_count:
                    coverages.append(_CalendarCoverage(bins_per_day, counts > 0))
        return coverages

    def _compute_calendar_bins(self, time: Array, bins_per_day: int) -> Array:
        days = self.axis_metadata.time_axis.convert_time("days", time)
        return np.floor(days * bins_per_day + _BIN_TOLERANCE).astype(np.int64)
