"""Which of a layer's filters to keep. Each method takes them as the columns of a matrix."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from edge_daemon.frames import Array
from edge_daemon.training.simulator.geometry import Rng

SEARCH_STEPS = 8
WEAKEST_PENALTY = 1e-3  # as a share of the penalty that empties every row


def self_expression(filters: Array, penalty: float, iterations: int = 150) -> Array:
    """The Z that minimises |X - XZ|^2 / 2 + penalty * (the sum of Z's row norms), by ODDS's equations 7 and 8."""
    gram = filters.T @ filters
    rho = np.trace(gram) / len(gram)
    inverse = np.linalg.inv(gram + rho * np.eye(len(gram)))
    fit, sparse, dual = inverse @ gram, np.zeros_like(gram), np.zeros_like(gram)
    for _ in range(iterations):
        dense = fit + inverse @ (rho * sparse - dual)
        rows = dense + dual / rho
        norms = np.linalg.norm(rows, axis=1, keepdims=True)
        sparse = rows * np.maximum(norms - penalty / rho, 0) / np.maximum(norms, 1e-30)
        dual += rho * (dense - sparse)
    return sparse


def representative(filters: Array, count: int, rng: Rng) -> NDArray[np.intp]:
    """Bisects for the strongest penalty that leaves `count` rows; of a few too many, the weakest go."""
    high = float(np.linalg.norm(filters.T @ filters, axis=1).max())
    low, strengths = high * WEAKEST_PENALTY, None
    for _ in range(SEARCH_STEPS):
        penalty = (low * high) ** 0.5
        norms = np.linalg.norm(self_expression(filters, penalty, 40), axis=1)
        if np.count_nonzero(norms) >= count:
            low, strengths = penalty, norms
        else:
            high = penalty
    # A layer with fewer inputs than filters can run out of rows; the largest of the rest fill up.
    return np.lexsort((-np.linalg.norm(filters, axis=0), -(norms if strengths is None else strengths)))[:count]


def largest(filters: Array, count: int, rng: Rng) -> NDArray[np.intp]:
    return np.argsort(-np.abs(filters).sum(axis=0))[:count]


def at_random(filters: Array, count: int, rng: Rng) -> NDArray[np.intp]:
    return rng.permutation(filters.shape[1])[:count]


Method = Callable[[Array, int, Rng], NDArray[np.intp]]
METHODS: dict[str, Method] = {"representative": representative, "l1": largest, "random": at_random}
