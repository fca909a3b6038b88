"""The counts that a further event log adds to a model of counted events."""

import numpy as np

from smoothrank.core.observations import Observations
from smoothrank.core.query_points import QueryPoints
from smoothrank.io.formats.events import check_count_table_size, count_events
from smoothrank.io.schema import TableSchema
from smoothrank.utils.errors import InputError


def compute_new_event_counts(
    stored: Observations, batch: Observations, schema: TableSchema
) -> Observations:
    """Compute the counts, zeros included, that a fit to both logs would have and `stored` lacks.

    Raises
    ------
    InputError
        If `batch` has events in stored periods and its counts there differ from the stored ones,
        because a late event cannot be distinguished from one that was sent twice.
    """
    space = stored.space
    periods = np.union1d(stored.time, batch.time)
    check_count_table_size(len(periods), space, str(schema.count_every))
    stored_counts, batch_counts = (
        count_events(
            space, len(periods), np.searchsorted(periods, log.time), log.row, log.col, log.value
        )
        for log in (stored, batch)
    )
    points = QueryPoints(periods[batch_counts.period_index], batch_counts.row, batch_counts.col)
    last_stored_time = stored.time.max()
    overlap_times = points.time[(batch_counts.value != 0) & (points.time <= last_stored_time)]
    if len(overlap_times):
        is_in_overlap = (overlap_times.min() <= points.time) & (points.time <= overlap_times.max())
        is_conflict = is_in_overlap & ~np.isclose(stored_counts.value, batch_counts.value)
        if is_conflict.any():
            first_conflict, last_period = schema.time_scale.from_normalized(
                [points.time[is_conflict].min(), last_stored_time]
            )
            raise InputError(
                f"The model has other counts for the period from {first_conflict}, and cannot tell "
                "a late event from one sent twice. Send only whole periods after the one from "
                f"{last_period}, or fit the whole log again."
            )
    _, _, stored_cell_counts = stored.find_neighbor_times(points)
    is_new = (points.time > last_stored_time) | (stored_cell_counts == 0)
    return Observations.from_unsorted(
        space, *points.take(is_new).to_tuple(), batch_counts.value[is_new]
    )
