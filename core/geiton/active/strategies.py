"""Query strategies: how the words of a pool are scored. Higher always means "ask sooner".

`STRATEGIES`, at the end, is the one list that the API, the commands and the page show. The measures
of uncertainty are those of Settles (2009), "Active Learning Literature Survey". Each maps (words,
candidates) probabilities, the chosen tag first, to (words,) scores from 0 to 1.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property
from typing import Literal, NamedTuple, Protocol

import numpy as np
from more_itertools import split_before
from msgspec import structs
from numpy.typing import NDArray

from geiton import entities, labels
from geiton.active import reasons
from geiton.active.corpus import (
    Codes,
    CorpusPredictions,
    FlatCorpus,
    LemmaPredictions,
    Places,
    Positions,
    check_places,
    encode,
    joint,
)
from geiton.active.disagreement import disagreements
from geiton.document import LEMMAS, Labels, Sentence, spelled_out
from geiton.errors import InvalidInputError
from geiton.progress import Progress, portion, stage
from geiton.ruler import Unfitted
from geiton.settings import KindName, Layer, Settings
from geiton.tagger import Tagger
from geiton.voting import Voter

Unit = Literal["word", "sentence", "partial", "lemma"]
UNITS: dict[Unit, str] = {
    "word": "Single words",
    "sentence": "Whole sentences",
    "partial": "The doubtful words of a sentence",
    "lemma": "Lemmas",
}
"""Each unit's title, by name."""
TAG_UNITS: tuple[Unit, ...] = ("word", "sentence", "partial")
"""The units whose answers are tags."""

WordScores = NDArray[np.float32]

SAMPLE_WORDS = 100_000
"""One batch is chosen from a random sample of about this many words."""
_CANDIDATES = 5
_TIE_BREAK = 1e-4
_DISPUTED_CONFIDENCE = np.float32(0.5)
"""No prediction counts as surer than this, if a suggestion contradicts it."""
_DEMOTION = 2.0**-40
"""A factor that puts a score below all others, and keeps its order among those like it."""

_PRIOR_BASE_ERROR_RATE = 0.3
"""How often a base is taken to be contradicted, until there are answers to go by."""
_PRIOR_STRENGTH = 2

_MEMBERS = 3
_BAG_SHARE = 0.7
_MAX_BAG_WORDS = 20_000
_MAX_VOTED_WORDS = 50_000


def usual_unit(layer: Layer) -> Unit:
    """Give the unit that suits a layer. For tags that is `partial`, which saves labels and reading.

    Spans are marked a sentence at a time, since the tagger may be sure of one that it misses.

        usual_unit(Settings().layer("entities"))  # 'sentence'
    """
    units: dict[KindName, Unit] = {"span": "sentence", "lemma": "lemma"}
    return units.get(layer.kind, "partial")


def span_targets(
    held: Labels, guesses: Iterable[Sequence[str | None]], targets: Iterable[int]
) -> tuple[int, ...]:
    """Widen `targets` until they cut no span of any guess, and leave out the labelled words.

    So a guessed continuation of a name is asked about alone, and no answer can erase the name:

        span_targets(["B-PER", None, None], [["O", "I-PER", "I-PER"]], [1])  # (1, 2)
    """
    asked = {word for word in targets if held[word] is None}
    inner = {
        word
        for guess in guesses
        for start, end, _ in entities.spans(guess)
        for word in range(start + 1, end)
        if held[word] is None and held[word - 1] is None
    }
    runs = split_before(range(len(held)), lambda word: word not in inner)
    return tuple(word for run in runs if not asked.isdisjoint(run) for word in run)


class Pool:
    """The words that one batch may ask about, and all that a strategy knows of them.

    `words` has a sample of the pool and the labelled sentences. Arrays have an entry for each of
    its words. The arguments are those of `select`.
    """

    def __init__(
        self,
        tagger: Tagger | None,
        sentences: Sequence[Sentence],
        settings: Settings,
        *,
        unit: Unit,
        exclude: Places,
        within: Collection[int] | None,
        seed: int,
        sample_words: int,
        progress: Progress,
    ) -> None:
        self.tagger, self.settings, self.unit, self.progress = tagger, settings, unit, progress
        check_places(sentences, exclude)
        allowed = range(len(sentences)) if within is None else sorted(set(within))
        if allowed and not 0 <= allowed[0] <= allowed[-1] < len(sentences):
            raise InvalidInputError(f"`within` must index the {len(sentences):,} sentences from 0.")
        unfinished = [index for index in allowed if _needs_label(sentences[index], unit)]
        # A later batch with the same seed must not repeat the draws of an earlier one.
        state = [
            len(sentences),
            sum(s.labelled for s in sentences),
            sum(map(len, exclude.values())),
        ]
        self.rng = np.random.default_rng([seed, len(unfinished), *state])
        sampled = _sample(sentences, unfinished, sample_words, self.rng)
        self.indices = [
            index
            for index, sentence in enumerate(sentences)
            if index in sampled or index in exclude or sentence.labelled or sentence.lemmas
        ]
        """Where each sentence of `words` is in the corpus that was given."""
        self.words = FlatCorpus([sentences[index] for index in self.indices], settings.language)
        self.labelled = (
            self.words.lemmatised if unit == "lemma" else self.words.tagged(labels.is_whole)
        )
        self.asked = self.words.mark(
            {number: exclude[i] for number, i in enumerate(self.indices) if i in exclude}
        )
        in_sample = np.array([index in sampled for index in self.indices], bool)
        self.positions: Positions = np.flatnonzero(
            _askable_words(self.words, self.labelled | self.asked, in_sample)
        )
        """The words that may be asked about."""

    @cached_property
    def predictions(self) -> CorpusPredictions:
        """The tagger's view of the pool's tags, or of its lemmas if the unit is `lemma`."""
        kind = LemmaPredictions if self.unit == "lemma" else CorpusPredictions
        predictions = kind(self.words, _CANDIDATES)
        if self.tagger:
            waiting = np.flatnonzero(self.asked & ~self.labelled)
            sentences = np.unique(self.words.sentence[np.append(self.positions, waiting)])
            predictions.fill(
                self.tagger, sentences, stage(self.progress, 0, 0.5, "Tagging the pool")
            )
        return predictions

    @cached_property
    def base_errors(self) -> NDArray[np.float32]:
        """The probability that the user would overrule a base's tag for each word."""
        if self.tagger and self.tagger.base_examples and self.unit != "lemma":
            return _base_error_probabilities(self.tagger, self.predictions)
        return np.zeros(len(self.words), np.float32)

    @cached_property
    def confidence(self) -> NDArray[np.float32]:
        """The probability that each word's prediction is right by the user's conventions."""
        own = self.predictions.probabilities[:, 0] * (1 - self.base_errors)
        return np.where(self.disagreements < 0, own, np.minimum(own, _DISPUTED_CONFIDENCE))

    @property
    def layer(self) -> Layer:
        """The layer that is asked about."""
        return self.settings.layer(LEMMAS if self.unit == "lemma" else None)

    @cached_property
    def disagreements(self) -> Codes:
        """A code for how each word's suggestion and prediction differ, or -1 if they do not."""
        if not any(self.layer.name in sentence.suggestions for sentence in self.words.sentences):
            if not (
                self.tagger and isinstance(self.tagger.predictors.get(self.layer.name), Unfitted)
            ):
                return np.full(len(self.words), -1)
            # With patterns alone, a match is news, as a suggestion is when there is no tagger.
            unmatched = (None, entities.OUTSIDE, labels.NOTHING)
            is_match = [guess not in unmatched for guess in self.predictions.guesses.tolist()]
            return np.where(is_match & ~self.labelled, self.words.form, -1)
        unlabelled = np.union1d(self.positions, np.flatnonzero(self.asked & ~self.labelled))
        return disagreements(self.words, self.layer, self.predictions.guesses, unlabelled)


def _needs_label(sentence: Sentence, unit: Unit) -> bool:
    if unit == "lemma":
        return None in sentence.labels(LEMMAS)
    return None in sentence.tags or not all(labels.is_whole(str(tag)) for tag in sentence.tags)


def _sample(
    sentences: Sequence[Sentence], unfinished: list[int], size: int, rng: np.random.Generator
) -> set[int]:
    lengths = np.array([len(sentences[index].forms) for index in unfinished], np.int64)
    if lengths.sum() <= size:
        return set(unfinished)
    order = rng.permutation(len(unfinished))
    count = int(np.searchsorted(np.cumsum(lengths[order]), size)) + 1
    return {unfinished[number] for number in order[:count].tolist()}


def _askable_words(
    words: FlatCorpus, covered: NDArray[np.bool_], in_sample: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Mark the words that no duplicate of their sentence has `covered`, in the first duplicate."""
    askable: NDArray[np.bool_] = ~covered & in_sample[words.sentence]
    duplicates = defaultdict(list)
    for number, sentence in enumerate(words.sentences):
        duplicates[spelled_out(sentence.forms)].append(number)
    for numbers in duplicates.values():
        if len(numbers) > 1:
            positions = words.of_sentences(np.array(numbers)).reshape(len(numbers), -1)
            first = in_sample[numbers].argmax()
            remaining = askable[positions[first]] & ~covered[positions].any(axis=0)
            askable[positions] = False
            askable[positions[first]] = remaining
    return askable


def _base_error_probabilities(
    tagger: Tagger, predictions: CorpusPredictions
) -> NDArray[np.float32]:
    """Estimate, for each word, the probability that the user would overrule the base.

    A base makes the tagger sure of the base's conventions, so uncertainty alone would never ask.
    The estimate is the share of forms with the same tag in the base that the user has labelled
    otherwise. It is 0 where the tagger does not follow the base, or the form has a label.
    """
    words = predictions.words
    base_tags = _base_tags_by_form(tagger, words)
    codes, tags = words.tags
    usual = encode(found[0] if found else None for found in base_tags)[0][words.form]
    in_base = np.array([bool(found) for found in base_tags])[words.form]
    labelled = words.tagged(bool)

    answers = np.flatnonzero(labelled & in_base)
    answers = answers[np.unique(joint(words.form, codes)[answers], return_index=True)[1]]
    contradicts = np.array(
        [
            not any(labels.agree(str(tags[codes[at]]), tag) for tag in base_tags[words.form[at]])
            for at in answers.tolist()
        ],
        float,
    )
    overall = (contradicts.sum() + _PRIOR_STRENGTH * _PRIOR_BASE_ERROR_RATE) / (
        len(answers) + _PRIOR_STRENGTH
    )
    size = int(usual.max()) + 1
    rates = (np.bincount(usual[answers], contradicts, size) + _PRIOR_STRENGTH * overall) / (
        np.bincount(usual[answers], minlength=size) + _PRIOR_STRENGTH
    )

    unchecked = np.flatnonzero(in_base & ~np.isin(words.form, words.form[labelled]))
    follows = [at for at in unchecked.tolist() if predictions.tag(at) in base_tags[words.form[at]]]
    probabilities = np.zeros(len(words), np.float32)
    probabilities[follows] = rates[usual[follows]]
    return probabilities


def _base_tags_by_form(tagger: Tagger, words: FlatCorpus) -> list[list[str]]:
    """List the bases' tags for each code of `words.form`, commonest first."""
    counts: defaultdict[int | None, Counter[str]] = defaultdict(Counter)
    voter = tagger.predictors[tagger.settings.task]
    pairs = Counter(
        pair
        for record in (voter.memory.fitted if isinstance(voter, Voter) else ())
        if record.source
        for pair in zip(record.forms, record.tags, strict=True)
    )
    for (form, tag), count in pairs.items():
        if tag is not None:
            counts[words.code_of(form)][tag] += count
    return [[tag for tag, _ in counts[code].most_common()] for code in range(len(words.frequency))]


class AcquisitionScore(Protocol):
    """The value of labelling each word, given the words that are being asked about already."""

    def of(self, positions: Positions) -> NDArray[np.float32]:
        """Score words. A score never rises."""

    def mark_asked(self, positions: Positions) -> None:
        """Take note that these words will get a label."""


class StaticScore:
    """Scores that take no account of the rest of the batch."""

    def __init__(self, scores: WordScores) -> None:
        self._scores = scores

    def of(self, positions: Positions) -> NDArray[np.float32]:
        return self._scores[positions]

    def mark_asked(self, positions: Positions) -> None:
        pass


class DisagreementFirst:
    """Puts the words, or their whole sentences, first on which suggestion and prediction differ.

    Each kind of disagreement has that place once in a batch, which keeps the batch varied.
    """

    def __init__(self, inner: AcquisitionScore, pool: Pool) -> None:
        self._inner, self._kinds = inner, pool.disagreements
        is_by_sentence = pool.unit in ("sentence", "partial")
        self._items = pool.words.sentence if is_by_sentence else np.arange(len(pool.words))
        self._disputed = np.flatnonzero(self._kinds >= 0)
        self._open = np.bincount(self._items[self._disputed], minlength=len(pool.words))
        """How many disagreements each word or sentence has, of kinds not yet asked about."""

    def of(self, positions: Positions) -> NDArray[np.float32]:
        factors = np.where(self._open[self._items[positions]], 1, _DEMOTION).astype(np.float32)
        return self._inner.of(positions) * factors

    def mark_asked(self, positions: Positions) -> None:
        self._inner.mark_asked(positions)
        is_asked = np.isin(self._kinds[self._disputed], self._kinds[positions])
        np.subtract.at(self._open, self._items[self._disputed[is_asked]], 1)
        self._disputed = self._disputed[~is_asked]


class Ranking(NamedTuple):
    """How a strategy orders a pool."""

    acquisition: AcquisitionScore
    note: Callable[[Positions], str] = lambda _: ""
    """Gives what a question's reason says beyond the tagger's confidence."""
    overhead: int = 0
    """What a sentence costs to answer beside its words, in words."""


class Strategy(NamedTuple):
    """A way of choosing questions."""

    title: str
    description: str
    """Completes "Asks first about"."""
    rank: Callable[[Pool], Ranking]
    uses_tagger: bool = True
    """If so, `cold_start` stands in until there is a tagger, and reasons quote its confidence."""


def random_sampling(pool: Pool) -> Ranking:
    """Rank words, or whole sentences, at random: the baseline of passive learning."""
    words = pool.words
    draws = pool.rng.random(max(len(words), len(words.sentences)), np.float32)
    scores = draws[words.sentence] if pool.unit in ("sentence", "partial") else draws
    return Ranking(StaticScore(scores), lambda _: reasons.AT_RANDOM)


def uncertainty_sampling(measure: Callable[[WordScores], WordScores]) -> Callable[[Pool], Ranking]:
    """Make a strategy's `rank` from a `measure` of uncertainty (Lewis and Gale, 1994).

    The measure maps (words, candidates) probabilities to (words,) scores from 0 to 1.

        Strategy("Entropy", "the most evenly spread probabilities", uncertainty_sampling(entropy))
    """

    def rank(pool: Pool) -> Ranking:
        return Ranking(StaticScore(_break_ties(measure(pool.predictions.probabilities), pool.rng)))

    return rank


def least_confidence(probabilities: WordScores) -> WordScores:
    """The probability that the chosen tag is wrong (Culotta and McCallum, 2005)."""
    return 1 - probabilities[:, 0]


def margin_uncertainty(probabilities: WordScores) -> WordScores:
    """How narrowly the chosen tag won (Scheffer et al., 2001)."""
    runner_up = probabilities[:, 1:].max(axis=1, initial=0)
    scores: WordScores = 1 - np.maximum(probabilities[:, 0] - runner_up, 0)
    return scores


def entropy(probabilities: WordScores) -> WordScores:
    """Shannon's entropy, normalised. What the candidates leave is one more outcome."""
    from scipy.special import entr  # Slow to import, and most processes have no need of it.

    rest = np.maximum(1 - probabilities.sum(axis=1), 0)
    spread = entr(probabilities).sum(axis=1) + entr(rest)
    scores: WordScores = (spread / np.log(probabilities.shape[1] + 1)).astype(np.float32)
    return scores


def _break_ties(scores: WordScores, rng: np.random.Generator) -> WordScores:
    """Break ties by the seed, not by the order of the corpus."""
    return scores * (1 - _TIE_BREAK) + _TIE_BREAK * rng.random(len(scores), np.float32)


class Exponents(NamedTuple):
    """The powers to which the three factors of `ExpectedErrorScore` are raised."""

    uncertainty: float
    density: float
    diversity: float


EXPONENTS: dict[Unit, Exponents] = {
    "word": Exponents(uncertainty=1, density=0.5, diversity=0.2),
    "lemma": Exponents(uncertainty=1, density=0.5, diversity=0.2),
    "partial": Exponents(uncertainty=1, density=0.5, diversity=0.2),
    # Every word of a sentence is paid for, so many fairly uncertain ones beat one very uncertain.
    "sentence": Exponents(uncertainty=0.5, density=0.2, diversity=0.2),
}
_COLD_START_EXPONENTS = Exponents(uncertainty=1, density=1, diversity=0)
_SPAN_EXPONENTS = Exponents(uncertainty=0.5, density=0.5, diversity=1)
"""Errors lie in the long tail of names, so a batch of many different ones teaches most."""
_SPAN_OVERHEAD = 25
"""Most words are outside any span and are only skimmed, so a sentence's length counts for less."""
_NEW_NAME_ERROR = np.float32(0.2)
"""A name that no label has is doubted so much, even if the tagger has learned it from guesses."""
_GROUP_WEIGHTS = np.array([1, 0.3, 1], np.float32)
_ASKED_WEIGHT = 2
"""A question counts for more than a label, since no uncertainty reflects its answer yet."""


class ExpectedErrorScore:
    """Uncertainty times density (Settles and Craven, 2008) times diversity within the batch.

    Density is the expected errors among like words, as in Chaudhary et al. (2021). A word is in
    three groups: its form, its stem, and its ending with its likely tag. A group's errors count for
    less with each label or question that it has, so a common and neglected group scores highest.
    """

    def __init__(
        self,
        words: FlatCorpus,
        uncertainty: WordScores,
        tags: Codes,
        labelled: NDArray[np.bool_],
        exponents: Exponents,
    ) -> None:
        groups = [words.form, words.beginning(5), joint(words.ending(3), tags)]
        firsts = np.cumsum([0, *(codes.max() + 1 for codes in groups)])
        self._groups = (np.array(groups) + firsts[:-1, None]).astype(np.int32)
        self._exponents = exponents
        # Repeats within one sentence are weak evidence that a word is common.
        in_sentence = joint(words.form, words.sentence)
        repeats = np.bincount(in_sentence)[in_sentence]
        self._uncertainty = np.where(labelled, 0, uncertainty / repeats**0.5).astype(np.float32)
        self._errors = _totals(groups, self._uncertainty)
        self._labels = _totals(groups, labelled.astype(np.float32))
        self._asked = np.zeros_like(self._labels)

    def of(self, positions: Positions) -> NDArray[np.float32]:
        groups, uncertainty = self._groups[:, positions], self._uncertainty[positions]
        asked, exponents = self._asked[groups], self._exponents
        others = np.maximum(self._errors[groups] - uncertainty, 0)
        density = 1 + _GROUP_WEIGHTS @ (
            others / (1 + self._labels[groups] + _ASKED_WEIGHT * asked) ** 2
        )
        acquisition: NDArray[np.float32] = (
            uncertainty**exponents.uncertainty
            * density**exponents.density
            / (1 + asked[0]) ** exponents.diversity
        )
        return acquisition

    def mark_asked(self, positions: Positions) -> None:
        np.add.at(self._asked, self._groups[:, positions].ravel(), 1)


def _totals(groups: list[Codes], amounts: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.concatenate([np.bincount(codes, amounts) for codes in groups]).astype(np.float32)


def expected_errors(pool: Pool) -> Ranking:
    """Rank words by the errors that their label should mend, theirs and those of like words."""
    words, predictions = pool.words, pool.predictions
    predicted = predictions.candidates[:, 0]
    errors, exponents, overhead = 1 - pool.confidence, EXPONENTS[pool.unit], 0
    if pool.layer.kind == "span" and pool.unit == "sentence":
        is_name = (predictions.guesses != entities.OUTSIDE) | (pool.disagreements >= 0)
        is_new = ~np.isin(words.form, words.form[pool.labelled])
        errors = np.maximum(errors, _NEW_NAME_ERROR * (is_name & is_new))
        exponents, overhead = _SPAN_EXPONENTS, _SPAN_OVERHEAD
    errors = _break_ties(errors, pool.rng)
    errors[predicted < 0] = 0
    tags = np.where(pool.labelled, predictions.labels(), predicted) + 1
    score = ExpectedErrorScore(words, errors, tags, pool.labelled, exponents)

    def note(targets: Positions) -> str:
        unchecked = reasons.from_base(words, targets[pool.base_errors[targets] > 0])
        return f"{unchecked} {reasons.frequency(words, targets)}".strip()

    return Ranking(score, note, overhead)


def cold_start(pool: Pool) -> Ranking:
    """With no tagger, take every word to be equally uncertain: common and varied ones lead."""
    words = pool.words
    errors = _break_ties(np.ones(len(words), np.float32), pool.rng)
    score = ExpectedErrorScore(
        words, errors, np.zeros_like(words.form), pool.labelled, _COLD_START_EXPONENTS
    )
    return Ranking(score, lambda targets: reasons.cold_start(words, targets))


def query_by_committee(pool: Pool) -> Ranking:
    """Rank words by the vote entropy of several taggers (Dagan and Engelson, 1995)."""
    predictions = pool.predictions
    margin = margin_uncertainty(predictions.probabilities)
    margin[pool.labelled | (predictions.candidates[:, 0] < 0)] = 0
    if pool.unit == "lemma":  # The members vote on tags, so they have nothing to add.
        return Ranking(StaticScore(_break_ties(margin, pool.rng)))
    training = portion(pool.progress, 0.5, 1)
    votes = _committee_votes(predictions, margin, pool.settings, pool.rng, training)
    # So few members tie often, and then the tagger's own margin decides.
    scores = 0.9 * vote_entropy(votes) + 0.1 * margin
    return Ranking(
        StaticScore(_break_ties(scores, pool.rng)),
        lambda targets: reasons.disagreement(pool.words, targets, votes),
    )


def vote_entropy(votes: NDArray[np.int32]) -> WordScores:
    """How divided a committee of two or more is: (words, members) -> (words,)."""
    share = (votes[:, :, None] == votes[:, None, :]).mean(axis=2)
    spread = np.log(1 / share).mean(axis=1)
    scores: WordScores = (spread / np.log(votes.shape[1])).astype(np.float32)
    return scores


def _committee_votes(
    predictions: CorpusPredictions,
    uncertainty: NDArray[np.float32],
    settings: Settings,
    rng: np.random.Generator,
    progress: Progress,
) -> NDArray[np.int32]:
    """Give (words, voters) tag numbers, by query by bagging (Abe and Mamitsuka, 1998).

    The tagger behind `predictions` votes first. The others are trained on samples of the labels.
    They tag only the most uncertain sentences, and are taken to agree on the rest.
    """
    words = predictions.words
    member_tags = np.repeat(predictions.candidates[:, :1], _MEMBERS + 1, axis=1)
    labelled = np.flatnonzero([sentence.labelled for sentence in words.sentences])
    if not len(labelled):
        return member_tags
    peak = np.zeros(len(words.sentences), np.float32)
    np.maximum.at(peak, words.sentence, uncertainty)
    voted = _up_to_words(np.argsort(-peak, kind="stable"), words, _MAX_VOTED_WORDS)
    positions = words.of_sentences(voted)
    member_predictions = CorpusPredictions(words, 1, predictions.tags)
    for member in range(_MEMBERS):
        drawn = rng.permutation(labelled)[: int(np.ceil(_BAG_SHARE * len(labelled)))]
        tagger = Tagger.fit(
            [words.sentences[index] for index in _up_to_words(drawn, words, _MAX_BAG_WORDS)],
            structs.replace(settings, seed=int(rng.integers(2**32))),
            progress=stage(
                progress, member / _MEMBERS, (member + 1) / _MEMBERS, "Training a committee"
            ),
            quick=True,
        )
        member_predictions.fill(tagger.for_corpus(), voted)
        member_tags[positions, member + 1] = member_predictions.candidates[positions, 0]
    return member_tags


def _up_to_words(sentences: NDArray[np.int64], words: FlatCorpus, limit: int) -> NDArray[np.int64]:
    """Keep the leading sentences, up to the one that reaches a number of words."""
    lengths = np.diff(words.offsets)[sentences]
    return sentences[: np.searchsorted(np.cumsum(lengths), limit) + 1]


STRATEGIES: dict[str, Strategy] = {
    "default": Strategy(
        "Default",
        "uncertain words whose label would also settle similar words",
        expected_errors,
    ),
    "random": Strategy("Random", "anything: passive learning", random_sampling, uses_tagger=False),
    "least-confidence": Strategy(
        "Least confidence",
        "the lowest probability of the chosen tag",
        uncertainty_sampling(least_confidence),
    ),
    "margin": Strategy(
        "Margin",
        "the narrowest lead over the runner-up",
        uncertainty_sampling(margin_uncertainty),
    ),
    "entropy": Strategy(
        "Entropy",
        "the most evenly spread probabilities",
        uncertainty_sampling(entropy),
    ),
    "committee": Strategy(
        "Committee",
        "the most divided vote of the tagger and three others, trained on samples of the labels",
        query_by_committee,
    ),
}
