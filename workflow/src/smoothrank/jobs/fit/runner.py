"""The entry point of the `fit` jobs: one-line messages about users' files."""

import sys
import warnings
from collections.abc import Callable
from typing import Any

from smoothrank.jobs.job import Job
from smoothrank.utils.errors import InputError


def run_fit_job(main: Callable[[Job], None]) -> None:
    """Run `main`, printing warnings and `InputError` as single lines."""
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    warnings.showwarning = _print_warning
    job = Job.from_command_line()
    try:
        main(job)
    except InputError as error:
        sys.exit(f"Error: {error}")


def _print_warning(message: Warning | str, *_args: Any, **_kwargs: Any) -> None:
    print(f"Warning: {message}", file=sys.stderr)
