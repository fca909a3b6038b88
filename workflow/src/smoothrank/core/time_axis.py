"""Normalized time, in which the fitted range is [0, 1], and its relation to the calendar."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from smoothrank.utils.arrays import Array

# Normalized time, or local days or months since 1970. "days of month" gives every month 31 days, of
# which the 31st is its last. Model files store these names.
TimeBasis = Literal["unit", "days", "months", "days of month"]
MAX_DAYS_PER_MONTH = 31

# A bound on the rounding error of a normalized time, also after many updates of a model.
NORMALIZED_TIME_ERROR = 1e-14
# Normalized times that differ by less than this are equal.
TIME_TOLERANCE = 1e-9

_ORIGIN_RELATIVE_ERROR = 2.0**-53
_MICROSECONDS_PER_DAY = 86_400e6
_DAY_TOLERANCE = 1e-6
# Dates are clipped to about 2,700 years on either side of 1970.
_MAX_ABS_DAYS = 1e6
# Two encodings of one table differ in their times' rounding errors. Quantizing the grid's step to
# this resolution gives both the same.
_STEP_RESOLUTION = 2.0**-40
# Intervals within this relative distance of their lower quartile count as one step. Months differ
# in length by about a tenth.
_SINGLE_STEP_TOLERANCE = 0.12
# A grid is regular if over this fraction of its intervals are multiples of the step, to within
# this many steps.
_MIN_REGULAR_FRACTION = 0.9
_MULTIPLE_TOLERANCE = 0.1


@dataclass(frozen=True)
class TimeAxis:
    """Maps normalized time t to `origin` + t · `span`.

    The result is in days since 1970 if `has_dates`, and otherwise in the table's unit. With a
    `timezone`, days are counted in UTC and the calendar is that zone's.
    """

    origin: float = 0.0
    span: float = 1.0
    has_dates: bool = False
    timezone: str | None = None

    def convert_time(self, time_basis: TimeBasis, time: Array) -> Array:
        """Convert normalized times to fractional times in `time_basis`."""
        if time_basis == "unit":
            return time
        days = np.clip(self.origin + self.span * time, -_MAX_ABS_DAYS, _MAX_ABS_DAYS)
        if self.timezone:
            days = _convert_to_local_days(days, self.timezone)
        if time_basis == "days":
            return days
        month, day, n_days = _split_days_by_month(days)
        if time_basis == "months":
            return month + day / n_days
        is_last_day = day + _DAY_TOLERANCE >= n_days - 1
        return MAX_DAYS_PER_MONTH * month + day + is_last_day * (MAX_DAYS_PER_MONTH - n_days)

    def convert_to_ticks(self, time: Array) -> Array:
        """Convert normalized dates to microseconds since 1970 in UTC, without rounding error."""
        origin = self.origin * _MICROSECONDS_PER_DAY
        span = self.span * _MICROSECONDS_PER_DAY
        max_offset = (_MAX_ABS_DAYS + abs(self.origin)) * _MICROSECONDS_PER_DAY
        offsets = np.clip(time * span, -max_offset, max_offset)
        origin_ticks = round_to_ticks(np.array(origin), abs(origin) * _ORIGIN_RELATIVE_ERROR)
        return origin_ticks + round_to_ticks(offsets, span * NORMALIZED_TIME_ERROR)


@dataclass(frozen=True)
class TimeGrid:
    """A table's distinct `times` and their typical `step`.

    It `is_regular` if nearly all intervals between the times are multiples of the step.
    """

    times: Array
    step: float
    is_regular: bool

    @classmethod
    def from_times(cls, time: Array) -> "TimeGrid":
        """Infer the grid. The step of an irregular one is the median interval."""
        times = np.unique(time)
        if len(times) < 2:
            return cls(times, step=1.0, is_regular=True)
        intervals = np.diff(times)
        lower_quartile = np.quantile(intervals, 0.25, method="lower")
        is_single_step = np.abs(intervals / lower_quartile - 1) < _SINGLE_STEP_TOLERANCE
        step = float(intervals[is_single_step].mean())
        n_steps = intervals / step
        is_multiple = np.abs(n_steps - np.maximum(np.rint(n_steps), 1)) < _MULTIPLE_TOLERANCE
        if is_multiple.mean() > _MIN_REGULAR_FRACTION:
            return cls(times, _quantize_step(step), is_regular=True)
        return cls(times, _quantize_step(np.median(intervals)), is_regular=False)


def convert_to_local_ticks(ticks: Array, timezone: str | None) -> Array:
    """Convert microseconds since 1970 from UTC to the wall clock of `timezone`, if there is one."""
    if timezone is None:
        return ticks
    timestamps = pd.DatetimeIndex(ticks.view("M8[us]")).tz_localize("UTC")
    return timestamps.tz_convert(timezone).tz_localize(None).asi8


def round_to_ticks(values: Array, max_error: float) -> Array:
    """Round `values` to int64 multiples of the smallest power of ten that covers `max_error`."""
    precision = 10 ** int(np.ceil(np.log10(max(2 * max_error, 1))))
    return np.rint(values / precision).astype(np.int64) * precision


def _quantize_step(step: float) -> float:
    return max(float(np.rint(step / _STEP_RESOLUTION)), 1.0) * _STEP_RESOLUTION


def _convert_to_local_days(utc_days: Array, timezone: str) -> Array:
    microseconds = np.rint(utc_days * _MICROSECONDS_PER_DAY).astype(np.int64)
    return convert_to_local_ticks(microseconds, timezone) / _MICROSECONDS_PER_DAY


def _split_days_by_month(days: Array) -> tuple[Array, Array, Array]:
    """Return the month since 1970, the fractional days since its start, and its length in days."""
    month = np.floor(days + _DAY_TOLERANCE).astype("M8[D]").astype("M8[M]")
    start_day = month.astype("M8[D]").astype(float)
    stop_day = (month + 1).astype("M8[D]").astype(float)
    return month.astype(float), days - start_day, stop_day - start_day
