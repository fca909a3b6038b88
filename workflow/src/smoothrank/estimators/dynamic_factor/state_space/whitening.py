"""The Kalman filter as a linear map from a series to its standardized innovations.

Least squares on a response and a design that have passed through this map is generalized least
squares, with the latent series integrated out.
"""

import numpy as np

from smoothrank.estimators.dynamic_factor.state_space.kalman import (
    N_NODE_COLUMNS,
    N_TRANSITION_COLUMNS,
    FilterOutput,
    LatentSeries,
)
from smoothrank.utils.arrays import Array, compile_in_place_kernel
from smoothrank.utils.simd import load_row, store_row

# The transition's k, e, p, q and r in `kalman`, the Kalman gain of each of the four state
# components, and the reciprocal of the innovation's standard deviation.
N_FILTER_COEFFICIENTS = 10


@compile_in_place_kernel
def fill_filter_coefficients(
    series: LatentSeries, output: FilterOutput, coefficients: Array
) -> None:
    """Fill `coefficients` (n_nodes, N_FILTER_COEFFICIENTS). They do not depend on the targets."""
    transitions, nodes = output
    for j in range(len(coefficients)):
        k, e, p, q, r = load_row(transitions, series.spacing_indices[j], N_TRANSITION_COLUMNS)
        c0, c1, c2, c3, _, _, innovation_precision, _ = load_row(nodes, j, N_NODE_COLUMNS)
        g0, g1 = innovation_precision * c0, innovation_precision * c1
        g2, g3 = innovation_precision * c2, innovation_precision * c3
        store_row(coefficients, j, (k, e, p, q, r, g0, g1, g2, g3, np.sqrt(innovation_precision)))
