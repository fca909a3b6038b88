"""Heteroscedastic noise: a base variance times multipliers.

There is a multiplier for each row, column, cell, knot and seasonal phase. None depends on the
signal: a chain would then take any peak that it has not fitted yet for noise, and never fit it.
"""

from dataclasses import dataclass

import numpy as np

from smoothrank.core.knots import find_nearest_knot
from smoothrank.core.observations import Observations
from smoothrank.core.query_points import QueryPoints
from smoothrank.core.seasonality import Seasonality
from smoothrank.core.time_axis import TimeAxis
from smoothrank.estimators.dynamic_factor.config import ADAPTATION, PRIOR
from smoothrank.estimators.dynamic_factor.rounding import round_to_bfloat16
from smoothrank.estimators.dynamic_factor.temporal_structure import TemporalStructure
from smoothrank.estimators.dynamic_factor.terms.base import WorkingResponse
from smoothrank.estimators.dynamic_factor.variance_multipliers import (
    GroupAssignment,
    VarianceMultipliers,
)
from smoothrank.utils.arrays import Array
from smoothrank.utils.indexing import compute_cell_ids, find_sorted_keys

_MIN_BASE_VARIANCE = 4e-8


@dataclass(frozen=True)
class NoiseState:
    """The last draw of the noise. `multiplier_state` is from `VarianceMultipliers.get_state`."""

    base_variance: float = PRIOR.initial_noise_variance
    multiplier_state: dict[str, Array] | None = None


@dataclass(frozen=True)
class NoisePosterior:
    """The posterior mean of a new observation's variance around the standardized signal.

    Attributes
    ----------
    base_variance
        The variance that all multipliers apply to.
    max_variance
        Caps the product, which is unconstrained for a combination that no observation had.
    row_multipliers, col_multipliers
        One per label, and a last one for an unknown label.
    cell_ids, cell_multipliers
        The sorted ids of the observed cells, if cells have multipliers. `cell_multipliers` has one
        more entry, for any other cell.
    knots, knot_multipliers
        Interpolated linearly in time.
    seasonality, phase_multipliers
        The shortest seasonality if there is any, and a multiplier for each of its phases.
    """

    base_variance: float
    max_variance: float
    row_multipliers: Array
    col_multipliers: Array
    cell_ids: Array
    cell_multipliers: Array
    knots: Array
    knot_multipliers: Array
    seasonality: Seasonality | None
    phase_multipliers: Array

    def predict_variance(self, time_axis: TimeAxis, points: QueryPoints, signal: Array) -> Array:
        """Compute the noise variance at `points`, where the standardized signal is `signal`."""
        time, row, col = points
        variance = self.base_variance * self.row_multipliers[row] * self.col_multipliers[col]
        if len(self.cell_ids):
            query_ids = compute_cell_ids(row, col, len(self.col_multipliers))
            indices, is_observed = find_sorted_keys(self.cell_ids, query_ids)
            variance = variance * self.cell_multipliers[np.where(is_observed, indices, -1)]
        if self.seasonality:
            before, after, fraction = self.seasonality.find_adjacent_phases(time_axis, time)
            multipliers = self.phase_multipliers
            variance = variance * (
                (1 - fraction) * multipliers[before] + fraction * multipliers[after]
            )
        variance = variance * np.interp(time, self.knots, self.knot_multipliers)
        variance = variance * self._compute_level_multipliers(signal)
        return np.minimum(variance, self.max_variance)

    def _compute_level_multipliers(self, signal: Array) -> Array:
        """Only the noise of older files depends on the signal."""
        return np.ones(1)


class NoiseSampler:
    """The Gibbs updates of the noise variance, and the sums of their draws.

    In its methods, `likelihood_variance` is the variance that a linearized likelihood gives each
    observation besides the noise. It is empty for the other likelihoods.
    """

    def __init__(
        self, observations: Observations, structure: TemporalStructure, state: NoiseState
    ) -> None:
        self.observations = observations
        self.knots = structure.knots
        self.seasonality = next(iter(structure.seasonalities), None)
        self.base_variance = state.base_variance
        self.multiplier_model = VarianceMultipliers(
            self._build_groupings(structure.axis_metadata.time_axis), len(observations)
        )
        self.multiplier_model.restore_state(state.multiplier_state or {})
        self.variance_multipliers = self.multiplier_model.combine_multipliers()
        self._unit_counts = np.ones(len(observations))
        self._multiplier_sums = np.zeros_like(self.multiplier_model.values)
        self._base_variance_sum = 0.0

    def get_state(self) -> NoiseState:
        return NoiseState(self.base_variance, self.multiplier_model.get_state())

    def compute_precision(self, likelihood_variance: Array) -> Array:
        """Compute the precision of each observation's working response."""
        variance = max(self.base_variance, _MIN_BASE_VARIANCE) * self.variance_multipliers
        if len(likelihood_variance):
            variance += likelihood_variance
        return 1 / variance

    def update_variances(
        self,
        working_response: WorkingResponse,
        likelihood_variance: Array,
        updates_multipliers: bool,
        rng: np.random.Generator,
    ) -> None:
        """Draw the base variance and then, if `updates_multipliers`, the multipliers."""
        residual = working_response.residual
        variance = self.base_variance * self.variance_multipliers
        if len(likelihood_variance):
            squares = _draw_noise_part(residual, variance, likelihood_variance, rng) ** 2
        else:
            squares = residual**2
        squares /= variance
        # With two more degrees of freedom, the draw's mean is the mean square.
        variance_ratio = squares.sum() / rng.chisquare(len(squares) + 2)
        self.base_variance = max(self.base_variance * variance_ratio, _MIN_BASE_VARIANCE)
        if not updates_multipliers:
            return
        model = self.multiplier_model
        squares /= variance_ratio
        self.base_variance *= model.update_multipliers(squares, self._unit_counts, rng)
        self.variance_multipliers = model.combine_multipliers()

    def accumulate_draw(self) -> None:
        self._multiplier_sums += self.multiplier_model.values
        self._base_variance_sum += self.base_variance

    def build_posterior(self, n_sweeps: int) -> NoisePosterior:
        """Average the draws of `n_sweeps` calls of `accumulate_draw`."""
        n_rows, n_cols = self.observations.space.shape
        base_variance = self._base_variance_sum / n_sweeps
        means = self._multiplier_sums / n_sweeps
        max_multiplier = self.multiplier_model.combine_multipliers(means).max()
        cell_ids = np.empty(0, np.int64)
        if "cell" in self.multiplier_model.grouping_names:
            cells = self.observations.points.take(self.observations.cell_starts[:-1])
            cell_ids = compute_cell_ids(cells.row, cells.col, n_cols + 1)
        return NoisePosterior(
            base_variance=float(base_variance),
            max_variance=float(base_variance * max_multiplier),
            row_multipliers=self._impute_multipliers("row", means, n_rows),
            col_multipliers=self._impute_multipliers("col", means, n_cols),
            cell_ids=cell_ids,
            cell_multipliers=self._impute_multipliers("cell", means),
            knots=self.knots,
            knot_multipliers=self._impute_multipliers("knot", means)[:-1],
            seasonality=self.seasonality,
            phase_multipliers=self._impute_multipliers("phase", means)[:-1],
        )

    def _build_groupings(self, time_axis: TimeAxis) -> dict[str, GroupAssignment]:
        """Build the groupings that the table supports, in the order in which they are drawn."""
        observations = self.observations
        n_rows, n_cols = observations.space.shape
        cell_sizes = np.diff(observations.cell_starts)
        n_cells = len(cell_sizes)
        groupings = {}
        if n_rows > 1:
            groupings["row"] = GroupAssignment(observations.row, n_rows)
        if n_cols > 1:
            groupings["col"] = GroupAssignment(observations.col, n_cols)
        if self.seasonality:
            phases = self.seasonality.find_nearest_phase(time_axis, observations.time)
            groupings["phase"] = GroupAssignment(phases, self.seasonality.n_phases)
        if min(n_rows, n_cols) > 1 and len(observations) >= ADAPTATION.min_group_size * n_cells:
            cell_indices = np.repeat(np.arange(n_cells, dtype=np.int32), cell_sizes)
            groupings["cell"] = GroupAssignment(cell_indices, n_cells)
        knot_indices = find_nearest_knot(self.knots, observations.time)
        groupings["knot"] = GroupAssignment(knot_indices, len(self.knots))
        return groupings

    def _impute_multipliers(self, name: str, means: Array, n_default_groups: int = 0) -> Array:
        """Give the mean multiplier to each empty group, and append it for an unknown group.

        A grouping that the model lacks has `n_default_groups` groups, and multipliers of 1.
        """
        if name not in self.multiplier_model.grouping_names:
            return np.ones(n_default_groups + 1, np.float32)
        multipliers = self.multiplier_model.get_multipliers(name, means)
        group_indices = self.multiplier_model.get_group_indices(name)
        is_observed = np.bincount(group_indices, minlength=len(multipliers)) > 0
        default = multipliers[is_observed].mean()
        return round_to_bfloat16(np.append(np.where(is_observed, multipliers, default), default))


def _draw_noise_part(
    residual: Array, noise_variance: Array, likelihood_variance: Array, rng: np.random.Generator
) -> Array:
    """Draw the noise from its Gaussian conditional, where it is only a part of `residual`."""
    noise_fraction = noise_variance / (noise_variance + likelihood_variance)
    std = np.sqrt(noise_fraction * likelihood_variance)
    return noise_fraction * residual + std * rng.standard_normal(len(residual))
