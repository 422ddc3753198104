"""What tagging returns."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

DECIDED_BY = (None, "label", "sequence", "correction", "spelling")
"""The rules that can give a tag. None is the plain vote."""


class Alternative(Struct, frozen=True, gc=False):
    """A runner-up tag."""

    tag: str
    confidence: float


class Neighbor(Struct, frozen=True, gc=False):
    """A training example: the word at `index`, counted from 0, of the sentence `words`."""

    form: str
    tag: str
    distance: float
    """From the tagged word, by the engine's measure; 0 is the nearest."""
    words: tuple[str, ...]
    index: int
    text: str
    """The text of its sentence."""
    sent_id: str | None = None
    vote: float = 0.0
    """Its share of the word's vote. The shares of all who voted add up to 1."""
    stands_for: int = 1
    """The number of examples that it votes for, itself included."""
    source: str | None = None
    """The base that it comes from; None for the model's own corpus."""
    label: str | None = None
    """Its own label, when that is partial. `tag` is then the tag that it voted for."""


class LemmaNeighbor(Struct, frozen=True, gc=False):
    """A labelled form whose lemma, or edit rule, voted for a word's lemma."""

    form: str
    lemma: str
    tag: str | None
    vote: float
    """Its share of the votes that are listed for the lemma."""


class TaggedWord(Struct, frozen=True, gc=False):
    """A word, its tag and how sure the tagger is."""

    form: str
    """The word as it was given."""
    tag: str
    """The whole label, such as `NOUN|Case=Acc`, `ADP` or `B-LOC`."""
    upos: str | None
    """The universal part of speech; None for tags of another scheme."""
    feats: dict[str, str]
    """The tag's features. Words with one tag share this, so copy it before changing it."""
    confidence: float
    """The estimated chance that `tag` is right."""
    uncertainty: float
    """From 0 to 1; higher means "ask a person sooner"."""
    known: bool
    """Whether some labelled example has this form."""
    alternatives: tuple[Alternative, ...] = ()
    """The runners-up, likeliest first, when asked for."""
    neighbors: tuple[Neighbor, ...] = ()
    """The examples that voted for the tag, nearest first, when asked for."""
    lemma: str | None = None
    """None when the model has learned no lemmas."""
    lemma_confidence: float | None = None
    """The estimated chance that `lemma` is right."""
    lemma_neighbors: tuple[LemmaNeighbor, ...] = ()
    """The forms that voted for the lemma, when `neighbors` are asked for."""
    decided_by: str | None = None
    """None for the plain vote; else the rule: `label`, `sequence`, `correction` or `spelling`."""
    foreign: bool = False
    """Whether its sentence is unlike the corpus, as one in another script is."""
    parts: tuple["TaggedWord", ...] = ()
    """The words of a multiword token that came in one piece. Its own tag is the first one's."""


@dataclass(frozen=True)
class Prediction:
    """The likeliest tags of many words, with the sentences laid end to end."""

    tags: tuple[str, ...]
    """The tag set that `candidates` index."""
    offsets: NDArray[np.int64]
    """(sentences + 1,): sentence i has the words offsets[i]:offsets[i + 1]."""
    candidates: NDArray[np.int32]
    """(words, width): the chosen tag first, then the runners-up; -1 pads."""
    probabilities: NDArray[np.float32]
    """(words, width): each candidate's calibrated probability; 0 pads."""
    uncertainty: NDArray[np.float32]
    """(words,): from 0 to 1."""
    known: NDArray[np.bool_]
    """(words,): whether the form has a labelled example."""
    vectors: NDArray[np.float32] | None = None
    """(words, dimensions), of unit length, when asked for: alike words point alike ways."""
    decided_by: NDArray[np.int8] | None = None
    """(words,): an index into `geiton.results.DECIDED_BY`."""
    foreign: NDArray[np.bool_] | None = None
    """(words,): whether the word's sentence is unlike the corpus."""
    neighbors: list[tuple[Neighbor, ...]] | None = None
    """Each word's neighbours, when asked for."""
    lemmas: list[str] | None = None
    """Each word's lemma, when asked for and the model has any."""

    def chosen(self) -> list[list[str]]:
        """Give each sentence's tags."""
        tags = list(map(self.tags.__getitem__, self.candidates[:, 0].tolist()))
        return [tags[start:end] for start, end in pairwise(self.offsets.tolist())]
