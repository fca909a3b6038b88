"""The stored types of the dynamic factor model and of dynamic multidimensional scaling."""

import numpy as np

from smoothrank.core.space import MatrixSpace
from smoothrank.estimators.dynamic_factor.gibbs_sampler import ChainState
from smoothrank.estimators.dynamic_factor.likelihoods import LIKELIHOODS
from smoothrank.estimators.dynamic_factor.noise import NoisePosterior, NoiseState
from smoothrank.estimators.dynamic_factor.posterior import DynamicFactorPosterior
from smoothrank.estimators.dynamic_factor.state_space.hyperparameters import N_HYPERPARAMETERS
from smoothrank.estimators.dynamic_factor.temporal_structure import TemporalStructure
from smoothrank.estimators.dynamic_factor.terms.grouping import GROUP_TYPES, Grouping
from smoothrank.estimators.dynamic_factor.terms.low_rank import N_ADDITIVE_EFFECTS, LowRankState
from smoothrank.estimators.dynamic_factor.terms.low_rank_posterior import (
    LegendreBasis,
    LowRankPosterior,
    QuantizedDraws,
)
from smoothrank.estimators.dynamic_factor.terms.random_effect import RandomEffectState
from smoothrank.estimators.dynamic_factor.terms.random_effect_posterior import RandomEffectPosterior
from smoothrank.estimators.dynamic_mds import DynamicMDSPosterior, DynamicMDSState
from smoothrank.serialization.array_checks import (
    require_increasing,
    require_label_arrays,
    require_range,
    require_shape,
    require_true,
    validate_object,
)
from smoothrank.serialization.legacy.factor_posterior import CorrectedFactorPosterior
from smoothrank.serialization.legacy.level_noise import SIGNAL_LEVEL_GRID, LevelNoisePosterior
from smoothrank.serialization.records import define_type

STORED_TYPES = (
    define_type(
        "factor posterior",
        DynamicFactorPosterior,
        "space temporal_structure low_rank random_effects noise signal_bounds rank "
        "joint_variance_ratio seasonality_names state",
    ),
    define_type(
        "posterior",
        CorrectedFactorPosterior,
        "space noise rank state",
        blueprint="temporal_structure",
        product="low_rank",
        series="random_effects",
        reach="signal_bounds",
        overlap="joint_variance_ratio",
        cycles="seasonality_names",
        echo="seasonal_shrinkage_weight",
        anchored="subtracts_term_covariance",
    ),
    define_type(
        "blueprint",
        TemporalStructure,
        "knots knot_step",
        geometry="axis_metadata",
        cycles="seasonalities",
        amplitude_cycles="factor_seasonalities",
    ),
    define_type(
        "product",
        LowRankPosterior,
        "knots",
        cycles="seasonalities",
        drift="loading_basis",
        left="row_loadings",
        right="col_loadings",
        amplitudes="temporal_factors",
    ),
    define_type(
        "drift", LegendreBasis, terms="n_basis_functions", first="start_time", last="end_time"
    ),
    define_type("draws", QuantizedDraws, "mean deviations", step="quantization_step"),
    define_type(
        "series",
        RandomEffectPosterior,
        "precision",
        sharing="grouping",
        parameters="hyperparameters",
        keys="series_ids",
        starts="series_starts",
        coordinate="node_coordinates",
        target="pseudo_observations",
        scales="variance_multipliers",
        row_scales="row_multipliers",
        col_scales="col_multipliers",
    ),
    define_type(
        "sharing", Grouping, who="group_by", cycle="seasonality", evolving="is_time_varying"
    ),
    define_type(
        "noise posterior",
        NoisePosterior,
        "base_variance max_variance row_multipliers col_multipliers cell_ids cell_multipliers "
        "knots knot_multipliers seasonality phase_multipliers",
    ),
    define_type(
        "noise",
        LevelNoisePosterior,
        "knots",
        variance="base_variance",
        most="max_variance",
        rows="row_multipliers",
        cols="col_multipliers",
        cells="cell_ids",
        cell_scales="cell_multipliers",
        knot_scales="knot_multipliers",
        cycle="seasonality",
        phase_scales="phase_multipliers",
        level_scales="level_multipliers",
    ),
    define_type(
        "chain state",
        ChainState,
        "noise max_rank",
        likelihood="likelihood_key",
        tempered="high_variance_floor",
        units="scaler",
        product="low_rank",
        series="random_effects",
        age="iteration",
        bend="transform_parameters",
    ),
    define_type(
        "product state",
        LowRankState,
        "knots",
        left="row_loadings",
        right="col_loadings",
        drift="loading_basis",
        values="temporal_factors",
        parameters="hyperparameters",
        centred="is_centered",
    ),
    define_type(
        "series state", RandomEffectState, parameters="hyperparameters", scales="multiplier_state"
    ),
    define_type("noise state", NoiseState, variance="base_variance", scales="multiplier_state"),
    define_type(
        "moving points",
        DynamicMDSPosterior,
        "space state",
        blueprint="temporal_structure",
        points="coordinate_draws",
    ),
    define_type(
        "points state",
        DynamicMDSState,
        "knots",
        size="distance_scale",
        paths="trajectories",
        parameters="hyperparameters",
        variance="noise_variance",
    ),
)


@validate_object.register
def _validate_temporal_structure(structure: TemporalStructure, space: MatrixSpace) -> None:
    require_increasing(structure.knots)
    require_true(structure.knot_step > 0)


@validate_object.register
def _validate_quantized_draws(draws: QuantizedDraws, space: MatrixSpace) -> None:
    require_shape(np.int8, (None,) * 4, draws.deviations)
    n_items, n_basis_functions, _, n_components = draws.deviations.shape
    require_shape(np.float32, (n_items, n_basis_functions, n_components), draws.mean)
    require_shape(np.float32, (n_basis_functions, n_components), draws.quantization_step)


@validate_object.register
def _validate_dynamic_factor_posterior(
    posterior: DynamicFactorPosterior, space: MatrixSpace
) -> None:
    low_rank = posterior.low_rank
    state = posterior.state.low_rank
    structure = posterior.temporal_structure
    require_true(
        posterior.state.likelihood_key in LIKELIHOODS and len(posterior.signal_bounds) == 2
    )
    require_true(np.isfinite(posterior.likelihood.apply_link(np.ones(1))).all())
    require_true(
        low_rank.seasonalities == structure.factor_seasonalities
        and state.loading_basis == low_rank.loading_basis
    )
    require_true(
        np.array_equal(low_rank.knots, structure.knots)
        and np.array_equal(low_rank.knots, state.knots)
    )
    n_basis_functions = low_rank.loading_basis.n_basis_functions
    *_, n_draws, n_components = low_rank.row_loadings.deviations.shape
    n_nodes = len(low_rank.knots) + sum(
        seasonality.n_phases for seasonality in low_rank.seasonalities
    )
    for draws, loadings, n_labels in zip(
        (low_rank.row_loadings, low_rank.col_loadings),
        (state.row_loadings, state.col_loadings),
        space.shape,
        strict=True,
    ):
        require_true(
            draws.deviations.shape == (n_labels + 1, n_basis_functions, n_draws, n_components)
        )
        require_shape(np.float32, (n_labels, n_basis_functions, n_components), loadings)
    require_true(
        low_rank.temporal_factors.deviations.shape == (n_nodes, 1, n_draws, n_components)
        and n_components >= N_ADDITIVE_EFFECTS
    )
    require_shape(np.floating, (n_components, n_nodes), state.temporal_factors)
    require_shape(
        np.float64,
        (n_components, 1 + len(low_rank.seasonalities), N_HYPERPARAMETERS),
        state.hyperparameters,
    )


@validate_object.register
def _validate_corrected_factor_posterior(
    posterior: CorrectedFactorPosterior, space: MatrixSpace
) -> None:
    _validate_dynamic_factor_posterior(posterior, space)
    require_true(0 <= posterior.seasonal_shrinkage_weight <= 1)


@validate_object.register
def _validate_random_effect_posterior(effect: RandomEffectPosterior, space: MatrixSpace) -> None:
    require_true(effect.grouping.group_by in GROUP_TYPES)
    require_shape(np.float64, (N_HYPERPARAMETERS,), effect.hyperparameters)
    for array in (effect.series_ids, effect.series_starts):
        require_increasing(array, np.int64)
    require_true(
        effect.series_starts[0] == 0 and len(effect.series_starts) == len(effect.series_ids) + 1
    )
    require_shape(np.float64, (effect.series_starts[-1],), effect.node_coordinates)
    require_shape(
        np.float32, (effect.series_starts[-1],), effect.pseudo_observations, effect.precision
    )
    require_shape(np.float32, (len(effect.series_ids),), effect.variance_multipliers)
    require_label_arrays(space, effect.row_multipliers, effect.col_multipliers)
    for array in (
        effect.precision,
        effect.variance_multipliers,
        effect.row_multipliers,
        effect.col_multipliers,
    ):
        require_range(array, 0, np.inf)


@validate_object.register
def _validate_random_effect_state(state: RandomEffectState, space: MatrixSpace) -> None:
    require_shape(np.float64, (N_HYPERPARAMETERS,), state.hyperparameters)


@validate_object.register
def _validate_noise_posterior(noise: NoisePosterior, space: MatrixSpace) -> None:
    require_label_arrays(space, noise.row_multipliers, noise.col_multipliers)
    require_shape(np.float32, (len(noise.cell_ids) + 1,), noise.cell_multipliers)
    require_shape(np.float32, (len(noise.knots),), noise.knot_multipliers)
    require_shape(
        np.float32,
        (noise.seasonality.n_phases if noise.seasonality else 0,),
        noise.phase_multipliers,
    )


@validate_object.register
def _validate_level_noise_posterior(noise: LevelNoisePosterior, space: MatrixSpace) -> None:
    _validate_noise_posterior(noise, space)
    require_shape(np.float32, (len(SIGNAL_LEVEL_GRID),), noise.level_multipliers)


@validate_object.register
def _validate_dynamic_mds_posterior(posterior: DynamicMDSPosterior, space: MatrixSpace) -> None:
    state = posterior.state
    n_knots, n_labels, _, n_dimensions = posterior.coordinate_draws.deviations.shape
    require_increasing(state.knots)
    require_true(space.shape == (n_labels, n_labels) and n_knots == len(state.knots) > 1)
    require_shape(np.floating, (n_labels, n_dimensions, n_knots), state.trajectories)
    require_shape(np.float64, (N_HYPERPARAMETERS,), state.hyperparameters)
