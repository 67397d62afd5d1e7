"""Writes test scenes with pyroomacoustics, so that nothing in them comes from Soundward's own simulator.

usage: scenes.py SOUNDS OUT [--seed N] [--scenes N] [--sets NAME...]
SOUNDS has a folder for each class. docs/accuracy.md describes the sets.
"""

import argparse
import csv
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyroomacoustics as pra
import soundfile as sf
from scipy import signal

RATE, STEP, SECONDS = 16000, 1600, 12
EVERYDAY = ["baby_cry", "chainsaw", "dog_bark", "rooster", "person_sneeze", "helicopter"]


def ring(count: int, radius: float) -> np.ndarray:
    angles = 2 * np.pi * np.arange(count) / count
    return radius * np.c_[np.cos(angles), np.sin(angles), 0 * angles]


def unit(azimuth_deg: float, elevation_deg: float) -> np.ndarray:
    a, e = np.radians([azimuth_deg, elevation_deg])
    return np.array([np.cos(a) * np.cos(e), np.sin(a) * np.cos(e), np.sin(e)])


def level(x: np.ndarray, db: float = 0) -> np.ndarray:
    return x * 10 ** (db / 20) / (x.std() + 1e-12)


class Scene:
    """A room, an imperfect array, and the sounds put in so far. A source's level is 0 dB at the microphones."""

    def __init__(
        self, sounds: Path, seed: list[int], shape: int, seconds: int = SECONDS, size_error: float = 0
    ) -> None:
        self.random = random = np.random.default_rng(seed)
        pra.random.seed(int(random.integers(2**31)))
        self.sounds, self.samples = sounds, seconds * RATE
        tetrahedron = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]]) * 0.035
        shapes = [
            ring(4, 0.032),
            np.r_[[[0, 0, 0]], ring(6, 0.043)],
            tetrahedron,
            random.uniform(-0.07, 0.07, (5, 3)),
            ring(3, 0.11),
        ]
        self.declared = shapes[shape]
        self.is_flat = not self.declared[:, 2].any()
        self.positions = self.declared * (1 + size_error) + random.normal(
            0, 0.002 if size_error else 0.001, self.declared.shape
        )
        self.size, self.t60 = random.uniform([5.5, 5, 2.5], [9, 7, 3.2]), random.uniform(0.3, 0.7)
        self.centre = np.r_[random.uniform(1.6, self.size[:2] - 1.6), random.uniform(0.7, 1.1)]
        self.audio = np.zeros((self.samples, len(self.declared)))
        self.azimuths: list[float] = []
        self.stems: list[np.ndarray] = []
        self.truth: list[list] = []
        self.noise(-30)

    def responses(self, places: list[np.ndarray], order: int = 28) -> list[np.ndarray]:
        absorption, needed = pra.inverse_sabine(self.t60, self.size)
        room = pra.ShoeBox(
            self.size,
            RATE,
            materials=pra.Material(absorption),
            max_order=min(needed, order),
            use_rand_ism=len(places) == 1,
            max_rand_disp=0.03,
        )
        for place in places:
            room.add_source(self.centre + place)
        room.add_microphone_array((self.centre + self.positions).T)
        room.compute_rir()
        return [np.stack([np.pad(heard[i], (0, RATE))[:RATE] for heard in room.rir], 1) for i in range(len(places))]

    def place(self, furthest: float = 3.5) -> np.ndarray:
        """Relative to the array, and at least 40 degrees of azimuth from the other sources."""
        while True:
            azimuth, distance = self.random.uniform(-180, 180), self.random.uniform(1, furthest)
            place = distance * unit(azimuth, 0) + [0, 0, self.random.uniform(0.2, 0.8)]
            inside = np.all((self.centre + place > 0.3) & (self.centre + place < self.size - 0.3))
            if inside and all(abs((azimuth - other + 180) % 360 - 180) >= 40 for other in self.azimuths):
                self.azimuths.append(azimuth)
                return place

    def clip(self, classes: list[str], seconds: float) -> np.ndarray:
        files = sorted(path for name in classes for path in (self.sounds / name).iterdir())
        sound, rate = sf.read(files[self.random.integers(len(files))])
        sound = signal.resample_poly(sound, RATE, rate)
        return np.resize(np.roll(sound, -self.random.integers(len(sound))), int(seconds * RATE))

    def speech(self, *spans: tuple[float, float]) -> np.ndarray:
        return self.during(self.clip(["female_speech", "male_speech"], self.samples / RATE), *spans)

    def during(self, sound: np.ndarray, *spans: tuple[float, float]) -> np.ndarray:
        time = np.arange(self.samples) / RATE
        return sound * sum(np.clip(np.minimum(time - start, end - time) / 0.02, 0, 1) for start, end in spans)

    def pink(self) -> np.ndarray:
        hz = np.fft.rfftfreq(self.samples, 1 / RATE)
        return level(
            np.fft.irfft(np.fft.rfft(self.random.standard_normal(self.samples)) / np.sqrt(np.maximum(hz, 100)))
        )

    def noise(self, db: float) -> None:
        """Diffuse and pink, with each microphone's own noise 15 dB under it."""
        distances = np.linalg.norm(self.positions[:, None] - self.positions, axis=-1)
        roots = np.linalg.cholesky(
            np.sinc(2 * np.fft.rfftfreq(512, 1 / RATE)[:, None, None] * distances / 343) + 1e-6 * np.eye(len(distances))
        )
        spectra = signal.stft(np.stack([self.pink() for _ in distances]), nperseg=512)[2]
        diffuse = signal.istft(np.einsum("fij,jft->ift", roots, spectra), nperseg=512)[1][:, : self.samples].T
        self.audio += level(diffuse, db) + level(self.random.standard_normal(diffuse.shape), db - 15)

    def add(self, dry: np.ndarray, place: np.ndarray, db: float = 0, required: bool = True) -> None:
        wet = signal.oaconvolve(dry[:, None], self.responses([place])[0], axes=0)[: self.samples]
        self.mix(dry, wet, np.tile(place, (self.samples // STEP, 1)), db, required)

    def add_moving(self, dry: np.ndarray, places: np.ndarray) -> None:
        """`places` has one for each step's start. The responses fade from each to the next."""
        wet, padded = np.zeros((self.samples + 2 * RATE, len(self.declared))), np.pad(dry, STEP)
        for step, response in enumerate(self.responses(list(places), order=14)):
            piece = signal.oaconvolve(
                (padded[step * STEP :][: 2 * STEP] * signal.get_window("hann", 2 * STEP))[:, None], response, axes=0
            )
            wet[step * STEP :][: len(piece)] += piece
        self.mix(dry, wet[STEP:][: self.samples], (places[:-1] + places[1:]) / 2, 0, True)

    def mix(self, dry: np.ndarray, wet: np.ndarray, places: np.ndarray, db: float, required: bool) -> None:
        steps = dry.reshape(-1, STEP).std(1)
        loud = steps > 0.1 * np.percentile(steps[steps > 1e-3 * steps.max()], 90)
        wet = wet * 10 ** (db / 20) / wet.reshape(len(steps), -1)[loud].std()
        self.audio += wet
        for step in np.flatnonzero(steps > 1e-3 * steps.max()):
            x, y, z = places[step]
            elevation = "" if self.is_flat else round(np.degrees(np.arctan2(z, np.hypot(x, y))), 1)
            self.truth.append(
                [
                    len(self.stems),
                    step / 10,
                    (step + 1) / 10,
                    round(np.degrees(np.arctan2(y, x)), 1),
                    elevation,
                    int(required and loud[step]),
                ]
            )
        self.stems.append(wet[:, 0])

    def turns(self) -> None:
        """Two talkers, one after the other and then the first again. The first second has no speech."""
        self.add(self.speech((1, 4), (8.5, 11.5)), self.place())
        self.add(self.speech((4.8, 7.8)), self.place(), self.random.uniform(-4, 4))


def quiet(scene: Scene) -> None:
    scene.turns()


def overlap(scene: Scene) -> None:
    for start in (0.5, 2, 3.5):
        scene.add(scene.speech((start, start + 8)), scene.place(2.5), scene.random.uniform(-3, 3))


def pair(scene: Scene) -> None:
    for _ in range(2):
        scene.add(scene.speech((0.3, 11.7)), scene.place(2))


def noisy(scene: Scene) -> None:
    scene.turns()
    scene.noise(-scene.random.uniform(0, 5))


def fan(scene: Scene) -> None:
    scene.turns()
    time, blade_hz = np.arange(scene.samples) / RATE, scene.random.uniform(120, 400)
    sound = scene.pink() + sum(0.5 / k * np.sin(2 * np.pi * k * blade_hz * time + k) for k in range(1, 6))
    place = scene.place()
    scene.add(
        sound,
        place * scene.random.choice([0.2 / float(np.linalg.norm(place)), 1]),
        -scene.random.uniform(0, 10),
        required=False,
    )


def moving(scene: Scene) -> None:
    time = np.arange(scene.samples // STEP + 1) / 10
    azimuths = scene.random.uniform(0, 360) + scene.random.uniform(20, 60) * scene.random.choice([-1, 1]) * time
    scene.add_moving(scene.speech((1, 11.5)), np.array([1.3 * unit(a, 0) + [0, 0, 0.5] for a in azimuths]))


def everyday(scene: Scene) -> None:
    time = np.arange(scene.samples) / RATE

    def tone(hz: np.ndarray | float) -> np.ndarray:
        return np.sin(2 * np.pi * np.cumsum(np.broadcast_to(hz, time.shape)) / RATE)

    made = [
        tone(4000 + 3000 * (time * 8 % 1)) * (time * 2 % 1 < 0.75),
        np.sum([tone(k * np.where(time % 1 < 0.5, 440, 587)) / k for k in (1, 3, 5)], 0),
        np.sum([tone(k * 180) / k for k in range(1, 9)], 0),
    ]
    scene.add(scene.during(scene.clip(EVERYDAY, SECONDS), (0.5, 5.5)), scene.place())
    scene.add(scene.during(made[scene.random.integers(3)], (6.5, 11.5)), scene.place(2))


def faulty(scene: Scene) -> None:
    scene.turns()
    channel, fault = scene.random.integers(len(scene.declared)), scene.random.integers(4)
    heard = scene.audio[:, channel]
    dropout = 1 - scene.during(np.ones(scene.samples), (3, 6))
    scene.audio[:, channel] = [0 * heard, scene.random.normal(0, heard.std(), len(heard)), -heard, heard * dropout][
        fault
    ]


def meeting(scene: Scene) -> None:
    spans: list[list[tuple[float, float]]] = [[] for _ in range(4)]
    start, talker = 1.0, 0
    while start < scene.samples / RATE - 10:
        end = start + scene.random.uniform(2, 9)
        spans[talker].append((start, end))
        start, talker = (
            end + scene.random.choice([-0.8, 0.3, 0.6, 1, 8]),
            (talker + int(scene.random.integers(1, 4))) % 4,
        )
    for own in filter(None, spans):
        scene.add(scene.speech(*own), scene.place(1.8), scene.random.uniform(-4, 4))


SETS: dict[str, Callable[[Scene], None]] = {
    recipe.__name__: recipe for recipe in (quiet, overlap, noisy, fan, moving, everyday, faulty, meeting, pair)
}
SETS["mismeasured"] = quiet


def write(name: str, sounds: Path, out: Path, seed: int, scenes: int) -> None:
    out.mkdir(parents=True, exist_ok=True)
    with open(out / "truth.csv", "w", newline="") as file:
        truth = csv.writer(file)
        truth.writerow(["file", "source", "start_s", "end_s", "azimuth_deg", "elevation_deg", "required"])
        for index in range(max(2, scenes // 5) if name == "meeting" else scenes):
            # Three microphones have none to spare.
            shape, size_error = index % (4 if name == "faulty" else 5), (name == "mismeasured") * (-1) ** index * 0.12
            scene = Scene(
                sounds, [seed, list(SETS).index(name), index], shape, 150 if name == "meeting" else SECONDS, size_error
            )
            SETS[name](scene)
            gains = 10 ** (scene.random.uniform(-1.5, 1.5, len(scene.declared)) / 20)
            gains *= 10 ** scene.random.uniform(-1.3, -0.2) / abs(scene.audio * gains).max()
            sf.write(out / f"{index}.wav", scene.audio * gains, RATE, "PCM_16")
            (out / f"{index}.toml").write_text(f"positions = {scene.declared.round(5).tolist()}\n")
            truth.writerows([f"{index}.wav", *row] for row in scene.truth)
            if name == "pair":
                sf.write(out / f"{index}.stems.flac", np.array(scene.stems).T * gains[0], RATE)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sounds", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--scenes", type=int, default=20)
    parser.add_argument("--sets", nargs="+", choices=list(SETS), default=list(SETS))
    options = parser.parse_args()
    for set_name in options.sets:
        write(set_name, options.sounds, options.out / set_name, options.seed, options.scenes)
