"""The choice of a table's regression, if it needs one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from smoothrank.core.covariates import CalendarEvent, CovariateTable
from smoothrank.core.observations import Observations
from smoothrank.core.seasonality import Seasonality
from smoothrank.core.time_axis import TimeAxis
from smoothrank.preprocessing.regression.calendar_events import (
    DAYS_PER_YEAR,
    select_calendar_events,
)
from smoothrank.preprocessing.regression.fitting import Adjustment, Regression
from smoothrank.preprocessing.regression.prewhitening import Prewhitener
from smoothrank.preprocessing.regression.response import Response
from smoothrank.preprocessing.regression.terms import RegressionTerms


def build_regression(
    observations: Observations,
    table: CovariateTable | None,
    seasonalities: Sequence[Seasonality],
    time_axis: TimeAxis,
    value_type: str,
    events: tuple[CalendarEvent, ...] | None = None,
) -> Regression | None:
    """Build the regression on the covariates of `table` and on `events`; None if there are neither.

    Without `events`, they are selected from the holidays of `table` and, in a daily or finer table
    of over a year, from all annual dates.
    """
    has_years = time_axis.has_dates and np.ptp(observations.time) * time_axis.span > DAYS_PER_YEAR
    if not (table or events or has_years):
        return None
    table = (table or CovariateTable()).with_observed_times(observations.time)
    # Treating past days off as Sundays would hide their effect.
    seasonalities = [
        replace(seasonality, holidays=(), working_weekend_days=()) for seasonality in seasonalities
    ]
    is_daily = round(table.time_step * time_axis.span) <= 1
    if events is None and (table.holidays or (has_years and is_daily)):
        prewhitener = Prewhitener(observations, seasonalities, time_axis)
        response = Response(observations, value_type, prewhitener)
        events = select_calendar_events(response, table.holidays, time_axis, table.time_step)
    if not (table.covariates or events):
        return None
    terms = RegressionTerms.from_points(table, events or (), time_axis, observations.points)
    return Regression(observations, terms, seasonalities, value_type)


def select_link(regression: Regression) -> tuple[Regression, Adjustment]:
    """Fit all observations. Positive real values get factors, unless offsets explain more."""
    candidates = [regression]
    if regression.value_type == "real" and regression.observations.value.min() >= 0:
        candidates.insert(0, replace(regression, value_type="positive"))
    fits = [(candidate, candidate.fit()) for candidate in candidates]
    return min(fits, key=lambda pair: pair[1].error_ratio)
