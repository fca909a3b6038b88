"""Quantiles at each query's own levels, for a calibrator that takes one level at a time."""

import numpy as np
import scipy.special

from smoothrank.calibration.base import CalibrationFeatures, Calibrator
from smoothrank.calibration.distributions import COUNT
from smoothrank.core.knots import find_knot_interval
from smoothrank.utils.arrays import Array

# An even number of normal scores leaves out the median, whose central interval is empty.
_SCORE_KNOTS = np.linspace(-4, 4, 80)


def interpolate_quantiles(
    calibrator: Calibrator, features: CalibrationFeatures, levels: Array
) -> Array:
    """Interpolate linearly in the normal score of `levels` (n_levels, n_queries)."""
    grid = calibrator.predict_quantiles(features, scipy.special.ndtr(_SCORE_KNOTS))
    scores = np.clip(scipy.special.ndtri(levels), _SCORE_KNOTS[0], _SCORE_KNOTS[-1])
    interval, fraction = find_knot_interval(_SCORE_KNOTS, scores)
    before, after = (np.take_along_axis(grid, interval + offset, axis=0) for offset in (0, 1))
    quantiles = before + fraction * (after - before)
    return np.where(features.families == COUNT, np.rint(quantiles), quantiles)
