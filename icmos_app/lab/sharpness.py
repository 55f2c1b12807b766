"""MTF50 from a slanted edge: the detail, in cycles a pixel, at which half the contrast is left."""

import cv2
import numpy as np

from icmos_models.layout import Plane

BINS_PER_PX, REACH_PX, SPECTRUM_BINS = 4, 16, 1024
SHORTEST_PX, STEEPEST_SLOPE, WORST_FIT_PX = 16, 0.6, 1.5
FAINTEST_STEP = 0.05  # of the brighter side


def mtf50(light: Plane) -> float | None:
    """Of a linear (height, width) crop. None unless one straight, slanted edge crosses it."""
    if min(light.shape) < SHORTEST_PX:
        return None
    if abs(light[-4:].mean() - light[:4].mean()) > abs(light[:, -4:].mean() - light[:, :4].mean()):
        light = np.ascontiguousarray(light.T)
    left, right = light[:, :4].mean(), light[:, -4:].mean()
    if abs(right - left) <= FAINTEST_STEP * max(left, right, 0):
        return None
    light = (light - left) / (right - left)
    rows, columns = np.arange(light.shape[0]), np.arange(light.shape[1])

    # The steepest point of each row finds the line, and the centroids near that line refine it.
    rises = np.gradient(cv2.GaussianBlur(light, (0, 0), 2), axis=1)
    slope, start = np.polyfit(rows, rises.argmax(axis=1), 1)
    near = rises * np.exp(-0.5 * ((columns - (start + slope * rows)[:, None]) / 5) ** 2)
    middles = (near * columns).sum(axis=1) / near.sum(axis=1).clip(1e-6)
    slope, start = np.polyfit(rows[4:-4], middles[4:-4], 1)
    line = start + slope * rows
    reach = int(min(REACH_PX, line.min(), columns[-1] - line.max()))
    # Unless it drifts by a whole pixel, the rows do not sample every phase of the edge.
    slanted = 1 / len(rows) < abs(slope) < STEEPEST_SLOPE
    if not slanted or reach < 5 or np.std(rises.argmax(axis=1) - line) > WORST_FIT_PX:
        return None

    distances = (columns - line[:, None]) / np.hypot(1, slope)
    edges = np.linspace(-reach, reach, 2 * reach * BINS_PER_PX + 1)
    sums, counts = (np.histogram(distances, edges, weights=w)[0] for w in (light, None))
    profile = np.interp(edges[1:], edges[1:][counts > 0], sums[counts > 0] / counts[counts > 0])
    taper = (2 * (1 - np.abs(edges[1:-1]) / reach)).clip(0, 1)
    response = np.abs(np.fft.rfft(np.diff(profile) * taper, SPECTRUM_BINS))
    frequencies = np.fft.rfftfreq(SPECTRUM_BINS, 1 / BINS_PER_PX)
    response /= response[0] * np.sinc(frequencies / BINS_PER_PX) ** 2  # binning and differencing
    if not (below := int(np.argmax(response < 0.5))):
        return None
    return float(np.interp(0.5, response[[below, below - 1]], frequencies[[below, below - 1]]))
