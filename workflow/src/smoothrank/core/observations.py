"""Numeric observations in a canonical order, and binary search among them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from smoothrank.core.query_points import QueryPoints
from smoothrank.core.space import MatrixSpace
from smoothrank.utils.arrays import Array, compile_in_place_kernel, compile_with_numba


class PointLocations(NamedTuple):
    """Indices into `Observations`, each of shape (n_queries,).

    A query's cell has the observations `start`:`stop`. `insertion_index` is the first of those at
    or after the query's time, or else `stop`. All three are 0 for an unknown label.
    """

    start: Array
    stop: Array
    insertion_index: Array


class NeighborTimes(NamedTuple):
    """The observed times in each query's cell, each of shape (n_queries,).

    `previous_time` is the last before the query's time, or −∞. `next_time` is the first at or after
    it, or +∞. `n_cell_observations` counts all observations of the cell.
    """

    previous_time: Array
    next_time: Array
    n_cell_observations: Array


@dataclass(frozen=True)
class Observations:
    """Observed values, sorted by row, column, time and value.

    The order makes each cell's observations contiguous, and results independent of the input's
    order. Use `from_unsorted` unless the arrays already have that order and the dtypes below.

    Attributes
    ----------
    space
        The matrix space.
    time : (n_observations,) float64
        Normalized times in [0, 1].
    row, col : (n_observations,) int32
        Label codes, in the canonical form of `space`.
    value : (n_observations,) float64
    """

    space: MatrixSpace
    time: Array
    row: Array
    col: Array
    value: Array

    @classmethod
    def from_unsorted(
        cls, space: MatrixSpace, time: Array, row: Array, col: Array, value: Array
    ) -> "Observations":
        """Copy the arrays into the canonical order and dtypes."""
        row, col = space.to_canonical_indices(np.asarray(row, np.int32), np.asarray(col, np.int32))
        # A radix sort: by column, then stably by row.
        order, _ = group_indices_by_key(col, space.n_cols)
        order = order[group_indices_by_key(row[order], space.n_rows)[0]]
        time = np.asarray(time, np.float64)[order]
        value = np.asarray(value, np.float64)[order]
        observations = cls(space, time, row[order], col[order], value)
        _sort_within_cells(observations.cell_starts, time, value)
        return observations

    def __len__(self) -> int:
        return len(self.value)

    @property
    def points(self) -> QueryPoints:
        return QueryPoints(self.time, self.row, self.col)

    @cached_property
    def cell_starts(self) -> Array:
        """The index of each observed cell's first observation, followed by `len(self)`."""
        is_boundary = np.ones(len(self) + 1, bool)
        is_boundary[1:-1] = (self.row[1:] != self.row[:-1]) | (self.col[1:] != self.col[:-1])
        return np.flatnonzero(is_boundary)

    def compute_cell_indices(self) -> Array:
        """Return each observation's index among the observed cells."""
        return np.repeat(np.arange(len(self.cell_starts) - 1), np.diff(self.cell_starts))

    def select_subset(self, indices: Array | slice) -> "Observations":
        """Select observations by increasing indices, a mask or a slice."""
        return Observations(self.space, *self.points.take(indices).to_tuple(), self.value[indices])

    def with_values(self, value: Array) -> "Observations":
        return replace(self, value=value)

    def mask_cell_starts(self) -> Array:
        """Mask the first observation of each cell."""
        mask = np.zeros(len(self), bool)
        mask[self.cell_starts[:-1]] = True
        return mask

    def mask_first_replicates(self) -> Array:
        """Mask the first observation at each distinct (time, row, col)."""
        return self.mask_cell_starts() | (np.diff(self.time, prepend=-1.0) != 0)

    def locate_points(self, time: Array, row: Array, col: Array) -> PointLocations:
        """Find each query's cell, and its position among that cell's times."""
        row, col = self.space.to_canonical_indices(row, col)
        return PointLocations(
            *_search_points(self._row_starts, self.col, self.time, time, row, col)
        )

    def find_cell_indices(self, row: Array, col: Array) -> Array:
        """Return each cell's index among the observed cells, or −1 if it has no observation."""
        start, stop, _ = self.locate_points(np.zeros(len(row)), row, col)
        return np.where(stop > start, np.searchsorted(self.cell_starts, start), -1)

    def find_neighbor_times(self, points: QueryPoints) -> NeighborTimes:
        """Find the observed times on either side of each query, in its cell."""
        start, stop, index = self.locate_points(*points)
        previous_time = np.where(index > start, self.time[index - 1], -np.inf)
        next_time = np.where(index < stop, self.time[np.minimum(index, len(self) - 1)], np.inf)
        return NeighborTimes(previous_time, next_time, stop - start)

    @cached_property
    def _row_starts(self) -> Array:
        return np.searchsorted(self.row, np.arange(self.space.n_rows + 1, dtype=np.int32))


@compile_with_numba
def group_indices_by_key(keys: Array, n_groups: int) -> tuple[Array, Array]:
    """Sort the indices of `keys`, which lie in [0, n_groups), by a stable counting sort.

    Returns
    -------
    order : (n_keys,)
    starts : (n_groups + 1,)
        The indices with key k are order[starts[k]:starts[k + 1]].
    """
    starts = np.zeros(n_groups + 1, np.int64)
    for key in keys:
        starts[key + 1] += 1
    for group in range(n_groups):
        starts[group + 1] += starts[group]
    cursors = starts.copy()
    order = np.empty(len(keys), np.int32)
    for index in range(len(keys)):
        order[cursors[keys[index]]] = index
        cursors[keys[index]] += 1
    return order, starts


@compile_in_place_kernel
def _sort_within_cells(cell_starts: Array, time: Array, value: Array) -> None:
    """Sort each cell by (time, value), in place. Shell sort has no overhead on tiny cells."""
    for cell in range(len(cell_starts) - 1):
        start, stop = cell_starts[cell], cell_starts[cell + 1]
        gap = 1
        while 3 * gap < stop - start:
            gap = (9 * gap) // 4 + 1
        while gap > 0:
            for source in range(start + gap, stop):
                key = (time[source], value[source])
                target = source
                while target - gap >= start and (time[target - gap], value[target - gap]) > key:
                    time[target] = time[target - gap]
                    value[target] = value[target - gap]
                    target -= gap
                time[target], value[target] = key
            gap = (4 * gap) // 9


@compile_with_numba
def _search_points(
    row_starts: Array,
    observed_col: Array,
    observed_time: Array,
    time: Array,
    row: Array,
    col: Array,
) -> tuple[Array, Array, Array]:
    """Compute the fields of `PointLocations`.

    `row_starts` is (n_rows + 1,), the observed arrays are (n_observations,), and the others are
    (n_queries,).
    """
    starts, stops, insertion_indices = np.zeros((3, len(time)), np.int64)
    for query in range(len(time)):
        if row[query] < 0 or col[query] < 0:
            continue
        row_stop = row_starts[row[query] + 1]
        start = _bisect_left(observed_col, row_starts[row[query]], row_stop, col[query])
        # Most cells have few observations, so exponential search bounds the cell's end first.
        step = 1
        while start + step < row_stop and observed_col[start + step] == col[query]:
            step *= 4
        stop = _bisect_left(observed_col, start, min(start + step, row_stop), col[query] + 1)
        starts[query] = start
        stops[query] = stop
        insertion_indices[query] = _bisect_left(observed_time, start, stop, time[query])
    return starts, stops, insertion_indices


@compile_in_place_kernel
def _bisect_left(keys: Array, low: int, high: int, key: float) -> int:
    """Compute `low + np.searchsorted(keys[low:high], key)`, without the cost of a slice."""
    while low < high:
        middle = (low + high) >> 1
        if keys[middle] < key:
            low = middle + 1
        else:
            high = middle
    return low
