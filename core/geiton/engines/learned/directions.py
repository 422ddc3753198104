"""Each tag's direction in the encoder's space.

It is the sum of its attributes' directions (the head, Case=Acc, ...) and one of its own, so rare
tags learn from common ones, and a tag that first comes as an amendment has a direction too.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np

from geiton.engines.learned.kernels import Floats
from geiton.engines.learned.network import LARGEST_WEIGHT, POINT
from geiton.labels import is_whole
from geiton.labels.entities import OUTSIDE, is_iob
from geiton.labels.tagset import agreement, attributes
from geiton.runtime.modelfile import Contents, Parts

SCALE = 6.0
"""A word's fit to a tag, in nats, is this times its point's product with the direction."""
OWN_SHARE = 0.2


def ingredients(tag: str) -> dict[str, float]:
    """Name the parts of a tag's direction, with their weights."""
    shared = dict.fromkeys(map("=".join, attributes(tag)), SCALE)
    if is_iob([tag]) and tag != OUTSIDE:
        shared |= {f"|begins|{tag[0]}": SCALE, f"|entity|{tag[2:]}": SCALE}
    return shared | {f"|{tag}": SCALE * OWN_SHARE}


class Directions:
    def __init__(self, names: Sequence[str], vectors: Floats, tags: Sequence[str]) -> None:
        self.parts = dict(zip(names, vectors, strict=True))
        self._vectors, self._tags = vectors, tags
        self._of_tags = np.stack([self._compose(tag) for tag in tags])

    def of(self, labels: Sequence[str]) -> Floats:
        """Give (labels, POINT). A partial label lies amid the tags that fit it."""
        found = np.array([self._compose(label) for label in labels], np.float32).reshape(-1, POINT)
        partial = [number for number, label in enumerate(labels) if not is_whole(label)]
        fitting = agreement([labels[number] for number in partial], self._tags)
        for number, fits in zip(partial, fitting, strict=True):
            if fits.any():
                found[number] = self._of_tags[fits].mean(axis=0)
        return found

    def _compose(self, tag: str) -> Floats:
        total = np.zeros(POINT, np.float32)
        for name, weight in ingredients(tag).items():
            if name in self.parts:
                total += weight * self.parts[name]
        return total

    def save(self) -> Contents:
        return {"attributes": list(self.parts), "directions": self._vectors}

    @classmethod
    def load(cls, parts: Parts, tags: Sequence[str]) -> Self:
        names = parts.json("attributes", list[str])
        bounds = (-LARGEST_WEIGHT, LARGEST_WEIGHT)
        vectors = parts.array("directions", np.float32, (len(names), POINT), within=bounds)
        return cls(names, vectors, tags)
