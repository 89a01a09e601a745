"""Gives each detection a place in space."""

from math import isnan, nan

from edge_daemon.detections import Box, Point
from edge_daemon.frames import DepthFrame, DepthImage

HEAD_PATCH_RAD = 0.009  # inside a head up to 8 m away
SHOULDERS_RAD = 0.09


def _samples(centre: float, reach: float) -> slice:
    """Five pixels that span about twice `reach`, less those outside the picture."""
    middle, step = int(centre + 0.5), int(reach / 2 + 0.5) or 1
    return slice(max(middle - 2 * step, middle % step), middle + 2 * step + 1, step)


def _depth_mm(image: DepthImage, x: float, y: float, reach_x: float, reach_y: float, share: float, least: float) -> int:
    """The depth that `share` of a patch's readings are nearer than. 0 unless more than `least` of it has readings."""
    if isnan(x + y):
        return 0
    patch = image[_samples(y, reach_y), _samples(x, reach_x)].ravel().tolist()
    readings: list[int] = sorted(filter(None, patch))
    return readings[int(share * len(readings))] if len(readings) > least * len(patch) else 0


def locate(frame: DepthFrame, box: Box, head: Point) -> Point:
    """The visible surface of the head or, where there is no head, of what is near in the middle of the box."""
    image, lens, (left, top, right, bottom), (x, y) = frame.depth_mm, frame.intrinsics, box, head
    middle, wide, high = ((left + right) / 2, (top + bottom) / 2), right - left, bottom - top
    if isnan(x):  # an umbrella that lies aslant fills little even of its box's middle
        (x, y), depth_mm = middle, _depth_mm(image, *middle, wide / 8, high / 8, 0.15, 0.5)
    else:
        depth_mm = _depth_mm(image, x, y, HEAD_PATCH_RAD * lens.fx, HEAD_PATCH_RAD * lens.fy, 0.35, 0.5)
    # Dark hair returns nothing; the shoulders around it do.
    for angle in (SHOULDERS_RAD / 2, SHOULDERS_RAD):
        depth_mm = depth_mm or _depth_mm(image, x, y, angle * lens.fx, angle * lens.fy, 0.12, 0.3)
    depth_mm = depth_mm or _depth_mm(image, *middle, 0.4 * wide, 0.4 * high, 0.2, 0.05)
    depth_m = depth_mm / 1000 or nan
    return (x - lens.cx) / lens.fx * depth_m, (y - lens.cy) / lens.fy * depth_m, depth_m
