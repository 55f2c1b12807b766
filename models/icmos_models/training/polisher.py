"""`quality`: the recurrent network run both ways through time, and a network that joins the two."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from icmos_models import layout
from icmos_models.training.dkpnn import Dkpnn
from icmos_models.training.filtering import compand, expand
from icmos_models.training.format_2 import Format2Dkpnn
from icmos_models.training.unet import Conv, UNet, read_out

QUALITY_WIDTHS = (48, 64, 96)
RESIDUAL_SCALE = 0.03
TAPS = 4


def gather(fields: Tensor, gain: Tensor, forward: Tensor, backward: Tensor) -> Tensor:
    """Companded planes in blocks of 2x2. See `layout.PASS_CHANNELS` for each pass's channels."""
    light = torch.cat([forward[:, :-1], backward[:, :-1], fields], dim=1) * gain
    ages = torch.cat([forward[:, -1:], backward[:, -1:]], dim=1)
    return torch.cat([functional.pixel_unshuffle(compand(light), 2), ages[..., ::2, ::2]], dim=1)


class Polisher(nn.Module):
    """Weighs the samples that the two passes have aligned, in blocks of 2x2 pixels."""

    def __init__(self, widths: tuple[int, int, int]) -> None:
        super().__init__()
        self.trunk = UNet(4 * (2 * (layout.PASS_CHANNELS - 1) + 3) + 2, widths)
        self.heads = nn.ModuleList(Conv(widths[0], n, 1, gain=0.01) for n in (3 * TAPS, 3 * 4))

    def forward(self, fields: Tensor, gain: Tensor, forward: Tensor, backward: Tensor) -> Tensor:
        features = gather(fields, gain, forward, backward)
        weights, residual = read_out([*self.heads], self.trunk(features)[0])
        # Each is (batch, colour, pixel of the block, rows, columns).
        planes = features[:, :-2].unflatten(1, (-1, 4)).split(3, dim=1)
        frame, history, back_frame, back_history, raw = planes
        green_news = (raw - frame)[:, 1:2]  # red and blue are not at this instant
        taps = (back_frame - frame, history - frame, back_history - back_frame, green_news)
        picture = frame + 0.3 * taps[0] + RESIDUAL_SCALE * residual.unflatten(1, (3, 4))
        for weight, tap in zip(weights[:, :, None].split(3, dim=1), taps, strict=True):
            picture = picture + weight * tap
        return expand(functional.pixel_shuffle(picture.flatten(1, 2), 2)) / gain


class QualityDkpnn(nn.Module):
    def __init__(self, widths: tuple[int, int, int] = QUALITY_WIDTHS) -> None:
        super().__init__()
        self.widths = widths
        self.step: Dkpnn | Format2Dkpnn = Dkpnn()
        self.polisher = Polisher(widths)
