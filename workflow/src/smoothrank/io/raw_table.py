"""Unparsed tables and columns, with the source location of every cell for error messages.

Locators outlive the tables that they describe. They must therefore not capture `self` or the
cells, or that memory could not be freed.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import pandas as pd

from smoothrank.utils.arrays import Array
from smoothrank.utils.errors import InputError

# Maps an index to a description of a location in the source, such as "t.csv, line 12".
Locator = Callable[[int], str]
# Takes a boolean mask and a description of the problem; raises InputError if any element is true.
ErrorCallback = Callable[[Array, str], None]
# Maps a column index to the new values of that column, which are indexed by source row number.
CellPatch = Mapping[int, pd.Series]

_MAX_DISPLAYED_CELL_LENGTH = 80
# Empty rows are searched for column by column in this many columns, and then in one block.
_MAX_COLUMNWISE_SCANS = 20


@dataclass(frozen=True)
class SourceColumn:
    """The unparsed cells of one column.

    Attributes
    ----------
    cells
        The cells, in source order.
    name
        The column name to append to a location, or "" if `locator` alone identifies the cell.
    locator
        Maps a positional index into `cells` to its source location.
    """

    cells: pd.Series
    name: str
    locator: Locator

    @classmethod
    def from_argument(cls, values: object, argument_name: str) -> "SourceColumn":
        """Wrap a scalar or a sequence that was passed as the Python argument `argument_name`."""
        if not isinstance(values, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
            values = np.ravel(values if isinstance(values, np.ndarray) else np.array(values, "O"))
        cells = pd.Series(values).reset_index(drop=True).infer_objects()
        is_scalar = len(cells) == 1

        def locate_element(index: int) -> str:
            return argument_name if is_scalar else f"{argument_name}[{index}]"

        return cls(cells, "", locate_element)

    def __len__(self) -> int:
        return len(self.cells)

    def filter_cells(self, mask: Array) -> "SourceColumn":
        """Return the cells where `mask` is true, with their original source locations."""
        cells = self.cells
        selected = pd.Series(cells.array[mask], dtype=cells.dtype, name=cells.name, copy=False)
        return SourceColumn(selected, self.name, self.make_subset_locator(mask))

    def find_cells_without_time(self) -> Array:
        """Return a mask of the time cells that have no digit: units, totals and notes."""
        cells = self.cells
        if cells.dtype.kind != "O" or isinstance(cells.dtype, pd.PeriodDtype):
            return cells.isna().to_numpy()
        return ~cells.astype("str").str.contains(r"\d").to_numpy()

    def make_subset_locator(self, mask: Array) -> Locator:
        """Return a locator for indices into the cells where `mask` is true."""
        locator = self.locator
        return lambda index: locator(int(np.flatnonzero(mask)[index]))

    def locate_first(self, mask: Array) -> str:
        """Return the source location of the first cell where `mask` is true."""
        location = self.locator(int(np.argmax(mask)))
        return f"{location}, column {self.name!r}" if self.name else location

    def format_cell(self, index: int) -> str:
        """Format a cell for a message."""
        cell = self.cells.iloc[index]
        if pd.isna(cell) is True or not str(cell):
            return "a missing value"
        return repr(str(cell)[:_MAX_DISPLAYED_CELL_LENGTH])

    def raise_if_any(self, mask: Array, problem: str) -> None:
        """Raise InputError("<location>: <cell> <problem>") for the first cell in `mask`, if any."""
        if mask.any():
            cell = self.format_cell(int(np.argmax(mask)))
            raise InputError(f"{self.locate_first(mask)}: {cell} {problem}")

    def make_factorized_error_callback(self, codes: Array) -> ErrorCallback:
        """Return a version of `raise_if_any` whose mask is over the column's unique values.

        `codes` gives the index of each cell's unique value, or -1 for a missing cell.
        """

        def raise_if_any(unique_mask: Array, problem: str) -> None:
            if unique_mask.any():
                self.raise_if_any(np.append(unique_mask, False)[codes], problem)

        return raise_if_any


class PatchableFile(Protocol):
    """A source file that can be copied in its original format with only some cells replaced."""

    def supports_suffix(self, suffix: str) -> bool:
        """Return whether an output path with this suffix has the format of this file."""

    def write_patched(self, patch: CellPatch, decimal_separator: str, stream: Any) -> None:
        """Write a copy of the file, with `patch` applied, to a binary stream."""


@dataclass(frozen=True)
class RawTable:
    """A table as a reader returns it, before any cell is parsed.

    Attributes
    ----------
    source_name
        The name of the source in messages.
    column_names
        The names of all columns of the source, including those that were not read.
    frame
        The cells. Its column labels are indices into `column_names`, and its index holds the row
        numbers of the source.
    row_locator
        Maps a row number to its source location.
    is_typed
        False if the file format does not distinguish the integer 7 from the string "7".
    is_semicolon_delimited
        Such files mostly come from locales in which "." is the thousands separator.
    source_file
        The source file, if it can be patched.
    source_frame
        The source DataFrame, if there is one. Its index levels come first in `column_names`.
    """

    source_name: str
    column_names: list[Any]
    frame: pd.DataFrame
    row_locator: Locator
    is_typed: bool = True
    is_semicolon_delimited: bool = False
    source_file: PatchableFile | None = None
    source_frame: pd.DataFrame | None = None

    @property
    def n_index_levels(self) -> int:
        return 0 if self.source_frame is None else self.source_frame.index.nlevels

    def get_column_name(self, column_index: int) -> str:
        return str(self.column_names[column_index]).strip()

    def get_column(self, column_index: int, role: str) -> SourceColumn:
        """Return a column for use in `role`: "time", "row", "col", "value" or "covariate"."""
        row_numbers = self.frame.index
        row_locator = self.row_locator
        name = self.get_column_name(column_index)
        cells = self.frame[column_index].rename(name)
        if role in ("time", "value"):  # Categorical and sparse dtypes only speed up labels.
            cells = to_dense_series(cells)
        return SourceColumn(cells, name, lambda index: row_locator(int(row_numbers[index])))

    def filter_rows(self, mask: Array) -> "RawTable":
        return replace(self, frame=self.frame[mask])

    def to_frame(self) -> pd.DataFrame:
        """Return the table under its original column names."""
        if self.source_frame is not None:
            return self.source_frame.copy(deep=False)
        names = [self.column_names[index] for index in self.frame.columns]
        return self.frame.set_axis(names, axis=1).reset_index(drop=True)

    def to_trimmed_untyped(self) -> "RawTable":
        """Mark the table as untyped, and drop its empty rows and its empty unnamed columns."""
        used_indices = [
            index
            for index in self.frame
            if self.get_column_name(index) or not find_empty_cells(self.frame[index]).all()
        ]
        frame = self.frame[used_indices]
        is_empty = _find_empty_rows(frame)
        return replace(self, frame=frame[~is_empty] if is_empty.any() else frame, is_typed=False)


def has_string_dtype(cells: pd.Series) -> bool:
    """Return whether `cells` has a dedicated string dtype, as opposed to `object`."""
    return cells.dtype != object and pd.api.types.is_string_dtype(cells.dtype)


def find_empty_cells(cells: pd.Series) -> Array:
    """Return a mask of the cells that are null, empty or only whitespace."""
    text = cells.astype("str")
    return (text.isna() | (text == "") | text.str.isspace()).to_numpy()


def to_dense_series(cells: pd.Series) -> pd.Series:
    """Convert a categorical or sparse Series to the dtype of its values."""
    if isinstance(cells.dtype, pd.CategoricalDtype | pd.SparseDtype):
        return pd.Series(np.asarray(cells), cells.index).infer_objects()
    return cells


def _find_empty_rows(frame: pd.DataFrame) -> Array:
    """Return a mask of the rows whose cells are all empty. Each pass tests only the candidates."""
    is_empty = np.ones(len(frame), bool)
    for column_index in frame.columns[:_MAX_COLUMNWISE_SCANS]:
        cells = frame[column_index]
        is_empty[is_empty] = find_empty_cells(cells if is_empty.all() else cells[is_empty])
    if len(frame.columns) > _MAX_COLUMNWISE_SCANS and is_empty.any():
        candidates = frame[is_empty].to_numpy(object)
        is_empty_cell = find_empty_cells(pd.Series(candidates.ravel())).reshape(candidates.shape)
        is_empty[is_empty] = is_empty_cell.all(axis=1)
    return is_empty
