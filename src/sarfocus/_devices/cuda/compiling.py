"""Compiles the kernels in this folder with NVRTC, each variant when it is first used, and passes them structures."""

import hashlib
import re
import struct
import threading
from functools import cache, partial
from pathlib import Path
from typing import Any

import cupy
import numpy as np

from sarfocus._host.caches import say_compiling, without_cupy_cache

_FOLDER = Path(__file__).parent
# CuPy does not tell whether it has a kernel in its cache, but one from there comes in far less time than this.
_COMPILING_S = 0.5
_TYPE_NAMES = {
    "i1": "signed char",
    "u1": "unsigned char",
    "i2": "short",
    "u2": "unsigned short",
    "i4": "int",
    "u4": "unsigned int",
    "i8": "long long",
    "u8": "unsigned long long",
    "f4": "float",
    "f8": "double",
}


@cache
def compiled(name: str, *template: np.dtype[Any] | int | bool | str, file: str | None = None) -> Any:
    """The kernel `name<template...>`, from `name`.cu unless another file is named."""
    expression = instance(name, *template)
    # CuPy's disk cache is keyed on the text that it is given, which must therefore change with what it includes.
    text = (_FOLDER / f"{file or name}.cu").read_text(encoding="utf-8")
    source = f"// {_digest(text)} {expression}\n{text}"
    module = partial(cupy.RawModule, code=source, options=("-std=c++17", f"-I{_FOLDER}"), name_expressions=[expression])
    (notice := threading.Timer(_COMPILING_S, say_compiling)).start()
    try:
        return module().get_function(expression)
    except OSError as error:
        without_cupy_cache(error)
        return module().get_function(expression)
    finally:
        notice.cancel()


def _digest(text: str) -> str:
    """Of a source and all that it includes."""
    included = ((_FOLDER / name).read_text(encoding="utf-8") for name in re.findall(r'#include "(.+)"', text))
    return hashlib.sha256("".join([text, *map(_digest, included)]).encode()).hexdigest()


def instance(name: str, *template: np.dtype[Any] | int | bool | str) -> str:
    """`name<template...>`, as C++ spells it."""
    return f"{name}<{', '.join(_spelt(argument) for argument in template)}>"


def _spelt(argument: np.dtype[Any] | int | bool | str) -> str:
    if isinstance(argument, np.dtype):
        return _TYPE_NAMES[f"{argument.kind}{argument.itemsize}"]
    return argument if isinstance(argument, str) else str(argument).lower()


def structure(*fields: int | float) -> Any:
    """A kernel's argument for a struct whose members are all 8 bytes: int64 or a pointer for an int, else double."""
    packed = struct.pack("".join("d" if isinstance(field, float) else "q" for field in fields), *fields)
    return np.frombuffer(packed, f"V{len(packed)}").copy()
