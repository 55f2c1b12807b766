"""One step of the recurrent DKPNN: look, predict, then sample and weigh.

`icmos_models.fused` computes `look` and `rebuild` again for the CPU, and tests hold the two equal.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from icmos_models import layout
from icmos_models.training.sampling import deformable_sample, stretch
from icmos_models.training.unet import Conv, UNet, read_out

LIVE_WIDTHS = (32, 48, 96)
LONGEST_AVERAGE = 64.0  # frames
CORRECTION_PX = 2.0  # how far one unit of network output moves a tap
RESIDUAL_SCALE = 0.1


class State(NamedTuple):
    """What one step hands to the next. All zeros means that nothing has been seen yet."""

    history: Tensor  # (batch, 3, height, width), linear: an aligned mean of the fields so far
    memory: Tensor  # (batch, MEMORY_CHANNELS, height / CELL, width / CELL)

    @classmethod
    def blank(cls, fields: Tensor) -> "State":
        batch, _, height, width = fields.shape
        cells = (height // layout.CELL, width // layout.CELL)
        return cls(
            torch.zeros_like(fields), fields.new_zeros(batch, layout.MEMORY_CHANNELS, *cells)
        )


class Prediction(NamedTuple):
    """The kernels for one frame. Channels are described in `layout`."""

    offsets: Tensor
    blend: Tensor
    band0: Tensor
    band1: Tensor
    band2: Tensor
    band3: Tensor
    residual: Tensor  # 3 colours x 2 x 2 values a cell, added to the half-resolution picture
    next_memory: Tensor


def compand(linear: Tensor) -> Tensor:
    """A square root, odd and with a finite slope at zero."""
    return linear / ((linear.abs() + layout.KNEE**2).sqrt() + layout.KNEE)


def expand(companded: Tensor) -> Tensor:
    return companded * (companded.abs() + 2 * layout.KNEE)


def _sample_taps(fields: Tensor, previous: Tensor, offsets: Tensor) -> list[Tensor]:
    red, _, blue = fields.split(1, dim=1)
    taps = zip((red, red, blue, blue, previous), offsets.split(2, dim=1), strict=True)
    return [deformable_sample(source, offset) for source, offset in taps]


def look(fields: Tensor, flows: Tensor, gain: Tensor, state: State) -> Tensor:
    """Gather the network's input: the planes as the prior flows align them, motion, and memory."""
    half_fields, half_frame = (functional.avg_pool2d(x, 2) for x in (fields, state.history))
    samples = _sample_taps(half_fields, half_frame, flows / 2)
    halves = torch.cat([*samples, half_frame[:, 1:2]], dim=1)
    planes = [
        functional.pixel_unshuffle(compand(fields[:, 1:2] * gain), layout.CELL),
        functional.pixel_unshuffle(compand(halves * gain), layout.CELL // 2),
        compand(flows),
        deformable_sample(state.memory, flows[:, -2:] / layout.CELL),
    ]
    return torch.cat(planes, dim=1)


def rebuild(
    fields: Tensor, gain: Tensor, previous: Tensor, kernels: Prediction
) -> tuple[Tensor, State]:
    """Apply the predicted kernels: blend the taps in linear light, then filter octave by octave."""
    *shares, filtered_share = stretch(kernels.blend, *fields.shape[-2:]).split(1, dim=1)
    blended = _blend(fields, previous, kernels.offsets, shares)
    linear = [blended * gain]
    for _ in range(layout.BANDS):
        linear.append(functional.avg_pool2d(linear[-1], 2))
    # Averaging before companding keeps the brightness of noisy areas.
    levels = [compand(level) for level in linear]
    picture = levels[-1]
    bands = (kernels.band0, kernels.band1, kernels.band2, kernels.band3)
    for index in reversed(range(layout.BANDS)):
        size = levels[index].shape[-2:]
        detail = levels[index] - stretch(levels[index + 1], *size)
        picture = stretch(picture, *size) + _filter_band(detail, stretch(bands[index], *size))
        if index == 1:
            picture = picture + functional.pixel_shuffle(kernels.residual, 2)
    limited = picture.clamp(layout.FLOOR, layout.CEILING)
    if picture.requires_grad:  # a value beyond the limits can still be pulled back
        limited = picture + (limited - picture).detach()
    frame = expand(limited) / gain
    # Detail that is too faint to show yet stays in the history, where later frames confirm it.
    return frame, State(blended + filtered_share * (frame - blended), kernels.next_memory)


def _blend(fields: Tensor, previous: Tensor, offsets: Tensor, shares: list[Tensor]) -> Tensor:
    red_a, red_b, blue_a, blue_b, moved = _sample_taps(fields, previous, offsets)
    red, green, blue = (previous + shares[5] * (moved - previous)).split(1, dim=1)
    colours = [
        red + shares[0] * (red_a - red) + shares[1] * (red_b - red),
        green + shares[4] * (fields[:, 1:2] - green),
        blue + shares[2] * (blue_a - blue) + shares[3] * (blue_b - blue),
    ]
    return torch.cat(colours, dim=1)


def _filter_band(detail: Tensor, weights: Tensor) -> Tensor:
    """Mix each colour's own detail with a luminance detail that is smoothed along lines."""
    shares, own_gain, luminance_gain, along = weights.split([3, 3, 3, 4], dim=1)
    luminance = (shares * detail).sum(dim=1, keepdim=True)
    padded = functional.pad(luminance, (1, 1, 1, 1))
    height, width = detail.shape[-2:]

    def neighbour(dy: int, dx: int) -> Tensor:
        return padded[..., 1 + dy : 1 + dy + height, 1 + dx : 1 + dx + width]

    for weight, (dy, dx) in zip(along.split(1, dim=1), layout.DIRECTIONS, strict=True):
        luminance = luminance + weight * (neighbour(dy, dx) + neighbour(-dy, -dx))
    return torch.add(own_gain * detail, luminance_gain * luminance)


class Dkpnn(nn.Module):
    """Predicts where to sample the fields and the last frame, and how to weigh the samples."""

    def __init__(self, widths: tuple[int, int, int] = LIVE_WIDTHS) -> None:
        super().__init__()
        self.widths = widths
        inputs = layout.PICTURE_FEATURES + layout.FLOW_CHANNELS + layout.MEMORY_CHANNELS
        self.trunk = UNet(inputs, widths)
        outputs = {
            "correction": layout.FLOW_CHANNELS,
            "prior_gain": layout.FLOW_CHANNELS,
            "blend": layout.BLEND_CHANNELS,
            "residual": 12,
            "memory": layout.MEMORY_CHANNELS - 1,
        }
        self.heads = nn.ModuleDict(
            {name: Conv(widths[0], count, 1, gain=0.01) for name, count in outputs.items()}
        )
        self.bands = nn.ModuleList(
            Conv(width, layout.BAND_CHANNELS, 1, gain=0.01)
            for width in (*[widths[0]] * 3, widths[1])
        )
        with torch.no_grad():
            self.get_parameter("heads.prior_gain.bias").fill_(1)
            for index, own_gain in enumerate((0.3, 0.5, 0.7, 0.9)):
                start = [1 / 3] * 3 + [own_gain] * 3 + [0.9 - own_gain] * 3 + [0.0] * 4
                self.get_parameter(f"bands.{index}.bias").copy_(torch.tensor(start))

    def forward(
        self, fields: Tensor, flows: Tensor, gain: Tensor, state: State
    ) -> tuple[Tensor, State]:
        """Take (batch, 3, height, width) linear fields, sides multiples of `SIZE_MULTIPLE`."""
        kernels = self.predict(look(fields, flows, gain, state), flows)
        return rebuild(fields, gain, state.history, kernels)

    def predict(self, features: Tensor, flows: Tensor) -> Prediction:
        fine, middle = self.trunk(features)
        *fine_bands, coarse_band = self.bands
        planes = [*read_out([*self.heads.values(), *fine_bands], fine), coarse_band(middle)]
        out = dict(zip(self.heads, planes, strict=False))
        offsets = flows * out["prior_gain"].clamp(-0.5, 2.0)
        offsets = offsets + CORRECTION_PX * out["correction"]
        first = -layout.MEMORY_CHANNELS
        blend, frames = _shares(
            out["blend"], features[:, first : first + 1].square() * LONGEST_AVERAGE
        )
        memory = torch.cat([(frames / LONGEST_AVERAGE).sqrt(), out["memory"].tanh()], dim=1)
        band0, band1, band2, band3 = (band.clamp(-1.5, 1.5) for band in planes[-layout.BANDS :])
        residual = RESIDUAL_SCALE * out["residual"]
        return Prediction(offsets, blend, band0, band1, band2, band3, residual, memory)


def _shares(logits: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
    """Turn logits into blend shares, and count the frames that the new picture averages.

    The history counts once for each frame in it, so logits of zero give a running mean,
    and the first frame takes nothing from the blank state.
    """
    votes = (2.0 * logits).clamp(-12.0, 12.0).exp()
    red, blue, green, moved, filtered = votes.split([2, 2, 1, 1, 1], dim=1)
    shares = [vote / (vote.sum(dim=1, keepdim=True) + frames) for vote in (red, blue, green)]
    frames = (1 + frames / green).clamp(max=LONGEST_AVERAGE)
    shares += [moved / (moved + 1), filtered / (filtered + frames / 2)]
    return torch.cat(shares, dim=1), frames
