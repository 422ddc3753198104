"""From lists of forms to tagged words, with their lemmas and evidence."""

from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, chain, compress, pairwise, repeat

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from geiton.corpus import Sentence
from geiton.engines.base import Words
from geiton.errors import InvalidInputError
from geiton.results import DECIDED_BY, Alternative, Prediction, TaggedWord
from geiton.runtime.limits import check_sentence
from geiton.tagging.lemmas import Lemmatizer
from geiton.tagging.memory import Memory
from geiton.tagging.voting import Voter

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


def tags(voter: Voter, sentences: Words) -> list[list[str]]:
    return voter.predict(sentences).chosen() if sentences else []


def tag(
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
