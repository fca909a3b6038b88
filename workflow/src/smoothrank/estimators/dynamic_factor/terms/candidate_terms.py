"""The random effects that a table has enough data for, among which the sampler selects."""

import numpy as np

from smoothrank.core.observations import Observations
from smoothrank.estimators.dynamic_factor.config import ADAPTATION
from smoothrank.estimators.dynamic_factor.temporal_structure import TemporalStructure
from smoothrank.estimators.dynamic_factor.terms.grouping import Grouping


def list_candidate_groupings(
    observations: Observations, structure: TemporalStructure
) -> list[Grouping]:
    """List the candidates in their order of selection.

    Large groups precede cells, so that they explain whatever they can.
    """
    min_size = ADAPTATION.min_group_size
    time_span = np.ptp(observations.time)
    groupings = []
    for group_by, n_groups in _count_groups(observations).items():
        observations_per_group = len(observations) / n_groups
        if observations_per_group >= min_size:
            groupings += [
                Grouping(group_by, seasonality) for seasonality in structure.seasonalities
            ]
        groupings += [
            Grouping(group_by, seasonality, is_time_varying=True)
            for seasonality in structure.seasonalities
            if not seasonality.has_weekend_phases
            and time_span > min_size * seasonality.period
            and observations_per_group >= min_size * seasonality.n_bins
        ]
        groupings.append(Grouping(group_by))
    return groupings


def select_initial_groupings(candidates: list[Grouping]) -> list[Grouping]:
    """Select the candidates that the first selection includes whatever their gain.

    They would show no gain after other terms had absorbed their part of the signal.
    """
    seasonal_cell_groupings = [
        grouping
        for grouping in candidates
        if grouping.group_by == "cell" and grouping.is_time_varying
    ]
    if seasonal_cell_groupings:
        return seasonal_cell_groupings[-1:]
    return [grouping for grouping in candidates if not grouping.seasonality]


def _count_groups(observations: Observations) -> dict[str, int]:
    """Count the groups of each supported type, in order of selection."""
    space = observations.space
    group_counts = {}
    if min(space.shape) > 1 and not space.is_self_adjoint:
        group_counts["row"] = space.n_rows
        group_counts["col"] = space.n_cols
    n_cells = len(observations.cell_starts) - 1
    if len(observations) >= ADAPTATION.min_observations_per_cell * n_cells:
        group_counts["cell"] = n_cells
    return group_counts
