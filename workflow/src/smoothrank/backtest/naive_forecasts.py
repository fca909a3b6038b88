"""The last value and the seasonal naive, with the variances of their random walks."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.special

from smoothrank.core.baselines import fit_cell_interpolator
from smoothrank.core.observations import Observations
from smoothrank.core.query_points import QueryPoints
from smoothrank.estimators.dynamic_factor.model_configs import infer_temporal_structure
from smoothrank.estimators.seasonal_interpolation import fit_seasonal_interpolation
from smoothrank.model.calibrated_predictor import CalibratedPredictor
from smoothrank.utils.arrays import Array
from smoothrank.utils.parallel import limit_blas_threads


class NaiveForecast(NamedTuple):
    """Gaussian forecasts, whose `mean` and `std` are (n_queries,)."""

    mean: Array
    std: Array

    def compute_quantiles(self, levels: Array) -> Array:
        """Compute the quantiles, as (n_queries, n_levels)."""
        return self.mean[:, None] + self.std[:, None] * scipy.special.ndtri(levels)


def compute_naive_forecasts(
    calibrated: CalibratedPredictor, points: QueryPoints
) -> tuple[NaiveForecast, NaiveForecast]:
    """Forecast from a model's observations by the last value, and by the seasonal naive.

    They are the baselines of the model's own validation. Without a seasonality, they are equal.
    """
    observations, pattern = calibrated.state.observations, calibrated.missingness_pattern
    cells = observations.compute_cell_indices()
    query_cells = observations.find_cell_indices(points.row, points.col)
    std = _compute_random_walk_std(observations, cells, points, query_cells)
    last_value = NaiveForecast(
        fit_cell_interpolator(observations).predict_mean(*points),
        np.nan_to_num(std, nan=observations.value.std()),
    )
    with limit_blas_threads():
        structure = calibrated.state.fitted_ensemble.temporal_structure or infer_temporal_structure(
            observations, pattern.axis_metadata, pattern.time_grid, "real"
        )
    if (seasonality := structure.primary_seasonality) is None:
        return last_value, last_value
    time_axis = pattern.axis_metadata.time_axis
    series, query_series = (
        indices * seasonality.n_phases + seasonality.find_nearest_phase(time_axis, time)
        for indices, time in ((cells, observations.time), (query_cells, points.time))
    )
    std = _compute_random_walk_std(observations, series, points, query_series)
    return last_value, NaiveForecast(
        fit_seasonal_interpolation(time_axis, seasonality, observations).predict_mean(*points),
        np.where(np.isnan(std), last_value.std, std),
    )


def _compute_random_walk_std(
    observations: Observations, series_ids: Array, points: QueryPoints, query_series_ids: Array
) -> Array:
    """Let each series' variance grow at the rate of its past squared changes.

    The result is NaN for a query whose series has fewer than two times.
    """
    history = pd.DataFrame({"time": observations.time, "value": observations.value})
    changes = history.groupby(series_ids).diff().query("time > 0")
    sums = changes.assign(value=changes["value"] ** 2).groupby(series_ids[changes.index]).sum()
    rates = (sums["value"] / sums["time"]).reindex(query_series_ids).to_numpy()
    last_times = history["time"].groupby(series_ids).max().reindex(query_series_ids).to_numpy()
    return np.sqrt(rates * (points.time - last_times))
