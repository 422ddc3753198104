"""Labelled text as columns and scales. Each is made once, however many feature sets use it."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from geiton.engines.base import Examples
from geiton.engines.classic.distances import Scale
from geiton.engines.classic.memory import InstanceBase, Rows
from geiton.features.ambitags import UNKNOWN, AmbitagLexicon, part
from geiton.features.extraction import Column, EncodedWords, Extractor, encode, source, spread
from geiton.settings.classic import ClassicOptions
from geiton.settings.features import Feature

FORM = Feature("form")
AMBITAG = Feature("ambitag")


def features_for(features: Iterable[Feature], known: bool) -> tuple[Feature, ...]:
    """Pick one memory's features. An unknown word's own form and ambitag would say nothing."""
    used = (f.unrestricted for f in features if f.only != ("unknown" if known else "known"))
    return tuple(dict.fromkeys(f for f in used if known or not _needs_own_form(f)))


def _needs_own_form(feature: Feature) -> bool:
    return feature.kind in ("form", "ambitag") and source(feature) == FORM


def labels_by_word(examples: Examples, words: EncodedWords) -> NDArray[np.int32]:
    """Give every word's label, or -1."""
    label = np.full(len(words), -1, np.int32)
    label[examples.position] = examples.label
    return label


def given_tags(
    words: EncodedWords, names: Sequence[str], label: NDArray[np.int32], by: AmbitagLexicon
) -> Column:
    """Give each word its label. An unlabelled one takes the commonest tag of its form."""
    forms = words.column(FORM)
    guesses = [by.commonest(form) for form in forms.values]
    return spread([*names, *guesses], np.where(label >= 0, label, len(names) + forms.codes))


def read(
    words: EncodedWords, feature: Feature, lexicon: AmbitagLexicon | None, tags: Column | None
) -> Column:
    """Extract any feature: an ambitag needs its lexicon, and an earlier tag the words' tags."""
    if lexicon is not None:
        spellings = words.column(source(feature.at(0)))
        own = spread(map(lexicon.ambitag, spellings.values), spellings.codes)
    elif feature.kind == "tag" and tags is not None:
        parts = (tag if tag == UNKNOWN else part(tag, feature.attribute) for tag in tags.values)
        own = spread(parts, tags.codes)
    else:
        return words.column(feature)
    return words.moved(own, feature.offset)


def encode_rows(
    features: Sequence[Feature],
    scales: Sequence[Scale],
    columns: Mapping[Feature, Column],
    places: NDArray[np.int64],
) -> Rows:
    """Encode some words. Features that `columns` lacks are left to be filled in."""
    rows = np.zeros((len(places), len(features)))
    for at, (feature, scale) in enumerate(zip(features, scales, strict=True)):
        if feature in columns:
            values, codes = columns[feature]
            rows[:, at] = scale.encode(values)[codes[places]]
    return rows


class Training:
    """Words and their labels: `label[i]` indexes `names`, or is -1 for an unlabelled word."""

    def __init__(self, words: EncodedWords, names: Sequence[str], label: NDArray[np.int32]) -> None:
        self.words, self.names, self.label = words, names, label
        self.labelled = np.flatnonzero(label >= 0)
        """Each example's place among the words."""
        self._lexicons: dict[Feature, AmbitagLexicon] = {}
        self._columns: dict[Feature, Column] = {}
        self._scales: dict[object, Scale] = {}

    @classmethod
    def of(cls, examples: Examples, extractor: Extractor) -> Self:
        labelled = Examples.of([s for s in examples.sentences if s.labelled], examples.labels)
        words = extractor.words(labelled.words)
        return cls(words, examples.labels, labels_by_word(labelled, words))

    def examples(self, known: bool, options: ClassicOptions) -> NDArray[np.int64]:
        """Pick the examples of the memory for known words, or of the one for unknown words."""
        if known:
            return np.arange(len(self.labelled))
        # Rare words are the most like unknown ones. Where none is rare, the rarest have to do.
        return np.flatnonzero(self._times <= max(options.rare, self._times.min()))

    def memory(
        self, features: Sequence[Feature], known: bool, options: ClassicOptions
    ) -> InstanceBase:
        examples = self.examples(known, options)
        places = self.labelled[examples]
        scales = [self.scale(feature, known, options) for feature in features]
        return InstanceBase.of(
            scales, self.rows(features, scales, places), self.label[places], examples, options
        )

    def rows(
        self, features: Sequence[Feature], scales: Sequence[Scale], places: NDArray[np.int64]
    ) -> Rows:
        return encode_rows(features, scales, {f: self.column(f) for f in features}, places)

    def lexicon(self, feature: Feature) -> AmbitagLexicon | None:
        """Count the tags that an ambitag is made of. Other features need no lexicon."""
        return self.counted(feature.at(0)) if feature.kind == "ambitag" else None

    def counted(self, ambitag: Feature) -> AmbitagLexicon:
        if ambitag not in self._lexicons:
            self._lexicons[ambitag] = AmbitagLexicon.count(*self._spellings_and_tags(ambitag))
        return self._lexicons[ambitag]

    @cached_property
    def tags(self) -> Column:
        return given_tags(self.words, self.names, self.label, self.counted(AMBITAG))

    @cached_property
    def accented(self) -> dict[str, str]:
        """Map each bare form to the commonest labelled one, unless it is labelled as it is."""
        spellings, counts = self.words.spellings, self.counted(AMBITAG).counts
        pairs = sorted(
            (sum(counts[lower].values()), lower, bare)
            for lower, bare in zip(spellings.lower, spellings.bare, strict=True)
            if lower in counts and bare not in counts
        )
        return {bare: lower for _, lower, bare in pairs}

    def column(self, feature: Feature) -> Column:
        """Extract a feature for training: no word's own label counts towards its ambitag."""
        if feature.kind != "ambitag":
            return read(self.words, feature, None, self.tags)
        if (own := feature.at(0)) not in self._columns:
            self._columns[own] = self.counted(own).without_each(*self._spellings_and_tags(own))
        return self.words.moved(self._columns[own], feature.offset)

    def scale(self, feature: Feature, known: bool, options: ClassicOptions) -> Scale:
        key = (feature, known, options.metric, options.weights, options.min_count, options.rare)
        if key not in self._scales:
            places = self.labelled[self.examples(known, options)]
            values, codes = self.column(feature)
            own = (d for d in options.value_distances if d.feature.unrestricted == feature)
            self._scales[key] = Scale.learn(
                Column(values, codes[places]),
                self.label[places],
                "numeric" if feature.kind == "length" else options.metric,
                options,
                {distance.values: distance.distance for distance in own},
            ).tabulated()
        return self._scales[key]

    @cached_property
    def _times(self) -> NDArray[np.int64]:
        forms = self.words.column(FORM).codes[self.labelled]
        return np.bincount(forms)[forms]

    def _spellings_and_tags(self, ambitag: Feature) -> tuple[Column, Column]:
        values, codes = encode(part(name, ambitag.attribute) for name in self.names)
        tags = Column(values, np.append(codes, np.int32(-1))[self.label])
        return self.words.column(source(ambitag)), tags
