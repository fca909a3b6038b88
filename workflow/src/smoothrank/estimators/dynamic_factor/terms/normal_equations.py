"""The low-rank term's passes over all observations, in explicit SIMD on float32.

Given two of the row loadings u, the column loadings v and the temporal factors w, the third is the
coefficient vector of a linear regression. `width` is the number of components, padded with zeros
to a multiple of `SIMD_WIDTH`.
"""

from typing import NamedTuple

import numpy as np

from smoothrank.estimators.dynamic_factor.state_space.kalman import N_STATE_COMPONENTS
from smoothrank.estimators.dynamic_factor.state_space.whitening import N_FILTER_COEFFICIENTS
from smoothrank.estimators.dynamic_factor.terms.observation_groups import ObservationGroups
from smoothrank.utils.arrays import Array, compile_in_place_kernel
from smoothrank.utils.simd import (
    allocate_aligned_zeros,
    clear_array,
    combine_vectors,
    fill_vector,
    load_row,
    load_vector,
    multiply_add,
    multiply_vectors,
    store_vector,
    sum_lanes,
)

SIMD_WIDTH = 16
# The number of design rows that are formed at a time.
_BLOCK_SIZE = 96

# One record per observation, so that a pass in any order reads one cache line for it. `value` is
# the regression's response, and `weight` the square root of its precision.
OBSERVATION_DTYPE = np.dtype(
    [
        ("row", np.int32),
        ("col", np.int32),
        ("knot", np.int32),
        ("value", np.float32),
        ("weight", np.float32),
    ]
)


class FactorArrays(NamedTuple):
    """The current draw of the low-rank term, in the kernels' layout.

    Attributes
    ----------
    row_loadings, col_loadings : (n_labels, n_basis_functions · width)
        The loadings' coefficients in the Legendre basis.
    temporal_factors : (n_knots, width)
        The factors at the knots.
    basis : (n_knots, n_basis_functions)
        The Legendre basis at the knots.
    """

    row_loadings: Array
    col_loadings: Array
    temporal_factors: Array
    basis: Array

    def transpose_matrix(self) -> "FactorArrays":
        """Swap the loadings, so that a kernel for rows processes the columns."""
        return self._replace(row_loadings=self.col_loadings, col_loadings=self.row_loadings)


class KnotEquations(NamedTuple):
    """The normal equations of the temporal factors at each knot.

    Attributes
    ----------
    gram : (n_components · n_knots, width)
        Row k of knot t's XᵀWX is gram[k · n_knots + t], from the SIMD vector of its diagonal on.
    rhs : (n_knots, width)
        XᵀWr, where r is the residual.
    """

    gram: Array
    rhs: Array


class RegressionWorkspace(NamedTuple):
    """The float32 arrays in which one thread builds the normal equations of a label or a knot.

    Attributes
    ----------
    design : (_BLOCK_SIZE + 4, n_coefficients)
        A block of rows of X. The last four hold the whitening filter's state for each column.
    response : (_BLOCK_SIZE,)
    equations : (n_coefficients + 1, n_coefficients)
        The upper triangle of XᵀC⁻¹X, and in the last row XᵀC⁻¹r.
    """

    design: Array
    response: Array
    equations: Array

    @classmethod
    def allocate(cls, coefficients: Array) -> "RegressionWorkspace":
        """Allocate for regressions on the columns of the padded matrix `coefficients`."""
        n_design_rows = _BLOCK_SIZE + N_STATE_COMPONENTS
        rows = allocate_aligned_zeros(n_design_rows + coefficients.shape[1] + 1, coefficients)
        return cls(rows[:n_design_rows], np.empty(_BLOCK_SIZE, np.float32), rows[n_design_rows:])


def compute_padded_width(n_components: int) -> int:
    """Round `n_components` up to a multiple of `SIMD_WIDTH`."""
    return (n_components + SIMD_WIDTH - 1) // SIMD_WIDTH * SIMD_WIDTH


@compile_in_place_kernel
def update_fitted_values(
    records: Array, factors: FactorArrays, fitted_values: Array, residual: Array
) -> None:
    """Recompute `fitted_values` from `factors`, and update `residual`. Both match `records`."""
    row_loadings, col_loadings, temporal_factors, basis = factors
    width = temporal_factors.shape[1]
    for j in range(len(records)):
        record = records[j]
        sums = fill_vector(np.float32(0))
        for k in range(0, width, SIMD_WIDTH):
            u = combine_vectors(row_loadings, record.row, k, width, basis, record.knot)
            v = combine_vectors(col_loadings, record.col, k, width, basis, record.knot)
            w = load_vector(temporal_factors, record.knot, k)
            sums = multiply_add(multiply_vectors(u, v), w, sums)
        value = sum_lanes(sums)
        residual[j] += np.float64(fitted_values[j]) - np.float64(value)
        fitted_values[j] = value


@compile_in_place_kernel
def build_label_equations(
    records: Array,
    filter_coefficients: Array,
    indices: Array,
    label: int,
    factors: FactorArrays,
    is_symmetric: bool,
    workspace: RegressionWorkspace,
) -> None:
    """Build the generalized least squares equations for a step in one row label's loadings.

    All of a cell's observations belong to its row, so the cell effect can be integrated out here by
    whitening the design and the residuals. Sampling it in turn with the loadings would mix slowly.

    Parameters
    ----------
    records : (n_observations,)
        Of `OBSERVATION_DTYPE`. Their values include this term and the cell effect.
    filter_coefficients : (n_observations, N_FILTER_COEFFICIENTS)
        The cell effect's whitening filter; empty without a cell effect.
    indices
        The observations of `label`, by cell and then by time.
    factors
        Transposed if `label` is a column.
    is_symmetric
        If true, a diagonal cell has the label's loadings on both sides.
    workspace
        Its `equations` receive the result.
    """
    loadings, other_loadings, temporal_factors, basis = factors
    width = temporal_factors.shape[1]
    design, response, equations = workspace
    minus_one = fill_vector(np.float32(-1))
    has_filter = len(filter_coefficients) > 0
    # The filter's state for the response.
    x0 = x1 = x2 = x3 = np.float32(0)
    clear_array(equations)
    for start in range(0, len(indices), _BLOCK_SIZE):
        block_size = min(_BLOCK_SIZE, len(indices) - start)
        # Fetching the whole block first lets its cache misses overlap.
        for i in range(block_size):
            response[i] = records[indices[start + i]].value
        for i in range(block_size):
            j = indices[start + i]
            record = records[j]
            other_label = record.row + record.col - label
            scale = np.float32(1 + (is_symmetric and record.row == record.col))
            scale *= np.float32(1) if has_filter else record.weight
            fitted = fill_vector(np.float32(0))
            for k in range(0, width, SIMD_WIDTH):
                v = combine_vectors(other_loadings, other_label, k, width, basis, record.knot)
                vw = multiply_vectors(v, load_vector(temporal_factors, record.knot, k))
                u = combine_vectors(loadings, label, k, width, basis, record.knot)
                fitted = multiply_add(u, vw, fitted)
                for degree in range(basis.shape[1]):
                    x = multiply_vectors(fill_vector(scale * basis[record.knot, degree]), vw)
                    store_vector(design, i, degree * width + k, x)
            response[i] -= sum_lanes(fitted)
            if not has_filter:
                response[i] *= record.weight
                continue

            # One step of the filter in `kalman`, on each design column and then on the response.
            slow_decay, fast_decay, p, q, r, g0, g1, g2, g3, inverse_std = load_row(
                filter_coefficients, j, N_FILTER_COEFFICIENTS
            )
            for k in range(0, loadings.shape[1], SIMD_WIDTH):
                # s is the previous state, m its prediction, and x the innovation.
                s0 = load_vector(design, _BLOCK_SIZE, k)
                s1 = load_vector(design, _BLOCK_SIZE + 1, k)
                s2 = load_vector(design, _BLOCK_SIZE + 2, k)
                s3 = load_vector(design, _BLOCK_SIZE + 3, k)
                m0 = multiply_vectors(fill_vector(slow_decay), s0)
                m1 = multiply_vectors(fill_vector(fast_decay), s1)
                m2 = multiply_add(fill_vector(p), s2, multiply_vectors(fill_vector(q), s3))
                m3 = multiply_add(fill_vector(r), s3, multiply_vectors(fill_vector(-q), s2))
                x = multiply_add(minus_one, m1, load_vector(design, i, k))
                x = multiply_add(minus_one, m0, x)
                x = multiply_add(minus_one, m2, x)
                store_vector(design, _BLOCK_SIZE, k, multiply_add(fill_vector(g0), x, m0))
                store_vector(design, _BLOCK_SIZE + 1, k, multiply_add(fill_vector(g1), x, m1))
                store_vector(design, _BLOCK_SIZE + 2, k, multiply_add(fill_vector(g2), x, m2))
                store_vector(design, _BLOCK_SIZE + 3, k, multiply_add(fill_vector(g3), x, m3))
                store_vector(design, i, k, multiply_vectors(fill_vector(inverse_std), x))
            x0, x1, x2, x3 = slow_decay * x0, fast_decay * x1, p * x2 + q * x3, r * x3 - q * x2
            innovation = response[i] - x0 - x1 - x2
            x0, x1 = x0 + g0 * innovation, x1 + g1 * innovation
            x2, x3 = x2 + g2 * innovation, x3 + g3 * innovation
            response[i] = inverse_std * innovation
        _accumulate_equations(design, response, block_size, equations)


@compile_in_place_kernel
def build_knot_equations(
    records: Array,
    knot_groups: ObservationGroups,
    factors: FactorArrays,
    mean_loadings: Array,
    knot_equations: KnotEquations,
    knots: Array,
    workspace: RegressionWorkspace,
) -> None:
    """Fill `knot_equations` at the indices `knots`. The records' values are the residuals.

    The design is u · v less `mean_loadings`, which has shape (n_knots, width), or (1, width) for
    static loadings.
    """
    indices, starts = knot_groups
    row_loadings, col_loadings, temporal_factors, basis = factors
    gram, rhs = knot_equations
    n_knots, width = temporal_factors.shape
    n_components = len(gram) // n_knots
    design, response, equations = workspace
    minus_one = fill_vector(np.float32(-1))
    for index in range(len(knots)):
        knot = knots[index]
        clear_array(equations)
        mean_index = min(knot, len(mean_loadings) - 1)
        for start in range(starts[knot], starts[knot + 1], _BLOCK_SIZE):
            block_size = min(_BLOCK_SIZE, starts[knot + 1] - start)
            for i in range(block_size):
                response[i] = records[indices[start + i]].value
            for i in range(block_size):
                record = records[indices[start + i]]
                for k in range(0, width, SIMD_WIDTH):
                    u = combine_vectors(row_loadings, record.row, k, width, basis, knot)
                    v = combine_vectors(col_loadings, record.col, k, width, basis, knot)
                    mean = load_vector(mean_loadings, mean_index, k)
                    x = multiply_add(minus_one, mean, multiply_vectors(u, v))
                    store_vector(design, i, k, multiply_vectors(fill_vector(record.weight), x))
                response[i] *= record.weight
            _accumulate_equations(design, response, block_size, equations)
        for k in range(0, width, SIMD_WIDTH):
            store_vector(rhs, knot, k, load_vector(equations, width, k))
            for a in range(min(k + SIMD_WIDTH, n_components)):
                store_vector(gram, a * n_knots + knot, k, load_vector(equations, a, k))


@compile_in_place_kernel
def _accumulate_equations(
    design: Array, response: Array, block_size: int, equations: Array
) -> None:
    """Add the upper triangle of XᵀX, and below it Xᵀr, for the first `block_size` design rows.

    On blocks this small, BLAS takes three times as long.
    """
    n_coefficients = design.shape[1]
    for k in range(0, n_coefficients, SIMD_WIDTH):
        for a in range(0, k + SIMD_WIDTH, 4):
            s0, s1 = load_vector(equations, a, k), load_vector(equations, a + 1, k)
            s2, s3 = load_vector(equations, a + 2, k), load_vector(equations, a + 3, k)
            columns = design[:, a:]
            for i in range(block_size):
                x = load_vector(design, i, k)
                x0, x1, x2, x3 = load_row(columns, i, 4)
                s0 = multiply_add(fill_vector(x0), x, s0)
                s1 = multiply_add(fill_vector(x1), x, s1)
                s2 = multiply_add(fill_vector(x2), x, s2)
                s3 = multiply_add(fill_vector(x3), x, s3)
            store_vector(equations, a, k, s0)
            store_vector(equations, a + 1, k, s1)
            store_vector(equations, a + 2, k, s2)
            store_vector(equations, a + 3, k, s3)
        rhs = load_vector(equations, n_coefficients, k)
        for i in range(block_size):
            rhs = multiply_add(fill_vector(response[i]), load_vector(design, i, k), rhs)
        store_vector(equations, n_coefficients, k, rhs)
