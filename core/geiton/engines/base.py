"""What an engine is: an idea of "near", and a search of the labelled examples by it.

Everything else (tags, confidence, evidence, partial labels, the rule that a label on the same
word of the same sentence decides, valid IOB2 sequences) is `geiton.voting`'s, for every engine.
Engines see words in their look-up spelling, and treat a partial label as one more label.
"""

import importlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, repeat
from typing import NamedTuple, Protocol, Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from geiton.document import Labels, Sentence
from geiton.features import encode
from geiton.labels import NOTHING
from geiton.modelfile import Contents, Parts
from geiton.progress import Progress
from geiton.results import Prediction
from geiton.settings import EngineName, Settings
from geiton.text.lexicon import Lexicon
from geiton.vocabulary import Words

ENGINES: dict[EngineName, str] = {
    "learned": "geiton.engines.learned:LearnedEngine",
    "classic": "geiton.engines.classic:ClassicEngine",
    "pretrained": "geiton.engines.pretrained:PretrainedEngine",
}


NO_HEAD = -1


class Tree(Struct, frozen=True, array_like=True, gc=False):
    """What a layer of arcs knows of a sentence beside its relations."""

    heads: tuple[int, ...]
    """Counted from 1, with 0 for the root, or NO_HEAD."""
    tags: Labels
    """The words' parts of speech, which a parser learns on the side."""

    def fits(self, relations: Labels) -> bool:
        words = len(relations)
        return len(self.heads) == len(self.tags) == words and all(
            NO_HEAD <= head <= words and head != word and (head != NO_HEAD or relation is None)
            for word, (head, relation) in enumerate(zip(self.heads, relations, strict=True), 1)
        )


@dataclass(frozen=True)
class Examples:
    """Sentences, and the labelled words in them, numbered in reading order."""

    sentences: Sequence[Sentence]
    labels: tuple[str, ...]
    """Whole and partial labels. A label keeps its number when examples are added."""
    position: NDArray[np.int64]
    """(examples,): each example's place among all the words of `sentences`, laid end to end."""
    label: NDArray[np.int32]
    """(examples,): an index into `labels`."""
    lengths: Sequence[int]
    """(sentences,): the words of each. A model file's sentences are decoded only when read."""
    guesses: Prediction | None = None
    """A teacher's view of every word. It may shape a distance, but is never an example."""
    source: tuple[str | None, ...] = ()
    """(sentences,): the base that each comes from, or None for the user's. Empty with no base."""
    raw_text: Words = ()
    """Unlabelled sentences, for an engine that learns from the words' company."""
    lexicon: Lexicon | None = None
    """The forms of the language. `load` is given the one that `fit` was."""
    start: "Engine | None" = None
    """An engine of this kind that has learned the bases, or from a teacher, to go on from."""
    doubtful: Sequence[int] = ()
    """The user's examples that stand alone against many of a base's, and so may be slips."""
    trees: Sequence[Tree | None] = ()
    """(sentences,), where the examples are arcs and the labels their relations."""

    @classmethod
    def of(cls, sentences: Sequence[Sentence], labels: Sequence[str] = ()) -> Self:
        """Number the labels, starting with the given ones; new ones follow in sorted order."""
        tags = list(chain.from_iterable(sentence.tags for sentence in sentences))
        names = (*labels, *sorted({tag for tag in set(tags) if tag is not None}.difference(labels)))
        numbers: dict[str | None, int] = {name: number for number, name in enumerate(names)}
        label = np.fromiter(map(numbers.get, tags, repeat(-1)), np.int32, len(tags))
        position = np.flatnonzero(label >= 0)
        return cls(sentences, names, position, label[position], [len(s.forms) for s in sentences])

    @property
    def words(self) -> Words:
        return [sentence.forms for sentence in self.sentences]

    @property
    def own(self) -> NDArray[np.bool_]:
        """(examples,): whether each is the user's, and not a base's."""
        if not self.source:
            return np.ones(len(self), np.bool_)
        own = np.array([name is None for name in self.source])
        return np.repeat(own, self.lengths)[self.position]

    @property
    def forms(self) -> list[str]:
        """Each example's own word."""
        forms = list(chain.from_iterable(self.words))
        is_whole = len(forms) == len(self)
        return forms if is_whole else list(map(forms.__getitem__, self.position.tolist()))

    @property
    def heads(self) -> NDArray[np.int32]:
        """(examples,): each arc's head."""
        pairs = zip(self.trees, self.words, strict=False)
        heads = (tree.heads if tree else [NO_HEAD] * len(forms) for tree, forms in pairs)
        return np.fromiter(chain.from_iterable(heads), np.int32)[self.position]

    def by_tag(self) -> Self:
        """Label the same words with their parts of speech, where the examples are arcs."""
        if not self.trees:
            return self
        pairs = zip(self.trees, self.words, strict=True)
        tags = list(chain.from_iterable(tree.tags if tree else forms for tree, forms in pairs))
        labels, label = encode(tags[place] or NOTHING for place in self.position.tolist())
        return replace(self, labels=tuple(labels), label=label, guesses=None, trees=())

    def without_doubtful(self) -> Self:
        kept = ~np.isin(np.arange(len(self)), self.doubtful)
        return replace(self, position=self.position[kept], label=self.label[kept], doubtful=())

    def __len__(self) -> int:
        return len(self.label)


class Voters(NamedTuple):
    """The examples that vote for each word, nearest first. Arrays are (words, at most 32)."""

    examples: NDArray[np.int32]
    """Example numbers; -1 pads."""
    labels: NDArray[np.int32]
    votes: NDArray[np.float32]
    """A row adds up to 1, and pads are 0."""
    distances: NDArray[np.float32]
    stands_for: NDArray[np.int32]
    """The examples that each votes for, itself included."""
    corrected: NDArray[np.bool_]
    """(words,): whether only the amendments of the word's own form voted."""

    @classmethod
    def none(cls, words: int, width: int) -> "Voters":
        examples, labels = np.full((2, words, width), -1, np.int32)
        votes, distances = np.zeros((2, words, width), np.float32)
        stands_for, corrected = np.zeros((words, width), np.int32), np.zeros(words, np.bool_)
        return cls(examples, labels, votes, distances, stands_for, corrected)

    def take(self, words: slice | NDArray[np.int64]) -> "Voters":
        return Voters._make([column[words] for column in self])


class Matches(NamedTuple):
    """What a search finds. The voters give the tag, and the rest informs its confidence."""

    labels: NDArray[np.int32]
    """(words, width): distinct label numbers, the likeliest first; -1 pads. Their order settles a
    tied vote. The first is -1 only when no example is left."""
    scores: NDArray[np.float32]
    """(words, width): never rising along a row, and scaled so that their softmax is a fair first
    guess at probabilities. Pads are ignored."""
    distance: NDArray[np.float32]
    """(words,): to the nearest example, from 0 to about 1."""
    voters: Voters

    @classmethod
    def join(cls, batches: Sequence["Matches"]) -> "Matches":
        labels, scores, distance, voters = zip(*batches, strict=True)
        joined = Voters._make(map(np.concatenate, zip(*voters, strict=True)))
        return cls(np.concatenate(labels), np.concatenate(scores), np.concatenate(distance), joined)

    def take(self, words: NDArray[np.int64]) -> "Matches":
        labels, scores, distance, voters = self
        return Matches(labels[words], scores[words], distance[words], voters.take(words))


class Arcs(NamedTuple):
    """The arcs of each sentence's best tree, one for each word, and after them some runners-up."""

    word: NDArray[np.int64]
    """(arcs,): the dependent's place among all the words."""
    head: NDArray[np.int32]
    """(arcs,): counted from 1 in its sentence, with 0 for the root."""
    chance: NDArray[np.float32]
    """(arcs,): a first guess at the probability that the head is right."""
    matches: Matches
    """The labelled arcs that are nearest to each."""


class Nearest(NamedTuple):
    """Each word's nearest examples, nearest first."""

    examples: NDArray[np.int32]
    """(words, count): example numbers; -1 pads."""
    distances: NDArray[np.float32]
    """(words, count)"""


class Engine(Protocol):
    """A fitted engine. It never changes, and threads may share it."""

    @property
    def settings(self) -> Settings:
        """Those that it was given, with whatever it has pinned, such as an encoder's revision."""

    @classmethod
    def fit(
        cls, examples: Examples, settings: Settings, *, progress: Progress, quick: bool
    ) -> Self:
        """Learn from at least one example. Some of the sentences may have no label at all."""

    def refit(self, examples: Examples, *, progress: Progress) -> Self:
        """Replace the examples by all of them, now that the held-out ones have served.

        The result should score as this engine does, since it inherits the calibration; it may
        reuse whatever `fit` chose or learned. Only an engine straight from `fit` is asked.
        """

    def amend(self, added: Examples, removed: NDArray[np.int64]) -> Self:
        """Change the memory, not the distance, in time that suits the size of the change.

        The added examples (there may be none) take the next numbers, and `added.labels` extends
        the labels so far. Removed examples keep their numbers but never match again.
        """

    def subset(self, examples: Examples, kept: NDArray[np.int64]) -> Self:
        """Give the engine with no amendments, and only the fitted examples numbered `kept`.

        `examples` has those, numbered anew. `save` must give as little of the others as it can.
        """

    def for_corpus(self) -> Self:
        """Give an engine that may cache what it makes of sentences, since they will come again.

        Text that is only tagged leaves no trace, and so cannot crowd a corpus out of a cache.
        `fit`, `refit` and `amend` may always cache. An engine with no such cache gives itself.
        """

    def match(self, sentences: Words, width: int) -> Matches:
        """Find the voters of every word, and score the `width` likeliest labels."""

    def nearest(self, sentences: Words, count: int) -> Nearest:
        """Find the nearest examples, voters or not. This may be slow."""

    def vectors(self, sentences: Words) -> NDArray[np.float32] | None:
        """Give (words, dimensions) of unit length, or None if the engine has no such thing."""

    def save(self) -> Contents:
        """Give what `load` needs. Amendments are not saved here: the tagger replays them."""

    @classmethod
    def load(cls, parts: Parts, examples: Examples, settings: Settings) -> Self:
        """Restore an engine from untrusted parts. `examples` are those that it was fitted on,
        less the sentences that have no label."""


class ArcEngine(Engine, Protocol):
    """An engine whose examples have `trees`. It is asked to `parse`, and never to `match`."""

    def parse(self, sentences: Words, given: NDArray[np.int32], width: int) -> Arcs:
        """Choose heads, keeping all the `given` ones that one tree can, and match the arcs."""


def engine_class(name: EngineName) -> type[Engine]:
    """Import an engine only when it is used: one of them needs PyTorch."""
    module, _, attribute = ENGINES[name].partition(":")
    found: type[Engine] = getattr(importlib.import_module(module), attribute)
    return found
