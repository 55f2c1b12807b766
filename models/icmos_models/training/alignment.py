"""The network that learns the offsets: it corrects the prior flows from how well they fit."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from icmos_models import layout
from icmos_models.training.filtering import compand
from icmos_models.training.sampling import deformable_sample, stretch
from icmos_models.training.unet import Heads, UNet

WIDTHS, DEPTHS = (32, 32, 48), ((1,), (1, 2), (1,), (1,))
FEATURE_RANGES = [(-2.0, 2.0)] * 10 + [(-1.0, 1.0)] * 19 + [layout.LIGHT] * 3 + [(-4.0, 4.0)] * 12
QUIETEST = 1e-6  # a mean square of companded light


class Evidence(NamedTuple):
    """Means over each cell, of companded binned pixels. Slopes are x, then y.

    The five pairs are red, green and blue against the moved history, and then red's and blue's
    detail against green's.
    """

    pulls: Tensor  # 10: each pair's error times its slopes, the five x first
    texture: Tensor  # 6: xx, xy and yy of the slopes, for the history and for the detail in turn
    errors: Tensor  # 10: squared, of each pair, of each colour unmoved, and of steady red and blue
    light: Tensor  # 6: the fields and the moved history

    @classmethod
    def of(cls, planes: Tensor) -> "Evidence":
        return cls(*planes.split([10, 6, 10, 6], dim=1))


@torch.no_grad()
def gather(fields: Tensor, steady: Tensor, history: Tensor, priors: Tensor, gain: Tensor) -> Tensor:
    """The planes of `Evidence`, from binned pictures."""
    to_red, to_blue, to_past = priors[:, : layout.OFFSET_CHANNELS].split(2, dim=1)
    red, green, blue = fields.split(1, dim=1)
    taps = [deformable_sample(red, to_red), green, deformable_sample(blue, to_blue)]
    pictures = [*taps, deformable_sample(history, to_past), fields, history, steady]
    companded = compand(torch.cat(pictures, dim=1) * gain)
    new, moved, raw, still, steady = companded.split([3, 3, 3, 3, 2], dim=1)
    light = functional.avg_pool2d(companded[:, :6], layout.CELL)
    detail = new - stretch(light[:, :3], *new.shape[-2:])
    sides, middle = detail[:, ::2], detail[:, 1:2]
    error = torch.cat([new - moved, sides - middle], dim=1)
    padded = functional.pad(torch.cat([moved, (sides + middle) / 2], 1), (1,) * 4, mode="replicate")
    dx = (padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2]) / 2
    dy = (padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1]) / 2
    others = torch.cat([error, raw - still, steady - moved[:, ::2]], dim=1)
    products = (error * dx, error * dy, dx * dx, dx * dy, dy * dy, others * others)
    pull_x, pull_y, *texture, errors = (functional.avg_pool2d(p, layout.CELL) for p in products)
    kinds = [part.mean(dim=1, keepdim=True) for term in texture for part in term.split([3, 2], 1)]
    return torch.cat([pull_x, pull_y, *kinds, errors, light], dim=1)


def _around(planes: Tensor) -> Tensor:
    return functional.avg_pool2d(planes, 3, 1, 1, count_include_pad=False)


def _contrast(first: Tensor, second: Tensor) -> Tensor:
    return (first - second) / (first + second + QUIETEST)


def describe(evidence: Evidence, priors: Tensor, memory: Tensor) -> Tensor:
    """Features on like scales, whatever the noise. The first ten are Lucas-Kanade steps."""
    texture, noise = _around(evidence.texture), _around(evidence.errors[:, :5]) + QUIETEST
    xx, xy, yy = (
        torch.cat([past] * 3 + [detail] * 2, dim=1)
        for past, detail in (term.split(1, dim=1) for term in texture.split(2, dim=1))
    )
    xx, yy = xx + 0.1 * noise, yy + 0.1 * noise
    pull_x, pull_y = (pull / (xx * yy - xy * xy) for pull in evidence.pulls.split(5, dim=1))
    fit, unmoved, steady = evidence.errors.split([5, 3, 2], dim=1)
    trace = xx + yy
    to_red, to_blue, to_past, steady_flow = priors[:, : layout.FLOW_CHANNELS].split(2, dim=1)
    pace, even = priors[:, layout.PACE :], to_past * priors[:, layout.PACE :] / 3
    bounded = [
        _contrast(unmoved, fit[:, :3]),
        _contrast(steady, fit[:, :3:2]),
        (fit + QUIETEST).log() / 6 + 1.2,
        _contrast(trace, noise)[:, 1::2],
        _contrast(xx, yy)[:, 1:2],
        (2 * xy / trace)[:, 1:2],
        functional.avg_pool2d(memory[:, 1:2], 2),
        pace,
        priors[:, layout.TRACKED : layout.TRACKED + 1],
        _contrast(fit, noise)[:, 1::2],
    ]
    new, moved = evidence.light.split(3, dim=1)
    flows = [to_past, to_red - even, to_blue + even, steady_flow - even]
    features = [
        (yy * pull_x - xy * pull_y).clamp(-2, 2),
        (xx * pull_y - xy * pull_x).clamp(-2, 2),
        torch.cat(bounded, dim=1).clamp(-1, 1),
        new.clamp(*layout.LIGHT),
        torch.cat([compand(torch.cat(flows, 1)), 8 * (new - moved), pace], dim=1).clamp(-4, 4),
    ]
    return torch.cat(features, dim=1)


class Aligner(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.trunk = UNet(len(FEATURE_RANGES), WIDTHS, DEPTHS)
        self.heads = Heads(WIDTHS[0], corrections=(6, -4.0, 4.0), gates=(4, -6.4, 6.35))
        with torch.no_grad():
            self.get_parameter("heads.gates.bias").fill_(1)

    def forward(self, evidence: Tensor, priors: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """The offsets, and the cues that tell the kernel network about the motion."""
        features = describe(Evidence.of(evidence), priors, memory.detach())
        out = self.heads(self.trunk(features)[0])
        # Gates that shut make "nothing moved" and "the pace was even" exact.
        moves, history_moves, red_own, blue_own = (2 * out["gates"]).sigmoid().split(1, dim=1)
        to_red, to_blue, to_past, steady = priors[:, : layout.FLOW_CHANNELS].split(2, dim=1)
        more_red, more_blue, more_past = out["corrections"].split(2, dim=1)
        to_past = to_past + more_past
        even = to_past * priors[:, layout.PACE :] / 3
        offsets = [
            moves * (torch.lerp(even, to_red, red_own) + more_red / 2),
            moves * (torch.lerp(-even, to_blue, blue_own) + more_blue / 2),
            history_moves * to_past,
        ]
        flows = compand(torch.cat([*offsets, steady - offsets[0]], dim=1)) / 4
        cues = [flows, priors[:, layout.TRACKED :], features[:, 10:13], history_moves]
        return torch.cat(offsets, dim=1), torch.cat(cues, dim=1).clamp(-1, 1)
