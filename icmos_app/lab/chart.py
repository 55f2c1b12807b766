"""The colour checker's true colours: the error against them, and the correction that fits them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from icmos_app.errors import InputError
from icmos_drivers.calibration import Triple
from icmos_drivers.simulated.scene import CHECKER

Colours = NDArray[np.floating]  # (patches, 3), linear

_SRGB = np.array(CHECKER) / 255
TRUTH = np.where(_SRGB > 0.04045, ((_SRGB + 0.055) / 1.055) ** 2.4, _SRGB / 12.92)
GREYS = slice(19, 23)  # white may clip, and black is mostly flare
LUMINANCE = np.array([0.2126, 0.7152, 0.0722])
SRGB_TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], LUMINANCE, [0.0193, 0.1192, 0.9505]])


def colour_errors(seen: Colours, patches: Sequence[int] = range(1, 25)) -> NDArray[np.float64]:
    """CIEDE2000 for each patch, after one gain for them all has matched the exposure."""
    from skimage.color import deltaE_ciede2000, xyz2lab  # slow to load

    truth = TRUTH[np.subtract(patches, 1)]
    matched = seen.clip(0) * (truth @ LUMINANCE).sum() / max((seen @ LUMINANCE).sum(), 1e-9)
    return np.asarray(deltaE_ciede2000(*(xyz2lab(c @ SRGB_TO_XYZ.T) for c in (truth, matched))))


def white_balance(grey: NDArray[np.floating]) -> Triple:
    """The gains that make this camera colour neutral, and leave green as it is."""
    if grey.min() <= max(grey.max() / 50, 1e-4):
        raise InputError("That is too dark, or too strongly coloured, to balance the white on.")
    return float(grey[1] / grey[0]), 1.0, float(grey[1] / grey[2])


def fit_colour(seen: Colours) -> tuple[Triple, tuple[Triple, Triple, Triple]]:
    """A white balance from the greys, and a matrix whose rows sum to one, so that greys stay."""
    balance = white_balance(seen[GREYS].mean(axis=0))
    seen = seen * balance * TRUTH[GREYS, 1].sum() / seen[GREYS, 1].sum()
    weights = (TRUTH @ LUMINANCE)[:, None] ** -0.67  # the eye sees more of an error in the dark
    tints, wanted = seen[:, [0, 2]] - seen[:, [1]], TRUTH - seen[:, [1]]
    of_red, of_blue = np.linalg.lstsq(weights * tints, weights * wanted)[0].tolist()
    red, green, blue = ((r, 1 - r - b, b) for r, b in zip(of_red, of_blue, strict=True))
    return balance, (red, green, blue)
