"""Soundward's ways to locate, in torch and ONNX Runtime, for which no library exists.

Each gives the best direction in every 100 ms step, and follows no source over time. The networks have
Soundward's shapes and random weights.
"""

import itertools
from collections.abc import Callable

import torch
from torch import Tensor, nn

import networks

Locator = Callable[[Tensor], Tensor]

DIRECTIONS = 400
STEP_FRAMES = 10


def transform(audio: Tensor, size: int, hop: int) -> Tensor:
    """Channels x frames x bins."""
    spectra: Tensor = torch.fft.rfft(audio.unfold(1, size, hop) * torch.hann_window(size))
    return spectra


def by_step(audio: Tensor, size: int, bins: int) -> Tensor:
    """Bins x steps x frames x channels."""
    spectra = transform(audio, size, size * 5 // 8)[..., 1 : bins + 1]
    return spectra.permute(2, 1, 0).unfold(1, STEP_FRAMES, STEP_FRAMES).mT.contiguous()


def as_real(values: Tensor) -> Tensor:
    return torch.view_as_real(values.resolve_conj()).flatten(-2)


def srp_phat(waves: Tensor, size: int) -> Locator:
    """`waves` is bins x directions x channels. All steps and directions are one product."""
    first, second = torch.triu_indices(waves.shape[2], waves.shape[2], 1)
    phases = waves.sgn()
    pairs = as_real(phases[..., first] * phases[..., second].conj()).transpose(0, 1).flatten(1)

    def locate(audio: Tensor) -> Tensor:
        heard = by_step(audio, size, len(waves)).sgn()
        covariance = as_real((heard.mT @ heard.conj())[..., first, second])
        return (covariance.transpose(0, 1).flatten(1) @ pairs.T).argmax(1)

    return locate


def gcc_phat(waves: Tensor, size: int) -> Locator:
    """It stops at the delays."""

    def locate(audio: Tensor) -> Tensor:
        heard = by_step(audio, size, len(waves))
        crosses = (heard[..., 1:] * heard[..., :1].conj()).sgn().sum(2)
        delays: Tensor = torch.fft.irfft(crosses, 4 * size, 0).argmax(0)
        return delays[:, 0]

    return locate


def likelihood(waves: Tensor, size: int) -> Locator:
    """One map against one background, where Soundward has sixteen and a network."""
    channels = waves.shape[2]
    field = waves.mT @ waves.conj() / waves.shape[1] + 0.02 * torch.eye(channels)
    whiteners = torch.linalg.inv(torch.linalg.cholesky(field)).mT
    white = nn.functional.normalize(waves @ whiteners, dim=2)
    parts = torch.cat([as_real(white), as_real(white * 1j)], 1).mT.contiguous()

    def locate(audio: Tensor) -> Tensor:
        heard = by_step(audio, size, len(waves))
        power = as_real(heard).square().sum(3)
        rising, evidence = power > power.mean(2, keepdim=True), torch.zeros(heard.shape[1], DIRECTIONS)
        for spectra, rises, whitener, own_parts in zip(heard, rising, whiteners, parts, strict=True):
            matches = (nn.functional.normalize(as_real(spectra[rises] @ whitener)) @ own_parts).square_()
            rest = matches[:, :DIRECTIONS].add_(matches[:, DIRECTIONS:]).mul_(-channels / (1 + channels)).add_(1)
            evidence.index_add_(0, rises.nonzero()[:, 0], rest.log_().mul_(-channels).exp_().mul_(0.02).log1p_())
        return evidence.argmax(1)

    return locate


def dense(widths: list[int]) -> list[nn.Module]:
    return [layer for pair in itertools.pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]


def binaural(threads: int) -> Locator:
    """Three views of each step, as in Soundward, but of cheaper statistics."""
    patches = [nn.Unflatten(1, (20, 56)), *dense([56, 128, 40]), nn.Flatten()]
    network = nn.Sequential(*patches, *dense([800, 640, 512, 384, 256]), nn.Linear(256, 1024), nn.Softmax(1))
    session = networks.onnx_session(network, torch.randn(30, 1120), threads)

    def locate(audio: Tensor) -> Tensor:
        left, right = transform(audio, 320, 160)[..., 1:]
        terms = torch.cat([left.abs().square_(), right.abs().square_(), as_real(left * right.conj())], 1)
        own = terms.unfold(0, 10, 10).sum(2)
        pooled = nn.functional.pad(own, (0, 0, 9, 0)).unfold(0, 10, 1).sum(2)
        views = torch.cat([pooled, pooled.flip(1), own]).abs_().log1p_().repeat(1, 2)[:, :1120].contiguous()
        return torch.from_numpy(session.run(None, {"features": views.numpy()})[0][: len(own)].argmax(1))

    return locate


class Compact(nn.Module):
    """The body and the large GRU of `events`, without the heads that follow each class."""

    def __init__(self) -> None:
        super().__init__()
        layers = [*networks.convolution(10, 32, 3), nn.ReLU(), *networks.convolution(32, 32, 3), nn.ReLU()]
        for pool, inputs in [(2, 32), (2, 64), (1, 96)]:
            layers += [nn.AvgPool2d((pool, 2)), networks.Block(inputs, inputs + 32)]
        self.body = nn.Sequential(*layers, nn.AvgPool2d((1, 2)))
        self.gru = nn.GRU(512, 128, 2, batch_first=True, bidirectional=True)
        self.head = nn.Sequential(*dense([256, 128]), nn.Linear(128, 12 * 37))

    def forward(self, features: Tensor) -> Tensor:
        outputs: Tensor = self.head(self.gru(self.body(features).transpose(1, 2).flatten(2))[0])
        return outputs


def events(threads: int, seconds: float) -> Locator:
    """`seconds` is the length of every piece that it will be given."""
    frames = 4 * int(10 * seconds)
    session = networks.onnx_session(Compact(), torch.randn(1, 10, frames, 64), threads, any_batch=False)
    steering, bands = torch.randn(177, 20, 9), torch.rand(177, 64)
    first, second = torch.triu_indices(4, 4)

    def locate(audio: Tensor) -> Tensor:
        heard = transform(nn.functional.pad(audio, (0, 384)), 384, 200)[:, : 2 * frames, 1:178].permute(2, 1, 0)
        terms = as_real(heard[..., first] * heard[..., second].conj()) @ steering
        summed = (terms.permute(2, 1, 0) @ bands).unflatten(1, (frames, 2))
        features = torch.cat([summed[0].transpose(0, 1).abs().log1p(), summed[1:].sum(2)])
        return torch.from_numpy(session.run(None, {"features": features[None].numpy()})[0][0].argmax(1))

    return locate
