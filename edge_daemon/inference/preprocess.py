"""Depth frames as network inputs. Training calls the same functions."""

from collections.abc import Callable
from math import log, sqrt

import cv2
import numpy as np

from edge_daemon.frames import DepthImage, Floats, Intrinsics

# Each fills `out` (channels x height x width) from a frame of any size.
Preprocess = Callable[[DepthImage, Intrinsics, Floats], None]

ODDS_MM_PER_LEVEL = 32
PD3NET_RANGE_MM = 8000
RELIEF_BLOCK_PX = 8
RELIEF_RANGE_MM = 450
STEEPEST_SLOPE = 3
TYPICAL_FOOTPRINT_MM = 14


def shrink(depth_mm: DepthImage, width: int, height: int) -> DepthImage:
    """Resize by picking pixels: averaging would invent surfaces across outlines and holes."""
    return np.asarray(cv2.resize(depth_mm, (width, height), interpolation=cv2.INTER_NEAREST_EXACT))


def odds(depth_mm: DepthImage, intrinsics: Intrinsics, out: Floats) -> None:
    """Section 4.3.1 of ODDS: 8-bit levels of 32 mm, resized, in three equal channels."""
    levels = np.minimum(depth_mm // ODDS_MM_PER_LEVEL, 255).astype(np.uint8)
    out[:] = cv2.resize(levels, out.shape[:0:-1], interpolation=cv2.INTER_LINEAR)


def pd3net(depth_mm: DepthImage, intrinsics: Intrinsics, out: Floats) -> None:
    """One channel from 0 to 1."""
    out[:] = np.minimum(shrink(depth_mm, *out.shape[:0:-1]), PD3NET_RANGE_MM) / PD3NET_RANGE_MM


def _fill_relief(fx: float, fy: float, out: Floats) -> None:
    """`out` arrives with validity, depth and heights as its first three channels. Working in place spares the cache."""
    valid, depth, heights, slope_x, slope_y = out
    cv2.multiply(heights, valid, heights, 1 / RELIEF_RANGE_MM)
    # Holes take a depth of 1 mm, so their rims saturate the slopes as outlines do.
    log_depth = cv2.log(cv2.max(depth, (1, 0, 0, 0), depth), depth)
    # Differences of shifted views are several times faster than Sobel's filters.
    for focal, shift, slope in ((fx, 1, slope_x), (fy, depth.shape[1], slope_y)):
        gain, flat = focal / 2 / STEEPEST_SLOPE, log_depth.reshape(1, -1)
        cv2.addWeighted(
            flat[:, 2 * shift :], gain, flat[:, : -2 * shift], -gain, 0, slope.reshape(1, -1)[:, shift:-shift]
        )
    slope_x[:, 0] = slope_x[:, -1] = slope_y[0] = slope_y[-1] = 0
    cv2.scaleAdd(valid, -log(TYPICAL_FOOTPRINT_MM * sqrt(fx * fy)), log_depth, log_depth)
    bounded = out[2:].reshape(1, -1)
    cv2.max(cv2.threshold(bounded, 1, 1, cv2.THRESH_TRUNC, bounded)[1], (-1, 0, 0, 0), bounded)


def relief(depth_mm: DepthImage, intrinsics: Intrinsics, out: Floats) -> None:
    """Five channels: validity, log pixel footprint, height above the surroundings, and the slope along x and y.

    The footprint (depth over focal length) tells the network how large things are, whatever the camera.
    """
    _, height, width = out.shape
    fx, fy = intrinsics.fx * width / depth_mm.shape[1], intrinsics.fy * height / depth_mm.shape[0]
    valid, depth, heights = out[:3]
    depth[:] = shrink(depth_mm, width, height)
    cv2.threshold(depth, 1, 1, cv2.THRESH_TRUNC, valid)
    blocks = (width // RELIEF_BLOCK_PX, height // RELIEF_BLOCK_PX)
    total, share = (cv2.blur(cv2.resize(x, blocks, interpolation=cv2.INTER_AREA), (3, 3)) for x in (depth, valid))
    cv2.resize(total / (share + 1e-6), (width, height), heights)
    heights -= depth
    _fill_relief(fx, fy, out)


def relief_over(level_mm: float, focal_px: float, out: Floats) -> None:
    """The channels of `relief`, with heights above one depth. `out` arrives with depths as its second channel."""
    valid, depth, heights = out[:3]
    cv2.threshold(depth, 1, 1, cv2.THRESH_TRUNC, valid)
    np.subtract(level_mm, depth, heights)
    _fill_relief(focal_px, focal_px, out)


def close_up(depth_mm: DepthImage, focal_px: float, out: Floats, head: bool = False) -> None:
    """The channels of `relief` for a window round a suspect, with heights above what is near in its middle."""
    reach_px = 9 if head else 5  # past dark hair, to the shoulders
    middle = slice(len(depth_mm) // 2 - reach_px, len(depth_mm) // 2 + reach_px)
    readings = np.sort(depth_mm[middle, middle], axis=None)
    holes = len(readings) - np.count_nonzero(readings)
    out[1] = depth_mm
    relief_over(float(readings[(3 * holes + len(readings) - 1) // 4]), focal_px, out)


PREPROCESSORS: dict[str, Preprocess] = {"odds": odds, "pd3net": pd3net, "relief": relief}
CHANNELS = {"odds": 3, "pd3net": 1, "relief": 5}
