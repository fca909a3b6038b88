"""A disk cache for numba kernels that is keyed on all compiled sources of the package.

numba's own cache checks only the file that defines a kernel, although the machine code includes
the kernel's callees from other files.
"""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba.core.caching import CompileResultCacheImpl, FunctionCache

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
_COMPILED_SOURCE_MARKERS = (
    b"compile_with_numba",
    b"compile_in_place_kernel",
    b"import numba",
    b"from numba",
)


def read_compiled_sources() -> dict[Path, bytes]:
    """Return the contents of the package's modules that use numba, in the order of their paths."""
    # An editor's lock file may be a dangling symbolic link with the same suffix.
    paths = filter(Path.is_file, sorted(_PACKAGE_DIRECTORY.rglob("*.py")))
    sources = {path: path.read_bytes() for path in paths}
    return {
        path: source
        for path, source in sources.items()
        if any(marker in source for marker in _COMPILED_SOURCE_MARKERS)
    }


# Computed on import, so that a running process does not store old code under an upgrade's digest.
_SOURCE_DIGEST = hashlib.sha256(b"\0".join(read_compiled_sources().values())).hexdigest()[:16]


class _DigestCacheImpl(CompileResultCacheImpl):
    """Adds the source digest to the name of each cache file.

    A digest in the index alone would not suffice. numba writes the index first and reuses the names
    of data files, so a failed write would leave a new index that refers to old machine code.
    """

    def get_filename_base(self, fullname: str, abiflags: str) -> str:
        return f"{super().get_filename_base(fullname, abiflags)}.{_SOURCE_DIGEST}"


class KernelCache(FunctionCache):
    """The cache of one kernel. An `OSError` is a cache miss, or a skipped write.

    The constructor raises `RuntimeError` if no cache directory is writable.
    """

    _impl_class = _DigestCacheImpl

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(OSError):
            return super().load_overload(sig, target_context)
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            self._remove_stale_files()
            super().save_overload(sig, data)

    def _remove_stale_files(self) -> None:
        """Remove this kernel's files for other source digests."""
        kernel_name = self._impl.filename_base.rpartition("-")[0]
        for path in Path(self.cache_path).glob(f"{kernel_name}-*.nb[ic]"):
            if _SOURCE_DIGEST not in path.name:
                path.unlink(missing_ok=True)
