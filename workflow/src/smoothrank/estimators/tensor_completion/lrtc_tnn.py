"""Low-rank tensor completion by truncated nuclear norms (LRTC-TNN; Chen, Yang and Sun 2020).

The table is a dense row × column × time tensor. ADMM with a decreasing threshold minimizes the sum
of its three unfoldings' truncated nuclear norms, which leave the leading singular values
unpenalized.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import ClassVar

import numpy as np

from smoothrank.core.knots import find_knot_interval
from smoothrank.core.observations import Observations
from smoothrank.core.predictor import Predictor
from smoothrank.preprocessing.standardization import StandardScaler, find_nearest_knot, select_knots
from smoothrank.utils.arrays import Array


@dataclass(frozen=True)
class TensorCompletionConfig:
    """The hand-set constants of tensor completion.

    Attributes
    ----------
    max_entries, min_observed_fraction
        Times are merged until the tensor is within both limits.
    max_subspace_dimension
        The most singular values that are computed for an unfolding.
    truncation_fraction, max_truncation_rank
        The default fraction of singular values that is not penalized, and the limit on their
        number. For another fraction, the limit is proportional.
    initial_threshold, threshold_decay
        The first threshold over the square root of the tensor's size, and its factor per iteration.
    iterations_per_stage, n_stages
        A search scores the completion after each stage.
    """

    max_entries: int = 3_000_000
    min_observed_fraction: float = 0.02
    max_subspace_dimension: int = 72
    truncation_fraction: float = 0.3
    max_truncation_rank: int = 32
    initial_threshold: float = 0.5
    threshold_decay: float = 0.93
    iterations_per_stage: int = 8
    n_stages: int = 12


COMPLETION = TensorCompletionConfig()


@dataclass(frozen=True)
class DenseTensorPredictor(Predictor):
    """Predicts `center` + `std` · tensor[row, col, knot], interpolated linearly between knots.

    Attributes
    ----------
    knots : (n_knots,)
        Increasing normalized times.
    tensor : (n_rows, n_cols, n_knots)
        The completed, standardized values.
    observed_row_mask, observed_col_mask
        The labels that have observations. The others are not supported.
    """

    can_fit_subsets: ClassVar[bool] = False

    knots: Array
    tensor: Array
    center: float
    std: float
    observed_row_mask: Array
    observed_col_mask: Array

    def predict_mean(self, time: Array, row: Array, col: Array) -> Array:
        interval, fraction = find_knot_interval(self.knots, time)
        before = self.tensor[row, col, interval]
        after = self.tensor[row, col, interval + 1]
        return self.center + self.std * (before + fraction * (after - before))

    def has_support(self, time: Array, index: Array, axis: int) -> Array:
        is_observed = self.observed_col_mask if axis else self.observed_row_mask
        return (index >= 0) & is_observed[index]


def select_tensor_knots(observations: Observations) -> Array | None:
    """Select as many knots as the limits on the tensor's size and sparsity allow.

    Returns None if the table is too large or too sparse, or has only one row, column or time.
    """
    space = observations.space
    max_entries = min(COMPLETION.max_entries, len(observations) / COMPLETION.min_observed_fraction)
    max_knots = int(max_entries / space.size)
    if min(*space.shape, max_knots) < 2:
        return None
    knots = select_knots(observations.time, max_knots)
    return knots if len(knots) >= 2 else None


def iterate_completions(
    observations: Observations, knots: Array, truncation_fraction: float, rng: np.random.Generator
) -> Iterator[DenseTensorPredictor]:
    """Run ADMM, and yield the completion after each stage of decreasing thresholds.

    Parameters
    ----------
    observations
        Those nearest the same knot in the same cell are averaged.
    knots
        From `select_tensor_knots`.
    truncation_fraction
        The fraction of each unfolding's singular values that is not penalized.
    rng
        Initializes the subspace iterations.
    """
    space = observations.space
    shape = (*space.shape, len(knots))
    scaler = StandardScaler.from_values(observations.value)
    values = scaler.standardize_values(observations.value)
    # Centering would raise the rank of a non-negative tensor, so its origin is the minimum value.
    min_value = values.min()
    row, col = observations.row, observations.col
    knot = find_nearest_knot(knots, observations.time)
    if space.is_self_adjoint:
        row, col = np.append(row, col), np.append(col, row)
        knot = np.tile(knot, 2)
        values = np.tile(values, 2)
    observed_indices, entry_ids = np.unique(
        np.ravel_multi_index((row, col, knot), shape), return_inverse=True
    )
    observed_values = np.bincount(entry_ids, values - min_value) / np.bincount(entry_ids)
    observed_row_mask = np.bincount(row, minlength=space.n_rows) > 0
    observed_col_mask = np.bincount(col, minlength=space.n_cols) > 0

    initial_tensor = np.full(shape, -min_value, np.float32)
    for tensor in _iterate_admm_stages(
        initial_tensor, observed_indices, observed_values, truncation_fraction, rng
    ):
        if space.is_self_adjoint:
            tensor = (tensor + tensor.swapaxes(0, 1)) / 2
        yield DenseTensorPredictor(
            space,
            knots,
            tensor + min_value,
            scaler.center,
            scaler.std,
            observed_row_mask,
            observed_col_mask,
        )


def complete_to_stage(
    observations: Observations,
    knots: Array,
    truncation_fraction: float,
    stage_index: int,
    rng: np.random.Generator,
) -> DenseTensorPredictor:
    """Return the element `stage_index` of `iterate_completions`."""
    completions = iterate_completions(observations, knots, truncation_fraction, rng)
    return next(islice(completions, stage_index, None))


def _iterate_admm_stages(
    estimate: Array,
    observed_indices: Array,
    observed_values: Array,
    truncation_fraction: float,
    rng: np.random.Generator,
) -> Iterator[Array]:
    """Yield each stage's low-rank tensor, which the next iteration overwrites.

    `estimate` is the initial tensor, (n_rows, n_cols, n_knots) in float32. `observed_indices` are
    the flat indices of the entries that are constrained to equal `observed_values`.
    """
    estimate.flat[observed_indices] = observed_values
    # Each unfolding's auxiliary and dual variables enter an iteration only through its target,
    # which is the estimate minus the scaled dual.
    targets = [estimate.copy() for _ in estimate.shape]
    operators = [_TruncatedThresholding(size, truncation_fraction, rng) for size in estimate.shape]
    threshold = COMPLETION.initial_threshold * np.sqrt(estimate.size)
    for iteration in range(1, COMPLETION.n_stages * COMPLETION.iterations_per_stage + 1):
        for axis, target in enumerate(targets):
            target -= operators[axis].shrink_unfolding(target, axis, threshold)
        # The duals sum to zero at unobserved entries, so there this is the auxiliaries' mean.
        completed = estimate - (targets[0] + targets[1] + targets[2]) / 3
        if iteration % COMPLETION.iterations_per_stage == 0:
            yield completed
        completed.flat[observed_indices] = observed_values
        extrapolated = completed + COMPLETION.threshold_decay * (completed - estimate)
        for target in targets:
            target *= COMPLETION.threshold_decay
            target += extrapolated
        estimate = completed
        threshold = threshold * COMPLETION.threshold_decay


class _TruncatedThresholding:
    """Singular value thresholding of one unfolding, whose tensor axis has the length `size`.

    Each call advances a subspace iteration by one step, instead of computing a full SVD.
    """

    def __init__(self, size: int, truncation_fraction: float, rng: np.random.Generator) -> None:
        self._subspace = rng.standard_normal(
            (size, min(size, COMPLETION.max_subspace_dimension)), np.float32
        )
        max_rank = (
            truncation_fraction / COMPLETION.truncation_fraction * COMPLETION.max_truncation_rank
        )
        self._truncation_rank = int(np.ceil(min(truncation_fraction * size, max_rank)))

    def shrink_unfolding(self, tensor: Array, axis: int, threshold: float) -> Array:
        """Hard-threshold the leading singular values along `axis`, and soft-threshold the rest."""
        transposed = np.moveaxis(tensor, axis, 0)
        unfolding = transposed.reshape(len(transposed), -1)
        basis = np.linalg.qr(self._subspace).Q
        projected = basis.T @ unfolding
        self._subspace = unfolding @ projected.T
        eigenvalues, eigenvectors = np.linalg.eigh((basis.T @ self._subspace).astype(np.float64))
        singular_values = np.sqrt(np.maximum(eigenvalues, 1e-12))
        factors = np.maximum(1 - threshold / singular_values, 0)
        leading = slice(-self._truncation_rank, None)
        factors[leading] = factors[leading] > 0
        shrinkage = ((eigenvectors * factors) @ eigenvectors.T).astype(np.float32)
        shrunk = (basis @ shrinkage) @ projected
        return np.moveaxis(shrunk.reshape(transposed.shape), 0, axis)
