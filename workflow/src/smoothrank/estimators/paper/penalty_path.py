"""The task of the local polynomial's search: a path of penalties on one group of windows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from smoothrank.core.observations import Observations
from smoothrank.core.predictor import Predictor
from smoothrank.estimators.early_stopping import select_with_early_stopping
from smoothrank.estimators.paper.local_polynomial import (
    LocalPolynomialLasso,
    SolverOptions,
    compute_noise_penalty,
)
from smoothrank.estimators.paper.shards import Holdout, ShardedTable
from smoothrank.estimators.paper.smoothing.windows import WindowGroup
from smoothrank.utils.arrays import Array

MAX_STALLED_PENALTIES = 1
# Below the noise level, halving the penalty multiplies the rank and the solver's time. After a fit
# whose rank is above this minimum, and below this fraction of full rank, the next penalty is first
# tried with `_TRIAL_ITERATIONS` iterations.
_MIN_TRIAL_RANK = 16
_MAX_TRIAL_RANK_FRACTION = 0.25
_TRIAL_ITERATIONS = 4
# Below this multiple of the noise penalty at the validation RMSE, a fit nearly interpolates. It
# then converges too slowly for a trial to predict its error.
_MIN_TRIAL_PENALTY_RATIO = 0.25


@dataclass(frozen=True)
class SearchData:
    """What the search needs besides the shards. Its size does not grow with the table's.

    Attributes
    ----------
    holdout
        The observations to leave out of training.
    validation_set
        Those of them that are scored.
    fallback_predictions : (n_validation_observations,)
        Used where a window has no observation of the row or the column.
    n_observations, n_times, mean, std, time_quantiles
        A description of the training set, which is estimated from a sample if it is large.
    """

    holdout: Holdout
    validation_set: Observations
    fallback_predictions: Array
    n_observations: int
    n_times: int
    mean: float
    std: float
    time_quantiles: Array


@dataclass(frozen=True)
class PathTask:
    """The fit of `group` at decreasing `penalties`, until its validation error stops falling."""

    group: WindowGroup
    penalties: tuple[float, ...]


@dataclass(frozen=True)
class PathResult:
    """The outcome of a task. Its last fit stands for the penalties that it did not reach.

    Attributes
    ----------
    predictions
        For each fitted penalty, the predictions of the group's validation observations.
    squared_errors
        The sum of squared errors of each.
    error_message
        The cause of a numerical failure, after which both are empty.
    """

    task: PathTask
    predictions: tuple[Array, ...] = ()
    squared_errors: tuple[float, ...] = ()
    error_message: str | None = None

    def get_predictions(self, step: int) -> Array:
        return self.predictions[min(step, len(self.predictions) - 1)]

    def get_squared_error(self, step: int) -> float:
        return self.squared_errors[min(step, len(self.squared_errors) - 1)]


def fit_penalty_path(
    task: PathTask, table: ShardedTable, data: SearchData, offset: float, options: SolverOptions
) -> PathResult:
    """Run `task` on the training part of `table`, with `offset` subtracted from the values.

    If a trial solve already raises the validation error, it ends the path and stands for that fit.
    """
    mask = task.group.mask_times(data.validation_set.time)
    validation_set = data.validation_set.select_subset(mask)
    time, row, col = validation_set.points
    predictions: list[Array] = []
    squared_errors: list[float] = []
    # A relative duality gap of 1 needs no certificate.
    trial_options = replace(options, tol=1.0, max_iterations=_TRIAL_ITERATIONS)

    def validate_predictor(predictor: Predictor) -> tuple[Array, float]:
        is_supported = predictor.has_support(time, row, 0) & predictor.has_support(time, col, 1)
        mean = predictor.predict_mean(time, row, col) + offset
        if not np.isfinite(mean).all():
            raise FloatingPointError("its predictions are not finite")
        mean = np.where(is_supported, mean, data.fallback_predictions[mask])
        return mean, float(np.sum((validation_set.value - mean) ** 2))

    def validate_penalty(lasso: LocalPolynomialLasso, penalty: float) -> tuple[Array, float]:
        if squared_errors and _needs_trial(
            lasso, penalty, data.n_observations, np.sqrt(squared_errors[-1] / len(time))
        ):
            mean, squared_error = validate_predictor(lasso.solve_windows(penalty, trial_options))
            if squared_error > squared_errors[-1]:
                return mean, squared_error
        return validate_predictor(lasso.solve_windows(penalty, options))

    def score_penalties() -> Iterator[tuple[float, None]]:
        lasso = LocalPolynomialLasso.build_group(
            table, task.group, data.n_observations, offset, data.holdout
        )
        for penalty in task.penalties:
            mean, squared_error = validate_penalty(lasso, penalty)
            predictions.append(mean)
            squared_errors.append(squared_error)
            yield squared_error**0.5, None

    try:
        with np.errstate(all="ignore"):
            select_with_early_stopping(score_penalties(), MAX_STALLED_PENALTIES)
    except (np.linalg.LinAlgError, ArithmeticError) as error:
        return PathResult(task, error_message=str(error))
    return PathResult(task, tuple(predictions), tuple(squared_errors))


def _needs_trial(lasso: LocalPolynomialLasso, penalty: float, n_samples: int, rmse: float) -> bool:
    """Return whether `penalty` gets a trial, after a fit with the validation error `rmse`."""
    space = lasso.windows[0].space
    rank = max(block.rank for solution in lasso.solutions for block in solution.blocks)
    noise_penalty = compute_noise_penalty(space, n_samples, lasso.half_width, rmse)
    return (
        _MIN_TRIAL_RANK < rank < _MAX_TRIAL_RANK_FRACTION * min(space.shape)
        and penalty > _MIN_TRIAL_PENALTY_RATIO * noise_penalty
    )
