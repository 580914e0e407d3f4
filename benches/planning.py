"""Plans competition problems before and after practice, beside Fast Downward's lama-first.

It needs a release build and `pip install up-fast-downward`. Each folder in FOLDER is a domain, with
domain.pddl and instance-1.pddl, instance-2.pddl and so on. An agent practises on the first half,
and the table is of the second:

    python benches/planning.py FOLDER
"""

import re
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from program import mma

SECONDS = 60


class Result(NamedTuple):
    expanded: int
    length: int | None
    seconds: float


def cpu() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def ours(memory: Path, problem: Path, *words: str) -> Result:
    start = cpu()
    (reply,) = mma(memory, "plan", problem.with_name("domain.pddl"), problem, *words)
    return Result(reply["expanded"], reply["plan"] and len(reply["plan"]), cpu() - start)


def lama(scratch: Path, problem: Path) -> Result:
    package = find_spec("up_fast_downward")
    assert package and package.origin, "pip install up-fast-downward"
    driver = Path(package.origin).with_name("downward") / "fast-downward.py"
    options = ["--overall-time-limit", str(SECONDS), "--alias", "lama-first"]
    command = [sys.executable, str(driver), *options, str(problem.with_name("domain.pddl"))]
    start = cpu()
    log = subprocess.run([*command, problem], cwd=scratch, capture_output=True, check=False).stdout
    expanded, length = (re.search(own + rb" (\d+)", log) for own in (b"Expanded", b"Plan length:"))
    return Result(
        int(expanded[1]) if expanded else 0, int(length[1]) if length else None, cpu() - start
    )


def row(domain: Path, scratch: Path) -> str:
    count = len(list(domain.glob("instance-*.pddl")))
    problems = [domain / f"instance-{number}.pddl" for number in range(1, count + 1)]
    fresh, practised = scratch / "fresh.db", scratch / "practised.db"
    practice = sum(ours(practised, own, "--learn").seconds for own in problems[: count // 2])
    planners: list[Callable[[Path], Result]] = [
        lambda own: ours(fresh, own),
        lambda own: ours(practised, own),
        lambda own: lama(scratch, own),
    ]
    results = [[planner(own) for planner in planners] for own in problems[count // 2 :]]
    shared = [each for each in results if all(own.length is not None for own in each)]
    sides = range(len(planners))
    cells = [
        [str(sum(each[side].length is not None for each in results)) for side in sides],
        [f"{sum(each[side].expanded for each in shared):,}" for side in sides],
        [str(sum(each[side].length or 0 for each in shared)) for side in sides],
        [f"{sum(each[side].seconds for each in shared):.2f}" for side in sides],
    ]
    figures = " | ".join(" / ".join(cell) for cell in cells)
    return f"| {domain.name}, {len(results)} | {figures} | {practice:.1f} |"


def main(folder: Path) -> None:
    print("Each cell has before / after / lama-first, over the problems that all three solve.\n")
    print("| Domain, problems | Solved | Expanded | Steps | CPU seconds | Practice, s |")
    print("| --- " * 6 + "|")
    for domain in sorted(own.parent for own in folder.resolve().glob("*/domain.pddl")):
        with tempfile.TemporaryDirectory() as scratch:
            print(row(domain, Path(scratch)), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
