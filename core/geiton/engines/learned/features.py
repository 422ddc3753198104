"""Everything that the encoder is told about a word. `Featuriser` gathers it.

Sparse features are hashes, each with a learned vector: the form's spelling, how it differs from its
`Relatives`, and the features that the user declares. Dense ones are a form's `Profiles`, from a
word list and raw text, and perhaps a pretrained model's vectors.
"""

import copy
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from typing import TYPE_CHECKING, Annotated, NamedTuple, Self

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from geiton.engines.base import Examples
from geiton.features import Extractor, encode, shape, spelled_features
from geiton.kernels import Floats, Texts
from geiton.kernels.encoder import WIDTH, add_product
from geiton.kernels.hashing import (
    Hashes,
    find_rows,
    hash_forms,
    hash_relatives,
    hash_values,
)
from geiton.labels import parse
from geiton.modelfile import Contents, Parts, nest
from geiton.settings import Settings
from geiton.text.lexicon import PARADIGM_SIZE, Lexicon, fold
from geiton.text.spelling import Speller, in_bulk, without_accents
from geiton.vocabulary import Words

if TYPE_CHECKING:
    from scipy import sparse

Dense = Callable[[Words], Floats]
"""Gives (words, any length): vectors from elsewhere, such as a pretrained model."""

MAX_FORMS = 100_000
"""The most forms that get a context vector. The commonest are kept."""
COMMON_WORDS = 150
COMMON_ENDINGS = 60
"""The contexts that are counted: so many words, and the endings of the other words."""
COMPONENTS = 61
CONTEXT_SIZE = COMPONENTS + 3
"""The components, how often the form was seen, and its shares in lower case and with a capital."""
SIDES = (-1, 1)
_PCA_SCALE = 5.0
_LEVELS = 31
"""A context vector is stored as integers, in steps of one over this."""
_EDGE = "\n"
"""The context beyond a sentence's ends."""

PARADIGM_SCALE = 0.5
FIRST_OWN_COLUMN = PARADIGM_SIZE - 3
"""From this column on, a profile is empty unless the form itself is listed or in the raw text."""


class FeatureIndex:
    """Numbers the features that have a learned vector, by their hashes."""

    def __init__(self, hashes: Hashes) -> None:
        """`hashes` are in ascending order."""
        self.hashes = hashes
        # Hashes are spread evenly, so their leading bits say nearly where to look.
        self._shift = 63 - max(len(hashes), 1).bit_length()
        sizes = np.bincount(hashes >> self._shift, minlength=1 << (63 - self._shift))
        self._buckets = np.zeros(len(sizes) + 1, np.int32)
        np.cumsum(sizes, out=self._buckets[1:])

    def __len__(self) -> int:
        return len(self.hashes)

    def rows(self, hashes: Hashes) -> NDArray[np.int32]:
        """Give each hash's row in the table of vectors, or -1, in an array of the same shape."""
        rows = np.empty(hashes.shape, np.int32)
        find_rows(hashes.ravel(), self.hashes, self._buckets, self._shift, rows.ravel())
        return rows


class Relatives:
    """Features from a form's relatives: the labelled forms that begin most like it.

    If `δρόμου` is new but `δρόμος` is a masculine noun, that is worth knowing. A form is never its
    own relative, so the words of the corpus get the same kind of evidence as a new word will.
    Stored models depend on these features.
    """

    def __init__(self, forms: Texts, labels: Hashes) -> None:
        """`forms` are in order, and `labels` is (forms, 2): the hashes of each one's usual tag."""
        self.forms, self.labels = forms, labels

    @classmethod
    def of(cls, labelled: Iterable[tuple[str, str]]) -> Self:
        """Take the bare form and the label of every example, or a `Counter` of those."""
        usual: dict[str, str] = {}
        for (form, label), _ in Counter(labelled).most_common():
            usual.setdefault(form, label)
        forms = sorted(usual)
        codes = {label: (_crc(parse(label).head or ""), _crc(label)) for label in {*usual.values()}}
        return cls(Texts.of(forms), np.array([codes[usual[form]] for form in forms], np.int64))

    def hashes(self, bare: Sequence[str]) -> Hashes:
        """Give (forms, slots) for forms in lower case and without accents."""
        return hash_relatives(Texts.of(bare), self.forms, self.labels)


class FormTables(NamedTuple):
    """What the features need to know of the labelled forms. It is stored, to load sooner."""

    relatives: Relatives
    accented: frozenset[str]
    """The spellings that keep their accents in every feature."""

    @classmethod
    def of(cls, examples: Examples, speller: Speller) -> Self:
        examples = examples.by_tag()
        labels = map(examples.labels.__getitem__, examples.label.tolist())
        counts = Counter(zip(examples.forms, labels, strict=True))
        lower = {form: speller.lower(form) for form, _ in counts}
        bare = {form: without_accents(spelling) for form, spelling in lower.items()}
        bare_counts = Counter[tuple[str, str]]()
        for (form, label), count in counts.items():
            bare_counts[bare[form], label] += count
        accented = _distinguished_by_accent(counts, lower, bare)
        return cls(Relatives.of(bare_counts), frozenset(accented))

    def save(self) -> Contents:
        forms, labels = self.relatives.forms, self.relatives.labels.astype(np.uint32)
        return {**forms._asdict(), "labels": labels, "accented": sorted(self.accented)}

    @classmethod
    def load(cls, parts: Parts) -> Self:
        letters = parts.array("letters", np.uint32, (None,))
        letters.flags.writeable = False  # As `Texts.of` gives them, so one compiled form serves.
        labels = parts.array("labels", np.uint32, (None, 2)).astype(np.int64)
        offsets = parts.array("offsets", np.int64, (len(labels) + 1,), within=(0, len(letters) + 1))
        parts.require((offsets[1:] >= offsets[:-1]).all(), "its forms are out of order")
        relatives = Relatives(Texts(letters, offsets), labels)
        return cls(relatives, parts.json("accented", frozenset[str]))


def _crc(name: str) -> int:
    return zlib.crc32(name.encode())


class _Header(Struct, frozen=True, forbid_unknown_fields=True):
    contexts: Annotated[list[str], Meta(max_length=10_000)]


class ContextVectors:
    """Distributional vectors of forms, from raw text (Schütze, 1995).

    A form's counts of the common words and endings on each side of it go through Hellinger PCA
    (Lebret and Collobert, 2014). Stored models depend on how contexts are named here.

    Forms are kept as hashes, so that a model file does not spell out the words of the raw text.
    """

    def __init__(
        self, forms: Hashes, levels: NDArray[np.int8], contexts: list[str], basis: Floats
    ) -> None:
        self._forms, self._contexts, self._basis = FeatureIndex(forms), contexts, basis
        self._levels = levels

    @classmethod
    def fit(cls, text: Words, earlier: "ContextVectors | None" = None) -> Self:
        """Learn from unlabelled sentences.

        With `earlier` vectors, their contexts and axes are reused, so that weights learned for them
        still apply. A form in both keeps the vector from the text that had it more often.
        """
        spellings, spelling = encode(chain.from_iterable(text))
        forms, form_of = encode(fold(spellings))
        form = form_of[spelling]
        counts = np.bincount(form, minlength=len(forms))
        contexts = earlier._contexts if earlier else _choose_contexts(forms, counts)
        lengths = np.array(list(map(len, text)))
        position = np.arange(len(form)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        remaining = np.repeat(lengths, lengths) - position - 1
        columns = _context_columns(forms, contexts)[form]
        roots = _root_shares(form, counts, columns, (position, remaining), contexts)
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
        hashes = hash_values(forms, 0)
        if earlier:
            hashes = np.append(hashes, earlier._forms.hashes)
            levels = np.vstack([levels, earlier._levels])
        best: dict[int, int] = {}
        for row in np.argsort(-levels[:, COMPONENTS], kind="stable").tolist():
            if len(best) < MAX_FORMS:
                best.setdefault(int(hashes[row]), row)
        kept = [best[form] for form in sorted(best)]
        return cls(hashes[kept], levels[kept], contexts, basis)

    def __call__(self, forms: Sequence[str]) -> Floats:
        """Give (forms, CONTEXT_SIZE), with zeros for a form that the text did not have."""
        rows = self._forms.rows(hash_values(fold(forms), 0))
        vectors = np.zeros((len(forms), CONTEXT_SIZE), np.float32)
        vectors[rows >= 0] = self._levels[rows[rows >= 0]] * np.float32(1 / _LEVELS)
        return vectors

    def save(self) -> Contents:
        header, forms = _Header(self._contexts), self._forms.hashes
        return {"header": header, "forms": forms, "levels": self._levels, "basis": self._basis}

    @classmethod
    def load(cls, parts: Parts) -> Self:
        header = parts.json("header", _Header)
        forms = parts.array("forms", np.int64, (None,), within=(0, 2**63))
        parts.require((forms[1:] > forms[:-1]).all(), "its raw text's forms are out of order")
        levels = parts.array("levels", np.int8, (len(forms), CONTEXT_SIZE))
        shape = (1 + len(SIDES) * len(header.contexts), COMPONENTS)
        basis = parts.array("basis", np.float32, shape, within=(-1e3, 1e3))
        parts.require(_EDGE in header.contexts, "its raw text has no contexts")
        return cls(forms, levels, header.contexts, basis)


def _ending_context(form: str) -> str:
    return f"{_EDGE}0" if form[-1:].isdigit() else f"{_EDGE}-{form[-2:]}"


def _choose_contexts(forms: Sequence[str], counts: NDArray[np.int64]) -> list[str]:
    order = np.argsort(-counts, kind="stable").tolist()
    endings: Counter[str] = Counter()
    for number in order[COMMON_WORDS:]:
        endings[_ending_context(forms[number])] += int(counts[number])
    common = [ending for ending, _ in endings.most_common(COMMON_ENDINGS)]
    return [_EDGE, *(forms[number] for number in order[:COMMON_WORDS]), *common]


def _context_columns(forms: Sequence[str], contexts: Sequence[str]) -> NDArray[np.int64]:
    """Give what each form is as another's context: itself, its ending, or -1."""
    columns = {context: column for column, context in enumerate(contexts)}
    return np.array([columns.get(form, columns.get(_ending_context(form), -1)) for form in forms])


def _root_shares(
    form: NDArray[np.integer],
    counts: NDArray[np.int64],
    columns: NDArray[np.int64],
    room: Sequence[NDArray[np.int64]],
    contexts: Sequence[str],
) -> "sparse.csr_array":
    """Give (forms, sides * contexts): the square root of each context's share, for each form.

    `form` and `columns` are (words,), and `room` counts the words on each side of every word.
    """
    from scipy import sparse  # Slow to import, and tagging has no need of it.

    tables, shape = [], (len(counts), len(contexts))
    for side, words in zip(SIDES, room, strict=True):
        seen = np.where(words >= abs(side), np.roll(columns, -side), contexts.index(_EDGE))
        cells = form[seen >= 0], seen[seen >= 0]
        tables.append(sparse.csr_array((np.ones(len(cells[0])), cells), shape))
    shares = sparse.diags_array(1 / counts) @ sparse.hstack(tables, format="csr")
    return shares.sqrt().astype(np.float32)


def _principal_components(roots: "sparse.csr_array", counts: NDArray[np.int64]) -> Floats:
    """Give (1 + contexts, COMPONENTS): the projected mean, then the projection."""
    from scipy import sparse  # Slow to import, and tagging has no need of it.

    # The profile of a form that was seen once or twice is mostly chance.
    weights = np.minimum(counts, 20) / np.minimum(counts, 20).sum()
    mean = weights @ roots
    covariance = (roots.T @ sparse.diags_array(weights) @ roots).toarray() - np.outer(mean, mean)
    axes = np.linalg.eigh(covariance)[1] * _PCA_SCALE
    projection = np.zeros((len(mean), COMPONENTS))
    projection[:, : len(mean)] = axes[:, ::-1][:, :COMPONENTS]
    return np.vstack([mean @ projection, projection]).astype(np.float32)


class Profiles:
    """A form's paradigm on the word list, followed by its context vector if there is raw text."""

    def __init__(self, lexicon: Lexicon, text: ContextVectors | None) -> None:
        self.lexicon, self.text = lexicon, text
        self.size = PARADIGM_SIZE + CONTEXT_SIZE if text else PARADIGM_SIZE

    @classmethod
    def fit(cls, examples: Examples, earlier: "Profiles | None") -> Self | None:
        """Give None if there is no word list. Raw text always comes with one, of its own forms."""
        if examples.lexicon is None:
            return None
        text = earlier.text if earlier else None
        if examples.raw_text:
            text = ContextVectors.fit(examples.raw_text, text)
        return cls(examples.lexicon, text)

    def __call__(self, forms: Sequence[str]) -> Floats:
        """Give (forms, size)."""
        profiles = np.empty((len(forms), self.size), np.float32)
        paradigms = self.lexicon.paradigms(forms)
        np.multiply(paradigms, PARADIGM_SCALE, out=profiles[:, :PARADIGM_SIZE], dtype=np.float32)
        if self.text:
            profiles[:, PARADIGM_SIZE:] = self.text(forms)
        return profiles

    def save(self) -> Contents:
        """The word list is the tagger's to save, since the lemmatizer has it too."""
        return nest("text", self.text.save()) if self.text else {}

    @classmethod
    def load(cls, parts: Parts, lexicon: Lexicon) -> Self:
        has_text = "text/header" in parts
        return cls(lexicon, ContextVectors.load(parts.under("text")) if has_text else None)


class Featuriser:
    """Extracts the features of words, by one model's settings and examples."""

    def __init__(
        self,
        examples: Examples,
        settings: Settings,
        dense: Dense | None,
        profiles: Profiles | None = None,
        tables: FormTables | None = None,
    ) -> None:
        """`tables` are those of the examples, if they are at hand."""
        self.dense, self.profiles = dense, profiles
        self.projection = np.zeros((profiles.size if profiles else 0, WIDTH), np.float32)
        """From a form's profile to its part of the input vector."""
        self._source = np.zeros(WIDTH, np.float32)
        self.declared = spelled_features(settings)
        self._language, self._speller = settings.language, Speller(settings.language)
        self._extractor = Extractor(settings)
        self.tables = tables or FormTables.of(examples, self._speller)
        self._examples = replace(examples, guesses=None, raw_text=(), start=None)

    @property
    def forms(self) -> set[str]:
        """The labelled forms."""
        return set(self._examples.forms)

    def with_weights(self, projection: Floats, source: Floats) -> Self:
        """Give a copy with a trained projection of profiles, and one source's embedding."""
        new = copy.copy(self)
        new.projection, new._source = projection, source
        return new

    def profiles_of(self, forms: Sequence[str]) -> Floats:
        """Give (forms, size), where the size is 0 for a model with no word list."""
        return self.profiles(forms) if self.profiles else np.empty((len(forms), 0), np.float32)

    def input_vectors(self, forms: Sequence[str]) -> Floats:
        """Give (forms, WIDTH): what each form's input holds before its features are added."""
        vectors = np.tile(self._source, (len(forms), 1))
        if self.profiles:
            add_product(self.profiles(forms), self.projection, vectors)
        return vectors

    def of_forms(self, forms: Sequence[str]) -> Hashes:
        """Give (forms, slots): the hashes of the features that follow from each form alone."""
        spelled, bare = self._spelled(forms)
        return np.concatenate([spelled, self.tables.relatives.hashes(bare)], axis=1)

    def of_spelling(self, forms: Sequence[str]) -> Hashes:
        """Give the slots of `of_forms` that owe nothing to a form's relatives."""
        return self._spelled(forms)[0]

    def _spelled(self, forms: Sequence[str]) -> tuple[Hashes, list[str]]:
        bare, accented, shapes = _spellings(tuple(forms), self._language)
        kept = self.tables.accented
        spelling = [a if a in kept else b for a, b in zip(accented, bare, strict=True)]
        return hash_forms(spelling, accented, shapes), bare

    def of_words(self, sentences: Words) -> Hashes:
        """Give (words, declared features): the hashes of those, which may look at other words."""
        hashes = np.empty((sum(map(len, sentences)), len(self.declared)), np.int64)
        if self.declared:
            for number, column in enumerate(self._extractor.columns(self.declared, sentences)):
                hashes[:, number] = hash_values(column.values, number)[column.codes]
        return hashes

    def in_capitals(self, form: str) -> str:
        return self._speller.bare(form).upper()

    def in_lower_case(self, form: str) -> str:
        return self._speller.lower(form)


@lru_cache(maxsize=1)  # A model's layers ask in turn about the same new forms.
def _spellings(forms: tuple[str, ...], language: str | None) -> tuple[list[str], ...]:
    """Give the forms in lower case, without accents and with them, and their shapes."""
    lower = in_bulk(Speller(language).lower_case, forms)  # They are in look-up spelling already.
    # Capitals may have lost their accents, so their having none says nothing.
    pairs = zip(forms, lower, strict=True)
    accented = ["" if form.isupper() and len(form) > 1 else own for form, own in pairs]
    shapes = ["x" if form.isalpha() and form.islower() else shape(form) for form in forms]
    return in_bulk(without_accents, lower), accented, shapes


def _distinguished_by_accent(
    counts: Counter[tuple[str, str]], lower: dict[str, str], bare: dict[str, str]
) -> set[str]:
    """Find the words that are another part of speech than a commoner one with the same letters.

    They keep their accents in every feature, or a few examples of `ή` would be lost among `η`'s.
    """
    by_letters: dict[str, str | None] = {}
    seen, distinguished = set(), set()
    for (form, label), _ in counts.most_common():
        if not form.isupper() and (spelling := lower[form]) not in seen:
            seen.add(spelling)
            head = parse(label).head
            if by_letters.setdefault(bare[form], head) != head:
                distinguished.add(spelling)
    return distinguished
