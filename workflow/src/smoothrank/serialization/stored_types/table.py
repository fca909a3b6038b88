"""The stored types of the model's state, its table and its settings."""

import math

import numpy as np

from smoothrank.core.axis_metadata import AxisMetadata
from smoothrank.core.label_scaler import LabelScaler
from smoothrank.core.observations import Observations
from smoothrank.core.settings import Settings
from smoothrank.core.space import MatrixSpace
from smoothrank.core.time_axis import TimeAxis
from smoothrank.io.labels import Labels
from smoothrank.io.schema import TableSchema
from smoothrank.io.time_scale import TimeScale
from smoothrank.serialization.array_checks import (
    require_label_arrays,
    require_range,
    require_shape,
    require_true,
    validate_object,
)
from smoothrank.serialization.records import define_type
from smoothrank.serialization.state import ModelState
from smoothrank.utils.indexing import compute_cell_ids

STORED_TYPES = (
    define_type(
        "model",
        ModelState,
        "observations settings has_values pair_correlation batch_digests table_row_count",
        layout="table_schema",
        fitted="fitted_ensemble",
        wild="excluded_outliers",
        added="added_row_count",
        first_format="is_format_v1",
    ),
    define_type(
        "layout",
        TableSchema,
        "time_name row_name col_name value_name count_every covariate_table",
        rows="row_labels",
        cols="col_labels",
        time="time_scale",
        one_axis="has_single_label",
        summed="has_event_values",
        hermitian="is_hermitian",
    ),
    define_type("labels", Labels, "names", kind="label_type"),
    define_type(
        "time scale",
        TimeScale,
        "start stop timezone date_order period",
        kind="time_type",
        tick="resolution",
        zoned="is_tz_aware",
        decimal="decimal_separator",
        offset="utc_offset",
    ),
    define_type("rows", Observations, "space time row col value"),
    define_type("space", MatrixSpace, "kind n_rows n_cols"),
    define_type(
        "settings",
        Settings,
        "method seed holdout kind value_range outliers "
        "bandwidth degree penalty bound center tol solver",
    ),
    define_type("geometry", AxisMetadata, axis="time_axis", twins="row_index_of_column"),
    define_type("time axis", TimeAxis, "origin span timezone", dated="has_dates"),
    define_type("units", LabelScaler, rows="row_parameters", cols="col_parameters"),
)


@validate_object.register
def _validate_observations(observations: Observations, space: MatrixSpace) -> None:
    require_shape(np.float64, (len(observations),), observations.time, observations.value)
    require_shape(np.int32, (len(observations),), observations.row, observations.col)
    for array, max_value in (
        (observations.time, 1),
        (observations.row, space.n_rows - 1),
        (observations.col, space.n_cols - 1),
    ):
        require_range(array, 0, max_value)
    cell_id_steps = np.diff(compute_cell_ids(observations.row, observations.col, space.n_cols))
    require_true(
        ((cell_id_steps > 0) | (cell_id_steps == 0) & (np.diff(observations.time) >= 0)).all()
    )


@validate_object.register
def _validate_axis_metadata(metadata: AxisMetadata, space: MatrixSpace) -> None:
    require_shape(np.int32, (space.n_cols,), metadata.row_index_of_column)
    require_range(metadata.row_index_of_column, -1, space.n_rows - 1)
    require_true(
        math.isfinite(metadata.time_axis.origin) and 0 < metadata.time_axis.span < math.inf
    )


@validate_object.register
def _validate_label_scaler(scaler: LabelScaler, space: MatrixSpace) -> None:
    require_label_arrays(space, scaler.row_parameters, scaler.col_parameters, 3)
