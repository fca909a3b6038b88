"""Distinction of a blank sublabel, as of a country without provinces, from a missing label."""

import numpy as np
import pandas as pd

from smoothrank.io.formats.mapped_table import MappedTable
from smoothrank.io.labels import is_total_label
from smoothrank.io.parsing.numbers import classify_cells
from smoothrank.utils.arrays import Array

_OTHER_ROLE = {"row": "col", "col": "row"}
_MAX_PARENTS_PER_SUBLABEL = 1.2  # On average. A few provinces of different countries share a name.
_MIN_RELATIVE_SERIES_LENGTH = 0.5


def find_blank_sublabels(table: MappedTable, role: str, *, is_known_label: bool = False) -> Array:
    """Return a mask of the cells of `role` in which a blank is a label, and not a missing one.

    Such a row has its other label, which does not name a total. With one row per series, it also
    has a number. With one row per time, the blank rows must form series as the others do, unless
    `is_known_label` states that a fitted model has the blank label.
    """
    is_blank = table.factorize_labels(role).find_missing_cells()
    if not is_blank.any() or not {"row", "col"} <= table.id_columns.keys():
        return np.zeros_like(is_blank)
    parents = table.factorize_labels(_OTHER_ROLE[role])
    is_parent = [bool(label) and not is_total_label(label) for label in parents.unique_labels]
    has_parent = np.array([*is_parent, False])[parents.codes]
    is_candidate = is_blank & has_parent
    if not is_candidate.any():
        return is_candidate
    grid_shape = len(table.value_column_indices), -1
    value_cells = table.value_cells.filter_cells(np.tile(is_candidate, grid_shape[0])).cells
    classes = classify_cells(value_cells, ())
    has_number = classes.is_numeric.reshape(grid_shape).any(axis=0)
    if table.is_wide:
        is_candidate[is_candidate] = has_number
        return is_candidate

    # Units and notes have neither a number nor a time.
    is_candidate &= ~table.time_column.find_cells_without_time()
    rows = pd.DataFrame(
        {
            "parent": parents.codes,
            "sublabel": table.factorize_labels(role).codes,
            "time": table.time_column.cells.array,
        }
    )
    if is_known_label or _has_whole_series(rows[is_candidate], rows[has_parent & ~is_blank]):
        return is_candidate
    return np.zeros_like(is_blank)


def _has_whole_series(blank_rows: pd.DataFrame, labeled_rows: pd.DataFrame) -> bool:
    """Return whether the blank rows are whole series in a hierarchy, not scattered omissions."""
    if blank_rows.empty or labeled_rows.empty or blank_rows.duplicated(["parent", "time"]).any():
        return False
    blank_lengths = blank_rows["parent"].value_counts()
    labeled_lengths = labeled_rows[["parent", "sublabel"]].value_counts()
    min_length = max(2, _MIN_RELATIVE_SERIES_LENGTH * labeled_lengths.median())
    n_sublabels = labeled_rows["sublabel"].nunique()
    is_nested = len(labeled_lengths) <= _MAX_PARENTS_PER_SUBLABEL * n_sublabels
    has_undivided_parents = not blank_lengths.index.isin(labeled_rows["parent"]).all()
    return bool(blank_lengths.median() >= min_length and (is_nested or has_undivided_parents))
