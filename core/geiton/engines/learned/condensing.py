"""Choose the few examples of each label, its prototypes, that stand for the rest in a vote."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from geiton.engines.learned.cells import Numbers
from geiton.engines.learned.kernels import Floats

Halves = NDArray[np.float16]

PROTOTYPES_PER_LABEL = 16
_ROUNDS = 2


class Prototypes(NamedTuple):
    """Example numbers, group by group. Each group's most central one comes first."""

    numbers: Numbers
    sizes: Numbers
    """The living examples of its group that are nearest to each, itself included."""

    @classmethod
    def choose(cls, embeddings: Halves, group: Numbers) -> Self:
        """Cluster each group of examples, and take the clusters' medoids."""
        order = np.argsort(group, kind="stable").astype(np.int32)
        numbers, sizes = [], []
        for members in np.split(order, np.flatnonzero(np.diff(group[order])) + 1):
            own = embeddings[members].astype(np.float32)
            medoids = _medoids(own)
            numbers.append(members[medoids])
            sizes.append(_cluster_sizes(own, own[medoids]))
        return cls(np.concatenate(numbers), np.concatenate(sizes))

    def among(
        self, alive: NDArray[np.bool_], changed: Numbers, embeddings: Halves, group: Numbers
    ) -> Self:
        """Choose anew in the `changed` groups: the nearest living example replaces a dead one.

        A size of 0 marks a prototype that nothing replaces.
        """
        numbers, sizes, own_group = self.numbers.copy(), self.sizes.copy(), group[self.numbers]
        for each in changed.tolist():
            places, members = np.flatnonzero(own_group == each), np.flatnonzero(group == each)
            members, sizes[places] = members[alive[members]], 0
            if len(members) and len(places):
                own = embeddings[members].astype(np.float32)
                dead = places[~alive[numbers[places]]]
                cosines = embeddings[numbers[dead]].astype(np.float32) @ own.T
                numbers[dead] = members[cosines.argmax(axis=1)]
                places = places[np.sort(np.unique(numbers[places], return_index=True)[1])]
                sizes[places] = _cluster_sizes(own, embeddings[numbers[places]].astype(np.float32))
        return type(self)(numbers, sizes)


def _cluster_sizes(members: Floats, prototypes: Floats) -> Numbers:
    nearest = (members @ prototypes.T).argmax(axis=1)
    return np.maximum(np.bincount(nearest, minlength=len(prototypes)), 1).astype(np.int32)


def _medoids(embeddings: Floats) -> NDArray[np.int64]:
    """Cluster by k-means from farthest-first seeds, and take the example nearest each centre."""
    centrality = embeddings @ embeddings.sum(axis=0)
    chosen = np.arange(len(embeddings))
    if len(embeddings) > PROTOTYPES_PER_LABEL:
        seeds = [int(centrality.argmax())]
        cosines = embeddings @ embeddings[seeds[0]]
        for _ in range(PROTOTYPES_PER_LABEL - 1):
            seeds.append(int(cosines.argmin()))
            np.maximum(cosines, embeddings @ embeddings[seeds[-1]], out=cosines)
        centres = embeddings[seeds]
        for _ in range(_ROUNDS):
            members = np.eye(len(seeds), dtype=np.float32)[(embeddings @ centres.T).argmax(axis=1)]
            centres = members.T @ embeddings
            centres /= np.linalg.norm(centres, axis=1, keepdims=True) + 1e-9
        chosen = np.unique((embeddings @ centres.T).argmax(axis=0))
    return chosen[np.argsort(-centrality[chosen], kind="stable")]
