"""Stacked regression (Breiman 1996): convex weights that minimize the out-of-fold squared error."""

from collections.abc import Mapping

import numpy as np
import scipy.optimize

from smoothrank.ensemble.config import ENSEMBLE_CONFIG as CONFIG
from smoothrank.ensemble.validation_report import WeightsByEstimator
from smoothrank.estimators.base import EstimatorTags
from smoothrank.model_selection.out_of_fold import OutOfFoldPredictions
from smoothrank.model_selection.regimes import FORECAST_REGIME
from smoothrank.utils.arrays import Array


def fit_ensemble_weights(
    out_of_fold: OutOfFoldPredictions, tags: Mapping[str, EstimatorTags], magnitudes: Array
) -> WeightsByEstimator:
    """Fit the estimators' weights in the short-gap, long-gap and forecast regimes.

    Parameters
    ----------
    out_of_fold
        The estimators' validation predictions.
    tags
        The tags of the estimators that may receive weight, by key.
    magnitudes : (n_validation_observations,)
        The scale of each validation observation's labels.

    Returns
    -------
    The weights of the estimators that have a positive one in any regime.
    """
    mask = out_of_fold.imputation_mask
    has_mixed_units = magnitudes.max() > CONFIG.max_magnitude_ratio * magnitudes.min()
    units = magnitudes[mask] if has_mixed_units else 1
    gap_errors = out_of_fold.compute_errors((key for key in tags if tags[key].fills_gaps), mask)
    gap_errors = {key: errors / units for key, errors in gap_errors.items()}
    regimes = [
        _fit_regime_weights(
            gap_errors, tags, CONFIG.cross_regime_weight + membership[mask], CONFIG.gap_ridge
        )
        for membership in out_of_fold.regime_weights[:FORECAST_REGIME]
    ]

    mask = out_of_fold.forecast_mask
    errors_by_key = out_of_fold.compute_errors((key for key in tags if tags[key].forecasts), mask)
    if mask.any() and errors_by_key:
        # Errors are scaled, so that every series and horizon counts.
        keys = [key for key in errors_by_key if not tags[key].is_baseline] or list(errors_by_key)
        variances = [out_of_fold.gather_predictions(key).total_variance for key in keys]
        sizes = np.mean([np.abs(errors_by_key[key]) for key in keys], axis=0)
        std = np.sqrt(np.median(np.array(variances)[:, mask], axis=0)) + 1e-3 * sizes + 1e-150
        errors_by_key = {key: errors / std for key, errors in errors_by_key.items()}
        # Reweighting makes the loss about linear in large errors, so that no one shock decides.
        sizes /= std
        typical_size = np.minimum(sizes, CONFIG.max_forecast_error).mean() + 1e-9
        weights = out_of_fold.sample_weights[mask] / (sizes + typical_size)
        regimes.append(_fit_regime_weights(errors_by_key, tags, weights, CONFIG.forecast_ridge))
    else:
        candidates = {key: errors for key, errors in gap_errors.items() if tags[key].forecasts}
        weights = np.ones(np.count_nonzero(out_of_fold.imputation_mask))
        # A method without a forecaster continues its last values.
        can_forecast = any(not tags[key].is_baseline for key in candidates)
        regimes.append(
            _fit_regime_weights(candidates, tags, weights, CONFIG.gap_ridge)
            if can_forecast
            else regimes[-1]
        )
    weights_by_key = {key: np.array([regime.get(key, 0.0) for regime in regimes]) for key in tags}
    return {key: weights for key, weights in weights_by_key.items() if weights.any()}


def _fit_regime_weights(
    errors_by_key: dict[str, Array],
    tags: Mapping[str, EstimatorTags],
    sample_weights: Array,
    ridge: float,
) -> dict[str, float]:
    """Fit one set of weights.

    A baseline either reproduces noise or ignores the labels' units. So it joins only if it is the
    best both in squared error and in logarithmic error, which weights all series alike.
    """
    sizes = np.abs(list(errors_by_key.values()))
    log_sizes = np.log(sizes + np.median(sizes, axis=0) + 1e-300)
    best_indices = {int(np.argmin(losses @ sample_weights)) for losses in (sizes**2, log_sizes)}
    keys = [
        key
        for index, key in enumerate(errors_by_key)
        if best_indices == {index} or not tags[key].is_baseline
    ] or [list(errors_by_key)[int(np.argmin(sizes**2 @ sample_weights))]]
    errors = np.stack([errors_by_key[key] for key in keys])
    return dict(
        zip(keys, fit_stacking_weights(errors, sample_weights, ridge).tolist(), strict=True)
    )


def fit_stacking_weights(errors: Array, sample_weights: Array, ridge: float) -> Array:
    """Find weights on the simplex that minimize the weighted mean of (weights · errors)².

    Parameters
    ----------
    errors : (n_estimators, n_observations)
    sample_weights : (n_observations,)
    ridge
        The penalty on each squared weight, relative to that estimator's mean squared error.

    Returns
    -------
    weights : (n_estimators,)
        Backward elimination sets those below `min_weight` to zero.
    """
    sample_weights = sample_weights / sample_weights.sum()
    rmse = np.sqrt(errors**2 @ sample_weights)
    if rmse.min() <= 1e-9 * rmse.max():
        return np.eye(len(errors))[rmse.argmin()]
    errors = errors / rmse.min()
    gram = (errors * sample_weights) @ errors.T
    gram += np.diag(ridge * np.diag(gram))
    members = np.arange(len(errors))
    while True:
        weights = _minimize_on_simplex(gram[np.ix_(members, members)])
        if weights.min() >= CONFIG.min_weight:
            return np.bincount(members, weights, len(errors))
        members = np.delete(members, weights.argmin())


def _minimize_on_simplex(gram: Array) -> Array:
    """Minimize wᵀGw on the simplex, by normalizing the NNLS minimizer of wᵀGw + (Σw − 1)²."""
    design = np.vstack([np.linalg.cholesky(gram).T, np.ones(len(gram))])
    weights, _ = scipy.optimize.nnls(design, np.append(np.zeros(len(gram)), 1.0))
    return weights / weights.sum()
