"""Tagging from left to right, with one memory for known words and one for unknown words."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from geiton.engines.base import Examples, Voters
from geiton.engines.classic import training
from geiton.engines.classic.memory import InstanceBase, Neighbors, Rows
from geiton.engines.classic.training import AMBITAG, FORM, Training
from geiton.engines.classic.votes import Outcome, VoteRule
from geiton.features.ambitags import UNKNOWN, AmbitagLexicon, part
from geiton.features.extraction import EDGE, Column, EncodedWords, source
from geiton.features.spelled import Spellings
from geiton.settings.classic import ClassicOptions
from geiton.settings.features import Feature

Places = NDArray[np.int64]
Tags = NDArray[np.int32]


@dataclass(frozen=True)
class Side:
    """The memory for known words, or the one for unknown words."""

    features: tuple[Feature, ...]
    memory: InstanceBase
    names: Sequence[str]

    def encode(self, columns: Mapping[Feature, Column], places: Places) -> Rows:
        return training.encode_rows(self.features, self.memory.scales, columns, places)

    def fill_in_tags(self, rows: Rows, words: EncodedWords, places: Places, tags: Tags) -> None:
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
    """The words that fall to one side, and their values."""

    side: Side
    places: Places
    rows: Rows


@dataclass(frozen=True)
class ClassicModel:
    """Everything that tagging needs."""

    known: Side
    unknown: Side
    lexicons: Mapping[Feature, AmbitagLexicon]
    accented: Mapping[str, str]
    """For forms in capitals, which drop accents: the known spelling that each may stand for."""
    rule: VoteRule
    settled: int | None

    @classmethod
    def learn(
        cls, data: Training, features: Sequence[Feature], options: ClassicOptions, seed: int
    ) -> Self:
        sides = []
        for known in (True, False):
            used = training.features_for(features, known)
            sides.append(Side(used, data.memory(used, known, options), data.names))
        ambitags = [AMBITAG, *(f.at(0) for f in features if f.kind == "ambitag")]
        lexicons = {feature: data.counted(feature) for feature in ambitags}
        rule = VoteRule.of(options, seed)
        return cls(sides[0], sides[1], lexicons, data.accented, rule, options.settled)

    def tag(self, words: EncodedWords, width: int = 1, voters: Voters | None = None) -> Outcome:
        """Let each word's neighbours vote. `voters` gets those of the words that need a search."""
        words.spellings.restore_accents(self.accented)
        outcome = self._by_form_alone(words, width)
        chosen = outcome.classes[:, 0]
        for side, places, rows in self._steps(words, self._share_out(words, chosen < 0)):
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
        shares = self._share_out(words, np.ones(len(words), np.bool_))
        for side, places, rows in shares:
            side.fill_in_tags(rows, words, places, tags)
        return shares

    def stands_alone(self, form: str) -> bool:
        """Tell whether no example has this known form's ambitag, as happens with a new tag.

        A search would find all the examples equally far from it.
        """
        tags, stored = self.lexicons[AMBITAG].ambitag(form), self._stored_ambitags
        return stored is not None and tags != UNKNOWN and tags not in stored

    def example_rows(self, words: EncodedWords, examples: Examples) -> tuple[Rows, Rows]:
        """Encode new examples for the known side and for the unknown one."""
        words.spellings.restore_accents(self.accented)
        label = training.labels_by_word(examples, words)
        tags = training.given_tags(words, examples.labels, label, self.lexicons[AMBITAG])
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
            if (seen := lexicon.seen(form)) and (self._is_settled(seen) or self.stands_alone(form)):
                for rank, tag in enumerate(sorted(seen, key=lambda t: (-seen[t], t))[:width]):
                    classes[at, rank], votes[at, rank] = self._numbers[tag], seen[tag]
        return Outcome(classes[forms.codes], votes[forms.codes], np.zeros(len(words)))

    def _is_settled(self, seen: Mapping[str, int]) -> bool:
        if self.settled is None or not self._goes_by_form:
            return False
        return len(seen) == 1 and sum(seen.values()) >= self.settled

    @cached_property
    def _goes_by_form(self) -> bool:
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
            feature: training.read(words, feature, self._lexicon(feature), tags)
            for feature in dict.fromkeys(self.known.features + self.unknown.features)
            if feature.kind != "tag" or tags is not None
        }

    def _lexicon(self, feature: Feature) -> AmbitagLexicon | None:
        return self.lexicons[feature.at(0)] if feature.kind == "ambitag" else None

    def _share_out(self, words: EncodedWords, wanted: NDArray[np.bool_]) -> list[SideQueries]:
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

    def _steps(self, words: EncodedWords, shares: list[SideQueries]) -> Iterator[SideQueries]:
        """Take the first words of all the sentences together, then the second words, and so on."""
        longest = int(words.position.max(initial=-1)) + 1
        in_turn = self.known.earlier_tags or self.unknown.earlier_tags
        cuts = np.arange(longest + 1) if in_turn else np.array([0, longest])
        starts = [np.searchsorted(words.position[share.places], cuts).tolist() for share in shares]
        for step in range(len(cuts) - 1):
            for (side, places, rows), start in zip(shares, starts, strict=True):
                if (first := start[step]) < (end := start[step + 1]):
                    yield SideQueries(side, places[first:end], rows[first:end])
