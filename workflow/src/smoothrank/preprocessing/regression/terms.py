"""The columns of the design matrix that each covariate and calendar event contributes."""

from dataclasses import dataclass

import numpy as np

from smoothrank.core.covariates import CalendarEvent, Covariate, CovariateTable
from smoothrank.core.query_points import QueryPoints
from smoothrank.core.time_axis import TimeAxis
from smoothrank.preprocessing.regression.config import REGRESSION_CONFIG as CONFIG
from smoothrank.utils.arrays import Array

_DAY_TOLERANCE = 1e-6


@dataclass(frozen=True)
class CovariateBasis:
    """A linear spline of a number, or the indicators of categories.

    Attributes
    ----------
    nodes
        The smallest value, the knots and the largest value; or the codes of the categories.
    is_categorical, is_logarithmic
        Whether the nodes are categories, and whether the spline is linear in the logarithm.
    has_blanks
        Whether a last column indicates a missing value, which gives zeros in the others.
    means : (n_columns,)
        Are subtracted from the columns.
    """

    nodes: Array
    is_categorical: bool
    is_logarithmic: bool
    has_blanks: bool
    means: Array

    @classmethod
    def from_values(cls, covariate: Covariate, values: Array) -> "CovariateBasis":
        has_blanks = bool(np.isnan(values).any())
        values = values[~np.isnan(values)]
        distinct, counts = np.unique(values, return_counts=True)
        is_logarithmic = False
        if covariate.levels:
            nodes = np.sort(distinct[np.argsort(-counts, kind="stable")[: CONFIG.max_levels]])
        else:
            levels = (np.arange(CONFIG.n_knots) + 1 / 2) / CONFIG.n_knots
            knots = np.quantile(values, levels, method="nearest")
            nodes = np.unique([distinct[0], *knots, distinct[-1]])
            if len(nodes) > 2 and 0 < 2 * nodes[0] < nodes[-1]:
                is_logarithmic = _compute_abs_skew(np.log(values)) < _compute_abs_skew(values)
        basis = cls(nodes, bool(covariate.levels), is_logarithmic, has_blanks, np.zeros(1))
        means = basis.build_columns(values).mean(axis=0)
        return cls(nodes, basis.is_categorical, is_logarithmic, has_blanks, means)

    def build_columns(self, values: Array) -> Array:
        """Return (n_values, n_columns). A spline's first column is its linear part.

        A spline continues its outer slopes for half the range of the nodes, and is then constant.
        """
        if self.is_categorical:
            columns = 1.0 * (values[:, None] == self.nodes)
        else:
            nodes = self.nodes
            if self.is_logarithmic:
                nodes, values = np.log(nodes), np.log(np.maximum(values, nodes[0] / 1e6))
            width = np.ptp(nodes) or np.inf
            scaled = np.clip((values - nodes[0]) / width, -1 / 2, 3 / 2)
            hinges = np.maximum(scaled[:, None] - (nodes[1:-1] - nodes[0]) / width, 0)
            columns = np.column_stack([scaled, hinges])
        is_blank = np.isnan(values)[:, None]
        if self.has_blanks:
            columns = np.hstack([columns, is_blank])
        columns = np.where(is_blank, 0, columns - self.means)
        columns[:, -1:] += is_blank & self.has_blanks
        return columns

    def mask_block_starts(self) -> Array:
        """The columns of a block are shrunk together. A spline's hinges form their own."""
        mask = np.arange(len(self.means)) < (1 if self.is_categorical else 2)
        mask[-1] |= self.has_blanks
        return mask


@dataclass(frozen=True)
class RegressionTerms:
    """The terms of a regression: one basis for each covariate of `table`, and then the `events`."""

    table: CovariateTable
    bases: tuple[CovariateBasis, ...]
    events: tuple[CalendarEvent, ...]
    time_axis: TimeAxis

    @classmethod
    def from_points(
        cls,
        table: CovariateTable,
        events: tuple[CalendarEvent, ...],
        time_axis: TimeAxis,
        points: QueryPoints,
    ) -> "RegressionTerms":
        values, _ = table.look_up(points)
        bases = tuple(map(CovariateBasis.from_values, table.covariates, values.T))
        return cls(table, bases, events, time_axis)

    @property
    def term_indices(self) -> Array:
        """The index of each column's term."""
        counts = [len(basis.means) for basis in self.bases] + [1] * len(self.events)
        return np.repeat(np.arange(len(counts)), counts)

    @property
    def block_indices(self) -> Array:
        """The index of each column's block."""
        starts = [basis.mask_block_starts() for basis in self.bases]
        return np.cumsum(np.concatenate([*starts, np.ones(len(self.events), bool)])) - 1

    @property
    def trait_mask(self) -> Array:
        """Mask the columns that are constant in time."""
        flags = [covariate.is_trait for covariate in self.table.covariates]
        return np.array(flags + [False] * len(self.events))[self.term_indices]

    def build_design(self, points: QueryPoints) -> Array:
        """Return the design matrix, of shape (n_points, n_columns)."""
        values, _ = self.table.look_up(points)
        columns = list(map(CovariateBasis.build_columns, self.bases, values.T))
        if self.events:
            times, time_indices = np.unique(points.time, return_inverse=True)
            periods = CalendarPeriods.from_times(times, self.time_axis, self.table.time_step)
            counts = np.column_stack([periods.count_days(event.days) for event in self.events])
            columns.append(counts[time_indices])
        return np.asfortranarray(np.hstack(columns))


@dataclass(frozen=True)
class CalendarPeriods:
    """The local days on which some times' periods start, and the `length` of a period in days."""

    start_days: Array
    length: int

    @classmethod
    def from_times(cls, time: Array, time_axis: TimeAxis, time_step: float) -> "CalendarPeriods":
        days = np.floor(time_axis.convert_time("days", time) + _DAY_TOLERANCE).astype(np.int64)
        return cls(days, max(round(time_step * time_axis.span), 1))

    def count_days(self, days: Array) -> Array:
        """Count the increasing `days` in each period."""
        start, stop = np.searchsorted(days, [self.start_days, self.start_days + self.length])
        return (stop - start).astype(float)


def _compute_abs_skew(values: Array) -> float:
    """Importing scipy.stats for this would take longer than a small fit."""
    return float(abs(np.mean(((values - values.mean()) / values.std()) ** 3)))
