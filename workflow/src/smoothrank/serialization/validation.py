"""The invariants of a loaded model: shapes, ranges and orders that compiled loops rely on."""

import dataclasses
from typing import Any

import numpy as np

from smoothrank.core.observations import Observations
from smoothrank.core.predictor import Predictor
from smoothrank.core.space import MatrixSpace
from smoothrank.ensemble.weighted_ensemble import WeightedEnsemble
from smoothrank.serialization.array_checks import (
    require_true,
    validate_object,
)
from smoothrank.serialization.state import ModelState


def validate_model_state(state: ModelState) -> None:
    """Raise ValueError, TypeError or AttributeError at the first violated invariant."""
    space, schema = state.observations.space, state.table_schema
    require_true(space.shape == (len(schema.row_labels), len(schema.col_labels)))
    require_true(
        space.kind == "rectangular" or (space.kind == "symmetric" and space.n_rows == space.n_cols)
    )
    require_true(len(state.observations) > 0)
    require_true(isinstance(state.fitted_ensemble.predictor, WeightedEnsemble))
    _validate_tree(state, space, set())


def _validate_tree(node: Any, space: MatrixSpace, checked_array_ids: set[int]) -> None:
    """Validate nested objects, children first. Arrays must be numeric and free of NaN."""
    if isinstance(node, np.ndarray):
        if id(node) not in checked_array_ids:
            require_true(node.dtype.kind in "biuf" and not np.isnan(node).any())
            checked_array_ids.add(id(node))
    elif isinstance(node, tuple | dict):
        for child in node.values() if isinstance(node, dict) else node:
            if not isinstance(child, str):
                _validate_tree(child, space, checked_array_ids)
    elif dataclasses.is_dataclass(node):
        require_true(not isinstance(node, Predictor | Observations) or node.space == space)
        children = tuple(getattr(node, field.name) for field in dataclasses.fields(node))
        _validate_tree(children, space, checked_array_ids)
        validate_object(node, space)
