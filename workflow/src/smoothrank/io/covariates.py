"""Reading of covariates: from columns of a table or of queries, or from a table of their own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from smoothrank.core.covariates import KEY_ROLES, Covariate, infer_keys, is_function_of
from smoothrank.core.query_points import QueryPoints
from smoothrank.core.space import MatrixSpace
from smoothrank.io.labels import FactorizedColumn
from smoothrank.io.options import ReadOptions
from smoothrank.io.parsing.numbers import DecimalFormat, classify_cells, parse_numbers
from smoothrank.io.raw_table import RawTable, SourceColumn, find_empty_cells, to_dense_series
from smoothrank.io.readers.column_joins import join_columns
from smoothrank.io.readers.dispatch import read_source
from smoothrank.io.readers.header import (
    ColumnAliases,
    ColumnSelector,
    find_named_columns,
    find_unused_columns,
    match_columns,
)
from smoothrank.io.schema import TableSchema
from smoothrank.utils.arrays import Array
from smoothrank.utils.errors import InputError, emit_data_warning

_MAX_COVARIATE_COUNT = 100
_BLANK_LEVEL = "(blank)"


@dataclass(frozen=True)
class CovariateSource:
    """The unparsed `value_columns` of covariates by name, and their `key_columns` by role.

    If it `is_own_table`, each key has one row. Otherwise, the keys are those of observations.
    """

    key_columns: Mapping[str, SourceColumn]
    value_columns: Mapping[str, SourceColumn]
    decimal_format: DecimalFormat
    options: ReadOptions
    is_own_table: bool = False

    def encode(
        self, schema: TableSchema, space: MatrixSpace, fitted: Sequence[Covariate] = ()
    ) -> tuple[Covariate, ...]:
        """Parse the rows whose labels `schema` knows.

        A covariate that is among the `fitted` ones keeps its type and its categories' codes. It is
        omitted if it has no value.

        Raises
        ------
        InputError
            If a cell is invalid, a key has two values, or a new covariate has none.
        """
        if len(self.value_columns) > _MAX_COVARIATE_COUNT:
            raise InputError(
                f"There are {len(self.value_columns):,} covariates. The limit is "
                f"{_MAX_COVARIATE_COUNT}."
            )
        mask, points = self._encode_keys(schema, space, fitted)
        roles = [role for role in KEY_ROLES if role in self.key_columns]
        fitted_by_name = {covariate.name: covariate for covariate in fitted}
        covariates = []
        for name, column in self.value_columns.items():
            column = column.filter_cells(mask)
            known = fitted_by_name.get(name)
            values, levels = parse_covariate(column, self.decimal_format, self.options, known)
            is_given = ~np.isnan(values)
            if not is_given.any():
                if known:
                    continue
                raise InputError(f"The covariate {name!r} has no value for the table's labels.")
            entries, values = points.take(is_given), values[is_given]
            keys: Sequence[str] = roles
            if self.is_own_table:
                _require_one_value_per_key(entries, values, column.filter_cells(is_given), roles)
            elif not known:
                keys = infer_keys(entries, values, roles, space.is_self_adjoint)
            covariates.append(
                Covariate.from_entries(name, levels, keys, space.shape, entries, values)
            )
        return tuple(covariates)

    def _encode_keys(
        self, schema: TableSchema, space: MatrixSpace, fitted: Sequence[Covariate]
    ) -> tuple[Array, QueryPoints]:
        """Mask the rows that have a covariate, a time and known labels, and encode their keys."""
        all_cells = [column.cells for column in self.value_columns.values()]
        mask = ~np.all([_find_blank_cells(cells) for cells in all_cells], axis=0)
        mask |= any(_is_categorical(cells, self.options) for cells in all_cells) or any(
            _BLANK_LEVEL in covariate.levels for covariate in fitted
        )
        codes = {role: np.zeros(len(mask), np.int32) for role in ("row", "col")}
        for role, labels in (("row", schema.row_labels), ("col", schema.col_labels)):
            if column := self.key_columns.get(role):
                codes[role] = labels.encode_labels(column.cells)
                mask &= codes[role] >= 0
        if space.is_self_adjoint and len({"row", "col"} & self.key_columns.keys()) == 1:
            raise InputError("A symmetric table's covariates need both of its labels, or neither.")
        time = np.zeros(len(mask))
        if column := self.key_columns.get("time"):
            mask &= ~column.find_cells_without_time()
            time[mask] = schema.time_scale.normalize_column(
                column.filter_cells(mask), self.options, self.decimal_format
            )
        row, col = space.to_canonical_indices(codes["row"], codes["col"])
        return mask, QueryPoints(time, row, col).take(mask)


def read_covariate_table(
    source: Any, schema: TableSchema, options: ReadOptions, names: Sequence[str] | None = None
) -> CovariateSource:
    """Read a table that has some of the key columns of `schema`.

    Its covariates are those of `names` that it has, or else all of its other columns.
    """
    aliases = schema.build_column_aliases(options)
    selector = ColumnSelector(aliases, lambda column_names, source_name: None)
    raw_table = join_columns(
        read_source(source, selector, options),
        aliases,
        joins_times=schema.time_scale.time_type == "date",
    )
    role_indices = match_columns(raw_table.column_names, aliases, raw_table.source_name)
    if names is None:
        indices = {
            raw_table.get_column_name(index): index
            for index in find_unused_columns(raw_table.column_names, role_indices)
        }
    else:
        indices = find_named_columns(raw_table.column_names, names)
    _require_columns(raw_table, aliases, bool(role_indices and indices), names)
    key_columns = {role: raw_table.get_column(index, role) for role, index in role_indices.items()}
    columns = {name: raw_table.get_column(index, "covariate") for name, index in indices.items()}
    decimal_format = DecimalFormat.from_table(raw_table, columns.values(), options.decimal)
    return CovariateSource(key_columns, columns, decimal_format, options, is_own_table=True)


def read_query_covariates(
    raw_table: RawTable, fitted: Sequence[Covariate], options: ReadOptions
) -> Array:
    """Parse the queries' covariates as (n_queries, n_covariates), with NaN where they have none."""
    indices = find_named_columns(raw_table.column_names, [covariate.name for covariate in fitted])
    columns = {name: raw_table.get_column(index, "covariate") for name, index in indices.items()}
    decimal_format = DecimalFormat.from_table(raw_table, columns.values(), options.decimal)
    values = np.full((len(raw_table.frame), len(fitted)), np.nan)
    for index, covariate in enumerate(fitted):
        if column := columns.get(covariate.name):
            values[:, index], levels = parse_covariate(column, decimal_format, options, covariate)
            warn_of_new_categories(covariate, levels)
    return values


def warn_of_new_categories(fitted: Covariate, levels: tuple[str, ...]) -> None:
    if new_levels := levels[len(fitted.levels) :]:
        emit_data_warning(
            f"The covariate {fitted.name!r} has categories that the model has not seen: "
            f"{len(new_levels):,}, such as {new_levels[0]!r}. They have no effect of their own."
        )


def parse_covariate(
    column: SourceColumn,
    decimal_format: DecimalFormat,
    options: ReadOptions,
    fitted: Covariate | None,
) -> tuple[Array, tuple[str, ...]]:
    """Return the numbers or the categories' codes, with NaN for blanks, and any categories.

    A new covariate is categorical if its dtype is, or if most of its distinct cells are text.
    Categories match in any letter case, and new ones follow those of `fitted`. A blank is one too
    if the fit had any, since a column of events is blank on ordinary days.
    """
    cells = column.cells
    if fitted.levels if fitted else _is_categorical(cells, options):
        factorized = FactorizedColumn.from_series(cells)
        levels = {level.casefold(): level for level in (fitted.levels if fitted else ())}
        labels = [
            label if label and label not in options.na_values else _BLANK_LEVEL
            for label in [*factorized.unique_labels, ""]
        ]
        for label in sorted({labels[code] for code in np.unique(factorized.codes)}):
            if not (fitted and label == _BLANK_LEVEL):
                levels.setdefault(label.casefold(), label)
        codes = {key: code for code, key in enumerate(levels)}
        values = np.array([codes.get(label.casefold(), np.nan) for label in labels], float)
        return values[factorized.codes], tuple(levels.values())
    dense_column = SourceColumn(to_dense_series(cells), column.name, column.locator)
    return parse_numbers(dense_column, decimal_format, options.na_values).values.astype(float), ()


def _is_categorical(cells: pd.Series, options: ReadOptions) -> bool:
    if cells.dtype.kind in "iufb":
        return False
    is_text_dtype = (
        not isinstance(cells.dtype, pd.CategoricalDtype) or cells.cat.categories.dtype.kind == "O"
    )
    classes = classify_cells(pd.Series(cells.astype("str").unique()), options.na_values)
    return bool(not is_text_dtype or classes.is_text.sum() >= max(classes.is_numeric.sum(), 1))


def _find_blank_cells(cells: pd.Series) -> Array:
    return cells.isna().to_numpy() if cells.dtype.kind in "iufb" else find_empty_cells(cells)


def _require_columns(
    raw_table: RawTable, aliases: ColumnAliases, is_complete: bool, names: Sequence[str] | None
) -> None:
    if not is_complete:
        keys = " or ".join(repr(role_names[0]) for role_names in aliases.values())
        covariates = " or ".join(map(repr, names)) if names else "at least one other column"
        present = ", ".join(repr(str(name)) for name in raw_table.column_names if str(name))
        raise InputError(
            f"A table of covariates needs a column {keys}, and {covariates}. "
            f"The columns of {raw_table.source_name} are {present}."
        )


def _require_one_value_per_key(
    points: QueryPoints, values: Array, column: SourceColumn, roles: Sequence[str]
) -> None:
    group_ids = points.compute_group_indices(roles)
    if not is_function_of(values, group_ids):
        _, first_indices = np.unique(group_ids, return_index=True)
        column.raise_if_any(
            values != values[first_indices][group_ids],
            f"differs from an earlier row with the same {' and '.join(roles)}. In a table of "
            "covariates, give the key columns the names that they have in the table of values.",
        )
