"""The parameters of the default method that depend on the table's size."""

from dataclasses import dataclass

import numpy as np

from smoothrank.core.observations import Observations
from smoothrank.core.predictor import FitStage
from smoothrank.estimators.dynamic_factor.config import ADAPTATION
from smoothrank.estimators.dynamic_factor.inference import SamplingSchedule

_BYTES_PER_OBSERVATION = 300
_BYTES_PER_LABEL = 8000


@dataclass(frozen=True)
class BudgetConfig:
    """The sizes of folds, models and sampler runs. Sizes are in observations.

    Attributes
    ----------
    validation_fractions, max_fold_size
        What one fold holds out: of a small table, of any other, and at most.
    target_validation_size, max_folds, max_cross_validation_cost, cost_per_label
        Folds are added until they hold out the target, while a sweep over all of them stays within
        the cost. An observation costs 1.
    min_subsample_size, subsample_size_per_label
        A chain adapts on a subsample of a larger table.
    sequential_size
        Beyond it, tasks run one at a time, each on all cores, to save memory.
    ranks
        The maximum ranks, by the observations per label. With the three additive effects, they
        fill whole SIMD vectors.
    min_size_per_label, n_basis_functions
        The highest rank and time-varying loadings need that size. Those have this many polynomials.
    n_validation_sweeps, n_final_sweeps, n_origin_sweeps
        The sweeps that are averaged: in a new chain or an update, in a refit, and at an origin.
    full_schedule_size
        With more observations, draws vary less, and refits have fewer sweeps.
    max_stored_scalars, min_stored_draws
        The limits on the stored draws of all folds together.
    min_knots, max_irregular_knots, size_per_irregular_knot, matrix_knot_ratio
        The limits on the knots in time. With two label axes, a knot needs that many times more.
    """

    validation_fractions: tuple[float, float] = (0.2, 0.12)
    max_fold_size: int = 100_000
    target_validation_size: int = 5000
    max_folds: int = 2
    max_cross_validation_cost: int = 80_000
    cost_per_label: int = 20
    min_subsample_size: int = 200_000
    subsample_size_per_label: int = 40
    sequential_size: int = 2_000_000
    ranks: tuple[int, int, int] = (5, 13, 29)
    min_size_per_label: int = 50
    n_basis_functions: int = 3
    n_validation_sweeps: int = 10
    n_final_sweeps: int = 36
    n_origin_sweeps: int = 4
    full_schedule_size: int = 80_000
    max_stored_scalars: int = 1_500_000
    min_stored_draws: int = 8
    min_knots: int = 256
    max_irregular_knots: int = 8192
    size_per_irregular_knot: int = 10
    matrix_knot_ratio: int = 4


CONFIG = BudgetConfig()


@dataclass(frozen=True)
class ComputeBudget:
    """`BudgetConfig` applied to one table, whose `shape` is (n_rows, n_cols)."""

    n_observations: int
    shape: tuple[int, int]
    is_symmetric: bool

    @classmethod
    def from_observations(cls, observations: Observations) -> "ComputeBudget":
        space = observations.space
        return cls(len(observations), space.shape, space.is_self_adjoint)

    @property
    def observations_per_label(self) -> float:
        """The mean over both axes, whose labels coincide in a symmetric table."""
        per_label = self.n_observations / sum(self.shape)
        return 2 * per_label if self.is_symmetric else per_label

    @property
    def has_short_series(self) -> bool:
        return self.observations_per_label < CONFIG.min_size_per_label

    @property
    def required_bytes(self) -> int:
        """An estimate of the fit's peak memory."""
        return _BYTES_PER_OBSERVATION * self.n_observations + _BYTES_PER_LABEL * sum(self.shape)

    @property
    def is_small(self) -> bool:
        return self.n_observations < CONFIG.target_validation_size

    @property
    def validation_fraction(self) -> float:
        fraction = CONFIG.validation_fractions[not self.is_small]
        return min(fraction, CONFIG.max_fold_size / self.n_observations)

    @property
    def n_folds(self) -> int:
        fold_size = self.validation_fraction * self.n_observations
        n_required = int(np.ceil(CONFIG.target_validation_size / fold_size))
        sweep_cost = self.n_observations + CONFIG.cost_per_label * sum(self.shape)
        n_affordable = CONFIG.max_cross_validation_cost // sweep_cost
        return max(min(n_required, n_affordable, CONFIG.max_folds), 1)

    @property
    def subsample_size(self) -> int:
        return max(CONFIG.min_subsample_size, CONFIG.subsample_size_per_label * sum(self.shape))

    @property
    def uses_subsample(self) -> bool:
        return self.n_observations > self.subsample_size

    @property
    def is_sequential(self) -> bool:
        return self.n_observations > CONFIG.sequential_size

    @property
    def max_ranks(self) -> tuple[int, int]:
        """The ranks with time-varying and with static loadings, before any are dropped."""
        low_rank, rank, high_rank = CONFIG.ranks
        if self.observations_per_label < rank:
            rank, high_rank = low_rank, low_rank
        elif self.has_short_series:
            high_rank = rank
        if self._has_single_axis:
            return min(rank, max(self.shape) // 3 + 1), min(high_rank, max(self.shape) + 1)
        return rank, high_rank

    @property
    def n_basis_functions(self) -> int:
        """The number of polynomials in time-varying loadings; 1 if the data support only static."""
        return 1 if self.has_short_series or max(self.shape) <= 2 else CONFIG.n_basis_functions

    @property
    def screening_schedule(self) -> SamplingSchedule:
        """The schedule of a new chain."""
        n_draws = CONFIG.min_stored_draws
        return SamplingSchedule(ADAPTATION.n_sweeps, CONFIG.n_validation_sweeps, n_draws)

    def compute_max_knots(self, is_regular: bool) -> int:
        """Compute the limit on time knots, which is higher if the time grid `is_regular`."""
        size_per_knot = 1 if is_regular else CONFIG.size_per_irregular_knot
        if not self._has_single_axis:
            size_per_knot *= CONFIG.matrix_knot_ratio
        max_knots = np.inf if is_regular else CONFIG.max_irregular_knots
        return int(np.clip(self.n_observations // size_per_knot, CONFIG.min_knots, max_knots))

    def build_sampling_schedule(self, stage: FitStage, draw_size: int) -> SamplingSchedule:
        """Build the schedule of a warm-started chain, whose draws have `draw_size` scalars each."""
        if stage in ("origin", "update"):
            n_sweeps = CONFIG.n_origin_sweeps if stage == "origin" else CONFIG.n_validation_sweeps
            return SamplingSchedule(2, n_sweeps, n_sweeps)
        # The chains of all folds are averaged, so with more folds each is shorter.
        factor = min(np.sqrt(CONFIG.full_schedule_size / self.n_observations), 1)
        n_sweeps = max(
            int(factor * CONFIG.n_final_sweeps / self.n_folds), CONFIG.n_validation_sweeps
        )
        if stage == "confirmation":
            n_burn_in_sweeps = n_sweeps if self.uses_subsample else 2
            n_sweeps = min(n_sweeps // 2, CONFIG.n_validation_sweeps)
            return SamplingSchedule(
                n_burn_in_sweeps, n_sweeps, n_sweeps, has_new_labels=self.uses_subsample
            )
        n_affordable = max(CONFIG.max_stored_scalars, self.n_observations) // draw_size
        n_draws = min(max(n_affordable // self.n_folds, CONFIG.min_stored_draws), n_sweeps // 2)
        return SamplingSchedule(
            CONFIG.n_origin_sweeps, n_sweeps, max(n_draws, CONFIG.min_stored_draws)
        )

    @property
    def _has_single_axis(self) -> bool:
        return min(self.shape) == 1
