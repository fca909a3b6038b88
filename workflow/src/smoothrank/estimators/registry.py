"""The estimators of each `method`, with their keys, labels and tags.

Keys seed the random streams and are stored in model files, so they never change.
"""

from functools import partial

from smoothrank.core.baselines import fit_additive_effects, fit_cell_interpolator, fit_global_mean
from smoothrank.core.observations import Observations
from smoothrank.core.settings import Settings
from smoothrank.core.space import MatrixSpace
from smoothrank.core.time_axis import TimeGrid
from smoothrank.estimators.base import Estimator, EstimatorTags
from smoothrank.estimators.compute_budget import ComputeBudget
from smoothrank.estimators.dynamic_factor.estimator import DynamicFactorEstimator
from smoothrank.estimators.dynamic_factor.model_configs import list_factor_model_configs
from smoothrank.estimators.dynamic_factor.temporal_structure import TemporalStructure
from smoothrank.estimators.dynamic_mds import MDS, DynamicMDSEstimator
from smoothrank.estimators.forecasting.estimator import (
    PanelBuilder,
    PanelForecaster,
    can_forecast_panel,
)
from smoothrank.estimators.forecasting.exponential_smoothing import forecast_by_ets
from smoothrank.estimators.forecasting.pooled_autoregression import (
    forecast_by_adjusted_autoregression,
    forecast_by_autoregression,
)
from smoothrank.estimators.forecasting.recursive_autoregression import forecast_by_recursion
from smoothrank.estimators.function_estimator import FunctionEstimator
from smoothrank.estimators.gp_regression import can_fit_gp_regression
from smoothrank.estimators.paper.estimator import PaperEstimator
from smoothrank.estimators.paper.local_polynomial import SolverOptions
from smoothrank.estimators.paper.search import (
    HyperparameterSearch,
    KernelSearch,
    LocalPolynomialSearch,
)
from smoothrank.estimators.seasonal_interpolation import fit_seasonal_interpolation
from smoothrank.estimators.tensor_completion.estimator import TensorCompletionEstimator
from smoothrank.estimators.tensor_completion.lrtc_tnn import select_tensor_knots
from smoothrank.estimators.var.imputed_panel import can_fit_var, fit_imputed_panel
from smoothrank.preprocessing.value_bounds import infer_prediction_bounds
from smoothrank.utils.errors import InputError

_SEARCH_CLASSES: dict[str, type[HyperparameterSearch]] = {
    "local-polynomial": LocalPolynomialSearch,
    "kernel": KernelSearch,
}
_DEFAULT_DEGREES = (0, 1, 2)
_TRUNCATION_FRACTIONS = (0.3, 0.1)
# A smaller table has only the baselines.
_MIN_OBSERVATIONS = 6
# Seasonal interpolation has one column per (column, phase).
_MAX_SEASONAL_COLUMNS = 2**24

GLOBAL_MEAN = FunctionEstimator(
    "mean", "overall mean", fit_global_mean, EstimatorTags(is_baseline=True)
)
ADDITIVE_EFFECTS = FunctionEstimator(
    "offsets",
    "additive row, column and time effects",
    fit_additive_effects,
    EstimatorTags(is_baseline=True),
)
_INTERPOLATION = FunctionEstimator(
    "interpolation",
    "interpolation in each cell",
    fit_cell_interpolator,
    EstimatorTags(is_baseline=True, forecast_label="the last value"),
)
_SEASONAL_TAGS = EstimatorTags(is_baseline=True, forecast_label="the seasonal naive")
_GAP_TAGS = EstimatorTags(forecasts=False)
_FORECASTERS = (
    ("autoregression", "pooled autoregression", forecast_by_autoregression),
    (
        "adjusted autoregression",
        "pooled autoregression, seasonally adjusted",
        forecast_by_adjusted_autoregression,
    ),
    ("recursion", "pooled autoregression, recursive", forecast_by_recursion),
    ("ets", "damped-trend ETS", forecast_by_ets),
)

NAIVE_FORECAST_LABELS = (_INTERPOLATION.tags.forecast_label, _SEASONAL_TAGS.forecast_label)


def uses_factor_model(settings: Settings) -> bool:
    """Whether the method has factor models, and therefore value types, seasons and forecasts."""
    return settings.method in ("auto", "factors")


def build_paper_estimators(settings: Settings) -> list[Estimator]:
    """Build one estimator per candidate degree of `settings.method`, which is the paper's."""
    search_class = _SEARCH_CLASSES[settings.method]
    solver_options = SolverOptions(settings.tol, settings.solver, settings.bound)
    degrees = _DEFAULT_DEGREES if settings.degree is None else (settings.degree,)
    return [
        PaperEstimator(
            settings.method,
            search_class(
                degree, settings.bandwidth, settings.penalty, settings.center, solver_options
            ),
        )
        for degree in degrees
    ]


def build_ensemble_estimators(
    observations: Observations,
    settings: Settings,
    structure: TemporalStructure | None,
    value_type: str,
) -> list[Estimator]:
    """Build the estimators to stack, without the baselines, from the costliest to the cheapest.

    Parameters
    ----------
    observations
        The whole table, which decides what applies to it.
    settings
        Their `method` is "auto", "factors" or "unfoldings".
    structure
        The table's knots and seasonalities; None unless `uses_factor_model(settings)`.
    value_type
        The inferred or given type of the values.

    Raises
    ------
    InputError
        If the method is "unfoldings" and the table does not fit in a dense tensor.
    """
    if structure is None:
        return _build_tensor_completion_estimators(observations)
    if len(observations) < _MIN_OBSERVATIONS:
        return []
    budget = ComputeBudget.from_observations(observations)
    time_grid = TimeGrid.from_times(observations.time)
    is_auto = settings.method == "auto"
    forecasters: list[Estimator] = []
    if is_auto and settings.holdout == "auto" and can_forecast_panel(observations, time_grid):
        floor, _ = infer_prediction_bounds(observations, value_type, settings.value_range).forecast
        builder = PanelBuilder(structure, time_grid.step, floor is not None and floor >= 0)
        forecasters = [
            PanelForecaster(key, label, function, builder)
            for key, label, function in _FORECASTERS
            if structure.seasonalities or function is not forecast_by_adjusted_autoregression
        ]
    estimators: list[Estimator] = [
        DynamicFactorEstimator(key, config, structure, budget)
        for key, config in list_factor_model_configs(observations, structure, value_type).items()
    ]
    if not is_auto:
        return estimators
    if _can_be_distances(observations):
        estimators.append(DynamicMDSEstimator(structure, budget))
    if value_type != "binary" and can_fit_var(observations, time_grid):
        uses_roots = value_type in ("positive", "count")
        fit_function = partial(fit_imputed_panel, structure, time_grid.step, uses_roots)
        if can_fit_gp_regression(len(observations), len(observations.cell_starts) - 1):
            label = "Gaussian process regression on other series"
            fit_regression = partial(fit_function, uses_gp_regression=True)
            estimators.append(FunctionEstimator("gp regression", label, fit_regression, _GAP_TAGS))
        estimators.append(
            FunctionEstimator("var", "vector autoregression", fit_function, _GAP_TAGS)
        )
    return estimators + forecasters


def build_baselines(space: MatrixSpace, structure: TemporalStructure | None) -> list[Estimator]:
    """Build the baselines, with seasonal interpolation if `structure` has a seasonality."""
    baselines: list[Estimator] = [GLOBAL_MEAN, ADDITIVE_EFFECTS, _INTERPOLATION]
    if structure is None or (seasonality := structure.primary_seasonality) is None:
        return baselines
    if space.n_cols * seasonality.n_phases < _MAX_SEASONAL_COLUMNS:
        fit_seasonal = partial(
            fit_seasonal_interpolation, structure.axis_metadata.time_axis, seasonality
        )
        label = f"interpolation at the same phase ({seasonality.name})"
        baselines.append(FunctionEstimator("seasonal", label, fit_seasonal, _SEASONAL_TAGS))
    return baselines


def _build_tensor_completion_estimators(observations: Observations) -> list[Estimator]:
    if select_tensor_knots(observations) is None:
        raise InputError(
            "Method unfoldings needs two rows, columns and times, and a table that is small "
            "and full enough to hold as a dense array. Use method auto."
        )
    return [TensorCompletionEstimator(fraction) for fraction in _TRUNCATION_FRACTIONS]


def _can_be_distances(observations: Observations) -> bool:
    space = observations.space
    return (
        space.is_self_adjoint
        and MDS.min_points <= space.n_rows <= MDS.max_points
        and observations.value.min() >= 0
    )
