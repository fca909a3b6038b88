"""The stages of a fit: validate every estimator, add folds for the useful ones, and refit.

A task is one estimator on one split. It depends only on the table, the settings and its own name,
so threads, batches and cluster jobs all produce the same model.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from smoothrank.core.axis_metadata import AxisMetadata
from smoothrank.core.observations import Observations
from smoothrank.core.predictor import PredictiveMoments, Predictor
from smoothrank.core.query_points import QueryPoints
from smoothrank.core.settings import Settings
from smoothrank.core.variogram import CellVariogram
from smoothrank.ensemble.validation_report import ValidationReport
from smoothrank.ensemble.weighted_ensemble import WeightedEnsemble
from smoothrank.estimators.base import Estimator, FitContext, FitResult
from smoothrank.estimators.dynamic_factor.temporal_structure import TemporalStructure
from smoothrank.estimators.paper.search import Hyperparameters
from smoothrank.model_selection.metrics import compute_rms
from smoothrank.model_selection.missingness import MissingnessPattern
from smoothrank.model_selection.out_of_fold import FoldResult
from smoothrank.model_selection.splits import Split
from smoothrank.utils.errors import InputError
from smoothrank.utils.parallel import limit_blas_threads
from smoothrank.utils.progress import map_with_progress
from smoothrank.utils.seeds import derive_rng

# These names seed the random streams.
SCREENING_STAGE = "screen"
VALIDATION_STAGE = "confirm"
SELECTION_STAGES = (SCREENING_STAGE, VALIDATION_STAGE)
# An estimator that raises one of these is dropped, and the others continue.
NUMERICAL_ERRORS = (np.linalg.LinAlgError, ArithmeticError)


class FoldTask(NamedTuple):
    """The fit of the estimator `key` to one split."""

    key: str
    split_index: int


@dataclass(frozen=True)
class FittedEnsemble:
    """The result of a `Trainer`.

    Attributes
    ----------
    predictor
        The ensemble, fitted to all observations.
    tuning
        None unless the method is one of the paper's.
    validation_report
        None if all hyperparameters were given.
    member_keys
        The key of the estimator behind each member.
    failed_candidates
        A description of each estimator that was dropped, with the cause.
    value_type
        None unless the method uses the factor model.
    temporal_structure
        The knots and seasonalities that an update keeps. None if an update must refit.
    """

    predictor: WeightedEnsemble
    tuning: Hyperparameters | None
    validation_report: ValidationReport | None
    member_keys: tuple[str, ...] = ()
    failed_candidates: tuple[str, ...] = ()
    value_type: str | None = None
    temporal_structure: TemporalStructure | None = None


class Trainer(ABC):
    """Runs the stages of one method on one table."""

    stage_names: ClassVar[tuple[str, ...]] = SELECTION_STAGES

    def __init__(
        self, observations: Observations, settings: Settings, axis_metadata: AxisMetadata
    ) -> None:
        self.observations = observations
        self.settings = settings
        self.axis_metadata = axis_metadata

    @property
    @abstractmethod
    def candidates(self) -> dict[str, Estimator]:
        """The estimators by key, with the baselines last."""

    @cached_property
    def missingness_pattern(self) -> MissingnessPattern:
        return MissingnessPattern(self.observations, self.axis_metadata)

    @cached_property
    def splits(self) -> list[Split]:
        if len(self.observations) < 2:
            raise InputError("The table has one observation, and holding some out takes two.")
        return self._build_splits(derive_rng(self.settings.seed, "folds"))

    def run(self) -> FittedEnsemble:
        """Run all stages and the refit in this process."""
        return self.refit_ensemble(self.run_all_stages())

    def run_all_stages(self) -> list[FoldResult]:
        results: list[FoldResult] = []
        for stage_name in self.stage_names:
            results += self.run_stage(stage_name, results)
        return results

    def count_costly_tasks(self, stage_name: str, previous_results: Sequence[FoldResult]) -> int:
        """Count the tasks of a stage that are worth a job each. All baselines are worth one."""
        with limit_blas_threads():
            tasks = self._list_tasks(stage_name, previous_results)
        count = sum(not self.candidates[task.key].tags.is_baseline for task in tasks)
        return count or min(len(tasks), 1)

    def run_stage(
        self,
        stage_name: str,
        previous_results: Sequence[FoldResult],
        batch: int = 0,
        n_batches: int = 1,
    ) -> list[FoldResult]:
        """Run the tasks of one stage, or one batch of them.

        Parameters
        ----------
        stage_name
            One of `stage_names`.
        previous_results
            The results of all earlier stages.
        batch, n_batches
            Selects every `n_batches`-th task, starting at index `batch`.

        Returns
        -------
        The results of the tasks whose estimator applies to the table, failures included.
        """
        with limit_blas_threads():
            tasks = self._list_tasks(stage_name, previous_results)[batch::n_batches]
            _ = self.splits  # Built once, before the threads that share them.
        batches = self._map_tasks(lambda task: self._run_task(task, stage_name), tasks, stage_name)
        return [result for results in batches for result in results]

    @abstractmethod
    def refit_ensemble(self, results: Sequence[FoldResult]) -> FittedEnsemble:
        """Weight the estimators by the `results` of all stages, and refit on all observations."""

    @abstractmethod
    def _build_splits(self, rng: np.random.Generator) -> list[Split]: ...

    @abstractmethod
    def _list_tasks(
        self, stage_name: str, previous_results: Sequence[FoldResult]
    ) -> list[FoldTask]:
        """List a stage's tasks from the costliest to the cheapest, which balances the cores."""

    def _get_working_split(self, split_index: int) -> Split:
        """Return the split with the values that the estimators fit."""
        return self.splits[split_index]

    def _validate_candidate(self, task: FoldTask, rng: np.random.Generator) -> list[FoldResult]:
        """Fit the task's training set, and predict its validation set."""
        split = self._get_working_split(task.split_index)
        estimator = self.candidates[task.key]
        result = estimator.fit(split.build_training_set(), build_fit_context(split), rng)
        return [self._build_fold_result(task, result)] if result else []

    def _build_fold_result(self, task: FoldTask, result: FitResult) -> FoldResult:
        split = self._get_working_split(task.split_index)
        points = split.validation_set.points
        variogram = None if self.settings.is_paper_method else split.variogram
        return FoldResult(
            *task,
            predict_finite(result.predictor, split, points, variogram),
            result.state,
            result.tuning_scores,
            has_cell_state=result.predictor.has_cell_state(points),
        )

    def _map_tasks(
        self, function: Callable[[Any], Any], tasks: Sequence[Any], label: str
    ) -> list[Any]:
        return map_with_progress(function, tasks, label)

    def _run_task(self, task: FoldTask, stage_name: str) -> list[FoldResult]:
        rng = derive_rng(self.settings.seed, stage_name, *task)
        try:
            with np.errstate(all="ignore"):
                return self._validate_candidate(task, rng)
        except NUMERICAL_ERRORS as error:
            return [FoldResult(*task, predictions=None, error_message=str(error))]


def build_fit_context(split: Split) -> FitContext:
    """Build the context that scores predictors on the validation set of `split`."""

    def score_predictor(predictor: Predictor) -> float:
        ensemble = WeightedEnsemble.from_predictor(predictor, split.fallback)
        validation_set = split.validation_set
        return compute_rms(validation_set.value - ensemble.predict_mean(*validation_set.points))

    return FitContext(score_predictor)


def predict_finite(
    predictor: Predictor, split: Split, points: QueryPoints, variogram: CellVariogram | None = None
) -> PredictiveMoments:
    """Predict with the fallback of `split`. Raise FloatingPointError for NaN or infinity."""
    moments = WeightedEnsemble.from_predictor(predictor, split.fallback, variogram).predict(points)
    if not all(np.isfinite(array).all() for array in moments.to_arrays()):
        raise FloatingPointError("its predictions are not finite")
    return moments
