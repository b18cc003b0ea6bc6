"""Compiles CUDA kernels with NVRTC, which needs no GPU: the files named, or else every .cu under src.

A template is compiled only when it is used, so each file lists variants in lines such as

    // example: move<float, short, 1, true, true>
"""

import argparse
import ctypes
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import files
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "src"
HEADERS = SOURCE / "sarfocus" / "_devices" / "cuda"


def load_nvrtc() -> ctypes.CDLL:
    libraries = {path.name: str(path.locate()) for path in files("nvidia-cuda-nvrtc") or ()}
    # NVRTC opens its built-ins by name, and finds them outside the system's folders only if they are already loaded.
    ctypes.CDLL(next(path for name, path in libraries.items() if re.match(r"(lib)?nvrtc-builtins(\.so|64)", name)))
    return ctypes.CDLL(next(path for name, path in libraries.items() if re.match(r"(lib)?nvrtc(\.so|64)", name)))


def compile_file(nvrtc: ctypes.CDLL, path: Path, options: list[str]) -> tuple[bool, str]:
    """Whether the file's examples compile, and what the compiler said."""
    text = path.read_text(encoding="utf-8")
    examples = re.findall(r"^// example: (.+?)\s*$", text, re.MULTILINE)
    if not examples:
        return False, "It has no line '// example: name<...>', so none of its kernels would be compiled."
    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), text.encode(), str(path).encode(), 0, None, None)
    for example in examples:
        nvrtc.nvrtcAddNameExpression(program, example.encode())
    spelt = [option.encode() for option in (*options, f"-I{path.parent}")]
    status = nvrtc.nvrtcCompileProgram(program, len(spelt), (ctypes.c_char_p * len(spelt))(*spelt))
    nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size))
    log = ctypes.create_string_buffer(size.value)
    nvrtc.nvrtcGetProgramLog(program, log)
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    return status == 0, log.value.decode().strip()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--architecture", default="sm_90")
    parser.add_argument("--resources", action="store_true", help="print each kernel's registers and spills")
    arguments = parser.parse_args()
    options = ["-std=c++17", f"-I{HEADERS}", f"-arch={arguments.architecture}"]
    options += ["--ptxas-options=-v"] if arguments.resources else []
    nvrtc, paths = load_nvrtc(), arguments.files or sorted(SOURCE.rglob("*.cu"))
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda path: compile_file(nvrtc, path, options), paths))
    for path, (compiled, log) in zip(paths, results, strict=True):
        print(f"{'ok' if compiled else 'FAILED'}: {path.name}", *log.splitlines(), sep="\n    ")
    return 0 if all(compiled for compiled, _ in results) else 1


if __name__ == "__main__":
    sys.exit(main())
