"""The input of a forecaster: each cell's history, and the seasonal phases of all steps."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from smoothrank.core.observations import Observations
from smoothrank.core.seasonality import Seasonality
from smoothrank.core.time_axis import TimeAxis
from smoothrank.estimators.forecasting.config import AUTOREGRESSION_CONFIG as CONFIG
from smoothrank.estimators.forecasting.level_shifts import remove_level_shifts
from smoothrank.estimators.step_grid import StepGrid
from smoothrank.utils.arrays import Array
from smoothrank.utils.series import compute_ewma


class SeasonalPhases(NamedTuple):
    """The `phases` (n_steps + horizon,) of past and future steps, and the steps per `period`."""

    phases: Array
    period: float


@dataclass(frozen=True, eq=False)
class Panel:
    """One series for each observed cell.

    Attributes
    ----------
    values : (n_series, n_steps)
        NaN where a cell has no observation. Each series is freed of a level shift, and divided by
        its mean absolute value.
    magnitudes : (n_series, 1)
        Those divisors.
    row, col : (n_series,)
        Each series' labels.
    seasons
        One per seasonality, by increasing period.
    horizon
        The number of steps to forecast.
    is_nonnegative
        Whether zero is a floor of the forecasts. Seasons and errors are then multiplicative.
    """

    values: Array
    magnitudes: Array
    row: Array
    col: Array
    seasons: tuple[SeasonalPhases, ...]
    horizon: int
    is_nonnegative: bool

    @classmethod
    def from_observations(
        cls,
        observations: Observations,
        time_axis: TimeAxis,
        seasonalities: tuple[Seasonality, ...],
        step: float,
        horizon: int,
        is_nonnegative: bool,
    ) -> "Panel":
        grid = StepGrid.from_observed_times(np.unique(observations.time), step)
        _, row, col = observations.points.take(observations.cell_starts[:-1])
        values = grid.build_panel(observations, observations.compute_cell_indices(), len(row))
        times = np.append(grid.times, grid.times[-1] + step * np.arange(1, horizon + 1))
        seasons = tuple(
            SeasonalPhases(
                seasonality.find_nearest_phase(time_axis, times), seasonality.full_period / step
            )
            for seasonality in seasonalities
            if seasonality.period < step * len(grid)
        )
        period = max((round(season.period) for season in seasons), default=1)
        values = remove_level_shifts(values, period, is_nonnegative)
        magnitudes = np.nanmean(np.abs(values), axis=1, keepdims=True)
        magnitudes[magnitudes == 0] = np.abs(observations.value).mean() or 1
        return cls(values / magnitudes, magnitudes, row, col, seasons, horizon, is_nonnegative)

    @cached_property
    def is_observed(self) -> Array:
        return ~np.isnan(self.values)

    @cached_property
    def density(self) -> float:
        """The observed fraction of the entries, from each series' start and at observed steps."""
        is_observed = self.is_observed[:, self.is_observed.any(axis=0)]
        return float(is_observed.sum() / np.logical_or.accumulate(is_observed, axis=1).sum())

    @cached_property
    def root_noise_fractions(self) -> Array:
        """The noise variance of each series' square root over its mean, as (n_series, 1)."""
        roots, rate = np.sqrt(self.values), CONFIG.level_rates[-1]
        # Seasonal changes are no noise.
        variances = [
            compute_ewma((roots[:, lag:] - roots[:, :-lag]) ** 2 / 2, rate)[:, -1:]
            for lag in {1, *(round(season.period) for season in self.seasons)}
            if lag < roots.shape[1]
        ]
        mean_values = compute_ewma(self.values, rate)[:, -1:]
        return np.nan_to_num(np.fmin.reduce(variances) / (mean_values + 1e-9))

    @property
    def is_intermittent(self) -> bool:
        """Whether it is non-negative, and so noisy that squaring a forecast root is biased."""
        if not self.is_nonnegative:
            return False
        mean_fraction = np.average(self.root_noise_fractions, weights=self.magnitudes)
        return bool(mean_fraction > CONFIG.max_noise_fraction)

    @cached_property
    def groupings(self) -> list[Array]:
        """Each series' group in the whole table and, with two label axes, in each of those."""
        label_ids = [np.unique(labels, return_inverse=True)[1] for labels in (self.row, self.col)]
        coarse_ids, fine_ids = sorted(label_ids, key=np.max)
        if not fine_ids.any():
            return []
        table_ids = np.zeros_like(coarse_ids)
        return [table_ids, coarse_ids, fine_ids] if coarse_ids.any() else [table_ids]


class ForecastPaths(NamedTuple):
    """The `mean` and the error's `std` at horizons 1, 2, ..., each (n_series, horizon).

    `noise_fraction`, (n_series,), is the part of the first error's variance that does not persist.
    """

    mean: Array
    std: Array
    noise_fraction: Array
