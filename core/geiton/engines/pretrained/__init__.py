"""The learned engine, with a pretrained encoder's vectors added to what it reads of each word.

`files` finds the encoder, and `transformer` runs it and caches its vectors.
"""

import copy
import dataclasses
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from geiton.engines.base import Arcs, Examples, Matches, Nearest
from geiton.engines.learned import LearnedEngine
from geiton.errors import MissingExtraError
from geiton.kernels import Floats
from geiton.modelfile import Contents, Parts, nest
from geiton.progress import Progress, portion, silent
from geiton.settings import PretrainedOptions, Settings
from geiton.vocabulary import Batch, Words

try:
    from geiton.engines.pretrained.transformer import (
        Halves,
        by_sentence,
        load_transformer,
        pin,
        vectors_of,
    )
except ModuleNotFoundError as error:
    raise MissingExtraError("The pretrained engine", "pretrained") from error

STD = 0.3
"""The standard deviation that each dimension is given."""
_LARGEST = 1e5
_ENCODING_SHARE = 0.7
"""The share of a fit's progress that goes to running the pretrained encoder."""


class _Held(threading.local):
    """The vectors that this thread has just made, and will be asked for again."""

    pinned: PretrainedOptions | None = None
    batch: Batch | None = None
    vectors: dict[tuple[str, ...], Halves] = {}  # noqa: RUF012 (replaced, never changed)


_held = _Held()


def _hold(
    sentences: Words, pinned: PretrainedOptions, progress: Progress = silent, *, cached: bool
) -> Halves:
    """Make the sentences' vectors, and keep them at hand in place of those held before."""
    _release()
    vectors = vectors_of(sentences, pinned, progress, cached=cached)
    _held.pinned = pinned
    _held.vectors = dict(zip(map(tuple, sentences), by_sentence(vectors, sentences), strict=True))
    return vectors


def _release() -> None:
    _held.vectors, _held.batch = {}, None


@contextmanager
def _encoded(
    examples: Examples, pinned: PretrainedOptions, progress: Progress
) -> Iterator[tuple[NDArray[np.float16], Progress]]:
    """Hold the vectors of the sentences with labels or guesses. Also yields the progress left."""
    has_guesses = examples.guesses is not None
    sentences = [
        sentence.forms for sentence in examples.sentences if has_guesses or sentence.labelled
    ]
    try:
        vectors = _hold(sentences, pinned, portion(progress, 0, _ENCODING_SHARE), cached=True)
        yield vectors, portion(progress, _ENCODING_SHARE, 1)
    finally:
        _release()


class PretrainedInputs:
    """A frozen encoder's vectors, standardised, as the learned encoder's `dense` input."""

    def __init__(self, pinned: PretrainedOptions, centre: Floats, scale: Floats) -> None:
        self.pinned, self._centre, self._scale = pinned, centre, scale
        self.width = len(centre)

    @classmethod
    def fit(cls, pinned: PretrainedOptions, vectors: Halves) -> Self:
        """Learn to standardise (words, width) vectors: a few dimensions are often far larger."""
        sample = vectors[:: 1 + len(vectors) // 20_000].astype(np.float32)
        spread = sample.std(axis=0)
        # A handful of words would make some spreads look like nothing.
        floor = max(float(np.median(spread)) / 2, 0.01)
        return cls(pinned, sample.mean(axis=0), STD / np.maximum(spread, floor))

    def __call__(self, sentences: Words) -> Floats:
        """Give (words, width), from the vectors that this thread holds if it has them all."""
        held = _held.vectors if _held.pinned == self.pinned else {}
        if sentences and all(tuple(forms) in held for forms in sentences):
            vectors = np.concatenate([held[tuple(forms)] for forms in sentences], dtype=np.float32)
        else:
            vectors = vectors_of(sentences, self.pinned, cached=False).astype(np.float32)
        vectors -= self._centre
        vectors *= self._scale
        return vectors

    def save(self) -> Contents:
        return {"options": self.pinned, "centre": self._centre, "scale": self._scale}

    @classmethod
    def load(cls, parts: Parts) -> Self:
        options = parts.json("options", PretrainedOptions)
        parts.require(options.revision and options.layers, "it does not say which encoder it needs")
        centre = parts.array("centre", np.float32, (None,), within=(-_LARGEST, _LARGEST))
        scale = parts.array("scale", np.float32, centre.shape, within=(0, 100))
        # A file that does not say was trained before there was a choice.
        pinned = pin(structs.replace(options, quantised=bool(options.quantised)))
        parts.require(len(centre) == load_transformer(pinned).width, "it does not fit its encoder")
        return cls(pinned, centre, scale)


class PretrainedEngine:
    """Implements `geiton.engines.base.ArcEngine`.

    The pretrained encoder stays frozen, and out of the model file, which only names it.
    """

    def __init__(
        self, settings: Settings, inputs: PretrainedInputs, learned: LearnedEngine
    ) -> None:
        self.settings = structs.replace(settings, pretrained=inputs.pinned)
        """Those given, with the encoder's exact revision and layers."""
        self._inputs, self._learned, self._cached = inputs, learned, False

    @classmethod
    def fit(
        cls, examples: Examples, settings: Settings, *, progress: Progress, quick: bool
    ) -> Self:
        progress(0, "loading the encoder")
        pinned = pin(settings.pretrained)
        with _encoded(examples, pinned, progress) as (vectors, rest):
            earlier = examples.start
            if isinstance(earlier, cls) and earlier._inputs.pinned == pinned:
                inputs, start = earlier._inputs, earlier._learned
            else:
                inputs, start = PretrainedInputs.fit(pinned, vectors), None
            examples = dataclasses.replace(examples, start=start)
            learned = LearnedEngine.fit(
                examples, settings, progress=rest, quick=quick, dense=inputs
            )
        return cls(settings, inputs, learned)

    def refit(self, examples: Examples, *, progress: Progress) -> Self:
        with _encoded(examples, self._inputs.pinned, progress) as (_, rest):
            return self._with(self._learned.refit(examples, progress=rest))

    def amend(self, added: Examples, removed: NDArray[np.int64]) -> Self:
        with _encoded(added, self._inputs.pinned, silent):
            return self._with(self._learned.amend(added, removed))

    def subset(self, examples: Examples, kept: NDArray[np.int64]) -> Self:
        return self._with(self._learned.subset(examples, kept))

    def for_corpus(self) -> Self:
        new = copy.copy(self)
        new._cached = True
        return new

    def _with(self, learned: LearnedEngine) -> Self:
        new = copy.copy(self)
        new._learned = learned
        return new

    def match(self, sentences: Words, width: int) -> Matches:
        self._encode(sentences)
        return self._learned.match(sentences, width)

    def parse(self, sentences: Words, given: NDArray[np.int32], width: int) -> Arcs:
        self._encode(sentences)
        return self._learned.parse(sentences, given, width)

    def _encode(self, sentences: Words) -> None:
        """Encode afresh, but only once for all the layers that are given the same batch."""
        if _held.batch is not sentences or _held.pinned != self._inputs.pinned:
            _hold(sentences, self._inputs.pinned, cached=self._cached)
            _held.batch = sentences if isinstance(sentences, Batch) else None

    def nearest(self, sentences: Words, count: int) -> Nearest:
        return self._learned.nearest(sentences, count)

    def vectors(self, sentences: Words) -> Floats:
        return self._learned.vectors(sentences)

    def save(self) -> Contents:
        return {**self._learned.save(), **nest("pretrained", self._inputs.save())}

    @classmethod
    def load(cls, parts: Parts, examples: Examples, settings: Settings) -> Self:
        inputs = PretrainedInputs.load(parts.under("pretrained"))
        parts.array("weights/dense", np.float32, (inputs.width, None))
        return cls(settings, inputs, LearnedEngine.load(parts, examples, settings, dense=inputs))
