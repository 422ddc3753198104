"""Sentences as a model keeps them, and as its engine reads them."""

import dataclasses
import re
import sys
from collections.abc import Iterable, Sequence
from itertools import accumulate, chain

from msgspec import Struct

from geiton.corpus import Sentence
from geiton.engines.base import Examples, Words
from geiton.errors import InvalidInputError, LimitError
from geiton.labels import canonical
from geiton.runtime.caches import FormCache
from geiton.runtime.limits import MAX_TAGS, check_sentence
from geiton.text.spelling import Speller

_SURROGATE = re.compile("[\ud800-\udfff]")


class StoredSentence(Struct, frozen=True, array_like=True, gc=False):
    """As much of a sentence as a model keeps. Model files hold these fields, in this order."""

    forms: tuple[str, ...]
    tags: tuple[str | None, ...]
    text: str
    sent_id: str | None
    source: str | None = None
    """The base that it comes from; None for the user's own."""

    @property
    def labelled(self) -> list[int]:
        return [index for index, tag in enumerate(self.tags) if tag is not None]


def records_of(sentences: Iterable[Sentence | StoredSentence]) -> list[StoredSentence]:
    """Check sentences that came from outside, and give each tag its one spelling."""
    spelled: dict[str | None, str | None] = {None: None}
    records = []
    for sentence in sentences:
        check_sentence(sentence.forms)
        if len(sentence.tags) != len(sentence.forms):
            raise InvalidInputError(
                f"The sentence {sentence.text[:60]!r} has {len(sentence.forms)} words and "
                f"{len(sentence.tags)} tags. Give one tag for each word, or None."
            )
        if _SURROGATE.search(" ".join([*sentence.forms, sentence.text, sentence.sent_id or ""])):
            raise InvalidInputError(
                f"The sentence {sentence.text[:60]!r} holds half of a surrogate pair, which is "
                "not text. Remove it."
            )
        for tag in set(sentence.tags).difference(spelled):
            spelled[tag] = canonical(tag or "")
        forms, tags = map(sys.intern, sentence.forms), map(spelled.__getitem__, sentence.tags)
        source = sentence.source if isinstance(sentence, StoredSentence) else None
        records.append(
            StoredSentence(tuple(forms), tuple(tags), sentence.text, sentence.sent_id, source)
        )
    return [record for record in records if record.forms]


class Respeller:
    """Gives sentences in their look-up spelling."""

    def __init__(self, language: str | None) -> None:
        self._speller = Speller(language)
        self._normal = FormCache(lambda forms: list(map(self._speller.normal, forms)))

    def words(self, sentences: Words) -> Words:
        forms = self._normal(list(chain.from_iterable(map(self._speller.sentence, sentences))))
        ends = accumulate(map(len, sentences))
        return [forms[end - len(words) : end] for words, end in zip(sentences, ends, strict=True)]

    def examples(self, records: Sequence[StoredSentence], labels: Sequence[str] = ()) -> Examples:
        spelled = zip(self.words([record.forms for record in records]), records, strict=True)
        examples = Examples.of([Sentence(tuple(w), r.tags, "", ()) for w, r in spelled], labels)
        if len(examples.labels) > MAX_TAGS:
            way_out = "Check that the labels come from the right column."
            raise LimitError("The number of tags", len(examples.labels), MAX_TAGS, way_out)
        source = tuple(record.source for record in records)
        return dataclasses.replace(examples, source=source) if any(source) else examples
