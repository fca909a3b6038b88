"""The long format: one row per observation or event, and one column per role."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NoReturn

from smoothrank.io.options import NIXTLA_NAMES, ReadOptions, format_flag, format_option
from smoothrank.io.readers.header import (
    ColumnAliases,
    find_matching_columns,
    find_unused_columns,
    match_columns,
    raise_missing_columns,
)


def build_column_aliases(options: ReadOptions) -> ColumnAliases:
    """Return the column name of each role that `options` requires. It defaults to the role."""
    names = {role: getattr(options, role) for role in ("time", "row", "col", "value")}
    if options.col is False:
        del names["col"]
    if options.count_every is not None and options.value is None:
        del names["value"]
    return {role: [role if name is None else name] for role, name in names.items()}


def match_long_columns(
    column_names: Sequence[object], source_name: str, options: ReadOptions
) -> dict[str, int] | None:
    """Return the column index of each role in a long table, or None if the table may be wide.

    Raises
    ------
    InputError
        If the table must be long, but lacks a column.
    """
    if options.wide:
        return None
    options = _apply_nixtla_names(column_names, options)
    aliases = dict(build_column_aliases(options))
    role_indices = match_columns(column_names, aliases, source_name)
    unused_indices = find_unused_columns(column_names, role_indices)
    if not _is_long_table(role_indices, unused_indices, options):
        return None

    # A single label column has the role "row", whatever its name.
    has_other_roles = role_indices.keys() >= aliases.keys() - {"row", "col"}
    if "row" not in role_indices and options.row is None and has_other_roles:
        if "col" not in role_indices and options.col in (None, False) and len(unused_indices) == 1:
            return role_indices | {"row": unused_indices[0]}
        if "col" in role_indices and not unused_indices:
            return {"row" if role == "col" else role: index for role, index in role_indices.items()}
    if "col" not in role_indices and options.col is None and not unused_indices:
        del aliases["col"]
    if role_indices.keys() != aliases.keys():
        raise_unrecognized_table(column_names, source_name, aliases, options)
    return role_indices


def raise_unrecognized_table(
    column_names: Sequence[object], source_name: str, aliases: ColumnAliases, options: ReadOptions
) -> NoReturn:
    """Raise InputError for missing columns, naming the options that select another format."""
    missing_roles = aliases.keys() - match_columns(column_names, aliases, source_name).keys()
    hint = ""
    if "col" in missing_roles and options.col is None:
        hint += f" If the table has one label, not two, pass {format_flag('col', False)}."
    if "value" in missing_roles and options.value is None:
        hint += (
            " If it has a column for each series or for each time, pass "
            f"{format_flag('wide')}. If each row is an event, count them by period, as with "
            f"{format_option('count_every', '1h')}."
        )
    raise_missing_columns(column_names, aliases, source_name, hint)


def _apply_nixtla_names(column_names: Sequence[object], options: ReadOptions) -> ReadOptions:
    """Default to `NIXTLA_NAMES` if they complete the roles of a table that has "unique_id".

    They apply only together, since "y" alone may be a series of a wide table. Other columns are
    covariates by that convention, so none is required as a second label.
    """
    aliases = build_column_aliases(options)
    missing_roles = [
        role for role, names in aliases.items() if not find_matching_columns(column_names, names)
    ]
    defaults: dict[str, Any] = {role: NIXTLA_NAMES.get(role, False) for role in missing_roles}
    required_names = {NIXTLA_NAMES["row"], *filter(None, defaults.values())}
    if any(getattr(options, role) is not None for role in missing_roles) or not all(
        find_matching_columns(column_names, [name]) for name in required_names
    ):
        return options
    is_second_label_open = missing_roles == ["col"] and options.row != NIXTLA_NAMES["row"]
    return options if is_second_label_open else replace(options, **defaults)


def _is_long_table(
    role_indices: dict[str, int], unused_indices: list[int], options: ReadOptions
) -> bool:
    """Return whether the options or the column names rule out the wide format."""
    if options.wide is False or options.count_every is not None:
        return True
    if "value" not in role_indices:
        return options.value is not None
    # Without any column for labels, "value" is the name of a wide table's only series.
    return bool(unused_indices) or "row" in role_indices or "col" in role_indices
