"""The `fit` target must give the same model as `smoothrank.fit`."""

import os
import shutil
import signal
import subprocess
import sys
from datetime import date

import numpy as np
import pandas as pd
import pytest
import yaml

import smoothrank
from smoothrank.jobs.job import read_json

# These names contain characters that are special to the shell or to Snakemake.
TABLE_NAME = "-my {table}'s $(name) é.csv"
COLUMN_OPTIONS = {"time": "{day}", "row": 'shop\'s "name"', "col": "$HOME; `x`", "value": "2024"}
FIXED_HYPERPARAMETERS = {
    "method": "local-polynomial",
    "bandwidth": 0.5,
    "degree": 1,
    "penalty": 0.01,
}
MODEL_PATH = "results/fit/model/fitted.model"
MIN_REQUEST_MB = 1400
IMPORTING_SNAKEFILE = """
from smoothrank.jobs.launcher import find_workflow_root

module study:
    snakefile: str(find_workflow_root() / "workflow/Snakefile")
    config: config
    prefix: "study"

use rule * from study as study_*
"""

# A sitecustomize module that simulates a crash. Just before the sample is renamed to its final
# path, it truncates the file and kills the test's workflow, which is a separate session.
CRASH_HOOK = """
import os, signal, sys

def crash_on_rename(event, arguments):
    if event == "os.rename" and str(arguments[1]).endswith("sample.zip"):
        os.truncate(arguments[0], os.path.getsize(arguments[0]) // 2)
        os.killpg(os.getsid(0), signal.SIGKILL)

sys.addaudithook(crash_on_rename)
"""


@pytest.fixture
def directory(tmp_path):
    """A working directory that contains the table."""
    rng = np.random.default_rng(0)
    day, row, col = (rng.integers(size, size=300) for size in (10, 6, 5))
    value = np.sin(row + day / 5) * (1 + col) + 0.1 * rng.normal(size=300)
    columns = [np.datetime64("2024-01-01") + day, [f"00{index}" for index in row], col, value]
    directory = tmp_path / "a user's directory"
    directory.mkdir()
    pd.DataFrame(dict(zip(COLUMN_OPTIONS.values(), columns, strict=True))).to_csv(
        directory / TABLE_NAME
    )
    return directory


def write_config(directory, options, **section):
    section = {"table": TABLE_NAME, "options": COLUMN_OPTIONS | options, "batches": 2, **section}
    (directory / "mine.yaml").write_text(yaml.safe_dump({"fit": section}))


def run_workflow(directory, *arguments, **environment):
    command = [sys.executable, "-m", "smoothrank", "study", "--configfile=mine.yaml", "--cores=2"]
    return subprocess.run(
        [*command, *arguments],
        cwd=directory,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )


def assert_matches_library_model(directory, options, model_path=MODEL_PATH):
    model = smoothrank.fit(directory / TABLE_NAME, **COLUMN_OPTIONS, **options)
    model.save(directory / "direct.model")
    assert (directory / model_path).read_bytes() == (directory / "direct.model").read_bytes()
    return model


def test_fit_target_matches_library_model_and_writes_report_and_predictions(directory):
    write_config(directory, {"seed": 5}, queries=TABLE_NAME, format="parquet", cells=[["003", "4"]])
    result = run_workflow(directory, "fit")
    assert result.returncode == 0, result.stdout
    model = assert_matches_library_model(directory, {"seed": 5})
    assert model.summary() in result.stdout
    result_directory = directory / "results/fit/model"
    predictions = pd.read_parquet(result_directory / "predictions.parquet")
    expected = model.predict(directory / TABLE_NAME, 0.9)
    np.testing.assert_array_equal(
        predictions[["prediction", "upper"]], expected[["prediction", "upper"]]
    )
    assert '"chosenLabels": [["003", "4"]]' in (result_directory / "report.html").read_text("utf-8")
    jobs = pd.read_csv(result_directory / "jobs.csv", index_col="rule")
    assert list(jobs.index) == ["finish_model", "report_model", "predict_queries"]
    assert list(jobs) == ["cpu_seconds", "peak_mb", "requested_mb"]
    assert ((jobs["peak_mb"] > 0) & (jobs["peak_mb"] < jobs["requested_mb"])).all()


def test_fit_target_fits_named_table_and_detects_its_changes(directory):
    options = FIXED_HYPERPARAMETERS | {"time_range": [date(2023, 12, 1), date(2024, 2, 1)]}
    tables = {"model": {"table": TABLE_NAME, "options": options}, "other": {"table": TABLE_NAME}}
    write_config(directory, {}, table=None, tables=tables)
    result = run_workflow(directory, MODEL_PATH)
    assert result.returncode == 0, result.stdout
    assert_matches_library_model(directory, options)
    pending = run_workflow(directory, "--dry-run", "fit").stdout
    assert "output: results/fit/other/fitted.model" in pending
    assert f"output: {MODEL_PATH}" not in pending

    os.utime(directory / TABLE_NAME, (0, 0))
    assert "finish_model" in run_workflow(directory, "--dry-run", MODEL_PATH).stdout
    shutil.rmtree(directory / ".snakemake")
    (directory / TABLE_NAME).touch()
    assert "finish_model" in run_workflow(directory, "--dry-run", MODEL_PATH).stdout


def test_covariate_table_is_input_of_fit(directory):
    days = pd.date_range("2024-01-01", periods=10)
    path = directory / "prices.csv"
    pd.DataFrame({COLUMN_OPTIONS["time"]: days, "price": days.day % 3}).to_csv(path, index=False)
    write_config(directory, {"covariates": path.name, "holidays": [date(2024, 1, 6)]})
    result = run_workflow(directory, MODEL_PATH)
    assert result.returncode == 0, result.stdout
    assert_matches_library_model(directory, {"covariates": path, "holidays": ["2024-01-06"]})
    path.touch()
    pending = run_workflow(directory, "--dry-run", MODEL_PATH).stdout
    assert any("input:" in line and path.name in line for line in pending.splitlines())


def test_sharded_fit_resumes_after_kill_without_repeating_shards(directory, tmp_path):
    options = {"method": "local-polynomial", "degree": 1, "bandwidth": 0.25}
    write_config(directory, options, shard_rows=170)
    (tmp_path / "sitecustomize.py").write_text(CRASH_HOOK)
    python_path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    assert run_workflow(directory, MODEL_PATH, PYTHONPATH=python_path).returncode == -signal.SIGKILL
    assert len(list(directory.glob("results/fit/model/work/.partial-*"))) == 1
    shards = {path: path.stat().st_mtime_ns for path in directory.glob("results/**/shards/*")}
    assert len(shards) == 2

    assert run_workflow(directory, "--unlock", MODEL_PATH).returncode == 0
    resumed = run_workflow(directory, MODEL_PATH)
    assert resumed.returncode == 0, resumed.stdout
    assert shards == {path: path.stat().st_mtime_ns for path in shards}
    assert_matches_library_model(directory, options)


def test_sharded_fit_runs_in_module_with_prefix_and_renamed_rules(directory):
    write_config(directory, FIXED_HYPERPARAMETERS, shard_rows=250)
    (directory / "Snakefile").write_text(IMPORTING_SNAKEFILE)
    result = run_workflow(directory, f"study/{MODEL_PATH}", "--snakefile=Snakefile")
    assert result.returncode == 0, result.stdout
    assert not (directory / "results").exists()
    assert_matches_library_model(directory, FIXED_HYPERPARAMETERS, f"study/{MODEL_PATH}")
    usage_paths = directory.glob("study/results/fit/model/benchmarks/*.json")
    requests = {path.stem: read_json(path)["requested_mb"] for path in usage_paths}
    assert "fit_windows-0-0" in requests
    # A resource function that cannot find its plan requests only the fixed overhead.
    assert min(requests.values()) > MIN_REQUEST_MB


@pytest.mark.parametrize(
    ("options", "section", "message"),
    [
        ({}, {"table": None}, "Name your table"),
        ({}, {"queries": "absent.csv"}, "absent.csv does not exist"),
        ({}, {"tables": {"model": {"table": TABLE_NAME}}}, "'model' is also fit.name"),
        ({"bandwith": 0.1}, {}, "'bandwith' was unexpected"),
        ({"bandwidth": 0.1}, {}, "Error: Method auto has no bandwidth"),
    ],
)
def test_invalid_config_gives_message_without_traceback(directory, options, section, message):
    write_config(directory, options, **section)
    result = run_workflow(directory, "fit")
    assert result.returncode != 0
    assert message in result.stdout
    assert "Traceback" not in result.stdout


def test_config_overrides_are_converted_to_option_types(directory):
    write_config(directory, {})
    override = "fit={options: {symmetric: false, seed: 3, tol: 1e-6, sheet: 7, kind: count}}"
    stdout = run_workflow(
        directory, MODEL_PATH, "--dry-run", "--printshellcmds", "--config", override
    ).stdout
    for setting in ('"symmetric": false', '"seed": 3', '"tol": 1e-06', '"sheet": "7"', '"count"'):
        assert setting in stdout


def test_fit_target_matches_library_on_single_label_event_log(directory):
    options = FIXED_HYPERPARAMETERS | {
        "time": COLUMN_OPTIONS["time"],
        "row": COLUMN_OPTIONS["row"],
        "count_every": "2D",
    }
    (directory / "mine.yaml").write_text(
        yaml.safe_dump({"fit": {"table": TABLE_NAME, "options": options}})
    )
    result = run_workflow(directory, MODEL_PATH, "--config", "fit={options: {col: false}}")
    assert "holds the table's rows" in result.stdout, result.stdout
    smoothrank.fit(directory / TABLE_NAME, col=False, **options).save(directory / "direct.model")
    assert (directory / MODEL_PATH).read_bytes() == (directory / "direct.model").read_bytes()


def test_config_override_sets_study_size(directory):
    write_config(directory, {})
    override = "table_1={sample: {size: 60}}"
    result = run_workflow(
        directory, "table_1", "--dry-run", "--printshellcmds", "--config", override
    )
    assert result.returncode == 0, result.stdout
    assert '"size": 60' in result.stdout, result.stdout
