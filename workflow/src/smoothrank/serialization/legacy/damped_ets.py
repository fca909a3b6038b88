"""The predictions of the ETS states in earlier files: a level, damped trends and a season."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from smoothrank.core.baselines import AdditiveEffects
from smoothrank.core.predictor import PredictiveMoments, Predictor
from smoothrank.core.query_points import QueryPoints
from smoothrank.core.seasonality import Seasonality
from smoothrank.core.time_axis import TimeAxis
from smoothrank.estimators.dynamic_factor.likelihoods import LIKELIHOODS
from smoothrank.serialization.legacy.calendar_regressors import (
    apply_calendar_effects,
    build_calendar_regressors,
)
from smoothrank.utils.arrays import Array

DAMPING_FACTORS = np.array([0.9, 0.98])
# The columns of a state array: the level, the one-step error variance, the mean α and β, one slope
# per damping factor, and one seasonal effect per phase.
LEVEL_INDEX, VARIANCE_INDEX, ALPHA_INDEX, BETA_INDEX, FIRST_SLOPE_INDEX = range(5)
FIRST_SEASONAL_INDEX = FIRST_SLOPE_INDEX + len(DAMPING_FACTORS)
# The trend and the variance are constant beyond this many steps.
_MAX_HORIZON = 500
_LINEAR_SCALE_WEIGHT = 0.5
# The columns of a state that multiply the functions of `_build_trend_basis`.
_TREND_INDICES = [LEVEL_INDEX, *range(FIRST_SLOPE_INDEX, FIRST_SEASONAL_INDEX)]


@dataclass(frozen=True)
class DampedETS(Predictor):
    """The final ETS state of each observed cell.

    Attributes
    ----------
    likelihood
        The key of the likelihood whose link function gives the scale of `states`.
    time_axis, seasonality
        Determine the phase of a time.
    last_time, time_step
        The time of the states, and the length of one step, in normalized time.
    cell_ids : (n_cells,)
        The sorted ids of the cells that have a state.
    states : (n_cells, FIRST_SEASONAL_INDEX + n_phases)
        With the columns that this module defines.
    fallback
        Predicts the other cells.
    linear_scale_states : (n_cells, FIRST_SEASONAL_INDEX)
        For a nonlinear link, the states of a trend in the values' units. It is averaged in, because
        a trend on the link's scale compounds, which large cells seldom sustain.
    calendar_effects : (n_cells, N_CALENDAR_REGRESSORS)
        For monthly series only.
    """

    can_forecast: ClassVar[bool] = True
    can_fit_subsets: ClassVar[bool] = False

    likelihood: str
    time_axis: TimeAxis
    seasonality: Seasonality | None
    last_time: float
    time_step: float
    cell_ids: Array
    states: Array
    fallback: AdditiveEffects
    linear_scale_states: Array | None = None
    calendar_effects: Array | None = None

    def predict_mean(self, time: Array, row: Array, col: Array) -> Array:
        return self.predict(QueryPoints(time, row, col)).mean

    def predict(self, points: QueryPoints) -> PredictiveMoments:
        likelihood = LIKELIHOODS[self.likelihood]()
        indices, has_state = self.space.find_cells(self.cell_ids, points.row, points.col)
        states = self.states[indices, :FIRST_SEASONAL_INDEX]
        horizon = np.clip((points.time - self.last_time) / self.time_step, 0, _MAX_HORIZON)
        seasonal = self._interpolate_seasonal_effects(indices, points.time)
        signal = _extrapolate_trend(states, horizon) + seasonal
        noise_variance = states[:, VARIANCE_INDEX]
        zeros = np.zeros(len(indices))

        mean, _, _ = likelihood.compute_response_moments(signal, zeros, noise_variance)
        if self.linear_scale_states is not None:
            linear_trend = _extrapolate_trend(self.linear_scale_states[indices], horizon)
            linear_signal = likelihood.apply_link(np.maximum(linear_trend, 1e-300)) + seasonal
            linear_mean, _, _ = likelihood.compute_response_moments(linear_signal, zeros, zeros)
            mean += _LINEAR_SCALE_WEIGHT * (linear_mean - mean)
        if self.seasonality and self.calendar_effects is not None:
            regressors = build_calendar_regressors(self.time_axis, self.seasonality, points.time)
            mean = apply_calendar_effects(
                mean, self.calendar_effects[indices], regressors, self._is_multiplicative
            )
        fallback = self.fallback.predict_mean(np.minimum(points.time, 1), points.row, points.col)

        _, signal_variance, noise_variance = likelihood.compute_response_moments(
            signal, _compute_state_variance(states, horizon), noise_variance
        )
        return PredictiveMoments(
            np.where(has_state, mean, fallback), signal_variance, noise_variance
        )

    @property
    def _is_multiplicative(self) -> bool:
        return self.likelihood != "gaussian"

    def _interpolate_seasonal_effects(self, indices: Array, time: Array) -> Array:
        if not self.seasonality:
            return np.zeros(len(indices))
        before, after, fraction = self.seasonality.find_adjacent_phases(self.time_axis, time)
        effects = self.states[:, FIRST_SEASONAL_INDEX:]
        return (1 - fraction) * effects[indices, before] + fraction * effects[indices, after]


def _extrapolate_trend(states: Array, horizon: Array) -> Array:
    return np.sum(states[:, _TREND_INDICES] * _build_trend_basis(horizon), axis=1)


def _compute_state_variance(states: Array, horizon: Array) -> Array:
    """Compute the variance that the innovations before `horizon` add to a forecast.

    The innovation j steps earlier adds α² (1 + β φⱼ)² σ², with φⱼ = φ + … + φʲ at the mean damping.
    """
    lags = np.arange(_MAX_HORIZON + 1)
    damped_sums = _sum_damping_powers(DAMPING_FACTORS.mean(), lags)
    linear_term = np.interp(horizon - 1, lags, np.cumsum(damped_sums))
    quadratic_term = np.interp(horizon - 1, lags, np.cumsum(damped_sums**2))
    beta = states[:, BETA_INDEX]
    multiple = np.maximum(horizon - 1, 0) + 2 * beta * linear_term + beta**2 * quadratic_term
    return states[:, ALPHA_INDEX] ** 2 * multiple * states[:, VARIANCE_INDEX]


def _build_trend_basis(horizon: Array) -> Array:
    """Evaluate a constant and each damped trend, as an array (n_horizons, 1 + n_dampings)."""
    trends = _sum_damping_powers(DAMPING_FACTORS, horizon[:, None])
    return np.column_stack([np.ones(len(horizon)), trends])


def _sum_damping_powers(damping: Array | float, horizon: Array) -> Array:
    """Compute φ + φ² + … + φʰ, for fractional h too."""
    return damping * (1 - damping**horizon) / (1 - damping)
