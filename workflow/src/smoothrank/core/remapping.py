"""The change of normalized times and label codes when a table gains observations."""

from dataclasses import dataclass, replace

import numpy as np

from smoothrank.core.axis_metadata import AxisMetadata
from smoothrank.core.observations import Observations
from smoothrank.core.query_points import QueryPoints
from smoothrank.core.seasonality import Seasonality
from smoothrank.core.space import MatrixSpace
from smoothrank.utils.arrays import Array


@dataclass(frozen=True)
class IndexRemapping:
    """Maps an old table's times and labels to those of the extended table.

    `space` and `axis_metadata` are the extended table's. `row_mapping` and `col_mapping` hold the
    new code of each old label. Old time t becomes `time_offset` + `time_scale_factor` · t.
    """

    space: MatrixSpace
    axis_metadata: AxisMetadata
    row_mapping: Array
    col_mapping: Array
    time_scale_factor: float
    time_offset: float

    def remap_time(self, time: Array) -> Array:
        return self.time_offset + self.time_scale_factor * time

    def remap_observations(self, observations: Observations) -> Observations:
        return Observations.from_unsorted(
            self.space,
            np.clip(self.remap_time(observations.time), 0, 1),
            self.row_mapping[observations.row],
            self.col_mapping[observations.col],
            observations.value,
        )

    def restore_points(self, points: QueryPoints) -> QueryPoints:
        """Convert to the old table's times and labels. A new label becomes unknown."""
        old_row, old_col = (
            self.reindex_labels(np.arange(len(mapping), dtype=np.int32), axis, -1)
            for axis, mapping in enumerate((self.row_mapping, self.col_mapping))
        )
        old_time = (points.time - self.time_offset) / self.time_scale_factor
        return QueryPoints(old_time, old_row[points.row], old_col[points.col], points.covariates)

    def remap_seasonality(self, seasonality: Seasonality) -> Seasonality:
        """Rescale the period, and the bins too if they are in normalized time."""
        if seasonality.time_basis == "unit":
            seasonality = replace(
                seasonality,
                offset=self.time_offset + self.time_scale_factor * seasonality.offset,
                bin_width=self.time_scale_factor * seasonality.bin_width,
            )
        return replace(seasonality, period=self.time_scale_factor * seasonality.period)

    def reindex_labels(
        self, values: Array, label_axis: int, fill_value: Array | float, array_axis: int = 0
    ) -> Array:
        """Reindex an array from old to new labels.

        Parameters
        ----------
        values
            Has one entry per old label along `array_axis`, and optionally a last entry for an
            unknown label.
        label_axis
            0 for row labels, 1 for column labels.
        fill_value
            The entry of each new label, and of the unknown label.
        """
        values = np.moveaxis(values, array_axis, 0)
        new_codes = (self.row_mapping, self.col_mapping)[label_axis]
        n_entries = self.space.shape[label_axis] + len(values) - len(new_codes)
        reindexed = np.empty((n_entries, *values.shape[1:]), values.dtype)
        reindexed[:] = fill_value
        reindexed[new_codes] = values[: len(new_codes)]
        return np.ascontiguousarray(np.moveaxis(reindexed, 0, array_axis))
