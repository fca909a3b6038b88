"""Subsamples of a large table, on which samplers adapt."""

from dataclasses import dataclass

import numpy as np

from smoothrank.core.observations import Observations
from smoothrank.utils.arrays import Array

_MIN_LABEL_COUNT = 400


@dataclass(frozen=True)
class LabelSubset:
    """The labels under `label_mask`, of the rows (`axis` 0) or of the columns (`axis` 1)."""

    axis: int
    label_mask: Array

    def compute_observation_mask(self, observations: Observations) -> Array:
        """Mask the observations that have one of these labels."""
        return self.label_mask[observations.col if self.axis else observations.row]


def subsample_labels(
    observations: Observations, target_size: int, rng: np.random.Generator
) -> LabelSubset | None:
    """Sample labels of the longer axis that have about `target_size` observations in total.

    A sample of observations would leave each label too few to reveal a weak factor, which the
    sampler would then drop.

    Returns
    -------
    None if the table is self-adjoint or no larger than `target_size`, or if too few labels would
    remain.
    """
    space = observations.space
    axis = int(np.argmax(space.shape))
    n_labels = space.shape[axis]
    fraction = target_size / len(observations)
    if space.is_self_adjoint or fraction >= 1 or fraction * n_labels < _MIN_LABEL_COUNT:
        return None
    return LabelSubset(axis, rng.random(n_labels) < fraction)


def subsample_observations(
    observations: Observations, target_size: int, rng: np.random.Generator
) -> Observations:
    """Take a Bernoulli sample of about `target_size` observations, or all if there are no more."""
    n_observations = len(observations)
    if n_observations <= target_size:
        return observations
    return observations.select_subset(rng.random(n_observations) < target_size / n_observations)
