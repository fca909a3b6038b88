"""The stored types of seasonalities and of the estimators that only forecast."""

import math
from typing import get_args

import numpy as np

from smoothrank.core.seasonality import Seasonality
from smoothrank.core.space import MatrixSpace
from smoothrank.core.time_axis import TimeBasis
from smoothrank.estimators.forecasting.forecast_table import ForecastTable
from smoothrank.serialization.array_checks import (
    require_increasing,
    require_shape,
    require_true,
    validate_object,
)
from smoothrank.serialization.legacy.calendar_regressors import N_CALENDAR_REGRESSORS
from smoothrank.serialization.legacy.damped_ets import FIRST_SEASONAL_INDEX, DampedETS
from smoothrank.serialization.records import define_type

STORED_TYPES = (
    define_type(
        "forecast table",
        ForecastTable,
        "space cell_ids last_time time_step centers scales means stds noise_fractions period",
    ),
    define_type(
        "damped trends",
        DampedETS,
        "space likelihood states",
        axis="time_axis",
        cycle="seasonality",
        last="last_time",
        step="time_step",
        cells="cell_ids",
        unobserved="fallback",
        straight="linear_scale_states",
        effects="calendar_effects",
    ),
    define_type(
        "cycle",
        Seasonality,
        "name offset period",
        clock="time_basis",
        width="bin_width",
        slots="n_bins",
        workdays="has_weekend_phases",
        days_off="holidays",
        days_on="working_weekend_days",
    ),
)


@validate_object.register
def _validate_forecast_table(table: ForecastTable, space: MatrixSpace) -> None:
    require_increasing(table.cell_ids, np.int64)
    n_cells, n_horizons = table.means.shape
    require_shape(np.float64, (n_cells,), table.centers, table.scales, table.noise_fractions)
    require_shape(np.floating, (len(table.cell_ids), n_horizons), table.means, table.stds)
    require_true(table.period in range(1, n_horizons + 1) and table.time_step > 0)


@validate_object.register
def _validate_damped_ets(ets: DampedETS, space: MatrixSpace) -> None:
    require_increasing(ets.cell_ids, np.int64)
    n_states = FIRST_SEASONAL_INDEX + (ets.seasonality.n_phases if ets.seasonality else 1)
    require_shape(np.float64, (len(ets.cell_ids), n_states), ets.states)
    if ets.linear_scale_states is not None:
        require_shape(
            np.float64, (len(ets.cell_ids), FIRST_SEASONAL_INDEX), ets.linear_scale_states
        )
    if ets.calendar_effects is not None:
        require_shape(np.float64, (len(ets.cell_ids), N_CALENDAR_REGRESSORS), ets.calendar_effects)
    require_true(ets.likelihood in ("gaussian", "root", "log-normal") and ets.time_step > 0)


@validate_object.register
def _validate_seasonality(seasonality: Seasonality, space: MatrixSpace) -> None:
    require_true(
        seasonality.time_basis in get_args(TimeBasis) and seasonality.n_bins in range(1, 2**16)
    )
    require_true(
        math.isfinite(seasonality.offset)
        and 0 < seasonality.bin_width < math.inf
        and 0 < seasonality.period < math.inf
    )
    if seasonality.time_basis == "days":
        require_true(
            round(1 / seasonality.bin_width) * (1 if seasonality.has_weekend_phases else 7)
            == seasonality.n_bins
            or (
                not seasonality.has_weekend_phases
                and round(1 / seasonality.bin_width) == seasonality.n_bins
            )
        )
