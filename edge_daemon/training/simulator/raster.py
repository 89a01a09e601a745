"""A z-buffer for triangle meshes."""

from math import ceil, floor

import numba
import numpy as np
from numpy.typing import NDArray

from edge_daemon.frames import Array, Floats

NEAR_M = 0.05


@numba.njit(cache=True, fastmath=True)
def draw(
    vertices: Array,
    faces: NDArray[np.int32],
    to_world: Array,
    projection: Array,
    index: int,
    inverse_depth: Floats,
    indices: NDArray[np.int16],
) -> None:
    """Draw a mesh wherever it is nearest, marking its pixels with `index`.

    Edges are tested in homogeneous pixel coordinates, so triangles that pass behind the camera need no clipping.
    """
    height, width = inverse_depth.shape
    matrix = np.zeros((3, 4))
    for i in range(3):
        for j in range(4):
            for k in range(4):
                matrix[i, j] += projection[i, k] * to_world[k, j]
    points = np.empty((len(vertices), 3))
    for n in range(len(vertices)):
        for i in range(3):
            row = matrix[i]
            points[n, i] = row[0] * vertices[n, 0] + row[1] * vertices[n, 1] + row[2] * vertices[n, 2] + row[3]
    edges = np.empty((3, 3))
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        if max(points[a, 2], points[b, 2], points[c, 2]) < NEAR_M:
            continue
        top, bottom = 0, height - 1
        if min(points[a, 2], points[b, 2], points[c, 2]) > NEAR_M:
            ys = points[a, 1] / points[a, 2], points[b, 1] / points[b, 2], points[c, 1] / points[c, 2]
            xs = points[a, 0] / points[a, 2], points[b, 0] / points[b, 2], points[c, 0] / points[c, 2]
            top, bottom = max(top, ceil(min(ys))), min(bottom, floor(max(ys)))
            if top > bottom or max(0, ceil(min(xs))) > min(width - 1, floor(max(xs))):
                continue
        for edge, (p, q) in enumerate(((b, c), (c, a), (a, b))):
            edges[edge, 0] = points[p, 1] * points[q, 2] - points[p, 2] * points[q, 1]
            edges[edge, 1] = points[p, 2] * points[q, 0] - points[p, 0] * points[q, 2]
            edges[edge, 2] = points[p, 0] * points[q, 1] - points[p, 1] * points[q, 0]
        volume = edges[0, 0] * points[a, 0] + edges[0, 1] * points[a, 1] + edges[0, 2] * points[a, 2]
        if abs(volume) < 1e-9:
            continue
        sign = 1.0 if volume > 0 else -1.0
        slope = (edges[0, 0] + edges[1, 0] + edges[2, 0]) / volume
        for y in range(top, bottom + 1):
            left, right, offset = 0.0, width - 1.0, 0.0
            for edge in range(3):
                step, start = sign * edges[edge, 0], sign * (edges[edge, 1] * y + edges[edge, 2])
                offset += start
                if step > 1e-12:
                    left = max(left, -start / step - 1e-6)
                elif step < -1e-12:
                    right = min(right, -start / step + 1e-6)
                elif start < -1e-9:
                    right = -1.0
            if left > right:
                continue
            offset /= abs(volume)
            for x in range(ceil(left), floor(right) + 1):
                nearness = slope * x + offset
                if inverse_depth[y, x] < nearness < 1 / NEAR_M:
                    inverse_depth[y, x] = nearness
                    indices[y, x] = index


@numba.njit(cache=True)
def extents(indices: NDArray[np.int16], count: int) -> NDArray[np.int64]:
    """Per index below `count`: its number of pixels, and its left, top, right and bottom pixel."""
    found = np.zeros((count, 5), np.int64)
    found[:, 1:3] = 1 << 20
    for y in range(indices.shape[0]):
        for x in range(indices.shape[1]):
            i = indices[y, x]
            if i >= 0:
                found[i, 0] += 1
                found[i, 1], found[i, 2] = min(found[i, 1], x), min(found[i, 2], y)
                found[i, 3], found[i, 4] = max(found[i, 3], x), max(found[i, 4], y)
    return found
