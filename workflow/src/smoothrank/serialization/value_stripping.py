"""The removal of the observed values from a model, for `save(rows=False)`."""

from dataclasses import replace

import numpy as np

from smoothrank.core.baselines import CellInterpolator
from smoothrank.core.observations import Observations
from smoothrank.core.predictor import Predictor
from smoothrank.core.shifted_predictor import ShiftedPredictor
from smoothrank.estimators.dynamic_factor.posterior import DynamicFactorPosterior
from smoothrank.estimators.paper.kernel import KernelPredictor
from smoothrank.estimators.seasonal_interpolation import SeasonalInterpolation
from smoothrank.estimators.tensor_completion.lrtc_tnn import DenseTensorPredictor
from smoothrank.estimators.var.imputed_panel import ImputedPanel
from smoothrank.preprocessing.variable_types import VariableTypes
from smoothrank.serialization.legacy.format_v1 import PolynomialFactorModelV1
from smoothrank.serialization.state import ModelState
from smoothrank.utils.errors import InputError

_CLASSES_NEEDING_VALUES = {
    CellInterpolator,
    SeasonalInterpolation,
    KernelPredictor,
    PolynomialFactorModelV1,
}
_IMPUTED_ARRAY_CLASSES = {DenseTensorPredictor, ImputedPanel}
# The largest quantization step of a pseudo-observation, in standard deviations of the values.
_MAX_QUANTIZATION_STEP = 0.006
_MAX_DERIVATIVE_SAMPLE_SIZE = 20_000


def strip_training_values(state: ModelState) -> ModelState:
    """Replace the observed values by zeros, and quantize the residuals that predictions need.

    Raises
    ------
    InputError
        If a member predicts directly from the observed values.
    """
    if not state.has_values:
        return state
    ensemble, observations = state.fitted_ensemble.predictor, state.observations
    classes = {
        type(member.base_predictor if isinstance(member, ShiftedPredictor) else member)
        for member in ensemble.members
    }
    # An imputed array holds the observed values, unless a factor model has denoised them.
    has_raw_array = not ensemble.list_factor_summaries() and classes & _IMPUTED_ARRAY_CLASSES
    if has_raw_array or classes & _CLASSES_NEEDING_VALUES:
        raise InputError(
            "This model predicts straight from its rows, so it cannot be saved without them. "
            "Save it with its rows, or keep a table of its predictions."
        )
    zeroed = observations.with_values(np.zeros(len(observations)))
    ensemble = replace(
        ensemble,
        members=tuple(_quantize_residuals(member, observations) for member in ensemble.members),
        regime_gate=ensemble.regime_gate and replace(ensemble.regime_gate, observations=zeroed),
        variable_types=_quantize_running_totals(ensemble.variable_types, observations),
    )
    return replace(
        state,
        observations=zeroed,
        fitted_ensemble=replace(state.fitted_ensemble, predictor=ensemble),
        excluded_outliers=None,
        has_values=False,
        batch_digests=(),
    )


def _quantize_running_totals(
    variable_types: VariableTypes | None, observations: Observations
) -> VariableTypes | None:
    """Round the values that bound the predictions of running totals."""
    if variable_types is None or not (totals := variable_types.running_totals):
        return variable_types
    step = _MAX_QUANTIZATION_STEP * observations.value.std()
    rounded = totals.with_values(np.rint(totals.value / step) * step)
    return replace(variable_types, running_totals=rounded)


def _quantize_residuals(member: Predictor, observations: Observations) -> Predictor:
    """Round a factor model's pseudo-observations, which are residuals of the observed values."""
    if not isinstance(member, DynamicFactorPosterior):
        return member
    sample = observations.points.take(
        slice(None, None, len(observations) // _MAX_DERIVATIVE_SAMPLE_SIZE + 1)
    )
    max_derivative = np.max(member.compute_mean_derivative(sample))
    max_step = _MAX_QUANTIZATION_STEP * (observations.value.std() or 1.0) / max_derivative
    step = 2.0 ** np.floor(np.log2(max_step))
    random_effects = []
    for effect in member.random_effects:
        rounded = np.rint(effect.pseudo_observations / step) * step
        random_effects.append(replace(effect, pseudo_observations=rounded.astype(np.float32)))
    return replace(member, random_effects=tuple(random_effects))
