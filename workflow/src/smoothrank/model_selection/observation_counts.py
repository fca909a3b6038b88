"""Observation counts by label and time, and the sparsity features derived from them."""

import numpy as np

from smoothrank.core.observations import Observations
from smoothrank.core.query_points import QueryPoints
from smoothrank.core.time_axis import TIME_TOLERANCE
from smoothrank.utils.arrays import Array, compile_with_numba

N_SPARSITY_FEATURES = 6
# A label has no data nearby if it has no observation within this normalized time.
MAX_NEARBY_DISTANCE = 0.2

_N_TIME_BINS = 20
# Slightly below the number of bins, so that time 1 falls in the last.
_BINS_PER_UNIT_TIME = _N_TIME_BINS - 1e-6


class ObservationCounts:
    """The number of observations of each label. The last entry, for an unknown label, is zero.

    Attributes
    ----------
    row_histogram, col_histogram : (n_labels + 1, n_time_bins)
        The counts in equal bins of time. In a self-adjoint space, both count both axes.
    row_counts, col_counts : (n_labels + 1,)
        Their sums over time.
    """

    def __init__(self, observations: Observations) -> None:
        self.observations = observations
        space = observations.space
        self.row_histogram = _count_by_time_bin(observations.time, observations.row, space.n_rows)
        self.col_histogram = _count_by_time_bin(observations.time, observations.col, space.n_cols)
        if space.is_self_adjoint:
            self.row_histogram = self.col_histogram = self.row_histogram + self.col_histogram
        self.row_counts = self.row_histogram.sum(axis=1)
        self.col_counts = self.col_histogram.sum(axis=1)
        self._row_distances = _compute_bin_distances(self.row_histogram)
        self._col_distances = _compute_bin_distances(self.col_histogram)

    def compute_distance_to_label_data(self, time: Array, row: Array, col: Array) -> Array:
        """Compute the larger of the times to the row's and the column's nearest observation.

        `time` is in [0, 1]. The result has the resolution of the time bins.
        """
        bins = (time * _BINS_PER_UNIT_TIME).astype(np.int32)
        n_bins = np.maximum(self._row_distances[row, bins], self._col_distances[col, bins])
        return n_bins / _N_TIME_BINS

    def compute_sparsity_features(self, time: Array, row: Array, col: Array) -> Array:
        """Compute features (N_SPARSITY_FEATURES, n_queries) that increase as data get sparser.

        They are 1/√(1 + count) for the row, the column and the cell, the log distance to the cell's
        nearest observation, the distance to the labels' data, and the fraction of the adjacent
        labels' cells that are missing at the time.
        """
        neighbors = self.observations.find_neighbor_times(QueryPoints(time, row, col))
        counts = (self.row_counts[row], self.col_counts[col], neighbors.n_cell_observations)
        cell_distance = np.minimum(time - neighbors.previous_time, neighbors.next_time - time)
        label_distance = self.compute_distance_to_label_data(np.minimum(time, 1), row, col)
        horizon = np.clip(time - 1, 0, 1)
        return np.stack(
            [
                *((1.0 + count) ** -0.5 for count in counts),
                np.log(0.01 + np.minimum(cell_distance, 1)),
                label_distance + horizon,
                self._compute_missing_neighbor_fraction(time, row, col),
            ]
        )

    def _compute_missing_neighbor_fraction(self, time: Array, row: Array, col: Array) -> Array:
        observations = self.observations
        n_missing, n_neighbors = np.zeros((2, len(time)))
        for axis, n_labels in enumerate(observations.space.shape):
            for offset in (-1, 1) if n_labels > 1 else ():
                labels = [row, col]
                shifted = labels[axis] + np.int32(offset)
                exists = (shifted >= 0) & (shifted < n_labels)
                labels[axis] = np.where(exists, shifted, labels[axis])
                _, stop, index = observations.locate_points(time - TIME_TOLERANCE, *labels)
                next_time = observations.time[np.minimum(index, len(observations) - 1)]
                n_missing += exists & ((index == stop) | (next_time > time + TIME_TOLERANCE))
                n_neighbors += exists
        return n_missing / np.maximum(n_neighbors, 1)


@compile_with_numba
def _count_by_time_bin(time: Array, index: Array, n_labels: int) -> Array:
    """Count `time` and label `index`, each (n_observations,), into (n_labels + 1, _N_TIME_BINS)."""
    counts = np.zeros((n_labels + 1, _N_TIME_BINS), np.int32)
    for j in range(len(time)):
        counts[index[j], int(time[j] * _BINS_PER_UNIT_TIME)] += 1
    return counts


def _compute_bin_distances(histogram: Array) -> Array:
    """Compute each bin's distance to its label's nearest non-empty bin, or `_N_TIME_BINS`."""
    distances = np.where(histogram > 0, 0, _N_TIME_BINS).astype(np.int8)
    for k in range(1, _N_TIME_BINS):
        np.minimum(distances[:, k], distances[:, k - 1] + 1, out=distances[:, k])
        np.minimum(distances[:, -1 - k], distances[:, -k] + 1, out=distances[:, -1 - k])
    return distances
