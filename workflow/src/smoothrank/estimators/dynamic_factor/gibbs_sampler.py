"""The Gibbs sampler, with the adaptation that selects its factors and random effects."""

from dataclasses import dataclass, field

import numpy as np

from smoothrank.core.label_scaler import LabelScaler
from smoothrank.core.observations import Observations
from smoothrank.core.time_axis import TIME_TOLERANCE
from smoothrank.estimators.dynamic_factor.config import ADAPTATION, SAMPLER
from smoothrank.estimators.dynamic_factor.likelihoods import LIKELIHOODS, Likelihood
from smoothrank.estimators.dynamic_factor.noise import NoiseSampler, NoiseState
from smoothrank.estimators.dynamic_factor.temporal_structure import (
    TemporalStructure,
)
from smoothrank.estimators.dynamic_factor.terms.base import Term, WorkingResponse
from smoothrank.estimators.dynamic_factor.terms.candidate_terms import (
    list_candidate_groupings,
    select_initial_groupings,
)
from smoothrank.estimators.dynamic_factor.terms.low_rank import LowRankState, LowRankTerm
from smoothrank.estimators.dynamic_factor.terms.random_effect import (
    RandomEffectState,
    RandomEffectTerm,
)
from smoothrank.estimators.dynamic_factor.terms.spectral_initialization import (
    find_residual_components,
    has_many_labels,
)
from smoothrank.utils.arrays import Array

# Leaves an observation no weight, without a division by 0.
_NEGLIGIBLE_PRECISION_FACTOR = 1e-9
# The row of `LabelScaler.row_parameters` that holds the centers.
_SCALER_CENTER_INDEX = 1


@dataclass(frozen=True)
class ChainState:
    """The state of a chain, from which it can be warm-started on observations of the same table.

    Attributes
    ----------
    likelihood_key, transform_parameters, high_variance_floor, max_rank
        As in `FactorModelConfig`. Older files lack `max_rank`.
    scaler
        Standardizes the values after the likelihood's link.
    low_rank, noise
        The last draws.
    random_effects
        The state of each selected random effect, by `Grouping.key`.
    iteration
        The number of sweeps so far.
    """

    likelihood_key: str
    high_variance_floor: bool
    scaler: LabelScaler
    low_rank: LowRankState
    noise: NoiseState = field(default_factory=NoiseState)
    random_effects: dict[str, RandomEffectState] = field(default_factory=dict)
    iteration: int = 0
    transform_parameters: tuple[float, ...] = ()
    max_rank: int = 0

    @property
    def likelihood(self) -> Likelihood:
        return LIKELIHOODS[self.likelihood_key](*self.transform_parameters)

    def mask_new_times(self, time: Array) -> Array:
        """Mask the times outside the range that the chain has observed."""
        basis = self.low_rank.loading_basis
        return (time < basis.start_time - TIME_TOLERANCE) | (time > basis.end_time + TIME_TOLERANCE)


class GibbsSampler:
    """One Markov chain of the dynamic factor model.

    Parameters
    ----------
    observations
        The training observations, in their original units.
    structure
        The table's knots and seasonalities.
    state
        An initial state, or that of an earlier run on observations of the same table.
    rng
        The source of all draws.
    has_new_labels
        Whether most labels had no observations in the earlier run. If so, the loadings are drawn
        before anything else.
    """

    def __init__(
        self,
        observations: Observations,
        structure: TemporalStructure,
        state: ChainState,
        rng: np.random.Generator,
        has_new_labels: bool = False,
    ) -> None:
        self.observations = observations
        self.temporal_structure = structure
        self.rng = rng
        self.likelihood = state.likelihood
        self.transform_parameters = state.transform_parameters
        self.max_rank = state.max_rank
        self.scaler = state.scaler
        self.high_variance_floor = state.high_variance_floor
        self.iteration = self.first_iteration = state.iteration
        self.low_rank = LowRankTerm(observations, structure, state.low_rank)
        self.noise = NoiseSampler(observations, structure, state.noise)
        self.candidate_groupings = list_candidate_groupings(observations, structure)
        self.random_effects = [
            RandomEffectTerm(grouping, observations, structure, state.random_effects[grouping.key])
            for grouping in self.candidate_groupings
            if grouping.key in state.random_effects
        ]

        response = self._standardize_values()
        # Each observation's variance under a linearized likelihood; otherwise empty.
        self.likelihood_variance = np.empty(0)
        if self.likelihood.is_linearized:
            response, self.likelihood_variance = self._linearize_likelihood(response)
        precision = self.noise.compute_precision(self.likelihood_variance)
        self.working_response = WorkingResponse(response, response.copy(), precision)
        self.low_rank.update_residuals(self.working_response)
        if has_new_labels:
            self.low_rank.draw_loadings(self.working_response, None, 0.0, rng)
        self.has_new_times = False
        if self.iteration:
            is_new = state.mask_new_times(observations.time)
            self.has_new_times = bool(is_new.any())
            self._draw_missing_state(is_new)

    @property
    def terms(self) -> list[Term]:
        """The terms of the signal."""
        return [self.low_rank, *self.random_effects]

    @property
    def cell_effect(self) -> RandomEffectTerm | None:
        """The random effect with one non-seasonal series per cell, if it is selected."""
        return next((term for term in self.random_effects if term.has_node_per_observation), None)

    def get_state(self) -> ChainState:
        return ChainState(
            likelihood_key=self.likelihood.key,
            high_variance_floor=self.high_variance_floor,
            scaler=self.scaler,
            low_rank=self.low_rank.get_state(),
            noise=self.noise.get_state(),
            random_effects={term.grouping.key: term.get_state() for term in self.random_effects},
            iteration=self.iteration,
            transform_parameters=self.transform_parameters,
            max_rank=self.max_rank,
        )

    def run_sweep(self, is_burn_in: bool) -> None:
        """Draw the hyperparameters, loadings, terms and noise once, and adapt if it is due.

        The burn-in of a warm start with new times resembles adaptation: every sweep updates the
        hyperparameters, and fits seasonality first.
        """
        is_readapting = is_burn_in and self.has_new_times
        iteration = self.iteration
        working_response = self.working_response
        is_warm = iteration >= ADAPTATION.n_warmup_sweeps
        if self.likelihood.is_linearized and is_warm:
            self._update_linearization(self._signal)
        self._update_precision()
        selections = range(
            ADAPTATION.selection_interval, ADAPTATION.n_sweeps, ADAPTATION.selection_interval
        )
        if iteration in selections:
            is_last = iteration == selections[-1]
            self._select_factors(is_last)
            self._select_random_effects(iteration == selections[0], is_last)

        is_update_due = (iteration - self.first_iteration) % SAMPLER.update_interval == 0
        updates_hyperparameters = is_update_due or iteration < ADAPTATION.n_sweeps or is_readapting
        for effect in self.random_effects:
            if updates_hyperparameters:
                effect.update_hyperparameters(working_response, self.rng)
            if is_update_due:
                effect.update_variance_multipliers(working_response, self.rng)
        # The temporal factors' hyperparameters are updated within their conditional draw.
        self.low_rank.updates_hyperparameters = updates_hyperparameters
        self.low_rank.fits_seasonality_first = iteration < selections[-1] or is_readapting

        overrelaxation = SAMPLER.overrelaxation * is_warm
        cell_effect = self.cell_effect
        self.low_rank.draw_loadings(working_response, cell_effect, overrelaxation, self.rng)
        for term in self.terms:
            if term is not cell_effect:
                term.draw_conditional(working_response, overrelaxation, self.rng)

        self.noise.update_variances(
            working_response, self.likelihood_variance, is_warm and is_update_due, self.rng
        )
        self.iteration += 1

    def _draw_missing_state(self, is_new: Array) -> None:
        """Draw what a stored state lacks: the random effects, and the factors at new times.

        The factors are fitted to the observations that are `is_new` first, because a random effect
        would keep whatever it absorbed there.
        """
        working_response = self.working_response
        if self.likelihood.is_linearized:
            # At old times, the fit is a far better expansion point than a small count's own link.
            self._update_linearization(np.where(is_new, self._standardize_values(), self._signal))
        precision = self.noise.compute_precision(self.likelihood_variance)
        old_precision = np.where(is_new, _NEGLIGIBLE_PRECISION_FACTOR * precision, precision)
        for term in self.random_effects:
            # The effects that are drawn later count as noise, or this one would absorb them.
            later_variance = 0.0
            if term is not self.random_effects[-1]:
                mean_square = np.average(working_response.residual**2, weights=old_precision)
                later_variance = max(mean_square - len(precision) / precision.sum(), 0)
            working_response.precision = old_precision / (1 + later_variance * precision)
            term.draw_conditional(working_response, 0.0, self.rng)
        working_response.precision = precision

        self.low_rank.updates_hyperparameters = False
        self.low_rank.fits_seasonality_first = False
        self.low_rank.draw_conditional(working_response, 0.0, self.rng)
        for term in self.random_effects:
            term.draw_conditional(working_response, 0.0, self.rng)

    @property
    def _signal(self) -> Array:
        return self.working_response.response - self.working_response.residual

    def _standardize_values(self) -> Array:
        """Apply the link and the scaler to the observed values."""
        values = self.likelihood.apply_link(self.observations.value)
        return self.scaler.standardize_values(self.observations.with_values(values))

    def _update_linearization(self, expansion_point: Array) -> None:
        """Linearize the likelihood at the centered `expansion_point`, and update the residuals."""
        signal = self._signal
        response, self.likelihood_variance = self._linearize_likelihood(expansion_point)
        self.working_response.response = response
        self.working_response.residual = response - signal

    def _linearize_likelihood(self, signal: Array) -> tuple[Array, Array]:
        """Compute the centered working response at the centered `signal`, and its variance."""
        # A linearized likelihood has one center for all labels, and a scale of 1.
        center = self.scaler.row_parameters[_SCALER_CENTER_INDEX, 0]
        response, variance = self.likelihood.compute_working_response(
            self.observations.value, center + signal
        )
        return response - center, variance

    def _update_precision(self) -> None:
        """Set the working precision from the noise and the likelihood, with the variance floor."""
        precision = self.noise.compute_precision(self.likelihood_variance)
        floor = SAMPLER.high_variance_floor if self.high_variance_floor else SAMPLER.variance_floor
        residual = self.working_response.residual
        if self.likelihood.is_linearized:
            weights = 1 / self.likelihood_variance
            min_variance = floor * (weights @ residual**2) / weights.sum()
        else:
            min_variance = floor * (residual @ residual) / len(residual)
        if min_variance:
            np.minimum(precision, 1 / min_variance, out=precision)
        self.working_response.precision = precision

    def _select_factors(self, is_last: bool) -> None:
        """Drop the inactive factors if `is_last`, else try to restart them from the residuals."""
        snr = self.low_rank.compute_factor_snr()
        is_active = snr > ADAPTATION.min_factor_snr
        if is_last:
            self.low_rank.select_factors(np.flatnonzero(is_active), self.working_response)
            return
        n_inactive = int(np.count_nonzero(~is_active))
        if not (n_inactive and has_many_labels(self.observations)):
            return
        knots = self.temporal_structure.knots
        components = find_residual_components(
            self.observations, self.working_response, knots, n_inactive, self.rng
        )
        inactive_factors = np.argsort(snr)[:n_inactive]
        self.low_rank.reinitialize_factors(inactive_factors, components, self.working_response)

    def _select_random_effects(self, is_first: bool, is_last: bool) -> None:
        """Select random effects stepwise, by their marginal likelihood given the other terms.

        Until the first selection there are none, since they would absorb what factors can explain.
        """
        working_response = self.working_response
        existing_terms = {term.grouping: term for term in self.random_effects}
        forced_groupings = select_initial_groupings(self.candidate_groupings) if is_first else []
        self.random_effects = []
        for grouping in self.candidate_groupings:
            if grouping in existing_terms:
                term = existing_terms[grouping]
            elif not is_last:
                term = RandomEffectTerm(grouping, self.observations, self.temporal_structure)
                term.initialize_hyperparameters(working_response)
            else:
                continue
            gain = term.compute_likelihood_gain(
                working_response, ADAPTATION.n_selection_steps, self.rng
            )
            if gain > ADAPTATION.min_log_likelihood_gain or grouping in forced_groupings:
                self.random_effects.append(term)
                term.draw_conditional(working_response, 0.0, self.rng)
            else:
                term.set_values(0 * term.values, working_response)
