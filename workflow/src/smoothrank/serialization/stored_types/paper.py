"""The stored types of the paper's estimators."""

import numpy as np

from smoothrank.core.predictor import Certificate
from smoothrank.core.shifted_predictor import ShiftedPredictor
from smoothrank.core.space import MatrixSpace
from smoothrank.estimators.paper.kernel import KernelPredictor
from smoothrank.estimators.paper.low_rank import LowRankBatch
from smoothrank.estimators.paper.piecewise import PiecewiseLinear, PiecewisePolynomial
from smoothrank.estimators.paper.search import Hyperparameters
from smoothrank.serialization.array_checks import (
    require_increasing,
    require_shape,
    require_true,
    validate_object,
)
from smoothrank.serialization.records import define_type

STORED_TYPES = (
    define_type("tuning", Hyperparameters, "bandwidth degree penalty"),
    define_type("shifted", ShiftedPredictor, "space center", inner="base_predictor"),
    define_type(
        "kernel",
        KernelPredictor,
        "space observations bandwidth order",
        corrected="is_boundary_corrected",
    ),
    define_type(
        "piecewise polynomial",
        PiecewisePolynomial,
        "space start stop degree family certificate",
        bank="coefficient_matrices",
        seen_rows="observed_row_mask",
        seen_cols="observed_col_mask",
    ),
    define_type("piecewise linear", PiecewiseLinear, "space knots", bank="coefficient_matrices"),
    define_type("low-rank matrices", LowRankBatch, "left right", starts="column_offsets"),
    define_type("certificate", Certificate, gaps="duality_gaps", tol="tolerance"),
)


@validate_object.register
def _validate_kernel_predictor(kernel: KernelPredictor, space: MatrixSpace) -> None:
    require_true(
        1e-6 < kernel.bandwidth <= 1 and kernel.order in range(11) and len(kernel.observations)
    )


@validate_object.register
def _validate_low_rank_batch(batch: LowRankBatch, space: MatrixSpace) -> None:
    require_shape(np.int64, (None,), batch.column_offsets)
    require_true(batch.column_offsets[0] == 0 and (np.diff(batch.column_offsets) >= 0).all())
    require_shape(np.floating, (space.n_rows, batch.column_offsets[-1]), batch.left)
    require_shape(np.floating, (space.n_cols, batch.column_offsets[-1]), batch.right)


@validate_object.register
def _validate_piecewise_polynomial(predictor: PiecewisePolynomial, space: MatrixSpace) -> None:
    require_true(predictor.degree in range(11) and (predictor.start, predictor.stop) == (0, 1))
    require_shape(np.bool_, (None, space.n_rows), predictor.observed_row_mask)
    require_shape(np.bool_, (predictor.n_windows, space.n_cols), predictor.observed_col_mask)
    require_true(
        len(predictor.coefficient_matrices) == predictor.n_windows * (predictor.degree + 1)
    )


@validate_object.register
def _validate_piecewise_linear(predictor: PiecewiseLinear, space: MatrixSpace) -> None:
    require_increasing(predictor.knots)
    require_true(len(predictor.coefficient_matrices) == len(predictor.knots))
