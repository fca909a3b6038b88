"""The family of each query's distribution, from the type of its table or of its variable."""

import numpy as np

from smoothrank.calibration.distributions import FAMILY_BY_VALUE_TYPE, GAUSSIAN
from smoothrank.core.query_points import QueryPoints
from smoothrank.preprocessing.variable_types import VariableTypes
from smoothrank.utils.arrays import Array


def select_families(
    value_type: str, variable_types: VariableTypes | None, points: QueryPoints
) -> Array:
    """Return the code of each query's family. An unknown variable has the table's `value_type`."""
    table_family = FAMILY_BY_VALUE_TYPE.get(value_type, GAUSSIAN)
    if variable_types is None:
        return np.full(len(points.time), table_family, np.int8)
    families = [
        FAMILY_BY_VALUE_TYPE.get(name, GAUSSIAN) if name else table_family
        for name in variable_types.value_types
    ]
    return np.array([*families, table_family], np.int8)[variable_types.get_labels(points)]
