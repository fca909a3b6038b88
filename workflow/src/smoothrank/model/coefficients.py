"""The table of each covariate's and calendar event's effect, in the units of the values."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from smoothrank.preprocessing.regression.calendar_events import ALL_HOLIDAYS_NAME
from smoothrank.preprocessing.regression.effects import INTERVAL_MULTIPLIER, RegressionEffects
from smoothrank.preprocessing.regression.response import compute_factors
from smoothrank.serialization.state import ModelState
from smoothrank.utils.arrays import Array

COEFFICIENT_COLUMNS = ["term", "change", "effect", "lower", "upper", "relative_effect"]
_MAX_SAMPLE_SIZE = 20_000


class _Contrast(NamedTuple):
    """A change of one term from the `start` to the `stop` row of its columns, by `n_units`."""

    term_index: int
    term: str
    change: str
    start: Array
    stop: Array
    n_units: float = 1.0


def build_coefficient_table(state: ModelState) -> pd.DataFrame:
    """Average each contrast's effect over sampled observations, for `Model.coefficients`."""
    ensemble = state.fitted_ensemble.predictor
    if not (effects := ensemble.effects):
        return pd.DataFrame(columns=COEFFICIENT_COLUMNS).astype(
            dict.fromkeys(COEFFICIENT_COLUMNS[2:], float)
        )
    observations = state.observations
    rng = np.random.default_rng(0)
    indices = rng.permutation(len(observations))[:_MAX_SAMPLE_SIZE]
    points = observations.points.take(np.sort(indices))
    design = effects.terms.build_design(points)
    slopes = effects.compute_point_coefficients(points)
    values = ensemble.predict_mean(*points)
    rows = []
    for contrast in _list_contrasts(effects):
        mask = effects.terms.term_indices == contrast.term_index
        difference = contrast.stop - contrast.start
        changes = slopes[:, mask] @ difference
        pooled = difference @ effects.coefficients[mask]
        center = difference @ effects.unshrunk_coefficients[mask] - pooled
        std = np.sqrt(difference @ effects.covariance[np.ix_(mask, mask)] @ difference)
        half_width = INTERVAL_MULTIPLIER * std
        shifts = np.array([0, min(center - half_width, 0), max(center + half_width, 0)])
        changes = changes + shifts[:, None]
        if effects.scaler:
            _, scales = effects.scaler.get_center_and_scale(points.row, points.col)
            sizes, relative_effect = np.mean(scales * changes, axis=1), np.nan
        else:
            start_values = values * compute_factors(
                np.sum((contrast.start - design[:, mask]) * slopes[:, mask], axis=1)
            )
            sizes = np.mean(start_values * (compute_factors(changes) - 1), axis=1)
            relative_effect = sizes[0] / (start_values.mean() or 1) / contrast.n_units
        rows.append((contrast.term, contrast.change, *sizes / contrast.n_units, relative_effect))
    return pd.DataFrame(rows, columns=COEFFICIENT_COLUMNS)


def _list_contrasts(effects: RegressionEffects) -> Iterator[_Contrast]:
    """A curved spline has one contrast for each segment, and a straight one for its whole range."""
    terms = effects.terms
    for index, (covariate, basis) in enumerate(
        zip(terms.table.covariates, terms.bases, strict=True)
    ):
        nodes = basis.nodes
        columns = basis.build_columns(nodes)
        if basis.is_categorical:
            reference = int(basis.means[: len(nodes)].argmax())
            names = [covariate.levels[int(code)] for code in nodes]
            for position in np.delete(np.arange(len(nodes)), reference):
                change = f"{names[position]} instead of {names[reference]}"
                yield _Contrast(
                    index, covariate.name, change, columns[reference], columns[position]
                )
            continue
        is_curved = effects.coefficients[terms.term_indices == index][1 : len(nodes) - 1].any()
        positions = range(len(nodes)) if is_curved else (0, len(nodes) - 1)
        for start, stop in pairwise(positions):
            change = f"per unit, from {nodes[start]:.4g} to {nodes[stop]:.4g}"
            n_units = nodes[stop] - nodes[start] or 1
            yield _Contrast(index, covariate.name, change, columns[start], columns[stop], n_units)
    for index, event in enumerate(terms.events, len(terms.bases)):
        mask = terms.term_indices == index
        if effects.coefficients[mask].any() or event.name == ALL_HOLIDAYS_NAME:
            yield _Contrast(index, event.name, "per occurrence", np.zeros(1), np.ones(1))
