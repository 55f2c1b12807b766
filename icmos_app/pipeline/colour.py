"""White balance and the colour matrix. They mix the channels, so they follow the denoiser."""

import cv2
import numpy as np

from icmos_drivers.calibration import Profile
from icmos_drivers.field import Field
from icmos_models.layout import Plane

IDENTITY = np.eye(3, dtype=np.float32)


def colour_matrix(profile: Profile) -> Plane:
    """From the camera's linear colours to linear sRGB."""
    calibration = profile.calibration
    balance = profile.balance or (calibration.balance if calibration else (1, 1, 1))
    return np.multiply(calibration.matrix if calibration else IDENTITY, balance, dtype=np.float32)


def matrix_for(field: Field) -> Plane:
    """For the frames that it is part of."""
    return np.array([field.grey] * 3, np.float32) if field.grey else colour_matrix(field.profile)


def recolour(planes: Plane, matrix: Plane) -> Plane:
    """For crops and samples. Whole frames are recoloured while they are packed, in `pixels`."""
    return np.asarray(np.einsum("ab,byx->ayx", matrix, planes), np.float32)


def true_colours(planes: Plane, matrix: Plane) -> Plane:
    """A whole frame, as (height, width, 3)."""
    return np.asarray(cv2.transform(cv2.merge(list(planes)), matrix), np.float32)
