"""The settings of stacking and of updates."""

from dataclasses import dataclass


@dataclass(frozen=True)
class EnsembleConfig:
    """How members are weighted, refitted and updated.

    Attributes
    ----------
    gap_ridge, forecast_ridge
        Shrink the weights toward the inverse squared errors. Few origins cannot show which
        forecast errors cancel, so those are shrunk more.
    min_weight
        A smaller weight is set to zero.
    max_forecast_error
        Standardized forecast errors are clipped to this for their typical size.
    cross_regime_weight
        Every gap has this much weight in the other gap regime.
    max_magnitude_ratio
        Beyond it, labels are in different units, and errors in gaps are made relative.
    cell_error_tolerance, cell_score_decay
        The log ratio of squared errors in one cell that chance explains, and the part of the
        earlier evidence that an update keeps.
    consensus_range, n_consensus_steps
        Members' forecasts are compared over this fraction of the time range, at this many steps.
    max_refit_error_ratio
        A chain has diverged if its refit's in-sample error exceeds this multiple of its
        out-of-fold error.
    max_test_size
        The observations on which divergence and distribution shift are tested.
    max_added_fraction, min_batch_coverage
        An update refits from scratch once updates have added this fraction of observations, or if
        the 90% intervals cover less of its batch.
    """

    gap_ridge: float = 0.02
    forecast_ridge: float = 0.1
    min_weight: float = 0.05
    max_forecast_error: float = 3.0
    cross_regime_weight: float = 0.1
    max_magnitude_ratio: float = 1e3
    cell_error_tolerance: float = 1.0
    cell_score_decay: float = 0.8
    consensus_range: float = 0.25
    n_consensus_steps: int = 8
    max_refit_error_ratio: float = 2.0
    max_test_size: int = 2000
    max_added_fraction: float = 0.5
    min_batch_coverage: float = 0.3


ENSEMBLE_CONFIG = EnsembleConfig()
