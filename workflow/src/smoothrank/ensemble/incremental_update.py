"""The update of a fitted ensemble, after its table has gained observations."""

from dataclasses import replace

import numpy as np

from smoothrank.calibration.calibrator import Calibration
from smoothrank.core.covariates import CovariateTable, attach_stored_covariates
from smoothrank.core.observations import Observations
from smoothrank.core.predictor import FitStage, Predictor
from smoothrank.core.remapping import IndexRemapping
from smoothrank.core.settings import Settings
from smoothrank.ensemble.adjusted_table import AdjustedTable
from smoothrank.ensemble.assembly import assemble_ensemble
from smoothrank.ensemble.cell_scores import CellScores
from smoothrank.ensemble.trainer import NUMERICAL_ERRORS, FittedEnsemble
from smoothrank.ensemble.weighted_ensemble import WeightedEnsemble
from smoothrank.estimators.dynamic_factor.remapping import remap_temporal_structure
from smoothrank.estimators.registry import build_baselines
from smoothrank.model_selection.missingness import MissingnessPattern
from smoothrank.model_selection.regimes import FORECAST_REGIME
from smoothrank.preprocessing.variable_types import infer_variable_types
from smoothrank.utils.parallel import limit_blas_threads, map_parallel
from smoothrank.utils.seeds import derive_rng


def update_ensemble(
    fitted: FittedEnsemble,
    observations: Observations,
    batch: Observations,
    remapping: IndexRemapping,
    settings: Settings,
    covariate_table: CovariateTable | None,
) -> FittedEnsemble | None:
    """Warm-start the samplers and refit the other members, keeping the weights and calibration.

    Parameters
    ----------
    fitted
        An ensemble of the default method.
    observations, batch
        All observations and the new ones, in the extended table's times and labels.
    remapping
        From the times and labels of `fitted` to those of `observations`.
    settings
        The model's options.
    covariate_table
        The extended table's covariates, whose effects are fitted again.

    Returns
    -------
    None if the table has changed so much that it must be fitted from scratch.
    """
    ensemble, report, value_type = fitted.predictor, fitted.validation_report, fitted.value_type
    if not (fitted.temporal_structure and report and value_type):
        return None
    assert isinstance(report.calibration, Calibration)
    variable_types = infer_variable_types(observations, settings)
    has_angles = bool(variable_types and variable_types.has_angles)
    had_angles = bool(ensemble.variable_types and ensemble.variable_types.has_angles)
    if has_angles or had_angles or not _can_warm_start(ensemble, observations, remapping):
        return None
    structure = remap_temporal_structure(fitted.temporal_structure, remapping, observations)
    events = ensemble.effects.terms.events if ensemble.effects else ()
    with limit_blas_threads():
        table = AdjustedTable(
            observations,
            covariate_table,
            remapping.axis_metadata.time_axis,
            structure.seasonalities,
            value_type,
            events,
        )
    estimators = {
        estimator.key: estimator
        for estimator in table.build_estimators(settings, structure)
        + build_baselines(observations.space, structure)
    }
    if not estimators.keys() >= set(fitted.member_keys):
        return None

    def update_member(index: int) -> Predictor:
        rng = derive_rng(settings.seed, "update", len(observations), index)
        estimator = estimators[fitted.member_keys[index]]
        with np.errstate(all="ignore"):
            if not estimator.tags.is_stochastic:
                return estimator.refit(table.observations, None, "update", rng).predictor
            member = ensemble.members[index].remap_indices(remapping, table.observations)
            # A shorter run suffices to fill gaps at the new times.
            stage: FitStage = "update" if ensemble.weights[FORECAST_REGIME, index] else "origin"
            return member.warm_start(table.observations, stage, rng)

    try:
        members = map_parallel(update_member, range(len(ensemble.members)))
    except NUMERICAL_ERRORS:
        return None
    pattern = MissingnessPattern(observations, remapping.axis_metadata)
    with limit_blas_threads():
        updated = assemble_ensemble(
            members, ensemble.weights, pattern, settings, value_type, variable_types, table
        )
    updated = replace(
        updated,
        default_member_index=ensemble.default_member_index,
        cell_scores=_update_cell_scores(ensemble, batch, remapping, covariate_table),
    )
    return replace(
        fitted,
        predictor=updated,
        validation_report=report.remap_indices(remapping),
        temporal_structure=structure,
    )


def _can_warm_start(
    ensemble: WeightedEnsemble, observations: Observations, remapping: IndexRemapping
) -> bool:
    """A few sweeps can adapt a chain neither to a new label axis, nor to twice the time range."""
    n_old_axes, n_axes = (
        sum(size > 1 for size in space.shape) for space in (ensemble.space, observations.space)
    )
    return (
        n_axes == n_old_axes
        and 2 * remapping.time_scale_factor >= 1
        and all(member.can_warm_start(observations) for member in ensemble.members)
    )


def _update_cell_scores(
    ensemble: WeightedEnsemble,
    batch: Observations,
    remapping: IndexRemapping,
    covariate_table: CovariateTable | None,
) -> CellScores | None:
    """Score the members' forecasts of the later observations in `batch`, as one more origin."""
    if not (ensemble.cell_scores and ensemble.regime_gate):
        return None
    scores = ensemble.cell_scores.remap_indices(remapping)
    old_points = remapping.restore_points(attach_stored_covariates(batch.points, covariate_table))
    is_forecast = (
        old_points.time > ensemble.regime_gate.last_time + ensemble.regime_gate.time_step / 2
    )
    is_forecast &= (old_points.row >= 0) & (old_points.col >= 0)
    if not is_forecast.any():
        return scores
    members = ensemble.predict_forecasters(old_points.take(is_forecast))
    later = batch.select_subset(is_forecast)
    return scores.add_scores(CellScores.from_forecasts(later, members, np.zeros(len(later), int)))
