"""Estimate a smooth, low-rank, matrix-valued function from sparse noisy entries."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from smoothrank.utils.address_space import limit_address_space_usage, require_address_space
from smoothrank.utils.errors import (
    ConvergenceWarning,
    DataWarning,
    InputError,
    LimitError,
    SmoothrankWarning,
)

if TYPE_CHECKING:
    from smoothrank.api import Model, fit, load
    from smoothrank.backtest.runner import run_backtest
    from smoothrank.imputation import fill
    from smoothrank.model.backtest_result import BacktestResult

__all__ = [
    "BacktestResult",
    "ConvergenceWarning",
    "DataWarning",
    "InputError",
    "LimitError",
    "Model",
    "SmoothrankWarning",
    "fill",
    "fit",
    "load",
    "run_backtest",
]

_MODULES_BY_NAME = {
    "BacktestResult": "model.backtest_result",
    "Model": "api",
    "fill": "imputation",
    "fit": "api",
    "load": "api",
    "run_backtest": "backtest.runner",
}

limit_address_space_usage()


def __getattr__(name: str) -> Any:
    """Import the names in `_MODULES_BY_NAME` on first use.

    They import numba and pandas, which would add a second to `smoothrank --help`.
    """
    if name in _MODULES_BY_NAME:
        if "smoothrank.api" not in sys.modules:
            require_address_space()
        return getattr(import_module(f"smoothrank.{_MODULES_BY_NAME[name]}"), name)
    raise AttributeError(f"module 'smoothrank' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
