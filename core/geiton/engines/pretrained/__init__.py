"""The learned engine, with a pretrained encoder's vectors added to what it reads of each word."""

import copy
import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from geiton import modelfile
from geiton.engines.base import Examples, Matches, Nearest, Words
from geiton.engines.learned import LearnedEngine
from geiton.errors import MissingExtraError
from geiton.kernels.encoder import Floats
from geiton.progress import Progress, portion, silent
from geiton.settings import PretrainedOptions, Settings

# The learned engine, with a pretrained encoder's vectors added to what it sees of each word.


try:
    from geiton.engines.pretrained import transformer as inputs
    from geiton.engines.pretrained import transformer as registry
except ModuleNotFoundError as error:
    raise MissingExtraError("The pretrained engine", "pretrained") from error

_ENCODING_SHARE = 0.7


class PretrainedEngine:
    """The pretrained encoder stays frozen, and out of the model file, which only names it."""

    def __init__(
        self, settings: Settings, source: inputs.PretrainedInputs, learned: LearnedEngine
    ) -> None:
        self.settings = structs.replace(settings, pretrained=source.pinned)
        """Those given, with the encoder's exact revision and layers."""
        self._source, self._learned, self._cached = source, learned, False

    @classmethod
    def fit(
        cls, examples: Examples, settings: Settings, *, progress: Progress, quick: bool
    ) -> Self:
        progress(0, "loading the encoder")
        pinned = registry.pin(settings.pretrained)
        with _encoded(examples, pinned, progress) as (vectors, rest):
            earlier = examples.start
            if isinstance(earlier, cls) and earlier._source.pinned == pinned:
                source, start = earlier._source, earlier._learned
            else:
                source, start = inputs.PretrainedInputs.fit(pinned, vectors), None
            examples = dataclasses.replace(examples, start=start)
            learned = LearnedEngine.fit(
                examples, settings, progress=rest, quick=quick, dense=source
            )
        return cls(settings, source, learned)

    def refit(self, examples: Examples, *, progress: Progress) -> Self:
        with _encoded(examples, self._source.pinned, progress) as (_, rest):
            return self._with(self._learned.refit(examples, progress=rest))

    def amend(self, added: Examples, removed: NDArray[np.int64]) -> Self:
        with _encoded(added, self._source.pinned, silent):
            return self._with(self._learned.amend(added, removed))

    def for_corpus(self) -> Self:
        new = copy.copy(self)
        new._cached = True
        return new

    def _with(self, learned: LearnedEngine) -> Self:
        new = copy.copy(self)
        new._learned = learned
        return new

    def match(self, sentences: Words, width: int) -> Matches:
        # Always afresh. `nearest` and `vectors`, which follow for the same words, reuse the work.
        inputs.hold(sentences, self._source.pinned, cached=self._cached)
        return self._learned.match(sentences, width)

    def nearest(self, sentences: Words, count: int) -> Nearest:
        return self._learned.nearest(sentences, count)

    def vectors(self, sentences: Words) -> Floats:
        return self._learned.vectors(sentences)

    def save(self) -> modelfile.Contents:
        return {**self._learned.save(), **modelfile.nest("pretrained", self._source.save())}

    @classmethod
    def load(cls, parts: modelfile.Parts, examples: Examples, settings: Settings) -> Self:
        source = inputs.PretrainedInputs.load(parts.under("pretrained"))
        parts.array("weights/dense", np.float32, (source.width, None))
        return cls(settings, source, LearnedEngine.load(parts, examples, settings, dense=source))


@contextmanager
def _encoded(
    examples: Examples, pinned: PretrainedOptions, progress: Progress
) -> Iterator[tuple[NDArray[np.float16], Progress]]:
    """Hold the vectors of the sentences that teach something. Also gives the progress left."""
    taught = examples.guesses is not None
    sentences = [sentence.forms for sentence in examples.sentences if taught or sentence.labelled]
    try:
        vectors = inputs.hold(sentences, pinned, portion(progress, 0, _ENCODING_SHARE), cached=True)
        yield vectors, portion(progress, _ENCODING_SHARE, 1)
    finally:
        inputs.release()
