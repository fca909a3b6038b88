"""Shrinkage of forecasts toward a seasonal average of the fitted values in the latest periods.

Only `CorrectedFactorPosterior` applies it, with the weight that its file stores.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from smoothrank.core.query_points import QueryPoints
from smoothrank.core.seasonality import Seasonality
from smoothrank.core.time_axis import TIME_TOLERANCE, TimeAxis
from smoothrank.estimators.dynamic_factor.temporal_structure import (
    TemporalStructure,
)
from smoothrank.utils.arrays import Array

# The weights of the last four seasonal periods, most recent first.
_PERIOD_WEIGHTS = 0.75 ** np.arange(4)
# A chain learns a seasonality with fewer phases well enough.
_MIN_PHASE_COUNT = 24
# For about this many knot steps, the chain's state predicts better than any earlier period.
_ONSET_STEPS = 24

MeanFunction = Callable[[QueryPoints], Array]


@dataclass(frozen=True)
class SeasonalHistory:
    """The latest occurrences of each phase of a seasonality.

    Attributes
    ----------
    temporal_structure, seasonality
        The table's structure, and its primary seasonality.
    end_time
        The time of the last observation.
    times, period_weights : (n_phases, n_periods)
        The time and weight of each occurrence, most recent first. The weights of a phase sum to 1,
        or to 0 if it never occurred.
    """

    temporal_structure: TemporalStructure
    seasonality: Seasonality
    end_time: float
    times: Array
    period_weights: Array

    @classmethod
    def from_temporal_structure(
        cls, structure: TemporalStructure, start_time: float, end_time: float
    ) -> "SeasonalHistory | None":
        """Build the history of the observed time range; None without a suitable seasonality."""
        seasonality = structure.primary_seasonality
        if not seasonality or seasonality.n_phases < _MIN_PHASE_COUNT:
            return None
        if seasonality not in structure.factor_seasonalities:
            return None
        knots = structure.knots
        knots = knots[(knots > start_time - TIME_TOLERANCE) & (knots < end_time + TIME_TOLERANCE)]
        knots, phases = _sort_knots_by_phase(knots, seasonality, structure.axis_metadata.time_axis)
        lags = np.arange(len(phases)) - np.searchsorted(phases, phases)
        is_recent = lags < len(_PERIOD_WEIGHTS)
        phases = phases[is_recent]
        lags = lags[is_recent]
        times, weights = np.zeros((2, seasonality.n_phases, len(_PERIOD_WEIGHTS)))
        times[phases, lags] = knots[is_recent]
        weights[phases, lags] = _PERIOD_WEIGHTS[lags]
        weights = weights / np.maximum(weights.sum(axis=1), 1)[:, None]
        return cls(structure, seasonality, end_time, times, weights)

    @property
    def time_axis(self) -> TimeAxis:
        return self.temporal_structure.axis_metadata.time_axis

    def shrink_forecasts(
        self, max_weight: float, predict_mean: MeanFunction, points: QueryPoints, means: Array
    ) -> Array:
        """Shrink the `means` at future `points` toward the seasonal average of `predict_mean`.

        The average's weight rises with the horizon, from 0 to `max_weight`.
        """
        future = np.flatnonzero(points.time > self.end_time + TIME_TOLERANCE)
        time = points.time[future]
        horizon_steps = (time - self.end_time) / self.temporal_structure.knot_step
        shrinkage = -max_weight * np.expm1(-horizon_steps / _ONSET_STEPS)
        before, after, fraction = self.seasonality.find_adjacent_phases(self.time_axis, time)
        shrunk_means = means.copy()
        for phases, phase_weight in ((before, 1 - fraction), (after, fraction)):
            weights = (shrinkage * phase_weight)[:, None] * self.period_weights[phases]
            queries, lags = np.nonzero(weights)
            if not len(queries):
                continue
            indices = future[queries]
            past_points = replace(points.take(indices), time=self.times[phases[queries], lags])
            shifts = weights[queries, lags] * (predict_mean(past_points) - means[indices])
            shrunk_means += np.bincount(indices, shifts, len(means))
        return shrunk_means


def _sort_knots_by_phase(
    knots: Array, seasonality: Seasonality, time_axis: TimeAxis
) -> tuple[Array, Array]:
    """Return the knot nearest to each seasonal bin and its phase, by phase and then latest first.

    Holidays and working weekend days are dropped, because they represent no other day.
    """
    positions = seasonality.compute_bin_position(time_axis, knots)
    by_distance = np.argsort(np.abs(positions - np.rint(positions)), kind="stable")
    _, nearest = np.unique(-np.rint(positions[by_distance]), return_index=True)
    knots = knots[by_distance[nearest]]
    phases = seasonality.find_nearest_phase(time_axis, knots)
    without_exceptions = replace(seasonality, holidays=(), working_weekend_days=())
    is_ordinary = phases == without_exceptions.find_nearest_phase(time_axis, knots)
    order = np.flatnonzero(is_ordinary)[np.argsort(phases[is_ordinary], kind="stable")]
    return knots[order], phases[order]
