"""The network that checkpoints of formats 1 and 2 hold, behind the interface of today's.

It works on the sensor's pixels, predicts its offsets and weights at once, and has no fused kernels.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from icmos_models import layout
from icmos_models.layout import LONGEST_AVERAGE
from icmos_models.training.dkpnn import State
from icmos_models.training.filtering import blend, compand, filter_octaves, to_linear
from icmos_models.training.sampling import deformable_sample, stretch
from icmos_models.training.unet import Conv, UNet, read_out


class Format2Dkpnn(nn.Module):
    def __init__(self, widths: tuple[int, int, int]) -> None:
        super().__init__()
        self.widths, self.trunk = widths, UNet(64, widths)
        outputs = {"correction": 10, "prior_gain": 10, "blend": 7, "residual": 12, "memory": 5}
        self.heads = nn.ModuleDict({name: Conv(widths[0], n, 1) for name, n in outputs.items()})
        self.bands = nn.ModuleList(
            Conv(width, layout.BAND_CHANNELS, 1) for width in (*[widths[0]] * 3, widths[1])
        )

    def forward(
        self, fields: Tensor, priors: Tensor, gain: Tensor, state: State, *_unused: object
    ) -> tuple[Tensor, State, dict[str, Tensor]]:
        scales = torch.tensor(layout.FORMAT_2_SCALES).to(priors).view(-1, 1, 1)
        flows = stretch(priors[:, layout.FORMAT_2_FLOWS] * scales, *state.memory.shape[-2:])
        half_fields, half_history = (functional.avg_pool2d(x, 2) for x in (fields, state.history))
        halves = torch.cat([*_taps(half_fields, half_history, flows / 2), half_history[:, 1:2]], 1)
        memory = deformable_sample(state.memory, flows[:, -2:] / 4)
        features = [
            functional.pixel_unshuffle(compand(fields[:, 1:2] * gain), 4),
            functional.pixel_unshuffle(compand(halves * gain), 2),
            compand(flows),
            memory,
        ]
        fine, middle = self.trunk(torch.cat(features, dim=1))
        *fine_bands, coarse_band = self.bands
        outputs = read_out([*self.heads.values(), *fine_bands], fine)
        correction, prior_gain, logits, residual, kept, *bands = *outputs, coarse_band(middle)

        shares, frames = _shares(logits, memory[:, :1].square() * LONGEST_AVERAGE)
        *weights, filtered_share = stretch(shares, *fields.shape[-2:]).split(1, dim=1)
        offsets = flows * prior_gain.clamp(-0.5, 2.0) + 2 * correction
        *taps, moved = _taps(fields, state.history, offsets)
        mean = blend([*taps, fields[:, 1:2]], moved, state.history, weights)
        bands = [band.clamp(-1.5, 1.5) for band in bands]
        _, picture = filter_octaves(
            mean * gain, bands, {1: functional.pixel_shuffle(0.1 * residual, 2)}
        )
        frame = to_linear(picture.clamp(max=4), gain)
        memory = torch.cat([(frames / LONGEST_AVERAGE).sqrt(), kept.tanh()], dim=1)
        return frame, State(torch.lerp(mean, frame, filtered_share), memory), {}


def from_format_1(old: dict[str, Tensor], model: nn.Module) -> dict[str, Tensor]:
    """The same function in this network: the layers added since do nothing."""
    tensors = {name: torch.zeros_like(value) for name, value in model.state_dict().items()}
    tensors["heads.blend.bias"][-1] = 6.0  # its history was the filtered frame
    for name, value in old.items():
        renamed = name if name in tensors else ".0.".join(name.rsplit(".", 1))
        tensors[renamed][: len(value)] = value
    return tensors


def _taps(fields: Tensor, history: Tensor, offsets: Tensor) -> list[Tensor]:
    red, _, blue = fields.split(1, dim=1)
    taps = zip((red, red, blue, blue, history), offsets.split(2, dim=1), strict=True)
    return [deformable_sample(source, offset) for source, offset in taps]


def _shares(logits: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
    votes = (2.0 * logits).clamp(-12.0, 12.0).exp()
    red, blue, green, moved, filtered = votes.split([2, 2, 1, 1, 1], dim=1)
    shares = [vote / (vote.sum(dim=1, keepdim=True) + frames) for vote in (red, blue, green)]
    frames = (1 + frames / green).clamp(max=LONGEST_AVERAGE)
    shares += [moved / (moved + 1), filtered / (filtered + frames / 2)]
    return torch.cat(shares, dim=1), frames
