"""The points at which a matrix-valued function is evaluated."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from smoothrank.utils.arrays import Array


@dataclass(frozen=True)
class QueryPoints:
    """Normalized times and label codes, each of shape (n_queries,), which it unpacks to.

    An unknown label is −1. `covariates`, of shape (n_queries, n_covariates), holds the values that
    the queries carry themselves. Where it is NaN or None, the model's stored values apply.
    """

    time: Array
    row: Array
    col: Array
    covariates: Array | None = None

    def __iter__(self) -> Iterator[Array]:
        return iter(self.to_tuple())

    def to_tuple(self) -> tuple[Array, Array, Array]:
        return self.time, self.row, self.col

    def take(self, indices: Array | slice) -> "QueryPoints":
        """Select queries by indices, a mask or a slice."""
        covariates = None if self.covariates is None else self.covariates[indices]
        return QueryPoints(self.time[indices], self.row[indices], self.col[indices], covariates)

    def compute_cell_indices(self) -> Array:
        """Return each query's index among the sorted distinct (row, col) pairs."""
        return np.unique(np.column_stack([self.row, self.col]), axis=0, return_inverse=True)[1]

    def compute_group_indices(self, roles: Sequence[str]) -> Array:
        """Number the distinct combinations of `roles`, which are among "time", "row" and "col"."""
        frame = pd.DataFrame({role: getattr(self, role) for role in roles})
        return frame.groupby(list(roles), sort=False).ngroup().to_numpy()
