"""Detection of a table's seasonalities: those of the calendar, and others from its periodogram."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from smoothrank.core.observations import Observations
from smoothrank.core.seasonality import DAYS_PER_WEEK, Seasonality
from smoothrank.core.time_axis import MAX_DAYS_PER_MONTH, TimeAxis, TimeBasis, TimeGrid
from smoothrank.estimators.seasonality.binned_panel import BinnedPanel
from smoothrank.estimators.seasonality.config import SEASONALITY_CONFIG as CONFIG
from smoothrank.estimators.seasonality.day_types import (
    CalendarExceptions,
    detect_calendar_exceptions,
)
from smoothrank.estimators.seasonality.period_search import CandidatePeriod, find_candidate_periods

_DAYS_PER_YEAR = 365.2425
_MONTHS_PER_YEAR = 12
# Two periods that are not the calendar's can be a day and a week in a table without dates.
_MAX_SEARCHED_SEASONALITIES = 2


def detect_seasonalities(
    observations: Observations, time_grid: TimeGrid, time_axis: TimeAxis
) -> tuple[Seasonality, ...]:
    """Detect seasonalities stepwise, subtracting each one before the next test.

    Parameters
    ----------
    observations
        With values on the scale of the signal.
    time_grid
        The table's distinct times.
    time_axis
        If it has dates, the day, working days, the week, the month and the year are tested first.

    Returns
    -------
    tuple of Seasonality
        Those whose periods are significantly correlated, shortest first.
    """
    if len(time_grid.times) < 2 * CONFIG.min_searched_periods:
        return ()
    panel = BinnedPanel(observations, time_grid, time_axis)
    detected = _detect_calendar_seasonalities(panel, time_grid) if time_axis.has_dates else []
    for _ in range(_MAX_SEARCHED_SEASONALITIES):
        seasonality = _detect_spectral_seasonality(panel, detected)
        if seasonality is None:
            break
        detected.append(seasonality)
        panel.subtract_seasonality(seasonality)
    return tuple(sorted(detected, key=lambda seasonality: seasonality.period))


def _detect_calendar_seasonalities(panel: BinnedPanel, time_grid: TimeGrid) -> list[Seasonality]:
    """Test the calendar's seasonalities, and subtract the detected ones from `panel`."""
    detected: list[Seasonality] = []
    exceptions = CalendarExceptions()
    for candidate in _generate_calendar_candidates(time_grid, panel.time_axis):
        if panel.span < CONFIG.min_calendar_periods * candidate.period:
            continue
        is_day_based = candidate.time_basis == "days"
        if is_day_based:
            candidate = replace(
                candidate,
                holidays=exceptions.holidays,
                working_weekend_days=exceptions.working_weekend_days,
            )
        # One holiday can hide the week from the test, so a daily seasonality implies the others.
        is_implied = is_day_based and bool(detected)
        # Few tables depend on the day of the month.
        is_rare = candidate.time_basis == "days of month"
        min_z_score = CONFIG.min_searched_z_score if is_rare else CONFIG.min_calendar_z_score
        if is_implied or panel.score_seasonality(candidate).z_score > min_z_score:
            if candidate.name == "day":
                exceptions = detect_calendar_exceptions(panel, candidate)
            detected.append(candidate)
            panel.subtract_seasonality(candidate)
    return detected


def _generate_calendar_candidates(
    time_grid: TimeGrid, time_axis: TimeAxis
) -> Iterator[Seasonality]:
    """Yield the calendar's seasonalities that the time step resolves, shortest first."""

    def build_candidate(
        name: str, time_basis: TimeBasis, period_in_basis: float, period_days: float, n_bins: int
    ) -> Seasonality:
        bin_width = period_in_basis / n_bins
        bin_offset = 0.5
        if time_grid.is_regular:
            # Align the bins with the circular mean of the times, which then need no interpolation.
            times = time_axis.convert_time(time_basis, time_grid.times)
            mean_offset = np.angle(np.exp(2j * np.pi * times / bin_width).sum()) / (2 * np.pi)
            bin_offset = (mean_offset + 1e-3) % 1 - 1e-3
        offset = float(bin_offset * bin_width)
        period = period_days / time_axis.span
        return Seasonality(name, time_basis, offset, bin_width, n_bins, period)

    step_days = time_grid.step * time_axis.span
    if not time_grid.is_regular:
        step_days = max(step_days, 1 / CONFIG.n_unaligned_phases)
    bins_per_day = min(max(round(1 / step_days), 1), CONFIG.max_phases // DAYS_PER_WEEK)
    resolves_days = round(step_days) <= 1
    if bins_per_day > 1:
        day = build_candidate("day", "days", 1, 1, bins_per_day)
        yield day
        yield replace(day, name="working days", has_weekend_phases=True)
    if resolves_days:
        n_bins = DAYS_PER_WEEK * bins_per_day
        yield build_candidate("week", "days", DAYS_PER_WEEK, DAYS_PER_WEEK, n_bins)
        month_days = _DAYS_PER_YEAR / _MONTHS_PER_YEAR
        n_bins = MAX_DAYS_PER_MONTH
        yield build_candidate("month", "days of month", n_bins, month_days, n_bins)
    n_bins = round(_DAYS_PER_YEAR / step_days)
    if n_bins > 1:
        n_bins = _MONTHS_PER_YEAR * MAX_DAYS_PER_MONTH if resolves_days else n_bins
        yield build_candidate("year", "months", _MONTHS_PER_YEAR, _DAYS_PER_YEAR, n_bins)


def _detect_spectral_seasonality(
    panel: BinnedPanel, detected: list[Seasonality]
) -> Seasonality | None:
    """Select a significant seasonality that is not yet `detected`, if there is one."""
    significant = []
    for peak in _list_candidate_peaks(panel, detected):
        n_periods = panel.span / peak.period
        if n_periods < CONFIG.min_searched_periods or _is_explained(peak.period, detected):
            continue
        candidate = _build_spectral_candidate(panel, peak.period)
        score = panel.score_seasonality(candidate)
        # In a short table harmonics overlap and no peak is sharp, but the periods are correlated.
        min_correlation = max(CONFIG.min_total_correlation / n_periods, CONFIG.min_correlation)
        if (
            peak.is_sharp or score.correlation > min_correlation
        ) and score.z_score > CONFIG.min_searched_z_score:
            significant.append((candidate, max(score.variance, 0)))
    min_variance = CONFIG.min_relative_variance * max(
        (variance for _, variance in significant), default=0
    )
    return next(
        (candidate for candidate, variance in significant if variance >= min_variance), None
    )


def _is_explained(period: float, detected: list[Seasonality]) -> bool:
    """Whether `period` is a trace of a detected seasonality whose shape changes over time.

    That has peaks beside its own frequency and its harmonics. A day within a week also correlates
    at its multiples.
    """
    periods = [seasonality.period for seasonality in detected]
    ratios = [other_period / period for other_period in periods]
    if period < DAYS_PER_WEEK * min(periods, default=0) and len(periods) > 1:
        ratios.append(period / min(periods))
    return any(abs(ratio - max(round(ratio), 1)) < CONFIG.sideband_width for ratio in ratios)


def _list_candidate_peaks(panel: BinnedPanel, detected: list[Seasonality]) -> list[CandidatePeriod]:
    # Without dates, a detected period may be a day, whose week is then a candidate.
    weeks = [
        CandidatePeriod(DAYS_PER_WEEK * seasonality.period, is_sharp=True)
        for seasonality in detected
        if seasonality.time_basis == "unit"
    ]
    return find_candidate_periods(panel) + weeks


def _build_spectral_candidate(panel: BinnedPanel, period: float) -> Seasonality:
    """Build a seasonality, with `period` rounded to whole steps if that is within its error."""
    n_steps = period / panel.bin_width
    max_error = CONFIG.period_error * n_steps * period / panel.span
    if panel.is_regular and abs(n_steps - round(n_steps)) < max_error:
        period = round(n_steps) * panel.bin_width
    max_bins = CONFIG.max_phases if panel.is_regular else 2 * CONFIG.n_unaligned_phases
    n_bins = int(np.clip(round(n_steps), 2, max_bins))
    if not panel.is_regular or abs(period / panel.bin_width - n_bins) > 1e-6:
        n_bins = max(n_bins, CONFIG.n_unaligned_phases)
    name = f"every {period * panel.time_axis.span:.4g}"
    if panel.time_axis.has_dates:
        name += " days"
    return Seasonality(name, "unit", float(panel.times[0]), period / n_bins, n_bins, period)
