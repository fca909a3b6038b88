"""Rounding of posterior arrays to the digits that matter, so that model files compress well."""

import numpy as np

from smoothrank.estimators.dynamic_factor.config import POSTERIOR
from smoothrank.utils.arrays import Array


def round_to_bfloat16(values: Array) -> Array:
    """Round positive values to a relative error under 0.5%. The result is still float32."""
    bits = np.asarray(values, np.float32).view(np.uint32)
    return ((bits + 0x8000) & np.uint32(0xFFFF0000)).view(np.float32)


def round_to_noise_level(values: Array, precision: Array) -> Array:
    """Round each value to a power of two that is far below its standard deviation."""
    step = 2.0 ** np.floor(np.log2(precision**-0.5 / POSTERIOR.rounding_steps_per_std))
    return (np.rint(values / step) * step).astype(np.float32)
