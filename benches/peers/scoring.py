"""The DCASE 2021 counts in NumPy and scipy, on the label files of benches/metrics.rs."""

import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from compare import Peers

# A block and class, its frames, and their directions.
Blocks = dict[tuple[int, int], dict[int, NDArray[np.float64]]]


def labels(file: int, error: int) -> str:
    cells = [(frame, lane, (frame + 17 * lane + error) // 45) for frame in range(600) for lane in range(3)]
    return "".join(
        f"{frame},{(file + event * (lane + 1)) % 12},{lane},{(frame + 100 * lane + error * event) % 180},10\n"
        for frame, lane, event in cells
        if (event + lane) % 3
    )


def read(path: Path) -> Blocks:
    rows = np.loadtxt(path, delimiter=",", ndmin=2)
    rows = rows[np.lexsort((rows[:, 1], rows[:, 0]))]
    azimuth, elevation = np.radians(rows[:, 3:5]).T
    vectors = np.stack([np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth), np.sin(elevation)], 1)
    starts = np.flatnonzero(np.diff(rows[:, 0] * 100 + rows[:, 1], prepend=-1)).tolist()
    blocks: Blocks = defaultdict(dict)
    for (frame, kind), start, end in zip(
        rows[starts, :2].astype(int).tolist(), starts, [*starts[1:], None], strict=True
    ):
        blocks[frame // 10, kind][frame] = vectors[start:end]
    return blocks


def f_score(pairs: list[tuple[Path, Path]]) -> float:
    hits = wrong = 0
    for reference_path, estimate_path in pairs:
        references, estimates = read(reference_path), read(estimate_path)
        for key in references.keys() | estimates.keys():
            reference, estimate = references[key], estimates[key]
            wanted, given = (max(map(len, side.values()), default=0) for side in (reference, estimate))
            places: dict[int, list[float]] = defaultdict(list)
            for frame in reference.keys() & estimate.keys():
                angles = np.degrees(np.arccos((reference[frame] @ estimate[frame].T).clip(-1, 1)))
                for row, column in zip(*linear_sum_assignment(angles), strict=True):
                    places[row].append(angles[row, column])
            near = sum(sum(found) / len(found) <= 20 for found in places.values())
            hits += near
            wrong += given if wanted and given and not places else len(places) - near + abs(wanted - given)
    return hits / (hits + wrong / 2)


def dcase(files: int) -> Peers:
    folder = tempfile.TemporaryDirectory()

    def path(file: int, error: int) -> Path:
        return Path(folder.name) / f"{file}-{error}.csv"

    for file in range(files):
        for error in (0, 3):
            path(file, error).write_text(labels(file, error))
    return {"NumPy": lambda: f_score([(path(file, 0), path(file, 3)) for file in range(files)])}
