"""The entry point for reading training data: from any source to sorted observations."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from smoothrank.core.observations import Observations
from smoothrank.core.space import MatrixSpace
from smoothrank.io.covariates import CovariateSource
from smoothrank.io.entries import TableEntries
from smoothrank.io.formats.array import read_array_entries
from smoothrank.io.formats.detection import read_mapped_table
from smoothrank.io.formats.events import EventLog, aggregate_event_log
from smoothrank.io.formats.mapped_table import MappedTable
from smoothrank.io.hermitian import make_complex_value_error, to_real_entries
from smoothrank.io.options import DEFAULT_READ_OPTIONS, ReadOptions
from smoothrank.io.row_filter import RowFilter
from smoothrank.io.schema import TableSchema
from smoothrank.io.schema_inference import infer_schema
from smoothrank.io.source_locator import SourceLocator
from smoothrank.io.time_scale import TimeScale, fit_time_scale
from smoothrank.utils.errors import InputError


@dataclass(frozen=True)
class ObservationTable:
    """Sorted observations, the schema that decodes them, their source locations and covariates."""

    observations: Observations
    schema: TableSchema
    source_locator: SourceLocator
    covariate_source: CovariateSource | None = None

    def locate_observations(self, indices: Iterable[int]) -> list[str]:
        """Return the source location of each observation, such as "t.csv, line 12"."""
        return [
            self.source_locator.locate_observation(self.observations, int(index))
            for index in indices
        ]


def read_table(
    source: Any,
    options: ReadOptions = DEFAULT_READ_OPTIONS,
    *,
    symmetric: bool = False,
    time_range: Any = None,
    times: Any = None,
    hermitian: bool | None = False,
    first_period_start: Any = None,
    fitted_schema: TableSchema | None = None,
    covariate_names: Sequence[str] = (),
) -> ObservationTable:
    """Read, validate and encode a training table.

    Parameters
    ----------
    source
        A path, "-" for standard input, an in-memory table, a `MappedTable`, or an array of shape
        (n_times, n_rows, n_cols).
    options
        The column names, the table format and the cell formats.
    symmetric
        Whether (i, j) and (j, i) are one cell.
    time_range
        The two times that map to 0 and 1. By default they are the first and last observed time,
        after timestamp outliers are excluded.
    times
        The time of each matrix, if `source` is an array.
    hermitian
        Whether the values are entries of a Hermitian matrix. With None, complex values are
        accepted if they are evidently Hermitian.
    first_period_start
        For an event log, the start of the first period, if not derived from the first event.
    fitted_schema
        The schema of the model that the table will update. A blank label that it has is kept, and
        its covariates are read if the table has them.
    covariate_names
        The columns that are covariates.

    Returns
    -------
    ObservationTable
        For a Hermitian matrix A, the observations are entries of Re A + Im A.

    Raises
    ------
    InputError
        If the source is unreadable, invalid or ambiguous. LimitError, a subclass, if it is too
        large.

    Warns
    -----
    DataWarning
        If rows or columns are skipped, or labels look like typos or totals.
    """
    symmetric = symmetric or bool(hermitian)
    if hermitian and options.count_every is not None:
        raise InputError("Counts of events are not complex. Omit kind, or count_every.")
    is_array = isinstance(source, np.ndarray) or times is not None
    if covariate_names and (is_array or options.count_every is not None):
        raise InputError(
            "An array or an event log has no columns of covariates. Give them as a table, keyed "
            "by time or by labels."
        )
    covariate_source = None
    if is_array:
        entries = read_array_entries(source, times, options, symmetric, time_range)
    else:
        table = _to_mapped_table(source, options, covariate_names, fitted_schema)
        if columns := table.covariate_columns:
            covariate_source = CovariateSource(
                table.id_columns, columns, table.decimal_format, options
            )
        row_filter = RowFilter(table, fitted_schema)
        del table  # The filter holds the only reference, and frees the rows that it drops.
        entries = _read_table_entries(
            row_filter, options, symmetric, time_range, first_period_start
        )
        del row_filter
    pa.default_memory_pool().release_unused()  # Otherwise Arrow retains the source's memory.

    if hermitian or np.iscomplexobj(entries.value):
        has_same_labels = entries.schema.row_labels.names == entries.schema.col_labels.names
        if hermitian is False or not has_same_labels:
            raise make_complex_value_error(entries.locator, entries.value)
        entries = to_real_entries(entries, is_declared_hermitian=bool(hermitian))
        symmetric = False
    space = build_space(entries.schema, symmetric)
    observations = Observations.from_unsorted(
        space, entries.time, entries.row, entries.col, entries.value
    )
    return ObservationTable(
        observations, entries.schema, SourceLocator(space, entries), covariate_source
    )


def _read_table_entries(
    row_filter: RowFilter,
    options: ReadOptions,
    symmetric: bool,
    time_range: Any,
    first_period_start: Any,
) -> TableEntries:
    """Read the entries of a long table, a wide table or an event log."""
    times = row_filter.parse_complete_rows(options, keep_timestamp_outliers=time_range is not None)
    table = row_filter.table
    if np.iscomplexobj(table.parsed_values):
        if "col" not in table.columns_by_role or options.count_every is not None:
            raise make_complex_value_error(table.value_cells.locator, table.parsed_values.ravel())
        symmetric = True  # A Hermitian matrix has the same labels on both axes.
    schema = infer_schema(table, TimeScale.from_times(times), symmetric)
    is_observed = ~np.isnan(table.parsed_values)
    row, col = table.encode_labels(schema, is_observed)
    if table.is_wide:
        value = table.parsed_values[is_observed]
        locator = table.value_cells.make_subset_locator(is_observed.ravel())
    else:  # Every remaining row has a value.
        value = table.parsed_values[0]
        locator = table.value_cells.locator

    if options.count_every is not None:
        return aggregate_event_log(
            EventLog(table.source_name, table.time_column, times, row, col, weight=value),
            replace(schema, has_event_values=options.value is not None),
            build_space(schema, symmetric),
            # A pandas offset has its text form in `freqstr`.
            count_every=str(getattr(options.count_every, "freqstr", options.count_every)),
            time_range=time_range,
            first_period_start=first_period_start,
        )
    time_scale, normalized_times = fit_time_scale(times, table.time_column, time_range)
    time = table.expand_to_cells("time", normalized_times, is_observed)
    return TableEntries(replace(schema, time_scale=time_scale), locator, time, row, col, value)


def _to_mapped_table(
    source: Any,
    options: ReadOptions,
    covariate_names: Sequence[str],
    fitted_schema: TableSchema | None,
) -> MappedTable:
    if isinstance(source, MappedTable):
        return source
    if fitted_schema and options.count_every is None:
        covariate_names = fitted_schema.covariate_names
    _, table = read_mapped_table(
        source, options, covariate_names=covariate_names, requires_covariates=not fitted_schema
    )
    return table


def build_space(schema: TableSchema, symmetric: bool) -> MatrixSpace:
    shape = len(schema.row_labels), len(schema.col_labels)
    return MatrixSpace("symmetric" if symmetric else "rectangular", *shape)
