"""Estimates of each job's peak memory and CPU time, from rows, cells and the method.

The constants were fitted to `jobs.csv` files. Snakemake imports this module, so it loads no
numerical library.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

Estimate = dict[str, float]

# The interpreter with its libraries and compiled code.
_BASE_MEGABYTES = 250
# Includes the compilation that the first job after an installation does.
_BASE_SECONDS = 30


class RowCost(NamedTuple):
    """The peak memory and the CPU time for each row."""

    n_bytes: float
    microseconds: float


READ_PARQUET = RowCost(130, 1)
READ_TEXT = RowCost(280, 3)
SORT_SHARD = RowCost(110, 1)
_SCAN_SHARD = RowCost(90, 0.2)
HOLD_SAMPLE = RowCost(180, 4)
# For each label of each coefficient matrix.
FACTORS = RowCost(400, 20)
_PREDICT = RowCost(330, 10)
_RENDER_REPORT = RowCost(150, 20)
_RENDER_UNFOLDINGS_REPORT = RowCost(700, 40)
_FIT_COSTS = {
    "auto": RowCost(350, 200),
    "factors": RowCost(350, 200),
    "unfoldings": RowCost(700, 200),
    "kernel": RowCost(250, 100),
    "local-polynomial": RowCost(90, 5),
}
_BYTES_PER_LABEL = 8000
# The arrays of a report's plots, whose size is bounded.
_REPORT_OVERHEAD = RowCost(130 * 2**20, 0)
# The kernel's search decomposes dense matrices, up to the limits in estimators/paper/search.py.
_THRESHOLDED_ENTRY = RowCost(110, 3)
_MAX_THRESHOLDED_ENTRIES = 4e6
_THRESHOLDED_ENTRIES_PER_ROW = 200
# The search's typical number of windows, whose statistics are held at once.
_SEARCHED_WINDOW_COUNT = 16
_SEARCHED_CANDIDATE_COUNT = 30
_MAX_DEFAULT_DEGREE = 2


def estimate_job(*terms: tuple[RowCost, float]) -> Estimate:
    """Add the costs of (cost per row, number of rows) pairs to those of an idle job."""
    return {
        "megabytes": _BASE_MEGABYTES + sum(cost.n_bytes * count for cost, count in terms) / 2**20,
        "seconds": _BASE_SECONDS + sum(cost.microseconds * count for cost, count in terms) / 1e6,
    }


def estimate_scan_cost(n_shards: int) -> RowCost:
    """Return the cost, for each row of one shard, of reading `n_shards` shards in turn."""
    return _SCAN_SHARD._replace(microseconds=_SCAN_SHARD.microseconds * n_shards)


def get_cell_cost(degree: int) -> RowCost:
    """Return the cost of one observed cell of one window: its statistics and solver arrays."""
    n_blocks = degree + 1
    return RowCost(8 * (n_blocks**2 + 3 * n_blocks + 4), 5 * n_blocks)


def estimate_in_memory_fit(
    options: Mapping[str, Any],
    row_count: int,
    shape: tuple[int, int] | None = None,
    *,
    is_searching: bool = True,
) -> Estimate:
    """Estimate a job that holds the table. Without a `shape`, every row counts as a new cell."""
    method = options.get("method", "auto")
    terms = [(_FIT_COSTS.get(method, _FIT_COSTS["auto"]), float(row_count))]
    if shape is not None:
        terms.append((RowCost(_BYTES_PER_LABEL, 0), sum(shape)))
    if method == "kernel" and is_searching and options.get("penalty") != 0:
        n_entries = min(_MAX_THRESHOLDED_ENTRIES, _THRESHOLDED_ENTRIES_PER_ROW * row_count)
        if shape is None or math.prod(shape) <= n_entries:
            terms.append((_THRESHOLDED_ENTRY, n_entries))
    if method == "local-polynomial":
        bandwidth, degree = options.get("bandwidth"), options.get("degree")
        # An invalid bandwidth is reported by the first job.
        n_windows = math.ceil(0.5 / max(bandwidth, 1e-5)) if bandwidth else _SEARCHED_WINDOW_COUNT
        n_cells = row_count if shape is None else min(row_count, math.prod(shape) * n_windows)
        n_bytes, microseconds = get_cell_cost(_MAX_DEFAULT_DEGREE if degree is None else degree)
        n_fits = _SEARCHED_CANDIDATE_COUNT if is_searching else 1
        terms.append((RowCost(n_bytes, microseconds * n_fits), n_cells))
    return estimate_job(*terms)


def add_factors(estimate: Estimate, factor_row_count: int) -> Estimate:
    """Add a model's factors, which have one row for each label of each coefficient matrix."""
    megabytes = FACTORS.n_bytes * factor_row_count / 2**20
    return estimate | {"megabytes": estimate["megabytes"] + megabytes}


def estimate_report(options: Mapping[str, Any], stored_row_count: int) -> Estimate:
    """Estimate the report of a model, fitted with `options`, that has `stored_row_count` rows."""
    cost = _RENDER_UNFOLDINGS_REPORT if options.get("method") == "unfoldings" else _RENDER_REPORT
    return estimate_job((_REPORT_OVERHEAD, 1), (cost, stored_row_count))


def estimate_predictions(stored_row_count: int, query_count: int, part_row_count: int) -> Estimate:
    """Estimate the prediction of `query_count` queries, `part_row_count` at a time."""
    estimate = estimate_job(
        (_SCAN_SHARD, stored_row_count), (_PREDICT, min(query_count, part_row_count))
    )
    return estimate | {"seconds": estimate_job((_PREDICT, query_count))["seconds"]}
