"""The validation set of the paper's methods, drawn from a sample of bounded size.

A hash of each observation decides whether it is in the sample, so the sample depends on neither
the order of the rows nor their division into shards. A small table is its own sample.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from smoothrank.core.axis_metadata import AxisMetadata
from smoothrank.core.baselines import compute_stable_mean
from smoothrank.core.observations import Observations
from smoothrank.core.settings import Settings
from smoothrank.estimators.paper.penalty_path import SearchData
from smoothrank.estimators.paper.shards import Holdout, ShardedTable, partition_by_time
from smoothrank.model_selection.gap_splitter import GapSplitter
from smoothrank.model_selection.missingness import MissingnessPattern
from smoothrank.model_selection.splits import Split
from smoothrank.utils.arrays import Array, compile_with_numba
from smoothrank.utils.indexing import compute_cell_ids
from smoothrank.utils.seeds import derive_rng

SAMPLE_ROW_COUNT = 1_000_000
_VALIDATION_FRACTION = 0.2
_MAX_VALIDATION_SIZE = 100_000
_MAX_TIME_QUANTILES = 2**14
# Times are rounded to this many steps before hashing, so that their unit does not matter.
_HASHED_TIME_STEPS = 2**24


@dataclass(frozen=True)
class TableSample:
    """A sample of a sharded table.

    Attributes
    ----------
    shard_indices, row_indices : (n_sampled,)
        The shard of each of `observations`, and its index in that shard.
    table_row_count, table_mean
        The number and the mean of all the table's values.
    """

    observations: Observations
    shard_indices: Array
    row_indices: Array
    table_row_count: int
    table_mean: float

    @property
    def is_complete(self) -> bool:
        return len(self.observations) == self.table_row_count


class PreparedSearch(NamedTuple):
    """The inputs of a search in memory. `split` is the validation split of the whole table."""

    table: ShardedTable
    data: SearchData
    split: Split


def build_validation_split(
    pattern: MissingnessPattern, holdout: str, rng: np.random.Generator
) -> Split:
    """Hold out a fifth of the observations, up to a fixed number, as `holdout` specifies."""
    fraction = min(_VALIDATION_FRACTION, _MAX_VALIDATION_SIZE / len(pattern.observations))
    return GapSplitter(holdout, 1, fraction, rng).split(pattern)[0]


def draw_sample(table: ShardedTable, row_count: int, seed: int) -> TableSample:
    """Sample about `SAMPLE_ROW_COUNT` of the `row_count` rows of `table`, in one pass."""
    hash_seed = derive_rng(seed, "sample").integers(2**64, dtype=np.uint64)
    pieces = []
    shard_means, shard_fractions = [], []
    for shard_index, shard in enumerate(table.iterate_shards()):
        if not len(shard):
            continue
        hashes = _hash_to_unit_interval(*shard.points.to_tuple(), hash_seed)
        indices = np.flatnonzero(hashes < SAMPLE_ROW_COUNT / row_count)
        locations = np.full(len(indices), shard_index), indices
        pieces.append((*shard.points.take(indices), shard.value[indices], *locations))
        shard_means.append(compute_stable_mean(shard.value))
        shard_fractions.append(len(shard) / row_count)
    columns = [np.concatenate(column) for column in zip(*pieces, strict=True)]
    # The shards are in time order, so a stable sort by cell gives the canonical order.
    order = np.argsort(compute_cell_ids(columns[1], columns[2], table.space.n_cols), kind="stable")
    time, row, col, value, shard_indices, row_indices = (column[order] for column in columns)
    if len(value) == row_count:
        mean = compute_stable_mean(value)
    else:
        mean = shard_means[0] + float((np.array(shard_means) - shard_means[0]) @ shard_fractions)
    observations = Observations(table.space, time, row, col, value)
    return TableSample(observations, shard_indices, row_indices, row_count, mean)


def split_sample(sample: TableSample, settings: Settings, axis_metadata: AxisMetadata) -> Split:
    """Split the sample. The gaps in an incomplete one are not the table's, so none is imitated."""
    holdout = "rows" if settings.holdout == "auto" and not sample.is_complete else settings.holdout
    pattern = MissingnessPattern(sample.observations, axis_metadata)
    return build_validation_split(pattern, holdout, derive_rng(settings.seed, "folds"))


def build_search_data(sample: TableSample, split: Split, settings: Settings) -> SearchData:
    """Describe the table's training and validation sets, given the `split` of its `sample`."""
    training_set, validation_set = split.build_training_set(), split.validation_set
    sorted_times = np.sort(training_set.time)
    n_observations = sample.table_row_count - len(validation_set)
    time_edges = np.empty(0)
    if settings.holdout == "times" and not sample.is_complete:
        time_edges = _find_held_out_intervals(split)
        n_observations = sample.table_row_count * len(training_set) // len(sample.observations)
    indices = split.validation_indices
    mean = compute_stable_mean(training_set.value)
    return SearchData(
        Holdout(sample.shard_indices[indices], sample.row_indices[indices], time_edges),
        validation_set,
        split.fallback.predict_mean(*validation_set.points),
        n_observations,
        n_times=int(np.count_nonzero(np.diff(sorted_times))) + 1,
        mean=mean,
        std=float((training_set.value - mean).std()),
        time_quantiles=sorted_times[:: -(-len(sorted_times) // _MAX_TIME_QUANTILES)].copy(),
    )


def prepare_search_in_memory(
    observations: Observations, settings: Settings, axis_metadata: AxisMetadata
) -> PreparedSearch:
    """Shard, sample and split `observations`, as the `fit` target does with a file."""
    table, source_indices = partition_by_time(observations, SAMPLE_ROW_COUNT)
    sample = draw_sample(table, len(observations), settings.seed)
    split = split_sample(sample, settings, axis_metadata)
    data = build_search_data(sample, split, settings)
    if sample.is_complete:
        return PreparedSearch(table, data, split)

    holdout = data.holdout
    train_mask = np.empty(len(observations), bool)
    validation_indices = np.empty(len(data.validation_set), np.int64)
    for shard_index, indices in enumerate(source_indices):
        train_mask[indices] = ~holdout.build_mask(shard_index, table.load_shard(shard_index).time)
        is_in_shard = holdout.shard_indices == shard_index
        validation_indices[is_in_shard] = indices[holdout.row_indices[is_in_shard]]
    return PreparedSearch(
        table, data, Split(observations, axis_metadata, train_mask, validation_indices)
    )


def _find_held_out_intervals(split: Split) -> Array:
    """Return the midpoints between adjacent times of which exactly one is held out."""
    times = np.unique(split.observations.time)
    is_held_out = np.isin(times, split.validation_set.time)
    midpoints = np.concatenate([[-np.inf], (times[:-1] + times[1:]) / 2, [np.inf]])
    return midpoints[np.diff(is_held_out, prepend=False, append=False)]


@compile_with_numba
def _hash_to_unit_interval(time: Array, row: Array, col: Array, seed: np.uint64) -> Array:
    """Hash each sorted observation's cell, time and index among its replicates to [0, 1).

    All arrays have the shape (n_observations,). The mixing function is SplitMix64's.
    """
    hashes = np.empty(len(time))
    replicate_index = 0
    for j in range(len(time)):
        is_replicate = j > 0 and (time[j], row[j], col[j]) == (time[j - 1], row[j - 1], col[j - 1])
        replicate_index = replicate_index + 1 if is_replicate else 0
        time_step = np.int64(time[j] * _HASHED_TIME_STEPS + 0.5)
        state = seed
        for word in ((np.int64(row[j]) << 32) | col[j], (time_step << 32) | replicate_index):
            state ^= np.uint64(word)
            state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
            state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
            state ^= state >> np.uint64(31)
        hashes[j] = (state >> np.uint64(11)) / 2.0**53
    return hashes
