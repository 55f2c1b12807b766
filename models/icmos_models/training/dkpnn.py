"""One step of the recurrent DKPNN: align, sample, predict, then weigh.

`icmos_models.fused` computes all but the networks again for the CPU, and tests hold the two equal.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from icmos_models import layout
from icmos_models.layout import DETAIL, LIGHT, LONGEST_AVERAGE
from icmos_models.training import alignment
from icmos_models.training.filtering import blend, compand, filter_band, filter_octaves, to_linear
from icmos_models.training.sampling import deformable_sample, enlarge, sharp_sample, stretch
from icmos_models.training.unet import Heads, ShallowNet, UNet

LIVE_WIDTHS, DEPTHS = (64, 80, 128), ((1,), (1, 2, 1), (1, 1), (1, 1))
DETAIL_WIDTH, CONTEXT = 32, 4

RESIDUAL_SCALE = 0.1

# What 8-bit inputs and outputs can hold. They make 0 and 1 exact where that matters.
UNIT, LOGIT, WEIGHT = (-1.0, 1.0), (-6.4, 6.35), (-1.6, 1.5875)
RESIDUAL, MEMORY = (-1.28, 1.27), (-3.2, 3.175)
PICTURE_FEATURES = layout.TAP_PLANES * layout.CELL**2
FEATURE_RANGES = [LIGHT] * PICTURE_FEATURES + [UNIT] * (
    4 * layout.MEMORY_CHANNELS + layout.CUE_CHANNELS
)
DETAIL_RANGES = [DETAIL] * 18 + [LIGHT] * 4 + [WEIGHT] * CONTEXT


class State(NamedTuple):
    """What one step hands to the next. All zeros means that nothing has been seen yet."""

    history: Tensor  # like the fields: an aligned mean of those so far
    memory: Tensor  # (batch, MEMORY_CHANNELS, 2 * rows, 2 * columns) of cells

    @classmethod
    def blank(cls, fields: Tensor, priors: Tensor) -> "State":
        batch, _, rows, columns = priors.shape
        memory = fields.new_zeros(batch, layout.MEMORY_CHANNELS, 2 * rows, 2 * columns)
        return cls(torch.zeros_like(fields), memory)


class Kernels(NamedTuple):
    """For the binned picture. Channels are described in `layout`."""

    blend: Tensor
    band0: Tensor
    band1: Tensor
    band2: Tensor
    band3: Tensor
    residual0: Tensor  # luminance, added with band 0
    residual1: Tensor  # each colour, added with band 1
    context: Tensor  # for the finest octave's network
    next_memory: Tensor


def steady_taps(fields: Tensor, priors: Tensor, binned: bool) -> Tensor:
    """Red and blue, read by the steady flow."""
    flow = priors[:, layout.STEADY : layout.STEADY + 2] * (1 if binned else 2)
    return torch.cat([sharp_sample(fields[:, :1], flow), sharp_sample(fields[:, 2:], -flow)], dim=1)


class Dkpnn(nn.Module):
    """Predicts where to sample the fields and the history, and how to weigh the samples."""

    def __init__(self, widths: tuple[int, int, int] = LIVE_WIDTHS) -> None:
        super().__init__()
        self.widths = widths
        self.aligner, self.detailer = alignment.Aligner(), Detailer()
        self.trunk = UNet(len(FEATURE_RANGES), widths, DEPTHS)
        self.heads = Heads(
            widths[0],
            blend=(4 * layout.BLEND_CHANNELS, *LOGIT),
            band0=(4 * layout.BAND_CHANNELS, *WEIGHT),
            **{f"band{index}": (layout.BAND_CHANNELS, *WEIGHT) for index in (1, 2, 3)},
            residual0=(16, *RESIDUAL),
            residual1=(12, *RESIDUAL),
            context=(4 * CONTEXT, *WEIGHT),
            memory=(4 * (layout.MEMORY_CHANNELS - 3), *MEMORY),
        )
        for index, own_gain in enumerate((0.3, 0.5, 0.7, 0.9)):
            _start_band(self.get_parameter(f"heads.band{index}.bias"), own_gain)

    def forward(
        self,
        fields: Tensor,
        priors: Tensor,
        gain: Tensor,
        state: State,
        binned: bool = False,
        steady: Tensor | None = None,
    ) -> tuple[Tensor, State, dict[str, Tensor]]:
        """Return the frame, the next state, and what went into and came out of each network.

        `fields` are (batch, 3, height, width) and linear. If they are `binned` already, so are the
        frame and the history, and the finest octave is left out. `steady` are their `steady_taps`,
        for a crop whose own fields may not reach that far.
        """
        scale = 1 if binned else 2

        def bin_(planes: Tensor) -> Tensor:
            return planes if binned else functional.avg_pool2d(planes, 2)

        steady = steady_taps(fields, priors, binned) if steady is None else steady
        small_fields, small_steady, still = map(bin_, (fields, steady, state.history))
        evidence = alignment.gather(small_fields, small_steady, still, priors, gain)
        offsets, cues = self.aligner(evidence, priors, state.memory)

        # The offsets have a teacher of their own: little gradient reaches them through the noise.
        to_red, to_blue, to_past = offsets.detach().split(2, dim=1)
        red = sharp_sample(fields[:, :1], scale * to_red)
        blue = sharp_sample(fields[:, 2:], scale * to_blue)
        moved = sharp_sample(state.history, scale * to_past)
        planes = [bin_(red), small_fields[:, 1:2], bin_(blue), bin_(moved), small_steady]
        light = compand(torch.cat([*planes, still[:, 1:2]], dim=1) * gain).clamp(*LIGHT)
        memory = functional.pixel_unshuffle(deformable_sample(state.memory, to_past / 2), 2)
        features = [functional.pixel_unshuffle(light, layout.CELL), memory, cues.detach()]
        seen = {"evidence": evidence, "offsets": offsets, "cues": cues}
        seen["features"] = torch.cat(features, dim=1)
        kernels = self.predict(seen["features"])
        seen |= kernels._asdict()

        *shares, filtered_share = stretch(kernels.blend, *fields.shape[-2:]).split(1, dim=1)
        taps = [red, steady[:, :1], blue, steady[:, 1:], fields[:, 1:2]]
        mean = blend(taps, moved, state.history, shares)
        residuals = {0: kernels.residual0, 1: kernels.residual1}
        level, picture = filter_octaves(bin_(mean) * gain, kernels[1:5], residuals)
        if not binned:
            detail = compand(mean * gain) - enlarge(level)
            seen["detail_features"] = _describe_detail(detail, picture)
            weights, residual = self.detailer(seen["detail_features"], kernels.context)
            seen |= {"detail_band": weights, "detail_residual": residual}
            weights = stretch(weights, *detail.shape[-2:])
            picture = enlarge(picture) + filter_band(detail, weights) + residual
        frame = to_linear(picture, gain)
        # Detail that is too faint to show yet stays in the history, where later frames confirm it.
        return frame, State(torch.lerp(mean, frame, filtered_share), kernels.next_memory), seen

    def predict(self, features: Tensor) -> Kernels:
        out = self.heads(self.trunk(features)[0])
        for name in ("blend", "band0", "residual1", "context", "memory"):
            out[name] = functional.pixel_shuffle(out[name], 2)
        ages = functional.pixel_shuffle(features[:, PICTURE_FEATURES : PICTURE_FEATURES + 12], 2)
        shares, frames = _shares(out["blend"], ages.square() * LONGEST_AVERAGE)
        return Kernels(
            shares,
            out["band0"],
            out["band1"],
            out["band2"],
            functional.avg_pool2d(out["band3"], 2),
            functional.pixel_shuffle(RESIDUAL_SCALE * out["residual0"], layout.CELL),
            RESIDUAL_SCALE * out["residual1"],
            out["context"],
            torch.cat([(frames / LONGEST_AVERAGE).sqrt(), out["memory"].tanh()], dim=1),
        )


class Detailer(nn.Module):
    """The finest octave's small network. Most tubes leave that octave empty, and do without."""

    def __init__(self) -> None:
        super().__init__()
        self.trunk = ShallowNet(len(DETAIL_RANGES), DETAIL_WIDTH)
        self.heads = Heads(
            DETAIL_WIDTH, band=(layout.BAND_CHANNELS, *WEIGHT), residual=(16, *RESIDUAL)
        )
        _start_band(self.get_parameter("heads.band.bias"), 0.1, 0.3)

    def forward(self, features: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        out = self.heads(self.trunk(torch.cat([features, context], dim=1)))
        return out["band"], functional.pixel_shuffle(RESIDUAL_SCALE * out["residual"], 4)


def _start_band(bias: Tensor, own_gain: float, whole_gain: float = 0.9) -> None:
    start = torch.tensor([1 / 3] * 3 + [own_gain] * 3 + [whole_gain - own_gain] * 3 + [0.0] * 4)
    bias.data.copy_(start.repeat_interleave(len(bias) // len(start)))


def _describe_detail(detail: Tensor, picture: Tensor) -> Tensor:
    luminance = detail.mean(dim=1, keepdim=True)
    colour = functional.avg_pool2d((detail[:, ::2] - luminance).abs(), 4)
    features = [
        torch.cat([functional.pixel_unshuffle(luminance, 4), colour], dim=1).clamp(*DETAIL),
        functional.pixel_unshuffle(picture.mean(dim=1, keepdim=True), 2).clamp(*LIGHT),
    ]
    return torch.cat(features, dim=1)


def _shares(logits: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
    """Turn logits into blend shares, and count the frames that each colour now averages.

    The history counts once for each frame in it, so logits of zero give a running mean,
    and the first frame takes nothing from the blank state.
    """
    votes = (2.0 * logits).exp()
    red, blue, green, moved, filtered = votes.split([2, 2, 1, 1, 1], dim=1)
    red, blue = red / 2, blue / 2
    new = torch.cat([red.sum(dim=1, keepdim=True), green, blue.sum(dim=1, keepdim=True)], dim=1)
    whole = new + frames
    shares = [red / whole[:, :1], blue / whole[:, 2:], green / whole[:, 1:2], moved / (moved + 1)]
    shares.append(filtered / (filtered + frames.mean(dim=1, keepdim=True) / 2))
    # As many equally weighted frames would leave the same noise.
    frames = (whole.square() / (new.square() + frames)).clamp(max=LONGEST_AVERAGE)
    return torch.cat(shares, dim=1), frames
