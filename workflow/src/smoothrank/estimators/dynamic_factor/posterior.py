"""The fitted dynamic factor model as a `Predictor`."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from smoothrank.core.axis_metadata import AxisMetadata
from smoothrank.core.observations import Observations
from smoothrank.core.predictor import FactorSummary, FitStage, PredictiveMoments, Predictor
from smoothrank.core.query_points import QueryPoints
from smoothrank.core.remapping import IndexRemapping
from smoothrank.estimators.compute_budget import ComputeBudget
from smoothrank.estimators.dynamic_factor.config import ADAPTATION
from smoothrank.estimators.dynamic_factor.gibbs_sampler import ChainState
from smoothrank.estimators.dynamic_factor.inference import (
    SamplingSchedule,
    has_stale_scaler,
    restart_chain_state,
    run_chain,
)
from smoothrank.estimators.dynamic_factor.likelihoods import Likelihood, LogNormal, ResponseMoments
from smoothrank.estimators.dynamic_factor.noise import NoisePosterior
from smoothrank.estimators.dynamic_factor.remapping import (
    remap_chain_state,
    remap_temporal_structure,
)
from smoothrank.estimators.dynamic_factor.temporal_structure import TemporalStructure
from smoothrank.estimators.dynamic_factor.terms.base import TermMoments, TermPosterior
from smoothrank.estimators.dynamic_factor.terms.low_rank import N_ADDITIVE_EFFECTS
from smoothrank.estimators.dynamic_factor.terms.low_rank_posterior import LowRankPosterior
from smoothrank.estimators.dynamic_factor.terms.random_effect_posterior import RandomEffectPosterior
from smoothrank.utils.arrays import Array

_FINITE_DIFFERENCE_STEP = 1e-3


@dataclass(frozen=True)
class DynamicFactorPosterior(Predictor):
    """The posterior of one chain. The standardized signal is the sum of its `terms`.

    Attributes
    ----------
    temporal_structure
        The table's knots and seasonalities.
    low_rank, random_effects, noise
        The posteriors of the terms and of the noise variance.
    signal_bounds
        The standardized signal is clipped to these.
    joint_variance_ratio
        The variance of the terms' sum over the sum of their variances, at the observations. It is
        below 1 where terms are confounded.
    rank
        The number of statistically significant directions, without the additive effects.
    seasonality_names
        The seasonalities that explain a notable variance.
    state
        The chain's last state.
    """

    can_forecast: ClassVar[bool] = True
    can_draw_samples: ClassVar[bool] = True
    has_posterior_variance: ClassVar[bool] = True

    temporal_structure: TemporalStructure
    low_rank: LowRankPosterior
    random_effects: tuple[RandomEffectPosterior, ...]
    noise: NoisePosterior
    signal_bounds: tuple[float, float]
    joint_variance_ratio: float
    rank: int
    seasonality_names: tuple[str, ...]
    state: ChainState

    @property
    def terms(self) -> tuple[TermPosterior, ...]:
        return (self.low_rank, *self.random_effects)

    @property
    def axis_metadata(self) -> AxisMetadata:
        return self.temporal_structure.axis_metadata

    @property
    def likelihood(self) -> Likelihood:
        return self.state.likelihood

    @property
    def factor_summary(self) -> FactorSummary:
        active_fraction = min((N_ADDITIVE_EFFECTS + self.rank) / self.low_rank.n_components, 1)
        return FactorSummary(
            self.likelihood.label, self.rank, self.seasonality_names, active_fraction
        )

    def predict_mean(self, time: Array, row: Array, col: Array) -> Array:
        points = self._to_canonical_points(QueryPoints(time, row, col))
        if self.likelihood.has_identity_link:
            center, scale = self.state.scaler.get_center_and_scale(points.row, points.col)
            return center + scale * self.sum_term_moments(points, with_variance=False).mean
        return self._compute_response_moments(points, self.sum_term_moments(points)).mean

    def predict(self, points: QueryPoints) -> PredictiveMoments:
        points = self._to_canonical_points(points)
        moments = self._compute_response_moments(points, self.sum_term_moments(points))
        return PredictiveMoments(*moments)

    def draw_samples(self, points: QueryPoints, n_samples: int, rng: np.random.Generator) -> Array:
        points = self._to_canonical_points(points)
        samples = np.zeros((n_samples, len(points.time)))
        for term in self.terms:
            samples += term.draw_samples(self.axis_metadata, points, n_samples, rng)
        noise_variance = self.noise.predict_variance(
            self.axis_metadata.time_axis, points, samples.mean(axis=0)
        )
        center, scale = self.state.scaler.get_center_and_scale(points.row, points.col)
        signal = center + scale * np.clip(samples, *self.signal_bounds)
        return self.likelihood.compute_response_moments(
            signal, np.zeros(1), scale**2 * noise_variance
        ).mean

    def has_support(self, time: Array, index: Array, axis: int) -> Array:
        return np.ones(len(index), bool)

    def can_warm_start(self, observations: Observations) -> bool:
        if self.state.likelihood_key == LogNormal.key and observations.value.min() <= 0:
            return False
        # If labels have individual scales, that of a new label is unknown.
        scaler = self.state.scaler
        has_label_scales = (
            np.ptp(scaler.row_parameters, axis=1).any()
            or np.ptp(scaler.col_parameters, axis=1).any()
        )
        return observations.space == self.space or not has_label_scales

    def remap_indices(self, remapping: IndexRemapping, observations: Observations) -> Predictor:
        return replace(
            self,
            temporal_structure=remap_temporal_structure(
                self.temporal_structure, remapping, observations
            ),
            state=remap_chain_state(self.state, self.low_rank, self.random_effects, remapping),
        )

    def warm_start(
        self, observations: Observations, stage: FitStage, rng: np.random.Generator
    ) -> Predictor:
        budget = ComputeBudget.from_observations(observations)
        return resume_chain(observations, self.temporal_structure, self.state, budget, stage, rng)

    def sum_term_moments(self, points: QueryPoints, with_variance: bool = True) -> TermMoments:
        """Sum the terms' moments at canonical `points`; the variance is valid `with_variance`."""
        mean, variance = np.zeros((2, len(points.time)))
        for term in self.terms:
            moments = term.compute_moments(self.axis_metadata, points, with_variance)
            mean += moments.mean
            variance += moments.variance
        return TermMoments(np.clip(mean, *self.signal_bounds), variance)

    def compute_mean_derivative(self, points: QueryPoints) -> Array:
        """Differentiate the predictive mean with respect to the standardized signal."""
        signal = self.sum_term_moments(points)
        shifted_signal = signal._replace(mean=signal.mean + _FINITE_DIFFERENCE_STEP)
        mean = self._compute_response_moments(points, signal).mean
        shifted_mean = self._compute_response_moments(points, shifted_signal).mean
        return (shifted_mean - mean) / _FINITE_DIFFERENCE_STEP

    def _to_canonical_points(self, points: QueryPoints) -> QueryPoints:
        return QueryPoints(points.time, *self.space.to_canonical_indices(points.row, points.col))

    def _compute_signal_variance(
        self, points: QueryPoints, summed_variance: Array, noise_variance: Array
    ) -> Array:
        """Subtract the negative covariance of confounded terms, which the noise bounds."""
        overlap = np.minimum(summed_variance, noise_variance)
        return summed_variance - (1 - self.joint_variance_ratio) * overlap

    def _compute_response_moments(
        self, points: QueryPoints, signal: TermMoments
    ) -> ResponseMoments:
        """Add the noise to the standardized `signal`, and convert to the values' units."""
        noise_variance = self.noise.predict_variance(
            self.axis_metadata.time_axis, points, signal.mean
        )
        variance = self._compute_signal_variance(points, signal.variance, noise_variance)
        center, scale = self.state.scaler.get_center_and_scale(points.row, points.col)
        return self.likelihood.compute_response_moments(
            center + scale * signal.mean, scale**2 * variance, scale**2 * noise_variance
        )


def fit_posterior(
    observations: Observations,
    structure: TemporalStructure,
    state: ChainState,
    schedule: SamplingSchedule,
    rng: np.random.Generator,
) -> DynamicFactorPosterior:
    """Run the Gibbs sampler from `state`, and build the posterior of its sweeps."""
    summary = run_chain(observations, structure, state, schedule, rng)
    posterior = DynamicFactorPosterior(
        observations.space,
        structure,
        summary.low_rank,
        summary.random_effects,
        summary.noise,
        summary.signal_bounds,
        joint_variance_ratio=1.0,
        rank=summary.rank,
        seasonality_names=summary.seasonality_names,
        state=summary.state,
    )
    monitored_points = observations.points.take(summary.monitored_slice)
    summed_variance = posterior.sum_term_moments(monitored_points).variance
    weights = summary.monitored_precision
    ratio = summary.signal_variance @ weights / (summed_variance @ weights + 1e-300)
    return replace(posterior, joint_variance_ratio=float(min(ratio, 1)))


def resume_chain(
    observations: Observations,
    structure: TemporalStructure,
    state: ChainState,
    budget: ComputeBudget,
    stage: FitStage,
    rng: np.random.Generator,
) -> DynamicFactorPosterior:
    """Warm-start an adapted chain, with the schedule that `budget` gives for `stage`.

    If its standardization no longer suits `observations`, the chain starts again and adapts.
    """
    low_rank = state.low_rank
    draw_size = (
        low_rank.row_loadings.size + low_rank.col_loadings.size + low_rank.temporal_factors.size
    )
    schedule = budget.build_sampling_schedule(stage, draw_size)
    if has_stale_scaler(observations, state):
        state = restart_chain_state(observations, structure, state, rng)
        schedule = replace(schedule, n_burn_in_sweeps=ADAPTATION.n_sweeps, has_new_labels=False)
    elif stage != "update":
        # Until they are fitted, observations at new times have the response's variance of 1. At the
        # old noise variance, the terms would freeze in whatever split of them they drew first. An
        # update has too few sweeps to anneal from a higher one.
        variance = state.noise.base_variance + state.mask_new_times(observations.time).mean()
        state = replace(state, noise=replace(state.noise, base_variance=float(variance)))
    return fit_posterior(observations, structure, state, schedule, rng)
