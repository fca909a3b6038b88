"""Forecast weights for each cell, by dynamic model averaging (Raftery, Kárný and Ettler 2010)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from smoothrank.core.observations import Observations
from smoothrank.core.predictor import PredictiveMoments
from smoothrank.core.query_points import QueryPoints
from smoothrank.core.remapping import IndexRemapping
from smoothrank.core.space import MatrixSpace
from smoothrank.ensemble.config import ENSEMBLE_CONFIG as CONFIG
from smoothrank.utils.arrays import Array
from smoothrank.utils.indexing import compute_cell_ids

_MAX_LOSS = 50.0


@dataclass(frozen=True)
class CellScores:
    """The `losses` (n_members, n_cells) of the sorted `cell_ids`, relative to the best member's.

    A loss sums, over forecast origins, the logarithm of a cell's squared error relative to the
    best member's, beyond a tolerance.
    """

    cell_ids: Array
    losses: Array

    @classmethod
    def from_forecasts(
        cls, observed: Observations, predictions: Sequence[PredictiveMoments], origin_ids: Array
    ) -> "CellScores":
        """Score the members' `predictions` of `observed`, made at the origins `origin_ids`."""
        cell_ids, cells = np.unique(
            compute_cell_ids(observed.row, observed.col, observed.space.n_cols), return_inverse=True
        )
        _, first_indices, windows = np.unique(
            origin_ids * len(cell_ids) + cells, return_index=True, return_inverse=True
        )
        # A variance is added, so that an error that is small by chance earns little.
        variance = np.min([moments.to_arrays()[-1] for moments in predictions], axis=0) + 1e-300
        log_errors = np.log(
            [
                np.bincount(windows, (observed.value - moments.mean) ** 2 + variance)
                for moments in predictions
            ]
        )
        excess = np.maximum(log_errors - log_errors.min(axis=0) - CONFIG.cell_error_tolerance, 0)
        losses = [np.bincount(cells[first_indices], member_excess) for member_excess in excess]
        return cls._from_losses(cell_ids, np.array(losses))

    def adjust_weights(self, weights: Array, space: MatrixSpace, points: QueryPoints) -> Array:
        """Convert `weights` (n_members, 1) to those of each query's cell."""
        cells, is_scored = space.find_cells(self.cell_ids, points.row, points.col)
        losses = (self.losses[:, cells] * is_scored).astype(float)
        weights = weights * np.exp(-losses)
        return weights / weights.sum(axis=0)

    def remap_indices(self, remapping: IndexRemapping) -> "CellScores":
        """Convert to the labels of an extended table."""
        row, col = np.divmod(self.cell_ids, len(remapping.col_mapping))
        row, col = remapping.space.to_canonical_indices(
            remapping.row_mapping[row], remapping.col_mapping[col]
        )
        cell_ids = compute_cell_ids(row, col, remapping.space.n_cols)
        return CellScores(np.sort(cell_ids), self.losses[:, np.argsort(cell_ids)])

    def add_scores(self, later: "CellScores") -> "CellScores":
        """Discount these scores, and add those of a `later` origin."""
        cell_ids = np.union1d(self.cell_ids, later.cell_ids)
        losses = np.zeros((len(self.losses), len(cell_ids)))
        losses[:, np.searchsorted(cell_ids, self.cell_ids)] = CONFIG.cell_score_decay * self.losses
        losses[:, np.searchsorted(cell_ids, later.cell_ids)] += later.losses
        return self._from_losses(cell_ids, losses)

    @classmethod
    def _from_losses(cls, cell_ids: Array, losses: Array) -> "CellScores":
        return cls(cell_ids, np.minimum(losses - losses.min(axis=0), _MAX_LOSS).astype(np.float32))
