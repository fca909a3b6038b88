"""Standardization of values and discretization of times, for methods that fill a dense tensor."""

from dataclasses import dataclass

import numpy as np

from smoothrank.core.baselines import compute_stable_mean
from smoothrank.core.knots import find_knot_interval
from smoothrank.utils.arrays import Array

# An iterative method amplifies the rounding errors by which two encodings of one table differ.
# Quantizing to these steps gives both the same input.
_VALUE_STEP = 2.0**-14
_TIME_STEP = 2.0**-20


@dataclass(frozen=True)
class StandardScaler:
    """Subtracts one `center` from all values, and divides by one `std`."""

    center: float
    std: float

    @classmethod
    def from_values(cls, values: Array) -> "StandardScaler":
        """Use the mean and the standard deviation, or a `std` of 1 for constant `values`."""
        center = compute_stable_mean(values)
        return cls(center, float(np.std(values - center)) or 1.0)

    def standardize_values(self, values: Array) -> Array:
        """Compute float32 standardized values, rounded to multiples of `_VALUE_STEP`."""
        return quantize_values((values - self.center) / self.std).astype(np.float32)


def quantize_values(standardized_values: Array) -> Array:
    """Round to multiples of `_VALUE_STEP`."""
    return np.rint(standardized_values / _VALUE_STEP) * _VALUE_STEP


def select_knots(times: Array, max_knots: int) -> Array:
    """Select knots among the quantized `times`.

    All distinct times are knots, unless there are over `max_knots`. Then at most that many are
    selected, equally spaced in the sum of normalized rank and normalized time.
    """
    distinct_times = np.unique(_quantize_times(times))
    if len(distinct_times) <= max_knots:
        return distinct_times
    normalized_ranks = np.linspace(0, 1, len(distinct_times))
    normalized_times = (distinct_times - distinct_times[0]) / np.ptp(distinct_times)
    indices = np.searchsorted(normalized_ranks + normalized_times, np.linspace(0, 2, max_knots))
    return distinct_times[np.unique(indices)]


def find_nearest_knot(knots: Array, times: Array) -> Array:
    """Return the index of the knot nearest each time, quantized as in `select_knots`."""
    interval, fraction = find_knot_interval(knots, _quantize_times(times))
    return (interval + (fraction > 0.5)).astype(np.int32)


def _quantize_times(times: Array) -> Array:
    return np.rint(times / _TIME_STEP) * _TIME_STEP
