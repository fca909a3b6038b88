"""Joint draws of new observations: a Gaussian copula with the calibrated margins."""

from numbers import Integral

import numpy as np
import pandas as pd
import scipy.special

from smoothrank.calibration.base import CalibrationFeatures
from smoothrank.calibration.config import CALIBRATION_CONFIG
from smoothrank.calibration.distributions import BINARY
from smoothrank.io.queries import QueryTable
from smoothrank.model.calibrated_predictor import CalibratedPredictor
from smoothrank.model.joint_errors import build_joint_errors
from smoothrank.model.result_tables import append_result_columns
from smoothrank.model.status import warn_low_confidence
from smoothrank.utils.arguments import validate_count
from smoothrank.utils.arrays import Array
from smoothrank.utils.errors import InputError
from smoothrank.utils.memory import require_memory
from smoothrank.utils.parallel import limit_blas_threads
from smoothrank.utils.seeds import derive_rng

# For the intermediate arrays, in addition to the copies of the queries' columns.
_BYTES_PER_DRAW = 100


def build_sample_table(
    calibrated: CalibratedPredictor, queries: QueryTable, n_samples: int, seed: int
) -> pd.DataFrame:
    """Repeat `queries` once for each joint draw of their values, for `Model.draw_samples`."""
    validate_count("n_samples", n_samples)
    if not isinstance(seed, Integral):
        raise InputError(f"seed must be an integer, not {seed!r}.")
    n_queries, n_samples = len(queries.frame), int(n_samples)
    require_memory(
        n_samples * (_BYTES_PER_DRAW * n_queries + int(queries.frame.memory_usage().sum())),
        f"Drawing {n_samples:,} samples of {n_queries:,} queries",
        "Draw fewer at a time, each time with another seed.",
    )
    diagnostics = calibrated.compute_diagnostics(queries.points)
    warn_low_confidence(
        diagnostics.status_codes,
        "queries have low confidence",
        " predict gives each one's status.",
    )
    features = calibrated.build_features(diagnostics)
    rng = derive_rng(seed, "samples")
    scores = np.empty((n_samples, n_queries))
    with limit_blas_threads():
        level = CALIBRATION_CONFIG.reference_level
        for mask, errors in build_joint_errors(calibrated, features, level, "observation"):
            scores[:, mask] = errors.draw_scores(n_samples, rng)
    values = _convert_scores(calibrated, features, scores)
    return append_result_columns(
        queries.frame.take(np.tile(np.arange(n_queries), n_samples)),
        {"sample": np.repeat(np.arange(n_samples), n_queries), "value": values.ravel()},
    )


def _convert_scores(
    calibrated: CalibratedPredictor, features: CalibrationFeatures, scores: Array
) -> Array:
    """Evaluate each query's quantile function at the levels of its normal `scores`."""
    ensemble, points = calibrated.predictor, features.points
    levels = scipy.special.ndtr(scores)
    values = calibrated.calibrator.predict_quantiles(features, levels)
    if ensemble.variable_types:
        values = ensemble.variable_types.wrap_angles(values, points)
    values = ensemble.apply_constraints(values, points)
    return np.where(features.families == BINARY, levels > 1 - features.moments.mean, values)
