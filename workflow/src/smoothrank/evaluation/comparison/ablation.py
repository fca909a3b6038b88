"""Job: remove each part of the default method in turn, on a split of a dataset's training rows."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

import smoothrank
from smoothrank.api import PreparedFit, prepare_fit
from smoothrank.calibration.calibrator import Calibration
from smoothrank.calibration.error_scale import ErrorScaleModel
from smoothrank.core.predictor import FitStage, Predictor
from smoothrank.ensemble.stacking_trainer import StackingTrainer
from smoothrank.ensemble.trainer import SCREENING_STAGE, VALIDATION_STAGE, FittedEnsemble, FoldTask
from smoothrank.evaluation.comparison.dataset import ComparisonDataset
from smoothrank.evaluation.comparison.dataset_loading import build_sorted_table, load_dataset
from smoothrank.evaluation.comparison.scoring import build_prediction_task
from smoothrank.io.queries import read_queries
from smoothrank.jobs.job import Job, write_json
from smoothrank.model.quantile_levels import format_quantile_name
from smoothrank.model.schema_metadata import build_axis_metadata
from smoothrank.model_selection.gap_splitter import GapSplitter
from smoothrank.model_selection.metrics import (
    DECILES,
    compute_mase,
    compute_mase_scales,
    compute_pinball_loss,
    compute_rms,
)
from smoothrank.model_selection.missingness import GAP_TYPE_NAMES, MissingnessPattern
from smoothrank.model_selection.out_of_fold import FoldResult
from smoothrank.model_selection.regimes import FORECAST_REGIME, SHORT_GAP_REGIME
from smoothrank.utils.seeds import derive_rng

FULL_MODEL = "nothing"
_GAP_FRACTION = 0.12
_MAX_FORECAST_FRACTION = 0.25
# A gap type is scored if at least this fraction of the test queries has it.
_MIN_QUERY_FRACTION = 0.05


class _CachingTrainer(StackingTrainer):
    """Runs each task and refits each member once, however many ensembles it is in."""

    def __init__(self, prepared: PreparedFit) -> None:
        axis_metadata = build_axis_metadata(prepared.table_schema)
        super().__init__(prepared.cleaned_data.observations, prepared.settings, axis_metadata)
        self._refits: dict[tuple[str, int, str], Predictor | str] = {}
        self._task_results: dict[FoldTask, list[FoldResult]] = {}

    def _run_task(self, task: FoldTask, stage_name: str) -> list[FoldResult]:
        if task not in self._task_results:
            self._task_results[task] = super()._run_task(task, stage_name)
        return self._task_results[task]

    def _try_refit(self, start: FoldResult, stage: FitStage) -> Predictor | str:
        key = start.key, start.split_index, stage
        if key not in self._refits:
            self._refits[key] = super()._try_refit(start, stage)
        return self._refits[key]


def ablate_parts(dataset: ComparisonDataset, seed: int) -> list[dict[str, Any]]:
    """Score the default method without each estimator and adjustment, and once with all of them.

    The test set gives only the task: the types of gap, or the number of times to forecast.

    Returns
    -------
    list of dict
        `task`, `removed`, `error` and `quantile_loss`. The error is the RMSE in gaps. In forecasts
        it is the median's absolute error, relative to each series' mean absolute change.
    """
    task = build_prediction_task(dataset)
    training_table, validation_table = _split_training_rows(dataset, seed)
    prepared = prepare_fit(training_table, symmetric=dataset.is_symmetric, seed=seed)
    queries = read_queries(validation_table, prepared.table_schema)
    scales = compute_mase_scales(prepared.cleaned_data.observations, queries.points)
    records = []
    for part, fitted in _iterate_variants(_CachingTrainer(prepared), task.is_forecast):
        predictions = prepared.build_model(fitted).predict(validation_table, quantiles=DECILES)
        values = validation_table["value"].to_numpy()
        error = compute_rms(values - predictions["prediction"].to_numpy())
        if task.is_forecast:
            error = compute_mase(values - predictions["q0.5"].to_numpy(), scales)
        quantiles = predictions[list(map(format_quantile_name, DECILES))].to_numpy()
        records.append(
            {
                "task": "forecast" if task.is_forecast else "filling",
                "removed": part,
                "error": error,
                "quantile_loss": compute_pinball_loss(values, quantiles, np.array(DECILES)),
            }
        )
    return records


def _split_training_rows(
    dataset: ComparisonDataset, seed: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    task = build_prediction_task(dataset)
    observations, times = task.train, task.time_grid.times
    if task.is_forecast:
        n_times = min(len(np.unique(task.queries.time)), int(_MAX_FORECAST_FRACTION * len(times)))
        train_mask = observations.time < times[-max(n_times, 1)]
        indices = np.flatnonzero(~train_mask)
    else:
        splitter = GapSplitter("auto", 1, _GAP_FRACTION, derive_rng(seed, "ablation"))
        pattern = MissingnessPattern(observations, task.axis_metadata)
        (split,) = splitter.split(pattern)
        train_mask, indices = split.train_mask, split.validation_indices
        # Errors at whole missing times would otherwise dominate, even where no query is at one.
        query_types = pattern.classify_gaps(task.queries).gap_type
        query_fractions = np.bincount(query_types, minlength=len(GAP_TYPE_NAMES)) / len(query_types)
        gap_types = split.validation_features.gap_descriptor.gap_type
        is_queried = query_fractions[gap_types] >= _MIN_QUERY_FRACTION
        indices = indices[is_queried] if is_queried.any() else indices
    table = build_sorted_table(dataset.train, dataset.is_symmetric)
    return table[train_mask], table.iloc[indices]


def _iterate_variants(
    trainer: StackingTrainer, is_forecast: bool
) -> Iterator[tuple[str, FittedEnsemble]]:
    def complete_fit(results: list[FoldResult]) -> FittedEnsemble:
        return trainer.refit_ensemble(results + trainer.run_stage(VALIDATION_STAGE, results))

    screening_results = trainer.run_stage(SCREENING_STAGE, [])
    fitted = complete_fit(screening_results)
    yield FULL_MODEL, fitted
    for estimator in trainer.base_estimators:
        if estimator.tags.forecasts if is_forecast else estimator.tags.fills_gaps:
            others = [result for result in screening_results if result.key != estimator.key]
            is_member = estimator.key in fitted.member_keys
            yield estimator.key, complete_fit(others) if is_member else fitted
    yield "second fold", trainer.refit_ensemble(screening_results)

    ensemble, report = fitted.predictor, fitted.validation_report
    assert report is not None
    # Equal weights for the estimators that a regime has, whatever their number of members.
    counts = np.array([fitted.member_keys.count(key) for key in fitted.member_keys])
    equal_weights = (ensemble.weights > 0) / counts
    short_gap_weights = ensemble.weights.copy()
    short_gap_weights[:FORECAST_REGIME] = ensemble.weights[SHORT_GAP_REGIME]
    changes_by_part: dict[str, dict[str, Any]] = {
        "stacking weights": {"weights": equal_weights / equal_weights.sum(axis=1, keepdims=True)},
        "long-gap weights": {"weights": short_gap_weights},
        "cell weights": {"cell_scores": None},
        "bounds": {"value_bounds": (None, None), "forecast_bounds": None, "variable_types": None},
    }
    for part, changes in changes_by_part.items():
        yield part, replace(fitted, predictor=replace(ensemble, **changes))
    calibration: Calibration = report.calibration
    for part, changed in {
        "scale regression": replace(
            calibration,
            gap_scale_model=_keep_intercept(calibration.gap_scale_model),
            forecast_scale_model=calibration.forecast_scale_model
            and _keep_intercept(calibration.forecast_scale_model),
        ),
        "recalibration": replace(
            calibration, score_quantiles=0 * calibration.score_quantiles + calibration.score_knots
        ),
    }.items():
        yield part, replace(fitted, validation_report=replace(report, calibration=changed))


def _keep_intercept(model: ErrorScaleModel) -> ErrorScaleModel:
    return replace(
        model,
        coefficients=model.coefficients * (np.arange(len(model.coefficients)) == 0),
        row_factors=np.ones_like(model.row_factors),
        col_factors=np.ones_like(model.col_factors),
    )


def main(job: Job) -> None:
    source, seed = job.settings["source"], job.settings["seed"]
    with warnings.catch_warnings(action="ignore", category=smoothrank.DataWarning):
        records = ablate_parts(load_dataset(source, seed), seed)
    write_json(job.output["scores"], [{"table": source["name"], **record} for record in records])


if __name__ == "__main__":
    main(Job.from_command_line())
