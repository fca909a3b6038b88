"""A table without the effects of covariates and calendar events, which the estimators then fit.

This is a regression with time series errors (Harvey and Phillips 1979), fitted in two steps.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from threading import Lock

from smoothrank.core.covariates import CalendarEvent, CovariateTable
from smoothrank.core.observations import Observations
from smoothrank.core.predictor import PredictiveMoments
from smoothrank.core.seasonality import Seasonality
from smoothrank.core.settings import Settings
from smoothrank.core.time_axis import TimeAxis
from smoothrank.estimators.base import Estimator
from smoothrank.estimators.dynamic_factor.temporal_structure import TemporalStructure
from smoothrank.estimators.registry import build_ensemble_estimators
from smoothrank.model_selection.splits import Split
from smoothrank.preprocessing.regression.effects import RegressionEffects
from smoothrank.preprocessing.regression.selection import (
    build_regression,
    select_link,
)


@dataclass(frozen=True)
class AdjustedSplit:
    """A `split` whose training values lack the `effects` that were fitted to them alone."""

    split: Split
    effects: RegressionEffects | None = None

    def restore_predictions(self, moments: PredictiveMoments | None) -> PredictiveMoments | None:
        """Add the effects to predictions of the validation set."""
        if not (self.effects and moments):
            return moments
        return self.effects.apply_to_moments(moments, self.split.validation_set.points)


class AdjustedTable:
    """Fits the regression, if the table has one, to all observations and to each training set.

    The parameters are those of `build_regression`.

    Attributes
    ----------
    observations, value_type
        What the estimators are given.
    effects
        None without a regression, which leaves the observations as they are.
    """

    def __init__(
        self,
        observations: Observations,
        covariate_table: CovariateTable | None,
        time_axis: TimeAxis,
        seasonalities: Sequence[Seasonality],
        value_type: str,
        events: tuple[CalendarEvent, ...] | None = None,
    ) -> None:
        self.observations, self.value_type = observations, value_type
        self.effects: RegressionEffects | None = None
        self._splits: dict[int, AdjustedSplit] = {}
        self._lock = Lock()
        self._regression = build_regression(
            observations, covariate_table, seasonalities, time_axis, value_type, events
        )
        if not self._regression:
            return
        self._regression, (self.effects, self.observations, _) = select_link(self._regression)
        if value_type == "binary":
            self.value_type = "real"

    def build_estimators(
        self, settings: Settings, structure: TemporalStructure | None
    ) -> list[Estimator]:
        return build_ensemble_estimators(self.observations, settings, structure, self.value_type)

    def adjust_split(self, split: Split) -> AdjustedSplit:
        """Adjust a split of the original observations. The result is cached."""
        if not self._regression:
            return AdjustedSplit(split)
        with self._lock:
            if id(split) not in self._splits:
                effects, training_set, _ = self._regression.fit(split.train_mask)
                values = self.observations.value.copy()
                values[split.train_mask] = training_set.value
                adjusted = replace(split, observations=self.observations.with_values(values))
                self._splits[id(split)] = AdjustedSplit(adjusted, effects)
        return self._splits[id(split)]
