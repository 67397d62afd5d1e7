"""Whole jobs in Python, from file to file: libsndfile reads, soxr resamples, and h5py writes."""

import functools
import itertools
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np
import pyroomacoustics as pra
import safetensors.torch
import scipy.signal
import soundfile
import soxr
import torch

import features
import locators
import networks
import readers
import rooms
import scoring
from commands import fresh
from compare import Peers, Work, threads
from features import Array
from inputs import Case, lattice, positions


def read(path: Path, rate: int) -> Array:
    """Channels by frames."""
    whole, own_rate = soundfile.read(path, dtype="int16")
    audio = whole * np.float32(1 / 32768)
    return np.ascontiguousarray((audio if own_rate == rate else soxr.resample(audio, own_rate, rate, "HQ")).T)


def flush(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())


def write_features(path: Path, values: torch.Tensor) -> None:
    with h5py.File(path, "w") as file:
        file["feature"] = values.numpy()


def each_file(work: Path, case: str, job: Callable[[Path, Path], object]) -> Work:
    """Many files get a thread each, and one file gets all the threads."""
    files = sorted((work / case).iterdir()) if (work / case).is_dir() else [work / case]
    torch.set_num_threads(1 if len(files) > 1 else threads())
    pool = ThreadPoolExecutor(threads())

    def do(file: Path, folder: Path) -> None:
        with torch.inference_mode():
            job(file, folder / file.stem)
        flush(folder / file.stem)

    def do_all() -> None:
        folder = fresh(work)
        folder.mkdir()
        list(pool.map(do, files, itertools.repeat(folder)))

    return do_all


def salsa_lite(work: Path, case: str) -> Peers:
    def job(file: Path, out: Path) -> None:
        write_features(out, features.salsa_lite_in_torch(read(file, 24_000)))

    return {"torch": each_file(work, case, job)}


def mfcc(work: Path, case: str) -> Peers:
    def job(file: Path, out: Path) -> None:
        write_features(out, features.mfcc_in_torch(read(file, 16_000)))

    return {"torch": each_file(work, case, job)}


def in_pieces(work: Path, case: str, rate: int, seconds: float, make: Callable[[], locators.Locator]) -> Work:
    """A row for each answer. Pieces of that length stay in the cache, or at least in memory."""
    kept = threading.local()

    def job(file: Path, out: Path) -> None:
        # Like Soundward, a run prepares once for all its files.
        if getattr(kept, "folder", None) != out.parent:
            kept.folder, kept.locate = out.parent, make()
        pieces = torch.from_numpy(read(file, rate)).split(int(seconds * rate), 1)
        points = torch.cat([kept.locate(piece) for piece in pieces]).tolist()
        out.write_text("".join(f"{step / 10},0,,{point:.1f},0.0,\n" for step, point in enumerate(points)))

    return each_file(work, case, job)


def window(shape: Case) -> int:
    return 256 * round(shape.rate / 16_000)


def array_waves(shape: Case) -> torch.Tensor:
    leads = torch.from_numpy(lattice(locators.DIRECTIONS) @ positions(shape.channels).T / 343).float()
    hertz = torch.arange(shape.rate / window(shape), 7500, shape.rate / window(shape))
    return torch.polar(torch.ones(1), 2 * torch.pi * hertz[:, None, None] * leads)


def searches(work: Path, case: str, method: Callable[[torch.Tensor, int], locators.Locator]) -> Peers:
    """pyroomacoustics gives one direction for up to a minute: far less than a track of each source."""
    shape, size = Case.parse(case), window(Case.parse(case))

    def steered() -> locators.Locator:
        finder = pra.doa.SRP(positions(shape.channels).T, shape.rate, size, dim=3, n_grid=locators.DIRECTIONS)

        def locate(audio: torch.Tensor) -> torch.Tensor:
            spectra = pra.transform.stft.analysis(audio.numpy().T, size, size * 5 // 8, win=pra.hann(size))
            finder.locate_sources(spectra.transpose(2, 1, 0), freq_range=[100, 7500])
            return torch.from_numpy(finder.azimuth_recon)

        return locate

    # Its memory grows with the length times the square of the channels.
    return {
        "pyroomacoustics": in_pieces(work, case, shape.rate, 60 if shape.channels < 8 else 4, steered),
        "torch": in_pieces(work, case, shape.rate, 5, lambda: method(array_waves(shape), size)),
    }


def tracker(work: Path, case: str) -> Peers:
    peers = searches(work, case, locators.likelihood)
    # Past a minute of audio the likelihood takes torch far longer than pyroomacoustics needs.
    is_long = Case.parse(case).seconds * Case.parse(case).files > 60
    return {"pyroomacoustics": peers["pyroomacoustics"]} if is_long else peers


def srp_phat(work: Path, case: str) -> Peers:
    return searches(work, case, locators.srp_phat)


def gcc_phat(work: Path, case: str) -> Peers:
    return searches(work, case, locators.gcc_phat)


def head_tracker(work: Path, case: str) -> Peers:
    """It takes the head's measurements as they are, where Soundward interpolates between them."""
    shape = Case.parse(case)

    def make() -> locators.Locator:
        with h5py.File(work / "head.sofa") as file:
            responses = torch.from_numpy(file["Data.IR"][: locators.DIRECTIONS]).float()
        waves = torch.fft.rfft(responses, window(shape))[..., 1:120].permute(2, 0, 1).contiguous()
        return locators.likelihood(waves, window(shape))

    return {"torch": in_pieces(work, case, shape.rate, 5, make)}


def frame_cues(audio: Array) -> torch.Tensor:
    spectra = torch.fft.rfft(torch.from_numpy(audio).unfold(1, 320, 160) * features.HAMMING, 384)
    correlation = torch.fft.irfft(spectra[0] * spectra[1].conj()).roll(16, 1)[:, :33]
    return torch.cat([*features.mfcc_in_torch(audio), correlation], 1)


def network_threads(case: str) -> int:
    return 1 if Case.parse(case).files > 1 else threads()


def elevation(work: Path, case: str) -> Peers:
    session = networks.onnx_session(networks.mlp(), torch.randn(100, 59), network_threads(case))

    def job(file: Path, out: Path) -> None:
        cues = frame_cues(read(file, 16_000))
        angles = [session.run(None, {"features": batch.numpy()})[0] for batch in cues.split(2048)]
        rows = (f"{index / 100},0,,,{angle:.1f},\n" for index, angle in enumerate(np.concatenate(angles).tolist()))
        out.write_text("".join(rows))

    return {"torch, ONNX Runtime": each_file(work, case, job)}


def binaural(work: Path, case: str) -> Peers:
    locate = locators.binaural(network_threads(case))
    return {"torch, ONNX Runtime": in_pieces(work, case, 16_000, 20, lambda: locate)}


def events(work: Path, case: str) -> Peers:
    seconds = min(Case.parse(case).seconds, 60)
    locate = locators.events(network_threads(case), seconds)
    return {"torch, ONNX Runtime": in_pieces(work, case, 16_000, seconds, lambda: locate)}


def simulate(work: Path, case: str) -> Peers:
    """One still source for the whole scene, where Soundward has up to three, and half of them move."""
    shape = Case.parse(case)
    pra.constants.set("num_threads", threads())

    def job() -> None:
        (folder := fresh(work)).mkdir()
        for index in range(shape.files):
            sound = np.resize(read(work / "sounds/class0/0.wav", 24_000), int(24_000 * shape.seconds))
            room = rooms.shoebox(0.5, (rooms.RECEIVER + rooms.TETRAHEDRON).T, 3, sound, rays=True)
            room.simulate()
            soundfile.write(out := folder / f"{index}.wav", room.mic_array.signals.T, 24_000, "FLOAT")
            flush(out)

    return {"pyroomacoustics": job}


def score(work: Path, case: str) -> Peers:
    folder = work / f"labels-{Case.parse(case).files}"
    pairs = [(file, folder / "estimate" / file.name) for file in (folder / "reference").iterdir()]
    return {"NumPy": lambda: scoring.f_score(pairs)}


def import_weights(work: Path, _case: str) -> Peers:
    def job() -> None:
        safetensors.torch.save_file(torch.load(work / "salsa.ckpt", mmap=True)["state_dict"], out := fresh(work))
        flush(out)

    return {"torch": job}


def sofa(work: Path, _case: str) -> Peers:
    return {"h5py": functools.partial(readers.read_sofa, work / "head.sofa")}


def decode(work: Path, case: str) -> Peers:
    """Only reads, where Soundward also computes and writes the cheapest cue."""
    return {"soundfile": lambda: soundfile.read(work / case, dtype="float32")}


def train_mlp(_work: Path, case: str) -> Peers:
    """Each step renders its 512 frames in one piece, which is cheaper than Soundward's short excerpts."""
    step, sound, response = networks.mlp_step(512)["PyTorch"], features.noise(1, 82_080), features.noise(2, 150)

    def job() -> None:
        for _ in range(Case.parse(case).files):
            frame_cues(scipy.signal.oaconvolve(sound, response, axes=1))
            step()

    return {"torch": job}


def train_crnn(_work: Path, case: str) -> Peers:
    """The steps and the features, the scaler's too, where Soundward also simulates the scenes."""
    step, chunk = networks.crnn_step(64, 2)["PyTorch"], features.noise(4, 8 * 24_000)

    def job() -> None:
        for _ in range(256 + 2 * Case.parse(case).files):
            features.salsa_lite_in_torch(chunk)
        for _ in range(Case.parse(case).files):
            step()

    return {"torch": job}
