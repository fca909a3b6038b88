"""An imputed panel as a `Predictor`, and the function that fits it."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from smoothrank.core.knots import find_knot_interval, find_nearest_knot
from smoothrank.core.observations import Observations
from smoothrank.core.predictor import PredictiveMoments, Predictor
from smoothrank.core.query_points import QueryPoints
from smoothrank.core.time_axis import TimeGrid
from smoothrank.core.variogram import CellVariogram
from smoothrank.estimators.dynamic_factor.temporal_structure import TemporalStructure
from smoothrank.estimators.gp_regression import regress_on_other_series
from smoothrank.estimators.step_grid import StepGrid, compute_density
from smoothrank.estimators.var.config import VAR_CONFIG as CONFIG
from smoothrank.estimators.var.imputation import impute_panel
from smoothrank.preprocessing.standardization import quantize_values
from smoothrank.utils.arrays import Array


@dataclass(frozen=True)
class ImputedPanel(Predictor):
    """Each observed cell's values at `knots`, linear in between. It supports only those cells.

    A value is `centers` + `scales` · `values`. These are (n_cells,), and (n_cells, n_knots) for the
    last, in the order of the cells of `variogram`.
    """

    can_fit_subsets: ClassVar[bool] = False

    knots: Array
    centers: Array
    scales: Array
    values: Array
    variogram: CellVariogram

    def predict_mean(self, time: Array, row: Array, col: Array) -> Array:
        cells = self.variogram.observed_points.find_cell_indices(row, col)
        interval, fraction = find_knot_interval(self.knots, time)
        before, after = self.values[cells, interval], self.values[cells, interval + 1]
        return self.centers[cells] + self.scales[cells] * (before + fraction * (after - before))

    def predict(self, points: QueryPoints) -> PredictiveMoments:
        return self.variogram.add_variances(self.predict_mean(*points), points)

    def has_cell_state(self, points: QueryPoints) -> Array:
        return self.variogram.observed_points.find_cell_indices(points.row, points.col) >= 0

    def denoise_observed_entries(
        self, observations: Observations, denoiser: Predictor
    ) -> Predictor:
        cells = observations.compute_cell_indices()
        values = self.values.copy()
        means = denoiser.predict_mean(*observations.points)
        knots = find_nearest_knot(self.knots, observations.time)
        values[cells, knots] = (means - self.centers[cells]) / self.scales[cells]
        return replace(self, values=values)


def can_fit_var(observations: Observations, time_grid: TimeGrid) -> bool:
    """Whether the cells are a few mostly complete series on a regular grid."""
    n_cells = len(observations.cell_starts) - 1
    n_entries = int(np.count_nonzero(observations.mask_first_replicates()))
    return (
        time_grid.is_regular
        and n_cells <= CONFIG.max_series
        and len(time_grid.times) >= CONFIG.min_steps
        and n_entries >= CONFIG.min_density * n_cells * len(time_grid.times)
        and n_entries <= CONFIG.max_panel_entries * compute_density(n_entries, n_cells, time_grid)
        and compute_density(n_entries, n_cells, time_grid) >= CONFIG.min_density / 4
    )


def fit_imputed_panel(
    structure: TemporalStructure,
    time_step: float,
    uses_roots: bool,
    observations: Observations,
    uses_gp_regression: bool = False,
) -> ImputedPanel:
    """Impute every step of every observed cell, on the square-root scale if `uses_roots`.

    If `uses_gp_regression`, the vector autoregression gives only the inputs of that regression.
    """
    grid, seasonal_lag = _build_grid(structure, time_step, observations)
    if len(grid) <= 2 * CONFIG.n_diagonal_lags:
        raise ArithmeticError("too few times remain for a vector autoregression")
    cells = observations.compute_cell_indices()
    values = grid.build_panel(observations, cells, cells[-1] + 1)
    transformed = np.sqrt(values) if uses_roots else values
    centers, scales = _estimate_centers_and_scales(transformed)
    time_axis = structure.axis_metadata.time_axis
    standardized = quantize_values((transformed - centers) / scales)
    completed, variances = impute_panel(
        standardized,
        [
            seasonality.find_nearest_phase(time_axis, grid.times)
            for seasonality in structure.seasonalities
        ],
        seasonal_lag,
    )
    if uses_gp_regression:
        completed, variances = regress_on_other_series(
            standardized, completed, variances, seasonal_lag
        )
    unexplained_fractions = _estimate_unexplained_fractions(completed)
    completed = centers + scales * completed
    variances = scales**2 * variances[:, None]
    if uses_roots:
        completed = np.maximum(completed, 0) ** 2 + np.isnan(values) * variances
        variances = 4 * variances * completed.mean(axis=1, keepdims=True)

    variogram = CellVariogram.from_observations(observations)
    _, row, col = observations.points.take(observations.cell_starts[:-1])
    _, units = variogram.scaler.get_center_and_scale(row, col)
    step_variances = variogram.step_variances.copy()
    # At the distance of one step, the variogram gives twice its step variance.
    step_variances[:-1] = variances[:, 0] / units**2 / 2
    sills = variogram.sills * np.append(unexplained_fractions, 1).astype(np.float32)
    centers, scales = _estimate_centers_and_scales(completed)
    # Denoising must be able to store other values than a constant series' own.
    scales = np.maximum(scales, 1e-6 * units[:, None])
    return ImputedPanel(
        observations.space,
        grid.times,
        centers[:, 0],
        scales[:, 0],
        ((completed - centers) / scales).astype(np.float32),
        replace(variogram, step_variances=step_variances, sills=sills),
    )


def _build_grid(
    structure: TemporalStructure, time_step: float, observations: Observations
) -> tuple[StepGrid, int]:
    """Build the steps, without phases that are never observed, and count those of one period."""
    observed_times = np.unique(observations.time)
    grid = StepGrid.from_observed_times(observed_times, time_step)
    shortest = next(iter(structure.seasonalities), None)
    if shortest is None or CONFIG.min_periods * shortest.period > np.ptp(observed_times):
        return grid, 0
    time_axis = structure.axis_metadata.time_axis
    phases = shortest.find_nearest_phase(time_axis, grid.times)
    observed_phases = np.unique(shortest.find_nearest_phase(time_axis, observed_times))
    lag = round(shortest.period / time_step * len(observed_phases) / len(np.unique(phases)))
    grid = StepGrid(grid.times[np.isin(phases, observed_phases)])
    return grid, lag if 2 * lag < len(grid) else 0


def _estimate_unexplained_fractions(completed: Array) -> Array:
    """Compute the fraction of each series' variance that the others at the same time leave."""
    n_series, n_steps = completed.shape
    covariance = np.atleast_2d(np.cov(completed))
    variances = np.diag(covariance) + 1e-9
    covariance += np.diag(variances * CONFIG.covariance_prior_steps * n_series / n_steps + 1e-9)
    return np.minimum(1 / np.diag(np.linalg.inv(covariance)) / variances, 1)


def _estimate_centers_and_scales(values: Array) -> tuple[Array, Array]:
    """Compute each series' mean and mean absolute deviation, which is never zero."""
    centers = np.nanmean(values, axis=1, keepdims=True)
    scales = np.nanmean(np.abs(values - centers), axis=1, keepdims=True)
    return centers, np.maximum(scales, 1e-9 * np.abs(centers) + 1e-150)
