"""Memory-based tagging as in MBT: left to right, with separate known and unknown words.

An `InstanceBase` is a memory of examples under one distance. `Training` turns labelled text into
such memories, and a `ClassicModel` tags with two of them, which are its `Side`s.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from geiton.engines.base import Examples, Voters
from geiton.engines.classic.distances import Scale, join
from geiton.features import (
    EDGE,
    UNKNOWN,
    AmbitagLexicon,
    Column,
    EncodedWords,
    Extractor,
    Spellings,
    encode,
    part,
    source,
    spread,
)
from geiton.kernels import classic
from geiton.kernels.classic import Metric, Outcome, Queries, VoterListing, VoteRule
from geiton.settings import ClassicOptions, Method
from geiton.settings.features import Feature

Rows = NDArray[np.float64]
"""(rows, features): values as the scales encode them."""
Neighbors = tuple[NDArray[np.int64], NDArray[np.float64]]
"""Two of (rows, count): the nearest examples' numbers, padded with -1, and their distances."""
Places = NDArray[np.int64]
Tags = NDArray[np.int32]

FORM = Feature("form")
AMBITAG = Feature("ambitag")
_NO_EXAMPLE = np.array([-1], np.int32)
_NO_LISTING = VoterListing(Voters.none(0, 0), *np.zeros((3, 0), np.int64))
_VOTES = {
    "majority": classic.MAJORITY,
    "inverse": classic.INVERSE,
    "linear": classic.LINEAR,
    "exponential": classic.EXPONENTIAL,
}
_TIES = {
    "frequency": classic.FREQUENCY,
    "proportional": classic.PROPORTIONAL,
    "order": classic.ORDER,
}


def vote_rule(method: Method, seed: int) -> VoteRule:
    """Translate a method's settings into the numbers that the compiled vote takes."""
    return VoteRule(
        k=method.k,
        rings=method.k_counts == "distances",
        votes=_VOTES[method.votes],
        smoothing=float(method.smoothing),
        decay=float(method.decay),
        power=float(method.power),
        ties=_TIES[method.ties],
        seed=seed,
    )


@dataclass(frozen=True)
class ExampleTrie:
    """Examples in a trie. `numbers` are the caller's names for them, in rising order."""

    trie: classic.Trie
    leaf: NDArray[np.int32]
    classes: NDArray[np.int32]
    numbers: NDArray[np.int64]
    present: NDArray[np.bool_]
    """False for an example that has been removed."""

    @classmethod
    def of(cls, rows: Rows, classes: NDArray[np.int32], numbers: NDArray[np.int64]) -> Self:
        return cls(
            *classic.build_trie(rows, classes), classes, numbers, np.ones(len(classes), np.bool_)
        )

    def without(self, numbers: NDArray[np.int64]) -> Self:
        if not len(numbers):
            return self
        present = self.present & ~np.isin(self.numbers, numbers)
        count = np.bincount(self.leaf[present], minlength=len(self.trie.examples)).astype(np.int32)
        return replace(self, trie=self.trie._replace(examples=count), present=present)


@dataclass(frozen=True)
class InstanceBase:
    """A memory of examples under one fixed distance, for tables and taggers alike.

    Examples that were added after fitting have a small trie of their own.
    """

    scales: tuple[Scale, ...]
    order: NDArray[np.int64]
    """The features in the order of the tries' levels."""
    metric: Metric
    weights: NDArray[np.float64]
    """(1, features), in that order."""
    reach: NDArray[np.float64]
    """(features,): the pruning limits of `kernels.classic.Query`."""
    fitted: ExampleTrie
    added: ExampleTrie
    added_rows: Rows

    @classmethod
    def of(
        cls,
        scales: Sequence[Scale],
        rows: Rows,
        classes: NDArray[np.int32],
        numbers: NDArray[np.int64],
        method: Method,
    ) -> Self:
        """Store (examples, features) rows, with their classes and the caller's numbers for them."""
        # The search drops a branch soonest if heavy features come first; among equals, the
        # feature with fewer values makes fewer branches.
        ranked = sorted(range(len(scales)), key=lambda i: (-scales[i].weight, len(scales[i].codes)))
        order = np.array(ranked, np.int64)
        return cls(
            tuple(scales),
            order,
            join([scales[i] for i in order], method),
            np.array([[scales[i].weight / scales[i].spread for i in order]], np.float64),
            _pruning_limits([scales[i].weight for i in order], method.pruning),
            ExampleTrie.of(rows[:, order], classes, numbers),
            ExampleTrie.of(rows[:0], classes[:0], numbers[:0]),
            rows[:0],
        )

    def amend(
        self,
        rows: Rows,
        classes: NDArray[np.int32],
        numbers: NDArray[np.int64],
        removed: NDArray[np.int64],
    ) -> Self:
        """Add and remove examples. The distance stays as it was learned."""
        kept = ~np.isin(self.added.numbers, removed)
        rows = np.concatenate([self.added_rows[kept], rows])
        classes = np.concatenate([self.added.classes[kept], classes])
        numbers = np.concatenate([self.added.numbers[kept], numbers])
        added = ExampleTrie.of(rows[:, self.order], classes, numbers)
        return replace(self, fitted=self.fitted.without(removed), added=added, added_rows=rows)

    @cached_property
    def frequency(self) -> NDArray[np.int64]:
        """The number of examples of each class."""
        present = self.fitted.classes[self.fitted.present]
        return np.bincount(np.concatenate([present, self.added.classes]))

    def vote(self, rows: Rows, rule: VoteRule, width: int = 1) -> Outcome:
        """Classify rows, and give each one's `width` best classes."""
        return self._vote(self._queries(rows), rule, width)

    def vote_and_list(
        self, rows: Rows, rule: VoteRule, width: int, voters: Voters, places: NDArray[np.int64]
    ) -> Outcome:
        """Vote, and write the voters of the rows at these places in `voters`."""
        listing = VoterListing(voters, places, *self._examples_by_leaf)
        return self._vote(self._queries(rows), rule, width, listing)

    def vote_without_each(
        self, which: Places, rows: Rows, weights: Rows, rule: VoteRule, width: int
    ) -> Outcome:
        """Classify some of the fitted rows, each with weights of its own and without itself."""
        values, weights = (np.ascontiguousarray(part[:, self.order]) for part in (rows, weights))
        own = self.fitted.leaf[which], self.fitted.classes[which]
        return self._vote(Queries(values, weights, self.reach, *own), rule, width)

    def nearest(self, rows: Rows, count: int) -> Neighbors:
        """Find each row's `count` nearest examples, nearest first."""
        rule = vote_rule(Method(k=count, k_counts="neighbors"), 0)
        leaves, distances = classic.nearest_leaves(
            self._tries, self.metric, self._queries(rows), rule
        )
        numbers, starts = self._examples_by_leaf
        # A leaf stands for all its examples: repeat it once for each, until the row is full.
        ends = np.minimum(
            np.cumsum(np.where(leaves < 0, 0, np.diff(starts)[leaves]), axis=1), count
        )
        taken = np.diff(ends, axis=1, prepend=0)
        filled = np.arange(count) < ends[:, -1:]
        shift = np.repeat((starts[leaves] - (ends - taken)).ravel(), taken.ravel())
        found, found_distances = np.full(leaves.shape, -1), np.full(leaves.shape, np.inf)
        found[filled] = numbers[shift + np.nonzero(filled)[1]]
        found_distances[filled] = np.repeat(distances.ravel(), taken.ravel())
        return found, found_distances

    def _vote(
        self, queries: Queries, rule: VoteRule, width: int, listing: VoterListing = _NO_LISTING
    ) -> Outcome:
        return classic.vote(self._tries, self.metric, self.frequency, queries, rule, width, listing)

    def _queries(self, rows: Rows) -> Queries:
        values = np.ascontiguousarray(rows[:, self.order])
        return Queries(values, self.weights, self.reach, _NO_EXAMPLE, _NO_EXAMPLE)

    @property
    def _tries(self) -> tuple[classic.Trie, classic.Trie]:
        return self.fitted.trie, self.added.trie

    @cached_property
    def _examples_by_leaf(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        tries = (self.fitted, self.added)
        numbers = [
            part.numbers[part.present][np.argsort(part.leaf[part.present], kind="stable")]
            for part in tries
        ]
        counts = np.concatenate([[0], *(part.trie.examples for part in tries)])
        return np.concatenate(numbers), np.cumsum(counts)


def _pruning_limits(weights: Sequence[float], pruning: float) -> NDArray[np.float64]:
    """A branch that is far for the weight of its features so far seldom ends up near."""
    so_far = np.cumsum(weights, dtype=np.float64)
    return (so_far / so_far[-1]) ** pruning if so_far.any() else np.ones(len(weights))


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
    """Labelled text as columns and scales. Each is made once, however many feature sets use it.

    `label[i]` indexes `names`, or is -1 for an unlabelled word.
    """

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
        return np.flatnonzero(self._form_frequency <= max(options.rare, self._form_frequency.min()))

    def memory(
        self, features: Sequence[Feature], known: bool, options: ClassicOptions
    ) -> InstanceBase:
        """Build the memory for known words, or the one for unknown words."""
        examples = self.examples(known, options)
        places = self.labelled[examples]
        scales = [self.scale(feature, known, options) for feature in features]
        return InstanceBase.of(
            scales, self.rows(features, scales, places), self.label[places], examples, options
        )

    def rows(
        self, features: Sequence[Feature], scales: Sequence[Scale], places: NDArray[np.int64]
    ) -> Rows:
        """Give (places, features): the encoded values of the words at these places."""
        return encode_rows(features, scales, {f: self.column(f) for f in features}, places)

    def lexicon(self, feature: Feature) -> AmbitagLexicon | None:
        """Count the tags that an ambitag is made of. Other features need no lexicon."""
        return self.counted(feature.at(0)) if feature.kind == "ambitag" else None

    def counted(self, ambitag: Feature) -> AmbitagLexicon:
        """Give the tag counts behind an ambitag feature whose offset is 0."""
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
        """Learn a feature's weight and distances from the examples of one memory."""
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
    def _form_frequency(self) -> NDArray[np.int64]:
        forms = self.words.column(FORM).codes[self.labelled]
        return np.bincount(forms)[forms]

    def _spellings_and_tags(self, ambitag: Feature) -> tuple[Column, Column]:
        values, codes = encode(part(name, ambitag.attribute) for name in self.names)
        tags = Column(values, np.append(codes, np.int32(-1))[self.label])
        return self.words.column(source(ambitag)), tags


@dataclass(frozen=True)
class Side:
    """The memory for known words, or the one for unknown words."""

    features: tuple[Feature, ...]
    memory: InstanceBase
    names: Sequence[str]

    def encode(self, columns: Mapping[Feature, Column], places: Places) -> Rows:
        return encode_rows(self.features, self.memory.scales, columns, places)

    def fill_in_tags(self, rows: Rows, words: EncodedWords, places: Places, tags: Tags) -> None:
        """Write the columns of `tag` features into `rows`, from the tags of earlier words."""
        position = words.position[places]
        for at, offset, codes in self.earlier_tags:
            earlier = tags[np.maximum(places + offset, 0)]
            rows[:, at] = codes[np.where(position + offset >= 0, earlier, -1)]

    @cached_property
    def earlier_tags(self) -> list[tuple[int, int, NDArray[np.float64]]]:
        """For each `tag` feature: its column, its offset, and its value by label, then at edges."""
        return [
            (at, f.offset, scale.encode([*(part(tag, f.attribute) for tag in self.names), EDGE]))
            for at, (f, scale) in enumerate(zip(self.features, self.memory.scales, strict=True))
            if f.kind == "tag"
        ]


class SideQueries(NamedTuple):
    """The words that one side classifies: their places, and their encoded values."""

    side: Side
    places: Places
    rows: Rows


@dataclass(frozen=True)
class ClassicModel:
    """A fitted tagger: its two memories, and the lexicons that give words their ambitags."""

    known: Side
    unknown: Side
    lexicons: Mapping[Feature, AmbitagLexicon]
    accented: Mapping[str, str]
    """For forms in capitals, which drop accents: the known spelling that each may stand for."""
    rule: VoteRule
    settled: int | None
    """A form with so many examples of one tag, and at most one other, is not searched for."""

    @classmethod
    def learn(
        cls, data: Training, features: Sequence[Feature], options: ClassicOptions, seed: int
    ) -> Self:
        sides = []
        for known in (True, False):
            used = features_for(features, known)
            sides.append(Side(used, data.memory(used, known, options), data.names))
        ambitags = [AMBITAG, *(f.at(0) for f in features if f.kind == "ambitag")]
        lexicons = {feature: data.counted(feature) for feature in ambitags}
        rule = vote_rule(options, seed)
        return cls(sides[0], sides[1], lexicons, data.accented, rule, options.settled)

    def tag(self, words: EncodedWords, width: int = 1, voters: Voters | None = None) -> Outcome:
        """Give every word's `width` best tags by a vote of its neighbours.

        If `voters` is given, it gets those of the words that needed a search.
        """
        words.spellings.restore_accents(self.accented)
        outcome = self._by_form_alone(words, width)
        chosen = outcome.classes[:, 0]
        for side, places, rows in self._steps(words, self._queries_by_side(words, chosen < 0)):
            side.fill_in_tags(rows, words, places, chosen)
            if voters is None:
                voted = side.memory.vote(rows, self.rule, width)
            else:
                voted = side.memory.vote_and_list(rows, self.rule, width, voters, places)
            outcome.classes[places], outcome.votes[places], outcome.distance[places] = voted
        return outcome

    def nearest(self, words: EncodedWords, tags: Tags, count: int) -> Neighbors:
        """Find the nearest examples of words that `tag` has given these tags."""
        examples = np.full((len(words), count), -1, np.int64)
        distances = np.full((len(words), count), np.inf)
        for side, places, rows in self.describe(words, tags):
            examples[places], distances[places] = side.memory.nearest(rows, count)
        return examples, distances

    def describe(self, words: EncodedWords, tags: Tags) -> list[SideQueries]:
        """Give the values of words that `tag` has tagged: the known ones, then the unknown."""
        queries = self._queries_by_side(words, np.ones(len(words), np.bool_))
        for side, places, rows in queries:
            side.fill_in_tags(rows, words, places, tags)
        return queries

    def _has_new_ambitag(self, form: str) -> bool:
        """Tell whether no example has this known form's ambitag, as happens with a new tag.

        A search would find all the examples equally far from it.
        """
        tags, stored = self.lexicons[AMBITAG].ambitag(form), self._stored_ambitags
        return stored is not None and tags != UNKNOWN and tags not in stored

    def example_rows(self, words: EncodedWords, examples: Examples) -> tuple[Rows, Rows]:
        """Encode new examples for the known side and for the unknown one."""
        words.spellings.restore_accents(self.accented)
        label = labels_by_word(examples, words)
        tags = given_tags(words, examples.labels, label, self.lexicons[AMBITAG])
        columns, places = self._columns(words, tags), examples.position
        return self.known.encode(columns, places), self.unknown.encode(columns, places)

    def recount(self, spellings: Spellings, tags: Sequence[str], changes: Sequence[int]) -> Self:
        """Change how often each form has been seen with its tag."""
        lexicons = {}
        for feature, lexicon in self.lexicons.items():
            parts = (part(tag, feature.attribute) for tag in tags)
            keys = spellings.values(source(feature))
            lexicons[feature] = lexicon.amend(zip(keys, parts, changes, strict=True))
        return replace(self, lexicons=lexicons)

    def amend(
        self, rows: tuple[Rows, Rows], added: Examples, numbers: Places, removed: Places
    ) -> Self:
        """Add examples, as `example_rows` encodes them, and remove others by number."""
        known, unknown = (
            Side(side.features, side.memory.amend(own, added.label, numbers, removed), added.labels)
            for side, own in zip((self.known, self.unknown), rows, strict=True)
        )
        return replace(self, known=known, unknown=unknown)

    def _by_form_alone(self, words: EncodedWords, width: int) -> Outcome:
        """Let a form's own examples vote where a search could not do better. Others get -1."""
        forms, lexicon = words.column(FORM), self.lexicons[AMBITAG]
        classes = np.full((len(forms.values), width), -1, np.int32)
        votes = np.zeros((len(forms.values), width))
        for at, form in enumerate(forms.values):
            if (seen := lexicon.seen(form)) and (
                self._is_settled(seen) or self._has_new_ambitag(form)
            ):
                for rank, tag in enumerate(sorted(seen, key=lambda t: (-seen[t], t))[:width]):
                    classes[at, rank], votes[at, rank] = self._numbers[tag], seen[tag]
        return Outcome(classes[forms.codes], votes[forms.codes], np.zeros(len(words)))

    def _is_settled(self, seen: Mapping[str, int]) -> bool:
        if self.settled is None or not self._uses_form:
            return False
        usual = max(seen.values())
        return usual >= self.settled and sum(seen.values()) - usual <= (usual > 1)

    @cached_property
    def _uses_form(self) -> bool:
        return FORM in self.known.features or AMBITAG in self.known.features

    @cached_property
    def _stored_ambitags(self) -> Mapping[str, int] | None:
        scales = dict(zip(self.known.features, self.known.memory.scales, strict=True))
        return scales[AMBITAG].codes if AMBITAG in scales else None

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.known.names)}

    def _columns(self, words: EncodedWords, tags: Column | None = None) -> dict[Feature, Column]:
        return {
            feature: read(words, feature, self._lexicon(feature), tags)
            for feature in dict.fromkeys(self.known.features + self.unknown.features)
            if feature.kind != "tag" or tags is not None
        }

    def _lexicon(self, feature: Feature) -> AmbitagLexicon | None:
        return self.lexicons[feature.at(0)] if feature.kind == "ambitag" else None

    def _queries_by_side(self, words: EncodedWords, wanted: NDArray[np.bool_]) -> list[SideQueries]:
        """Divide words between the two memories, in the order of their places in sentences."""
        forms, columns = words.column(FORM), self._columns(words)
        seen = [bool(self.lexicons[AMBITAG].seen(form)) for form in forms.values]
        places = np.flatnonzero(wanted)[np.argsort(words.position[wanted], kind="stable")]
        known = np.array(seen, np.bool_)[forms.codes[places]]
        known |= not self.unknown.memory.frequency.any()  # Its examples may all have been removed.
        return [
            SideQueries(side, own, side.encode(columns, own))
            for side, own in ((self.known, places[known]), (self.unknown, places[~known]))
        ]

    def _steps(self, words: EncodedWords, queries: list[SideQueries]) -> Iterator[SideQueries]:
        """Batch the first words of all the sentences, then the second words, and so on.

        If no feature reads an earlier tag, one batch will do for each side.
        """
        longest = int(words.position.max(initial=-1)) + 1
        in_turn = self.known.earlier_tags or self.unknown.earlier_tags
        cuts = np.arange(longest + 1) if in_turn else np.array([0, longest])
        starts = [np.searchsorted(words.position[each.places], cuts).tolist() for each in queries]
        for step in range(len(cuts) - 1):
            for (side, places, rows), start in zip(queries, starts, strict=True):
                if (first := start[step]) < (end := start[step + 1]):
                    yield SideQueries(side, places[first:end], rows[first:end])
