"""Benchmarks of the `fit` target, which run Snakemake in a temporary directory."""

import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from smoothrank.api import fit, load
from smoothrank.evaluation.benchmarks.instances import NOISE_STD
from smoothrank.evaluation.benchmarks.measurement import Measurement, ResourceUsage
from smoothrank.jobs.job import JobSettings
from smoothrank.model_selection.metrics import compute_rms
from smoothrank.utils.seeds import derive_rng

_BATCH_SIZE = 1_000_000
_TEST_ROW_COUNT = 100_000
_RESULTS = Path("results/fit/model")
_LOCAL_POLYNOMIAL = {"method": "local-polynomial"}
# The part of every memory request that is reserved for the Slurm plugin; see `needs` in common.smk.
_PLUGIN_FLOOR_MB = 1400
# A relative duality gap of 1e-4 bounds the root mean squared difference of two solutions by about
# its square root, in units of the values' standard deviation, which is about 1.
_MAX_PREDICTION_DIFFERENCE = 1e-2
_PROJECTED_ROW_COUNT = 1_000_000_000
_PROJECTED_WORKER_COUNTS = (10, 100, 1000)
# Their one job scans the whole table.
_SCANNING_RULES = ("draw_validation",)
_SCATTERED_RULES = ("parse_part", "write_shard", "try_windows", "fit_windows")


@dataclass(frozen=True)
class StreamedInstance:
    """`rank` components with amplitudes cos(π t + phase), at uniform times and cells, plus noise.

    The other fields are as in `BenchmarkInstance`. Rows are simulated one batch at a time.
    """

    rows: int
    cols: int
    samples: int
    seed: int
    rank: int = 5

    def __str__(self) -> str:
        return f"{self.rows} × {self.cols}, {self.samples} rows"

    def simulate_rows(self, row_count: int, stream_name: object) -> pd.DataFrame:
        truth_rng = derive_rng(self.seed, "benchmark", "truth")
        rng = derive_rng(self.seed, "benchmark", stream_name)
        times = rng.random(row_count)
        row = rng.integers(self.rows, size=row_count, dtype=np.int32)
        col = rng.integers(self.cols, size=row_count, dtype=np.int32)
        value = NOISE_STD * rng.standard_normal(row_count)
        angles = (np.pi * times).astype(np.float32)
        for component in range(self.rank):
            row_factor = truth_rng.standard_normal(self.rows) * np.sqrt(2 / self.rank)
            col_factor = truth_rng.standard_normal(self.cols)
            amplitude = np.cos(angles + np.pi * component / self.rank)
            value += row_factor[row] * col_factor[col] * amplitude
        return pd.DataFrame({"time": times, "row": row, "col": col, "value": value})

    def write_parquet(self, path: Path) -> None:
        schema = pa.Schema.from_pandas(self.simulate_rows(1, "schema"))
        with pyarrow.parquet.ParquetWriter(path, schema, use_dictionary=False) as writer:
            for start in range(0, self.samples, _BATCH_SIZE):
                batch = self.simulate_rows(min(_BATCH_SIZE, self.samples - start), start)
                writer.write_table(pa.Table.from_pandas(batch, schema))


class _Workspace:
    """A temporary working directory that holds the table of a case's `settings`."""

    def __init__(self, settings: JobSettings) -> None:
        self.instance = StreamedInstance(**settings["instance"], seed=settings["seed"])
        self.name = str(self.instance)
        self._temporary_directory = tempfile.TemporaryDirectory()
        self.directory = Path(self._temporary_directory.name)
        self.instance.write_parquet(self.directory / "table.parquet")
        self.test_rows = self.instance.simulate_rows(_TEST_ROW_COUNT, "test")
        self.test_rows.to_parquet(self.directory / "queries.parquet")
        self.section = {"table": "table.parquet"} | {
            key: settings[key] for key in ("shard_rows",) if key in settings
        }

    def __enter__(self) -> "_Workspace":
        return self

    def __exit__(self, *_: object) -> None:
        self._temporary_directory.cleanup()

    def run_target(self, *arguments: object, cores: int = 1, **section: Any) -> ResourceUsage:
        """Run the workflow, by default with the method local-polynomial."""
        config = {"fit": self.section | {"options": _LOCAL_POLYNOMIAL} | section}
        (self.directory / "fit.json").write_text(json.dumps(config))
        return self.run_command("study", *arguments, f"--cores={cores}", "--configfile=fit.json")

    def run_direct_fit(self, method: str) -> ResourceUsage:
        return self.run_command("fit", "table.parquet", f"--method={method}", "-o", "direct.model")

    def run_command(self, *arguments: object) -> ResourceUsage:
        """Run `smoothrank`, and measure it with all its descendants."""
        before, wall_start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        command = [sys.executable, "-m", "smoothrank", *map(str, arguments)]
        subprocess.run(command, cwd=self.directory, check=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        cpu_seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        return ResourceUsage(cpu_seconds, time.perf_counter() - wall_start)

    def read_jobs(self) -> pd.DataFrame:
        jobs = pd.read_csv(self.directory / _RESULTS / "jobs.csv")
        print(jobs.to_csv(index=False), flush=True)
        return jobs

    def predict_test_rows(self, model_path: Path | str) -> pd.Series:
        return load(self.directory / model_path).predict(self.test_rows)["prediction"]


def measure_large_sharded_fit(settings: JobSettings) -> Iterator[Measurement]:
    """Measure every job's memory, and the error on new rows."""
    with _Workspace(settings) as workspace:
        workspace.run_target("fit", cores=settings["cores"], queries="queries.parquet")
        yield from _describe_sharded_fit(workspace, workspace.read_jobs())


def measure_critical_path(settings: JobSettings) -> Iterator[Measurement]:
    """Measure the longest chain of jobs, and project the wall time of a larger table."""
    _compile_kernels()
    with _Workspace(settings) as workspace:
        workspace.run_target("fit", cores=settings["cores"], queries="queries.parquet")
        name, jobs = workspace.name, workspace.read_jobs()
        yield from _describe_sharded_fit(workspace, jobs)
    critical_path = project_wall_time(jobs, 1, len(jobs))
    yield Measurement(name, "critical path, CPU seconds", critical_path)
    ratio = jobs["cpu_seconds"].sum() / critical_path
    yield Measurement(name, "total CPU ÷ critical path", ratio, at_least=20)
    for n_workers in _PROJECTED_WORKER_COUNTS:
        seconds = project_wall_time(
            jobs, _PROJECTED_ROW_COUNT / workspace.instance.samples, n_workers
        )
        yield Measurement(name, f"projected seconds, a billion rows, {n_workers} workers", seconds)


def compare_with_library_fit(settings: JobSettings) -> Iterator[Measurement]:
    """Compare the CPU time and the predictions of the target with those of `smoothrank fit`."""
    method = settings["method"]
    model_path = _RESULTS / "fitted.model"
    _compile_kernels(method)
    with _Workspace(settings) as workspace:
        name = f"{workspace.name}, {method}"
        direct = workspace.run_direct_fit(method).cpu_seconds
        startup = workspace.run_target(model_path, "--dry-run").cpu_seconds
        total = workspace.run_target(model_path, options={"method": method}).cpu_seconds
        predictions = [workspace.predict_test_rows(path) for path in (model_path, "direct.model")]
    yield Measurement(name, "direct fit, CPU seconds", direct)
    yield Measurement(name, "Snakemake's start-up, CPU seconds", startup)
    yield Measurement(name, "workflow, CPU seconds", total)
    ratio = (total - startup) / direct
    yield Measurement(name, "workflow ÷ direct fit", ratio, at_most=settings["max_ratio"])
    difference = compute_rms((predictions[0] - predictions[1]).to_numpy())
    yield Measurement(
        name, "RMS difference of predictions", difference, at_most=_MAX_PREDICTION_DIFFERENCE
    )


def measure_sharded_speedup(settings: JobSettings) -> Iterator[Measurement]:
    """Compare the wall time on two cores with that on one. It needs an idle machine."""
    _compile_kernels()
    seconds = {}
    for cores in (1, 2):
        with _Workspace(settings) as workspace:
            usage = workspace.run_target(_RESULTS / "fitted.model", cores=cores)
        seconds[cores] = usage.wall_seconds
        yield Measurement(workspace.name, f"--cores {cores}, wall seconds", usage.wall_seconds)
    yield Measurement(workspace.name, "2 cores against 1", seconds[1] / seconds[2], at_least=1.8)


def measure_memory_requests(settings: JobSettings) -> Iterator[Measurement]:
    """Compare each job's memory request with its use, for each method."""
    for method in settings["methods"]:
        with _Workspace(settings) as workspace:
            workspace.run_target("fit", options={"method": method}, queries="queries.parquet")
            yield from _compare_requests(f"{workspace.name}, {method}", workspace.read_jobs())


def _compile_kernels(method: str = _LOCAL_POLYNOMIAL["method"]) -> None:
    """Fill numba's cache, so that the first timed run does not compile for the later ones."""
    fit(StreamedInstance(250, 200, 0, seed=0).simulate_rows(20_000, "warm-up"), method=method)


def project_wall_time(jobs: pd.DataFrame, scale: float, n_workers: int) -> float:
    """Project the wall time of a table with `scale` times the rows, from the rows of jobs.csv.

    Each run of rows of one rule is a stage, which starts when the previous one has ended. A
    scattered stage has `scale` times as many jobs, and takes at least as long as its longest one.
    `fit_fallback` runs beside the search. With `scale` 1 and enough workers, this is the critical
    path.
    """
    elapsed = fallback_end = 0.0
    for rule, stage in groupby(jobs.itertuples(), key=lambda job: job.rule):
        seconds = [job.cpu_seconds for job in stage]
        if rule == "fit_fallback":
            fallback_end = elapsed + scale * seconds[0]
        elif rule in _SCATTERED_RULES:
            elapsed += max(*seconds, scale * sum(seconds) / n_workers)
        elif rule == "finish_model":
            elapsed = model_end = max(elapsed, fallback_end) + seconds[0]
        elif rule in ("report_model", "predict_queries"):
            elapsed = max(elapsed, model_end + seconds[0])
        else:
            elapsed += seconds[0] * (scale if rule in _SCANNING_RULES else 1)
    return elapsed


def _describe_sharded_fit(workspace: _Workspace, jobs: pd.DataFrame) -> Iterator[Measurement]:
    name = workspace.name
    predictions = pd.read_csv(workspace.directory / _RESULTS / "predictions.csv")
    errors = (predictions["prediction"] - workspace.test_rows["value"]).to_numpy()
    yield Measurement(name, "jobs", len(jobs))
    yield Measurement(name, "all jobs, CPU seconds", jobs["cpu_seconds"].sum())
    yield Measurement(name, "largest job, GB", jobs["peak_mb"].max() * 2**20 / 1e9, at_most=2)
    yield Measurement(name, "test RMSE ÷ noise", compute_rms(errors) / NOISE_STD, at_most=1.05)
    yield from _compare_requests(name, jobs)


def _compare_requests(name: str, jobs: pd.DataFrame) -> Iterator[Measurement]:
    ratios = (jobs["requested_mb"] - _PLUGIN_FLOOR_MB) / jobs["peak_mb"]
    yield Measurement(name, "request above the floor ÷ use, lowest", ratios.min(), at_least=1)
    yield Measurement(name, "request above the floor ÷ use, highest", ratios.max(), at_most=3)
