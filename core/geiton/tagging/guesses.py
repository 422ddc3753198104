"""A teacher's guesses, kept so that the slow work is done once, in parts, by any process."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from geiton.engines.base import Words
from geiton.results import Prediction
from geiton.runtime import modelfile
from geiton.tagging.confidence import uncertainty

KEPT = 4
"""The likeliest tags that are kept for each word. The rest have next to no probability."""


def pack(sentences: Words, found: Prediction) -> bytes:
    return modelfile.pack(
        {
            "sentences": sentences,
            "tags": found.tags,
            "candidates": found.candidates[:, :KEPT],
            "probabilities": found.probabilities[:, :KEPT].astype(np.float16),
        }
    )


class StoredGuesses:
    """A teacher that answers from packed parts, and has no guess for any other sentence."""

    def __init__(self, parts: Iterable[bytes]) -> None:
        self._numbers: dict[str, int] = {}
        self._guesses: dict[tuple[str, ...], tuple[NDArray[np.int32], NDArray[np.float16]]] = {}
        for data in parts:
            self._add(modelfile.unpack(data, "a part of the teacher's guesses"))

    def _add(self, part: modelfile.Parts) -> None:
        sentences, tags = (
            part.json("sentences", list[tuple[str, ...]]),
            part.json("tags", list[str]),
        )
        offsets = np.cumsum([0, *map(len, sentences)]).tolist()
        shape = (offsets[-1], KEPT)
        numbers = [self._numbers.setdefault(tag, len(self._numbers)) for tag in tags]
        candidates = part.array("candidates", np.int32, shape, within=(-1, len(tags)))
        candidates = np.array([*numbers, -1], np.int32)[candidates]
        probabilities = part.array("probabilities", np.float16, shape, within=(0, 1.01))
        for forms, (first, end) in zip(sentences, pairwise(offsets), strict=True):
            self._guesses[forms] = candidates[first:end], probabilities[first:end]

    @property
    def sentences(self) -> list[tuple[str, ...]]:
        return list(self._guesses)

    def predict(self, sentences: Words) -> Prediction:
        offsets = np.cumsum([0, *map(len, sentences)])
        candidates = np.full((offsets[-1], KEPT), -1, np.int32)
        probabilities = np.zeros(candidates.shape, np.float32)
        for forms, (first, end) in zip(sentences, pairwise(offsets.tolist()), strict=True):
            if guesses := self._guesses.get(tuple(forms)):
                candidates[first:end], probabilities[first:end] = guesses
        known, doubt = np.zeros(len(candidates), np.bool_), uncertainty(probabilities)
        return Prediction(tuple(self._numbers), offsets, candidates, probabilities, doubt, known)
