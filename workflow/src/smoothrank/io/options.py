"""User options that describe how a table is read."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, Literal

from smoothrank.io.suffixes import DELIMITER_BY_SUFFIX, PARQUET_SUFFIXES, WORKBOOK_SUFFIXES
from smoothrank.utils.errors import InputError
from smoothrank.utils.option_fields import list_options, make_option_field


@dataclass(frozen=True)
class ReadOptions:
    """The column names, table format and cell formats of a source.

    Each field is described by its help text, and None means the default or automatic detection.
    `col=False` declares a table with a single label column.

    Raises
    ------
    InputError
        If a value is not among its field's choices, or `wide` is combined with `value` or
        `count_every`.
    """

    time: str | None = make_option_field(None, "The column of times.", "COLUMN")
    row: str | None = make_option_field(None, "The column of row labels.", "COLUMN")
    col: str | Literal[False] | None = make_option_field(
        None, "The column of column labels.", "COLUMN"
    )
    value: str | None = make_option_field(None, "The column of values.", "COLUMN")
    wide: bool | None = make_option_field(None, "The table has one column per series or per time.")
    count_every: str | float | None = make_option_field(
        None, "Each row is an event: count events per period, such as 1h.", "PERIOD"
    )
    missing: Sequence[str | float] | str | float | None = make_option_field(
        None, "Additional missing-value markers, such as -999.", "MARKER"
    )
    header: bool = make_option_field(True, "Without a header, the columns are named 1, 2, 3, ...")
    time_as: str | None = make_option_field(
        None,
        "How to parse ambiguous times, such as 202012, 2010-11 and 2020T1.",
        choices=("numbers", "years", "thirds", "quarters", "months", "weeks"),
    )
    date_order: str | None = make_option_field(
        None, "The order of day and month in dates such as 01/02/2024.", choices=("dmy", "mdy")
    )
    decimal: str | None = make_option_field(
        None, "The decimal separator, for numbers such as 1,234.", choices=(".", ",")
    )
    sheet: str | None = make_option_field(None, "The Excel sheet to read.", "NAME")
    encoding: str | None = make_option_field(None, "A text file's encoding, if not UTF-8.", "NAME")
    timezone: str | None = make_option_field(
        None, "The time zone of times without a UTC offset.", "ZONE"
    )

    def __post_init__(self) -> None:
        for option in _CHOICE_OPTIONS:
            value = getattr(self, option.name)
            if value not in (None, *option.choices):
                choices = " or ".join(format_option(option.name, name) for name in option.choices)
                raise InputError(f"{option.name} cannot be {value!r}. Pass {choices}.")
        for name, allowed_values in (("wide", (None, True, False)), ("header", (True, False))):
            value = getattr(self, name)
            if not any(value is allowed for allowed in allowed_values):
                raise InputError(f"{name} must be true or false, not {value!r}.")
        if self.wide and (self.value is not None or self.count_every is not None):
            conflicting_option = "count_every" if self.value is None else "value"
            raise InputError(
                "A wide table has its values in many columns, and no events to count. Omit "
                f"{format_flag('wide')}, or {conflicting_option}."
            )

    @property
    def na_values(self) -> tuple[str, ...]:
        """The markers in `missing`, as strings."""
        if self.missing is None:
            return ()
        if isinstance(self.missing, Iterable) and not isinstance(self.missing, str):
            return tuple(map(str, self.missing))
        return (str(self.missing),)


@dataclass(frozen=True)
class AxisOptions:
    """Options for the label axes and the time axis. Each field is described by its help text."""

    symmetric: bool = make_option_field(False, "Treat (i, j) and (j, i) as one cell.")
    time_range: Sequence[Any] | None = make_option_field(
        None, "The function's first and last time, if not the observed ones.", "FIRST LAST"
    )
    times: Any = make_option_field(None, "The times of an array's matrices.")


@dataclass(frozen=True)
class CovariateOptions:
    """What the user knows besides the values. Each field is described by its help text."""

    covariates: Sequence[str] | str | Any | None = make_option_field(
        None,
        "Numeric or categorical columns that explain the values; or a table of them, keyed by "
        "time, by labels or by both.",
        "COLUMN|TABLE",
    )
    holidays: Sequence[Any] | str | Any | None = make_option_field(
        None, "A country such as US or DE-BY; or dates, or a table of them.", "COUNTRY|DATE|TABLE"
    )

    @property
    def column_names(self) -> tuple[str, ...]:
        """The covariates that are columns of the table of values."""
        names = self.covariates
        if names is None or find_table_source(names) is not None:
            return ()
        if isinstance(names, str) or not isinstance(names, Iterable):
            return (str(names),)
        return tuple(map(str, names))

    @property
    def is_used(self) -> bool:
        has_table = find_table_source(self.covariates) is not None
        return bool(self.column_names) or has_table or self.holidays is not None


def find_table_source(argument: Any) -> Any:
    """Return the table or the table's path that `argument` is, or None if it lists items."""
    if isinstance(argument, list | tuple) and len(argument) == 1:
        (argument,) = argument
    if isinstance(argument, str):
        suffixes = {*DELIMITER_BY_SUFFIX, *PARQUET_SUFFIXES, *WORKBOOK_SUFFIXES} - {""}
        return argument if suffixes.intersection(PurePath(argument.lower()).suffixes) else None
    is_table = hasattr(argument, "columns") or hasattr(argument, "iloc") or type(argument) is dict
    return argument if is_table or isinstance(argument, os.PathLike) else None


_CHOICE_OPTIONS = [option for option in list_options(ReadOptions) if option.choices]
DEFAULT_READ_OPTIONS = ReadOptions()
# The column names of Nixtla's forecasting libraries.
NIXTLA_NAMES = {"time": "ds", "row": "unique_id", "value": "y"}
# These do not apply to queries, which are a long table without values.
NON_QUERY_OPTIONS = ("value", "wide", "count_every", "missing")


def format_option(name: str, value: str) -> str:
    """Format an option in command-line and in Python syntax: `--sheet a (sheet="a")`."""
    return f'--{name.replace("_", "-")} {value} ({name}="{value}")'


def format_flag(name: str, enabled: bool = True) -> str:
    """Format a boolean option in command-line and in Python syntax: `--no-col (col=False)`."""
    prefix = "--" if enabled else "--no-"
    return f"{prefix}{name} ({name}={enabled})"
