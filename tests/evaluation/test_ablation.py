"""The ablation of the default method."""

import numpy as np
import pandas as pd
import pytest

from smoothrank.evaluation.comparison.ablation import ablate_parts
from smoothrank.evaluation.comparison.collect_ablation import summarize_ablation
from smoothrank.evaluation.comparison.dataset import ComparisonDataset


def test_summary_counts_missing_part_as_ratio_of_one():
    scores = pd.DataFrame(
        {
            "table": ["a", "a", "b"],
            "task": "filling",
            "removed": ["nothing", "var", "nothing"],
            "error": [2.0, 8.0, 5.0],
            "quantile_loss": [1.0, 9.0, 3.0],
        }
    )
    row = summarize_ablation(scores).set_index("removed").loc["var"]
    assert row[["error", "quantile_loss", "max_error", "tables"]].tolist() == pytest.approx(
        [2, 3, 4, 1]
    )


@pytest.mark.filterwarnings("ignore::smoothrank.DataWarning")
def test_ablation_finds_needed_estimator_without_reading_test_values():
    """The second series repeats the first one step later, which only lags of each other capture."""
    noise = np.random.default_rng(0).standard_normal(301)
    row, time = np.indices((2, 300)).reshape(2, -1)
    table = pd.DataFrame({"time": time, "row": row, "col": 0, "value": noise[time + 1 - row]})
    dataset = ComparisonDataset(table, table[::50].assign(value=np.nan))
    errors = {record["removed"]: record["error"] for record in ablate_parts(dataset, seed=0)}
    assert errors["var"] > 1.2 * errors["nothing"]
    assert errors["cell weights"] == errors["nothing"]
    assert "ets" not in errors
