"""Job: plan the next round of a scattered fit, from the results of the earlier rounds."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from smoothrank.ensemble.search_trainer import LocalPolynomialTrainer
from smoothrank.estimators.paper.penalty_path import PathResult
from smoothrank.estimators.paper.shards import ShardedTable
from smoothrank.estimators.paper.smoothing.windows import WindowGroup, list_window_groups
from smoothrank.jobs.fit import resources
from smoothrank.jobs.fit.intermediate_files import FitFiles
from smoothrank.jobs.fit.job_graph import (
    ROUND_PLAN,
    SAMPLE,
    SEARCH_DATA,
    SHARD_PLAN,
    TABLE_PLAN,
    Plan,
)
from smoothrank.jobs.fit.records import Refit, SearchInputs
from smoothrank.jobs.fit.runner import run_fit_job
from smoothrank.jobs.job import Job
from smoothrank.model.schema_metadata import build_axis_metadata
from smoothrank.model_selection.splits import Split


def main(job: Job) -> None:
    files, round_index = FitFiles(job), job.settings["round"]
    if files.graph.is_sharded:
        plan, data = _plan_window_round(files, round_index)
    else:
        plan, data = _plan_candidate_round(files, round_index, job.settings["batches"])
    files.write_plan(ROUND_PLAN.format(round=round_index), plan, data)


def _plan_candidate_round(files: FitFiles, round_index: int, max_batches: int) -> tuple[Plan, Any]:
    """Plan one stage of a trainer whose jobs each hold the table."""
    trainer = files.read_plan_data(TABLE_PLAN).create_trainer()
    stage_name = trainer.stage_names[round_index]
    results = files.read_results("try_candidates", round_index)
    n_batches = min(trainer.count_costly_tasks(stage_name, results), max_batches)
    plan = {
        "rule": "try_candidates",
        "jobs": [files.graph.get_estimate("try_candidates")] * n_batches,
        "is_final": stage_name == trainer.stage_names[-1],
    }
    return plan, (stage_name, n_batches)


def _plan_window_round(files: FitFiles, round_index: int) -> tuple[Plan, Any]:
    """Plan the search's next tasks or, if it has none, the final fit."""
    inputs: SearchInputs = files.read_record(SEARCH_DATA)
    sample, validation_indices = files.read_record(SAMPLE)
    axis_metadata = build_axis_metadata(files.read_plan_data(SHARD_PLAN).schema)
    trainer = LocalPolynomialTrainer(sample.observations, inputs.settings, axis_metadata)
    train_mask = np.ones(len(sample.observations), bool)
    train_mask[validation_indices] = False
    trainer.splits = [Split(sample.observations, axis_metadata, train_mask, validation_indices)]
    table = files.open_table(sample.observations.space, inputs.time_ranges)
    shard_row_count = files.read_plan_data(TABLE_PLAN).shard_row_count

    # A model that holds its rows can defer its validation until an interval is requested.
    needs_search = not (inputs.settings.is_fully_tuned and sample.is_complete)
    results: list[PathResult] = files.read_results("try_windows", round_index)
    searches = trainer.searches.values() if needs_search else []
    if tasks := [task for search in searches for task in search.plan_tasks(inputs.data, results)]:
        jobs, batches = _pack_jobs([task.group for task in tasks], table, shard_row_count)
        plan = {"rule": "try_windows", "jobs": jobs, "is_final": False}
        return plan, [[tasks[index] for index in batch] for batch in batches]

    fold_results = trainer.collect_results(inputs.data, results) if needs_search else []
    key, (selected, n_training_rows), report = trainer.select_estimator(fold_results)
    row_count = sample.table_row_count
    tuning = trainer.searches[key].rescale_penalty(selected, row_count / n_training_rows)
    groups = list_window_groups(
        tuning.bandwidth, tuning.degree, inputs.data.time_quantiles, row_count
    )
    jobs, batches = _pack_jobs(groups, table, shard_row_count)
    offset = sample.table_mean if inputs.settings.center else 0.0
    job_groups = [[groups[index] for index in batch] for batch in batches]
    refit = Refit(key, report, tuning, row_count, offset, job_groups)
    factor_row_count = sum(table.space.shape) * groups[0].n_windows * (tuning.degree + 1)
    plan = {"rule": "fit_windows", "jobs": jobs, "is_final": True}
    return plan | {"factor_row_count": factor_row_count}, refit


def _pack_jobs(
    groups: Sequence[WindowGroup], table: ShardedTable, shard_row_count: int
) -> tuple[list[Plan], list[list[int]]]:
    """Give consecutive small groups to one job, so that its start-up does not dominate its time.

    The groups of one job have at most `shard_row_count` coefficients over all their observed cells.
    Returns each job's entry in the plan, and the indices of its groups.
    """
    batches: list[list[int]] = []
    free_capacity = 0
    for index, group in enumerate(groups):
        size = group.count_max_cells(table.space) * (group.degree + 1)
        if not batches or size > free_capacity:
            batches.append([])
            free_capacity = shard_row_count
        batches[-1].append(index)
        free_capacity -= size
    jobs = [
        _describe_job([groups[index] for index in batch], table, shard_row_count)
        for batch in batches
    ]
    return jobs, batches


def _describe_job(groups: list[WindowGroup], table: ShardedTable, shard_row_count: int) -> Plan:
    shard_lists = [table.find_shards(group.windows, group.n_windows) for group in groups]
    estimates = [
        resources.estimate_job(
            (resources.estimate_scan_cost(len(shards)), shard_row_count),
            (resources.get_cell_cost(group.degree), group.count_max_cells(table.space)),
            (resources.FACTORS, sum(table.space.shape) * len(group.windows) * (group.degree + 1)),
        )
        for group, shards in zip(groups, shard_lists, strict=True)
    ]
    return {
        "megabytes": max(estimate["megabytes"] for estimate in estimates),
        "seconds": sum(estimate["seconds"] for estimate in estimates),
        "inputs": sorted(set().union(*shard_lists)),
    }


if __name__ == "__main__":
    run_fit_job(main)
