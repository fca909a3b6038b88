"""The settings of the vector autoregression."""

from dataclasses import dataclass


@dataclass(frozen=True)
class VarConfig:
    """The tables that it applies to, its lags and penalties, and its iterations.

    Attributes
    ----------
    max_series, min_steps, min_density, max_panel_entries
        The limits on the panel. The density is in observations per entry.
    n_diagonal_lags, n_cross_lags
        A series depends on this many of its own lags, and of the other series'.
    min_periods
        A seasonality needs this many periods to give lags.
    min_phase_count
        It needs this many observations per series and phase to give means.
    diagonal_ridge, cross_ridge
        Shrink own coefficients toward the pooled ones, and cross coefficients toward zero. They are
        in units of the innovation variance, the second for each series.
    covariance_prior_steps
        Correlations shrink toward zero by this many steps for each series.
    n_initial_iterations, final_threshold
        The low-rank initialization, whose threshold falls to this fraction of the top singular
        value.
    n_em_iterations, n_solver_iterations
        Stochastic EM, and the conjugate gradients in each of its steps.
    """

    max_series: int = 300
    min_steps: int = 20
    min_density: float = 0.3
    max_panel_entries: int = 2_000_000
    n_diagonal_lags: int = 4
    n_cross_lags: int = 2
    min_periods: int = 3
    min_phase_count: int = 12
    diagonal_ridge: float = 50.0
    cross_ridge: float = 15.0
    covariance_prior_steps: float = 0.2
    n_initial_iterations: int = 12
    final_threshold: float = 0.03
    n_em_iterations: int = 5
    n_solver_iterations: int = 20


VAR_CONFIG = VarConfig()
