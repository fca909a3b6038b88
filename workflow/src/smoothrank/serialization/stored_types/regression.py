"""The stored types of covariates, and of their effects."""

import numpy as np

from smoothrank.core.covariates import KEY_ROLES, CalendarEvent, Covariate, CovariateTable
from smoothrank.core.space import MatrixSpace
from smoothrank.preprocessing.regression.effects import Grouping, GroupSlopes, RegressionEffects
from smoothrank.preprocessing.regression.terms import CovariateBasis, RegressionTerms
from smoothrank.serialization.array_checks import (
    require_increasing,
    require_range,
    require_shape,
    require_true,
    validate_object,
)
from smoothrank.serialization.records import define_type

STORED_TYPES = (
    define_type("calendar event", CalendarEvent, "name days"),
    define_type("covariate", Covariate, "name levels keys shape time row col value"),
    define_type("covariate table", CovariateTable, "covariates holidays last_time time_step"),
    define_type(
        "covariate basis", CovariateBasis, "nodes is_categorical is_logarithmic has_blanks means"
    ),
    define_type("regression terms", RegressionTerms, "table bases events time_axis"),
    define_type("slope grouping", Grouping, "uses_row uses_col seasonality"),
    define_type("group slopes", GroupSlopes, "grouping keys slopes"),
    define_type(
        "regression effects",
        RegressionEffects,
        "space terms scaler coefficients directions random_slopes intercepts "
        "unshrunk_coefficients covariance",
    ),
)


@validate_object.register
def _validate_covariate(covariate: Covariate, space: MatrixSpace) -> None:
    require_true(covariate.shape == space.shape and set(covariate.keys) <= set(KEY_ROLES))
    require_shape(np.float64, (None,), covariate.value)
    require_shape(np.float64, covariate.value.shape, covariate.time)
    require_shape(np.int32, covariate.value.shape, covariate.row, covariate.col)
    require_range(covariate.row, 0, space.n_rows - 1)
    require_range(covariate.col, 0, space.n_cols - 1)
    require_true((np.diff(covariate.row) >= 0).all())


@validate_object.register
def _validate_effects(effects: RegressionEffects, space: MatrixSpace) -> None:
    terms = effects.terms
    require_true(len(terms.bases) == len(terms.table.covariates))
    n_columns = len(terms.term_indices)
    require_shape(np.float64, (n_columns,), effects.coefficients, effects.unshrunk_coefficients)
    require_shape(np.float64, (n_columns, n_columns), effects.covariance)
    n_rows, n_directions = effects.directions.shape
    require_true(n_rows == n_columns)
    for group, width in [(effects.intercepts, 1)] + [
        (group_slopes, n_directions) for group_slopes in effects.random_slopes
    ]:
        require_increasing(group.keys, np.int64)
        require_shape(np.float64, (len(group.keys), width), group.slopes)
