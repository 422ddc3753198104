"""Each tag's embedding in the encoder's space.

It is the sum of its attributes' embeddings (the head, Case=Acc, ...) and one of its own, so rare
tags learn from common ones, and a tag that first comes as an amendment has an embedding too.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np

from geiton.engines.learned.kernels import Floats
from geiton.engines.learned.network import EMBEDDING_SIZE, LARGEST_WEIGHT
from geiton.labels import is_whole
from geiton.labels.entities import OUTSIDE, is_iob
from geiton.labels.tagset import agreement, attributes
from geiton.runtime.modelfile import Contents, Parts

SCALE = 6.0
"""A logit is this times the dot product of a word's embedding and a tag's."""
OWN_SHARE = 0.2


def components(tag: str) -> dict[str, float]:
    """Name the attribute embeddings that a tag's is the sum of, with their weights."""
    shared = dict.fromkeys(map("=".join, attributes(tag)), SCALE)
    if is_iob([tag]) and tag != OUTSIDE:
        shared |= {f"|begins|{tag[0]}": SCALE, f"|entity|{tag[2:]}": SCALE}
    return shared | {f"|{tag}": SCALE * OWN_SHARE}


class TagEmbeddings:
    def __init__(self, names: Sequence[str], vectors: Floats, tags: Sequence[str]) -> None:
        self.of_attributes = dict(zip(names, vectors, strict=True))
        self._vectors, self._tags = vectors, tags
        self._of_tags = np.stack([self._compose(tag) for tag in tags])

    def of(self, labels: Sequence[str]) -> Floats:
        """Give (labels, EMBEDDING_SIZE). A partial label lies amid the tags that fit it."""
        found = np.array([self._compose(label) for label in labels], np.float32).reshape(
            -1, EMBEDDING_SIZE
        )
        partial = [number for number, label in enumerate(labels) if not is_whole(label)]
        fitting = agreement([labels[number] for number in partial], self._tags)
        for number, fits in zip(partial, fitting, strict=True):
            if fits.any():
                found[number] = self._of_tags[fits].mean(axis=0)
        return found

    def _compose(self, tag: str) -> Floats:
        total = np.zeros(EMBEDDING_SIZE, np.float32)
        for name, weight in components(tag).items():
            if name in self.of_attributes:
                total += weight * self.of_attributes[name]
        return total

    def save(self) -> Contents:
        return {"attributes": list(self.of_attributes), "directions": self._vectors}

    @classmethod
    def load(cls, parts: Parts, tags: Sequence[str]) -> Self:
        names = parts.json("attributes", list[str])
        bounds = (-LARGEST_WEIGHT, LARGEST_WEIGHT)
        vectors = parts.array("directions", np.float32, (len(names), EMBEDDING_SIZE), within=bounds)
        return cls(names, vectors, tags)
