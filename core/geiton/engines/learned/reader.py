"""Everything that the encoder is told about a word."""

import copy
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Self

import numpy as np

from geiton.engines.base import Examples, Words
from geiton.engines.learned.hashing import Hashes, hash_forms, hash_values
from geiton.engines.learned.kernels import Floats
from geiton.engines.learned.network import WIDTH
from geiton.engines.learned.profiles import Profiles
from geiton.engines.learned.relatives import Relatives
from geiton.features.extraction import Extractor, spelled_features
from geiton.features.spelled import shape
from geiton.labels import parse
from geiton.settings import Settings
from geiton.text.spelling import Speller

Dense = Callable[[Words], Floats]
"""Gives (words, any length): vectors from elsewhere, such as a pretrained model."""


class Featuriser:
    """Finds the features of words, by one model's settings and examples."""

    def __init__(
        self,
        examples: Examples,
        settings: Settings,
        dense: Dense | None,
        profiles: Profiles | None = None,
    ) -> None:
        self.dense, self.profiles = dense, profiles
        self.projection = np.zeros((profiles.size if profiles else 0, WIDTH), np.float32)
        """From a form's profile to its part of the input vector."""
        self._source = np.zeros(WIDTH, np.float32)
        self.declared = spelled_features(settings)
        self._speller = Speller(settings.language)
        self._extractor = Extractor(settings)
        forms = examples.forms
        bare = {form: self._speller.bare(form) for form in set(forms)}
        labels = list(map(examples.labels.__getitem__, examples.label.tolist()))
        self._relatives = Relatives(zip(map(bare.__getitem__, forms), labels, strict=True))
        self._apart = _told_by_accent(Counter(zip(forms, labels, strict=True)), bare, self._speller)

    def trained(self, projection: Floats, source: Floats) -> Self:
        """Give a featuriser with these weights, for the sentences of one source."""
        new = copy.copy(self)
        new.projection, new._source = projection, source
        return new

    def profiles_of(self, forms: Sequence[str]) -> Floats:
        return self.profiles(forms) if self.profiles else np.empty((len(forms), 0), np.float32)

    def input_vectors(self, forms: Sequence[str]) -> Floats:
        """Give (forms, WIDTH): what each form's input holds before its features are added."""
        vectors = np.tile(self._source, (len(forms), 1))
        if self.profiles:
            self.profiles.add_to(vectors, forms, self.projection)
        return vectors

    def of_forms(self, forms: Sequence[str]) -> Hashes:
        """Give (forms, slots): what follows from each form alone."""
        bare = list(map(self._speller.bare, forms))
        # Capitals may have lost their accents, so their having none says nothing.
        accented = ["" if f.isupper() and len(f) > 1 else self._speller.lower(f) for f in forms]
        plain = [a if a in self._apart else b for a, b in zip(accented, bare, strict=True)]
        spelled = hash_forms(plain, accented, list(map(_shape, forms)))
        return np.concatenate([spelled, self._relatives.hashes(bare)], axis=1)

    def of_words(self, sentences: Words) -> Hashes:
        """Give (words, declared features), which may look at other words."""
        hashes = np.empty((sum(map(len, sentences)), len(self.declared)), np.int64)
        if self.declared:
            for number, column in enumerate(self._extractor.columns(self.declared, sentences)):
                hashes[:, number] = hash_values(column.values, number)[column.codes]
        return hashes

    def in_capitals(self, form: str) -> str:
        return self._speller.bare(form).upper()


def _told_by_accent(
    counts: Counter[tuple[str, str]], bare: dict[str, str], speller: Speller
) -> set[str]:
    """Find the words that are another part of speech than a commoner one with the same letters.

    They keep their accents in every feature, or a few examples of `ή` would be lost among `η`'s.
    """
    by_letters: dict[str, str | None] = {}
    met, apart = set(), set()
    for (form, label), _ in counts.most_common():
        if not form.isupper() and (spelling := speller.lower(form)) not in met:
            met.add(spelling)
            head = parse(label).head
            if by_letters.setdefault(bare[form], head) != head:
                apart.add(spelling)
    return apart


def _shape(form: str) -> str:
    return "x" if form.isalpha() and form.islower() else shape(form)  # Most words, quickly.
