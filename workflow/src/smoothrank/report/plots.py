"""Matplotlib plots of a fitted model. Each function draws on `figure`, or on a new figure."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from smoothrank.estimators.base import ValidationScore
from smoothrank.model.backtest_result import BacktestResult
from smoothrank.model.model import Model
from smoothrank.model.status import MIN_LOW_CONFIDENCE_CODE
from smoothrank.report import plot_style
from smoothrank.report.model_data.cell_selection import resolve_cells, select_heatmap_block
from smoothrank.report.model_data.label_abbreviation import abbreviate_labels
from smoothrank.report.model_data.label_axes import (
    get_label_axes,
    get_label_names,
    sort_labels_by_count,
)
from smoothrank.report.model_data.observation_density import compute_observation_density
from smoothrank.report.model_data.plot_data import (
    LabelCodes,
    get_cell_observations,
    predict_block,
    predict_curves,
)
from smoothrank.report.model_data.plot_times import build_plot_times
from smoothrank.report.model_data.spectrum import compute_spectrum, is_spectrum_sampled
from smoothrank.report.model_data.time_formatting import TimeAxisFormatter
from smoothrank.utils.arrays import Array
from smoothrank.utils.errors import InputError

__all__ = [
    "plot_backtest",
    "plot_cells",
    "plot_density",
    "plot_errors",
    "plot_matrix",
    "plot_selection",
    "plot_spectrum",
]

_GRAY = "#9aa3ad"
_DEGREE_COLORS = (plot_style.BLUE, plot_style.GREEN, plot_style.ORANGE)
_ERROR_AXIS_LABEL = "validation error (RMSE)"
# In inches.
_FIGURE_WIDTH = 10.5
_MAX_PANEL_COLUMNS = 3
_MAX_HEATMAP_TICKS = 40
_MAX_DENSITY_TICKS = 20
_MAX_TICK_LABEL_LENGTH = 20
_MAX_LABEL_LENGTH = 32
# Curves are evaluated on a uniform grid of this size, in addition to the plot times.
_CURVE_GRID_SIZE = 201
# Singular values below this fraction of the largest are rounding error of a low-rank fit, and
# would stretch the logarithmic axis.
_MIN_RELATIVE_SINGULAR_VALUE = 1e-6


@plot_style.apply_figure_style()
def plot_matrix(model: Model, time: Any, figure: Figure | None = None) -> Figure:
    """Plot the predicted matrix at one time as a heat map.

    Of a large matrix, only the most observed rows and columns are shown.

    Parameters
    ----------
    model
        A fitted model of real values.
    time
        A single time, of the type of the training table's. It is clipped to the fitted range.
    figure
        The figure to draw on. By default, a new one.

    Returns
    -------
    Figure

    Raises
    ------
    InputError
        If the model is complex-valued, or `time` is not a single time.
    """
    model.state.require_real_values("plot_matrix")
    schema = model.table_schema
    normalized_times = np.clip(schema.time_scale.to_normalized(time), 0, 1)
    if len(normalized_times) != 1:
        raise InputError(f"time must be a single time, not {len(normalized_times)} times.")
    rows, cols = select_heatmap_block(model)
    values = predict_block(model, (rows, cols), normalized_times[0])

    figure = _prepare_figure(model, figure, 7.5, 6.5)
    axes = figure.add_subplot()
    image = axes.imshow(values, aspect="auto", interpolation="none")
    figure.colorbar(image, label=_escape_label(schema.value_name))
    _set_label_ticks(axes.yaxis, get_label_names(model, 0, rows))
    _set_label_ticks(axes.xaxis, get_label_names(model, 1, cols))
    axes.tick_params("x", labelrotation=90)
    (time_label,) = TimeAxisFormatter.from_model(model).format_times(normalized_times)
    title = f"{_escape_label(schema.time_name)} {time_label}"
    if values.size < model.predictor.space.size:
        title += f", the most observed {len(rows)} × {len(cols)}"
    axes.set(
        title=title,
        xlabel=_escape_label(schema.col_name),
        ylabel=_escape_label(schema.row_name),
    )
    return figure


@plot_style.apply_figure_style()
def plot_cells(
    model: Model,
    cells: Iterable[tuple[Any, Any]] | None = None,
    interval: float = 0.9,
    figure: Figure | None = None,
) -> Figure:
    """Plot each cell's prediction, prediction interval and observations against time.

    Time ranges with low-confidence predictions are shaded.

    Parameters
    ----------
    model
        A fitted model of real values.
    cells
        The (row, col) labels of the cells, each of which gets a panel. By default, up to three
        well-observed cells.
    interval
        Nominal coverage of the prediction interval, between 0 and 1.
    figure
        The figure to draw on. By default, a new one.

    Returns
    -------
    Figure

    Raises
    ------
    InputError
        If the model is complex-valued, `interval` is out of range, or `cells` is malformed or has
        an unknown label.
    """
    model.state.require_real_values("plot_cells")
    cell_codes = resolve_cells(model, cells)
    times = _build_curve_times(model)
    predictions = predict_curves(model, cell_codes, times, interval)
    titles = _format_cell_titles(model, cell_codes)
    time_formatter = TimeAxisFormatter.from_model(model)
    x = time_formatter.to_axis_coordinates(times)

    n_columns = min(len(titles), _MAX_PANEL_COLUMNS)
    n_rows = math.ceil(len(titles) / n_columns)
    figure = _prepare_figure(model, figure, 3.7 * n_columns, 2.9 * n_rows)
    for index, (observed_times, values) in enumerate(get_cell_observations(model, cell_codes)):
        axes = figure.add_subplot(n_rows, n_columns, index + 1)
        curve = {name: column[index] for name, column in predictions.items()}
        _draw_prediction(axes, x, curve, interval)
        observed_x = time_formatter.to_axis_coordinates(observed_times)
        axes.plot(observed_x, values, ".", color="black", ms=3.5, alpha=0.7, label="observed")
        _draw_low_confidence_ranges(axes, x, curve["status"])
        axes.set_title(titles[index])
        axes.set_ylabel(_escape_label(model.table_schema.value_name))
        _configure_time_axis(axes, time_formatter)
        if index == 0:
            axes.legend(frameon=False, fontsize=8)
    return figure


@plot_style.apply_figure_style()
def plot_spectrum(model: Model, count: int = 8, figure: Figure | None = None) -> Figure:
    """Plot the leading singular values of the predicted matrix against time.

    For a large matrix they are estimated from a random submatrix.

    Parameters
    ----------
    model
        A fitted model.
    count
        The maximum number of singular values.
    figure
        The figure to draw on. By default, a new one.

    Returns
    -------
    Figure
    """
    times, singular_values = compute_spectrum(model, count)
    is_nonzero = singular_values > _MIN_RELATIVE_SINGULAR_VALUE * singular_values.max()
    curves = np.where(is_nonzero, singular_values, np.nan).T
    curves = curves[np.isfinite(curves).any(axis=1)]
    time_formatter = TimeAxisFormatter.from_model(model)
    x = time_formatter.to_axis_coordinates(times)

    figure = _prepare_figure(model, figure, _FIGURE_WIDTH, 3.4)
    axes = figure.add_subplot()
    colors = matplotlib.colormaps["viridis"](np.linspace(0, 0.9, len(curves)))
    line_format = ".-" if len(times) < 50 else "-"
    for rank, (curve, color) in enumerate(zip(curves, colors, strict=True), start=1):
        axes.plot(x, curve, line_format, color=color, ms=3, lw=1, label=str(rank))
    if axes.lines:
        axes.set_yscale("log")
        _set_log_ticks(axes.yaxis)
        axes.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
        _configure_time_axis(axes, time_formatter)
    else:
        axes.set(title="The predicted matrix is zero at every time", xticks=[], yticks=[])
    axes.set_ylabel("singular value, estimated" if is_spectrum_sampled(model) else "singular value")
    return figure


@plot_style.apply_figure_style()
def plot_selection(model: Model, figure: Figure | None = None) -> Figure:
    """Plot the validation errors on which model selection was based.

    For the paper's methods this is the error against the bandwidth, with a line per polynomial
    degree. For the other methods it is a bar per candidate estimator, with its ensemble weight.

    Parameters
    ----------
    model
        A fitted model.
    figure
        The figure to draw on. By default, a new one.

    Returns
    -------
    Figure
    """
    validation = model.validation_report
    if model.state.fitted_ensemble.tuning:
        figure = _prepare_figure(model, figure, _FIGURE_WIDTH, 3.4)
        _draw_bandwidth_curves(figure.add_subplot(), validation.candidate_scores)
        return figure
    weighted_baselines = [score for score in validation.baseline_scores if score.weight > 0]
    scores = _sort_by_rmse([*validation.candidate_scores, *weighted_baselines])
    suffixes = [f" (weight {score.weight:.0%})" if score.weight > 0 else "" for score in scores]
    return _plot_score_bars(model, figure, scores, suffixes)


@plot_style.apply_figure_style()
def plot_errors(model: Model, figure: Figure | None = None) -> Figure:
    """Plot the validation error of the model and of each baseline as a bar chart.

    Parameters
    ----------
    model
        A fitted model.
    figure
        The figure to draw on. By default, a new one.

    Returns
    -------
    Figure
    """
    validation = model.validation_report
    scores = [ValidationScore("this model", validation.rmse, weight=1.0)]
    for baseline in _sort_by_rmse(validation.baseline_scores):
        scores.append(ValidationScore(baseline.name, baseline.rmse, weight=0.0))
    return _plot_score_bars(model, figure, scores, suffixes=[""] * len(scores))


@plot_style.apply_figure_style()
def plot_density(model: Model, figure: Figure | None = None, axis: int | None = None) -> Figure:
    """Plot the number of observations by label and time bin. Empty bins are orange.

    Parameters
    ----------
    model
        A fitted model.
    figure
        The figure to draw on. By default, a new one.
    axis
        0 for the row labels, or 1 for the column labels. By default, a panel for each axis that
        has distinct labels.

    Returns
    -------
    Figure
    """
    label_axes = get_label_axes(model) if axis is None else [axis]
    figure = _prepare_figure(model, figure, _FIGURE_WIDTH, 3.4, flag_uncertified=False)
    for panel_number, label_axis in enumerate(label_axes, start=1):
        axes = figure.add_subplot(1, len(label_axes), panel_number)
        _draw_density_panel(figure, axes, model, label_axis)
    return figure


@plot_style.apply_figure_style()
def plot_backtest(
    result: BacktestResult,
    cells: Iterable[tuple[Any, Any]] | None = None,
    figure: Figure | None = None,
) -> Figure:
    """Plot some cells' forecasts from each origin, and all cells' mean error by horizon.

    Parameters
    ----------
    result
        From `smoothrank.run_backtest`.
    cells
        As in `plot_cells`.
    figure
        The figure to draw on. By default, a new one.

    Returns
    -------
    Figure

    Raises
    ------
    InputError
        If `cells` is malformed or has an unknown label.
    """
    model, predictions = result.model, result.predictions
    schema = model.table_schema
    cell_codes = resolve_cells(model, cells)
    titles = _format_cell_titles(model, cell_codes)
    time_formatter = TimeAxisFormatter.from_model(model)
    points = result.encode_points()
    # The history that is shown is as long as all windows together.
    first_origin = schema.time_scale.to_normalized(predictions["origin"].iloc[:1])[0]
    start_time = 2 * first_origin - points.time.max()
    canonical_cells = zip(*model.predictor.space.to_canonical_indices(*cell_codes), strict=True)

    figure = _prepare_figure(model, figure, _FIGURE_WIDTH, 2.2 * (len(titles) + 1))
    *cell_axes, error_axes = figure.subplots(len(titles) + 1, squeeze=False)[:, 0]
    histories = get_cell_observations(model, cell_codes)
    for axes, title, (row, col), (times, values) in zip(
        cell_axes, titles, canonical_cells, histories, strict=True
    ):
        is_in_cell = (points.row == row) & (points.col == col)
        windows = predictions[is_in_cell].assign(normalized_time=points.time[is_in_cell])
        for _, window in windows.sort_values("normalized_time").groupby("origin"):
            x = time_formatter.to_axis_coordinates(window["normalized_time"].to_numpy())
            curve = {name: window[name].to_numpy() for name in ("prediction", "lower", "upper")}
            _draw_prediction(axes, x, curve, result.interval)
            if len(window) == 1:
                axes.vlines(x, curve["lower"], curve["upper"], plot_style.BLUE, alpha=0.3, lw=4)
                axes.plot(x, curve["prediction"], "_", color=plot_style.BLUE)
        is_shown = (times >= start_time) & ~np.isin(times, windows["normalized_time"])
        x = time_formatter.to_axis_coordinates(
            np.append(times[is_shown], windows["normalized_time"])
        )
        values = np.append(values[is_shown], windows["value"])
        axes.plot(x, values, ".", color="black", ms=3.5, label="observed")
        axes.set(title=title, ylabel=_escape_label(schema.value_name))
        _configure_time_axis(axes, time_formatter)
    handles, labels = cell_axes[0].get_legend_handles_labels()
    handles_by_label = dict(zip(labels, handles, strict=True))
    cell_axes[0].legend(handles_by_label.values(), handles_by_label, frameon=False, fontsize=8)
    _draw_errors_by_horizon(error_axes, predictions)
    return figure


def _draw_errors_by_horizon(axes: Axes, predictions: pd.DataFrame) -> None:
    for name, label, color in (
        ("last_value", "last value", _GRAY),
        ("seasonal_naive", "seasonal naive", plot_style.ORANGE),
        ("prediction", "model", plot_style.BLUE),
    ):
        errors = (predictions[name] - predictions["value"]).abs()
        axes.plot(errors.groupby(predictions["horizon"]).mean(), ".-", color=color, label=label)
    axes.set(title="All cells", xlabel="horizon", ylabel="mean absolute error", ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.legend(frameon=False, fontsize=8)


def _prepare_figure(
    model: Model, figure: Figure | None, width: float, height: float, flag_uncertified: bool = True
) -> Figure:
    """Return `figure`, or a new one of `width` × `height` inches, titled if `model` is uncertified.

    A plot of the data alone does not depend on the fit, and passes `flag_uncertified=False`.
    """
    if figure is None:
        figure = Figure(figsize=(width, height), layout="constrained")
    if flag_uncertified and not model.certified:
        figure.suptitle("Uncertified fit", color=plot_style.VERMILION, fontweight="bold")
    return figure


def _build_curve_times(model: Model) -> Array:
    times = build_plot_times(model, is_for_page=False).times
    if len(times) == 1:
        return times
    return np.union1d(times, np.linspace(0, 1, _CURVE_GRID_SIZE))


def _format_cell_titles(model: Model, cells: LabelCodes) -> list[str]:
    """Return "row · col" for each cell, or "row" if the table has one label column."""
    schema = model.table_schema
    axis_labels = [schema.row_labels]
    if not schema.has_single_label:
        axis_labels.append(schema.col_labels)
    names_by_axis = []
    for labels, codes in zip(axis_labels, cells, strict=False):
        # All labels are abbreviated together, so that a title is unambiguous.
        short_names = abbreviate_labels(labels.names, _MAX_TICK_LABEL_LENGTH)
        names_by_axis.append([_escape_label(short_names[code]) for code in codes])
    return [" · ".join(names) for names in zip(*names_by_axis, strict=True)]


def _draw_prediction(axes: Axes, x: Any, curve: dict[str, Array], interval: float) -> None:
    axes.plot(x, curve["prediction"], color=plot_style.BLUE, label="prediction")
    axes.fill_between(
        x,
        curve["lower"],
        curve["upper"],
        color=plot_style.BLUE,
        alpha=0.18,
        lw=0,
        label=f"{100 * interval:g}% prediction interval",
    )


def _draw_low_confidence_ranges(axes: Axes, x: Any, status_codes: Array) -> None:
    is_low_confidence: Any = status_codes >= MIN_LOW_CONFIDENCE_CODE
    if not is_low_confidence.any():
        return
    axes.fill_between(
        x,
        0,
        1,
        where=is_low_confidence,
        transform=axes.get_xaxis_transform(),
        color=plot_style.ORANGE,
        alpha=0.2,
        lw=0,
        label="low confidence",
    )


def _draw_density_panel(figure: Figure, axes: Axes, model: Model, axis: int) -> None:
    schema = model.table_schema
    counts = compute_observation_density(model, axis)
    n_label_bins, n_time_bins = counts.shape
    time_formatter = TimeAxisFormatter.from_model(model)
    time_edges = time_formatter.to_axis_coordinates(np.linspace(0, 1, n_time_bins + 1))
    if time_edges[0] == time_edges[-1]:  # The table has a single time.
        time_edges = np.arange(2)
        axes.set_xticks([0.5], time_formatter.format_times(np.array([0.5])))
    else:
        _configure_time_axis(axes, time_formatter)
    rank_edges = np.linspace(0, model.predictor.space.shape[axis], n_label_bins + 1) + 0.5

    is_skewed = counts.max() > 50 * counts[counts > 0].min()
    mesh = axes.pcolormesh(
        time_edges,
        rank_edges,
        np.ma.masked_equal(counts, 0),
        cmap=matplotlib.colormaps["Blues"].with_extremes(bad=plot_style.ORANGE),
        norm="log" if is_skewed else "linear",
        vmin=None if is_skewed else 0,
        rasterized=True,
    )
    figure.colorbar(mesh, format="{x:g}")
    axis_name = _escape_label((schema.row_name, schema.col_name)[axis])
    axes.set_title(f"Observations per {axis_name} and time bin", fontsize=9)
    axes.set(ylabel=f"{axis_name}, most observed first", ylim=(rank_edges[-1], rank_edges[0]))
    names = get_label_names(model, axis, sort_labels_by_count(model, axis))
    _set_label_ticks(axes.yaxis, names, first_position=1, max_ticks=_MAX_DENSITY_TICKS)


def _draw_bandwidth_curves(axes: Axes, scores: Sequence[ValidationScore]) -> None:
    """Draw the validation error against the bandwidth, and circle the selected setting."""
    trials = [(score.tuning, score) for score in scores if score.tuning]
    degrees = np.array([tuning.degree for tuning, _ in trials])
    bandwidths = np.array([tuning.bandwidth for tuning, _ in trials])
    errors = np.array([score.rmse for _, score in trials])
    for degree, color in zip(np.unique(degrees), _DEGREE_COLORS, strict=False):
        mask = degrees == degree
        axes.plot(bandwidths[mask], errors[mask], "o-", color=color, ms=4, label=f"degree {degree}")
    best = np.argmax([score.weight for _, score in trials])
    axes.plot(
        bandwidths[best], errors[best], "o", color="black", ms=12, mfc="none", label="selected"
    )
    axes.set(
        xscale="log", xlabel="bandwidth, as a fraction of the time range", ylabel=_ERROR_AXIS_LABEL
    )
    _set_log_ticks(axes.xaxis)
    axes.legend(frameon=False)


def _plot_score_bars(
    model: Model, figure: Figure | None, scores: Sequence[ValidationScore], suffixes: Sequence[str]
) -> Figure:
    """Draw a bar per score, blue if its weight is positive, labeled with its RMSE and suffix."""
    figure = _prepare_figure(model, figure, _FIGURE_WIDTH, 0.9 + 0.3 * len(scores))
    axes = figure.add_subplot()
    bars = axes.barh(
        [score.name for score in scores],
        [score.rmse for score in scores],
        height=0.65,
        color=[plot_style.BLUE if score.weight > 0 else _GRAY for score in scores],
    )
    labels = [f"{score.rmse:.4g}{suffix}" for score, suffix in zip(scores, suffixes, strict=True)]
    axes.bar_label(bars, labels, padding=4)
    axes.margins(x=0.3 if any(suffixes) else 0.12)
    axes.set(xlabel=_ERROR_AXIS_LABEL, xlim=(0, None))
    axes.invert_yaxis()
    axes.tick_params("y", length=0)
    return figure


def _sort_by_rmse(scores: Iterable[ValidationScore]) -> list[ValidationScore]:
    return sorted(scores, key=lambda score: score.rmse)


def _escape_label(label: str) -> str:
    """Truncate user text, replace unprintable characters, and escape mathtext's dollar sign."""
    if len(label) > _MAX_LABEL_LENGTH:
        label = label[: _MAX_LABEL_LENGTH - 1] + "…"
    printable = "".join(character if character.isprintable() else " " for character in label)
    return printable.replace("$", r"\$")


def _set_label_ticks(
    axis: Axis, names: list[str], first_position: int = 0, max_ticks: int = _MAX_HEATMAP_TICKS
) -> None:
    """Label consecutive integer positions with `names`, skipping evenly to keep to `max_ticks`."""
    stride = math.ceil(len(names) / max_ticks)
    positions = range(first_position, first_position + len(names), stride)
    short_names = abbreviate_labels(names[::stride], _MAX_TICK_LABEL_LENGTH)
    axis.set_ticks(positions, [_escape_label(name) for name in short_names], fontsize=7)


def _configure_time_axis(axes: Axes, time_formatter: TimeAxisFormatter) -> None:
    time_formatter.set_ticks(axes)
    axes.set_xlabel(_escape_label(time_formatter.title))


def _set_log_ticks(axis: Axis) -> None:
    """Label a logarithmic axis with plain numbers, with more per decade the shorter it is."""
    low, high = axis.get_view_interval()
    mantissas: Sequence[int]
    if high > 300 * low:
        mantissas = (1,)
    elif high > 10 * low:
        mantissas = (1, 2, 5)
    else:
        mantissas = range(1, 10)
    axis.set_major_locator(LogLocator(subs=mantissas))
    axis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axis.set_minor_formatter(NullFormatter())
