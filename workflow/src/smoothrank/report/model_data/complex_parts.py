"""The real encoding of a Hermitian matrix: Re A[i, j] where i ≤ j, and Im A[i, j] where i > j.

The encoding has one real number per cell and determines the matrix. Values of a real model pass
through unchanged. templates/model/predictions.js recovers both parts of every cell.
"""

import numpy as np
import pandas as pd

from smoothrank.core.observations import Observations
from smoothrank.core.query_points import QueryPoints
from smoothrank.model.hermitian_predictor import from_real_form
from smoothrank.model.model import Model
from smoothrank.utils.arrays import Array


def predict_real_valued(model: Model, points: QueryPoints, interval: float) -> dict[str, Array]:
    """Return the columns of `Model.predict` in the real encoding, with statuses as codes."""
    columns = model.calibrated_predictor(points, interval)
    return {name: _select_encoded_part(column, points) for name, column in columns.items()}


def get_real_valued_observations(model: Model) -> Observations:
    """Return the training observations in the real encoding.

    A Hermitian model stores a complex value as two real observations, at (row, col) and at
    (col, row), and does not record which two form a pair. Replicates of a cell at one time are
    therefore averaged.
    """
    observations = model.state.observations
    if not model.table_schema.is_hermitian:
        return observations
    means = pd.Series(observations.value).groupby(list(observations.points)).mean()
    transposed_means = means.swaplevel().reindex(means.index)
    values = from_real_form(means.to_numpy(), transposed_means.to_numpy())
    points = QueryPoints(*(means.index.get_level_values(level).to_numpy() for level in range(3)))
    encoded = Observations.from_unsorted(
        observations.space, *points.to_tuple(), _select_encoded_part(values, points)
    )
    # A value is NaN if its transposed counterpart was excluded as an outlier.
    return encoded.select_subset(np.isfinite(encoded.value))


def _select_encoded_part(values: Array, points: QueryPoints) -> Array:
    if not np.iscomplexobj(values):
        return values
    return np.where(points.row > points.col, values.imag, values.real)
