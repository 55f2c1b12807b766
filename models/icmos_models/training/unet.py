"""The layers that the networks are made of, and their trunk, which works on cells of pixels."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

# Without it in hardware, bfloat16 is far slower than float32.
CPU_HAS_BFLOAT16 = any(torch.cpu.get_capabilities().get(n) for n in ("avx512_bf16", "amx_bf16"))


def half_precision(module: nn.Module, x: Tensor) -> torch.autocast:
    """Mixed precision while training, where the hardware has it."""
    native = (
        torch.cuda.is_bf16_supported(including_emulation=False) if x.is_cuda else CPU_HAS_BFLOAT16
    )
    return torch.autocast(x.device.type, torch.bfloat16, enabled=module.training and native)


def _pointwise(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    # Dilation means nothing to a 1x1 kernel, but on one thread it makes torch use its fast library.
    dilation = 1 if torch.onnx.is_in_onnx_export() else 2
    return functional.conv2d(x, weight[..., None, None], bias, dilation=dilation)


class Conv(nn.Module):
    """A convolution whose weight is stored as a matrix, which is the form that Muon optimises."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        size: int = 3,
        stride: int = 1,
        gain: float = 2**0.5,
        dilation: int = 1,
    ) -> None:
        super().__init__()
        self.size, self.stride, self.dilation = size, stride, dilation
        fan_in = inputs * size * size
        self.weight = nn.Parameter(torch.randn(outputs, fan_in) * gain / fan_in**0.5)
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, x: Tensor) -> Tensor:
        kernel = self.weight.unflatten(1, (self.size, self.size, -1)).permute(0, 3, 1, 2)
        margin = self.size // 2 * self.dilation
        return functional.conv2d(x, kernel, self.bias, self.stride, margin, self.dilation)


def read_out(heads: Sequence[nn.Module], x: Tensor) -> list[Tensor]:
    """Apply several 1x1 convolutions as one."""
    weights, biases = (
        tuple(head.get_parameter(name) for head in heads) for name in ("weight", "bias")
    )
    planes = _pointwise(x, torch.cat(weights), torch.cat(biases))
    return list(torch.split(planes.contiguous(), [len(bias) for bias in biases], dim=1))


class Heads(nn.ModuleDict):
    """Named 1x1 convolutions, each with its count of outputs and the range that they are held to.

    An 8-bit export has the same ranges, so it loses nothing at their ends.
    """

    def __init__(self, inputs: int, **heads: tuple[int, float, float]) -> None:
        super().__init__(
            {name: Conv(inputs, head[0], 1, gain=0.01) for name, head in heads.items()}
        )
        self.ranges = [head[1:] for head in heads.values()]

    def forward(self, x: Tensor) -> dict[str, Tensor]:
        outputs = zip(self, read_out([*self.values()], x), self.ranges, strict=True)
        limit = _Limit.apply if self.training else torch.clamp
        return {name: limit(planes, *limits) for name, planes, limits in outputs}


class _Limit(torch.autograd.Function):
    """A clamp that still passes the gradients which would bring a value back inside."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, low: float, high: float) -> Tensor:
        limited = x.clamp(low, high)
        ctx.save_for_backward(x - limited)
        return limited

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return gradient * (gradient * ctx.saved_tensors[0] >= 0), None, None


class Blocks(nn.ModuleList):
    """Residual convolutions, one for each dilation."""

    def __init__(self, width: int, dilations: tuple[int, ...]) -> None:
        super().__init__(Conv(width, width, gain=0.5, dilation=step) for step in dilations)

    def forward(self, x: Tensor) -> Tensor:
        for conv in self:
            x = torch.relu(conv(x) + x)
        return x


class WhitenedStem(nn.Module):
    """A 1x1 convolution that learns in a decorrelated basis.

    The inputs are near copies of one picture, and what matters is their small differences.
    """

    mean: Tensor
    whitening: Tensor

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(outputs, inputs) / inputs**0.5)
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.register_buffer("mean", torch.zeros(inputs))
        self.register_buffer("whitening", torch.eye(inputs))

    @torch.no_grad()
    def fit(self, features: Tensor) -> None:
        """Choose the basis from a sample of (batch, inputs, height, width) features."""
        rows = features.transpose(0, 1).flatten(1)
        variances, axes = torch.linalg.eigh(torch.cov(rows))
        self.mean.copy_(rows.mean(dim=1))
        self.whitening.copy_(axes * (variances + 1e-3).rsqrt() @ axes.T)

    def forward(self, x: Tensor) -> Tensor:
        weight, x = self.weight @ self.whitening, x.contiguous(memory_format=torch.channels_last)
        return _pointwise(x, weight, self.bias - weight @ self.mean)


class UNet(nn.Module):
    """Three levels. Returns features for each cell, and for each block of 2x2 cells."""

    def __init__(
        self,
        inputs: int,
        widths: tuple[int, int, int],
        depths: Sequence[tuple[int, ...]] = ((1, 1), (1, 1, 2, 1), (1, 1), (1, 1)),
    ) -> None:
        """`depths` are the dilations of the middle, coarse, middle and fine blocks, in turn."""
        super().__init__()
        fine, middle, coarse = widths
        self.stem = WhitenedStem(inputs, 2 * fine)
        self.squeeze = Conv(2 * fine, fine, 1, gain=1.2)
        self.to_middle = Conv(fine, middle, stride=2)
        self.middle_in = Blocks(middle, depths[0])
        self.to_coarse = Conv(middle, coarse, stride=2)
        self.coarse = Blocks(coarse, depths[1])
        self.from_coarse = Conv(coarse, middle, 1, gain=0.5)
        self.middle_out = Blocks(middle, depths[2])
        self.from_middle = Conv(middle, fine, 1, gain=0.5)
        self.fine_out = Blocks(fine, depths[3])

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        x = self.stem(features).relu()
        # The stem stays in float32: bfloat16 would round the small differences away.
        with half_precision(self, x):
            fine = self.squeeze(x)
            middle = self.middle_in(self.to_middle(fine).relu())
            coarse = self.coarse(self.to_coarse(middle).relu())
            middle = self.middle_out(middle + _double(self.from_coarse(coarse)))
            fine = self.fine_out(fine + _double(self.from_middle(middle)))
        return fine.to(features.dtype), middle.to(features.dtype)


class ShallowNet(nn.Module):
    """One level, which sees three cells across."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.stem = WhitenedStem(inputs, width)
        self.blocks, self.mix = Blocks(width, (1,)), Conv(width, width, 1)

    def forward(self, features: Tensor) -> Tensor:
        x = torch.relu(self.stem(features))
        with half_precision(self, x):
            x = torch.relu(self.mix(self.blocks(x)))
        return x.to(features.dtype)


def _double(x: Tensor) -> Tensor:
    return functional.interpolate(x, scale_factor=2.0, mode="nearest")
