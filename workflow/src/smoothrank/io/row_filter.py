"""Removal of the rows that lack a label, a time or a value, with one warning for all of them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from smoothrank.io.formats.blank_labels import find_blank_sublabels
from smoothrank.io.formats.mapped_table import MappedTable
from smoothrank.io.options import ReadOptions, format_option
from smoothrank.io.parsing.times import ParsedTimes, parse_times
from smoothrank.io.schema import TableSchema
from smoothrank.io.timestamp_outliers import flag_timestamp_outliers
from smoothrank.utils.arrays import Array
from smoothrank.utils.errors import InputError, emit_data_warning


class _SkippedRows(NamedTuple):
    """The rows that were dropped for a missing cell in one role."""

    n_rows: int
    first_location: str


class RowFilter:
    """Parses a table step by step, and replaces `table` by the rows that remain after each step.

    It should hold the only reference to the table, so that the unfiltered columns are freed.
    `fitted_schema` is that of the model that the table will update, if any.
    """

    def __init__(self, table: MappedTable, fitted_schema: TableSchema | None = None) -> None:
        self.table = table
        self._fitted_schema = fitted_schema
        self._skipped: list[_SkippedRows] = []

    def parse_labeled_rows(self, options: ReadOptions) -> Array:
        """Drop the rows without a label, parse the values, and return a mask of the missing ones.

        Labels are checked first, because notes, units and totals have none, and might not parse.
        """
        for role in ("row", "col"):
            if role in self.table.columns_by_role:
                self._drop_missing(role, self._find_missing_labels(role))
        if self.table.is_wide and "time" in self.table.id_columns:
            self._drop_missing("time", self.table.time_column.find_cells_without_time())
        self.table = self.table.with_parsed_values(options)
        return np.isnan(self.table.parsed_values)

    def parse_complete_rows(
        self, options: ReadOptions, *, keep_timestamp_outliers: bool
    ) -> ParsedTimes:
        """Drop incomplete rows and timestamp outliers, and return the times of the other rows.

        Raises
        ------
        InputError
            If a cell cannot be parsed, or no complete row remains.
        """
        self._drop_missing_values(self.parse_labeled_rows(options))
        times = parse_times(self.table.time_column, options, self.table.decimal_format)
        is_missing = pd.isna(times.values)
        if is_missing.any():
            self._drop_missing("time", is_missing)
            times = replace(times, values=times.values[~is_missing])
        if self._skipped:
            emit_data_warning(f"Skipped {self._describe_skipped_rows()}.")
        if keep_timestamp_outliers:
            return times
        is_outlier = flag_timestamp_outliers(times.values, self.table.time_column)
        if is_outlier.any():
            self.table = self.table.filter_by_role("time", ~is_outlier)
            times = replace(times, values=times.values[~is_outlier])
        return times

    def _find_missing_labels(self, role: str) -> Array:
        """Return a mask of the blank cells of `role`, except where a blank is a sublabel."""
        is_blank = self.table.factorize_labels(role).find_missing_cells()
        if not is_blank.any():
            return is_blank
        schema = self._fitted_schema
        is_known = schema is not None and "" in getattr(schema, f"{role}_labels").names
        return is_blank & ~find_blank_sublabels(self.table, role, is_known_label=is_known)

    def _drop_missing_values(self, is_missing: Array) -> None:
        """Drop the rows and the value columns that have no value, given a mask over the grid."""
        if not (self.table.is_wide or self.table.expects_missing_values):
            self._drop_missing("value", is_missing[0])
        elif is_missing.all():
            raise InputError(f"{self.table.source_name} has no value: all its cells are missing.")
        else:  # Missing values are expected here, so they are not reported.
            self.table = self.table.filter_rows(np.asarray(~is_missing.all(axis=0)))
            self.table = self.table.filter_value_columns(np.asarray(~is_missing.all(axis=1)))

    def _drop_missing(self, role: str, is_missing: Array) -> None:
        """Drop and record the rows, or value columns, whose cell of `role` is missing."""
        if not is_missing.any():
            return
        table = self.table
        column = table.value_cells if role == "value" else table.columns_by_role[role]
        self._skipped.append(_SkippedRows(int(is_missing.sum()), column.locate_first(is_missing)))
        if is_missing.all():
            raise InputError(
                f"{table.source_name} has no complete row: it has {self._describe_skipped_rows()}. "
                f"Fill them in, or name another column with {format_option(role, 'NAME')}."
            )
        self.table = table.filter_by_role(role, ~is_missing)

    def _describe_skipped_rows(self) -> str:
        total = sum(skipped.n_rows for skipped in self._skipped)
        cause = "no time or no label" if self.table.is_wide else "a blank cell"
        if total == 1:
            return f"1 row with {cause} ({self._skipped[0].first_location})"
        details = "; ".join(
            f"{skipped.n_rows:,} starting at {skipped.first_location}" for skipped in self._skipped
        )
        return f"{total:,} rows with {cause} ({details})"
