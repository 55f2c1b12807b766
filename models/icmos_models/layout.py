"""Numbers that the torch network, the model file and the fused CPU kernels must agree on.

Changing one changes what stored model files mean, so it needs a new `FORMAT_VERSION`.
"""

import numpy as np
from numpy.typing import NDArray

Plane = NDArray[np.float32]

FORMAT_VERSION = 2

CELL = 4  # the network sees, and predicts for, cells of this many pixels a side
BANDS = 4  # octaves of detail that get predicted weights; anything coarser passes through
SIZE_MULTIPLE = 2**BANDS

GAMMA = 2.2  # of the display
KNEE = 0.06  # the companding square root turns linear below KNEE ** 2, so negative noise survives
CEILING = 4.0  # largest companded output, about 16 times white
FLOOR = -0.05  # smallest; a little below black, so that dark noise still averages to zero

# An (x, y) pair for each tap: red by its own flow and by green's motion, blue likewise,
# then the history. Prior flows and predicted offsets both have this form.
FLOW_CHANNELS = 10
# Shares of the four red and blue taps and of green, how much of the history is the moved one,
# and how much of the spatial filtering goes into the next history.
BLEND_CHANNELS = 7
# Per band: each colour's share of luminance, own gain, luminance gain, and four line directions.
BAND_CHANNELS = 13
DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))  # (dy, dx)

MEMORY_CHANNELS = 6  # how many frames have been averaged, then what the network chose to keep
# What a pass through time hands to the polisher: its frame, its history and its first memory.
PASS_CHANNELS = 7
LOOK_AHEAD = 7  # later cycles that a backward pass starts from, at most
PICTURE_FEATURES = 48  # green at full resolution and eight sampled planes at half
