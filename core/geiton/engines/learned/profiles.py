"""What raw text and a word list say about a form, as one more input to the encoder."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from geiton.engines.base import Examples
from geiton.engines.learned import contexts
from geiton.engines.learned.contexts import ContextVectors
from geiton.engines.learned.kernels import Floats
from geiton.runtime.compiled import kernel
from geiton.runtime.modelfile import Contents, Parts, nest
from geiton.text.lexicon import PARADIGM_SIZE, Lexicon

PARADIGM_SCALE = 0.5
OF_THE_FORM_ITSELF = PARADIGM_SIZE - 3
"""From this column on, a profile is empty unless the very form has been seen."""


class Profiles:
    """A form's paradigm on the word list, followed by its context vector if there is raw text."""

    def __init__(self, lexicon: Lexicon, text: ContextVectors | None) -> None:
        self.lexicon, self.text = lexicon, text
        self.size = PARADIGM_SIZE + (contexts.SIZE if text else 0)

    @classmethod
    def fit(cls, examples: Examples, earlier: "Profiles | None") -> Self | None:
        """Raw text comes with a word list, of its own forms at least."""
        if examples.lexicon is None:
            return None
        text = earlier.text if earlier else None
        if examples.raw_text:
            text = ContextVectors.fit(examples.raw_text, text)
        return cls(examples.lexicon, text)

    def __call__(self, forms: Sequence[str]) -> Floats:
        """Give (forms, size)."""
        profiles = np.empty((len(forms), self.size), np.float32)
        np.multiply(
            self.lexicon.paradigms(forms),
            PARADIGM_SCALE,
            out=profiles[:, :PARADIGM_SIZE],
            dtype=np.float32,
        )
        if self.text:
            profiles[:, PARADIGM_SIZE:] = self.text(forms)
        return profiles

    def add_to(self, vectors: Floats, forms: Sequence[str], weights: Floats) -> None:
        """Add `self(forms) @ weights`. Unlike BLAS, it gives a form the same bits in any batch."""
        _add_product(self(forms), weights, vectors)

    def save(self) -> Contents:
        """The word list is the tagger's to save, since the lemmatizer has it too."""
        return nest("text", self.text.save()) if self.text else {}

    @classmethod
    def load(cls, parts: Parts, lexicon: Lexicon) -> Self:
        has_text = "text/header" in parts
        return cls(lexicon, ContextVectors.load(parts.under("text")) if has_text else None)


@kernel
def _add_product(profiles: Floats, weights: Floats, vectors: Floats) -> None:
    for form in range(len(profiles)):
        for row in range(len(weights)):
            value = profiles[form, row]
            if value != 0:
                for k in range(weights.shape[1]):
                    vectors[form, k] += value * weights[row, k]
