"""Numbers that the torch network, the model file and the fused CPU kernels must agree on.

Changing one changes what stored model files mean, so it needs a new `FORMAT_VERSION`.

There are four grids. The sensor's pixels are binned 2x2 for the networks, which work on cells of
4x4 binned pixels, and keep their memory for each quarter of a cell. Flows are in binned pixels.
"""

import numpy as np
from numpy.typing import NDArray

Plane = NDArray[np.float32]

FORMAT_VERSION = 3

CELL = 4  # binned pixels a side
BANDS = 4  # octaves of the binned picture that get predicted weights; coarser ones pass through
SIZE_MULTIPLE = 2 * 2**BANDS  # the sensor's pixels
PAPER_MULTIPLE = 16  # the same, for the paper's network

GAMMA = 2.2  # of the display
KNEE = 0.06  # the companding square root turns linear below KNEE ** 2, so negative noise survives
CEILING = 32.0  # largest companded output, about 1,000 times white
FLOOR = -0.05  # smallest; a little below black, so that dark noise still averages to zero

# The priors, for each cell. First come (x, y) pairs, which say where its content is in red, in
# blue and in the history. The steady flow is red's and, negated, blue's: zero where nothing
# moves, and a tracked thing's own on that thing.
TO_RED, TO_BLUE, TO_PAST, STEADY = 0, 2, 4, 6
FLOW_CHANNELS = 8
# Then how surely a tracked thing is here at green's instant, at red's and at blue's, and one over
# the cycles that have passed since the history, or zero if there is none.
TRACKED, PACE = 8, 11
PRIOR_CHANNELS = 12
OFFSET_CHANNELS = 6  # the first three flows, as the alignment network has corrected them

# The flows that models of formats 1 and 2 take, in the sensor's pixels, from the priors' channels.
FORMAT_2_FLOWS, FORMAT_2_SCALES = [0, 1, 6, 7, 2, 3, 6, 7, 4, 5], [2.0] * 6 + [-2.0] * 2 + [2.0] * 2

EVIDENCE_CHANNELS = 32  # listed in `training.alignment.Evidence`
# Red, green and blue, the moved history's three colours, steady red and blue, and the unmoved
# history's green.
TAP_PLANES = 9
CUE_CHANNELS = 16  # what the alignment network tells the kernel network of the motion
LIGHT = (-0.4, 2.15)  # the companded light that the networks' 8-bit inputs can hold
DETAIL = (-0.4, 0.4)  # and the detail
# Shares of red and steady red, of blue and steady blue, and of green; how much of the history is
# the moved one; and how much of the spatial filtering goes into the next history.
BLEND_CHANNELS = 7
# Per band: each colour's share of luminance, own gain, luminance gain, and four line directions.
BAND_CHANNELS = 13
DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))  # (dy, dx)
# For each quarter of a cell: luminance detail at the sensor's 4x4 pixels, the strength of red's
# and blue's own detail, and the clean luminance at its 2x2 binned pixels.
DETAIL_FEATURES = 22
# Enlarging adds these shares of the slopes across one and two neighbours. Binning undoes it.
SLOPES = (22 / 128, -3 / 128)

MEMORY_CHANNELS = 6  # frames averaged in each colour, then what the network chose to keep
LONGEST_AVERAGE = 64.0  # frames; a count is kept as the root of its share of this
# What a pass through time hands to the polisher: its frame, its history and its first memory.
PASS_CHANNELS = 7
LOOK_AHEAD = 7  # later cycles that a backward pass starts from, at most
