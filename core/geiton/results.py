"""What tagging returns: columns of arrays for each layer, and words as rows of those."""

from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from itertools import accumulate, chain, islice, pairwise, repeat
from typing import Any, Self, TypeVar, cast

import numpy as np
from more_itertools import rstrip
from msgspec import Struct, defstruct, structs
from numpy.typing import NDArray

from geiton.document import ENTITIES, LEMMAS, MORPHOLOGY, SYNTAX, UPOS, Sentence
from geiton.kernels import offsets_of
from geiton.labels import NOTHING, UPOS_TAGS, parse
from geiton.settings import Settings
from geiton.trees import ROOT, parse_arc, spelled, topmost

_T = TypeVar("_T")
WIDTH = 8
"""The labels in the running for each word."""
DECIDED_BY = (None, "label", "sequence", "correction", "spelling", "tree", "pattern")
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


class ArcNeighbor(Neighbor, frozen=True, gc=False):
    """A labelled arc, from the word `head` to the word at `index`. Its `tag` is its relation."""

    head: int | None = 0
    """Counted from 1 in `words`; 0 is the root. None where its sentence is not shown."""


class LemmaNeighbor(Struct, frozen=True, gc=False):
    """A labelled form whose lemma, or edit rule, voted for a word's lemma."""

    form: str
    lemma: str
    tag: str | None
    vote: float
    """Its share of the votes that are listed for the lemma."""


class Word(Struct, frozen=True, omit_defaults=True, gc=False):
    """A tagged word. The text from `start` to `end` is its `token` if it has one, else `form`.

    A form lacks any leftover HTML, and any line break inside the word.

    The fields from `tag` to `decided_by` are of the main layer. Every other layer of tags has the
    five fields that `xpos` has, under its own name. Those of a layer that the model lacks, or
    that was not asked for, are None or empty. `geiton.TaggedWord` is the same class.
    """

    form: str
    """The word as it was given."""
    start: int
    end: int
    tag: str
    """The whole label, such as `NOUN|Case=Acc`, `ADP` or `B-LOC`; `_` without the main layer."""
    upos: str | None
    """The universal part of speech; None where no layer gives one."""
    feats: dict[str, str]
    """Its features. Words with one tag share this, so copy it before changing it."""
    confidence: float
    """The estimated chance that `tag` is right."""
    uncertainty: float
    """From 0 to 1; higher means "ask a person sooner"."""
    known: bool
    """Whether some labelled example has this form."""
    token: str | None = None
    alternatives: tuple[Alternative, ...] = ()
    """The runners-up, likeliest first, when asked for."""
    neighbors: tuple[Neighbor, ...] = ()
    """The examples that voted for the tag, nearest first, when asked for."""
    decided_by: str | None = None
    """None for the plain vote; else `label`, `pattern`, `sequence`, `correction` or `spelling`."""
    foreign: bool = False
    """Whether its sentence is unlike the corpus, as one in another script is."""
    lemma: str | None = None
    lemma_confidence: float | None = None
    """The estimated chance that `lemma` is right."""
    lemma_neighbors: tuple[LemmaNeighbor, ...] = ()
    """The forms that voted for the lemma, when `neighbors` are asked for."""
    xpos: str | None = None
    """The language's own part-of-speech tag."""
    xpos_confidence: float | None = None
    xpos_alternatives: tuple[Alternative, ...] = ()
    xpos_neighbors: tuple[Neighbor, ...] = ()
    xpos_decided_by: str | None = None
    entity: str | None = None
    """Its IOB2 tag among the named entities."""
    entity_confidence: float | None = None
    entity_alternatives: tuple[Alternative, ...] = ()
    entity_neighbors: tuple[Neighbor, ...] = ()
    entity_decided_by: str | None = None
    head: int | None = None
    """The word that it depends on, counted from 1 in its sentence; 0 is the root."""
    deprel: str | None = None
    """Its relation to its head."""
    syntax_confidence: float | None = None
    """The estimated chance that `head` and `deprel` are both right."""
    syntax_alternatives: tuple[Alternative, ...] = ()
    """Other arcs, each with a `tag` like `3:obj`."""
    syntax_neighbors: tuple[ArcNeighbor, ...] = ()
    """The labelled arcs that voted for `deprel`."""
    syntax_decided_by: str | None = None
    parts: tuple["Word", ...] = ()
    """The words of a multiword token that came in one piece. Its own tags are the first one's, and
    its arc is that of the one nearest the root. Their heads count tokens too."""


TaggedWord = Word


def field_of(layer: str) -> str:
    """Name the field of a word that holds its label in a layer."""
    return {LEMMAS: "lemma", ENTITIES: "entity"}.get(layer, layer)


def fields_of(layer: str) -> tuple[str, ...]:
    """Name the fields of a word that hold its label in a layer, and lastly its confidence."""
    own = field_of(layer)
    return (*(("head", "deprel") if layer == SYNTAX else (own,)), f"{own}_confidence")


@cache
def word_type(fields: tuple[str, ...]) -> type[Word]:
    """Give the type of a word that has the fields of these further layers."""
    if not fields:
        return Word
    like_xpos = [f for f in structs.fields(Word) if f.name.startswith("xpos")]
    added = [(f.name.replace("xpos", own), f.type, f.default) for own in fields for f in like_xpos]
    made = defstruct(
        "Word",
        [field for field in added if field[0] not in Word.__struct_fields__],
        bases=(Word,),
        module=__name__,
        namespace={"__reduce__": lambda word: (_unpickle, (fields, structs.astuple(word)))},
    )
    return cast(type[Word], made)


@lru_cache(maxsize=64)
def _narrow_type(fields: tuple[str, ...]) -> Any:
    """Give a type that has only these fields of a word, and is encoded without the empty ones."""
    own = [(name, Any, _empty(name)) for name in fields]
    return defstruct("Word", own, omit_defaults=True, gc=False)


def is_list(field: str) -> bool:
    """Tell whether a field of a word holds several items."""
    return field == "parts" or field.rpartition("_")[2] in ("alternatives", "neighbors")


def _empty(field: str) -> tuple[()] | None:
    return () if is_list(field) else None


def _columns_of(words: Sequence[Word], fields: Sequence[str]) -> list[list[Any]]:
    empties = zip(fields, map(_empty, fields), strict=True)
    return [[getattr(word, name, empty) for word in words] for name, empty in empties]


def _unpickle(fields: tuple[str, ...], values: tuple[Any, ...]) -> Word:
    return word_type(fields)(*values)


@dataclass(frozen=True)
class Prediction:
    """The likeliest labels of many words in one layer, with the sentences laid end to end."""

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
    neighbors: list[tuple[Any, ...]] | None = None
    """Each word's neighbours, when asked for."""
    lemmas: list[str] | None = None
    """Each word's lemma, when asked for and the model has any."""

    @classmethod
    def blank(cls, offsets: NDArray[np.int64]) -> Self:
        """Stand in for a layer that a model lacks: every word gets `_`, with no confidence."""
        words = int(offsets[-1])
        candidates, shares = (
            np.full((words, WIDTH), -1, np.int32),
            np.zeros((words, WIDTH), np.float32),
        )
        candidates[:, 0] = 0
        doubt, known = np.ones(words, np.float32), np.zeros(words, np.bool_)
        return cls((NOTHING,), offsets, candidates, shares, doubt, known)

    @classmethod
    def of(cls, tags: Sequence[Sequence[str]]) -> Self:
        """Make one of tags that are given for each sentence, with no confidence."""
        blank = cls.blank(offsets_of(tags))
        names, chosen = np.unique(np.array([*chain(*tags)], object), return_inverse=True)
        blank.candidates[:, 0] = chosen
        return replace(blank, tags=tuple(names))

    @classmethod
    def concatenate(cls, parts: Sequence["Prediction"], offsets: NDArray[np.int64]) -> "Prediction":
        """Join the predictions of consecutive batches."""
        first = parts[0]
        if len(parts) == 1:
            return first if len(offsets) == len(first.offsets) else replace(first, offsets=offsets)
        joined: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts])
            for name in _WORD_ARRAYS
            if getattr(first, name) is not None
        }
        if any(part.tags is not first.tags for part in parts):  # As with lemmas and arcs.
            joined["tags"] = tuple(chain.from_iterable(part.tags for part in parts))
            starts = offsets_of(part.tags for part in parts)[:-1].astype(np.int32)
            shift = np.repeat(starts, [len(part.candidates) for part in parts])[:, None]
            joined["candidates"] += shift * (joined["candidates"] >= 0)
        if first.neighbors is not None:
            joined["neighbors"] = [own for part in parts for own in part.neighbors or ()]
        return replace(first, offsets=offsets, **joined)

    def take(self, words: NDArray[np.int64], offsets: NDArray[np.int64]) -> Self:
        """Keep these words, which make up sentences at these offsets."""
        arrays = ((name, getattr(self, name)) for name in _WORD_ARRAYS)
        kept: dict[str, Any] = {name: own[words] for name, own in arrays if own is not None}
        if self.neighbors is not None:
            kept["neighbors"] = list(map(self.neighbors.__getitem__, words.tolist()))
        return replace(self, offsets=offsets, **kept)

    @cached_property
    def flat(self) -> list[str]:
        """Each word's tag, end to end."""
        chosen = self.candidates[:, 0]
        if len(chosen) == len(self.tags) and np.array_equal(chosen, np.arange(len(chosen))):
            return list(self.tags)  # As with lemmas.
        return _picked(self.tags, chosen.tolist())

    @cached_property
    def confidences(self) -> list[float]:
        """Each word's confidence, end to end."""
        return rounded(self.probabilities[:, 0])

    @cached_property
    def arcs(self) -> tuple[list[int], list[str]]:
        """Each word's head and relation, end to end, where the tags are arcs like `3:nsubj`."""
        if not (chosen := self.candidates[:, 0].tolist()):
            return [], []
        heads, relations = zip(*map(parse_arc, self.tags), strict=True)
        return _picked(heads, chosen), _picked(relations, chosen)

    def chosen(self) -> list[list[str]]:
        """Give each sentence's tags."""
        return [self.flat[start:end] for start, end in pairwise(self.offsets.tolist())]

    def alternatives(self, count: int) -> list[tuple[Alternative, ...]]:
        """Give up to so many runners-up of each word."""
        tags = self.candidates[:, 1 : count + 1].tolist()
        rows = zip(tags, map(rounded, self.probabilities[:, 1 : count + 1]), strict=True)
        return [
            tuple(Alternative(self.tags[n], share) for n, share in zip(*row, strict=True) if n >= 0)
            for row in rows
        ]


_WORD_ARRAYS = (
    *("candidates", "probabilities", "uncertainty", "known"),
    *("vectors", "decided_by", "foreign"),
)


def _picked(values: Sequence[_T], numbers: list[int]) -> list[_T]:
    return [values[number] for number in numbers]  # Twice as fast as mapping `__getitem__`.


def rounded(values: NDArray[np.float32]) -> list[float]:
    """Drop the digits that are only noise, which would double the length of a reply."""
    digits: list[float] = values.astype(np.float64).round(6).tolist()
    return digits


@dataclass(frozen=True)
class Analysis:
    """What a tagger made of some sentences: a prediction for each layer that was asked for."""

    sentences: Sequence[Sentence]
    settings: Settings
    layers: dict[str, Prediction]
    alternatives: int = 0
    """How many runners-up each word shows."""
    of_words: "tuple[Analysis, NDArray[np.int64], Prediction | None] | None" = None
    """If multiword tokens came whole: the analysis of the words, where each token starts, and the
    words' arcs with tokens for heads."""

    @classmethod
    def blank(cls, sentences: Sequence[Sentence]) -> Self:
        """Stand in where there is no tagger yet: every word gets the tag `_`."""
        unknown = Prediction.of([[NOTHING] * len(sentence.forms) for sentence in sentences])
        return cls(sentences, Settings(), {MORPHOLOGY: unknown})

    def as_tokens(self, sentences: Sequence[Sentence], sizes: Iterable[int]) -> "Analysis":
        """Give the analysis of `sentences`, whose tokens are so many of these words each."""
        bounds = np.fromiter(accumulate(sizes, initial=0), np.int64)
        offsets = np.searchsorted(bounds, self.offsets)
        layers = {name: own.take(bounds[:-1], offsets) for name, own in self.layers.items()}
        arcs = None
        if SYNTAX in layers:
            arcs = _with_tokens_for_heads(self.layers[SYNTAX], bounds, offsets)
            layers[SYNTAX] = arcs.take(self._topmost_words(bounds), offsets)
        return Analysis(sentences, self.settings, layers, self.alternatives, (self, bounds, arcs))

    def _topmost_words(self, bounds: NDArray[np.int64]) -> NDArray[np.int64]:
        """Find each token's word nearest the root. The arcs of those words make a tree too."""
        heads, chosen = self.layers[SYNTAX].arcs[0], bounds[:-1].copy()
        for token in np.flatnonzero(np.diff(bounds) > 1).tolist():
            start, end = bounds[token : token + 2].tolist()
            sentence = bisect_right(self.offsets, start) - 1
            first, last = self.offsets[sentence : sentence + 2]
            chosen[token] = first + topmost(heads[first:last], range(start - first, end - first))
        return chosen

    @cached_property
    def offsets(self) -> list[int]:
        return [0, *accumulate(len(sentence.forms) for sentence in self.sentences)]

    @cached_property
    def _shared(self) -> dict[Hashable, Any]:
        return {}

    def once(self, key: Hashable, make: Callable[[], _T]) -> _T:
        """Make something of all the sentences, and keep it for the other documents of the batch."""
        if key not in self._shared:
            self._shared[key] = make()
        return cast(_T, self._shared[key])

    @cached_property
    def leading(self) -> Prediction:
        """The main layer's prediction or, if that was not asked for, the first that was."""
        return self.layers.get(self.settings.task) or next(iter(self.layers.values()))

    @cached_property
    def foreign(self) -> list[bool]:
        """Whether each sentence is unlike the corpus."""
        marks = [] if self.leading.foreign is None else self.leading.foreign.tolist()
        if True not in marks:
            return [False] * len(self.sentences)
        return [first < end and marks[first] for first, end in pairwise(self.offsets)]

    def labels(self, sentence: int) -> dict[str, list[str]]:
        """Give one sentence's predicted labels, by layer."""
        first, end = self.offsets[sentence : sentence + 2]
        return {name: found.flat[first:end] for name, found in self.layers.items()}

    @cached_property
    def words(self) -> list[list[Word]]:
        """Each sentence's words, which are made from the columns when first asked for."""
        rows = self._tokens(*self.of_words) if self.of_words else self._rows()
        return [rows[first:end] for first, end in pairwise(self.offsets)]

    def columns(self, fields: Sequence[str]) -> list[list[Any]]:
        """Give some fields of every word, end to end, if possible without making the words."""
        if self.of_words or "words" in vars(self):  # Those may have had neighbours withheld.
            return _columns_of(list(chain.from_iterable(self.words)), fields)
        found = {"foreign": repeat(False), **self._fields()[1]}
        columns = (found[name] if name in found else repeat(_empty(name)) for name in fields)
        return [list(islice(column, self.offsets[-1])) for column in columns]

    def words_with(self, fields: tuple[str, ...]) -> list[list[Any]]:
        """Give each sentence's words with only some fields, which are fit only for encoding."""
        kind, columns = _narrow_type(fields), dict(zip(fields, self.columns(fields), strict=True))
        if "parts" in columns:
            columns["parts"] = [
                parts and tuple(map(kind, *_columns_of(parts, fields)))
                for parts in columns["parts"]
            ]
        rows = list(map(kind, *columns.values()))
        return [rows[first:end] for first, end in pairwise(self.offsets)]

    @cached_property
    def uncertainties(self) -> list[float]:
        """Each word's uncertainty, end to end."""
        return rounded(self._main.uncertainty)

    @property
    def _main(self) -> Prediction:
        return self.layers.get(self.settings.task) or Prediction.blank(self.leading.offsets)

    @cached_property
    def upos(self) -> list[str | None]:
        """Each word's universal part of speech, end to end, or None where no layer gives one."""
        return list(self._morphology(self._main)["upos"])

    def _tokens(
        self, inner: "Analysis", bounds: NDArray[np.int64], arcs: Prediction | None
    ) -> list[Word]:
        """Give each token its first word's labels, and its words as `parts` if it has several."""
        words = (replace(inner, layers=inner.layers | {SYNTAX: arcs}) if arcs else inner)._rows()
        rows = list(map(words.__getitem__, bounds[:-1].tolist()))
        topmost_words = inner._topmost_words(bounds) if arcs else bounds
        forms = list(chain.from_iterable(sentence.forms for sentence in self.sentences))
        tokens = self._multiword_surfaces()
        for n in np.flatnonzero(bounds[1:] - bounds[:-1] > 1).tolist():
            parts = tuple(words[bounds[n] : bounds[n + 1]])
            arc = {name: getattr(words[topmost_words[n]], name) for name in _ARC_FIELDS}
            rows[n] = structs.replace(rows[n], form=forms[n], token=tokens[n], parts=parts, **arc)
        return rows

    def _rows(self) -> list[Word]:
        kind, columns = self._fields()
        return list(map(kind, *(_default_columns(kind, tuple(columns)) | columns).values()))

    def _fields(self) -> tuple[type[Word], dict[str, Iterable[Any]]]:
        """Give the words' type, and a column for each field that some word has a value in."""
        main = self._main
        columns = self._positions() | self._morphology(main) | self._columns(main, "tag", "")
        columns["uncertainty"] = self.uncertainties
        columns["known"] = self.leading.known.tolist()
        if any(self.foreign) and self.leading.foreign is not None:
            columns["foreign"] = self.leading.foreign.tolist()
        further = []
        for name, found in self.layers.items():
            if name == SYNTAX:
                columns |= self._columns(found, "deprel", "syntax_")
                columns["head"], columns["deprel"] = found.arcs
            elif name != self.settings.task or name not in (MORPHOLOGY, UPOS):
                own = field_of(name)
                columns |= self._columns(found, own, f"{own}_")
                if f"{own}_confidence" not in Word.__struct_fields__:
                    further.append(own)
        return word_type(tuple(further)), columns

    def _columns(self, found: Prediction, value: str, prefix: str) -> dict[str, Iterable[Any]]:
        columns: dict[str, Iterable[Any]] = {value: found.flat}
        columns[f"{prefix}confidence"] = found.confidences
        if self.alternatives and found.candidates.shape[1] > 1:
            columns[f"{prefix}alternatives"] = found.alternatives(self.alternatives)
        if found.neighbors is not None:
            columns[f"{prefix}neighbors"] = found.neighbors
        if found.decided_by is not None and found.decided_by.any():
            columns[f"{prefix}decided_by"] = _picked(DECIDED_BY, found.decided_by.tolist())
        return columns

    def _morphology(self, main: Prediction) -> dict[str, Iterable[Any]]:
        found = self.layers.get(MORPHOLOGY) or self.layers.get(UPOS) or main
        (upos, feats), chosen = _parsed(found.tags), found.candidates[:, 0].tolist()
        return {"upos": _picked(upos, chosen), "feats": _picked(feats, chosen)}

    def _positions(self) -> dict[str, Iterable[Any]]:
        sentences = self.sentences
        return {
            "form": chain.from_iterable(sentence.forms for sentence in sentences),
            "start": [each.start + start for each in sentences for start, _ in each.spans],
            "end": [each.start + end for each in sentences for _, end in each.spans],
            "token": self._multiword_surfaces(),
        }

    def _multiword_surfaces(self) -> list[str | None]:
        tokens: list[str | None] = [None] * self.offsets[-1]
        for first, sentence in zip(self.offsets, self.sentences, strict=False):
            for start, end, words in sentence.multiword_tokens():
                shared = [sentence.text[start:end]] * len(words)
                tokens[first + words.start : first + words.stop] = shared
        return tokens


_ARC_FIELDS = ("head", "deprel", *(n for n in Word.__struct_fields__ if n.startswith(SYNTAX)))


def _with_tokens_for_heads(
    arcs: Prediction, bounds: NDArray[np.int64], offsets: NDArray[np.int64]
) -> Prediction:
    """Renumber the heads, where tokens start at `bounds`, and sentences at the tokens `offsets`."""
    heads, names = zip(*map(parse_arc, arcs.tags), strict=True)
    relations, kinds = np.unique(np.array(names, object), return_inverse=True)
    lengths, old = np.diff(arcs.offsets), np.array(heads)[arcs.candidates]
    words = np.repeat(arcs.offsets[:-1], lengths)[:, None] + old - 1
    tokens = np.searchsorted(bounds, words, "right") - np.repeat(offsets[:-1], lengths)[:, None]
    codes = np.where(old == ROOT, ROOT, tokens) * len(relations) + kinds[arcs.candidates]
    is_given, candidates = arcs.candidates >= 0, arcs.candidates.copy()
    distinct, candidates[is_given] = np.unique(codes[is_given], return_inverse=True)
    pairs = (divmod(code, len(relations)) for code in distinct.tolist())
    tags = tuple(spelled((head, relations[kind])) for head, kind in pairs)
    return replace(arcs, tags=tags, candidates=candidates)


@lru_cache(maxsize=256)
def _default_columns(kind: type[Word], given: tuple[str, ...]) -> dict[str, Iterable[Any]]:
    """Give endless columns of defaults for a word's fields, in order, up to the last one given."""
    fields = rstrip(structs.fields(kind), lambda field: field.name not in given)
    return {field.name: repeat(field.default) for field in fields}


def upos_and_feats(tag: str) -> tuple[str | None, dict[str, str]]:
    """Give a tag's universal part of speech, if it has one, and its features."""
    label = parse(tag)
    return label.head if label.head in UPOS_TAGS else None, dict(label.features)


@lru_cache(maxsize=256)
def _parsed(tags: tuple[str, ...]) -> tuple[tuple[Any, ...], ...]:
    return tuple(zip(*map(upos_and_feats, tags), strict=True))
