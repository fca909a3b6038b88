"""The settings of the calibration."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CalibrationConfig:
    """The scale regression, the quantiles of the scores, and extrapolation.

    Attributes
    ----------
    min_validation_count
        A gap type with fewer validation observations counts as not validated.
    ridge, tail_shape
        The penalty of the scale regression, and the shape of its Lomax distribution.
    min_model_std_coefficient
        Being above −1, it makes the corrected standard deviation increase with the model's.
    max_error_ratio
        Standardized errors are clipped to this before they are averaged.
    max_forecast_error
        Forecast errors are clipped to this many of the model's standard deviations.
    forecast_std_ratios
        The limits on the factor by which the scale regression changes a forecast's deviation.
    min_level
        Added to a prediction's normalized level before its logarithm is taken.
    cluster_interval, cluster_weight_exponent
        Errors of one cell within this normalized time are one cluster, in which each has the
        cluster's size to this power as its weight.
    full_gap_count, max_gap_log_error
        If fewer held-out gaps were as long as a query's, its log scale shrinks toward the model's
        own. Chance explains a difference of the latter over the square root of their number.
    min_count_variance, min_gamma_shape
        Keep a distribution with a mean near zero from degenerating.
    max_score, n_score_knots
        The range of the stored normal scores, and their number in each gap type.
    gap_type_prior_count, prior_count
        The scores of a gap type shrink toward all scores, and those toward Student's t.
    max_centering_shift, max_centering_size
        The limits on the shift of the scores that removes their bias, and on its sample.
    extrapolation_factor
        Widens every low-confidence prediction.
    reference_level
        The coverage at which anomalies and distribution shifts are measured.
    """

    min_validation_count: int = 20
    ridge: float = 10.0
    tail_shape: float = 4.0
    min_model_std_coefficient: float = -0.4
    max_error_ratio: float = 6.0
    max_forecast_error: float = 4.0
    forecast_std_ratios: tuple[float, float] = (0.5, 2.0)
    min_level: float = 0.02
    cluster_interval: float = 0.03
    cluster_weight_exponent: float = -0.7
    full_gap_count: int = 40
    max_gap_log_error: float = 1.5
    min_count_variance: float = 0.01
    min_gamma_shape: float = 0.02
    max_score: float = 3.5
    n_score_knots: int = 57
    gap_type_prior_count: int = 150
    prior_count: int = 20
    max_centering_shift: float = 0.2
    max_centering_size: int = 48
    extrapolation_factor: float = 1.5
    reference_level: float = 0.9


CALIBRATION_CONFIG = CalibrationConfig()
