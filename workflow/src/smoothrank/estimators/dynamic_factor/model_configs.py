"""The choice of factor model configuration for a table, and of its temporal structure."""

from dataclasses import replace

import numpy as np

from smoothrank.core.axis_metadata import AxisMetadata
from smoothrank.core.observations import Observations
from smoothrank.core.time_axis import TimeGrid
from smoothrank.estimators.compute_budget import ComputeBudget
from smoothrank.estimators.dynamic_factor.inference import FactorModelConfig, fit_label_scaler
from smoothrank.estimators.dynamic_factor.likelihoods import (
    LIKELIHOODS,
)
from smoothrank.estimators.dynamic_factor.temporal_structure import TemporalStructure
from smoothrank.estimators.seasonality.detection import detect_seasonalities
from smoothrank.estimators.subsampling import subsample_observations
from smoothrank.preprocessing.value_types import select_likelihoods

_MAX_SEASONALITY_OBSERVATIONS = 1_000_000


def infer_temporal_structure(
    observations: Observations, axis_metadata: AxisMetadata, time_grid: TimeGrid, value_type: str
) -> TemporalStructure:
    """Detect the table's seasonalities, and choose its knots.

    Parameters
    ----------
    observations
        The whole table. Seasonalities are detected on a fixed subsample of a large one.
    axis_metadata, time_grid
        The table's axes and distinct times.
    value_type
        Selects the link on whose scale seasonalities are detected.

    Returns
    -------
    TemporalStructure
        The structure that all of the table's chains share.
    """
    likelihood_key = select_likelihoods(value_type, observations)[1]
    likelihood = LIKELIHOODS[likelihood_key]()
    sample = subsample_observations(
        observations, _MAX_SEASONALITY_OBSERVATIONS, np.random.default_rng(0)
    )
    transformed = sample.with_values(likelihood.apply_link(sample.value))
    scaler = fit_label_scaler(sample, likelihood)
    standardized = transformed.with_values(scaler.standardize_values(transformed))
    seasonalities = detect_seasonalities(standardized, time_grid, axis_metadata.time_axis)
    budget = ComputeBudget.from_observations(observations)
    max_knots = budget.compute_max_knots(time_grid.is_regular)
    return TemporalStructure.from_time_grid(axis_metadata, time_grid, seasonalities, max_knots)


def list_factor_model_configs(
    observations: Observations, structure: TemporalStructure, value_type: str
) -> dict[str, FactorModelConfig]:
    """List a model with static loadings and, if the data support them, one with time-varying ones.

    The keys seed random streams and are stored in model files, so they never change.
    """
    budget = ComputeBudget.from_observations(observations)
    primary, secondary = select_likelihoods(value_type, observations)
    varying_rank, static_rank = budget.max_ranks
    has_single_axis = min(observations.space.shape) == 1
    config = FactorModelConfig(
        secondary if has_single_axis else primary,
        static_rank,
        high_variance_floor=has_single_axis and budget.has_short_series,
    )
    configs = {"static factors": config}
    if len(structure.knots) > 1 and budget.n_basis_functions > 1:
        configs["varying factors"] = replace(
            config, max_rank=varying_rank, n_basis_functions=budget.n_basis_functions
        )
    return configs
