"""Baseline predictors, which are also the fallback for queries that others do not support."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from smoothrank.core.observations import Observations
from smoothrank.core.predictor import FitStage, Predictor
from smoothrank.core.space import MatrixSpace
from smoothrank.utils.arrays import Array, compile_in_place_kernel

_N_TIME_KNOTS = 33
# Each effect is shrunk as if it had this many further observations with a residual of zero.
_PRIOR_COUNT = 2.0
# The relaxation factor of each backfitting sweep.
_STEP_SIZES = (0.75, 0.35, 0.6, 0.45)


@dataclass(frozen=True)
class AdditiveEffects(Predictor):
    """The sum of an intercept, a row effect, a column effect and a piecewise linear time effect.

    Attributes
    ----------
    row_effects : (n_rows + 1,)
    col_effects : (n_cols + 1,)
        The last entry of each is zero, for an unknown label.
    time_effects : (n_knots,)
        The values at equally spaced knots on [0, 1].
    """

    intercept: float
    row_effects: Array
    col_effects: Array
    time_effects: Array

    def predict_mean(self, time: Array, row: Array, col: Array) -> Array:
        return self._compute_trend(time) + (self.row_effects[row] + self.col_effects[col])

    def predict_matrix(self, time: float) -> Array:
        return self._compute_trend(time) + (self.row_effects[:-1, None] + self.col_effects[:-1])

    def has_support(self, time: Array, index: Array, axis: int) -> Array:
        return np.ones(len(index), bool)

    def warm_start(
        self, observations: Observations, stage: FitStage, rng: np.random.Generator
    ) -> Predictor:
        # The global mean is stored as additive effects with fewer time knots.
        if len(self.time_effects) < _N_TIME_KNOTS:
            return fit_global_mean(observations)
        return fit_additive_effects(observations)

    def _compute_trend(self, time: Array | float) -> Array | float:
        knots = np.linspace(0, 1, len(self.time_effects))
        return self.intercept + np.interp(time, knots, self.time_effects)


def compute_stable_mean(values: Array) -> float:
    """Compute the mean, without rounding error if all `values` are equal."""
    return float(values[0] + (values - values[0]).mean())


def fit_global_mean(observations: Observations) -> AdditiveEffects:
    """Fit the intercept alone."""
    space = observations.space
    return AdditiveEffects(
        space,
        intercept=compute_stable_mean(observations.value),
        row_effects=np.zeros(space.n_rows + 1),
        col_effects=np.zeros(space.n_cols + 1),
        time_effects=np.zeros(2),
    )


def fit_additive_effects(observations: Observations) -> AdditiveEffects:
    """Fit ridge-penalized row, column and time effects by a few sweeps of backfitting.

    Parameters
    ----------
    observations
        At least one. In a self-adjoint space, rows and columns share their effects.

    Returns
    -------
    The effects. Those of time knots without observations are interpolated.
    """
    intercept = compute_stable_mean(observations.value)
    return fit_additive_effects_to_shards(observations.space, lambda: [observations], intercept)


def fit_additive_effects_to_shards(
    space: MatrixSpace, iterate_shards: Callable[[], Iterable[Observations]], intercept: float
) -> AdditiveEffects:
    """Fit the effects around `intercept`, with one call of `iterate_shards` for each sweep."""
    col_offset = 0 if space.is_self_adjoint else space.n_rows + 1
    knot_offset = col_offset + space.n_cols + 1
    effects = np.zeros(knot_offset + _N_TIME_KNOTS)
    # Damped Jacobi sweeps, which move each effect toward the mean of its partial residuals.
    for step_size in _STEP_SIZES:
        sums, counts = -_PRIOR_COUNT * effects, np.zeros(len(effects))
        for shard in iterate_shards():
            _add_residuals(
                *shard.points.to_tuple(),
                shard.value,
                intercept,
                (col_offset, knot_offset),
                (effects, sums, counts),
            )
        effects += step_size * sums / (counts + _PRIOR_COUNT)
    observed_knots = np.flatnonzero(counts[knot_offset:])
    return AdditiveEffects(
        space,
        intercept,
        row_effects=effects[: space.n_rows + 1],
        col_effects=effects[col_offset:knot_offset],
        time_effects=np.interp(
            np.arange(_N_TIME_KNOTS), observed_knots, effects[knot_offset:][observed_knots]
        ),
    )


@compile_in_place_kernel
def _add_residuals(
    time: Array,
    row: Array,
    col: Array,
    value: Array,
    intercept: float,
    offsets: tuple[int, int],
    state: tuple[Array, Array, Array],
) -> None:
    """Add each observation's residual to the sums of its three effects, and 1 to their counts.

    The input arrays are (n_observations,). `state` has the effects, sums and counts, each of shape
    (knot_offset + _N_TIME_KNOTS,): rows from index 0, then columns and time knots from `offsets`.
    """
    col_offset, knot_offset = offsets
    effects, sums, counts = state
    for j in range(len(value)):
        row_index = np.int64(row[j])
        col_index = col_offset + col[j]
        knot = knot_offset + int(time[j] * (_N_TIME_KNOTS - 1) + 0.500001)
        residual = value[j] - intercept - effects[row_index] - effects[col_index] - effects[knot]
        for index in (row_index, col_index, knot):
            sums[index] += residual
            counts[index] += 1


@dataclass(frozen=True)
class CellInterpolator(Predictor):
    """Linear interpolation in time within each cell, constant beyond the cell's observations.

    `observations` has no replicates. `additive_effects` predicts the cells without observations.
    """

    observations: Observations
    additive_effects: AdditiveEffects

    def predict_mean(self, time: Array, row: Array, col: Array) -> Array:
        times = self.observations.time
        values = self.observations.value
        start, stop, insertion_index = self.observations.locate_points(time, row, col)
        before = np.minimum(np.maximum(insertion_index - 1, start), len(times) - 1)
        after = np.minimum(insertion_index, stop - 1)
        width = times[after] - times[before]
        fraction = (time - times[before]) / np.where(width > 0, width, np.inf)
        interpolated = values[before] + fraction * (values[after] - values[before])
        fallback = self.additive_effects.predict_mean(time, row, col)
        return np.where(stop > start, interpolated, fallback)

    def warm_start(
        self, observations: Observations, stage: FitStage, rng: np.random.Generator
    ) -> Predictor:
        return fit_cell_interpolator(observations)


def fit_cell_interpolator(observations: Observations) -> CellInterpolator:
    """Build the interpolator through the means of the replicates at each cell and time."""
    return CellInterpolator(
        observations.space, _average_replicates(observations), fit_additive_effects(observations)
    )


def _average_replicates(observations: Observations) -> Observations:
    is_first = observations.mask_first_replicates()
    if is_first.all():
        return observations
    starts = np.flatnonzero(is_first)
    counts = np.diff(starts, append=len(observations))
    means = np.add.reduceat(observations.value, starts) / counts
    return observations.select_subset(starts).with_values(means)
