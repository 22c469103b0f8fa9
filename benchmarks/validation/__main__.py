"""Run validation studies: python -m benchmarks.validation [STUDY ...] [--data DIR]."""

import argparse
import importlib
import inspect
from pathlib import Path

STUDIES = ["coverage", "width", "savings", "planning", "bootstrap", "prevalence"]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.validation", description=__doc__)
    parser.add_argument("studies", nargs="*", help=f"any of {STUDIES}; all by default")
    parser.add_argument("--data", type=Path, help="the folder of fully labelled data sets")
    parser.add_argument("--draws", type=int, default=1000, help="samples in each cell")
    parser.add_argument("--only", default="", help="a pattern that a cell's name must match")
    arguments = parser.parse_args()
    if unknown := set(arguments.studies) - set(STUDIES):
        parser.error(f"there is no study {unknown.pop()!r}")
    for name in arguments.studies or STUDIES:
        study = importlib.import_module(f"{__package__}.{name}").main
        print(f"\n## {name}\n", flush=True)
        study(**{key: getattr(arguments, key) for key in inspect.signature(study).parameters})


if __name__ == "__main__":
    main()
