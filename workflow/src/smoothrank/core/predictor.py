"""The interface of every fitted function, with the types of its queries and predictions."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from smoothrank.core.observations import Observations
from smoothrank.core.query_points import QueryPoints
from smoothrank.core.remapping import IndexRemapping
from smoothrank.core.space import MatrixSpace
from smoothrank.utils.arrays import Array

# The purpose of a warm start, which sets the length of a sampler's run:
# "origin": validation on a subset, such as the observations before a forecast origin;
# "confirmation": validation on a fold, after earlier origins or a subsample;
# "final": the fit to all observations that the model keeps;
# "update": the addition of a few new observations to a final fit.
FitStage = Literal["confirmation", "origin", "final", "update"]


@dataclass(frozen=True)
class PredictiveMoments:
    """The predictive distribution's moments, each of shape (n_queries,).

    `signal_variance` is the variance of A(t), and `noise_variance` that of a new observation given
    A(t). Both are None for a predictor that gives only a mean.
    """

    mean: Array
    signal_variance: Array | None = None
    noise_variance: Array | None = None

    @classmethod
    def from_batches(cls, batches: Sequence["PredictiveMoments"]) -> "PredictiveMoments":
        """Concatenate batches, of which all or none have variances."""
        arrays_by_moment = zip(*(batch.to_arrays() for batch in batches), strict=True)
        return cls(*map(np.concatenate, arrays_by_moment))

    @property
    def total_variance(self) -> Array | None:
        """The variance of a new observation."""
        if self.signal_variance is None or self.noise_variance is None:
            return None
        return self.signal_variance + self.noise_variance

    def to_arrays(self) -> list[Array]:
        """Return the mean, followed by the two variances if there are any."""
        arrays = (self.mean, self.signal_variance, self.noise_variance)
        return [array for array in arrays if array is not None]

    def take(self, indices: Array | slice) -> "PredictiveMoments":
        """Select queries by indices, a mask or a slice."""
        return PredictiveMoments(*(array[indices] for array in self.to_arrays()))


@dataclass(frozen=True)
class Certificate:
    """The relative duality gap of each convex problem behind a fit, and the requested tolerance."""

    duality_gaps: Array
    tolerance: float

    @property
    def is_certified(self) -> bool:
        return bool(np.all(self.duality_gaps <= self.tolerance))


@dataclass(frozen=True)
class FactorSummary:
    """The structure that a factor model has inferred.

    `rank` counts the statistically significant factors, without the additive effects.
    `active_fraction` is the fraction of all components that those two account for.
    """

    likelihood_label: str
    rank: int
    seasonality_names: tuple[str, ...]
    active_fraction: float


@dataclass(frozen=True)
class Predictor(ABC):
    """An estimate of A(t) for normalized times in [0, 1] and, if `can_forecast`, for later ones.

    A subclass must implement `predict_mean`. The other methods have defaults that suit a point
    estimate without variances, samples or state.
    """

    can_forecast: ClassVar[bool] = False
    # Whether `draw_samples` returns samples.
    can_draw_samples: ClassVar[bool] = False
    # Whether its variances are comparable with those of others that have this flag.
    has_posterior_variance: ClassVar[bool] = False
    # Whether `warm_start` succeeds on any subset of the training observations.
    can_fit_subsets: ClassVar[bool] = True

    space: MatrixSpace

    @abstractmethod
    def predict_mean(self, time: Array, row: Array, col: Array) -> Array:
        """Compute ⟨A(time), X(row, col)⟩ for each query, without forming a matrix."""

    def predict(self, points: QueryPoints) -> PredictiveMoments:
        """Compute the predictive mean at `points`, with variances if the method has any."""
        return PredictiveMoments(self.predict_mean(*points))

    def predict_matrix(self, time: float) -> Array:
        """Compute A(time) as a dense matrix."""
        row, col = np.indices(self.space.shape, np.int32).reshape(2, -1)
        values = self.predict_mean(np.full(len(row), float(time)), row, col)
        if self.space.is_complex:
            coordinates = values * self.space.get_basis_scale(row, col)
            return self.space.scatter_coordinates(coordinates, row, col)
        return values.reshape(self.space.shape)

    def draw_samples(
        self, points: QueryPoints, n_samples: int, rng: np.random.Generator
    ) -> Array | None:
        """Draw from A's joint posterior, as (n_samples, n_queries); None without a posterior."""
        return None

    def has_support(self, time: Array, index: Array, axis: int) -> Array:
        """Mask the rows (axis 0) or columns (axis 1) that can be predicted at `time`.

        The `index` of an unknown label is −1.
        """
        return index >= 0

    def has_cell_state(self, points: QueryPoints) -> Array:
        """Mask the points whose cell can be predicted, given that both labels have support."""
        return np.ones(len(points.time), bool)

    def can_warm_start(self, observations: Observations) -> bool:
        """Whether `warm_start` suits `observations`, which extend the training observations."""
        return True

    def remap_indices(self, remapping: IndexRemapping, observations: Observations) -> "Predictor":
        """Convert the state that `warm_start` reads to the times and labels of `observations`.

        The result is valid only for a call of `warm_start`.
        """
        return self

    def warm_start(
        self, observations: Observations, stage: FitStage, rng: np.random.Generator
    ) -> "Predictor":
        """Fit the same method to other observations of the same table, from this fit's state.

        Raises
        ------
        NotImplementedError
            For the paper's methods, which are always tuned and fitted from scratch.
        """
        raise NotImplementedError(f"{type(self).__name__} has no warm start.")

    def denoise_observed_entries(
        self, observations: Observations, denoiser: "Predictor"
    ) -> "Predictor":
        """Replace any stored copies of the `observations` by the predictions of `denoiser`."""
        return self

    @property
    def factor_summary(self) -> FactorSummary | None:
        """None unless this is a factor model."""
        return None

    @property
    def certificates(self) -> tuple[Certificate, ...]:
        """Empty for a fit that solves no convex problem iteratively."""
        return ()

    @property
    def is_certified(self) -> bool:
        return all(certificate.is_certified for certificate in self.certificates)


# Returns a predictor's validation RMSE, which is all that a search may learn of the validation set.
ScoreFunction = Callable[[Predictor], float]
