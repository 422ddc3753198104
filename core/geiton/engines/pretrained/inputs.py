"""What the learned encoder is given of each word: the pretrained vector, standardised."""

import threading
from typing import Self

import numpy as np
from msgspec import structs

from geiton.engines.base import Words
from geiton.engines.learned.kernels import Floats
from geiton.engines.pretrained import registry
from geiton.engines.pretrained.transformer import Halves
from geiton.engines.pretrained.vectors import by_sentence, vectors_of
from geiton.runtime.modelfile import Contents, Parts
from geiton.runtime.progress import Progress, silent
from geiton.settings.pretrained import PretrainedOptions

STD = 0.3
"""The standard deviation that each dimension is given."""
_LARGEST = 1e5


class _Held(threading.local):
    """The vectors that this thread has just made, and will be asked for again."""

    pinned: PretrainedOptions | None = None
    vectors: dict[tuple[str, ...], Halves] = {}  # noqa: RUF012 (replaced, never changed)


_held = _Held()


def hold(
    sentences: Words, pinned: PretrainedOptions, progress: Progress = silent, *, cached: bool
) -> Halves:
    """Make the sentences' vectors, and keep them at hand in place of those held before."""
    release()
    vectors = vectors_of(sentences, pinned, progress, cached=cached)
    _held.pinned = pinned
    _held.vectors = dict(zip(map(tuple, sentences), by_sentence(vectors, sentences), strict=True))
    return vectors


def release() -> None:
    _held.vectors = {}


class PretrainedInputs:
    def __init__(self, pinned: PretrainedOptions, centre: Floats, scale: Floats) -> None:
        self.pinned, self._centre, self._scale = pinned, centre, scale
        self.width = len(centre)

    @classmethod
    def fit(cls, pinned: PretrainedOptions, vectors: Halves) -> Self:
        """Even out the dimensions: in most encoders a few are far larger than the rest."""
        sample = vectors[:: 1 + len(vectors) // 20_000].astype(np.float32)
        spread = sample.std(axis=0)
        # A handful of words would make some spreads look like nothing.
        floor = max(float(np.median(spread)) / 2, 0.01)
        return cls(pinned, sample.mean(axis=0), STD / np.maximum(spread, floor))

    def __call__(self, sentences: Words) -> Floats:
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
        pinned = registry.pin(structs.replace(options, quantised=bool(options.quantised)))
        parts.require(
            len(centre) == registry.transformer(pinned).width, "it does not fit its encoder"
        )
        return cls(pinned, centre, scale)
