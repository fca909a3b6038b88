"""The stored types of validation errors and the calibration."""

import numpy as np

from smoothrank.calibration.calibrator import Calibration
from smoothrank.calibration.error_correlation import N_COMPONENTS, GapCorrelations
from smoothrank.calibration.error_scale import ErrorScaleModel
from smoothrank.core.space import MatrixSpace
from smoothrank.ensemble.validation_report import GapMetrics, ValidationReport
from smoothrank.estimators.base import ValidationScore
from smoothrank.model_selection.missingness import GAP_TYPE_NAMES
from smoothrank.model_selection.observation_counts import N_SPARSITY_FEATURES
from smoothrank.serialization.array_checks import (
    require_increasing,
    require_label_arrays,
    require_shape,
    require_true,
    validate_object,
)
from smoothrank.serialization.legacy.calibration import ConformalCalibration
from smoothrank.serialization.legacy.conformal import ConformalQuantiles
from smoothrank.serialization.legacy.format_v1 import N_LEGACY_SPARSITY_FEATURES
from smoothrank.serialization.records import define_type

STORED_TYPES = (
    define_type(
        "recalibration",
        Calibration,
        "gap_scale_model forecast_scale_model score_knots score_quantiles max_validated_distances "
        "excess_errors standardized_rmse forecast_correlations gap_correlations",
    ),
    define_type("gap correlations", GapCorrelations, "components run_correlations run_lengths"),
    define_type(
        "assessment",
        ValidationReport,
        "rmse calibration label_errors forecast_scores",
        n_held_out="n_validation_observations",
        candidates="candidate_scores",
        baselines="baseline_scores",
        gaps="gap_metrics",
    ),
    define_type("score", ValidationScore, "name rmse weight tuning"),
    define_type(
        "gap error",
        GapMetrics,
        "rmse",
        gap="gap_type_name",
        count="n_observations",
        baselines="baseline_scores",
    ),
    define_type(
        "calibration",
        ConformalCalibration,
        kind="value_type",
        inside="imputation_quantiles",
        ahead="forecast_quantiles",
        depths="max_validated_distances",
        errors="abs_errors",
        gain="refit_scale_factor",
        averaging="chain_averaging_factor",
    ),
    define_type(
        "interval scores",
        ConformalQuantiles,
        "group_scales",
        scale="scale_model",
        by_group="scores_by_group",
        by_gap="scores_by_gap_type",
        common="common_variance_fraction",
        heed="common_variance_weight",
    ),
    define_type(
        "error scale",
        ErrorScaleModel,
        "row_factors col_factors gap_distances",
        unit="base_std",
        lowest="min_value",
        spread="value_std",
        ranges="feature_ranges",
        slopes="coefficients",
    ),
)


@validate_object.register
def _validate_error_scale_model(scale_model: ErrorScaleModel, space: MatrixSpace) -> None:
    require_shape(np.float64, (3, len(scale_model.coefficients)), scale_model.feature_ranges)
    n_sparsity_features = len(scale_model.coefficients) - len(GAP_TYPE_NAMES) - 2
    require_true(n_sparsity_features in (N_SPARSITY_FEATURES, N_LEGACY_SPARSITY_FEATURES))
    require_label_arrays(space, scale_model.row_factors, scale_model.col_factors)
    if scale_model.gap_distances is not None:
        require_shape(np.float64, (len(GAP_TYPE_NAMES), None), scale_model.gap_distances)


@validate_object.register
def _validate_conformal_quantiles(quantiles: ConformalQuantiles, space: MatrixSpace) -> None:
    require_shape(np.float64, (len(quantiles.scores_by_group),), quantiles.group_scales)
    require_shape(np.float64, (None,), *quantiles.scores_by_group)
    require_true(
        len(quantiles.scores_by_gap_type) == len(GAP_TYPE_NAMES)
        and 0 <= quantiles.common_variance_weight <= 1
    )


@validate_object.register
def _validate_conformal_calibration(calibration: ConformalCalibration, space: MatrixSpace) -> None:
    require_shape(np.float64, (len(GAP_TYPE_NAMES),), calibration.max_validated_distances)
    require_shape(np.float64, (None,), *calibration.abs_errors)
    require_true(len(calibration.abs_errors) == 3)


@validate_object.register
def _validate_calibration(calibration: Calibration, space: MatrixSpace) -> None:
    require_increasing(calibration.score_knots)
    shape = (len(GAP_TYPE_NAMES), len(calibration.score_knots))
    require_shape(np.float64, shape, calibration.score_quantiles)
    require_shape(np.float64, shape[:1], calibration.max_validated_distances)
    require_true(len(calibration.excess_errors) == 2 and min(calibration.excess_errors) >= 0)
    if calibration.forecast_correlations is not None:
        require_shape(np.float64, (N_COMPONENTS,), calibration.forecast_correlations)
    if gaps := calibration.gap_correlations:
        require_shape(np.float64, (N_COMPONENTS,), gaps.components)
        require_shape(np.float64, shape[:1], gaps.run_correlations, gaps.run_lengths)


@validate_object.register
def _validate_validation_report(report: ValidationReport, space: MatrixSpace) -> None:
    for errors, n_labels in zip(report.label_errors, space.shape, strict=False):
        require_shape(np.float64, (2, None, n_labels), errors)
