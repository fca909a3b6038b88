"""One representation of long and wide tables: a grid of values, indexed by times and labels."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from smoothrank.io.labels import FactorizedColumn
from smoothrank.io.limits import check_row_count
from smoothrank.io.options import ReadOptions
from smoothrank.io.parsing.complex_numbers import parse_values
from smoothrank.io.parsing.flags import is_eurostat_header, strip_flags
from smoothrank.io.parsing.numbers import DecimalFormat
from smoothrank.io.raw_table import RawTable, SourceColumn, to_dense_series
from smoothrank.io.schema import TableSchema
from smoothrank.utils.arrays import Array


@dataclass(frozen=True)
class MappedTable:
    """A table whose cells are assigned to the roles "time", "row", "col" and "value".

    The values form a grid of shape (n_value_columns, n_rows), and so does every `cell_mask`. A long
    table has one value column and no header dimension.

    Attributes
    ----------
    source_name
        The name of the source in messages.
    id_columns
        The roles that are stored in columns, with one cell per row.
    header_dimensions
        The roles that are stored in the header, with one cell per value column.
    value_cells
        The unparsed values, one value column after another.
    row_numbers
        The source row number of each row.
    value_column_indices
        The source column index of each value column; [-1] if there is none.
    is_typed
        Whether the source distinguishes integers from text.
    decimal_format
        What is known about the decimal separator.
    expects_missing_values
        Whether rows with a missing value are skipped without a warning, as they are for `fill`.
    parsed_values
        The grid of numbers, or None until `with_parsed_values` has been called.
    inferred_decimal_separator
        The separator that parsing the values specified or inferred, if any.
    covariate_columns
        The covariates by name, with one cell per row.
    """

    source_name: str
    id_columns: dict[str, SourceColumn]
    header_dimensions: dict[str, SourceColumn]
    value_cells: SourceColumn
    row_numbers: pd.Index
    value_column_indices: Array
    is_typed: bool
    decimal_format: DecimalFormat
    expects_missing_values: bool = False
    parsed_values: Any = None
    inferred_decimal_separator: str | None = None
    covariate_columns: dict[str, SourceColumn] = field(default_factory=dict)
    _factorization_cache: dict[str, FactorizedColumn] = field(default_factory=dict)

    @classmethod
    def from_raw_table(
        cls,
        raw_table: RawTable,
        options: ReadOptions,
        id_indices: dict[str, int],
        value_indices: list[int],
        header_dimensions: dict[str, SourceColumn] | None = None,
    ) -> "MappedTable":
        """Select columns by index. Without `value_indices`, each row is an event of value 1."""
        id_columns = {role: raw_table.get_column(index, role) for role, index in id_indices.items()}
        if header_dimensions:
            value_cells = _stack_value_columns(raw_table, value_indices)
        elif value_indices:
            value_cells = raw_table.get_column(value_indices[0], "value")
        else:
            ones = pd.Series(np.ones(len(raw_table.frame)), name="count")
            value_cells = SourceColumn(ones, "", id_columns["time"].locator)
        if value_cells.cells.dtype.kind == "O" and is_eurostat_header(raw_table.column_names):
            text = strip_flags(value_cells.cells.astype("str"), is_eurostat=True)
            value_cells = replace(value_cells, cells=text)
        numeric_columns = [value_cells]
        if "time" in id_columns:
            numeric_columns.append(id_columns["time"])
        return cls(
            source_name=raw_table.source_name,
            id_columns=id_columns,
            header_dimensions=header_dimensions or {},
            value_cells=value_cells,
            row_numbers=raw_table.frame.index,
            value_column_indices=np.array(value_indices or [-1]),
            is_typed=raw_table.is_typed,
            decimal_format=DecimalFormat.from_table(raw_table, numeric_columns, options.decimal),
        )

    @property
    def is_wide(self) -> bool:
        return bool(self.header_dimensions)

    @property
    def columns_by_role(self) -> dict[str, SourceColumn]:
        """The cells of "time", "row" and, if there is one, "col"."""
        return self.id_columns | self.header_dimensions

    @property
    def time_column(self) -> SourceColumn:
        return self.columns_by_role["time"]

    def factorize_labels(self, role: str) -> FactorizedColumn:
        """Return the cached factorization of the labels of `role`, which is "row" or "col"."""
        if role not in self._factorization_cache:
            cells = self.columns_by_role[role].cells
            self._factorization_cache[role] = FactorizedColumn.from_series(cells)
        return self._factorization_cache[role]

    def with_parsed_values(self, options: ReadOptions) -> "MappedTable":
        numbers, separator = parse_values(self.value_cells, self.decimal_format, options.na_values)
        return replace(
            self,
            parsed_values=numbers.reshape(len(self.value_column_indices), -1),
            inferred_decimal_separator=separator,
        )

    def filter_rows(self, mask: Array) -> "MappedTable":
        """Return the rows where `mask` is true."""
        if mask.all():
            return self
        values = self.parsed_values
        return replace(
            self,
            id_columns=_filter_columns(self.id_columns, mask),
            covariate_columns=_filter_columns(self.covariate_columns, mask),
            value_cells=self.value_cells.filter_cells(
                np.tile(mask, len(self.value_column_indices))
            ),
            row_numbers=self.row_numbers[mask],
            parsed_values=None if values is None else values.compress(mask, axis=1),
            _factorization_cache={},
        )

    def filter_value_columns(self, mask: Array) -> "MappedTable":
        """Return the value columns where `mask` is true."""
        if mask.all():
            return self
        values = self.parsed_values
        return replace(
            self,
            header_dimensions=_filter_columns(self.header_dimensions, mask),
            value_cells=self.value_cells.filter_cells(mask.repeat(len(self.row_numbers))),
            value_column_indices=self.value_column_indices[mask],
            parsed_values=None if values is None else values.compress(mask, axis=0),
            _factorization_cache={},
        )

    def filter_by_role(self, role: str, mask: Array) -> "MappedTable":
        """Filter the rows or the value columns, whichever the cells of `role` correspond to."""
        if role in self.header_dimensions:
            return self.filter_value_columns(mask)
        return self.filter_rows(mask)

    def encode_labels(self, schema: TableSchema, cell_mask: Array) -> tuple[Array, Array]:
        """Return the row and column codes of the values in `cell_mask`; -1 for an unknown label."""
        row_codes = schema.row_labels.encode_column(self.factorize_labels("row"))
        row = self.expand_to_cells("row", row_codes, cell_mask)
        if schema.has_single_label:
            return row, np.zeros_like(row)
        col_codes = schema.col_labels.encode_column(self.factorize_labels("col"))
        return row, self.expand_to_cells("col", col_codes, cell_mask)

    def expand_to_cells(self, role: str, items: Array, cell_mask: Array) -> Array:
        """Broadcast `items`, one per cell of `role`, to one per value in `cell_mask`."""
        if not self.is_wide and cell_mask.all():
            return items
        aligned = items[:, None] if role in self.header_dimensions else items[None, :]
        return np.broadcast_to(aligned, cell_mask.shape)[cell_mask]


def _filter_columns(columns: dict[str, SourceColumn], mask: Array) -> dict[str, SourceColumn]:
    return {role: column.filter_cells(mask) for role, column in columns.items()}


def _stack_value_columns(raw_table: RawTable, column_indices: list[int]) -> SourceColumn:
    """Concatenate the value columns of a wide table into one."""
    row_numbers = raw_table.frame.index
    row_locator = raw_table.row_locator
    column_names = [raw_table.get_column_name(index) for index in column_indices]
    check_row_count(len(row_numbers) * len(column_indices), f"{raw_table.source_name} in long form")
    frame = raw_table.frame[column_indices]
    if all(isinstance(dtype, np.dtype) and dtype.kind in "iufb" for dtype in frame.dtypes):
        cells = pd.Series(frame.to_numpy(np.float64).ravel("F"), copy=False)
    else:
        columns = [to_dense_series(column) for _, column in frame.items()]
        cells = pd.concat(columns, ignore_index=True).rename(None)

    def locate_cell(index: int) -> str:
        column, row = divmod(index, len(row_numbers))
        return f"{row_locator(int(row_numbers[row]))}, column {column_names[column]!r}"

    return SourceColumn(cells, "", locate_cell)
