"""The loss of a softmax classifier over the tags, by which an encoder learns."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from geiton.engines.base import Examples
from geiton.engines.learned.encoder import (
    components,
)
from geiton.entities import MANY_ENTITY_WORDS, OUTSIDE
from geiton.kernels import Floats
from geiton.labels import REST_UNKNOWN
from geiton.voting import TagSet, agreement

GUESS_WEIGHT = 0.5
"""What a teacher's guess counts for, beside a label."""
PARTIAL_WEIGHT = np.float32(0.15)
"""What a partial label counts for. Many at full weight would crowd out what they do not say."""
_LOGIT_FLOOR = -30
"""Logits further below the best teach nothing, and would give slow denormal numbers."""


class Objective:
    """Cross-entropy against whole labels, partial labels and a teacher's guesses."""

    def __init__(self, examples: Examples, *, spans: bool = False) -> None:
        tagset = TagSet(examples.labels, np.ones(len(examples.labels), np.int64))
        self.tags = tagset.tags
        label = np.full(sum(map(len, examples.words)), -1, np.int32)
        label[examples.position] = examples.label
        self._partial, self._fitting = tagset.row_of[label], tagset.fitting
        self._targets = np.where(self._partial < 0, tagset.tag_of[label], -1)[:, None]
        self._shares = (self._targets >= 0).astype(np.float32)
        if (guesses := examples.guesses) is not None:
            numbers = np.array(
                [*(tagset.numbers.get(tag, -1) for tag in guesses.tags), -1], np.int32
            )
            rest = (0, len(label) - len(guesses.candidates)), (0, 0)  # The bases' words follow.
            candidates = np.pad(guesses.candidates, rest, constant_values=-1)
            guessed = np.where(label[:, None] < 0, numbers[candidates], -1)
            shares = np.pad(guesses.probabilities, rest) * np.float32(GUESS_WEIGHT)
            shares[guessed < 0] = 0
            self._targets = np.hstack([self._targets, guessed])
            self._shares = np.hstack([self._shares, shares])
            self._take_partial(guesses.tags, np.where(label < 0, candidates[:, 0], -1))
        self.weight: Floats = self._shares.sum(axis=1)
        """(words,): each word's weight in the loss; 0 for one that is only context."""
        self.weight[self._partial >= 0] += PARTIAL_WEIGHT

        sums = [components(tag) for tag in self.tags]
        self._continues = None
        inside = np.array([*(tag != OUTSIDE for tag in self.tags), False])[self._targets[:, 0]]
        if spans and inside.sum() >= MANY_ENTITY_WORDS:
            self._continues = _continues(self.tags, self._targets[:, 0])
            sums = [
                terms | _boundary_components(tag, sign)
                for sign in (-1, 1)
                for tag, terms in zip(self.tags, sums, strict=True)
            ]
        self.names = sorted({name for terms in sums for name in terms})
        columns = {name: column for column, name in enumerate(self.names)}
        cells = np.array([(row, columns[name]) for row, r in enumerate(sums) for name in r])
        amounts = np.array([amount for terms in sums for amount in terms.values()], np.float32)
        from scipy import sparse  # Slow to import, and tagging has no need of it.

        self._composition = sparse.csr_array((amounts, tuple(cells.T)))
        self._composition_t = self._composition.T.tocsr()

    def _take_partial(self, names: Sequence[str], guessed: NDArray[np.int32]) -> None:
        """Learn from a guess such as `NOUN|*` as from that label, if some tag fits it."""
        partial = [number for number, name in enumerate(names) if name.endswith(f"|{REST_UNKNOWN}")]
        fitting = agreement([names[number] for number in partial], self.tags)
        rows = np.full(len(names) + 1, -1, np.int32)
        rows[partial] = np.where(
            fitting.any(axis=1), len(self._fitting) + np.arange(len(partial)), -1
        )
        self._partial = np.maximum(self._partial, rows[guessed])
        self._fitting = np.vstack([self._fitting, fitting])

    def gradients(
        self, embeddings: Floats, words: NDArray[np.int64], attributes: Floats
    ) -> tuple[Floats, Floats]:
        """Give the loss's gradients for `embeddings` and for `attributes`, in their shapes.

        `embeddings` is (words, EMBEDDING_SIZE), and `words` are their places in the corpus.
        `attributes` is (names, EMBEDDING_SIZE): the components of the tags' embeddings.
        """
        supervised = np.flatnonzero(self.weight[words])
        words, own = words[supervised], embeddings[supervised]
        tag_embeddings = self._composition @ attributes
        gradient = own @ tag_embeddings.T
        gradient -= gradient.max(axis=1, keepdims=True)
        np.exp(np.maximum(gradient, _LOGIT_FLOOR, out=gradient), out=gradient)
        gradient *= self.weight[words, None] / gradient.sum(axis=1, keepdims=True)
        if len(partial := np.flatnonzero(self._partial[words] >= 0)):
            # Any tag that fits will do, so the target is the model's own belief among them.
            fits = self._fitting[self._partial[words[partial]]]
            fitting = gradient[partial] * np.tile(fits, gradient.shape[1] // len(self.tags))
            gradient[partial] -= fitting * (PARTIAL_WEIGHT / fitting.sum(axis=1, keepdims=True))
        self._subtract_targets(gradient, words)
        d_embeddings = np.zeros_like(embeddings)
        d_embeddings[supervised] = gradient @ tag_embeddings
        return d_embeddings, self._composition_t @ (gradient.T @ own)

    def _subtract_targets(self, gradient: Floats, words: NDArray[np.int64]) -> None:
        rows, targets, shares = np.arange(len(words)), self._targets[words].T, self._shares[words].T
        if self._continues is None:
            for target, share in zip(targets, shares, strict=True):
                gradient[rows, target] -= share
            return
        ends, continuing = np.split(gradient, 2, axis=1)
        # Where the next word has no label, either form of the tag will do.
        continues = self._continues[words]
        beliefs = continuing[rows, targets] / (ends[rows, targets] + continuing[rows, targets])
        for target, share, belief in zip(targets, shares, beliefs, strict=True):
            part = share * np.where(continues < 0, belief, continues)
            ends[rows, target] -= share - part
            continuing[rows, target] -= part


def _boundary_components(tag: str, sign: int) -> dict[str, float]:
    """Give what tells a tag at a name's last word (`sign` is -1) from that tag elsewhere (1).

    IOB2 does not say where a name ends. Learning that too, as from BIOES tags (Ratinov and Roth,
    2009), sharpens the boundaries. The tag's own embedding lies midway between the two.
    """
    return {f"|continues|{tag}": sign} | ({} if tag == OUTSIDE else {"|continues|": 1.5 * sign})


def _continues(tags: Sequence[str], targets: NDArray[np.int32]) -> NDArray[np.int8]:
    """Give 1 for each word whose entity goes on, 0 for the others, and -1 where it is not known."""
    is_inside = np.array([*(tag.startswith("I-") for tag in tags), -1], np.int8)
    return np.where(targets < 0, np.int8(-1), is_inside[np.append(targets[1:], -1)])
