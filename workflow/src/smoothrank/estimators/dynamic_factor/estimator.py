"""The dynamic factor model as an estimator."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from smoothrank.core.observations import Observations
from smoothrank.core.predictor import FitStage
from smoothrank.estimators.base import EstimatorTags, FitContext, FitResult
from smoothrank.estimators.compute_budget import ComputeBudget
from smoothrank.estimators.dynamic_factor.inference import FactorModelConfig, initialize_chain_state
from smoothrank.estimators.dynamic_factor.likelihoods import LIKELIHOODS
from smoothrank.estimators.dynamic_factor.posterior import fit_posterior, resume_chain
from smoothrank.estimators.dynamic_factor.temporal_structure import TemporalStructure


@dataclass(frozen=True)
class DynamicFactorEstimator:
    """One Gibbs chain of one model configuration. Its state is the chain's `ChainState`."""

    key: str
    config: FactorModelConfig
    temporal_structure: TemporalStructure
    budget: ComputeBudget

    @property
    def tags(self) -> EstimatorTags:
        # Polynomial loadings extrapolate poorly.
        return EstimatorTags(
            is_stochastic=True, is_factor_model=True, forecasts=self.config.n_basis_functions == 1
        )

    @property
    def label(self) -> str:
        config = self.config
        loadings = "time-varying" if config.n_basis_functions > 1 else "static"
        details = [
            f"max rank {config.max_rank}",
            f"{loadings} loadings",
            LIKELIHOODS[config.likelihood_key].label,
        ]
        return f"dynamic factor model ({', '.join(details)})"

    def fit(
        self, observations: Observations, context: FitContext, rng: np.random.Generator
    ) -> FitResult | None:
        if np.ptp(observations.value) == 0:
            return None
        state = initialize_chain_state(observations, self.temporal_structure, self.config, rng)
        posterior = fit_posterior(
            observations, self.temporal_structure, state, self.budget.screening_schedule, rng
        )
        return FitResult(posterior, posterior.state)

    def refit(
        self, observations: Observations, state: Any, stage: FitStage, rng: np.random.Generator
    ) -> FitResult:
        posterior = resume_chain(
            observations, self.temporal_structure, state, self.budget, stage, rng
        )
        return FitResult(posterior, posterior.state)
