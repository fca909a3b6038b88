"""The fit of a partially linear mixed model: pooled effects, random slopes, and then traits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.linalg

from smoothrank.core.observations import Observations
from smoothrank.core.seasonality import Seasonality
from smoothrank.preprocessing.regression.config import REGRESSION_CONFIG as CONFIG
from smoothrank.preprocessing.regression.effects import Grouping, GroupSlopes, RegressionEffects
from smoothrank.preprocessing.regression.prewhitening import Prewhitener
from smoothrank.preprocessing.regression.response import Response
from smoothrank.preprocessing.regression.shrinkage import (
    ShrunkFit,
    fit_random_slopes,
    fit_shrunk_coefficients,
)
from smoothrank.preprocessing.regression.terms import CalendarPeriods, RegressionTerms
from smoothrank.utils.arrays import Array
from smoothrank.utils.memory import require_memory

_BYTES_PER_DESIGN_ENTRY = 56
_CELLS = Grouping(uses_row=True, uses_col=True)


class Adjustment(NamedTuple):
    """Fitted `effects`, and the training `observations` without them.

    `error_ratio` compares the squared residuals with and without the effects.
    """

    effects: RegressionEffects
    observations: Observations
    error_ratio: float


@dataclass(frozen=True)
class Regression:
    """The regression of a table's `observations` on `terms`."""

    observations: Observations
    terms: RegressionTerms
    seasonalities: Sequence[Seasonality]
    value_type: str

    def fit(self, mask: Array | None = None) -> Adjustment:
        """Fit the observations under `mask`, or all."""
        observations, design = self.observations, self._design
        if mask is not None:
            observations, design = observations.select_subset(mask), design.T.compress(mask, 1).T
        prewhitener = Prewhitener(observations, self.seasonalities, self.terms.time_axis)
        response = Response(observations, self.value_type, prewhitener)
        is_trait = self.terms.trait_mask
        filtered = np.zeros(design.shape, order="F")
        for index in np.flatnonzero(~is_trait):
            filtered[:, index] = prewhitener.compute_residuals(design[:, index])
        # What the filter leaves of a purely seasonal column is rounding error.
        filtered *= np.abs(filtered).max(axis=0) > 1e-6

        within, residuals, weights = self._fit_pooled_effects(response, design, filtered)
        directions = self._select_directions(within.coefficients)
        effects = design @ within.coefficients
        random_slopes = []
        for group_slopes, group_ids in self._fit_random_slopes(
            response, filtered @ directions, residuals, weights
        ):
            random_slopes.append(group_slopes)
            effects += np.sum(design @ directions * group_slopes.slopes[group_ids], axis=1)
        intercepts = -response.compute_cell_means(effects)
        effects += intercepts[response.cells]

        between = self._fit_traits(response, design, effects)
        effects += design @ between.coefficients
        first_points = observations.points.take(observations.cell_starts[:-1])
        cell_keys = _CELLS.compute_keys(
            first_points, observations.space.n_cols, self.terms.time_axis
        )
        fitted = RegressionEffects(
            observations.space,
            self.terms,
            response.scaler,
            within.coefficients + between.coefficients,
            directions,
            tuple(random_slopes),
            GroupSlopes(_CELLS, cell_keys, intercepts[:, None]),
            within.unshrunk + between.unshrunk,
            np.where(np.outer(is_trait, is_trait), between.covariance, within.covariance),
        )
        errors = [
            response.compute_squared_error(candidate_effects) + 1e-300
            for candidate_effects in (effects, 0 * effects)
        ]
        adjusted = observations.with_values(response.remove_effects(effects))
        return Adjustment(fitted, adjusted, errors[0] / errors[1])

    @cached_property
    def _design(self) -> Array:
        require_memory(
            _BYTES_PER_DESIGN_ENTRY * len(self.observations) * len(self.terms.term_indices),
            "The regression on these covariates",
            "Give fewer covariates, or fewer categories.",
        )
        return self.terms.build_design(self.observations.points)

    def _fit_pooled_effects(
        self, response: Response, design: Array, filtered: Array
    ) -> tuple[ShrunkFit, Array, Array]:
        """Run Huber-weighted Gauss–Newton steps. Also return working residuals and weights."""
        time = response.observations.time
        clusterings = [
            self._assign_periods(time),
            *(_assign_time_blocks(time, count) for count in CONFIG.time_block_counts),
        ]
        coefficients = np.zeros(design.shape[1])
        for iteration in range(CONFIG.n_iterations + 1):
            residuals, slopes = response.compute_residuals(design @ coefficients)
            weights = response.compute_weights(residuals)
            if iteration:
                sizes = np.abs(residuals) * np.sqrt(weights) + 1e-150
                # Small counts have small slopes. Their skewed residuals are no outliers.
                weights *= np.minimum(CONFIG.huber_threshold * sizes.mean() / sizes / slopes, 1)
            weights *= slopes**2
            residuals /= slopes
            if iteration < CONFIG.n_iterations:
                targets = residuals + filtered @ coefficients
                fit = fit_shrunk_coefficients(
                    filtered, targets, weights, self.terms.block_indices, clusterings
                )
                coefficients = fit.coefficients
        return fit, residuals, weights

    def _assign_periods(self, time: Array) -> Array:
        """Number the local days of dates, and otherwise the distinct times."""
        terms = self.terms
        times, indices = np.unique(time, return_inverse=True)
        if not terms.time_axis.has_dates:
            return indices
        days = CalendarPeriods.from_times(times, terms.time_axis, terms.table.time_step).start_days
        return (days - days.min())[indices]

    def _select_directions(self, coefficients: Array) -> Array:
        """Let each term's pooled curve vary in size, and the linear part of a spline."""
        terms = self.terms
        is_varying = ~terms.trait_mask
        blocks = []
        for index in range(terms.term_indices.max() + 1):
            mask = terms.term_indices == index
            is_categorical = index < len(terms.bases) and terms.bases[index].is_categorical
            candidates = np.array([coefficients[mask], np.eye(mask.sum())[0]]).T
            is_used = np.array([coefficients[mask][1:].any(), not is_categorical])
            blocks.append(candidates[:, is_used & is_varying[mask].all()])
        return scipy.linalg.block_diag(*blocks)

    def _fit_random_slopes(
        self, response: Response, regressors: Array, residuals: Array, weights: Array
    ) -> Iterator[tuple[GroupSlopes, Array]]:
        """Fit each grouping to what the earlier ones leave. Yield it with its group indices."""
        observations = response.observations
        time_blocks = _assign_time_blocks(observations.time, CONFIG.n_slope_blocks)
        has_rows, has_cols = (size > 1 for size in observations.space.shape)
        seasonalities = response.prewhitener.seasonalities
        groupings = [
            *(Grouping(False, False, seasonality) for seasonality in seasonalities),
            Grouping(False, has_cols),
            Grouping(has_rows, False),
            Grouping(has_rows, has_cols),
            *(Grouping(has_rows, has_cols, seasonality) for seasonality in seasonalities[:1]),
        ]
        for position, grouping in enumerate(groupings):
            if grouping in (Grouping(False, False), *groupings[:position]):
                continue
            all_keys = grouping.compute_keys(
                observations.points, observations.space.n_cols, self.terms.time_axis
            )
            keys, group_ids = np.unique(all_keys, return_inverse=True)
            if grouping.seasonality and len(group_ids) < CONFIG.min_group_size * len(keys):
                continue
            slopes = np.zeros((len(keys), regressors.shape[1]))
            for index, regressor in enumerate(np.ascontiguousarray(regressors.T)):
                if regressor.any():
                    slopes[:, index] = fit_random_slopes(
                        regressor, residuals, weights, group_ids, time_blocks
                    )
                    residuals = residuals - regressor * slopes[group_ids, index]
            if slopes.any():
                yield GroupSlopes(grouping, keys, slopes), group_ids

    def _fit_traits(self, response: Response, design: Array, effects: Array) -> ShrunkFit:
        """Regress the cells' means on the columns that are constant in time."""
        observations, is_trait = response.observations, self.terms.trait_mask
        first_indices = observations.cell_starts[:-1]
        traits = design[first_indices] * is_trait
        means = response.compute_cell_levels(effects)
        _, row, col = observations.points.take(first_indices)
        return fit_shrunk_coefficients(
            traits - traits.mean(axis=0),
            means - means.mean(),
            np.ones(len(means)),
            self.terms.block_indices,
            [row, col],
        )


def _assign_time_blocks(time: Array, n_blocks: int) -> Array:
    return ((time - time.min()) / (np.ptp(time) or 1) * (n_blocks - 1e-6)).astype(int)
