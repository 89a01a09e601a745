"""Depth as a picture for people to look at."""

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_daemon.classes import CLASSES
from edge_daemon.detections import Detections
from edge_daemon.frames import DepthImage

Picture = NDArray[np.uint8]
WHITE = (255, 255, 255)


def coloured(depth_mm: DepthImage) -> Picture:
    """Red is near, blue is far and black is no reading."""
    readings = depth_mm[::4, ::4][depth_mm[::4, ::4] > 0]
    far_mm = max(1000, np.percentile(readings, 98) if readings.size else 0)
    levels = (255 - np.clip(depth_mm * (235 / far_mm), 0, 255)).astype(np.uint8)
    picture: Picture = cv2.applyColorMap(levels, cv2.COLORMAP_TURBO)
    picture[depth_mm == 0] = 0
    return picture


def annotated(depth_mm: DepthImage, found: Detections) -> Picture:
    picture = coloured(depth_mm)
    for label, score, box, head, _ in found:
        if not np.isnan(head[0]):
            x, y = map(int, head)
            cv2.circle(picture, (x, y), 5, WHITE, 2, cv2.LINE_AA)
        if not np.isnan(box[0]):
            x, y, right, bottom = map(int, box)
            cv2.rectangle(picture, (x, y), (right, bottom), WHITE)
        caption = f"{CLASSES[label]} {score:.2f}"
        cv2.putText(picture, caption, (x + 2, max(y - 4, 12)), cv2.FONT_HERSHEY_SIMPLEX, 0.45, WHITE, 1, cv2.LINE_AA)
    return picture


def as_png(picture: Picture | DepthImage) -> bytes:
    return bytes(cv2.imencode(".png", picture)[1])
