"""Data cleaning before a fit: removal of outliers and duplicates, and checks of the value type."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from smoothrank.core.covariates import CovariateTable
from smoothrank.core.observations import Observations
from smoothrank.core.settings import Settings
from smoothrank.core.time_axis import TimeAxis
from smoothrank.preprocessing.duplicates import (
    SourceOrderLookup,
    detect_duplicates,
    try_convert_to_symmetric,
)
from smoothrank.preprocessing.outliers import detect_outliers
from smoothrank.preprocessing.value_bounds import clip_to_bounds
from smoothrank.preprocessing.value_types import find_invalid_values, make_value_type_error
from smoothrank.utils.arrays import Array
from smoothrank.utils.errors import InputError, emit_data_warning

_MAX_LISTED_OUTLIERS = 10

# Maps indices of observations to their locations in the user's source, such as line numbers.
SourceLocationLookup = Callable[[Iterable[int]], list[str]]


@dataclass(frozen=True)
class CleanedData:
    """The `observations` to fit, and the `excluded_outliers`, in the same matrix space."""

    observations: Observations
    excluded_outliers: Observations


def clean_observations(
    observations: Observations,
    settings: Settings,
    time_axis: TimeAxis,
    locate_observations: SourceLocationLookup,
    has_identical_labels: bool = False,
    find_source_order: SourceOrderLookup | None = None,
    covariate_table: CovariateTable | None = None,
) -> CleanedData:
    """Exclude outliers, detect symmetry and drop duplicates, with a `DataWarning` for each.

    Parameters
    ----------
    observations
        The table as it was read.
    settings
        For the paper's methods, outliers are kept and symmetry is not detected.
    time_axis
        Gives the calendar phases at which extreme values may recur.
    locate_observations
        Gives the source locations that messages cite.
    has_identical_labels
        Whether the row labels equal the column labels, so that the table may be symmetric.
    find_source_order
        Gives the order of the source, in which a block may be repeated.
    covariate_table
        An extreme value that these may explain is kept.

    Returns
    -------
    The remaining observations and the outliers.

    Raises
    ------
    InputError
        If a value other than an outlier is invalid for `settings.kind` or `settings.value_range`.
    """
    if settings.is_paper_method or settings.outliers == "keep":
        outlier_mask = np.zeros(len(observations), bool)
    else:
        outlier_mask = detect_outliers(observations, time_axis, covariate_table)
    outliers = observations.select_subset(outlier_mask)
    if len(outliers):
        locations = locate_observations(np.flatnonzero(outlier_mask)[:_MAX_LISTED_OUTLIERS])
        emit_data_warning(_describe_outliers(outliers, locations))
    _check_values(observations.value, settings, outlier_mask, locate_observations)

    cleaned = observations.select_subset(~outlier_mask) if len(outliers) else observations
    if has_identical_labels and not settings.is_paper_method:
        cleaned = _convert_if_symmetric(cleaned)
    cleaned = drop_duplicates(cleaned, find_source_order)
    return CleanedData(cleaned, replace(outliers, space=cleaned.space))


def _describe_outliers(outliers: Observations, locations: list[str]) -> str:
    """Compose the warning. `locations` are those of the first few `outliers`."""
    entries = [
        f"{value:.15g} at {location}"
        for value, location in zip(outliers.value, locations, strict=False)
    ]
    if len(outliers) > len(locations):
        entries.append(f"and {len(outliers) - len(locations):,} more")
    noun = "outlier" if len(outliers) == 1 else "outliers"
    return (
        f"Excluded {len(outliers):,} {noun}, far from all other values: {'; '.join(entries)}. "
        "The model's anomalies list all outliers. To fit them, pass --outliers keep "
        '(outliers="keep").'
    )


def _check_values(
    values: Array,
    settings: Settings,
    outlier_mask: Array,
    locate_observations: SourceLocationLookup,
) -> None:
    invalid_indices = np.flatnonzero(find_invalid_values(values, settings.kind) & ~outlier_mask)
    if len(invalid_indices):
        (location,) = locate_observations(invalid_indices[:1])
        raise make_value_type_error(settings.kind, values[invalid_indices[0]], location)
    if settings.value_range is None:
        return
    is_outside = clip_to_bounds(values, settings.value_range) != values
    if len(outside_indices := np.flatnonzero(is_outside & ~outlier_mask)):
        (location,) = locate_observations(outside_indices[:1])
        raise InputError(
            f"{location}: {values[outside_indices[0]]:.15g} is outside value_range "
            f"{settings.value_range}. Correct it, or widen the range."
        )


def _convert_if_symmetric(observations: Observations) -> Observations:
    if observations.space.is_self_adjoint:
        return observations
    symmetric = try_convert_to_symmetric(observations)
    if symmetric is None:
        return observations
    emit_data_warning(
        "Every cell given in both directions agrees, so the table is fitted as symmetric."
    )
    return symmetric


def drop_duplicates(
    observations: Observations, find_source_order: SourceOrderLookup | None = None
) -> Observations:
    """Keep one copy of a repeated table, block or triangle, and warn of the others."""
    duplicate_mask = detect_duplicates(observations, find_source_order)
    n_duplicates = np.count_nonzero(duplicate_mask)
    if not n_duplicates:
        return observations
    noun = "duplicate" if n_duplicates == 1 else "duplicates"
    emit_data_warning(
        f"Dropped {n_duplicates:,} {noun}: the table, a block of it or a triangle is repeated, "
        "and counts once."
    )
    return observations.select_subset(~duplicate_mask)
