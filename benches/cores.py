"""Times one task's learning plan on one core and on two, as the best of five.

It needs Linux, two cores and a release build. The plan's time is from its first step to its last,
and the command's also takes in starting, blame, evaluation and the commits:

    python benches/cores.py TABLE.csv COLUMN
"""

import os
import sys
import tempfile
import time
from pathlib import Path

from program import mma

REPEATS = 5


def learned(memory: Path, cores: list[int]) -> tuple[float, float]:
    """The seconds that the plan took, and the whole command."""
    os.sched_setaffinity(0, cores)
    start = time.perf_counter()
    lesson = mma(memory, "learn", "task")[0]["lesson"]
    seconds = time.perf_counter() - start
    mma(memory, "unload", "task.learned")
    return max(step["span"][1] for step in lesson["plans"][0]) / 1e6, seconds


def main(table: Path, column: str) -> None:
    cores = sorted(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as folder:
        memory = Path(folder, "mma.db")
        mma(memory, "teach", "task", table, "--answer", column, "--no-learn")
        runs = [[learned(memory, cores[:count]) for count in (1, 2)] for _ in range(REPEATS)]
    for part, name in enumerate(["The plan", "`mma learn`"]):
        one, two = (min(run[side][part] for run in runs) for side in (0, 1))
        print(f"| {name} | {one:.2f} s | {two:.2f} s | {one / two:.2f} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
