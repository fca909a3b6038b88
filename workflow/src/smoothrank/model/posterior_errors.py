"""Joint samples of the signal's errors, with a control-variate correction.

The factor model's terms are sampled independently, although they are negatively correlated in the
posterior. That barely matters for one entry, but overstates the variance of a long sum.
"""

import numpy as np

from smoothrank.calibration.error_correlation import build_groupings
from smoothrank.core.observations import Observations
from smoothrank.core.predictor import Predictor
from smoothrank.core.query_points import QueryPoints
from smoothrank.utils.arrays import Array
from smoothrank.utils.indexing import compute_cell_ids

N_POSTERIOR_SAMPLES = 96
_MAX_TRAINING_POINTS = 30_000
# A precision-weighted fit misses the plain sum of its observations by more than their noise.
_NOISE_VARIANCE_MULTIPLIER = 3.0
# The groupings of `error_correlation`: all points, and by row, column, cell and time.
_N_CONTROL_GROUPINGS = 5


def sample_error_loadings(
    predictor: Predictor, observations: Observations, points: QueryPoints, rng: np.random.Generator
) -> Array | None:
    """Sample a square root (n_queries, n_samples) of the errors' correlation matrix.

    A row's norm is below 1 by the part of the query's variance that was spuriously shared. The
    result is None if `predictor` has no posterior.
    """
    indices = _find_related_observations(observations, points)
    sampling_fraction = min(_MAX_TRAINING_POINTS / max(len(indices), 1), 1)
    training_points = observations.points.take(
        indices[rng.random(len(indices)) < sampling_fraction]
    )
    combined_points = QueryPoints(*map(np.append, points, training_points))
    samples = predictor.draw_samples(combined_points, N_POSTERIOR_SAMPLES, rng)
    if samples is None:
        return None
    n_queries = len(points.time)
    loadings = np.ascontiguousarray((samples - samples.mean(axis=0)).T) / np.sqrt(len(samples))
    norms = np.linalg.norm(loadings[:n_queries], axis=1, keepdims=True)
    noise_variance = predictor.predict(training_points).noise_variance if len(indices) else None
    if noise_variance is not None:
        max_variance = _NOISE_VARIANCE_MULTIPLIER * sampling_fraction * noise_variance
        for group_ids in build_groupings(combined_points)[:_N_CONTROL_GROUPINGS]:
            _remove_excess_variance(loadings, group_ids, max_variance)
    return loadings[:n_queries] / (norms + 1e-300)


def _find_related_observations(observations: Observations, points: QueryPoints) -> Array:
    """Find the observations that share a cell or a time with some query."""
    training_cells, query_cells = (
        compute_cell_ids(point_set.row, point_set.col, observations.space.n_cols + 1)
        for point_set in (observations.points, points)
    )
    return np.flatnonzero(
        np.isin(training_cells, query_cells) | np.isin(observations.time, points.time)
    )


def _remove_excess_variance(loadings: Array, group_ids: Array, max_variance: Array) -> None:
    """Shrink `loadings` in place along each group's control variate: its training points' sum.

    The data determines that sum to within the sum of `max_variance`. So any excess variance of it
    is spurious, and so is the part of a query's error that correlates with the excess. The training
    points are the last len(`max_variance`) rows.
    """
    from scipy.sparse import csr_array  # A slow import that most predictions do not need.

    training_indices = np.arange(len(loadings) - len(max_variance), len(loadings))
    incidence = csr_array(
        (np.ones(len(max_variance)), (group_ids[training_indices], training_indices)),
        (group_ids.max() + 1, len(loadings)),
    )
    controls = incidence @ loadings
    control_std = np.linalg.norm(controls, axis=1) + 1e-150
    max_std = np.sqrt(np.bincount(group_ids[training_indices], max_variance, len(controls)))
    shrinkage = np.maximum(1 - max_std / control_std, 0)
    directions = (controls / control_std[:, None])[group_ids]
    directions *= (shrinkage[group_ids] * np.einsum("ij,ij->i", loadings, directions))[:, None]
    loadings -= directions
