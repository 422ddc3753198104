"""The tags that a tagger can give, and how partial labels bear on them."""

from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from geiton.labels import NOTHING, UPOS_TAGS, compose, is_whole, parse
from geiton.runtime.compiled import kernel

_HEAD = ""  # No feature has an empty name.
_TIE = 1e-6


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
            _share_out(tags, shares, self.row_of[labels], self.fitting)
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
            _complete(voted, votes, self.row_of[labels], self.fitting, candidates, totals)
        _elect(voted, votes, candidates, shares, share_weight, np.zeros(len(self.tags) + 1))
        return voted


def _upos(tag: str) -> str | None:
    head = parse(tag).head
    return head if head in UPOS_TAGS else None


@kernel
def _share_out(
    tags: NDArray[np.int32],
    shares: NDArray[np.float32],
    rows: NDArray[np.int32],
    fitting: NDArray[np.bool_],
) -> None:
    words, width = tags.shape
    for word in range(words):
        for giver in range(width):
            for taker in range(giver):  # After a rename, two labels may have one name.
                if (
                    rows[word, giver]
                    == rows[word, taker]
                    < 0
                    <= tags[word, giver]
                    == tags[word, taker]
                ):
                    shares[word, taker] += shares[word, giver]
                    tags[word, giver], shares[word, giver] = -1, 0
        for giver in range(width):
            row = rows[word, giver]
            if row < 0:
                continue
            total = 0.0
            for taker in range(width):
                if rows[word, taker] < 0 <= tags[word, taker] and fitting[row, tags[word, taker]]:
                    total += shares[word, taker] + 1e-12
            if total == 0:
                rows[word, giver] = -1  # Nothing fits, so it stands as its own plainest tag.
                continue
            for taker in range(width):
                if rows[word, taker] < 0 <= tags[word, taker] and fitting[row, tags[word, taker]]:
                    shares[word, taker] += (
                        shares[word, giver] * (shares[word, taker] + 1e-12) / total
                    )
            tags[word, giver], shares[word, giver] = -1, 0


@kernel
def _complete(
    voted: NDArray[np.int32],
    votes: NDArray[np.float32],
    rows: NDArray[np.int32],
    fitting: NDArray[np.bool_],
    candidates: NDArray[np.int32],
    totals: NDArray[np.float32],
) -> None:
    """Let each partial label vote for the tag that fits it and has the most whole labels' votes.

    When no whole voter fits, it takes the first candidate that does, or stays its plainest tag.
    """
    words, width = voted.shape
    for word in range(words):
        for voter in range(width):
            totals[voted[word, voter]] += votes[word, voter] if rows[word, voter] < 0 else 0
        for voter in range(width):
            row = rows[word, voter]
            if row < 0:
                continue
            for rank in range(candidates.shape[1] - 1, -1, -1):
                tag = candidates[word, rank]
                if tag >= 0 and fitting[row, tag]:
                    voted[word, voter] = tag
            for other in range(width):
                tag = voted[word, other]
                if tag >= 0 and fitting[row, tag] and totals[tag] > totals[voted[word, voter]]:
                    voted[word, voter] = tag
        for voter in range(width):
            totals[voted[word, voter]] = 0


@kernel
def _elect(
    voted: NDArray[np.int32],
    votes: NDArray[np.float32],
    candidates: NDArray[np.int32],
    shares: NDArray[np.float32],
    share_weight: float,
    totals: NDArray[np.float64],
) -> None:
    """A winner that was not the likeliest candidate splits their two shares evenly with it."""
    last = candidates.shape[1] - 1
    for word in range(len(voted)):
        winner = candidates[word, 0]
        totals[winner] = share_weight
        for voter in range(voted.shape[1]):
            totals[voted[word, voter]] += (1 - share_weight) * votes[word, voter]
        if totals[winner] < 0.5:
            for rank in range(1, last + 1 + voted.shape[1]):
                tag = candidates[word, rank] if rank <= last else voted[word, rank - last - 1]
                winner = tag if totals[tag] > totals[winner] + _TIE else winner
        totals[candidates[word, 0]] = 0
        for voter in range(voted.shape[1]):
            totals[voted[word, voter]] = 0
        place = 0
        while place < last and candidates[word, place] != winner and candidates[word, place] >= 0:
            place += 1
        if place:
            even = (shares[word, 0] + shares[word, place] * (candidates[word, place] == winner)) / 2
            shares[word, 0] = even * (1 - _TIE)
            for rank in range(place, 0, -1):
                candidates[word, rank] = candidates[word, rank - 1]
                shares[word, rank] = min(shares[word, rank - 1], shares[word, 0])
            candidates[word, 0], shares[word, 0] = winner, even
