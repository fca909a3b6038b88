"""A variance on each series' own scale, for predictors that give only a mean."""

from dataclasses import dataclass

import numpy as np

from smoothrank.core.label_scaler import LabelScaler
from smoothrank.core.observations import Observations
from smoothrank.core.predictor import PredictiveMoments
from smoothrank.core.query_points import QueryPoints
from smoothrank.utils.arrays import Array


@dataclass(frozen=True)
class CellVariogram:
    """A bounded linear variogram in time for each cell.

    Attributes
    ----------
    observed_points
        The training observations, with zeros for values.
    scaler
        Gives the unit of each cell's variances.
    step_variances, sills : (n_cells + 1,)
        Half the mean squared difference of a cell's successive values, and the variance of its
        values. The last entry is for a cell without observations.
    time_step
        The typical time between a cell's successive observations.
    """

    observed_points: Observations
    scaler: LabelScaler
    step_variances: Array
    sills: Array
    time_step: float

    @classmethod
    def from_observations(cls, observations: Observations) -> "CellVariogram":
        """Estimate the variances, each with one pseudo-observation of the median cell's."""
        scaler = LabelScaler.from_observations(observations)
        values = scaler.standardize_values(observations)
        cells = observations.compute_cell_indices()
        counts = np.diff(observations.cell_starts)
        has_predecessor = ~observations.mask_cell_starts()
        differences = np.diff(values, prepend=0) * has_predecessor
        deviations = values - (np.bincount(cells, values) / counts)[cells]

        def shrink_variances(squares: Array) -> Array:
            sums = np.bincount(cells, squares)
            variances = (sums / np.maximum(counts - 1, 1))[sums > 0]
            prior = np.median(variances) if len(variances) else float(values.any())
            return np.append((sums + prior) / counts, max(prior, float(values.any()))).astype(
                np.float32
            )

        intervals = np.diff(observations.time, prepend=0)[has_predecessor]
        return cls(
            observations.with_values(np.zeros(len(observations))),
            scaler,
            step_variances=shrink_variances(differences**2 / 2),
            sills=shrink_variances(deviations**2),
            time_step=float(intervals.mean()) if intervals.any() else 1.0,
        )

    def add_variances(self, mean: Array, points: QueryPoints) -> PredictiveMoments:
        """Return `mean` with variances that grow with the time to the cell's nearest values."""
        observed = self.observed_points
        cells = observed.find_cell_indices(points.row, points.col)
        previous_time, next_time, _ = observed.find_neighbor_times(points)
        # As in a Brownian bridge, values on both sides halve the variance.
        inverse_distances = 1 / (
            np.array([points.time - previous_time, next_time - points.time]) + 1e-12
        )
        distance = 1 / np.maximum(inverse_distances.sum(axis=0), 1)
        step_variance = self.step_variances[cells]
        # Within one step, the variance is that of a difference: twice the step variance.
        excess = step_variance * np.maximum(distance / self.time_step - 1, 0)
        growth = np.minimum(excess, self.sills[cells] * (1 + distance))
        _, scale = self.scaler.get_center_and_scale(points.row, points.col)
        noise_variance = scale**2 * step_variance
        return PredictiveMoments(mean, noise_variance + scale**2 * growth, noise_variance)
