"""Feature engineering for the `lightgbm` reference method."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from smoothrank.core.baselines import fit_additive_effects, fit_cell_interpolator
from smoothrank.core.observations import Observations
from smoothrank.core.query_points import QueryPoints
from smoothrank.core.space import MatrixSpace
from smoothrank.evaluation.comparison.reference_methods.collaborative_filtering import (
    predict_from_correlated_labels,
)
from smoothrank.evaluation.comparison.reference_methods.prediction_task import PredictionTask
from smoothrank.evaluation.comparison.reference_methods.variational_cp import fit_variational_cp
from smoothrank.evaluation.comparison.reference_methods.window_means import GroupedWindowMeans
from smoothrank.utils.arrays import Array

# Numbers of earlier, and of later, observations of a cell to average.
_CELL_WINDOW_SIZES = (1, 2, 4, 12, 48)


class BoostingFeatures(NamedTuple):
    """Three float32 matrices with one row for each query. NaN marks an undefined feature.

    Attributes
    ----------
    base_predictions
        Estimates of the value. The first column is never NaN.
    residuals
        Local means of the residuals of a base model.
    context
        Counts, time distances, seasonal phases and coordinates, which only the trees use.
    """

    base_predictions: Array
    residuals: Array
    context: Array


class _GroupKeys(NamedTuple):
    """The non-negative int64 group key of each training observation and of each query."""

    train: Array
    query: Array


def build_boosting_features(
    task: PredictionTask, train: Observations, queries: QueryPoints, rng: np.random.Generator
) -> BoostingFeatures:
    """Compute the features of `queries` from the observations in `train`.

    `task` alone determines which columns exist, so they are the same for every fold.
    """
    return _FeatureBuilder(task, train, queries, rng).build_features()


class _FeatureBuilder:
    """Accumulates the columns of `BoostingFeatures`, one family of features at a time."""

    def __init__(
        self,
        task: PredictionTask,
        train: Observations,
        queries: QueryPoints,
        rng: np.random.Generator,
    ) -> None:
        self.task = task
        self.train = train
        self.queries = queries
        self.rng = rng
        self.prediction_columns: list[Array] = []
        self.residual_columns: list[Array] = []
        self.context_columns: list[Array] = []

        self.cell_keys = _GroupKeys(
            task.compute_cell_ids(train.row, train.col),
            task.compute_cell_ids(queries.row, queries.col),
        )
        self.row_keys = _GroupKeys(train.row.astype(np.int64) + 1, queries.row.astype(np.int64) + 1)
        self.col_keys = _GroupKeys(train.col.astype(np.int64) + 1, queries.col.astype(np.int64) + 1)
        self.global_keys = _GroupKeys(
            np.zeros(len(train), np.int64), np.zeros(len(queries.time), np.int64)
        )
        self.by_cell = self._group_by(self.cell_keys)

        additive_effects = fit_additive_effects(train)
        self.additive_predictions = additive_effects.predict_mean(*queries)
        self.additive_residuals = train.value - additive_effects.predict_mean(*train.points)

    def build_features(self) -> BoostingFeatures:
        residuals = self._add_base_models()
        self._add_cell_features(residuals)
        self._add_marginal_features(residuals)
        if self.task.axis_metadata.has_shared_labels and not self.train.space.is_self_adjoint:
            self._add_transposed_cell_features(residuals)
        for period in self.task.seasonal_periods:
            self._add_seasonal_features(period, residuals)
        if self.task.is_forecast:
            horizons = self.queries.time - self.train.time.max()
            self.context_columns.append(horizons)
        else:
            self.context_columns += [self.queries.time, self.queries.row, self.queries.col]
            for values in (residuals, self.additive_residuals):
                self.residual_columns += predict_from_correlated_labels(
                    self.train.with_values(values), self.queries
                )
        column_groups = (self.prediction_columns, self.residual_columns, self.context_columns)
        return BoostingFeatures(
            *(np.column_stack(columns).astype(np.float32) for columns in column_groups)
        )

    def _group_by(self, keys: _GroupKeys) -> GroupedWindowMeans:
        return GroupedWindowMeans(keys.train, self.train.time, keys.query, self.queries.time)

    def _add_base_models(self) -> Array:
        """Add the predictions of global models, and return the base model's training residuals.

        The base model is the additive effects plus, except in a forecast, a CP model.
        """
        interpolated = fit_cell_interpolator(self.train).predict_mean(*self.queries)
        if self.task.is_forecast:
            self.prediction_columns += [interpolated, self.additive_predictions]
            return self.additive_residuals
        predict_cp = fit_variational_cp(self.train.with_values(self.additive_residuals), self.rng)
        self.prediction_columns += [
            self.additive_predictions + predict_cp(self.queries),
            interpolated,
            self.additive_predictions,
            *self._predict_with_cp_variants(),
        ]
        return self.additive_residuals - predict_cp(self.train.points)

    def _predict_with_cp_variants(self) -> Iterator[Array]:
        """Yield CP predictions of the values themselves, on a square-root scale if non-negative.

        One model has the modes row, column and time. If there is a seasonal period, another has
        the modes cell, phase and period, for the shortest one.
        """
        power = 2 if self.task.is_nonnegative else 1
        values = self.train.value ** (1 / power)
        if self.task.is_nonnegative and self.train.space.n_cols > 1:
            predict_cp = fit_variational_cp(self.train.with_values(values), self.rng)
            yield predict_cp(self.queries) ** power
        if self.task.seasonal_periods:
            folded_train, folded_queries = self._fold_by_period(
                self.task.seasonal_periods[0], values
            )
            predict_cp = fit_variational_cp(folded_train, self.rng)
            yield predict_cp(folded_queries) ** power

    def _fold_by_period(self, period: int, values: Array) -> tuple[Observations, QueryPoints]:
        """Reindex with the cell as the row, the phase as the column and the period as the time."""
        observed_cells = pd.Index(np.unique(self.cell_keys.train))

        def fold_points(time: Array, cell_ids: Array) -> QueryPoints:
            step_indices = self.task.to_step_indices(time)
            period_starts = step_indices // period * period * self.task.time_grid.step
            cell_indices = observed_cells.get_indexer(cell_ids)
            return QueryPoints(period_starts, cell_indices, step_indices % period)

        space = MatrixSpace.create_rectangular(len(observed_cells), period)
        train_points = fold_points(self.train.time, self.cell_keys.train)
        return (
            Observations.from_unsorted(space, *train_points.to_tuple(), values),
            fold_points(self.queries.time, self.cell_keys.query),
        )

    def _add_cell_features(self, residuals: Array) -> None:
        """Add means over the query's cell, and the cell's sampling density."""
        self.prediction_columns += [
            self.by_cell.compute_group_means(self.train.value),
            *self.by_cell.compute_window_means(self.train.value, _CELL_WINDOW_SIZES),
        ]
        self.residual_columns += [
            self.by_cell.compute_group_means(residuals),
            *self.by_cell.compute_window_means(residuals, (1, 4)),
        ]
        self.context_columns += [
            *self.by_cell.compute_neighbor_time_distances(),
            self.by_cell.group_sizes,
        ]

    def _add_marginal_features(self, residuals: Array) -> None:
        """Add mean residuals near the query's time in its row, its column and the whole matrix."""
        by_row = self._group_by(self.row_keys)
        by_col = self._group_by(self.col_keys)
        self.context_columns += [by_row.group_sizes, by_col.group_sizes]
        for grouping in (by_row, by_col, self._group_by(self.global_keys)):
            self.residual_columns += [
                grouping.compute_same_time_means(residuals),
                *grouping.compute_window_means(residuals, (4, 64)),
            ]

    def _add_transposed_cell_features(self, residuals: Array) -> None:
        """Add means over the cell whose row and column labels are the query's, swapped."""
        transposed_ids = _compute_transposed_cell_ids(self.task, self.queries)
        by_transposed_cell = self._group_by(_GroupKeys(self.cell_keys.train, transposed_ids))
        self.prediction_columns += [
            by_transposed_cell.compute_same_time_means(self.train.value),
            by_transposed_cell.compute_group_means(self.train.value),
        ]
        self.residual_columns += [
            by_transposed_cell.compute_same_time_means(residuals),
            *by_transposed_cell.compute_window_means(residuals, (4,)),
        ]

    def _add_seasonal_features(self, period: int, residuals: Array) -> None:
        """Add means over the observations with the query's phase of `period` steps."""
        values = self.train.value
        train_phases = self.task.to_step_indices(self.train.time) % period
        query_phases = self.task.to_step_indices(self.queries.time) % period

        def group_by_phase(keys: _GroupKeys) -> GroupedWindowMeans:
            return self._group_by(
                _GroupKeys(keys.train * period + train_phases, keys.query * period + query_phases)
            )

        by_cell_phase = group_by_phase(self.cell_keys)
        by_marginal_phase = [
            group_by_phase(keys) for keys in (self.row_keys, self.col_keys, self.global_keys)
        ]
        # The grouping by cell, with the training observations as the queries.
        train_by_cell = GroupedWindowMeans(
            self.cell_keys.train, self.train.time, self.cell_keys.train, self.train.time
        )
        self.prediction_columns += [
            by_cell_phase.compute_group_means(values),
            *by_cell_phase.compute_window_means(values, (1, 3)),
        ]

        # Multiplicative: the cell's mean times the seasonal index of its row, column or matrix.
        if self.task.is_nonnegative:
            train_cell_means = train_by_cell.compute_group_means(values)
            query_cell_means = self.by_cell.compute_group_means(values)
            for grouping in by_marginal_phase:
                expected_means = grouping.compute_group_means(train_cell_means)
                expected_means = np.where(expected_means > 0, expected_means, np.nan)
                seasonal_indices = grouping.compute_group_means(values) / expected_means
                self.prediction_columns.append(query_cell_means * seasonal_indices)

        # Additive: the cell's trailing mean, plus this phase's deviation from its trailing mean.
        train_levels, _ = train_by_cell.compute_window_means(values, (period,))
        query_levels, _ = self.by_cell.compute_window_means(values, (period,))
        deviations = np.nan_to_num(values - train_levels)
        for mean_deviations in by_cell_phase.compute_window_means(deviations, (1, 4)):
            self.prediction_columns.append(query_levels + mean_deviations)

        for grouping in (by_cell_phase, *by_marginal_phase):
            self.residual_columns.append(grouping.compute_group_means(residuals))
        self.context_columns.append(query_phases)


def _compute_transposed_cell_ids(task: PredictionTask, queries: QueryPoints) -> Array:
    """Return the id of each query's cell with its row and column labels swapped."""
    # Both lookup tables end with −1, so that an unknown label stays unknown.
    row_of_col = np.append(task.axis_metadata.row_index_of_column, -1)
    col_of_row = np.full(task.train.space.n_rows + 1, -1)
    has_row = row_of_col >= 0
    col_of_row[row_of_col[has_row]] = np.flatnonzero(has_row)
    return task.compute_cell_ids(row_of_col[queries.col], col_of_row[queries.row])
