"""The correlation of errors, as variance components by row, column and time.

Component c is shared by the errors that agree in the keys of its bits: 1 for the row, 2 for the
column and 4 for the time. So component 0 is common to all, and component 7 is each error's own.
"""

from dataclasses import dataclass

import numpy as np
import scipy.optimize

from smoothrank.core.predictor import PredictiveMoments
from smoothrank.core.query_points import QueryPoints
from smoothrank.model_selection.missingness import GAP_TYPE_NAMES
from smoothrank.utils.arrays import Array

N_COMPONENTS = 8
_TIME_BIT = 4
# A correlation that is estimated from this many gaps is halved.
_PRIOR_RUN_COUNT = 5


@dataclass(frozen=True)
class GapCorrelations:
    """The correlations of the held-out errors in gaps.

    Attributes
    ----------
    components : (N_COMPONENTS,)
        The variance components.
    run_correlations, run_lengths : (n_gap_types,)
        The mean correlation of two errors in one gap of one cell, and such a gap's mean length.
    """

    components: Array
    run_correlations: Array
    run_lengths: Array

    def get_run_correlation(self, gap_type: Array, lengths: Array) -> Array:
        """Return the mean correlation in gaps. Beyond the validated length, it decays as 1/n."""
        return self.run_correlations[gap_type] * np.minimum(self.run_lengths[gap_type] / lengths, 1)


def estimate_variance_components(
    errors: Array, points: QueryPoints, origin_ids: Array, sample_weights: Array
) -> tuple[Array, float]:
    """Estimate the (N_COMPONENTS,) variances by the method of moments, within each origin.

    Also return the Satterthwaite degrees of freedom of the errors' mean square.
    """
    groupings = build_groupings(points, origin_ids)
    products, pair_weights = (
        np.array([np.sum(np.bincount(ids, terms) ** 2) for ids in groupings])
        for terms in (sample_weights * errors, sample_weights)
    )
    components = np.arange(N_COMPONENTS)
    shared_weights = pair_weights[components[:, None] | components]
    design = shared_weights / pair_weights[:, None]
    # Where the table cannot tell two components apart, the ridge divides the variance evenly.
    design = np.vstack([design, 1e-3 * np.eye(N_COMPONENTS)])
    targets = np.append(products / pair_weights, np.zeros(N_COMPONENTS))
    variances, _ = scipy.optimize.nnls(design, targets)
    squared_total = (variances.sum() * sample_weights.sum()) ** 2
    return variances, float(
        (squared_total + 1e-300) / (variances @ shared_weights @ variances + 1e-300)
    )


def estimate_gap_correlations(
    errors: Array, points: QueryPoints, split_ids: Array, run_ids: Array, gap_type: Array
) -> GapCorrelations:
    """Estimate the correlations of standardized `errors`. `run_ids` numbers the held-out gaps."""
    components, _ = estimate_variance_components(errors, points, split_ids, np.ones(len(errors)))
    run_correlations, run_lengths = np.zeros((2, len(GAP_TYPE_NAMES)))
    for index in np.unique(gap_type):
        mask = gap_type == index
        lengths, sums, squares = (
            np.bincount(run_ids[mask], errors[mask] ** power) for power in range(3)
        )
        if (n_runs := np.count_nonzero(lengths > 1)) == 0:
            continue
        other_counts = np.maximum(lengths - 1, 0)
        correlation = np.sum(sums**2 - squares) / (other_counts @ squares + 1e-300)
        run_correlations[index] = np.clip(correlation, 0, 1) * n_runs / (n_runs + _PRIOR_RUN_COUNT)
        run_lengths[index] = np.average(lengths, weights=lengths * other_counts)
    return GapCorrelations(components, run_correlations, run_lengths)


def normalize_components(components: Array) -> Array:
    """Convert variance components to their shares of the total."""
    return components / (components.sum() + 1e-300)


def compute_forecast_shares(components: Array, moments: PredictiveMoments) -> Array:
    """Compute each forecast's shares of the components, as (N_COMPONENTS, n_queries).

    Short validation windows understate how long the error of a level lasts. So at least the
    signal's fraction of the variance is made common to all times, starting with the error's own
    component. The correlations at any one time stay as they are.
    """
    assert moments.signal_variance is not None and moments.total_variance is not None
    shares = np.repeat(normalize_components(components)[:, None], len(moments.mean), axis=1)
    deficit = moments.signal_variance / (moments.total_variance + 1e-300)
    deficit -= shares[:_TIME_BIT].sum(axis=0)
    for component in reversed(range(_TIME_BIT)):
        moved = np.clip(deficit, 0, shares[component + _TIME_BIT])
        shares[component] += moved
        shares[component + _TIME_BIT] -= moved
        deficit -= moved
    return shares


def build_groupings(points: QueryPoints, group_ids: Array | None = None) -> list[Array]:
    """Number, for each component, the errors that share it within any of `group_ids`."""
    if group_ids is None:
        group_ids = np.zeros(len(points.time), int)
    groupings = [np.unique(group_ids, return_inverse=True)[1]]
    for keys in (points.row, points.col, points.time):
        distinct_keys, key_ids = np.unique(keys, return_inverse=True)
        groupings += [
            np.unique(ids * len(distinct_keys) + key_ids, return_inverse=True)[1]
            for ids in groupings
        ]
    return groupings
