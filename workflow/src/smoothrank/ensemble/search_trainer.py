"""Training for the paper's methods: a search for each degree, then a refit of the best."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from smoothrank.core.axis_metadata import AxisMetadata
from smoothrank.core.baselines import fit_additive_effects
from smoothrank.core.observations import Observations
from smoothrank.core.predictor import PredictiveMoments, Predictor
from smoothrank.core.settings import Settings
from smoothrank.ensemble.trainer import SCREENING_STAGE, FittedEnsemble, FoldTask, Trainer
from smoothrank.ensemble.validation_report import OutOfFoldEnsemble, ValidationReport
from smoothrank.ensemble.validation_sample import (
    PreparedSearch,
    build_validation_split,
    prepare_search_in_memory,
)
from smoothrank.ensemble.weighted_ensemble import WeightedEnsemble
from smoothrank.estimators.base import Estimator
from smoothrank.estimators.paper.estimator import PaperEstimator
from smoothrank.estimators.paper.penalty_path import PathResult, SearchData
from smoothrank.estimators.paper.search import Hyperparameters, LocalPolynomialSearch
from smoothrank.estimators.registry import build_baselines, build_paper_estimators
from smoothrank.model_selection.metrics import compute_rms
from smoothrank.model_selection.out_of_fold import FoldResult, OutOfFoldPredictions
from smoothrank.model_selection.regimes import N_REGIMES
from smoothrank.model_selection.splits import Split
from smoothrank.preprocessing.value_bounds import restrict_value_range
from smoothrank.utils.errors import InputError
from smoothrank.utils.parallel import limit_blas_threads, map_parallel
from smoothrank.utils.seeds import derive_rng


class Selection(NamedTuple):
    """The selected estimator's key, the `state` for its refit, and its validation, if any."""

    key: str
    state: tuple[Hyperparameters, int]
    report: ValidationReport | None


class SearchTrainer(Trainer):
    """Selects one estimator on a single validation split. Baselines are only reported."""

    stage_names = (SCREENING_STAGE,)

    @cached_property
    def candidates(self) -> dict[str, Estimator]:
        estimators = build_paper_estimators(self.settings) + build_baselines(
            self.observations.space, None
        )
        return {estimator.key: estimator for estimator in estimators}

    def run(self) -> FittedEnsemble:
        return self.refit_ensemble([] if self.settings.is_fully_tuned else self.run_all_stages())

    def run_validation(self) -> ValidationReport:
        """Run only the validation, for a fit whose hyperparameters were all given."""
        _, report = self._select_best(self.run_all_stages())
        return report

    def refit_ensemble(self, results: Sequence[FoldResult]) -> FittedEnsemble:
        selection = self.select_estimator(results)
        rng = derive_rng(self.settings.seed, "refit")
        (refit,) = self._map_tasks(
            lambda estimator: estimator.refit(self.observations, selection.state, "final", rng),
            [self.candidates[selection.key]],
            "refit",
        )
        fallback = fit_additive_effects(self.observations)
        return self.build_ensemble(selection, refit.predictor, refit.state, fallback)

    def select_estimator(self, results: Sequence[FoldResult]) -> Selection:
        """Select by `results`, which are empty only if all hyperparameters were given."""
        if results:
            best_result, report = self._select_best(results)
            return Selection(best_result.key, best_result.state, report)
        settings = self.settings
        given = Hyperparameters(settings.bandwidth, settings.degree, settings.penalty)  # type: ignore[arg-type]
        return Selection(next(iter(self.candidates)), (given, len(self.observations)), None)

    def build_ensemble(
        self,
        selection: Selection,
        predictor: Predictor,
        hyperparameters: Hyperparameters,
        fallback: Predictor,
    ) -> FittedEnsemble:
        """Wrap the `predictor` that was refitted to all observations with `hyperparameters`."""
        ensemble = WeightedEnsemble.from_predictor(predictor, fallback)
        is_distance = self.settings.kind == "distance"
        bounds = restrict_value_range(self.settings.value_range, 0.0 if is_distance else None)
        ensemble = replace(ensemble, value_bounds=bounds, zero_diagonal=is_distance)
        return FittedEnsemble(ensemble, hyperparameters, selection.report, (selection.key,))

    def _build_splits(self, rng: np.random.Generator) -> list[Split]:
        return [build_validation_split(self.missingness_pattern, self.settings.holdout, rng)]

    def _list_tasks(
        self, stage_name: str, previous_results: Sequence[FoldResult]
    ) -> list[FoldTask]:
        # The highest degree is the costliest, and the baselines are the cheapest.
        baselines = [key for key, item in self.candidates.items() if item.tags.is_baseline]
        degrees = [key for key in reversed(self.candidates) if key not in baselines]
        return [FoldTask(key, 0) for key in degrees + baselines]

    def _select_best(self, results: Sequence[FoldResult]) -> tuple[FoldResult, ValidationReport]:
        out_of_fold = OutOfFoldPredictions(self.splits, results)
        keys = [key for key, estimator in self.candidates.items() if not estimator.tags.is_baseline]
        errors = out_of_fold.compute_errors(keys, out_of_fold.imputation_mask)
        if not errors:
            cause = next(result.error_message for result in results if result.error_message)
            raise InputError(
                f"Method {self.settings.method} failed on this table: {cause}. Use method auto."
            )
        best_key = min(errors, key=lambda key: compute_rms(errors[key]))
        ensemble = OutOfFoldEnsemble(out_of_fold, self.candidates, {best_key: np.ones(N_REGIMES)})
        with limit_blas_threads():
            return out_of_fold.get_fold_results(best_key)[0], ensemble.build_report()


class LocalPolynomialTrainer(SearchTrainer):
    """Runs the local polynomial's search on threads. The `fit` target runs its tasks as jobs."""

    @cached_property
    def searches(self) -> dict[str, LocalPolynomialSearch]:
        """The search of each degree, by the key of its estimator."""
        return {
            key: estimator.search
            for key, estimator in self.candidates.items()
            if isinstance(estimator, PaperEstimator)
            and isinstance(estimator.search, LocalPolynomialSearch)
        }

    def collect_results(
        self, data: SearchData, path_results: Sequence[PathResult]
    ) -> list[FoldResult]:
        """Summarize a search that ran elsewhere, and validate the baselines on `splits`."""
        results = [self._summarize_search(key, data, path_results) for key in self.searches]
        for key in self.candidates:
            if key not in self.searches:
                results += self._run_task(FoldTask(key, 0), SCREENING_STAGE)
        return results

    @cached_property
    def _prepared_search(self) -> PreparedSearch:
        return prepare_search_in_memory(self.observations, self.settings, self.axis_metadata)

    def _build_splits(self, rng: np.random.Generator) -> list[Split]:
        return [self._prepared_search.split]

    def _run_task(self, task: FoldTask, stage_name: str) -> list[FoldResult]:
        if task.key not in self.searches:
            return super()._run_task(task, stage_name)
        search = self.searches[task.key]
        table, data, _ = self._prepared_search
        results: list[PathResult] = []
        while tasks := search.plan_tasks(data, results):
            results += map_parallel(lambda task: search.run_task(task, table, data), tasks)
        return [self._summarize_search(task.key, data, results)]

    def _summarize_search(
        self, key: str, data: SearchData, results: Sequence[PathResult]
    ) -> FoldResult:
        search, estimator = self.searches[key], self.candidates[key]
        assert isinstance(estimator, PaperEstimator)
        if error_message := search.find_error_message(results):
            return FoldResult(key, 0, predictions=None, error_message=error_message)
        scores = search.score_bandwidths(data, results)
        best = min(scores, key=lambda score: score.rmse).hyperparameters
        predictions = PredictiveMoments(search.gather_predictions(data, results, best))
        state = best, data.n_observations
        return FoldResult(key, 0, predictions, state, estimator.label_scores(scores))


def create_search_trainer(
    observations: Observations, settings: Settings, axis_metadata: AxisMetadata
) -> SearchTrainer:
    """Create the trainer for `settings.method`, which is one of the paper's."""
    is_local_polynomial = settings.method == "local-polynomial"
    trainer_class = LocalPolynomialTrainer if is_local_polynomial else SearchTrainer
    return trainer_class(observations, settings, axis_metadata)
