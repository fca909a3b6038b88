"""The interval shapes of earlier files: symmetric, or gamma for positive values and counts."""

from typing import NamedTuple

import numpy as np

from smoothrank.utils.arrays import Array

_SKEWED_VALUE_TYPES = ("positive", "count")
# The Wilson–Hilferty approximation holds down to about this shape parameter.
_MIN_GAMMA_SHAPE = 0.3
_CONTINUITY_CORRECTION = 0.5


class _CubeRootGaussian(NamedTuple):
    """The approximation of a gamma variable Y by ∛(Y / `scale`) ~ N(`mean`, `std`²)."""

    scale: Array
    mean: Array
    std: Array


def compute_interval_bounds(
    value_type: str, mean: Array, std: Array, multiplier: Array | float
) -> tuple[Array, Array]:
    """Compute the bounds of intervals.

    Parameters
    ----------
    value_type
        "positive" and "count" give gamma intervals, and all others give symmetric ones.
    mean, std : (n_queries,)
        The moments of the predictive distribution.
    multiplier
        The half-width in standard deviations, on the scale where the distribution is Gaussian.

    Returns
    -------
    lower, upper : (n_queries,)
        They enclose `mean`. For counts, each is an integer or equals `mean`.
    """
    if value_type not in _SKEWED_VALUE_TYPES:
        return mean - multiplier * std, mean + multiplier * std
    gaussian = _fit_wilson_hilferty(mean, std)
    half_width = multiplier * gaussian.std
    lower = gaussian.scale * np.maximum(gaussian.mean - half_width, 0) ** 3
    upper = gaussian.scale * np.maximum(gaussian.mean + half_width, 0) ** 3
    if value_type == "count":
        lower = np.maximum(np.ceil(np.minimum(lower, mean) - _CONTINUITY_CORRECTION), 0)
        upper = np.floor(np.maximum(upper, mean) + _CONTINUITY_CORRECTION)
    return np.minimum(lower, mean), np.maximum(upper, mean)


def _fit_wilson_hilferty(mean: Array, std: Array) -> _CubeRootGaussian:
    """Approximate the gamma distribution with these moments (Wilson and Hilferty 1931).

    Below `_MIN_GAMMA_SHAPE`, the cube root's mean is held constant and its spread is damped.
    """
    scale = np.maximum(mean, 1e-9 * std)
    variation = std / scale
    inverse_shape = np.minimum(variation**2, 1 / _MIN_GAMMA_SHAPE)
    damping = np.minimum(1, (scale / std) ** (2 / 3) / _MIN_GAMMA_SHAPE ** (1 / 3))
    return _CubeRootGaussian(scale, 1 - inverse_shape / 9, variation / 3 * damping)
