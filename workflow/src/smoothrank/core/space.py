"""The three matrix spaces, and the linear measurement that a (row, col) pair denotes in each."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from smoothrank.utils.arrays import Array
from smoothrank.utils.indexing import compute_cell_ids, find_sorted_keys


@dataclass(frozen=True)
class MatrixSpace:
    """A space of matrices with its sampling basis X(row, col).

    In the rectangular and symmetric spaces ⟨A, X⟩ is A[row, col]. In the Hermitian space it is
    A[k, k] on the diagonal and, for k < j, √2 Re A[k, j] at (k, j) and √2 Im A[k, j] at (j, k).
    That real number without the factor √2 is the cell's *coordinate*.
    """

    kind: Literal["rectangular", "symmetric", "hermitian"]
    n_rows: int
    n_cols: int

    @classmethod
    def create_rectangular(cls, n_rows: int, n_cols: int) -> "MatrixSpace":
        return cls("rectangular", n_rows, n_cols)

    @classmethod
    def create_symmetric(cls, size: int) -> "MatrixSpace":
        return cls("symmetric", size, size)

    @classmethod
    def create_hermitian(cls, size: int) -> "MatrixSpace":
        return cls("hermitian", size, size)

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_rows, self.n_cols

    @property
    def size(self) -> int:
        return self.n_rows * self.n_cols

    @property
    def is_self_adjoint(self) -> bool:
        return self.kind != "rectangular"

    @property
    def is_complex(self) -> bool:
        return self.kind == "hermitian"

    @property
    def dtype(self) -> type:
        return np.complex128 if self.is_complex else np.float64

    def get_entry_dtype(self, real_dtype: np.dtype) -> np.dtype:
        """Return the dtype of this space's entries at the precision of `real_dtype`."""
        return np.promote_types(real_dtype, np.complex64) if self.is_complex else real_dtype

    def to_canonical_indices(self, row: Array, col: Array) -> tuple[Array, Array]:
        """Give each basis element one index pair: row ≤ col in the symmetric space."""
        if self.kind == "symmetric":
            return np.minimum(row, col), np.maximum(row, col)
        return row, col

    def find_cells(self, cell_ids: Array, row: Array, col: Array) -> tuple[Array, Array]:
        """Return a valid index into the sorted `cell_ids` for each cell, and whether it matches."""
        row, col = self.to_canonical_indices(row, col)
        indices, is_found = find_sorted_keys(cell_ids, compute_cell_ids(row, col, self.n_cols))
        return indices, is_found & (col >= 0)

    def get_basis_scale(self, row: Array, col: Array) -> Array | float:
        """Return the ratio of ⟨A, X(row, col)⟩ to the cell's coordinate."""
        return np.where(row == col, 1.0, np.sqrt(2)) if self.is_complex else 1.0

    def get_multiplicity(self, row: Array, col: Array) -> Array:
        """Return the number of matrix entries, 1 or 2, that depend on each cell's coordinate."""
        return 1.0 + (self.is_self_adjoint & (row != col))

    def gather_coordinates(self, matrices: Array, row: Array, col: Array) -> Array:
        """Extract the coordinates (..., n_cells) from dense `matrices` (..., n_rows, n_cols)."""
        entries = matrices[..., row, col]
        return np.where(row > col, -entries.imag, entries.real) if self.is_complex else entries

    def compute_inner_products(self, matrices: Array, row: Array, col: Array) -> Array:
        """Compute ⟨A, X(row, col)⟩ for each A in the dense `matrices` (..., n_rows, n_cols)."""
        return self.get_basis_scale(row, col) * self.gather_coordinates(matrices, row, col)

    def to_matrix_entries(self, values: Array, row: Array, col: Array) -> Array:
        """Compute the entries at (row, col) that `scatter_coordinates` then symmetrizes."""
        return values * np.where(row > col, -1j, 1) if self.is_complex else values

    def scatter_coordinates(self, values: Array, row: Array, col: Array) -> Array:
        """Apply the adjoint of `gather_coordinates` to distinct cells' `values` (..., n_cells)."""
        matrices: Array = np.zeros((*values.shape[:-1], *self.shape), self.dtype)
        matrices[..., row, col] = self.to_matrix_entries(values, row, col)
        if self.is_self_adjoint:
            return (matrices + matrices.conj().swapaxes(-1, -2)) / 2
        return matrices
