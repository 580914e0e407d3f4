"""Scores `mma explain` on Triangle-COPA, by Maslan, Roemmele and Gordon.

It needs a release build, and a folder with TriCOPA.txt, TriCOPA-answers.txt and tricopa-kb.lisp.
The axioms become a theory, in which each `etc` literal is assumable at its probability, or at CAP
if that is less. A question's observations are explained together with each of its answers. The
first row is for choosing the likelier of the two. The second is for choosing the answer under
which the observations are likelier, and then as the first does:

    python benches/triangle_copa.py FOLDER CAP [OPTION...]
"""

import math
import re
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from program import mma

Form = list[Any]
# What a goal costs that no axiom accounts for.
UNEXPLAINED = 1000.0


def forms(text: str) -> list[Form]:
    stack: list[Form] = [[]]
    for token in re.findall(r"[()]|[^\s()]+", re.sub(r";.*", "", text)):
        if token == "(":
            stack.append([])
        elif token == ")":
            stack[-2].append(stack.pop())
        else:
            stack[-1].append(token)
    return stack[0]


def literals(form: Form) -> list[Form]:
    return form[1:] if form[0] == "and" else [form]


def goal(literal: Form) -> str:
    """In the data a variable is in lower case, and a constant is not."""
    name, *args = literal
    terms = (f"_{arg}" if arg[0].islower() else f"'{arg}'" for arg in args)
    return "'" + name.replace("'", "!") + f"'({', '.join(terms)})"


def clauses(axiom: Form, cap: float) -> list[str]:
    _, body, head = axiom
    lines, conditions = [], []
    for name, *args in literals(body):
        if name.startswith("etc"):
            chance, *args = args
            lines.append(f":- assumable({goal([name, *args])}, {min(cap, float(chance))}).")
        conditions.append(goal([name, *args]))
    return lines + [f"{goal(one)} :- {', '.join(conditions)}." for one in literals(head)]


def main(folder: Path, cap: float, options: list[str]) -> None:
    lines = (folder / "TriCOPA.txt").read_text().splitlines()
    stated = [literals(forms(line)[0]) for line in lines if line.startswith("(")]
    answers = (folder / "TriCOPA-answers.txt").read_text().split()[1::2]
    axioms = forms((folder / "tricopa-kb.lisp").read_text())
    used = [one for part in stated + [literals(own[1]) for own in axioms] for one in part]
    named = {f"{goal(one).split('(')[0]}/{len(one) - 1}" for one in used}
    source = [f":- dynamic {name}." for name in sorted(named)]
    source += [line for axiom in axioms for line in clauses(axiom, cap)]

    with tempfile.TemporaryDirectory() as scratch:
        theory, start = Path(scratch, "axioms.mma"), time.perf_counter()
        theory.write_text("\n".join(source))

        def cost(observed: list[Form]) -> float:
            """Of the best explanation, as the negative logarithm of its probability."""
            words = [*map(goal, observed), "--theory", theory, "--limit", 1, *options]
            best = mma(Path(scratch, "none"), "explain", *words)[0]["hypotheses"][0]
            return UNEXPLAINED * len(best["unexplained"]) - math.log(best["probability"])

        sides = []
        for number, answer in enumerate(answers):
            seen, *both = stated[3 * number : 3 * number + 3]
            both = both if answer == "a" else both[::-1]
            sides.append([(cost(seen + one), cost(one)) for one in both])
    print(f"{4 * len(sides)} explanations in {time.perf_counter() - start:.0f} s")
    for name, weight in [("joint", 0), ("likelihood", 1)]:
        keys = [[(round(j - weight * p, 6), round(j, 6)) for j, p in both] for both in sides]
        right, tied = sum(a < b for a, b in keys), sum(a == b for a, b in keys)
        print(f"| {cap} | {name} | {right} | {tied} | {len(keys) - right - tied} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]), sys.argv[3:])
