"""All of a table's series on a regular time grid, and their agreement between periods."""

from typing import NamedTuple

import numpy as np

from smoothrank.core.observations import Observations
from smoothrank.core.seasonality import Seasonality
from smoothrank.core.time_axis import TimeAxis, TimeGrid
from smoothrank.estimators.seasonality.config import SEASONALITY_CONFIG as CONFIG
from smoothrank.utils.arrays import Array
from smoothrank.utils.series import compute_moving_sum, sum_by_group

_EPSILON = 1e-12


class SeasonalityScore(NamedTuple):
    """The mean product of values at the same phase in different periods, on three scales.

    `z_score` is in standard errors, `variance` in the squared units of the standardized values,
    and `correlation` relative to the detrended series' variance.
    """

    z_score: float
    variance: float
    correlation: float


class BinnedPanel:
    """One series for the whole table, and one for each cell, row and column.

    Where those are too many for `max_panel_entries`, several share a series, so that every
    observation still counts.

    Attributes
    ----------
    span, bin_width
        The length of the time range and of one bin, in normalized time.
    times : (n_bins,)
        The mean observed time in each bin, or the center of an empty bin.
    sums, counts : (n_series, n_bins)
        The sum and the number of the values, after removing row, column and cell means.
    """

    def __init__(
        self, observations: Observations, time_grid: TimeGrid, time_axis: TimeAxis
    ) -> None:
        start_time = time_grid.times[0]
        self.time_axis = time_axis
        self.is_regular = time_grid.is_regular
        self.span = float(time_grid.times[-1] - start_time + time_grid.step)
        steps_per_bin = 1 if time_grid.is_regular else 2
        self.bin_width = max(time_grid.step * steps_per_bin, self.span / CONFIG.max_time_bins)
        bins = np.rint((observations.time - start_time) / self.bin_width).astype(np.intp)
        bin_sizes = np.bincount(bins)
        self.times = np.where(
            bin_sizes > 0,
            np.bincount(bins, observations.time) / np.maximum(bin_sizes, 1),
            start_time + self.bin_width * np.arange(len(bin_sizes)),
        )
        self.sums, self.counts = _aggregate_series(observations, bins, len(bin_sizes))

    def score_seasonality(self, seasonality: Seasonality) -> SeasonalityScore:
        """Measure how well the detrended series agree between the periods of `seasonality`.

        The z-score is that of a Mantel test, which permutes times and so allows for correlated
        series. If one series alone is almost periodic, its Bonferroni-adjusted score counts too.
        """
        seasonal_bins = np.rint(seasonality.compute_bin_position(self.time_axis, self.times))
        starts = np.flatnonzero(np.diff(seasonal_bins, prepend=np.inf))
        sums = np.add.reduceat(self.compute_detrended_sums(seasonality.period), starts, axis=1)
        counts = np.add.reduceat(self.counts, starts, axis=1)
        phases = seasonality.compute_phase(seasonal_bins[starts])

        def sum_pair_products(series: Array) -> Array:
            """Sum, for each series, the products of distinct entries that share a phase."""
            return np.sum(sum_by_group(series, phases) ** 2, axis=1) - np.sum(series**2, axis=1)

        is_observed = 1.0 * (counts > 0)
        standardized = standardize_series(sums, counts)
        products, n_pairs = sum_pair_products(standardized), sum_pair_products(is_observed)
        variance = 2 * n_pairs.sum() * _estimate_variance_inflation(standardized, is_observed)
        series_z_scores = products / np.sqrt(2 * n_pairs + _EPSILON)
        correlations = products / np.maximum(n_pairs, 1)
        is_periodic = correlations > CONFIG.min_series_correlation
        return SeasonalityScore(
            z_score=max(
                products.sum() / np.sqrt(variance + _EPSILON),
                np.max(is_periodic * series_z_scores) - np.sqrt(2 * np.log(len(sums))),
            ),
            variance=sum_pair_products(sums).sum() / max(sum_pair_products(counts).sum(), 1),
            correlation=max(
                products.sum() / max(n_pairs.sum(), 1), np.max(is_periodic * correlations)
            ),
        )

    def subtract_seasonality(self, seasonality: Seasonality) -> None:
        """Subtract each series' detrended mean at each phase."""
        phases = seasonality.find_nearest_phase(self.time_axis, self.times)
        phase_sums = sum_by_group(self.compute_detrended_sums(seasonality.period), phases)
        means = phase_sums / np.maximum(sum_by_group(self.counts, phases), 1)
        self.sums = self.sums - self.counts * means[:, phases]

    def compute_detrended_sums(self, period: float) -> Array:
        """Return `sums` less a centered moving average over `period`."""
        window_length = round(period / self.bin_width)
        window_counts = np.maximum(compute_moving_sum(self.counts, window_length), 1)
        trend = compute_moving_sum(self.sums, window_length) / window_counts
        return self.sums - self.counts * trend


def standardize_series(sums: Array, counts: Array) -> Array:
    """Scale the observed entries of each series to a mean square of 1; 0 if it is constant."""
    series = sums / np.sqrt(np.maximum(counts, 1))
    n_observed = np.maximum(np.count_nonzero(counts, axis=1, keepdims=True), 1)
    return series / np.sqrt(np.sum(series**2, axis=1, keepdims=True) / n_observed + _EPSILON)


def _estimate_variance_inflation(standardized: Array, is_observed: Array) -> float:
    """Compute the mean square of two times' inner product, relative to independent series."""
    n_series, n_bins = standardized.shape
    gram = standardized @ standardized.T if n_series < n_bins else standardized.T @ standardized
    off_diagonal = np.sum(gram**2) - np.sum(np.sum(standardized**2, axis=0) ** 2)
    n_observed = is_observed.sum(axis=1)
    return max(float(off_diagonal / max(n_observed @ (n_observed - 1), 1)), 1.0)


def _aggregate_series(observations: Observations, bins: Array, n_bins: int) -> tuple[Array, Array]:
    """Compute the `sums` and `counts` of a `BinnedPanel`, given each observation's time bin."""
    cell_indices = observations.compute_cell_indices()
    residual = observations.value - observations.value.mean()
    for groups in (observations.row, observations.col, cell_indices):
        shrunk_means = np.bincount(groups, residual) / (np.bincount(groups) + 1)
        residual = residual - shrunk_means[groups]

    groupings = [cell_indices]
    if cell_indices[-1]:
        groupings.append(np.zeros(len(residual), np.intp))
    if min(observations.space.shape) > 1:
        groupings += [observations.row, observations.col]
    max_series = max(CONFIG.max_panel_entries // n_bins, 1)
    sums, counts = [], []
    for groups in groupings:
        n_series = min(groups.max() + 1, max_series)
        flat_indices = groups.astype(np.intp) % n_series * n_bins + bins
        sums.append(np.bincount(flat_indices, residual, n_series * n_bins))
        counts.append(np.bincount(flat_indices, minlength=n_series * n_bins))
    return np.concatenate(sums).reshape(-1, n_bins), np.concatenate(counts).reshape(-1, n_bins)
