"""The theorems' pointwise, integrated and supremum losses, each per matrix entry.

Each loss is decomposed around Ā, the population version of the estimator: its output on infinitely
many noiseless observations without a penalty.
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre, polynomial

from smoothrank.core.predictor import Predictor
from smoothrank.estimators.paper.piecewise import PiecewisePolynomial
from smoothrank.estimators.paper.smoothing.kernels import compute_kernel_coefficients
from smoothrank.estimators.paper.smoothing.polynomials import WEIGHT_EXPONENTS
from smoothrank.study.ground_truths import GroundTruth
from smoothrank.study.time_functions import compute_midpoint_nodes
from smoothrank.utils.arrays import Array

# Quadrature nodes of the pointwise and supremum losses, in one window.
_N_WINDOW_NODES = 2**11
# Quadrature nodes of the integrated loss, divided among its windows.
_N_TOTAL_NODES = 2**16
_MIN_NODES_PER_WINDOW = 256
# Resolution of the time grid on which a supremum is evaluated.
_GRID_POINTS_PER_BANDWIDTH = 4

# The increasing boundaries of the windows, from 0 to 1.
_Edges = tuple[float, ...]


class RiskDecomposition(NamedTuple):
    """Bias-variance decomposition of one estimate's loss. The fields are result columns.

    `bias` and `variance` sum to the integrated loss. The other two losses also have a cross term.

    Attributes
    ----------
    risk : float
        Squared distance from the estimate to the ground truth.
    bias : float
        Squared distance from Ā to the ground truth.
    variance : float
        Squared distance from the estimate to Ā, which includes the shrinkage by the penalty.
    """

    risk: float
    bias: float
    variance: float


def compute_pointwise_risk(
    predictor: PiecewisePolynomial, truth: GroundTruth, center: float, half_width: float
) -> RiskDecomposition:
    """Compute the loss ‖Ŝ(t₀) − A(t₀)‖_F² per entry, at t₀ = `center`.

    `center` and `half_width` come from the design and not from `predictor`, so that a fit on the
    wrong window shows up as a larger loss.
    """
    u = compute_midpoint_nodes(_N_WINDOW_NODES)
    is_in_unit_interval = np.abs(center + half_width * u - 0.5) <= 0.5
    u = u[is_in_unit_interval]
    sqrt_weights = (1 - u**2) ** (WEIGHT_EXPONENTS[predictor.family] / 2)
    true_coefficients = truth.evaluate_coefficients(center + half_width * u)
    intercepts = polynomial.polyfit(u, true_coefficients, predictor.degree, w=sqrt_weights)[0]
    errors = _decompose_error(
        estimate=predictor.predict_matrix(center),
        population_estimate=truth.combine_components(intercepts),
        true_value=truth.predict_matrix(center),
    )
    return RiskDecomposition(*(float(np.mean(np.abs(error) ** 2)) for error in errors))


class _Projection(NamedTuple):
    """L² projection of a ground truth on piecewise polynomials."""

    edges: _Edges
    coefficients: Array  # at the Gauss–Legendre nodes: (degree + 1, n_windows, n_components)
    squared_bias: float


class IntegratedRisk:
    """The loss ∫‖Â − A‖_F² dt per entry, for any number of estimates of one ground truth.

    Ā is the orthogonal projection of A on the estimate's space of piecewise polynomials, so the
    loss is the sum of bias and variance. Projections are cached by windows and degree.
    Windows that extend beyond [0, 1] are clipped to it.
    """

    def __init__(self, truth: GroundTruth) -> None:
        self.truth = truth
        self._projections: dict[tuple[_Edges, int], _Projection] = {}

    def __call__(self, predictor: PiecewisePolynomial) -> RiskDecomposition:
        edges = np.linspace(predictor.start, predictor.stop, predictor.n_windows + 1).clip(0, 1)
        key = (tuple(edges), predictor.degree)
        if key not in self._projections:
            self._projections[key] = self._project_truth(*key)
        projection = self._projections[key]
        bias = projection.squared_bias
        variance = self._integrate_squared_distance(predictor, projection)
        return RiskDecomposition(bias + variance, bias, variance)

    def _project_truth(self, edges: _Edges, degree: int) -> _Projection:
        n_windows = len(edges) - 1
        u = compute_midpoint_nodes(max(_N_TOTAL_NODES // n_windows, _MIN_NODES_PER_WINDOW))
        values = self.truth.evaluate_coefficients(_map_to_windows(u, edges))
        basis = legendre.legvander(u, degree)
        legendre_coefficients = np.tensordot(np.linalg.pinv(basis), values, 1)
        residuals = values - np.tensordot(basis, legendre_coefficients, 1)
        gauss_nodes, _ = legendre.leggauss(degree + 1)
        gauss_basis = legendre.legvander(gauss_nodes, degree)
        window_weights = np.sqrt(n_windows * np.diff(edges))[:, None]
        return _Projection(
            edges=edges,
            coefficients=np.tensordot(gauss_basis, legendre_coefficients, 1),
            squared_bias=self.truth.compute_mean_square(window_weights * residuals),
        )

    def _integrate_squared_distance(
        self, predictor: PiecewisePolynomial, projection: _Projection
    ) -> float:
        """Integrate ‖Â − Ā‖_F² per entry by Gauss–Legendre quadrature, which is exact for it."""
        nodes, weights = legendre.leggauss(predictor.degree + 1)
        times = _map_to_windows(nodes, projection.edges)
        half_widths = np.diff(projection.edges) / 2
        integral = 0.0
        for node, window in np.ndindex(times.shape):
            projected = self.truth.combine_components(projection.coefficients[node, window])
            error = predictor.predict_matrix(float(times[node, window])) - projected
            integral += weights[node] * half_widths[window] * np.mean(np.abs(error) ** 2)
        return float(integral)


def build_supremum_time_grid(bandwidth: float) -> Array:
    """Build a grid on [h, 1 − h] of spacing h/4 that contains ½, for h = `bandwidth`."""
    spacing = bandwidth / _GRID_POINTS_PER_BANDWIDTH
    n_steps_per_side = max(int((0.5 - bandwidth) / spacing), 0)
    return 0.5 + spacing * np.arange(-n_steps_per_side, n_steps_per_side + 1)


def compute_supremum_risk(
    predictor: Predictor, truth: GroundTruth, bandwidth: float, order: int
) -> RiskDecomposition:
    """Compute the maximum of ‖Ã(t) − A(t)‖_op² per entry over a time grid on [h, 1 − h].

    `predictor` is a kernel estimate (4.3) with the given `bandwidth` and kernel `order`.
    """
    times = build_supremum_time_grid(bandwidth)
    u = compute_midpoint_nodes(_N_WINDOW_NODES)
    kernel_weights = 2 * polynomial.polyval(u, compute_kernel_coefficients(order)) / len(u)
    smoothed = kernel_weights @ truth.evaluate_coefficients(times[:, None] + bandwidth * u)
    errors = _decompose_error(
        estimate=_predict_matrices(predictor, times),
        population_estimate=truth.combine_components(smoothed),
        true_value=truth.combine_components(truth.evaluate_coefficients(times)),
    )
    operator_norms = (np.abs(np.linalg.eigvalsh(error)).max() for error in errors)
    return RiskDecomposition(*(float(norm**2 / truth.space.size) for norm in operator_norms))


def _predict_matrices(predictor: Predictor, times: Array) -> Array:
    """Return the matrix at each of `times`, with shape (n_times, m, m).

    The queries are ordered by cell, so that a cell's observations are read from memory once.
    """
    space = predictor.space
    row, col = np.indices(space.shape, np.int32).reshape(2, -1)
    values = predictor.predict_mean(
        np.tile(times, space.size), row.repeat(len(times)), col.repeat(len(times))
    )
    coordinates = values.reshape(space.size, -1).T * space.get_basis_scale(row, col)
    return space.scatter_coordinates(coordinates, row, col)


def _decompose_error(
    estimate: Array, population_estimate: Array, true_value: Array
) -> tuple[Array, Array, Array]:
    """Return the errors that correspond to the fields of `RiskDecomposition`, in their order."""
    return estimate - true_value, population_estimate - true_value, estimate - population_estimate


def _map_to_windows(u: Array, edges: _Edges) -> Array:
    """Map `u` in [−1, 1] to times in each window: shape (len(u), n_windows)."""
    return np.array(edges[:-1]) + np.diff(edges) * (u[:, None] + 1) / 2
