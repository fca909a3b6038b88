"""Inference of a table's value type (the option `kind`) and of its likelihoods."""

from dataclasses import dataclass

import numpy as np

from smoothrank.core.label_scaler import compute_magnitudes
from smoothrank.core.observations import Observations
from smoothrank.core.settings import Settings
from smoothrank.utils.arrays import Array
from smoothrank.utils.errors import InputError

# The value types that restrict the values, all of which exclude negative ones.
_REQUIREMENTS = {
    "positive": "non-negative",
    "distance": "non-negative",
    "count": "a non-negative integer",
    "binary": "0 or 1",
}


@dataclass(frozen=True)
class ValueTypeConfig:
    """The evidence that a table, or one of its variables, needs for a type or a bound.

    Attributes
    ----------
    min_observations
        With fewer, values are real. A table's extreme value is a bound if this many equal it,
        and `min_fraction_at_bound` of all.
    min_count_skewness, min_positive_skewness, min_variation
        Below that coefficient of variation, every link function is nearly linear over the values.
    min_poisson_dispersion
        Counts with a lower index of dispersion, such as those of a timetable, are not Poisson.
    min_record_count
        Values still move toward a limit if this many set records in the later half of the time.
    min_evidence_count, min_limit_fraction
        A percentage has this many values at 100, or is skewed against it and reaches this fraction.
    min_wrap_fraction, angle_window
        A jump by this fraction of a turn crosses the ends of an angle's range. Angles are unwrapped
        around their mean over this many observations.
    min_total_roughness
        The mean change of a running total's increments, relative to their mean.
    """

    min_observations: int = 20
    min_fraction_at_bound: float = 0.01
    min_count_skewness: float = 0.3
    min_positive_skewness: float = 0.6
    min_variation: float = 0.15
    min_poisson_dispersion: float = 0.6
    min_record_count: int = 10
    min_evidence_count: int = 4
    min_limit_fraction: float = 0.95
    min_wrap_fraction: float = 0.8
    angle_window: int = 5
    min_total_roughness: float = 0.3


VALUE_TYPE_CONFIG = CONFIG = ValueTypeConfig()


def find_invalid_values(values: Array, value_type: str) -> Array:
    """Mask the values that `value_type` does not allow."""
    if value_type == "binary":
        return (values != 0) & (values != 1)
    if value_type == "count":
        return (values < 0) | (values != np.rint(values))
    if value_type in _REQUIREMENTS:
        return values < 0
    return np.zeros(len(values), bool)


def make_value_type_error(value_type: str, value: float, source_location: str) -> InputError:
    return InputError(
        f"{source_location}: {value:.15g} is not {_REQUIREMENTS[value_type]}, as kind "
        f"{value_type} requires. Correct it, or omit --kind (kind=)."
    )


def infer_value_type(observations: Observations, settings: Settings) -> str:
    """Resolve the option `kind`.

    Parameters
    ----------
    observations
        The cleaned table.
    settings
        If `kind` is "auto", the type is inferred from the values' support and skewness.

    Returns
    -------
    "real", "positive", "count" or "binary"; or "distance" if that was requested. The coordinates of
    a Hermitian matrix are "real".
    """
    if settings.kind == "hermitian":
        return "real"
    if settings.kind != "auto":
        return settings.kind
    values = observations.value
    stated_minimum = settings.value_range[0] if settings.value_range else None
    if (
        min(values.min(), stated_minimum or 0) < 0
        or np.ptp(values) == 0
        or len(values) < CONFIG.min_observations
    ):
        return "real"
    if not find_invalid_values(values, "binary").any():
        return "binary"
    skewness = _compute_skewness(values / compute_magnitudes(observations))
    if not find_invalid_values(values, "count").any() and skewness > CONFIG.min_count_skewness:
        return "count"
    return "positive" if skewness > CONFIG.min_positive_skewness else "real"


def _compute_skewness(values: Array) -> float:
    """Compute the skewness of non-negative values, or return 0 if they hardly vary."""
    deviations = values / values.mean() - 1
    variation = np.sqrt(np.mean(deviations**2))
    return np.mean(deviations**3) / variation**3 if variation > CONFIG.min_variation else 0.0


def select_likelihoods(value_type: str, observations: Observations) -> tuple[str, str]:
    """Return the keys of the primary likelihood and of an alternative, which may be the same."""
    if value_type == "binary":
        return "bernoulli", "bernoulli"
    if value_type == "count":
        is_underdispersed = _estimate_dispersion(observations) < CONFIG.min_poisson_dispersion
        return ("gaussian", "root") if is_underdispersed else ("counts", "root")
    if value_type == "positive":
        return ("log-normal", "root") if observations.value.min() > 0 else ("root", "gaussian")
    return "gaussian", "gaussian"


def _estimate_dispersion(observations: Observations) -> float:
    """Estimate variance / mean from successive differences in each cell; 1 for too few events."""
    counts = observations.value
    is_same_cell = ~observations.mask_cell_starts()[1:]
    n_events = (counts[1:] + counts[:-1])[is_same_cell].sum()
    if n_events > CONFIG.min_observations**2:
        return np.sum(np.diff(counts)[is_same_cell] ** 2) / n_events
    return 1.0
