"""Painting many rectangles into pixels, with soft edges, in time that does not depend on their areas."""

from itertools import product

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_SEAM_FROM = 5  # pixels; a larger box gives up one on two sides, which parts it from its neighbours
_NOISE = 1e-9  # what rounding may leave on a pixel that no box touches


def paint(corners: Floats, colours: NDArray[np.float32], rows: int, columns: int) -> NDArray[np.uint8]:
    """Each RGBA pixel gets the mean colour of the boxes on it, and is as opaque as it is covered.

    A row of `corners` is (left, right, top, bottom) in pixels. Each corner adds or removes ink from there to the
    bottom right of the picture, so running sums along both axes give every pixel its exact share of each box.
    """
    left, right, top, bottom = corners.T
    seam = (right - left > _SEAM_FROM) & (bottom - top > _SEAM_FROM)
    ink = np.zeros((4, (rows + 2) * (columns + 2)))
    amounts = np.ascontiguousarray(colours.T)
    for (row, down), (column, across) in product(_edges(top + seam, bottom, rows), _edges(left, right - seam, columns)):
        pixel, share = row * (columns + 2) + column, down * across
        for channel, amount in zip(ink, (*amounts, 1), strict=True):
            np.add.at(channel, pixel, share * amount)
    sums = ink.reshape(4, rows + 2, columns + 2)
    np.cumsum(sums, axis=2, out=sums)
    for line in range(1, rows):  # several times faster than cumsum across rows
        sums[:, line] += sums[:, line - 1]
    cover = np.maximum(sums[3, :rows, :columns], _NOISE).astype(np.float32)
    pixels = np.empty((rows, columns, 4), np.uint8)
    for index in range(3):
        pixels[..., index] = np.clip(sums[index, :rows, :columns].astype(np.float32) / cover + 0.5, 0, 255)
    pixels[..., 3] = 255 * np.minimum(cover + 0.002, 1) ** 0.7  # lifts sparse parts into sight
    pixels.view(np.uint32)[cover <= 2 * _NOISE] = 0
    return pixels


def _edges(low: Floats, high: Floats, length: int) -> list[tuple[NDArray[np.int64], Floats]]:
    """Along one axis, the pixels at which the cover of each box changes, and by how much. An edge falls on two."""
    changes = []
    for edge, sign in ((low, 1), (high, -1)):
        fraction, whole = np.modf(np.clip(edge, 0, length))
        pixel = whole.astype(np.int64)
        changes += [(pixel, sign * (1 - fraction)), (pixel + 1, sign * fraction)]
    return changes
