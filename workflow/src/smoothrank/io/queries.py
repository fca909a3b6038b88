"""Reading of query tables: the times and cells at which a model is to predict."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from smoothrank.core.query_points import QueryPoints
from smoothrank.io.covariates import read_query_covariates
from smoothrank.io.options import DEFAULT_READ_OPTIONS, ReadOptions, format_flag, format_option
from smoothrank.io.parsing.numbers import DecimalFormat
from smoothrank.io.raw_table import RawTable, find_empty_cells
from smoothrank.io.readers.column_joins import join_columns
from smoothrank.io.readers.dispatch import read_source
from smoothrank.io.readers.header import (
    ColumnSelector,
    find_named_columns,
    find_required_columns,
    find_unused_columns,
    hide_columns,
    match_columns,
)
from smoothrank.io.schema import TableSchema
from smoothrank.utils.arrays import Array
from smoothrank.utils.errors import InputError, emit_data_warning


@dataclass(frozen=True)
class QueryTable:
    """Queries in source order.

    Attributes
    ----------
    frame
        The source table, with all of its columns.
    time
        Normalized times, which are not clipped to [0, 1].
    row, col
        Label codes, with -1 for an unknown or missing label.
    covariates : (n_queries, n_covariates)
        NaN where the queries give none. None if the model has no covariates.
    """

    frame: pd.DataFrame
    time: Array
    row: Array
    col: Array
    covariates: Array | None = None

    @property
    def points(self) -> QueryPoints:
        return QueryPoints(self.time, self.row, self.col, self.covariates)


def read_queries(
    source: Any,
    schema: TableSchema,
    options: ReadOptions = DEFAULT_READ_OPTIONS,
    *,
    requires_known_label: bool = True,
) -> QueryTable:
    """Read a long table of queries, and encode it by a model's schema.

    Parameters
    ----------
    source
        A path, "-" for standard input, or an in-memory table.
    schema
        The schema of the training table.
    options
        The column names and cell formats, which default to those of the training table.
    requires_known_label
        Whether a table without any known label is an error, as it suggests wrong columns.

    Returns
    -------
    QueryTable

    Raises
    ------
    InputError
        If a column is missing, a time is missing or invalid, no label is known, or a later query
        lacks a covariate.
    """
    if options.wide:
        raise InputError("Queries are a long table. To complete a wide one, use `fill`.")
    if options.col is False and not schema.has_single_label:
        raise InputError(f"The model has two labels. Omit {format_flag('col', False)}.")
    aliases = schema.build_column_aliases(options)

    def match_roles(column_names: Sequence[object], source_name: str) -> dict[str, int]:
        covariate_indices = find_named_columns(column_names, schema.covariate_names).values()
        column_names = hide_columns(column_names, covariate_indices)
        role_indices = match_columns(column_names, aliases, source_name)
        unused_indices = find_unused_columns(column_names, role_indices)
        # A single label column may have any name, since a wide training table gave it none.
        accepts_any_name = schema.has_single_label and options.row is None
        if accepts_any_name and list(role_indices) == ["time"]:
            is_single_series = len(schema.row_labels) == 1
            value_names = [schema.value_name, *schema.row_labels.names[:1]] * is_single_series
            value_indices = find_named_columns(column_names, value_names).values()
            if len(unused_indices) == 1 and unused_indices[0] not in value_indices:
                return role_indices | {"row": unused_indices[0]}
            if is_single_series:
                return role_indices
        return find_required_columns(column_names, aliases, source_name)

    def select_columns(column_names: Sequence[object], source_name: str) -> list[int]:
        covariate_indices = find_named_columns(column_names, schema.covariate_names).values()
        return [*match_roles(column_names, source_name).values(), *covariate_indices]

    selector = ColumnSelector(aliases, select_columns, read_all_columns=True)
    source_table = read_source(source, selector, options)
    has_dates = schema.time_scale.time_type == "date"
    raw_table = join_columns(source_table, aliases, joins_times=has_dates)
    label_indices = match_roles(raw_table.column_names, raw_table.source_name)
    time_index = label_indices.pop("time")
    if label_indices and not raw_table.is_typed:
        raw_table = _drop_unlabeled_rows(raw_table, list(label_indices.values()))
        source_table = source_table.filter_rows(
            source_table.frame.index.isin(raw_table.frame.index)
        )

    time_column = raw_table.get_column(time_index, "time")
    decimal_format = DecimalFormat.from_table(raw_table, [time_column], options.decimal)
    time = schema.time_scale.normalize_column(time_column, options, decimal_format)
    row, col = _encode_query_labels(raw_table, label_indices, schema, requires_known_label)
    covariates = None
    if schema.covariate_table and schema.covariate_names:
        covariates = read_query_covariates(raw_table, schema.covariate_table.covariates, options)
    queries = QueryTable(source_table.to_frame(), time, row, col, covariates)
    schema.require_covariates(queries.points)
    return queries


def _drop_unlabeled_rows(raw_table: RawTable, label_indices: list[int]) -> RawTable:
    """Drop the rows without any label, such as units, totals and footnotes, unless all are."""
    is_empty = [find_empty_cells(raw_table.frame[index]) for index in label_indices]
    is_unlabeled = np.all(is_empty, axis=0)
    if not is_unlabeled.any() or is_unlabeled.all():
        return raw_table
    location = raw_table.get_column(label_indices[0], "row").locate_first(is_unlabeled)
    emit_data_warning(
        f"Skipped rows with {'neither' if len(label_indices) > 1 else 'no'} label: "
        f"{is_unlabeled.sum():,}, starting at {location}."
    )
    return raw_table.filter_rows(~is_unlabeled)


def _encode_query_labels(
    raw_table: RawTable,
    label_indices: dict[str, int],
    schema: TableSchema,
    requires_known_label: bool,
) -> tuple[Array, Array]:
    """Return the row and column codes. See `read_queries`."""
    if not label_indices:  # The model has one series.
        zeros = np.zeros(len(raw_table.frame), np.int32)
        return zeros, zeros
    labels = {"row": schema.row_labels, "col": schema.col_labels}
    cells = {role: raw_table.get_column(index, role).cells for role, index in label_indices.items()}
    codes = {role: labels[role].encode_labels(cells[role]) for role in cells}
    if requires_known_label and all(role_codes.max() < 0 for role_codes in codes.values()):
        query_example = " and ".join(f"{role} {str(cells[role].iloc[0])!r}" for role in cells)
        model_example = " and ".join(repr(labels[role].names[0]) for role in cells)
        role_options = " and ".join(format_option(role, "NAME") for role in cells)
        raise InputError(
            f"No label in {raw_table.source_name} is known to the model. It starts with "
            f"{query_example}, and the model with {model_example}. Check the model, or name the "
            f"columns with {role_options}."
        )
    return codes["row"], codes.get("col", np.zeros_like(codes["row"]))
