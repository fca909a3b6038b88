"""Imputation of a panel by regressing each series on the others, with a Gaussian process.

This is one round of chained equations (van Buuren and Groothuis-Oudshoorn 2011). For inputs x, the
values of the other series at the same step, and a lag d between two steps, the covariance is

    x · x′ a(d) + Matérn(‖x − x′‖) b(d) + c(d),

where a, b and c are non-negative sums of fixed temporal kernels. So a relation between series may
be nonlinear and may drift, and it extrapolates linearly to a spike that they share.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.linalg

from smoothrank.utils.arrays import Array

# Kernels are evaluated in single precision, and factorized in double.
_JITTER = 1e-5
_LINEAR, _MATERN, _CONSTANT = range(3)


@dataclass(frozen=True)
class GpRegressionConfig:
    """The inputs, kernels and sample sizes. Lengthscales are in steps.

    Attributes
    ----------
    max_inputs
        The number of other series that one is regressed on.
    correlation_offset
        An input's weight is (r² + offset) / (1 − r² + offset), for the correlation r of changes.
    lengthscales
        Of the temporal kernels. The input kernels drift at the last, and a seasonal pattern lasts
        the middle one in periods.
    block_size, n_blocks, n_iterations
        The kernels' weights are fitted to this many blocks of consecutive observations.
    max_step_ratio
        Limits a weight's change per iteration, so that a constant sample leaves it positive.
    window_size
        A prediction is conditioned on this many observations, and lies in their middle two thirds.
    """

    max_inputs: int = 16
    correlation_offset: float = 0.01
    lengthscales: tuple[float, float, float] = (3.0, 12.0, 100.0)
    block_size: int = 50
    n_blocks: int = 3
    n_iterations: int = 4
    max_step_ratio: float = 10.0
    window_size: int = 300


CONFIG = GpRegressionConfig()


class _KernelBasis(NamedTuple):
    """Kernel k is the input kernel `input_kernels[k]` times `lag_functions[k]`, (n_steps,)."""

    input_kernels: Array
    lag_functions: Array


def can_fit_gp_regression(n_observations: int, n_series: int) -> bool:
    """Whether there are other series, and enough observations in each to learn a relation."""
    return n_series > 1 and n_observations >= n_series * CONFIG.n_blocks * CONFIG.block_size


def regress_on_other_series(
    values: Array, completed: Array, variances: Array, seasonal_lag: int
) -> tuple[Array, Array]:
    """Improve an imputation of `values`.

    Parameters
    ----------
    values : (n_series, n_steps)
        Standardized, with NaN for a missing entry. Each series has at least one value.
    completed : (n_series, n_steps)
        A first imputation, which gives the inputs.
    variances : (n_series,)
        Its variance of an isolated missing entry, which a complete series keeps.
    seasonal_lag
        The steps in the shortest period, or 0.

    Returns
    -------
    completed, variances
        New arrays. The variances are mean squared leave-one-out errors.
    """
    inputs = _standardize_series(completed)
    changes = _standardize_series(np.diff(inputs))
    squared_correlations = (changes @ changes.T / changes.shape[1]) ** 2
    relevance = (squared_correlations + CONFIG.correlation_offset) / (
        1 - squared_correlations + CONFIG.correlation_offset
    )
    basis = _build_kernel_basis(values.shape[1], seasonal_lag)
    is_term = basis.input_kernels == np.array([[_LINEAR], [_MATERN], [_CONSTANT]])
    completed, variances = values.copy(), variances.copy()
    for series in np.flatnonzero(np.isnan(values).any(axis=1)):
        others = np.argsort(-relevance[series], kind="stable")
        others = others[others != series][: CONFIG.max_inputs]
        input_weights = relevance[series, others] / relevance[series, others].sum()
        features = np.ascontiguousarray(inputs[others].T * np.sqrt(input_weights), np.float32)
        kernel_weights, variances[series] = _fit_kernel_weights(values[series], features, basis)
        _fill_series(completed[series], features, is_term * kernel_weights @ basis.lag_functions)
    return completed, variances


def _standardize_series(panel: Array) -> Array:
    return (panel - panel.mean(axis=1, keepdims=True)) / (panel.std(axis=1, keepdims=True) + 1e-9)


def _build_kernel_basis(n_steps: int, seasonal_lag: int) -> _KernelBasis:
    lags = np.arange(n_steps)
    ratios = lags / np.array(CONFIG.lengthscales)[:, None]
    # The offset keeps products of these from being subnormal numbers, which are slow.
    rough = np.exp(-ratios) + 1e-12
    smooth = (1 + ratios[:-1]) * rough[:-1]
    constant, white = np.ones(n_steps), lags == 0
    temporal = [constant, white, *rough[1:], *smooth]
    if seasonal_lag > 1:
        phase_distances = np.minimum(lags % seasonal_lag, -lags % seasonal_lag)
        temporal.append(np.exp(-phase_distances) * rough[1, lags // seasonal_lag] + 1e-12)
    terms = {
        _LINEAR: [constant, white, rough[-1]],
        _MATERN: [constant, rough[-1]],
        _CONSTANT: temporal,
    }
    input_kernels = np.repeat(list(terms), [len(functions) for functions in terms.values()])
    return _KernelBasis(input_kernels, np.vstack(list(terms.values())).astype(np.float32))


def _evaluate_input_kernels(features: Array, steps: Array, others: Array) -> tuple[Array, Array]:
    """Compute the linear and the Matérn 3/2 kernel, each as (len(steps), len(others))."""
    left, right = features[steps], features[others]
    linear = left @ right.T
    squares = np.sum(left**2, axis=1)[:, None] + np.sum(right**2, axis=1) - 2 * linear
    distances = np.sqrt(np.abs(squares))
    return linear, (1 + distances) * np.exp(-distances)


def _factorize_covariance(covariance: Array) -> tuple[Array, bool]:
    covariance = covariance.astype(float)
    covariance.flat[:: len(covariance) + 1] *= 1 + _JITTER
    return scipy.linalg.cho_factor(covariance.T, overwrite_a=True, check_finite=False)


def _fit_kernel_weights(values: Array, features: Array, basis: _KernelBasis) -> tuple[Array, float]:
    """Increase a sample's marginal likelihood by MacKay's fixed-point iteration.

    Returns the weights, and the sample's mean squared leave-one-out error.
    """
    blocks = np.array_split(np.flatnonzero(~np.isnan(values)), CONFIG.n_blocks)
    steps = np.concatenate([_take_window(b, len(b) // 2, CONFIG.block_size) for b in blocks])
    kernels = basis.lag_functions.take(np.abs(steps[:, None] - steps).ravel(), axis=1)
    for index, input_kernel in enumerate(_evaluate_input_kernels(features, steps, steps)):
        kernels[basis.input_kernels == index] *= input_kernel.ravel()
    # At first, the kernels that are constant in time have most of the variance.
    weights = np.where(basis.lag_functions.min(axis=1) == 1, 0.5, 0.5 / len(kernels))
    for _ in range(CONFIG.n_iterations):
        factor, _ = _factorize_covariance(
            (weights.astype(np.float32) @ kernels).reshape(len(steps), -1)
        )
        upper = np.triu(scipy.linalg.lapack.dpotri(factor)[0])
        precision = upper + np.triu(upper, 1).T
        dual = precision @ values[steps]
        squares, traces = (
            kernels @ matrix.astype(np.float32).ravel()
            for matrix in (np.outer(dual, dual), precision)
        )
        ratios = squares / np.maximum(traces, _JITTER)
        weights *= np.clip(ratios, 1 / CONFIG.max_step_ratio, CONFIG.max_step_ratio)
    return weights.astype(np.float32), float(np.mean((dual / np.diag(precision)) ** 2))


def _take_window(steps: Array, center_index: int, size: int) -> Array:
    start = max(min(center_index - size // 2, len(steps) - size), 0)
    return steps[start : start + size]


def _fill_series(values: Array, features: Array, lag_functions: Array) -> None:
    """Replace NaN in `values` by conditional means, given the a, b and c in `lag_functions`."""

    def compute_covariance(steps: Array, others: Array) -> Array:
        linear, matern = _evaluate_input_kernels(features, steps, others)
        terms = lag_functions.take(np.abs(steps[:, None] - others), axis=1)
        return linear * terms[_LINEAR] + matern * terms[_MATERN] + terms[_CONSTANT]

    observed, missing = np.flatnonzero(~np.isnan(values)), np.flatnonzero(np.isnan(values))
    stride = 2 * CONFIG.window_size // 3
    windows, starts = np.unique(np.searchsorted(observed, missing) // stride, return_index=True)
    for window, queries in zip(windows, np.split(missing, starts[1:]), strict=True):
        steps = _take_window(observed, window * stride + stride // 2, CONFIG.window_size)
        factor = _factorize_covariance(compute_covariance(steps, steps))
        dual = scipy.linalg.cho_solve(factor, values[steps], check_finite=False)
        for batch in np.array_split(queries, len(queries) // CONFIG.window_size + 1):
            values[batch] = compute_covariance(batch, steps) @ dual
