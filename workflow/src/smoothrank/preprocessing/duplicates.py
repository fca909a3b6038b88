"""Detection of a repeated table, a repeated block or a mirrored triangle.

Any other equal observations are replicates, such as several sales at the list price.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from smoothrank.core.observations import Observations
from smoothrank.core.space import MatrixSpace
from smoothrank.utils.arrays import Array


@dataclass(frozen=True)
class DuplicateConfig:
    """The evidence that rows are copies, and not replicates.

    Attributes
    ----------
    min_table_size, min_block_size
        The distinct observations from which a table, and a block, can count as repeated.
    copy_counts
        Any number of copies up to 10 is a product of these.
    min_block_density_ratio
        A repeated block has at least this many times the usual observations per time and cell.
    min_transposed_pairs
        Symmetry needs this many transposed pairs whose value differs from the median.
    """

    min_table_size: int = 10
    min_block_size: int = 5
    copy_counts: tuple[int, ...] = (2, 3, 5, 7)
    significance_level: float = 1e-3
    min_block_density_ratio: float = 1.5
    min_transposed_pairs: int = 20


CONFIG = DuplicateConfig()


# Returns the index in the sorted observations of each entry of the source, or −1 if it has none.
SourceOrderLookup = Callable[[Observations], Array]


def detect_duplicates(
    observations: Observations, find_source_order: SourceOrderLookup | None = None
) -> Array:
    """Mask the observations that are further copies of a table, a block or a triangle.

    A block is contiguous in the order of time, of cells, or of the source. If it has k copies, one
    in k of each set of equal observations in it is kept, so true replicates survive.
    """
    starts_entry = observations.mask_first_replicates()
    starts_group = starts_entry | (np.diff(observations.value, prepend=np.inf) != 0)
    if starts_group.all():
        return ~starts_group
    # A group is a set of equal observations, and an entry is a distinct (time, row, col).
    group_starts = np.flatnonzero(starts_group)
    group_index = np.cumsum(starts_group) - 1
    sizes = np.diff(group_starts, append=len(observations))
    groups = observations.select_subset(group_starts)
    entry_index = np.cumsum(starts_entry)[group_starts] - 1

    kept_sizes = (
        sizes // np.gcd.reduce(sizes) if len(sizes) >= CONFIG.min_table_size else sizes.copy()
    )
    if observations.space.is_self_adjoint:
        kept_sizes = _halve_mirrored_groups(kept_sizes, entry_index, groups.row != groups.col)
    if kept_sizes.max() > 1:
        orders = [np.argsort(groups.time, kind="stable"), np.arange(len(sizes))]
        if find_source_order:
            source_order = find_source_order(observations)
            orders.append(group_index[source_order[source_order >= 0]])
        for order in orders:
            for n_copies in CONFIG.copy_counts:
                while len(block := _find_repeated_blocks(kept_sizes, entry_index, order, n_copies)):
                    kept_sizes[block] //= n_copies
    return np.arange(len(observations)) - group_starts[group_index] >= kept_sizes[group_index]


def _halve_mirrored_groups(sizes: Array, entry_index: Array, is_off_diagonal: Array) -> Array:
    """Halve the off-diagonal groups, if every entry with several observations has them in pairs."""
    is_repeated = is_off_diagonal & (np.bincount(entry_index, sizes)[entry_index] > 1)
    if is_repeated.sum() < CONFIG.min_table_size or (sizes[is_repeated] % 2).any():
        return sizes
    return np.where(is_repeated, sizes // 2, sizes)


def _find_repeated_blocks(sizes: Array, entry_index: Array, order: Array, n_copies: int) -> Array:
    """Return the groups in significantly long runs of `order` with sizes divisible by `n_copies`.

    Under the null hypothesis, each group's size is divisible with the frequency outside the run.
    `order` may list a group several times.
    """
    is_divisible = sizes % n_copies == 0
    positions = np.flatnonzero(is_divisible[order])
    run_index = np.cumsum(np.diff(positions, prepend=-2) > 1) - 1
    runs, groups = np.divmod(np.unique(run_index * len(sizes) + order[positions]), len(sizes))
    n_inside = np.bincount(runs)
    n_outside = len(sizes) - n_inside
    chance = (is_divisible.sum() - n_inside + 1) / (n_outside + 2)
    is_significant = (n_inside >= CONFIG.min_block_size) & (
        len(sizes) * chance**n_inside < CONFIG.significance_level
    )
    # A period without discounts also has only equal sales, but no more of them than usual.
    entry_sizes = np.bincount(entry_index, sizes)
    entry_shares = sizes / entry_sizes[entry_index]
    observations_inside = np.bincount(runs, sizes[groups])
    entries_inside = np.bincount(runs, entry_shares[groups])
    density_outside = (sizes.sum() - observations_inside) / np.maximum(
        len(entry_sizes) - entries_inside, 1
    )
    is_dense = (
        observations_inside >= CONFIG.min_block_density_ratio * density_outside * entries_inside
    )
    return np.unique(groups[(is_significant & is_dense)[runs]])


def try_convert_to_symmetric(observations: Observations) -> Observations | None:
    """Convert a square table to the symmetric space, if the data show it to be symmetric.

    Returns None unless (i, j) and (j, i) are often observed at the same time, and always agree.
    """
    upper_indices = np.flatnonzero(observations.row < observations.col)
    time, row, col = observations.points.take(upper_indices)
    transposed = observations.locate_points(time, col, row)
    lower_indices = np.minimum(transposed.insertion_index, len(observations) - 1)
    is_paired = (transposed.insertion_index < transposed.stop) & (
        observations.time[lower_indices] == time
    )
    upper_values = observations.value[upper_indices[is_paired]]
    lower_values = observations.value[lower_indices[is_paired]]
    if not is_paired.any() or (upper_values != lower_values).any():
        return None
    if np.count_nonzero(upper_values != np.median(upper_values)) < CONFIG.min_transposed_pairs:
        return None
    space = MatrixSpace.create_symmetric(observations.space.n_rows)
    return Observations.from_unsorted(space, *observations.points.to_tuple(), observations.value)
