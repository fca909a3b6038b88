"""Anomaly scores: the out-of-fold error of each training observation, as a z-score."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.special

from smoothrank.calibration.base import CalibrationFeatures, Extrapolation
from smoothrank.calibration.config import CALIBRATION_CONFIG
from smoothrank.calibration.distributions import (
    BINARY,
    GAUSSIAN,
    BaseDistribution,
    compute_normal_multiplier,
)
from smoothrank.calibration.families import select_families
from smoothrank.core.observations import Observations
from smoothrank.ensemble.adjusted_table import AdjustedTable
from smoothrank.ensemble.weighted_ensemble import WeightedEnsemble
from smoothrank.model.calibrated_predictor import CalibratedPredictor
from smoothrank.model.result_tables import append_result_columns
from smoothrank.model_selection.regimes import SHORT_GAP_REGIME
from smoothrank.model_selection.splits import Split
from smoothrank.preprocessing.value_types import select_likelihoods
from smoothrank.utils.arrays import Array
from smoothrank.utils.parallel import map_parallel
from smoothrank.utils.seeds import derive_rng

_N_FOLDS = 6
_MAX_TAIL_SCORE = 7.9
# Values with few distinct levels, such as ratings, are taken to have been rounded to them.
_MAX_DISCRETE_LEVELS = 200
_MIN_OBSERVATIONS_PER_LEVEL = 20


class _ScoredObservations(NamedTuple):
    time: Array
    row: Array
    col: Array
    value: Array
    expected: Array
    score: Array


def build_anomaly_table(calibrated: CalibratedPredictor) -> pd.DataFrame:
    """Score the training observations and the excluded outliers, for `Model.anomalies`.

    The member with the largest weight is warm-started on each of `_N_FOLDS` folds, and predicts
    the observations that the fold leaves out.
    """
    state, ensemble = calibrated.state, calibrated.predictor
    state.require_default_method("A list of anomalies")
    state.require_training_values("A list of anomalies")
    observations, seed = state.observations, state.settings.seed
    variable_types = ensemble.variable_types
    if variable_types:
        observations = variable_types.unwrap_angles(observations)
    folds = derive_rng(seed, "anomalies").permutation(np.arange(len(observations)) % _N_FOLDS)
    is_eligible = [member.can_fit_subsets for member in ensemble.members]
    main_member = ensemble.members[
        np.argmax((1 + ensemble.weights[SHORT_GAP_REGIME]) * is_eligible)
    ]
    adjusted, effects = observations, ensemble.effects
    if effects:
        terms, structure = effects.terms, state.fitted_ensemble.temporal_structure
        adjusted = AdjustedTable(
            observations,
            terms.table,
            terms.time_axis,
            structure.seasonalities if structure else (),
            calibrated.value_type,
            terms.events,
        ).observations
    scorer = _AnomalyScorer(calibrated.value_type, observations)

    def score_fold(fold: int) -> _ScoredObservations:
        axis_metadata = calibrated.missingness_pattern.axis_metadata
        split = Split(observations, axis_metadata, folds != fold, np.flatnonzero(folds == fold))
        member = main_member.warm_start(
            adjusted.select_subset(split.train_mask), "origin", derive_rng(seed, "anomalies", fold)
        )
        fold_ensemble = replace(
            WeightedEnsemble.from_predictor(member, ensemble.fallback, ensemble.variogram),
            value_bounds=ensemble.value_bounds,
            zero_diagonal=ensemble.zero_diagonal,
            effects=effects,
        )
        validation_set, split_features = split.validation_set, split.validation_features
        points = validation_set.points
        features = CalibrationFeatures(
            points,
            fold_ensemble.predict(points),
            split_features.gap_descriptor,
            split_features.sparsity_features,
            select_families(calibrated.value_type, variable_types, points),
            Extrapolation.create_zero(len(validation_set)),
        )
        std = calibrated.calibrator.predict_std(features)
        scored = scorer.score_observations(validation_set.value, features, std)
        if variable_types:
            scored = scored._replace(expected=variable_types.wrap_angles(scored.expected, points))
        return scored._replace(value=state.observations.value[split.validation_indices])

    batches = map_parallel(score_fold, range(min(_N_FOLDS, len(observations))))
    if outliers := state.excluded_outliers:
        features = calibrated.build_features(calibrated.compute_diagnostics(outliers.points))
        std = calibrated.calibrator.predict_std(features)
        batches.append(scorer.score_observations(outliers.value, features, std))
    scored = _ScoredObservations(*map(np.concatenate, zip(*batches, strict=True)))
    # One member on a fold has larger errors than the ensemble that was calibrated.
    inflation = np.quantile(
        scored.score, CALIBRATION_CONFIG.reference_level
    ) / compute_normal_multiplier(CALIBRATION_CONFIG.reference_level)
    scores = scored.score / max(inflation, 1)
    order = np.argsort(-scores, kind="stable")
    table = state.table_schema.label_cells(scored.time[order], scored.row[order], scored.col[order])
    table = table.assign(**{state.table_schema.value_name: scored.value[order]})
    return append_result_columns(
        table, {"expected": scored.expected[order], "score": scores[order]}
    )


class _AnomalyScorer:
    """Scores a value by the |z| whose standard normal tail probability equals the value's."""

    def __init__(self, value_type: str, observations: Observations) -> None:
        primary_likelihood, _ = select_likelihoods(value_type, observations)
        self.is_poisson = primary_likelihood == "counts"
        levels = np.unique(observations.value)
        max_levels = min(_MAX_DISCRETE_LEVELS, len(observations) / _MIN_OBSERVATIONS_PER_LEVEL)
        is_rounded = 1 < len(levels) <= max_levels
        # The variance of a uniform rounding error.
        self.rounding_variance = np.diff(levels).min() ** 2 / 12 if is_rounded else 0.0

    def score_observations(
        self, values: Array, features: CalibrationFeatures, calibrated_std: Array
    ) -> _ScoredObservations:
        scores = self._compute_scores(values, features, calibrated_std**2)
        return _ScoredObservations(
            *features.points.to_tuple(), values, features.moments.mean, scores
        )

    def _compute_scores(
        self, values: Array, features: CalibrationFeatures, variance: Array
    ) -> Array:
        mean, families = features.moments.mean, features.families
        std = np.sqrt(variance + self.rounding_variance)
        scores = np.abs(BaseDistribution(families, mean, std).compute_scores(values))
        if self.is_poisson:
            if features.moments.total_variance is not None:
                variance = np.maximum(variance, features.moments.total_variance)
            rate = np.maximum(mean, 1e-9)
            scores = _compute_count_scores(values, rate, np.maximum(variance, rate))
        # The tail probability underflows far from the mean.
        gaussian_scores = np.abs(values - mean) / std
        is_extreme = (scores > _MAX_TAIL_SCORE) | ((values < 0) & (families != GAUSSIAN))
        scores = np.where(
            is_extreme, np.maximum(gaussian_scores, np.minimum(scores, _MAX_TAIL_SCORE)), scores
        )
        outcome_probability = np.clip(np.where(2 * values > 1, mean, 1 - mean), 1e-12, 1)
        return np.where(families == BINARY, -scipy.special.ndtri(outcome_probability / 2), scores)


def _compute_count_scores(values: Array, mean: Array, variance: Array) -> Array:
    """Score by the smaller tail of a negative binomial; infinite where that tail underflows."""
    probability = np.minimum(mean / variance, 1 - 1e-9)
    size = mean * probability / (1 - probability)
    count = np.maximum(values, 0)
    lower_tail = scipy.special.betainc(size, count + 1, probability)
    upper_tail = np.where(
        count > 0, scipy.special.betainc(np.maximum(count, 1), size, 1 - probability), 1
    )
    return -scipy.special.ndtri(np.minimum(np.minimum(lower_tail, upper_tail), 0.5))
