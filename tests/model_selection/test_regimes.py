"""The assignment of queries to the regimes that have separate weights."""

import numpy as np
import pandas as pd

from smoothrank.api import prepare_fit
from smoothrank.core.query_points import QueryPoints
from smoothrank.model_selection.regimes import N_REGIMES, RegimeGate


def test_gap_on_grid_is_long_only_where_no_series_is_observed():
    time, row = np.indices((101, 2)).reshape(2, -1)
    is_missing = (time == 70) | ((row == 0) & (abs(time - 30) < 10))
    table = pd.DataFrame({"time": time, "row": row, "value": np.sin(time)})[~is_missing]
    gate = RegimeGate.from_pattern(prepare_fit(table).create_trainer().missingness_pattern)
    points = QueryPoints(np.array([0.3, 0.7, 1.1]), *np.zeros((2, 3), np.int32))
    np.testing.assert_allclose(gate.compute_regime_weights(points), np.eye(N_REGIMES), atol=1e-9)
