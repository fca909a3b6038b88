"""Statistics of the values of each label of one axis."""

from functools import cached_property

import numpy as np

from smoothrank.core.observations import Observations
from smoothrank.preprocessing.value_types import VALUE_TYPE_CONFIG as CONFIG
from smoothrank.utils.arrays import Array


class LabelStatistics:
    """All statistics are (n_labels,). `index` is each observation's label."""

    def __init__(self, observations: Observations, axis: int) -> None:
        self.observations = observations
        self.index = (observations.col if axis else observations.row).astype(np.intp)
        self.counts = np.bincount(self.index, minlength=observations.space.shape[axis])
        self.maximum = self._compute_maximum(observations.value)
        self.minimum = -self._compute_maximum(-observations.value)
        self.mean = self.sum_by_label(observations.value) / np.maximum(self.counts, 1)

    @cached_property
    def skewness(self) -> Array:
        """0 for values that hardly vary relative to their size."""
        size = np.maximum(np.maximum(self.maximum, -self.minimum), 1e-300)
        deviations = (self.observations.value - self.mean[self.index]) / size[self.index]
        squares = deviations**2
        variance, third_moment = (
            self.sum_by_label(power) / np.maximum(self.counts, 1)
            for power in (squares, squares * deviations)
        )
        has_variation = np.sqrt(variance) > CONFIG.min_variation * np.abs(self.mean) / size
        return np.where(has_variation, third_moment / (variance**1.5 + 1e-300), 0)

    @cached_property
    def increments(self) -> Array:
        """Each observation's change from the previous one of its cell; 0 for a cell's first."""
        observations = self.observations
        return np.diff(observations.value, prepend=0) * ~observations.mask_cell_starts()

    def sum_by_label(self, terms: Array) -> Array:
        return np.bincount(self.index, terms, len(self.counts))

    def count_where(self, mask: Array) -> Array:
        return np.bincount(self.index[mask], minlength=len(self.counts))

    def has_late_records(self, sign: int) -> Array:
        """Whether many values, times `sign`, exceed all those of the earlier half of the time."""
        time, values = self.observations.time, sign * self.observations.value
        is_early = time <= (time.min() + time.max()) / 2
        early_maximum = self._compute_maximum(np.where(is_early, values, -np.inf))
        return self.count_where(values > early_maximum[self.index]) >= CONFIG.min_record_count

    def _compute_maximum(self, values: Array) -> Array:
        """0 for a label without observations."""
        maximum = np.where(self.counts, -np.inf, 0.0)
        np.maximum.at(maximum, self.index, values)
        return maximum
