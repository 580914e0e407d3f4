"""Scores the learners of rules on cases that they were not taught, beside a random forest.

It needs a release build and `pip install pandas scikit-learn`. A table's answers are in its column
`class`, and a theory of the same name beside it is loaded first. Each result is a row of a Markdown
table, and the mean of ten shuffles for up to 100 cases, or else of three:

    python benches/learners.py TABLE.csv TAUGHT STRATEGY...
"""

import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from sklearn.ensemble import RandomForestClassifier

from program import mma

MOST_ASKED = 2000


def learned(theory: Path, known: pd.DataFrame, new: pd.DataFrame, strategy: str) -> list[float]:
    """The share right and the seconds spent learning. With no strategy, the rules stay as given."""
    with tempfile.TemporaryDirectory() as folder:
        memory, taught, asked = (Path(folder, name) for name in ("m", "a.csv", "b.csv"))
        known.to_csv(taught, index=False)
        new.to_csv(asked, index=False)
        if theory.exists():
            mma(memory, "load", theory)
        mma(memory, "teach", "class", taught, "--answer", "class", "--no-learn")
        start = time.perf_counter()
        if strategy:
            mma(memory, "learn", "class", "--strategy", strategy)
        seconds = time.perf_counter() - start
        answers = [str(reply["answer"]) for reply in mma(memory, "ask", "class", "--file", asked)]
        return [(new["class"] == answers).mean(), seconds]


def forest(known: pd.DataFrame, new: pd.DataFrame) -> list[float]:
    coded = pd.get_dummies(pd.concat([known, new]).drop(columns="class"))
    start = time.perf_counter()
    model = RandomForestClassifier(random_state=0).fit(coded[: len(known)], known["class"])
    seconds = time.perf_counter() - start
    return [model.score(coded[len(known) :], new["class"]), seconds]


def main(path: Path, taught: int, strategies: list[str]) -> None:
    table, theory = pd.read_csv(path, dtype=str, keep_default_na=False), path.with_suffix(".mma")
    shuffles = [table.sample(frac=1, random_state=n) for n in range(10 if taught <= 100 else 3)]
    splits = [(rows[:taught], rows[taught : taught + MOST_ASKED]) for rows in shuffles]
    for name in ["forest", *([""] if theory.exists() else []), *strategies]:
        each = [forest(*s) if name == "forest" else learned(theory, *s, name) for s in splits]
        right, seconds = pd.DataFrame(each).mean()
        print(f"| {path.stem} | {taught} | {name or 'as given'} | {right:.1%} | {seconds:.2f} s |")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])
