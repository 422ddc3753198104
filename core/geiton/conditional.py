"""Tags that follow from another layer's, as XPOS mostly follows from UPOS and its features.

Such a layer needs no encoder of its own. A word's neighbours are the examples that have its form
and its tag in the other layer or, if there are none, just that tag.
"""

import copy
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import chain, repeat
from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from geiton.engines.base import Examples, Matches, Voters
from geiton.features import encode
from geiton.kernels.hashing import hash_values
from geiton.kernels.voting import back_off, mix
from geiton.memory import Memory, StoredSentence, examples_of, load_memory
from geiton.modelfile import Contents, Parts, nest
from geiton.results import WIDTH, Prediction
from geiton.settings import Layer
from geiton.text.lexicon import Lexicon
from geiton.vocabulary import Batch, Vocabulary
from geiton.voting import Calibration, Tagging, Voter

Integers = NDArray[np.int64]

MIN_ACCURACY = 0.98
"""A layer follows another if so many of its labels follow from the other's, leaving one out."""
_GROUP_LABELS = 4
"""The commonest labels of a group of examples, which alone vote."""
_LEADER_TAGS = 3
"""The other layer's likeliest tags, over which a word's confidence is averaged."""
_SMOOTHING = 0.1
"""How many examples of its own form a word's tag alone is worth."""
_TAG_BITS = 20
"""A key is a tag's number, under the other bits of a form's hash. Stored models depend on it."""
_ANY_KEY = np.iinfo(np.int64).max
_UNTRANSLATED: tuple[Sequence[str], Integers] = (), np.zeros(1, np.int64)


class _Header(Struct, frozen=True, forbid_unknown_fields=True):
    layer: Layer
    follows: str
    calibration: Calibration
    leader_tags: tuple[str, ...]


class _Groups(NamedTuple):
    """Examples grouped by a key. The arrays have one more row, of all examples, for other keys."""

    keys: Integers
    labels: NDArray[np.int32]
    """(groups, _GROUP_LABELS): the commonest first; -1 pads."""
    counts: NDArray[np.int32]
    examples: NDArray[np.int32]
    """The latest example of each label, which stands for the others."""

    @classmethod
    def of(cls, keys: Integers, labels: NDArray[np.int32], examples: Integers) -> "_Groups":
        distinct, group = np.unique(keys, return_inverse=True)
        group = np.concatenate([group, np.full(len(keys), len(distinct))])
        pairs = (group << 32 | np.tile(labels, 2))[::-1]
        pairs, latest, counts = np.unique(pairs, return_index=True, return_counts=True)
        order = np.lexsort((-counts, pairs >> 32))
        group = pairs[order] >> 32
        rank = np.arange(len(order)) - np.searchsorted(group, group)
        columns = pairs & 0xFFFFFFFF, counts, np.tile(examples, 2)[::-1][latest]
        tables = np.full((3, len(distinct) + 1, _GROUP_LABELS), -1, np.int32)
        tables[1] = 0
        kept = rank < _GROUP_LABELS
        for table, column in zip(tables, columns, strict=True):
            table[group[kept], rank[kept]] = column[order][kept]
        return cls(np.append(distinct, _ANY_KEY), *tables)

    @classmethod
    def load(cls, parts: Parts, examples: Examples) -> "_Groups":
        keys = parts.array("keys", np.int64, (None,))
        shape, size = (len(keys), _GROUP_LABELS), len(examples)
        groups = cls(
            keys,
            parts.array("labels", np.int32, shape, within=(-1, len(examples.labels))),
            parts.array("counts", np.int32, shape, within=(0, 2 * size + 1)),
            parts.array("examples", np.int32, shape, within=(-1, size)),
        )
        agree = np.array_equal(groups.labels < 0, groups.examples < 0)
        parts.require(agree and _ANY_KEY in keys[-1:], "its groups of examples are wrong")
        return groups

    def find(self, keys: Integers) -> Integers:
        found = np.searchsorted(self.keys, keys)
        return np.where(self.keys[found] == keys, found, len(self.keys) - 1)


class ConditionalVoter(Voter):
    """A voter whose neighbours are found by a word's form and its tag in another layer."""

    follows: str
    _translation = _UNTRANSLATED
    """The tags that the other layer last predicted among, and their numbers here."""

    def __init__(self, header: _Header, memory: Memory, examples: Examples, tag: Integers) -> None:
        """`tag` has each example's place among the header's `leader_tags`."""
        super().__init__(header.layer, memory, header.calibration)
        self.follows, self._leader_tags = header.follows, header.leader_tags
        self._store(examples, tag)

    def _store(self, examples: Examples, tag: Integers) -> None:
        self._examples, self._tag, self._label = examples, tag, examples.label
        self._is_live = np.ones(len(examples), np.bool_)
        vars(self).pop("_form", None)

    @classmethod
    def fit(
        cls, layer: Layer, records: Sequence[StoredSentence], leader: Voter, tagging: Tagging
    ) -> Self:
        vocabulary = leader.memory.vocabulary
        examples = examples_of(records, vocabulary)
        tags, tag = _leader_tags((), tagging([record.forms for record in records]), examples)
        # The other layer's probabilities are calibrated, but for the tags that it never thought of.
        calibration = Calibration(elsewhere=leader.calibration.elsewhere)
        header = _Header(layer, leader.layer.name, calibration, tags)
        return cls(header, Memory(records, examples, vocabulary), examples, tag)

    def leave_one_out_accuracy(self) -> float:
        """Give the share of the examples whose label the others would give."""
        right, is_open = np.zeros(len(self._label), np.bool_), np.ones(len(self._label), np.bool_)
        for keys in self._keys(self._form, self._distinct_tags[1][self._tag]):
            group = self._groups.find(keys)
            labels = self._groups.labels[group]
            others = self._groups.counts[group] - (labels == self._label[:, None])
            decides = is_open & (others.max(axis=1) > 0)
            right |= decides & (labels[np.arange(len(group)), others.argmax(axis=1)] == self._label)
            is_open &= ~decides
        return float(right.mean())

    @cached_property
    def _form(self) -> Integers:
        """(examples,): each one's `_form_keys`."""
        return _form_keys_of(self._examples)

    @staticmethod
    def _keys(forms: Integers, tags: Integers) -> tuple[Integers, Integers]:
        """Give the keys of the group of a form and a tag, and of the group of the tag alone."""
        return forms + tags, tags

    @cached_property
    def _distinct_tags(self) -> tuple[dict[str, int], Integers]:
        """Number the other layer's tags from 1. After a rename, two of them may have one name."""
        numbers = {tag: number for number, tag in enumerate(self._leader_tags, 1)}
        return numbers, np.array(list(map(numbers.__getitem__, self._leader_tags)), np.int64)

    @cached_property
    def _groups(self) -> _Groups:
        return self._grouped(np.flatnonzero(self._is_live))

    def _grouped(self, live: Integers) -> _Groups:
        keys = self._keys(self._form[live], self._distinct_tags[1][self._tag[live]])
        return _Groups.of(np.concatenate(keys), np.tile(self._label[live], 2), np.tile(live, 2))

    @cached_property
    def _shares(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Give each label's share of its group, and how far a group of one form is trusted."""
        counts = self._groups.counts.astype(np.float32)
        sizes = counts.sum(axis=1)
        trust = sizes / (sizes + np.float32(_SMOOTHING))
        trust[-1] = 0
        return counts / np.maximum(sizes, 1)[:, None], trust

    def _match(self, batch: Batch, leader: Prediction | None) -> Matches:
        assert leader is not None
        groups, words = self._groups, len(batch.numbers)
        names, numbers = self._translation
        if names is not leader.tags:
            numbers = np.array([*map(self._distinct_tags[0].get, leader.tags, repeat(0)), 0])
            self._translation = leader.tags, numbers
        tags = numbers.take(leader.candidates[:, :_LEADER_TAGS])
        keys = self._keys(batch.column(_form_keys, _form_keys)[:, None], tags)
        (shares, trust), voting = self._shares, np.empty(words, np.int64)
        labels, scores = np.full((words, WIDTH), -1, np.int32), np.zeros((words, WIDTH), np.float32)
        distances = np.empty((words, _GROUP_LABELS), np.float32)
        found, weights = back_off(
            *keys, leader.probabilities, groups.keys, trust, voting, distances
        )
        totals = np.zeros(len(self.memory.labels), np.float32)
        mix(found, weights, groups.labels, shares, totals, labels, scores)
        voters = Voters(
            groups.examples.take(voting, axis=0),
            groups.labels.take(voting, axis=0),
            shares.take(voting, axis=0),
            distances,
            stands_for=groups.counts.take(voting, axis=0),
            corrected=np.zeros(words, np.bool_),
        )
        return Matches(labels, scores, np.zeros(words, np.float32), voters)

    def _forget_tables(self) -> None:
        for name in ("_distinct_tags", "_groups", "_shares"):
            vars(self).pop(name, None)
        self._translation = _UNTRANSLATED

    def _amend_search(self, added: Examples, removed: Integers, tagging: Tagging) -> None:
        self._leader_tags, tag = _leader_tags(self._leader_tags, tagging(added.words), added)
        self._form = np.concatenate([self._form, _form_keys_of(added)])
        self._tag = np.concatenate([self._tag, tag])
        self._label = np.concatenate([self._label, added.label])
        self._is_live = np.concatenate([self._is_live, np.ones(len(added), np.bool_)])
        self._is_live[removed] = False
        self._forget_tables()

    def _restrict_search(self, before: Memory, examples: Examples, kept: Integers) -> None:
        self._store(examples, self._tag[kept])
        self._forget_tables()

    def renamed(self, layer: str, names: Mapping[str, str]) -> Self:
        if layer != self.follows:
            return super().renamed(layer, names)
        new = copy.copy(self)
        new._leader_tags = tuple(map(names.get, self._leader_tags, self._leader_tags))
        new._forget_tables()
        return new

    def save(self) -> Contents:
        header = _Header(self.layer, self.follows, self.calibration, self._leader_tags)
        fitted = np.arange(len(self._examples))
        own = {"header": header, "leader-tag": self._tag[fitted].astype(np.int32)}
        return {**own, **nest("groups", self._grouped(fitted)._asdict()), **self._save_memory()}

    @classmethod
    def load(
        cls, parts: Parts, vocabulary: Vocabulary, lexicon: Lexicon | None, tagging: Tagging
    ) -> Self:
        header = parts.json("header", _Header)
        memory, examples, amendments = load_memory(parts, vocabulary)
        within = 0, min(len(header.leader_tags), 1 << (_TAG_BITS - 1))
        tag = parts.array("leader-tag", np.int32, (len(examples),), within=within)
        voter = cls(header, memory, examples, tag.astype(np.int64))
        if (stored := parts.under("groups")).arrays:
            voter._groups = _Groups.load(stored, examples)
        return voter._restored(parts, amendments, tagging)


def _form_keys(forms: list[str]) -> Integers:
    """Hash forms, ignoring letter case, and leave the lowest bits for a tag."""
    return (hash_values(list(map(str.lower, forms)), 0) >> _TAG_BITS | 1) << _TAG_BITS


def _form_keys_of(examples: Examples) -> Integers:
    forms, codes = encode(examples.forms)
    return _form_keys(forms)[codes]


def _leader_tags(
    known: Sequence[str], tagged: Sequence[Sequence[str]], examples: Examples
) -> tuple[tuple[str, ...], Integers]:
    """Number each example's tag in the other layer, after the `known` ones. Gives all the tags."""
    flat = list(chain.from_iterable(tagged))
    tags = list(map(flat.__getitem__, examples.position.tolist()))
    names = (*known, *sorted(set(tags).difference(known)))
    numbers = {name: number for number, name in enumerate(names)}
    return names, np.array(list(map(numbers.__getitem__, tags)), np.int64)
