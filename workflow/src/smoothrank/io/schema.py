"""The metadata of a training table that a model needs to encode queries and to label results."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from smoothrank.core.covariates import CovariateTable
from smoothrank.core.query_points import QueryPoints
from smoothrank.io.labels import Labels
from smoothrank.io.options import NIXTLA_NAMES, ReadOptions
from smoothrank.io.time_scale import TimeScale
from smoothrank.utils.arrays import Array
from smoothrank.utils.errors import InputError


@dataclass(frozen=True)
class TableSchema:
    """The labels, time scale and column names of a table. It is stored in model files.

    Attributes
    ----------
    row_labels, col_labels
        The labels of the matrix rows and columns.
    time_scale
        The map between the table's times and normalized time.
    time_name, row_name, col_name, value_name
        The column names.
    has_single_label
        Whether the table has one label column. The matrix then has a single column, which is
        hidden from users.
    count_every
        For an event log, the length of the periods in which events were counted.
    has_event_values
        For an event log, whether event values were summed instead. None if that is unknown.
    is_hermitian
        Whether the values are entries of a Hermitian matrix A. The observations are then entries
        of the real matrix Re A + Im A.
    covariate_table
        The covariates and holidays, if the user gave any.
    """

    row_labels: Labels
    col_labels: Labels
    time_scale: TimeScale
    time_name: str = "time"
    row_name: str = "row"
    col_name: str = "col"
    value_name: str = "value"
    has_single_label: bool = False
    count_every: str | None = None
    has_event_values: bool | None = None
    is_hermitian: bool = False
    covariate_table: CovariateTable | None = None

    @property
    def covariate_names(self) -> list[str]:
        table = self.covariate_table
        return [covariate.name for covariate in table.covariates] if table else []

    def build_column_aliases(self, options: ReadOptions) -> dict[str, list[str]]:
        """Return each key's name in `options`, or else its training name and its default names."""
        fitted_names = {"time": self.time_name, "row": self.row_name}
        if not self.has_single_label:
            fitted_names["col"] = self.col_name
        aliases = {}
        for role, fitted_name in fitted_names.items():
            explicit_name = getattr(options, role)
            default_names = [fitted_name, role, NIXTLA_NAMES.get(role, role)]
            aliases[role] = [explicit_name] if explicit_name else default_names
        return aliases

    def require_covariates(self, points: QueryPoints, exempt_names: Collection[str] = ()) -> None:
        """Raise InputError if a covariate has no value at one of the later `points`."""
        if not (self.covariate_table and self.covariate_names):
            return
        points = points.take(points.time > self.covariate_table.last_time)
        _, is_missing = self.covariate_table.look_up(points)
        for name, mask in zip(self.covariate_names, is_missing.T, strict=True):
            if mask.any() and name not in exempt_names:
                first = points.take(np.flatnonzero(mask)[[points.time[mask].argmin()]])
                keys = self.label_cells(*first).astype(str).iloc[0].tolist()
                location = keys[0] if min(*first.row, *first.col) < 0 else ", ".join(keys)
                raise InputError(
                    f"The covariate {name!r} has no value at {location}, which is after the data. "
                    "Give it as a column of the rows or queries, or in a table as covariates."
                )

    def label_matrix(self, matrix: Array) -> pd.DataFrame | pd.Series:
        """Label an (n_rows, n_cols) matrix. The result is a Series if `has_single_label`."""
        index = self.row_labels.index.rename(self.row_name)
        if self.has_single_label:
            return pd.Series(matrix[:, 0], index, name=self.value_name)
        return pd.DataFrame(matrix, index, self.col_labels.index.rename(self.col_name), copy=False)

    def label_cells(self, time: Array, row: Array, col: Array) -> pd.DataFrame:
        """Decode normalized times and label codes into a long table with the original columns."""
        columns = {
            self.time_name: self.time_scale.from_normalized(time),
            self.row_name: self.row_labels.index[row],
        }
        if not self.has_single_label:
            columns[self.col_name] = self.col_labels.index[col]
        return pd.DataFrame(columns)
