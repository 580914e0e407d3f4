"""Scores the mma program beside scikit-learn and River, whose learners keep their defaults.

It needs a release build and `pip install pandas river scikit-learn`. A file's last column is the
answer. Each result is a row of a Markdown table:

    python benches/accuracy.py tables TABLE.csv...
    python benches/accuracy.py quantities TABLE.csv...
    python benches/accuracy.py texts FOLDER...       # each with train.csv and test.csv
    python benches/accuracy.py streams TABLE.csv...  # of numbers, in time order
"""

import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from river.forest import ARFClassifier
from sklearn import ensemble
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

from program import mma

Scores = dict[str, float]


class Pupil:
    """A new agent that has been given some cases, and has not learned from them yet."""

    def __init__(self, known: pd.DataFrame, new: pd.DataFrame, *flags: str) -> None:
        self.folder = tempfile.TemporaryDirectory()
        self.memory, taught, self.asked = (Path(self.folder.name, n) for n in ("m", "a", "b"))
        known.to_csv(taught, index=False)
        new.to_csv(self.asked, index=False)
        mma(self.memory, "teach", "t", taught, "--answer", new.columns[-1], "--no-learn", *flags)

    def answers(self, strategy: str) -> pd.DataFrame:
        mma(self.memory, "learn", "t", "--strategy", strategy)
        replies = pd.DataFrame(mma(self.memory, "ask", "t", "--file", self.asked), dtype=object)
        return replies.reindex(columns=["answer", "learned_rule"])


def cells(path: Path) -> pd.DataFrame:
    # In a table sorted by answer, the order would decide ties between neighbours.
    return pd.read_csv(path, dtype=str, keep_default_na=False).sample(frac=1, random_state=0)


def folds(path: Path) -> Iterator[tuple[pd.DataFrame, pd.DataFrame, Any, Any]]:
    """The cases to teach and to ask, as cells and as scaled numbers with one-hot categories."""
    table = cells(path)
    numbers = pd.read_csv(path).loc[table.index].iloc[:, :-1].select_dtypes("number")
    scaled = (numbers.fillna(numbers.median()) - numbers.min()) / (numbers.max() - numbers.min())
    words = table.iloc[:, :-1].drop(columns=numbers.columns)
    coded = [pd.get_dummies(words) * 0.5**0.5] if len(words.columns) else []
    vectors = pd.concat([scaled.fillna(0), *coded], axis=1).to_numpy(float)
    for known, new in KFold(3).split(vectors):
        yield table.iloc[known], table.iloc[new], vectors[known], vectors[new]


def own_scores(known: pd.DataFrame, new: pd.DataFrame, strategies: list[str]) -> Scores:
    pupil, scores = Pupil(known, new), {}
    for strategy in strategies:
        replies = pupil.answers(strategy)
        scores[strategy] = np.mean(replies["answer"].map(str).to_numpy() == new.iloc[:, -1])
        if strategy == "default":
            scores["by rule"] = replies["learned_rule"].notna().mean()
    return scores


def tables(path: Path) -> Scores:
    peers = {
        "5 neighbours": KNeighborsClassifier(weights="distance"),
        "forest": ensemble.RandomForestClassifier(random_state=0),
        "boosting": ensemble.HistGradientBoostingClassifier(early_stopping=False, random_state=0),
        "logistic": LogisticRegression(max_iter=1000),
    }
    each = [
        own_scores(known, new, ["default", "analogy", "lid"])
        | {n: p.fit(x, known.iloc[:, -1]).score(y, new.iloc[:, -1]) for n, p in peers.items()}
        for known, new, x, y in folds(path)
    ]
    return dict(pd.DataFrame(each).mean() * 100)


def quantities(path: Path) -> Scores:
    each = []
    for known, new, x, y in folds(path):
        pupil = Pupil(known, new, f"--kind={new.columns[-1]}=number")
        given = {name: pupil.answers(name)["answer"].to_numpy() for name in ("default", "analogy")}
        forest = ensemble.RandomForestRegressor(random_state=0)
        given["forest"] = forest.fit(x, known.iloc[:, -1].astype(float)).predict(y)
        each.append(pd.DataFrame(given, dtype=float).sub(new.iloc[:, -1].to_numpy(float), axis=0))
    return dict(pd.concat(each).abs().mean(skipna=False))


def texts(folder: Path) -> Scores:
    known, new = cells(folder / "train.csv"), cells(folder / "test.csv")
    scores: Scores = {}
    grams = make_union(
        TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True),
        TfidfVectorizer(ngram_range=(2, 5), sublinear_tf=True, analyzer="char_wb"),
    )
    for share, taught in ("", known), (", from ten each", known.groupby(new.columns[-1]).head(10)):
        svm = make_pipeline(grams, LinearSVC()).fit(taught.iloc[:, 0], taught.iloc[:, -1])
        own = own_scores(taught, new, ["default", "analogy"])
        own["SVM"] = svm.score(new.iloc[:, 0], new.iloc[:, -1])
        scores |= {name + share: score * 100 for name, score in own.items()}
    return scores


def streams(path: Path) -> Scores:
    table, start = pd.read_csv(path), time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        *rows, tally = mma(Path(folder, "m"), "run", "t", path, "--answer", table.columns[-1])
    middle, forest, right = time.perf_counter(), ARFClassifier(seed=0), 0
    for problem, truth in zip(
        table.iloc[:, :-1].to_dict("records"), table.iloc[:, -1], strict=True
    ):
        right += forest.predict_one(problem) == truth
        forest.learn_one(problem, truth)
    return {
        "default": tally["right"] / len(table) * 100,
        "by rule": sum("learned_rule" in row for row in rows) / len(table) * 100,
        "seconds": middle - start,
        "adaptive forest": right / len(table) * 100,
        "its seconds": time.perf_counter() - middle,
    }


def main() -> None:
    measure = {job.__name__: job for job in (tables, quantities, texts, streams)}[sys.argv[1]]
    scores = pd.DataFrame({Path(name).stem: measure(Path(name)) for name in sys.argv[2:]}).T
    if measure is tables:
        scores.loc["mean"] = scores.mean()
    print("| |", " | ".join(scores.columns), "|")
    for name, row in scores.iterrows():
        print(f"| {name} |", " | ".join(f"{score:.4g}" for score in row), "|")


if __name__ == "__main__":
    main()
