"""A division of a table into a training set and a validation set, and the splitter interface."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from smoothrank.core.axis_metadata import AxisMetadata
from smoothrank.core.baselines import fit_additive_effects
from smoothrank.core.observations import Observations
from smoothrank.core.predictor import Predictor
from smoothrank.core.variogram import CellVariogram
from smoothrank.model_selection.missingness import (
    FORECAST_GAP,
    TIME_BLOCK_GAP,
    GapDescriptor,
    MissingnessPattern,
)
from smoothrank.model_selection.observation_counts import ObservationCounts
from smoothrank.model_selection.regimes import (
    FORECAST_REGIME,
    LONG_GAP_REGIME,
    N_REGIMES,
    RegimeGate,
)
from smoothrank.utils.arrays import Array


@dataclass(frozen=True)
class ValidationFeatures:
    """The position of each validation observation relative to the training set.

    Attributes
    ----------
    gap_descriptor
        The gap that it is in.
    sparsity_features : (N_SPARSITY_FEATURES, n_validation_observations)
    regime_weights : (N_REGIMES, n_validation_observations)
    """

    gap_descriptor: GapDescriptor
    sparsity_features: Array
    regime_weights: Array


@dataclass(frozen=True)
class Split:
    """One fold or forecast origin.

    `train_mask` and the increasing `validation_indices` select disjoint subsets of `observations`,
    which need not cover them. Only a split that `is_origin` validates forecasts.
    """

    observations: Observations
    axis_metadata: AxisMetadata
    train_mask: Array
    validation_indices: Array
    is_origin: bool = False

    def build_training_set(self) -> Observations:
        """Select the training set. It is not cached, as a copy per split takes too much memory."""
        return self.observations.select_subset(self.train_mask)

    @cached_property
    def validation_set(self) -> Observations:
        return self.observations.select_subset(self.validation_indices)

    @cached_property
    def fallback(self) -> Predictor:
        """The predictor for the queries that an estimator does not support."""
        return fit_additive_effects(self.build_training_set())

    @cached_property
    def variogram(self) -> CellVariogram:
        """The variances for an estimator that has none."""
        return CellVariogram.from_observations(self.build_training_set())

    @cached_property
    def validation_features(self) -> ValidationFeatures:
        training_set = self.build_training_set()
        points = self.validation_set.points
        pattern = MissingnessPattern(training_set, self.axis_metadata)
        gaps = pattern.classify_gaps(points)
        regime_weights = RegimeGate.from_pattern(pattern).compute_regime_weights(points)
        # A fold that happens to hold out the last time treats it as any other missing time.
        is_later = gaps.gap_type == FORECAST_GAP
        gaps.gap_type[is_later] = FORECAST_GAP if self.is_origin else TIME_BLOCK_GAP
        regime = FORECAST_REGIME if self.is_origin else LONG_GAP_REGIME
        regime_weights[:, is_later] = np.eye(N_REGIMES)[:, [regime]]
        sparsity_features = ObservationCounts(training_set).compute_sparsity_features(*points)
        return ValidationFeatures(gaps, sparsity_features, regime_weights)


class Splitter(Protocol):
    """Divides a table into training and validation sets, by its missingness pattern alone."""

    def split(self, pattern: MissingnessPattern) -> list[Split]: ...
