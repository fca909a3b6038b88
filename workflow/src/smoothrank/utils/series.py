"""Sums and moving averages along the time axis of an array (n_series, n_times)."""

import numpy as np
import scipy.sparse

from smoothrank.utils.arrays import Array, compile_in_place_kernel


def sum_by_group(series: Array, group_ids: Array) -> Array:
    """Sum the times in each group, which gives (n_series, group_ids.max() + 1)."""
    n_series, n_groups = len(series), int(group_ids.max()) + 1
    flat_ids = np.arange(n_series)[:, None] * n_groups + group_ids
    return np.bincount(flat_ids.ravel(), series.ravel(), n_series * n_groups).reshape(n_series, -1)


def compute_moving_sum(series: Array, window_length: int) -> Array:
    """Sum over a centered window, which shifts inward at both ends.

    A window of even length has half weights at its ends, as in classical decomposition.
    """
    n_times = series.shape[1]
    window_length = min(max(window_length, 1), n_times)
    cumulative = np.pad(np.cumsum(series, axis=1), ((0, 0), (1, 0)))
    sums = cumulative[:, window_length:] - cumulative[:, :-window_length]
    earlier, later = (
        np.clip(np.arange(n_times) - offset, 0, n_times - window_length)
        for offset in (window_length // 2, (window_length - 1) // 2)
    )
    return (sums[:, earlier] + sums[:, later]) / 2


def sum_by_series_group(series: Array, group_ids: Array) -> Array:
    """Give each series the sum over the series in its group. `series` may have further axes."""
    n_series = len(series)
    membership = scipy.sparse.csr_array(
        (np.ones(n_series, series.dtype), (group_ids, np.arange(n_series)))
    )
    return (membership @ series.reshape(n_series, -1))[group_ids].reshape(series.shape)


def compute_ewma(series: Array, rate: float, group_ids: Array | None = None) -> Array:
    """Compute exponentially weighted moving averages that skip NaN, and are NaN before any value.

    `rate` is the weight of the latest value, and 0 gives the cumulative mean. With `group_ids`,
    each time averages only the times of its group.
    """
    if group_ids is None:
        group_ids = np.zeros(series.shape[1], np.int64)
    series = np.ascontiguousarray(series, np.float64)
    averages = np.empty(series.shape)
    state = np.empty((2, group_ids.max() + 1))
    _fill_ewma(series, float(rate), group_ids.astype(np.int64), state[0], state[1], averages)
    return averages


@compile_in_place_kernel
def _fill_ewma(
    series: Array, rate: float, group_ids: Array, means: Array, weights: Array, averages: Array
) -> None:
    """Fill `averages`. `means` and `weights` are workspace with one entry per group."""
    for index in range(series.shape[0]):
        for group in range(len(means)):
            means[group] = np.nan
            weights[group] = 0.0
        for step in range(series.shape[1]):
            group, value = group_ids[step], series[index, step]
            if not np.isnan(value):
                previous = means[group] if weights[group] else value
                weights[group] = (1 - rate) * weights[group] + 1
                means[group] = previous + (value - previous) / weights[group]
            averages[index, step] = means[group]
