"""The default engine: words are near when an encoder, trained on the corpus, puts them near."""

import copy
from typing import Self

import numpy as np
from numpy.typing import NDArray

from geiton.engines.base import Examples, Matches, Nearest, Words
from geiton.engines.learned import network
from geiton.engines.learned.encoder import Dense, Encoder, Reader
from geiton.engines.learned.kernels import Floats
from geiton.engines.learned.search import Index, condense
from geiton.engines.learned.training import Trained, train
from geiton.modelfile import Contents, Parts
from geiton.progress import Progress
from geiton.settings import Settings

QUICK_EFFORT = 0.25
REFIT_EFFORT = 0.3


class LearnedEngine:
    """An encoder and the points that it gave the examples.

    `dense` adds vectors from elsewhere to each word's own, in training and in tagging alike.
    """

    def __init__(
        self, settings: Settings, encoder: Encoder, index: Index, trained: Trained | None = None
    ) -> None:
        self._settings, self._encoder, self._index = settings, encoder, index
        self._trained = trained

    @classmethod
    def fit(
        cls,
        examples: Examples,
        settings: Settings,
        *,
        progress: Progress,
        quick: bool,
        dense: Dense | None = None,
    ) -> Self:
        effort = QUICK_EFFORT if quick else 1
        return cls._train(examples, settings, Reader(settings, dense), effort, progress, None)

    def refit(self, examples: Examples, *, progress: Progress) -> Self:
        reader = self._encoder.reader
        return self._train(examples, self._settings, reader, REFIT_EFFORT, progress, self._trained)

    @classmethod
    def _train(
        cls,
        examples: Examples,
        settings: Settings,
        reader: Reader,
        effort: float,
        progress: Progress,
        start: Trained | None,
    ) -> Self:
        trained = train(
            examples,
            reader,
            passes=settings.learned.passes,
            effort=effort,
            seed=settings.seed + bool(start),
            progress=progress,
            start=start,
        )
        # Rounded now as the model file will round them, so that a loaded tagger is this one.
        points = _points(trained.encoder, examples).astype(np.float16).astype(np.float32)
        kept = condense(points, examples.label)
        index = Index(points, examples.label, kept, settings.learned.search == "exact")
        return cls(settings, trained.encoder, index, trained)

    def amend(self, added: Examples, removed: NDArray[np.int64]) -> Self:
        new = copy.copy(self)
        new._index = self._index.amend(_points(self._encoder, added), added.label, removed)
        return new

    def match(self, sentences: Words, width: int) -> Matches:
        return self._index.match(self._encoder.encode(sentences), width)

    def nearest(self, sentences: Words, count: int) -> Nearest:
        return self._index.nearest(self._encoder.encode(sentences), count)

    def vectors(self, sentences: Words) -> Floats:
        return self._encoder.encode(sentences)

    def save(self) -> Contents:
        memory = {"points": self._index.points.astype(np.float16), "kept": self._index.kept}
        return {**self._encoder.save(), **memory}

    @classmethod
    def load(
        cls, parts: Parts, examples: Examples, settings: Settings, dense: Dense | None = None
    ) -> Self:
        encoder = Encoder.load(parts, Reader(settings, dense))
        shape = (len(examples), network.POINT)
        points = parts.array("points", np.float16, shape, within=(-1.01, 1.01)).astype(np.float32)
        kept = parts.array("kept", np.int32, (None,), within=(0, len(examples)))
        parts.require(0 < len(kept) == len(np.unique(kept)), "its voters are wrong")
        exact = settings.learned.search == "exact"
        return cls(settings, encoder, Index(points, examples.label, kept, exact))


def _points(encoder: Encoder, examples: Examples) -> Floats:
    """Encode the labelled words, skipping the sentences that have none."""
    labelled = [sentence for sentence in examples.sentences if sentence.labelled]
    chosen = np.array([tag is not None for sentence in labelled for tag in sentence.tags], np.bool_)
    return encoder.encode([sentence.forms for sentence in labelled])[chosen]
