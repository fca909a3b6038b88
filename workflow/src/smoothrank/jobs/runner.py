"""Runs a job's module as `python -m` does, and records its provenance if it succeeds.

Usage: python -m smoothrank.jobs.runner -m MODULE SETTINGS FILES

No job imports this module, so it is not part of any code fingerprint.
"""

import gc
import json
import os
import platform
import re
import resource
import runpy
import sys
from pathlib import Path

from threadpoolctl import threadpool_info

from smoothrank.jobs.job import write_json
from smoothrank.jobs.records import JobRecord, flatten_paths, write_record

_CPU_INFO_PATH = Path("/proc/cpuinfo")
# `ru_maxrss` is in bytes on macOS, and in kibibytes elsewhere.
_RSS_UNITS_PER_MB = 2**20 if sys.platform == "darwin" else 2**10
# Allocations between garbage collections. At the default of 700, collections during the imports and
# at exit take a third of a short job's CPU time.
_GC_THRESHOLD = 100_000


def run_job(module: str, settings_json: str, files_json: str) -> None:
    """Run `module` with the two arguments that `job` in common.smk builds, and write its record.

    If the rule has an output named `usage`, the job's CPU time and memory are written to it.
    """
    sys.argv = [module, settings_json, files_json]
    try:
        runpy.run_module(module, run_name="__main__", alter_sys=True)
    except SystemExit as exit_request:
        if exit_request.code not in (None, 0):
            raise
    files = json.loads(files_json)
    times = os.times()
    record = JobRecord(
        rule=files["rule"],
        inputs=flatten_paths(files["input"]),
        outputs=flatten_paths(files["output"]),
        commit=files["commit"],
        processor=read_processor_name(),
        blas_libraries=list_blas_libraries(),
        cpu_seconds=times.user + times.system + times.children_user + times.children_system,
    )
    write_record(record)
    if usage_path := files["output"].get("usage"):
        usage = {
            "cpu_seconds": record.cpu_seconds,
            "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / _RSS_UNITS_PER_MB,
            "requested_mb": int(os.environ["SMOOTHRANK_REQUESTED_MB"]),
        }
        write_json(usage_path, usage)


def read_processor_name() -> str:
    """Return the processor's model name where Linux reports one, or else its architecture."""
    cpu_info = _CPU_INFO_PATH.read_text("utf-8") if _CPU_INFO_PATH.exists() else ""
    match = re.search(r"^model name\s*: (.+)", cpu_info, re.MULTILINE)
    return match[1] if match else platform.machine()


def list_blas_libraries() -> list[str]:
    """Describe each loaded BLAS library by its name, version and selected kernel architecture."""
    keys = ("internal_api", "version", "architecture")
    return sorted(
        {
            " ".join(filter(None, map(library.get, keys)))
            for library in threadpool_info()
            if library["user_api"] == "blas"
        }
    )


if __name__ == "__main__":
    gc.set_threshold(_GC_THRESHOLD)
    run_job(*sys.argv[2:])
    gc.freeze()  # The collection at exit then skips all objects.
