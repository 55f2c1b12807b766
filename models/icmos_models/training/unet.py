"""The convolutional trunk, which works on cells of 4x4 pixels."""

import torch
from torch import Tensor, nn
from torch.nn import functional

# Without it in hardware, bfloat16 is far slower than float32.
CPU_HAS_BFLOAT16 = any(torch.cpu.get_capabilities().get(n) for n in ("avx512_bf16", "amx_bf16"))


class Conv(nn.Module):
    """A convolution whose weight is stored as a matrix, which is the form that Muon optimises."""

    def __init__(
        self, inputs: int, outputs: int, size: int = 3, stride: int = 1, gain: float = 2**0.5
    ) -> None:
        super().__init__()
        self.size, self.stride = size, stride
        fan_in = inputs * size * size
        self.weight = nn.Parameter(torch.randn(outputs, fan_in) * gain / fan_in**0.5)
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, x: Tensor) -> Tensor:
        kernel = self.weight.unflatten(1, (self.size, self.size, -1)).permute(0, 3, 1, 2)
        return functional.conv2d(x, kernel, self.bias, self.stride, self.size // 2)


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
        weight = self.weight @ self.whitening
        return functional.conv2d(x, weight[..., None, None], self.bias - weight @ self.mean)


class UNet(nn.Module):
    """Three levels. Returns features for each cell, and for each block of 2x2 cells."""

    def __init__(self, inputs: int, widths: tuple[int, int, int]) -> None:
        super().__init__()
        fine, middle, coarse = widths
        self.stem = WhitenedStem(inputs, 2 * fine)
        self.squeeze = Conv(2 * fine, fine, 1, gain=1.2)
        self.to_middle = Conv(fine, middle, stride=2)
        self.middle_in = Conv(middle, middle, gain=0.5)
        self.to_coarse = Conv(middle, coarse, stride=2)
        self.coarse = nn.ModuleList(Conv(coarse, coarse, gain=0.5) for _ in range(2))
        self.from_coarse = Conv(coarse, middle, 1, gain=0.5)
        self.middle_out = Conv(middle, middle, gain=0.5)
        self.from_middle = Conv(middle, fine, 1, gain=0.5)
        self.fine_out = Conv(fine, fine, gain=0.5)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        x = self.stem(features.contiguous(memory_format=torch.channels_last)).relu()
        # The stem stays in float32: bfloat16 would round the small differences away.
        halved = self.training and (x.is_cuda or CPU_HAS_BFLOAT16)
        with torch.autocast(x.device.type, torch.bfloat16, enabled=halved):
            fine = self.squeeze(x)
            middle = _refine(self.middle_in, self.to_middle(fine).relu())
            coarse = self.to_coarse(middle).relu()
            for conv in self.coarse:
                coarse = _refine(conv, coarse)
            middle = _refine(self.middle_out, middle + _double(self.from_coarse(coarse)))
            fine = _refine(self.fine_out, fine + _double(self.from_middle(middle)))
        return fine.to(features.dtype), middle.to(features.dtype)


def _refine(conv: nn.Module, x: Tensor) -> Tensor:
    # In this order ONNX Runtime fuses the sum and the ReLU into the convolution.
    return torch.relu(conv(x) + x)


def _double(x: Tensor) -> Tensor:
    return functional.interpolate(x, scale_factor=2.0, mode="nearest")
