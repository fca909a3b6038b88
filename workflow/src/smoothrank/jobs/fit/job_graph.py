"""The files of one table's fit, and the jobs that its checkpoints have planned.

Snakemake imports this module, so it loads no numerical library.

A checkpoint writes a *plan*: JSON whose "jobs" lists the jobs of the rule named by its "rule". Each
has the estimates "megabytes" and "seconds", and the indices of the "inputs" that it reads. The plan
also has estimates for later rules, under their names.
"""

from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from smoothrank.jobs.job import read_json

Plan = dict[str, Any]

# Paths relative to the table's result directory. A plan's data is beside it, with the suffix .zip.
TABLE_PLAN = "work/table.json"
SHARD_PLAN = "work/shards.json"
ROUND_PLAN = "work/rounds/{round}.json"
PART = "work/parts/{index}.arrow"
PART_SUMMARY = "work/parts/{index}.zip"
SHARD = "work/shards/{index}.arrow"
SAMPLE = "work/sample.zip"
SEARCH_DATA = "work/search.zip"
FALLBACK = "work/fallback.zip"
# The output of each rule that a round may consist of.
ROUND_RESULTS = {
    "try_candidates": "work/trials/{round}-{index}.zip",
    "try_windows": "work/paths/{round}-{index}.zip",
    "fit_windows": "work/factors/{round}-{index}.zip",
}


class JobId(NamedTuple):
    """A rule, and the values of its wildcards other than the table's name."""

    rule: str
    indices: tuple[int | str, ...] = ()

    @property
    def stem(self) -> str:
        """The name of the job's log, benchmark and usage files."""
        return "-".join(map(str, (self.rule, *self.indices)))


def get_data_path(plan_path: str) -> str:
    return plan_path.removesuffix(".json") + ".zip"


class JobGraph:
    """Walks the plans of a scattered fit.

    `read_plan(rule, path, **wildcards)` returns the plan that the checkpoint `rule` writes to
    `path`. In Snakemake it raises an exception until that checkpoint has run.
    """

    def __init__(self, read_plan: Callable[..., Plan]) -> None:
        self.read_plan = read_plan

    @classmethod
    def from_directory(cls, directory: Path) -> "JobGraph":
        """Walk the plans that have been written to a table's result `directory`."""
        return cls(lambda _, path, **wildcards: read_json(directory / path.format(**wildcards)))

    def get_table_plan(self) -> Plan:
        return self.read_plan("read_table", TABLE_PLAN)

    def get_shard_plan(self) -> Plan:
        return self.read_plan("plan_shards", SHARD_PLAN)

    def get_round_plan(self, round_index: int | str) -> Plan:
        return self.read_plan("plan_round", ROUND_PLAN, round=round_index)

    @property
    def is_sharded(self) -> bool:
        return bool(self.get_table_plan()["jobs"])

    def get_estimate(self, key: str) -> Any:
        """Return the resources of the rule named `key`, or the model's "stored_row_count"."""
        return (self.get_shard_plan() if self.is_sharded else self.get_table_plan())[key]

    def list_parts(self) -> list[str]:
        indices = range(len(self.get_table_plan()["jobs"]))
        return [path.format(index=index) for index in indices for path in (PART, PART_SUMMARY)]

    def list_shards(self) -> list[str]:
        return [SHARD.format(index=index) for index in range(len(self.get_shard_plan()["jobs"]))]

    def iterate_rounds(self, stop: int | None = None) -> Iterator[tuple[int, Plan]]:
        """Yield the index and the plan of each round before `stop`, or of all rounds."""
        if not self.get_table_plan()["has_rounds"]:
            return
        for round_index in count() if stop is None else range(stop):
            plan = self.get_round_plan(round_index)
            yield round_index, plan
            if plan["is_final"]:
                return

    def count_factor_rows(self) -> int:
        """Count the rows of the factors that `fit_windows` writes; 0 for an unsharded fit."""
        return sum(plan.get("factor_row_count", 0) for _, plan in self.iterate_rounds())

    def list_round_results(self, stop: int | None = None, rule: str | None = None) -> list[str]:
        """List the outputs of the rounds before `stop`: all, or only those of `rule`."""
        return [
            ROUND_RESULTS[plan["rule"]].format(round=round_index, index=index)
            for round_index, plan in self.iterate_rounds(stop)
            if rule in (None, plan["rule"])
            for index in range(len(plan["jobs"]))
        ]

    def list_round_inputs(self, stop: int | None = None) -> list[str]:
        """List the inputs of the plan of round `stop` or, by default, of all rounds."""
        paths = [get_data_path(TABLE_PLAN)]
        if self.is_sharded:
            paths += [get_data_path(SHARD_PLAN), SAMPLE, SEARCH_DATA]
        paths += [ROUND_PLAN.format(round=index) for index, _ in self.iterate_rounds(stop)]
        return paths + self.list_round_results(stop)

    def list_jobs(self) -> list[JobId]:
        """List the jobs that precede `finish_model`, in an order in which they can run."""
        jobs = [JobId("read_table"), *_list_planned_jobs(self.get_table_plan())]
        if self.is_sharded:
            jobs += [JobId("plan_shards"), *_list_planned_jobs(self.get_shard_plan())]
            jobs += [JobId("draw_validation"), JobId("fit_fallback")]
        for round_index, plan in self.iterate_rounds():
            jobs += [JobId("plan_round", (round_index,)), *_list_planned_jobs(plan, round_index)]
        return jobs


def _list_planned_jobs(plan: Plan, *indices: int) -> list[JobId]:
    return [JobId(plan["rule"], (*indices, index)) for index in range(len(plan["jobs"]))]
