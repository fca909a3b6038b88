"""The assembly of fitted members into an ensemble, after a fit and after an update."""

from collections.abc import Sequence

from smoothrank.core.baselines import fit_additive_effects
from smoothrank.core.predictor import Predictor
from smoothrank.core.settings import Settings
from smoothrank.core.variogram import CellVariogram
from smoothrank.ensemble.adjusted_table import AdjustedTable
from smoothrank.ensemble.weighted_ensemble import WeightedEnsemble
from smoothrank.model_selection.missingness import MissingnessPattern
from smoothrank.model_selection.regimes import RegimeGate
from smoothrank.preprocessing.value_bounds import infer_prediction_bounds
from smoothrank.preprocessing.variable_types import VariableTypes
from smoothrank.utils.arrays import Array


def assemble_ensemble(
    members: Sequence[Predictor],
    weights: Array,
    pattern: MissingnessPattern,
    settings: Settings,
    value_type: str,
    variable_types: VariableTypes | None,
    adjusted_table: AdjustedTable,
) -> WeightedEnsemble:
    """Add to `members` and `weights` all that depends on only the table, which `pattern` holds.

    The members were fitted to `adjusted_table`. The observed values that members store are replaced
    by the factor model's posterior mean.
    """
    observations = adjusted_table.observations
    if denoiser := next((member for member in members if member.factor_summary), None):
        members = [member.denoise_observed_entries(observations, denoiser) for member in members]
    bounds = infer_prediction_bounds(pattern.observations, value_type, settings.value_range)
    if variable_types and variable_types.has_angles:
        bounds = bounds._replace(interpolation=(None, None), forecast=(None, None))
    needs_variogram = not all(member.can_draw_samples for member in members)
    return WeightedEnsemble(
        observations.space,
        tuple(members),
        weights,
        fallback=fit_additive_effects(observations),
        value_bounds=bounds.interpolation,
        forecast_bounds=bounds.forecast,
        regime_gate=RegimeGate.from_pattern(pattern) if len(members) > 1 else None,
        zero_diagonal=value_type == "distance",
        variogram=CellVariogram.from_observations(observations) if needs_variogram else None,
        variable_types=variable_types,
        effects=adjusted_table.effects,
    )
