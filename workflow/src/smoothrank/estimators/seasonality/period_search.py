"""Candidate periods, from a panel's periodogram and its autocorrelations."""

from typing import NamedTuple

import numpy as np
import scipy.fft

from smoothrank.estimators.seasonality.binned_panel import BinnedPanel, standardize_series
from smoothrank.estimators.seasonality.config import SEASONALITY_CONFIG as CONFIG
from smoothrank.utils.arrays import Array


class CandidatePeriod(NamedTuple):
    """A period in normalized time, and whether its spectral peak is far above its neighbors."""

    period: float
    is_sharp: bool


def find_candidate_periods(panel: BinnedPanel) -> list[CandidatePeriod]:
    """List the periods to test, in order of preference."""
    series = standardize_series(panel.compute_detrended_sums(panel.span / 2), panel.counts)
    peaks = _find_spectral_peaks(series)
    # The strongest peak may be a harmonic of the true period.
    candidates = [
        CandidatePeriod(multiple * peak.period, peak.is_sharp)
        for peak in peaks[:1]
        for multiple in range(1, CONFIG.max_harmonic + 1)
    ]
    candidates += peaks[1:] + _find_autocorrelation_peak(series)
    return [CandidatePeriod(period * panel.bin_width, is_sharp) for period, is_sharp in candidates]


def _find_spectral_peaks(series: Array) -> list[CandidatePeriod]:
    """Find the most prominent peaks of the summed Hann-windowed periodograms, in bins."""
    n_bins = series.shape[1]
    fft_length = scipy.fft.next_fast_len(2 * n_bins, real=True) * 2
    tapered = (series * np.hanning(n_bins + 2)[1:-1]).astype(np.float32)
    spectra = scipy.fft.rfft(tapered, fft_length)
    power = np.append(np.sum(np.abs(spectra) ** 2, axis=0, dtype=np.float64), 0) + 1e-30
    maxima = 1 + np.flatnonzero((power[1:-1] > power[:-2]) & (power[1:-1] >= power[2:]))
    maxima = maxima[maxima * n_bins >= CONFIG.min_searched_periods * fft_length]
    peaks = []
    for index in maxima[np.argsort(-power[maxima])][: CONFIG.n_tested_peaks]:
        # The window must be symmetric, or a decaying spectrum would look like a peak.
        half_width = min(CONFIG.peak_half_width * fft_length // n_bins, index)
        prominence = power[index] / np.median(power[index - half_width : index + half_width + 1])
        if prominence > 2:
            # Refine the frequency by parabolic interpolation of the log power.
            left, center, right = np.log(power[index - 1 : index + 2])
            shift = (right - left) / (2 * (2 * center - left - right))
            period = fft_length / min(index + shift, fft_length / 2)
            peaks.append(CandidatePeriod(period, bool(prominence > CONFIG.min_peak_prominence)))
    return sorted(peaks, key=lambda peak: not peak.is_sharp)[: CONFIG.n_spectral_peaks]


def _find_autocorrelation_peak(series: Array) -> list[CandidatePeriod]:
    """Find the lag at which some series' differences repeat best.

    That finds a train of spikes, whose harmonics are all equally strong.
    """
    n_bins = series.shape[1]
    max_lag = int(n_bins / CONFIG.min_searched_periods)
    if max_lag < 2:
        return []
    fft_length = scipy.fft.next_fast_len(2 * n_bins, real=True)
    spectra = scipy.fft.rfft(np.diff(series), fft_length)
    covariances = scipy.fft.irfft(np.abs(spectra) ** 2, fft_length)[:, : max_lag + 1]
    correlations = covariances[:, 2:] / (covariances[:, :1] + 1e-30)
    return [CandidatePeriod(2 + int(correlations.max(axis=0).argmax()), is_sharp=False)]
