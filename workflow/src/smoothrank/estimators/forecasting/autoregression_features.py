"""The features of a pooled autoregression: moving averages known at each forecast origin."""

from typing import NamedTuple

import numpy as np

from smoothrank.estimators.forecasting.config import AUTOREGRESSION_CONFIG as CONFIG
from smoothrank.estimators.forecasting.panel import SeasonalPhases
from smoothrank.utils.arrays import Array
from smoothrank.utils.series import compute_ewma, sum_by_group


class AutoregressionFeatures(NamedTuple):
    """The features of every series at pairs of an origin and a target step.

    Attributes
    ----------
    prior_forecast : (n_series, n_pairs)
        A moving average plus the seasonal changes; NaN before a series starts.
    columns : (n_series, n_pairs, n_columns)
        Differences between moving averages, in float32.
    summary_indices
        A few columns that represent all of them, for means over groups of series.
    one_step_errors : (n_series, n_steps)
        The errors of `prior_forecast` one step ahead.
    """

    prior_forecast: Array
    columns: Array
    summary_indices: list[int]
    one_step_errors: Array


def build_features(
    values: Array, seasons: tuple[SeasonalPhases, ...], origins: Array, targets: Array
) -> AutoregressionFeatures:
    """Compute features from the `values` (n_series, n_steps) up to each of the `origins` alone.

    A seasonal feature is the change from a moving average of past seasonal means to the target's
    seasonal mean. Each seasonality describes what the shorter ones leave.
    """
    base_rate = CONFIG.base_level_rate
    other_rates = [rate for rate in CONFIG.level_rates if rate != base_rate]
    level = compute_ewma(values, base_rate)
    prior_forecast = level[:, origins]
    errors = values - _delay_series(level)
    columns = [
        (compute_ewma(values, rate)[:, origins] - prior_forecast).astype(np.float32)
        for rate in other_rates
    ]
    summary_indices = list(range(len(columns)))
    residuals = values
    for position, season in enumerate(seasons):
        smoother = _SeasonalSmoother(season, residuals, origins, targets)
        for seasonal_rate in CONFIG.seasonal_rates:
            past_means, target_means = smoother.compute_means(seasonal_rate)
            observed_means = np.where(np.isnan(values), np.nan, past_means)
            for rate in (*other_rates, base_rate):
                level = compute_ewma(observed_means, rate)
                columns.append((target_means - level[:, origins]).astype(np.float32))
            summary_indices.append(len(columns) - 1)
        # A phase that spans many steps repeats too seldom to be trusted without the regression.
        if position == 0 or smoother.has_phase_per_step:
            prior_forecast = prior_forecast + np.nan_to_num(columns[-1])
            errors = errors - np.nan_to_num(past_means - _delay_series(level))
        residuals = residuals - past_means
    stacked = np.array(columns)
    stacked[np.isnan(stacked)] = 0
    stacked = np.ascontiguousarray(stacked.transpose(1, 2, 0))
    return AutoregressionFeatures(prior_forecast, stacked, summary_indices, errors)


def _delay_series(series: Array) -> Array:
    return np.pad(series[:, :-1], ((0, 0), (1, 0)), constant_values=np.nan)


class _SeasonalSmoother:
    """Moving averages over the earlier occurrences of a phase, each a block of adjacent steps."""

    def __init__(
        self, season: SeasonalPhases, values: Array, origins: Array, targets: Array
    ) -> None:
        n_steps = values.shape[1]
        starts_block = np.diff(season.phases, prepend=-1) != 0
        block_ids = np.cumsum(starts_block) - 1
        past_ids = block_ids[:n_steps]
        self.block_phases = season.phases[starts_block][: past_ids[-1] + 1].astype(np.int64)
        self.has_phase_per_step = 2 * len(self.block_phases) > n_steps
        self.block_means = values
        if len(self.block_phases) < n_steps:
            counts = sum_by_group(1.0 - np.isnan(values), past_ids)
            sums = sum_by_group(np.nan_to_num(values), past_ids)
            self.block_means = sums / np.where(counts, counts, np.nan)
        self.previous_blocks = self._find_latest_blocks(season.phases[:n_steps], past_ids)
        self.target_blocks = self._find_latest_blocks(
            season.phases[targets], block_ids[origins + 1]
        )
        self.running_mean = compute_ewma(values, 0)
        self.origins = origins

    def compute_means(self, rate: float) -> tuple[Array, Array]:
        """Return the mean that was known before each past step, and at the origin for each target.

        A phase without a value yet has the running mean.
        """
        means = compute_ewma(self.block_means, rate, self.block_phases)
        means = np.pad(means, ((0, 0), (0, 1)), constant_values=np.nan)
        past_means, target_means = means[:, self.previous_blocks], means[:, self.target_blocks]
        return (
            np.where(np.isnan(past_means), self.running_mean, past_means),
            np.where(np.isnan(target_means), self.running_mean[:, self.origins], target_means),
        )

    def _find_latest_blocks(self, phases: Array, stop_blocks: Array) -> Array:
        """Find the last block of each phase before its stop block, or −1."""
        stride = len(self.block_phases) + 1
        order = np.argsort(self.block_phases, kind="stable")
        keys = self.block_phases[order] * stride + order
        positions = np.searchsorted(keys, phases.astype(np.int64) * stride + stop_blocks) - 1
        is_found = (positions >= 0) & (self.block_phases[order[positions]] == phases)
        return np.where(is_found, order[positions], -1)
