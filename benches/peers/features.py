"""The features in torch, torchaudio, librosa and scipy, in single precision where they allow it."""

import functools

import librosa
import numpy as np
import scipy.fft
import scipy.signal
import soxr
import torch
import torchaudio
from numpy.typing import NDArray

from compare import Peers, threads

Array = NDArray[np.float32]

METRES = (343 * 512 / (2 * np.pi * 24_000 * np.arange(1, 43))).astype(np.float32)
HANN, HAMMING = torch.hann_window(512), torch.hamming_window(320)
BANDS = librosa.filters.mel(sr=16_000, n_fft=320, n_mels=40)
COSINES = torchaudio.functional.create_dct(13, 40, "ortho")


def noise(channels: int, frames: int) -> Array:
    return np.random.default_rng(0).uniform(-0.1, 0.1, (channels, frames)).astype(np.float32)


@torch.inference_mode()
def salsa_lite_in_torch(audio: Array) -> torch.Tensor:
    channels = len(audio)
    spectra = torch.stft(torch.from_numpy(audio), 512, 300, window=HANN, return_complex=True).mT[..., 1:192]
    features = torch.zeros(2 * channels - 1, spectra.shape[1], 191)
    power = torch.mul(spectra.real, spectra.real, out=features[:channels]).addcmul_(spectra.imag, spectra.imag)
    power.clamp_(min=1e-10).log10_().mul_(10)
    features[channels:, :, :42] = (spectra[1:, :, :42] * spectra[:1, :, :42].conj()).angle() * torch.from_numpy(METRES)
    return features


@torch.inference_mode()
def mfcc_in_torch(audio: Array) -> torch.Tensor:
    spectra = torch.fft.rfft(torch.from_numpy(audio).unfold(1, 320, 160) * HAMMING)
    power = (spectra.real * spectra.real).addcmul_(spectra.imag, spectra.imag)
    result: torch.Tensor = (power @ torch.from_numpy(BANDS).T).clamp_(min=1e-10).log10_().mul_(10) @ COSINES
    return result


def salsa_lite(seconds: int) -> Peers:
    audio = noise(4, 24_000 * seconds)

    def with_librosa() -> Array:
        with scipy.fft.set_workers(threads()):
            spectra = librosa.stft(audio, n_fft=512, hop_length=300, pad_mode="reflect").swapaxes(1, 2)[..., 1:192]
        features = np.zeros((7, spectra.shape[1], 191), np.float32)
        features[:4] = 10 * np.log10(np.maximum(spectra.real**2 + spectra.imag**2, 1e-10))
        features[4:, :, :42] = np.angle(spectra[1:, :, :42] * spectra[:1, :, :42].conj()) * METRES
        return features

    return {"torch": lambda: salsa_lite_in_torch(audio), "librosa": with_librosa}


def mfcc(seconds: int) -> Peers:
    audio = noise(2, 16_000 * seconds)
    settings = {"n_fft": 320, "hop_length": 160, "n_mels": 40, "center": False, "window_fn": torch.hamming_window}
    transform = torchaudio.transforms.MFCC(16_000, 13, melkwargs=settings | {"norm": "slaney", "mel_scale": "slaney"})

    def with_librosa() -> object:
        with scipy.fft.set_workers(threads()):
            spectra = librosa.stft(audio, n_fft=320, hop_length=160, window="hamming", center=False)
        levels = librosa.power_to_db(BANDS @ (spectra.real**2 + spectra.imag**2), top_db=None)
        return librosa.feature.mfcc(S=levels, n_mfcc=13)

    return {
        "torch": lambda: mfcc_in_torch(audio),
        "torchaudio": torch.inference_mode()(lambda: transform(torch.from_numpy(audio))),
        "librosa": with_librosa,
    }


def gammatone_centres() -> list[float]:
    """scipy refuses a band on the Nyquist frequency, so the top one is a hair below."""
    offset = 24.7 * 9.26449
    return [min(float(hz), 7999.999) for hz in np.geomspace(80 + offset, 8000 + offset, 20) - offset]


def gammatone_energies(seconds: int) -> Peers:
    from concurrent.futures import ThreadPoolExecutor

    audio = noise(2, 16_000 * seconds)
    filters = [scipy.signal.gammatone(hz, "iir", fs=16_000) for hz in gammatone_centres()]
    halves = (scipy.signal.get_window("hamming", 320) ** 2 / 320).reshape(2, 160).T
    pool = ThreadPoolExecutor(threads())

    def band(coefficients: tuple[Array, Array]) -> object:
        sums = np.square(scipy.signal.lfilter(*coefficients, audio)).reshape(2, -1, 160) @ halves
        return np.sqrt(sums[:, :-1, 0] + sums[:, 1:, 1])

    return {"scipy": lambda: list(pool.map(band, filters))}


def resample(channels: int, from_hz: int, to_hz: int) -> Peers:
    """soxr's "HQ" is the least that keeps the band flat as far up as Soundward does."""
    audio = noise(channels, 60 * from_hz)
    return {
        f"soxr, {name}": functools.partial(soxr.resample, samples, from_hz, to_hz, "HQ")
        for name, samples in [("planar", audio.T), ("interleaved", audio.T.copy())]
    }
