"""Rolling-origin splits, for the validation of forecasts and for backtests (Tashman 2000)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from smoothrank.core.observations import Observations
from smoothrank.estimators.forecasting.estimator import find_ended_series
from smoothrank.estimators.subsampling import LabelSubset
from smoothrank.model_selection.missingness import MissingnessPattern
from smoothrank.model_selection.splits import Split
from smoothrank.utils.arrays import Array


@dataclass(frozen=True)
class OriginConfig:
    """The origins, whose distances from the last time are a geometric sequence, and extra ones.

    Attributes
    ----------
    n_origins
        At most this many.
    max_holdout_fraction, min_irregular_holdout_fraction
        The fraction of the distinct times after the earliest origin and, if they are irregular,
        after the latest. On a regular grid, the latest is one step before the end.
    min_training_times
        The distinct times up to the earliest origin.
    max_validation_size
        The limit on the observations that one origin validates.
    max_extra_origins, times_per_extra_origin, extra_origin_spacing, extra_horizon
        A few long series show little at four origins. They get one more for that many times per
        cell, up to that many steps apart, and each validates at most that many steps.
    horizon_rank_offset
        The shortest horizons are weighted as if this fraction of all forecasts had shorter ones.
    """

    n_origins: int = 4
    max_holdout_fraction: float = 1 / 3
    min_irregular_holdout_fraction: float = 0.02
    min_training_times: int = 4
    max_validation_size: int = 8000
    max_extra_origins: int = 8
    times_per_extra_origin: int = 500
    extra_origin_spacing: int = 307
    extra_horizon: int = 100
    horizon_rank_offset: float = 0.02


ORIGIN_CONFIG = OriginConfig()


class ForecastWindow(NamedTuple):
    """Training times end at `origin`, and held-out times at `end`. Both are inclusive."""

    origin: float
    end: float

    def split_times(self, time: Array) -> tuple[Array, Array]:
        """Return the masks of the training times and of the held-out times."""
        return time <= self.origin, (self.origin < time) & (time <= self.end)


def build_forecast_windows(
    times: Array, holdout_counts: Array, max_steps: int | None = None
) -> list[ForecastWindow]:
    """Build a window for each distinct holdout count, the earliest first.

    Parameters
    ----------
    times
        A table's distinct times, in increasing order.
    holdout_counts
        The number of `times` after each origin.
    max_steps
        A window holds out at most this many of those.
    """
    last_index = len(times) - 1
    return [
        ForecastWindow(times[index], times[min(index + (max_steps or last_index), last_index)])
        for index in np.unique(last_index - holdout_counts).tolist()
    ]


@dataclass(frozen=True)
class RollingOriginSplitter:
    """Splits that train on the observations up to an origin, and validate on later ones.

    They validate only the labels in any `label_subset`.
    """

    label_subset: LabelSubset | None
    rng: np.random.Generator

    def split(self, pattern: MissingnessPattern) -> list[Split]:
        """Return one split per origin, the earliest first."""
        observations = pattern.observations
        splits = []
        for window in self._select_windows(pattern):
            train_mask, future_mask = window.split_times(observations.time)
            if self.label_subset:
                future_mask &= self.label_subset.compute_observation_mask(observations)
            if future_mask.any():
                indices = _sample_forecast_indices(observations, train_mask, future_mask, self.rng)
                splits.append(
                    Split(observations, pattern.axis_metadata, train_mask, indices, is_origin=True)
                )
        return splits

    def _select_windows(self, pattern: MissingnessPattern) -> list[ForecastWindow]:
        """Select windows whose origins have at least a third of the observations before them."""
        config, times = ORIGIN_CONFIG, pattern.time_grid.times
        max_count = min(
            config.max_holdout_fraction * len(times), len(times) - config.min_training_times
        )
        if max_count < 1:
            return []
        early_time = np.quantile(pattern.observations.time, config.max_holdout_fraction)
        max_count = min(max_count, max(int(np.count_nonzero(times > early_time)), 1))
        min_count = 1.0
        if not pattern.time_grid.is_regular:
            min_count = np.clip(config.min_irregular_holdout_fraction * len(times), 1, max_count)
        counts = np.geomspace(min_count, max_count, config.n_origins)
        windows = build_forecast_windows(times, np.rint(counts).astype(int))
        n_cells = len(pattern.observations.cell_starts) - 1
        n_extra = min(
            len(times) // (config.times_per_extra_origin * n_cells), config.max_extra_origins
        )
        spacing = min(int(max_count) // (n_extra + 1), config.extra_origin_spacing)
        if spacing:
            windows += build_forecast_windows(
                times, spacing * np.arange(1, n_extra + 1), config.extra_horizon
            )
        return sorted(windows)


def _sample_forecast_indices(
    observations: Observations, train_mask: Array, future_mask: Array, rng: np.random.Generator
) -> Array:
    """Sample sorted indices under `future_mask`, with weights 1/√horizon.

    If most of them continue a series that is active at the origin, only those are used.
    """
    history = observations.select_subset(train_mask)
    is_active = np.logical_or.reduceat(train_mask, observations.cell_starts[:-1])
    is_active[is_active] = ~find_ended_series(history)
    indices = np.flatnonzero(future_mask)
    continues_series = is_active[np.searchsorted(observations.cell_starts, indices, "right") - 1]
    if 2 * continues_series.sum() > len(indices):
        indices = indices[continues_series]
    max_size = ORIGIN_CONFIG.max_validation_size
    if len(indices) <= max_size:
        return indices
    # The smallest exponential keys are a weighted sample without replacement.
    horizons = observations.time[indices] - history.time.max()
    keys = rng.standard_exponential(len(indices)) * np.sqrt(horizons)
    return np.sort(indices[np.argpartition(keys, max_size)[:max_size]])
