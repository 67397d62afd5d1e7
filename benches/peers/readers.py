"""libsndfile and h5py, on the files that benches/io.rs reads."""

import os
from pathlib import Path

import h5py
import numpy as np
import soundfile

from compare import INPUTS, Peers
from inputs import Case, write_audio, write_head


def path(name: str) -> Path:
    return Path(os.environ[INPUTS]) / name


def make_inputs() -> None:
    random = np.random.default_rng(0)
    for extension in ["wav", "flac", "ogg"]:
        write_audio(path(f"audio.{extension}"), Case(1, 60, 2, 48_000), random)
    write_head(path("head.sofa"), random)


def audio(extension: str) -> Peers:
    return {"libsndfile": lambda: soundfile.read(path(f"audio.{extension}"), dtype="float32")}


def wav(_seconds: int) -> Peers:
    return audio("wav")


def flac(_seconds: int) -> Peers:
    return audio("flac")


def ogg(_seconds: int) -> Peers:
    return audio("ogg")


def read_sofa(sofa_path: Path) -> object:
    with h5py.File(sofa_path) as file:
        return file["Data.IR"][:].astype(np.float32), file["SourcePosition"][:]


def sofa() -> Peers:
    return {"h5py": lambda: read_sofa(path("head.sofa"))}
