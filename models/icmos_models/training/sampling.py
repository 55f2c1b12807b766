"""Deformable sampling, the op that every DKPNN is built on."""

import torch
from torch import Tensor
from torch.nn import functional

from icmos_models import layout

ONNX_DOMAIN, ONNX_NAME = "icmos", "DeformableSample"


def deformable_sample(source: Tensor, offsets: Tensor) -> Tensor:
    """Read `source` (batch, channels, height, width) at each pixel's position plus its offset.

    `offsets` is x then y, in pixels of `source`, at its resolution or a coarser one that is
    stretched over it. Samples are bilinear, and positions outside repeat the border.
    """
    if torch.onnx.is_in_onnx_export():
        return torch.onnx.ops.symbolic(
            f"{ONNX_DOMAIN}::{ONNX_NAME}",
            (source, offsets),
            dtype=source.dtype,
            shape=source.shape,
            version=1,
        )
    height, width = source.shape[-2:]
    columns = torch.arange(width, device=source.device) + 0.5
    rows = torch.arange(height, device=source.device)[:, None] + 0.5
    x, y = stretch(offsets, height, width).unbind(1)
    grid = torch.stack([(x + columns) * (2 / width) - 1, (y + rows) * (2 / height) - 1], dim=-1)
    return functional.grid_sample(source, grid, padding_mode="border", align_corners=False)


def stretch(planes: Tensor, height: int, width: int) -> Tensor:
    """Enlarge bilinearly by an even factor, with pixel centres at half-integers."""
    if torch.onnx.is_in_onnx_export():
        return functional.interpolate(planes, (height, width), mode="bilinear")
    scale, channels = height // planes.shape[-2], planes.shape[0] * planes.shape[1]
    if scale == 1:
        return planes
    # The same sums as `interpolate`, whose gradient takes three times as long on the CPU.
    tent = 1 - (torch.arange(2 * scale).to(planes) + 0.5 - scale).abs() / scale
    return functional.conv_transpose2d(
        functional.pad(planes.flatten(0, 1)[None], (1, 1, 1, 1), mode="replicate"),
        torch.outer(tent, tent).expand(channels, 1, -1, -1),
        stride=scale,
        padding=scale + scale // 2,
        groups=channels,
    ).view(*planes.shape[:2], height, width)


def sharp_sample(source: Tensor, offsets: Tensor) -> Tensor:
    """`deformable_sample`, with its blur undone: for even offsets, nearly a cubic interpolation.

    The history is sampled again at every step, so that blur would otherwise build up.
    """
    offsets = stretch(offsets, *source.shape[-2:])
    samples = deformable_sample(source, offsets)
    with torch.no_grad():
        between = offsets - offsets.floor()
        blur_x, blur_y = (between * (1 - between) / 2).split(1, dim=1)
        padded, twice = functional.pad(samples, (1, 1, 1, 1), mode="replicate"), 2 * samples
        blur = blur_x * (padded[..., 1:-1, :-2] + padded[..., 1:-1, 2:] - twice)
        blur = blur + blur_y * (padded[..., :-2, 1:-1] + padded[..., 2:, 1:-1] - twice)
    return torch.sub(samples, blur)


def enlarge(planes: Tensor) -> Tensor:
    """Double the size, keeping the mean of each 2x2 pixels. It is far sharper than `stretch`."""
    near, far = layout.SLOPES
    taps = torch.tensor([[far, near, 1, -near, -far], [-far, -near, 1, near, far]]).to(planes)
    kernels = (taps[:, None, :, None] * taps[None, :, None, :]).reshape(4, 1, 5, 5)
    padded, channels = functional.pad(planes, (2, 2, 2, 2), mode="replicate"), planes.shape[1]
    children = functional.conv2d(padded, kernels.repeat(channels, 1, 1, 1), groups=channels)
    return functional.pixel_shuffle(children, 2)
