"""Bounds, initial values and Metropolis updates for the Gaussian process hyperparameters."""

from dataclasses import dataclass

import numpy as np

from smoothrank.estimators.dynamic_factor.config import PRIOR, SAMPLER
from smoothrank.estimators.dynamic_factor.state_space.kalman import (
    FAST_OU_LENGTHSCALE,
    FAST_OU_VARIANCE,
    MATERN32_LENGTHSCALE,
    MATERN32_VARIANCE,
    SLOW_OU_LENGTHSCALE,
    SLOW_OU_VARIANCE,
    VARIANCE_INDICES,
    FilterOutput,
    LatentSeries,
    run_filter,
)
from smoothrank.utils.arrays import Array, compile_in_place_kernel

N_COVARIANCE_HYPERPARAMETERS = 6
# Model files store a seventh entry, which is 0.
N_HYPERPARAMETERS = 7

_MIN_LOG_VARIANCE = -24.0
# For each coordinate of a proposal, the number of powers of it by which its variance may move.
_N_EXPONENTS = np.array([0, 2, 0, 2, 0, 4])


@dataclass(frozen=True)
class HyperparameterSpace:
    """The admissible hyperparameters of series along time, or along a seasonality's phases.

    Attributes
    ----------
    step_size
        The typical spacing of the nodes.
    min_lengthscale_steps
        The lower bound on the fast process's lengthscale, in multiples of `step_size`.
    """

    step_size: float
    min_lengthscale_steps: float = 1.0

    @property
    def bounds(self) -> Array:
        """The lower and the upper bounds, of shape (2, N_HYPERPARAMETERS)."""
        step_size = min(self.step_size, 1.0)
        bounds = np.tile([[_MIN_LOG_VARIANCE], [PRIOR.max_log_variance]], N_HYPERPARAMETERS)
        bounds[:, SLOW_OU_LENGTHSCALE] = np.log([step_size, PRIOR.max_slow_lengthscale])
        bounds[:, FAST_OU_LENGTHSCALE] = np.log([self.min_lengthscale_steps * step_size, 1])
        bounds[:, MATERN32_LENGTHSCALE] = np.log([step_size, PRIOR.max_matern_lengthscale])
        bounds[:, N_COVARIANCE_HYPERPARAMETERS:] = 0
        return bounds

    def initialize_hyperparameters(self, variance: float) -> Array:
        """Return starting values that divide `variance` equally among the three processes.

        The slow lengthscale is the geometric mean of its bounds, and the Matérn one that of the
        step and the time range.
        """
        bounds = self.bounds
        hyperparameters = bounds.mean(axis=0)
        fast_lengthscale = PRIOR.initial_fast_lengthscale_steps * self.step_size
        hyperparameters[FAST_OU_LENGTHSCALE] = np.log(fast_lengthscale)
        hyperparameters[MATERN32_LENGTHSCALE] = np.log(self.step_size) / 2
        hyperparameters[VARIANCE_INDICES] = np.log(variance / len(VARIANCE_INDICES))
        return np.clip(hyperparameters, *bounds)


def count_metropolis_steps(n_nodes: Array | int) -> Array:
    """Count the steps of one update on `n_nodes` nodes. Few nodes can afford more."""
    return np.ceil(np.sqrt(SAMPLER.single_step_node_count / n_nodes)).astype(np.int64)


def draw_proposals(n_steps: int, rng: np.random.Generator) -> Array:
    """Draw coordinate-wise random-walk steps, as (n_steps, N_HYPERPARAMETERS + 1).

    A row holds the increments, and then the log of a uniform draw for the acceptance test.
    """
    n_free = N_COVARIANCE_HYPERPARAMETERS
    steps = np.arange(n_steps)
    indices = (steps + int(rng.random() * n_free)) % n_free
    exponent_draws, acceptance_draws = rng.random((2, n_steps))
    increments = SAMPLER.proposal_scale * rng.standard_cauchy(n_steps)
    proposals = np.zeros((n_steps, N_HYPERPARAMETERS + 1))
    proposals[steps, indices] = increments
    # The data identify variance / lengthscale best (for Matérn 3/2, over its cube). So the
    # variance, which precedes its lengthscale, moves with a random power of it.
    proposals[steps, indices - 1] += increments * np.floor(exponent_draws * _N_EXPONENTS[indices])
    proposals[:, -1] = np.log1p(-acceptance_draws)
    return proposals


def update_hyperparameters(
    hyperparameters: Array,
    bounds: Array,
    series: LatentSeries,
    rng: np.random.Generator,
    n_steps: int | None = None,
) -> float:
    """Run Metropolis steps in place, and return the last deviance of `series`.

    By default, `n_steps` is from `count_metropolis_steps`.
    """
    if n_steps is None:
        n_steps = int(count_metropolis_steps(len(series.targets)))
    # Only the deviances are read, so the accepted and the proposed filter can share an output.
    output = FilterOutput.allocate(len(series.spacings), len(series.targets))
    deviance, _ = run_metropolis_steps(
        hyperparameters,
        bounds,
        series,
        draw_proposals(n_steps, rng),
        PRIOR.log_variance_rate,
        (np.empty(N_HYPERPARAMETERS), output, output),
    )
    return deviance


@compile_in_place_kernel
def run_metropolis_steps(
    hyperparameters: Array,
    bounds: Array,
    series: LatentSeries,
    proposals: Array,
    prior_rate: float,
    workspace: tuple[Array, FilterOutput, FilterOutput],
) -> tuple[float, int]:
    """Update `hyperparameters` in place, with the series integrated out.

    Parameters
    ----------
    bounds : (2, N_HYPERPARAMETERS)
    proposals
        From `draw_proposals`.
    prior_rate
        The rate of the Laplace prior on each log variance.
    workspace
        For one proposal, and for the accepted and the proposed filter, which alternate.

    Returns
    -------
    deviance, output_index
        The last accepted deviance, and which of the two filter outputs belongs to it.
    """
    proposal, outputs = workspace[0], (workspace[1], workspace[2])
    deviance = np.inf
    output_index = 0
    # Step −1 evaluates the current values.
    for step in range(-1, len(proposals)):
        log_ratio = -proposals[step, N_HYPERPARAMETERS] if step >= 0 else np.inf
        is_within_bounds = True
        for k in range(N_COVARIANCE_HYPERPARAMETERS):
            current = value = hyperparameters[k]
            if step >= 0:
                value += proposals[step, k]
                is_within_bounds &= (bounds[0, k] <= value) & (value <= bounds[1, k])
            proposal[k] = value
            if (k == SLOW_OU_VARIANCE) | (k == FAST_OU_VARIANCE) | (k == MATERN32_VARIANCE):
                log_ratio += prior_rate * (abs(current) - abs(value))
        if not is_within_bounds:
            continue
        proposed_deviance = run_filter(series, proposal, outputs[1 - output_index])
        if (step < 0) | (2 * log_ratio > proposed_deviance - deviance):
            deviance = proposed_deviance
            output_index = 1 - output_index
            for k in range(N_COVARIANCE_HYPERPARAMETERS):
                hyperparameters[k] = proposal[k]
    return deviance, output_index
