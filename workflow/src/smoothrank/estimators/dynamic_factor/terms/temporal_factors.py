"""The temporal factors w_k(t), and their conditional draw.

A factor is a sum of *blocks*, each a Gaussian process with its own hyperparameters: a non-seasonal
block on the knots, and for each seasonality a block on its phases.
"""

from typing import NamedTuple

import numpy as np

from smoothrank.estimators.dynamic_factor.config import PRIOR, SAMPLER
from smoothrank.estimators.dynamic_factor.state_space import kalman
from smoothrank.estimators.dynamic_factor.state_space.hyperparameters import (
    N_HYPERPARAMETERS,
    HyperparameterSpace,
    count_metropolis_steps,
    draw_proposals,
    run_metropolis_steps,
)
from smoothrank.estimators.dynamic_factor.temporal_structure import TemporalStructure
from smoothrank.estimators.dynamic_factor.terms.normal_equations import SIMD_WIDTH, KnotEquations
from smoothrank.utils.arrays import Array, compile_in_place_kernel
from smoothrank.utils.simd import (
    clear_array,
    fill_vector,
    load_row,
    load_vector,
    multiply_add,
    store_row,
    store_vector,
)

NONSEASONAL_BLOCK = 0


class BlockLayout(NamedTuple):
    """The concatenated nodes of one factor's blocks.

    Attributes
    ----------
    node_indices : (n_blocks, n_knots)
        The node of each block that each knot reads.
    block_starts : (n_blocks + 1,)
        Block b has the nodes block_starts[b]:block_starts[b + 1].
    spacings, spacing_indices, spacing_starts
        As in `LatentSeries`. Block b has spacings[spacing_starts[b]:spacing_starts[b + 1]].
    hyperparameter_bounds : (n_blocks, 2, N_HYPERPARAMETERS)
        Each block's lower and upper bounds.
    """

    node_indices: Array
    block_starts: Array
    spacings: Array
    spacing_indices: Array
    spacing_starts: Array
    hyperparameter_bounds: Array


class _Workspace(NamedTuple):
    """The arrays in which `_draw_components` processes one component.

    Attributes
    ----------
    residual, knot_precision : (n_knots,)
        The component's least-squares residual, and its precision.
    block_residual, weights : (n_knots,)
        The same for a seasonal block that is fitted first.
    targets, precision, draw, unit_multipliers : (n_nodes,)
        The `LatentSeries` of each block, and its new values.
    cumulative_sums : (n_knots + 1, 3)
        For `_add_high_frequency_component`.
    """

    residual: Array
    knot_precision: Array
    block_residual: Array
    weights: Array
    targets: Array
    precision: Array
    draw: Array
    unit_multipliers: Array
    cumulative_sums: Array


class TemporalFactors:
    """The current draw of all temporal factors. Its owner sets `values` and `hyperparameters`.

    Attributes
    ----------
    values : (n_components, n_nodes)
        The knots, followed by each seasonality's phases.
    hyperparameters : (n_components, n_blocks, N_HYPERPARAMETERS)
        The prior of each block.
    conditional_means : (n_components, n_knots)
        For each drawn component, the mean of the conditional that its non-seasonal block came from.
    moving_average_windows : (n_seasonalities, 2, n_knots)
        The start and stop indices of the knots within half a period of each knot.
    """

    def __init__(self, structure: TemporalStructure) -> None:
        knots = structure.knots
        time_axis = structure.axis_metadata.time_axis
        min_steps = PRIOR.min_factor_lengthscale_steps
        self.hyperparameter_spaces = [HyperparameterSpace(structure.knot_step, min_steps)]
        node_indices = [np.arange(len(knots))]
        block_starts = [0, len(knots)]
        spacings = [kalman.compute_node_spacings(knots, np.array(block_starts))]
        windows = []
        for seasonality in structure.factor_seasonalities:
            bin_spacing = 1 / seasonality.n_bins
            self.hyperparameter_spaces.append(HyperparameterSpace(bin_spacing, min_steps))
            node_indices.append(block_starts[-1] + seasonality.find_nearest_phase(time_axis, knots))
            block_starts.append(block_starts[-1] + seasonality.n_phases)
            # Weekend phases, if there are any, form a second series.
            starts_series = np.arange(seasonality.n_phases) % seasonality.n_bins == 0
            spacings.append(np.where(starts_series, np.inf, bin_spacing))
            window_offsets = 0.5 * seasonality.period * np.array([[-1 + 1e-6], [1 + 1e-6]])
            windows.append(np.searchsorted(knots, knots + window_offsets))
        distinct_spacings, spacing_indices = zip(*map(kalman.index_spacings, spacings), strict=True)
        self.block_layout = BlockLayout(
            node_indices=np.array(node_indices, np.uint32),
            block_starts=np.array(block_starts),
            spacings=np.concatenate(distinct_spacings),
            spacing_indices=np.concatenate(spacing_indices),
            spacing_starts=np.cumsum([0, *map(len, distinct_spacings)]),
            hyperparameter_bounds=np.array([space.bounds for space in self.hyperparameter_spaces]),
        )
        self.moving_average_windows = np.array(windows, np.int32).reshape(
            len(windows), 2, len(knots)
        )
        self._metropolis_step_counts = count_metropolis_steps(np.diff(block_starts))
        n_nodes = block_starts[-1]
        self._metropolis_workspace = (
            np.empty(N_HYPERPARAMETERS),
            kalman.FilterOutput.allocate(n_nodes, n_nodes),
            kalman.FilterOutput.allocate(n_nodes, n_nodes),
        )
        shapes = 4 * [(len(knots),)] + 4 * [(n_nodes,)] + [(len(knots) + 1, 3)]
        self._workspace = _Workspace._make(np.ones(shape) for shape in shapes)
        self.values = self.conditional_means = np.empty((0, 0))
        self.hyperparameters = np.empty((0, 0, 0))

    def evaluate_at_knots(self) -> Array:
        """Sum the blocks. Returns shape (n_knots, n_components)."""
        knot_nodes, *seasonal_nodes = self.block_layout.node_indices
        by_node = self.values.T.copy()
        factors = by_node[: len(knot_nodes)]
        for nodes in seasonal_nodes:
            factors += by_node.take(nodes, axis=0)
        return factors

    def rescale_components(self, scales: Array) -> None:
        """Multiply component k by scales[k], and its prior variances by the square of that."""
        self.values *= scales[:, None]
        self.hyperparameters[:, :, kalman.VARIANCE_INDICES] += 2 * np.log(scales)[:, None, None]
        lower, upper = self.block_layout.hyperparameter_bounds.swapaxes(0, 1)
        self.hyperparameters[:] = np.clip(self.hyperparameters, lower, upper)

    def reset_hyperparameters(self, component: int) -> None:
        """Give each block of `component` initial hyperparameters that match its mean square."""
        blocks = np.split(self.values[component], self.block_layout.block_starts[1:-1])
        self.hyperparameters[component] = [
            space.initialize_hyperparameters(float(np.mean(block**2)) + 1e-6)
            for space, block in zip(self.hyperparameter_spaces, blocks, strict=True)
        ]

    def draw_components(
        self,
        components: Array,
        equations: KnotEquations,
        updates_hyperparameters: bool,
        fits_seasonality_first: bool,
        overrelaxation: float,
        rng: np.random.Generator,
    ) -> None:
        """Draw the hyperparameters and values of each block of each component in turn.

        Parameters
        ----------
        components
            The increasing indices to draw. A draw updates `equations.rhs` only for the components
            from its own SIMD vector on, so a second scan needs new equations.
        equations
            The normal equations at the current values.
        updates_hyperparameters
            Whether to run Metropolis steps. A short block has more, because they cost less.
        fits_seasonality_first
            If true, seasonal blocks are set to a posterior mean that also explains the
            high-frequency part of the non-seasonal block.
        overrelaxation
            As in `Term.draw_conditional`.
        """
        n_metropolis_steps = self._metropolis_step_counts * updates_hyperparameters
        self.conditional_means = np.zeros((len(self.values), len(equations.rhs)))
        _draw_components(
            components,
            equations,
            self.block_layout,
            self.moving_average_windows,
            self.values,
            self.conditional_means,
            self.hyperparameters,
            n_metropolis_steps,
            fits_seasonality_first,
            overrelaxation,
            draw_proposals(len(components) * n_metropolis_steps.sum(), rng),
            PRIOR.log_variance_rate,
            SAMPLER.n_pseudo_knots,
            rng.standard_normal((len(components), self.values.shape[1])),
            self._workspace,
            self._metropolis_workspace,
        )


@compile_in_place_kernel
def _draw_components(
    components: Array,
    equations: KnotEquations,
    layout: BlockLayout,
    moving_average_windows: Array,
    all_values: Array,
    conditional_means: Array,
    all_hyperparameters: Array,
    n_metropolis_steps: Array,
    fits_seasonality_first: bool,
    overrelaxation: float,
    proposals: Array,
    prior_rate: float,
    n_pseudo_knots: float,
    normal_draws: Array,
    workspace: _Workspace,
    metropolis_workspace: tuple[Array, kalman.FilterOutput, kalman.FilterOutput],
) -> None:
    """Implement `TemporalFactors.draw_components` on that class's arrays, in place."""
    gram, rhs = equations
    node_indices, block_starts, spacings, spacing_indices, spacing_starts, bounds = layout
    residual, knot_precision, _, _, all_targets, all_precision, draw, unit_multipliers, _ = (
        workspace
    )
    outputs = (metropolis_workspace[1], metropolis_workspace[2])
    n_blocks, n_knots = node_indices.shape
    n_used_proposals = 0
    for index in range(len(components)):
        k = components[index]
        values = all_values[k]
        for t in range(n_knots):
            knot_precision[t] = gram[k * n_knots + t, k]
            residual[t] = rhs[t, k] / (knot_precision[t] + 1e-300)
        for position in range(n_blocks):
            block = (position + 1) % n_blocks  # The non-seasonal block is last.
            start, stop = block_starts[block], block_starts[block + 1]
            nodes = node_indices[block]
            is_fitted_first = fits_seasonality_first & (block != NONSEASONAL_BLOCK)
            block_residual, weights = residual, knot_precision
            if is_fitted_first:
                windows = moving_average_windows[block - 1]
                _add_high_frequency_component(values, windows, n_pseudo_knots, workspace)
                block_residual, weights = workspace.block_residual, workspace.weights

            targets, precision = all_targets[start:stop], all_precision[start:stop]
            clear_array(targets)
            clear_array(precision)
            for t in range(n_knots):
                node, weight = nodes[t], weights[t]
                all_targets[node] += weight * block_residual[t]
                all_precision[node] += weight
            for j in range(start, stop):
                draw[j] = value = values[j]
                all_targets[j] = value + all_targets[j] / (all_precision[j] + 1e-300)

            series = kalman.LatentSeries(
                spacings[spacing_starts[block] : spacing_starts[block + 1]],
                spacing_indices[start:stop],
                unit_multipliers,
                targets,
                precision,
            )
            first_proposal = n_used_proposals
            n_used_proposals += n_metropolis_steps[block]
            _, output_index = run_metropolis_steps(
                all_hyperparameters[k, block],
                bounds[block],
                series,
                proposals[first_proposal:n_used_proposals],
                prior_rate,
                metropolis_workspace,
            )
            output, empty = outputs[output_index], draw[start:start]
            if block == NONSEASONAL_BLOCK:
                kalman.run_smoother(series, output, empty, 0.0, conditional_means[k], empty)
            kalman.run_smoother(
                series,
                output,
                normal_draws[index][start : start if is_fitted_first else stop],
                0.0 if is_fitted_first else overrelaxation,
                draw[start:stop],
                empty,
            )
            for t in range(n_knots):
                node = nodes[t]
                residual[t] += values[node] - draw[node]
            for j in range(start, stop):
                values[j] = draw[j]

        # Propagate this component's change to the right-hand sides of the later ones.
        for t in range(n_knots):
            change = fill_vector(np.float32(residual[t] - rhs[t, k] / (knot_precision[t] + 1e-300)))
            for column in range(k // SIMD_WIDTH * SIMD_WIDTH, rhs.shape[1], SIMD_WIDTH):
                gram_row = load_vector(gram, k * n_knots + t, column)
                updated = multiply_add(change, gram_row, load_vector(rhs, t, column))
                store_vector(rhs, t, column, updated)


@compile_in_place_kernel
def _add_high_frequency_component(
    values: Array, windows: Array, n_pseudo_knots: float, workspace: _Workspace
) -> None:
    """Fill the workspace's `block_residual` and `weights` while seasonality is fitted first.

    Given a precise non-seasonal block, a seasonal one could hardly move, and the seasonality would
    stay in the wrong block. So the non-seasonal block's deviation from its moving average is added
    to the residual, and its variance to the noise. That variance is local, so that a holiday has
    little weight.

    `values` starts with the non-seasonal block, and `windows` has shape (2, n_knots).
    """
    residual, precision, deviations, weights, _, _, _, _, cumulative_sums = workspace
    n_knots = len(residual)
    # The columns of `cumulative_sums` run over the observed knots.
    count = total = squares = 0.0
    store_row(cumulative_sums, 0, (count, total, squares))
    for t in range(n_knots):
        is_observed = precision[t] > 0
        count += is_observed
        total += is_observed * values[t]
        store_row(cumulative_sums, t + 1, (count, total))
    for t in range(n_knots):
        start_count, start_total = load_row(cumulative_sums, windows[0, t], 2)
        stop_count, stop_total = load_row(cumulative_sums, windows[1, t], 2)
        average = (stop_total - start_total) / max(stop_count - start_count, 1.0)
        deviation = (precision[t] > 0) * (values[t] - average)
        squares += deviation * deviation
        cumulative_sums[t + 1, 2] = squares
        deviations[t] = deviation + residual[t]
    global_variance = squares / max(count, 1.0)
    for t in range(n_knots):
        start_count, _, start_squares = load_row(cumulative_sums, windows[0, t], 3)
        stop_count, _, stop_squares = load_row(cumulative_sums, windows[1, t], 3)
        local_variance = stop_squares - start_squares + n_pseudo_knots * global_variance
        local_variance /= stop_count - start_count + n_pseudo_knots
        weights[t] = precision[t] / (1 + precision[t] * local_variance)
