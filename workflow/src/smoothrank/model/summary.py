"""The text of `Model.summary`."""

import numpy as np

from smoothrank.ensemble.validation_report import GapMetrics, ValidationReport
from smoothrank.ensemble.weighted_ensemble import WeightedEnsemble
from smoothrank.estimators.registry import NAIVE_FORECAST_LABELS
from smoothrank.model.coefficients import build_coefficient_table
from smoothrank.model_selection.missingness import FORECAST_GAP, GAP_TYPE_NAMES
from smoothrank.serialization.state import ModelState

_MAX_LISTED_LABELS = 6
_VALUE_TYPE_NAMES = {
    "real": "real",
    "positive": "positive",
    "count": "counts",
    "binary": "binary",
    "distance": "distances",
}


def format_summary(state: ModelState) -> str:
    """Describe the table, the selected model and its validation errors."""
    fitted = state.fitted_ensemble
    report = fitted.validation_report
    lines = [_describe_table(state)]
    if state.table_row_count:
        lines.append(
            "The table is too large for a model file, so the model was saved without its rows. "
            f"Statuses, intervals and baselines use a sample of {len(state.observations):,}."
        )
    if state.excluded_outliers:
        lines.append(f"Excluded outliers: {len(state.excluded_outliers):,}.")
    if fitted.value_type:
        type_name = (
            "complex" if state.table_schema.is_hermitian else _VALUE_TYPE_NAMES[fitted.value_type]
        )
        lines.append(f"The values are {type_name}.{_describe_factor_models(fitted.predictor)}")
        lines += _describe_variables(state)
    if tuning := fitted.tuning:
        lines.append(
            f"Method {state.settings.method}: bandwidth {tuning.bandwidth:.4g} of the time range, "
            f"degree {tuning.degree}, penalty {tuning.penalty:.4g}."
        )
    elif report:
        lines += _format_weights(report)
    lines += _format_effects(state)
    lines += [f"Dropped: {description}." for description in fitted.failed_candidates]
    if certificates := fitted.predictor.certificates:
        max_gap = max(np.max(certificate.duality_gaps) for certificate in certificates)
        outcome = "Certified" if fitted.predictor.is_certified else "UNCERTIFIED"
        lines.append(
            f"{outcome}: relative duality gap {max_gap:.1e}, tolerance {state.settings.tol:g}."
        )
    if report:
        lines += _format_validation_errors(report, state.settings.holdout)
    if state.added_row_count:
        lines.append(
            f"Updates have added {state.added_row_count:,} observations since these errors were "
            "measured."
        )
    return "\n".join(lines)


def get_seasonality_names(ensemble: WeightedEnsemble) -> list[str]:
    """Return the seasonalities that any factor model of the ensemble found, without repeats."""
    summaries = ensemble.list_factor_summaries()
    return list(dict.fromkeys(name for summary in summaries for name in summary.seasonality_names))


def _describe_table(state: ModelState) -> str:
    schema, observations = state.table_schema, state.observations
    space = observations.space
    endpoints = schema.time_scale.from_normalized([0, 1])
    if endpoints.dtype.kind == "f":
        start, stop = (f"{time:.15g}" for time in endpoints)
    else:
        start, stop = endpoints.astype(str)
    n_observations = state.table_row_count or len(observations)
    matrix_type = "symmetric matrix" if space.is_self_adjoint else "matrix"
    if schema.is_hermitian:
        matrix_type = "Hermitian matrix"
        n_observations = int(np.count_nonzero(observations.row <= observations.col))
    subject = f"A {space.n_rows:,} × {space.n_cols:,} {matrix_type}"
    if schema.has_single_label:
        subject = f"{space.n_rows:,} series"
    return f"{subject} from {start} to {stop}, fitted to {n_observations:,} observations."


def _describe_factor_models(ensemble: WeightedEnsemble) -> str:
    if not (summaries := ensemble.list_factor_summaries()):
        return ""
    likelihoods = "; ".join(dict.fromkeys(summary.likelihood_label for summary in summaries))
    seasonalities = ", ".join(get_seasonality_names(ensemble)) or "none"
    return (
        f" Likelihood: {likelihoods}. Rank: {summaries[0].rank}, besides additive effects. "
        f"Seasonalities: {seasonalities}."
    )


def _format_weights(report: ValidationReport) -> list[str]:
    lines = []
    for title, scores in (
        ("Ensemble weights:", report.candidate_scores + report.baseline_scores),
        ("Forecast weights:", report.forecast_scores),
    ):
        ranked = sorted(scores, key=lambda score: -score.weight)
        lines += [title] if scores else []
        lines += [f"  {score.weight:>10.0%}  {score.name}" for score in ranked if score.weight > 0]
    return lines


def _format_effects(state: ModelState) -> list[str]:
    if not state.fitted_ensemble.predictor.effects:
        return []
    lines = ["Effects on a value, with 95% intervals:"]
    for row in build_coefficient_table(state).itertuples():
        percentage = (
            "" if np.isnan(row.relative_effect) else f", or {100 * row.relative_effect:+.3g}%"
        )
        size = f"[{row.lower:.4g}, {row.upper:.4g}]{percentage}"
        lines.append(f"  {row.effect:>+10.4g}  {size}  {row.term}: {row.change}")
    return lines


def _describe_variables(state: ModelState) -> list[str]:
    """List the labels that have a type of their own, up to `_MAX_LISTED_LABELS` of each type."""
    if not (types := state.fitted_ensemble.predictor.variable_types):
        return []
    labels = (state.table_schema.row_labels, state.table_schema.col_labels)[types.axis].index
    lower, upper = types.bounds[0, :, :-1]
    is_running_total = np.zeros(len(labels), bool)
    if totals := types.running_totals:
        is_running_total[types.get_labels(totals.points)] = True
    value_types = np.array(types.value_types)
    masks = {
        "Angles": value_types == "angle",
        "Running totals": is_running_total,
        "Binary": value_types == "binary",
        "Percentages": upper == 100,
        "Proportions": upper == 1,
        "Whole numbers": value_types == "count",
        "Non-negative": lower == 0,
    }
    lines, is_listed = [], np.zeros(len(labels), bool)
    for title, mask in masks.items():
        if len(names := labels[mask & ~is_listed]):
            n_others = len(names) - _MAX_LISTED_LABELS
            suffix = f" and {n_others:,} more" if n_others > 0 else ""
            lines.append(f"{title}: {', '.join(map(str, names[:_MAX_LISTED_LABELS]))}{suffix}.")
        is_listed |= mask
    return lines


def _format_validation_errors(report: ValidationReport, holdout: str) -> list[str]:
    subject = "observations at unseen times" if holdout == "times" else "observations"
    lines = [
        f"Root mean squared error on {report.n_validation_observations:,} validation {subject}:",
        _format_error(report.rmse, "this model"),
        *(_format_error(score.rmse, score.name) for score in reversed(report.baseline_scores)),
    ]
    metrics_by_name = {metrics.gap_type_name: metrics for metrics in report.gap_metrics}
    forecast_metrics = metrics_by_name.pop(GAP_TYPE_NAMES[FORECAST_GAP], None)
    if metrics_by_name:
        lines.append("By gap type:")
    for name, metrics in metrics_by_name.items():
        baseline_rmse = min(score.rmse for score in metrics.baseline_scores)
        details = f"{metrics.n_observations:,} observations; best baseline {baseline_rmse:.4g}"
        lines.append(_format_error(metrics.rmse, f"{name} ({details})"))
    if forecast_metrics:
        lines += _format_forecast_errors(forecast_metrics)
    return lines


def _format_forecast_errors(metrics: GapMetrics) -> list[str]:
    best_baseline = min(metrics.baseline_scores, key=lambda score: score.rmse)
    scores = [
        score
        for score in metrics.baseline_scores
        if score is best_baseline or score.name in NAIVE_FORECAST_LABELS
    ]
    lines = [
        f"Rolling-origin forecasts of {metrics.n_observations:,} observations:",
        _format_error(metrics.rmse, "this model"),
        *(_format_error(score.rmse, score.name) for score in scores),
    ]
    if best_baseline.rmse <= metrics.rmse * (1 + 1e-9):
        lines.append(f"No forecast of this model beat the best baseline: {best_baseline.name}.")
    return lines


def _format_error(rmse: float, name: str) -> str:
    return f"  {rmse:>10.4g}  {name}"
