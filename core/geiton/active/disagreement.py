"""Where a source of suggestions and the tagger disagree. One of them is wrong, so ask there first.

This is co-testing (Muslea et al., 2006), with the source as the second view.
"""

from itertools import chain

import numpy as np
from numpy.typing import NDArray

from geiton.active.corpus import FlatCorpus, Positions, encode, joint
from geiton.entities import OUTSIDE
from geiton.layers import kind_of
from geiton.settings import Layer


def disagreements(
    words: FlatCorpus, layer: Layer, guesses: NDArray[np.object_], askable: Positions
) -> NDArray[np.int64]:
    """Give each word a code for its kind of disagreement, or -1 where there is none to ask about.

    A kind is a form, its suggestion and its guess. It is left out once a label has overruled that
    suggestion in the same way, since a source that always errs on a form would be asked about for
    ever. Where there is no guess, whatever is suggested is news, except that a word is no entity.
    """
    columns = (s.suggestions.get(layer.name) or [None] * len(s.forms) for s in words.sentences)
    held = np.array([*chain(*(s.labels(layer.name) for s in words.sentences))], object)
    is_askable = np.zeros(len(words), bool)
    is_askable[askable] = True
    rivals = np.where(is_askable, guesses, held)
    codes, pairs = encode(zip(chain(*columns), rivals.tolist(), strict=True))
    nothing = OUTSIDE if layer.kind == "span" else None

    def differ(suggestion: str | None, guess: str | None) -> bool:
        guess = guess or nothing
        return suggestion is not None and not (guess and kind_of(layer).agree(suggestion, guess))

    kinds = joint(words.form, codes)
    is_settled = np.isin(kinds, kinds[~is_askable & held.astype(bool)])
    is_open = np.array([differ(*pair) for pair in pairs])[codes] & is_askable & ~is_settled
    return np.where(is_open, kinds, -1)
