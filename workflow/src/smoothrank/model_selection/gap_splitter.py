"""Validation folds that imitate the table's missingness pattern, without reading any value.

A fold holds out four types of gap: blocks of whole times, consecutive observations of one cell,
whole cells, and single entries.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from smoothrank.core.observations import Observations, group_indices_by_key
from smoothrank.model_selection.missingness import (
    CELL_GAP,
    CONSECUTIVE_GAP,
    MISSINGNESS,
    TIME_BLOCK_GAP,
    MissingnessPattern,
)
from smoothrank.model_selection.splits import Split
from smoothrank.utils.arrays import Array
from smoothrank.utils.errors import InputError


@dataclass(frozen=True)
class GapConfig:
    """The composition of a fold.

    Attributes
    ----------
    min_gap_fraction, max_extra_gap_fraction, full_missing_fraction
        Time blocks and consecutive gaps each get the minimum fraction of a fold. They get all of
        the extra fraction if such gaps are that fraction of the table, or all that it lacks.
    cell_gap_fraction, max_total_gap_fraction
        Single entries get the remainder.
    n_gap_copies
        One outage shows about one error, so the folds aim to hold this many.
    min_times
        A table with fewer times has no long gaps.
    min_replicates, min_entry_count
        From this mean number of replicates per time and cell, they are held out separately if none
        are equal, or if there are fewer entries than that.
    default_block_multiples
        Multiples of the shortest block, for a table that has few missing time blocks to imitate.
    max_block_fraction
        A time block covers at most this fraction of the distinct times.
    min_neighbor_correlation
        Above this correlation of missingness in adjacent labels, gaps extend along the labels.
    """

    min_gap_fraction: float = 0.12
    max_extra_gap_fraction: float = 0.4
    full_missing_fraction: float = 0.1
    cell_gap_fraction: float = 0.07
    max_total_gap_fraction: float = 0.8
    n_gap_copies: int = 50
    min_times: int = 6
    min_replicates: int = 4
    min_entry_count: int = 50
    default_block_multiples: tuple[int, ...] = (1, 1, 1, 2, 2, 4)
    max_block_fraction: float = 0.08
    min_neighbor_correlation: float = 0.3


CONFIG = GapConfig()

# Limits on memory.
_MAX_SAMPLED_SPANS = 100_000
_MAX_ENUMERATED_ENTRIES = 4_000_000
# Stricter than the threshold at which `classify_gaps` recognizes a consecutive gap.
_IMITATED_GAP_THRESHOLD = MISSINGNESS.consecutive_gap_threshold + 2


class _Spans(NamedTuple):
    """Index ranges `start`:`stop` that may be held out, by decreasing priority.

    They index the observations, or the permutation `order` of them if that is given.
    """

    start: Array
    stop: Array
    order: Array | None = None


class _ConsecutiveGaps(NamedTuple):
    """Gaps in single cells, as ranges `start_rank`:`stop_rank` of the table's distinct times."""

    start_rank: Array
    stop_rank: Array
    row: Array
    col: Array


@dataclass(frozen=True)
class GapSplitter:
    """Folds that each hold out about `validation_fraction` of the observations, in gaps.

    `holdout` is the option of `fit`. There may be fewer than `n_folds` folds on a tiny table.
    If `can_add_folds`, there are more where they would hold too few copies of the table's outages.
    """

    holdout: str
    n_folds: int
    validation_fraction: float
    rng: np.random.Generator
    can_add_folds: bool = False

    def split(self, pattern: MissingnessPattern) -> list[Split]:
        """Sample the folds. Their validation sets overlap only where long gaps intersect.

        Raises
        ------
        InputError
            If `holdout` is "times" and the table has fewer than three distinct times.
        """
        return [
            Split(pattern.observations, pattern.axis_metadata, ~mask, np.flatnonzero(mask))
            for mask in self._sample_validation_masks(pattern)
            if mask.any()
        ]

    def _sample_validation_masks(self, pattern: MissingnessPattern) -> list[Array]:
        observations = pattern.observations
        n_times = len(pattern.time_grid.times)
        only_times = self.holdout == "times"
        if only_times and n_times < 3:
            raise InputError(
                f"Holding out times needs three distinct times, and the table has {n_times}. "
                'Use --holdout rows (holdout="rows").'
            )
        fold_size = max(self.validation_fraction * len(observations), 1)
        block_lengths = _measure_missing_time_blocks(pattern)
        observed_gaps = _find_cell_gaps(pattern)
        target_counts = {}
        if only_times:
            target_counts = {TIME_BLOCK_GAP: fold_size}
        elif self.holdout == "auto":
            target_counts = _allocate_gap_types(pattern, block_lengths, observed_gaps, fold_size)

        n_folds = self.n_folds
        if self.can_add_folds and CONSECUTIVE_GAP in target_counts and len(observed_gaps.row):
            mean_length = np.mean(observed_gaps.stop_rank - observed_gaps.start_rank)
            n_required = CONFIG.n_gap_copies * mean_length / target_counts[CONSECUTIVE_GAP]
            n_folds = max(n_folds, round(min(n_required, 1 / self.validation_fraction)))

        used_mask = np.zeros(len(observations), bool)
        masks = []
        for _ in range(n_folds):
            mask = np.zeros(len(observations), bool)
            for gap_type, target_count in target_counts.items():
                if gap_type == TIME_BLOCK_GAP:
                    spans = _sample_time_blocks(pattern, block_lengths, self.rng)
                elif gap_type == CONSECUTIVE_GAP:
                    spans = _sample_consecutive_gaps(pattern, observed_gaps, target_count, self.rng)
                else:
                    spans = _sample_cells(observations, self.rng)
                _add_spans(mask, used_mask, spans, target_count, allow_oversized=only_times)
            if not only_times:
                spans = _sample_entries(observations, used_mask, fold_size, self.rng)
                _add_spans(mask, used_mask, spans, fold_size - mask.sum(), allow_oversized=True)
            masks.append(mask)
        return masks


def _allocate_gap_types(
    pattern: MissingnessPattern,
    block_lengths: Array,
    observed_gaps: _ConsecutiveGaps,
    fold_size: float,
) -> dict[int, float]:
    """Compute how many observations to hold out in each type of gap but single entries."""
    observations = pattern.observations
    n_times = len(pattern.time_grid.times)
    fractions = {}
    if n_times >= CONFIG.min_times:
        n_cells = len(observations.cell_starts) - 1
        total_gap_length = np.sum(observed_gaps.stop_rank - observed_gaps.start_rank)
        missing_fractions = {
            TIME_BLOCK_GAP: block_lengths.sum() / (block_lengths.sum() + n_times),
            CONSECUTIVE_GAP: total_gap_length / (n_times * n_cells),
        }
        n_entries = np.count_nonzero(observations.mask_first_replicates())
        n_grid_entries = (block_lengths.sum() + n_times) * n_cells
        full_fraction = np.clip(1 - n_entries / n_grid_entries, 1e-9, CONFIG.full_missing_fraction)
        for gap_type, missing_fraction in missing_fractions.items():
            extra_fraction = CONFIG.max_extra_gap_fraction * min(
                missing_fraction / full_fraction, 1
            )
            fractions[gap_type] = CONFIG.min_gap_fraction + extra_fraction
    if min(observations.space.shape) > 2:
        fractions[CELL_GAP] = CONFIG.cell_gap_fraction
    divisor = max(sum(fractions.values()) / CONFIG.max_total_gap_fraction, 1)
    return {gap_type: fold_size * fraction / divisor for gap_type, fraction in fractions.items()}


def _add_spans(
    validation_mask: Array,
    used_mask: Array,
    spans: _Spans,
    target_count: float,
    allow_oversized: bool,
) -> None:
    """Set whole spans in both masks, in order, until they total `target_count` observations.

    A span is skipped if half of it is in `used_mask` or, unless `allow_oversized`, if it is over
    twice `target_count`. Nothing is set if that could leave no training observations.
    """
    if target_count <= 0:
        return
    start, stop, order = spans
    lengths = stop - start
    cumulative_used = np.cumsum(np.append(0, used_mask if order is None else used_mask[order]))
    is_eligible = 2 * (cumulative_used[stop] - cumulative_used[start]) < lengths
    if not allow_oversized:
        is_eligible &= lengths <= 2 * target_count
    start, lengths = start[is_eligible], lengths[is_eligible]
    n_spans = np.searchsorted(np.cumsum(lengths), target_count) + 1
    indices = _concatenate_ranges(start[:n_spans], lengths[:n_spans])
    if len(indices) < np.count_nonzero(~validation_mask):
        if order is not None:
            indices = order[indices]
        validation_mask[indices] = True
        used_mask[indices] = True


def _concatenate_ranges(starts: Array | int, lengths: Array) -> Array:
    """Concatenate `range(start, start + length)` over all pairs."""
    return np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())


def _sample_entries(
    observations: Observations, used_mask: Array, fold_size: float, rng: np.random.Generator
) -> _Spans:
    """Sample unused entries, each with all its replicates.

    Replicates are separated only if the table consists of them, and either none are equal or there
    are too few entries to validate on.
    """
    is_start = observations.mask_first_replicates()
    n_entries = is_start.sum()
    is_replicated = len(observations) >= CONFIG.min_replicates * n_entries
    has_ties = (~is_start[1:] & (np.diff(observations.value) == 0)).any()
    if n_entries == 1 or (is_replicated and (n_entries < CONFIG.min_entry_count or not has_ties)):
        is_start[:] = True
    starts = np.append(np.flatnonzero(is_start), len(observations))
    unused_entries = np.flatnonzero(~used_mask[starts[:-1]])
    n_samples = min(len(unused_entries), int(fold_size) + 1)
    entries = rng.choice(unused_entries, n_samples, replace=False)
    return _Spans(starts[entries], starts[entries + 1])


def _sample_cells(observations: Observations, rng: np.random.Generator) -> _Spans:
    starts = observations.cell_starts
    n_cells = len(starts) - 1
    cells = rng.choice(n_cells, min(n_cells, _MAX_SAMPLED_SPANS), replace=False)
    return _Spans(starts[cells], starts[cells + 1])


def _measure_missing_time_blocks(pattern: MissingnessPattern) -> Array:
    """Return the length, in time steps, of each block of times that the whole table lacks."""
    grid = pattern.time_grid
    intervals = np.diff(grid.times)
    is_block = intervals > pattern.min_time_block_gap
    lengths = np.maximum(np.rint(intervals[is_block] / grid.step).astype(np.int64) - 1, 1)
    if not grid.is_regular or lengths.sum() > _MAX_ENUMERATED_ENTRIES:
        return np.ceil(intervals[is_block] / intervals.mean()).astype(np.int64)
    # Hours and weekdays that are never observed, such as nights, are not queried either.
    block_ids = np.repeat(np.arange(len(lengths)), lengths)
    preceding_times = grid.times[:-1][is_block]
    missing_times = preceding_times[block_ids] + _concatenate_ranges(1, lengths) * grid.step
    lengths = np.bincount(block_ids[~pattern.is_unobserved_calendar_bin(missing_times)])
    return lengths[lengths > 0]


def _sample_time_blocks(
    pattern: MissingnessPattern, block_lengths: Array, rng: np.random.Generator
) -> _Spans:
    """Sample blocks with lengths like `block_lengths`. None contains the first or last time."""
    grid = pattern.time_grid
    n_times = len(grid.times)
    time_ranks = np.searchsorted(grid.times, pattern.observations.time)
    order, time_starts = group_indices_by_key(time_ranks, n_times)

    min_length = int(np.ceil(pattern.min_time_block_gap / grid.step)) - 1
    n_default_lengths = max(len(CONFIG.default_block_multiples) - len(block_lengths), 0)
    default_lengths = min_length * np.array(CONFIG.default_block_multiples)[:n_default_lengths]
    n_blocks = min(n_times, _MAX_SAMPLED_SPANS)
    lengths = rng.choice(np.append(block_lengths, default_lengths), n_blocks)
    lengths = np.clip(lengths, 1, max(int(CONFIG.max_block_fraction * n_times), 1))
    start_ranks = rng.integers(1, n_times - lengths)
    stop_ranks = start_ranks + lengths
    _, first_occurrences = np.unique(start_ranks, return_index=True)
    blocks = np.sort(first_occurrences)
    return _Spans(time_starts[start_ranks[blocks]], time_starts[stop_ranks[blocks]], order)


def _find_cell_gaps(pattern: MissingnessPattern) -> _ConsecutiveGaps:
    """Find the gaps that are too long for chance, in time or along adjacent labels."""
    observations = pattern.observations
    n_times = len(pattern.time_grid.times)
    starts = observations.cell_starts
    ranks = np.searchsorted(pattern.time_grid.times, observations.time)
    # One gap precedes each observation, and one follows each cell's last.
    previous_ranks = np.where(observations.mask_cell_starts(), -1, np.roll(ranks, 1))
    last_indices = starts[1:] - 1
    rates = pattern.compute_neg_log_missing_probability(np.diff(starts))
    is_long_before = (ranks - previous_ranks - 2) * np.repeat(
        rates, np.diff(starts)
    ) > _IMITATED_GAP_THRESHOLD
    last_indices = last_indices[
        (n_times - ranks[last_indices] - 2) * rates > _IMITATED_GAP_THRESHOLD
    ]
    _, row, col = observations.points.take(np.append(np.flatnonzero(is_long_before), last_indices))
    gaps = _ConsecutiveGaps(
        np.append(previous_ranks[is_long_before], ranks[last_indices]) + 1,
        np.append(ranks[is_long_before], np.full(len(last_indices), n_times)),
        row,
        col,
    )
    return _ConsecutiveGaps(*map(np.append, gaps, _find_label_gaps(observations, ranks, gaps)))


def _find_label_gaps(
    observations: Observations, ranks: Array, long_gaps: _ConsecutiveGaps
) -> _ConsecutiveGaps:
    """Find the other missing entries that are adjacent along the labels, unless by chance."""
    shape = (*observations.space.shape, ranks.max() + 1)
    n_entries = np.prod(shape, dtype=float)
    is_adjacent = np.zeros((0, 0, 0), bool)
    if n_entries <= min(_MAX_ENUMERATED_ENTRIES, 2 * len(observations)):
        is_missing = np.ones(shape, bool)
        is_missing[observations.row, observations.col, ranks] = False
        is_missing &= ~is_missing.all(axis=2, keepdims=True)
        lengths = long_gaps.stop_rank - long_gaps.start_rank
        cells = np.repeat(long_gaps.row, lengths), np.repeat(long_gaps.col, lengths)
        is_missing[*cells, _concatenate_ranges(long_gaps.start_rank, lengths)] = False
        is_adjacent = np.zeros(shape, bool)
        rate = is_missing.mean()
        for axis in np.flatnonzero(np.array(shape[:2]) > 1):
            missing, adjacent = (np.swapaxes(mask, 0, axis) for mask in (is_missing, is_adjacent))
            is_pair = missing[1:] & missing[:-1]
            if is_pair.mean() > rate**2 + CONFIG.min_neighbor_correlation * rate * (1 - rate):
                adjacent[1:] |= is_pair
                adjacent[:-1] |= is_pair
    row, col, rank = np.nonzero(is_adjacent)
    return _ConsecutiveGaps(rank, rank + 1, row.astype(np.int32), col.astype(np.int32))


def _sample_consecutive_gaps(
    pattern: MissingnessPattern,
    observed_gaps: _ConsecutiveGaps,
    target_count: float,
    rng: np.random.Generator,
) -> _Spans:
    """Sample copies of the `observed_gaps` elsewhere, followed by gaps of minimal length."""
    total_length = np.sum(observed_gaps.stop_rank - observed_gaps.start_rank)
    n_copies = min(int(target_count // max(total_length, 1)) + 1, CONFIG.n_gap_copies)
    copies, keys = zip(
        *(_move_gaps(pattern, observed_gaps, rng) for _ in range(n_copies)), strict=True
    )
    moved_gaps, moved_keys = map(np.concatenate, zip(*copies, strict=True)), np.concatenate(keys)
    minimal_gaps = _sample_minimal_gaps(pattern, int(target_count) // 3 + 1, rng)
    minimal_keys = rng.random(len(minimal_gaps.row)) + 1
    order = np.argsort(np.append(moved_keys, minimal_keys), kind="stable")
    gaps = _ConsecutiveGaps(*map(np.append, moved_gaps, minimal_gaps))
    times = np.append(pattern.time_grid.times, np.inf)

    def locate_rank(rank: Array) -> Array:
        time = times[np.minimum(rank, len(times) - 1)]
        return pattern.observations.locate_points(time, gaps.row, gaps.col).insertion_index

    return _Spans(locate_rank(gaps.start_rank)[order], locate_rank(gaps.stop_rank)[order])


def _move_gaps(
    pattern: MissingnessPattern, gaps: _ConsecutiveGaps, rng: np.random.Generator
) -> tuple[_ConsecutiveGaps, Array]:
    """Move gaps to other times, and draw sort keys in [0, 1).

    Gaps that start at about the same time are one outage. They move together and share a key, so
    a block across labels keeps its shape. A gap at an end of the time range moves to other labels.
    """
    space = pattern.observations.space
    n_times, n_gaps = len(pattern.time_grid.times), len(gaps.row)
    if not n_gaps:
        return gaps, np.empty(0)
    lengths = gaps.stop_rank - gaps.start_rank
    outage_ids = gaps.start_rank // max(int(np.median(lengths)) // 2, CONFIG.min_times)
    is_at_end = (gaps.start_rank == 0) | (gaps.stop_rank == n_times)
    outage_ids = np.where(is_at_end, n_times + np.arange(n_gaps), outage_ids)
    shifts, keys = rng.random((2, n_times + n_gaps))[:, outage_ids]
    # Shifts by multiples of the most frequent length keep whole days aligned.
    unit = np.bincount(lengths).argmax()
    shifts = (shifts * n_times // unit).astype(int) * unit
    start_rank = np.where(is_at_end, gaps.start_rank, (gaps.start_rank + shifts) % n_times)
    row = np.where(is_at_end, rng.integers(space.n_rows, size=n_gaps), gaps.row)
    col = np.where(
        is_at_end & (space.n_rows == 1), rng.integers(space.n_cols, size=n_gaps), gaps.col
    )
    moved = _ConsecutiveGaps(
        start_rank, start_rank + lengths, row.astype(np.int32), col.astype(np.int32)
    )
    return moved, keys


def _sample_minimal_gaps(
    pattern: MissingnessPattern, max_gaps: int, rng: np.random.Generator
) -> _ConsecutiveGaps:
    """Sample gaps that start at random observations and are just long enough to be significant.

    Those that would cover over a third of the times are dropped.
    """
    observations = pattern.observations
    times = pattern.time_grid.times
    points = observations.points.take(rng.integers(len(observations), size=max_gaps))
    cell_counts = observations.find_neighbor_times(points).n_cell_observations
    rates = pattern.compute_neg_log_missing_probability(cell_counts)
    lengths = (2 + _IMITATED_GAP_THRESHOLD / rates).astype(int)
    is_short = lengths <= len(times) / 3
    time, row, col = points.take(is_short)
    start_rank = np.searchsorted(times, time)
    return _ConsecutiveGaps(start_rank, start_rank + lengths[is_short], row, col)
