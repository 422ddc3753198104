"""The default engine: words are near when an encoder, trained on the corpus, puts them near.

`features` says what the encoder is told about a word, `encoder` turns that into an embedding,
`training` fits it, and `search` holds the examples' embeddings and finds a word's voters. For
syntax, the encoder is a `parser`, and what it embeds are arcs.
"""

from collections.abc import Iterable
from itertools import chain, groupby
from typing import Self, cast

import numpy as np
from numpy.typing import NDArray

from geiton.engines.base import Arcs, Examples, Matches, Nearest
from geiton.engines.learned.encoder import WEIGHT_RANGE, Encoder, SourceEmbeddings, TagEmbeddings
from geiton.engines.learned.features import Dense, Featuriser, FormTables, Profiles
from geiton.engines.learned.parser import Heads, Parser
from geiton.engines.learned.search import Index
from geiton.engines.learned.training import Trained, train
from geiton.kernels import Floats
from geiton.kernels.encoder import WIDTH
from geiton.kernels.search import EMBEDDING_SIZE
from geiton.modelfile import Contents, Parts, nest
from geiton.progress import Progress
from geiton.settings import Settings
from geiton.vocabulary import Words
from geiton.voting import tags_for

QUICK_EFFORT = 0.3
REFIT_EFFORT = 0.4
"""Shares of the usual number of epochs."""


class LearnedEngine:
    """Implements `geiton.engines.base.ArcEngine` with an encoder and an index of embeddings.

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
        earlier = examples.start
        # AdaGrad's state is left behind, so that a model trains on as it would once saved.
        start = earlier._trained._replace(adagrad_state=None) if isinstance(earlier, cls) else None
        profiles = Profiles.fit(examples, start.encoder.featuriser.profiles if start else None)
        featuriser = Featuriser(examples, settings, dense, profiles)
        effort = 1.0
        if quick:
            effort = QUICK_EFFORT
        elif start and start.knows(examples):
            effort = REFIT_EFFORT
        return cls._train(examples, settings, featuriser, effort, progress, start)

    def refit(self, examples: Examples, *, progress: Progress) -> Self:
        earlier, settings = self._encoder.featuriser, self.settings
        featuriser = Featuriser(examples, settings, earlier.dense, earlier.profiles)
        return self._train(examples, settings, featuriser, REFIT_EFFORT, progress, self._trained)

    @classmethod
    def _train(
        cls,
        examples: Examples,
        settings: Settings,
        featuriser: Featuriser,
        effort: float,
        progress: Progress,
        start: Trained | None,
    ) -> Self:
        trained = train(
            examples.without_doubtful(),
            featuriser,
            passes=settings.learned.passes,
            effort=effort,
            seed=settings.seed,
            progress=progress,
            spans=settings.layer().kind == "span",
            start=start,
        )
        embeddings = _embed_by_source(trained, examples)
        tags = trained.tag_embeddings.of(examples.labels)
        return cls(settings, trained, Index.build(embeddings, examples, tags, settings.learned))

    def amend(self, added: Examples, removed: NDArray[np.int64]) -> Self:
        tags = self._trained.tag_embeddings.of(added.labels[self._index.labels :])
        index = self._index.amended(
            _embed(self._encoder, added, range(len(added.sentences))), added, tags, removed
        )
        return type(self)(self.settings, self._trained, index)

    def subset(self, examples: Examples, kept: NDArray[np.int64]) -> Self:
        trained, old = self._trained, self._encoder.featuriser
        featuriser = Featuriser(examples, self.settings, old.dense, old.profiles)
        featuriser = featuriser.with_weights(old.projection, trained.sources[None])
        encoder = self._encoder.restricted(featuriser)
        tag_embeddings = trained.tag_embeddings.with_tags(tags_for(examples.labels))
        index = self._index.subset(examples, kept, tag_embeddings.of(examples.labels))
        return type(self)(self.settings, Trained(encoder, tag_embeddings, trained.sources), index)

    def for_corpus(self) -> Self:
        return self

    def match(self, sentences: Words, width: int) -> Matches:
        return self._index.match(self._encoder.encode(sentences), sentences, width)

    def parse(self, sentences: Words, given: Heads, width: int) -> Arcs:
        word, head, chance, embeddings = cast(Parser, self._encoder).parse(sentences, given)
        return Arcs(word, head, chance, self._index.match(embeddings, (), width))

    def nearest(self, sentences: Words, count: int) -> Nearest:
        return self._index.nearest(self._encoder.encode(sentences), count)

    def vectors(self, sentences: Words) -> Floats:
        return self._encoder.encode(sentences)

    def save(self) -> Contents:
        trained, featuriser = self._trained, self._encoder.featuriser
        contents = {**trained.encoder.save(), **trained.tag_embeddings.save(), **self._index.save()}
        derived = {**featuriser.tables.save(), "label-embeddings": self._index.label_embeddings}
        contents |= nest("derived", derived)
        if featuriser.profiles:
            contents |= nest("profiles", featuriser.profiles.save())
            contents["projection"] = featuriser.projection
        return {**contents, **trained.sources.save()}

    @classmethod
    def load(
        cls, parts: Parts, examples: Examples, settings: Settings, dense: Dense | None = None
    ) -> Self:
        sources, profiles = SourceEmbeddings.load(parts), None
        projection = np.empty((0, WIDTH), np.float32)
        if examples.lexicon:
            profiles = Profiles.load(parts.under("profiles"), examples.lexicon)
            shape = (profiles.size, WIDTH)
            projection = parts.array("projection", np.float32, shape, within=WEIGHT_RANGE)
        parts.require(profiles or "projection" not in parts, "its word list is missing")
        tag_embeddings = TagEmbeddings.load(parts, tags_for(examples.labels))
        if (derived := parts.under("derived")).arrays:  # Formats 1 and 2 had none.
            tables, shape = FormTables.load(derived), (len(examples.labels), EMBEDDING_SIZE)
            labels = derived.array("label-embeddings", np.float32, shape, within=WEIGHT_RANGE)
        else:
            tables, labels = None, tag_embeddings.of(examples.labels)
        featuriser = Featuriser(examples, settings, dense, profiles, tables)
        network = Parser if examples.trees else Encoder
        encoder = network.load(parts, featuriser.with_weights(projection, sources[None]))
        index = Index.load(parts, examples, labels, settings.learned)
        return cls(settings, Trained(encoder, tag_embeddings, sources), index)


def _embed(encoder: Encoder, examples: Examples, numbers: Iterable[int]) -> Floats:
    """Encode the labelled words of these sentences, skipping the sentences that have none."""
    numbers = [number for number in numbers if examples.sentences[number].labelled]
    labelled = [examples.sentences[number] for number in numbers]
    chosen = np.array([tag is not None for sentence in labelled for tag in sentence.tags], np.bool_)
    words = [sentence.forms for sentence in labelled]
    if not isinstance(encoder, Parser):
        return encoder.encode(words)[chosen]
    trees = filter(None, map(examples.trees.__getitem__, numbers))
    heads = np.fromiter(chain.from_iterable(tree.heads for tree in trees), np.int32, len(chosen))
    return encoder.encode(words, heads)[chosen]


def _embed_by_source(trained: Trained, examples: Examples) -> Floats:
    """Encode each base with its own source embedding, so its words lie near those tagged alike."""
    own, found = trained.encoder, []
    sources = examples.source or [None] * len(examples.sentences)
    for name, numbers in groupby(range(len(sources)), sources.__getitem__):
        featuriser = own.featuriser.with_weights(own.featuriser.projection, trained.sources[name])
        encoder = type(own)(featuriser, own.feature_index, own.quantised, own.weights)
        found.append(_embed(encoder, examples, numbers))
    return np.concatenate(found)
