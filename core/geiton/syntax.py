"""The syntax layer: an engine chooses the heads, and the nearest arcs vote on each relation."""

from collections.abc import Sequence
from itertools import repeat
from typing import cast

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from geiton.engines.base import NO_HEAD, ArcEngine, Arcs, Engine, Examples
from geiton.kernels import Floats
from geiton.kernels.voting import LARGEST_CALIBRATION_WEIGHT, reserve_root
from geiton.memory import ANY_RELATION, Memory
from geiton.results import DECIDED_BY, WIDTH, Prediction
from geiton.trees import ROOT, ROOT_RELATION, UNSPECIFIED, parse_arc, spelled
from geiton.unfamiliar import FOREIGN_CONFIDENCE
from geiton.vocabulary import Batch, count_words
from geiton.voting import Calibration, Choice, EngineVoter, uncertainty

Numbers = NDArray[np.int32]
_LABEL, _TREE = DECIDED_BY.index("label"), DECIDED_BY.index("tree")
_RUNNER_UP_RELATIONS = 3
"""Of a word's candidates, so many may have its second-best head."""
_SUREST = 1e-6


class ArcVoter(EngineVoter):
    """Parses. Its tag set and its memory's tags are relations, and its predictions are arcs."""

    def predict(
        self,
        batch: Batch,
        leader: Prediction | None = None,
        *,
        neighbors: int = 0,
        vectors: bool = False,
    ) -> Prediction:
        seen, (heads, relations) = self.memory.seen(batch), self._own_arcs(batch)
        arcs, words = cast(ArcEngine, self.engine).parse(batch, heads, WIDTH), len(seen)
        choice = self._vote(arcs, seen[arcs.word])
        tags, shares, decided_by = choice.tags, choice.shares, choice.decided_by[:words]
        shares *= _head_probabilities(arcs.chance, self.calibration.heads)[:, None]
        if len(own := ((arcs.head[:words] == heads) & (relations >= 0)).nonzero()[0]):
            tags[own], shares[own], decided_by[own] = -1, 0, _LABEL
            tags[own, 0], shares[own, 0] = relations[own], 1
        listed = None
        if neighbors:
            voters = choice.voters.take(slice(words))
            named = np.minimum(tags[:words], len(self.tagset.tags) - 1)
            rest = voters, choice.voted[:words], choice.winners[:words]
            listed = self._neighbors(batch, Choice(named, shares, decided_by, *rest), neighbors)
        names, candidates, shares = self._by_word(arcs, tags, shares, words)
        known = seen > 0
        foreign = self._foreign(batch, leader, known)
        if np.count_nonzero(foreign):
            shares[foreign & (decided_by != _LABEL)] *= FOREIGN_CONFIDENCE
        return Prediction(
            *(names, batch.offsets, candidates, shares, uncertainty(shares), known),
            decided_by=decided_by,
            foreign=foreign,
            neighbors=listed,
        )

    @property
    def _relations(self) -> tuple[str, ...]:
        """The tag set, and what a word gets if no arc that it could have is voted for."""
        return *self.tagset.tags, UNSPECIFIED, ROOT_RELATION

    def _root_relation(self) -> int | None:
        """Give the number of `root`, or None if the corpus has other relations for its roots."""
        root = list(map(str.lower, self._relations)).index(ROOT_RELATION)
        if root < len(self.tagset.tags):
            return root
        has_roots = any(each.tree and ROOT in each.tree.heads for each in self.memory.records())
        return None if has_roots else root

    def _own_arcs(self, batch: Batch) -> tuple[Numbers, Numbers]:
        """Give the head and the relation that each word has in this very sentence, if any."""
        heads, relations = np.full((2, len(batch.numbers)), NO_HEAD, np.int32)
        for first, forms in zip(batch.offsets.tolist(), batch.given, strict=False):
            for index, arc in self.memory.labels_of(forms).items():
                head, relation = parse_arc(arc)
                heads[first + index] = head
                relations[first + index] = self.tagset.numbers.get(relation, -1)
        return heads, relations

    def _vote(self, arcs: Arcs, seen: Floats) -> Choice:
        """Give each arc's relations. Where `root` is one, only the root has it, and always."""
        choice = self._plain_vote(arcs.matches, seen)
        if (root := self._root_relation()) is not None:
            reserve_root(choice.tags, choice.shares, arcs.head == ROOT, root, len(self.tagset.tags))
        choice.decided_by[choice.tags[:, 0] != choice.winners] = _TREE
        return choice

    def _by_word(
        self, arcs: Arcs, tags: Numbers, shares: Floats, words: int
    ) -> tuple[tuple[str, ...], Numbers, Floats]:
        """Name the arcs, and list each word's: the chosen one, and then the likeliest others."""
        relations, others, room = self._relations, arcs.word[words:], _RUNNER_UP_RELATIONS
        codes = np.where(tags < 0, -1, arcs.head[:, None] * len(relations) + tags)
        if len(others):
            rivals, odds = (
                np.concatenate([each[others, 1:-room], each[words:, :room]], axis=1)
                for each in (codes, shares)
            )
            order = np.where(rivals < 0, 1, -odds).argsort(axis=1, kind="stable")
            rows = np.arange(len(others))[:, None]
            codes[others, 1:], odds = rivals[rows, order], odds[rows, order]
            # Each head is calibrated alone, so two of them could add up to more than 1.
            rest = odds.sum(axis=1, keepdims=True)
            shares[others, 1:] = odds * np.minimum((1 - shares[others, :1]) / (rest + _SUREST), 1)
        codes, shares = codes[:words], shares[:words]
        present = np.bincount(codes.ravel() + 1)[1:].nonzero()[0]
        pairs = map(divmod, present.tolist(), repeat(len(relations)))
        names = tuple([spelled((head, relations[relation])) for head, relation in pairs])
        numbers = np.full(present[-1] + 2, -1, np.int32)  # The last answers for the pads.
        numbers[present] = np.arange(len(present))
        return names, numbers[codes], shares


def _log_odds(chance: Floats) -> NDArray[np.float64]:
    bounded = np.minimum(np.maximum(chance, _SUREST, dtype=np.float64), 1 - _SUREST)
    odds: NDArray[np.float64] = np.log(bounded / (1 - bounded))
    return odds


def _head_probabilities(chance: Floats, weights: Sequence[float]) -> Floats:
    slope, intercept = weights
    found: Floats = (0.5 + 0.5 * np.tanh((slope * _log_odds(chance) + intercept) / 2)).astype("f4")
    return found


def _fit_heads(chance: Floats, right: NDArray[np.bool_]) -> tuple[float, float]:
    """Fit the heads' calibration by likelihood. A weak prior steadies small samples."""
    from scipy.optimize import minimize  # Slow to import, and tagging has no need of it.

    odds, signs, prior = _log_odds(chance), np.where(right, -1, 1), np.array(Calibration().heads)

    def loss(weights: NDArray[np.float64]) -> float:
        errors = np.logaddexp(0, signs * (weights[0] * odds + weights[1]))
        return float(errors.sum() + np.square(weights - prior).sum())

    bounds = [
        (0, LARGEST_CALIBRATION_WEIGHT),
        (-LARGEST_CALIBRATION_WEIGHT, LARGEST_CALIBRATION_WEIGHT),
    ]
    slope, intercept = minimize(loss, prior, method="L-BFGS-B", bounds=bounds).x.round(4).tolist()
    return slope, intercept


def calibrate(engine: Engine, memory: Memory, held_out: Examples) -> Calibration:
    """Fit the confidence in heads, and that in the relations of the arcs whose head is right."""
    sentences = memory.vocabulary.look_up(held_out.words)
    free = np.full(count_words(sentences), NO_HEAD, np.int32)
    arcs = cast(ArcEngine, engine).parse(sentences, free, WIDTH)
    right = arcs.head[held_out.position] == held_out.heads
    relations = np.array(held_out.labels)[held_out.label]
    is_judged = right & (relations != ANY_RELATION)
    words, relations = held_out.position[is_judged], relations[is_judged]
    matches, seen = arcs.matches.take(words), memory.seen(sentences)[words]
    agreed = np.array([*memory.labels, ""])[matches.labels] == relations[:, None]
    fitted = Calibration.fit(matches, seen, agreed) if len(words) else Calibration()
    return structs.replace(fitted, heads=_fit_heads(arcs.chance[held_out.position], right))
