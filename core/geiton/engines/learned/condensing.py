"""Choose the few examples of each label, its prototypes, that stand for the rest in a vote."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from geiton.engines.learned.cells import Numbers
from geiton.engines.learned.kernels import Floats

Halves = NDArray[np.float16]

PROTOTYPES_PER_LABEL = 16
LARGE_GROUP = 5_000
"""A group of more examples gets further prototypes for its outliers. Close calls lie among those,
and a second vote would not find them in a cluster of many thousands."""
_OUTLIERS, _OUTLIER_PROTOTYPES = 2_000, 48
_ROUNDS = 2


class Clusters(NamedTuple):
    """The fitted examples as compiled code reads them."""

    halves: NDArray[np.uint16]
    """(examples, dimensions): the bits of their embeddings."""
    group: Numbers
    """(examples,): twice the label, plus 1 for a base's example."""
    cluster: Numbers
    members: NDArray[np.int64]
    starts: NDArray[np.int64]
    """Cluster i has the examples `members[starts[i]:starts[i + 1]]`."""


class Prototypes(NamedTuple):
    """The examples that stand for clusters."""

    numbers: Numbers
    """(clusters,): group by group, and each group's most central one first."""
    cluster: Numbers
    """(examples,): the nearest prototype of its group, or `len(numbers)` for none."""

    @classmethod
    def choose(cls, embeddings: Halves, group: Numbers) -> Self:
        """Cluster each group of examples, and take the clusters' medoids."""
        order = np.argsort(group, kind="stable").astype(np.int32)
        numbers, cluster = list[int](), np.empty_like(order)
        for members in np.split(order, np.flatnonzero(np.diff(group[order])) + 1):
            own = embeddings[members].astype(np.float32)
            medoids = _medoids(own, PROTOTYPES_PER_LABEL)
            if len(own) > LARGE_GROUP:
                outliers = np.argsort((own @ own[medoids].T).max(axis=1), kind="stable")[:_OUTLIERS]
                further = outliers[_medoids(own[outliers], _OUTLIER_PROTOTYPES)]
                medoids = np.append(medoids, further[~np.isin(further, medoids)])
            cluster[members] = len(numbers) + _nearest_medoids(own, medoids)
            numbers += members[medoids].tolist()
        return cls(np.array(numbers, np.int32), cluster)

    def among(
        self, alive: NDArray[np.bool_], changed: Numbers, first: Self, clusters: Clusters
    ) -> Self:
        """Let the nearest living example replace each dead prototype of the `changed` groups.

        It starts from the `first` choice, so that the order in which examples go cannot matter.
        """
        embeddings, group = clusters.halves.view(np.float16), clusters.group
        numbers, cluster = self.numbers.copy(), np.where(alive, self.cluster, len(self.numbers))
        for each in changed.tolist():
            places = np.flatnonzero(group[first.numbers] == each)
            members = np.flatnonzero((group == each) & alive)
            if len(members) and len(places):
                own, chosen = embeddings[members].astype(np.float32), first.numbers[places]
                dead = ~alive[chosen]
                medoids = np.searchsorted(members, chosen)
                medoids[dead] = (embeddings[chosen[dead]].astype(np.float32) @ own.T).argmax(axis=1)
                numbers[places] = members[medoids]
                cluster[members] = places[_nearest_medoids(own, medoids)]
        return type(self)(numbers, cluster)

    def clusters(self, embeddings: Halves, group: Numbers) -> Clusters:
        count = len(self.numbers)
        # numpy sorts small integers in linear time.
        members = np.argsort(self.cluster.astype(np.min_scalar_type(count)), kind="stable")
        starts = np.append(0, np.cumsum(np.bincount(self.cluster, minlength=count)[:count]))
        return Clusters(embeddings.view(np.uint16), group, self.cluster, members, starts)


def _nearest_medoids(embeddings: Floats, medoids: NDArray[np.int64]) -> NDArray[np.int64]:
    """A medoid is its own nearest. One that is listed twice counts in its first place."""
    distinct, places = np.unique(medoids, return_index=True)
    nearest: NDArray[np.int64] = places[(embeddings @ embeddings[distinct].T).argmax(axis=1)]
    nearest[distinct] = places
    return nearest


def _medoids(embeddings: Floats, count: int) -> NDArray[np.int64]:
    """Cluster by k-means from farthest-first seeds, and take the example nearest each centre."""
    centrality = embeddings @ embeddings.sum(axis=0)
    chosen = np.arange(len(embeddings))
    if len(embeddings) > count:
        seeds = [int(centrality.argmax())]
        cosines = embeddings @ embeddings[seeds[0]]
        for _ in range(count - 1):
            seeds.append(int(cosines.argmin()))
            np.maximum(cosines, embeddings @ embeddings[seeds[-1]], out=cosines)
        centres = embeddings[seeds]
        for _ in range(_ROUNDS):
            members = np.eye(len(seeds), dtype=np.float32)[(embeddings @ centres.T).argmax(axis=1)]
            centres = members.T @ embeddings
            centres /= np.linalg.norm(centres, axis=1, keepdims=True) + 1e-9
        chosen = np.unique((embeddings @ centres.T).argmax(axis=0))
    return chosen[np.argsort(-centrality[chosen], kind="stable")]
