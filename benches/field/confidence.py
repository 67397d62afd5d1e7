"""Prints how often a locator's rows are right, for each range of their confidence.

usage: confidence.py 'soundward locate {audio} --array {array} --threshold 0.05' SET...
A row is right if a source that no surer row has taken is within 20 degrees. docs/accuracy.md has the results.
"""

import csv
import shlex
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

from score import LIMIT_DEG, Row, angle_deg, array_of, by_step, recordings

EDGES = [0.2, 0.4, 0.6, 0.8, 0.95]
FALSE, CLEAR, FAINT = range(3)


def verdicts(rows: list[Row], spans: list[Row]) -> list[tuple[float, int]]:
    """Each row's confidence, and whether it is false or belongs to a clear or a faint source."""
    truth, judged = by_step(spans), []
    taken: dict[int, set[str]] = defaultdict(set)
    for row in sorted(rows, key=lambda row: -float(row["confidence"])):
        step = int(10 * float(row["time_s"]) + 1e-6)
        free = [(angle_deg(row, span), name) for name, span in truth[step].items() if name not in taken[step]]
        angle, name = min(free, default=(180.0, ""))
        verdict = FALSE
        if angle <= LIMIT_DEG:
            taken[step].add(name)
            verdict = CLEAR if truth[step][name]["required"] == "1" else FAINT
        judged.append((float(row["confidence"]), verdict))
    return judged


def main(command: str, folders: list[Path]) -> None:
    judged = []
    for folder in folders:
        for audio, spans in recordings(folder).items():
            words = [word.format(audio=audio, array=array_of(audio, folder)) for word in shlex.split(command)]
            printed = subprocess.run(words, capture_output=True, text=True, check=True).stdout
            judged += verdicts(list(csv.DictReader(printed.splitlines())), spans)
    confidences, found = np.array(judged).T
    print("up to, rows, mean confidence, share right, share right if faint sources count too")
    for index, edge in enumerate([*EDGES, 1]):
        chosen = np.digitize(confidences, EDGES) == index
        clear = chosen & (found != FAINT)
        shares = (np.mean(found[among] != FALSE) for among in (clear, chosen))
        print(edge, clear.sum(), *(f"{value:.3f}" for value in (confidences[clear].mean(), *shares)), sep=", ")


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(sys.argv[1], [Path(name) for name in sys.argv[2:]])
