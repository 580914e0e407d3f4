"""Times the mma program beside FAISS, SWI-Prolog and SQLite, and scores it beside scikit-learn.

It needs a release build, `swipl`, and `pip install faiss-cpu pandas scikit-learn`:

    python benches/peers.py                # speed, on rows made up from a seed
    python benches/peers.py TABLE.csv...   # accuracy, on tables whose last column is the answer
"""

import csv
import json
import resource
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import faiss
import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsClassifier

HERE = Path(__file__).resolve().parent
PROGRAM = HERE.parent / "target" / "release" / "mma"
CASES, QUERIES, NEIGHBOURS = 1_000_000, 4000, 10
LEVELS = [3, 4, 6, 10, 15, 30, 60, 150, 400, 800]


def mma(memory: Path, *words: object) -> list[Any]:
    command = [PROGRAM, "--json", "--memory", memory, *words]
    done = subprocess.run(list(map(str, command)), check=True, capture_output=True)
    return [json.loads(line) for line in done.stdout.splitlines()]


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
    ours = least(lambda: mma(next(fresh), "teach", "t", cases, "--answer=label"), time.perf_counter)
    theirs = least(lambda: insert(cases, next(fresh)), time.perf_counter)
    report("Teach a million rows", ours, "Python's sqlite3", theirs)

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


def accuracy(folder: Path, path: Path) -> list[float]:
    """Three-fold accuracy of analogy, of LID, of five nearest neighbours and of a random forest."""
    cells, features = pd.read_csv(path, dtype=str, keep_default_na=False), pd.read_csv(path)
    # In a table sorted by answer, the order would decide ties between neighbours.
    order = np.random.default_rng(0).permutation(len(cells))
    cells, features, answer = cells.iloc[order], features.iloc[order], cells.columns[-1]
    truth, features = cells[answer].to_numpy(), features.drop(columns=answer)
    numbers = features.select_dtypes("number")
    scaled = (numbers.fillna(numbers.median()) - numbers.min()) / (numbers.max() - numbers.min())
    words = cells.drop(columns=[answer, *numbers.columns])
    coded = [pd.get_dummies(words) * 0.5**0.5] if len(words.columns) else []
    vectors, right = pd.concat([scaled.fillna(0), *coded], axis=1).to_numpy(float), np.zeros(4)
    for fold, (known, new) in enumerate(KFold(3).split(vectors)):
        memory = folder / f"{path.stem}{fold}.db"
        cells.iloc[known].to_csv(folder / "known.csv", index=False)
        cells.iloc[new].to_csv(folder / "new.csv", index=False)
        mma(memory, "teach", "t", folder / "known.csv", "--answer", answer)
        ask = "ask", "t", "--file", folder / "new.csv", "--strategy"
        given = [[str(r["answer"]) for r in mma(memory, *ask, name)] for name in ("analogy", "lid")]
        peers = KNeighborsClassifier(weights="distance"), RandomForestClassifier(random_state=0)
        given += [peer.fit(vectors[known], truth[known]).predict(vectors[new]) for peer in peers]
        right += (np.array(given) == truth[new]).sum(axis=1)
    return list(right / len(truth))


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if tables := [Path(table) for table in sys.argv[1:]]:
            scores = {table.stem: accuracy(folder, table) for table in tables}
            scores["mean"] = list(np.mean(list(scores.values()), axis=0))
            for table, shares in scores.items():
                print(f"| {table} |", *(f"{share:.1%} |" for share in shares))
            return
        storage_and_recall(folder)
        for program in "takeuchi", "sorting", "derivatives", "derangements":
            solve(folder, program)


if __name__ == "__main__":
    main()
