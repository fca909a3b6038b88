"""New factors from the leading singular vectors of the residuals.

With thousands of labels, a random start is nearly orthogonal to a weak component, and cannot detect
one whose temporal factor changes sign. The sampler would need hundreds of sweeps to find either.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse

from smoothrank.core.observations import Observations
from smoothrank.estimators.dynamic_factor.config import SPECTRAL
from smoothrank.estimators.dynamic_factor.terms.base import WorkingResponse
from smoothrank.estimators.dynamic_factor.terms.low_rank_posterior import LegendreBasis
from smoothrank.estimators.dynamic_factor.terms.subspace_iteration import run_subspace_iteration
from smoothrank.utils.arrays import Array


@dataclass(frozen=True)
class RankOneComponent:
    """The function row_loadings[row] · col_loadings[col] · temporal_factor[knot]."""

    row_loadings: Array
    col_loadings: Array
    temporal_factor: Array


class _SingularTriplet(NamedTuple):
    """A singular value with its left and right vectors."""

    value: float
    left: Array
    right: Array


def has_many_labels(observations: Observations) -> bool:
    """Whether there are enough observed labels for a spectral start."""
    n_rows = np.count_nonzero(np.bincount(observations.row))
    n_cols = np.count_nonzero(np.bincount(observations.col))
    return bool(min(n_rows, n_cols) >= SPECTRAL.min_label_count)


def find_residual_components(
    observations: Observations,
    working_response: WorkingResponse,
    knots: Array,
    max_components: int,
    rng: np.random.Generator,
) -> list[RankOneComponent]:
    """Find the significant rank-one components of the residuals, the strongest first.

    Each temporal factor is a multiple of one Legendre polynomial, which the sampler then refines.
    """
    basis = LegendreBasis(SPECTRAL.n_polynomials, observations.time.min(), observations.time.max())
    basis_at_observations = basis.evaluate_at(observations.time)
    basis_at_knots = basis.evaluate_at(knots)
    weighted_residual = working_response.precision * working_response.residual
    random_signs = rng.choice([-1, 1], len(observations))
    null_triplets = _compute_truncated_svd(
        observations, weighted_residual * random_signs, max_components, rng
    )
    min_singular_value = SPECTRAL.min_singular_value_ratio * null_triplets[0].value

    triplets = []
    degrees = []
    for degree in range(SPECTRAL.n_polynomials):
        projected_residual = weighted_residual * basis_at_observations[:, degree]
        for triplet in _compute_truncated_svd(
            observations, projected_residual, max_components, rng
        ):
            triplets.append(triplet)
            degrees.append(degree)
    order = sorted(range(len(triplets)), key=lambda index: -triplets[index].value)

    components = []
    for index in order[:max_components]:
        triplet, degree = triplets[index], degrees[index]
        if triplet.value < min_singular_value:
            break
        row_loadings = _normalize_loadings(triplet.left, rng)
        if observations.space.is_self_adjoint:
            col_loadings = row_loadings
        else:
            col_loadings = _normalize_loadings(triplet.right, rng)
        design = (
            row_loadings[observations.row]
            * col_loadings[observations.col]
            * basis_at_observations[:, degree]
        )
        coefficient = weighted_residual @ design / (working_response.precision @ design**2)
        temporal_factor = coefficient * basis_at_knots[:, degree]
        components.append(RankOneComponent(row_loadings, col_loadings, temporal_factor))
    return components


def _compute_truncated_svd(
    observations: Observations, values: Array, n_triplets: int, rng: np.random.Generator
) -> list[_SingularTriplet]:
    """Decompose the matrix of the cells' summed `values`, by decreasing singular value.

    Rows and columns are divided by their norms, so that all labels have equal influence. The
    vectors are divided by them once more, and are 0 for unobserved labels.
    """
    matrix = scipy.sparse.csr_array(
        (values.astype(np.float32), (observations.row, observations.col)), observations.space.shape
    )
    if observations.space.is_self_adjoint:
        matrix = matrix + matrix.T
    squares = matrix.power(2)
    row_squares, col_squares = squares.sum(axis=1), squares.sum(axis=0)
    row_scale = (row_squares[:, None] + 1e-20) ** -0.5
    col_scale = (col_squares[:, None] + 1e-20) ** -0.5
    left, right = run_subspace_iteration(
        matrix, n_triplets, SPECTRAL.n_subspace_iterations, rng, row_scale, col_scale
    )
    right, singular_values, rotation = np.linalg.svd(right, full_matrices=False)
    left_vectors = (row_squares > 0) * (row_scale * (left @ rotation.T)).T
    right_vectors = (col_squares > 0) * (col_scale * right).T
    return list(map(_SingularTriplet, singular_values, left_vectors, right_vectors))


def _normalize_loadings(vector: Array, rng: np.random.Generator) -> Array:
    """Scale to a mean square of 1. Unobserved labels get a prior draw, as in the sampler."""
    is_observed = vector != 0
    root_mean_square = np.sqrt(np.mean(vector[is_observed] ** 2))
    return np.where(is_observed, vector / root_mean_square, rng.standard_normal(len(vector)))
