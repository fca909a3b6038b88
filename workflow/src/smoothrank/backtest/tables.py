"""The parts of a table before and after a forecast origin, in each format that `fit` accepts.

The whole table decides only how its cells are parsed, and which times exist. Everything else is
inferred by `fit` from the part that it is given.
"""

from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from smoothrank.core.query_points import QueryPoints
from smoothrank.fit_keywords import select_options, split_keywords
from smoothrank.io.formats.array import find_missing_entries, read_array_entries
from smoothrank.io.formats.detection import read_mapped_table
from smoothrank.io.loading import read_table
from smoothrank.io.options import CovariateOptions, ReadOptions, find_table_source
from smoothrank.io.raw_table import RawTable
from smoothrank.io.readers.dataframe import is_instance_of
from smoothrank.io.readers.header import ColumnSelector
from smoothrank.io.readers.table_part import TablePart
from smoothrank.io.row_filter import RowFilter
from smoothrank.io.schema import TableSchema
from smoothrank.model_selection.rolling_origin_splitter import ForecastWindow
from smoothrank.utils.arrays import Array
from smoothrank.utils.errors import InputError

_PERIODS_OF_TIME_AS = ("years", "thirds", "quarters", "months", "weeks")
# In normalized time. An event this near the start of a period is in that period.
_PERIOD_START_TOLERANCE = 1e-13


class HeldOutSet(NamedTuple):
    """A window's observations: as `queries` for `predict`, and in the whole table's encoding."""

    queries: Any
    points: QueryPoints
    values: Array


@dataclass(frozen=True)
class _RowSubset(TablePart):
    """Rows of a table that has been read, with all their columns and their source locations."""

    raw_table: RawTable

    @classmethod
    def from_row_numbers(cls, raw_table: RawTable, row_numbers: pd.Index) -> "_RowSubset":
        mask = raw_table.frame.index.isin(row_numbers)
        subset = raw_table.filter_rows(mask)
        if raw_table.source_frame is not None:
            subset = replace(subset, source_frame=raw_table.source_frame[mask])
        return cls(raw_table.source_name, len(row_numbers), subset)

    def read(self, selector: ColumnSelector, options: ReadOptions) -> RawTable:
        return self.raw_table


class BacktestTable:
    """A long or wide table, which is read once and then divided by time.

    Attributes
    ----------
    schema
        That of the whole table. No model sees it.
    times, decoded_times
        The distinct times: normalized by `schema`, and in the table's own type.
    """

    def __init__(self, source: Any, options: dict[str, Any]) -> None:
        read_options, axis_options, settings = split_keywords(options)
        self._raw_table, table = read_mapped_table(
            source,
            read_options,
            read_all_columns=True,
            covariate_names=select_options(CovariateOptions, options).column_names,
        )
        row_filter = RowFilter(table)
        # Later rows must not decide whether a time is an outlier, so each fit does that.
        parsed_times = row_filter.parse_complete_rows(read_options, keep_timestamp_outliers=True)
        self._table = replace(row_filter.table, expects_missing_values=True)
        if settings.kind == "hermitian" or np.iscomplexobj(self._table.parsed_values):
            raise InputError("A backtest needs real values. Test each part of complex ones apart.")
        loaded = read_table(
            self._table,
            read_options,
            symmetric=axis_options.symmetric or settings.kind == "distance",
            time_range=axis_options.time_range,
        )
        self.schema, self._observations = loaded.schema, loaded.observations
        scale = self.schema.time_scale
        self.times = np.unique(loaded.observations.time)
        # One for each row or, if the times are in the header, for each value column.
        self._source_times = scale.normalize_parsed_times(parsed_times, self._table.time_column)
        self.decoded_times = pd.Index(scale.from_normalized(self.times))
        if scale.time_type == "number" and self.schema.count_every is None:
            # Numbers keep their type, and gain no rounding error.
            distinct_times, indices = np.unique(self._source_times, return_index=True)
            self.decoded_times = pd.Index(
                parsed_times.values[indices[np.isin(distinct_times, self.times)]]
            )
        self._has_long_rows = not (table.is_wide or is_instance_of(source, "xarray", "DataArray"))
        formats = {
            "date_order": parsed_times.date_order,
            "decimal": self._table.inferred_decimal_separator or parsed_times.decimal_separator,
            "time_as": _get_time_as(parsed_times.time_type, parsed_times.period),
        }
        # A part of the table may be too short to show its formats.
        self._options = options | {
            name: value for name, value in formats.items() if value and not options.get(name)
        }

    @property
    def update_options(self) -> dict[str, Any]:
        """The options for reading a batch, as `Model.update` takes them."""
        names = {field.name for field in fields(ReadOptions)}
        options = {name: value for name, value in self._options.items() if name in names}
        # A table of covariates is given again, for the labels that are new in the batch.
        return options | {"covariates": find_table_source(self._options.get("covariates"))}

    def get_fit_options(self, origin: float) -> dict[str, Any]:
        """Return the options of a fit to the rows up to `origin`."""
        return self._options

    def select_training_rows(self, window: ForecastWindow) -> Any:
        """Select the rows up to the window's origin, as a source for `fit`."""
        return self._select_rows(window.split_times(self._source_times)[0])

    def select_batch(self, window: ForecastWindow) -> Any:
        """Select the window's rows for `Model.update`; None if an update cannot add them."""
        return self._select_rows(window.split_times(self._source_times)[1])

    def build_held_out_set(self, window: ForecastWindow, known: TableSchema) -> HeldOutSet:
        """Collect the window's observations. `known` is the schema of the model at its origin."""
        _, time_mask = window.split_times(self._source_times)
        table = self._table.filter_by_role("time", time_mask)
        is_observed = ~np.isnan(table.parsed_values)
        points = QueryPoints(
            table.expand_to_cells("time", self._source_times[time_mask], is_observed),
            *table.encode_labels(self.schema, is_observed),
        )
        values = table.parsed_values[is_observed]
        if self._has_long_rows:
            return HeldOutSet(self._select_rows(time_mask), points, values)
        # Queries are a long table, so each value takes the covariates of its row.
        _, row_indices = np.nonzero(is_observed)
        covariates = {
            name: column.cells.array[row_indices]
            for name, column in table.covariate_columns.items()
        }
        queries = self.label_points(points).assign(**covariates)
        return HeldOutSet(queries, points, values)

    def label_points(self, points: QueryPoints) -> pd.DataFrame:
        """Decode `points`, which are at the table's `times`, into its time and label columns."""
        table = self.schema.label_cells(np.zeros(len(points.time)), points.row, points.col)
        table[self.schema.time_name] = self.decoded_times[np.searchsorted(self.times, points.time)]
        return table

    def _select_rows(self, time_mask: Array) -> Any:
        table = self._table.filter_by_role("time", time_mask)
        if self._has_long_rows:
            return _RowSubset.from_row_numbers(self._raw_table, table.row_numbers)
        return table


class EventBacktestTable(BacktestTable):
    """An event log. Its times are periods, and its observations are counts, zeros included."""

    def __init__(self, source: Any, options: dict[str, Any]) -> None:
        super().__init__(source, options)
        periods = np.searchsorted(self.times, self._source_times + _PERIOD_START_TOLERANCE, "right")
        # A timestamp outlier before the first period is in no window.
        self._source_times = np.append(np.inf, self.times)[periods]

    def get_fit_options(self, origin: float) -> dict[str, Any]:
        """The periods between the last event and the origin have counts of zero."""
        first_time, last_time = self.decoded_times[[0, np.searchsorted(self.times, origin)]]
        return self._options | {"time_range": (first_time, last_time)}

    def select_batch(self, window: ForecastWindow) -> Any:
        """An update ends at the batch's last event, so it cannot add empty periods after that."""
        return super().select_batch(window) if window.end in self._source_times else None

    def build_held_out_set(self, window: ForecastWindow, known: TableSchema) -> HeldOutSet:
        """A label that is new after the origin has no zeros, since only later events reveal it."""
        counts = self._observations
        is_known = known.row_labels.encode_labels(self.schema.row_labels.index)[counts.row] >= 0
        if not self.schema.has_single_label:
            is_known &= (
                known.col_labels.encode_labels(self.schema.col_labels.index)[counts.col] >= 0
            )
        _, mask = window.split_times(counts.time)
        counts = counts.select_subset(mask & (is_known | (counts.value != 0)))
        return HeldOutSet(self.label_points(counts.points), counts.points, counts.value)


def read_backtest_table(source: Any, options: dict[str, Any]) -> BacktestTable:
    """Read any table that `fit` accepts with `options`."""
    read_options, axis_options, _ = split_keywords(options)
    if isinstance(source, np.ndarray) or axis_options.times is not None:
        entries = read_array_entries(
            source, axis_options.times, read_options, axis_options.symmetric, None
        )
        times = entries.schema.time_scale.parse_argument(axis_options.times, "times", read_options)
        time_indices, _, _ = np.nonzero(~find_missing_entries(source, read_options))
        columns = {"time": times[time_indices], "row": entries.row, "col": entries.col}
        source = pd.DataFrame(columns | {"value": entries.value})
        options = options | {"times": None}
    table_class = BacktestTable if read_options.count_every is None else EventBacktestTable
    return table_class(source, options)


def _get_time_as(time_type: str, period: str | None) -> str | None:
    if time_type == "number":
        return "numbers"
    return period if period in _PERIODS_OF_TIME_AS else None
