"""Forms that have one part of speech but more than one lemma."""

import unicodedata
from collections.abc import Iterator
from itertools import chain

import numpy as np

from geiton.active.audit.suspects import Suspect, example_at
from geiton.active.audit.variation import Variation, minorities
from geiton.active.reasons import quoted, times
from geiton.active.words import FlatCorpus, encode, joint
from geiton.text.spelling import Speller

OTHER_FEATURES = 0.5
"""Discounts a conflict between words whose features differ: they may be homographs."""


def lemma_suspects(words: FlatCorpus, language: str | None) -> Iterator[Suspect]:
    """Doubt each lemma that another matches or outnumbers on the same form."""
    positions = np.flatnonzero(words.lemmatised)
    if not len(positions):
        return
    lower = Speller(language).lower
    form_codes, forms = encode(chain.from_iterable(s.forms for s in words.sentences))
    lemma_codes, lemmas = words.lemmas
    found: dict[int, tuple[float, Variation]] = {}
    # A lemma may follow its form's capitals, so they count only between forms that are the same.
    for spell in (lambda text: unicodedata.normalize("NFC", text), lower):
        form = encode(map(spell, forms))[0][form_codes]
        lemma = encode(spell(text or "") for text in lemmas)[0][lemma_codes]
        same_tag = joint(form, words.tags[0])
        by_tag = dict(minorities(positions, same_tag, lemma))
        by_head = dict(minorities(positions, joint(form, words.parts_of_speech), lemma))
        for weight, variations in ((1.0, by_tag), (OTHER_FEATURES, by_head)):
            for position, variation in variations.items():
                if weight * variation.score > found.get(position, (0.0,))[0]:
                    found[position] = weight * variation.score, variation
    for position, (score, variation) in found.items():
        word = example_at(words, position)
        own, other = (str(lemmas[lemma_codes[at]]) for at in (position, variation.rivals[0]))
        reason = (
            f"{quoted([word.form])} has the lemma {quoted([own])}, but elsewhere it has "
            f"{quoted([other])} {times(variation.times)}."
        )
        rivals = tuple(example_at(words, rival) for rival in variation.rivals)
        place = words.place(position)
        yield Suspect(
            *place, word.tag, word.tag, round(score, 6), reason, rivals, "lemma", own, other
        )
