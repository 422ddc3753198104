"""Everything that the encoder is told about a word."""

from collections.abc import Callable, Sequence

import numpy as np

from geiton.engines.base import Examples, Words
from geiton.engines.learned.hashing import Hashes, hash_forms, hash_values
from geiton.engines.learned.kernels import Floats
from geiton.engines.learned.relatives import Relatives
from geiton.features.extraction import Extractor, spelled_features
from geiton.features.spelled import shape
from geiton.settings import Settings
from geiton.spelling import Speller

Dense = Callable[[Words], Floats]
"""Gives (words, any length): vectors from elsewhere, such as a pretrained model."""


class Reader:
    """Finds the features of words, by one model's settings and examples."""

    def __init__(self, examples: Examples, settings: Settings, dense: Dense | None) -> None:
        self.dense = dense
        self.declared = spelled_features(settings)
        self._speller = Speller(settings.language)
        self._extractor = Extractor(settings)
        forms = examples.forms
        bare = {form: self._speller.bare(form) for form in set(forms)}
        labels = map(examples.labels.__getitem__, examples.label.tolist())
        self._relatives = Relatives(zip(map(bare.__getitem__, forms), labels, strict=True))

    def of_forms(self, forms: Sequence[str]) -> Hashes:
        """Give (forms, slots): what follows from each form alone."""
        bare = list(map(self._speller.bare, forms))
        # Capitals may have lost their accents, so their having none says nothing.
        accented = ["" if f.isupper() and len(f) > 1 else self._speller.lower(f) for f in forms]
        spelled = hash_forms(bare, accented, list(map(_shape, forms)))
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


def _shape(form: str) -> str:
    return "x" if form.isalpha() and form.islower() else shape(form)  # Most words, quickly.
