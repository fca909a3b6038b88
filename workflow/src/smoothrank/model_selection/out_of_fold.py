"""The out-of-fold predictions of all estimators, aligned on one validation set."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from smoothrank.core.predictor import PredictiveMoments
from smoothrank.estimators.base import ValidationScore
from smoothrank.model_selection.metrics import compute_rms
from smoothrank.model_selection.missingness import FORECAST_GAP, GapDescriptor
from smoothrank.model_selection.rolling_origin_splitter import ORIGIN_CONFIG
from smoothrank.model_selection.splits import Split
from smoothrank.utils.arrays import Array


@dataclass(frozen=True)
class FoldResult:
    """One estimator's predictions of one split's validation set, and the state for its refit.

    After a failure, `predictions` is None and `error_message` gives the cause. `has_cell_state`
    masks the predictions that are the estimator's own, if not all are.
    """

    key: str
    split_index: int
    predictions: PredictiveMoments | None
    state: Any = None
    tuning_scores: tuple[ValidationScore, ...] = ()
    error_message: str | None = None
    has_cell_state: Array | None = None


class OutOfFoldPredictions:
    """Each estimator's latest result on each split. One that failed on any split is left out.

    Attributes
    ----------
    default_key
        The best of `default_keys` on the first split, or None. It stands in for the other
        estimators in the cells that they have no state for.
    splits
        The splits that have a result, by index.
    validation_set
        The concatenation of their validation sets, of length n.
    split_indices, forecast_mask : (n,)
        Each observation's split, and whether it lies after that split's training data.
    gap_descriptor, sparsity_features, regime_weights
        The concatenation of the splits' `ValidationFeatures`.
    """

    def __init__(
        self,
        splits: Sequence[Split],
        results: Sequence[FoldResult],
        default_keys: Sequence[str] = (),
    ) -> None:
        failed_keys = {result.key for result in results if result.error_message}
        self._latest_results = {
            (result.key, result.split_index): result
            for result in results
            if result.key not in failed_keys
        }
        first_errors = {
            key: compute_rms(splits[0].validation_set.value - result.predictions.mean)
            for key in default_keys
            if (result := self._latest_results.get((key, 0))) and result.predictions
        }
        self.default_key = min(first_errors, key=first_errors.__getitem__, default=None)
        for (key, index), result in self._latest_results.items():
            defaults = (
                self._latest_results.get((fallback_key, index))
                for fallback_key in (self.default_key or "", *default_keys)
            )
            if default := next(filter(None, defaults), None):
                self._latest_results[key, index] = _substitute_default(result, default)
        self.splits = {
            index: splits[index] for index in sorted({index for _, index in self._latest_results})
        }
        validation_indices = [split.validation_indices for split in self.splits.values()]
        self.validation_set = splits[0].observations.select_subset(
            np.concatenate(validation_indices)
        )
        self.split_indices = np.repeat(list(self.splits), list(map(len, validation_indices)))

        features = [split.validation_features for split in self.splits.values()]
        self.gap_descriptor = GapDescriptor(
            np.concatenate([feature.gap_descriptor.gap_type for feature in features]),
            np.concatenate([feature.gap_descriptor.distance_to_data for feature in features]),
        )
        self.forecast_mask = self.gap_descriptor.gap_type == FORECAST_GAP
        self.sparsity_features = np.hstack([feature.sparsity_features for feature in features])
        self.regime_weights = np.hstack([feature.regime_weights for feature in features])

    @cached_property
    def imputation_mask(self) -> Array:
        """The observations that are not forecasts."""
        return ~self.forecast_mask

    @cached_property
    def sample_weights(self) -> Array:
        """1 in gaps. Forecasts have the inverse rank of their horizon, with a mean of 1.

        Each doubling of the horizon then counts about equally. Otherwise the long horizons after
        the earliest origin would dominate, although their errors all reflect one realization.
        """
        weights = np.ones(len(self.forecast_mask))
        if self.forecast_mask.any():
            horizons = np.round(self.gap_descriptor.distance_to_data[self.forecast_mask], 9)
            ranks = np.searchsorted(np.sort(horizons), horizons, "right")
            inverse_ranks = 1 / (ranks + ORIGIN_CONFIG.horizon_rank_offset * len(horizons))
            weights[self.forecast_mask] = inverse_ranks / inverse_ranks.mean()
        return weights

    def get_fold_results(self, key: str) -> list[FoldResult]:
        """Return the results of the estimator `key`, in the order of the splits."""
        return [
            self._latest_results[key, index]
            for index in self.splits
            if (key, index) in self._latest_results
        ]

    def has_variance(self, key: str) -> bool:
        """Whether the estimator `key` predicts variances."""
        return any(
            result.predictions and result.predictions.signal_variance is not None
            for result in self.get_fold_results(key)
        )

    def gather_predictions(self, key: str, fill_value: float = np.nan) -> PredictiveMoments:
        """Concatenate the predictions of `key`, with `fill_value` on splits that it did not run."""
        predictions = {
            result.split_index: result.predictions for result in self.get_fold_results(key)
        }
        n_moments = 3 if self.has_variance(key) else 1
        return PredictiveMoments.from_batches(
            [
                predictions.get(index)
                or PredictiveMoments(
                    *np.full((n_moments, len(split.validation_indices)), fill_value)
                )
                for index, split in self.splits.items()
            ]
        )

    def compute_errors(self, keys: Iterable[str], mask: Array) -> dict[str, Array]:
        """Compute value − prediction under `mask`, for the `keys` that predicted all of those."""
        errors_by_key = {
            key: (self.validation_set.value - self.gather_predictions(key).mean)[mask]
            for key in keys
            if self.get_fold_results(key)
        }
        return {key: errors for key, errors in errors_by_key.items() if not np.isnan(errors).any()}


def _substitute_default(result: FoldResult, default: FoldResult) -> FoldResult:
    if result.has_cell_state is None or result.has_cell_state.all():
        return result
    assert result.predictions and default.predictions
    arrays = np.where(
        result.has_cell_state, result.predictions.to_arrays(), default.predictions.to_arrays()
    )
    return replace(result, predictions=PredictiveMoments(*arrays))
