"""Dynamic multidimensional scaling (MDS): d_ij(t) = ‖x_i(t) − x_j(t)‖ + noise.

Each coordinate of each point is a Gaussian process with the prior of the dynamic factor model. The
Gibbs sampler is approximate, because it linearizes the distances around the previous draw.
"""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from smoothrank.core.knots import find_knot_interval, find_nearest_knot
from smoothrank.core.observations import Observations
from smoothrank.core.predictor import FitStage, PredictiveMoments, Predictor
from smoothrank.core.query_points import QueryPoints
from smoothrank.core.remapping import IndexRemapping
from smoothrank.estimators.base import EstimatorTags, FitContext, FitResult
from smoothrank.estimators.compute_budget import ComputeBudget
from smoothrank.estimators.dynamic_factor.config import PRIOR, SAMPLER
from smoothrank.estimators.dynamic_factor.inference import SamplingSchedule
from smoothrank.estimators.dynamic_factor.remapping import (
    remap_temporal_structure,
    rescale_lengthscales,
)
from smoothrank.estimators.dynamic_factor.state_space import kalman
from smoothrank.estimators.dynamic_factor.state_space.hyperparameters import (
    HyperparameterSpace,
    update_hyperparameters,
)
from smoothrank.estimators.dynamic_factor.temporal_structure import TemporalStructure
from smoothrank.estimators.dynamic_factor.terms.low_rank_posterior import QuantizedDraws
from smoothrank.estimators.dynamic_factor.terms.observation_groups import (
    ObservationGroups,
    group_by_either_label,
)
from smoothrank.utils.arrays import Array, compile_in_place_kernel
from smoothrank.utils.simd import clear_array

_MIN_NOISE_VARIANCE = 1e-11


@dataclass(frozen=True)
class DynamicMDSConfig:
    """The hand-set constants of dynamic MDS, besides those that it shares with the factor model.

    Attributes
    ----------
    min_points, max_points, max_dimensions
        The limits on the embedding's size.
    min_eigenvalue_fraction, noise_eigenvalue_ratio
        A dimension's eigenvalue must exceed these multiples of the largest, and of the magnitude of
        the most negative.
    n_smacof_rounds, n_smacof_iterations
        The first iteration of each round instead uses classical MDS, and selects the dimensions.
    max_relative_stress
        The method does not apply if the static embedding's RMSE exceeds this fraction of the
        standard deviation of the cells' mean distances.
    burn_in_multiplier
        Trajectories start constant in time, and need this many times the burn-in of factors.
    """

    min_points: int = 4
    max_points: int = 1500
    max_dimensions: int = 8
    min_eigenvalue_fraction: float = 0.01
    noise_eigenvalue_ratio: float = 1.5
    n_smacof_rounds: int = 3
    n_smacof_iterations: int = 20
    max_relative_stress: float = 0.25
    burn_in_multiplier: int = 6


MDS = DynamicMDSConfig()


class ClassicalMDSResult(NamedTuple):
    """`coordinates` (n_points, n_dimensions), and all `eigenvalues` in decreasing order."""

    coordinates: Array
    eigenvalues: Array


class _DistanceObservations(NamedTuple):
    """Each observation's two points, nearest knot, and distance over the `distance_scale`."""

    row: Array
    col: Array
    knot: Array
    distance: Array


@dataclass(frozen=True)
class DynamicMDSState:
    """The last draw of a chain.

    Attributes
    ----------
    distance_scale
        The unit of all other fields: the root mean square of the first fit's distances.
    knots
        The normalized times between which trajectories are linear.
    trajectories : (n_points, n_dimensions, n_knots)
        The coordinates.
    hyperparameters
        The Gaussian process prior that all coordinates share.
    noise_variance
        The variance of an observed distance.
    """

    distance_scale: float
    knots: Array
    trajectories: Array
    hyperparameters: Array
    noise_variance: float


@dataclass(frozen=True)
class DynamicMDSPosterior(Predictor):
    """The posterior of the distances.

    Attributes
    ----------
    temporal_structure
        The table's knots, for a warm start.
    coordinate_draws
        Draws of shape (n_knots, n_points, n_dimensions), at the knots of `state`.
    state
        The chain's last state.
    """

    can_forecast: ClassVar[bool] = True
    can_draw_samples: ClassVar[bool] = True

    temporal_structure: TemporalStructure
    coordinate_draws: QuantizedDraws
    state: DynamicMDSState

    def predict_mean(self, time: Array, row: Array, col: Array) -> Array:
        return self.predict(QueryPoints(time, row, col)).mean

    def predict(self, points: QueryPoints) -> PredictiveMoments:
        draws = self._evaluate_draws(points)
        noise_variance = self.state.noise_variance * self.state.distance_scale**2
        return PredictiveMoments(
            draws.mean(axis=1), draws.var(axis=1, ddof=1), np.full(len(draws), noise_variance)
        )

    def draw_samples(self, points: QueryPoints, n_samples: int, rng: np.random.Generator) -> Array:
        """Return the stored draws, repeated cyclically if `n_samples` exceeds their number."""
        draws = self._evaluate_draws(points).T
        return draws[np.arange(n_samples) % len(draws)]

    def can_warm_start(self, observations: Observations) -> bool:
        return observations.space == self.space

    def remap_indices(self, remapping: IndexRemapping, observations: Observations) -> Predictor:
        state = replace(
            self.state,
            knots=remapping.remap_time(self.state.knots),
            hyperparameters=rescale_lengthscales(remapping, self.state.hyperparameters),
        )
        structure = remap_temporal_structure(self.temporal_structure, remapping, observations)
        return replace(self, temporal_structure=structure, state=state)

    def warm_start(
        self, observations: Observations, stage: FitStage, rng: np.random.Generator
    ) -> Predictor:
        estimator = DynamicMDSEstimator(
            self.temporal_structure, ComputeBudget.from_observations(observations)
        )
        return estimator.refit(observations, self.state, stage, rng).predictor

    def _evaluate_draws(self, points: QueryPoints) -> Array:
        """Compute each draw's distance at `points`, as (n_queries, n_draws)."""
        knot_indices, fractions = find_knot_interval(self.state.knots, points.time)
        distances = np.empty((len(fractions), self.coordinate_draws.deviations.shape[2]))
        _compute_distance_draws(
            self.coordinate_draws.mean,
            self.coordinate_draws.quantization_step,
            self.coordinate_draws.deviations,
            knot_indices,
            fractions,
            points.row.astype(np.int32),
            points.col.astype(np.int32),
            distances,
        )
        return self.state.distance_scale * distances


@dataclass(frozen=True)
class DynamicMDSEstimator:
    """Dynamic multidimensional scaling as an estimator. Its state is a `DynamicMDSState`."""

    key: ClassVar[str] = "points"
    label: ClassVar[str] = "dynamic multidimensional scaling"
    tags: ClassVar[EstimatorTags] = EstimatorTags(is_stochastic=True)

    temporal_structure: TemporalStructure
    budget: ComputeBudget

    def fit(
        self, observations: Observations, context: FitContext, rng: np.random.Generator
    ) -> FitResult | None:
        if np.ptp(observations.value) == 0:
            return None
        state = initialize_mds_state(observations, self.temporal_structure)
        if state is None:
            return None
        return self._run_chain(observations, state, self.budget.screening_schedule, rng)

    def refit(
        self, observations: Observations, state: Any, stage: FitStage, rng: np.random.Generator
    ) -> FitResult:
        schedule = self.budget.build_sampling_schedule(stage, state.trajectories.size)
        return self._run_chain(observations, state, schedule, rng)

    def _run_chain(
        self,
        observations: Observations,
        state: DynamicMDSState,
        schedule: SamplingSchedule,
        rng: np.random.Generator,
    ) -> FitResult:
        schedule = replace(
            schedule, n_burn_in_sweeps=MDS.burn_in_multiplier * schedule.n_burn_in_sweeps
        )
        posterior = fit_mds_posterior(observations, self.temporal_structure, state, schedule, rng)
        return FitResult(posterior, posterior.state)


def compute_classical_mds(distances: Array, n_dimensions: int) -> ClassicalMDSResult:
    """Embed points by the eigendecomposition of their double-centered squared distances.

    Parameters
    ----------
    distances : (n_points, n_points)
        A symmetric matrix.
    n_dimensions
        The number of coordinates. Those with a negative eigenvalue are 0.

    Returns
    -------
    ClassicalMDSResult
        The coordinates whose inner products best match `distances`, and all eigenvalues.
    """
    squares = distances**2
    gram = (squares.mean(axis=0) + squares.mean(axis=1)[:, None] - squares.mean() - squares) / 2
    eigenvalues, eigenvectors = np.linalg.eigh(gram)
    eigenvalues, eigenvectors = eigenvalues[::-1], eigenvectors[:, ::-1]
    scales = np.sqrt(np.maximum(eigenvalues[:n_dimensions], 0))
    return ClassicalMDSResult(eigenvectors[:, :n_dimensions] * scales, eigenvalues)


def initialize_mds_state(
    observations: Observations, structure: TemporalStructure
) -> DynamicMDSState | None:
    """Start from static points that match each cell's mean distance; None if no points do."""
    distance_scale = float(np.sqrt(np.mean(observations.value**2)))
    cell_starts = observations.cell_starts
    cells = observations.points.take(cell_starts[:-1])
    cell_sums = np.add.reduceat(observations.value, cell_starts[:-1])
    cell_means = cell_sums / np.diff(cell_starts) / distance_scale
    coordinates = _fit_static_embedding(observations.space.n_rows, cells.row, cells.col, cell_means)
    distances = _compute_pairwise_distances(coordinates)
    stress = np.sqrt(np.mean((distances[cells.row, cells.col] - cell_means) ** 2))
    if stress > MDS.max_relative_stress * cell_means.std():
        return None

    residual = distances[observations.row, observations.col] - observations.value / distance_scale
    noise_variance = float(np.mean(residual**2)) + _MIN_NOISE_VARIANCE
    hyperparameter_space = HyperparameterSpace(structure.knot_step)
    hyperparameters = hyperparameter_space.initialize_hyperparameters(noise_variance)
    # The slow process holds the static coordinates: it is large, and nearly constant.
    hyperparameters[kalman.SLOW_OU_VARIANCE] = np.log(np.mean(coordinates**2))
    hyperparameters[kalman.SLOW_OU_LENGTHSCALE] = np.log(PRIOR.max_slow_lengthscale)
    knots = np.array([0.0, 1.0])
    trajectories = np.repeat(coordinates[:, :, None], len(knots), axis=2)
    return DynamicMDSState(distance_scale, knots, trajectories, hyperparameters, noise_variance)


def fit_mds_posterior(
    observations: Observations,
    structure: TemporalStructure,
    state: DynamicMDSState,
    schedule: SamplingSchedule,
    rng: np.random.Generator,
) -> DynamicMDSPosterior:
    """Run the Gibbs sampler from `state`, and build the posterior of its retained draws."""
    knots = structure.knots
    trajectories = _interpolate_trajectories(state, knots)
    noise_variance = state.noise_variance
    distance_observations = _DistanceObservations(
        observations.row,
        observations.col,
        find_nearest_knot(knots, observations.time),
        observations.value / state.distance_scale,
    )
    point_groups = group_by_either_label(observations)
    node_spacings = kalman.compute_node_spacings(knots, np.array([0, len(knots)]))
    spacings, spacing_indices = kalman.index_spacings(node_spacings)
    filter_output = kalman.FilterOutput.allocate(len(spacings), len(knots))
    bounds = HyperparameterSpace(structure.knot_step).bounds
    hyperparameters = np.clip(state.hyperparameters, *bounds)
    n_points, n_dimensions, n_knots = trajectories.shape
    n_series = n_points * n_dimensions
    n_sampled_series = int(np.clip(SAMPLER.max_sample_size // n_knots, 1, n_series))
    targets, precision = np.zeros((2, n_series, n_knots))
    retained_sweeps = schedule.n_burn_in_sweeps + schedule.retained_sweeps
    draws = []
    for sweep in range(schedule.n_burn_in_sweeps + schedule.n_sweeps):
        residual_sum_of_squares = _draw_trajectories(
            distance_observations,
            point_groups,
            trajectories,
            hyperparameters,
            1 / noise_variance,
            kalman.LatentSeries(spacings, spacing_indices, np.ones(1), targets, precision),
            filter_output,
            rng.standard_normal(targets.shape),
            SAMPLER.overrelaxation,
        )
        noise_variance = max(
            residual_sum_of_squares / rng.chisquare(len(observations)), _MIN_NOISE_VARIANCE
        )
        series = rng.choice(n_series, n_sampled_series, replace=False)
        sample = kalman.LatentSeries(
            spacings=spacings,
            spacing_indices=np.tile(spacing_indices, n_sampled_series),
            variance_multipliers=np.ones(n_sampled_series),
            targets=targets[series].ravel(),
            precision=precision[series].ravel(),
        )
        update_hyperparameters(hyperparameters, bounds, sample, rng)
        if sweep in retained_sweeps:
            draws.append(trajectories.transpose(2, 0, 1).astype(np.float32))
    final_state = DynamicMDSState(
        distance_scale=state.distance_scale,
        knots=knots,
        trajectories=trajectories.astype(np.float32),
        hyperparameters=hyperparameters,
        noise_variance=float(noise_variance),
    )
    return DynamicMDSPosterior(
        observations.space, structure, QuantizedDraws.from_draws(draws), final_state
    )


def _fit_static_embedding(n_points: int, row: Array, col: Array, cell_means: Array) -> Array:
    """Fit coordinates to the cells' distances by SMACOF, imputing the others from the fit."""
    distances = np.full((n_points, n_points), cell_means.mean())
    for iteration in range(MDS.n_smacof_rounds * MDS.n_smacof_iterations):
        distances[row, col] = distances[col, row] = cell_means
        np.fill_diagonal(distances, 0)
        if iteration % MDS.n_smacof_iterations == 0:
            coordinates, eigenvalues = compute_classical_mds(distances, MDS.max_dimensions)
            # The most negative eigenvalue shows the size of those that are noise.
            threshold = max(
                -MDS.noise_eigenvalue_ratio * eigenvalues[-1],
                MDS.min_eigenvalue_fraction * eigenvalues[0],
            )
            n_significant = np.sum(eigenvalues[: MDS.max_dimensions] > threshold)
            coordinates = coordinates[:, : max(n_significant, 1)]
        else:
            # The Guttman transform.
            fitted = _compute_pairwise_distances(coordinates)
            ratios = distances / (fitted + np.eye(n_points) + 1e-12)
            row_sums = ratios.sum(axis=1)[:, None]
            coordinates = (row_sums * coordinates - ratios @ coordinates) / n_points
        distances = _compute_pairwise_distances(coordinates)
    return coordinates


def _compute_pairwise_distances(coordinates: Array) -> Array:
    squared_norms = np.sum(coordinates**2, axis=1)
    squares = squared_norms + squared_norms[:, None] - 2 * coordinates @ coordinates.T
    return np.sqrt(np.maximum(squares, 0))


def _interpolate_trajectories(state: DynamicMDSState, knots: Array) -> Array:
    indices, fraction = find_knot_interval(state.knots, knots)
    before, after = state.trajectories[:, :, indices], state.trajectories[:, :, indices + 1]
    return np.ascontiguousarray((1 - fraction) * before + fraction * after)


@compile_in_place_kernel
def _draw_trajectories(
    observations: _DistanceObservations,
    point_groups: ObservationGroups,
    trajectories: Array,
    hyperparameters: Array,
    noise_precision: float,
    all_series: kalman.LatentSeries,
    filter_output: kalman.FilterOutput,
    normal_draws: Array,
    overrelaxation: float,
) -> float:
    """Draw each coordinate's series in turn, and return the residual sum of squares.

    `trajectories` (n_points, n_dimensions, n_knots) is updated in place. `all_series` has the
    spacings of one series. Its targets and precision, which receive the pseudo-observations, have
    the shape (n_points · n_dimensions, n_knots) of `normal_draws`.
    """
    row, col, knot, distance = observations
    indices, starts = point_groups
    n_dimensions = trajectories.shape[1]
    sum_of_squares = 0.0
    spacings, spacing_indices, unit_multiplier, all_targets, all_precision = all_series
    for point in range(len(trajectories)):
        for dimension in range(n_dimensions):
            values = trajectories[point, dimension]
            series = point * n_dimensions + dimension
            targets, precision = all_targets[series], all_precision[series]
            clear_array(targets)
            clear_array(precision)
            for j in indices[starts[point] : starts[point + 1]]:
                other = row[j] + col[j] - point
                t = knot[j]
                squared_distance = 1e-24
                for k in range(n_dimensions):
                    squared_distance += (trajectories[point, k, t] - trajectories[other, k, t]) ** 2
                fitted = np.sqrt(squared_distance)
                gradient = (values[t] - trajectories[other, dimension, t]) / fitted
                targets[t] += gradient * (distance[j] - fitted)
                # The Gauss–Newton curvature, plus the second-order term where that is positive:
                # a point that is too far from another would otherwise oscillate around it.
                precision[t] += gradient**2 + (1 - gradient**2) * max(1 - distance[j] / fitted, 0.0)
                # Each observation is visited once per dimension of both of its points.
                sum_of_squares += (distance[j] - fitted) ** 2 / (2 * n_dimensions)
            for t in range(len(values)):
                targets[t] = values[t] + targets[t] / (precision[t] + 1e-300)
                precision[t] *= noise_precision
            problem = kalman.LatentSeries(
                spacings, spacing_indices, unit_multiplier, targets, precision
            )
            kalman.run_filter(problem, hyperparameters, filter_output)
            kalman.run_smoother(
                problem, filter_output, normal_draws[series], overrelaxation, values, values[:0]
            )
    return sum_of_squares


@compile_in_place_kernel
def _compute_distance_draws(
    mean: Array,
    quantization_step: Array,
    deviations: Array,
    knot_indices: Array,
    fractions: Array,
    row: Array,
    col: Array,
    distances: Array,
) -> None:
    """Fill `distances` (n_queries, n_draws) from the fields of `coordinate_draws`.

    A query's time lies `fractions` of the way from its knot in `knot_indices` to the next.
    """
    for query in range(len(row)):
        i, j = row[query], col[query]
        knot = np.int64(knot_indices[query])
        for draw in range(distances.shape[1]):
            squared_distance = 0.0
            for k in range(mean.shape[2]):
                difference = 0.0
                for t, weight in ((knot, 1 - fractions[query]), (knot + 1, fractions[query])):
                    deviation = (
                        quantization_step[i, k] * deviations[t, i, draw, k]
                        - quantization_step[j, k] * deviations[t, j, draw, k]
                    )
                    difference += weight * (mean[t, i, k] - mean[t, j, k] + deviation)
                squared_distance += difference * difference
            distances[query, draw] = np.sqrt(squared_distance)
