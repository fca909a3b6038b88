"""A scikit-learn regressor that wraps `smoothrank.fit`. It requires the `sklearn` extra."""

from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from smoothrank import api
from smoothrank.fit_keywords import FitKeywords
from smoothrank.io.options import NIXTLA_NAMES, CovariateOptions
from smoothrank.io.queries import read_queries
from smoothrank.io.readers.dataframe import collect_lazy_frame, convert_to_frame, is_arrow_table
from smoothrank.model.status import warn_low_confidence
from smoothrank.utils.arrays import Array
from smoothrank.utils.errors import InputError
from smoothrank.utils.option_fields import build_signature, list_options

# The parameters that select columns of X.
_COLUMN_ROLES = ("time", "row", "col")
# X and y are a long table in memory, so the options for files and other formats do not apply.
_PARAMETERS = list_options(
    FitKeywords, exclude=["value", "wide", "count_every", "header", "sheet", "encoding", "times"]
)


class SmoothRankRegressor(RegressorMixin, BaseEstimator):
    """`smoothrank.fit` as an estimator. A sample is a time, a row label and a column label.

    Parameters
    ----------
    time, row, col : str or int, optional
        Names or positions of the columns of X. They default to those three names or, if X has no
        column names, to its three columns in that order. If X has two columns, or with
        `col=False`, a sample has one label. So it has with the columns "ds" and "unique_id".
    covariates : list of str or int, or a table, optional
        Names or positions of further columns of X, or a table as in `smoothrank.fit`.
    **parameters
        The other keywords of `smoothrank.fit` that apply to a long table in memory.

    Attributes
    ----------
    model_ : smoothrank.Model
        The fitted model.
    """

    def __init__(self, **parameters: Any) -> None:
        if unknown_names := parameters.keys() - {option.name for option in _PARAMETERS}:
            raise TypeError(f"SmoothRankRegressor has no parameter {min(unknown_names)!r}")
        for option in _PARAMETERS:
            setattr(self, option.name, parameters.get(option.name, option.default))

    # scikit-learn reads an estimator's parameters from this signature.
    __init__.__signature__ = build_signature(__init__, _PARAMETERS)  # type: ignore[attr-defined]

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            The time and the labels of each sample. Other columns are ignored, unless they are
            `covariates`.
        y : array-like of shape (n_samples,)
            The observed values. They may be complex with `kind="hermitian"`.

        Returns
        -------
        self

        Raises
        ------
        InputError
            If `time`, `row` and `col` do not select distinct columns of X, if a time is missing or
            a numeric label is not finite, or if `smoothrank.fit` rejects the data or a parameter.
        """
        if y is None:
            raise InputError(
                "SmoothRankRegressor requires y to be passed, but the target y is None."
            )
        table = self._select_columns(X, reset=True)
        parameters = self.get_params()
        # `column_or_1d` rejects complex numbers.
        values = np.ravel(y) if parameters["kind"] == "hermitian" else column_or_1d(y, warn=True)
        check_consistent_length(table, values)
        covariate_names = list(self._find_covariate_indices())
        key_names = table.columns.drop(covariate_names)
        column_options = {"col": False} | dict(zip(_COLUMN_ROLES, key_names, strict=False))
        if covariate_names:
            parameters["covariates"] = covariate_names
        self.model_ = api.fit(table.assign(value=values), **parameters | column_options)
        return self

    def predict(self, X: Any) -> Array:
        """Predict the mean of each sample.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            The samples, with the same columns as in `fit`.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self._predict_columns(X, interval=None)["prediction"]

    def predict_interval(self, X: Any, level: float = 0.9) -> Array:
        """Compute a prediction interval for a new observation of each sample.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            The samples, with the same columns as in `fit`.
        level : float, default=0.9
            The nominal coverage probability.

        Returns
        -------
        ndarray of shape (n_samples, 2)
            The lower and upper bounds.
        """
        columns = self._predict_columns(X, interval=level)
        return np.column_stack([columns["lower"], columns["upper"]])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.categorical = True
        # The score is measured on continuous features, which are not labels.
        tags.regressor_tags.poor_score = True
        return tags

    def _predict_columns(self, X: Any, interval: float | None) -> dict[str, Array]:
        """Predict as `Model.predict` does, even if no label is known, as in a grouped fold."""
        check_is_fitted(self, "model_")
        model = self.model_
        model.calibrated_predictor.validate_interval_options(interval, "observation")
        table = self._select_columns(X, reset=False)
        queries = read_queries(table, model.table_schema, requires_known_label=False)
        columns = model.calibrated_predictor(queries.points, interval)
        warn_low_confidence(
            columns["status"],
            "predictions have low confidence",
            " model_.predict gives each one's status.",
        )
        return columns

    def _select_columns(self, X: Any, reset: bool) -> pd.DataFrame:
        """Return the time, row label and (if any) column label of `X`, and its covariates.

        `reset` records the names and the number of the features, as in `validate_data`.
        """
        X = collect_lazy_frame(X)
        if isinstance(X, pd.DataFrame) or is_arrow_table(X):
            X = convert_to_frame(X)
        else:
            # Without the object dtype, one text label in a list would convert its times to text.
            dtype = object if isinstance(X, list) else None
            X = pd.DataFrame(check_array(X, dtype=dtype, ensure_all_finite=False))
        validate_data(self, X, reset=reset, skip_check_array=True)
        feature_names = list(getattr(self, "feature_names_in_", ()))

        covariate_indices = self._find_covariate_indices()
        key_indices = sorted(set(range(self.n_features_in_)) - set(covariate_indices.values()))
        col = getattr(self, "col", None)
        has_nixtla_label = NIXTLA_NAMES["row"] in feature_names and not (
            {"row", "col"} & set(feature_names) or getattr(self, "row", None) is not None
        )
        has_single_label = col is False or (
            col is None and (len(key_indices) == 2 or has_nixtla_label)
        )
        roles = _COLUMN_ROLES[:2] if has_single_label else _COLUMN_ROLES
        indices = [
            self._find_column_index(role, feature_names, len(roles), key_indices) for role in roles
        ]
        if len(set(indices).intersection(key_indices)) < len(roles):
            raise InputError(
                "time, row and col must be three different columns of X, and no covariates."
            )

        column_names = [feature_names[index] for index in indices] if feature_names else list(roles)
        # `fit` adds y under the name "value".
        if any(name.strip().lower() == "value" for name in column_names):
            column_names = list(roles)
        table = X.iloc[:, indices].set_axis(column_names, axis=1)
        table = table.reset_index(drop=True).infer_objects()
        _check_finite(table)
        for name, index in covariate_indices.items():
            table[name] = X.iloc[:, index].reset_index(drop=True).infer_objects()
        return table

    def _find_covariate_indices(self) -> dict[str, int]:
        """Return the index of each column of X that is a covariate, by a name for it."""
        feature_names = list(getattr(self, "feature_names_in_", ()))
        n_features = self.n_features_in_
        indices = {}
        for name in CovariateOptions(getattr(self, "covariates", None)).column_names:
            if name in feature_names:
                indices[name] = feature_names.index(name)
            elif name in map(str, range(-n_features, n_features)):
                index = int(name) % n_features
                indices[feature_names[index] if feature_names else f"x{index}"] = index
            else:
                raise InputError(f"X has no covariate {name!r}. Give a name or a position.")
        return indices

    def _find_column_index(
        self, role: str, feature_names: list[str], n_roles: int, key_indices: list[int]
    ) -> int:
        """Return the index of the column of X that the parameter named `role` selects.

        `key_indices` are the columns that are no covariates.
        """
        selector = getattr(self, role)
        n_features = self.n_features_in_
        if isinstance(selector, Integral) and -n_features <= int(selector) < n_features:
            return int(selector) % n_features
        if selector is None and not feature_names and len(key_indices) == n_roles:
            return key_indices[_COLUMN_ROLES.index(role)]
        name = role if selector is None else selector
        if name in feature_names:
            return feature_names.index(name)
        if selector is None and NIXTLA_NAMES.get(role) in feature_names:
            return feature_names.index(NIXTLA_NAMES[role])
        if selector is None and role == "row" and len(key_indices) == n_roles == 2:
            # Of two columns, the one that is not the time is the label.
            return sum(key_indices) - self._find_column_index(
                "time", feature_names, n_roles, key_indices
            )

        if feature_names:
            available = f"the columns {', '.join(map(repr, feature_names))}"
        else:
            available = f"{n_features} columns (n_features={n_features})"
        raise InputError(
            f"X has {available}, and none is {name!r}. Give a name or a position as {role}=."
        )


def _check_finite(table: pd.DataFrame) -> None:
    """Raise InputError for a missing time, the first column, and for NaN or inf as a label."""
    for position, (name, cells) in enumerate(table.items()):
        if cells.dtype.kind == "f":
            is_invalid = ~np.isfinite(cells.to_numpy(float, na_value=np.nan))
        else:
            is_invalid = cells.isna().to_numpy() & (position == 0)
        if is_invalid.any():
            raise InputError(
                f"X contains NaN or inf in column {name!r}, at position {np.argmax(is_invalid)}. "
                "Remove such samples."
            )
