"""The selection of calendar events: among given holidays, and among dates that recur each year."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.special

from smoothrank.core.calendars.holidays import (
    DAY_RECURRENCES,
    NO_KEY,
    compute_recurrence_keys,
    describe_recurrence,
)
from smoothrank.core.covariates import CALENDAR_YEAR_MARGIN, CalendarEvent
from smoothrank.core.time_axis import TimeAxis
from smoothrank.preprocessing.regression.config import REGRESSION_CONFIG as CONFIG
from smoothrank.preprocessing.regression.response import Response
from smoothrank.preprocessing.regression.terms import CalendarPeriods
from smoothrank.utils.arrays import Array

ALL_HOLIDAYS_NAME = "holidays"
DAYS_PER_YEAR = 366
# A learned date must stand out in this fraction of its occurrences.
_MIN_EXTREME_FRACTION = 0.75


class _PeriodResiduals(NamedTuple):
    """The mean residual in each observed period, in robust standard deviations."""

    periods: CalendarPeriods
    scores: Array


def select_calendar_events(
    response: Response, holidays: Sequence[CalendarEvent], time_axis: TimeAxis, time_step: float
) -> tuple[CalendarEvent, ...]:
    """Select the events to regress on, by forward selection on each period's mean residual."""
    residuals = _compute_period_residuals(response, time_axis, time_step)
    events = list(_select_holidays(holidays, residuals)) if holidays else []
    if residuals.periods.length == 1:
        events += _select_annual_dates(residuals)
    return tuple(events[: CONFIG.max_events])


def _compute_period_residuals(
    response: Response, time_axis: TimeAxis, time_step: float
) -> _PeriodResiduals:
    time = response.observations.time
    residuals, _ = response.compute_residuals(np.zeros(len(time)))
    residuals *= np.sqrt(response.compute_weights(residuals))
    times, time_indices = np.unique(time, return_inverse=True)
    periods = CalendarPeriods.from_times(times, time_axis, time_step)
    days, day_indices = np.unique(periods.start_days, return_inverse=True)
    indices = day_indices[time_indices]
    means = np.bincount(indices, residuals) / np.bincount(indices)
    means -= np.median(means)
    std = np.median(np.abs(means)) / scipy.special.ndtri(3 / 4) + 1e-3 * means.std() + 1e-9
    return _PeriodResiduals(CalendarPeriods(days, periods.length), means / std)


def _select_holidays(
    holidays: Sequence[CalendarEvent], residuals: _PeriodResiduals
) -> Iterator[CalendarEvent]:
    """Yield all holidays as one event, and then each holiday or adjacent period that differs.

    The residuals' scores lose the effects that these explain.
    """
    periods, scores = residuals
    pooled = CalendarEvent(
        ALL_HOLIDAYS_NAME, np.unique(np.concatenate([event.days for event in holidays]))
    )
    unit = "day" if periods.length == 1 else "period"
    events = [pooled, *holidays] if len(holidays) > 1 else [pooled]
    candidates = events + [
        CalendarEvent(f"{unit} {relation} {event.name}", event.days + shift * periods.length)
        for relation, shift in (("before", -1), ("after", 1))
        for event in events
    ]
    columns = np.array([periods.count_days(event.days) for event in candidates])
    index = 0
    for _ in range(CONFIG.max_events):
        yield candidates[index]
        direction = columns[index] / max(np.linalg.norm(columns[index]), 1e-9)
        scores -= direction * (direction @ scores)
        columns -= np.outer(columns @ direction, direction)
        z_scores = np.abs(columns @ scores) / np.maximum(np.linalg.norm(columns, axis=1), 1e-3)
        index = int(z_scores.argmax())
        if z_scores[index] < CONFIG.min_event_z:
            return


def _select_annual_dates(residuals: _PeriodResiduals) -> Iterator[CalendarEvent]:
    """Yield the recurring dates whose residuals are extreme in rank, with the same sign each year.

    Ranks keep storms and outages from being taken for holidays. A selected date's days leave the
    ranking, so that weaker holidays can follow.
    """
    days, scores = residuals.periods.start_days, residuals.scores
    margin = CALENDAR_YEAR_MARGIN * DAYS_PER_YEAR
    table = pd.concat(
        pd.DataFrame(
            {
                "recurrence": position,
                "key": compute_recurrence_keys(recurrence, days),
                "day": np.arange(len(days)),
            }
        )
        for position, recurrence in enumerate(DAY_RECURRENCES)
    ).query(f"key != {NO_KEY}")
    groups = table.groupby(["recurrence", "key"])
    candidates = list(groups.groups)
    group_ids, day_indices = groups.ngroup().to_numpy(), table["day"].to_numpy()
    is_open = np.ones(len(days), bool)
    for _ in range(CONFIG.max_events):
        mask = is_open[day_indices]
        p_values = np.minimum(
            *(
                _compute_p_values(signed, is_open, group_ids[mask], day_indices[mask], len(groups))
                for signed in (scores, -scores)
            )
        )
        best = int(p_values.argmin())
        if 2 * len(groups) * p_values[best] > CONFIG.significance_level:
            return
        is_open[day_indices[group_ids == best]] = False
        position, key = candidates[best]
        all_days = np.arange(days[0] - DAYS_PER_YEAR, days[-1] + margin)
        recurrence = DAY_RECURRENCES[position]
        event_days = all_days[compute_recurrence_keys(recurrence, all_days) == key]
        yield CalendarEvent(describe_recurrence(recurrence, int(event_days[0])), event_days)


def _compute_p_values(
    scores: Array, is_open: Array, group_ids: Array, day_indices: Array, n_groups: int
) -> Array:
    """Compute the chance that so many of a group's days rank so high; 1 if they are not extreme."""
    ranked = np.sort(scores[is_open])
    tails = 1 - np.searchsorted(ranked, scores[day_indices]) / len(ranked)
    tails[scores[day_indices] < CONFIG.min_event_z] = 1
    counts = np.bincount(group_ids, minlength=n_groups)
    n_extreme = np.ceil(_MIN_EXTREME_FRACTION * counts).astype(int)
    sorted_tails = tails[np.lexsort((tails, group_ids))]
    thresholds = sorted_tails[np.cumsum(counts) - counts + n_extreme - 1]
    return np.where(
        counts > 1, scipy.special.betainc(n_extreme, counts - n_extreme + 1, thresholds), 1
    )
