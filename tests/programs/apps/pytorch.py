"""Runs the workload that the argument names on the GPU and on the CPU, and compares them."""

import copy
import json
import sys
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

STEPS = 4
# How far a loss may lie from the CPU's in f32, as a fraction of it. For the 16-bit types that is
# four roundings, of 11 and of 8 bits.
TOLERANCES = {torch.float32: 1e-4, torch.float16: 4 * 2.0**-11, torch.bfloat16: 4 * 2.0**-8}


def losses(
    model: nn.Module, inputs: Tensor, labels: Tensor, device: str, dtype: torch.dtype
) -> list[float]:
    model = copy.deepcopy(model).to(device)
    inputs, labels = inputs.to(device), labels.to(device)
    optimiser = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    found = []
    for _ in range(STEPS):
        optimiser.zero_grad()
        with torch.autocast("cuda", dtype, enabled=dtype != torch.float32):
            loss = functional.cross_entropy(model(inputs).flatten(0, -2), labels.flatten())
        loss.backward()
        optimiser.step()
        found.append(loss.item())
    return found


def train(model: nn.Module, inputs: Tensor, labels: Tensor) -> str:
    expected = losses(model, inputs, labels, "cpu", torch.float32)
    assert expected[-1] < 0.95 * expected[0], f"the network does not learn: {expected}"
    for dtype, tolerance in TOLERANCES.items():
        found = losses(model, inputs, labels, "cuda", dtype)
        for ours, theirs in zip(found, expected, strict=True):
            assert abs(ours - theirs) <= tolerance * theirs, f"{dtype}: {found}, not {expected}"
    return f"the CPU's losses over {STEPS} steps, in f32, f16 and bf16"


def convolutional() -> str:
    model = nn.Sequential(
        nn.Conv2d(3, 16, 3, padding=1),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(16, 32, 3, stride=2, padding=1, groups=2),
        nn.BatchNorm2d(32),
        nn.ReLU(),
        nn.Conv2d(32, 24, 1),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(24, 10),
    )
    inputs, labels = torch.randn(8, 3, 16, 16), torch.randint(10, (8,))
    train(model, inputs, labels)
    torch.backends.cudnn.benchmark = True
    inputs = inputs.contiguous(memory_format=torch.channels_last)
    found = train(model.to(memory_format=torch.channels_last), inputs, labels)
    return f"{found}, with channels first and last"


def transformer() -> str:
    layer = nn.TransformerEncoderLayer(32, 2, 64, dropout=0.0, activation="gelu", batch_first=True)
    model = nn.Sequential(nn.Embedding(24, 32), nn.TransformerEncoder(layer, 2), nn.Linear(32, 24))
    tokens = torch.randint(24, (4, 16))
    return train(model, tokens, tokens.roll(1, 1))


def read_safetensors(path: Path) -> dict[str, Tensor]:
    data = bytearray(path.read_bytes())
    start = 8 + int.from_bytes(data[:8], "little")
    return {
        name: torch.frombuffer(
            data[start + it["data_offsets"][0] : start + it["data_offsets"][1]], dtype=torch.float32
        ).reshape(it["shape"])
        for name, it in json.loads(data[8:start]).items()
        if it.get("dtype") == "F32"
    }


def resnet18(weights: dict[str, Tensor], x: Tensor) -> Tensor:
    def layer(x: Tensor, convolution: str, norm: str, stride: int) -> Tensor:
        kernel = weights[f"{convolution}.weight"]
        x = functional.conv2d(x, kernel, stride=stride, padding=kernel.shape[-1] // 2)
        parts = ("running_mean", "running_var", "weight", "bias")
        return functional.batch_norm(x, *(weights[f"{norm}.{it}"] for it in parts))

    x = functional.max_pool2d(layer(x, "conv1", "bn1", 2).relu(), 3, 2, 1)
    for name in (f"layer{stage}.{block}" for stage in range(1, 5) for block in range(2)):
        stride = 2 if f"{name}.downsample.0.weight" in weights else 1
        y = layer(x, f"{name}.conv1", f"{name}.bn1", stride).relu()
        if stride == 2:
            x = layer(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        x = (x + layer(y, f"{name}.conv2", f"{name}.bn2", 1)).relu()
    return functional.linear(x.mean((2, 3)), weights["fc.weight"], weights["fc.bias"])


def pretrained(file: str) -> str:
    weights = read_safetensors(Path(file))
    # A red disc on stripes, and a chequerboard.
    y, x = torch.meshgrid(*[torch.linspace(-1, 1, 224)] * 2, indexing="ij")
    disc, stripes = (x * x + y * y < 0.3).float(), torch.sin(20 * x)
    squares = torch.sign(torch.sin(12 * x) * torch.sin(12 * y))
    images = torch.stack(
        [torch.stack([2 * disc, stripes - disc, -disc]), squares.expand(3, -1, -1)]
    )
    expected = resnet18(weights, images)
    found = resnet18({name: it.cuda() for name, it in weights.items()}, images.cuda()).cpu()
    assert torch.equal(found.topk(5).indices, expected.topk(5).indices), (found, expected)
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)
    return "the CPU's top five for two images, and its logits within 1e-4"


def solvers() -> str:
    batch = torch.randn(20, 6, 6) + 4 * torch.eye(6)
    torch.testing.assert_close(torch.linalg.inv(batch.cuda()).cpu(), torch.linalg.inv(batch))
    positive = batch[0] @ batch[0].T
    found = torch.linalg.cholesky(positive.cuda()).cpu()
    torch.testing.assert_close(found, torch.linalg.cholesky(positive))
    return "the CPU's, within f32's rounding"


def fourier() -> str:
    signal = torch.randn(64)
    torch.testing.assert_close(torch.fft.rfft(signal.cuda()).cpu(), torch.fft.rfft(signal))
    return "the CPU's spectrum"


assert torch.cuda.is_available() and torch.backends.cudnn.enabled
torch.manual_seed(0)
workloads: list[Callable[..., str]] = [convolutional, transformer, pretrained, solvers, fourier]
print({it.__name__: it for it in workloads}[sys.argv[1]](*sys.argv[2:]))
