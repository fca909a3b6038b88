"""The bounds that predictions are clipped to: stated by `value_range`, or inferred."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from smoothrank.core.observations import Observations
from smoothrank.preprocessing.value_types import VALUE_TYPE_CONFIG as CONFIG
from smoothrank.utils.arrays import Array

# The lower and the upper bound of the values. None means unbounded.
ValueBounds = tuple[float | None, float | None]

_MIN_PROBABILITY = 1e-6
# The ends of proportions and percentages. Values that accumulate there have reached a real limit.
_NATURAL_LIMITS = (0, 1, 100)


class PredictionBounds(NamedTuple):
    """The bounds within the observed time range, and those of forecasts."""

    interpolation: ValueBounds
    forecast: ValueBounds


def infer_prediction_bounds(
    observations: Observations, value_type: str, value_range: Sequence[Any] | None
) -> PredictionBounds:
    """Infer the bounds of predictions, unless `value_range` states them.

    The minimum or maximum is a bound if many values equal it. Otherwise non-negative values have
    the lower bound 0. A bound that the table is still moving toward does not bind forecasts, unless
    `value_type` implies it or values accumulate at one of `_NATURAL_LIMITS`.
    """
    if value_type == "binary":
        bounds: ValueBounds = (_MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
        return PredictionBounds(bounds, bounds)
    type_minimum = None if value_type == "real" else 0.0
    if value_range is not None:
        bounds = restrict_value_range(value_range, type_minimum)
        return PredictionBounds(bounds, bounds)

    values = observations.value
    lower, upper = _find_point_mass(values, values.min()), _find_point_mass(values, values.max())
    is_early = observations.time <= (observations.time.min() + observations.time.max()) / 2
    rests_at_zero = values.min() == 0 and np.count_nonzero(values == 0) >= CONFIG.min_evidence_count
    is_falling = (
        not rests_at_zero and lower not in _NATURAL_LIMITS and _has_late_records(-values, is_early)
    )
    is_rising = upper not in _NATURAL_LIMITS and _has_late_records(values, is_early)
    forecast_floor = type_minimum
    if lower is None and values.min() >= 0:
        lower = 0.0
    elif lower is not None and lower > 0:
        forecast_floor = 0.0
    return PredictionBounds(
        (lower, upper), (forecast_floor if is_falling else lower, None if is_rising else upper)
    )


def restrict_value_range(value_range: Sequence[Any] | None, minimum: float | None) -> ValueBounds:
    """Raise the lower end of `value_range` to `minimum`. None means unbounded."""
    lower, upper = value_range or (None, None)
    return max((end for end in (lower, minimum) if end is not None), default=None), upper


def clip_to_bounds(values: Array, bounds: Sequence[float | None]) -> Array:
    """Clip `values` to (lower, upper), of which either may be None."""
    lower, upper = bounds
    return np.clip(values, -np.inf if lower is None else lower, np.inf if upper is None else upper)


def _find_point_mass(values: Array, candidate: float) -> float | None:
    """Return `candidate` if many of `values` equal it."""
    min_count = max(CONFIG.min_observations, CONFIG.min_fraction_at_bound * len(values))
    return float(candidate) if np.count_nonzero(values == candidate) >= min_count else None


def _has_late_records(values: Array, is_early: Array) -> bool:
    """Whether many values exceed all of the early ones."""
    return bool(np.count_nonzero(values > values[is_early].max()) >= CONFIG.min_record_count)
