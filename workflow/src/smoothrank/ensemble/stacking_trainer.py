"""Training for the default method: stacking, validated on gaps and on rolling origins."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from smoothrank.core.axis_metadata import AxisMetadata
from smoothrank.core.covariates import CovariateTable
from smoothrank.core.label_scaler import LabelScaler
from smoothrank.core.observations import Observations
from smoothrank.core.predictor import FitStage, Predictor
from smoothrank.core.settings import Settings
from smoothrank.ensemble.adjusted_table import AdjustedTable
from smoothrank.ensemble.assembly import assemble_ensemble
from smoothrank.ensemble.cell_scores import CellScores
from smoothrank.ensemble.config import ENSEMBLE_CONFIG as CONFIG
from smoothrank.ensemble.consensus import penalize_outlying_forecasts
from smoothrank.ensemble.stacking import fit_ensemble_weights
from smoothrank.ensemble.trainer import (
    NUMERICAL_ERRORS,
    SCREENING_STAGE,
    FittedEnsemble,
    FoldTask,
    Trainer,
    build_fit_context,
    predict_finite,
)
from smoothrank.ensemble.validation_report import OutOfFoldEnsemble
from smoothrank.estimators.base import Estimator, EstimatorTags, FitResult
from smoothrank.estimators.compute_budget import ComputeBudget
from smoothrank.estimators.dynamic_factor.model_configs import infer_temporal_structure
from smoothrank.estimators.dynamic_factor.temporal_structure import TemporalStructure
from smoothrank.estimators.registry import (
    build_baselines,
    uses_factor_model,
)
from smoothrank.estimators.subsampling import LabelSubset, subsample_labels
from smoothrank.model_selection.gap_splitter import GapSplitter
from smoothrank.model_selection.out_of_fold import FoldResult, OutOfFoldPredictions
from smoothrank.model_selection.regimes import FORECAST_REGIME, N_REGIMES
from smoothrank.model_selection.rolling_origin_splitter import RollingOriginSplitter
from smoothrank.model_selection.splits import Split
from smoothrank.preprocessing.value_types import infer_value_type
from smoothrank.preprocessing.variable_types import infer_variable_types
from smoothrank.utils.errors import emit_data_warning
from smoothrank.utils.memory import require_memory
from smoothrank.utils.parallel import limit_blas_threads
from smoothrank.utils.seeds import derive_rng


class StackingTrainer(Trainer):
    """Fits a weighted ensemble.

    Splits 0 to `n_folds` − 1 are gap folds. The others are forecast origins, the earliest first.
    The first stage validates every estimator on the first fold and at all origins. The second runs
    the other folds, for only the estimators that have earned weight in gaps.
    """

    def __init__(
        self,
        observations: Observations,
        settings: Settings,
        axis_metadata: AxisMetadata,
        covariate_table: CovariateTable | None = None,
    ) -> None:
        self.covariate_table = covariate_table
        self.uses_factor_model = uses_factor_model(settings)
        self.value_type = infer_value_type(observations, settings)
        self.variable_types = infer_variable_types(observations, settings)
        if self.variable_types and self.variable_types.has_angles:
            observations = self.variable_types.unwrap_angles(observations)
            self.value_type = "real"
        super().__init__(observations, settings, axis_metadata)
        self.budget = ComputeBudget.from_observations(observations)
        require_memory(
            self.budget.required_bytes,
            f"Method {settings.method} on this table",
            "Method local-polynomial with a given bandwidth, degree and penalty needs far less.",
        )
        self.n_folds = self.budget.n_folds

    @cached_property
    def adjusted_table(self) -> AdjustedTable:
        seasonalities = self._raw_structure.seasonalities if self._raw_structure else ()
        with limit_blas_threads():
            return AdjustedTable(
                self.observations,
                self.covariate_table,
                self.axis_metadata.time_axis,
                seasonalities,
                self.value_type,
            )

    @cached_property
    def temporal_structure(self) -> TemporalStructure | None:
        """Covariates may hide a seasonality or imitate one, so it is inferred without them."""
        table = self.adjusted_table
        if not table.effects:
            return self._raw_structure
        return self._infer_structure(table.observations, table.value_type)

    @cached_property
    def base_estimators(self) -> list[Estimator]:
        """The candidates other than the baselines."""
        return self.adjusted_table.build_estimators(self.settings, self.temporal_structure)

    @cached_property
    def candidates(self) -> dict[str, Estimator]:
        baselines = build_baselines(self.observations.space, self.temporal_structure)
        return {estimator.key: estimator for estimator in self.base_estimators + baselines}

    def refit_ensemble(self, results: Sequence[FoldResult]) -> FittedEnsemble:
        """Refit each estimator that has weight, a sampler once from each gap fold.

        If a refit fails, its estimator is dropped and the weights are fitted again.
        """
        results = list(results)
        refits: dict[FoldTask, Predictor] = {}
        while True:
            validated = self._fit_weights(results)
            starts = self._select_refit_starts(validated)
            pending = [
                (result, "final" if task.key in validated.weights else "origin")
                for task, result in starts.items()
                if task not in refits
            ]
            outcomes = self._map_tasks(lambda pair: self._try_refit(*pair), pending, "refit")
            for (result, _), outcome in zip(pending, outcomes, strict=True):
                if isinstance(outcome, str):
                    results.append(replace(result, error_message=outcome))
                else:
                    refits[FoldTask(result.key, result.split_index)] = outcome
            if starts.keys() <= refits.keys():
                break
        keys = tuple(task.key for task in starts)
        default_key = validated.out_of_fold.default_key
        weights = [
            validated.weights.get(key, np.zeros(N_REGIMES)) / keys.count(key) for key in keys
        ]
        with limit_blas_threads():
            ensemble = assemble_ensemble(
                [refits[task] for task in starts],
                np.column_stack(weights),
                self.missingness_pattern,
                self.settings,
                self.value_type,
                self.variable_types,
                self.adjusted_table,
            )
            report = validated.build_report(
                self.value_type if self.uses_factor_model else "real", ensemble
            )
        ensemble = replace(
            ensemble,
            default_member_index=keys.index(default_key) if default_key else None,
            cell_scores=_score_cells(validated, keys),
        )
        ensemble = penalize_outlying_forecasts(ensemble)
        return FittedEnsemble(
            ensemble,
            tuning=None,
            validation_report=report,
            member_keys=keys,
            failed_candidates=self._report_failures(results),
            value_type=self.value_type if self.uses_factor_model else None,
            temporal_structure=self.temporal_structure,
        )

    @cached_property
    def _tags(self) -> dict[str, EstimatorTags]:
        return {key: estimator.tags for key, estimator in self.candidates.items()}

    @cached_property
    def _label_subset(self) -> LabelSubset | None:
        """The labels on which the samplers of a large table adapt."""
        rng = derive_rng(self.settings.seed, "pilot")
        return subsample_labels(self.observations, self.budget.subsample_size, rng)

    @cached_property
    def _label_scaler(self) -> LabelScaler:
        return LabelScaler.from_observations(self.observations)

    @cached_property
    def _raw_structure(self) -> TemporalStructure | None:
        return self._infer_structure(self.observations, self.value_type)

    def _infer_structure(
        self, observations: Observations, value_type: str
    ) -> TemporalStructure | None:
        if not self.uses_factor_model:
            return None
        time_grid = self.missingness_pattern.time_grid
        with limit_blas_threads():
            return infer_temporal_structure(observations, self.axis_metadata, time_grid, value_type)

    def _build_splits(self, rng: np.random.Generator) -> list[Split]:
        holdout = self.settings.holdout
        gap_splitter = GapSplitter(
            holdout,
            self.n_folds,
            self.budget.validation_fraction,
            rng,
            self.budget.is_small,
        )
        folds = gap_splitter.split(self.missingness_pattern)
        self.n_folds = len(folds)
        if not self.uses_factor_model or holdout != "auto":
            return folds
        origin_splitter = RollingOriginSplitter(self._label_subset, rng)
        return folds + origin_splitter.split(self.missingness_pattern)

    def _list_tasks(
        self, stage_name: str, previous_results: Sequence[FoldResult]
    ) -> list[FoldTask]:
        n_splits = len(self.splits)
        if stage_name != SCREENING_STAGE:
            weights = self._fit_weights(previous_results).weights
            return [
                FoldTask(key, index)
                for key, tags in self._tags.items()
                if tags.is_baseline or (key in weights and weights[key][:FORECAST_REGIME].any())
                for index in range(1, self.n_folds)
            ]
        # A sampler's first task includes the origins.
        keys = [
            key for key, tags in self._tags.items() if tags.forecasts and not tags.is_stochastic
        ]
        return [FoldTask(key, 0) for key, tags in self._tags.items() if tags.fills_gaps] + [
            FoldTask(key, index) for index in range(self.n_folds, n_splits) for key in keys
        ]

    def _validate_candidate(self, task: FoldTask, rng: np.random.Generator) -> list[FoldResult]:
        """Run a sampler through growing training sets, so that it never forgets an observation.

        On the first fold, these are the fold's observations before each origin. They are subsampled
        in a large table. The last is the whole fold.
        """
        estimator = self.candidates[task.key]
        if not estimator.tags.is_stochastic:
            return super()._validate_candidate(task, rng)
        fold = self._get_working_split(task.split_index)
        mask = fold.train_mask
        if self._label_subset:
            mask = mask & self._label_subset.compute_observation_mask(self.observations)
        elif self.budget.uses_subsample:
            mask = mask & (rng.random(len(mask)) < self.budget.subsample_size / len(mask))
        path: list[tuple[int | None, Any, FitStage]] = []
        if estimator.tags.forecasts and task.split_index == 0:
            origins = range(self.n_folds, len(self.splits))
            path = [(index, mask & self.splits[index].train_mask, "origin") for index in origins]
        if self.budget.uses_subsample and not path:
            path = [(None, mask, "origin")]
        path.append((task.split_index, fold.train_mask, "confirmation"))

        results, fit_result = [], None
        for split_index, train_mask, stage in path:
            split = fold if split_index is None else self._get_working_split(split_index)
            training_set = split.observations.select_subset(train_mask)
            if fit_result:
                fit_result = estimator.refit(training_set, fit_result.state, stage, rng)
            elif len(training_set):
                fit_result = estimator.fit(training_set, build_fit_context(fold), rng)
            if fit_result and split_index is not None:
                result = self._build_fold_result(FoldTask(task.key, split_index), fit_result)
                results.append(replace(result, state=None) if stage == "origin" else result)
        return results

    def _get_working_split(self, split_index: int) -> Split:
        return self.adjusted_table.adjust_split(self.splits[split_index]).split

    def _build_fold_result(self, task: FoldTask, result: FitResult) -> FoldResult:
        fold_result = super()._build_fold_result(task, result)
        adjusted = self.adjusted_table.adjust_split(self.splits[task.split_index])
        return replace(
            fold_result, predictions=adjusted.restore_predictions(fold_result.predictions)
        )

    def _map_tasks(
        self, function: Callable[[Any], Any], tasks: Sequence[Any], label: str
    ) -> list[Any]:
        map_concurrently = super()._map_tasks
        if self.budget.is_sequential:
            return [map_concurrently(function, [task], label)[0] for task in tasks]
        return map_concurrently(function, tasks, label)

    def _fit_weights(self, results: Sequence[FoldResult]) -> OutOfFoldEnsemble:
        factor_keys = [key for key, tags in self._tags.items() if tags.is_factor_model]
        out_of_fold = OutOfFoldPredictions(self.splits, results, factor_keys)
        _, row, col = out_of_fold.validation_set.points
        _, magnitudes = self._label_scaler.get_center_and_scale(row, col)
        with limit_blas_threads():
            weights = fit_ensemble_weights(out_of_fold, self._tags, magnitudes)
        return OutOfFoldEnsemble(out_of_fold, self.candidates, weights)

    def _select_refit_starts(self, validated: OutOfFoldEnsemble) -> dict[FoldTask, FoldResult]:
        """Select the results from which the members are refitted."""
        starts: dict[FoldTask, FoldResult] = {}
        for key, tags in self._tags.items():
            if key in validated.weights or key == validated.out_of_fold.default_key:
                results = validated.out_of_fold.get_fold_results(key)
                if tags.is_stochastic and key in validated.weights:
                    results = [result for result in results if result.split_index < self.n_folds]
                else:
                    results = results[:1]
                starts |= {FoldTask(key, result.split_index): result for result in results}
        return starts

    def _try_refit(self, start: FoldResult, stage: FitStage) -> Predictor | str:
        """Refit on all observations. Return the predictor, or the cause of its failure."""
        split = self.splits[start.split_index]
        table = self.adjusted_table
        rng = derive_rng(self.settings.seed, "refit", start.key, start.split_index)
        sample = slice(None, None, len(split.validation_indices) // CONFIG.max_test_size + 1)
        try:
            with np.errstate(all="ignore"):
                result = self.candidates[start.key].refit(
                    table.observations, start.state, stage, rng
                )
                points = split.validation_set.points.take(sample)
                in_sample = predict_finite(result.predictor, split, points)
                if table.effects:
                    in_sample = table.effects.apply_to_moments(in_sample, points)
        except NUMERICAL_ERRORS as error:
            return str(error)
        assert start.predictions is not None
        if self._tags[start.key].is_stochastic:
            values = split.validation_set.value[sample]
            # Medians, because a few peaks that no fit can match would dominate a mean.
            in_sample_error, out_of_fold_error, spread = (
                np.median(np.abs(values - mean))
                for mean in (in_sample.mean, start.predictions.mean[sample], values.mean())
            )
            tolerance = (spread + self.observations.value.std()) / np.sqrt(len(values))
            if in_sample_error > CONFIG.max_refit_error_ratio * out_of_fold_error + tolerance:
                return "its refit diverged: the training error exceeds the validation error"
        return result.predictor

    def _report_failures(self, results: Sequence[FoldResult]) -> tuple[str, ...]:
        """Warn of the estimators that failed, and return a description of each."""
        causes = {
            self.candidates[result.key].label: result.error_message
            for result in results
            if result.error_message
        }
        descriptions = tuple(f"{label} ({cause})" for label, cause in causes.items())
        if descriptions:
            emit_data_warning(f"Dropped a candidate that failed: {'; '.join(descriptions)}.")
        return descriptions


def _score_cells(validated: OutOfFoldEnsemble, member_keys: tuple[str, ...]) -> CellScores | None:
    """Score the members in each cell, if several estimators forecast."""
    out_of_fold = validated.out_of_fold
    mask = out_of_fold.forecast_mask
    predictions = {
        key: out_of_fold.gather_predictions(key).take(mask)
        for key, weights in validated.weights.items()
        if weights[FORECAST_REGIME]
    }
    if (
        len(predictions) < 2
        or not mask.any()
        or any(np.isnan(moments.mean).any() for moments in predictions.values())
    ):
        return None
    # A member without forecast weight needs no score of its own.
    substitute = next(iter(predictions.values()))
    return CellScores.from_forecasts(
        out_of_fold.validation_set.select_subset(mask),
        [predictions.get(key, substitute) for key in member_keys],
        out_of_fold.split_indices[mask],
    )
