"""The stored types of the ensemble."""

import numpy as np

from smoothrank.core.predictor import Predictor
from smoothrank.core.space import MatrixSpace
from smoothrank.ensemble.cell_scores import CellScores
from smoothrank.ensemble.trainer import FittedEnsemble
from smoothrank.ensemble.weighted_ensemble import WeightedEnsemble
from smoothrank.model_selection.regimes import FORECAST_REGIME, N_REGIMES, RegimeGate
from smoothrank.preprocessing.variable_types import VariableTypes
from smoothrank.serialization.array_checks import (
    require_increasing,
    require_shape,
    require_true,
    validate_object,
)
from smoothrank.serialization.legacy.damped_ets import DampedETS
from smoothrank.serialization.legacy.ensemble import CorrectedEnsemble
from smoothrank.serialization.records import define_type

STORED_TYPES = (
    define_type(
        "ensemble",
        WeightedEnsemble,
        "space members weights fallback value_bounds regime_gate zero_diagonal forecast_bounds "
        "variogram default_member_index cell_scores variable_types effects",
    ),
    define_type("cell scores", CellScores, "cell_ids losses"),
    define_type(
        "variable types",
        VariableTypes,
        "axis value_types last_time bounds angle_starts running_totals",
    ),
    define_type(
        "fit",
        FittedEnsemble,
        "tuning temporal_structure",
        function="predictor",
        assessment="validation_report",
        keys="member_keys",
        dropped="failed_candidates",
        kind="value_type",
    ),
    define_type(
        "weighted mean",
        CorrectedEnsemble,
        "space weights fallback forecast_bounds variogram default_member_index cell_scores "
        "variable_types effects",
        parts="members",
        limits="value_bounds",
        reaches="regime_gate",
        hollow="zero_diagonal",
        tilt="bias_correction",
        leader="reference_member_index",
    ),
    define_type(
        "reaches",
        RegimeGate,
        points="observations",
        usual_distance="typical_time_distance",
        last="last_time",
        step="time_step",
        regular="is_regular",
    ),
)


@validate_object.register
def _validate_weighted_ensemble(ensemble: WeightedEnsemble, space: MatrixSpace) -> None:
    require_shape(np.float64, (N_REGIMES, len(ensemble.members)), ensemble.weights)
    require_true(ensemble.weights.min() >= 0 and np.allclose(ensemble.weights.sum(axis=1), 1))
    require_true(
        all(isinstance(member, Predictor) for member in (*ensemble.members, ensemble.fallback))
    )
    require_true(len(ensemble.value_bounds) == len(ensemble.get_widest_bounds()) == 2)
    require_true(ensemble.default_member_index in (None, *range(len(ensemble.members))))
    if scores := ensemble.cell_scores:
        require_increasing(scores.cell_ids, np.int64)
        require_shape(np.float32, (len(ensemble.members), len(scores.cell_ids)), scores.losses)
    if isinstance(ensemble, CorrectedEnsemble) and ensemble.reference_member_index is not None:
        require_true(isinstance(ensemble.members[ensemble.reference_member_index], DampedETS))
        require_true(ensemble.weights[FORECAST_REGIME, ensemble.reference_member_index] > 0)


@validate_object.register
def _validate_regime_gate(gate: RegimeGate, space: MatrixSpace) -> None:
    require_true(len(gate.observations) and gate.typical_time_distance > 0 and gate.time_step > 0)


@validate_object.register
def _validate_variable_types(variable_types: VariableTypes, space: MatrixSpace) -> None:
    require_true(variable_types.axis in (0, 1))
    n_labels = space.shape[variable_types.axis]
    require_true(len(variable_types.value_types) == n_labels)
    # Both arrays hold infinities.
    require_true(variable_types.bounds.shape == (2, 2, n_labels + 1))
    require_true(variable_types.angle_starts.shape == (n_labels + 1,))
