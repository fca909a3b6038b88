"""The entry point of a backtest: a model moves through the origins, and is scored after each."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from tqdm import tqdm

from smoothrank.api import fit
from smoothrank.backtest.naive_forecasts import compute_naive_forecasts
from smoothrank.backtest.tables import BacktestTable, read_backtest_table
from smoothrank.io.queries import read_queries
from smoothrank.model.backtest_result import BacktestResult
from smoothrank.model.model import Model
from smoothrank.model.quantile_levels import (
    format_quantile_name,
    parse_quantile_levels,
    validate_interval,
)
from smoothrank.model.result_tables import append_result_columns
from smoothrank.model_selection.metrics import (
    DECILES,
    compute_coverage,
    compute_mase,
    compute_mase_scales,
    compute_rms,
    compute_weighted_quantile_loss,
)
from smoothrank.model_selection.rolling_origin_splitter import (
    ORIGIN_CONFIG,
    ForecastWindow,
    build_forecast_windows,
)
from smoothrank.utils.arguments import validate_count
from smoothrank.utils.arrays import Array
from smoothrank.utils.errors import InputError


class _Forecast(NamedTuple):
    """One method's `point` forecasts (n,), `bounds` (n, 2) and `deciles` (n, 9)."""

    point: Array
    bounds: Array
    deciles: Array


class _WindowResult(NamedTuple):
    predictions: pd.DataFrame
    forecasts: dict[str, _Forecast]
    mase_scales: Array


def run_backtest(
    table: Any,
    steps: int = 7,
    n_windows: int = 3,
    step_size: int | None = None,
    refit: bool = False,
    *,
    interval: float = 0.9,
    quantiles: float | Sequence[float] | None = None,
    **options: Any,
) -> BacktestResult:
    """Score forecasts from rolling origins, beside the last value and the seasonal naive.

    The model at an origin has seen only the rows up to that origin.

    Parameters
    ----------
    table
        Any table of real values that `fit` accepts.
    steps : int
        The number of the table's distinct times in each window. The last window ends the table.
    n_windows : int
        The number of origins.
    step_size : int, optional
        The number of times between origins. By default `steps`, so that windows do not overlap.
    refit : bool
        Whether to fit from scratch at every origin, instead of calling `Model.update`.
    interval : float
        The coverage of the prediction intervals.
    quantiles : float or sequence of float, optional
        Further columns of the predictions, as in `Model.predict`.
    **options
        The options of `fit`.

    Returns
    -------
    BacktestResult

    Raises
    ------
    InputError
        If the table or an option is invalid, or the table has too few times for the windows.

    Examples
    --------
    >>> result = smoothrank.run_backtest("sales.csv", steps=14, n_windows=5)
    >>> result.metrics
    """
    step_size = steps if step_size is None else step_size
    for name, count in {"steps": steps, "n_windows": n_windows, "step_size": step_size}.items():
        validate_count(name, count)
    if refit not in (True, False):
        raise InputError(f"refit must be true or false, not {refit!r}.")
    validate_interval(interval)
    levels = parse_quantile_levels(quantiles)
    backtest_table = read_backtest_table(table, options)
    windows = _select_windows(backtest_table.times, int(steps), int(n_windows), int(step_size))

    results: list[_WindowResult] = []
    model, previous_origin = None, -np.inf
    for window in tqdm(windows, "backtest", leave=False, unit="window", disable=None):
        try:
            batch = None
            if model is not None and not refit:
                batch = backtest_table.select_batch(ForecastWindow(previous_origin, window.origin))
            if model is None or batch is None:
                rows = backtest_table.select_training_rows(window)
                model = fit(rows, **backtest_table.get_fit_options(window.origin))
            else:
                model = model.update(batch, **backtest_table.update_options)
            results.append(_forecast_window(model, backtest_table, window, interval, levels))
        except InputError as error:
            origin = backtest_table.decoded_times[backtest_table.times == window.origin][0]
            raise type(error)(f"At the origin {origin}: {error}") from None
        previous_origin = window.origin
    assert model is not None
    predictions = pd.concat([result.predictions for result in results], ignore_index=True)
    metrics = _score_methods(predictions["value"].to_numpy(), results)
    return BacktestResult(predictions, metrics, interval, model)


def _select_windows(
    times: Array, steps: int, n_windows: int, step_size: int
) -> list[ForecastWindow]:
    n_required = ORIGIN_CONFIG.min_training_times + steps + (n_windows - 1) * step_size
    if len(times) < n_required:
        raise InputError(
            f"steps={steps}, n_windows={n_windows} and step_size={step_size} need {n_required:,} "
            f"distinct times, of which {ORIGIN_CONFIG.min_training_times} are for the first fit, "
            f"and the table has {len(times):,}. Reduce one of them."
        )
    return build_forecast_windows(times, steps + step_size * np.arange(n_windows), steps)


def _forecast_window(
    model: Model,
    table: BacktestTable,
    window: ForecastWindow,
    interval: float,
    levels: tuple[float, ...],
) -> _WindowResult:
    """Predict the window's observations by `model` and by the baselines."""
    held_out = table.build_held_out_set(window, model.table_schema)
    predicted = model.predict(held_out.queries, interval, quantiles=DECILES + levels)
    bounds = predicted[["lower", "upper"]].to_numpy()
    deciles = predicted[list(map(format_quantile_name, DECILES))].to_numpy()
    forecasts = {
        "model": _Forecast(predicted["prediction"].to_numpy(), bounds, deciles),
        "model_median": _Forecast(predicted["q0.5"].to_numpy(), bounds, deciles),
    }

    keys = table.label_points(held_out.points)
    queries = read_queries(held_out.queries, model.table_schema)
    points = queries.points
    naive_forecasts = compute_naive_forecasts(model.calibrated_predictor, points)
    for name, naive in zip(("last_value", "seasonal_naive"), naive_forecasts, strict=True):
        forecasts[name] = _Forecast(
            naive.mean,
            naive.compute_quantiles(np.array([1 - interval, 1 + interval]) / 2),
            naive.compute_quantiles(np.array(DECILES)),
        )

    origin_index = np.searchsorted(table.times, window.origin)
    position_columns = {
        "origin": table.decoded_times[np.full(len(keys), origin_index)],
        "horizon": np.searchsorted(table.times, held_out.points.time) - origin_index,
    }
    interval_names = ["lower", "upper", *map(format_quantile_name, levels)]
    columns = {
        "value": held_out.values,
        "prediction": forecasts["model"].point,
        "median": forecasts["model_median"].point,
        **{name: predicted[name].to_numpy() for name in interval_names},
        **{name: forecasts[name].point for name in ("last_value", "seasonal_naive")},
        "status": predicted["status"].array,
    }
    frame = append_result_columns(keys, position_columns | columns)
    frame = frame[[*position_columns, *frame.columns.drop(list(position_columns))]]
    return _WindowResult(frame, forecasts, compute_mase_scales(model.state.observations, points))


def _score_methods(values: Array, results: Sequence[_WindowResult]) -> pd.DataFrame:
    scales = np.concatenate([result.mase_scales for result in results])
    metrics = {}
    for method in results[0].forecasts:
        forecasts = (result.forecasts[method] for result in results)
        point, bounds, deciles = map(np.concatenate, zip(*forecasts, strict=True))
        errors = values - point
        metrics[method] = {
            "rmse": compute_rms(errors),
            "mae": np.abs(errors).mean(),
            "mase": compute_mase(errors, scales),
            "wql": compute_weighted_quantile_loss(values, deciles, np.array(DECILES)),
            "coverage": compute_coverage(values, *bounds.T),
        }
    return pd.DataFrame.from_dict(metrics, orient="index").rename_axis("method")
