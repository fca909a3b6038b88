"""Reading of the option `holidays`: a country, a list of dates, or a table of dates."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from smoothrank.core.covariates import CALENDAR_YEAR_MARGIN, CalendarEvent
from smoothrank.io.formats.column_inference import classify_time_column
from smoothrank.io.options import ReadOptions, find_table_source
from smoothrank.io.parsing.numbers import DecimalFormat
from smoothrank.io.parsing.times import parse_times
from smoothrank.io.raw_table import SourceColumn
from smoothrank.io.readers.dispatch import read_source
from smoothrank.io.readers.header import ColumnSelector
from smoothrank.io.time_scale import TimeScale
from smoothrank.utils.errors import InputError

_REGION_PATTERN = re.compile(r"[A-Za-z][^\d-]*(-\w+)?")
_UNNAMED_HOLIDAY = "holiday"


def read_holidays(source: Any, scale: TimeScale, options: ReadOptions) -> tuple[CalendarEvent, ...]:
    """Return one event for each holiday's name.

    Raises
    ------
    InputError
        If the table's times are not dates, the country is unknown, or a date is invalid.
    """
    if scale.time_type != "date":
        raise InputError("holidays needs a table whose times are dates.")
    table = find_table_source(source)
    if table is not None and not isinstance(table, pd.Series | dict):
        dates, names = _read_holiday_table(table, options)
    else:
        is_scalar = isinstance(source, str) or not isinstance(source, Iterable)
        items = [source] if is_scalar else list(source)
        if len(items) == 1 and _REGION_PATTERN.fullmatch(str(items[0])):
            calendar = _look_up_region(str(items[0]), scale)
            items, names = list(calendar), list(calendar.values())
        else:
            names = [_UNNAMED_HOLIDAY] * len(items)
        dates = SourceColumn.from_argument(items, "holidays")
    if not len(dates):
        return ()
    times = parse_times(dates, options, DecimalFormat(), expected_type="date")
    dates.raise_if_any(pd.isna(times.values) | (times.time_type != "date"), "is not a date.")
    timestamps = pd.DatetimeIndex(times.values)
    if times.is_tz_aware:
        timezone = times.timezone or times.utc_offset or scale.display_timezone or "UTC"
        timestamps = timestamps.tz_localize("UTC").tz_convert(timezone).tz_localize(None)
    days = pd.Series(timestamps.to_numpy().astype("M8[D]").astype(np.int64))
    return tuple(
        CalendarEvent(str(name), np.unique(group)) for name, group in days.groupby(np.array(names))
    )


def _look_up_region(region: str, scale: TimeScale) -> dict[Any, str]:
    """List the public holidays of a country such as "US", or of a subdivision such as "DE-BY"."""
    import holidays  # A slow import that most fits do not need.

    country, _, subdivision = region.upper().partition("-")
    first, last = scale.from_normalized([0, 1]).year
    try:
        calendar = holidays.country_holidays(
            country,
            subdiv=subdivision or None,
            years=range(first - 1, last + CALENDAR_YEAR_MARGIN + 1),
            # Otherwise, the names follow the machine's locale.
            language="en_US",
        )
    except NotImplementedError:
        raise InputError(
            f"holidays has no calendar {region!r}. Give an ISO 3166 code, such as US or DE-BY, or "
            "dates."
        ) from None
    return dict(calendar)


def _read_holiday_table(source: Any, options: ReadOptions) -> tuple[SourceColumn, list[str]]:
    """Read the first column of dates, and the names in the first other column of text."""
    raw_table = read_source(source, ColumnSelector({}, lambda names, source_name: None), options)
    frame = raw_table.frame
    date_indices = [index for index in frame if classify_time_column(frame[index]) == "date"]
    if not date_indices:
        raise InputError(f"The holidays in {raw_table.source_name} have no column of dates.")
    name_indices = [
        index
        for index in frame
        if frame[index].dtype.kind == "O" and classify_time_column(frame[index]) is None
    ]
    dates = raw_table.get_column(date_indices[0], "time")
    if not name_indices:
        return dates, [_UNNAMED_HOLIDAY] * len(dates)
    names = frame[name_indices[0]].astype("str").fillna("").str.strip()
    return dates, names.replace("", _UNNAMED_HOLIDAY).tolist()
