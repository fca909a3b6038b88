"""Evidence that extreme values are real: they form a run, coincide in time, or recur.

Each function takes the increasing `indices` of the extreme observations, and returns a mask of the
same length.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.special

from smoothrank.core.covariates import CovariateTable
from smoothrank.core.observations import Observations
from smoothrank.core.time_axis import TimeAxis
from smoothrank.preprocessing.regression.terms import CalendarPeriods
from smoothrank.utils.arrays import Array


@dataclass(frozen=True)
class CorroborationConfig:
    """The evidence that extreme values are real.

    Attributes
    ----------
    significance_level
        A pattern counts if errors at random times would form it with at most this probability.
    period_tolerance
        A recurrence may be early or late by this fraction of its period.
    max_unusual_fraction
        A covariate is unusual in a tail, or a category, with at most this fraction of the table.
    """

    significance_level: float = 0.01
    period_tolerance: float = 0.12
    max_unusual_fraction: float = 0.1


CONFIG = CorroborationConfig()


def mask_runs(observations: Observations, indices: Array) -> Array:
    """Mask the extreme values that are adjacent to another in their cell."""
    follows_extreme = (np.diff(indices, prepend=-2) == 1) & ~observations.mask_cell_starts()[
        indices
    ]
    return follows_extreme | np.roll(follows_extreme, -1)


def mask_simultaneous_values(observations: Observations, indices: Array) -> Array:
    """Mask the times with more extreme values than chance explains (Bonferroni binomial test)."""
    times, time_index, n_extremes = np.unique(
        observations.time[indices], return_inverse=True, return_counts=True
    )
    n_observations = pd.Series(observations.time).value_counts()[times].to_numpy()
    # Given one extreme value at a time, the probability that the others there are so many.
    rate = (len(indices) - 1) / (len(observations) - 1)
    p_values = scipy.special.bdtrc(n_extremes - 2, n_observations - 1, rate)
    return (p_values * len(times) < CONFIG.significance_level)[time_index]


def mask_explained_values(
    observations: Observations, indices: Array, time_axis: TimeAxis, table: CovariateTable
) -> Array:
    """Mask those of `indices` that are on a holiday, or at which a covariate is unusual."""
    mask = np.zeros(len(indices), bool)
    all_values, _ = table.look_up(observations.points)
    for covariate, values in zip(table.covariates, all_values.T, strict=True):
        ordered = np.sort(values[~np.isnan(values)])
        start = np.searchsorted(ordered, values[indices])
        stop = np.searchsorted(ordered, values[indices], "right")
        counts = stop - start if covariate.levels else np.minimum(stop, len(ordered) - start)
        mask |= (counts > 0) & (counts <= CONFIG.max_unusual_fraction * len(ordered))
    for holiday in table.holidays:
        periods = CalendarPeriods.from_times(observations.time[indices], time_axis, table.time_step)
        mask |= periods.count_days(holiday.days) > 0
    return mask


def mask_recurring_values(observations: Observations, indices: Array, time_axis: TimeAxis) -> Array:
    """Mask the extreme values that recur in their cell at a fixed interval or a calendar phase."""
    is_recurring = np.zeros(len(indices), bool)
    cell_starts = observations.cell_starts
    bounds = np.searchsorted(indices, cell_starts)
    for cell in np.flatnonzero(np.diff(bounds) > 1):
        in_cell = slice(bounds[cell], bounds[cell + 1])
        time = observations.time[cell_starts[cell] : cell_starts[cell + 1]]
        extreme_indices = indices[in_cell] - cell_starts[cell]
        # Only the start of each run can recur. The others follow it.
        starts_run = np.diff(extreme_indices, prepend=-2) > 1
        run_starts = extreme_indices[starts_run]
        run_recurs = _mask_periodic_times(time[run_starts])
        if time_axis.has_dates and not run_recurs.all():
            run_recurs |= _mask_calendar_phases(time_axis.convert_time("days", time), run_starts)
        is_recurring[in_cell] = run_recurs[np.cumsum(starts_run) - 1]
    return is_recurring


def _mask_periodic_times(times: Array) -> Array:
    """Mask the increasing `times` that lie on a common period, if their spacing is regular.

    For a Poisson process, tanh(|log(d₁/d₂)| / 2) of two adjacent intervals is uniform on [0, 1].
    The test takes the most significant order statistic of these, with a Bonferroni correction.
    """
    intervals = np.diff(times)
    if len(intervals) < 2 or not intervals.all():
        return np.zeros(len(times), bool)
    irregularities = np.sort(np.tanh(np.abs(np.diff(np.log(intervals))) / 2))
    n_pairs = len(irregularities)
    ranks = np.arange(1, n_pairs + 1)
    p_value = n_pairs * scipy.special.betainc(ranks, n_pairs - ranks + 1, irregularities).min()
    if p_value > CONFIG.significance_level:
        return np.zeros(len(times), bool)
    n_periods = intervals / np.median(intervals)
    is_multiple = np.abs(n_periods - np.maximum(np.rint(n_periods), 1)) < CONFIG.period_tolerance
    # A time is off the period only if the intervals on both sides are, and their sum is not.
    spans = n_periods[1:] + n_periods[:-1]
    splits_period = np.abs(spans - np.rint(spans)) < CONFIG.period_tolerance
    is_inner_stray = ~is_multiple[1:] & ~is_multiple[:-1] & splits_period
    return np.concatenate([is_multiple[:1], ~is_inner_stray, is_multiple[-1:]])


def _mask_calendar_phases(days: Array, extreme_indices: Array) -> Array:
    """Mask the extremes at a calendar phase where several, and most, of the values are extreme.

    `days` holds one cell's local times, in days since 1970.
    """
    dates = pd.DatetimeIndex(np.rint(days * 24).astype(np.int64).view("M8[h]").astype("M8[s]"))
    days_to_month_end = dates.days_in_month - dates.day
    week_of_month = (dates.day - 1) // 7
    phase_definitions = (
        [dates.day_of_week],
        [dates.day],
        [days_to_month_end],
        [week_of_month, dates.day_of_week],
        [days_to_month_end // 7, dates.day_of_week],
        [dates.month, dates.day],
        [dates.month, days_to_month_end],
        [dates.month, week_of_month, dates.day_of_week],
        [dates.isocalendar().week.to_numpy(int), dates.day_of_week],
    )
    is_recurring = np.zeros(len(extreme_indices), bool)
    for fields in phase_definitions:
        phase = np.asarray(dates.hour, np.int64)
        for field in fields:
            phase = 64 * phase + np.asarray(field)
        _, phase_index, n_observations = np.unique(phase, return_inverse=True, return_counts=True)
        extreme_phases = phase_index[extreme_indices]
        n_extremes = np.bincount(extreme_phases)[extreme_phases]
        is_recurring |= (n_extremes > 1) & (2 * n_extremes > n_observations[extreme_phases])
    return is_recurring
