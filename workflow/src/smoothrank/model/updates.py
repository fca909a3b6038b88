"""The update policy: a warm start where that is adequate, and otherwise a fit from scratch."""

from dataclasses import replace
from typing import Any

import numpy as np

from smoothrank.calibration.config import CALIBRATION_CONFIG
from smoothrank.core.covariates import attach_stored_covariates
from smoothrank.core.observations import Observations
from smoothrank.core.remapping import IndexRemapping
from smoothrank.ensemble.config import ENSEMBLE_CONFIG as CONFIG
from smoothrank.ensemble.incremental_update import update_ensemble
from smoothrank.ensemble.trainer_factory import create_trainer
from smoothrank.io.options import ReadOptions
from smoothrank.io.schema import TableSchema
from smoothrank.model.batch_merging import (
    MergedBatch,
    append_observations,
    concatenate_observations,
    infer_conflict_policy,
    replace_observations,
)
from smoothrank.model.calibrated_predictor import CalibratedPredictor
from smoothrank.model.covariates import merge_batch_covariates, read_later_covariates
from smoothrank.model.event_count_updates import compute_new_event_counts
from smoothrank.model.update_batch import align_batch, compute_batch_digest, read_batch
from smoothrank.preprocessing.cleaning import clean_observations, drop_duplicates
from smoothrank.preprocessing.value_types import find_invalid_values
from smoothrank.serialization.state import ModelState
from smoothrank.utils.choices import CONFLICT_POLICIES
from smoothrank.utils.errors import InputError, emit_data_warning

_MAX_BATCH_DIGESTS = 1000


def update_model_state(
    calibrated: CalibratedPredictor,
    source: Any,
    on_conflict: str,
    read_options: dict[str, Any],
    covariates: Any = None,
) -> ModelState:
    """Add the observations in `source` to a model, for `Model.update`."""
    state = calibrated.state
    state.require_training_values("An update")
    if on_conflict not in CONFLICT_POLICIES:
        raise InputError(
            f"on_conflict must be one of {', '.join(CONFLICT_POLICIES)}, not {on_conflict!r}."
        )
    table = read_batch(state, source, read_options)
    if state.table_schema.count_every is None:
        observations = drop_duplicates(table.observations, table.source_locator.find_source_order)
        table = replace(table, observations=observations)
    elif on_conflict != "auto":
        raise InputError("A model of counted events takes whole periods. Omit on_conflict.")
    schema, remapping, batch = align_batch(state, table)
    stored = remapping.remap_observations(state.observations)
    if state.excluded_outliers:
        stored = concatenate_observations(
            stored, remapping.remap_observations(state.excluded_outliers)
        )
    sources = [table.covariate_source] if table.covariate_source else []
    if covariates is not None:
        sources.append(read_later_covariates(covariates, schema, ReadOptions(**read_options)))
    schema = merge_batch_covariates(schema, remapping, stored, batch, sources)
    if schema.count_every is not None:
        batch = compute_new_event_counts(stored, batch, schema)
        if not len(batch):
            emit_data_warning("These events are in the model already, and count once.")
            return state
    if on_conflict == "auto":
        on_conflict = infer_conflict_policy(stored)
    digests = state.batch_digests
    if on_conflict == "replace":
        merge = replace_observations(stored, batch)
    elif (digest := compute_batch_digest(table)) in digests:
        merge = MergedBatch(
            stored, batch.select_subset(slice(0)), n_replaced=0, n_resent=len(batch)
        )
    else:
        merge = append_observations(stored, batch)
        digests = (*digests, digest)[-_MAX_BATCH_DIGESTS:]
    _warn_of_merge(merge, len(batch))
    is_unchanged = not (len(merge.added) or merge.n_replaced)
    if is_unchanged and not _has_new_covariates(state, schema):
        return state
    merged, batch = merge.observations, merge.added

    def describe_observations(indices: Any) -> list[str]:
        table = schema.label_cells(*merged.points.take(np.asarray(indices)))
        return [", ".join(map(str, keys)) for keys in table.itertuples(index=False)]

    cleaned = clean_observations(
        merged,
        state.settings,
        remapping.axis_metadata.time_axis,
        describe_observations,
        covariate_table=schema.covariate_table,
    )
    observations = cleaned.observations
    added_count = (
        state.added_row_count + len(observations) - len(state.observations) + merge.n_replaced
    )
    fitted = state.fitted_ensemble
    updated = None
    if (
        fitted.value_type
        and not find_invalid_values(observations.value, fitted.value_type).any()
        and added_count <= CONFIG.max_added_fraction * (len(observations) - added_count)
        and not _detect_distribution_shift(calibrated, batch, remapping, schema)
    ):
        updated = update_ensemble(
            fitted, observations, batch, remapping, state.settings, schema.covariate_table
        )
    if updated is None:
        updated = create_trainer(
            observations, state.settings, remapping.axis_metadata, schema.covariate_table
        ).run()
        added_count = 0
    return ModelState(
        schema,
        observations,
        state.settings,
        updated,
        cleaned.excluded_outliers,
        max(added_count, 0),
        batch_digests=digests,
    )


def _has_new_covariates(state: ModelState, schema: TableSchema) -> bool:
    old_table, new_table = state.table_schema.covariate_table, schema.covariate_table
    if not (old_table and new_table):
        return False
    return not all(
        np.array_equal(old.value, new.value)
        for old, new in zip(old_table.covariates, new_table.covariates, strict=True)
    )


def _warn_of_merge(merge: MergedBatch, batch_size: int) -> None:
    if merge.n_resent:
        emit_data_warning(
            f"{merge.n_resent:,} of the {batch_size:,} rows are in the model already, "
            "and count once."
        )
    if merge.n_replaced:
        noun = "observation" if merge.n_replaced == 1 else "observations"
        emit_data_warning(
            f"Replaced {merge.n_replaced:,} {noun} with new values for the same time and labels. "
            'To keep both, pass --on-conflict append (on_conflict="append").'
        )


def _detect_distribution_shift(
    calibrated: CalibratedPredictor,
    batch: Observations,
    remapping: IndexRemapping,
    schema: TableSchema,
) -> bool:
    """Whether the model's intervals miss so much of `batch` that a warm start could not adapt."""
    sample = batch.select_subset(slice(None, None, len(batch) // CONFIG.max_test_size + 1))
    if len(sample) < CALIBRATION_CONFIG.min_validation_count:
        return False
    if calibrated.state.table_schema.is_hermitian:
        calibrated = CalibratedPredictor(calibrated.state)  # The batch is in the real form.
    points = remapping.restore_points(
        attach_stored_covariates(sample.points, schema.covariate_table)
    )
    columns = calibrated(points, CALIBRATION_CONFIG.reference_level)
    is_covered = (columns["lower"] <= sample.value) & (sample.value <= columns["upper"])
    return bool(is_covered.mean() < CONFIG.min_batch_coverage)
