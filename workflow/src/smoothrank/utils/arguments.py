"""Validation of the arguments that several functions share."""

from numbers import Integral
from typing import Any

from smoothrank.utils.errors import InputError


def validate_count(name: str, count: Any) -> None:
    """Raise an InputError that names the parameter `name` unless `count` is a positive integer."""
    if not isinstance(count, Integral) or isinstance(count, bool) or int(count) < 1:
        raise InputError(f"{name} must be a whole number, 1 or more, not {count!r}.")
