"""Sums over groups of queries, with intervals that allow for correlated errors."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import scipy.special

from smoothrank.calibration.config import CALIBRATION_CONFIG
from smoothrank.calibration.distributions import (
    BINARY,
    COUNT,
    GAMMA,
    GAUSSIAN,
    BaseDistribution,
    compute_normal_multiplier,
)
from smoothrank.io.queries import QueryTable
from smoothrank.io.schema import TableSchema
from smoothrank.model.calibrated_predictor import CalibratedPredictor
from smoothrank.model.joint_errors import build_joint_errors
from smoothrank.model.quantile_levels import format_quantile_name
from smoothrank.model.result_tables import append_result_columns
from smoothrank.model.status import warn_low_confidence
from smoothrank.utils.arrays import Array
from smoothrank.utils.errors import InputError
from smoothrank.utils.parallel import limit_blas_threads


def build_total_table(
    calibrated: CalibratedPredictor,
    queries: QueryTable,
    by: str | Sequence[str],
    interval: float | None,
    of: str,
    quantiles: Sequence[float],
) -> pd.DataFrame:
    """Sum the predictions of `queries` in each group of the columns `by`, for `Model.total`."""
    calibrated.validate_interval_options(interval, of)
    keys = _select_group_columns(queries.frame, calibrated.state.table_schema, by)
    group_ids = np.zeros(len(keys), int)
    if len(keys.columns):
        group_ids = keys.groupby(list(keys), dropna=False, observed=True).ngroup().to_numpy()
    _, first_indices = np.unique(group_ids, return_index=True)
    table = keys.iloc[first_indices].reset_index(drop=True)

    points = queries.points
    predictions = calibrated(points)
    warn_low_confidence(
        predictions["status"], "predictions in these totals have low confidence", ""
    )
    totals = np.bincount(group_ids, predictions["prediction"])
    if interval is None and not quantiles:
        return append_result_columns(table, {"prediction": totals})

    calibrated.state.require_default_method("An interval for a total")
    features = calibrated.build_features(calibrated.compute_diagnostics(points))
    level = interval or CALIBRATION_CONFIG.reference_level
    with limit_blas_threads():
        variances = sum(
            errors.compute_sum_variances(group_ids[mask], len(totals))
            for mask, errors in build_joint_errors(calibrated, features, level, of)
        )
    std = np.sqrt(variances) + 1e-150
    families = _select_sum_families(features.families, group_ids, of)
    distribution = BaseDistribution(families, totals, std)
    columns = {"prediction": totals}
    if interval is not None:
        multiplier = compute_normal_multiplier(interval)
        columns["lower"], columns["upper"] = distribution.compute_interval(-multiplier, multiplier)
    for level in quantiles:
        values = distribution.compute_values(scipy.special.ndtri(level))
        columns[format_quantile_name(level)] = np.where(families == COUNT, np.rint(values), values)
    min_value, _ = calibrated.predictor.get_widest_bounds()
    if min_value is not None:
        min_totals = min(min_value, 0) * np.bincount(group_ids)
        columns = {name: np.maximum(values, min_totals) for name, values in columns.items()}
    return append_result_columns(table, columns)


def _select_group_columns(
    frame: pd.DataFrame, schema: TableSchema, by: str | Sequence[str]
) -> pd.DataFrame:
    """Select the columns `by`, in which "time", "row" and "col" may stand for the table's names."""
    aliases = {"time": schema.time_name, "row": schema.row_name, "col": schema.col_name}
    requested_names = [by] if isinstance(by, str) else by
    names = [name if name in frame else aliases.get(name, name) for name in requested_names]
    if missing_names := [name for name in names if name not in frame]:
        raise InputError(
            f"The queries have no column {missing_names[0]!r} to total by. "
            f"They have {', '.join(map(repr, frame))}."
        )
    return frame[list(dict.fromkeys(names))].reset_index(drop=True)


def _select_sum_families(families: Array, group_ids: Array, of: str) -> Array:
    """A sum is a count if all its terms are, and otherwise skewed if all are non-negative."""

    def holds_for_all(mask: Array) -> Array:
        return np.bincount(group_ids, ~mask) == 0

    is_count = holds_for_all(np.isin(families, (COUNT, BINARY))) & (of == "observation")
    return np.select([is_count, holds_for_all(families != GAUSSIAN)], [COUNT, GAMMA], GAUSSIAN)
