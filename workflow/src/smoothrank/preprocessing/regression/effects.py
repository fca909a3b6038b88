"""The fitted effects of covariates and calendar events, as a function of the queries."""

from dataclasses import dataclass

import numpy as np
import scipy.special

from smoothrank.core.label_scaler import LabelScaler
from smoothrank.core.predictor import PredictiveMoments
from smoothrank.core.query_points import QueryPoints
from smoothrank.core.seasonality import Seasonality
from smoothrank.core.space import MatrixSpace
from smoothrank.core.time_axis import TimeAxis
from smoothrank.preprocessing.regression.config import REGRESSION_CONFIG as CONFIG
from smoothrank.preprocessing.regression.response import compute_factors
from smoothrank.preprocessing.regression.terms import RegressionTerms
from smoothrank.utils.arrays import Array
from smoothrank.utils.indexing import compute_cell_ids, find_sorted_keys

# The half-width of a 95% interval in standard errors: Student's t, for the fewest clusters.
INTERVAL_MULTIPLIER = scipy.special.stdtrit(min(CONFIG.time_block_counts) - 1, 0.975)


@dataclass(frozen=True)
class Grouping:
    """A division of the points by some of the labels, and by the phase of any `seasonality`."""

    uses_row: bool
    uses_col: bool
    seasonality: Seasonality | None = None

    def compute_keys(self, points: QueryPoints, n_cols: int, time_axis: TimeAxis) -> Array:
        """Return an integer for each point's group. An unknown label forms groups of its own."""
        row, col = (points.row + 1) * self.uses_row, (points.col + 1) * self.uses_col
        keys = compute_cell_ids(row, col, n_cols + 1)
        if seasonality := self.seasonality:
            phases = seasonality.find_nearest_phase(time_axis, points.time)
            return keys * seasonality.n_phases + phases
        return keys


@dataclass(frozen=True)
class GroupSlopes:
    """The `slopes` (n_groups, n_directions) of the groups that have the increasing `keys`."""

    grouping: Grouping
    keys: Array
    slopes: Array

    def look_up(self, points: QueryPoints, n_cols: int, time_axis: TimeAxis) -> Array:
        """Return each point's slopes, which are zero in an unknown group."""
        keys = self.grouping.compute_keys(points, n_cols, time_axis)
        indices, is_found = find_sorted_keys(self.keys, keys)
        return self.slopes[indices] * is_found[:, None]


@dataclass(frozen=True)
class RegressionEffects:
    """A mixed model. Its linear predictor is the log of a factor or, with a `scaler`, an offset.

    Attributes
    ----------
    terms
        Build the design matrix.
    coefficients : (n_columns,)
        Those that all series share.
    directions : (n_columns, n_directions)
        The combinations of columns that have `random_slopes`.
    intercepts
        Make the effects that vary in time average to zero in each observed cell.
    unshrunk_coefficients, covariance
        For confidence intervals.
    """

    space: MatrixSpace
    terms: RegressionTerms
    scaler: LabelScaler | None
    coefficients: Array
    directions: Array
    random_slopes: tuple[GroupSlopes, ...]
    intercepts: GroupSlopes
    unshrunk_coefficients: Array
    covariance: Array

    def compute_point_coefficients(self, points: QueryPoints) -> Array:
        """Add each point's random slopes to the coefficients, as (n_points, n_columns)."""
        slopes = np.zeros((len(points.time), self.directions.shape[1]))
        for group_slopes in self.random_slopes:
            slopes += group_slopes.look_up(points, self.space.n_cols, self.terms.time_axis)
        return self.coefficients + slopes @ self.directions.T

    def compute_transform(self, points: QueryPoints) -> tuple[Array, Array]:
        """Return the factor and the offset that convert an adjusted value to a value."""
        effects = self.intercepts.look_up(points, self.space.n_cols, self.terms.time_axis)[:, 0]
        design = self.terms.build_design(points)
        effects += np.einsum("ij,ij->i", design, self.compute_point_coefficients(points))
        if self.scaler:
            _, scales = self.scaler.get_center_and_scale(points.row, points.col)
            return np.ones(len(effects)), scales * effects
        return compute_factors(effects), np.zeros(len(effects))

    def apply_to_moments(
        self, moments: PredictiveMoments, points: QueryPoints
    ) -> PredictiveMoments:
        """Convert the moments of adjusted values to those of values."""
        factor, offset = self.compute_transform(points)
        mean, *variances = moments.to_arrays()
        return PredictiveMoments(
            factor * mean + offset, *(factor**2 * variance for variance in variances)
        )
