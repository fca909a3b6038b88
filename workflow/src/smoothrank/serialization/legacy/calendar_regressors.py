"""The calendar effects of earlier files' monthly ETS: trading days, the leap day and Easter."""

import numpy as np
import pandas as pd

from smoothrank.core.seasonality import Seasonality
from smoothrank.core.time_axis import TimeAxis
from smoothrank.utils.arrays import Array

# Two for trading days, one for the leap day, and one for Easter.
N_CALENDAR_REGRESSORS = 4

_MONTHS_PER_YEAR = 12
_FEBRUARY = 1
# The years in which the Western date of Easter is computed.
_EASTER_YEAR_RANGE = (1583, 4099)
# From Good Friday to Easter Monday, relative to Easter Sunday.
_EASTER_DAY_OFFSETS = np.arange(-2, 2)


def build_calendar_regressors(time_axis: TimeAxis, seasonality: Seasonality, time: Array) -> Array:
    """Build regressors (n_times, N_CALENDAR_REGRESSORS), interpolated linearly between months."""
    position = seasonality.compute_bin_position(time_axis, time)
    bins, bin_index = np.unique(np.floor(position), return_inverse=True)
    months = np.floor(seasonality.offset + bins + 1e-6).astype(np.int64)
    fraction = (position - bins[bin_index])[:, None]
    current = _build_monthly_regressors(months)[bin_index]
    following = _build_monthly_regressors(months + 1)[bin_index]
    return (1 - fraction) * current + fraction * following


def apply_calendar_effects(
    values: Array, effects: Array, regressors: Array, is_multiplicative: bool
) -> Array:
    """Apply to `values` (n,) the `effects` of `regressors`, both (n, N_CALENDAR_REGRESSORS)."""
    total_effect = np.sum(effects * regressors, axis=1)
    return values * np.exp(total_effect) if is_multiplicative else values + total_effect


def _build_monthly_regressors(months: Array) -> Array:
    """Build regressors (n_months, N_CALENDAR_REGRESSORS) for `months` since 1970."""
    start_day = months.astype("M8[M]").astype("M8[D]").astype(int)
    stop_day = (months + 1).astype("M8[M]").astype("M8[D]").astype(int)
    # Proportional to the month's sum of the first weekly harmonic, in which whole weeks cancel.
    trading_days = np.exp(2j * np.pi / 7 * (stop_day % 7)) - np.exp(
        2j * np.pi / 7 * (start_day % 7)
    )
    leap_days = (months % _MONTHS_PER_YEAR == _FEBRUARY) * (stop_day - start_day - 28)

    years = np.clip(1970 + months // _MONTHS_PER_YEAR, *_EASTER_YEAR_RANGE)
    distinct_years, year_index = np.unique(years, return_inverse=True)
    sundays = [pd.Timestamp(year, 1, 1) + pd.offsets.Easter() for year in distinct_years.tolist()]
    easter_days = np.array(sundays, "M8[D]").astype(int)[year_index, None] + _EASTER_DAY_OFFSETS
    is_in_month = (start_day[:, None] <= easter_days) & (easter_days < stop_day[:, None])
    easter_fraction = np.mean(is_in_month, axis=1)
    return np.column_stack([trading_days.real, trading_days.imag, leap_days, easter_fraction])
