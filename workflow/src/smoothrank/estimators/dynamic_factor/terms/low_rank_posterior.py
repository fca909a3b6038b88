"""The fitted low-rank term, stored as quantized posterior draws of its loadings and factors."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from smoothrank.core.axis_metadata import AxisMetadata
from smoothrank.core.knots import find_knot_interval
from smoothrank.core.query_points import QueryPoints
from smoothrank.core.seasonality import Seasonality
from smoothrank.core.time_axis import TimeAxis
from smoothrank.estimators.dynamic_factor.terms.base import TermMoments
from smoothrank.estimators.dynamic_factor.terms.normal_equations import (
    SIMD_WIDTH,
    compute_padded_width,
)
from smoothrank.utils.arrays import Array, compile_in_place_kernel
from smoothrank.utils.simd import (
    allocate_aligned_zeros,
    combine_vectors,
    fill_vector,
    load_vector,
    multiply_add,
    multiply_vectors,
    store_vector,
    sum_lanes,
)

_MAX_INT8 = 127
_QUERY_BATCH_SIZE = 2**16
_N_PROJECTION_POINTS = 200


class LowRankArrays(NamedTuple):
    """One array for each of the three parts of `LowRankPosterior` that have draws."""

    row_loadings: Array
    col_loadings: Array
    temporal_factors: Array


@dataclass(frozen=True)
class LegendreBasis:
    """The first `n_basis_functions` Legendre polynomials, in which loadings vary over time.

    `start_time` and `end_time` are the observed time range. Outside it, the basis is constant.
    """

    n_basis_functions: int
    start_time: float = 0.0
    end_time: float = 1.0

    def evaluate_at(self, time: Array) -> Array:
        """Evaluate the polynomials, scaled to a mean square of 1: (n_times, n_basis_functions)."""
        span = self.end_time - self.start_time or 1.0
        fraction = np.clip((time - self.start_time) / span, 0, 1)
        polynomials = np.polynomial.legendre.legvander(2 * fraction - 1, self.n_basis_functions - 1)
        scales = np.sqrt(2 * np.arange(self.n_basis_functions) + 1)
        return np.ascontiguousarray(polynomials * scales, np.float32)

    def compute_change_of_basis(self, source: "LegendreBasis") -> Array:
        """Compute the matrix that projects coefficients in `source` onto this basis."""
        projection = np.eye(self.n_basis_functions)
        if self.end_time > self.start_time:
            grid = np.linspace(self.start_time, self.end_time, _N_PROJECTION_POINTS)
            solution, *_ = np.linalg.lstsq(self.evaluate_at(grid), source.evaluate_at(grid)[:, 1:])
            projection[:, 1:] = solution
        return projection


@dataclass(frozen=True)
class QuantizedDraws:
    """Posterior draws of a three-way array, as a mean plus int8 deviations.

    Draw d of item i is mean[i] + quantization_step · deviations[i, :, d]. The rounding error is far
    below the posterior standard deviation. An item is a label or a node.

    Attributes
    ----------
    mean : (n_items, n_basis_functions, n_components)
    quantization_step : (n_basis_functions, n_components)
    deviations : (n_items, n_basis_functions, n_draws, n_components)
    """

    mean: Array
    quantization_step: Array
    deviations: Array

    @classmethod
    def from_draws(cls, draws: list[Array], mean: Array | None = None) -> "QuantizedDraws":
        """Quantize `draws`. If given, they are recentered on `mean`, from more sweeps."""
        deviations = np.stack(draws, axis=2)
        sample_mean = deviations.mean(axis=2, dtype=np.float64)
        deviations -= sample_mean[:, :, None]
        step = np.abs(deviations).max(axis=(0, 2)) / _MAX_INT8 + np.float32(1e-30)
        quantized = np.rint(deviations / step[:, None]).astype(np.int8)
        if mean is None:
            mean = sample_mean
        return cls(mean.astype(np.float32), step, quantized)

    def to_padded_array(self) -> Array:
        """Dequantize to shape (n_items, n_basis_functions · n_draws · padded n_components)."""
        *leading_shape, n_components = self.deviations.shape
        draws = np.zeros((*leading_shape, compute_padded_width(n_components)), np.float32)
        draws[..., :n_components] = (
            self.mean[:, :, None] + self.quantization_step[:, None] * self.deviations
        )
        return draws.reshape(len(draws), -1)


@dataclass(frozen=True)
class LowRankPosterior:
    """A `TermPosterior` for Σ_k u_ik(t) v_jk(t) w_k(t).

    Attributes
    ----------
    knots, seasonalities
        Each w_k is a non-seasonal block plus a block per seasonality, each linear between nodes.
    loading_basis
        The basis of u and v, and the observed time range.
    row_loadings, col_loadings
        An item for each label, and a last one for an unknown label.
    temporal_factors
        An item for each knot, and then for each seasonality's phases.
    """

    knots: Array
    seasonalities: tuple[Seasonality, ...]
    loading_basis: LegendreBasis
    row_loadings: QuantizedDraws
    col_loadings: QuantizedDraws
    temporal_factors: QuantizedDraws

    @property
    def n_draws(self) -> int:
        return self.row_loadings.deviations.shape[2]

    @property
    def n_components(self) -> int:
        return self.row_loadings.deviations.shape[3]

    def compute_moments(
        self, axis_metadata: AxisMetadata, points: QueryPoints, with_variance: bool = True
    ) -> TermMoments:
        """Compute the draws' sample moments. The variance is cheap, and is always included."""
        mean, variance = np.empty((2, len(points.time)))
        for batch in partition_queries(len(points.time)):
            draws = self.evaluate_draws(axis_metadata.time_axis, points.take(batch))
            _compute_sample_moments(draws, mean[batch], variance[batch])
        return TermMoments(mean, variance)

    def draw_samples(
        self,
        axis_metadata: AxisMetadata,
        points: QueryPoints,
        n_samples: int,
        rng: np.random.Generator,
    ) -> Array:
        """Return the stored draws, repeated cyclically if `n_samples` exceeds their number."""
        draws = self.evaluate_draws(axis_metadata.time_axis, points).T
        return draws[np.arange(n_samples) % self.n_draws]

    def evaluate_draws(self, time_axis: TimeAxis, points: QueryPoints) -> Array:
        """Evaluate each stored draw at `points`. Returns float32 of shape (n_queries, n_draws)."""
        times, time_indices = np.unique(points.time, return_inverse=True)
        nodes, weights = self._compute_interpolation_weights(time_axis, times)
        values = np.empty((len(time_indices), self.n_draws), np.float32)
        _evaluate_draws(
            self._padded_draws,
            self.loading_basis.evaluate_at(times),
            nodes,
            weights,
            np.argsort(time_indices),
            time_indices,
            points.row.astype(np.int32),
            points.col.astype(np.int32),
            allocate_aligned_zeros(1, self._padded_draws.temporal_factors),
            values,
        )
        return values

    @cached_property
    def _padded_draws(self) -> LowRankArrays:
        return LowRankArrays(
            self.row_loadings.to_padded_array(),
            self.col_loadings.to_padded_array(),
            self.temporal_factors.to_padded_array(),
        )

    def _compute_interpolation_weights(
        self, time_axis: TimeAxis, times: Array
    ) -> tuple[Array, Array]:
        """Find each block's two nodes around each time, and weights: (2 · n_blocks, n_times)."""
        before, fraction = find_knot_interval(self.knots, times)
        nodes = [before, np.minimum(before + 1, len(self.knots) - 1)]
        weights = [1 - fraction, fraction]
        block_start = len(self.knots)
        for seasonality in self.seasonalities:
            before, after, fraction = seasonality.find_adjacent_phases(time_axis, times)
            nodes += [block_start + before, block_start + after]
            weights += [1 - fraction, fraction]
            block_start += seasonality.n_phases
        return np.array(nodes, np.int32), np.array(weights, np.float32)


def partition_queries(n_queries: int) -> list[slice]:
    """Split the queries into batches, which bound the memory of their draws."""
    starts = range(0, n_queries, _QUERY_BATCH_SIZE)
    return [slice(start, start + _QUERY_BATCH_SIZE) for start in starts]


@compile_in_place_kernel
def _evaluate_draws(
    padded_draws: LowRankArrays,
    basis: Array,
    nodes: Array,
    weights: Array,
    query_order: Array,
    time_indices: Array,
    row: Array,
    col: Array,
    current_factors: Array,
    values: Array,
) -> None:
    """Fill `values` (n_queries, n_draws), interpolating into `current_factors` once per time.

    `basis` has shape (n_times, n_basis_functions), and `nodes` and `weights` (2 · n_blocks,
    n_times). The next four have shape (n_queries,), and `query_order` sorts `time_indices`.
    """
    row_loadings, col_loadings, temporal_factors = padded_draws
    width = temporal_factors.shape[1]
    n_draws = values.shape[1]
    draw_width = width // n_draws
    time_index = -1
    for index in range(len(query_order)):
        query = query_order[index]
        if time_indices[query] != time_index:
            time_index = time_indices[query]
            for k in range(0, width, SIMD_WIDTH):
                w = fill_vector(np.float32(0))
                for n in range(len(nodes)):
                    node_values = load_vector(temporal_factors, nodes[n, time_index], k)
                    w = multiply_add(fill_vector(weights[n, time_index]), node_values, w)
                store_vector(current_factors, 0, k, w)
        # The unknown label, −1, is the last item.
        i, j = row[query] % len(row_loadings), col[query] % len(col_loadings)
        for draw in range(n_draws):
            sums = fill_vector(np.float32(0))
            for k in range(draw * draw_width, (draw + 1) * draw_width, SIMD_WIDTH):
                u = combine_vectors(row_loadings, i, k, width, basis, time_index)
                v = combine_vectors(col_loadings, j, k, width, basis, time_index)
                w = load_vector(current_factors, 0, k)
                sums = multiply_add(multiply_vectors(u, v), w, sums)
            values[query, draw] = sum_lanes(sums)


@compile_in_place_kernel
def _compute_sample_moments(draws: Array, means: Array, variances: Array) -> None:
    """Fill the `means` and unbiased `variances` of the rows of `draws` (n_queries, n_draws)."""
    n_draws = draws.shape[1]
    for query in range(len(draws)):
        total = sum_of_squares = 0.0
        for draw in range(n_draws):
            value = np.float64(draws[query, draw])
            total += value
            sum_of_squares += value * value
        means[query] = total / n_draws
        variances[query] = max(sum_of_squares - total * means[query], 0.0) / max(n_draws - 1, 1)
