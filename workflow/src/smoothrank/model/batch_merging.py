"""The merge of a batch into stored observations: corrections, replicates and resent rows."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from smoothrank.core.observations import Observations
from smoothrank.utils.arrays import Array

# A table has one observation per time and cell if it has fewer replicates than this fraction of
# what independent sampling would give. That allows for a few, such as a repeated clock hour.
_MAX_REPLICATE_RATIO = 0.02
# An observation that equals a stored one is resent if such a tie has at most this probability.
_MAX_TIE_PROBABILITY = 0.01
_SIGNIFICANCE_LEVEL = 1e-3


class MergedBatch(NamedTuple):
    """All `observations` after a merge, of which `added` are new.

    `n_replaced` stored observations were removed, and `n_resent` of the batch were stored already.
    """

    observations: Observations
    added: Observations
    n_replaced: int
    n_resent: int


def infer_conflict_policy(stored: Observations) -> str:
    """Return "replace" if `stored` has one observation per time and cell, or else "append"."""
    n_entries = np.count_nonzero(stored.mask_first_replicates())
    fill_fraction = n_entries / ((len(stored.cell_starts) - 1) * len(np.unique(stored.time)))
    expected_replicates = n_entries * fill_fraction / 2
    has_replicates = len(stored) - n_entries > _MAX_REPLICATE_RATIO * expected_replicates
    return "append" if has_replicates else "replace"


def replace_observations(stored: Observations, batch: Observations) -> MergedBatch:
    """Merge `batch`, and remove the stored observations at its times and cells."""
    is_resent = _mask_equal_observations(batch, stored)
    is_superseded = _mask_shared_entries(stored, batch)
    n_resent = np.count_nonzero(is_resent)
    merged = concatenate_observations(stored.select_subset(~is_superseded), batch)
    return MergedBatch(
        merged,
        batch.select_subset(~is_resent),
        int(np.count_nonzero(is_superseded) - n_resent),
        int(n_resent),
    )


def append_observations(stored: Observations, batch: Observations) -> MergedBatch:
    """Merge `batch` as replicates, except rows that equal stored ones beyond chance."""
    is_resent = _mask_equal_observations(batch, stored)
    n_shared = np.count_nonzero(_mask_shared_entries(batch, stored))
    if (
        is_resent.any()
        and (tie_probability := _estimate_tie_probability(stored)) > _MAX_TIE_PROBABILITY
    ):
        is_whole_overlap = is_resent.sum() == n_shared
        is_resent &= is_whole_overlap and tie_probability**n_shared < _SIGNIFICANCE_LEVEL
    added = batch.select_subset(~is_resent)
    return MergedBatch(concatenate_observations(stored, added), added, 0, len(batch) - len(added))


def concatenate_observations(first: Observations, second: Observations) -> Observations:
    time, row, col = map(np.append, first.points, second.points)
    return Observations.from_unsorted(
        first.space, time, row, col, np.append(first.value, second.value)
    )


def _estimate_tie_probability(observations: Observations) -> float:
    """Estimate how often a replicate equals another, with the values' collision rate as a prior."""
    follows_replicate = ~observations.mask_first_replicates()
    follows_tie = follows_replicate & (np.diff(observations.value, prepend=np.inf) == 0)
    n_replicates = np.count_nonzero(follows_replicate | np.roll(follows_replicate, -1))
    n_ties = np.count_nonzero(follows_tie | np.roll(follows_tie, -1))
    _, counts = np.unique(observations.value, return_counts=True)
    collision_probability = np.sum((counts / len(observations)) ** 2)
    return float((n_ties + collision_probability) / (n_replicates + 1))


def _mask_shared_entries(observations: Observations, other: Observations) -> Array:
    """Mask the `observations` at whose time and cell `other` has one too."""
    _, next_time, _ = other.find_neighbor_times(observations.points)
    return next_time == observations.time


def _mask_equal_observations(batch: Observations, stored: Observations) -> Array:
    """Mask the observations of `batch` that equal a stored one. Each stored one matches once."""
    is_equal = _mask_shared_entries(batch, stored)
    if is_equal.any():
        stored_keys = _build_occurrence_index(
            stored.select_subset(_mask_shared_entries(stored, batch))
        )
        is_equal[is_equal] = _build_occurrence_index(batch.select_subset(is_equal)).isin(
            stored_keys
        )
    return is_equal


def _build_occurrence_index(observations: Observations) -> pd.MultiIndex:
    """Index observations by (time, row, col, value, number of equal observations before)."""
    frame = pd.DataFrame(dict(enumerate([*observations.points, observations.value])))
    return pd.MultiIndex.from_frame(frame.assign(occurrence=frame.groupby(list(frame)).cumcount()))
