"""The interpreter script, the environment and the provenance record of a job."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import threadpoolctl

import smoothrank
from smoothrank.jobs.environment import build_job_environment, find_commit
from smoothrank.jobs.records import read_record

CHILD_CPU_SECONDS = 0.3


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_job(source, uses_conda=False, **variables):
    """Run `source` as a job's module, with the command of common.smk."""
    Path("example.py").write_text(source)
    files = {
        "input": {"first": "a.csv", "others": ["b.csv", "c.csv"]},
        "output": {"table": "table.csv", "figure": "figure.svg", "usage": "usage.json"},
        "rule": "example",
        "commit": "abc",
    }
    environment = {**os.environ, **build_job_environment(uses_conda), **variables}
    environment["SMOOTHRANK_REQUESTED_MB"] = "1500"
    command = [environment["SMOOTHRANK_PYTHON"], "-m", "example", '{"a": 1}', json.dumps(files)]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def test_record_has_files_blas_and_cpu_time_of_child_processes():
    start_times = os.times()
    process = run_job(f"""
import os, sys, time
import numpy
from smoothrank.jobs.job import Job

assert __name__ == "__main__" and Job.from_command_line().settings == {{"a": 1}}
if os.fork() == 0:
    while time.process_time() < {CHILD_CPU_SECONDS}:
        pass
    os._exit(0)
os.wait()
print(time.process_time())
sys.exit(0)
""")
    end_times = os.times()
    assert process.returncode == 0, process.stderr

    record = read_record("table.csv")
    assert record == read_record("figure.svg")
    assert (record.rule, record.commit) == ("example", "abc")
    assert record.inputs == ["a.csv", "b.csv", "c.csv"]
    assert any("blas" in library or "mkl" in library for library in record.blas_libraries)
    assert record.processor in Path("/proc/cpuinfo").read_text() + os.uname().machine
    # os.times truncates each of its four terms to a clock tick.
    min_seconds = float(process.stdout) + CHILD_CPU_SECONDS - 0.04
    max_seconds = sum(end_times[2:4]) - sum(start_times[2:4]) + 0.04
    assert min_seconds <= record.cpu_seconds <= max_seconds
    usage = json.loads(Path("usage.json").read_text())
    assert (usage["cpu_seconds"], usage["requested_mb"]) == (record.cpu_seconds, 1500)
    assert usage["peak_mb"] > 10


@pytest.mark.parametrize(("source", "expected_status"), [("raise SystemExit(3)", 3), ("1 / 0", 1)])
def test_failed_job_keeps_exit_status_and_has_no_record(source, expected_status):
    assert run_job(source).returncode == expected_status
    assert read_record("table.csv") is None


def test_conda_job_imports_this_package_and_its_metadata_but_nothing_else(tmp_path):
    # This `python` has no site-packages, like a conda environment without smoothrank.
    interpreter = tmp_path / "python"
    interpreter.write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "$@"\n')
    interpreter.chmod(0o700)
    shutil.copy(threadpoolctl.__file__, tmp_path)
    source = """
import importlib.metadata, importlib.util, smoothrank
assert importlib.metadata.version("smoothrank") and not importlib.util.find_spec("numpy")
print(smoothrank.__file__)
"""
    process = run_job(source, uses_conda=True, PATH=str(tmp_path), PYTHONPATH="")
    assert process.returncode == 0, process.stderr
    assert Path(process.stdout.strip()).samefile(smoothrank.__file__)


def test_find_commit_reports_modifications_and_ignores_enclosing_repository(tmp_path):
    def run_git(*arguments):
        command = ["git", "-c", "user.name=a", "-c", "user.email=a", *arguments]
        return subprocess.check_output(command, text=True).strip()

    find_uncached_commit = find_commit.__wrapped__
    for name in ("tracked", "installed"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").touch()
    assert find_uncached_commit(tmp_path / "tracked") is None

    run_git("init")
    run_git("add", "tracked")
    run_git("commit", "--message=a")
    run_git("tag", "--annotate", "--message=a", "v1")
    expected_commit = run_git("rev-parse", "HEAD")
    assert find_uncached_commit(tmp_path / "tracked") == expected_commit
    assert find_uncached_commit(tmp_path / "installed") is None
    (tmp_path / "tracked/__init__.py").write_text("\n")
    assert find_uncached_commit(tmp_path / "tracked") == f"{expected_commit}-dirty"
