"""Runs the release build of the mma program."""

import json
import subprocess
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
PROGRAM = HERE.parent / "target" / "release" / "mma"


def mma(memory: Path, *words: object) -> list[Any]:
    command = [PROGRAM, "--json", "--memory", memory, *words]
    done = subprocess.run(list(map(str, command)), check=True, capture_output=True)
    return [json.loads(line) for line in done.stdout.splitlines()]
