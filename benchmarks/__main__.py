"""Run benchmark cases beside their peers: python -m benchmarks S5 [S6 ...|all].

Each side runs in a process of its own, and all get the same treatment: see `measure.py`.
"""

import argparse
import importlib
import json
import pkgutil
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import cases

ROOT = Path(__file__).resolve().parent.parent


def find_cases():
    """Every case by name, with the module that lists it, in the order of their numbers."""
    found = {}
    for info in pkgutil.iter_modules(cases.__path__, f"{cases.__name__}."):
        for name, case in getattr(importlib.import_module(info.name), "CASES", {}).items():
            found[name] = (info.name, case)
    return dict(sorted(found.items(), key=lambda item: _natural(item[0])))


def _natural(name):
    return [int(part) if part.isdigit() else part for part in re.split(r"(\d+)", name)]


def matching(wanted, names):
    """The cases that a name stands for: "S5" is S5 and its variants, such as "S5-text"."""
    pattern = re.compile(rf"{re.escape(wanted)}(?!\d)", re.IGNORECASE)
    return [name for name in names if wanted == "all" or pattern.match(name)]


def python_for(peer, pythons):
    """The first Python that has the peer's module, or None. Ours starts a peer named "R ..."."""
    if peer.split()[0] == "R":
        return sys.executable
    code = "import importlib.util, sys; sys.exit(importlib.util.find_spec(sys.argv[1]) is None)"
    for python in pythons:
        asked = subprocess.run([python, "-c", code, peer.split()[0]], capture_output=True, cwd=ROOT)
        if asked.returncode == 0:
            return python
    return None


def in_child(python, module, name, folder, *arguments):
    """Run `measure.py` and return what it found."""
    with tempfile.TemporaryDirectory() as scratch:
        result = Path(scratch) / "result.json"
        command = [python, "-m", "benchmarks.measure", module, name, folder, result, *arguments]
        child = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
        if child.returncode == 0:
            return json.loads(result.read_text())
    lines = child.stderr.strip().splitlines()[-8:]
    return {"failed": "\n      ".join([f"exit code {child.returncode}", *lines])}


def cost(result):
    """What the sides are compared by: the best seconds, for one unit where there are units."""
    units = result["figures"].get("units", 1)
    return result["best"] / units if units else float("inf")


def show(side, result):
    for status in ("absent", "failed"):
        if status in result:
            print(f"  {side:<28} {status}: {result[status]}", flush=True)
            return
    figures = "  ".join(
        f"{name}={value:.6g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in result["figures"].items()
    )
    print(
        f"  {side:<28}{result['first']:>10.4g}{result['best']:>10.4g}{result['calls']:>6}"
        f"{result['peak'] / 1e6:>10,.0f}{result['extra'] / 1e6:>10,.0f}  {figures}",
        flush=True,
    )


def run_case(name, module, case, options):
    """Print one case; return whether every side that is present ran."""
    print(f"\n{name}: {case.work}", flush=True)
    with tempfile.TemporaryDirectory(prefix="annot-benchmark-") as folder:
        data = ["--data", options.data.resolve()] if options.data else []
        prepared = in_child(sys.executable, module, name, folder, *data)
        if prepared:
            show("input", prepared)
            return "failed" not in prepared
        print(f"  {'':<28}{'first s':>10}{'best s':>10}{'calls':>6}{'peak MB':>10}{'extra MB':>10}")
        results = {"ours": {}, "peers": {}}
        for kind, found in results.items():
            for side in getattr(case, kind):
                python = sys.executable if kind == "ours" else python_for(side, options.pythons)
                if python is None:
                    result = {"absent": "no Python has it; name one with --peer-python"}
                else:
                    arguments = ["--side", kind, side, "--warm", str(options.warm)]
                    result = in_child(python, module, name, folder, *arguments)
                found[side] = result
                show(f"ours {side}" if kind == "ours" else side, result)
    ours, peers = ({s: r for s, r in found.items() if "best" in r} for found in results.values())
    for peer, theirs in peers.items():
        for side, mine in ours.items():
            print(
                f"  ours {side} against {peer}: {cost(theirs) / cost(mine):.3g}x the speed, "
                f"{mine['peak'] / theirs['peak']:.2g}x the peak memory"
            )
    return not any("failed" in result for found in results.values() for result in found.values())


def main():
    found = find_cases()
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="+", metavar="CASE", help=f"all, or of: {' '.join(found)}")
    parser.add_argument("--data", type=Path, help="the folder of real data sets")
    parser.add_argument(
        "--peer-python",
        action="extend",
        nargs="+",
        default=[],
        metavar="PATH",
        help="Pythons in which to look for peers, in this order, before the running one",
    )
    parser.add_argument("--warm", type=int, default=5, help="most calls after the first")
    options = parser.parse_args()
    # Not resolved: a virtual environment's Python is a link to one without its packages.
    options.pythons = [*(Path(path).absolute() for path in options.peer_python), sys.executable]
    for python in options.pythons:
        if not Path(python).is_file():
            parser.error(f"--peer-python: {python} does not exist")
    names = {}
    for wanted in options.names:
        if not matching(wanted, found):
            parser.error(f"no case {wanted!r}; there are: {' '.join(found)}")
        names.update(dict.fromkeys(matching(wanted, found)))
    ran = [run_case(name, *found[name], options) for name in names]
    return 0 if all(ran) else 1


if __name__ == "__main__":
    sys.exit(main())
