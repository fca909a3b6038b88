"""The interface between the ensemble and an estimator."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from smoothrank.core.observations import Observations
from smoothrank.core.predictor import FitStage, Predictor, ScoreFunction
from smoothrank.estimators.paper.search import Hyperparameters


@dataclass(frozen=True)
class EstimatorTags:
    """The properties by which the ensemble treats an estimator.

    Attributes
    ----------
    fills_gaps, forecasts
        Whether it may receive weight inside the observed time range, and after it.
    is_baseline
        It is reported beside the model, and joins it only where it is the best on its own.
    is_stochastic
        It is a sampler, which is warm-started from one training set to a larger one. Its refits
        from all folds are averaged.
    is_factor_model
        The best one is a member even without weight. It denoises the observations, and predicts
        the cells that other members have no state for.
    forecast_label
        Its name as a forecasting method, if that differs from its label.
    """

    fills_gaps: bool = True
    forecasts: bool = True
    is_baseline: bool = False
    is_stochastic: bool = False
    is_factor_model: bool = False
    forecast_label: str | None = None


@dataclass(frozen=True)
class FitContext:
    """What an estimator may use besides its training observations."""

    score_predictor: ScoreFunction


@dataclass(frozen=True)
class ValidationScore:
    """An estimator's validation RMSE, its weight in the model, and any hyperparameters."""

    name: str
    rmse: float
    weight: float = 0.0
    tuning: Hyperparameters | None = None


@dataclass(frozen=True)
class FitResult:
    """A fitted predictor, the state that `refit` starts from, and the hyperparameters tried."""

    predictor: Predictor
    state: Any = None
    tuning_scores: tuple[ValidationScore, ...] = ()


class Estimator(Protocol):
    """A method that fits a `Predictor` to observations."""

    @property
    def key(self) -> str:
        """A stable identifier. It seeds the random streams, and is stored in model files."""

    @property
    def label(self) -> str:
        """The name shown to users."""

    @property
    def tags(self) -> EstimatorTags: ...

    def fit(
        self, observations: Observations, context: FitContext, rng: np.random.Generator
    ) -> FitResult | None:
        """Fit from scratch. Return None if the method does not apply to `observations`."""

    def refit(
        self, observations: Observations, state: Any, stage: FitStage, rng: np.random.Generator
    ) -> FitResult:
        """Fit other observations of the same table, from the `state` of an earlier result.

        It needs no predictor, so that a job passes only the small state to the next.
        """
