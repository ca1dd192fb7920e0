"""Places the words of a cloud along a spiral, without overlaps."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

CANDIDATE_COUNT = 12_000
INITIAL_FILL = 0.7  # the fraction of the panel's area that the first attempt covers
SHRINK_FACTOR = 0.94
_GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))


def _find_centers(sizes: Floats, candidates: Floats, panel_size: Floats) -> Floats | None:
    """Give each box the first candidate where it fits, or return None if one fits nowhere."""
    centers = np.zeros_like(sizes)
    for index, size in enumerate(sizes):
        x, y = candidates[(np.abs(candidates) <= (panel_size - size) / 2).all(axis=1)].T
        for (other_x, other_y), other_size in zip(centers[:index], sizes, strict=False):
            min_x_distance, min_y_distance = (size + other_size) / 2
            is_free = (abs(x - other_x) >= min_x_distance) | (abs(y - other_y) >= min_y_distance)
            x, y = x[is_free], y[is_free]
        if not len(x):
            return None
        centers[index] = x[0], y[0]
    return centers


def place_boxes(sizes: Floats, width: float, height: float) -> tuple[Floats, float]:
    """Return the center of each (width, height) box, and the scale at which all of them fit.

    The origin is the center of the panel, and earlier boxes are closer to it.
    """
    panel_size, steps = np.array([width, height]), np.arange(CANDIDATE_COUNT)
    radii, angles = 0.6 * np.sqrt(steps / CANDIDATE_COUNT), steps * _GOLDEN_ANGLE
    candidates = np.column_stack([radii * np.cos(angles), radii * np.sin(angles)]) * panel_size
    scale = min(
        np.sqrt(INITIAL_FILL * width * height / sizes.prod(axis=1).sum()),
        (panel_size * [0.95, 0.4] / sizes.max(axis=0)).min(),
    )
    while (centers := _find_centers(sizes * scale, candidates, panel_size)) is None:
        scale *= SHRINK_FACTOR
    return centers, float(scale)
