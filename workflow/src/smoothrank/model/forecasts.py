"""Forecasts of every observed cell, at the table's next times or at explicit ones."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from smoothrank.core.calendars.inference import (
    MIN_RECENT_TIME_COUNT,
    compute_next_times,
    infer_fixed_step,
)
from smoothrank.core.query_points import QueryPoints
from smoothrank.core.time_axis import NORMALIZED_TIME_ERROR, TimeGrid, round_to_ticks
from smoothrank.io.options import ReadOptions
from smoothrank.io.time_scale import TimeScale
from smoothrank.model.calibrated_predictor import CalibratedPredictor
from smoothrank.model.covariates import attach_future_covariates
from smoothrank.model.result_tables import append_result_columns
from smoothrank.model.status import build_status_column
from smoothrank.model_selection.missingness import MissingnessPattern
from smoothrank.utils.errors import InputError, emit_data_warning
from smoothrank.utils.memory import require_memory

_BYTES_PER_FORECAST = 200
# Calendars count microseconds, so dates with a shorter step in nanoseconds get a fixed step.
_MIN_CALENDAR_STEP_NANOSECONDS = 1e6
_MAX_YEAR = 9999
_EXPLICIT_TIMES_REMEDY = "Give the times to forecast with --time TIME (times=[TIME, ...])."


def build_forecast_table(
    calibrated: CalibratedPredictor,
    steps: int | None,
    times: Any,
    interval: float | None,
    quantiles: tuple[float, ...],
    read_options: ReadOptions,
    covariates: Any = None,
) -> pd.DataFrame:
    """Forecast every observed cell `steps` times ahead or at `times`, for `Model.forecast`."""
    state = calibrated.state
    schema, observations = state.table_schema, state.observations
    state.require_default_method("A forecast")
    if (steps is None) == (times is None):
        raise InputError("Give either steps, such as 7, or a list of times.")
    _, cell_rows, cell_cols = observations.points.take(observations.cell_starts[:-1])
    n_cells = len(cell_rows)
    if times is not None:
        times = schema.time_scale.parse_argument(times, "times", read_options)
        _require_forecast_memory(len(times), n_cells)
    elif isinstance(steps, Integral) and not isinstance(steps, bool) and int(steps) >= 1:
        _require_forecast_memory(int(steps), n_cells)
        times = _compute_step_times(calibrated.missingness_pattern, schema.time_scale, int(steps))
    else:
        raise InputError(f"steps must be a whole number, 1 or more, not {steps!r}.")

    time_index = np.repeat(np.arange(len(times)), n_cells)
    points = QueryPoints(
        schema.time_scale.to_normalized(times)[time_index],
        np.tile(cell_rows, len(times)),
        np.tile(cell_cols, len(times)),
    )
    if covariates is not None:
        points = attach_future_covariates(points, covariates, schema, observations, read_options)
    schema.require_covariates(points)
    columns: dict[str, Any] = calibrated(points, interval, quantiles=quantiles)
    columns["status"] = build_status_column(columns["status"])
    table = schema.label_cells(np.zeros(len(time_index)), points.row, points.col)
    table[schema.time_name] = times[time_index]
    return append_result_columns(table, columns)


def compute_forecast_times(pattern: MissingnessPattern, scale: TimeScale, steps: int) -> pd.Index:
    """Return `steps` times for a plot: the calendar's, or else ones a typical step apart."""
    times = compute_calendar_times(pattern, scale, steps)
    return _extend_by_typical_step(pattern, scale, steps) if times is None else times


def _extend_by_typical_step(pattern: MissingnessPattern, scale: TimeScale, steps: int) -> pd.Index:
    horizons = pattern.time_grid.step * np.arange(1, steps + 1)
    return pd.Index(scale.from_normalized(pattern.last_time + horizons))


def compute_calendar_times(
    pattern: MissingnessPattern, scale: TimeScale, steps: int
) -> pd.Index | None:
    """Continue the calendar of a table with two or more times.

    Returns
    -------
    Index or None
        The next `steps` times in the table's time type, or None if its times follow no calendar.

    Raises
    ------
    OverflowError, ValueError
        If the times pass the last representable date.
    """
    grid = pattern.time_grid
    span = scale.stop - scale.start
    if scale.time_type == "number":
        if not grid.is_regular:
            grid = TimeGrid.from_times(grid.times[-MIN_RECENT_TIME_COUNT:])
        if not grid.is_regular:
            return None
        last_time = scale.from_normalized(pattern.last_time)[0]
        return _extend_numbers(last_time, grid.step * span, steps, isinstance(scale.start, int))

    has_nanosecond_step = (
        scale.resolution == "ns" and grid.step * span < _MIN_CALENDAR_STEP_NANOSECONDS
    )
    if scale.time_type == "duration" or has_nanosecond_step:
        ticks = scale.start + round_to_ticks(grid.times * span, span * NORMALIZED_TIME_ERROR)
        calendar, unit = infer_fixed_step(np.unique(ticks)), scale.resolution
    else:
        ticks = pattern.axis_metadata.time_axis.convert_to_ticks(grid.times[-1:])
        calendar, unit = pattern.calendar, "us"
    if calendar is None:
        return None
    next_ticks = compute_next_times(calendar, int(ticks[-1]), steps)
    times = replace(scale, resolution=unit).from_ticks(next_ticks).as_unit(scale.resolution)
    if scale.time_type == "date" and times[-1].year > _MAX_YEAR:
        raise OverflowError(f"{steps} steps pass the year {_MAX_YEAR}.")
    return times


def _require_forecast_memory(n_times: int, n_cells: int) -> None:
    require_memory(
        _BYTES_PER_FORECAST * n_times * n_cells,
        f"{n_times:,} steps of {n_cells:,} cells",
        "Ask for fewer steps, or for chosen cells with predict.",
    )


def _compute_step_times(pattern: MissingnessPattern, scale: TimeScale, steps: int) -> pd.Index:
    """Return the next `steps` times of the table's calendar; warn if it has none."""
    if len(pattern.time_grid.times) < 2:
        raise InputError(
            f"The table has one time, and so no step to forecast by. {_EXPLICIT_TIMES_REMEDY}"
        )
    try:
        times = compute_calendar_times(pattern, scale, steps)
        has_calendar = times is not None
        if times is None:
            times = _extend_by_typical_step(pattern, scale, steps)
    except (OverflowError, ValueError):
        raise InputError(
            f"{steps:,} steps pass the last date that can be written. Ask for fewer."
        ) from None
    if not has_calendar:
        last_times = ", ".join(map(str, scale.from_normalized(pattern.time_grid.times[-3:])))
        emit_data_warning(
            "No calendar or constant step can be inferred from the table's times, which end with "
            f"{last_times}. The forecasts are one median interval apart. {_EXPLICIT_TIMES_REMEDY}"
        )
    return times


def _extend_numbers(last_time: float, step: float, steps: int, prefers_integers: bool) -> pd.Index:
    """Continue numeric times, without the rounding error of their normalization."""
    n_decimals = 12 - int(np.log10(abs(last_time) + step))
    times = np.round(last_time + float(f"{step:.9g}") * np.arange(1, steps + 1), n_decimals)
    is_integral = prefers_integers and (times == np.rint(times)).all()
    return pd.Index(times.astype(np.int64) if is_integral else times)
