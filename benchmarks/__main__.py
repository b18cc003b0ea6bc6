"""python -m benchmarks [NAME...] prints the tables of those benchmarks, or of all."""

import argparse
import pkgutil
from importlib import import_module

import benchmarks
from benchmarks import timing


def main() -> None:
    names = [each.name for each in pkgutil.iter_modules(benchmarks.__path__) if each.name not in ("__main__", "timing")]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=benchmarks.__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(names)}; by default all")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to see that a benchmark works")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(names):
        parser.error(f"there is no benchmark {', '.join(sorted(unknown))}. Choose from {', '.join(names)}")
    print(timing.hardware(), flush=True)
    for name in arguments.names or names:
        import_module(f"benchmarks.{name}").run(quick=arguments.quick)
        timing.release_memory()


if __name__ == "__main__":
    main()
