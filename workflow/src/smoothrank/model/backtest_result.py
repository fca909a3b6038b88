"""The result of a backtest."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from smoothrank.core.query_points import QueryPoints
from smoothrank.model.model import Model


@dataclass(frozen=True, eq=False, repr=False)
class BacktestResult:
    """The forecasts and errors of `smoothrank.run_backtest`.

    Attributes
    ----------
    predictions
        One row for each origin and held-out observation: `origin`, `horizon`, the table's time and
        labels, `value`, `prediction`, `median`, `lower`, `upper`, any quantiles, `last_value`,
        `seasonal_naive` and `status`.
    metrics
        The columns `rmse`, `mae`, `mase`, `wql` and `coverage`, over all windows. The rows are
        "model", "model_median", "last_value" and "seasonal_naive".
    interval
        The nominal coverage of the intervals.
    model
        The model at the last origin.
    """

    predictions: pd.DataFrame
    metrics: pd.DataFrame
    interval: float
    model: Model

    def encode_points(self) -> QueryPoints:
        """Encode the times and cells of `predictions` for `model` (internal)."""
        schema = self.model.table_schema
        # The table's own columns follow `origin` and `horizon`, and may have been renamed.
        time, row, col = (self.predictions.iloc[:, index] for index in (2, 3, 4))
        row = schema.row_labels.encode_labels(row)
        col = (
            np.zeros_like(row) if schema.has_single_label else schema.col_labels.encode_labels(col)
        )
        return QueryPoints(
            schema.time_scale.to_normalized(time),
            *self.model.predictor.space.to_canonical_indices(row, col),
        )

    def __repr__(self) -> str:
        predictions = self.predictions
        origins = predictions["origin"].drop_duplicates().astype(str).tolist()
        origin_text = f"{len(origins)} origins, {origins[0]} to {origins[-1]}"
        return (
            f"{len(predictions):,} forecasts up to horizon {predictions['horizon'].max()}, from "
            f"{origin_text if len(origins) > 1 else f'the origin {origins[0]}'}. "
            f"Coverage is that of {100 * self.interval:g}% intervals.\n"
            + self.metrics.rename_axis(None).to_string(float_format="{:.4g}".format)
        )
