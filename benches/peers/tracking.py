"""Talkers in rooms simulated by pyroomacoustics: Soundward's tracker beside SRP and NormMUSIC.

    python benches/peers/tracking.py SPEECH_DIR OUT_DIR [--scenes 200] [--seed 0]

The peers get the whole clip, a 2 degree grid and the number of talkers. Soundward gets none of
that, and is scored on as many of its longest tracks as there are talkers. Scenes and the peers'
answers are kept in OUT_DIR, and are not made again.
"""

import argparse
import csv
import io
import itertools
import json
import subprocess
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

Vectors = NDArray[np.float64]

RATE = 16_000
MISSED_DEG = 90.0
# Points 2 degrees apart cover the sphere with this many.
GRID_POINTS = 10_313
BANDS_HZ = {"to 3.5 kHz": [300, 3500], "to 7.5 kHz": [300, 7500]}
ARRAYS = {
    "ring": np.array([[0.0463 * np.cos(turn), 0.0463 * np.sin(turn), 0] for turn in np.arange(6) * np.pi / 3]),
    "square": 0.032 * np.array([[1, 0, 0], [0, 1, 0], [-1, 0, 0], [0, -1, 0]]),
    "tetrahedron": 0.03 * np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]]),
}


def unit(azimuth: Vectors, elevation: Vectors) -> Vectors:
    return np.stack([np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth), np.sin(elevation)], -1)


def angles(first: Vectors, second: Vectors) -> Vectors:
    return np.degrees(np.arccos(np.clip(first @ second.T, -1, 1)))


def make_scene(path: Path, shape: str, talkers: int, speech: list[Path], random: np.random.Generator) -> Vectors:
    """Talkers are at least 30 degrees apart and 1 to 2 m away, above a flat array. The noise is 20 dB down."""
    import pyroomacoustics as pra
    import soundfile

    size = random.uniform([5, 5, 2.6], [8, 7, 3.4])
    absorption, order = pra.inverse_sabine(random.uniform(0.2, 0.8), size)
    room = pra.ShoeBox(size, RATE, materials=pra.Material(absorption), max_order=min(order, 60))
    centre = np.append(size[:2] / 2 + random.uniform(-0.4, 0.4, 2), random.uniform(0.9, 1.2))
    lowest = -20 if shape == "tetrahedron" else 0
    while True:
        truth = unit(random.uniform(-np.pi, np.pi, talkers), np.radians(random.uniform(lowest, 40, talkers)))
        if (angles(truth, truth) + 180 * np.eye(talkers)).min() >= 30:
            break
    for direction, index in zip(truth, random.choice(len(speech), talkers, replace=False), strict=True):
        sound = soundfile.read(speech[index])[0]
        sound = sound[random.integers(max(len(sound) - 4 * RATE, 1)) :][: 4 * RATE]
        room.add_source(centre + random.uniform(1, 2) * direction, signal=sound / sound.std())
    room.add_microphone_array((centre + ARRAYS[shape]).T)
    room.simulate()
    audio = room.mic_array.signals[:, : 4 * RATE].T
    soundfile.write(path, 0.03 * (audio / audio.std() + 0.1 * random.standard_normal(audio.shape)), RATE, "FLOAT")
    return truth


def locate_with_peers(
    path: Path, shape: str, talkers: int, finders: dict[tuple[str, str], object]
) -> dict[str, object]:
    import pyroomacoustics as pra
    import soundfile

    spectra = pra.transform.stft.analysis(soundfile.read(path)[0], 512, 256, win=pra.hann(512)).transpose(2, 1, 0)
    found: dict[str, object] = {}
    for name, (band, hertz) in itertools.product(["SRP", "NormMUSIC"], BANDS_HZ.items()):
        # A flat array has each peak twice, so it is asked for both, and they are folded into one.
        flat = shape != "tetrahedron"
        if (name, shape) not in finders:
            finders[name, shape] = pra.doa.algorithms[name](ARRAYS[shape].T, RATE, 512, dim=3, n_grid=GRID_POINTS)
        finder: pra.doa.DOA = finders[name, shape]
        finder.locate_sources(spectra, num_src=talkers, freq_range=hertz)
        peaks = finder.grid.cartesian.T[finder.grid.find_peaks(k=4 * talkers)][::-1]
        peaks[:, 2] = np.abs(peaks[:, 2]) if flat else peaks[:, 2]
        distinct = ~np.tril(angles(peaks, peaks) < 6, -1).any(1)
        found[f"{name}, {band}"] = peaks[distinct][:talkers].tolist()
    return found


def longest_tracks(rows: Path, summary: Path) -> tuple[Vectors, list[int]]:
    """The tracks' directions and lengths in time steps, from the longest down."""
    steps = Counter(row["track"] for row in csv.DictReader(io.StringIO(rows.read_text())))
    tracks = sorted(csv.DictReader(io.StringIO(summary.read_text())), key=lambda row: -steps[row["track"]])
    degrees = np.array([[float(row["azimuth_deg"]), float(row["elevation_deg"])] for row in tracks]).reshape(-1, 2)
    return unit(*np.radians(degrees).T), [steps[row["track"]] for row in tracks]


def errors(truth: Vectors, found: Vectors) -> list[float]:
    costs = np.full((len(truth), len(truth)), MISSED_DEG)
    costs[:, : len(found)] = np.minimum(angles(truth, found.reshape(-1, 3)), MISSED_DEG)
    return list(costs[linear_sum_assignment(costs)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path, help="a folder of 16 kHz FLAC files, at any depth")
    parser.add_argument("out", type=Path)
    parser.add_argument("--scenes", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--binary", default="target/release/soundward")
    parser.add_argument("--methods", nargs="*", default=["likelihood", "srp-phat", "gcc-phat"])
    parser.add_argument("--no-peers", action="store_true")
    arguments = parser.parse_args()
    speech = sorted(arguments.speech.rglob("*.flac"))
    finders: dict[tuple[str, str], object] = {}
    results: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    extras: dict[str, int] = defaultdict(int)
    for shape, positions in ARRAYS.items():
        (arguments.out / shape).mkdir(parents=True, exist_ok=True)
        (arguments.out / f"{shape}.toml").write_text(f"positions = {positions.tolist()}")
    for index in range(arguments.scenes):
        shape, talkers = list(ARRAYS)[index % 3], 1 + index // 3 % 3
        audio = arguments.out / shape / f"{index:03}.wav"
        record = audio.with_suffix(".json")
        known = json.loads(record.read_text()) if record.exists() else {}
        if not known:
            random = np.random.default_rng([arguments.seed, index])
            known["truth"] = make_scene(audio, shape, talkers, speech, random).tolist()
        if "peers" not in known and not arguments.no_peers:
            known["peers"] = locate_with_peers(audio, shape, talkers, finders)
        record.write_text(json.dumps(known))
        truth = np.array(known["truth"])
        for name, found in known.get("peers", {}).items():
            results[name][talkers] += errors(truth, np.array(found))
        for method in arguments.methods:
            rows, summary = arguments.out / "rows.csv", arguments.out / "summary.csv"
            command = [
                arguments.binary,
                "locate",
                audio,
                "--array",
                arguments.out / f"{shape}.toml",
                "--method",
                method,
            ]
            subprocess.run([*command, "--out", rows], check=True)
            subprocess.run([*command, "--out", summary, "--summary"], check=True)
            found, lengths = longest_tracks(rows, summary)
            results[f"Soundward, {method}"][talkers] += errors(truth, found[:talkers])
            extras[f"Soundward, {method}"] += sum(lengths[talkers:])
    print("| Method | Mean error | 1 talker | 2 talkers | 3 talkers | Further tracks per time step |")
    print("|---|---|---|---|---|---|")
    for name, by_count in results.items():
        means = [np.mean(sum(by_count.values(), [])), *(np.mean(by_count[count]) for count in sorted(by_count))]
        further = f"{extras[name] / (40 * arguments.scenes):.3f}" if name in extras else ""
        print(f"| {name} | {' | '.join(f'{mean:.1f}°' for mean in means)} | {further} |")


if __name__ == "__main__":
    main()
