"""What the encoder is trained for: to put each word near its tag's direction, and far from others.

A tag's direction is the sum of its attributes' (the head, Case=Acc, ...), so that rare tags learn
from common ones. The directions serve training alone; tagging asks the neighbours.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from geiton.engines.base import Examples
from geiton.engines.learned.kernels import Floats
from geiton.tagset import TagSet, attributes

SHARPNESS = 12.0
SMOOTHING = 0.1
GUESS_WEIGHT = 0.5
OWN = 0.5


class Objective:
    """Cross-entropy against whole labels, partial labels and a teacher's guesses."""

    def __init__(self, examples: Examples) -> None:
        tagset = TagSet(examples.labels, np.ones(len(examples.labels), np.int64))
        label = np.full(sum(map(len, examples.words)), -1, np.int32)
        label[examples.position] = examples.label
        self._partial, self._fitting = tagset.row_of[label], tagset.fitting
        whole = np.where(self._partial < 0, tagset.tag_of[label], -1)
        self._tags, self._shares = whole[:, None], (whole >= 0).astype(np.float32)[:, None]
        if (guesses := examples.guesses) is not None:
            numbers = np.array([*(tagset.numbers.get(tag, -1) for tag in guesses.tags), -1])
            guessed = np.where(label[:, None] < 0, numbers[guesses.candidates], -1)
            shares = guesses.probabilities * (guessed >= 0) * np.float32(GUESS_WEIGHT)
            self._tags = np.hstack([self._tags, guessed])
            self._shares = np.hstack([self._shares, shares])
        self.weight: Floats = self._shares.sum(axis=1) + (self._partial >= 0)
        """(words,): how much each word teaches; 0 for one that is only context."""

        parts = [[*map("=".join, attributes(tag)), f"|{tag}"] for tag in tagset.tags]
        self.names = sorted({name for names in parts for name in names})
        column = {name: number for number, name in enumerate(self.names)}
        cells = [(tag, column[name]) for tag, names in enumerate(parts) for name in names]
        values = [OWN if name[0] == "|" else 1 for names in parts for name in names]
        self._made_of = sparse.csr_array(
            (np.array(values, np.float32), tuple(zip(*cells, strict=True)))
        )
        self._part_of = self._made_of.T.tocsr()

    def slopes(
        self, points: Floats, words: NDArray[np.int64], directions: Floats
    ) -> tuple[Floats, Floats]:
        """Give the slopes of the loss for `points`, which are those of `words`, and `directions`."""
        taught = np.flatnonzero(self.weight[words])
        words, own = words[taught], points[taught]
        tags = self._made_of @ directions * np.float32(SHARPNESS)
        slope = own @ tags.T
        slope -= slope.max(axis=1, keepdims=True)
        np.exp(np.maximum(slope, -50, out=slope), out=slope)
        weight = self.weight[words, None]
        slope *= weight / slope.sum(axis=1, keepdims=True)
        sure = np.float32(1 - SMOOTHING)
        partial = np.flatnonzero(self._partial[words] >= 0)
        if len(partial):
            # Any tag that fits will do, so the target is the model's own belief among them.
            fitting = slope[partial] * self._fitting[self._partial[words[partial]]]
            slope[partial] -= fitting * (sure / fitting.sum(axis=1, keepdims=True))
        rows = np.arange(len(words))
        for tag, share in zip(self._tags[words].T, self._shares[words].T, strict=True):
            slope[rows, tag] -= sure * share
        slope -= weight * np.float32(SMOOTHING / len(tags))
        for_points = np.zeros_like(points)
        for_points[taught] = slope @ tags
        return for_points, self._part_of @ (slope.T @ own) * np.float32(SHARPNESS)
