"""Job: summarize the ablation of all datasets, as ratios to the whole default method."""

import numpy as np
import pandas as pd

from smoothrank.io.writers.table_writer import write_table
from smoothrank.jobs.job import Job, read_json

_LOSS_COLUMNS = ["error", "quantile_loss"]


def summarize_ablation(scores: pd.DataFrame) -> pd.DataFrame:
    """Compute each part's geometric mean and largest ratio over the tables of each task.

    Each table's first row is the whole method. A part that a table lacks has the ratio 1 there.
    """
    log_losses = np.log(scores[_LOSS_COLUMNS])
    log_ratios = log_losses - log_losses.groupby(scores["table"]).transform("first")
    groups = log_ratios.groupby([scores["task"], scores["removed"]], sort=False)
    table_counts = scores.groupby("task")["table"].nunique()
    summary = np.exp(groups.sum().div(table_counts, axis=0, level="task"))
    summary["max_error"] = np.exp(groups["error"].max())
    return summary.assign(tables=groups.size()).reset_index().sort_values("task", kind="stable")


def main(job: Job) -> None:
    scores = pd.DataFrame([record for path in job.input["scores"] for record in read_json(path)])
    write_table(summarize_ablation(scores), job.output["table"])


if __name__ == "__main__":
    main(Job.from_command_line())
