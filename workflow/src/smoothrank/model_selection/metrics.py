"""Error metrics, which validation, backtests and the comparison share."""

import numpy as np

from smoothrank.core.observations import Observations
from smoothrank.core.query_points import QueryPoints
from smoothrank.utils.arrays import Array

# The levels of the quantile loss.
DECILES = tuple(level / 10 for level in range(1, 10))


def compute_rms(errors: Array) -> float:
    """Compute the root mean square."""
    return float(np.sqrt(np.mean(errors**2)))


def compute_pinball_loss(values: Array, quantiles: Array, levels: Array) -> float:
    """Compute the mean loss of `quantiles` (n_values, n_levels)."""
    errors = values[:, None] - quantiles
    return float(np.mean(np.maximum(levels * errors, (levels - 1) * errors)))


def compute_weighted_quantile_loss(values: Array, quantiles: Array, levels: Array) -> float:
    """Divide twice the pinball loss by the mean absolute value; NaN if all `values` are zero."""
    return 2 * compute_pinball_loss(values, quantiles, levels) / (np.abs(values).mean() or np.nan)


def compute_coverage(values: Array, lower: Array, upper: Array) -> float:
    """Compute the fraction of `values` within their closed intervals."""
    return float(np.mean((lower <= values) & (values <= upper)))


def compute_mase_scales(training_set: Observations, points: QueryPoints) -> Array:
    """Give each point the mean absolute change between its cell's successive training values.

    The scale is NaN for a cell that is constant, or has fewer than two observations.
    """
    changes = np.abs(np.diff(training_set.value, prepend=0)) * ~training_set.mask_cell_starts()
    sums = np.bincount(training_set.compute_cell_indices(), changes)
    scales = np.where(sums > 0, sums, np.nan) / np.maximum(np.diff(training_set.cell_starts) - 1, 1)
    return np.append(scales, np.nan)[training_set.find_cell_indices(points.row, points.col)]


def compute_mase(errors: Array, scales: Array) -> float:
    """Compute the mean absolute scaled error (Hyndman and Koehler 2006), where `scales` exist."""
    has_scale = ~np.isnan(scales)
    return float(np.mean(np.abs(errors / scales)[has_scale])) if has_scale.any() else np.nan
