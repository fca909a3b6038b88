"""Matching of column names to roles, and detection of the header among a table's first rows.

A role is what a column is used as: "time", "row", "col" or "value".
"""

import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NoReturn

from smoothrank.io.limits import check_column_count
from smoothrank.io.messages import (
    join_truncated,
    make_duplicate_column_error,
    make_empty_table_error,
    make_missing_header_error,
)
from smoothrank.io.options import format_flag, format_option
from smoothrank.io.parsing.split_times import is_time_name
from smoothrank.io.parsing.times import classify_time_cell
from smoothrank.utils.errors import InputError

# Maps each role to the names that its column may have, in order of preference.
ColumnAliases = Mapping[str, Sequence[str]]

HEADER_SEARCH_ROWS = 100

_MAX_DISPLAYED_NAMES = 20
_MAX_DISPLAYED_NAME_LENGTH = 40
_MIN_HEADER_FILL_RATIO = 0.8  # Non-empty cells of a header, relative to the fullest row.
_MAX_TIME_COLUMN_POSITION = 3  # Leading columns in which the data rows' dates are searched for.


@dataclass(frozen=True)
class ColumnSelector:
    """Tells a reader which columns are needed.

    Attributes
    ----------
    aliases
        The names to look for, by role.
    select_columns
        Takes the column names and the source name. Returns the indices of the columns that will
        be used, or None if that depends on the cells. It raises InputError for an unusable
        header, before any row is read.
    read_all_columns
        Whether the other columns must be read too, because they are passed through to the output.
    """

    aliases: ColumnAliases
    select_columns: Callable[[Sequence[object], str], list[int] | None]
    read_all_columns: bool = False

    def get_column_indices(self, column_names: Sequence[object], source_name: str) -> list[int]:
        """Return the indices of the columns that may be used, in ascending order."""
        check_column_count(len(column_names), source_name)
        indices = self.select_columns(column_names, source_name)
        return list(range(len(column_names))) if indices is None else sorted(indices)


def make_default_column_names(count: int) -> list[str]:
    """Return "1", "2", ..., the column names of a table without a header."""
    return [str(index + 1) for index in range(count)]


def count_matched_roles(cells: Sequence[object], aliases: ColumnAliases) -> int:
    """Count the roles that a candidate header names.

    Data can match by chance, so numeric cells are ignored, and a single match counts as none.
    """
    keys = {key for key in map(_normalize_name, cells) if not key.isdigit()}
    count = sum(not keys.isdisjoint(map(_normalize_name, names)) for names in aliases.values())
    return count if count > 1 else 0


def infer_header_row(rows: Sequence[Sequence[object]], aliases: ColumnAliases) -> int:
    """Return the index of the header among `rows`, none of which names two roles.

    It is the first nearly full row, because titles are short. A logger's metadata is not short, so
    a row that names the column of times takes precedence, and then one below all that are wider
    than the data.
    """
    filled = [[index for index, cell in enumerate(row) if str(cell).strip()] for row in rows]
    # The first cell always counts as filled, because the corner of a wide table may be empty.
    fill_counts = [
        len({0, *indices}) * bool(row) for row, indices in zip(rows, filled, strict=True)
    ]
    threshold = _MIN_HEADER_FILL_RATIO * max(fill_counts)
    is_full = [count >= threshold for count in fill_counts]
    time_index, data_indices = _find_timed_rows(rows)
    if not data_indices:
        return is_full.index(True)
    field_count = max(len(rows[index]) for index in data_indices)
    min_fill_count = _MIN_HEADER_FILL_RATIO * max(fill_counts[index] for index in data_indices)
    candidates = [
        index
        for index in range(data_indices[0])
        if filled[index] and fill_counts[index] >= min_fill_count
    ]
    too_wide = (index for index in candidates if filled[index][-1] >= field_count)
    last_too_wide = max(too_wide, default=-1)

    def score_row(index: int) -> tuple[bool, bool, bool]:
        names = [_normalize_name(rows[index][column]) for column in filled[index]]
        time_cell = rows[index][time_index : time_index + 1]
        names_times = any(map(is_time_name, time_cell)) or find_matching_columns(
            time_cell, aliases.get("time", ())
        )
        # Units repeat, and a property such as "Date,2024-01-31" holds a date.
        has_names = len(set(names)) == len(names) and not _find_date_cells(rows[index])
        return bool(names_times and has_names), index > last_too_wide, is_full[index]

    return max(candidates, key=score_row, default=is_full.index(True))


def _find_timed_rows(rows: Sequence[Sequence[object]]) -> tuple[int, list[int]]:
    """Return the leading column with the most dates, or else the first, and its rows of times."""
    counts = Counter(index for row in rows for index in _find_date_cells(row))
    time_index = next((index for index, count in counts.most_common(1) if count > 2), 0)
    timed = [
        index
        for index, row in enumerate(rows)
        if any(map(classify_time_cell, row[time_index : time_index + 1]))
    ]
    # The data start at two consecutive times, since a header of dates or a property stands alone.
    starts = (position for position, pair in enumerate(pairwise(timed)) if pair[1] == pair[0] + 1)
    return time_index, timed[next(starts, len(timed)) :]


def _find_date_cells(row: Sequence[object]) -> list[int]:
    leading_cells = enumerate(row[:_MAX_TIME_COLUMN_POSITION])
    return [index for index, cell in leading_cells if classify_time_cell(cell) == "date"]


def match_columns(
    column_names: Sequence[object], aliases: ColumnAliases, source_name: str
) -> dict[str, int]:
    """Return the column index of each role that is present.

    Raises
    ------
    InputError
        If several columns match one role, or one column matches several roles.
    """
    role_by_index: dict[int, str] = {}
    for role, names in aliases.items():
        matches = find_matching_columns(column_names, names)
        if not matches:
            continue
        index = matches[0]
        column_name = str(column_names[index])
        if len(matches) > 1:
            raise make_duplicate_column_error(source_name, column_name)
        if index in role_by_index:
            other_role = role_by_index[index]
            raise InputError(
                f"{source_name}: column {column_name!r} cannot be both {other_role} and {role}. "
                f"Name another with {format_option(other_role, 'NAME')} or "
                f"{format_option(role, 'NAME')}."
            )
        role_by_index[index] = role
    return {role: index for index, role in role_by_index.items()}


def find_unused_columns(
    column_names: Sequence[object], role_indices: Mapping[str, int]
) -> list[int]:
    """Return the indices of the columns without a role, except unnamed ones such as an index."""
    return [
        index
        for index, name in enumerate(column_names)
        if str(name).strip() and index not in role_indices.values()
    ]


def find_named_columns(column_names: Sequence[object], names: Sequence[str]) -> dict[str, int]:
    """Return the index of the first column for each of `names` that occurs."""
    matches = {name: find_matching_columns(column_names, [name]) for name in names}
    return {name: indices[0] for name, indices in matches.items() if indices}


def hide_columns(column_names: Sequence[object], indices: Collection[int]) -> list[object]:
    """Make the columns at `indices` unnamed, and so unused."""
    return ["" if index in indices else name for index, name in enumerate(column_names)]


def find_required_columns(
    column_names: Sequence[object], aliases: ColumnAliases, source_name: str
) -> dict[str, int]:
    """Return the column index of every role; raise InputError if one is missing."""
    if not all(find_matching_columns(column_names, names) for names in aliases.values()):
        raise_missing_columns(column_names, aliases, source_name)
    return match_columns(column_names, aliases, source_name)


def raise_missing_columns(
    column_names: Sequence[object], aliases: ColumnAliases, source_name: str, hint: str = ""
) -> NoReturn:
    """Raise InputError for a header that lacks a role, with the most likely cause."""
    present_names = [
        repr(str(name).strip()[:_MAX_DISPLAYED_NAME_LENGTH])
        for name in column_names
        if _normalize_name(name)
    ]
    if not present_names:
        raise make_empty_table_error(source_name, aliases)
    if _is_data_row(column_names, aliases):
        example = " ".join(f"--{role} {number}" for number, role in enumerate(aliases, 1))
        raise make_missing_header_error(
            source_name,
            f"and name the columns by position, as in {example}. "
            f"If it is the header of a wide table, pass {format_flag('wide')}.",
        )
    missing_roles = [
        role for role, names in aliases.items() if not find_matching_columns(column_names, names)
    ]
    missing_names = " or ".join(repr(aliases[role][0]) for role in missing_roles)
    role_options = ", ".join(format_option(role, "NAME") for role in missing_roles)
    raise InputError(
        f"{source_name} has no column {missing_names}. "
        f"Its columns are {join_truncated(present_names, _MAX_DISPLAYED_NAMES)}. "
        f"Specify which to use with {role_options}.{hint}"
    )


def _is_data_row(column_names: Sequence[object], aliases: ColumnAliases) -> bool:
    """Return whether a presumed header has a date or several numbers, and names no role."""
    classes = [classify_time_cell(name) for name in column_names if isinstance(name, str)]
    has_data = "date" in classes or sum(time_class is not None for time_class in classes) > 1
    return (
        has_data
        and not count_matched_roles(column_names, aliases)
        and list(column_names) != make_default_column_names(len(column_names))
    )


def find_matching_columns(column_names: Sequence[object], names: Sequence[str]) -> list[int]:
    """Return the columns for the first of `names` that occurs, preferring an exact match."""
    for name in names:
        for make_key in (str, _normalize_name):
            key = make_key(name)
            matches = [index for index, other in enumerate(column_names) if make_key(other) == key]
            if matches:
                return matches
    return []


def _normalize_name(name: object) -> str:
    # Our own output escapes formulas with a leading apostrophe; NumPy starts a header with "#".
    return " ".join(unicodedata.normalize("NFC", str(name)).lstrip("'#").casefold().split())
