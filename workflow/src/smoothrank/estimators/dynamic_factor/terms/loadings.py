"""The loadings of one axis: their empirical Bayes prior, and each label's conditional draw."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from smoothrank.estimators.dynamic_factor.config import PRIOR
from smoothrank.estimators.dynamic_factor.terms.normal_equations import (
    FactorArrays,
    RegressionWorkspace,
    build_label_equations,
)
from smoothrank.estimators.dynamic_factor.terms.observation_groups import ObservationGroups
from smoothrank.utils.arrays import Array, compile_in_place_kernel

# A factor on the diagonal of the normal equations, which were accumulated in single precision.
_DIAGONAL_INFLATION = 1 + 1e-5


class PriorExpansion(NamedTuple):
    """Each label's Gaussian prior, expanded around its current loadings.

    Attributes
    ----------
    precision : (n_free, n_free)
        The same for all labels.
    gradients : (n_labels, n_free)
        The gradient of each label's log prior density.
    """

    precision: Array
    gradients: Array


@dataclass(frozen=True)
class LoadingPrior:
    """The Gaussian prior of each label's free coefficients.

    Attributes
    ----------
    mean : (n_free,)
    precision : (n_free, n_free)
    """

    mean: Array
    precision: Array

    @classmethod
    def from_loadings(cls, coefficients: Array, rng: np.random.Generator) -> "LoadingPrior":
        """Draw the mean and estimate the precision, given `coefficients` (n_labels, n_free).

        This approximates a Gibbs step.
        """
        n_labels, n_free = coefficients.shape
        total = coefficients.sum(axis=0)
        deviations = coefficients - total / n_labels
        scatter = deviations.T @ deviations
        n_pseudo_labels = PRIOR.pseudo_labels_per_dimension * n_free
        diagonal = scatter.diagonal() + PRIOR.loading_variance_floor
        np.fill_diagonal(scatter, diagonal * (1 + n_pseudo_labels / n_labels))
        covariance = scatter / (n_labels + n_pseudo_labels)
        # The mean's prior is worth one more label at 0.
        noise = np.linalg.cholesky(covariance * (n_labels + 1)) @ rng.standard_normal(n_free)
        return cls((total + noise) / (n_labels + 1), np.linalg.inv(covariance))

    def expand_around(self, coefficients: Array) -> PriorExpansion:
        """Expand the log density around `coefficients`, of shape (n_labels, n_free)."""
        return PriorExpansion(self.precision, (self.mean - coefficients) @ self.precision)


def draw_label_loadings(
    records: Array,
    filter_coefficients: Array,
    label_groups: ObservationGroups,
    factors: FactorArrays,
    free_indices: Array,
    prior: PriorExpansion,
    normal_draws: Array,
    symmetry_permutation: Array,
    overrelaxation: float,
    labels: Array,
) -> None:
    """Draw the row loadings of each of `labels` from their Gaussian conditional, in place.

    Parameters
    ----------
    records, filter_coefficients, factors
        As in `build_label_equations`.
    label_groups
        The observations of each label.
    free_indices : (n_free,)
        The increasing columns of the loadings that are drawn.
    prior
        The prior of those columns.
    normal_draws : (n_labels, n_free)
        Standard normal draws.
    symmetry_permutation
        For a symmetric table, the order in which each drawn row is copied at once to the column
        loadings; otherwise empty.
    overrelaxation
        As in `Term.draw_conditional`. It speeds up mixing along strongly correlated directions.
    """
    n_free = len(free_indices)
    _draw_label_loadings(
        records,
        filter_coefficients,
        label_groups,
        factors,
        free_indices,
        prior,
        normal_draws,
        symmetry_permutation,
        overrelaxation,
        labels,
        RegressionWorkspace.allocate(factors.row_loadings),
        np.empty((n_free + 1, n_free)),
    )


@compile_in_place_kernel
def _draw_label_loadings(
    records: Array,
    filter_coefficients: Array,
    label_groups: ObservationGroups,
    factors: FactorArrays,
    free_indices: Array,
    prior: PriorExpansion,
    normal_draws: Array,
    symmetry_permutation: Array,
    overrelaxation: float,
    labels: Array,
    workspace: RegressionWorkspace,
    cholesky: Array,
) -> None:
    """Implement `draw_label_loadings`. `cholesky` (n_free + 1, n_free) is more workspace."""
    indices, starts = label_groups
    loadings, other_loadings = factors.row_loadings, factors.col_loadings
    prior_precision, prior_gradients = prior
    is_symmetric = len(symmetry_permutation) > 0
    n_free = len(free_indices)
    equations = workspace.equations
    step = cholesky[n_free]
    noise_scale = np.sqrt(1 - overrelaxation * overrelaxation)
    for index in range(len(labels)):
        label = labels[index]
        label_indices = indices[starts[label] : starts[label + 1]]
        build_label_equations(
            records, filter_coefficients, label_indices, label, factors, is_symmetric, workspace
        )
        # Row by row: the Cholesky factor, with reciprocals on its diagonal, and forward
        # substitution. Unsigned loop bounds spare the inner loops a check for wraparound.
        for a in range(n_free):
            row_a = cholesky[a]
            for b in range(a + 1):
                entry = equations[free_indices[b], free_indices[a]] + prior_precision[a, b]
                row_b = cholesky[b]
                original_entry = entry
                for c in range(np.uint64(b)):
                    entry -= row_a[c] * row_b[c]
                if b < a:
                    row_a[b] = entry * row_b[b]
                else:
                    jitter = (_DIAGONAL_INFLATION - 1) * original_entry
                    row_a[a] = 1 / np.sqrt(max(entry, 0.0) + jitter)
            entry = equations[-1, free_indices[a]] + prior_gradients[label, a]
            for c in range(np.uint64(a)):
                entry -= row_a[c] * step[c]
            step[a] = entry * row_a[a]
        for a in range(n_free):
            step[a] = (1 + overrelaxation) * step[a] + noise_scale * normal_draws[label, a]
        # Back substitution.
        for a in range(n_free - 1, -1, -1):
            increment = step[a] * cholesky[a, a]
            row_a = cholesky[a]
            for b in range(np.uint64(a)):
                step[b] -= row_a[b] * increment
            loadings[label, free_indices[a]] += increment
        for k in range(len(symmetry_permutation)):
            other_loadings[label, k] = loadings[label, symmetry_permutation[k]]
