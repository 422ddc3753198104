"""Choose the few examples of each label that stand for the rest in a vote."""

import numpy as np
from numpy.typing import NDArray

from geiton.engines.learned.kernels import Floats

VOTERS_PER_LABEL = 16
_ROUNDS = 2


def condense(points: Floats, label: NDArray[np.int32]) -> NDArray[np.int32]:
    """Give the numbers of the voters, label by label, and each label's most central one first."""
    order = np.argsort(label, kind="stable").astype(np.int32)
    groups = np.split(order, np.flatnonzero(np.diff(label[order])) + 1)
    return np.concatenate([group[_medoids(points[group])] for group in groups])


def _medoids(points: Floats) -> NDArray[np.int64]:
    """Cluster by k-means from far-flung seeds, and take the example nearest each centre."""
    centrality = points @ points.sum(axis=0)
    chosen = np.arange(len(points))
    if len(points) > VOTERS_PER_LABEL:
        seeds = [int(centrality.argmax())]
        nearness = points @ points[seeds[0]]
        for _ in range(VOTERS_PER_LABEL - 1):
            seeds.append(int(nearness.argmin()))
            np.maximum(nearness, points @ points[seeds[-1]], out=nearness)
        centres = points[seeds]
        for _ in range(_ROUNDS):
            members = np.eye(len(seeds), dtype=np.float32)[(points @ centres.T).argmax(axis=1)]
            centres = members.T @ points
            centres /= np.linalg.norm(centres, axis=1, keepdims=True) + 1e-9
        chosen = np.unique((points @ centres.T).argmax(axis=0))
    return chosen[np.argsort(-centrality[chosen], kind="stable")]
