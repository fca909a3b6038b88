"""The type and support of each variable: a row or column label that has its own kind of values."""

from dataclasses import dataclass

import numpy as np

from smoothrank.core.observations import Observations
from smoothrank.core.query_points import QueryPoints
from smoothrank.core.settings import Settings
from smoothrank.preprocessing.label_statistics import LabelStatistics
from smoothrank.preprocessing.value_types import VALUE_TYPE_CONFIG as CONFIG
from smoothrank.utils.arrays import Array

FULL_TURN = 360.0


@dataclass(frozen=True)
class VariableTypes:
    """The constraints of the labels of one axis. The arrays' last entry is for an unknown label.

    Attributes
    ----------
    axis
        0 if the variables are the rows, and 1 if they are the columns.
    value_types
        Each label's: "real", "positive", "count", "binary", "angle", or "" for the table's.
    bounds : (2, 2, n_labels + 1)
        The lower and upper bounds up to `last_time`, and those after it.
    angle_starts : (n_labels + 1,)
        An angle lies within 360° above its start, which is 0 or −180. Other labels have infinity.
    running_totals
        The observations of the labels that never decrease, if there are any.
    """

    axis: int
    value_types: tuple[str, ...]
    last_time: float
    bounds: Array
    angle_starts: Array
    running_totals: Observations | None

    @property
    def has_angles(self) -> bool:
        return "angle" in self.value_types

    def get_labels(self, points: QueryPoints) -> Array:
        return points.col if self.axis else points.row

    def clip_values(self, values: Array, points: QueryPoints) -> Array:
        """Clip to each variable's bounds, and a running total to its neighboring observations."""
        is_forecast = (points.time > self.last_time).astype(np.intp)
        labels = self.get_labels(points)
        values = np.clip(
            values, self.bounds[is_forecast, 0, labels], self.bounds[is_forecast, 1, labels]
        )
        if not (totals := self.running_totals):
            return values
        start, stop, index = totals.locate_points(*points)
        following = np.minimum(index, len(totals) - 1)
        is_observed = (index < stop) & (totals.time[following] == points.time)
        previous = np.where(is_observed, following, index - 1)
        lower = np.where(is_observed | (index > start), totals.value[previous], -np.inf)
        return np.clip(values, lower, np.where(index < stop, totals.value[following], np.inf))

    def wrap_angles(self, values: Array, points: QueryPoints) -> Array:
        """Reduce the angles among `values` to their range."""
        start = self.angle_starts[self.get_labels(points)]
        is_angle = np.isfinite(start)
        start = np.where(is_angle, start, 0)
        return np.where(is_angle, start + (values - start) % FULL_TURN, values)

    def unwrap_angles(self, observations: Observations) -> Observations:
        """Add whole turns to the angles, so that each lies nearest its circular moving average."""
        is_angle = np.isfinite(self.angle_starts[self.get_labels(observations.points)])
        if not is_angle.any():
            return observations
        angles = observations.select_subset(is_angle)
        window = np.ones(CONFIG.angle_window)
        trends = []
        for series in np.split(angles.value, angles.cell_starts[1:-1]):
            sums = np.convolve(np.exp(1j * np.radians(series)), window)[len(window) // 2 :]
            trend = np.unwrap(np.angle(sums[: len(series)], deg=True), period=FULL_TURN)
            trends.append(trend - FULL_TURN * np.rint(np.median(trend) / FULL_TURN))
        values = observations.value.copy()
        turns = np.rint((np.concatenate(trends) - angles.value) / FULL_TURN)
        values[is_angle] += FULL_TURN * turns
        return observations.with_values(values)


def infer_variable_types(observations: Observations, settings: Settings) -> VariableTypes | None:
    """Infer the types along the axis on which the larger fraction of labels is distinctive.

    Returns None if no label is, or if the options state the values' type or range.
    """
    space = observations.space
    if settings.kind != "auto" or settings.value_range or space.is_self_adjoint:
        return None
    axes = [axis for axis in (1, 0) if space.shape[axis] > 1] or [0]
    fraction, variable_types = max(
        (_infer_along_axis(observations, axis) for axis in axes), key=lambda pair: pair[0]
    )
    return variable_types if fraction else None


def _infer_along_axis(observations: Observations, axis: int) -> tuple[float, VariableTypes]:
    """Return the fraction of labels whose constraints are not the table's, and the constraints."""
    labels = LabelStatistics(observations, axis)
    minimum, maximum = labels.minimum, labels.maximum
    is_known = labels.counts >= CONFIG.min_observations
    is_nonnegative = is_known & (minimum >= 0)
    is_integer = labels.count_where(observations.value % 1 != 0) == 0
    is_count = is_nonnegative & is_integer & (labels.skewness > CONFIG.min_count_skewness)
    is_positive = is_nonnegative & (labels.skewness > CONFIG.min_positive_skewness)
    # A count with this mean would have exceeded 1 several times.
    has_frequent_ones = labels.counts * labels.mean**2 / 2 > CONFIG.min_evidence_count
    is_binary = is_nonnegative & is_integer & (maximum == 1) & (minimum == 0)
    is_all_counts = bool(is_integer.all() and np.all(minimum >= 0))
    is_binary &= has_frequent_ones | (not is_all_counts)
    is_binary &= observations.value.max() > 1 or not is_all_counts
    is_angle = is_known & _detect_angles(labels)
    is_running_total = is_known & _detect_running_totals(labels)

    upper = np.full(len(minimum), np.inf)
    for limit in (1, 100):
        is_at_limit = labels.count_where(observations.value == limit) >= CONFIG.min_evidence_count
        approaches_limit = (maximum > CONFIG.min_limit_fraction * limit) & (
            labels.skewness < -CONFIG.min_positive_skewness
        )
        is_limited = is_nonnegative & (maximum <= limit) & (minimum < maximum)
        if limit == 1:
            is_limited &= is_binary | ~is_integer
        upper[is_limited & (is_at_limit | approaches_limit | is_binary) & (upper > limit)] = limit
    has_floor = is_nonnegative & (observations.value.min() < 0)
    lower = np.where(has_floor, 0.0, -np.inf)
    # A limit that values only approach does not bind forecasts while they still set records.
    is_falling = labels.has_late_records(-1) & ~(is_positive | is_count) & (minimum > 0)
    is_rising = labels.has_late_records(1) & (maximum < upper)
    bounds = np.array(
        [[lower, upper], [np.where(is_falling, -np.inf, lower), np.where(is_rising, np.inf, upper)]]
    )
    bounds = np.where(
        np.append(~is_angle, False), np.pad(bounds, ((0, 0), (0, 0), (0, 1))), [[-np.inf], [np.inf]]
    )

    # In a table of non-negative values, a label's skewness says little beyond the table's.
    is_mixed = observations.value.min() < 0
    is_count &= not is_all_counts
    value_types = np.select(
        [is_angle, is_binary, is_count, is_positive & is_mixed],
        ["angle", "binary", "count", "positive"],
        "",
    )
    is_distinctive = (value_types != "") | has_floor | np.isfinite(upper) | is_running_total
    running_totals = observations.select_subset(is_running_total[labels.index])
    return float(is_distinctive.mean()), VariableTypes(
        axis,
        tuple(value_types.tolist()),
        float(observations.time.max()),
        bounds,
        np.append(np.where(is_angle, np.where(minimum < 0, -FULL_TURN / 2, 0), np.inf), np.inf),
        running_totals or None,
    )


def _detect_angles(labels: LabelStatistics) -> Array:
    """Mask the labels that span 360° and jump across the ends more often than across half."""
    start = np.where(labels.minimum < 0, -FULL_TURN / 2, 0)
    is_in_range = (labels.minimum >= start) & (labels.maximum <= start + FULL_TURN)
    if not is_in_range.any():
        return is_in_range
    jumps = np.abs(labels.increments) / FULL_TURN
    values = labels.observations.value
    # Jumps between a level near 360 and exactly 0 are closures.
    is_wrap = (jumps > CONFIG.min_wrap_fraction) & (values != 0) & (values != labels.increments)
    n_wraps = labels.count_where(is_wrap)
    n_half_turns = labels.count_where(np.abs(jumps - 1 / 2) < (1 - CONFIG.min_wrap_fraction) / 2)
    spans_turn = labels.maximum - labels.minimum > CONFIG.min_limit_fraction * FULL_TURN
    return is_in_range & spans_turn & (n_wraps >= np.maximum(n_half_turns, 2))


def _detect_running_totals(labels: LabelStatistics) -> Array:
    """Mask the labels that never decrease, although their increments are irregular."""
    increments = labels.increments
    # Replicates are sorted by value, so they would look like increases.
    is_replicate = ~labels.observations.mask_first_replicates()
    is_monotone = labels.count_where((increments < 0) | is_replicate) == 0
    is_monotone &= labels.count_where(increments > 0) >= CONFIG.min_observations / 2
    roughness = labels.sum_by_label(np.abs(np.diff(increments, prepend=0)))
    return is_monotone & (roughness > CONFIG.min_total_roughness * labels.sum_by_label(increments))
