"""The fitted function as an xarray DataArray."""

from typing import Any

import numpy as np

from smoothrank.core.query_points import QueryPoints
from smoothrank.model.calibrated_predictor import CalibratedPredictor
from smoothrank.model.status import warn_low_confidence
from smoothrank.utils.errors import InputError
from smoothrank.utils.memory import require_memory

_BYTES_PER_ENTRY = 60


def build_data_array(calibrated: CalibratedPredictor, times: Any) -> Any:
    """Predict every cell at `times`, or at the observed times if None, for `Model.to_xarray`."""
    try:
        import xarray
    except ImportError:
        raise InputError(
            'to_xarray needs the xarray extra: pip install ".[xarray]" in a clone.'
        ) from None
    schema, space = calibrated.state.table_schema, calibrated.predictor.space
    if times is None:
        normalized_times = calibrated.missingness_pattern.time_grid.times
    else:
        normalized_times = schema.time_scale.to_normalized(times)
    n_times = len(normalized_times)
    require_memory(
        _BYTES_PER_ENTRY * n_times * space.size,
        f"{n_times:,} whole matrices",
        "Ask for fewer times, or use predict.",
    )
    values = np.empty(0)
    if n_times:
        time_index, row, col = np.indices((n_times, *space.shape), np.int32).reshape(3, -1)
        points = QueryPoints(normalized_times[time_index], row, col)
        schema.require_covariates(points)
        columns = calibrated(points)
        warn_low_confidence(
            columns["status"], "entries have low confidence", " predict gives each one's status."
        )
        values = columns["prediction"]
    axes = {
        schema.time_name: schema.time_scale.from_normalized(normalized_times),
        schema.row_name: schema.row_labels.index,
    }
    if not schema.has_single_label:
        axes[schema.col_name] = schema.col_labels.index
    return xarray.DataArray(
        values.reshape(list(map(len, axes.values()))), axes, list(axes), name=schema.value_name
    )
