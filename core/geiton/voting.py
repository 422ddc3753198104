"""From an engine's neighbours to each word's tags and evidence."""

import copy
import math
import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache, cached_property, lru_cache
from itertools import accumulate, chain, compress, count, pairwise
from operator import not_
from typing import Annotated, NamedTuple, Self

import numpy as np
from msgspec import Meta, Struct, structs
from numpy.typing import NDArray

from geiton.engines.base import WIDTH, Engine, Matches, Nearest, Voters, Words, batches
from geiton.entities import OUTSIDE, is_iob
from geiton.kernels.compiler import one_thread
from geiton.kernels.voting import (
    LARGEST_CALIBRATION_WEIGHT,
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
from geiton.labels import NOTHING, UPOS_TAGS, compose, is_whole, parse
from geiton.memory import Memory, StoredSentence
from geiton.results import DECIDED_BY, Neighbor, Prediction
from geiton.settings import MAX_VOTERS

# Rules for text that the neighbours say little about: symbols, and foreign sentences.


# Tags for new symbols, emoji and addresses, whose spelling an engine can make nothing of.


SYMBOL = "SYM"

_ADDRESS = re.compile(r"(?i)(https?://|ftp://|www\.)\S+|[\w.+-]{1,64}@[\w-]+(\.[\w-]+)+")
_EMOTICON = re.compile(r"[:;=]['-]?(\)+|\(+|[DPp])|<3")
_FIRST_PICTURE = "\u2600"
_CONFIDENCE = 0.9


def kind_of(form: str) -> str | None:
    """Name the kind of a form that is no word, number or punctuation."""
    if form.isalnum() or not form:
        return None
    if _ADDRESS.fullmatch(form):
        return "address"
    if _EMOTICON.fullmatch(form):
        return "emoji"
    first = unicodedata.category(form[0])
    # Emoji are joined and varied by marks and format characters.
    if first not in ("Sc", "Sm", "So") or any(unicodedata.category(c)[0] in "LNP" for c in form):
        return None
    return "currency" if first == "Sc" else "emoji" if form[0] >= _FIRST_PICTURE else "symbol"


def default_tag(labels: Sequence[str]) -> str | None:
    """Give the tag of a kind that has no example, in the schemes that have such a tag."""
    if OUTSIDE in labels and is_iob(labels):
        return OUTSIDE
    return SYMBOL if "PUNCT" in labels else None


class SymbolRule:
    """A new form of such a kind gets the tag that most forms of its kind have in the corpus."""

    def __init__(self, memory: Memory, default: str | None) -> None:
        self._memory, self._default = memory, default

    def tags(self, forms: Sequence[str]) -> Iterator[tuple[int, str, float]]:
        """Give the place, tag and confidence of each of these unknown forms that it decides."""
        for place in compress(count(), map(not_, map(str.isalnum, forms))):
            if not (kind := kind_of(forms[place])):
                continue
            if not (habit := self._habits.get(kind)):
                if self._default:
                    yield place, self._default, _CONFIDENCE
            elif self._default != OUTSIDE:  # Whether it is in an entity depends on its context.
                [(tag, times)] = habit.most_common(1)
                yield place, tag, _CONFIDENCE * times / habit.total()

    @cached_property
    def _habits(self) -> dict[str, Counter[str]]:
        """Count each kind's distinct forms by tag. A base's serve for kinds that the user lacks."""
        kinds = {form: kind for form in self._memory.forms() if (kind := kind_of(form))}
        own: dict[str, Counter[str]] = {}
        borrowed: dict[str, Counter[str]] = {}
        labelled = (
            (form, tag, record.source is None)
            for record in self._memory.records()
            if not kinds.keys().isdisjoint(record.forms)
            for form, tag in zip(record.forms, record.tags, strict=True)
            if form in kinds and tag and is_whole(tag)
        )
        for form, tag, is_own in dict.fromkeys(labelled):
            (own if is_own else borrowed).setdefault(kinds[form], Counter())[tag] += 1
        return borrowed | own


# Tell sentences that are unlike the corpus: in another script, or with hardly a known word.
#
# Each word adds the log of a likelihood ratio: how much likelier it is in foreign text.


CONFIDENCE = 0.25
"""What the probabilities of a foreign sentence's words are multiplied by."""

_THRESHOLD = 5.5
_OTHER_SCRIPT = 3.0
"""The evidence of an unknown word in a script that the corpus seldom uses. Two are enough."""
_SELDOM = 0.1
_UNKNOWN_WHEN_FOREIGN = 0.95
_LEAST_UNKNOWN = 0.4
"""A sentence with a smaller share of unknown words is not looked at."""
_ONE_SYSTEM = dict.fromkeys(("HIRAGANA", "KATAKANA", "IDEOGRAPHIC"), "CJK")


@lru_cache(maxsize=1 << 14)
def _script(letter: str) -> str:
    """Give a letter's script, or nothing for any other character."""
    name = unicodedata.name(letter, "").partition(" ")[0] if letter.isalpha() else ""
    return _ONE_SYSTEM.get(name, name)


class ForeignTest:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory

    def __call__(self, sentences: Words, known: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Mark the words of the foreign sentences. `known` is (words,)."""
        foreign, flags, first = np.zeros(len(known), np.bool_), known.tolist(), 0
        for forms, end in zip(sentences, accumulate(map(len, sentences)), strict=True):
            own = flags[first:end]
            if own.count(False) >= _LEAST_UNKNOWN * len(own):
                foreign[first:end] = self._is_foreign(forms, own)
            first = end
        return foreign

    def _is_foreign(self, forms: Sequence[str], known: list[bool]) -> bool:
        usual, if_known, if_unknown = self._corpus
        evidence, in_usual_script = 0.0, False
        for form, is_known in zip(forms, known, strict=True):
            script = _script(form[:1])
            if script in usual:
                evidence, in_usual_script = evidence + (if_known if is_known else if_unknown), True
            elif script and not is_known and form.isalnum():
                evidence += _OTHER_SCRIPT
        return evidence > (_THRESHOLD if in_usual_script else 0)

    @cached_property
    def _corpus(self) -> tuple[set[str], float, float]:
        """Give the usual scripts, and the evidence of a known and of an unknown word in them."""
        counts, scripts = self._memory.forms(), Counter[str]()
        for form, times in counts.items():
            scripts[_script(form[:1])] += times
        del scripts[""]
        usual = {name for name, count in scripts.items() if count >= _SELDOM * scripts.total()}
        # Good (1953): forms seen once foretell the unknown. Another genre has many more of them.
        once = list(counts.values()).count(1) / max(counts.total(), 1)
        unknown = min(0.4 + once, _UNKNOWN_WHEN_FOREIGN)
        if_known = math.log((1 - _UNKNOWN_WHEN_FOREIGN) / (1 - unknown))
        return usual, if_known, math.log(_UNKNOWN_WHEN_FOREIGN / unknown)


# From an engine's scores to probabilities that mean what they say.
#
# This is temperature scaling (Guo et al., 2017) with two additions. The temperature depends on how
# familiar the word is, and some probability is kept for a tag that no neighbour suggested.

_PRIOR_STRENGTH = 1.0


class Calibration(Struct, frozen=True, forbid_unknown_fields=True):
    """Two linear functions of a word's predictors: a constant, unknown, rarity, and distance."""

    sharpness: Weights = (0.0, 0.0, 0.0, 0.0)
    """The logarithm of the inverse temperature."""
    elsewhere: Weights = (-7.0, 1.0, 2.0, 0.0)
    """The log odds of "none of these" against the best label."""
    say: Annotated[float, Meta(ge=0, le=1)] = 0.0
    """The probabilities' say in the tag, beside the vote's. It is 1 in models of format 1."""

    def of_format_1(self) -> Self:
        """Keep the tags and confidences that a model had when the likeliest tag always won."""
        return structs.replace(self, say=1.0)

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


# The tags that a tagger can give, and how partial labels bear on them.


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
        self, labels: Sequence[str], counts: NDArray[np.int64], extra: str | None = None
    ) -> None:
        """`counts` are the examples that each label has. One with none gives no tag.

        `extra` is a tag that a rule may give, though no example has it.
        """
        live = [label for label, count in zip(labels, counts.tolist(), strict=True) if count]
        self.tags = tags_for([*(live or labels), *([extra] if extra else [])])
        self.numbers = {tag: number for number, tag in enumerate(self.tags)}
        self.upos = [_upos(tag) for tag in self.tags]
        self.feats = [dict(parse(tag).features) for tag in self.tags]
        partial = [label for label in live if not is_whole(label)]
        self.fitting = agreement(partial, self.tags)
        """(partial labels, tags)"""
        self.rows = {label: row for row, label in enumerate(partial)}
        # The last entry of these two answers for the label -1.
        self.row_of = np.array([*(self.rows.get(label, -1) for label in labels), -1], np.int32)
        self.tag_of = np.array([*(self.numbers.get(label, -1) for label in labels), -1], np.int32)
        self._merged = len(set(labels)) < len(labels)
        self._simplest = np.argsort([len(feats) for feats in self.feats], kind="stable")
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
        tags = self.tag_of[labels]
        if self.rows or self._merged:
            share_out(tags, shares, self.row_of[labels], self.fitting)
            order = np.argsort(np.where(tags < 0, 1, -shares), axis=1, kind="stable")
            return np.take_along_axis(tags, order, 1), np.take_along_axis(shares, order, 1)
        return tags, shares

    def tally(
        self,
        labels: NDArray[np.int32],
        votes: NDArray[np.float32],
        candidates: NDArray[np.int32],
        shares: NDArray[np.float32],
        share_weight: float,
    ) -> NDArray[np.int32]:
        """Put the tag with the most votes first among each word's candidates, in place.

        Gives the tag that each voter voted for. A partial label votes for the leading tag that
        fits it. The candidates' order settles ties, and `share_weight` is their shares' say.
        """
        voted = self.tag_of[labels]
        if self.rows:
            totals = np.zeros(len(self.tags) + 1, np.float32)
            complete(voted, votes, self.row_of[labels], self.fitting, candidates, totals)
        elect(voted, votes, candidates, shares, share_weight, np.zeros(len(self.tags) + 1))
        return voted


def _upos(tag: str) -> str | None:
    head = parse(tag).head
    return head if head in UPOS_TAGS else None


# Choose tags a sentence at a time, where not every tag may follow every other (IOB2).

_UNSUGGESTED = 1e-9


class EntityDecoder:
    """Lets `I-X` follow only `B-X` or `I-X`."""

    def __init__(self, tags: Sequence[str]) -> None:
        numbers = {tag: number for number, tag in enumerate(tags)}
        # Where a corpus never begins an entity with B-X, as in IOB1, I-X has to be free to.
        self._opener = np.array(
            [numbers.get(f"B{tag[1:]}", -1) if tag.startswith("I-") else -1 for tag in tags],
            np.int32,
        )

    @classmethod
    def of(cls, tags: Sequence[str]) -> "EntityDecoder | None":
        return cls(tags) if is_iob(tags) else None

    def decode(
        self,
        candidates: NDArray[np.int32],
        probabilities: NDArray[np.float32],
        offsets: NDArray[np.int64],
        fixed: NDArray[np.bool_],
    ) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
        """Put the tags of the likeliest valid sequence first, with their marginal probabilities.

        A `fixed` word keeps its first candidate.
        """
        words, width = candidates.shape
        emissions = np.full((words, len(self._opener) + 1), _UNSUGGESTED)
        emissions[fixed] = 0
        np.put_along_axis(emissions, candidates, probabilities + _UNSUGGESTED, axis=1)
        emissions = np.ascontiguousarray(emissions[:, :-1])  # The last column took the pads.
        path, marginals = np.empty(words, np.int64), np.empty_like(emissions)
        viterbi(
            emissions, self._opener, offsets, np.empty(emissions.shape, np.int64), path, marginals
        )
        forward_backward(emissions, self._opener, offsets, np.empty_like(emissions), marginals)
        marginals *= probabilities.sum(axis=1, keepdims=True) / marginals.sum(axis=1, keepdims=True)
        rank = -marginals
        rank[np.arange(words), path] = -2
        order = np.argsort(rank, axis=1, kind="stable")[:, :width]
        tags, shares = np.full_like(candidates, -1), np.zeros_like(probabilities)
        tags[:, : order.shape[1]] = order
        shares[:, : order.shape[1]] = np.take_along_axis(marginals, order, axis=1)
        tags[fixed], shares[fixed] = candidates[fixed], probabilities[fixed]
        return tags, shares


# The neighbours that a reply shows: the voters, with votes that add up to the word's tag.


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
    forms, words, indices, texts, sent_ids, sources = memory.describe(voters.examples[listed])
    flat = tuple(
        map(
            Neighbor,
            forms,
            chosen.tolist(),
            _rounded(voters.distances[listed]),
            words,
            indices,
            texts,
            sent_ids,
            (units[listed] / _UNITS).tolist(),
            voters.stands_for[listed].tolist(),
            sources,
            partial[voters.labels[listed]].tolist(),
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
        found = map(memory.neighbor, examples[examples >= 0].tolist(), _rounded(distances))
        taken = {(id(neighbor.words), neighbor.index) for neighbor in shown}
        longer.append((*shown, *(n for n in found if (id(n.words), n.index) not in taken))[:count])
    return longer


def _rounded(values: NDArray[np.float32]) -> list[float]:
    rounded: list[float] = values.astype(np.float64).round(_DIGITS).tolist()
    return rounded


_Tags = NDArray[np.int32]
_Shares = NDArray[np.float32]
_STAND_IN_SHAPE = (4096, 32)
_LABEL, _SEQUENCE = DECIDED_BY.index("label"), DECIDED_BY.index("sequence")
_CORRECTION, _SPELLING = DECIDED_BY.index("correction"), DECIDED_BY.index("spelling")


class _Choice(NamedTuple):
    """The tags of one batch of words, and how they came about."""

    tags: _Tags
    shares: _Shares
    decided_by: NDArray[np.int8]
    voters: Voters
    voted: _Tags
    """(words, voters): the tag that each voted for."""
    winners: _Tags
    """(words,): the vote's own tag, before any other rule."""


class Voter:
    """An engine, the memory that it searches, and the rules that make tags of what it finds."""

    def __init__(self, engine: Engine, memory: Memory, calibration: Calibration) -> None:
        self.engine, self.memory, self._calibration = engine, memory, calibration
        self._list_tags()
        self._study_forms()

    def _list_tags(self) -> None:
        labels, counts = self.memory.labels, self.memory.counts
        live = list(compress(labels, counts.tolist()))
        self._symbol = None if self._calibration.say else default_tag(live)
        self.tagset = TagSet(labels, counts, self._symbol)
        self._decoder = EntityDecoder.of(self.tagset.tags)

    def _take(self, memory: Memory) -> None:
        same = memory.labels == self.memory.labels
        same = same and np.array_equal(memory.counts > 0, self.memory.counts > 0)
        self.memory = memory
        if not same:
            self._list_tags()
        self._study_forms()

    def _study_forms(self) -> None:
        self._symbols = SymbolRule(self.memory, self._symbol)
        self._is_foreign = ForeignTest(self.memory)

    def for_corpus(self) -> Self:
        new = copy.copy(self)
        new.engine = self.engine.for_corpus()
        return new

    def amend(self, records: Sequence[StoredSentence]) -> Self:
        new = copy.copy(self)
        memory, added, removed = self.memory.amend(records)
        with one_thread():
            new.engine = self.engine.amend(added, removed)
        new._take(memory)
        return new

    def renamed(self, names: Mapping[str, str]) -> Self:
        new = copy.copy(self)
        new._take(self.memory.renamed(names))
        return new

    def predict(self, sentences: Words, *, vectors: bool = False, neighbors: int = 0) -> Prediction:
        offsets = _offsets(sentences)
        words = int(offsets[-1])
        tags, shares = np.empty((words, WIDTH), np.int32), np.empty((words, WIDTH), np.float32)
        (known, unlike), decided_by = np.empty((2, words), np.bool_), np.empty(words, np.int8)
        embeddings, end = None, 0
        listed: list[Neighbors] = []
        with one_thread():
            for batch in batches([forms for forms in sentences if len(forms)]):
                spelled = self.memory.respeller.words(batch)
                seen = self.memory.seen(spelled)
                here = slice(end, end := end + len(seen))
                choice = self._choose(batch, spelled, seen)
                tags[here], shares[here], decided_by[here] = choice[:3]
                known[here] = seen > 0
                unlike[here] = self._is_foreign(spelled, known[here])
                if neighbors:
                    listed += self._neighbors(batch, spelled, choice, neighbors)
                if vectors:
                    found = self._vectors(spelled, tags[here], shares[here])
                    if embeddings is None:
                        embeddings = np.empty((words, found.shape[1]), np.float32)
                    embeddings[here] = found
        if vectors and embeddings is None:
            embeddings = np.empty((0, 0), np.float32)
        if unlike.any() and not self._calibration.say:
            shares[unlike & ~known & (decided_by != _SPELLING)] *= CONFIDENCE
        return Prediction(
            *(self.tagset.tags, offsets, tags, shares, uncertainty(shares), known, embeddings),
            decided_by=decided_by,
            foreign=unlike,
            neighbors=listed if neighbors else None,
        )

    def _choose(self, sentences: Words, spelled: Words, seen: _Shares) -> _Choice:
        matches = self.engine.match(spelled, WIDTH)
        voters, shares = matches.voters, self._calibration.probabilities(matches, seen)
        tags, shares = self.tagset.share_out(matches.labels, shares)
        np.maximum(tags[:, 0], 0, out=tags[:, 0])  # With every example gone, any tag will do.
        voted = self.tagset.tally(voters.labels, voters.votes, tags, shares, self._calibration.say)
        winners, decided_by = tags[:, 0].copy(), voters.corrected * np.int8(_CORRECTION)
        for word, tag, share in self._by_spelling(spelled, seen):
            if tag != tags[word, 0]:
                decided_by[word] = _SPELLING
                _put_first(tag, share, tags[word], shares[word])
        for word, label in self._own_labels(sentences):
            decided_by[word] = _LABEL
            self._obey(label, tags[word], shares[word])
        if self._decoder:
            free, before = decided_by != _LABEL, tags[:, 0]
            tags, shares = self._decoder.decode(tags, shares, _offsets(sentences), ~free)
            decided_by[tags[:, 0] != before] = _SEQUENCE
        return _Choice(tags, shares, decided_by, voters, voted, winners)

    def _neighbors(
        self, sentences: Words, spelled: Words, choice: _Choice, count: int
    ) -> list[Neighbors]:
        """List each word's voters. Its own label in this very sentence is the nearest of all."""
        memory, tags = self.memory, self.tagset.tags
        listed = list_voters(memory, choice.voters, choice.voted, tags, choice.winners, count)
        if count > MAX_VOTERS:
            listed = add_nearest(memory, listed, self.engine.nearest(spelled, count), count)
        if (choice.decided_by == _LABEL).any():
            chosen = choice.tags[:, 0].tolist()
            for first, forms in zip(_offsets(sentences).tolist(), sentences, strict=False):
                for index, example in memory.own_examples(forms).items():
                    word, own = first + index, memory.neighbor(example, 0.0)
                    listed[word] = led_by(own, tags[chosen[word]], listed[word], count)
        return listed

    def _by_spelling(self, spelled: Words, seen: _Shares) -> Iterator[tuple[int, int, float]]:
        if not self._calibration.say:
            unknown = seen == 0
            forms = list(compress(chain.from_iterable(spelled), unknown.tolist()))
            words = np.flatnonzero(unknown)
            for place, tag, share in self._symbols.tags(forms):
                yield int(words[place]), self.tagset.numbers[tag], share

    def _own_labels(self, sentences: Words) -> Iterator[tuple[int, str]]:
        first = 0
        for forms in sentences:
            for index, label in self.memory.labels_of(forms).items():
                yield first + index, label
            first += len(forms)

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

    def _vectors(self, spelled: Words, tags: _Tags, shares: _Shares) -> NDArray[np.float32]:
        """Give the engine's vectors, or else ones that are alike for like tags and spelling."""
        vectors = self.engine.vectors(spelled)
        if vectors is not None:
            return vectors
        forms = [form.lower() for form in chain.from_iterable(spelled)]
        mixed = np.einsum("wk,wkd->wd", np.sqrt(shares), _random_vectors(self.tagset.tags)[tags])
        mixed += 0.4 * (
            _random_vectors(forms) + _random_vectors([f"-{form[-2:]}" for form in forms])
        )
        unit: NDArray[np.float32] = mixed / np.linalg.norm(mixed, axis=1, keepdims=True)
        return unit


def _put_first(tag: int, share: float, tags: _Tags, shares: _Shares) -> None:
    """Give one word a tag with this probability. Its other candidates share what is left."""
    others = np.flatnonzero(tags != tag)[: len(tags) - 1]
    tags[1:], shares[1:] = tags[others], shares[others] * min(share, 1 - share)
    tags[0], shares[0] = tag, share


def _offsets(sentences: Words) -> NDArray[np.int64]:
    return np.array([0, *accumulate(map(len, sentences))], np.int64)


def _random_vectors(names: Sequence[str]) -> NDArray[np.float32]:
    """Give each name a random vector of its own."""
    codes = [zlib.crc32(name.encode(errors="surrogatepass")) for name in names]
    return _random_table().take([code % _STAND_IN_SHAPE[0] for code in codes], axis=0)


@cache
def _random_table() -> NDArray[np.float32]:
    return np.random.default_rng(0).standard_normal(_STAND_IN_SHAPE, np.float32)
