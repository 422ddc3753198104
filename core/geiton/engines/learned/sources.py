"""An embedding for each corpus that the encoder learns from (Stymne et al., 2018).

It is added to every word of that corpus, so one encoder can follow several sets of conventions.
New text is given the user's own.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np

from geiton.engines.learned.kernels import Floats
from geiton.engines.learned.network import LARGEST_WEIGHT, WIDTH
from geiton.runtime.modelfile import Contents, Parts


class SourceEmbeddings:
    """By a base's name, or None for the user's corpus. A model with no base has none."""

    def __init__(self, names: Sequence[str | None], vectors: Floats) -> None:
        self._vectors = vectors
        self._by_name = dict(zip(names, vectors, strict=True))

    def __len__(self) -> int:
        return len(self._by_name)

    def __contains__(self, name: str | None) -> bool:
        return name in self._by_name

    def __getitem__(self, name: str | None) -> Floats:
        """A model that becomes a base gets a new name, and so keeps its own embedding."""
        own = self._by_name.get(None, np.zeros(WIDTH, np.float32))
        embedding: Floats = self._by_name.get(name, own)
        return embedding

    def save(self) -> Contents:
        return {"sources": list(self._by_name), "source-embeddings": self._vectors} if self else {}

    @classmethod
    def load(cls, parts: Parts) -> Self:
        if "sources" not in parts:
            return cls([], np.empty((0, WIDTH), np.float32))
        names = parts.json("sources", list[str | None])
        shape, bounds = (len(set(names)), WIDTH), (-LARGEST_WEIGHT, LARGEST_WEIGHT)
        parts.require(shape[0] == len(names), "it names a base twice")
        return cls(names, parts.array("source-embeddings", np.float32, shape, within=bounds))
