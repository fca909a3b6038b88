"""The predictor that a model holds: a weighted mean of other predictors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from smoothrank.core.predictor import Certificate, FactorSummary, PredictiveMoments, Predictor
from smoothrank.core.query_points import QueryPoints
from smoothrank.core.variogram import CellVariogram
from smoothrank.ensemble.cell_scores import CellScores
from smoothrank.ensemble.combination import combine_members
from smoothrank.model_selection.regimes import FORECAST_REGIME, N_REGIMES, RegimeGate
from smoothrank.preprocessing.regression.effects import RegressionEffects
from smoothrank.preprocessing.value_bounds import ValueBounds, clip_to_bounds
from smoothrank.preprocessing.variable_types import VariableTypes
from smoothrank.utils.arrays import Array
from smoothrank.utils.parallel import map_parallel

_MATRIX_BATCH_SIZE = 2**17
_MIN_SAMPLES_PER_MEMBER = 4
# Members that can draw samples have at least this weight in doing so.
_MIN_SAMPLING_WEIGHT = 1e-9


@dataclass(frozen=True)
class WeightedEnsemble(Predictor):
    """A stacked ensemble, with one set of weights per regime.

    Attributes
    ----------
    members
        The fitted predictors.
    weights : (N_REGIMES, n_members)
        Each row sums to 1. Without a `regime_gate`, the first row applies to all queries.
    fallback
        Replaces a member's mean at the queries that the member does not support.
    value_bounds, zero_diagonal
        Constraints on the predictions.
    forecast_bounds
        Replace `value_bounds` after the last observation, unless None.
    variogram
        Gives variances to the members that have none.
    default_member_index
        The member that takes another's weight in a cell which that has no state for.
    cell_scores
        Adjust the forecast weights in each cell.
    variable_types
        The constraints of each label, if those differ.
    effects
        Those of covariates and calendar events, which the members and the fallback lack.
    """

    can_forecast: ClassVar[bool] = True

    members: tuple[Predictor, ...]
    weights: Array
    fallback: Predictor
    value_bounds: ValueBounds = (None, None)
    regime_gate: RegimeGate | None = None
    zero_diagonal: bool = False
    forecast_bounds: ValueBounds | None = None
    variogram: CellVariogram | None = None
    default_member_index: int | None = None
    cell_scores: CellScores | None = None
    variable_types: VariableTypes | None = None
    effects: RegressionEffects | None = None

    @classmethod
    def from_predictor(
        cls, predictor: Predictor, fallback: Predictor, variogram: CellVariogram | None = None
    ) -> "WeightedEnsemble":
        """Wrap one predictor, so that it can be evaluated at any query."""
        return cls(
            predictor.space, (predictor,), np.ones((N_REGIMES, 1)), fallback, variogram=variogram
        )

    def predict_mean(self, time: Array, row: Array, col: Array) -> Array:
        return self.predict_point_means(QueryPoints(time, row, col))

    def predict_point_means(self, points: QueryPoints) -> Array:
        """Compute the means alone, with any covariates that `points` carry."""
        return self._predict_moments(points, with_variance=False).mean

    def predict(self, points: QueryPoints) -> PredictiveMoments:
        return self._predict_moments(points, with_variance=True)

    def predict_matrix(self, time: float) -> Array:
        if len(self.members) > 1 or self.members[0].can_forecast or self.variogram or self.effects:
            return self._predict_matrix_in_batches(time)
        (member,) = self.members
        time = min(time, 1.0)
        matrix = member.predict_matrix(time)
        row_mask, col_mask = (
            member.has_support(np.full(size, time), np.arange(size), axis)
            for axis, size in enumerate(self.space.shape)
        )
        if not (row_mask.all() and col_mask.all()):
            matrix = np.where(
                np.outer(row_mask, col_mask), matrix, self.fallback.predict_matrix(time)
            )
        row, col = np.indices(self.space.shape, sparse=True)
        return self.apply_constraints(matrix, QueryPoints(np.array(time), row, col))

    def draw_samples(
        self, points: QueryPoints, n_samples: int, rng: np.random.Generator
    ) -> Array | None:
        """Draw about `n_samples` samples, from each member in proportion to its mean weight.

        Each member's samples are centered and scaled so that variances average as in `predict`.
        """
        weights = self._compute_member_weights(points) + _MIN_SAMPLING_WEIGHT
        sample_fractions = weights.mean(axis=1) * [
            member.can_draw_samples for member in self.members
        ]
        sample_fractions /= sample_fractions.sum() or 1
        deviations = []
        sampled_weight = np.zeros(len(points.time))
        for member, weight, fraction in zip(self.members, weights, sample_fractions, strict=True):
            if not fraction:
                continue
            is_unsupported, member_points = _mask_unsupported_queries(member, points)
            n_member_samples = max(round(n_samples * fraction), _MIN_SAMPLES_PER_MEMBER)
            samples = member.draw_samples(member_points, n_member_samples, rng)
            assert samples is not None
            scale = np.sqrt(weight * ~is_unsupported / (n_member_samples - 1))
            deviations.append(scale * (samples - samples.mean(axis=0)))
            sampled_weight += weight * ~is_unsupported
        if not sampled_weight.any():
            return None
        all_deviations = np.vstack(deviations)
        scale = np.sqrt(len(all_deviations) / (sampled_weight + 1e-300))
        if self.effects:
            scale *= self.effects.compute_transform(points)[0]
        return self.predict_point_means(points) + all_deviations * scale

    def has_support(self, time: Array, index: Array, axis: int) -> Array:
        time = np.minimum(time, 1)
        return np.logical_and.reduce(
            [member.has_support(time, index, axis) for member in self.members]
        )

    @property
    def certificates(self) -> tuple[Certificate, ...]:
        return tuple(certificate for member in self.members for certificate in member.certificates)

    def list_factor_summaries(self) -> list[FactorSummary]:
        """List the summaries of the factor models among the members, by decreasing weight."""
        order = np.argsort(-self.weights.sum(axis=0), kind="stable")
        return [summary for index in order if (summary := self.members[index].factor_summary)]

    def apply_constraints(self, values: Array, points: QueryPoints) -> Array:
        """Clip `values` to the bounds, and set the diagonal to zero if `zero_diagonal`."""
        time, row, col = points
        clipped = clip_to_bounds(values, self.value_bounds)
        if self.forecast_bounds not in (None, self.value_bounds):
            last_time = self.regime_gate.last_time if self.regime_gate else 1
            forecasts = clip_to_bounds(values, self.get_widest_bounds())
            clipped = np.where(time > last_time, forecasts, clipped)
        if self.variable_types:
            clipped = self.variable_types.clip_values(clipped, points)
        return np.where((row == col) & (row >= 0), 0.0, clipped) if self.zero_diagonal else clipped

    def get_widest_bounds(self) -> ValueBounds:
        """Return the bounds of forecasts, which hold for every prediction."""
        return self.forecast_bounds or self.value_bounds

    def predict_members(
        self, points: QueryPoints, indices: Sequence[int]
    ) -> list[PredictiveMoments]:
        """Predict with each of the members at `indices` on its own."""
        return [
            self._add_effects(self._predict_member(self.members[index], points, True), points)
            for index in indices
        ]

    def predict_forecasters(self, points: QueryPoints) -> list[PredictiveMoments]:
        """Predict with every member. One without forecast weight repeats the first with any."""
        indices = np.flatnonzero(self.weights[FORECAST_REGIME]).tolist()
        by_index = dict(zip(indices, self.predict_members(points, indices), strict=True))
        return [by_index.get(index, by_index[indices[0]]) for index in range(len(self.members))]

    def _add_effects(self, moments: PredictiveMoments, points: QueryPoints) -> PredictiveMoments:
        return self.effects.apply_to_moments(moments, points) if self.effects else moments

    def _compute_member_weights(self, points: QueryPoints) -> Array:
        """Return weights of shape (n_members, n_queries), or (n_members, 1) if constant."""
        weights = self.weights[:1].T
        if self.regime_gate:
            regime_weights = self.regime_gate.compute_regime_weights(points)
            forecast_weights = self.weights[FORECAST_REGIME, :, None]
            if self.cell_scores and regime_weights[FORECAST_REGIME].any():
                forecast_weights = self.cell_scores.adjust_weights(
                    forecast_weights, self.space, points
                )
            weights = self.weights[:FORECAST_REGIME].T @ regime_weights[:FORECAST_REGIME]
            weights += forecast_weights * regime_weights[FORECAST_REGIME]
        if self.default_member_index is not None:
            has_state = np.array([member.has_cell_state(points) for member in self.members])
            released_weight = np.sum(weights * ~has_state, axis=0)
            weights = weights * has_state
            weights[self.default_member_index] += released_weight
        return weights

    def _predict_moments(self, points: QueryPoints, with_variance: bool) -> PredictiveMoments:
        row, col = self.space.to_canonical_indices(points.row, points.col)
        points = replace(points, row=row, col=col)
        moments = self._add_effects(self._combine_members(points, with_variance), points)
        mean = moments.mean
        if self.variable_types:
            mean = self.variable_types.wrap_angles(mean, points)
        return replace(moments, mean=self.apply_constraints(mean, points))

    def _combine_members(self, points: QueryPoints, with_variance: bool) -> PredictiveMoments:
        weights = self._compute_member_weights(points)
        active_indices = np.flatnonzero(weights.any(axis=1)).tolist() if len(points.time) else [0]
        members = [self.members[index] for index in active_indices]
        is_posterior = np.array([member.has_posterior_variance for member in members])
        needs_variance = with_variance or bool(is_posterior.sum() > 1)
        predictions = [self._predict_member(member, points, needs_variance) for member in members]
        moments = combine_members(predictions, weights[active_indices], is_posterior)
        return moments if with_variance else PredictiveMoments(moments.mean)

    def _predict_member(
        self, member: Predictor, points: QueryPoints, with_variance: bool
    ) -> PredictiveMoments:
        is_unsupported, member_points = _mask_unsupported_queries(member, points)
        if with_variance:
            moments = member.predict(member_points)
        else:
            moments = PredictiveMoments(member.predict_mean(*member_points))
        if with_variance and self.variogram and moments.signal_variance is None:
            moments = self.variogram.add_variances(moments.mean, points)
        if is_unsupported.any():
            unsupported = time, row, col = points.take(is_unsupported)
            fallback = PredictiveMoments(self.fallback.predict_mean(np.minimum(time, 1), row, col))
            if self.variogram:
                fallback = self.variogram.add_variances(fallback.mean, unsupported)
            for array, replacement in zip(moments.to_arrays(), fallback.to_arrays(), strict=False):
                array[is_unsupported] = replacement
        return moments

    def _predict_matrix_in_batches(self, time: float) -> Array:
        entries = np.empty(self.space.size)

        def fill_batch(start: int) -> None:
            stop = min(start + _MATRIX_BATCH_SIZE, len(entries))
            row, col = np.divmod(np.arange(start, stop), self.space.n_cols)
            entries[start:stop] = self.predict_mean(
                np.full(len(row), time), row.astype(np.int32), col.astype(np.int32)
            )

        map_parallel(fill_batch, range(0, len(entries), _MATRIX_BATCH_SIZE))
        return entries.reshape(self.space.shape)


def _mask_unsupported_queries(member: Predictor, points: QueryPoints) -> tuple[Array, QueryPoints]:
    """Return the mask of unsupported queries, and `points` with those moved to cell (0, 0)."""
    time = points.time if member.can_forecast else np.minimum(points.time, 1)
    is_unsupported = ~(
        member.has_support(time, points.row, 0)
        & member.has_support(time, points.col, 1)
        & member.has_cell_state(points)
    )
    if not is_unsupported.any():
        return is_unsupported, QueryPoints(time, points.row, points.col)
    row, col = (np.where(is_unsupported, 0, index) for index in (points.row, points.col))
    return is_unsupported, QueryPoints(time, row, col)
