"""Kalman filtering, smoothing and simulation for the model's one Gaussian process prior.

A series is the sum of a slow and a fast Ornstein–Uhlenbeck (OU) process and a Matérn 3/2 process:

    cov(x(s), x(t)) = σ²_slow · e^(−c) + σ²_fast · e^(−a) + σ²_matern · (1 + b) e^(−b)

Here c, a and b are |s − t| over the three lengthscales. The state has four components: 0 and 1 are
the OU processes, 2 is the Matérn process, and 3 is its slope. Over one spacing it is multiplied by

    ⎡ k          ⎤     k = e^(−c)     p = (1 + b) e^(−b)
    ⎢    e       ⎥     e = e^(−a)     q = b e^(−b)
    ⎢       p  q ⎥                    r = (1 − b) e^(−b)
    ⎣      −q  r ⎦

Each point of a series is a *node*, and independent series are concatenated. The kernels unroll the
state into scalars whose digits are component indices, as in x2 or d03.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from smoothrank.utils.arrays import Array, compile_in_place_kernel
from smoothrank.utils.simd import load_row, store_row

# Indices into `hyperparameters`. Model files store this order.
SLOW_OU_VARIANCE = 0
SLOW_OU_LENGTHSCALE = 1
FAST_OU_VARIANCE = 2
FAST_OU_LENGTHSCALE = 3
MATERN32_VARIANCE = 4
MATERN32_LENGTHSCALE = 5
VARIANCE_INDICES = [SLOW_OU_VARIANCE, FAST_OU_VARIANCE, MATERN32_VARIANCE]
LENGTHSCALE_INDICES = [SLOW_OU_LENGTHSCALE, FAST_OU_LENGTHSCALE, MATERN32_LENGTHSCALE]

N_STATE_COMPONENTS = 4

# The columns of `FilterOutput.transitions` are k, e, p, q and r.
N_TRANSITION_COLUMNS = 5
# Those of `FilterOutput.nodes` are the predicted state's four covariances with the series' value,
# the noise's variance over the innovation's, the innovation, its precision, and the nugget.
N_NODE_COLUMNS = 8

# In lengthscales. The cap keeps every decay positive, so that 0 can mark the start of a series.
_MAX_SCALED_SPACING = 30.0
# No target has less noise than this fraction of the prior variance, and a draw conditions on the
# later ones as if they had that much. Near the square root of the machine epsilon, the rounding
# errors in the smoother's N would grow without bound.
_NUGGET_FRACTION = 1e-7


class LatentSeries(NamedTuple):
    """Concatenated independent series with shared hyperparameters, and their noisy values.

    Attributes
    ----------
    spacings, spacing_indices
        Node j is spacings[spacing_indices[j]] after the previous one, or infinitely far if it
        starts a series. Most tables have few distinct spacings; see `index_spacings`.
    variance_multipliers : (n_series,)
        A factor on each series' three variances.
    targets, precision : (n_nodes,)
        Each node's noisy value, and the noise's precision. A node of precision 0 is only predicted.
    """

    spacings: Array
    spacing_indices: Array
    variance_multipliers: Array
    targets: Array
    precision: Array


class FilterOutput(NamedTuple):
    """The result of `run_filter`. Either array may have more rows than it needs.

    Attributes
    ----------
    transitions : (n_spacings, N_TRANSITION_COLUMNS)
        All 0 for an infinite spacing.
    nodes : (n_nodes, N_NODE_COLUMNS)
    """

    transitions: Array
    nodes: Array

    @classmethod
    def allocate(cls, n_spacings: int, n_nodes: int) -> "FilterOutput":
        return cls(
            np.empty((n_spacings, N_TRANSITION_COLUMNS)), np.empty((n_nodes, N_NODE_COLUMNS))
        )


def compute_node_spacings(coordinates: Array, series_starts: Array) -> Array:
    """Compute each node's distance from the previous one; infinite at the start of a series.

    Series s has the nodes series_starts[s]:series_starts[s + 1].
    """
    # Rounding makes regular spacings bitwise equal, so that `index_spacings` merges them.
    spacings = np.diff(coordinates, prepend=0.0).astype(np.float32)
    spacings[series_starts[:-1]] = np.inf
    return spacings


def index_spacings(node_spacings: Array) -> tuple[Array, Array]:
    """Compute the `spacings` and `spacing_indices` of `LatentSeries`."""
    indices, spacings = pd.factorize(node_spacings)
    return spacings.astype(np.float64), indices.astype(np.uint32)


def filter_series(series: LatentSeries, hyperparameters: Array) -> FilterOutput:
    """Call `run_filter` with a new output."""
    output = FilterOutput.allocate(len(series.spacings), len(series.targets))
    run_filter(series, hyperparameters, output)
    return output


def compute_posterior_moments(
    series: LatentSeries, hyperparameters: Array, with_variance: bool = True
) -> tuple[Array, Array]:
    """Compute each node's posterior mean and variance. The latter is empty unless requested."""
    means = np.zeros(len(series.targets))
    variances = np.empty(len(means) if with_variance else 0)
    run_smoother(series, filter_series(series, hyperparameters), means[:0], 0.0, means, variances)
    return means, variances


def draw_from_posterior(
    series: LatentSeries,
    output: FilterOutput,
    previous_draw: Array,
    overrelaxation: float,
    rng: np.random.Generator,
) -> Array:
    """Draw the value of each node, given the filter's `output`. See `run_smoother`."""
    draw = previous_draw.copy()
    run_smoother(series, output, rng.standard_normal(len(draw)), overrelaxation, draw, draw[:0])
    return draw


@compile_in_place_kernel
def run_filter(series: LatentSeries, hyperparameters: Array, output: FilterOutput) -> float:
    """Run the Kalman filter into `output`, and return the deviance less Σ log(2π / precision).

    `hyperparameters` holds the log variances and the log lengthscales. x is the
    state's mean, v the diagonal of its stationary covariance, and d that covariance less the
    filtered one. c is the state's covariance with the series' value, and g the Kalman gain.
    """
    spacings, spacing_indices, variance_multipliers, targets, precision = series
    transitions, nodes = output
    slow_rate = np.exp(-hyperparameters[SLOW_OU_LENGTHSCALE])
    fast_rate = np.exp(-hyperparameters[FAST_OU_LENGTHSCALE])
    matern_rate = np.exp(-hyperparameters[MATERN32_LENGTHSCALE])
    for i in range(len(spacings)):
        spacing = spacings[i]
        continues = spacing < np.inf
        b = min(spacing * matern_rate, _MAX_SCALED_SPACING)
        decay = continues * np.exp(-b)
        k = continues * np.exp(-min(spacing * slow_rate, _MAX_SCALED_SPACING))
        e = continues * np.exp(-min(spacing * fast_rate, _MAX_SCALED_SPACING))
        store_row(transitions, i, (k, e, (1 + b) * decay, b * decay, (1 - b) * decay))

    slow_variance = np.exp(hyperparameters[SLOW_OU_VARIANCE])
    fast_variance = np.exp(hyperparameters[FAST_OU_VARIANCE])
    matern_variance = np.exp(hyperparameters[MATERN32_VARIANCE])
    deviance = 0.0
    determinant = 1.0
    n_started = 0
    multiplier = 0.0
    d00 = d01 = d02 = d03 = d11 = d12 = d13 = d22 = d23 = d33 = x0 = x1 = x2 = x3 = 0.0
    for j in range(len(targets)):
        k, e, p, q, r = load_row(transitions, spacing_indices[j], N_TRANSITION_COLUMNS)
        if k == 0:
            multiplier = variance_multipliers[n_started]
            n_started += 1
        v0, v1, v2 = (
            multiplier * slow_variance,
            multiplier * fast_variance,
            multiplier * matern_variance,
        )

        # Predict.
        x0, x1, x2, x3 = k * x0, e * x1, p * x2 + q * x3, r * x3 - q * x2
        d00, d01, d11 = k * k * d00, k * e * d01, e * e * d11
        d02, d03 = k * (p * d02 + q * d03), k * (r * d03 - q * d02)
        d12, d13 = e * (p * d12 + q * d13), e * (r * d13 - q * d12)
        d22, d23, d33 = (
            p * p * d22 + 2 * p * q * d23 + q * q * d33,
            (p * r - q * q) * d23 + q * r * d33 - p * q * d22,
            q * q * d22 - 2 * q * r * d23 + r * r * d33,
        )
        c0, c1 = v0 - d00 - d01 - d02, v1 - d01 - d11 - d12
        c2, c3 = v2 - d02 - d12 - d22, -d03 - d13 - d23
        nugget = _NUGGET_FRACTION * (v0 + v1 + v2)
        noise_inflation = max(precision[j] * nugget, 1.0)
        node_precision = precision[j] / noise_inflation
        variance_ratio = 1 + node_precision * max(c0 + c1 + c2, 0.0)
        noise_fraction = 1 / variance_ratio
        innovation_precision = node_precision * noise_fraction
        innovation = targets[j] - x0 - x1 - x2
        store_row(
            nodes, j, (c0, c1, c2, c3, noise_fraction, innovation, innovation_precision, nugget)
        )

        # Update.
        g0, g1 = innovation_precision * c0, innovation_precision * c1
        g2, g3 = innovation_precision * c2, innovation_precision * c3
        x0, x1 = x0 + g0 * innovation, x1 + g1 * innovation
        x2, x3 = x2 + g2 * innovation, x3 + g3 * innovation
        d00, d01, d02, d03 = d00 + g0 * c0, d01 + g0 * c1, d02 + g0 * c2, d03 + g0 * c3
        d11, d12, d13 = d11 + g1 * c1, d12 + g1 * c2, d13 + g1 * c3
        d22, d23, d33 = d22 + g2 * c2, d23 + g2 * c3, d33 + g3 * c3
        deviance += innovation_precision * innovation * innovation
        # No `variance_ratio` is below 1, so their product can overflow but not underflow.
        determinant *= noise_inflation * variance_ratio
        if determinant > 1e200:
            deviance += np.log(determinant)
            determinant = 1.0
    return deviance + np.log(determinant)


@compile_in_place_kernel
def run_smoother(
    series: LatentSeries,
    output: FilterOutput,
    normal_draws: Array,
    overrelaxation: float,
    values: Array,
    variances: Array,
) -> None:
    """Replace `values` (n_nodes,) by the posterior means or, given `normal_draws`, by a draw.

    This is the simulation smoother of de Jong and Shephard (1995), applied to the series' values.
    From the last node to the first, it draws each given the data and the later draws. r is the
    weighted sum of the later innovations, n their information matrix N, and m = N c.

    Parameters
    ----------
    series, output
        The input and the output of `run_filter`.
    normal_draws
        A standard normal draw for each node; or empty.
    overrelaxation
        The result is centered on mean − `overrelaxation` · (`values` − mean) (Adler, 1981). That
        leaves the posterior invariant, and speeds up mixing between confounded terms.
    variances
        Receives the posterior variances, unless it is empty. It must be empty for a draw.
    """
    _, spacing_indices, _, targets, _ = series
    transitions, nodes = output
    is_drawing = len(normal_draws) > 0
    needs_variance = len(normal_draws) + len(variances) > 0
    mean_scale = 1 + overrelaxation
    noise_scale = np.sqrt(1 - overrelaxation * overrelaxation)
    n00 = n01 = n02 = n03 = n11 = n12 = n13 = n22 = n23 = n33 = r0 = r1 = r2 = r3 = 0.0
    for j in range(len(targets) - 1, -1, -1):
        k, e, p, q, r = load_row(transitions, spacing_indices[j], N_TRANSITION_COLUMNS)
        c0, c1, c2, c3, noise_fraction, innovation, innovation_precision, nugget = load_row(
            nodes, j, N_NODE_COLUMNS
        )
        residual = mean_scale * innovation - (c0 * r0 + c1 * r1 + c2 * r2 + c3 * r3)
        value = mean_scale * targets[j] - noise_fraction * residual - overrelaxation * values[j]
        weighted_residual = innovation_precision * residual
        shock = w0 = w1 = w2 = w3 = 0.0
        if needs_variance:
            m0 = n00 * c0 + n01 * c1 + n02 * c2 + n03 * c3
            m1 = n01 * c0 + n11 * c1 + n12 * c2 + n13 * c3
            m2 = n02 * c0 + n12 * c1 + n22 * c2 + n23 * c3
            m3 = n03 * c0 + n13 * c1 + n23 * c2 + n33 * c3
            quadratic_form = c0 * m0 + c1 * m1 + c2 * m2 + c3 * m3
            filtered_variance = noise_fraction * max(c0 + c1 + c2, 0.0)
            variance = max(
                filtered_variance - noise_fraction * noise_fraction * quadratic_form, 0.0
            )
            gain = 1 + innovation_precision * quadratic_form
            draw_precision = 0.0
            if is_drawing:
                # Conditioning on the draw adds w · shock to r, and w wᵀ / variance to N.
                draw_precision = 1 / (variance + nugget)
                shock = noise_scale * normal_draws[j] * np.sqrt(draw_precision)
                value += shock * variance
                w0, w1 = noise_fraction * (gain - m0), noise_fraction * (gain - m1)
                w2, w3 = noise_fraction * (gain - m2), -noise_fraction * m3
            else:
                variances[j] = variance

            # Add this node's information.
            increment = innovation_precision * gain
            m0, m1 = innovation_precision * m0, innovation_precision * m1
            m2, m3 = innovation_precision * m2, innovation_precision * m3
            u0, u1, u2 = draw_precision * w0, draw_precision * w1, draw_precision * w2
            n00 += increment - m0 - m0 + u0 * w0
            n01 += increment - m0 - m1 + u0 * w1
            n02 += increment - m0 - m2 + u0 * w2
            n11 += increment - m1 - m1 + u1 * w1
            n12 += increment - m1 - m2 + u1 * w2
            n22 += increment - m2 - m2 + u2 * w2
            n03, n13, n23 = n03 - m3 + u0 * w3, n13 - m3 + u1 * w3, n23 - m3 + u2 * w3
            n33 += draw_precision * w3 * w3

            # Propagate it to the previous node.
            n00, n01, n11 = k * k * n00, k * e * n01, e * e * n11
            n02, n03 = k * (p * n02 - q * n03), k * (q * n02 + r * n03)
            n12, n13 = e * (p * n12 - q * n13), e * (q * n12 + r * n13)
            n22, n23, n33 = (
                p * p * n22 - 2 * p * q * n23 + q * q * n33,
                p * q * n22 + (p * r - q * q) * n23 - q * r * n33,
                q * q * n22 + 2 * q * r * n23 + r * r * n33,
            )
        values[j] = value
        r0, r1 = (
            k * (r0 + weighted_residual + shock * w0),
            e * (r1 + weighted_residual + shock * w1),
        )
        r2, r3 = r2 + weighted_residual + shock * w2, r3 + shock * w3
        r2, r3 = p * r2 - q * r3, q * r2 + r * r3
