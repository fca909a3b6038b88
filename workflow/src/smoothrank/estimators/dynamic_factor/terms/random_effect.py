"""Sampling a random effect: independent Gaussian processes, one per group, with a shared prior."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from smoothrank.core.observations import Observations
from smoothrank.core.seasonality import Seasonality
from smoothrank.estimators.dynamic_factor.config import PRIOR, SAMPLER
from smoothrank.estimators.dynamic_factor.rounding import round_to_bfloat16, round_to_noise_level
from smoothrank.estimators.dynamic_factor.state_space import kalman
from smoothrank.estimators.dynamic_factor.state_space.hyperparameters import (
    HyperparameterSpace,
    update_hyperparameters,
)
from smoothrank.estimators.dynamic_factor.state_space.whitening import (
    N_FILTER_COEFFICIENTS,
    fill_filter_coefficients,
)
from smoothrank.estimators.dynamic_factor.temporal_structure import TemporalStructure
from smoothrank.estimators.dynamic_factor.terms.base import WorkingResponse
from smoothrank.estimators.dynamic_factor.terms.grouping import CELL_GROUPING, Grouping
from smoothrank.estimators.dynamic_factor.terms.random_effect_posterior import RandomEffectPosterior
from smoothrank.estimators.dynamic_factor.variance_multipliers import (
    GroupAssignment,
    VarianceMultipliers,
)
from smoothrank.utils.arrays import Array, compile_in_place_kernel
from smoothrank.utils.parallel import map_slices

_NODE_BATCH_SIZE = 30_000


@dataclass(frozen=True)
class RandomEffectState:
    """The prior of a random effect, for a warm start. Its values are drawn again.

    `multiplier_state` is from `VarianceMultipliers.get_state`.
    """

    hyperparameters: Array
    multiplier_state: dict[str, Array]


class _SeriesBatch(NamedTuple):
    """Consecutive whole series and their nodes, which one thread processes.

    `spacings` and `spacing_indices` are as in `LatentSeries`.
    """

    series: slice
    nodes: slice
    spacings: Array
    spacing_indices: Array


class _Draw(NamedTuple):
    """The quantities that are averaged over sweeps."""

    values: Array
    hyperparameters: Array
    log_multipliers: Array


class RandomEffectTerm:
    """A `Term` with the latent series that `grouping` defines.

    The observations with the same series and coordinate share a node.

    Attributes
    ----------
    has_node_per_observation
        True for the cell effect, whose node j is observation j. That lets the loadings' draw
        integrate it out.
    node_indices : (n_observations,)
        Each observation's node. It is n_nodes if the term does not apply.
    node_coordinates, node_spacings : (n_nodes,)
        Sorted by series, and then by coordinate.
    series_ids : (n_series,)
        Increasing. Series s has the nodes series_starts[s]:series_starts[s + 1].
    values : (n_nodes + 1,)
        The current draw, followed by 0.
    variance_multipliers : (n_series,)
        The products of `multiplier_model`.
    """

    def __init__(
        self,
        grouping: Grouping,
        observations: Observations,
        structure: TemporalStructure,
        state: RandomEffectState | None = None,
    ) -> None:
        self.grouping = grouping
        self.space = observations.space
        self.has_node_per_observation = grouping == CELL_GROUPING

        axis_metadata = structure.axis_metadata
        group_ids = grouping.compute_group_ids(axis_metadata, observations.row, observations.col)
        phases = None
        if seasonality := grouping.seasonality:
            phases = seasonality.find_nearest_phase(axis_metadata.time_axis, observations.time)
        series_ids, coordinates = grouping.compute_series_coordinates(
            group_ids, observations.time, phases
        )
        self.node_indices, node_observations = self._assign_nodes(
            group_ids, series_ids, coordinates
        )
        n_nodes = len(node_observations)
        first_nodes = np.flatnonzero(np.diff(series_ids[node_observations], prepend=-1))
        series_observations = node_observations[first_nodes]
        self.series_starts = np.append(first_nodes, n_nodes)
        self.series_ids = series_ids[series_observations]
        self.node_coordinates = coordinates[node_observations]
        self.node_spacings = kalman.compute_node_spacings(self.node_coordinates, self.series_starts)
        self.values = np.zeros(n_nodes + 1)
        self._batches = _partition_series(self.series_starts, self.node_spacings)

        self.multiplier_model = _build_multiplier_model(
            grouping, observations, group_ids, series_observations
        )
        self.hyperparameter_space = HyperparameterSpace(
            _compute_step_size(grouping, self.node_spacings)
        )
        self.hyperparameter_bounds = self.hyperparameter_space.bounds
        if state:
            self.hyperparameters = np.clip(state.hyperparameters, *self.hyperparameter_bounds)
            self.multiplier_model.restore_state(state.multiplier_state)
        else:
            self.hyperparameters = self.hyperparameter_space.initialize_hyperparameters(1.0)
        self.variance_multipliers = self.multiplier_model.combine_multipliers()
        self._draw_sums = _Draw(*map(np.zeros_like, self._get_current_draw()))

    def get_state(self) -> RandomEffectState:
        return RandomEffectState(self.hyperparameters.copy(), self.multiplier_model.get_state())

    def draw_conditional(
        self,
        working_response: WorkingResponse,
        overrelaxation: float,
        rng: np.random.Generator,
        previous_residual: Array | None = None,
    ) -> None:
        """Draw all series by the simulation smoother, with one random stream per batch.

        After a step that has integrated the cell effect out, pass the `previous_residual` from
        before that step. Over-relaxation must reflect the draw about the mean that it had then.
        """
        targets, precision = self._aggregate_residuals(working_response)
        if previous_residual is not None:
            residual_change = working_response.residual - previous_residual
            targets -= overrelaxation / (1 + overrelaxation) * residual_change
        batch_rngs = rng.spawn(len(self._batches)) if len(self._batches) > 1 else [rng]

        def draw_batch(task: tuple[_SeriesBatch, np.random.Generator]) -> Array:
            batch, batch_rng = task
            problem = self._build_problem(batch, targets, precision)
            previous_draw = self.values[batch.nodes]
            output = kalman.filter_series(problem, self.hyperparameters)
            return kalman.draw_from_posterior(
                problem, output, previous_draw, overrelaxation, batch_rng
            )

        draws = map_slices(draw_batch, list(zip(self._batches, batch_rngs, strict=True)))
        self.set_values(np.concatenate([*draws, [0.0]]), working_response)

    def accumulate_draw(self, is_retained: bool) -> None:
        """Add the draw to the sums. None is stored, since the posterior has a closed form."""
        for total, draw in zip(self._draw_sums, self._get_current_draw(), strict=True):
            total += draw

    def average_draws(self, n_sweeps: int, working_response: WorkingResponse) -> None:
        mean = _Draw(*(total / n_sweeps for total in self._draw_sums))
        self.hyperparameters = mean.hyperparameters
        self.multiplier_model.values = np.exp(mean.log_multipliers)
        self.variance_multipliers = self.multiplier_model.combine_multipliers()
        self.values = np.zeros_like(mean.values)
        self.set_values(mean.values, working_response)

    def finalize_posterior(self, working_response: WorkingResponse) -> RandomEffectPosterior:
        targets, precision = self._aggregate_residuals(working_response)
        means, _ = self._compute_posterior_moments(targets, precision, with_variance=False)
        self.set_values(np.append(means, 0.0), working_response)
        n_rows, n_cols = self.space.shape
        return RandomEffectPosterior(
            grouping=self.grouping,
            hyperparameters=self.hyperparameters,
            series_ids=self.series_ids,
            series_starts=self.series_starts,
            node_coordinates=self.node_coordinates,
            pseudo_observations=round_to_noise_level(targets, precision),
            precision=round_to_bfloat16(precision),
            variance_multipliers=round_to_bfloat16(self.variance_multipliers),
            row_multipliers=round_to_bfloat16(self._get_label_multipliers("row", n_rows)),
            col_multipliers=round_to_bfloat16(self._get_label_multipliers("col", n_cols)),
        )

    def compute_seasonal_variance(self, seasonality: Seasonality) -> float:
        if self.grouping.seasonality != seasonality:
            return 0.0
        return float(np.var(self.values[self.node_indices]))

    def set_values(self, values: Array, working_response: WorkingResponse) -> None:
        """Replace the current draw by `values`, and update the residuals."""
        _update_residuals(self.node_indices, self.values, values, working_response.residual)
        self.values = values

    def initialize_hyperparameters(self, working_response: WorkingResponse) -> None:
        """Start from a variance that is a small fraction of the noise variance."""
        variance = PRIOR.initial_effect_variance_fraction / float(
            np.median(working_response.precision)
        )
        self.hyperparameters = self.hyperparameter_space.initialize_hyperparameters(variance)

    def update_hyperparameters(
        self, working_response: WorkingResponse, rng: np.random.Generator
    ) -> None:
        """Run Metropolis steps on a sample of the nodes."""
        sample = self._sample_nodes(working_response, rng)
        update_hyperparameters(self.hyperparameters, self.hyperparameter_bounds, sample, rng)

    def compute_likelihood_gain(
        self, working_response: WorkingResponse, n_steps: int, rng: np.random.Generator
    ) -> float:
        """Run `n_steps` Metropolis steps on a sample of the nodes, and evaluate the gain there.

        The gain is the log marginal likelihood with this term less that without it.
        """
        sample = self._sample_nodes(working_response, rng)
        deviance = update_hyperparameters(
            self.hyperparameters, self.hyperparameter_bounds, sample, rng, n_steps
        )
        null_deviance = sample.precision @ sample.targets**2
        return float(null_deviance - deviance) / 2

    def update_variance_multipliers(
        self, working_response: WorkingResponse, rng: np.random.Generator
    ) -> None:
        """Draw the multipliers approximately: a series counts as its effective sample size."""
        targets, precision = self._aggregate_residuals(working_response)
        means, variances = self._compute_posterior_moments(targets, precision, with_variance=True)
        # For each series: the squared Mahalanobis norm of its posterior mean under the prior, and
        # the trace of its smoother matrix.
        first_nodes = self.series_starts[:-1]
        squared_norms = np.add.reduceat(precision * (targets - means) * means, first_nodes)
        effective_sizes = np.add.reduceat(precision * variances, first_nodes)
        common_factor = self.multiplier_model.update_multipliers(
            np.maximum(squared_norms, 0), effective_sizes, rng
        )
        self.hyperparameters[kalman.VARIANCE_INDICES] += np.log(common_factor)
        self.hyperparameters = np.clip(self.hyperparameters, *self.hyperparameter_bounds)
        self.variance_multipliers = self.multiplier_model.combine_multipliers()

    def compute_filter_coefficients(self, working_response: WorkingResponse) -> Array:
        """Compute the cell effect's whitening filter: (n_observations, N_FILTER_COEFFICIENTS)."""
        coefficients = np.empty((len(self.node_spacings), N_FILTER_COEFFICIENTS), np.float32)

        def fill_batch(batch: _SeriesBatch) -> None:
            problem = self._build_problem(
                batch, working_response.residual, working_response.precision
            )
            output = kalman.filter_series(problem, self.hyperparameters)
            fill_filter_coefficients(problem, output, coefficients[batch.nodes])

        map_slices(fill_batch, self._batches)
        return coefficients

    def _assign_nodes(
        self, group_ids: Array, series_ids: Array, coordinates: Array
    ) -> tuple[Array, Array]:
        """Return each observation's node, and the index of one observation at each node."""
        indices = np.flatnonzero(group_ids >= 0)
        starts_node = np.ones(len(indices), bool)
        if not self.has_node_per_observation:
            indices = indices[np.argsort(coordinates[indices])]
            indices = indices[np.argsort(series_ids[indices], kind="stable")]
            starts_series = np.diff(series_ids[indices]) != 0
            starts_node[1:] = starts_series | (np.diff(coordinates[indices]) != 0)
        node_indices = np.full(len(group_ids), np.count_nonzero(starts_node), np.uint32)
        node_indices[indices] = np.cumsum(starts_node) - 1
        return node_indices, indices[starts_node]

    def _get_current_draw(self) -> _Draw:
        return _Draw(self.values, self.hyperparameters, np.log(self.multiplier_model.values))

    def _get_label_multipliers(self, name: str, n_labels: int) -> Array:
        """Return the multiplier of each "row" or "col" label, followed by 1 for an unknown one."""
        if name not in self.multiplier_model.grouping_names:
            return np.ones(n_labels + 1)
        return np.append(self.multiplier_model.get_multipliers(name), 1)

    def _aggregate_residuals(self, working_response: WorkingResponse) -> tuple[Array, Array]:
        """Compute each node's pseudo-observation and its precision."""
        residual, precision = working_response.residual, working_response.precision
        if self.has_node_per_observation:
            return self.values[:-1] + residual, precision
        weighted_sums, node_precision = sums = np.zeros((2, len(self.values)))
        _sum_by_node(self.node_indices, residual, precision, weighted_sums, node_precision)
        weighted_sums, node_precision = sums[:, :-1]
        return self.values[:-1] + weighted_sums / node_precision, node_precision

    def _sample_nodes(
        self, working_response: WorkingResponse, rng: np.random.Generator
    ) -> kalman.LatentSeries:
        """Take evenly spaced blocks of nodes from a random offset, or all nodes if they are few."""
        targets, precision = self._aggregate_residuals(working_response)
        if len(targets) <= SAMPLER.max_sample_size:
            return self._build_problem(self._batches[0], targets, precision)
        block_size = SAMPLER.sample_block_size
        n_blocks = SAMPLER.max_sample_size // block_size
        stride = len(targets) // n_blocks
        offset = rng.integers(stride - block_size + 1)
        block_starts = stride * np.arange(n_blocks) + offset
        nodes = (block_starts[:, None] + np.arange(block_size)).ravel()
        spacings = self.node_spacings[nodes]
        spacings[::block_size] = np.inf
        series = np.searchsorted(self.series_starts, nodes[spacings == np.inf], "right") - 1
        return kalman.LatentSeries(
            *kalman.index_spacings(spacings),
            self.variance_multipliers[series],
            targets[nodes],
            precision[nodes],
        )

    def _compute_posterior_moments(
        self, targets: Array, precision: Array, with_variance: bool
    ) -> tuple[Array, Array]:
        """Smooth the nodes' `targets`, as `kalman.compute_posterior_moments` does."""

        def smooth_batch(batch: _SeriesBatch) -> tuple[Array, Array]:
            problem = self._build_problem(batch, targets, precision)
            return kalman.compute_posterior_moments(problem, self.hyperparameters, with_variance)

        means, variances = zip(*map_slices(smooth_batch, self._batches), strict=True)
        return np.concatenate(means), np.concatenate(variances)

    def _build_problem(
        self, batch: _SeriesBatch, targets: Array, precision: Array
    ) -> kalman.LatentSeries:
        return kalman.LatentSeries(
            batch.spacings,
            batch.spacing_indices,
            self.variance_multipliers[batch.series],
            targets[batch.nodes],
            precision[batch.nodes],
        )


def _partition_series(series_starts: Array, node_spacings: Array) -> list[_SeriesBatch]:
    """Partition the series into batches of about `_NODE_BATCH_SIZE` nodes."""
    n_nodes = series_starts[-1]
    n_batches = n_nodes // _NODE_BATCH_SIZE + 1
    boundaries = np.unique(np.searchsorted(series_starts, np.linspace(0, n_nodes, n_batches + 1)))
    batches = []
    for start, stop in pairwise(boundaries.tolist()):
        nodes = slice(series_starts[start], series_starts[stop])
        spacings, spacing_indices = kalman.index_spacings(node_spacings[nodes])
        batches.append(_SeriesBatch(slice(start, stop), nodes, spacings, spacing_indices))
    return batches


def _build_multiplier_model(
    grouping: Grouping, observations: Observations, group_ids: Array, series_observations: Array
) -> VarianceMultipliers:
    """Give the series multipliers by label and, unless one label identifies it, by group.

    `series_observations` has the index of one observation in each series.
    """
    n_rows, n_cols = observations.space.shape
    assignments = {}
    if n_rows > 1 and grouping.group_by in ("cell", "row"):
        assignments["row"] = GroupAssignment(observations.row[series_observations], n_rows)
    if n_cols > 1 and grouping.group_by in ("cell", "col"):
        assignments["col"] = GroupAssignment(observations.col[series_observations], n_cols)
    if len(assignments) != 1:
        distinct_ids, indices = np.unique(group_ids[series_observations], return_inverse=True)
        # Model files store the name "own".
        assignments["own"] = GroupAssignment(indices, len(distinct_ids))
    return VarianceMultipliers(assignments, len(series_observations))


def _compute_step_size(grouping: Grouping, node_spacings: Array) -> float:
    """Compute the typical spacing of a series' nodes."""
    if seasonality := grouping.seasonality:
        return seasonality.period if grouping.is_time_varying else 1 / seasonality.n_bins
    spacings = node_spacings[(node_spacings > 0) & (node_spacings < np.inf)]
    return float(np.median(spacings)) if len(spacings) else 1.0


@compile_in_place_kernel
def _sum_by_node(
    node_indices: Array, residual: Array, precision: Array, weighted_sums: Array, totals: Array
) -> None:
    """Add each observation's weighted residual and its precision to the entries of its node."""
    for j in range(len(node_indices)):
        node, weight = node_indices[j], precision[j]
        weighted_sums[node] += weight * residual[j]
        totals[node] += weight


@compile_in_place_kernel
def _update_residuals(
    node_indices: Array, old_values: Array, new_values: Array, residual: Array
) -> None:
    for j in range(len(node_indices)):
        residual[j] += old_values[node_indices[j]] - new_values[node_indices[j]]
