"""The unlabelled sentences that a fit reads as raw text."""

from collections.abc import Callable, Sequence
from itertools import chain

import numpy as np

from geiton.corpus import Sentence
from geiton.engines.base import Words
from geiton.runtime.limits import MAX_SENTENCE_WORDS
from geiton.settings import Settings
from geiton.tagging.memory import Respeller, records_of
from geiton.text.lexicon import Lexicon

MOST_WORDS = 2_000_000
MOST_QUICK_WORDS = 100_000
FEWEST_WORDS = 5_000
"""Less text says too little about too few forms to be worth its place in a model."""

Splitter = Callable[[str], tuple[str, ...]]
"""Gives the words of a token: several for a multiword token of the corpus."""


def sample(
    pool: Sequence[Sentence], settings: Settings, words_of: Splitter, *, quick: bool
) -> Words:
    """Give sentences that have no label, in their look-up spelling, up to a bound.

    A labelled word's own sentence stays out, or its context vector would know more than that of a
    word in new text can.
    """
    if settings.engine == "classic":
        return []
    chosen = up_to(pool, MOST_QUICK_WORDS if quick else MOST_WORDS, settings.seed)
    distinct = as_the_corpus_splits(chosen, words_of)
    if sum(map(len, distinct)) < FEWEST_WORDS:
        return []
    return Respeller(settings.language).words(distinct)


def as_the_corpus_splits(
    sentences: Sequence[Sentence], words_of: Splitter
) -> list[tuple[str, ...]]:
    """Give each distinct sentence once. Another tokenizer may have left `στο` in one piece."""
    distinct = dict.fromkeys(record.forms for record in records_of(sentences))
    parts = {form: words_of(form) for form in set(chain.from_iterable(distinct))}
    split = (tuple(chain.from_iterable(map(parts.__getitem__, forms))) for forms in distinct)
    return list(dict.fromkeys(forms[:MAX_SENTENCE_WORDS] for forms in split))


def up_to(sentences: Sequence[Sentence], words: int, seed: int) -> list[Sentence]:
    """Draw sentences at random until they have so many words, and keep their order."""
    order = np.random.default_rng(seed).permutation(len(sentences))
    lengths = np.array([len(sentence.forms) for sentence in sentences], np.int64)
    chosen = np.sort(order[np.cumsum(lengths[order]) <= words])
    return [sentences[number] for number in chosen.tolist()]


def vocabulary(text: Words) -> Lexicon | None:
    """A text's forms are a word list too."""
    forms = {form for form in chain.from_iterable(text) if form}
    return Lexicon.of(forms, "raw text") if forms else None
