"""The compilers of numba kernels."""

import gc
import sys

import numpy as np
import pytest
from numba.core.errors import TypingError

from smoothrank.utils import kernel_compiler
from smoothrank.utils.arrays import compile_in_place_kernel


@pytest.fixture
def create_kernel(tmp_path):
    """A function that defines a kernel of `values` with the given body, in a new file."""

    def create_from_body(name, body):
        path = tmp_path / f"{name}.py"
        path.write_text(f"def {name}(values):\n    {body}\n")
        namespace = {"np": np, "__name__": "builtins"}
        exec(compile(path.read_text(), path, "exec"), namespace)
        return compile_in_place_kernel(namespace[name])

    return create_from_body


@pytest.mark.parametrize("is_terminal", [False, True])
def test_compilation_is_announced_once_on_terminal(create_kernel, capsys, monkeypatch, is_terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    kernel_compiler._announce_compilation.cache_clear()
    values = np.zeros(1)
    for name in ("first", "second"):
        create_kernel(name, "values[0] += 1")(values)
    assert values[0] == 2
    captured = capsys.readouterr()
    assert (captured.out, captured.err.count("compiling")) == ("", int(is_terminal))


def test_allocating_kernel_is_rejected_and_garbage_collection_resumes(create_kernel):
    with pytest.raises(TypingError, match="empty"):
        create_kernel("allocate", "values[0] = np.empty(3).size")(np.zeros(1))
    assert gc.isenabled()
