"""Indices of the observations at each knot or label, for passes over one group at a time."""

from typing import NamedTuple

import numpy as np

from smoothrank.core.observations import Observations, group_indices_by_key
from smoothrank.utils.arrays import Array


class ObservationGroups(NamedTuple):
    """Group g has the observations indices[starts[g]:starts[g + 1]]."""

    indices: Array
    starts: Array


def group_by_key(keys: Array, n_groups: int) -> ObservationGroups:
    """Group the observations by their `keys`, which are in range(`n_groups`)."""
    return ObservationGroups(*group_indices_by_key(keys.astype(np.int32, copy=False), n_groups))


def group_by_either_label(observations: Observations) -> ObservationGroups:
    """Group a symmetric table by label. An off-diagonal observation is in two groups."""
    off_diagonal = np.flatnonzero(observations.row != observations.col)
    indices = np.append(np.arange(len(observations)), off_diagonal).astype(np.int32)
    labels = np.append(observations.row, observations.col[off_diagonal])
    order, starts = group_indices_by_key(labels, observations.space.n_rows)
    return ObservationGroups(indices[order], starts)
