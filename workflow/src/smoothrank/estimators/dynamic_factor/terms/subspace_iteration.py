"""Randomized subspace iteration (Halko, Martinsson and Tropp, 2011) for a sparse matrix."""

import numpy as np
import scipy.sparse

from smoothrank.utils.arrays import Array


def run_subspace_iteration(
    matrix: scipy.sparse.csr_array,
    n_directions: int,
    n_iterations: int,
    rng: np.random.Generator,
    row_scale: Array,
    col_scale: Array,
) -> tuple[Array, Array]:
    """Approximate A = diag(`row_scale`) · `matrix` · diag(`col_scale`) by left · rightᵀ.

    Each scale is a column vector. The random start has the dtype of `matrix`.

    Returns
    -------
    left : (n_rows, n_directions)
        An orthonormal basis of the approximate leading left singular subspace.
    right : (n_cols, n_directions)
        Aᵀ · left.
    """
    right = rng.standard_normal((matrix.shape[1], n_directions), matrix.dtype)
    for _ in range(n_iterations):
        left = np.linalg.qr(row_scale * (matrix @ (col_scale * right))).Q
        right = col_scale * (matrix.T @ (row_scale * left))
    return left, right
