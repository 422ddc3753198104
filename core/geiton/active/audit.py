"""Stage 1: rank the existing labels by how likely they are to be wrong."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import softmax

from geiton import entities, labels
from geiton.active.corpus import (
    Codes,
    CorpusPredictions,
    FlatCorpus,
    Places,
    Positions,
    encode,
    joint,
)
from geiton.active.reasons import contrast, quoted, times
from geiton.document import Sentence
from geiton.errors import InvalidInputError
from geiton.labels import NOTHING
from geiton.progress import Progress, portion, silent, stage
from geiton.results import Neighbor
from geiton.settings import Settings
from geiton.tagger import Tagger
from geiton.text.spelling import Speller

# The probability that each label is wrong, and the evidence for it.


# What a treebank's other columns say of each word: its place in the tree, and its XPOS.
#
# A wrong label often fails to suit them, and a rare but right one does suit them.


_XPOS, _HEAD, _DEPREL, _COLUMNS = 4, 6, 7, 10
_BLANK = ["_"] * _COLUMNS


def column_cues(words: FlatCorpus, settings: Settings) -> list[list[Codes]]:
    """Give up to two sets of cues: the tree, and then the tree with XPOS.

    They are kept apart because one column is often copied from another, errors and all.
    """
    if settings.column or settings.task == "entities":
        return []  # The label may be one of these very columns, or unrelated to them.
    rows = [cells for sentence in words.sentences for cells in _word_rows(sentence)]
    relation, relations = encode(cells[_DEPREL] for cells in rows)
    xpos, xpos_tags = encode(cells[_XPOS] for cells in rows)
    tree = list(_tree_cues(words, rows, relation)) if len(relations) > 1 else []
    with_xpos = [*tree, xpos] if len(xpos_tags) > 1 and settings.task != "xpos" else []
    return [cues for cues in (tree, with_xpos) if cues]


def _tree_cues(words: FlatCorpus, rows: list[list[str]], relation: Codes) -> Iterator[Codes]:
    yield relation
    yield joint(relation, words.form)
    lengths = np.diff(words.offsets)[words.sentence]
    ids = np.array([_head_id(cells[_HEAD]) for cells in rows], np.int64)
    heads = np.where((ids > 0) & (ids <= lengths), words.offsets[words.sentence] + ids - 1, -1)
    yield joint(relation, np.where(heads < 0, 0, words.parts_of_speech[heads] + 1))
    dependents: list[frozenset[str]] = [frozenset()] * len(rows)
    for head, cells in zip(heads.tolist(), rows, strict=True):
        if head >= 0 and cells[_DEPREL] != "punct":
            dependents[head] |= {cells[_DEPREL].partition(":")[0]}
    yield encode(dependents)[0]


def _head_id(cell: str) -> int:
    return int(cell) if cell.isdecimal() and len(cell) < 9 else 0


def _word_rows(sentence: Sentence) -> list[list[str]]:
    rows = (row.split("\t") for row in sentence.rows)
    words = [cells for cells in rows if cells[0].isdecimal() and len(cells) == _COLUMNS]
    return words if len(words) == len(sentence.forms) else [_BLANK] * len(sentence.forms)


# What the rest of a corpus says for or against each tag that a labelled word might have.
#
# A tagger sees only words. An audit also has the labels around a word, and those of the same form
# elsewhere. Every count here leaves out the word that it is about.


FeatureMatrix = NDArray[np.float32]
"""(words, options)"""

SMOOTHING = 2.0
MAX_ATTRIBUTES = 16


@dataclass(frozen=True)
class CandidateTags:
    """The tags that each labelled word might have."""

    words: FlatCorpus
    positions: Positions
    names: Sequence[str]
    tags: NDArray[np.int32]
    """(words, options): indices into `names`; -1 pads."""
    given: Codes
    """(words,): the column of the word's label."""

    @property
    def label(self) -> Codes:
        return self._at_label(self.tags)

    def _at_label(self, table: NDArray[np.integer]) -> Codes:
        return table[np.arange(len(self.given)), self.given].astype(np.int64)

    def label_beside(self, offset: int) -> Codes:
        """Give the label at an offset, or -1 where there is none."""
        everywhere = np.zeros(len(self.words), np.int64)
        everywhere[self.positions] = self.label + 1
        return np.maximum(self.words.beside(everywhere, offset)[self.positions] - 2, -1)

    def others(
        self, cue: Codes, values: NDArray[np.integer]
    ) -> tuple[FeatureMatrix, FeatureMatrix]:
        """Count the other words with a word's cue: those whose label has each value, and all."""
        pairs = cue[:, None] * (int(values.max()) + 2) + values + 1
        own = self._at_label(pairs)
        seen, counts = np.unique(own, return_counts=True)
        found = np.minimum(np.searchsorted(seen, pairs), len(seen) - 1)
        alike = np.where(seen[found] == pairs, counts[found], 0) - (pairs == own[:, None])
        return alike.astype(np.float32), (np.bincount(cue)[cue, None] - 1).astype(np.float32)


def context_features(options: CandidateTags) -> list[FeatureMatrix]:
    """Give features that speak for a tag when high. The first is of the word's own form."""
    words, here = options.words, options.positions
    heads = encode(labels.parse(name).head for name in options.names)[0]
    attributes = _attributes(options.names)
    spelling = (words.form, words.ending(2), words.ending(4), words.beginning(5), words.window(1))
    found = [pmi(options, cue[here], options.tags) for cue in spelling]
    found.append(np.log1p(options.others(np.zeros(len(here), np.int64), options.tags)[0]))
    found.append(pmi(options, words.beginning(5)[here], heads[options.tags]))
    for offset in (-2, -1, 1, 2):
        beside = options.label_beside(offset)
        head_beside = np.where(beside < 0, 0, heads[beside] + 1)
        found.append(_agreement(options, beside, head_beside, heads, attributes))
        if abs(offset) == 1:
            found.append(pmi(options, beside + 1, options.tags))
            found.append(pmi(options, head_beside, heads[options.tags]))
            found.append(pmi(options, words.beside(words.form, offset)[here], options.tags))
    return found


def noise_likelihoods(options: CandidateTags) -> NDArray[np.float32]:
    """Give (3, words): the probability that each kind of noise would give a word its label.

    Noise takes another tag of the same form, of the same ending, or of the whole corpus. The
    first two kinds cannot explain a label that no like word has.
    """
    likelihoods = []
    for spelling in (options.words.form, options.words.ending(3)):
        cue = spelling[options.positions]
        pairs = joint(cue, options.label)
        variety = np.bincount(cue[np.unique(pairs, return_index=True)[1]])[cue]
        likelihoods.append((np.bincount(pairs)[pairs] > 1) / np.maximum(variety - 1, 1))
    shares = np.bincount(options.label)[options.label] / len(options.positions)
    likelihoods.append((shares + 1 / len(options.names)) / 2)
    return np.array(likelihoods, np.float32)


def pmi(options: CandidateTags, cue: Codes, values: NDArray[np.integer]) -> FeatureMatrix:
    """Give the smoothed pointwise mutual information of each value with the word's cue."""
    overall, total = options.others(np.zeros_like(cue), values)
    prior = (overall + 1) / (total + 2)
    alike, among = options.others(cue, values)
    logarithm: FeatureMatrix = np.log((alike / prior + SMOOTHING) / (among + SMOOTHING))
    return logarithm


def _agreement(
    options: CandidateTags,
    beside: Codes,
    head_beside: Codes,
    heads: Codes,
    attributes: NDArray[np.int64],
) -> FeatureMatrix:
    """How usual it is for two such parts of speech to differ in just these attributes."""
    clashes = np.zeros(options.tags.shape, np.int64)
    for values in attributes:
        own, other = values[options.tags], np.where(beside < 0, 0, values[beside])[:, None]
        clashes = 2 * clashes + ((own != other) & (own > 0) & (other > 0))
    head = heads[options.tags]
    alike = options.others(head_beside, clashes * (heads.max() + 1) + head)[0]
    among = options.others(head_beside, head)[0]
    agreement: FeatureMatrix = np.log((alike + 1) / (among + 1))
    return agreement


def _attributes(names: Sequence[str]) -> NDArray[np.int64]:
    """Give (attributes, tags) codes for the commonest attributes; 0 where a tag has no value."""
    features = [dict(labels.parse(name).features) for name in names]
    commonest = Counter(name for tag in features for name in tag).most_common(MAX_ATTRIBUTES)
    return np.array(
        [encode([None, *(tag.get(name) for tag in features)])[0][1:] for name, _ in commonest]
    )


# The probability that each label is wrong.
#
# A log-linear model over the tagger's probabilities and the context gives each word's true tag. Its
# label is that tag, or else noise, as in robust logistic regression (Bootkrajang and Kabán, 2012).


PRIOR_NOISE_RATES = np.array([0.012, 0.006, 0.002], np.float32)
"""The share of labels that each kind of noise is taken to spoil, until the corpus says more."""
LEAST_PROBABILITY = 1e-4
RULED_OUT = 0.01
UNLIKELY = 0.05
NEW_TAG_NOISE_RATE = 0.01
COMMON_FORM = 10
MAX_FITTED_WORDS = 40_000
PRIOR_WEIGHTS = (1.0, 0.5)
"""Of the tagger's log probability, and of the form's labels elsewhere. Other features have 0."""
L2_PENALTY = 10.0
"""Keeps the weights near the prior ones in a corpus too small to teach better ones."""
_EM_ITERATIONS = 8


@dataclass(frozen=True)
class LabelErrors:
    """For each labelled word: the probability that its label is wrong, and the best other tag."""

    positions: Positions
    scores: NDArray[np.float32]
    suggestions: NDArray[np.int32]
    """Indices into the predictions' tags; -1 where every candidate agrees with the label."""


def estimate_errors(
    predictions: CorpusPredictions,
    unseen: NDArray[np.float32],
    cue_sets: Sequence[Sequence[Codes]] = (),
) -> LabelErrors:
    """Judge every label by out-of-fold predictions, whose tags must include all of the labels.

    `unseen` is the probability of each label that the tagger could not have proposed. Each set of
    cues gives one more model, with those cues as features too, and the models are averaged.
    """
    options, fits = _options(predictions)
    here = options.positions
    tagger = np.column_stack([predictions.probabilities[here], unseen[here]])
    shared = [np.log(tagger + LEAST_PROBABILITY), *context_features(options)]
    likelihoods = noise_likelihoods(options)
    new_for_form = _new_tag_error(options)
    is_rival = ~fits & (options.tags >= 0)
    scores, rivals, blind_spot = [], [], None
    for cues in ((), *cue_sets):
        features = np.stack([*shared, *(pmi(options, c[here], options.tags) for c in cues)], axis=2)
        probabilities = _true_tag_probabilities(features, options, fits, likelihoods)
        right, rival = (probabilities * fits).sum(axis=1), probabilities * is_rival
        if blind_spot is None:
            blind_spot = _blind_spot(options, right) * likelihoods.mean(axis=0)
        posterior = _posterior_error(right + blind_spot, likelihoods * rival.sum(axis=1))
        scores.append(np.maximum(posterior, new_for_form * (right < UNLIKELY)))
        rivals.append(rival)
    best = options.tags[np.arange(len(here)), np.where(is_rival, sum(rivals), -1).argmax(axis=1)]
    return LabelErrors(here, np.mean(scores, axis=0), np.where(is_rival.any(axis=1), best, -1))


def _true_tag_probabilities(
    features: NDArray[np.float32],
    options: CandidateTags,
    fits: NDArray[np.bool_],
    likelihoods: NDArray[np.float32],
) -> FeatureMatrix:
    mask = np.where(options.tags < 0, -np.inf, 0).astype(np.float32)
    # The last column exists only because it is the label, and would teach just that.
    fair = np.flatnonzero(fits[:, :-1].any(axis=1))
    fair = fair[:: 1 + len(fair) // MAX_FITTED_WORDS]
    noise = PRIOR_NOISE_RATES @ likelihoods[:, fair]
    weights = _fit(features[fair, :-1], mask[fair, :-1], fits[fair, :-1], noise)
    probabilities: FeatureMatrix = softmax(features @ weights + mask, axis=1)
    return probabilities


def _blind_spot(options: CandidateTags, right: NDArray[np.float32]) -> NDArray[np.float32]:
    """Estimate, for each word, how often the model all but rules out a label that is right.

    Noise strikes rare and common forms alike, so what rare ones have more of is the model's fault.
    """
    form = options.words.form[options.positions]
    counts, ruled_out = np.bincount(form)[form], right < RULED_OUT
    rare, common = (
        ruled_out[some].sum() / (some.sum() + 1) for some in (counts == 1, counts > COMMON_FORM)
    )
    rates: NDArray[np.float32] = (max(rare - common, 0) / counts**2).astype(np.float32)
    return rates


def _new_tag_error(options: CandidateTags) -> NDArray[np.float32]:
    """Doubt a tag that a form has only once, the more so the less often the form takes a new one.

    That rate is Witten and Bell's (1991): its other tags, out of those and its other uses.
    """
    form = options.words.form[options.positions]
    pairs = joint(form, options.label)
    other_tags = np.bincount(form[np.unique(pairs, return_index=True)[1]])[form] - 1
    novelty = other_tags / np.maximum(other_tags + np.bincount(form)[form] - 1, 1)
    lone = (np.bincount(pairs)[pairs] == 1) & (other_tags > 0)
    return np.where(lone, NEW_TAG_NOISE_RATE / (NEW_TAG_NOISE_RATE + novelty), 0).astype(np.float32)


def _posterior_error(right: NDArray[np.float32], wrong: NDArray[np.float32]) -> NDArray[np.float32]:
    """Apply Bayes's rule, estimating by EM the rate of each kind of noise in this corpus.

    `right` is (words,) and `wrong` is (kinds, words): how well each account explains the label.
    """
    rates = PRIOR_NOISE_RATES
    for _ in range(_EM_ITERATIONS):
        responsibilities = rates[:, None] * wrong / (rates @ wrong + right)
        rates = (PRIOR_NOISE_RATES + 2 * responsibilities.mean(axis=1)) / 3
    scores: NDArray[np.float32] = responsibilities.sum(axis=0)
    return scores


def _options(predictions: CorpusPredictions) -> tuple[CandidateTags, NDArray[np.bool_]]:
    """Give each word's candidates, then its label if they lack it; mark those that fit it."""
    words, names = predictions.words, predictions.tags
    positions = np.flatnonzero(words.tagged(bool))
    label = predictions.labels()[positions]
    candidates = predictions.candidates[positions]
    pairs, inverse = np.unique(
        label[:, None] * (len(names) + 1) + candidates + 1, return_inverse=True
    )
    agreeing = [
        guess > 0 and labels.agree(names[given], names[guess - 1])
        for given, guess in zip(*np.divmod(pairs, len(names) + 1), strict=True)
    ]
    fits = np.array(agreeing)[inverse]
    missed = ~fits.any(axis=1)
    fits = np.column_stack([fits, missed])
    tags = np.column_stack([candidates, np.where(missed, label, -1)]).astype(np.int32)
    return CandidateTags(words, positions, names, tags, fits.argmax(axis=1)), fits


def _fit(
    features: NDArray[np.float32],
    mask: FeatureMatrix,
    fits: NDArray[np.bool_],
    noise: NDArray[np.float32],
) -> NDArray[np.float32]:
    """Find the weights that make the labels likeliest, allowing that some are noise."""
    start = np.zeros(features.shape[2])
    start[: len(PRIOR_WEIGHTS)] = PRIOR_WEIGHTS
    if not len(features):
        return start.astype(np.float32)
    flat = features.reshape(-1, len(start))

    def loss(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        logits = (flat @ weights.astype(np.float32)).reshape(fits.shape)
        probabilities = softmax(logits + mask, axis=1)
        right = (probabilities * fits).sum(axis=1)
        likelihood = right + noise * (1 - right)
        d_logits = probabilities * (fits - right[:, None]) * ((1 - noise) / likelihood)[:, None]
        drift = weights - start
        value = L2_PENALTY * drift @ drift / 2 - np.log(likelihood).sum(dtype=float)
        return float(value), L2_PENALTY * drift - d_logits.ravel() @ flat

    found = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 60})
    weights: NDArray[np.float32] = found.x.astype(np.float32)
    return weights


# What an audit returns.


MAX_NEIGHBORS = 3


class SpanWord(Struct, frozen=True):
    """A word of a doubted entity, with its label and the tag that it should have."""

    word: int
    tag: str | None
    suggestion: str


class Suspect(Struct, frozen=True):
    """A label that may be wrong. `sentence` and `word` count from 0."""

    sentence: int
    word: int
    tag: str
    suggestion: str
    """The likeliest other tag; `tag` itself when it is the lemma that is doubted."""
    score: float
    """An estimate of the probability that the label is wrong."""
    reason: str
    neighbors: tuple[Neighbor, ...]
    """Similar examples from other sentences whose labels disagree with this one."""
    kind: Literal["tag", "lemma"] = "tag"
    lemma: str | None = None
    lemma_suggestion: str | None = None
    span: tuple[SpanWord, ...] = ()
    """For entities: all the words that must change together, `word` among them."""


def example_at(words: FlatCorpus, position: int) -> Neighbor:
    number, index = words.place(position)
    sentence = words.sentences[number]
    form, tag = sentence.forms[index], sentence.tags[index] or NOTHING
    return Neighbor(form, tag, 0.0, sentence.forms, index, sentence.text, sentence.sent_id)


# Doubts about an entity's words, as one doubt about the entity.


def mended_span(
    given: Sequence[str | None], predicted: Sequence[str | None], word: int, suggestion: str
) -> tuple[SpanWord, ...]:
    """Give the words that must change along with `word` for a sentence to stay valid IOB2."""
    proposed = predicted if predicted[word] == suggestion else _edited(given, word, suggestion)
    mended = entities.to_iob2(proposed)
    spans = [*entities.spans(given), *entities.spans(mended)]
    start, end = word, word + 1
    # Labelled and proposed entities may overlap in a chain, to the right or to the left.
    for first, last, _ in (*sorted(spans), *sorted(spans, key=lambda span: -span[1])):
        if first < end and start < last:
            start, end = min(start, first), max(end, last)
    tags = entities.to_iob2([tag or entities.OUTSIDE for tag in mended[start:end]])
    return tuple(
        SpanWord(index, given[index], str(tag)) for index, tag in enumerate(tags, start=start)
    )


def _edited(given: Sequence[str | None], word: int, suggestion: str) -> list[str | None]:
    """Change one tag. A new type goes to the whole entity that the word is then part of."""
    tags = [*given[:word], suggestion, *given[word + 1 :]]
    if suggestion != entities.OUTSIDE:
        untyped = [tag and tag[:2] for tag in tags]
        for start, end, _ in entities.spans(untyped):
            if start <= word < end:
                tags[start:end] = [f"{prefix}{suggestion[2:]}" for prefix in untyped[start:end]]
    return tags


# Variation n-grams: one phrase with different tags (Dickinson and Meurers, 2003).


FRINGE = 2
"""The words on each side that must be the same."""


class Variation(NamedTuple):
    """What the other occurrences of a phrase or form say against the label of one."""

    rivals: list[int]
    """The positions of a few occurrences with the commonest other label."""
    times: int
    """How many have that label."""
    own_times: int
    """How many have the doubted label."""

    @property
    def score(self) -> float:
        """Doubt a lone dissenter most: a choice that is repeated is more likely meant."""
        return self.times / (self.times + 3 * self.own_times**2)


def find_variations(words: FlatCorpus) -> dict[int, Variation]:
    """Give, by position, the labels that a contrary tag matches or outnumbers in their phrase."""
    codes, tags = words.tags
    labelled = np.flatnonzero(words.tagged(bool))

    def conflict(one: int, other: int) -> bool:
        return not labels.agree(str(tags[one]), str(tags[other]))

    return dict(minorities(labelled, words.window(FRINGE), codes, conflict))


def minorities(
    positions: Positions,
    groups: Codes,
    values: Codes,
    conflict: Callable[[int, int], bool] = int.__ne__,
) -> Iterator[tuple[int, Variation]]:
    """Find the words whose value is matched or outnumbered in their group by a conflicting one."""
    group, value = groups[positions], values[positions]
    readings = group[np.unique(joint(group, value), return_index=True)[1]]
    varied = positions[np.bincount(readings)[group] > 1]
    by_group: defaultdict[int, defaultdict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for position in varied.tolist():
        by_group[int(groups[position])][int(values[position])].append(position)
    for by_value in by_group.values():
        commonest = sorted(by_value, key=lambda code: -len(by_value[code]))
        for code, own in by_value.items():
            rivals = next((by_value[other] for other in commonest if conflict(code, other)), [])
            if len(rivals) >= len(own):
                variation = Variation(rivals[:MAX_NEIGHBORS], len(rivals), len(own))
                yield from ((position, variation) for position in own)


# Forms that have one part of speech but more than one lemma.


OTHER_FEATURES = 0.5
"""Discounts a conflict between words whose features differ: they may be homographs."""


def lemma_suspects(words: FlatCorpus, language: str | None) -> Iterator[Suspect]:
    """Doubt each lemma that another matches or outnumbers on the same form."""
    positions = np.flatnonzero(words.lemmatised)
    if not len(positions):
        return
    lower = Speller(language).lower
    form_codes, forms = encode(chain.from_iterable(s.forms for s in words.sentences))
    lemma_codes, lemmas = words.lemmas
    found: dict[int, tuple[float, Variation]] = {}
    # A lemma may follow its form's capitals, so they count only between forms that are the same.
    for spell in (lambda text: unicodedata.normalize("NFC", text), lower):
        form = encode(map(spell, forms))[0][form_codes]
        lemma = encode(spell(text or "") for text in lemmas)[0][lemma_codes]
        same_tag = joint(form, words.tags[0])
        by_tag = dict(minorities(positions, same_tag, lemma))
        by_head = dict(minorities(positions, joint(form, words.parts_of_speech), lemma))
        for weight, variations in ((1.0, by_tag), (OTHER_FEATURES, by_head)):
            for position, variation in variations.items():
                if weight * variation.score > found.get(position, (0.0,))[0]:
                    found[position] = weight * variation.score, variation
    for position, (score, variation) in found.items():
        word = example_at(words, position)
        own, other = (str(lemmas[lemma_codes[at]]) for at in (position, variation.rivals[0]))
        reason = (
            f"{quoted([word.form])} has the lemma {quoted([own])}, but elsewhere it has "
            f"{quoted([other])} {times(variation.times)}."
        )
        rivals = tuple(example_at(words, rival) for rival in variation.rivals)
        place = words.place(position)
        yield Suspect(
            *place, word.tag, word.tag, round(score, 6), reason, rivals, "lemma", own, other
        )


# Out-of-fold predictions, as a filter for label noise (Brodley and Friedl, 1999).
# A tagger memorises the errors that it learns from, so it judges only sentences that it has not
# seen.


FOLDS = 5
_CANDIDATES = 8
_NEIGHBORS = 10
_SENTENCES_AT_ONCE = 200


class OutOfFold:
    """A tagger for each fold of the labelled sentences, trained on the other folds."""

    def __init__(self, words: FlatCorpus, settings: Settings, progress: Progress) -> None:
        self.words = words
        self.predictions = CorpusPredictions(words, _CANDIDATES)
        self._folds = _folds(words.sentences, settings.seed)
        self._taggers: list[Tagger] = []
        count = int(self._folds.max(initial=0)) + 1
        for fold in range(count if count > 1 else 0):
            rest = np.flatnonzero((self._folds >= 0) & (self._folds != fold))
            name = f"Training without part {fold + 1} of {count}"
            tagger = Tagger.fit(
                [words.sentences[index].with_lemmas(()) for index in rest.tolist()],
                settings,
                progress=stage(progress, fold / count, (fold + 1) / count, name),
                quick=True,
            ).for_corpus()
            self.predictions.fill(tagger, np.flatnonzero(self._folds == fold))
            self._taggers.append(tagger)

    def unseen_label_probabilities(self) -> NDArray[np.float32]:
        """Give the probability of each label that its fold's tagger never saw, and 0 for the rest.

        Such a tagger cannot propose the label, so its silence says little. The labels that it lacks
        share the Good-Turing estimate of meeting a new one (Good, 1953).
        """
        label, folds = self.predictions.labels(), self._folds[self.words.sentence]
        probabilities = np.zeros(len(label), np.float32)
        for fold in range(len(self._taggers)):
            seen = label[(folds != fold) & (label >= 0)]
            counts = np.bincount(seen, minlength=len(self.predictions.tags))
            unseen = (folds == fold) & (label >= 0) & (counts[label] == 0)
            novelty = (np.count_nonzero(counts == 1) + 1) / (len(seen) + 1)
            probabilities[unseen] = novelty / max(len(np.unique(label[unseen])), 1)
        return probabilities

    def neighbors(
        self, positions: Sequence[int], progress: Progress
    ) -> dict[int, tuple[Neighbor, ...]]:
        """Find the examples in other folds that voted on these words."""
        words = self.words
        found: dict[int, tuple[Neighbor, ...]] = dict.fromkeys(positions, ())
        wanted = defaultdict(list)
        for sentence, index in map(words.place, positions):
            wanted[sentence].append(index)
        for fold, tagger in enumerate(self._taggers):
            progress(fold / len(self._taggers), "")
            own = [sentence for sentence in wanted if self._folds[sentence] == fold]
            for first in range(0, len(own), _SENTENCES_AT_ONCE):
                chunk = own[first : first + _SENTENCES_AT_ONCE]
                forms = [words.sentences[sentence].forms for sentence in chunk]
                tagged = tagger.tag(forms, neighbors=_NEIGHBORS)
                for sentence, row in zip(chunk, tagged, strict=True):
                    for index in wanted[sentence]:
                        found[int(words.offsets[sentence]) + index] = row[index].neighbors
        return found


def _folds(sentences: Sequence[Sentence], seed: int) -> NDArray[np.int64]:
    """Give each sentence a fold, or -1 if it has no label. Copies of a sentence stay together."""
    labelled = [index for index, sentence in enumerate(sentences) if sentence.labelled]
    copies, keys = encode(sentences[index].key for index in labelled)
    folds = np.full(len(sentences), -1)
    folds[labelled] = np.random.default_rng(seed).permutation(len(keys))[copies] % FOLDS
    return folds


# Ranking and explaining the tags that may be wrong.


LEAST_SCORE = 0.01


class _Doubt(NamedTuple):
    position: int
    score: float
    suggestion: str
    variation: Variation | None = None
    span: tuple[SpanWord, ...] = ()


def tag_suspects(
    words: FlatCorpus,
    settings: Settings,
    confirmed: NDArray[np.bool_],
    limit: int | None,
    progress: Progress,
) -> list[Suspect]:
    """List the doubted tags that are not `confirmed`, the likeliest error first."""
    if sum(tag is not None for tag in words.tags[1]) < 2:
        return []
    out_of_fold = OutOfFold(words, settings, portion(progress, 0, 0.9))
    progress(0.9, "Weighing the evidence")
    doubts = (doubt for doubt in _doubts(out_of_fold, settings) if not confirmed[doubt.position])
    if entities.is_iob(words.tags[1]):
        listed = list(islice(_by_entity(list(doubts), out_of_fold.predictions), limit))
    else:
        listed = list(islice(doubts, limit))
    searching = stage(progress, 0.93, 1, "Finding neighbours")
    nearest = out_of_fold.neighbors([doubt.position for doubt in listed], searching)
    return [_suspect(words, doubt, nearest[doubt.position]) for doubt in listed]


def _doubts(out_of_fold: OutOfFold, settings: Settings) -> list[_Doubt]:
    words, predictions = out_of_fold.words, out_of_fold.predictions
    unseen = out_of_fold.unseen_label_probabilities()
    errors = estimate_errors(predictions, unseen, column_cues(words, settings))
    rows = zip(errors.positions.tolist(), errors.scores.tolist(), errors.suggestions, strict=True)
    doubts = {
        position: _Doubt(position, score, predictions.tags[suggestion])
        for position, score, suggestion in rows
        if score >= LEAST_SCORE
    }
    for position, variation in find_variations(words).items():
        score = max(doubts[position].score if position in doubts else LEAST_SCORE, variation.score)
        suggestion = example_at(words, variation.rivals[0]).tag
        doubts[position] = _Doubt(position, score, suggestion, variation)
    return sorted(doubts.values(), key=lambda doubt: (-doubt.score, doubt.position))


def _by_entity(doubts: Sequence[_Doubt], predictions: CorpusPredictions) -> Iterator[_Doubt]:
    """Keep the strongest doubt about each entity, widened to all of its words."""
    words = predictions.words
    covered: set[int] = set()
    for doubt in doubts:
        number, index = words.place(doubt.position)
        given, start = words.sentences[number].tags, doubt.position - index
        predicted = [predictions.tag(start + other) for other in range(len(given))]
        span = mended_span(given, predicted, index, doubt.suggestion)
        positions = [start + word.word for word in span]
        suggestion = span[index - span[0].word].suggestion
        if suggestion != given[index] and covered.isdisjoint(positions):
            covered.update(positions)
            yield doubt._replace(suggestion=suggestion, span=span)


def _suspect(words: FlatCorpus, doubt: _Doubt, nearest: Sequence[Neighbor]) -> Suspect:
    word, suggestion = example_at(words, doubt.position), doubt.suggestion
    given, better = contrast(word.tag, suggestion)
    against = [neighbor for neighbor in nearest if not labels.agree(neighbor.tag, word.tag)]
    reason = f"{quoted([word.form])} is labelled {given}, but "
    if variation := doubt.variation:
        phrase = " ".join(word.words[max(word.index - FRINGE, 0) : word.index + FRINGE + 1])
        against = [example_at(words, rival) for rival in variation.rivals]
        reason += (
            f"in the same phrase, {quoted([phrase])}, it is {better} {times(variation.times)}."
        )
    elif (backers := sum(neighbor.tag == suggestion for neighbor in nearest)) > 1:
        reason += f"{backers} of its {len(nearest)} nearest examples are {better}."
    elif backers:
        reason += f"one of its nearest examples is {better}."
    else:
        reason += f"{better} suits its spelling and the annotation around it."
    against.sort(key=lambda neighbor: neighbor.tag != suggestion)
    place, neighbors = words.place(doubt.position), tuple(against[:MAX_NEIGHBORS])
    score = round(doubt.score, 6)
    return Suspect(*place, word.tag, suggestion, score, reason, neighbors, span=doubt.span)


def audit(
    sentences: Sequence[Sentence],
    settings: Settings,
    *,
    confirmed: Places | None = None,
    confirmed_lemmas: Places | None = None,
    lemmas: bool = True,
    limit: int | None = None,
    progress: Progress = silent,
) -> list[Suspect]:
    """List every label that is in any doubt, or the first `limit`, the likeliest error first.

    Each tag is judged by a tagger that has not seen its sentence. With `lemmas`, forms that have
    conflicting lemmas are listed too. What is confirmed counts as evidence, but is not listed.
    """
    if limit is not None and limit < 0:
        raise InvalidInputError(f"The limit is {limit}; it must be 0 or more.")
    words = FlatCorpus(sentences, settings.language)
    settled_lemmas = words.mark(confirmed_lemmas or {})
    suspects = tag_suspects(words, settings, words.mark(confirmed or {}), limit, progress)
    if lemmas and settings.task != "entities":
        suspects += (
            suspect
            for suspect in lemma_suspects(words, settings.language)
            if not settled_lemmas[words.offsets[suspect.sentence] + suspect.word]
        )
    suspects.sort(key=lambda suspect: (-suspect.score, suspect.sentence, suspect.word))
    return suspects[:limit]
