"""The stored types of the baselines and of the estimators that only fill gaps."""

from typing import Any

import numpy as np

from smoothrank.core.baselines import AdditiveEffects, CellInterpolator
from smoothrank.core.space import MatrixSpace
from smoothrank.core.variogram import CellVariogram
from smoothrank.estimators.seasonal_interpolation import SeasonalInterpolation
from smoothrank.estimators.tensor_completion.lrtc_tnn import DenseTensorPredictor
from smoothrank.estimators.var.imputed_panel import ImputedPanel
from smoothrank.serialization.array_checks import (
    require_increasing,
    require_label_arrays,
    require_shape,
    require_true,
    validate_object,
)
from smoothrank.serialization.records import define_type

STORED_TYPES = (
    define_type("imputed panel", ImputedPanel, "space knots centers scales values variogram"),
    define_type(
        "variogram", CellVariogram, "observed_points scaler step_variances sills time_step"
    ),
    define_type(
        "offsets",
        AdditiveEffects,
        "space",
        level="intercept",
        rows="row_effects",
        cols="col_effects",
        trend="time_effects",
    ),
    define_type(
        "interpolation",
        CellInterpolator,
        "space",
        points="observations",
        offsets="additive_effects",
    ),
    define_type(
        "seasonal interpolation",
        SeasonalInterpolation,
        "space",
        points="observations",
        axis="time_axis",
        cycle="seasonality",
    ),
    define_type(
        "grid",
        DenseTensorPredictor,
        "space knots center",
        grid="tensor",
        spread="std",
        seen_rows="observed_row_mask",
        seen_cols="observed_col_mask",
    ),
)


@validate_object.register
def _validate_imputed_panel(panel: ImputedPanel, space: MatrixSpace) -> None:
    require_increasing(panel.knots)
    n_cells = len(panel.variogram.sills) - 1
    require_shape(np.float64, (n_cells,), panel.centers, panel.scales)
    require_shape(np.float32, (n_cells, max(len(panel.knots), 2)), panel.values)


@validate_object.register
def _validate_cell_variogram(variogram: CellVariogram, space: MatrixSpace) -> None:
    n_entries = len(variogram.observed_points.cell_starts)
    require_shape(np.float32, (n_entries,), variogram.step_variances, variogram.sills)
    require_true(len(variogram.observed_points) and variogram.time_step > 0)


@validate_object.register
def _validate_additive_effects(effects: AdditiveEffects, space: MatrixSpace) -> None:
    require_label_arrays(space, effects.row_effects, effects.col_effects)
    require_shape(np.float64, (None,), effects.time_effects)


@validate_object.register(CellInterpolator)
@validate_object.register(SeasonalInterpolation)
def _validate_interpolator(interpolator: Any, space: MatrixSpace) -> None:
    require_true(len(interpolator.observations))


@validate_object.register
def _validate_dense_tensor_predictor(completion: DenseTensorPredictor, space: MatrixSpace) -> None:
    require_increasing(completion.knots)
    require_shape(np.floating, (*space.shape, max(len(completion.knots), 2)), completion.tensor)
    require_shape(np.bool_, (space.n_rows,), completion.observed_row_mask)
    require_shape(np.bool_, (space.n_cols,), completion.observed_col_mask)
