"""Seasonality of arbitrary shape: time is divided into bins whose phases repeat."""

from dataclasses import dataclass

import numpy as np

from smoothrank.core.time_axis import TimeAxis, TimeBasis
from smoothrank.utils.arrays import Array

DAYS_PER_WEEK = 7
_WEDNESDAY = 2
_THURSDAY = 3  # The weekday of 1970-01-01.
SATURDAY = 5
_SUNDAY = 6
# A position within this many bins of an integer is treated as that integer.
_BIN_TOLERANCE = 1e-4
# Keeps a position exactly representable as an integer.
_MAX_BIN_POSITION = 1e15


def compute_weekday(day: Array) -> Array:
    """Convert integer days since 1970 to weekdays, with Monday as 0."""
    return (day + _THURSDAY) % DAYS_PER_WEEK


@dataclass(frozen=True)
class Seasonality:
    """A periodic assignment of times to phases.

    Attributes
    ----------
    name
        The name shown to users.
    time_basis
        The unit of `offset` and `bin_width`.
    offset, bin_width
        Bin b is at the time `offset` + b · `bin_width`.
    n_bins
        The number of bins per period, after which the phases repeat.
    period
        In normalized time.
    has_weekend_phases
        Whether weekends have `n_bins` separate phases, which follow those of working days.
    holidays, working_weekend_days
        Days since 1970 that are treated as Sundays, and as Wednesdays.
    """

    name: str
    time_basis: TimeBasis
    offset: float
    bin_width: float
    n_bins: int
    period: float
    has_weekend_phases: bool = False
    holidays: tuple[int, ...] = ()
    working_weekend_days: tuple[int, ...] = ()

    @property
    def n_phases(self) -> int:
        return 2 * self.n_bins if self.has_weekend_phases else self.n_bins

    @property
    def full_period(self) -> float:
        """The time after which the phases repeat: a week if weekends have their own."""
        return self.period * (DAYS_PER_WEEK if self.has_weekend_phases else 1)

    def compute_bin_position(self, time_axis: TimeAxis, time: Array) -> Array:
        """Convert normalized times to fractional bin indices."""
        position = (time_axis.convert_time(self.time_basis, time) - self.offset) / self.bin_width
        return np.clip(position, -_MAX_BIN_POSITION, _MAX_BIN_POSITION)

    def compute_phase(self, bin_index: Array) -> Array:
        """Convert bin indices to int32 phases in [0, n_phases)."""
        bin_index = bin_index.astype(np.int64)
        if self.time_basis != "days":
            return (bin_index % self.n_bins).astype(np.int32)
        if len(bin_index) and np.ptp(bin_index) + 1 < len(bin_index) // 4:
            # For many queries in few bins, a lookup table is faster.
            first_bin = bin_index.min()
            phases = self._compute_calendar_phase(np.arange(first_bin, bin_index.max() + 1))
            return phases[bin_index - first_bin]
        return self._compute_calendar_phase(bin_index)

    def find_nearest_phase(self, time_axis: TimeAxis, time: Array) -> Array:
        return self.compute_phase(np.rint(self.compute_bin_position(time_axis, time)))

    def find_adjacent_phases(self, time_axis: TimeAxis, time: Array) -> tuple[Array, Array, Array]:
        """Return the phases before and after each time, and the latter's interpolation weight."""
        position = self.compute_bin_position(time_axis, time)
        bin_index = np.floor(position + _BIN_TOLERANCE)
        fraction = position - bin_index
        fraction = np.where(fraction < _BIN_TOLERANCE, 0, fraction)
        return self.compute_phase(bin_index), self.compute_phase(bin_index + 1), fraction

    def _compute_calendar_phase(self, bin_index: Array) -> Array:
        bins_per_day = round(1 / self.bin_width)
        day, phase = np.divmod(bin_index, bins_per_day)
        if self.n_phases > bins_per_day:
            weekday = compute_weekday(day)
            weekday[np.isin(day, self.holidays)] = _SUNDAY
            weekday[np.isin(day, self.working_weekend_days)] = _WEDNESDAY
            day_type = weekday >= SATURDAY if self.has_weekend_phases else weekday
            phase += bins_per_day * day_type
        return phase.astype(np.int32)
