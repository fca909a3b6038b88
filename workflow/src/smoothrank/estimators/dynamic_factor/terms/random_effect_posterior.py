"""A fitted random effect, which predicts by Kalman smoothing of stored pseudo-observations."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from smoothrank.core.axis_metadata import AxisMetadata
from smoothrank.core.query_points import QueryPoints
from smoothrank.estimators.dynamic_factor.state_space import kalman
from smoothrank.estimators.dynamic_factor.terms.base import TermMoments
from smoothrank.estimators.dynamic_factor.terms.grouping import Grouping
from smoothrank.utils.arrays import Array, compile_in_place_kernel
from smoothrank.utils.indexing import find_sorted_keys


class _WeightedQueries(NamedTuple):
    """Query indices[i] receives weights[i] times the value of node nodes[i] of `problem`."""

    indices: Array
    weights: Array
    nodes: Array
    problem: kalman.LatentSeries


@dataclass(frozen=True)
class RandomEffectPosterior:
    """A `TermPosterior`: the Gaussian process posterior given the other terms' means.

    Attributes
    ----------
    grouping
        Maps points to series and coordinates.
    hyperparameters
        The posterior means of the log variances and log lengthscales.
    series_ids, series_starts
        Series s has the id series_ids[s], and the nodes series_starts[s]:series_starts[s + 1].
    node_coordinates, pseudo_observations, precision : (n_nodes,)
        Each node's coordinate, its mean partial residual, and the precision of that mean.
    variance_multipliers : (n_series,)
        The factor on each series' prior variance.
    row_multipliers, col_multipliers
        Their product is that factor for an unobserved series. The last is for an unknown label.
    """

    grouping: Grouping
    hyperparameters: Array
    series_ids: Array
    series_starts: Array
    node_coordinates: Array
    pseudo_observations: Array
    precision: Array
    variance_multipliers: Array
    row_multipliers: Array
    col_multipliers: Array

    def compute_moments(
        self, axis_metadata: AxisMetadata, points: QueryPoints, with_variance: bool = True
    ) -> TermMoments:
        mean, variance = np.zeros((2, len(points.time)))
        for indices, weights, nodes, problem in self._generate_queries(axis_metadata, points):
            node_means, node_variances = kalman.compute_posterior_moments(
                problem, self.hyperparameters, with_variance
            )
            mean[indices] += weights * node_means[nodes]
            if with_variance:
                variance[indices] += weights * node_variances[nodes]
        return TermMoments(mean, variance)

    def draw_samples(
        self,
        axis_metadata: AxisMetadata,
        points: QueryPoints,
        n_samples: int,
        rng: np.random.Generator,
    ) -> Array:
        samples = np.zeros((n_samples, len(points.time)))
        for indices, weights, nodes, problem in self._generate_queries(axis_metadata, points):
            # Without over-relaxation, the previous draw may be any finite array.
            previous_draw = problem.targets
            output = kalman.filter_series(problem, self.hyperparameters)
            for sample in samples:
                draw = kalman.draw_from_posterior(problem, output, previous_draw, 0.0, rng)
                sample[indices] += weights * draw[nodes]
        return samples

    def _generate_queries(
        self, axis_metadata: AxisMetadata, points: QueryPoints
    ) -> Iterator[_WeightedQueries]:
        """Yield the smoothing problems. A seasonal effect interpolates between two phases."""
        group_ids = self.grouping.compute_group_ids(axis_metadata, points.row, points.col)
        weighted_phases: list[tuple[Array | None, Array]] = [(None, np.ones(len(points.time)))]
        if seasonality := self.grouping.seasonality:
            before, after, fraction = seasonality.find_adjacent_phases(
                axis_metadata.time_axis, points.time
            )
            weighted_phases = [(before, 1 - fraction), (after, fraction)]
        for phases, weights in weighted_phases:
            indices = np.flatnonzero((group_ids >= 0) & (weights > 0))
            if not len(indices):
                continue
            selected = points.take(indices)
            series_ids, coordinates = self.grouping.compute_series_coordinates(
                group_ids[indices], selected.time, None if phases is None else phases[indices]
            )
            problem, nodes = self._build_problem(selected, series_ids, coordinates)
            yield _WeightedQueries(indices, weights[indices], nodes, problem)

    def _build_problem(
        self, points: QueryPoints, series_ids: Array, coordinates: Array
    ) -> tuple[kalman.LatentSeries, Array]:
        """Insert a node of precision 0 for each point into its series, and return those nodes."""
        order = np.lexsort((coordinates, series_ids))
        query_starts = np.flatnonzero(np.diff(series_ids[order], prepend=-1))
        first_queries = order[query_starts]
        series, is_observed = find_sorted_keys(self.series_ids, series_ids[first_queries])
        label_multipliers = (
            self.row_multipliers[points.row[first_queries]]
            * self.col_multipliers[points.col[first_queries]]
        )
        multipliers = np.where(is_observed, self.variance_multipliers[series], label_multipliers)
        node_starts = self.series_starts[series]
        node_stops = self.series_starts[series + is_observed]
        n_merged = len(order) + np.sum(node_stops - node_starts)
        spacings = np.empty(n_merged, np.float32)
        targets, precision = np.zeros((2, n_merged))
        query_nodes = np.empty(len(order), np.int64)
        _merge_queries_into_nodes(
            self.node_coordinates,
            self.pseudo_observations,
            self.precision,
            node_starts,
            node_stops,
            coordinates,
            order,
            np.append(query_starts, len(order)),
            (spacings, targets, precision, query_nodes),
        )
        problem = kalman.LatentSeries(
            *kalman.index_spacings(spacings), multipliers.astype(np.float64), targets, precision
        )
        return problem, query_nodes


@compile_in_place_kernel
def _merge_queries_into_nodes(
    node_coordinates: Array,
    node_targets: Array,
    node_precision: Array,
    node_starts: Array,
    node_stops: Array,
    query_coordinates: Array,
    query_order: Array,
    query_starts: Array,
    outputs: tuple[Array, Array, Array, Array],
) -> None:
    """Merge each queried series' nodes and queries by increasing coordinate.

    Series s has the nodes node_starts[s]:node_stops[s], and the sorted queries
    query_order[query_starts[s]:query_starts[s + 1]].

    `outputs` receives the merged nodes' spacings, targets and precision, which start at 0, and each
    query's index among those nodes.
    """
    spacings, targets, precision, query_nodes = outputs
    index = 0
    for series in range(len(node_starts)):
        node, node_stop = node_starts[series], node_stops[series]
        query, query_stop = query_starts[series], query_starts[series + 1]
        previous = -np.inf
        while node < node_stop or query < query_stop:
            next_query = query_coordinates[query_order[query]] if query < query_stop else np.inf
            if node < node_stop and node_coordinates[node] <= next_query:
                coordinate = node_coordinates[node]
                targets[index] = node_targets[node]
                precision[index] = node_precision[node]
                node += 1
            else:
                coordinate = next_query
                query_nodes[query_order[query]] = index
                query += 1
            if previous > -np.inf:
                spacings[index] = min(coordinate - previous, 1e30)
            else:
                spacings[index] = np.inf
            previous = coordinate
            index += 1
