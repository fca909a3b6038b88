"""The interface of a fitted calibrator, and its inputs."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from smoothrank.calibration.error_correlation import GapCorrelations
from smoothrank.core.predictor import PredictiveMoments
from smoothrank.core.query_points import QueryPoints
from smoothrank.model_selection.missingness import GapDescriptor
from smoothrank.utils.arrays import Array


class Extrapolation(NamedTuple):
    """How queries differ from the validation observations, which widens their intervals.

    Attributes
    ----------
    is_unknown_label : (n_queries,)
        Whether the row or column label is new.
    distance : (n_queries,)
        The normalized time from a low-confidence query to the data; zero for other queries.
    out_of_range_distance : (n_queries,)
        The normalized time from a query to the time that it is evaluated at.
    """

    is_unknown_label: Array
    distance: Array
    out_of_range_distance: Array

    @classmethod
    def create_zero(cls, n_queries: int) -> "Extrapolation":
        """Describe queries that are like the validation observations."""
        return cls(np.zeros(n_queries, bool), np.zeros(n_queries), np.zeros(n_queries))


@dataclass(frozen=True)
class CalibrationFeatures:
    """All that a query's predictive distribution depends on.

    `sparsity_features` is (n_features, n_queries). `families` has the codes of `distributions`.
    """

    points: QueryPoints
    moments: PredictiveMoments
    gap_descriptor: GapDescriptor
    sparsity_features: Array
    families: Array
    extrapolation: Extrapolation

    def take(self, indices: Array) -> "CalibrationFeatures":
        """Select queries by indices or a mask."""
        return CalibrationFeatures(
            self.points.take(indices),
            self.moments.take(indices),
            self.gap_descriptor.take(indices),
            self.sparsity_features[:, indices],
            self.families[indices],
            Extrapolation(*(array[indices] for array in self.extrapolation)),
        )


class Calibrator(Protocol):
    """Maps predictive moments to distributions, as learned from out-of-fold errors."""

    @property
    def standardized_rmse(self) -> float:
        """The root mean square of the errors in gaps, divided by `predict_std`."""

    @property
    def forecast_correlations(self) -> Array | None:
        """The variance components of standardized forecast errors; see `error_correlation`."""

    @property
    def gap_correlations(self) -> GapCorrelations | None:
        """The correlations of standardized errors in gaps; None for an earlier file."""

    def predict_quantiles(self, features: CalibrationFeatures, levels: Array) -> Array:
        """Compute a new observation's quantiles (n_levels, n_queries), monotone in the level.

        `levels` is (n_levels,), or (n_levels, n_queries) if each query has its own.
        """

    def predict_interval(self, features: CalibrationFeatures, level: float) -> tuple[Array, Array]:
        """Compute the central prediction interval with coverage `level`. It contains the mean."""

    def predict_std(self, features: CalibrationFeatures, level: float | None = None) -> Array:
        """Compute the errors' scale; with `level`, as the std of a Gaussian with that interval."""

    def compute_band(
        self, features: CalibrationFeatures, std: Array, level: float
    ) -> tuple[Array, Array]:
        """Compute a confidence interval for the mean from its standard error `std`."""
