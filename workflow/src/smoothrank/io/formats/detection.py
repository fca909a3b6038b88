"""Detection of a table's format: long (which includes event logs) or wide."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from smoothrank.io.formats.long import (
    build_column_aliases,
    match_long_columns,
    raise_unrecognized_table,
)
from smoothrank.io.formats.mapped_table import MappedTable
from smoothrank.io.formats.wide.orientation import map_wide_table
from smoothrank.io.messages import join_truncated
from smoothrank.io.options import ReadOptions
from smoothrank.io.parsing.numbers import DecimalFormat
from smoothrank.io.raw_table import RawTable
from smoothrank.io.readers.column_joins import join_columns
from smoothrank.io.readers.data_array import tabulate_data_array
from smoothrank.io.readers.dataframe import is_instance_of
from smoothrank.io.readers.dispatch import read_source
from smoothrank.io.readers.header import (
    ColumnAliases,
    ColumnSelector,
    find_named_columns,
    find_required_columns,
    hide_columns,
    match_columns,
)
from smoothrank.utils.errors import InputError

_MAX_DISPLAYED_NAMES = 20


def read_mapped_table(
    source: Any,
    options: ReadOptions,
    *,
    read_all_columns: bool = False,
    covariate_names: Sequence[str] = (),
    requires_covariates: bool = True,
) -> tuple[RawTable, MappedTable]:
    """Read a source, detect its format, and map its columns to times, labels and values.

    Parameters
    ----------
    source
        Any source that `read_source` accepts.
    options
        The column names and the format, where the user specified them.
    read_all_columns
        Whether to read the columns that have no role as well.
    covariate_names
        The columns that are covariates, and so neither labels nor series.
    requires_covariates
        Whether it is an error if the source lacks one of those.

    Returns
    -------
    raw_table : RawTable
        The cells as they were read.
    mapped_table : MappedTable
        The same cells by role, still unparsed.

    Raises
    ------
    InputError
        If the source cannot be read, or its format is unknown or ambiguous.
    """
    is_data_array = is_instance_of(source, "xarray", "DataArray")
    if is_data_array:
        source, options = tabulate_data_array(source, options)

    def find_covariates(column_names: Sequence[object], source_name: str) -> dict[str, int]:
        if requires_covariates:
            return _find_required_covariates(column_names, covariate_names, source_name, aliases)
        return find_named_columns(column_names, covariate_names)

    def select_columns(column_names: Sequence[object], source_name: str) -> list[int] | None:
        indices = find_covariates(column_names, source_name).values()
        role_indices = match_long_columns(hide_columns(column_names, indices), source_name, options)
        return None if role_indices is None else [*role_indices.values(), *indices]

    aliases = build_column_aliases(options)
    raw_table = read_source(
        source, ColumnSelector(aliases, select_columns, read_all_columns), options
    )
    indices = find_covariates(raw_table.column_names, raw_table.source_name)
    covariates = {name: raw_table.get_column(index, "covariate") for name, index in indices.items()}
    other_columns = replace(
        raw_table,
        column_names=hide_columns(raw_table.column_names, indices.values()),
        frame=raw_table.frame.drop(columns=list(indices.values())),
    )
    table = _map_columns(join_columns(other_columns, aliases), options)
    if covariates:
        numeric_columns = [table.value_cells, *covariates.values()]
        decimal_format = DecimalFormat.from_table(raw_table, numeric_columns, options.decimal)
        table = replace(table, covariate_columns=covariates, decimal_format=decimal_format)
    return raw_table, replace(table, expects_missing_values=is_data_array)


def _find_required_covariates(
    column_names: Sequence[object], names: Sequence[str], source_name: str, aliases: ColumnAliases
) -> dict[str, int]:
    """Return each covariate's column. A name that is no column may list several, with commas."""
    indices = {}
    for text in names:
        parts = [text] if find_named_columns(column_names, [text]) else text.split(",")
        for name in map(str.strip, parts):
            if not (found := find_named_columns(column_names, [name])):
                present = [
                    repr(str(column_name))
                    for column_name in column_names
                    if str(column_name).strip()
                ]
                raise InputError(
                    f"{source_name} has no covariate {name!r}. Its columns are "
                    f"{join_truncated(present, _MAX_DISPLAYED_NAMES)}."
                )
            indices[str(column_names[found[name]]).strip()] = found[name]
    for role, role_names in aliases.items():
        if shared := find_named_columns(list(indices), role_names):
            raise InputError(f"Column {min(shared)!r} cannot be both {role} and a covariate.")
    return indices


def _map_columns(raw_table: RawTable, options: ReadOptions) -> MappedTable:
    aliases = build_column_aliases(options)
    column_names = raw_table.column_names
    source_name = raw_table.source_name

    id_indices = match_long_columns(column_names, source_name, options)
    if id_indices is not None:
        value_indices = [id_indices.pop("value")] if "value" in id_indices else []
        return MappedTable.from_raw_table(raw_table, options, id_indices, value_indices)

    explicit_aliases = {
        role: aliases[role] for role in aliases if getattr(options, role) is not None
    }
    if options.wide:
        find_required_columns(column_names, explicit_aliases, source_name)
    role_indices = match_columns(column_names, aliases, source_name)
    has_explicit_columns = role_indices.keys() >= explicit_aliases.keys()
    role_indices.pop("value", None)  # It is then the only series.
    wide_table = map_wide_table(raw_table, role_indices, options) if has_explicit_columns else None
    if wide_table is None:
        raise_unrecognized_table(column_names, source_name, aliases, options)
    return wide_table
