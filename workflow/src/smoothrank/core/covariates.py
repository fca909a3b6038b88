"""The covariates and holidays that a user gave, and their lookup by time and labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from smoothrank.core.observations import Observations
from smoothrank.core.query_points import QueryPoints
from smoothrank.core.remapping import IndexRemapping
from smoothrank.core.space import MatrixSpace
from smoothrank.core.time_axis import TIME_TOLERANCE, TimeGrid
from smoothrank.utils.arrays import Array

KEY_ROLES = ("time", "row", "col")
# Calendar events are listed for this many years past the table.
CALENDAR_YEAR_MARGIN = 30
# The keys on which a column may depend, from the fewest to the most.
_KEY_CANDIDATES = (("row",), ("col",), ("time",), ("row", "col"), ("time", "row"), ("time", "col"))
# Months differ in length by up to this ratio.
_MAX_STEP_RATIO = 1.12


@dataclass(frozen=True)
class CalendarEvent:
    """A holiday, or another set of `days` since 1970, which are increasing."""

    name: str
    days: Array


@dataclass(frozen=True)
class Covariate:
    """One variable, with a value for each distinct combination of its `keys`.

    Attributes
    ----------
    name
        Its column's name.
    levels
        The categories, which `value` indexes. Empty if it is numeric.
    keys
        Those of `KEY_ROLES` on which it depends. The arrays of the other roles are zero.
    shape
        The numbers of row and column labels.
    time, row, col, value : (n_entries,)
        Sorted by row, column and time. A time may lie outside [0, 1].
    """

    name: str
    levels: tuple[str, ...]
    keys: tuple[str, ...]
    shape: tuple[int, int]
    time: Array
    row: Array
    col: Array
    value: Array

    @classmethod
    def from_entries(
        cls,
        name: str,
        levels: tuple[str, ...],
        keys: Sequence[str],
        shape: tuple[int, int],
        points: QueryPoints,
        values: Array,
    ) -> "Covariate":
        """Keep one value per key: the mean of the numbers, or the median code of the categories."""
        entries = Observations.from_unsorted(
            MatrixSpace("rectangular", *shape), *_project_points(points, keys).to_tuple(), values
        )
        starts = np.flatnonzero(entries.mask_first_replicates())
        counts = np.diff(starts, append=len(entries))
        value = entries.value[starts + counts // 2]
        if not levels and len(starts):
            value = value + np.add.reduceat(entries.value - value.repeat(counts), starts) / counts
        time, row, col = entries.points.take(starts)
        return cls(name, levels, tuple(keys), shape, time, row, col, value)

    @property
    def is_trait(self) -> bool:
        """Whether it is constant in time."""
        return "time" not in self.keys

    def look_up(self, points: QueryPoints, table_step: float) -> tuple[Array, Array]:
        """Return the values at `points`, and the mask of those that are given and not imputed.

        A value holds for one of its own steps, if that is longer than `table_step`. Elsewhere, a
        persistent number is interpolated, or is the nearest of its series. All others are NaN.
        """
        time, row, col = _project_points(points, self.keys)
        start, stop, index = self._entries.locate_points(time + TIME_TOLERANCE, row, col)
        before = np.maximum(index - 1, start).clip(max=len(self.value) - 1)
        after = np.minimum(index, stop - 1)
        elapsed = time - self.time[before]
        duration = self._step if self._step > _MAX_STEP_RATIO * table_step else 0
        is_given = (index > start) & (elapsed < max(duration - TIME_TOLERANCE, TIME_TOLERANCE))
        values = self.value[before]
        if not self._is_persistent:
            return np.where(is_given, values, np.nan), is_given
        lengths = np.maximum(self.time[after] - self.time[before], TIME_TOLERANCE)
        values = values + ~is_given * elapsed / lengths * (self.value[after] - values)
        return np.where(stop > start, values, np.nan), is_given

    def remap_indices(self, remapping: IndexRemapping) -> "Covariate":
        row, col = remapping.row_mapping[self.row], remapping.col_mapping[self.col]
        if {"row", "col"} <= set(self.keys):
            row, col = remapping.space.to_canonical_indices(row, col)
        points = QueryPoints(remapping.remap_time(self.time), row, col)
        return self.from_entries(
            self.name, self.levels, self.keys, remapping.space.shape, points, self.value
        )

    def add_entries(self, newer: "Covariate", observed: QueryPoints) -> "Covariate":
        """Merge `newer`, whose values take precedence and whose levels extend these.

        Values that have fewer keys than the result are expanded to the `observed` points.
        """
        newer_points = newer._entries.points
        keys = {*self.keys, *newer.keys}
        old_values, is_given = self.look_up(newer_points, np.inf)
        has_changed = self.is_trait and (is_given & (old_values != newer.value)).any()
        follows_keys = is_function_of(newer.value, newer_points.compute_group_indices(self.keys))
        if keys == set(newer.keys) and follows_keys and not has_changed:
            keys = set(self.keys)
        points, values = self._entries.points, self.value
        if keys != set(self.keys):
            values, is_given = self.look_up(observed, 0.0)
            points, values = observed.take(is_given), values[is_given]
        ordered_keys = [role for role in KEY_ROLES if role in keys]
        if keys <= set(newer.keys):
            newer = self.from_entries(
                self.name, newer.levels, ordered_keys, self.shape, newer_points, newer.value
            )
            added_points, added_values = newer._entries.points, newer.value
        else:
            added_values, is_given = newer.look_up(observed, 0.0)
            added_points, added_values = observed.take(is_given), added_values[is_given]
        is_kept = ~newer.look_up(points, np.inf)[1]
        return self.from_entries(
            self.name,
            newer.levels,
            ordered_keys,
            self.shape,
            QueryPoints(*map(np.append, points.take(is_kept), added_points)),
            np.append(values[is_kept], added_values),
        )

    @cached_property
    def _entries(self) -> Observations:
        space = MatrixSpace("rectangular", *self.shape)
        return Observations(space, self.time, self.row, self.col, self.value)

    @cached_property
    def _is_persistent(self) -> bool:
        """Whether a number's neighbors in time predict it better than its mean does."""
        changes = np.diff(self.value)[~self._entries.mask_cell_starts()[1:]]
        return not self.levels and len(changes) > 0 and bool(np.mean(changes**2) < self.value.var())

    @cached_property
    def _step(self) -> float:
        """The longest interval that counts as one step, or 0 if the times are irregular."""
        grid = TimeGrid.from_times(self.time)
        intervals = np.diff(grid.times)
        return grid.is_regular * intervals[intervals < _MAX_STEP_RATIO * grid.step].max(initial=0)


@dataclass(frozen=True)
class CovariateTable:
    """All `covariates` and `holidays` of a model.

    `last_time` and `time_step` are those of the observations.
    """

    covariates: tuple[Covariate, ...] = ()
    holidays: tuple[CalendarEvent, ...] = ()
    last_time: float = 1.0
    time_step: float = 1.0

    def look_up(self, points: QueryPoints) -> tuple[Array, Array]:
        """Return values (n_points, n_covariates), and the mask of the future ones that are missing.

        The values that `points` carry take precedence.
        """
        values = np.empty((len(points.time), len(self.covariates)), order="F")
        is_missing = np.zeros(values.shape, bool)
        is_future = points.time > self.last_time + TIME_TOLERANCE
        for index, covariate in enumerate(self.covariates):
            values[:, index], is_given = covariate.look_up(points, self.time_step)
            is_missing[:, index] = is_future & ~is_given & (not covariate.is_trait)
        if points.covariates is None:
            return values, is_missing
        is_blank = np.isnan(points.covariates)
        return np.where(is_blank, values, points.covariates), is_missing & is_blank

    def remap_indices(self, remapping: IndexRemapping) -> "CovariateTable":
        return replace(
            self,
            covariates=tuple(covariate.remap_indices(remapping) for covariate in self.covariates),
        )

    def with_observed_times(self, time: Array) -> "CovariateTable":
        grid = TimeGrid.from_times(time)
        return replace(self, last_time=float(grid.times[-1]), time_step=grid.step)


def attach_stored_covariates(points: QueryPoints, table: CovariateTable | None) -> QueryPoints:
    """Let `points` carry the values of `table`, for a model that does not have those yet."""
    return replace(points, covariates=table.look_up(points)[0]) if table else points


def infer_keys(
    points: QueryPoints, values: Array, roles: Sequence[str], is_symmetric: bool
) -> tuple[str, ...]:
    """Find the fewest of `roles` that repeat and of which `values` is a function."""
    for keys in _KEY_CANDIDATES:
        if set(keys) < set(roles) and not (is_symmetric and ("row" in keys) != ("col" in keys)):
            ids = points.compute_group_indices(keys)
            if 2 * (ids.max() + 1) <= len(ids) and is_function_of(values, ids):
                return keys
    return tuple(role for role in KEY_ROLES if role in roles)


def is_function_of(values: Array, group_ids: Array) -> bool:
    """Whether `values` are equal within each group."""
    representatives = np.empty(group_ids.max() + 1)
    representatives[group_ids] = values
    return bool(np.array_equal(representatives[group_ids], values))


def _project_points(points: QueryPoints, keys: Sequence[str]) -> QueryPoints:
    time, row, col = (
        array if role in keys else np.zeros_like(array)
        for role, array in zip(KEY_ROLES, points, strict=True)
    )
    return QueryPoints(time, row, col)
