"""LPIPS (Zhang et al. 2018), the paper's measure, in its VGG variant."""

from collections.abc import Sequence
from importlib.metadata import distribution

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from icmos_models.errors import ModelError
from icmos_models.layout import Plane

BACKBONE = "timm/vgg16.tv_in1k"
HEADS = "lpips/weights/v0.1/vgg.pth"
STAGES = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))  # VGG-16's convolutions
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Lpips:
    def __init__(self, backbone: dict[str, Tensor], heads: Sequence[Tensor]) -> None:
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        self._weights = {
            name: value.to(self._device) for name, value in backbone.items() if "features" in name
        }
        self._heads = [head.to(self._device) for head in heads]

    @classmethod
    def download(cls) -> "Lpips":
        """The backbone comes from Hugging Face once, and the heads from the `lpips` package."""
        from huggingface_hub import hf_hub_download
        from safetensors.torch import load_file

        try:
            backbone = load_file(hf_hub_download(BACKBONE, "model.safetensors"))
        except Exception as error:  # the client's errors share no other base class
            raise ModelError(f"Cannot fetch {BACKBONE} for LPIPS: {error}") from error
        # Importing that package would load torchvision, and fetch a second copy of the backbone.
        path = str(distribution("lpips").locate_file(HEADS))
        heads = torch.load(path, map_location="cpu", weights_only=True)
        return cls(backbone, [heads[f"lin{i}.model.1.weight"] for i in range(len(STAGES))])

    def __call__(self, truth: Plane, pictures: Sequence[Plane]) -> list[float]:
        """Each picture's distance from the truth. All are (height, width, 1 or 3), from 0 to 1."""
        wanted = self._features(truth)
        return [
            sum(
                float(functional.conv2d((a - b).square(), head).mean())
                for a, b, head in zip(wanted, self._features(picture), self._heads, strict=True)
            )
            for picture in pictures
        ]

    def _features(self, picture: Plane) -> list[Tensor]:
        scaled = ((picture - IMAGENET_MEAN) / IMAGENET_STD).astype(np.float32)
        x = torch.from_numpy(scaled)[None].permute(0, 3, 1, 2).to(self._device)
        features = []
        for stage, layers in enumerate(STAGES):
            x = functional.max_pool2d(x, 2) if stage else x
            for layer in layers:
                weight, bias = (self._weights[f"features.{layer}.{k}"] for k in ("weight", "bias"))
                x = functional.conv2d(x, weight, bias, padding=1).relu_()
            features.append(functional.normalize(x, dim=1))
        return features
