"""What raw text says about each form: the company that it keeps (Schütze, 1995).

A form's counts of the common words and endings on each side of it go through Hellinger PCA (Lebret
and Collobert, 2014). Stored models depend on how contexts are named here.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, repeat
from typing import TYPE_CHECKING, Annotated, Self

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from geiton.engines.base import Words
from geiton.engines.learned.kernels import Floats
from geiton.features.extraction import encode
from geiton.runtime.modelfile import Contents, Parts
from geiton.text.lexicon import fold

if TYPE_CHECKING:
    from scipy import sparse

MAX_FORMS = 100_000
"""The commonest so many get a vector."""
COMMON_WORDS = 150
COMMON_ENDINGS = 60
COMPONENTS = 61
SIZE = COMPONENTS + 3
"""The components, how often the form was seen, and its shares in lower case and with a capital."""
SIDES = (-1, 1)
_SCALE = 5.0
_LEVELS = 31
_EDGE = "\n"


class _Header(Struct, frozen=True, forbid_unknown_fields=True):
    forms: Annotated[list[str], Meta(max_length=MAX_FORMS)]
    contexts: Annotated[list[str], Meta(max_length=10_000)]


class ContextVectors:
    def __init__(
        self, forms: list[str], levels: NDArray[np.int8], contexts: list[str], basis: Floats
    ) -> None:
        self._forms, self._contexts, self._basis = forms, contexts, basis
        self._rows = dict(zip(forms, range(len(forms)), strict=True))
        self._levels = np.vstack([levels, np.zeros((1, SIZE), np.int8)])  # For the row -1.

    @classmethod
    def fit(cls, text: Words, earlier: "ContextVectors | None" = None) -> Self:
        """Read a text. `earlier` vectors keep their meaning, and the forms that they know best."""
        spellings, spelling = encode(chain.from_iterable(text))
        forms, form_of = encode(fold(spellings))
        form = form_of[spelling]
        counts = np.bincount(form, minlength=len(forms))
        contexts = earlier._contexts if earlier else _choose_contexts(forms, counts)
        lengths = np.array(list(map(len, text)))
        position = np.arange(len(form)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        remaining = np.repeat(lengths, lengths) - position - 1
        columns = _context_columns(forms, contexts)[form]
        from scipy import sparse  # Slow to import, and tagging has no need of it.

        roots = sparse.hstack(
            [
                _count_side(form, columns, side, position if side < 0 else remaining, contexts)
                for side in SIDES
            ],
            format="csr",
        )
        roots = (sparse.diags_array(1 / counts) @ roots).sqrt().astype(np.float32)
        basis = earlier._basis if earlier else _principal_components(roots, counts)
        capital = np.array([s[:1].isupper() for s in spellings])[spelling]
        trust = counts / (counts + 1)  # One sighting is weak evidence.
        vectors = np.column_stack(
            [
                (roots @ basis[1:] - basis[0]) * trust[:, None],
                np.log1p(counts) / 10,
                np.bincount(form, ~capital) / (counts + 1),
                np.bincount(form, capital & (position > 0)) / (counts + 1),
            ]
        )
        levels = np.rint(vectors * _LEVELS).clip(-127, 127).astype(np.int8)
        if earlier:
            forms, levels = [*forms, *earlier._forms], np.vstack([levels, earlier._levels[:-1]])
        best: dict[str, int] = {}
        for row in np.argsort(-levels[:, COMPONENTS], kind="stable").tolist():
            if len(best) < MAX_FORMS:
                best.setdefault(forms[row], row)
        kept = sorted(best)
        return cls(kept, levels[[best[form] for form in kept]], contexts, basis)

    def __call__(self, forms: Sequence[str]) -> Floats:
        """Give (forms, SIZE), with zeros for a form that the text did not have."""
        rows = np.fromiter(map(self._rows.get, fold(forms), repeat(-1)), np.int64, len(forms))
        vectors: Floats = self._levels[rows] * np.float32(1 / _LEVELS)
        return vectors

    def save(self) -> Contents:
        header = _Header(self._forms, self._contexts)
        return {"header": header, "levels": self._levels[:-1], "basis": self._basis}

    @classmethod
    def load(cls, parts: Parts) -> Self:
        header = parts.json("header", _Header)
        levels = parts.array("levels", np.int8, (len(header.forms), SIZE))
        shape = (1 + len(SIDES) * len(header.contexts), COMPONENTS)
        basis = parts.array("basis", np.float32, shape, within=(-1e3, 1e3))
        parts.require(_EDGE in header.contexts, "its raw text has no contexts")
        return cls(header.forms, levels, header.contexts, basis)


def _ending(form: str) -> str:
    return f"{_EDGE}0" if form[-1:].isdigit() else f"{_EDGE}-{form[-2:]}"


def _choose_contexts(forms: Sequence[str], counts: NDArray[np.int64]) -> list[str]:
    order = np.argsort(-counts, kind="stable").tolist()
    endings: Counter[str] = Counter()
    for number in order[COMMON_WORDS:]:
        endings[_ending(forms[number])] += int(counts[number])
    common = [ending for ending, _ in endings.most_common(COMMON_ENDINGS)]
    return [_EDGE, *(forms[number] for number in order[:COMMON_WORDS]), *common]


def _context_columns(forms: Sequence[str], contexts: Sequence[str]) -> NDArray[np.int64]:
    """Give what each form is as another's context: itself, its ending, or -1."""
    columns = {context: column for column, context in enumerate(contexts)}
    return np.array([columns.get(form, columns.get(_ending(form), -1)) for form in forms])


def _count_side(
    form: NDArray[np.integer],
    columns: NDArray[np.int64],
    side: int,
    room: NDArray[np.int64],
    contexts: Sequence[str],
) -> "sparse.csr_array":
    """Give (forms, contexts). `room` counts the words on this side of each, in its sentence."""
    seen = np.where(room >= abs(side), np.roll(columns, -side), contexts.index(_EDGE))
    cells = form[seen >= 0], seen[seen >= 0]
    from scipy import sparse  # Slow to import, and tagging has no need of it.

    return sparse.csr_array((np.ones(len(cells[0])), cells), (form.max() + 1, len(contexts)))


def _principal_components(roots: "sparse.csr_array", counts: NDArray[np.int64]) -> Floats:
    """Give (1 + contexts, COMPONENTS): the mean's image, then the projection."""
    # The profile of a form that was seen once or twice is mostly chance.
    weights = np.minimum(counts, 20) / np.minimum(counts, 20).sum()
    mean = weights @ roots
    from scipy import sparse  # Slow to import, and tagging has no need of it.

    covariance = (roots.T @ sparse.diags_array(weights) @ roots).toarray() - np.outer(mean, mean)
    axes = np.linalg.eigh(covariance)[1] * _SCALE
    projection = np.zeros((len(mean), COMPONENTS))
    projection[:, : len(mean)] = axes[:, ::-1][:, :COMPONENTS]
    return np.vstack([mean @ projection, projection]).astype(np.float32)
