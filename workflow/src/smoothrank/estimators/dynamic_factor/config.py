"""The hand-set constants of the dynamic factor model.

Variances are in units of the standardized response, and lengthscales in units of the time range.
Kernels receive these as arguments, so an edit here recompiles nothing.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class AdaptationConfig:
    """How a new chain selects its factors and random effects.

    Attributes
    ----------
    n_warmup_sweeps
        The first sweeps have no linearization, over-relaxation or noise multipliers.
    selection_interval, n_sweeps
        Terms are selected at each multiple of `selection_interval` below `n_sweeps`, and are then
        fixed. That does not imply convergence. The last selection only removes terms.
    n_selection_steps
        The Metropolis steps on a random effect's hyperparameters, before its gain is evaluated.
    min_log_likelihood_gain
        A random effect is selected if its gain in log marginal likelihood exceeds this.
    min_factor_snr
        A factor with a lower signal-to-noise ratio is inactive.
    min_observations_per_cell
        With fewer on average, cells have no random effect.
    min_group_size
        Groups get their own seasonal states or noise multipliers if they have this many
        observations on average.
    max_scale_ratio
        A warm start becomes a new chain if the observations' scales have changed by more than this
        ratio, in root mean square.
    """

    n_warmup_sweeps: int = 4
    selection_interval: int = 6
    n_sweeps: int = 24
    n_selection_steps: int = 24
    min_log_likelihood_gain: float = 6.0
    min_factor_snr: float = 0.5
    min_observations_per_cell: float = 1.15
    min_group_size: int = 3
    max_scale_ratio: float = 3.0


@dataclass(frozen=True)
class SamplerConfig:
    """The moves of a sweep.

    Attributes
    ----------
    overrelaxation
        See `Term.draw_conditional`.
    update_interval
        The sweeps between updates of the variance multipliers and, after adaptation, of all
        hyperparameters.
    single_step_node_count
        Such an update has one Metropolis step on this many nodes. See `count_metropolis_steps`.
    proposal_scale
        The scale of the steps' Cauchy increments.
    max_sample_size, sample_block_size
        A few scalars are estimated from at most this many nodes or observations. Nodes are sampled
        in consecutive blocks.
    variance_floor, high_variance_floor
        Lower bounds on each observation's variance, as fractions of the mean squared residual.
        Very precise observations slow down mixing, and factors overfit them in short series.
    n_pseudo_knots
        While seasonality is fitted first, a local variance is shrunk toward the global one with the
        weight of this many knots.
    """

    overrelaxation: float = 0.5
    update_interval: int = 4
    single_step_node_count: int = 10_000
    proposal_scale: float = 0.5
    max_sample_size: int = 6144
    sample_block_size: int = 512
    variance_floor: float = 0.03
    high_variance_floor: float = 0.5
    n_pseudo_knots: float = 8.0


@dataclass(frozen=True)
class PriorConfig:
    """The priors, and the starting values.

    Attributes
    ----------
    min_factor_lengthscale_steps
        A temporal factor's fast process may be nearly white noise. All other lengthscales are at
        least one step, or they could not be distinguished from the noise.
    max_slow_lengthscale, max_matern_lengthscale
        These processes may be nearly constant, and nearly linear. The fast one decays within the
        time range.
    max_log_variance
        Without this bound, terms that cancel could grow without limit.
    log_variance_rate
        The rate of the Laplace prior on each log variance. It lets an inactive process recover.
    loading_variance_floor
        Added to each loading coefficient's sum of squares over the labels.
    pseudo_labels_per_dimension
        The loadings' covariance is shrunk toward its diagonal with this weight.
    max_multiplier
        Bounds a variance multiplier, and its reciprocal.
    n_degrees_of_freedom, max_sampled_groups
        The multipliers' degrees of freedom are one of this many powers of 2, from 2 on. They are
        drawn given a systematic sample of the groups.
    initial_noise_variance, initial_fast_lengthscale_steps
        See `HyperparameterSpace.initialize_hyperparameters`.
    initial_factor_variance, initial_loading_spread, initial_effect_variance_fraction
        A temporal factor's first variance, the standard deviation of the first loadings around a
        constant, and a new random effect's variance over the median noise variance.
    """

    min_factor_lengthscale_steps: float = 0.2
    max_slow_lengthscale: float = 1e4
    max_matern_lengthscale: float = 10.0
    max_log_variance: float = 2.5
    log_variance_rate: float = 0.15
    loading_variance_floor: float = 0.02
    pseudo_labels_per_dimension: float = 2.0
    max_multiplier: float = 300.0
    n_degrees_of_freedom: int = 10
    max_sampled_groups: int = 300
    initial_noise_variance: float = 0.25
    initial_fast_lengthscale_steps: float = 3.0
    initial_factor_variance: float = 0.02
    initial_loading_spread: float = 0.25
    initial_effect_variance_fraction: float = 0.06


@dataclass(frozen=True)
class LikelihoodConfig:
    """The safeguards of the non-Gaussian likelihoods.

    Attributes
    ----------
    max_log_scale_variance
        Caps each variance in the mean of a log-normal distribution, e^(signal + variance / 2).
        Saved models' predictions depend on it.
    pseudo_count, min_curvature
        What is added to a count before its logarithm is taken, and the floor on the curvature of a
        log-likelihood. Both are multiplied by the mean count if that is below 1. Where all values
        are 0, the log-likelihood is flat and then falls steeply, which a long step would miss.
    max_newton_step
        The most by which a Bernoulli working response may differ from the signal.
    """

    max_log_scale_variance: float = 2.0
    pseudo_count: float = 0.5
    min_curvature: float = 0.15
    max_newton_step: float = 3.0


@dataclass(frozen=True)
class SpectralConfig:
    """The reinitialization of inactive factors from the residuals' singular vectors.

    Attributes
    ----------
    min_label_count
        It applies with this many observed labels on each axis.
    n_polynomials
        The number of Legendre polynomials that are tried as temporal factors.
    n_subspace_iterations
    min_singular_value_ratio
        A singular value must be this multiple of the largest one of residuals with random signs.
    """

    min_label_count: int = 200
    n_polynomials: int = 4
    n_subspace_iterations: int = 6
    min_singular_value_ratio: float = 1.15


@dataclass(frozen=True)
class PosteriorConfig:
    """How a run of a chain is summarized.

    Attributes
    ----------
    linear_signal_margin, exponential_signal_margin
        A product of factors can extrapolate far. The signal may leave its fitted range by these
        fractions of that range: for a scale-equivariant likelihood, and for any other.
    min_seasonal_variance_ratio
        A seasonality is reported if its variance exceeds this fraction of the noise variance.
    min_information_per_parameter
        A direction counts toward the rank above this. Noise alone gives about 1.
    rounding_steps_per_std
        A stored pseudo-observation has at least this many steps per standard deviation.
    """

    linear_signal_margin: float = 1.0
    exponential_signal_margin: float = 0.15
    min_seasonal_variance_ratio: float = 0.02
    min_information_per_parameter: float = 2.0
    rounding_steps_per_std: int = 16


@dataclass(frozen=True)
class KnotConfig:
    """Where the temporal factors have knots.

    Attributes
    ----------
    coarsening_ratio
        Irregular times are rounded to a step that grows by this ratio, until they are few enough.
    distance_ratio
        Away from the data, a knot's distance from it grows geometrically by this ratio.
    min_gap_budget
        Gaps receive about as many knots as the data has, or this many if that is more.
    forecast_range
        Knots extend this many time ranges past the last observation. Beyond, factors are constant.
    min_knots_per_period
        The factors have a seasonality whose period spans this many knots, or one for each bin.
    """

    coarsening_ratio: float = 1.25
    distance_ratio: float = 1.4
    min_gap_budget: int = 200
    forecast_range: float = 3.0
    min_knots_per_period: float = 3.9


ADAPTATION = AdaptationConfig()
SAMPLER = SamplerConfig()
PRIOR = PriorConfig()
LIKELIHOOD = LikelihoodConfig()
SPECTRAL = SpectralConfig()
POSTERIOR = PosteriorConfig()
KNOTS = KnotConfig()
