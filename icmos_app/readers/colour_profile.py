"""What an ICC profile says of how light was encoded."""

import io
import math

from PIL import Image, ImageCms

MID_GREY = 128


def gamma_of_profile(profile: bytes | None) -> float | None:
    """The power that decodes its mid-grey, which is 2.2 for sRGB and 1 for linear light."""
    if not profile:
        return None
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        mode = "L" if source.profile.xcolor_space == "GRAY" else "RGB"
        grey = Image.new("L", (1, 1), MID_GREY).convert(mode)
        lab = ImageCms.profileToProfile(
            grey, source, ImageCms.createProfile("LAB"), outputMode="LAB"
        )
    except (OSError, ImageCms.PyCMSError):  # damaged, or for inks
        return None
    assert lab
    light = ((100 * lab.tobytes()[0] / 255 + 16) / 116) ** 3
    gamma = round(math.log(light) / math.log(MID_GREY / 255), 1)
    return gamma if gamma > 0 else None
