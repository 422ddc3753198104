"""The default engine: words are near when an encoder, trained on the corpus, puts them near."""

from typing import Self

import numpy as np
from numpy.typing import NDArray

from geiton.engines.base import Examples, Matches, Nearest, Words
from geiton.engines.learned.encoder import Encoder
from geiton.engines.learned.kernels import Floats
from geiton.engines.learned.reader import Dense, Featuriser
from geiton.engines.learned.search import Index
from geiton.engines.learned.tag_embeddings import TagEmbeddings
from geiton.engines.learned.training import Trained, train
from geiton.labels.tagset import tags_for
from geiton.runtime.modelfile import Contents, Parts
from geiton.runtime.progress import Progress
from geiton.settings import Settings

QUICK_EFFORT = 0.3
REFIT_EFFORT = 0.4


class LearnedEngine:
    """An encoder, and the embeddings that it gave the examples.

    `dense` adds vectors from elsewhere to each word's own, in training and in tagging alike.
    """

    def __init__(self, settings: Settings, trained: Trained, index: Index) -> None:
        self.settings, self._trained, self._index = settings, trained, index
        self._encoder = trained.encoder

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
        return cls._train(examples, settings, dense, QUICK_EFFORT if quick else 1, progress, None)

    def refit(self, examples: Examples, *, progress: Progress) -> Self:
        dense = self._encoder.reader.dense
        return self._train(examples, self.settings, dense, REFIT_EFFORT, progress, self._trained)

    @classmethod
    def _train(
        cls,
        examples: Examples,
        settings: Settings,
        dense: Dense | None,
        effort: float,
        progress: Progress,
        start: Trained | None,
    ) -> Self:
        trained = train(
            examples,
            Featuriser(examples, settings, dense),
            passes=settings.learned.passes,
            effort=effort,
            seed=settings.seed,
            progress=progress,
            start=start,
        )
        embeddings = _embed(trained.encoder, examples)
        tags = trained.tag_embeddings.of(examples.labels)
        return cls(settings, trained, Index.build(embeddings, examples, tags, settings.learned))

    def amend(self, added: Examples, removed: NDArray[np.int64]) -> Self:
        tags = self._trained.tag_embeddings.of(added.labels[self._index.labels :])
        index = self._index.amended(_embed(self._encoder, added), added, tags, removed)
        return type(self)(self.settings, self._trained, index)

    def for_corpus(self) -> Self:
        return self

    def match(self, sentences: Words, width: int) -> Matches:
        return self._index.match(self._encoder.encode(sentences), sentences, width)

    def nearest(self, sentences: Words, count: int) -> Nearest:
        return self._index.nearest(self._encoder.encode(sentences), sentences, count)

    def vectors(self, sentences: Words) -> Floats:
        return self._encoder.encode(sentences)

    def save(self) -> Contents:
        return {**self._encoder.save(), **self._trained.tag_embeddings.save(), **self._index.save()}

    @classmethod
    def load(
        cls, parts: Parts, examples: Examples, settings: Settings, dense: Dense | None = None
    ) -> Self:
        encoder = Encoder.load(parts, Featuriser(examples, settings, dense))
        tag_embeddings = TagEmbeddings.load(parts, tags_for(examples.labels))
        index = Index.load(parts, examples, tag_embeddings.of(examples.labels), settings.learned)
        trained = Trained(encoder, tag_embeddings, np.ones(len(encoder.vocabulary), np.float32))
        return cls(settings, trained, index)


def _embed(encoder: Encoder, examples: Examples) -> Floats:
    """Encode the labelled words, skipping the sentences that have none."""
    labelled = [sentence for sentence in examples.sentences if sentence.labelled]
    chosen = np.array([tag is not None for sentence in labelled for tag in sentence.tags], np.bool_)
    return encoder.encode([sentence.forms for sentence in labelled])[chosen]
