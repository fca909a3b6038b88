"""The settings of seasonality detection."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SeasonalityConfig:
    """The thresholds of the tests, and the limits on their cost.

    Attributes
    ----------
    min_calendar_z_score, min_calendar_periods
        The evidence that a calendar's seasonality needs. Estimators shrink seasonal effects, so a
        false detection costs little.
    min_searched_z_score, min_searched_periods
        The same for a period that was selected among all possible ones.
    min_series_correlation
        The correlation between periods at which one series is evidence on its own.
    n_spectral_peaks, max_harmonic
        The periods of this many peaks are tested, each times 1 to `max_harmonic`.
    n_tested_peaks, peak_half_width, min_peak_prominence
        Among that many maxima, a peak is sharp if its power is this multiple of the median within
        that many Fourier frequencies.
    min_correlation, min_total_correlation
        Without a sharp peak: the correlation between periods, and that times their number.
    min_relative_variance
        The first candidate period that explains this fraction of the best one's variance wins.
    sideband_width
        Periods within this relative distance of a detected one, or of its harmonic, belong to it.
    period_error
        The error of an estimated frequency, in Fourier frequencies.
    max_panel_entries, max_time_bins
        Beyond these, series are added together, and so are adjacent times.
    max_phases, n_unaligned_phases
        The phases of a period: at most, and if it is not a whole number of time steps.
    min_day_type_deviations, min_day_type_distance
        A day changes type if it lies this many median absolute deviations from its own type, and
        this fraction of the way to the other.
    """

    min_calendar_z_score: float = 2.5
    min_calendar_periods: float = 1.7
    min_searched_z_score: float = 7.0
    min_searched_periods: float = 3.0
    min_series_correlation: float = 0.8
    n_spectral_peaks: int = 3
    max_harmonic: int = 4
    n_tested_peaks: int = 200
    peak_half_width: int = 12
    min_peak_prominence: float = 16.0
    min_correlation: float = 0.25
    min_total_correlation: float = 4.0
    min_relative_variance: float = 0.85
    sideband_width: float = 0.05
    period_error: float = 0.2
    max_panel_entries: int = 2**17
    max_time_bins: int = 2**16
    max_phases: int = 1008
    n_unaligned_phases: int = 24
    min_day_type_deviations: float = 6.0
    min_day_type_distance: float = 0.6


SEASONALITY_CONFIG = SeasonalityConfig()
