"""From a word's neighbours to its tag, its confidence and the evidence for both."""

import copy
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import accumulate, chain, compress, pairwise
from typing import Annotated, NamedTuple, Self

import numpy as np
from msgspec import Meta, Struct, structs
from numpy.typing import NDArray

from geiton.document import SYNTAX, Sentence
from geiton.engines.base import Engine, Examples, Matches, Nearest, Voters, engine_class
from geiton.entities import MANY_ENTITY_WORDS, OUTSIDE
from geiton.kernels.compiler import one_thread
from geiton.kernels.voting import (
    LARGEST_CALIBRATION_WEIGHT,
    Weight,
    Weights,
    break_ties,
    complete,
    elect,
    forward_backward,
    predictors_of,
    share_out,
    softmax,
    viterbi,
)
from geiton.labels import NOTHING, compose, is_typo, is_whole, parse, without_typo
from geiton.memory import (
    Keys,
    Memory,
    StoredSentence,
    is_among,
    load_memory,
    records_of,
)
from geiton.modelfile import Contents, Parts, nest
from geiton.results import DECIDED_BY, WIDTH, ArcNeighbor, Neighbor, Prediction, rounded
from geiton.settings import MAX_VOTERS, Layer, Settings
from geiton.text.lexicon import Lexicon
from geiton.unfamiliar import (
    FOREIGN_CONFIDENCE,
    RULE_CONFIDENCE,
    FormStatistics,
    allowed_tags,
    default_tag,
    foreign_words,
    seen_in_capitals,
    symbol_tags,
)
from geiton.vocabulary import Batch, Vocabulary, Words

_PRIOR_STRENGTH = 1.0


class SpanRules(Struct, frozen=True, forbid_unknown_fields=True):
    """A layer with these keeps addresses out of its spans, and knows its words in capitals."""

    votes_on_ends: bool = False
    """Whether a word's voters also say if its entity goes on. They tell only if they were found
    by an encoder that has learned that."""
    suggested: Annotated[int, Meta(ge=0)] = 0
    """The suggested entities that its encoder has learned from."""

    @classmethod
    def of(cls, memory: Memory, settings: Settings) -> Self | None:
        if settings.layer().kind != "span":
            return None
        inside = memory.counts[[label != OUTSIDE for label in memory.labels]].sum()
        return cls(settings.engine != "classic" and int(inside) >= MANY_ENTITY_WORDS)


class Calibration(Struct, frozen=True, forbid_unknown_fields=True):
    """Turns an engine's scores into probabilities that mean what they say.

    This is temperature scaling (Guo et al., 2017) with two additions. The temperature depends on
    how familiar the word is, and some probability is kept for a tag that no neighbour suggested.
    Both are linear in four predictors: a constant, being unknown, rarity, and distance.
    """

    sharpness: Weights = (0.0, 0.0, 0.0, 0.0)
    """The logarithm of the inverse temperature."""
    elsewhere: Weights = (-7.0, 1.0, 2.0, 0.0)
    """The log odds of "none of these" against the best label."""
    heads: tuple[Weight, Weight] = (1.0, 0.0)
    """For arcs: the slope and the intercept that correct the log odds of a head (Platt, 1999)."""
    spans: SpanRules | None = None
    """None for other kinds of layer, and in a model that was fitted without such rules."""

    @classmethod
    def fit(cls, matches: Matches, seen: NDArray[np.float32], right: NDArray[np.bool_]) -> Self:
        """Fit by likelihood. `right` is (words, width); a weak prior steadies small samples."""
        from scipy.optimize import minimize  # Slow to import, and tagging has no need of it.

        default = cls()
        prior = np.array([*default.sharpness, *default.elsewhere])
        predictors = np.array(list(map(predictors_of, seen.tolist(), matches.distance.tolist())))
        gaps = _gaps(matches)
        outcomes = np.column_stack([right, ~right.any(axis=1)])

        def loss(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
            sharpness, elsewhere = np.clip(weights.reshape(2, -1) @ predictors.T, -30, 30)
            scaled = gaps * np.exp(sharpness)[:, None]
            odds = np.column_stack([np.exp(scaled) * (matches.labels >= 0), np.exp(elsewhere)])
            wanted = (odds + 1e-12) * outcomes
            total, hit = odds.sum(axis=1, keepdims=True), wanted.sum(axis=1, keepdims=True)
            d_logits = odds / total - odds * outcomes / hit
            gradient = (
                np.stack([(d_logits[:, :-1] * scaled).sum(axis=1), d_logits[:, -1]]) @ predictors
            )
            drift = weights - prior
            value = np.log(total / hit).sum() + _PRIOR_STRENGTH * drift @ drift / 2
            return value, gradient.ravel() + _PRIOR_STRENGTH * drift

        bounds = [(-LARGEST_CALIBRATION_WEIGHT, LARGEST_CALIBRATION_WEIGHT)] * len(prior)
        found = minimize(loss, prior, jac=True, method="L-BFGS-B", bounds=bounds).x
        sharpness, elsewhere = found.round(4).reshape(2, -1).tolist()
        return cls(tuple(sharpness), tuple(elsewhere))

    def probabilities(self, matches: Matches, seen: NDArray[np.float32]) -> NDArray[np.float32]:
        """Give (words, width). `seen` counts each word's form among the examples."""
        shares = np.empty(matches.labels.shape, np.float32)
        softmax(*matches[:3], seen, self.sharpness, self.elsewhere, shares)
        return shares


def uncertainty(probabilities: NDArray[np.float32]) -> NDArray[np.float32]:
    """Score words by how narrowly their tag won: (words, width) -> (words,), from 0 to 1."""
    doubt: NDArray[np.float32] = 1 - probabilities[:, 0] + probabilities[:, 1]
    return np.maximum(np.minimum(doubt, 1), 0)


def _gaps(matches: Matches) -> NDArray[np.float32]:
    scores = np.where(matches.labels >= 0, matches.scores, np.float32(-1e4))
    gaps: NDArray[np.float32] = scores - scores[:, :1]
    return gaps


_HEAD = ""  # No feature has an empty name.


def attributes(tag: str) -> list[tuple[str, str]]:
    """List the head and the features that a tag has, as (attribute, value)."""
    head, features, _ = parse(tag)
    present = [feature for feature in features if feature[1] != NOTHING]
    return present if head is None else [(_HEAD, head), *present]


def agreement(partial: Sequence[str], tags: Sequence[str]) -> NDArray[np.bool_]:
    """Tell which tags say all that each partial label says: (partial, tags)."""
    if not partial:
        return np.zeros((0, len(tags)), np.bool_)
    having: dict[tuple[str, str], list[int]] = {}
    for number, tag in enumerate(tags):
        for name, value in attributes(tag):
            having.setdefault((name, value), []).append(number)
            having.setdefault((name, NOTHING), []).append(number)  # Has some value for it.
    sizes = np.array([len(parse(tag).features) for tag in tags])
    table = np.ones((len(partial), len(tags)), np.bool_)
    for row, (head, features, is_open) in zip(table, map(parse, partial), strict=True):
        for name, value in features if head is None else ((_HEAD, head), *features):
            has = np.zeros(len(tags), np.bool_)
            has[having.get((name, value), [])] = True
            row &= ~has if value == NOTHING and name != _HEAD else has
        if not is_open:
            row &= sizes == sum(value != NOTHING for _, value in features)
    return table


def tags_for(labels: Collection[str]) -> tuple[str, ...]:
    """List the whole labels, and for each partial one that none of them fits, what it knows."""
    whole = sorted(label for label in labels if is_whole(label))
    partial = sorted(label for label in labels if not is_whole(label))
    unmet = np.flatnonzero(~agreement(partial, whole).any(axis=1))
    known = (parse(partial[number]) for number in unmet)
    return tuple(sorted({*whole, *(compose(head, dict(features)) for head, features, _ in known)}))


class TagSet:
    """Turns votes for labels into votes for tags."""

    def __init__(
        self, labels: Sequence[str], counts: NDArray[np.int64], extra: Iterable[str] = ()
    ) -> None:
        """`counts` are the examples that each label has. One with none gives no tag.

        `extra` are tags that a rule may give, though no example has them.
        """
        live = [label for label, count in zip(labels, counts.tolist(), strict=True) if count]
        self.tags = tags_for([*(live or labels), *extra])
        self.numbers = {tag: number for number, tag in enumerate(self.tags)}
        partial = [label for label in live if not is_whole(label)]
        self.fitting = agreement(partial, self.tags)
        """(partial labels, tags)"""
        self.rows = {label: row for row, label in enumerate(partial)}
        # The last entry of these two answers for the label -1.
        self.row_of = np.array([*(self.rows.get(label, -1) for label in labels), -1], np.int32)
        self.tag_of = np.array([*(self.numbers.get(label, -1) for label in labels), -1], np.int32)
        self._merged = len(set(labels)) < len(labels)
        self._simplest = np.argsort([len(parse(tag).features) for tag in self.tags], kind="stable")
        for number in np.flatnonzero(self.row_of >= 0).tolist():
            self.tag_of[number] = self.plainest(labels[number])

    def plainest(self, partial: str) -> int:
        """Find the tag that fits a partial label and adds the least to it."""
        return int(self._simplest[self.fitting[self.rows[partial], self._simplest].argmax()])

    def share_out(
        self, labels: NDArray[np.int32], shares: NDArray[np.float32]
    ) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
        """Give (words, width) tags and their probabilities, best first.

        A partial label's share goes to the tags in the running that fit it, in proportion to
        their own: it is silent about what it does not know.
        """
        tags = self.tag_of.take(labels)
        if self.rows or self._merged:
            share_out(tags, shares, self.row_of[labels], self.fitting)
            order = np.where(tags < 0, 1, -shares).argsort(axis=1, kind="stable")
            rows = np.arange(len(tags))[:, None]
            return tags[rows, order], shares[rows, order]
        return tags, shares

    def tally(
        self,
        labels: NDArray[np.int32],
        votes: NDArray[np.float32],
        candidates: NDArray[np.int32],
        shares: NDArray[np.float32],
    ) -> NDArray[np.int32]:
        """Put the tag with the most votes first among each word's candidates, in place.

        Gives the tag that each voter voted for. A partial label votes for the leading tag that
        fits it. The candidates' order settles ties.
        """
        voted = self.tag_of.take(labels)
        if self.rows:
            totals = np.zeros(len(self.tags) + 1, np.float32)
            complete(voted, votes, self.row_of[labels], self.fitting, candidates, totals)
        elect(voted, votes, candidates, shares, np.zeros(len(self.tags) + 1))
        return voted


_UNSUGGESTED = 1e-9
_LEAST_SUPPORT = np.float32(0.02)
"""Added to each side of a vote on an entity's end, since even a unanimous one can be wrong."""


class EntityDecoder:
    """Chooses IOB2 tags a sentence at a time, so that `I-X` follows only `B-X` or `I-X`."""

    def __init__(self, tags: Sequence[str]) -> None:
        numbers = {tag: number for number, tag in enumerate(tags)}
        # Where a corpus never begins an entity with B-X, as in IOB1, I-X has to be free to.
        self._opener = np.array(
            [numbers.get(f"B{tag[1:]}", -1) if tag.startswith("I-") else -1 for tag in tags],
            np.int32,
        )

    def decode(
        self,
        candidates: NDArray[np.int32],
        probabilities: NDArray[np.float32],
        offsets: NDArray[np.int64],
        fixed: NDArray[np.bool_],
        goes_on: NDArray[np.float32] | None = None,
    ) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
        """Put the tags of the likeliest valid sequence first, with their marginal probabilities.

        A `fixed` word keeps its first candidate. `goes_on` is (words,): the chance that each
        word's entity goes on. It gives both words a say in a boundary, as BIOES tags do. It stays
        out of the probabilities, which would otherwise tell errors less well.
        """
        words, width = candidates.shape
        emissions = np.full((words, len(self._opener) + 1), _UNSUGGESTED)
        emissions[fixed] = 0
        rows = np.arange(words)[:, None]
        emissions[rows, candidates] = probabilities + _UNSUGGESTED
        emissions = np.ascontiguousarray(emissions[:, :-1])  # The last column took the pads.
        path, marginals = np.empty(words, np.int64), np.empty_like(emissions)
        weighted = emissions
        if goes_on is not None:
            before = goes_on[rows - 1]
            before[offsets[:-1]] = 0
            weighted = emissions * (np.where(self._opener < 0, 1 - before, before) + _LEAST_SUPPORT)
        viterbi(
            weighted, self._opener, offsets, np.empty(emissions.shape, np.int64), path, marginals
        )
        forward_backward(emissions, self._opener, offsets, np.empty_like(emissions), marginals)
        marginals *= probabilities.sum(axis=1, keepdims=True) / marginals.sum(axis=1, keepdims=True)
        rank = -marginals
        rank[rows[:, 0], path] = -2
        order = rank.argsort(axis=1, kind="stable")[:, :width]
        tags, shares = np.full((words, width), -1, np.int32), np.zeros((words, width), np.float32)
        tags[:, : order.shape[1]] = order
        shares[:, : order.shape[1]] = marginals[rows, order]
        if np.count_nonzero(fixed):
            tags[fixed], shares[fixed] = candidates[fixed], probabilities[fixed]
        return tags, shares


Neighbors = tuple[Neighbor, ...]

_DIGITS = 6
_UNITS = 10**_DIGITS


def list_voters(
    memory: Memory,
    voters: Voters,
    voted: NDArray[np.int32],
    tags: Sequence[str],
    winners: NDArray[np.int32],
    count: int,
) -> list[Neighbors]:
    """Give up to `count` voters of each word. `voted` says which of `tags` each voted for."""
    units = np.rint(voters.votes * np.float64(_UNITS)).astype(np.int64)
    break_ties(units, voted, winners, np.zeros(len(tags) + 1, np.int64))
    listed = voters.examples >= 0
    listed[:, count:] = False
    chosen = np.array(tags, object)[voted[listed]]
    partial = np.array([None if is_whole(label) else label for label in memory.labels], object)
    described = memory.describe(voters.examples[listed])
    forms, words, indices, texts, sent_ids, sources, *heads = described
    flat = tuple(
        map(
            ArcNeighbor if heads else Neighbor,
            forms,
            chosen.tolist(),
            rounded(voters.distances[listed]),
            words,
            indices,
            texts,
            sent_ids,
            (units[listed] / _UNITS).tolist(),
            voters.stands_for[listed].tolist(),
            sources,
            partial[voters.labels[listed]].tolist(),
            *heads,
        )
    )
    ends = accumulate(listed.sum(axis=1).tolist(), initial=0)
    return [flat[first:end] for first, end in pairwise(ends)]


def led_by(own: Neighbor, tag: str, others: Neighbors, count: int) -> Neighbors:
    """Put a word's own label first, with the whole vote."""
    label = None if own.tag == tag else own.tag
    rest = (
        structs.replace(other, vote=0.0)
        for other in others
        if other.words is not own.words or other.index != own.index
    )
    return (structs.replace(own, tag=tag, label=label, vote=1.0), *rest)[:count]


def add_nearest(
    memory: Memory, listed: list[Neighbors], nearest: Nearest, count: int
) -> list[Neighbors]:
    """Fill each word's list with the nearest examples that did not vote."""
    longer = []
    for shown, examples, distances in zip(listed, *nearest, strict=True):
        found = map(memory.neighbor, examples[examples >= 0].tolist(), rounded(distances))
        taken = {(id(neighbor.words), neighbor.index) for neighbor in shown}
        longer.append((*shown, *(n for n in found if (id(n.words), n.index) not in taken))[:count])
    return longer


_Tags = NDArray[np.int32]
_Shares = NDArray[np.float32]
_STAND_IN_SHAPE = (4096, 32)
_LABEL, _SEQUENCE = DECIDED_BY.index("label"), DECIDED_BY.index("sequence")
_CORRECTION, _SPELLING = DECIDED_BY.index("correction"), DECIDED_BY.index("spelling")


class Choice(NamedTuple):
    """The tags of one batch of words, and how they came about."""

    tags: _Tags
    shares: _Shares
    decided_by: NDArray[np.int8]
    voters: Voters
    voted: _Tags
    """(words, voters): the tag that each voted for."""
    winners: _Tags
    """(words,): the vote's own tag, before any other rule."""


Tagging = Callable[[Words], list[list[str]]]
"""Gives the tags of sentences in the layer that another one follows."""


class Fitted(NamedTuple):
    """What fitting an engine on one layer gives, and what a later fit takes from a model."""

    engine: Engine
    memory: Memory
    calibration: Calibration
    held_out_accuracy: float | None = None
    held_out_f1: float | None = None
    lexicon: Lexicon | None = None
    seen: Keys = frozenset()
    """Labelled sentences outside the memory that its encoder, or its teacher, has learned."""

    def seen_keys(self) -> Keys:
        return self.memory.keys() | self.seen

    @property
    def settings(self) -> Settings:
        """Those given, with whatever the engine has pinned, such as a revision."""
        return self.engine.settings


class Voter(ABC):
    """Tags one layer: its memory, and the rules that make tags of the neighbours found there.

    A subclass finds the neighbours. A voter never changes, and threads may share it.
    """

    follows: str | None = None
    """The layer whose prediction it needs."""
    lexicon: Lexicon | None = None
    _defers_removal = False

    def __init__(self, layer: Layer, memory: Memory, calibration: Calibration) -> None:
        self.layer, self.memory, self.calibration = layer, memory, calibration
        self._list_tags()
        self._study_forms()

    @abstractmethod
    def _match(self, batch: Batch, leader: Prediction | None) -> Matches: ...

    @abstractmethod
    def _amend_search(self, added: Examples, removed: NDArray[np.int64], tagging: Tagging) -> None:
        """Have this copy find the added examples, and no longer the removed ones."""

    @abstractmethod
    def _restrict_search(self, before: Memory, examples: Examples, kept: NDArray[np.int64]) -> None:
        """Have this copy find only these fitted examples, whose numbers in `before` are `kept`."""

    @abstractmethod
    def save(self) -> Contents: ...

    @property
    def examples(self) -> int:
        """The number of labelled words that it has learned, a base's included."""
        return int(self.memory.counts.sum())

    def seen_keys(self) -> Keys:
        """Give the normalised keys of the sentences whose labels it has learned, by any route."""
        return self.memory.keys()

    def holds(self, forms: Sequence[str]) -> bool:
        return self.memory.holds(forms)

    def _nearest(self, batch: Batch, count: int) -> Nearest | None:
        return None

    def _embeddings(self, batch: Batch) -> NDArray[np.float32] | None:
        return None

    def _list_tags(self) -> None:
        labels, counts = self.memory.labels, self.memory.counts
        live = list(compress(labels, counts.tolist()))
        self._symbol = default_tag(live, self.layer)
        meant = {tag: without_typo(tag) for tag in live if is_typo(tag) and is_whole(tag)}
        self._lacks_outside = self.layer.kind == "span" and OUTSIDE not in live
        extra = [self._symbol, *meant.values(), OUTSIDE if self._lacks_outside else None]
        self.tagset = TagSet(labels, counts, filter(None, extra))
        self._meant = {self.tagset.numbers[a]: self.tagset.numbers[b] for a, b in meant.items()}
        self._is_typo = np.zeros(len(self.tagset.tags), np.bool_)
        self._is_typo[list(self._meant)] = True
        self._decoder = EntityDecoder(self.tagset.tags) if self.layer.kind == "span" else None

    def _study_forms(self) -> None:
        self._has_only_names = self._lacks_outside and all(
            None in record.tags for record in self.memory.records()
        )
        self._statistics = FormStatistics(self.memory)

    def _save_memory(self) -> Contents:
        return {**self.memory.save(), **nest("statistics", self._statistics.save())}

    def _restored(self, parts: Parts, amendments: list[StoredSentence], tagging: Tagging) -> Self:
        """Finish loading a voter that is as it was fitted."""
        new = self.replay(amendments, tagging)
        if (stored := parts.under("statistics")).arrays:  # Formats 1 and 2 had none.
            new._statistics = FormStatistics.load(stored, new.memory, new.tagset.numbers)
        return new

    def _with_memory(self, memory: Memory) -> Self:
        new = copy.copy(self)
        new.memory = memory
        same_labels = memory.labels == self.memory.labels
        if not (same_labels and np.array_equal(memory.counts > 0, self.memory.counts > 0)):
            new._list_tags()
        new._study_forms()
        return new

    def amend(self, sentences: Sequence[Sentence], tagging: Tagging) -> Self:
        """Give a voter that has these sentences' labels in place of any that they had."""
        changes = self.memory.changes(records_of(s.view(self.layer.name) for s in sentences))
        return self.replay(changes, tagging)

    def replay(self, records: Sequence[StoredSentence], tagging: Tagging) -> Self:
        if not records:
            return self
        memory, added, removed = self.memory.amend(records)
        new = self._with_memory(memory)
        if memory.has_removals and not self._defers_removal:
            return new._without(memory.is_removed, tagging)
        new._amend_search(added, removed, tagging)
        return new

    def without(self, keys: Keys, tagging: Tagging) -> Self:
        """Give a voter whose memory lacks the sentences with these keys, a base's included."""
        if keys.isdisjoint(self.memory.keys()):
            return self
        return self._without(lambda record: is_among(record, keys), tagging)

    def _without(self, is_out: Callable[[StoredSentence], bool], tagging: Tagging) -> Self:
        """Build the search anew, so that nothing that is saved or shown has these sentences."""
        memory, examples, kept, amendments = self.memory.without(is_out)
        new = self._with_memory(memory)
        new._restrict_search(self.memory, examples, kept)
        return new.replay(amendments, tagging)

    def renamed(self, layer: str, names: Mapping[str, str]) -> Self:
        """Give a voter that goes by the new names of a layer's labels, if they concern it."""
        return self._with_memory(self.memory.renamed(names)) if layer == self.layer.name else self

    def predict(
        self,
        batch: Batch,
        leader: Prediction | None = None,
        *,
        neighbors: int = 0,
        vectors: bool = False,
    ) -> Prediction:
        """Tag sentences, none of which is empty. `leader` is their tags in the layer followed."""
        seen = self.memory.seen(batch)
        choice, known = self._choose(batch, leader, seen), seen > 0
        tags, shares, decided_by = choice[:3]
        listed = self._neighbors(batch, choice, neighbors) if neighbors else None
        embeddings = self._vectors(batch, tags, shares) if vectors else None
        foreign = self._foreign(batch, leader, known)
        if np.count_nonzero(foreign):
            shares[foreign & ~known & (decided_by != _SPELLING)] *= FOREIGN_CONFIDENCE
        return Prediction(
            *(self.tagset.tags, batch.offsets, tags, shares, uncertainty(shares), known),
            vectors=embeddings,
            decided_by=decided_by,
            foreign=foreign,
            neighbors=listed,
        )

    def _foreign(
        self, batch: Batch, leader: Prediction | None, known: NDArray[np.bool_]
    ) -> NDArray[np.bool_]:
        marks = leader.foreign if leader else None
        return foreign_words(batch, known, self._statistics) if marks is None else marks

    def _plain_vote(self, matches: Matches, seen: _Shares) -> Choice:
        """Give the vote's own tags, before any other rule."""
        voters, shares = matches.voters, self.calibration.probabilities(matches, seen)
        tags, shares = self.tagset.share_out(matches.labels, shares)
        np.maximum(tags[:, 0], 0, out=tags[:, 0])  # With every example gone, any tag will do.
        voted = self.tagset.tally(voters.labels, voters.votes, tags, shares)
        return Choice(tags, shares, np.zeros(len(tags), np.int8), voters, voted, tags[:, 0].copy())

    def _choose(self, batch: Batch, leader: Prediction | None, seen: _Shares) -> Choice:
        matches, rules = self._match(batch, leader), self._decoder and self.calibration.spans
        familiar = seen_in_capitals(batch, seen, self._statistics) if rules else seen
        tags, shares, decided_by, voters, voted, winners = self._plain_vote(matches, familiar)
        decided_by[voters.corrected] = _CORRECTION
        # A layer that follows another has its symbols' tags from that one.
        symbols = () if leader else symbol_tags(batch, seen == 0, self._statistics, self._symbol)
        for word, tag, share in symbols:
            if (number := self.tagset.numbers[tag]) != tags[word, 0]:
                decided_by[word] = _SPELLING
                put_first(number, share, tags[word], shares[word])
        if self._has_only_names:  # The vote would find one in every word.
            for word in np.flatnonzero(seen == 0).tolist():
                put_first(self.tagset.numbers[OUTSIDE], 0.5, tags[word], shares[word])
                decided_by[word] = _SPELLING
        if self._meant:
            self._unmark_typos(batch, tags, shares, decided_by)
        if rules and self._symbol:
            self._keep_addresses_out(batch, tags, shares, decided_by)
        for first, forms in zip(batch.offsets.tolist(), batch.given, strict=False):
            for index, label in self.memory.labels_of(forms).items():
                decided_by[first + index] = _LABEL
                self._obey(label, tags[first + index], shares[first + index])
        if self._decoder:
            goes_on = None
            if rules and rules.votes_on_ends:
                goes_on = (self.memory.continuations(voters.examples) * voters.votes).sum(axis=1)
                goes_on[:-1][voters.corrected[1:]] = 0.5  # A person's answer knows better.
            before, fixed = tags[:, 0], decided_by == _LABEL
            tags, shares = self._decoder.decode(tags, shares, batch.offsets, fixed, goes_on)
            decided_by[tags[:, 0] != before] = _SEQUENCE
        return Choice(tags, shares, decided_by, voters, voted, winners)

    def _unmark_typos(
        self, batch: Batch, tags: _Tags, shares: _Shares, decided_by: NDArray[np.int8]
    ) -> None:
        """A slip is true of one word. Only a form that often has the mark passes it on."""
        (words,) = self._is_typo.take(tags[:, 0]).nonzero()
        for word, form in zip(words.tolist(), batch.spelled(words), strict=True):
            if form not in self._statistics.misspellings:
                meant = self._meant[tags[word, 0]]
                share = shares[word, 0] + shares[word, tags[word] == meant].sum()
                shares[word, tags[word] == meant] = 0
                tags[word, tags[word] == meant] = -1
                tags[word, 0], shares[word, 0], decided_by[word] = meant, share, _SPELLING
                order = np.argsort(tags[word] < 0, kind="stable")
                tags[word], shares[word] = tags[word, order], shares[word, order]

    def _keep_addresses_out(
        self, batch: Batch, tags: _Tags, shares: _Shares, decided_by: NDArray[np.int8]
    ) -> None:
        for word, allowed in allowed_tags(batch, self._statistics):
            numbers = [self.tagset.numbers.get(tag, -1) for tag in allowed]
            if tags[word, 0] not in numbers:
                decided_by[word] = _SPELLING
                put_first(self.tagset.numbers[OUTSIDE], RULE_CONFIDENCE, tags[word], shares[word])
            shares[word, ~np.isin(tags[word], numbers)] = 0  # Or the decoder might choose them.

    def _neighbors(self, batch: Batch, choice: Choice, count: int) -> list[Neighbors]:
        """List each word's voters. Its own label in this very sentence is the nearest of all."""
        memory, tags = self.memory, self.tagset.tags
        listed = list_voters(memory, choice.voters, choice.voted, tags, choice.winners, count)
        if count > MAX_VOTERS and (nearest := self._nearest(batch, count)):
            listed = add_nearest(memory, listed, nearest, count)
        if (choice.decided_by == _LABEL).any():
            chosen = choice.tags[:, 0].tolist()
            for first, forms in zip(batch.offsets.tolist(), batch.given, strict=False):
                for index, example in memory.own_examples(forms).items():
                    word, own = first + index, memory.neighbor(example, 0.0)
                    listed[word] = led_by(own, tags[chosen[word]], listed[word], count)
        return listed

    def _obey(self, label: str, tags: _Tags, shares: _Shares) -> None:
        """Make one word's candidates agree with the label that it has in this very sentence."""
        if label in self.tagset.rows:
            fits = self.tagset.fitting[self.tagset.rows[label], tags] & (tags >= 0)
            kept = tags[fits] if fits.any() else [self.tagset.plainest(label)]
            open_question = self.tagset.fitting[self.tagset.rows[label]].sum() > len(kept)
            elsewhere = max(1 - shares.sum(), 1e-6) if open_question else 0
            odds = shares[fits] + 1e-9 if fits.any() else np.array([elsewhere / 2 or 1])
            tags[:], shares[:] = -1, 0
            tags[: len(kept)], shares[: len(kept)] = kept, odds / (odds.sum() + elsewhere)
        else:
            tags[:], shares[:] = -1, 0
            tags[0], shares[0] = self.tagset.numbers[label], 1

    def _vectors(self, batch: Batch, tags: _Tags, shares: _Shares) -> NDArray[np.float32]:
        vectors = self._embeddings(batch)
        return (
            stand_in_vectors(batch, self.tagset.tags, tags, shares) if vectors is None else vectors
        )


_Score = Annotated[float, Meta(ge=0, le=1)] | None


class _EngineHeader(Struct, frozen=True, forbid_unknown_fields=True):
    settings: Settings
    calibration: Calibration
    held_out_accuracy: _Score
    held_out_f1: _Score
    seen: frozenset[str] = frozenset()
    defers_removal: bool = False
    """Whether removed sentences go on shaping the distance until the layer is saved."""


class EngineVoter(Voter):
    """A voter whose neighbours an engine finds."""

    def __init__(self, fitted: Fitted) -> None:
        layer = fitted.settings.layer(SYNTAX if fitted.memory.has_trees else None)
        super().__init__(layer, fitted.memory, fitted.calibration)
        self.engine, self.lexicon = fitted.engine, fitted.lexicon
        self._scores, self._seen = (fitted.held_out_accuracy, fitted.held_out_f1), fitted.seen

    @property
    def fitted(self) -> Fitted:
        return Fitted(
            self.engine, self.memory, self.calibration, *self._scores, self.lexicon, self._seen
        )

    def seen_keys(self) -> Keys:
        return self.fitted.seen_keys()

    def for_corpus(self) -> Self:
        new = copy.copy(self)
        new.engine = self.engine.for_corpus()
        return new

    def _match(self, batch: Batch, leader: Prediction | None) -> Matches:
        return self.engine.match(batch, WIDTH)

    def _nearest(self, batch: Batch, count: int) -> Nearest:
        with one_thread():
            return self.engine.nearest(batch, count)

    def _embeddings(self, batch: Batch) -> NDArray[np.float32] | None:
        return self.engine.vectors(batch)

    def _amend_search(self, added: Examples, removed: NDArray[np.int64], tagging: Tagging) -> None:
        with one_thread():
            self.engine = self.engine.amend(added, removed)

    def _restrict_search(self, before: Memory, examples: Examples, kept: NDArray[np.int64]) -> None:
        with one_thread():
            self.engine = self.engine.subset(replace(examples, lexicon=self.lexicon), kept)
        if self.engine.settings.engine != "classic":  # That one learns its distance anew.
            self._seen = self._seen | (before.fitted_keys - self.memory.fitted_keys)

    def save(self) -> Contents:
        if self.memory.has_removals:
            return self._without(self.memory.is_removed, lambda _: []).save()
        seen = frozenset(self._seen and self._seen - self.memory.fitted_keys)
        header = _EngineHeader(self.engine.settings, self.calibration, *self._scores, seen)
        return {"header": header, **self._save_memory(), **nest("engine", self.engine.save())}

    @classmethod
    def load(
        cls, parts: Parts, vocabulary: Vocabulary, lexicon: Lexicon | None, tagging: Tagging
    ) -> Self:
        header = parts.json("header", _EngineHeader)
        memory, examples, amendments = load_memory(parts, vocabulary)
        examples, settings = replace(examples, lexicon=lexicon), header.settings
        engine = engine_class(settings.engine).load(parts.under("engine"), examples, settings)
        scores = header.held_out_accuracy, header.held_out_f1
        fitted = Fitted(engine, memory, header.calibration, *scores, lexicon, header.seen)
        voter = cls(fitted)
        voter._defers_removal = header.defers_removal
        return voter._restored(parts, amendments, tagging)


def put_first(tag: int, share: float, tags: _Tags, shares: _Shares) -> None:
    """Give one word a tag with this probability. Its other candidates share what is left."""
    others = np.flatnonzero(tags != tag)[: len(tags) - 1]
    tags[1:], shares[1:] = tags[others], shares[others] * min(share, 1 - share)
    tags[0], shares[0] = tag, share


def stand_in_vectors(
    batch: Batch, names: Sequence[str], tags: _Tags, shares: _Shares
) -> NDArray[np.float32]:
    """Give vectors that are alike for like tags and spelling, where no engine has any."""
    forms = [form.lower() for form in chain.from_iterable(batch)]
    mixed = np.einsum("wk,wkd->wd", np.sqrt(shares), _random_vectors(names)[tags])
    mixed += 0.4 * (_random_vectors(forms) + _random_vectors([f"-{form[-2:]}" for form in forms]))
    unit: NDArray[np.float32] = mixed / np.linalg.norm(mixed, axis=1, keepdims=True)
    return unit


def _random_vectors(names: Sequence[str]) -> NDArray[np.float32]:
    """Give each name a random vector of its own."""
    codes = [zlib.crc32(name.encode(errors="surrogatepass")) for name in names]
    return _random_table().take([code % _STAND_IN_SHAPE[0] for code in codes], axis=0)


@cache
def _random_table() -> NDArray[np.float32]:
    return np.random.default_rng(0).standard_normal(_STAND_IN_SHAPE, np.float32)
