"""The settings of the regression on covariates and calendar events."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RegressionConfig:
    """The basis, the prewhitening, the shrinkage and the selection of calendar events.

    Attributes
    ----------
    n_knots, max_levels
        A numeric covariate's spline has this many inner knots. The rarer categories beyond
        `max_levels` share one effect.
    min_window, min_cycles, max_windows_per_period
        The local level averages at least this many observations. A seasonality is removed if the
        table has this many periods of it, and a period spans at most this many windows.
    log_offset, count_offset
        Added before taking logarithms: a fraction of the cell's mean, and at least this for counts.
    n_iterations, huber_threshold
        The Gauss–Newton steps, and their robustness in mean absolute residuals.
    time_block_counts
        Standard errors are the largest of those clustered by day and by this many blocks.
    min_squared_z
        A term whose columns have a smaller mean z² is dropped.
    n_slope_blocks, min_slope_z, min_group_size
        Groups get their own slopes if those agree between this many blocks of time, by this z, and
        if groups of phases have this many observations on average.
    max_log_factor
        Bounds a multiplicative effect.
    significance_level, min_event_z, max_events
        The family-wise error rate of learned dates, the z of a separate effect, and their number.
    """

    n_knots: int = 5
    max_levels: int = 40
    min_window: int = 15
    min_cycles: int = 3
    max_windows_per_period: float = 5.0
    log_offset: float = 0.05
    count_offset: float = 2.0
    n_iterations: int = 3
    huber_threshold: float = 1.5
    time_block_counts: tuple[int, ...] = (7, 20)
    min_squared_z: float = 2.0
    n_slope_blocks: int = 10
    min_slope_z: float = 2.0
    min_group_size: int = 20
    max_log_factor: float = 6.0
    significance_level: float = 0.05
    min_event_z: float = 3.0
    max_events: int = 40


REGRESSION_CONFIG = RegressionConfig()
