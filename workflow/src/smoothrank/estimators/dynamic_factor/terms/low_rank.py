"""Sampling the low-rank term Σ_k u_ik(t) v_jk(t) w_k(t), which is a CP decomposition.

The first three *components* k are the additive row, column and time effects. Each varies along one
axis, and is 1 along the others. The remaining components are the *factors*.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from smoothrank.core.knots import find_nearest_knot
from smoothrank.core.observations import Observations
from smoothrank.core.seasonality import Seasonality
from smoothrank.estimators.dynamic_factor.config import POSTERIOR, PRIOR
from smoothrank.estimators.dynamic_factor.state_space.whitening import N_FILTER_COEFFICIENTS
from smoothrank.estimators.dynamic_factor.temporal_structure import TemporalStructure
from smoothrank.estimators.dynamic_factor.terms.base import WorkingResponse
from smoothrank.estimators.dynamic_factor.terms.loadings import LoadingPrior, draw_label_loadings
from smoothrank.estimators.dynamic_factor.terms.low_rank_accumulator import LowRankAccumulator
from smoothrank.estimators.dynamic_factor.terms.low_rank_posterior import (
    LegendreBasis,
    LowRankArrays,
    LowRankPosterior,
)
from smoothrank.estimators.dynamic_factor.terms.normal_equations import (
    OBSERVATION_DTYPE,
    FactorArrays,
    KnotEquations,
    RegressionWorkspace,
    build_knot_equations,
    compute_padded_width,
    update_fitted_values,
)
from smoothrank.estimators.dynamic_factor.terms.observation_groups import (
    ObservationGroups,
    group_by_either_label,
    group_by_key,
)
from smoothrank.estimators.dynamic_factor.terms.random_effect import RandomEffectTerm
from smoothrank.estimators.dynamic_factor.terms.spectral_initialization import RankOneComponent
from smoothrank.estimators.dynamic_factor.terms.temporal_factors import (
    TemporalFactors,
)
from smoothrank.utils.arrays import Array, compile_in_place_kernel
from smoothrank.utils.parallel import map_parallel, map_slices, partition_range
from smoothrank.utils.simd import allocate_aligned_zeros, copy_aligned

# The two label axes. Each is also the component index of its additive effect.
_ROW_AXIS = 0
_COL_AXIS = 1
TIME_EFFECT = 2
N_ADDITIVE_EFFECTS = 3

_OBSERVATION_BATCH_SIZE = 25_000


@dataclass(frozen=True)
class LowRankState:
    """The last draw of the low-rank term.

    Attributes
    ----------
    row_loadings, col_loadings : (n_labels, n_basis_functions, n_components)
        The coefficients in `loading_basis`.
    loading_basis
        It spans the time range that the chain has observed.
    knots, temporal_factors, hyperparameters
        The knots, `values` and `hyperparameters` of `TemporalFactors`.
    is_centered
        Whether the time effect's hyperparameters describe the mean of all cells. False only for
        older files.
    """

    row_loadings: Array
    col_loadings: Array
    loading_basis: LegendreBasis
    knots: Array
    temporal_factors: Array
    hyperparameters: Array
    is_centered: bool = False

    @classmethod
    def initialize_randomly(
        cls,
        shape: tuple[int, int],
        structure: TemporalStructure,
        rank: int,
        n_basis_functions: int,
        rng: np.random.Generator,
    ) -> "LowRankState":
        """Draw `rank` small random factors. The additive effects start at 0."""
        n_components = N_ADDITIVE_EFFECTS + rank
        row_loadings, col_loadings = (
            _initialize_loadings(axis, (n_labels, n_basis_functions, n_components), rng)
            for axis, n_labels in enumerate(shape)
        )
        temporal_factors = TemporalFactors(structure)
        n_nodes = temporal_factors.block_layout.block_starts[-1]
        block_hyperparameters = [
            space.initialize_hyperparameters(PRIOR.initial_factor_variance)
            for space in temporal_factors.hyperparameter_spaces
        ]
        return cls(
            row_loadings=row_loadings,
            col_loadings=col_loadings,
            loading_basis=LegendreBasis(n_basis_functions),
            knots=structure.knots,
            temporal_factors=_initialize_factors(structure.knots, n_components, n_nodes, rng),
            hyperparameters=np.tile(block_hyperparameters, (n_components, 1, 1)),
            is_centered=True,
        )


class LowRankTerm:
    """The low-rank `Term`. `draw_loadings` draws u and v, and `draw_conditional` draws w.

    Attributes
    ----------
    updates_hyperparameters, fits_seasonality_first
        The sampler's settings for the next `draw_conditional`; see
        `TemporalFactors.draw_components`.
    observation_records, fitted_values : (n_observations,)
        The kernels' input, and the term's current value at each observation.
    knot_groups, label_groups
        The observations at each knot, and of each label on each axis whose loadings are drawn.
    loadings, factors_at_knots, basis_at_knots
        The arrays of `FactorArrays`, with `loadings` indexed by axis.
    free_indices
        For each axis, the columns of its loadings that are drawn.
    symmetry_permutation
        The order of the row loadings' columns that gives the column loadings. It is empty unless
        the table is symmetric.
    """

    def __init__(
        self,
        observations: Observations,
        structure: TemporalStructure,
        state: LowRankState,
    ) -> None:
        self.observations = observations
        self.temporal_structure = structure
        self.is_symmetric = observations.space.is_self_adjoint
        self.updates_hyperparameters = False
        self.fits_seasonality_first = True
        self._mean_shift = np.empty((0, 0))
        self._accumulator = LowRankAccumulator()
        self._posterior: LowRankPosterior | None = None

        knots = structure.knots
        knot_indices = find_nearest_knot(knots, observations.time)
        self.observation_records = np.zeros(len(observations), OBSERVATION_DTYPE)
        self.observation_records["row"] = observations.row
        self.observation_records["col"] = observations.col
        self.observation_records["knot"] = knot_indices
        self.fitted_values = np.zeros(len(observations), np.float32)
        self.knot_groups = group_by_key(knot_indices, len(knots))
        self._is_knot_observed = np.diff(self.knot_groups.starts) > 0
        self.label_groups = _group_by_label(observations)
        n_batches = len(observations) // _OBSERVATION_BATCH_SIZE + 1
        boundaries = np.linspace(0, len(observations), n_batches + 1, dtype=int)
        self._observation_batches = [slice(start, stop) for start, stop in pairwise(boundaries)]

        self.loading_basis = LegendreBasis(
            state.loading_basis.n_basis_functions, observations.time.min(), observations.time.max()
        )
        self.basis_at_knots = self.loading_basis.evaluate_at(knots)
        self.temporal_factors = TemporalFactors(structure)
        self.temporal_factors.values = _interpolate_factors(state, knots)
        self.temporal_factors.hyperparameters = state.hyperparameters.copy()
        projection = self.loading_basis.compute_change_of_basis(state.loading_basis)
        self._allocate_arrays([projection @ state.row_loadings, projection @ state.col_loadings])
        if not state.is_centered:
            with self._center_time_effect():
                self.temporal_factors.reset_hyperparameters(TIME_EFFECT)

    @property
    def n_components(self) -> int:
        return len(self.temporal_factors.values)

    @property
    def factor_arrays(self) -> FactorArrays:
        row_loadings, col_loadings = self.loadings
        return FactorArrays(row_loadings, col_loadings, self.factors_at_knots, self.basis_at_knots)

    def get_state(self) -> LowRankState:
        row_loadings, col_loadings = map(self._remove_padding, self.loadings)
        return LowRankState(
            row_loadings=row_loadings.copy(),
            col_loadings=col_loadings.copy(),
            loading_basis=self.loading_basis,
            knots=self.temporal_structure.knots,
            temporal_factors=self.temporal_factors.values.astype(np.float32),
            hyperparameters=self.temporal_factors.hyperparameters.copy(),
            is_centered=True,
        )

    def draw_loadings(
        self,
        working_response: WorkingResponse,
        cell_effect: RandomEffectTerm | None,
        overrelaxation: float,
        rng: np.random.Generator,
    ) -> None:
        """Draw the loadings of both axes with any `cell_effect` integrated out, and then that."""
        previous_residual = cell_values = np.empty(0)
        filter_coefficients = np.empty((0, N_FILTER_COEFFICIENTS), np.float32)
        if cell_effect:
            previous_residual = working_response.residual.copy()
            cell_values = cell_effect.values
            filter_coefficients = cell_effect.compute_filter_coefficients(working_response)
        _fill_records(
            self.observation_records,
            working_response.residual,
            working_response.precision,
            self.fitted_values,
            cell_values,
        )
        # The longer axis is first, because a subsample fit may have omitted most of its labels.
        for axis in sorted(self.label_groups, key=lambda axis: -len(self.loadings[axis])):
            self._draw_axis(axis, filter_coefficients, overrelaxation, rng)
        self._normalize_loadings()
        self.update_residuals(working_response)
        if cell_effect:
            cell_effect.draw_conditional(working_response, overrelaxation, rng, previous_residual)

    def draw_conditional(
        self,
        working_response: WorkingResponse,
        overrelaxation: float,
        rng: np.random.Generator,
    ) -> None:
        """Draw the time effect and the temporal factors given the loadings."""
        _fill_records(
            self.observation_records,
            working_response.residual,
            working_response.precision,
            np.empty(0, np.float32),
            np.empty(0),
        )
        mean_loadings = self._compute_mean_loadings()

        def build_batch(knots: Array) -> None:
            build_knot_equations(
                self.observation_records,
                self.knot_groups,
                self.factor_arrays,
                mean_loadings,
                self.knot_equations,
                knots,
                RegressionWorkspace.allocate(self.factors_at_knots),
            )

        knot_indices = np.arange(len(self.factors_at_knots))
        map_slices(build_batch, _partition_groups(knot_indices, self.knot_groups))
        with self._center_time_effect(mean_loadings):
            self.temporal_factors.draw_components(
                np.arange(TIME_EFFECT, self.n_components),
                self.knot_equations,
                self.updates_hyperparameters,
                self.fits_seasonality_first,
                overrelaxation,
                rng,
            )
            self._mean_shift = self._compute_mean_shift(mean_loadings)
        self.update_residuals(working_response)

    def update_residuals(self, working_response: WorkingResponse) -> None:
        """Recompute `fitted_values` from the current draw, and update the residuals."""

        def update_batch(batch: slice) -> None:
            update_fitted_values(
                self.observation_records[batch],
                self.factor_arrays,
                self.fitted_values[batch],
                working_response.residual[batch],
            )

        map_slices(update_batch, self._observation_batches)

    def accumulate_draw(self, is_retained: bool) -> None:
        self._accumulator.add_draw(self._get_current_draw(), self._mean_shift, is_retained)

    def average_draws(self, n_sweeps: int, working_response: WorkingResponse) -> None:
        """Build the posterior, and subtract its mean from the residuals."""
        posterior = self._accumulator.build_posterior(self.temporal_structure, self.loading_basis)
        axis_metadata = self.temporal_structure.axis_metadata
        points = self.observations.points
        means = map_parallel(
            lambda batch: posterior.compute_moments(axis_metadata, points.take(batch)).mean,
            partition_range(len(self.observations)),
        )
        working_response.residual -= np.concatenate(means)
        self._posterior = posterior

    def finalize_posterior(self, working_response: WorkingResponse) -> LowRankPosterior:
        """Return the posterior of `average_draws`, which is not conditioned on the other terms."""
        assert self._posterior is not None, "average_draws must be called first."
        return self._posterior

    def compute_seasonal_variance(self, seasonality: Seasonality) -> float:
        """Sum the variances of the components' seasonal blocks over the observed knots."""
        seasonalities = self.temporal_structure.factor_seasonalities
        if seasonality not in seasonalities:
            return 0.0
        block = 1 + seasonalities.index(seasonality)
        nodes = self.temporal_factors.block_layout.node_indices[block][self._is_knot_observed]
        return float(self._accumulator.mean.temporal_factors[nodes].var(axis=0).sum())

    def estimate_rank(self, total_precision: float) -> int:
        """Count the significant directions of the posterior mean, without the additive effects.

        Several factors may share a direction, so this uses the squared singular values of the row
        and column unfoldings. `total_precision` is the sum over all observations.
        """
        mean = self._accumulator.mean
        node_indices = self.temporal_factors.block_layout.node_indices
        factors = mean.temporal_factors[:, 0][node_indices].sum(axis=0)[self._is_knot_observed]
        n_rows, n_cols = self.observations.space.shape
        row_gram = _compute_factor_gram(mean.row_loadings[:-1])
        col_gram = _compute_factor_gram(mean.col_loadings[:-1])
        time_gram = _compute_factor_gram(factors)
        min_information = POSTERIOR.min_information_per_parameter * (n_rows + n_cols + len(factors))
        ranks = []
        for n_labels, gram, other_gram in (
            (n_rows, row_gram, col_gram),
            (n_cols, col_gram, row_gram),
        ):
            if n_labels > 1:
                eigenvalues = np.linalg.eigvals(gram @ (other_gram * time_gram)).real
                ranks.append(int(np.sum(total_precision * eigenvalues > min_information)))
        return min(ranks, default=0)

    def compute_factor_snr(self) -> Array:
        """Compute each factor's precision-weighted sum of squares over the detection threshold."""
        n_components = self.n_components
        gram = self.knot_equations.gram.reshape(n_components, len(self.factors_at_knots), -1)
        precision = np.einsum("ktk->tk", gram[:, :, :n_components])
        weighted_squares = precision * self.factors_at_knots[:, :n_components] ** 2
        sums_of_squares = weighted_squares.sum(axis=0, dtype=np.float64)
        shorter_length, longer_length = sorted(self.observations.space.shape)
        if shorter_length == 1:
            # With a single label axis, the matrix is labels by observed knots.
            shorter_length = int(np.count_nonzero(precision[:, TIME_EFFECT]))
        return sums_of_squares[N_ADDITIVE_EFFECTS:] / np.sqrt(longer_length * shorter_length)

    def select_factors(self, factors: Array, working_response: WorkingResponse) -> None:
        """Drop all factors but those with the indices `factors`. The additive effects stay."""
        components = np.append(np.arange(N_ADDITIVE_EFFECTS), N_ADDITIVE_EFFECTS + factors)
        loadings = [self._remove_padding(padded)[:, :, components] for padded in self.loadings]
        temporal_factors = self.temporal_factors
        with self._center_time_effect():
            temporal_factors.values = temporal_factors.values[components]
            temporal_factors.hyperparameters = temporal_factors.hyperparameters[components]
            self._allocate_arrays(loadings)
        self.update_residuals(working_response)

    def reinitialize_factors(
        self,
        factors: Array,
        replacements: list[RankOneComponent],
        working_response: WorkingResponse,
    ) -> None:
        """Replace the `factors` with these indices in order, until the `replacements` run out."""
        row_loadings, col_loadings = map(self._remove_padding, self.loadings)
        values = self.temporal_factors.values
        with self._center_time_effect():
            for k, replacement in zip(N_ADDITIVE_EFFECTS + factors, replacements, strict=False):
                row_loadings[:, :, k] = 0
                row_loadings[:, 0, k] = replacement.row_loadings
                col_loadings[:, :, k] = 0
                col_loadings[:, 0, k] = replacement.col_loadings
                values[k] = 0
                values[k, : len(replacement.temporal_factor)] = replacement.temporal_factor
                self.temporal_factors.reset_hyperparameters(k)
        self.update_residuals(working_response)

    def _allocate_arrays(self, loadings: list[Array]) -> None:
        """Build the kernels' padded arrays from unpadded row and column `loadings`."""
        n_components = self.n_components
        width = compute_padded_width(n_components)
        padding = ((0, 0), (0, 0), (0, width - n_components))
        self.loadings = [
            copy_aligned(np.pad(unpadded, padding).reshape(len(unpadded), -1).astype(np.float32))
            for unpadded in loadings
        ]
        self.loading_priors: dict[int, LoadingPrior] = {}
        self.factors_at_knots = copy_aligned(
            np.ascontiguousarray(self.temporal_factors.evaluate_at_knots(), np.float32)
        )
        n_knots = len(self.factors_at_knots)
        self.knot_equations = KnotEquations(
            gram=allocate_aligned_zeros(n_components * n_knots, self.factors_at_knots),
            rhs=allocate_aligned_zeros(n_knots, self.factors_at_knots),
        )
        columns = np.arange(self.loading_basis.n_basis_functions * width).reshape(-1, width)
        self.free_indices = [
            columns[:, [axis, *range(N_ADDITIVE_EFFECTS, n_components)]].ravel()
            for axis in (_ROW_AXIS, _COL_AXIS)
        ]
        self.symmetry_permutation = np.empty(0, columns.dtype)
        if self.is_symmetric:
            swapped_components = [_COL_AXIS, _ROW_AXIS, *range(TIME_EFFECT, width)]
            self.symmetry_permutation = columns[:, swapped_components].ravel()
            self.loadings[_COL_AXIS][:] = self.loadings[_ROW_AXIS][:, self.symmetry_permutation]

    def _remove_padding(self, loadings: Array) -> Array:
        """Return a view of shape (n_labels, n_basis_functions, n_components)."""
        padded = loadings.reshape(len(loadings), self.loading_basis.n_basis_functions, -1)
        return padded[:, :, : self.n_components]

    def _get_current_draw(self) -> LowRankArrays:
        """Copy the current draw. The loadings gain a row: the prior mean of an unknown label."""
        extended_loadings = []
        for axis, loadings in enumerate(self.loadings):
            unknown_label = loadings.mean(axis=0)
            if axis in self.loading_priors:
                unknown_label[self.free_indices[axis]] = self.loading_priors[axis].mean
            extended_loadings.append(self._remove_padding(np.vstack([loadings, unknown_label])))
        row_loadings, col_loadings = extended_loadings
        temporal_factors = self.temporal_factors.values.T[:, None].astype(np.float32)
        return LowRankArrays(row_loadings, col_loadings, temporal_factors)

    def _draw_axis(
        self,
        axis: int,
        filter_coefficients: Array,
        overrelaxation: float,
        rng: np.random.Generator,
    ) -> None:
        """Update the prior of one axis' loadings, and then draw them."""
        loadings = self.loadings[axis]
        free_indices = self.free_indices[axis]
        groups = self.label_groups[axis]
        coefficients = loadings[:, free_indices].astype(np.float64)
        prior = LoadingPrior.from_loadings(coefficients, rng)
        self.loading_priors[axis] = prior
        normal_draws = rng.standard_normal((len(loadings), len(free_indices)))
        factors = self.factor_arrays if axis == _ROW_AXIS else self.factor_arrays.transpose_matrix()
        draw_batch = partial(
            draw_label_loadings,
            self.observation_records,
            filter_coefficients,
            groups,
            factors,
            free_indices,
            prior.expand_around(coefficients),
            normal_draws,
            self.symmetry_permutation,
            overrelaxation,
        )
        # The labels of a symmetric table are not conditionally independent, so it has one batch.
        labels = np.arange(len(loadings))
        map_slices(draw_batch, [labels] if self.is_symmetric else _partition_groups(labels, groups))

    def _normalize_loadings(self) -> None:
        """Scale each factor's u and v to a mean square of 1, and move their scale into w."""
        scales = np.ones(self.n_components)
        for loadings in self.loadings:
            factor_loadings = self._remove_padding(loadings)[:, :, N_ADDITIVE_EFFECTS:]
            squares = np.einsum("ibk,ibk->k", factor_loadings, factor_loadings)
            root_mean_squares = np.sqrt(squares / len(loadings))
            factor_loadings /= root_mean_squares
            scales[N_ADDITIVE_EFFECTS:] *= root_mean_squares
        self.temporal_factors.rescale_components(scales)
        self.factors_at_knots[:, : self.n_components] *= scales

    @contextmanager
    def _center_time_effect(self, mean_loadings: Array | None = None) -> Iterator[None]:
        """Reparameterize the time effect as the mean of all cells, which its prior describes.

        Otherwise factors with nearly constant loadings could diverge and cancel each other. That
        does not harm the fit, so a chain would stay there, but their forecasts would not cancel.
        Pass `mean_loadings` only if the loadings do not change within the context.
        """
        self.temporal_factors.values[TIME_EFFECT] += self._compute_mean_contribution(mean_loadings)
        yield
        self.temporal_factors.values[TIME_EFFECT] -= self._compute_mean_contribution(mean_loadings)
        self.factors_at_knots[:, : self.n_components] = self.temporal_factors.evaluate_at_knots()

    def _compute_mean_shift(self, mean_loadings: Array) -> Array:
        """Compute the conditional means less the draws, as (n_knots, n_components).

        Averaging those means (Rao–Blackwellization) keeps the Monte Carlo error of a short run out
        of its forecasts. At observed knots the shift is 0, since there the draws' errors cancel.
        The time effect must be centered, and the result is for an uncentered one.
        """
        factors = self.temporal_factors
        shift = (factors.conditional_means - factors.values[:, : len(self._is_knot_observed)]).T
        shift[self._is_knot_observed] = 0
        shift[:, :TIME_EFFECT] = 0
        shift[:, TIME_EFFECT] -= (shift * mean_loadings[:, : self.n_components]).sum(axis=1)
        return shift

    def _compute_mean_loadings(self) -> Array:
        """Average u · v over all cells, with 0 for the time effect.

        The result has shape (n_knots, width), or (1, width) for static loadings.
        """
        n_basis_functions = self.loading_basis.n_basis_functions
        basis = self.basis_at_knots if n_basis_functions > 1 else self.basis_at_knots[:1]
        row_means, col_means = (
            basis @ loadings.sum(axis=0).reshape(n_basis_functions, -1) / len(loadings)
            for loadings in self.loadings
        )
        mean_loadings = row_means * col_means
        mean_loadings[:, TIME_EFFECT] = 0
        return mean_loadings

    def _compute_mean_contribution(self, mean_loadings: Array | None = None) -> Array:
        """Compute what all but the time effect add to the mean of all cells, as (n_nodes,).

        Seasonal blocks use the last knot's loadings. The non-seasonal block has the remainder.
        """
        if mean_loadings is None:
            mean_loadings = self._compute_mean_loadings()
        mean_loadings = mean_loadings[:, : self.n_components]
        contribution = mean_loadings[-1] @ self.temporal_factors.values
        if len(mean_loadings) > 1:
            contribution[: len(mean_loadings)] += np.einsum(
                "tk,tk->t",
                mean_loadings - mean_loadings[-1],
                self.temporal_factors.evaluate_at_knots(),
            )
        return contribution


def _initialize_loadings(axis: int, shape: tuple[int, int, int], rng: np.random.Generator) -> Array:
    """Draw one axis' loadings, with `shape` (n_labels, n_basis_functions, n_components)."""
    loadings = rng.standard_normal(shape, np.float32)
    loadings[:, 1:] *= PRIOR.initial_loading_spread
    loadings[:, :, :N_ADDITIVE_EFFECTS] = 0
    # One factor starts nearly constant, as the leading factor of most tables is.
    near_constant = slice(N_ADDITIVE_EFFECTS + 1)
    loadings[:, 0, near_constant] = 1 + PRIOR.initial_loading_spread * loadings[:, 0, near_constant]
    if len(loadings) == 1:
        loadings[:, 0] = 1
        loadings[:, 1:] = 0
    loadings[:, 0, axis] = 0
    return loadings


def _initialize_factors(
    knots: Array, n_components: int, n_nodes: int, rng: np.random.Generator
) -> Array:
    """Draw small constant temporal factors, whose seasonal blocks are 0."""
    values = np.zeros((n_components, n_nodes))
    levels = rng.standard_normal((n_components - N_ADDITIVE_EFFECTS, 1))
    values[N_ADDITIVE_EFFECTS:, : len(knots)] = levels / n_components
    values[[_ROW_AXIS, _COL_AXIS], : len(knots)] = 1
    return values


def _interpolate_factors(state: LowRankState, knots: Array) -> Array:
    """Move the non-seasonal blocks of `state` to new `knots`, and keep its seasonal blocks."""
    n_old_knots = len(state.knots)
    # Outside the range that the state has observed, its values are mere prior draws.
    times = np.clip(knots, state.loading_basis.start_time, state.loading_basis.end_time)
    nonseasonal_blocks = [
        np.interp(times, state.knots, values[:n_old_knots]) for values in state.temporal_factors
    ]
    return np.hstack([nonseasonal_blocks, state.temporal_factors[:, n_old_knots:]])


def _group_by_label(observations: Observations) -> dict[int, ObservationGroups]:
    """Group the observations along each axis that has loadings to draw."""
    if observations.space.is_self_adjoint:
        return {_ROW_AXIS: group_by_either_label(observations)}
    shape = observations.space.shape
    return {
        axis: group_by_key(labels, shape[axis])
        for axis, labels in enumerate((observations.row, observations.col))
        if shape[axis] > 1
    }


def _partition_groups(group_indices: Array, groups: ObservationGroups) -> list[Array]:
    """Split `group_indices` into one batch for every `_OBSERVATION_BATCH_SIZE` observations."""
    n_batches = min(len(groups.indices) // _OBSERVATION_BATCH_SIZE + 1, len(group_indices))
    return np.array_split(group_indices, n_batches) if n_batches > 1 else [group_indices]


def _compute_factor_gram(values: Array) -> Array:
    """Compute the factors' Gram matrix per item, from `values` (n_items, ..., n_components)."""
    matrix = values.reshape(-1, values.shape[-1])
    return (matrix.T @ matrix / len(values))[N_ADDITIVE_EFFECTS:, N_ADDITIVE_EFFECTS:]


@compile_in_place_kernel
def _fill_records(
    records: Array, residual: Array, precision: Array, fitted_values: Array, cell_values: Array
) -> None:
    """Set each record's weight, and its value to the sum of `residual` and the last two arrays.

    Each array has an entry per observation, but the last two may be empty.
    """
    for j in range(len(records)):
        records[j].value = (
            residual[j]
            + (fitted_values[j] if len(fitted_values) else 0)
            + (cell_values[j] if len(cell_values) else 0)
        )
        records[j].weight = np.sqrt(precision[j])
