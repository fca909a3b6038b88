"""The fitted model, whose methods take and return the user's own labels and times."""

import os
import warnings
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from smoothrank.core.query_points import QueryPoints
from smoothrank.core.time_axis import TIME_TOLERANCE
from smoothrank.ensemble.validation_report import ValidationReport
from smoothrank.io.options import ReadOptions
from smoothrank.io.queries import read_queries
from smoothrank.model.anomalies import build_anomaly_table
from smoothrank.model.calibrated_predictor import CalibratedPredictor
from smoothrank.model.coefficients import build_coefficient_table
from smoothrank.model.components import Components, compute_components
from smoothrank.model.coordinates import compute_aligned_coordinates, compute_reference_coordinates
from smoothrank.model.data_array import build_data_array
from smoothrank.model.diagnostics import (
    clip_to_supported_times,
)
from smoothrank.model.error_tables import (
    build_gap_error_table,
    build_label_error_table,
    build_score_table,
)
from smoothrank.model.forecasts import build_forecast_table
from smoothrank.model.hermitian_predictor import HermitianCalibratedPredictor
from smoothrank.model.quantile_levels import parse_quantile_levels
from smoothrank.model.ranking import rank_unobserved_columns
from smoothrank.model.result_tables import append_result_columns
from smoothrank.model.samples import build_sample_table
from smoothrank.model.status import build_status_column
from smoothrank.model.summary import format_summary
from smoothrank.model.totals import build_total_table
from smoothrank.model.updates import update_model_state
from smoothrank.model_selection.missingness import FORECAST_GAP
from smoothrank.model_selection.observation_counts import ObservationCounts
from smoothrank.serialization.model_file import write_model_file
from smoothrank.serialization.state import ModelState
from smoothrank.serialization.value_stripping import strip_training_values
from smoothrank.utils.arrays import Array
from smoothrank.utils.errors import ConvergenceWarning, InputError, emit_data_warning
from smoothrank.utils.memory import require_memory

_BYTES_PER_MATRIX_ENTRY = 48


class Model:
    """A fitted matrix-valued function A(t), from `smoothrank.fit` or `smoothrank.load`.

    Methods marked "default only" need `method="auto"` or `"factors"`.

    Examples
    --------
    >>> model = smoothrank.fit(table)
    >>> model("2024-03-01")
    >>> model.predict(queries, interval=0.9)
    """

    def __init__(self, state: ModelState) -> None:
        self.state = state
        self.table_schema = state.table_schema
        self.predictor = state.fitted_ensemble.predictor
        predictor_class = (
            HermitianCalibratedPredictor if state.table_schema.is_hermitian else CalibratedPredictor
        )
        self.calibrated_predictor = predictor_class(state)
        self._reference_coordinates: dict[int, Array] = {}

    def __call__(self, time: Any) -> pd.DataFrame | pd.Series:
        """Evaluate the whole matrix at one time.

        Parameters
        ----------
        time
            Of the table's own time type. Under the default method, a later time is a forecast.

        Returns
        -------
        DataFrame of rows × columns, or a Series if the table has one label.

        Raises
        ------
        InputError
            If `time` is not one valid time, or the matrix does not fit in memory.
        """
        self._require_matrix_memory()
        normalized_time = self._normalize_time(time)
        if not self.certified:
            warnings.warn(
                "This matrix is from an uncertified fit.", ConvergenceWarning, stacklevel=2
            )
        return self.table_schema.label_matrix(
            self.calibrated_predictor.predict_matrix(normalized_time)
        )

    def predict(
        self,
        queries: Any,
        interval: float | None = None,
        of: str = "observation",
        quantiles: float | Sequence[float] | None = None,
        **read_options: Any,
    ) -> pd.DataFrame:
        """Predict chosen cells at chosen times.

        Parameters
        ----------
        queries : DataFrame or path
            Has the table's time and label columns, and any covariates that the model lacks there.
        interval : float, optional
            The coverage of an interval, such as 0.9.
        of : {"observation", "mean"}
            A prediction interval for a new observation, or a confidence interval for A(t) itself
            (default only).
        quantiles : float or sequence of float, optional
            Levels such as [0.1, 0.5, 0.9], which add the columns `q0.1`, `q0.5` and `q0.9`.
        **read_options
            The options of `fit` for reading a table.

        Returns
        -------
        DataFrame
            The queries in their order, with `prediction` and `status`; with an interval, also
            `lower` and `upper`.

        Raises
        ------
        InputError
            If the queries or options are invalid, or no query has a known label.
        """
        self.calibrated_predictor.validate_interval_options(interval, of)
        table = read_queries(queries, self.table_schema, ReadOptions(**read_options))
        columns: dict[str, Any] = self.calibrated_predictor(
            table.points,
            interval,
            of,
            parse_quantile_levels(quantiles),
        )
        columns["status"] = build_status_column(columns["status"])
        return append_result_columns(table.frame, columns)

    def predict_encoded(
        self, time: Array, row: Array, col: Array, interval: float | None = None
    ) -> dict[str, Array]:
        """Compute the columns of `predict` for normalized times and label codes (internal)."""
        return self.calibrated_predictor(QueryPoints(time, row, col), interval)

    def forecast(
        self,
        steps: int | None = None,
        interval: float | None = None,
        *,
        times: Any = None,
        quantiles: float | Sequence[float] | None = None,
        covariates: Any = None,
        **read_options: Any,
    ) -> pd.DataFrame:
        """Forecast every observed cell (default only).

        Parameters
        ----------
        steps : int, optional
            The number of times, which continue the table's own calendar. Without one, they are
            one median interval apart, with a warning.
        interval : float, optional
            The coverage of a prediction interval, such as 0.9.
        times : scalar or sequence, optional
            Explicit times instead of `steps`, in any format that a time column may have.
        quantiles : float or sequence of float, optional
            As in `predict`.
        covariates : DataFrame or path, optional
            The future covariates, keyed by time and any labels. They replace the model's own.
        **read_options
            The options of `fit` for reading `times`, such as `timezone` and `date_order`.

        Returns
        -------
        DataFrame
            One row per time and cell, with the columns of `predict`.

        Raises
        ------
        InputError
            If the options are invalid, a covariate has no value, or the result is too large.
        """
        return build_forecast_table(
            self.calibrated_predictor,
            steps,
            times,
            interval,
            parse_quantile_levels(quantiles),
            ReadOptions(**read_options),
            covariates,
        )

    def total(
        self,
        queries: Any,
        by: str | Sequence[str] = (),
        interval: float | None = None,
        of: str = "observation",
        quantiles: float | Sequence[float] | None = None,
        **read_options: Any,
    ) -> pd.DataFrame:
        """Sum the predictions in each group of queries.

        Parameters
        ----------
        queries : DataFrame or path
            As in `predict`.
        by : str or sequence of str
            The columns of `queries` to group by. By default all queries form one group.
        interval, of, quantiles, **read_options
            As in `predict`. The interval allows for correlated errors (default only).

        Returns
        -------
        DataFrame
            The `by` columns and `prediction`; with an interval, also `lower` and `upper`.

        Raises
        ------
        InputError
            If the queries or options are invalid, or the values are complex.
        """
        self.state.require_real_values("A total")
        table = read_queries(queries, self.table_schema, ReadOptions(**read_options))
        return build_total_table(
            self.calibrated_predictor, table, by, interval, of, parse_quantile_levels(quantiles)
        )

    def draw_samples(
        self, queries: Any, n_samples: int = 100, seed: int = 0, **read_options: Any
    ) -> pd.DataFrame:
        """Draw new observations of all queries jointly.

        Each query's draws have the quantiles of `predict`, and the correlations of `total`.

        Parameters
        ----------
        queries : DataFrame or path
            As in `predict`.
        n_samples : int
            The number of joint draws.
        seed : int
            The same model, queries, `n_samples` and seed give the same draws.
        **read_options
            The options of `fit` for reading a table.

        Returns
        -------
        DataFrame
            The queries and their index once for each draw, with `sample` (from 0) and `value`.

        Raises
        ------
        InputError
            If the queries or options are invalid, the values are complex, or the result does not
            fit in memory.
        """
        self.state.require_real_values("A sample")
        table = read_queries(queries, self.table_schema, ReadOptions(**read_options))
        return build_sample_table(self.calibrated_predictor, table, n_samples, seed)

    def anomalies(self) -> pd.DataFrame:
        """Score every observation by its out-of-fold error (default only).

        Returns
        -------
        DataFrame
            The training observations and excluded outliers by decreasing `score`, with their
            `expected` values. A score is the |z| of a standard normal value that is equally rare.

        Raises
        ------
        InputError
            If the values are complex, or the model was saved without its rows.
        """
        self.state.require_real_values("A list of anomalies")
        return build_anomaly_table(self.calibrated_predictor)

    def components(self, k: int) -> Components:
        """Decompose the variation about each cell's mean into rank-one terms (default only).

        Parameters
        ----------
        k : int
            The number of components. If fewer exceed the noise, those are returned with a warning.

        Returns
        -------
        Components

        Raises
        ------
        InputError
            If `k` is too large for the table, or the values are complex.
        """
        self.state.require_real_values("A list of components")
        return compute_components(self.calibrated_predictor, k)

    def top(self, row: Any, n: int = 10, time: Any = None) -> pd.DataFrame:
        """Rank the columns that one row has no observation with.

        Parameters
        ----------
        row
            A row label.
        n : int
            The maximum number of columns to return.
        time : optional
            By default, the last observed time.

        Returns
        -------
        DataFrame
            The column labels by decreasing `prediction`.

        Raises
        ------
        InputError
            If `row` is unknown, the table has one label, or the values are complex.
        """
        self.state.require_real_values("A ranking")
        last_time = self.calibrated_predictor.missingness_pattern.last_time
        normalized_time = last_time if time is None else self._normalize_time(time)
        return rank_unobserved_columns(self.state, row, n, normalized_time)

    def coordinates(self, t: Any, dimensions: int = 3) -> pd.DataFrame:
        """Embed the distances at one time by classical multidimensional scaling.

        Parameters
        ----------
        t
            The time. The coordinates are rotated so that they are continuous in it.
        dimensions : int
            The dimension of the embedding.

        Returns
        -------
        DataFrame of labels × dimensions.

        Raises
        ------
        InputError
            Unless the model was fitted with `kind="distance"`, or if an argument is invalid.
        """
        if self.state.settings.kind != "distance":
            raise InputError(
                'Coordinates belong to distances. Fit with --kind distance (kind="distance").'
            )
        n_labels = len(self.table_schema.row_labels)
        if not isinstance(dimensions, Integral) or not 1 <= dimensions <= n_labels:
            raise InputError(
                f"dimensions must be a whole number from 1 to {n_labels}, not {dimensions!r}."
            )
        self._require_matrix_memory()
        time = self._normalize_time(t)
        if dimensions not in self._reference_coordinates:
            self._reference_coordinates[dimensions] = compute_reference_coordinates(
                self.calibrated_predictor, dimensions
            )
        return compute_aligned_coordinates(
            self.calibrated_predictor, time, self._reference_coordinates[dimensions]
        )

    def to_xarray(self, times: Any = None) -> Any:
        """Evaluate the whole matrix at several times.

        Parameters
        ----------
        times : optional
            By default, the observed times.

        Returns
        -------
        xarray.DataArray of times × rows × columns.

        Raises
        ------
        InputError
            If xarray is not installed, or the array does not fit in memory.
        """
        return build_data_array(self.calibrated_predictor, times)

    def update(
        self, rows: Any, on_conflict: str = "auto", *, covariates: Any = None, **read_options: Any
    ) -> "Model":
        """Add observations, by a warm start if possible and otherwise by a new fit.

        Parameters
        ----------
        rows : DataFrame or path
            May have later times, earlier times and new labels.
        on_conflict : {"auto", "replace", "append"}
            What a row does to a stored observation with its time and labels. "auto" replaces it if
            the table has one observation per time and cell, and otherwise appends a replicate.
        covariates : DataFrame or path, optional
            More values of the model's covariates, if they are not columns of `rows`.
        **read_options
            The options of `fit` for reading a table.

        Returns
        -------
        Model
            A new model. This one is unchanged.

        Raises
        ------
        InputError
            If `rows` is invalid, or the model was saved without its rows.
        """
        return Model(
            update_model_state(
                self.calibrated_predictor, rows, on_conflict, read_options, covariates
            )
        )

    def save(self, path: str | os.PathLike[str], rows: bool = True) -> None:
        """Write the model to one file, atomically.

        Parameters
        ----------
        path
            The file to create or replace.
        rows : bool
            Whether the file includes the table's observed values.

        Raises
        ------
        InputError
            If `path` cannot be written, or `rows` is false and predictions need the values.
        """
        state = self.state
        if not rows:
            state = strip_training_values(self.calibrated_predictor.build_self_contained_state())
        write_model_file(state, path)

    def summary(self) -> str:
        """Describe the table, the selected model and its validation errors.

        Returns
        -------
        str
            The text that `print(model)` shows.
        """
        return format_summary(self.state)

    def __repr__(self) -> str:
        return self.summary()

    @property
    def certified(self) -> bool:
        """False if a convex fit stopped above its duality-gap tolerance."""
        return self.predictor.is_certified

    @property
    def validation_report(self) -> ValidationReport:
        return self.calibrated_predictor.validation_report

    @property
    def observation_counts(self) -> ObservationCounts:
        return self.calibrated_predictor.observation_counts

    @property
    def scores(self) -> pd.DataFrame:
        """Every estimator and baseline, with its validation RMSE, weight and hyperparameters."""
        return build_score_table(self.validation_report)

    @property
    def errors(self) -> pd.DataFrame:
        """The validation RMSE in each type of gap, beside the best baseline's."""
        return build_gap_error_table(self.validation_report)

    @property
    def coefficients(self) -> pd.DataFrame:
        """The effect of each covariate and calendar event on a value, with a 95% interval."""
        return build_coefficient_table(self.state)

    def errors_by(self, by: str) -> pd.DataFrame:
        """Give the validation RMSE of each label, in gaps and in forecasts.

        Parameters
        ----------
        by : str
            The name of a label column, or "row" or "col".

        Returns
        -------
        DataFrame
            The label and the columns of `errors`, for each label that validation held out.

        Raises
        ------
        InputError
            If `by` is no label column.
        """
        return build_label_error_table(self.validation_report, self.table_schema, by)

    def _require_matrix_memory(self) -> None:
        space = self.predictor.space
        require_memory(
            _BYTES_PER_MATRIX_ENTRY * space.size,
            f"The whole {space.n_rows:,} × {space.n_cols:,} matrix",
            "Ask for the cells you need with predict.",
        )

    def _normalize_time(self, time: Any) -> float:
        """Convert one time to a supported normalized time. Warn if it is clipped or unvalidated."""
        normalized_times = np.ravel(self.table_schema.time_scale.to_normalized(time))
        if len(normalized_times) != 1:
            raise InputError(
                f"A matrix belongs to one time, not {len(normalized_times)}. Use predict for many."
            )
        supported_time = float(clip_to_supported_times(self.state, normalized_times)[0])
        if abs(supported_time - normalized_times[0]) > TIME_TOLERANCE:
            emit_data_warning(
                f"{time} is outside the fitted range; this is the matrix at its nearer end."
            )
        elif self.state.can_forecast:
            horizon = supported_time - self.calibrated_predictor.missingness_pattern.last_time
            max_horizon = self.validation_report.calibration.max_validated_distances[FORECAST_GAP]
            if horizon > max(max_horizon, 0) + TIME_TOLERANCE:
                emit_data_warning(f"{time} is farther ahead than any validated forecast horizon.")
        if self.table_schema.covariate_names:
            observations = self.state.observations
            cells = observations.points.take(observations.cell_starts[:-1])
            times = np.full(len(cells.time), supported_time)
            self.table_schema.require_covariates(QueryPoints(times, cells.row, cells.col))
        return supported_time
