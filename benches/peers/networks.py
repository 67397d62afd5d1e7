"""Both networks in PyTorch and ONNX Runtime, in single precision."""

import io
import itertools
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn
from torch.nn import functional

from compare import Peers, Work, threads

if TYPE_CHECKING:
    import onnxruntime


def convolution(inputs: int, outputs: int, size: int) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False), nn.BatchNorm2d(outputs)]


class Block(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        first, second = convolution(inputs, width, 3), convolution(width, width, 3)
        self.branch = nn.Sequential(*first, nn.ReLU(inplace=True), nn.Dropout(0.1), *second)
        self.shortcut = nn.Sequential(*(convolution(inputs, width, 1) if inputs != width else []))

    def forward(self, signal: Tensor) -> Tensor:
        result: Tensor = self.branch(signal).add_(self.shortcut(signal)).relu_()
        return result


class Crnn(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        layers = [*convolution(7, width, 3), nn.ReLU(inplace=True)]
        layers += [*convolution(width, width, 3), nn.ReLU(inplace=True)]
        for inputs, outputs in itertools.pairwise(width * scale for scale in [1, 1, 2, 4, 8]):
            layers += [nn.AvgPool2d(2), Block(inputs, outputs), Block(outputs, outputs)]
        self.body = nn.Sequential(*layers)
        self.gru = nn.GRU(8 * width, 4 * width, 2, batch_first=True, dropout=0.3, bidirectional=True)
        self.heads = nn.ModuleList(
            nn.Sequential(
                nn.Dropout(0.2), nn.Linear(8 * width, 4 * width), nn.ReLU(), nn.Dropout(0.2), nn.Linear(4 * width, 12)
            )
            for _ in range(heads)
        )

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        context, _ = self.gru(self.body(features).mean(3).transpose(1, 2))
        activity, *motion = self.heads
        return activity(context.detach()), torch.cat([head(context) for head in motion], 2).tanh()


def mlp() -> nn.Module:
    widths = itertools.pairwise([59, 128, 360, 360, 360, 360])
    layers = [layer for pair in widths for layer in (nn.Linear(*pair), nn.ReLU(inplace=True))]
    return nn.Sequential(*layers, nn.Linear(360, 1), nn.Flatten(0))


def onnx_session(
    network: nn.Module, features: Tensor, count: int, any_batch: bool = True
) -> "onnxruntime.InferenceSession":
    # After torch, whose C++ library may be newer than the one that this would load.
    import onnxruntime

    exported, axes = io.BytesIO(), {"features": {0: "batch"}} if any_batch else None
    torch.onnx.export(network.eval(), (features,), exported, input_names=["features"], dynamic_axes=axes, dynamo=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = count
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    return onnxruntime.InferenceSession(exported.getvalue(), options)


def with_onnx_runtime(network: nn.Module, features: Tensor) -> Work:
    session = onnx_session(network, features, threads(), any_batch=False)
    return lambda: session.run(None, {"features": features.numpy()})


def crnn_inference(seconds: int) -> Peers:
    return {"ONNX Runtime": with_onnx_runtime(Crnn(64, 4), torch.randn(1, 7, 80 * seconds, 191))}


def mlp_inference(seconds: int) -> Peers:
    network, features = mlp(), torch.randn(100 * seconds, 59)
    return {
        "PyTorch": torch.inference_mode()(lambda: network(features)),
        "ONNX Runtime": with_onnx_runtime(network, features),
    }


def descend(optimiser: torch.optim.Optimizer, loss: Tensor) -> float:
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    return loss.item()


def crnn_step(width: int, batch: int) -> Peers:
    network = Crnn(width, 7).to(memory_format=torch.channels_last)
    features = torch.randn(batch, 7, 640, 191).contiguous(memory_format=torch.channels_last)
    active, truth = (torch.rand(batch, 80, 12) < 0.1).float(), torch.randn(batch, 80, 72)
    optimiser = torch.optim.Adam(network.parameters(), 1e-5, fused=True)

    def step() -> float:
        logits, motion = (output.repeat_interleave(2, 1) for output in network(features))
        errors = ((motion - truth).square() * active.repeat(1, 1, 6)).sum() / active.sum()
        return descend(optimiser, 0.5 * errors + 0.3 * functional.binary_cross_entropy_with_logits(logits, active))

    return {"PyTorch": step}


def mlp_step(batch: int) -> Peers:
    network, features, truth = mlp(), torch.randn(batch, 59), torch.randn(batch)
    optimiser = torch.optim.Adam(network.parameters(), 1e-5, fused=True)
    return {"PyTorch": lambda: descend(optimiser, functional.mse_loss(network(features), truth))}
