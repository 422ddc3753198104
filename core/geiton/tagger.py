"""The tagger: an engine's neighbours, turned into tags, confidence and evidence."""

import dataclasses
import os
import sys
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache, partial
from itertools import accumulate, chain, compress, islice, pairwise, repeat
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from msgspec import Meta, Struct, structs
from numpy.typing import NDArray

from geiton import bases, modelfile, training
from geiton.bases import Fitted, Source
from geiton.document import Sentence
from geiton.engines.base import Engine, Words, batches, engine_class
from geiton.errors import GeitonError, InvalidInputError, LimitError, NotFoundError
from geiton.lemmas import Lemmatizer
from geiton.limits import MAX_UNPACKED_MODEL_BYTES, check_sentence
from geiton.memory import Memory, Respeller, StoredSentence, records_of
from geiton.progress import Progress, silent
from geiton.results import DECIDED_BY, Alternative, Prediction, TaggedWord
from geiton.settings import Settings
from geiton.text.lexicon import Lexicon
from geiton.text.tokenizer import Tokenizer
from geiton.voting import Calibration, Voter

if TYPE_CHECKING:
    from geiton.documents import TaggedDocument


# From lists of forms to tagged words, with their lemmas and evidence.


Sentences = Iterable[Iterable[str] | Sentence]
"""What a caller may give as sentences that are already split into words."""


def word_lists(sentences: Sentences) -> list[Sequence[str]]:
    listed = []
    for sentence in [sentences] if isinstance(sentences, str) else sentences:
        if isinstance(sentence, str):
            raise InvalidInputError(
                f"Give each sentence as a list of words, like [['Η', 'γάτα']], not as the string "
                f"{sentence[:40]!r}. `tagger.annotate(text)` tags raw text."
            )
        given = sentence.forms if isinstance(sentence, Sentence) else sentence
        listed.append(given if isinstance(given, list | tuple) else list(given))
        check_sentence(listed[-1])
    return list(listed)


def _chosen_tags(voter: Voter, sentences: Words) -> list[list[str]]:
    return voter.predict(sentences).chosen() if sentences else []


def _tag_words(
    voter: Voter, lemmatizer: Lemmatizer, sentences: Words, *, alternatives: int, neighbors: int
) -> list[list[TaggedWord]]:
    found, tagset = voter.predict(sentences, neighbors=neighbors), voter.tagset
    forms, chosen = chain.from_iterable(sentences), found.candidates[:, 0].tolist()
    names = list(map(tagset.tags.__getitem__, chosen))
    of_lemmas: Iterable[Iterable[object]] = repeat(None), repeat(None), repeat(())
    if lemmatizer and chosen:
        of_lemmas = zip(*lemmatizer.lemmatize(sentences, names, neighbors), strict=True)
    rules, foreign = found.decided_by, found.foreign
    columns = (
        forms,
        names,
        map(tagset.upos.__getitem__, chosen),
        map(tagset.feats.__getitem__, chosen),
        _rounded(found.probabilities[:, 0]),
        _rounded(found.uncertainty),
        found.known.tolist(),
        _alternatives(found, alternatives) if alternatives else repeat(()),
        found.neighbors or repeat(()),
        *of_lemmas,
        repeat(None) if rules is None else map(DECIDED_BY.__getitem__, rules.tolist()),
        repeat(False) if foreign is None else foreign.tolist(),
    )
    words = list(map(TaggedWord, *columns))
    return [words[first:end] for first, end in pairwise(found.offsets.tolist())]


def with_multiword_tokens(
    tag: Callable[[Words], list[list[TaggedWord]]],
    words_of: Callable[[str], tuple[str, ...]],
    memory: Memory,
    sentences: Words,
) -> list[list[TaggedWord]]:
    """Tag sentences in which another tokenizer may have left a token such as στο in one piece.

    Such a token is tagged as its words are, and takes the tag of the first.
    """
    distinct = list(dict.fromkeys(chain.from_iterable(sentences)))
    unknown = compress(distinct, (memory.seen(memory.respeller.words([distinct])) == 0).tolist())
    cuts = {form: parts for form in unknown if len(parts := words_of(form)) > 1}
    pieces = {
        number: [cuts.get(form, (form,)) for form in forms]
        for number, forms in enumerate(sentences if cuts else ())
        if not cuts.keys().isdisjoint(forms)
    }
    split = list(sentences)
    for number, sentence in pieces.items():
        split[number] = list(chain.from_iterable(sentence))
    tagged = tag(split)
    for number, sentence in pieces.items():
        words = tagged[number]
        bounds = pairwise(accumulate(map(len, sentence), initial=0))
        tagged[number] = [
            words[first]
            if end == first + 1
            else structs.replace(words[first], form=form, parts=tuple(words[first:end]))
            for form, (first, end) in zip(sentences[number], bounds, strict=True)
        ]
    return tagged


def _rounded(values: NDArray[np.float32]) -> list[float]:
    """Drop the digits that are only noise, which would double the length of a reply."""
    rounded: list[float] = values.astype(np.float64).round(6).tolist()
    return rounded


def _alternatives(found: Prediction, count: int) -> Sequence[tuple[Alternative, ...]]:
    tags = found.candidates[:, 1 : count + 1].tolist()
    shares = map(_rounded, found.probabilities[:, 1 : count + 1])
    return [
        tuple(
            Alternative(found.tags[tag], share) for tag, share in zip(*row, strict=True) if tag >= 0
        )
        for row in zip(tags, shares, strict=True)
    ]


MAX_NEIGHBORS = 1_000


class _Summary(Struct, frozen=True, forbid_unknown_fields=True):
    settings: Settings
    calibration: Calibration
    held_out_accuracy: Annotated[float, Meta(ge=0, le=1)] | None
    held_out_f1: Annotated[float, Meta(ge=0, le=1)] | None = None
    sources: tuple[Source, ...] = ()


class Tagger:
    """A fitted tagger. It never changes, and threads may share it.

    Get one from `Tagger.fit`, `geiton.load` or `Tagger.from_bytes`.
    """

    def __init__(
        self,
        summary: _Summary,
        tokenizer: Tokenizer,
        voter: Voter,
        lexicon: Lexicon | None,
        lemmatizer: Lemmatizer,
    ) -> None:
        self._summary = summary
        self._voter = voter
        self._lemmatizer = lemmatizer
        self.tokenizer = tokenizer
        self.lexicon = lexicon
        """The forms of the word lists and raw text that it has learned from."""

    @property
    def settings(self) -> Settings:
        return self._summary.settings

    @property
    def tags(self) -> tuple[str, ...]:
        """The whole tags that it can give."""
        return self._voter.tagset.tags

    @property
    def examples(self) -> int:
        """The number of the user's labelled words in memory. A base's do not count."""
        return int(self._voter.memory.counts.sum()) - self.base_examples

    @property
    def base_examples(self) -> int:
        return self._voter.memory.base_examples

    @property
    def sources(self) -> tuple[Source, ...]:
        """What it was made from, with the licences that were given."""
        return self._summary.sources

    @property
    def fitted(self) -> Fitted:
        """What another fit takes from it, when it is a base or a start."""
        summary, voter = self._summary, self._voter
        scores = summary.held_out_accuracy, summary.held_out_f1
        return Fitted(
            voter.engine, voter.memory, summary.calibration, *scores, self.lexicon, self.sources
        )

    @property
    def held_out_f1(self) -> float | None:
        """For entities, the span F1 on the sentences that `held_out_accuracy` is of."""
        return self._summary.held_out_f1

    @property
    def held_out_accuracy(self) -> float | None:
        """The accuracy on `dev`, or on the sentences that the fit held out, if there were any."""
        return self._summary.held_out_accuracy

    @property
    def has_lemmas(self) -> bool:
        """Whether it has learned any lemma."""
        return bool(self._lemmatizer)

    @property
    def nbytes(self) -> int:
        """An estimate of its memory, with its caches as they are now."""
        return estimate_bytes(self)

    @property
    def engine(self) -> Engine:
        return self._voter.engine

    def __repr__(self) -> str:
        return (
            f"<Tagger: {self.settings.engine}, {self.examples:,} examples, {len(self.tags)} tags>"
        )

    @classmethod
    def fit(
        cls,
        sentences: Sequence[Sentence],
        settings: Settings = Settings(),  # noqa: B008 (it is frozen)
        *,
        dev: Sequence[Sentence] = (),
        progress: Progress = silent,
        quick: bool = False,
        teacher: training.Teacher | None = None,
        base: Sequence[bases.BaseLike] = (),
        lexicon: Lexicon | Iterable[str] | None = None,
        start: "Tagger | None" = None,
        sources: Sequence[Source] = (),
    ) -> Self:
        """Learn from sentences that are wholly, partly or not at all labelled.

        `dev` calibrates the confidence, and is never learned from. Without it a tenth of the
        sentences serve first, and are learned from afterwards. A `quick` fit is several times
        cheaper, and holds nothing out. A `teacher`'s guesses on the unlabelled words train the
        encoder, but never enter the memory.

        Unlabelled sentences are raw text, and `lexicon` is a list of the language's forms: both
        help with words that have no label. Each `base` is a tagger, a list of sentences or a
        `Base`; it is learned from, but the conventions of `sentences` win. With a base, no label
        is needed. The encoder goes on from that of `start`, whose sentences are not used.
        `sources` are recorded in the model, beside those of the bases.
        """
        sentences, named = list(sentences), bases.named(base)
        tokenizer = _learn_tokenizer(sentences, named, settings)
        fitted = training.fit(
            sentences,
            settings,
            dev=dev,
            progress=progress,
            quick=quick,
            teacher=teacher.for_corpus() if isinstance(teacher, Tagger) else teacher,
            base=named,
            lexicon=lexicon,
            start=start,
            sources=sources,
            words_of=tokenizer.words_of,
        )
        scores = fitted.held_out_accuracy, fitted.held_out_f1
        summary = _Summary(fitted.settings, fitted.calibration, *scores, fitted.sources)
        voter = Voter(fitted.engine, fitted.memory, fitted.calibration)
        inherited = [_lemmas_of(base) for base in named]
        lemmatizer = Lemmatizer.fit(
            sentences, inherited, partial(_chosen_tags, voter), settings.language, fitted.lexicon
        )
        progress(1, "done")
        return cls(summary, tokenizer, voter, fitted.lexicon, lemmatizer)

    def for_corpus(self) -> Self:
        """Give this tagger, free to cache what it makes of sentences that will come again."""
        return self._with(self._voter.for_corpus(), self._lemmatizer)

    def _with(self, voter: Voter, lemmatizer: Lemmatizer) -> Self:
        return type(self)(self._summary, self.tokenizer, voter, self.lexicon, lemmatizer)

    def has_learned(self, forms: Sequence[str]) -> bool:
        """Tell whether this very sentence has a label in memory."""
        return bool(self._voter.memory.labels_of(forms))

    def predict(
        self, sentences: Sentences, *, vectors: bool = False, lemmas: bool = False
    ) -> Prediction:
        """Give every word's likeliest tags as arrays: the quick way through much text."""
        listed = word_lists(sentences)
        found = self._voter.predict(listed, vectors=vectors)
        if not (lemmas and self.has_lemmas):
            return found
        tags = map(found.tags.__getitem__, found.candidates[:, 0].tolist())
        answers = self._lemmatizer.lemmatize(listed, tags)
        return dataclasses.replace(found, lemmas=[answer[0] for answer in answers])

    def tag(
        self, sentences: Sentences, *, alternatives: int = 0, neighbors: int = 0
    ) -> list[list[TaggedWord]]:
        """Tag sentences that are already split into words: lists of forms, or `Sentence`s.

        Each word gets up to so many `alternatives` (there are seven at most), and so many of the
        `neighbors` that voted for its tag and for its lemma.
        """
        listed = word_lists(sentences)
        if min(alternatives, neighbors) < 0:
            raise InvalidInputError("`alternatives` and `neighbors` cannot be negative.")
        if neighbors > MAX_NEIGHBORS:
            raise LimitError("The number of neighbours", neighbors, MAX_NEIGHBORS, "Ask for fewer.")
        tag = partial(
            _tag_words,
            self._voter,
            self._lemmatizer,
            alternatives=alternatives,
            neighbors=neighbors,
        )
        # An entity's tag belongs to the whole token, and its parts could disagree.
        if self.settings.task != "entities":
            tag = partial(with_multiword_tokens, tag, self.tokenizer.words_of, self._voter.memory)
        return list(chain.from_iterable(map(tag, batches(listed))))

    def lemmatize(
        self, sentences: Sentences, tags: Iterable[Iterable[str]] | None = None
    ) -> tuple[list[str], list[float]]:
        """Give the lemmas of all the words, end to end, and their confidences.

        The lemmas suit the given `tags`, or else the tagger's own.
        """
        if not self.has_lemmas:
            raise InvalidInputError("This model has no lemmas. Train it on a corpus that has some.")
        listed = word_lists(sentences)
        given = _chosen_tags(self._voter, listed) if tags is None else list(map(list, tags))
        if list(map(len, given)) != list(map(len, listed)):
            raise InvalidInputError("Give one tag for every word of every sentence.")
        answers = self._lemmatizer.lemmatize(listed, chain.from_iterable(given))
        return [answer[0] for answer in answers], [answer[1] for answer in answers]

    def annotate(self, text: str, *, alternatives: int = 0, neighbors: int = 0) -> "TaggedDocument":
        """Cut raw text into sentences and words, and tag them."""
        return next(self.pipe([text], alternatives=alternatives, neighbors=neighbors))

    def pipe(
        self, texts: Iterable[str | Mapping[str, Any]], *, alternatives: int = 0, neighbors: int = 0
    ) -> Iterator["TaggedDocument"]:
        """Annotate texts lazily and in order. A mapping gives a `text`, an `id` and metadata."""
        from geiton import documents  # With it come the writers, which tagging does not need.

        tag = partial(self.tag, alternatives=alternatives, neighbors=neighbors)
        return documents.pipe(texts, self.tokenizer.split, tag, self.settings)

    def amend(self, sentences: Sequence[Sentence]) -> Self:
        """Give a tagger whose memory has these sentences' labels in place of any that they had.

        Nothing is refitted, so it takes milliseconds. An unlabelled sentence removes its examples.
        """
        sentences, voter = list(sentences), self._voter
        if changes := voter.memory.changes(records_of(sentences)):
            voter = voter.amend(changes)
        lemmatizer = self._lemmatizer.amend(sentences, partial(_chosen_tags, voter))
        return (
            self._with(voter, lemmatizer) if changes or lemmatizer is not self._lemmatizer else self
        )

    def renamed(self, names: Mapping[str, str]) -> Self:
        """Give a tagger with the same neighbours and votes, whose labels go by other names.

        `names` maps old labels, whole or partial, to new ones. Two may get the same name.
        """
        return self._with(self._voter.renamed(names), self._lemmatizer.renamed(names))

    def __reduce__(self) -> tuple[object, ...]:
        return _unpickle, (self._pickled,)

    @cached_property
    def _pickled(self) -> bytes:
        return self.to_bytes()  # Kept, since a process pool sends the tagger with every task.

    def to_bytes(self) -> bytes:
        """Give the contents of the model file."""
        return modelfile.pack(
            {
                "summary": self._summary,
                "tokenizer": self.tokenizer.to_bytes(),
                **self._voter.memory.save(),
                **modelfile.nest("engine", self.engine.save()),
                **modelfile.nest("lemmas", self._lemmatizer.save()),
                **modelfile.nest("lexicon", self.lexicon.save() if self.lexicon else {}),
            }
        )

    @classmethod
    def from_bytes(cls, data: bytes, name: str = "the model file") -> Self:
        """Restore a tagger. The data need not be trusted: all of it is checked, and none is run."""
        parts = modelfile.unpack(data, name)
        summary = parts.json("summary", _Summary)
        if parts.format == 1:
            summary = structs.replace(summary, calibration=summary.calibration.of_format_1())
        stored = [parts.json(part, list[StoredSentence]) for part in ("sentences", "amendments")]
        respeller, tokenizer_data = Respeller(summary.settings.language), parts.bytes("tokenizer")
        try:
            tokenizer = Tokenizer.from_bytes(tokenizer_data)
            records, amendments = map(records_of, stored)
            examples = respeller.examples(records)
        except GeitonError as error:
            raise modelfile.DamagedModelError(name, str(error).rstrip(".")) from error
        parts.require(len(examples), "it has no examples")
        lexicon = Lexicon.load(parts.under("lexicon")) if "lexicon/header" in parts else None
        examples, settings = dataclasses.replace(examples, lexicon=lexicon), summary.settings
        engine = engine_class(settings.engine).load(parts.under("engine"), examples, settings)
        memory = Memory(records, examples, respeller)
        if "names" in parts:
            memory = memory.renamed(parts.json("names", dict[str, str]))
        voter = Voter(engine, memory, summary.calibration)
        lemmatizer = Lemmatizer.load(parts.under("lemmas"), settings.language, lexicon)
        voter = voter.amend(amendments) if amendments else voter
        return cls(summary, tokenizer, voter, lexicon, lemmatizer)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file. A reader finds the old file or the new one, never a part."""
        target = Path(path)
        draft = target.parent / f".geiton-{uuid.uuid4().hex}.part"
        try:
            draft.write_bytes(self.to_bytes())
            draft.replace(target)
        except OSError as error:
            draft.unlink(missing_ok=True)
            raise InvalidInputError(f"Cannot write {target}: {error.strerror}.") from error

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        try:
            size = Path(path).stat().st_size
            if size > MAX_UNPACKED_MODEL_BYTES:
                way_out = "Check that it is a model file."
                raise LimitError(f"The size of {path}", size, MAX_UNPACKED_MODEL_BYTES, way_out)
            data = Path(path).read_bytes()
        except FileNotFoundError as error:
            raise NotFoundError(
                f"There is no model file {path}. `geiton train` makes one."
            ) from error
        except OSError as error:
            raise InvalidInputError(f"Cannot read {path}: {error.strerror}.") from error
        return cls.from_bytes(data, str(path))


def _lemmas_of(base: bases.Base) -> Lemmatizer | Sequence[Sentence]:
    if isinstance(base.content, Tagger):
        return base.content._lemmatizer
    return base.content if isinstance(base.content, Sequence) else ()


def _learn_tokenizer(
    sentences: Sequence[Sentence], named: Sequence[bases.Base], settings: Settings
) -> Tokenizer:
    """Cut text as the user's corpus does, and where it shows nothing, as the first base does."""
    first, base = named[0].content if named else None, None
    if isinstance(first, Tagger):
        base = first.tokenizer
    elif isinstance(first, Sequence):
        base = Tokenizer.learn(first, settings.language)
    return Tokenizer.learn(sentences, settings.language, base)


@lru_cache(maxsize=1)
def _unpickle(data: bytes) -> Tagger:
    return Tagger.from_bytes(data)


# An estimate of the memory that an object holds, for caches that are bounded by bytes.


_SAMPLE = 64
"""Of a larger collection, only about so many items are measured."""


def estimate_bytes(root: object) -> int:
    """Add up the arrays, collections and Geiton's own objects that can be reached from `root`."""
    return round(_measure(root, set()))


def _measure(value: object, met: set[int]) -> float:
    if id(value) in met:
        return 0
    met.add(id(value))
    size = sys.getsizeof(value)
    if isinstance(value, np.ndarray):
        return size + _measure(value.base, met)
    if isinstance(value, dict):
        # Copies, since another thread may be filling a cache.
        return size + _measure_all(list(value), met) + _measure_all(list(value.values()), met)
    if isinstance(value, list | tuple | set | frozenset):
        return size + _measure_all(value, met)
    if isinstance(value, memoryview):
        return size + _measure(value.obj, met)
    if isinstance(value, Struct):
        return size + _measure_all(structs.astuple(value), met)
    if type(value).__module__.startswith("geiton.") and hasattr(value, "__dict__"):
        return size + _measure(vars(value), met)
    return size


def _measure_all(items: Collection[object], met: set[int]) -> float:
    sample = list(islice(items, 0, None, len(items) // _SAMPLE + 1))
    return sum(_measure(item, met) for item in sample) * len(items) / max(len(sample), 1)
