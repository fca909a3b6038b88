"""The keyword options of `fit`.

The command line imports this module to build its help, so it must not import NumPy, pandas or
numba, even indirectly.
"""

from dataclasses import dataclass, fields
from typing import Any, TypeVar

from smoothrank.core.settings import Settings
from smoothrank.io.options import AxisOptions, CovariateOptions, ReadOptions
from smoothrank.utils.errors import InputError

_OptionGroup = TypeVar("_OptionGroup", Settings, CovariateOptions, AxisOptions, ReadOptions)

# `times` applies only to array input, which a command or a config file cannot give.
PYTHON_ONLY_KEYWORDS = ("times",)


@dataclass(frozen=True)
class FitKeywords(Settings, CovariateOptions, AxisOptions, ReadOptions):
    """The union of the option groups.

    The signature of `fit`, the command-line options, the workflow's config schema and the
    scikit-learn parameters are all generated from these fields.
    """


def split_keywords(keywords: dict[str, Any]) -> tuple[ReadOptions, AxisOptions, Settings]:
    """Split the `keywords` of `fit` into three option groups, which validate their values.

    Raises
    ------
    TypeError
        If a keyword is not a field of `FitKeywords`.
    """
    if unknown_names := keywords.keys() - {field.name for field in fields(FitKeywords)}:
        raise TypeError(f"fit() got an unexpected keyword argument {min(unknown_names)!r}")

    settings = select_options(Settings, keywords)
    if settings.is_paper_method and select_options(CovariateOptions, keywords).is_used:
        raise InputError(
            f"Method {settings.method} is the paper's, and takes no covariates or holidays. "
            "Omit them, or use method auto."
        )
    return select_options(ReadOptions, keywords), select_options(AxisOptions, keywords), settings


def select_options(group_class: type[_OptionGroup], keywords: dict[str, Any]) -> _OptionGroup:
    """Build one option group from those of `keywords` that are its fields."""
    names = [field.name for field in fields(group_class) if field.name in keywords]
    return group_class(**{name: keywords[name] for name in names})
