"""Empirical Bayes least squares, for errors that are correlated within clusters."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse

from smoothrank.preprocessing.regression.config import REGRESSION_CONFIG as CONFIG
from smoothrank.utils.arrays import Array

_N_EVIDENCE_STEPS = 30
_EPSILON = 1e-12
_MAX_LEVERAGE = 0.5
# Penalties relative to a column's sum of squares. The largest sets a coefficient to zero.
_MIN_PENALTY, _MAX_PENALTY = 1e-6, 1e3


class ShrunkFit(NamedTuple):
    """The `coefficients`, and the `unshrunk` ones with their `covariance`."""

    coefficients: Array
    unshrunk: Array
    covariance: Array


def fit_shrunk_coefficients(
    design: Array,
    targets: Array,
    weights: Array,
    block_indices: Array,
    clusterings: Sequence[Array],
) -> ShrunkFit:
    """Fit a ridge regression with one penalty per block of columns (MacKay 1992).

    Parameters
    ----------
    design : (n_observations, n_columns)
    targets, weights : (n_observations,)
    block_indices : (n_columns,)
    clusterings
        Each gives every observation's cluster. A column's noise is the largest that any implies.
    """
    weighted = design * weights[:, None]
    gram, moments = weighted.T @ design, targets @ weighted
    norms = np.diag(gram) + _EPSILON * np.trace(gram) + _EPSILON**2
    inverse = np.linalg.inv(gram + np.diag(_MIN_PENALTY * norms))
    unshrunk = inverse @ moments
    residuals = targets - design @ unshrunk
    # Fitting the columns has used up this fraction of the residuals' variance.
    correction = len(targets) / max(len(targets) - len(norms), 1)
    score_variances = correction * np.max(
        [_estimate_score_variances(weighted, residuals, weights, ids) for ids in clusterings],
        axis=0,
    )
    block_norms = np.bincount(block_indices, norms)
    noise = np.bincount(block_indices, score_variances) / block_norms
    penalties = _MIN_PENALTY * block_norms
    for _ in range(_N_EVIDENCE_STEPS):
        posterior = np.linalg.inv(gram + np.diag(penalties[block_indices]))
        coefficients = posterior @ moments
        n_effective = np.bincount(block_indices, 1 - penalties[block_indices] * np.diag(posterior))
        sizes = np.bincount(block_indices, coefficients**2) + _EPSILON**2
        penalties = np.clip(
            noise * (n_effective + (CONFIG.min_squared_z - 1) * np.minimum(n_effective, 1)) / sizes,
            _MIN_PENALTY * block_norms,
            _MAX_PENALTY * block_norms,
        )
    is_active = (penalties < _MAX_PENALTY * block_norms)[block_indices]
    std = np.sqrt(noise[block_indices])
    return ShrunkFit(coefficients * is_active, unshrunk, std[:, None] * inverse * std)


def _estimate_score_variances(
    weighted_design: Array, residuals: Array, weights: Array, cluster_ids: Array
) -> Array:
    """Estimate the variance of each column's product with the residuals.

    The sandwich estimator (Liang and Zeger 1986) is too small for a column that few clusters
    determine. So the result is at least that of equally correlated errors (Moulton 1986).
    """
    n_observations = len(residuals)
    membership = scipy.sparse.csc_array(
        (np.ones(n_observations), cluster_ids, np.arange(n_observations + 1))
    )
    roots = np.sqrt(weights)
    scaled_design = weighted_design / roots[:, None]
    information = membership @ scaled_design**2
    norms = information.sum(axis=0)
    # The fit shrinks the residuals of an influential cluster (Bell and McCaffrey 2002).
    leverage = np.minimum(information / (norms + _EPSILON**2), _MAX_LEVERAGE)
    scores = membership @ (weighted_design * residuals[:, None])
    sandwich = np.sum((scores / (1 - leverage)) ** 2, axis=0)
    scaled = roots * residuals
    variance = np.mean(scaled**2)
    n_pairs = np.sum(np.bincount(cluster_ids) ** 2.0) - n_observations
    covariance = (np.sum((membership @ scaled) ** 2) - scaled @ scaled) / max(n_pairs, 1)
    covariance = np.clip(covariance, 0, variance)
    cluster_sums = membership @ scaled_design
    equicorrelated = (variance - covariance) * norms + covariance * np.sum(cluster_sums**2, axis=0)
    return np.maximum(sandwich, equicorrelated)


def fit_random_slopes(
    regressor: Array, targets: Array, weights: Array, group_ids: Array, cluster_ids: Array
) -> Array:
    """Estimate each group's slope, shrunk toward zero.

    The slopes' variance is the covariance of a group's slopes in different clusters, so noise does
    not inflate it. All are zero unless that is significant.
    """
    n_groups, n_clusters = group_ids.max() + 1, cluster_ids.max() + 1
    products = weights * regressor
    scores, information = (
        np.bincount(group_ids * n_clusters + cluster_ids, terms, n_groups * n_clusters).reshape(
            n_groups, -1
        )
        for terms in (products * targets, products * regressor)
    )
    group_scores, group_information = scores.sum(axis=1), information.sum(axis=1)
    squares = scores**2
    cross_products = group_scores @ group_scores - squares.sum()
    std = np.sqrt(2 * np.sum(squares.sum(axis=1) ** 2 - np.sum(squares**2, axis=1)))
    if cross_products <= CONFIG.min_slope_z * std + _EPSILON * squares.sum():
        return np.zeros(n_groups)
    variance = cross_products / (
        group_information @ group_information - np.sum(information**2) + _EPSILON**2
    )
    excess = squares.sum() - variance * np.sum(information**2)
    noise = max(excess / information.sum(), _MIN_PENALTY * variance * group_information.mean())
    return variance * group_scores / (variance * group_information + noise)
