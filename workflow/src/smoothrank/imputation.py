"""Imputation: fitting a model to a table, and replacing its missing values by predictions."""

from dataclasses import replace
from typing import Any

import numpy as np

from smoothrank.api import fit
from smoothrank.core.query_points import QueryPoints
from smoothrank.fit_keywords import FitKeywords, select_options, split_keywords
from smoothrank.io.formats.array import find_missing_entries
from smoothrank.io.formats.detection import read_mapped_table
from smoothrank.io.missing_cells import FilledTable, MissingCells
from smoothrank.io.options import CovariateOptions
from smoothrank.io.readers.dataframe import collect_lazy_frame
from smoothrank.io.writers.cell_patching import cast_to_dtype
from smoothrank.model.model import Model
from smoothrank.model.status import warn_low_confidence
from smoothrank.utils.arrays import Array
from smoothrank.utils.errors import InputError, emit_data_warning
from smoothrank.utils.option_fields import with_keyword_options


@with_keyword_options(FitKeywords)
def fill(table: Any, **options: Any) -> Any:
    """Return a copy of a long or wide table with its missing values imputed.

    No other cell changes, and no row or column is added.

    Parameters
    ----------
    table : DataFrame, LazyFrame, Series, DataArray, ndarray or path
        Any table that `fit` accepts, except an event log. It is not modified.
    **options
        The options of `fit`, listed under Other Parameters.

    Returns
    -------
    DataFrame, Series, DataArray or ndarray
        The type of `table` if it is a Series, a DataArray or an array, a polars DataFrame for a
        polars frame, and otherwise a pandas DataFrame.

    Raises
    ------
    InputError
        If the table or an option is invalid.

    Warns
    -----
    DataWarning
        If some estimates have low confidence, or a label has no observed value. The values of such
        a label stay missing.

    Other Parameters
    ----------------
    """
    if isinstance(table, np.ndarray):
        return _fill_array(table, options)
    table = collect_lazy_frame(table)
    return fill_table(table, options).to_source_type(table)


def fill_table(source: Any, options: dict[str, Any]) -> FilledTable:
    """Fit a model to a table, and estimate its missing values.

    Parameters
    ----------
    source
        A path, "-" for standard input, or an in-memory table.
    options
        The keywords of `fit`.

    Returns
    -------
    FilledTable
        It can be converted to a DataFrame, or written in the format of the source.

    Raises
    ------
    InputError
        If the table or an option is invalid.
    """
    read_options, _, _ = split_keywords(options)
    if read_options.count_every is not None:
        raise InputError(
            "An event log has no missing values to fill. Use fit, or omit count_every."
        )
    raw_table, table = read_mapped_table(
        source,
        read_options,
        read_all_columns=True,
        covariate_names=select_options(CovariateOptions, options).column_names,
    )
    model = fit(replace(table, expects_missing_values=True), **options)
    missing = MissingCells.from_table(table, model.table_schema, read_options)

    # A label without any observed value is unknown to the model, which has no basis to estimate it.
    is_known = (missing.row >= 0) & (missing.col >= 0)
    n_missing = len(is_known)
    estimates = np.full(n_missing, np.nan, complex if model.table_schema.is_hermitian else float)
    estimates[is_known] = _predict_values(
        model, missing.time[is_known], missing.row[is_known], missing.col[is_known]
    )
    if not is_known.all():
        emit_data_warning(
            f"Did not fill the cells whose label has no value anywhere: {np.sum(~is_known):,}, "
            f"starting at {missing.locate_cell(int(np.argmin(is_known)))}."
        )
    if n_missing == 0 and not table.is_wide:
        emit_data_warning(
            f"{table.source_name} has no missing value to fill. For cells and times that have no "
            "row in it, use fit and predict."
        )
    return missing.fill_table(raw_table, estimates)


def _fill_array(array: Array, options: dict[str, Any]) -> Array:
    read_options, axis_options, _ = split_keywords(options)
    model = fit(array, **options)
    time_index, row, col = np.nonzero(find_missing_entries(array, read_options))
    times = model.table_schema.time_scale.to_normalized(axis_options.times, read_options)
    estimates = _predict_values(
        model, times[time_index], row.astype(np.int32), col.astype(np.int32)
    )
    filled = array.copy()
    filled[time_index, row, col] = cast_to_dtype(estimates, array.dtype)
    return filled


def _predict_values(model: Model, time: Array, row: Array, col: Array) -> Array:
    """Predict at normalized times and label codes, and warn about low-confidence predictions."""
    if not len(time):
        return np.empty(0)
    model.table_schema.require_covariates(QueryPoints(time, row, col))
    predictions = model.predict_encoded(time, row, col)
    warn_low_confidence(
        predictions["status"],
        "filled values have low confidence",
        " predict gives each one's status and interval.",
    )
    return predictions["prediction"]
