"""The assignment of points to the latent series of a random effect."""

from dataclasses import dataclass

import numpy as np

from smoothrank.core.axis_metadata import AxisMetadata
from smoothrank.core.seasonality import Seasonality
from smoothrank.utils.arrays import Array
from smoothrank.utils.indexing import compute_cell_ids

# Only older files have the next types, "pair" and "diagonal".
# Two cells whose rows, or columns, are adjacent. Each label is paired with the next in one type,
# and with the previous in the other.
NEIGHBOR_GROUP_TYPES = ("rows from even", "rows from odd", "cols from even", "cols from odd")
# "pair" joins cells (i, j) and (j, i). "diagonal" has a group for each cell (i, i).
GROUP_TYPES = ("cell", "row", "col", "pair", "diagonal", *NEIGHBOR_GROUP_TYPES)

# Exceeds any label code. Model files store the ids that result.
_ROW_STRIDE = 2**24


@dataclass(frozen=True)
class Grouping:
    """The structure of a random effect.

    Attributes
    ----------
    group_by
        One of `GROUP_TYPES`. The cells of a group share their series.
    seasonality
        If None, each group has one series along time. Otherwise it runs along the phases.
    is_time_varying
        With a seasonality: each phase instead has its own series along time, so that the seasonal
        pattern changes slowly.
    """

    group_by: str
    seasonality: Seasonality | None = None
    is_time_varying: bool = False

    @property
    def key(self) -> str:
        """The identifier in `ChainState.random_effects`, which model files store."""
        key = self.group_by
        if self.seasonality:
            key += f" by {self.seasonality.name}"
        if self.is_time_varying:
            key += " evolving"
        return key

    @property
    def is_time_indexed(self) -> bool:
        """Whether the series run along time, as opposed to along phases."""
        return self.seasonality is None or self.is_time_varying

    def compute_group_ids(self, axis_metadata: AxisMetadata, row: Array, col: Array) -> Array:
        """Compute each cell's int64 group id, or −1 if the random effect does not apply to it."""
        row, col = row.astype(np.int64), col.astype(np.int64)
        if self.group_by == "row":
            return row
        if self.group_by == "col":
            return col
        has_group = (row >= 0) & (col >= 0)
        if self.group_by in ("pair", "diagonal"):
            col_as_row = axis_metadata.row_index_of_column[col].astype(np.int64)
            is_diagonal = col_as_row == row
            has_group &= col_as_row >= 0
            has_group &= is_diagonal if self.group_by == "diagonal" else ~is_diagonal
            row, col = np.minimum(row, col_as_row), np.maximum(row, col_as_row)
        elif self.group_by in NEIGHBOR_GROUP_TYPES:
            axis, shift = divmod(NEIGHBOR_GROUP_TYPES.index(self.group_by), 2)
            if axis == 0:
                row = (row + shift) // 2
            else:
                col = (col + shift) // 2
        return np.where(has_group, compute_cell_ids(row, col, _ROW_STRIDE), -1)

    def compute_series_coordinates(
        self, group_ids: Array, time: Array, phases: Array | None
    ) -> tuple[Array, Array]:
        """Compute each point's series id, and its coordinate along that series."""
        if self.seasonality is None or phases is None:
            return group_ids, time
        if self.is_time_varying:
            return group_ids * self.seasonality.n_phases + phases, time
        # Weekend phases, if there are any, form a second series.
        is_weekend, bins = np.divmod(phases, self.seasonality.n_bins)
        return 2 * group_ids + is_weekend, bins / self.seasonality.n_bins


# The grouping of the *cell effect*, which has one non-seasonal series per cell.
CELL_GROUPING = Grouping("cell")
