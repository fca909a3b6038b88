"""The settings of the pooled autoregressions."""

from dataclasses import dataclass


@dataclass(frozen=True)
class AutoregressionConfig:
    """The features, training examples and penalties.

    Attributes
    ----------
    level_rates, base_level_rate, seasonal_rates
        The smoothing rates of the moving averages: over steps, and over periods with the slowest
        last. Changes are measured from the average at the base rate.
    n_examples, min_pairs, max_pairs
        The training examples, and the pairs of an origin and a horizon that all series share.
    horizon_ratio
        Coefficients are linear between horizons that grow by this ratio.
    recency_rate
        The log of the last origin's weight relative to the first.
    huber_threshold
        In mean absolute residuals.
    ridge, ridge_per_column, group_ridge
        Penalties relative to a column's sum of squares: a constant, one for each column per
        independent example, and one on group means for the fraction of the steps in a horizon.
    pooled_scale_fraction
        Each series' error scale includes this fraction of the median series'.
    max_scale_ratio
        A series that varies this many times less than the median one is taken to be in other units.
    max_noise_fraction
        With more of the values' mean in the variance of their roots, series are intermittent.
    min_seasonal_factor
        A value with a smaller seasonal factor cannot be adjusted, and counts as missing.
    min_lags, max_lags, lag_ridge, max_excursion
        The recursive autoregression's order and penalty, and how many times a series' range its
        forecasts may lie outside that range.
    """

    level_rates: tuple[float, ...] = (1.0, 0.5, 0.2, 0.06, 0.015)
    base_level_rate: float = 0.2
    seasonal_rates: tuple[float, ...] = (1.0, 0.4, 0.1)
    n_examples: int = 30_000
    min_pairs: int = 100
    max_pairs: int = 8000
    horizon_ratio: float = 3.0
    recency_rate: float = 2.0
    huber_threshold: float = 1.3
    ridge: float = 0.01
    ridge_per_column: float = 0.3
    group_ridge: float = 6.0
    pooled_scale_fraction: float = 0.3
    max_scale_ratio: float = 10.0
    max_noise_fraction: float = 0.3
    min_seasonal_factor: float = 0.1
    min_lags: int = 10
    max_lags: int = 200
    lag_ridge: float = 5e-4
    max_excursion: float = 3.0


AUTOREGRESSION_CONFIG = AutoregressionConfig()
