"""The index of the examples' embeddings, which finds the k nearest to a word by cosine distance.

Each label's fitted examples are clustered, and one prototype votes for each cluster. Amendments
vote singly. `Index` keeps both filed in cells for `geiton.kernels.search`.

The word's logits shortlist the cells that are searched, and inform its confidence. They have no
part in the distance or the vote.
"""

import copy
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, compress, repeat
from typing import Annotated, NamedTuple, Self

import numpy as np
from more_itertools import map_reduce, sliced
from msgspec import Meta, Struct
from numpy.typing import NDArray

from geiton.engines.base import Examples, Matches, Nearest, Voters
from geiton.kernels import Floats, compiler
from geiton.kernels.search import (
    EMBEDDING_SIZE,
    EXPONENTIAL,
    FITTED,
    INVERSE,
    LABEL_BLOCK,
    MAJORITY,
    TOP_K,
    Cells,
    Clusters,
    Numbers,
    VoteWeights,
    search,
)
from geiton.labels import is_whole
from geiton.modelfile import Contents, Parts
from geiton.settings import MAX_VOTERS, LearnedOptions
from geiton.vocabulary import Words

if MAX_VOTERS > TOP_K:
    raise ValueError(f"MAX_VOTERS is {MAX_VOTERS}, but the search can select at most {TOP_K}.")

Halves = NDArray[np.float16]

PROTOTYPES_PER_LABEL = 16
LARGE_GROUP = 5_000
"""A group of more examples gets further prototypes for its outliers. Close calls lie among those,
and a second vote would not find them in a cluster of many thousands."""
_OUTLIERS, _OUTLIER_PROTOTYPES = 2_000, 48
_KMEANS_ROUNDS = 2

_CONFIRMATIONS_IF_CLEAR = 8
"""Of a cell's amendments that agree with the encoder, so many are compared with a clear word."""
_CORRECTIONS_IF_UNLIKELY = 2
"""Of those that disagree, so many are compared when the cell's label is unlikely."""
_LEAST_RARITY = 0.1
"""The rarity below which a form's bonus is too small to matter, unless it has been corrected."""
_MOST_BASE_COUNT = 3
"""A base's habits yield to the user's: against answers that agree, its examples of a form count
as so many at most."""

_EXACT_COSINES = 1 << 22
"""The most cosines that `nearest` holds at once."""
_SCHEMES = {"exponential": EXPONENTIAL, "inverse": INVERSE, "majority": MAJORITY}


class Prototypes(NamedTuple):
    """The few examples of each label that stand for the rest in a vote, each for a cluster."""

    numbers: Numbers
    """(clusters,): group by group, and each group's most central one first."""
    cluster: Numbers
    """(examples,): the nearest prototype of its group, or `len(numbers)` for none."""

    @classmethod
    def choose(cls, embeddings: Halves, group: Numbers) -> Self:
        """Cluster each group of examples, and take the clusters' medoids."""
        order = np.argsort(group, kind="stable").astype(np.int32)
        numbers, cluster = list[int](), np.empty_like(order)
        for members in np.split(order, np.flatnonzero(np.diff(group[order])) + 1):
            own = embeddings[members].astype(np.float32)
            medoids = _medoids(own, PROTOTYPES_PER_LABEL)
            if len(own) > LARGE_GROUP:
                outliers = np.argsort((own @ own[medoids].T).max(axis=1), kind="stable")[:_OUTLIERS]
                further = outliers[_medoids(own[outliers], _OUTLIER_PROTOTYPES)]
                medoids = np.append(medoids, further[~np.isin(further, medoids)])
            cluster[members] = len(numbers) + _nearest_medoids(own, medoids)
            numbers += members[medoids].tolist()
        return cls(np.array(numbers, np.int32), cluster)

    def without(
        self, alive: NDArray[np.bool_], changed: Numbers, original: Self, clusters: Clusters
    ) -> Self:
        """Let the nearest remaining example replace each removed prototype of the `changed` groups.

        It starts from the `original` choice, so that the order of removals cannot matter.
        """
        embeddings, group = clusters.halves.view(np.float16), clusters.group
        numbers, cluster = self.numbers.copy(), np.where(alive, self.cluster, len(self.numbers))
        for each in changed.tolist():
            places = np.flatnonzero(group[original.numbers] == each)
            members = np.flatnonzero((group == each) & alive)
            if len(members) and len(places):
                own, chosen = embeddings[members].astype(np.float32), original.numbers[places]
                dead = ~alive[chosen]
                medoids = np.searchsorted(members, chosen)
                medoids[dead] = (embeddings[chosen[dead]].astype(np.float32) @ own.T).argmax(axis=1)
                numbers[places] = members[medoids]
                cluster[members] = places[_nearest_medoids(own, medoids)]
        return type(self)(numbers, cluster)

    def clusters(self, embeddings: Halves, group: Numbers) -> Clusters:
        """List each cluster's members, for compiled code."""
        count = len(self.numbers)
        # numpy sorts small integers in linear time.
        members = np.argsort(self.cluster.astype(np.min_scalar_type(count)), kind="stable")
        starts = np.append(0, np.cumsum(np.bincount(self.cluster, minlength=count)[:count]))
        return Clusters(
            embeddings.view(np.uint16), group, self.cluster, members.astype(np.int32), starts
        )


def _nearest_medoids(embeddings: Floats, medoids: NDArray[np.int64]) -> NDArray[np.int64]:
    """Assign each example to a medoid, and a medoid to itself. Of repeats, the first counts."""
    distinct, places = np.unique(medoids, return_index=True)
    nearest: NDArray[np.int64] = places[(embeddings @ embeddings[distinct].T).argmax(axis=1)]
    nearest[distinct] = places
    return nearest


def _medoids(embeddings: Floats, count: int) -> NDArray[np.int64]:
    """Cluster by k-means from farthest-first seeds, and take the example nearest each centre."""
    centrality = embeddings @ embeddings.sum(axis=0)
    chosen = np.arange(len(embeddings))
    if len(embeddings) > count:
        seeds = [int(centrality.argmax())]
        cosines = embeddings @ embeddings[seeds[0]]
        for _ in range(count - 1):
            seeds.append(int(cosines.argmin()))
            np.maximum(cosines, embeddings @ embeddings[seeds[-1]], out=cosines)
        centres = embeddings[seeds]
        for _ in range(_KMEANS_ROUNDS):
            members = np.eye(len(seeds), dtype=np.float32)[(embeddings @ centres.T).argmax(axis=1)]
            centres = members.T @ embeddings
            centres /= np.linalg.norm(centres, axis=1, keepdims=True) + 1e-9
        chosen = np.unique((embeddings @ centres.T).argmax(axis=0))
    return chosen[np.argsort(-centrality[chosen], kind="stable")]


class Rows(NamedTuple):
    """Examples that can vote, as columns: prototypes, or amendments."""

    embeddings: Floats
    example: Numbers
    label: Numbers
    guess: Numbers
    """The label that the encoder gives it. It is in that label's cell too, to be found by the words
    like it."""
    form: Numbers
    """The number of an amendment's form, or FITTED."""
    rarity: Floats
    """1 / (1 + the fitted examples of its form): how little the encoder can know about it. Answers
    that agree raise it."""
    size: Numbers
    """The number of examples that it stands for."""


def file_in_cells(
    prototypes: Rows, amendments: Rows, labels: int, forms: int, *, exhaustive: bool
) -> Cells:
    """Join the rows into one table, and file them by label and by form.

    A search may read only the start of a label's cell, so its members have four ranks: the first
    prototype, the corrections, the other prototypes, and the amendments that confirm the encoder's
    guess. With `exhaustive`, no amendment is ever skipped.
    """
    rows = Rows._make(map(np.concatenate, zip(prototypes, amendments, strict=True)))
    everyone, fitted = np.arange(len(rows.label), dtype=np.int32), len(prototypes.label)
    wrong = amendments.guess != amendments.label
    by_form = exhaustive | (amendments.rarity >= _LEAST_RARITY)
    by_form |= np.isin(amendments.form, amendments.form[wrong])
    added = everyone[fitted:]
    members = np.concatenate([everyone, added[wrong], added[by_form]])
    cell = np.concatenate([rows.label, amendments.guess[wrong], labels + amendments.form[by_form]])
    rank = np.full(len(members), 2)
    rank[added] = np.where(wrong | exhaustive, 1, 3)
    rank[np.unique(prototypes.label, return_index=True)[1]] = 0
    # Amendments are ordered by a coordinate, so that the order in which they came cannot matter.
    coordinate = np.where(members >= fitted, rows.embeddings[members, 0], 0)
    order = np.lexsort((coordinate, 4 * cell + rank))
    counts = np.bincount(4 * cell + rank, minlength=4 * (labels + forms)).reshape(-1, 4)
    sizes, (first, corrections, others, confirmations) = counts.sum(axis=1), counts[:labels].T
    kept = corrections if exhaustive else np.minimum(corrections, _CORRECTIONS_IF_UNLIKELY)
    return Cells(
        compiler.aligned(rows.embeddings),
        *(rows.example, rows.label, rows.form, rows.rarity, rows.size),
        members=members[order],
        starts=np.append(0, np.cumsum(sizes)),
        if_unlikely=np.minimum(1 + kept, sizes[:labels]),
        if_clear=first + corrections + others + np.minimum(confirmations, _CONFIRMATIONS_IF_CLEAR),
    )


class Weighting(Struct, frozen=True, forbid_unknown_fields=True):
    """The numbers of a vote that are not settings. A model file keeps its own."""

    base_weight: Annotated[float, Meta(ge=1e-3, le=1)] = 0.05
    """What a base's example counts for, beside one of the user's."""


class Index:
    """Every fitted example's embedding, the prototypes among them, and the amendments."""

    def __init__(
        self,
        embeddings: Halves,
        examples: Examples,
        tag_embeddings: Floats,
        prototypes: Prototypes,
        options: LearnedOptions,
        weighting: Weighting,
    ) -> None:
        self._embeddings = embeddings = compiler.aligned(embeddings)
        self._label, self._group = examples.label, groups_of(examples)
        self._doubtful = examples.doubtful
        self._options, self._weighting, self._exact = options, weighting, options.search == "exact"
        self.label_embeddings = tag_embeddings
        """(fitted labels, EMBEDDING_SIZE)"""
        self.labels, self._padded_labels = len(tag_embeddings), _padded(tag_embeddings)
        """With the labels that came in amendments."""
        self._form_counts = _FormCounts(examples)
        self._original = self._prototypes = prototypes
        self._alive = np.ones(len(embeddings), np.bool_)
        self._clusters = prototypes.clusters(embeddings, self._group)
        self._fitted = self._fitted_rows()
        self._added = Rows._make(column[:0] for column in self._fitted)
        self._added_forms: dict[str, int] = {}
        self._next_number, self._vote_group = len(embeddings), self._group
        """By example, amendments included. It is odd for those that vote as a base's do."""
        self._cells = file_in_cells(self._fitted, self._added, self.labels, 0, exhaustive=True)

    @classmethod
    def build(
        cls, embeddings: Floats, examples: Examples, tag_embeddings: Floats, options: LearnedOptions
    ) -> Self:
        """Index the examples' embeddings, rounded as the model file will round them."""
        halves = embeddings.astype(np.float16)
        prototypes = Prototypes.choose(halves, groups_of(examples))
        return cls(halves, examples, tag_embeddings, prototypes, options, Weighting())

    def subset(self, examples: Examples, kept: NDArray[np.int64], tag_embeddings: Floats) -> Self:
        doubtful = np.flatnonzero(np.isin(kept, self._doubtful)).tolist()
        halves, examples = self._embeddings[kept], replace(examples, doubtful=doubtful)
        prototypes = Prototypes.choose(halves, groups_of(examples))
        return type(self)(
            halves, examples, tag_embeddings, prototypes, self._options, self._weighting
        )

    def save(self) -> Contents:
        numbers, cluster = self._original
        return {
            "points": self._embeddings,
            "voters": numbers,
            "clusters": cluster,
            "vote": self._weighting,
            "doubtful": np.array(self._doubtful, np.int32),
        }

    @classmethod
    def load(
        cls, parts: Parts, examples: Examples, tag_embeddings: Floats, options: LearnedOptions
    ) -> Self:
        shape = (len(examples), EMBEDDING_SIZE)
        embeddings = parts.array("points", np.float16, shape, finite=False)
        # One quick pass: without the exponent's highest bit, a number is between -2 and 2.
        bits = np.bitwise_or.reduce(embeddings.view(np.uint64), axis=None, keepdims=True)
        parts.require(not (bits.view(np.uint16) & 0x4000).any(), "points holds values out of range")
        numbers = parts.array("voters", np.int32, (None,), within=(0, len(examples)))
        parts.require(0 < len(numbers) == len(set(numbers.tolist())), "its prototypes are wrong")
        cluster = parts.array("clusters", np.int32, (len(examples),), within=(0, len(numbers) + 1))
        weighting = parts.json("vote", Weighting)
        doubtful = parts.array("doubtful", np.int32, (None,), within=(0, len(examples)))
        examples = replace(examples, doubtful=doubtful.tolist())
        cluster[numbers] = np.arange(len(numbers))
        prototypes = Prototypes(numbers, cluster)
        return cls(embeddings, examples, tag_embeddings, prototypes, options, weighting)

    def _fitted_rows(self) -> Rows:
        numbers, sizes = self._prototypes.numbers, np.diff(self._clusters.starts).astype(np.int32)
        if self._exact:
            numbers = np.arange(len(self._alive), dtype=np.int32)
            sizes = self._alive.astype(np.int32)
        numbers, sizes = numbers[sizes > 0], sizes[sizes > 0]
        embeddings, label = self._embeddings[numbers].astype(np.float32), self._label[numbers]
        form, rarity = np.full_like(label, FITTED), np.zeros(len(label), np.float32)
        return Rows(embeddings, numbers, label, label, form, rarity, sizes)

    def amended(
        self,
        embeddings: Floats,
        added: Examples,
        tag_embeddings: Floats,
        removed: NDArray[np.int64],
    ) -> Self:
        """Give an index with examples added and removed.

        `embeddings` are those of the added examples, and `tag_embeddings` the new labels'.
        """
        new, keys = copy.copy(self), [form.lower() for form in added.forms]
        new._added_forms = forms = self._added_forms.copy()
        fresh = Rows(
            embeddings,
            np.arange(len(added), dtype=np.int32) + self._next_number,
            added.label,
            (embeddings @ self.label_embeddings.T).argmax(axis=1).astype(np.int32),
            np.array([forms.setdefault(key, len(forms)) for key in keys], np.int32),
            np.zeros(len(added), np.float32),
            np.ones(len(added), np.int32),
        )
        staying = ~np.isin(self._added.example, removed)
        columns = zip(self._added, fresh, strict=True)
        new._added = Rows._make(np.concatenate([old[staying], more]) for old, more in columns)
        new._next_number += len(added)
        if len(tag_embeddings):
            widened = np.vstack([self._padded_labels.T[: self.labels], tag_embeddings])
            new.labels, new._padded_labels = len(widened), _padded(widened)
        if len(fitted := removed[removed < len(self._alive)]):
            new._remove(fitted)
        amendments, is_doubtful = new._weigh_amendments(added.labels)
        new._vote_group = np.pad(self._group, (0, new._next_number - len(self._group)))
        new._vote_group[amendments.example] = is_doubtful
        new._cells = file_in_cells(
            new._fitted, amendments, new.labels, len(forms), exhaustive=self._exact
        )
        return new

    def _weigh_amendments(self, labels: Sequence[str]) -> tuple[Rows, NDArray[np.bool_]]:
        """Give the amendments with their rarity, which sets their bonus, and mark the doubtful.

        A lone answer may be a slip, and is weighed against all the examples of its form. Answers
        that agree are the user's convention, and gain with the number that contradict the encoder,
        less those that confirm it.
        """
        rows, forms = self._added, list(self._added_forms)
        own, base = self._form_counts.of(forms)[:, rows.form]
        pairs = [
            (forms[f], label)
            for f, label in zip(rows.form.tolist(), rows.label.tolist(), strict=True)
        ]
        answers = Counter(pairs)
        is_alone = np.array([answers[pair] == 1 for pair in pairs], np.bool_)
        for row in np.flatnonzero(is_alone & (own > 0) & (base > 0)).tolist():
            is_alone[row] = not self._alive[self._form_counts.own_examples(*pairs[row])].any()
        agrees = rows.guess == rows.label
        against = np.where(agrees, -1, np.array(list(map(is_whole, labels)))[rows.label])
        net = np.where(is_alone, 1, np.bincount(rows.form, against)[rows.form].clip(1))
        rarity = 1 / (1 + own + np.where(is_alone, base, np.minimum(base, _MOST_BASE_COUNT)))
        if_own = np.minimum(rarity * net**3, net / (1 + _MOST_BASE_COUNT))
        rarity = np.maximum(rarity, np.where(own > 0, if_own, rarity * net * (base > 0)))
        is_doubtful = is_alone & ~agrees & (base > _MOST_BASE_COUNT)
        return rows._replace(rarity=rarity.astype(np.float32)), is_doubtful

    def _remove(self, examples: NDArray[np.int64]) -> None:
        self._alive = self._alive.copy()
        self._alive[examples] = False
        changed = np.unique(self._group[examples])
        self._prototypes = self._prototypes.without(
            self._alive, changed, self._original, self._clusters
        )
        self._clusters = self._prototypes.clusters(self._embeddings, self._group)
        self._fitted = self._fitted_rows()

    def match(self, queries: Floats, sentences: Words, width: int) -> Matches:
        """Find the voters of words with these (words, EMBEDDING_SIZE) embeddings.

        Without their `sentences`, an amendment gets no bonus for having a word's own form.
        """
        words = len(queries)
        labels, scores = np.empty((words, width), np.int32), np.empty((words, width), np.float32)
        distance, voters = np.empty(words, np.float32), Voters.none(words, self._options.k)
        clusters = self._clusters._replace(group=self._vote_group)
        forms, weights = self._forms_of(sentences, words), self._vote_weights()
        tables = self._padded_labels, self._cells, clusters
        search(queries, forms, *tables, self._exact, weights, (labels, scores, distance), voters[:])
        return Matches(labels, scores, distance, voters)

    def _vote_weights(self) -> VoteWeights:
        options = self._options
        # Until the user's own examples are fitted, one slip must not outweigh a whole base.
        base_weight = self._weighting.base_weight if self._form_counts.has_own else 1
        return VoteWeights(_SCHEMES[options.votes], float(options.decay), float(base_weight))

    def nearest(self, queries: Floats, count: int) -> Nearest:
        """Find the `count` nearest of all the examples that remain, by brute force."""
        fitted, added = np.flatnonzero(self._alive).astype(np.int32), self._added
        numbers = np.concatenate([fitted, added.example])
        embeddings = np.concatenate([self._embeddings[fitted], added.embeddings], dtype=np.float32)
        found = Nearest(
            np.full((len(queries), count), -1, np.int32), np.ones((len(queries), count), np.float32)
        )
        listed = min(count, len(numbers))
        step = max(_EXACT_COSINES // (len(numbers) + 1), 16)
        for here in sliced(np.arange(len(queries)), step):
            cosines = queries[here] @ embeddings.T
            best = np.argpartition(-cosines, max(listed - 1, 0), axis=1)[:, :listed]
            best = np.take_along_axis(best, np.argsort(-np.take_along_axis(cosines, best, 1)), 1)
            found.examples[here, :listed] = numbers[best]
            found.distances[here, :listed] -= np.minimum(np.take_along_axis(cosines, best, 1), 1)
        return found

    def _forms_of(self, sentences: Words, words: int) -> Numbers:
        if not (self._added_forms and sentences):
            return np.full(words, -1, np.int32)
        keys = map(str.lower, chain.from_iterable(sentences))
        return np.fromiter(map(self._added_forms.get, keys, repeat(-1)), np.int32, words)


def _padded(label_embeddings: Floats) -> Floats:
    """Give (EMBEDDING_SIZE, labels), with columns of zeros up to a multiple of LABEL_BLOCK."""
    count = len(label_embeddings)
    padded = np.zeros((EMBEDDING_SIZE, count + -count % LABEL_BLOCK), np.float32)
    padded[:, :count] = label_embeddings.T
    return compiler.aligned(padded)


class _FormCounts:
    """The fitted examples of each form. They are counted when the first amendment comes."""

    def __init__(self, examples: Examples) -> None:
        self._examples = replace(examples, guesses=None, raw_text=(), start=None)
        self._label, self._own = examples.label, examples.own
        self.has_own = self._own.any()

    def of(self, forms: Collection[str]) -> NDArray[np.int64]:
        """Give (2, forms): the user's examples of each, and the bases'."""
        return np.array([[counts[form] for form in forms] for counts in self._counts], np.int64)

    def own_examples(self, form: str, label: int) -> list[int]:
        return self._own_examples.get((form, label), [])

    @cached_property
    def _own_examples(self) -> dict[tuple[str, int], list[int]]:
        numbers, labels = np.flatnonzero(self._own).tolist(), self._label.tolist()
        forms = self._examples.forms
        return map_reduce(numbers, lambda number: (forms[number].lower(), labels[number]))

    @cached_property
    def _counts(self) -> list[Counter[str]]:
        every = self._examples.forms
        chosen = (compress(every, mask.tolist()) for mask in (self._own, ~self._own))
        return [Counter(map(str.lower, forms)) for forms in chosen]


def groups_of(examples: Examples) -> Numbers:
    """Number the groups that are clustered separately: a label's own examples, then its bases'.

    A doubtful example goes with the bases', and so has their weight in a vote.
    """
    groups = (2 * examples.label + ~examples.own).astype(np.int32)
    groups[list(examples.doubtful)] |= 1
    return groups
