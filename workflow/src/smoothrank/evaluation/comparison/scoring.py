"""Job: score one method on one dataset."""

import time
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

import smoothrank
from smoothrank.api import prepare_fit
from smoothrank.ensemble.stacking_trainer import StackingTrainer
from smoothrank.evaluation.comparison.dataset import ComparisonDataset
from smoothrank.evaluation.comparison.dataset_loading import load_dataset, simulate_train_test
from smoothrank.evaluation.comparison.reference_methods.prediction_task import (
    NotApplicableError,
    PredictionTask,
)
from smoothrank.evaluation.comparison.reference_methods.registry import run_reference_method
from smoothrank.io.loading import read_table
from smoothrank.io.queries import read_queries
from smoothrank.jobs.job import Job, JobSettings, write_json
from smoothrank.model.model import Model
from smoothrank.model.schema_metadata import build_axis_metadata
from smoothrank.model_selection.metrics import compute_coverage, compute_rms
from smoothrank.study.components.loading import ComponentSource, load_component
from smoothrank.study.components.tuning import compute_test_error, fit_tuned
from smoothrank.utils.arrays import Array
from smoothrank.utils.choices import METHODS
from smoothrank.utils.seeds import derive_rng

INTERVAL_LEVEL = 0.9
# The coverage within each tercile of interval width.
_TERCILE_COVERAGE_COLUMNS = ("coverage_narrow", "coverage_middle", "coverage_wide")


def score_method(dataset: ComparisonDataset, method: str, seed: int) -> dict[str, Any]:
    """Fit a method to the training set, and score it on the test set.

    Parameters
    ----------
    dataset
        The train/test split.
    method
        A `method` of `smoothrank.fit`, the name of a reference method, or "best-candidate": the
        default method's base estimator with the lowest test error, which is an oracle baseline.
    seed
        The seed of the method.

    Returns
    -------
    dict
        Values for some of `SCORE_COLUMNS`. A method that does not apply has only `task` and `note`.
        For smoothrank's methods, `cpu_seconds` excludes prediction, and coverage is scored unless
        the test set is noiseless.
    """
    task = build_prediction_task(dataset)
    scores: dict[str, Any] = {"task": "forecast" if task.is_forecast else "filling"}
    start_time = time.process_time()
    if method in METHODS:
        model = smoothrank.fit(
            dataset.train, method=method, symmetric=dataset.is_symmetric, seed=seed
        )
        scores["cpu_seconds"] = time.process_time() - start_time
        return scores | _score_model(model, dataset)
    try:
        if method == "best-candidate":
            models = _fit_single_estimator_models(dataset, seed)
            rmse = min(_score_model(model, dataset)["rmse"] for model in models)
        else:
            predictions = run_reference_method(method, task, derive_rng(seed, method))
            rmse = _compute_test_rmse(dataset, predictions)
    except NotApplicableError as error:
        return scores | {"note": f"skipped: {error}"}
    return scores | {"rmse": rmse, "cpu_seconds": time.process_time() - start_time}


def score_registered_estimator(
    source: JobSettings, estimator: ComponentSource, seed: int
) -> dict[str, Any]:
    """Like `score_method`, for a registered estimator on the simulated truth of `source`."""
    train, test = simulate_train_test(source, seed)
    registration = load_component(estimator)
    start_time = time.process_time()
    fit = fit_tuned(registration, train, derive_rng(seed, "comparison validation"))
    rmse = compute_test_error(fit.estimate, test) ** 0.5
    return {"task": "filling", "rmse": rmse, "cpu_seconds": time.process_time() - start_time}


def build_prediction_task(dataset: ComparisonDataset) -> PredictionTask:
    """Encode the training set, and the test set without its values, for a reference method."""
    table = read_table(dataset.train, symmetric=dataset.is_symmetric)
    queries = read_queries(dataset.test, table.schema)
    query_points = queries.points
    return PredictionTask(table.observations, query_points, build_axis_metadata(table.schema))


def _fit_single_estimator_models(dataset: ComparisonDataset, seed: int) -> Iterator[Model]:
    """Yield the default method restricted to each base estimator in turn, plus the baselines."""
    prepared_fit = prepare_fit(dataset.train, symmetric=dataset.is_symmetric, seed=seed)
    trainer_arguments = (
        prepared_fit.cleaned_data.observations,
        prepared_fit.settings,
        build_axis_metadata(prepared_fit.table_schema),
    )
    for base_estimator in StackingTrainer(*trainer_arguments).base_estimators:
        trainer = StackingTrainer(*trainer_arguments)
        trainer.base_estimators = [base_estimator]
        yield prepared_fit.build_model(trainer.run())


def _score_model(model: Model, dataset: ComparisonDataset) -> dict[str, Any]:
    interval = None if dataset.has_noiseless_test else INTERVAL_LEVEL
    with warnings.catch_warnings(action="ignore", category=smoothrank.DataWarning):
        predictions = model.predict(dataset.test, interval=interval)
    rmse = _compute_test_rmse(dataset, predictions["prediction"].to_numpy())
    scores: dict[str, Any] = {"rmse": rmse}
    if not model.certified:
        scores["note"] = "uncertified"
    if interval is not None:
        scores |= _score_intervals(predictions)
    return scores


def _compute_test_rmse(dataset: ComparisonDataset, predictions: Array) -> float:
    return compute_rms(dataset.test["value"].to_numpy() - predictions)


def _score_intervals(predictions: pd.DataFrame) -> dict[str, float]:
    """Compute the intervals' empirical coverage, overall and by tercile of width."""
    values, lower, upper = predictions[["value", "lower", "upper"]].to_numpy(float).T
    terciles = np.array_split(np.argsort(upper - lower), 3)
    coverage = {"coverage": compute_coverage(values, lower, upper)}
    for column, indices in zip(_TERCILE_COVERAGE_COLUMNS, terciles, strict=True):
        coverage[column] = compute_coverage(values[indices], lower[indices], upper[indices])
    return coverage


def main(job: Job) -> None:
    source = job.settings["source"]
    method = job.settings["method"]
    seed = job.settings["seed"]
    if estimator := job.settings["estimator"]:
        scores = score_registered_estimator(source, estimator, seed)
    else:
        scores = score_method(load_dataset(source, seed), method, seed)
    write_json(job.output["score"], {"table": source["name"], "method": method, **scores})


if __name__ == "__main__":
    main(Job.from_command_line())
