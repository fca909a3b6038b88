"""The evaluation of a weighted ensemble on its members' out-of-fold predictions."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from smoothrank.calibration.base import CalibrationFeatures, Extrapolation
from smoothrank.calibration.calibrator import fit_calibration
from smoothrank.calibration.config import CALIBRATION_CONFIG
from smoothrank.calibration.families import select_families
from smoothrank.core.predictor import PredictiveMoments
from smoothrank.core.remapping import IndexRemapping
from smoothrank.ensemble.combination import combine_members
from smoothrank.ensemble.weighted_ensemble import WeightedEnsemble
from smoothrank.estimators.base import Estimator, ValidationScore
from smoothrank.estimators.registry import ADDITIVE_EFFECTS, GLOBAL_MEAN
from smoothrank.model_selection.metrics import compute_rms
from smoothrank.model_selection.missingness import FORECAST_GAP, GAP_TYPE_NAMES
from smoothrank.model_selection.out_of_fold import OutOfFoldPredictions
from smoothrank.preprocessing.value_bounds import clip_to_bounds
from smoothrank.utils.arrays import Array

# The weights, of shape (N_REGIMES,), of each estimator that has any, by key.
WeightsByEstimator = dict[str, Array]


@dataclass(frozen=True)
class GapMetrics:
    """The validation RMSE of the model and of the baselines in one type of gap."""

    gap_type_name: str
    n_observations: int
    rmse: float
    baseline_scores: tuple[ValidationScore, ...]


@dataclass(frozen=True)
class ValidationReport:
    """A model's validation errors. `rmse` and all scores but `forecast_scores` are over gaps.

    `label_errors` has an array (2, 1 + 1 + n_baselines, n_labels) for each label axis. For gaps and
    for forecasts, it holds each label's count, the model's RMSE, and that of each baseline. It is
    empty in earlier files, whose `calibration` is of a type in `serialization.legacy`.
    """

    n_validation_observations: int
    rmse: float
    candidate_scores: tuple[ValidationScore, ...]
    baseline_scores: tuple[ValidationScore, ...]
    calibration: Any
    gap_metrics: tuple[GapMetrics, ...] = ()
    label_errors: tuple[Array, ...] = ()
    forecast_scores: tuple[ValidationScore, ...] = ()

    def remap_indices(self, remapping: IndexRemapping) -> "ValidationReport":
        """Convert to the times and labels of an extended table."""
        label_errors = tuple(
            remapping.reindex_labels(errors, axis, 0, array_axis=2)
            for axis, errors in enumerate(self.label_errors)
        )
        calibration = self.calibration.remap_indices(remapping)
        return replace(self, calibration=calibration, label_errors=label_errors)


@dataclass(frozen=True)
class OutOfFoldEnsemble:
    """The ensemble that `weights` form from the out-of-fold predictions of `estimators`."""

    out_of_fold: OutOfFoldPredictions
    estimators: Mapping[str, Estimator]
    weights: WeightsByEstimator

    def build_report(
        self, value_type: str = "real", ensemble: WeightedEnsemble | None = None
    ) -> ValidationReport:
        """Score the ensemble, each estimator and each baseline, and calibrate the intervals.

        The final `ensemble` gives the bounds of predictions and the variables' types.
        """
        out_of_fold = self.out_of_fold
        validation_set = out_of_fold.validation_set
        moments = self._combine_predictions()
        if ensemble:
            moments = replace(moments, mean=clip_to_bounds(moments.mean, ensemble.value_bounds))
        errors = validation_set.value - moments.mean

        gap_fillers = [
            estimator for estimator in self.estimators.values() if estimator.tags.fills_gaps
        ]
        baselines = [estimator for estimator in gap_fillers if estimator.tags.is_baseline]
        candidates = [
            estimator for estimator in self.estimators.values() if not estimator.tags.is_baseline
        ]
        forecasters = [
            estimator
            for estimator in self.estimators.values()
            if estimator.tags.forecasts
            and out_of_fold.forecast_mask.any()
            and out_of_fold.compute_errors([estimator.key], out_of_fold.forecast_mask)
        ]
        baseline_errors = out_of_fold.compute_errors(
            (baseline.key for baseline in baselines), np.ones(len(errors), bool)
        )
        features = CalibrationFeatures(
            validation_set.points,
            moments,
            out_of_fold.gap_descriptor,
            out_of_fold.sparsity_features,
            select_families(
                value_type, ensemble.variable_types if ensemble else None, validation_set.points
            ),
            Extrapolation.create_zero(len(errors)),
        )
        fallback_errors = baseline_errors[ADDITIVE_EFFECTS.key], baseline_errors[GLOBAL_MEAN.key]
        gap_counts = np.bincount(out_of_fold.gap_descriptor.gap_type)
        return ValidationReport(
            int(out_of_fold.imputation_mask.sum()),
            compute_rms(errors[out_of_fold.imputation_mask]),
            self._score_estimators(
                [estimator for estimator in candidates if estimator.tags.fills_gaps]
            ),
            self._score_estimators(baselines),
            fit_calibration(out_of_fold, features, fallback_errors),
            tuple(
                self._score_gap_type(gap_type, errors, baseline_errors)
                for gap_type in np.flatnonzero(
                    gap_counts >= CALIBRATION_CONFIG.min_validation_count
                ).tolist()
            ),
            tuple(self._score_labels(axis, [errors, *baseline_errors.values()]) for axis in (0, 1)),
            self._score_estimators(forecasters, is_forecast=True),
        )

    def _compute_member_weights(self) -> Array:
        """Return weights of shape (n_members, n_validation_observations)."""
        return np.array(list(self.weights.values())) @ self.out_of_fold.regime_weights

    def _combine_predictions(self) -> PredictiveMoments:
        # A member is validated on every split where it has weight, so the zeros do not count.
        predictions = [self.out_of_fold.gather_predictions(key, 0.0) for key in self.weights]
        is_posterior = np.array([self.estimators[key].tags.is_factor_model for key in self.weights])
        return combine_members(predictions, self._compute_member_weights(), is_posterior)

    def _score_labels(self, axis: int, errors_by_method: list[Array]) -> Array:
        """Compute one axis's entry of `ValidationReport.label_errors`."""
        validation_set = self.out_of_fold.validation_set
        n_labels = validation_set.space.shape[axis]
        keys = (
            self.out_of_fold.forecast_mask * n_labels
            + (validation_set.row, validation_set.col)[axis]
        )
        counts = np.bincount(keys, minlength=2 * n_labels)
        rmse = [
            np.sqrt(np.bincount(keys, errors**2, 2 * n_labels) / np.maximum(counts, 1))
            for errors in errors_by_method
        ]
        return np.array([counts, *rmse]).reshape(-1, 2, n_labels).swapaxes(0, 1).copy()

    def _score_estimators(
        self, estimators: list[Estimator], is_forecast: bool = False
    ) -> tuple[ValidationScore, ...]:
        """Give one score per estimator, or one per hyperparameter setting that it tried."""
        out_of_fold = self.out_of_fold
        member_weights = dict(zip(self.weights, self._compute_member_weights(), strict=True))
        mask = out_of_fold.forecast_mask if is_forecast else out_of_fold.imputation_mask
        scores: list[ValidationScore] = []
        for estimator in estimators:
            if not (results := out_of_fold.get_fold_results(estimator.key)):
                continue
            weight = (
                float(member_weights[estimator.key][mask].mean())
                if estimator.key in member_weights
                else 0.0
            )
            if tuning_scores := results[0].tuning_scores:
                best_score = min(tuning_scores, key=lambda score: score.rmse)
                scores += [
                    replace(score, weight=weight if score is best_score else 0.0)
                    for score in tuning_scores
                ]
            else:
                mean = out_of_fold.gather_predictions(estimator.key).mean
                errors = (out_of_fold.validation_set.value - mean)[mask]
                scores.append(
                    ValidationScore(
                        estimator.label,
                        compute_rms(errors[~np.isnan(errors)]),
                        weight,
                    )
                )
        return tuple(scores)

    def _score_gap_type(
        self, gap_type: int, errors: Array, baseline_errors: dict[str, Array]
    ) -> GapMetrics:
        mask = self.out_of_fold.gap_descriptor.gap_type == gap_type
        baseline_scores = []
        for key, errors_of_baseline in baseline_errors.items():
            baseline = self.estimators[key]
            forecast_label = baseline.tags.forecast_label if gap_type == FORECAST_GAP else None
            baseline_scores.append(
                ValidationScore(
                    forecast_label or baseline.label, compute_rms(errors_of_baseline[mask])
                )
            )
        return GapMetrics(
            GAP_TYPE_NAMES[gap_type],
            int(mask.sum()),
            compute_rms(errors[mask]),
            tuple(baseline_scores),
        )
