"""Hierarchical multipliers on a variance, one for each row, column, cell or other group.

Within a grouping, each multiplier's reciprocal has the prior χ²(ν) / ν. The degrees of freedom ν
are sampled too, so the multipliers shrink toward 1 as far as the groups are alike.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from smoothrank.estimators.dynamic_factor.config import PRIOR
from smoothrank.utils.arrays import Array, compile_in_place_kernel

_DEGREES_OF_FREEDOM_GRID = 2.0 ** np.arange(1, PRIOR.n_degrees_of_freedom + 1)
# The groupings whose multipliers a warm start keeps. Cells and knots are renumbered by new data.
_PERSISTENT_GROUPINGS = ("row", "col", "phase")


class GroupAssignment(NamedTuple):
    """The group of each item, as `indices` in range(`n_groups`)."""

    indices: Array
    n_groups: int


class VarianceMultipliers:
    """Several named groupings of some items. An item's variance has one multiplier from each.

    Attributes
    ----------
    grouping_names
        Model files store these in the keys of `get_state`.
    group_indices : (n_groupings, n_items)
        Each item's group in each grouping.
    grouping_starts : (n_groupings + 1,)
        Grouping g has the multipliers values[grouping_starts[g]:grouping_starts[g + 1]].
    values
        The current draw of all multipliers.
    """

    def __init__(self, groupings: dict[str, GroupAssignment], n_items: int) -> None:
        self.grouping_names = list(groupings)
        self.group_indices = np.empty((len(groupings), n_items), np.uint32)
        for index, assignment in enumerate(groupings.values()):
            self.group_indices[index] = assignment.indices
        group_counts = [assignment.n_groups for assignment in groupings.values()]
        self.grouping_starts = np.cumsum([0, *group_counts])
        self.values = np.ones(self.grouping_starts[-1])

    def get_group_indices(self, name: str) -> Array:
        """Return a view of each item's group in the grouping `name`."""
        return self.group_indices[self.grouping_names.index(name)]

    def get_multipliers(self, name: str, values: Array | None = None) -> Array:
        """Return a view of one grouping's part of `values`, by default of the current draw."""
        if values is None:
            values = self.values
        index = self.grouping_names.index(name)
        return values[self.grouping_starts[index] : self.grouping_starts[index + 1]]

    def combine_multipliers(self, values: Array | None = None) -> Array:
        """Compute each item's product of multipliers in `values`, by default the current draw."""
        if values is None:
            values = self.values
        products = np.ones(self.group_indices.shape[1])
        for name, groups in zip(self.grouping_names, self.group_indices, strict=True):
            _multiply_by_group(products, groups, self.get_multipliers(name, values))
        return products

    def update_multipliers(self, squares: Array, counts: Array, rng: np.random.Generator) -> float:
        """Draw each grouping in turn, and return the factor to apply to the base variance.

        Item j has counts[j] Gaussian values, and squares[j] is their sum of squares over their
        current variance. `squares` is overwritten.
        """
        base_variance_factor = 1.0
        for index, groups in enumerate(self.group_indices):
            multipliers = self.get_multipliers(self.grouping_names[index])
            group_squares, group_counts = np.zeros((2, len(multipliers)))
            _sum_by_group(squares, counts, groups, group_squares, group_counts)
            draw, _, common_factor = draw_variance_multipliers(
                group_squares * multipliers, group_counts, rng
            )
            # Standardize `squares` by the new draw, for the next grouping.
            _multiply_by_group(squares, groups, multipliers / (common_factor * draw))
            multipliers[:] = draw
            base_variance_factor *= common_factor
        return base_variance_factor

    def get_state(self) -> dict[str, Array]:
        """Return copies of what a warm start on the same table can reuse."""
        return {
            name: self.get_multipliers(name).copy()
            for name in self.grouping_names
            if name in _PERSISTENT_GROUPINGS
        }

    def restore_state(self, state: dict[str, Array]) -> None:
        """Load a result of `get_state`. What it lacks keeps its initial value."""
        for name in self.grouping_names:
            if name in state:
                self.get_multipliers(name)[: len(state[name])] = state[name]


def draw_variance_multipliers(
    squares: Array, counts: Array, rng: np.random.Generator
) -> tuple[Array, float, float]:
    """Draw one grouping's degrees of freedom, and then its multipliers.

    Parameters
    ----------
    squares, counts : (n_groups,)
        Each group's sum of squared Gaussian values, and their number.

    Returns
    -------
    multipliers : (n_groups,)
        1 for an empty group.
    degrees_of_freedom
        The prior's ν.
    common_factor
        Divided out of `multipliers`. It belongs to the variance that they multiply.
    """
    multipliers = np.ones(len(counts))
    nonempty = (counts > 0).nonzero()[0]
    if not len(nonempty):
        return multipliers, np.inf, 1.0
    squares, counts = squares[nonempty], counts[nonempty]
    degrees_of_freedom = _draw_degrees_of_freedom(squares, counts, rng)
    precision = 2 * rng.standard_gamma((counts + degrees_of_freedom) / 2)
    precision /= squares + degrees_of_freedom
    chi_square = rng.chisquare(len(counts) * degrees_of_freedom)
    common_factor = chi_square / (degrees_of_freedom * precision.sum())
    draws = 1 / (precision * common_factor)
    multipliers[nonempty] = draws.clip(1 / PRIOR.max_multiplier, PRIOR.max_multiplier)
    return multipliers, degrees_of_freedom, common_factor


def _draw_degrees_of_freedom(squares: Array, counts: Array, rng: np.random.Generator) -> float:
    """Draw from the grid by the Gumbel-max trick, with the multipliers integrated out."""
    sample = slice(None, None, len(counts) // PRIOR.max_sampled_groups + 1)
    prior_shapes = _DEGREES_OF_FREEDOM_GRID[:, None] / 2
    shapes = prior_shapes + counts[sample] / 2
    log_densities = gammaln(shapes) - shapes * np.log(prior_shapes + squares[sample] / 2)
    log_densities += prior_shapes * np.log(prior_shapes) - gammaln(prior_shapes)
    scores = log_densities.sum(axis=1) + rng.gumbel(size=len(prior_shapes))
    return float(_DEGREES_OF_FREEDOM_GRID[scores.argmax()])


@compile_in_place_kernel
def _sum_by_group(
    squares: Array, counts: Array, groups: Array, group_squares: Array, group_counts: Array
) -> None:
    for j in range(len(groups)):
        group = groups[j]
        group_squares[group] += squares[j]
        group_counts[group] += counts[j]


@compile_in_place_kernel
def _multiply_by_group(items: Array, groups: Array, factors: Array) -> None:
    for j in range(len(groups)):
        items[j] *= factors[groups[j]]
