"""Initializing and running a chain, and averaging its sweeps into posterior terms."""

from dataclasses import dataclass

import numpy as np

from smoothrank.core.label_scaler import LabelScaler
from smoothrank.core.observations import Observations
from smoothrank.estimators.dynamic_factor.config import ADAPTATION, POSTERIOR, SAMPLER
from smoothrank.estimators.dynamic_factor.gibbs_sampler import ChainState, GibbsSampler
from smoothrank.estimators.dynamic_factor.likelihoods import LIKELIHOODS, Likelihood
from smoothrank.estimators.dynamic_factor.noise import NoisePosterior
from smoothrank.estimators.dynamic_factor.temporal_structure import TemporalStructure
from smoothrank.estimators.dynamic_factor.terms.base import Term, WorkingResponse
from smoothrank.estimators.dynamic_factor.terms.low_rank import N_ADDITIVE_EFFECTS, LowRankState
from smoothrank.estimators.dynamic_factor.terms.low_rank_posterior import LowRankPosterior
from smoothrank.estimators.dynamic_factor.terms.random_effect_posterior import RandomEffectPosterior
from smoothrank.utils.arrays import Array


@dataclass(frozen=True)
class FactorModelConfig:
    """The specification of one dynamic factor model.

    Attributes
    ----------
    likelihood_key
        A key of `LIKELIHOODS`.
    max_rank
        The number of factors before pruning, without the additive effects.
    n_basis_functions
        The number of Legendre polynomials in each loading; 1 for static loadings.
    high_variance_floor
        Whether the lower bound on each observation's variance is raised.
    transform_parameters
        The arguments of the likelihood's constructor, if it has any.
    """

    likelihood_key: str
    max_rank: int
    n_basis_functions: int = 1
    high_variance_floor: bool = False
    transform_parameters: tuple[float, ...] = ()


@dataclass(frozen=True)
class SamplingSchedule:
    """The length of one run of a chain.

    Attributes
    ----------
    n_burn_in_sweeps
        The number of sweeps to discard.
    n_sweeps
        The number of sweeps to average after those.
    n_draws
        The number of averaged sweeps whose draws are also retained.
    has_new_labels
        Whether most labels had no observations in the chain's previous run.
    """

    n_burn_in_sweeps: int
    n_sweeps: int
    n_draws: int
    has_new_labels: bool = False

    @property
    def retained_sweeps(self) -> Array:
        """Evenly spaced indices among the sweeps after burn-in, ending with the last."""
        return np.arange(1, self.n_draws + 1) * self.n_sweeps // self.n_draws - 1


@dataclass(frozen=True)
class ChainSummary:
    """The result of one run of a chain.

    Attributes
    ----------
    low_rank, random_effects, noise, signal_bounds, rank, seasonality_names, state
        As in `DynamicFactorPosterior`.
    monitored_slice
        A systematic sample of the observations.
    signal_variance, monitored_precision
        At those observations: the variance over sweeps of the terms' sum, and the mean precision.
    """

    low_rank: LowRankPosterior
    random_effects: tuple[RandomEffectPosterior, ...]
    noise: NoisePosterior
    signal_bounds: tuple[float, float]
    rank: int
    seasonality_names: tuple[str, ...]
    state: ChainState
    monitored_slice: slice
    signal_variance: Array
    monitored_precision: Array


def fit_label_scaler(observations: Observations, likelihood: Likelihood) -> LabelScaler:
    """Fit the standardization of the values after the link. A linearized one is only centered."""
    transformed = observations.with_values(likelihood.apply_link(observations.value))
    if likelihood.is_linearized:
        center = float(np.round(transformed.value.mean(), 3))
        return LabelScaler.from_global_scale(transformed, center, 1.0)
    return LabelScaler.from_observations(transformed, likelihood.is_scale_equivariant)


def initialize_chain_state(
    observations: Observations,
    structure: TemporalStructure,
    config: FactorModelConfig,
    rng: np.random.Generator,
) -> ChainState:
    """Build a starting state with random factors and no random effects."""
    low_rank = LowRankState.initialize_randomly(
        observations.space.shape, structure, config.max_rank, config.n_basis_functions, rng
    )
    likelihood = LIKELIHOODS[config.likelihood_key](*config.transform_parameters)
    return ChainState(
        likelihood_key=config.likelihood_key,
        high_variance_floor=config.high_variance_floor,
        scaler=fit_label_scaler(observations, likelihood),
        low_rank=low_rank,
        transform_parameters=config.transform_parameters,
        max_rank=config.max_rank,
    )


def has_stale_scaler(observations: Observations, state: ChainState) -> bool:
    """Whether the scales of `state` are far from those of `observations`.

    That happens if a label with its own units appears late, or if the values grow manyfold.
    """
    cells = observations.points.take(observations.cell_starts[:-1])
    _, old_scales = state.scaler.get_center_and_scale(cells.row, cells.col)
    scaler = fit_label_scaler(observations, state.likelihood)
    _, scales = scaler.get_center_and_scale(cells.row, cells.col)
    ratios = np.maximum(scales / old_scales, old_scales / scales)
    mean_square = np.average(ratios**2, weights=np.diff(observations.cell_starts))
    return bool(mean_square > ADAPTATION.max_scale_ratio**2)


def restart_chain_state(
    observations: Observations,
    structure: TemporalStructure,
    state: ChainState,
    rng: np.random.Generator,
) -> ChainState:
    """Build a starting state with the configuration of `state`."""
    _, n_basis_functions, n_components = state.low_rank.row_loadings.shape
    config = FactorModelConfig(
        state.likelihood_key,
        max(state.max_rank, n_components - N_ADDITIVE_EFFECTS),
        n_basis_functions,
        state.high_variance_floor,
        state.transform_parameters,
    )
    return initialize_chain_state(observations, structure, config, rng)


def run_chain(
    observations: Observations,
    structure: TemporalStructure,
    state: ChainState,
    schedule: SamplingSchedule,
    rng: np.random.Generator,
) -> ChainSummary:
    """Run the Gibbs sampler from `state`, and average the sweeps after burn-in."""
    sampler = GibbsSampler(observations, structure, state, rng, schedule.has_new_labels)
    for _ in range(schedule.n_burn_in_sweeps):
        sampler.run_sweep(is_burn_in=True)
    accumulator = PosteriorAccumulator(sampler)
    retained_sweeps = schedule.retained_sweeps.tolist()
    for sweep in range(schedule.n_sweeps):
        sampler.run_sweep(is_burn_in=False)
        accumulator.accumulate_sweep(is_retained=sweep in retained_sweeps)
    return accumulator.summarize_chain()


class PosteriorAccumulator:
    """Accumulates a sampler's sweeps: each term's draws, the noise and the working response."""

    def __init__(self, sampler: GibbsSampler) -> None:
        n_observations = len(sampler.observations)
        self.sampler = sampler
        self.n_sweeps = 0
        self.weighted_response_sum = np.zeros(n_observations)
        self.precision_sum = np.zeros(n_observations)
        self.monitored_slice = slice(None, None, n_observations // SAMPLER.max_sample_size + 1)
        self.monitored_signals: list[Array] = []

    def accumulate_sweep(self, is_retained: bool) -> None:
        """Add the sampler's current draw. If `is_retained`, terms may also store it."""
        self.n_sweeps += 1
        for term in self.sampler.terms:
            term.accumulate_draw(is_retained)
        self.sampler.noise.accumulate_draw()
        working_response = self.sampler.working_response
        self.weighted_response_sum += working_response.precision * working_response.response
        self.precision_sum += working_response.precision
        monitored = self.monitored_slice
        self.monitored_signals.append(
            working_response.response[monitored] - working_response.residual[monitored]
        )

    def summarize_chain(self) -> ChainSummary:
        """Build the posterior terms. This overwrites the sampler's draws, and so ends its run."""
        sampler = self.sampler
        state = sampler.get_state()
        response = self.weighted_response_sum / self.precision_sum
        precision = self.precision_sum / self.n_sweeps
        working_response = WorkingResponse(response, response.copy(), precision)
        for term in sampler.terms:
            term.average_draws(self.n_sweeps, working_response)
        low_rank = sampler.low_rank.finalize_posterior(working_response)
        # The cell effect is last, so that it absorbs the residual that averaging leaves.
        random_effects = tuple(
            term.finalize_posterior(working_response)
            for term in sorted(
                sampler.random_effects, key=lambda term: term.has_node_per_observation
            )
        )
        return ChainSummary(
            low_rank=low_rank,
            random_effects=random_effects,
            noise=sampler.noise.build_posterior(self.n_sweeps),
            signal_bounds=self._compute_signal_bounds(response - working_response.residual),
            rank=sampler.low_rank.estimate_rank(float(precision.sum())),
            seasonality_names=self._list_significant_seasonalities(precision),
            state=state,
            monitored_slice=self.monitored_slice,
            signal_variance=np.var(self.monitored_signals, axis=0),
            monitored_precision=precision[self.monitored_slice],
        )

    def _compute_signal_bounds(self, fitted_signal: Array) -> tuple[float, float]:
        lower, upper = float(fitted_signal.min()), float(fitted_signal.max())
        if self.sampler.likelihood.is_scale_equivariant:
            margin = (upper - lower) * POSTERIOR.linear_signal_margin
        else:
            margin = (upper - lower) * POSTERIOR.exponential_signal_margin
        return lower - margin, upper + margin

    def _list_significant_seasonalities(self, precision: Array) -> tuple[str, ...]:
        terms: list[Term] = [*self.sampler.random_effects, self.sampler.low_rank]
        names = []
        for seasonality in self.sampler.temporal_structure.seasonalities:
            variance = sum(term.compute_seasonal_variance(seasonality) for term in terms)
            if variance * np.median(precision) > POSTERIOR.min_seasonal_variance_ratio:
                names.append(seasonality.name)
        return tuple(names)
