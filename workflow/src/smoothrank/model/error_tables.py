"""A model's validation errors as tables: by estimator, by gap type and by label."""

from dataclasses import asdict

import numpy as np
import pandas as pd

from smoothrank.ensemble.validation_report import ValidationReport
from smoothrank.io.schema import TableSchema
from smoothrank.model.result_tables import append_result_columns
from smoothrank.utils.errors import InputError

_TASK_NAMES = ("gaps", "later times")


def build_score_table(report: ValidationReport) -> pd.DataFrame:
    """List each estimator's error and weight in gaps and, if any were validated, in forecasts."""
    records = [
        {"name": score.name, "rmse": score.rmse, "weight": score.weight}
        | (asdict(score.tuning) if score.tuning else {})
        for score in report.candidate_scores + report.baseline_scores
    ]
    if not report.forecast_scores:
        return pd.DataFrame(records)
    records_by_name = {record["name"]: record for record in records}
    for score in report.forecast_scores:
        record = records_by_name.setdefault(score.name, {"name": score.name})
        record |= {"forecast_rmse": score.rmse, "forecast_weight": score.weight}
    return pd.DataFrame(records_by_name.values()).fillna({"weight": 0.0, "forecast_weight": 0.0})


def build_gap_error_table(report: ValidationReport) -> pd.DataFrame:
    """List the RMSE in each gap type, beside the best baseline's."""
    records = []
    for metrics in report.gap_metrics:
        baseline = min(metrics.baseline_scores, key=lambda score: score.rmse)
        records.append(
            (
                metrics.gap_type_name,
                metrics.n_observations,
                metrics.rmse,
                baseline.name,
                baseline.rmse,
            )
        )
    return pd.DataFrame(records, columns=["gap", "rows", "rmse", "baseline", "baseline_rmse"])


def build_label_error_table(report: ValidationReport, schema: TableSchema, by: str) -> pd.DataFrame:
    """List the RMSE of each label of the axis `by`, in gaps and in forecasts.

    Raises
    ------
    InputError
        If `by` names no label axis, or the model's file predates these errors.
    """
    names = [schema.row_name] if schema.has_single_label else [schema.row_name, schema.col_name]
    axes = {
        name: axis
        for choices in (("row", "col")[: len(names)], names)
        for axis, name in enumerate(choices)
    }
    if not isinstance(by, str) or by not in axes:
        raise InputError(f"by must be {' or '.join(map(repr, names))}, not {by!r}.")
    if not report.label_errors:
        raise InputError("This model was saved without errors by label. Fit the table again.")
    axis = axes[by]
    errors = report.label_errors[axis]
    task, label = np.nonzero(errors[:, 0])
    counts, rmse, *baseline_rmse = errors[task, :, label].T
    labels = (schema.row_labels, schema.col_labels)[axis].index[label]
    baseline_names = np.array([score.name for score in report.baseline_scores])
    columns = {
        "gap": np.array(_TASK_NAMES)[task],
        "rows": counts.astype(int),
        "rmse": rmse,
        "baseline": baseline_names[np.argmin(baseline_rmse, axis=0)],
        "baseline_rmse": np.min(baseline_rmse, axis=0),
    }
    return append_result_columns(pd.DataFrame({names[axis]: labels}), columns)
