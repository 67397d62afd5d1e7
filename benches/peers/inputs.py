"""The files that commands.py times with."""

import re
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import scipy.signal
import soundfile
from numpy.typing import NDArray

from scoring import labels


@dataclass
class Case:
    files: int
    seconds: float
    channels: int = 0
    rate: int = 0

    @staticmethod
    def parse(name: str) -> "Case":
        files, seconds, channels, kilohertz = [*map(float, re.findall(r"\d+(?:\.\d+)?", name)), 0, 0][:4]
        return Case(int(files), seconds, int(channels), round(1000 * kilohertz))


def lattice(count: int) -> NDArray[np.float64]:
    up, turn = 1 - (2 * np.arange(count) + 1) / count, 2.399963 * np.arange(count)
    return np.stack([np.sqrt(1 - up**2) * np.cos(turn), np.sqrt(1 - up**2) * np.sin(turn), up], 1)


def positions(channels: int) -> NDArray[np.float64]:
    return 0.045 * lattice(channels)


def bursts(case: Case, seconds: float, random: np.random.Generator) -> NDArray[np.float64]:
    """Low-passed noise that swells four times a second, from one direction, over faint noise."""
    frames = int(seconds * case.rate)
    swell = 1.05 + np.sin(8 * np.pi * np.arange(frames) / case.rate)
    source = np.fft.rfft(scipy.signal.lfilter([0.01], [1, -0.9], random.standard_normal(frames)) * swell)
    leads = positions(case.channels) @ lattice(100)[random.integers(100)] / 343
    turns = np.exp(2j * np.pi * np.fft.rfftfreq(frames, 1 / case.rate)[:, None] * leads)
    return np.fft.irfft(source[:, None] * turns, frames, 0) + 3e-4 * random.standard_normal((frames, case.channels))


def write_audio(path: Path, case: Case, random: np.random.Generator) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    pieces = [bursts(case, min(case.seconds, 5), random) for _ in range(1 if case.seconds < 5 else 4)]
    # Each format's default is 16 bits, or Vorbis for Ogg.
    with soundfile.SoundFile(path, "w", case.rate, case.channels) as file:
        for index in range(int(np.ceil(case.seconds / 5))):
            file.write(pieces[index % len(pieces)])


def write_head(path: Path, random: np.random.Generator) -> None:
    """The size of a dense dummy head: 1,500 directions of 256 taps at 48 kHz."""
    vectors = lattice(1500)
    taps = np.arange(256) - 40 + 15 * vectors[:, 1, None, None] * np.array([1, -1])[:, None]
    with h5py.File(path, "w") as file:
        file["Data.IR"] = np.sinc(taps) + 0.02 * random.standard_normal(taps.shape) * np.exp(-np.abs(taps) / 20)
        file["Data.SamplingRate"] = [48_000.0]
        file["SourcePosition"] = vectors
        file["SourcePosition"].attrs["Type"] = "cartesian"


def write_checkpoint(work: Path) -> None:
    """Random tensors with the names and shapes of SALSA's network."""
    import torch

    shapes: dict[str, tuple[int, ...]] = {}

    def unit(convolution: str, norm: str, inputs: int, outputs: int, size: int) -> None:
        shapes[f"encoder.{convolution}.weight"] = (outputs, inputs, size, size)
        for part in ["weight", "bias", "running_mean", "running_var"]:
            shapes[f"encoder.{norm}.{part}"] = (outputs,)

    inputs = 7
    blocks = [(f"resnet.layer{layer}.{block}", 32 << layer) for layer in range(1, 5) for block in range(2)]
    for name, width in [("conv_block1", 64), *blocks]:
        unit(f"{name}.conv1", f"{name}.bn1", inputs, width, 3)
        unit(f"{name}.conv2", f"{name}.bn2", width, width, 3)
        if width == 2 * inputs:
            unit(f"{name}.downsample.1", f"{name}.downsample.2", inputs, width, 1)
        inputs = width
    gru = torch.nn.GRU(512, 256, 2, bidirectional=True)
    shapes |= {f"decoder.gru.{name}": tuple(tensor.shape) for name, tensor in gru.state_dict().items()}
    parts = {"1.weight": (256, 512), "1.bias": (256,), "2.weight": (12, 256), "2.bias": (12,)}
    shapes |= {f"decoder.{head}_fc_{part}": shape for head in ["event", *"xyz"] for part, shape in parts.items()}
    torch.save({"state_dict": {name: torch.rand(shape) for name, shape in shapes.items()}}, work / "salsa.ckpt")
    with h5py.File(work / "scaler.h5", "w") as file:
        file["mean"], file["std"] = np.ones((2, 4, 1, 191), np.float32)


def make(work: Path, name: str) -> None:
    case, random = Case.parse(name), np.random.default_rng(0)
    if not (work / "head.sofa").exists():
        for index in range(6):
            write_audio(work / f"sounds/class{index % 3}/{index}.wav", Case(1, 5, 1, 24_000), random)
        write_checkpoint(work)
        write_head(work / "head.sofa", random)
    if not case.channels:
        for side, error in [("reference", 0), ("estimate", 3)]:
            (work / f"labels-{case.files}" / side).mkdir(parents=True, exist_ok=True)
            for file in range(case.files):
                (work / f"labels-{case.files}/{side}/{file}.csv").write_text(labels(file, error))
    elif not (work / name).exists():
        (work / f"{case.channels}.toml").write_text(f"positions = {positions(case.channels).round(5).tolist()}")
        for file in range(case.files):
            write_audio(work / name if case.files == 1 else work / name / f"{file}{Path(name).suffix}", case, random)
