"""The options `interval` and `quantiles`, and the names of the quantiles' result columns."""

from numbers import Real
from typing import Any

import numpy as np

from smoothrank.utils.errors import InputError

_MAX_LEVELS = 1000


def validate_interval(interval: Any) -> None:
    """Raise an InputError unless `interval` is a number between 0 and 1."""
    if not (isinstance(interval, Real) and 0 < float(interval) < 1):
        raise InputError(f"interval must lie between 0 and 1, such as 0.9, not {interval!r}.")


def parse_quantile_levels(quantiles: Any) -> tuple[float, ...]:
    """Convert None, one level or several to distinct levels in their order.

    Raises
    ------
    InputError
        Unless every level is a number between 0 and 1.
    """
    if quantiles is None:
        return ()
    is_scalar = isinstance(quantiles, str) or not np.iterable(quantiles)
    levels = [quantiles] if is_scalar else list(quantiles)
    if not all(isinstance(level, Real) and 0 < float(level) < 1 for level in levels):
        raise InputError(
            f"quantiles must lie between 0 and 1, such as [0.1, 0.5, 0.9], not {quantiles!r}."
        )
    if len(levels) > _MAX_LEVELS:
        raise InputError(f"quantiles has {len(levels):,} levels. Give at most {_MAX_LEVELS:,}.")
    return tuple({format_quantile_name(float(level)): float(level) for level in levels}.values())


def format_quantile_name(level: float) -> str:
    """Name a quantile's column, such as "q0.1", without the rounding error of `level`."""
    return f"q{level:.12g}"
