"""The labelled sentences behind a tagger: what its examples are, and where each came from."""

import copy
import dataclasses
import sys
import unicodedata
import zlib
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from collections.abc import Set as AbstractSet
from functools import cached_property
from itertools import accumulate, chain, compress, pairwise, repeat
from operator import attrgetter, getitem, not_
from typing import Any, Self, TypeVar

import numpy as np
from msgspec import Struct, structs
from numpy.typing import NDArray

from geiton.document import (
    SYNTAX,
    Labels,
    Sentence,
    normalised_key,
    spelled_out,
)
from geiton.engines.base import NO_HEAD, Examples, Tree
from geiton.entities import continuations
from geiton.errors import InvalidInputError, LimitError
from geiton.features import Column, encode
from geiton.labels import NOTHING, canonical, overlay
from geiton.layers import ArcKind, tags_of_tree
from geiton.limits import MAX_SENTENCE_WORDS, MAX_TAGS, check_size
from geiton.modelfile import Contents, Parts, nest
from geiton.results import ArcNeighbor, Neighbor
from geiton.trees import ROOT, ROOT_RELATION, parse_arc
from geiton.vocabulary import Batch, Vocabulary, Words

ANY_RELATION = "_|*"
"""The partial label of an arc whose head alone is known."""


class StoredSentence(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """As much of a sentence as a model keeps. Amendments are stored with these fields."""

    forms: tuple[str, ...]
    tags: tuple[str | None, ...]
    text: str
    sent_id: str | None
    source: str | None = None
    """The base that it comes from; None for the user's own."""
    tree: Tree | None = None
    """In a layer of arcs, whose `tags` are the relations."""

    @property
    def labelled(self) -> list[int]:
        return list(compress(range(len(self.tags)), self.tags))

    @property
    def labels(self) -> Labels:
        """Its tags, or its arcs."""
        if self.tree is None:
            return self.tags
        pairs = zip(self.tree.heads, self.tags, strict=True)
        return tuple(r and f"{head}:{NOTHING if r == ANY_RELATION else r}" for head, r in pairs)


Keys = AbstractSet[str]
"""Sentences, by their `normalised_key`."""
Item = TypeVar("Item")
_ARCS = ArcKind()
_PLACEHOLDER = ("\ufffd",)
"""An engine needs an example. When none is left, it gets one with these words, and loses it."""


def keys_of(sentences: Iterable[Sentence | StoredSentence]) -> set[str]:
    """Give the normalised keys of sentences' words, and of texts such as `du` for `de le`."""
    keys = set()
    for sentence in sentences:
        keys.add(normalised_key(sentence.forms))
        if sentence.text and sentence.text.replace(" ", "") != "".join(sentence.forms):
            keys.add(normalised_key([sentence.text]))
    return keys


def is_among(sentence: Sentence | StoredSentence, keys: Keys) -> bool:
    return bool(keys) and not keys.isdisjoint(keys_of([sentence]))


def records_of(sentences: Iterable[Sentence | StoredSentence]) -> list[StoredSentence]:
    """Check sentences that came from outside, and give each tag its one spelling."""
    spelled: dict[str | None, str | None] = {None: None}

    def respelled(tags: Labels, *, of_arcs: bool = False) -> Labels:
        if of_arcs and ANY_RELATION in tags:
            known = respelled(tuple(None if tag == ANY_RELATION else tag for tag in tags))
            return tuple(new or old for new, old in zip(known, tags, strict=True))
        for tag in set(tags).difference(spelled):
            spelled[tag] = canonical(tag or "")
        return tuple(map(spelled.__getitem__, tags))

    records = []
    for sentence in sentences:
        check_size(sentence.forms)
        tags, tree = sentence.tags, None
        if len(tags) != len(sentence.forms):
            raise InvalidInputError(
                f"The sentence {sentence.text[:60]!r} has {len(sentence.forms)} words and "
                f"{len(tags)} tags. Give one tag for each word, or None."
            )
        try:
            "".join([*sentence.forms, sentence.text, sentence.sent_id or ""]).encode("utf-16")
        except UnicodeEncodeError:
            raise InvalidInputError(
                f"The sentence {sentence.text[:60]!r} holds half of a surrogate pair, which is "
                "not text. Remove it."
            ) from None
        if isinstance(sentence, StoredSentence):
            tree = sentence.tree
            if tree and not tree.fits(tags):
                raise InvalidInputError(
                    f"The tree of {sentence.text[:60]!r} does not fit its words."
                )
        elif sentence.main == SYNTAX and any(tags):
            tags, heads = _relations_and_heads(sentence)
            tree = Tree(heads, respelled(tags_of_tree(sentence)))
        forms, tags = map(sys.intern, sentence.forms), respelled(tags, of_arcs=bool(tree))
        source = sentence.source if isinstance(sentence, StoredSentence) else None
        records.append(
            StoredSentence(tuple(forms), tags, sentence.text, sentence.sent_id, source, tree)
        )
    return [record for record in records if record.forms]


def _relations_and_heads(sentence: Sentence) -> tuple[Labels, tuple[int, ...]]:
    """Take arcs apart. One that leads nowhere is left out."""
    heads: list[int] = []
    relations: list[str | None] = []
    for word, arc in enumerate(sentence.tags, 1):
        head, relation = parse_arc(_ARCS.check(arc)) if arc else (word, NOTHING)
        if relation == NOTHING:
            relation = ANY_RELATION if head else ROOT_RELATION
        is_sound = head != word and head <= len(sentence.forms)
        heads.append(head if is_sound else NO_HEAD)
        relations.append(relation if is_sound else None)
    return tuple(relations), tuple(heads)


class _Lazy(Sequence[Item]):
    """A list that is made when an item is first read."""

    def __init__(self, size: int, make: Callable[[], list[Item]]) -> None:
        self._size, self._make = size, make

    @cached_property
    def _items(self) -> list[Item]:
        return self._make()

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[Item]:
        return iter(self._items)

    def __getitem__(self, index: Any) -> Any:
        return self._items[index]


def save_records(records: Sequence[StoredSentence], spellings: Words = ()) -> Contents:
    """Give parts of a model file: a column for each field, which is checked without being read.

    `spellings` has the same words in their look-up spelling, which loading otherwise works out.
    """
    lengths = np.array([len(record.forms) for record in records], np.int32)
    forms = encode(chain.from_iterable([*(record.forms for record in records), *spellings]))
    codes, spelled = np.split(forms.codes, [lengths.sum()])
    texts = [text for record in records for text in (record.text, record.sent_id or "")]
    contents = {
        "lengths": lengths,
        **nest("forms", {"values": forms.values, "codes": codes}),
        **nest("tags", _encoded(tag for record in records for tag in record.tags)),
        **nest("sources", _encoded(record.source for record in records)),
        "texts/letters": "".join(texts).encode(),
        "texts/lengths": np.array(list(map(len, texts)), np.int32),
    }
    if spellings:
        contents["forms/spelled"] = spelled
    if trees := [record.tree for record in records if record.tree]:
        contents["trees/heads"] = np.array([h for tree in trees for h in tree.heads], np.int16)
        contents |= nest("trees/tags", _encoded(tag for tree in trees for tag in tree.tags))
    return contents


def _encoded(values: Iterable[str | None]) -> Contents:
    return encode(value or "" for value in values)._asdict()


class _Columns:
    """What `save_records` gave, with the checks of `records_of`."""

    def __init__(self, parts: Parts) -> None:
        def column(name: str, size: int) -> Column:
            values = parts.json(f"{name}/values", list[str])
            codes = parts.array(f"{name}/codes", np.int32, (size,), within=(0, len(values)))
            return Column(values, codes)

        self.lengths = parts.array("lengths", np.int32, (None,), within=(1, MAX_SENTENCE_WORDS + 1))
        self.offsets = np.cumsum(np.append(0, self.lengths))
        sentences, words = len(self.lengths), int(self.offsets[-1])
        self.forms, self.sources = column("forms", words), column("sources", sentences)
        self._letters = parts.array("texts/letters", np.uint8, (None,))
        self._sizes = parts.array("texts/lengths", np.int32, (2 * sentences,), within=(0, 2**31))
        self.has_trees, tags = "trees/heads" in parts, column("tags", words)
        special = ("", ANY_RELATION) if self.has_trees else ("",)
        with parts.checking():
            check_size([max(self.forms.values, key=len, default="")])
            self.tags = tags._replace(
                values=[tag if tag in special else canonical(tag) for tag in tags.values]
            )
        self.is_labelled = np.array(list(map(bool, self.tags.values)), np.bool_).take(tags.codes)
        if self.has_trees:
            within = (NO_HEAD, MAX_SENTENCE_WORDS + 1)
            heads = self._heads = parts.array("trees/heads", np.int16, (words,), within=within)
            self._tree_tags = column("trees/tags", words)
            own = np.arange(1, words + 1) - np.repeat(self.offsets[:-1], self.lengths)
            fits = (heads <= np.repeat(self.lengths, self.lengths)) & (heads != own)
            fits &= (heads != NO_HEAD) | ~self.is_labelled
            parts.require(fits.all(), "a tree does not fit its words")

    def by_sentence(self, items: list[Item]) -> list[tuple[Item, ...]]:
        flat = tuple(items)
        return [flat[start:end] for start, end in pairwise(self.offsets.tolist())]

    def records(self) -> list[StoredSentence]:
        letters = str(self._letters.data, errors="replace")
        ends = accumulate(self._sizes.tolist(), initial=0)
        texts = [letters[start:end] for start, end in pairwise(ends)]
        trees: Iterable[Tree | None] = repeat(None)
        if self.has_trees:
            heads, tags = self._heads.tolist(), _decoded(self._tree_tags)
            trees = map(Tree, self.by_sentence(heads), self.by_sentence(tags))
        forms = np.array(list(map(sys.intern, self.forms.values)), object)[self.forms.codes]
        words = self.by_sentence(forms.tolist()), self.by_sentence(_decoded(self.tags))
        ids = [text or None for text in texts[1::2]]
        return list(map(StoredSentence, *words, texts[::2], ids, _decoded(self.sources), trees))


def _decoded(column: Column) -> list[str | None]:
    values = np.array([value or None for value in column.values], object)
    return list(values.take(column.codes).tolist())


def examples_of(
    records: Sequence[StoredSentence], vocabulary: Vocabulary, labels: Sequence[str] = ()
) -> Examples:
    """Give the records in their look-up spelling, as an engine reads them."""
    spelled = zip(vocabulary.respelled([record.forms for record in records]), records, strict=True)
    examples = Examples.of([Sentence(words, record.tags) for words, record in spelled], labels)
    _check_tags(examples.labels)
    if any(trees := [record.tree for record in records]):
        examples = dataclasses.replace(examples, trees=trees)
    source = tuple(record.source for record in records)
    return dataclasses.replace(examples, source=source) if any(source) else examples


def _check_tags(labels: Sequence[str]) -> None:
    if len(labels) > MAX_TAGS:
        way_out = "Check that the labels come from the right column."
        raise LimitError("The number of tags", len(labels), MAX_TAGS, way_out)


def load_memory(
    parts: Parts, vocabulary: Vocabulary
) -> tuple["Memory", Examples, list[StoredSentence]]:
    """Restore a layer's memory as it was fitted. Also gives its examples and its amendments."""
    columns = _Columns(parts)
    with parts.checking():
        amendments = records_of(parts.json("amendments", list[StoredSentence]))
        if "forms/spelled" in parts:
            segment, examples = _undecoded(columns, parts, vocabulary)
        else:
            records = columns.records()
            examples = examples_of(records, vocabulary)
            segment = _Segment.of(records, examples)
    parts.require(len(examples), "it has no examples")
    has_tree = {bool(record.tree) for record in amendments if any(record.tags)}
    parts.require(has_tree <= {columns.has_trees}, "it mixes tags and trees")
    memory, names = Memory(segment, examples, vocabulary), parts.json("names", dict[str, str])
    return memory.renamed(names) if names else memory, examples, amendments


def _undecoded(
    columns: _Columns, parts: Parts, vocabulary: Vocabulary
) -> tuple["_Segment", Examples]:
    """Give all that tagging needs. Sentences are decoded for a neighbour or a change."""
    size, (tags, tag), forms = len(columns.lengths), columns.tags, columns.forms.values
    records = _Lazy(size, columns.records)
    position = np.flatnonzero(columns.is_labelled)
    labels = tuple(sorted(set(filter(None, compress(tags, np.bincount(tag).tolist())))))
    _check_tags(labels)
    numbers = {label: number for number, label in enumerate(labels)}
    spelled = parts.array("forms/spelled", np.int32, tag.shape, within=(0, len(forms)))

    def sentences() -> list[Sentence]:
        words = columns.by_sentence(np.array(forms, object).take(spelled).tolist())
        return [Sentence(own, record.tags) for own, record in zip(words, records, strict=True)]

    examples = Examples(
        _Lazy(size, sentences),
        labels,
        position,
        np.array(list(map(numbers.get, tags, repeat(-1))), np.int32).take(tag.take(position)),
        columns.lengths.tolist(),
        source=tuple(_decoded(columns.sources)) if any(columns.sources.values) else (),
        trees=_Lazy(size * columns.has_trees, lambda: [r.tree for r in records if r.tree]),
    )
    segment, starts = _Segment(0), np.searchsorted(position, columns.offsets)
    parts.require(np.diff(starts).all(), "a sentence has no label")
    segment.records, segment.starts = records, starts.tolist()
    segment.hints = set(parts.array("hints", np.uint32, (None,)).tolist())
    counts = np.bincount(spelled.take(position)).tolist()
    segment.forms = Counter(dict(compress(zip(forms, counts, strict=False), counts)))
    if "continuations" in parts:
        segment.goes_on = parts.array("continuations", np.float32, position.shape, within=(0, 1.1))
    return segment, examples


class _Segment:
    """Records in order of arrival, with the number of each one's first example."""

    def __init__(self, first_example: int) -> None:
        self.records: Sequence[StoredSentence] = []
        self.starts = [first_example]
        self.forms: Counter[str] = Counter()
        self._arrays = np.zeros(0, np.int64), np.zeros(0, np.int32)
        self.hints: set[int] = set()
        self.goes_on = np.zeros(0, np.float32)

    @classmethod
    def of(cls, records: Sequence[StoredSentence], examples: Examples) -> Self:
        segment = cls(0)
        segment.add(records, examples)
        return segment

    @cached_property
    def places(self) -> dict[str, tuple[int, ...]]:
        """The user's records by their words. A base's neither decide a word nor are amended."""
        places: dict[str, tuple[int, ...]] = {}
        for place, record in enumerate(self.records):
            if record.source is None:
                key = spelled_out(record.forms)
                places[key] = (*places.get(key, ()), place)
        return places

    def add(self, records: Sequence[StoredSentence], examples: Examples) -> None:
        self.forms.update(examples.forms)
        places, held = self.places, list(self.records)
        for record in records:
            if labelled := len(record.tags) - record.tags.count(None):
                if record.source is None:
                    key = spelled_out(record.forms)
                    places[key] = (*places.get(key, ()), len(held))
                    self.hints.add(_hint(record.forms))
                held.append(record)
                self.starts.append(self.starts[-1] + labelled)
        self.records = held

    @cached_property
    def keys(self) -> Keys:
        return keys_of(record for record in self.records if record.forms != _PLACEHOLDER)

    def find(self, examples: NDArray[np.int64]) -> tuple[list[Any], list[Any]]:
        """Give each example's record, and its word's index there."""
        if len(self._arrays[0]) < len(self.starts):
            labelled = chain.from_iterable(record.labelled for record in self.records)
            self._arrays = np.array(self.starts), np.fromiter(labelled, np.int32)
        starts, indices = self._arrays
        places = np.searchsorted(starts, examples, side="right") - 1
        records = list(map(self.records.__getitem__, places.tolist()))
        return records, indices[examples - starts[0]].tolist()

    def continuations(self) -> NDArray[np.float32]:
        if len(self.goes_on) < self.starts[-1] - self.starts[0]:
            own = chain.from_iterable(continuations(record.tags) for record in self.records)
            self.goes_on = np.fromiter(own, np.float32)
        return self.goes_on

    def copy(self) -> "_Segment":
        other = _Segment(0)
        other.records, other.starts = self.records, self.starts.copy()
        other.places, other.forms = self.places.copy(), self.forms.copy()
        other.hints = self.hints.copy()
        return other


class Memory:
    """The fitted examples, which amended memories share, and the amendments since."""

    def __init__(
        self,
        records: Sequence[StoredSentence] | _Segment,
        examples: Examples,
        vocabulary: Vocabulary,
    ) -> None:
        self.vocabulary = vocabulary
        self.labels = self._taught_labels = examples.labels
        """By number. After a rename two may be alike, and the engine keeps the names it learned."""
        self._fitted_label, self._added_label = examples.label, examples.label[:0]
        self.counts = np.bincount(examples.label, minlength=len(self.labels))
        """(labels,): the examples that each has now."""
        self.base_examples = len(examples) - int(examples.own.sum())
        self.amendments: dict[str, tuple[StoredSentence, ...]] = {}
        self._fitted = records if isinstance(records, _Segment) else _Segment.of(records, examples)
        self._added = _Segment(len(examples))
        self._taught = self._fitted.records
        self.has_trees = bool(examples.trees)

    @property
    def fitted(self) -> Sequence[StoredSentence]:
        return self._fitted.records

    @property
    def fitted_keys(self) -> Keys:
        return self._fitted.keys

    @property
    def amended(self) -> list[StoredSentence]:
        return [record for key in sorted(self.amendments) for record in self.amendments[key]]

    def keys(self) -> Keys:
        """Give the normalised keys of all its sentences, the bases' included."""
        return self.fitted_keys | keys_of(record for record in self.amended if record.labelled)

    def holds(self, forms: Sequence[str]) -> bool:
        """Tell whether this very sentence is one of the user's here."""
        return any(self._places(spelled_out(forms)))

    def save(self) -> Contents:
        """Give the sentences as the engine learned them, and the changes to replay on them."""
        spellings = self.vocabulary.respelled([record.forms for record in self._taught])
        contents = {**save_records(self._taught, spellings), "names": self._names()}
        contents["hints"] = np.array(sorted(self._fitted.hints), np.uint32)
        if any(label.startswith("I-") for label in self.labels):
            contents["continuations"] = self._fitted.continuations()
        return contents | {"amendments": self.amended}

    def _names(self) -> dict[str, str]:
        fitted = int(self._fitted_label.max(initial=-1)) + 1
        pairs = zip(self._taught_labels[:fitted], self.labels, strict=False)
        return {old: new for old, new in pairs if old != new}

    def is_removed(self, record: StoredSentence) -> bool:
        """Tell whether an amendment has taken all the labels of a sentence away."""
        group = None if record.source else self.amendments.get(spelled_out(record.forms))
        return bool(group and not group[0].labelled and record.forms != _PLACEHOLDER)

    @property
    def has_removals(self) -> bool:
        """Whether it still has a fitted sentence that `is_removed`."""
        return any(self.is_removed(g[0]) for g in self.amendments.values() if not any(g[0].tags))

    def without(
        self, is_out: Callable[[StoredSentence], bool]
    ) -> tuple[Self, Examples, NDArray[np.int64], list[StoredSentence]]:
        """Give the memory as it was fitted, had it never had some sentences.

        With it come its examples, their numbers here, and the amendments to replay on it.
        """
        stays = [not is_out(record) for record in self._taught]
        records = list(compress(self._taught, stays))
        kept = np.flatnonzero(np.repeat(stays, np.diff(self._fitted.starts)))
        amendments = [record for record in self.amended if not is_out(record)]
        if not records:
            label = self._taught_labels[self._fitted_label[0]]
            tree = Tree((ROOT,), (None,)) if self.has_trees else None
            records = [StoredSentence(_PLACEHOLDER, (label,), "", None, tree=tree)]
            kept = np.arange(1)
            amendments.append(StoredSentence(_PLACEHOLDER, (None,), "", None))
        examples = examples_of(records, self.vocabulary)
        memory = type(self)(records, examples, self.vocabulary)
        return (
            memory.renamed(names) if (names := self._names()) else memory,
            examples,
            kept,
            amendments,
        )

    @property
    def is_renamed(self) -> bool:
        """Whether the engine knows some label by another name than the records give it."""
        return self.labels != self._taught_labels

    def renamed(self, names: Mapping[str, str]) -> Self:
        """Give some labels other names. Two may get the same one."""
        checked: dict[str | None, str] = {canonical(a): canonical(b) for a, b in names.items()}

        def rename(record: StoredSentence) -> StoredSentence:
            return structs.replace(record, tags=tuple(map(checked.get, record.tags, record.tags)))

        new = copy.copy(self)
        new.labels = tuple(map(checked.get, self.labels, self.labels))
        new.amendments = {key: tuple(map(rename, group)) for key, group in self.amendments.items()}
        new._fitted, new._added = copy.copy(self._fitted), copy.copy(self._added)
        for segment in (new._fitted, new._added):
            segment.records = list(map(rename, segment.records))
        return new

    def changes(self, records: Sequence[StoredSentence]) -> list[StoredSentence]:
        """Leave out the sentences that the memory already has with just these labels."""
        differing = []
        for key, group in _by_words(records).items():
            held = [segment.records[place].labels for segment, place in self._places(key)]
            if held != [record.labels for record in group if record.labelled]:
                differing += group
        return differing

    def forms(self) -> Counter[str]:
        """Count the examples of every form."""
        return self._fitted.forms + self._added.forms if self._added.forms else self._fitted.forms

    def records(self) -> Sequence[StoredSentence]:
        """Give the labelled sentences as they stand now: the user's, and then the bases'."""
        if not self.amendments:
            return self.fitted
        kept = (
            r for r in self.fitted if not r.source and spelled_out(r.forms) not in self.amendments
        )
        amended = (record for record in self.amended if record.labelled)
        return [*kept, *amended, *(record for record in self.fitted if record.source)]

    def amend(self, records: Sequence[StoredSentence]) -> tuple[Self, Examples, NDArray[np.int64]]:
        """Give the new memory, the examples that it gained, and the numbers of those it lost."""
        by_key = _by_words(records)
        lost = [(segment, place) for key in by_key for segment, place in self._places(key)]
        removed = np.array(
            [n for segment, at in lost for n in range(segment.starts[at], segment.starts[at + 1])],
            np.int64,
        )
        labelled = [record for record in records if record.labelled]
        new = copy.copy(self)
        new.labels, added = self._teach(labelled)
        new._taught_labels, size = added.labels, len(added.labels)
        new._added_label = np.concatenate([self._added_label, added.label])
        label = np.concatenate([self._fitted_label, self._added_label])[removed]
        new.counts = np.bincount(added.label, minlength=size) - np.bincount(label, minlength=size)
        new.counts[: len(self.counts)] += self.counts
        new.amendments = dict(self.amendments)
        for key, group in by_key.items():
            new.amendments[key] = tuple(r for r in group if r.labelled) or (group[0],)
            if key not in self._fitted.places and not new.amendments[key][0].labelled:
                del new.amendments[key]
        new._added = self._added.copy()
        new._added.places.update(dict.fromkeys(by_key, ()))
        new._added.add(labelled, added)
        new._added.forms.subtract(
            examples_of([s.records[at] for s, at in lost], self.vocabulary).forms
        )
        return new, added, removed

    def _teach(self, records: Sequence[StoredSentence]) -> tuple[tuple[str, ...], Examples]:
        """Give the labels with these records' new ones, and the examples in the engine's names."""
        fresh = sorted(
            {t for r in records for t in r.tags if t is not None}.difference(self.labels)
        )
        labels, taught = (*self.labels, *fresh), list(self._taught_labels)
        for name in fresh:
            while name in taught:  # It has been renamed away, and is now in use again.
                name = f"~{name}"
            taught.append(name)
        names: dict[str | None, str] = dict(zip(labels[::-1], taught[::-1], strict=True))
        records = [structs.replace(r, tags=tuple(map(names.get, r.tags))) for r in records]
        return labels, examples_of(records, self.vocabulary, taught)

    def seen(self, batch: Batch) -> NDArray[np.float32]:
        """Count the examples of each word's form."""
        return batch.column(self, self._count)

    def continuations(self, examples: NDArray[np.int32]) -> NDArray[np.float32]:
        """Tell whether these examples' entities go on, as `entities.continuations` does."""
        fitted = self._fitted.continuations()
        found = fitted.take(examples, mode="clip")
        if self._added.records:
            is_added = examples >= len(fitted)
            found[is_added] = self._added.continuations()[examples[is_added] - len(fitted)]
        return found

    def unknown(self, forms: list[str]) -> list[str]:
        """Keep the forms that no example has in this very spelling."""
        return list(compress(forms, map(not_, self._count(forms).tolist())))

    def _count(self, forms: list[str]) -> NDArray[np.float32]:
        counts = np.fromiter(map(self._fitted.forms.get, forms, repeat(0)), np.float32, len(forms))
        if self._added.forms:
            counts += np.fromiter(map(self._added.forms.get, forms, repeat(0)), np.float32)
        return counts

    def labels_of(self, forms: Sequence[str]) -> dict[int, str]:
        """Give the labels that this very sentence has, by word. Of two, the later decides."""
        labels: dict[int, str] = {}
        if (hint := _hint(forms)) not in self._fitted.hints and hint not in self._added.hints:
            return labels
        for segment, place in self._places(spelled_out(forms)):
            for index, tag in enumerate(segment.records[place].labels[: len(forms)]):
                if tag is not None:
                    merged = overlay(labels.get(index), tag)
                    labels[index] = merged if merged == tag or self._has(merged) else tag
        return labels

    def own_examples(self, forms: Sequence[str]) -> dict[int, int]:
        """Give the latest example that each word of this very sentence is."""
        return {
            index: segment.starts[place] + rank
            for segment, place in self._places(spelled_out(forms))
            for rank, index in enumerate(segment.records[place].labelled)
        }

    def neighbor(self, example: int, distance: float) -> Neighbor:
        segment = self._added if example >= self._added.starts[0] else self._fitted
        place = bisect_right(segment.starts, example) - 1
        record, index = segment.records[place], example - segment.starts[place]
        if segment.starts[place + 1] - segment.starts[place] < len(record.forms):
            index = record.labelled[index]
        form, tag, source = record.forms[index], record.tags[index] or "", record.source
        common = form, tag, distance, record.forms, index, record.text, record.sent_id
        if record.tree:
            return ArcNeighbor(*common, source=source, head=record.tree.heads[index])
        return Neighbor(*common, source=source)

    def describe(self, examples: NDArray[np.int32]) -> list[list[Any]]:
        """Give many examples' forms, sentences, indices, texts, ids, sources and any heads."""
        wanted = np.zeros(self._added.starts[-1], np.bool_)
        wanted[examples] = True
        distinct = np.flatnonzero(wanted)
        rank = np.empty(len(wanted), np.int64)
        rank[distinct] = np.arange(len(distinct))
        rank, later = rank[examples], distinct >= self._added.starts[0]
        found = self._fitted.find(distinct[~later]), self._added.find(distinct[later])
        records, indices = (one + other for one, other in zip(*found, strict=True))
        words, texts, ids, sources = (
            list(map(attrgetter(name), records)) for name in ("forms", "text", "sent_id", "source")
        )
        columns = [map(getitem, words, indices), words, indices, texts, ids, sources]
        if self.has_trees:
            columns.append(map(getitem, map(attrgetter("tree.heads"), records), indices))
        return [np.fromiter(c, object, len(records)).take(rank).tolist() for c in columns]

    def _has(self, label: str) -> bool:
        return label in compress(self.labels, self.counts.tolist())

    def _places(self, key: str) -> Iterable[tuple[_Segment, int]]:
        segment = self._added if key in self._added.places else self._fitted
        return zip(repeat(segment), segment.places[key]) if key in segment.places else ()


def _hint(forms: Sequence[str]) -> int:
    """Hash a few of a sentence's words. That rules most sentences out, with none decoded."""
    sample = unicodedata.normalize("NFC", "\t".join(forms[:: len(forms) // 6 + 1]))
    return zlib.crc32(sample.encode("utf-16-le", "surrogatepass"), len(forms))


def _by_words(records: Iterable[StoredSentence]) -> dict[str, list[StoredSentence]]:
    groups: dict[str, list[StoredSentence]] = {}
    for record in records:
        groups.setdefault(spelled_out(record.forms), []).append(record)
    return groups
