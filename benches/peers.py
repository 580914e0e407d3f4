"""Times the mma program beside FAISS, SWI-Prolog and SQLite, on rows made up from a seed.

It needs a release build, `swipl`, and `pip install faiss-cpu pandas`.
"""

import csv
import resource
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import faiss
import numpy as np
import pandas as pd

from program import HERE, mma

CASES, QUERIES, NEIGHBOURS = 1_000_000, 4000, 10
LEVELS = [3, 4, 6, 10, 15, 30, 60, 150, 400, 800]


def children_cpu() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def least(work: Callable[[], object], clock: Callable[[], float]) -> float:
    """The least of three timings."""

    def once() -> float:
        start = clock()
        work()
        return clock() - start

    return min(once() for _ in range(3))


def report(job: str, ours: float, peer: str, theirs: float) -> None:
    print(
        f"| {job} | {ours * 1e3:.4g} ms | {peer} | {theirs * 1e3:.4g} ms | {theirs / ours:.3g}x |"
    )


def made_up(count: int) -> np.ndarray:
    """Ten codes and ten numbers in [0, 1] around 300 centres, with one value in twenty absent."""
    rng = np.random.default_rng(0)
    centre = (rng.random(count) ** 2 * 300).astype(int)
    usual = rng.integers(0, LEVELS, (300, 10))[centre]
    codes = np.where(rng.random(usual.shape) < 0.85, usual, rng.integers(0, LEVELS, usual.shape))
    numbers = rng.random((300, 10))[centre] + rng.normal(0, 0.05, usual.shape)
    rows = np.hstack([codes, numbers.clip(0, 1).round(3)])
    return np.where(rng.random(rows.shape) < 0.05, np.nan, rows)


def as_table(rows: np.ndarray, path: Path) -> Path:
    table = pd.DataFrame(rows).add_prefix("f")
    for name in table.columns[:10]:
        table[name] = table[name].map("k{:.0f}".format, na_action="ignore")
    table.assign(label=np.where(rows[:, 10] > 0.5, "high", "low")).to_csv(path, index=False)
    return path


def insert(table: Path, database: Path) -> None:
    with table.open(newline="") as file, sqlite3.connect(database) as connection:
        rows = csv.reader(file)
        names = next(rows)
        connection.execute(f"CREATE TABLE t ({','.join(names)})")
        connection.executemany(f"INSERT INTO t VALUES ({','.join('?' for _ in names)})", rows)
    connection.close()


def storage_and_recall(folder: Path) -> None:
    rows, fresh = made_up(CASES + QUERIES), (folder / f"{n}.db" for n in range(6))
    cases = as_table(rows[:CASES], folder / "cases.csv")
    store = "--answer=label", "--no-learn"
    ours = least(lambda: mma(next(fresh), "teach", "t", cases, *store), time.perf_counter)
    theirs = least(lambda: insert(cases, next(fresh)), time.perf_counter)
    report("Store a million rows", ours, "Python's sqlite3", theirs)

    # FAISS takes a negative value for a category.
    vectors = np.hstack([-1 - rows[:, :10], rows[:, 10:]]).astype(np.float32)
    faiss.omp_set_num_threads(1)
    index, saved = faiss.IndexFlat(20, faiss.METRIC_GOWER), str(folder / "index")
    index.add(vectors[:CASES])
    faiss.write_index(index, saved)
    recall = (folder / "0.db", "recall", "t", "--distance=gower", "-k", NEIGHBOURS, "--file")
    few, queries = vectors[CASES : CASES + 20], as_table(rows[CASES:], folder / "queries.csv")
    found = [[near["distance"] for near in line["neighbours"]] for line in mma(*recall, queries)]
    if not np.allclose(found[: len(few)], index.search(few, NEIGHBOURS)[0], atol=1e-5):
        sys.exit("the neighbours differ from FAISS's")
    ours = least(lambda: mma(*recall, queries), children_cpu) / QUERIES
    theirs = least(lambda: index.search(few, NEIGHBOURS), time.process_time) / len(few)
    report("Top 10 of a million, CPU a query", ours, "FAISS", theirs)

    one = as_table(rows[-1:], folder / "one.csv")
    ours = least(lambda: mma(*recall, one), time.perf_counter)
    theirs = least(lambda: faiss.read_index(saved).search(few[:1], NEIGHBOURS), time.perf_counter)
    report("The same from a cold process", ours, "FAISS, loading its index", theirs)


def solve(folder: Path, name: str) -> None:
    memory, source = folder / "solve.db", HERE / "programs.pl"
    mma(memory, "load", source)
    query = ("query", f"{name}(X)", "--max-steps", 10**11)
    swipl = ["swipl", "-O", "-g", f"{name}(X), print(X)", "-t", "halt", str(source)]
    if mma(memory, *query) != [{"X": int(subprocess.check_output(swipl))}]:
        sys.exit(f"{name} differs from SWI-Prolog's")
    ours = least(lambda: mma(memory, *query), children_cpu)
    theirs = least(lambda: subprocess.check_output(swipl), children_cpu)
    report(f"Solve `{name}`, CPU", ours, "SWI-Prolog `-O`", theirs)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        storage_and_recall(folder)
        for program in "takeuchi", "sorting", "derivatives", "derangements":
            solve(folder, program)


if __name__ == "__main__":
    main()
