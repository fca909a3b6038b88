"""The factor model's noise in older files, whose variance also depends on the signal's level."""

from dataclasses import dataclass

import numpy as np

from smoothrank.estimators.dynamic_factor.noise import NoisePosterior
from smoothrank.utils.arrays import Array

# The standardized signal levels that have a multiplier.
SIGNAL_LEVEL_GRID = np.linspace(-3, 4, 15)


@dataclass(frozen=True)
class LevelNoisePosterior(NoisePosterior):
    """`level_multipliers` has one entry per entry of `SIGNAL_LEVEL_GRID`."""

    level_multipliers: Array

    def _compute_level_multipliers(self, signal: Array) -> Array:
        return np.interp(signal, SIGNAL_LEVEL_GRID, self.level_multipliers)
