"""How CPU kernels are compiled and kept on disk."""

import hashlib
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they go without Numba's reference counts, which threads would fight over.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False}


@cache
def _digest(module: str) -> str:
    """Of a module of this package and those that it imports.

    Numba checks only a kernel's own file, and would miss an edit to the lanes that were inlined from another.
    """
    source = Path(__file__).with_name(f"{module}.py").read_text(encoding="utf-8")
    imported = re.findall(r"^from sarfocus\._devices\.cpu(?:\.| import )(\w+)", source, re.MULTILINE)
    return hashlib.sha256("".join([source, *map(_digest, imported)]).encode()).hexdigest()


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the interpreter's lock, and is cached on disk."""
    function.__qualname__ += f"_{_digest(function.__module__.rpartition('.')[2])[:12]}"
    return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """Compile a function that only kernels call, into each of its callers."""
    return cast(Function, numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))
