"""Level shifts, which are removed from a series' history as in X-13's outlier adjustment."""

from dataclasses import dataclass

import numpy as np

from smoothrank.utils.arrays import Array


@dataclass(frozen=True)
class LevelShiftConfig:
    """A shift separates all values of a window before it from all of a window after it.

    Attributes
    ----------
    min_window, min_later_count
        A window has this many steps, or one period. The later one may be cut short to that many
        values by the series' end.
    min_separation
        The distance between the windows, in mean absolute changes within them.
    """

    min_window: int = 10
    min_later_count: int = 3
    min_separation: float = 4.0


CONFIG = LevelShiftConfig()


def remove_level_shifts(values: Array, period: int, is_nonnegative: bool) -> Array:
    """Move each series' history to its later level, if its largest change is a level shift.

    `values` is (n_series, n_steps), with NaN for missing. A fall of a non-negative series scales
    the history, and any other shift is added to it.
    """
    is_observed = ~np.isnan(values)
    steps = np.arange(values.shape[1])
    latest_steps = np.maximum.accumulate(np.where(is_observed, steps, 0), axis=1)
    changes = np.diff(np.take_along_axis(values, latest_steps, axis=1), prepend=np.nan)
    changes = np.nan_to_num(changes)
    shift_steps = np.abs(changes).argmax(axis=1)[:, None]
    jumps = np.take_along_axis(changes, shift_steps, axis=1)

    is_near = is_observed & (np.abs(steps - shift_steps + 1 / 2) < max(CONFIG.min_window, period))
    before, after = is_near & (steps < shift_steps), is_near & (steps >= shift_steps)
    n_before, n_after = (mask.sum(axis=1, keepdims=True) for mask in (before, after))
    signed = np.sign(jumps) * values
    separation = np.min(signed, axis=1, where=after, initial=np.inf, keepdims=True) - np.max(
        signed, axis=1, where=before, initial=-np.inf, keepdims=True
    )
    other_changes = np.sum(np.abs(changes), axis=1, where=is_near, keepdims=True) - np.abs(jumps)
    is_shift = (np.minimum(n_before, n_after) >= CONFIG.min_later_count) & (
        separation > CONFIG.min_separation * other_changes / (n_before + n_after)
    )
    # A steep trend separates the windows too, but by less than their means differ.
    old_level, new_level = (
        np.sum(values, axis=1, where=mask, keepdims=True) / np.maximum(count, 1)
        for mask, count in ((before, n_before), (after, n_after))
    )
    is_shift &= 2 * separation > np.abs(new_level - old_level)
    moved = values + (new_level - old_level)
    if is_nonnegative:
        ratios = new_level / np.where(old_level > 0, old_level, 1)
        moved = np.where(jumps < 0, values * ratios, moved)
    return np.where(is_shift & (steps < shift_steps), moved, values)
