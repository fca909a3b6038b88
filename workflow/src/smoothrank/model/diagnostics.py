"""How each query relates to the training data and to what validation covered."""

from dataclasses import dataclass, replace

import numpy as np

from smoothrank.calibration.base import Extrapolation
from smoothrank.core.query_points import QueryPoints
from smoothrank.core.time_axis import TIME_TOLERANCE
from smoothrank.ensemble.weighted_ensemble import WeightedEnsemble
from smoothrank.model.status import compute_status_codes
from smoothrank.model_selection.missingness import (
    CELL_GAP,
    CONSECUTIVE_GAP,
    ENTRY_GAP,
    FORECAST_GAP,
    GAP_TYPE_NAMES,
    TIME_BLOCK_GAP,
    GapDescriptor,
    MissingnessPattern,
)
from smoothrank.model_selection.observation_counts import MAX_NEARBY_DISTANCE, ObservationCounts
from smoothrank.serialization.state import ModelState
from smoothrank.utils.arrays import Array

_MAX_FORECAST_TIME = 1e9
# Validation covers gaps up to this multiple of the largest validated distance to data.
_MAX_DISTANCE_RATIO = 1.5


@dataclass(frozen=True)
class QueryDiagnostics:
    """Queries in canonical form and clipped to the supported times, with their statuses."""

    points: QueryPoints
    status_codes: Array
    gap_descriptor: GapDescriptor
    extrapolation: Extrapolation


def clip_to_supported_times(state: ModelState, time: Array) -> Array:
    """Clip normalized times to the fitted range, whose end is open if the model can forecast."""
    return np.clip(time, 0, _MAX_FORECAST_TIME if state.can_forecast else 1)


def diagnose_queries(
    state: ModelState, pattern: MissingnessPattern, counts: ObservationCounts, queries: QueryPoints
) -> QueryDiagnostics:
    """Classify `queries` for the model `state`. `pattern` and `counts` describe its table."""
    ensemble = state.fitted_ensemble.predictor
    time = clip_to_supported_times(state, queries.time)
    row, col = ensemble.space.to_canonical_indices(queries.row, queries.col)
    points = QueryPoints(time, row, col, queries.covariates)
    gaps = pattern.classify_gaps(points)

    in_range_time = np.minimum(time, 1)
    label_distance = counts.compute_distance_to_label_data(in_range_time, row, col)
    is_supported = ensemble.has_support(in_range_time, row, 0) & ensemble.has_support(
        in_range_time, col, 1
    )
    is_far_from_data = (label_distance > MAX_NEARBY_DISTANCE) | ~is_supported
    clipped_distance = np.abs(queries.time - time)
    is_out_of_range = clipped_distance > TIME_TOLERANCE
    out_of_range_distance = is_out_of_range * clipped_distance
    distance = np.where(is_supported, is_far_from_data * label_distance, 1) + out_of_range_distance
    is_unknown_row = queries.row < 0
    is_unknown_col = queries.col < 0
    masks = {
        "no data nearby": is_far_from_data,
        "time outside range": is_out_of_range,
        "uncertified fit": np.full(len(time), not ensemble.is_certified),
        "unknown row": is_unknown_row,
        "unknown column": is_unknown_col,
        "unknown row and column": is_unknown_row & is_unknown_col,
    }
    # Format 1 does not store which gaps were validated.
    if not state.is_format_v1:
        has_ended = np.zeros(len(time), bool)
        if state.fitted_ensemble.temporal_structure:
            has_ended, gaps = _count_from_own_series(pattern, points, gaps)
        is_unvalidated = _find_unvalidated_queries(state, pattern, time, gaps)
        is_forecast = (gaps.gap_type == FORECAST_GAP) & state.can_forecast
        is_unvalidated_gap = is_unvalidated & ~is_forecast
        is_unobserved_cell = _find_structurally_missing_cells(ensemble, pattern, points)
        masks["no data nearby"] = is_far_from_data | is_unvalidated_gap
        masks["forecast"] = is_forecast
        masks["far forecast"] = is_forecast & is_unvalidated
        masks["unobserved cell"] = is_unobserved_cell
        gap_distance = is_unvalidated_gap * np.minimum(gaps.distance_to_data, 1)
        distance = np.maximum(distance, np.maximum(gap_distance, is_unobserved_cell))
        # The forecast of a series that has ended continues its gap, and is calibrated like one.
        gaps = replace(gaps, gap_type=np.where(has_ended, CONSECUTIVE_GAP, gaps.gap_type))
    extrapolation = Extrapolation(is_unknown_row | is_unknown_col, distance, out_of_range_distance)
    return QueryDiagnostics(points, compute_status_codes(masks), gaps, extrapolation)


def _count_from_own_series(
    pattern: MissingnessPattern, points: QueryPoints, gaps: GapDescriptor
) -> tuple[Array, GapDescriptor]:
    """Mask the forecasts of series that have ended, and count their horizon from that end."""
    is_forecast = gaps.gap_type == FORECAST_GAP
    if not is_forecast.any():
        return is_forecast, gaps
    observations = pattern.observations
    previous_time, _, _ = observations.find_neighbor_times(points)
    has_ended = pattern.ended_cell_mask[observations.find_cell_indices(points.row, points.col)]
    has_ended &= is_forecast
    horizon = np.where(has_ended, points.time - previous_time, gaps.distance_to_data)
    return has_ended, GapDescriptor(gaps.gap_type, horizon)


def _find_structurally_missing_cells(
    ensemble: WeightedEnsemble, pattern: MissingnessPattern, points: QueryPoints
) -> Array:
    """Mask the cells that are empty by design, except a diagonal that is known to be zero."""
    _, _, cell_counts = pattern.observations.find_neighbor_times(points)
    is_empty = cell_counts == 0
    mask = np.zeros(len(is_empty), bool)
    mask[is_empty] = pattern.is_structurally_missing(points.row[is_empty], points.col[is_empty])
    return mask & ~(ensemble.zero_diagonal & (points.row == points.col))


def _find_unvalidated_queries(
    state: ModelState, pattern: MissingnessPattern, time: Array, gaps: GapDescriptor
) -> Array:
    """Mask the queries in gaps of a type or a size that no validation observation was in."""
    if report := state.fitted_ensemble.validation_report:
        validated_distances = report.calibration.max_validated_distances
    else:
        validated_distances = np.full(len(GAP_TYPE_NAMES), MAX_NEARBY_DISTANCE / 2)
        validated_distances[FORECAST_GAP] = -1
    max_distances = _MAX_DISTANCE_RATIO * validated_distances
    max_distances[FORECAST_GAP] = (1 + TIME_TOLERANCE) * validated_distances[FORECAST_GAP]
    if not state.can_forecast:
        max_distances[FORECAST_GAP] = -np.inf
    max_distances[ENTRY_GAP] = np.inf
    # The distance of an empty cell is that of the missing time block that it lies in, if any.
    are_cells_validated = validated_distances[CELL_GAP] >= 0
    max_distances[CELL_GAP] = max(max_distances[TIME_BLOCK_GAP], 0) if are_cells_validated else 0
    is_too_far = gaps.distance_to_data > max_distances[gaps.gap_type]
    is_before_data = time < pattern.first_time - TIME_TOLERANCE
    return is_too_far | is_before_data | pattern.is_unobserved_calendar_bin(time)
