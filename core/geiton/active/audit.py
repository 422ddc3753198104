"""Stage 1: rank the existing labels by how likely they are to be wrong.

Tags are judged by out-of-fold predictions (Brodley and Friedl, 1999), since a tagger memorises the
errors that it is trained on. A log-linear model over those and the context gives each word's true
tag. Its label is that tag or else noise, as in robust logistic regression (Bootkrajang and Kabán,
2012). Variation n-grams, or one phrase with different tags, add to the list (Dickinson and Meurers,
2003). Lemmas are judged by variation alone, and trees by the model in `arcs`.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Literal, NamedTuple

import numpy as np
from more_itertools import chunked
from msgspec import Struct
from numpy.typing import NDArray

from geiton import entities, labels
from geiton.active import arcs, noise
from geiton.active.corpus import (
    ArcPredictions,
    Codes,
    CorpusPredictions,
    FlatCorpus,
    Places,
    Positions,
    encode,
    in_layer,
    joint,
)
from geiton.active.reasons import arc_name, contrast, quoted, times
from geiton.document import LEMMAS, MORPHOLOGY, SYNTAX, UPOS, XPOS, Sentence
from geiton.errors import InvalidInputError
from geiton.labels import NOTHING
from geiton.layers import tags_of_tree, tree_faults
from geiton.progress import Progress, portion, silent, stage
from geiton.results import Neighbor
from geiton.settings import Settings
from geiton.tagger import Tagger
from geiton.text.spelling import Speller
from geiton.trees import ROOT, Arc, parse_arc

FeatureMatrix = NDArray[np.float32]
"""(words, candidates)"""

FOLDS = 5
PARSER_FOLDS = 2
"""A parser costs far more than a tagger, and has little say in the ranking."""
MIN_SCORE = 0.01
MAX_NEIGHBORS = 3
VARIATION_CONTEXT = 2
"""The words on each side that must be the same."""
HOMOGRAPH_WEIGHT = 0.5
"""Discounts a conflict between words whose features differ: they may be homographs."""
_CANDIDATES = 8
_NEIGHBORS = 10
_BATCH_SENTENCES = 200

PRIOR_WEIGHTS = (1.0, 0.5)
"""Of the tagger's log probability, and of the form's labels elsewhere. Other features have 0."""
MIN_PROBABILITY = 1e-4
RULED_OUT = 0.01
UNLIKELY = 0.05
NEW_TAG_NOISE_RATE = 0.01
COMMON_FORM = 10
SMOOTHING = 2.0
MAX_FITTED_WORDS = 40_000


class SpanWord(Struct, frozen=True):
    """A word of a suspect span or tree, with its label and the tag that it should have."""

    word: int
    tag: str | None
    suggestion: str


class Suspect(Struct, frozen=True):
    """A label that may be wrong. `sentence` and `word` count from 0."""

    sentence: int
    word: int
    tag: str
    suggestion: str
    """The likeliest other tag or arc; `tag` itself when it is the lemma that is suspect."""
    score: float
    """An estimate of the probability that the label is wrong."""
    reason: str
    neighbors: tuple[Neighbor, ...]
    """Similar examples from other sentences whose labels disagree with this one."""
    kind: Literal["tag", "lemma"] = "tag"
    lemma: str | None = None
    lemma_suggestion: str | None = None
    span: tuple[SpanWord, ...] = ()
    """For entities and arcs: all the words that must change together, `word` among them."""


def audit(
    sentences: Sequence[Sentence],
    settings: Settings,
    *,
    layer: str | None = None,
    confirmed: Places | None = None,
    confirmed_lemmas: Places | None = None,
    lemmas: bool = True,
    limit: int | None = None,
    progress: Progress = silent,
) -> list[Suspect]:
    """List every label that may be wrong, or the first `limit`, the likeliest error first.

    Each tag is judged by a tagger with these `settings` that has not seen its sentence. With
    `lemmas`, forms that have conflicting lemmas are listed too. `layer` names the one layer to
    audit, in place of the main one and the lemmas; in `syntax`, labels are arcs like `3:nsubj`. The
    words in `confirmed` and `confirmed_lemmas` count as evidence, but are not listed.

        worst = audit(treebank, Settings(), layer="xpos", limit=10)[0]
    """
    if limit is not None and limit < 0:
        raise InvalidInputError(f"The limit is {limit}; it must be 0 or more.")
    sentences, settings = in_layer(sentences, settings, None if layer == LEMMAS else layer)
    words, suspects = FlatCorpus(sentences, settings.language), []
    # No other word is expected to agree with one that is marked as a slip.
    codes, tags = words.tags
    is_typo = np.array([labels.is_typo(tag or "") for tag in tags], np.bool_)[codes]
    is_confirmed_lemma = words.mark(confirmed_lemmas or {}) | is_typo
    if layer != LEMMAS:
        is_confirmed, parses = words.mark(confirmed or {}) | is_typo, layer == SYNTAX
        suspects = _label_suspects(words, settings, is_confirmed, limit, progress, parses=parses)
    if layer == LEMMAS or (lemmas and not layer and settings.layer().kind != "span"):
        suspects += (
            suspect
            for suspect in _lemma_suspects(words, settings.language)
            if not is_confirmed_lemma[words.offsets[suspect.sentence] + suspect.word]
        )
    suspects.sort(key=lambda suspect: (-suspect.score, suspect.sentence, suspect.word))
    return suspects[:limit]


def _label_suspects(
    words: FlatCorpus,
    settings: Settings,
    confirmed: NDArray[np.bool_],
    limit: int | None,
    progress: Progress,
    *,
    parses: bool,
) -> list[Suspect]:
    """List the suspect tags, or arcs, the likeliest error first."""
    # A lone tag has no rival, but a lone arc may still be one that no tree can have.
    if sum(label is not None for label in words.tags[1]) < (1 if parses else 2):
        return []
    out_of_fold = OutOfFold(words, settings, portion(progress, 0, 0.9), parses=parses)
    progress(0.9, "Weighing the evidence")
    find, explain = (_flag_arcs, _arc_suspect) if parses else (_flag_tags, _tag_suspect)
    listed = list(islice(find(out_of_fold, confirmed), limit))
    searching = stage(progress, 0.93, 1, "Finding neighbours")
    nearest = out_of_fold.neighbors([flag.position for flag in listed], searching)
    return [explain(out_of_fold.predictions, flag, nearest[flag.position]) for flag in listed]


def _lemma_suspects(words: FlatCorpus, language: str | None) -> Iterator[Suspect]:
    """List each lemma that another matches or outnumbers on the same form and part of speech."""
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
        by_tag = dict(_variations(positions, same_tag, lemma))
        by_head = dict(_variations(positions, joint(form, words.parts_of_speech), lemma))
        for weight, variations in ((1.0, by_tag), (HOMOGRAPH_WEIGHT, by_head)):
            for position, variation in variations.items():
                if weight * variation.score > found.get(position, (0.0,))[0]:
                    found[position] = weight * variation.score, variation
    for position, (score, variation) in found.items():
        word = _example_at(words, position)
        own, other = (str(lemmas[lemma_codes[at]]) for at in (position, variation.contrary[0]))
        reason = (
            f"{quoted([word.form])} has the lemma {quoted([own])}, but elsewhere it has "
            f"{quoted([other])} {times(variation.times)}."
        )
        contrary = tuple(_example_at(words, at) for at in variation.contrary)
        place = words.place(position)
        yield Suspect(
            *place, word.tag, word.tag, round(score, 6), reason, contrary, "lemma", own, other
        )


def _example_at(words: FlatCorpus, position: int) -> Neighbor:
    number, index = words.place(position)
    sentence = words.sentences[number]
    form, tag = sentence.forms[index], sentence.tags[index] or NOTHING
    return Neighbor(form, tag, 0.0, sentence.forms, index, sentence.text, sentence.sent_id)


class Variation(NamedTuple):
    """The other occurrences of a phrase or form, where they contradict the label of one."""

    contrary: list[int]
    """The positions of a few occurrences with the commonest other label."""
    times: int
    """How many have that label."""
    own_times: int
    """How many have the suspect label."""

    @property
    def score(self) -> float:
        """Highest for a label that occurs once: one that is repeated is more likely meant."""
        return self.times / (self.times + 3 * self.own_times**2)


def _phrase_variations(words: FlatCorpus) -> dict[int, Variation]:
    """Give, by position, the labels that a contrary tag matches or outnumbers in their phrase."""
    codes, tags = words.tags
    labelled = np.flatnonzero(words.tagged(bool))

    def conflict(one: int, other: int) -> bool:
        return not labels.agree(str(tags[one]), str(tags[other]))

    return dict(_variations(labelled, words.window(VARIATION_CONTEXT), codes, conflict))


def _variations(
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
            contrary = next((by_value[other] for other in commonest if conflict(code, other)), [])
            if len(contrary) >= len(own):
                variation = Variation(contrary[:MAX_NEIGHBORS], len(contrary), len(own))
                yield from ((position, variation) for position in own)


class OutOfFold:
    """A tagger for each fold of the labelled sentences, trained on the other folds."""

    def __init__(
        self, words: FlatCorpus, settings: Settings, progress: Progress, *, parses: bool
    ) -> None:
        self.words, self.settings, self._parses = words, settings, parses
        self.predictions = (ArcPredictions if parses else CorpusPredictions)(words, _CANDIDATES)
        self._folds = _folds(words.sentences, settings.seed, PARSER_FOLDS if parses else FOLDS)
        sentences = list(map(_for_parser, words.sentences)) if parses else words.sentences
        self._taggers: list[Tagger] = []
        count = int(self._folds.max(initial=0)) + 1
        if count == 1:
            return
        for fold in range(count):
            rest = np.flatnonzero((self._folds >= 0) & (self._folds != fold))
            name = f"Training without part {fold + 1} of {count}"
            tagger = Tagger.fit(
                [sentences[index] for index in rest.tolist()],
                settings,
                progress=stage(progress, fold / count, (fold + 1) / count, name),
                quick=True,
            ).for_corpus()
            self.predictions.fill(tagger, np.flatnonzero(self._folds == fold))
            self._taggers.append(tagger)

    def unseen_label_probabilities(self) -> NDArray[np.float32]:
        """Give the probability of each label that its fold's tagger never saw, and 0 for the rest.

        Such a tagger cannot propose the label, which is little evidence against it. The labels that
        it lacks share the Good-Turing estimate of meeting a new one (Good, 1953).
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
            for chunk in chunked(own, _BATCH_SENTENCES):
                forms = [words.sentences[sentence].forms for sentence in chunk]
                tagged = tagger.tag(forms, neighbors=_NEIGHBORS)
                for sentence, row in zip(chunk, tagged, strict=True):
                    for index in wanted[sentence]:
                        word = row[index]
                        voters = word.syntax_neighbors if self._parses else word.neighbors
                        found[int(words.offsets[sentence]) + index] = voters
        return found


def _for_parser(sentence: Sentence) -> Sentence:
    """Keep the tags out of the main layer, so that they help a parser but train no tagger."""
    tree = sentence.unlabelled().view(MORPHOLOGY).with_labels(SYNTAX, sentence.tags)
    return tree.with_labels(UPOS, tags_of_tree(sentence))


def _folds(sentences: Sequence[Sentence], seed: int, count: int) -> NDArray[np.int64]:
    """Give each sentence a fold, or -1 if it has no label. Duplicates share a fold."""
    labelled = [index for index, sentence in enumerate(sentences) if sentence.labelled]
    duplicates, keys = encode(sentences[index].key for index in labelled)
    folds = np.full(len(sentences), -1)
    folds[labelled] = np.random.default_rng(seed).permutation(len(keys))[duplicates] % count
    return folds


class _Flagged(NamedTuple):
    position: int
    score: float
    suggestion: str
    variation: Variation | None = None
    span: tuple[SpanWord, ...] = ()
    fault: str | None = None


def _flag_tags(out_of_fold: OutOfFold, confirmed: NDArray[np.bool_]) -> Iterator[_Flagged]:
    """Flag the tags that are not `confirmed`, the likeliest error first. A span is flagged once."""
    words, predictions, settings = out_of_fold.words, out_of_fold.predictions, out_of_fold.settings
    unseen = out_of_fold.unseen_label_probabilities()
    errors = _estimate_errors(predictions, unseen, _layer_cues(words, settings))
    rows = zip(errors.positions.tolist(), errors.scores.tolist(), errors.suggestions, strict=True)
    flagged = {
        position: _Flagged(position, score, predictions.tags[suggestion])
        for position, score, suggestion in rows
        if score >= MIN_SCORE
    }
    for position, variation in _phrase_variations(words).items():
        score = max(flagged[position].score if position in flagged else MIN_SCORE, variation.score)
        suggestion = _example_at(words, variation.contrary[0]).tag
        flagged[position] = _Flagged(position, score, suggestion, variation)
    ranked = sorted(flagged.values(), key=lambda flag: (-flag.score, flag.position))
    doubts = (flag for flag in ranked if not confirmed[flag.position])
    return _by_span(doubts, predictions) if settings.layer().kind == "span" else doubts


def _tag_suspect(
    predictions: CorpusPredictions, flag: _Flagged, nearest: Sequence[Neighbor]
) -> Suspect:
    words = predictions.words
    word, suggestion = _example_at(words, flag.position), flag.suggestion
    given, better = contrast(word.tag, suggestion)
    against = [neighbor for neighbor in nearest if not labels.agree(neighbor.tag, word.tag)]
    reason = f"{quoted([word.form])} is labelled {given}, but "
    if variation := flag.variation:
        phrase = " ".join(
            word.words[max(word.index - VARIATION_CONTEXT, 0) : word.index + VARIATION_CONTEXT + 1]
        )
        against = [_example_at(words, at) for at in variation.contrary]
        reason += (
            f"in the same phrase, {quoted([phrase])}, it is {better} {times(variation.times)}."
        )
    elif (supporters := sum(neighbor.tag == suggestion for neighbor in nearest)) > 1:
        reason += f"{supporters} of its {len(nearest)} nearest examples are {better}."
    elif supporters:
        reason += f"one of its nearest examples is {better}."
    else:
        reason += f"{better} suits its spelling and the annotation around it."
    against.sort(key=lambda neighbor: neighbor.tag != suggestion)
    place, neighbors = words.place(flag.position), tuple(against[:MAX_NEIGHBORS])
    score = round(flag.score, 6)
    return Suspect(*place, word.tag, suggestion, score, reason, neighbors, span=flag.span)


def _flag_arcs(out_of_fold: OutOfFold, confirmed: NDArray[np.bool_]) -> Iterator[_Flagged]:
    """Flag the arcs that no tree can have, and then the doubtful ones that are not `confirmed`.

    No word is in the change that two of them call for.
    """
    words, predictions = out_of_fold.words, out_of_fold.predictions
    flagged = list(_faulty_arcs(predictions))
    if (predictions.candidates >= 0).any():
        errors = zip(*arcs.estimate_errors(predictions, out_of_fold.settings.language), strict=True)
        doubts = (
            _Flagged(int(position), float(score), arc)
            for position, score, arc in errors
            if arc and score >= MIN_SCORE and not confirmed[position]
        )
        flagged += sorted(doubts, key=lambda flag: (-flag.score, flag.position))
    covered: set[int] = set()
    for flag in flagged:
        number, index = words.place(flag.position)
        given, start = words.sentences[number].tags, flag.position - index
        changes = arcs.mended_tree(given, _parsed(predictions, number), index, flag.suggestion)
        if covered.isdisjoint(positions := [start + word for word in changes]):
            covered.update(positions)
            span = tuple(SpanWord(word, given[word], arc) for word, arc in changes.items())
            yield flag._replace(suggestion=changes[index], span=span)


def _faulty_arcs(predictions: CorpusPredictions) -> Iterator[_Flagged]:
    words = predictions.words
    for number, sentence in enumerate(words.sentences):
        for fault in tree_faults(given := sentence.tags):
            parsed, said = _parsed(predictions, number), fault.describe(sentence.forms, given)
            wrong = len(fault.words) - 1 if fault.kind == "roots" else 1
            for word in arcs.differing(given, parsed, fault.words)[:wrong]:
                yield _Flagged(int(words.offsets[number]) + word, 1.0, parsed[word], fault=said)


def _parsed(predictions: CorpusPredictions, number: int) -> list[str]:
    """Give the parser's tree of a sentence or, with nothing to train one on, a flat tree."""
    given, start = predictions.words.sentences[number].tags, predictions.words.offsets[number]
    root = next((n for n, arc in enumerate(given) if arc and parse_arc(arc)[0] == ROOT), 0)
    flat = ("0:root" if word == root else f"{root + 1}:dep" for word in range(len(given)))
    return [predictions.tag(start + word) or arc for word, arc in enumerate(flat)]


def _arc_suspect(
    predictions: CorpusPredictions, flag: _Flagged, nearest: Sequence[Neighbor]
) -> Suspect:
    word, parsed = _example_at(predictions.words, flag.position), predictions.tag(flag.position)
    (given_head, _), (head, relation) = parse_arc(word.tag), parse_arc(flag.suggestion)
    # The neighbours voted on the parser's arc, so they say nothing of another head.
    is_parsed_head = parsed and parse_arc(parsed)[0] == head
    supporters = [each for each in nearest if is_parsed_head and each.tag == relation]
    better = relation if head == given_head else arc_name(word.words, flag.suggestion)
    if head == given_head and len(supporters) > 1:
        ground = f"{len(supporters)} of its {len(nearest)} nearest arcs are {better}"
    elif is_parsed_head and head != given_head:
        ground = f"a parser that has not seen this sentence makes it {better}"
    else:
        ground = f"{better} suits its tag and the tree around it"
    reason = (
        flag.fault or f"{quoted([word.form])} is {arc_name(word.words, word.tag)}, but {ground}."
    )
    place, neighbors = predictions.words.place(flag.position), tuple(supporters[:MAX_NEIGHBORS])
    score = round(flag.score, 6)
    return Suspect(*place, word.tag, flag.suggestion, score, reason, neighbors, span=flag.span)


def _by_span(flagged: Iterable[_Flagged], predictions: CorpusPredictions) -> Iterator[_Flagged]:
    """Keep the highest-scored word of each span, widened to all of its words."""
    words = predictions.words
    covered: set[int] = set()
    for flag in flagged:
        number, index = words.place(flag.position)
        given, start = words.sentences[number].tags, flag.position - index
        predicted = [predictions.tag(start + other) for other in range(len(given))]
        span = mended_span(given, predicted, index, flag.suggestion)
        positions = [start + word.word for word in span]
        suggestion = span[index - span[0].word].suggestion
        if suggestion != given[index] and covered.isdisjoint(positions):
            covered.update(positions)
            yield flag._replace(suggestion=suggestion, span=span)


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


@dataclass(frozen=True)
class CandidateTags:
    """The tags that each labelled word might have."""

    words: FlatCorpus
    positions: Positions
    names: Sequence[str]
    tags: NDArray[np.int32]
    """(words, candidates): indices into `names`; -1 pads."""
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
        """Count the other words with a word's cue: those whose label has each value, and all.

        A cue is any categorical feature of the words. `values` has a number for each candidate.
        """
        pairs = cue[:, None] * (int(values.max()) + 2) + values + 1
        own = self._at_label(pairs)
        seen, counts = np.unique(own, return_counts=True)
        found = np.minimum(np.searchsorted(seen, pairs), len(seen) - 1)
        alike = np.where(seen[found] == pairs, counts[found], 0) - (pairs == own[:, None])
        return alike.astype(np.float32), (np.bincount(cue)[cue, None] - 1).astype(np.float32)


def _candidate_tags(predictions: CorpusPredictions) -> tuple[CandidateTags, NDArray[np.bool_]]:
    """Give each word's predicted tags, then its label if they lack it. Mark those that fit it."""
    words, names = predictions.words, predictions.tags
    positions = np.flatnonzero(words.tagged(bool))
    label = predictions.labels()[positions]
    predicted = predictions.candidates[positions]
    pairs, inverse = np.unique(
        label[:, None] * (len(names) + 1) + predicted + 1, return_inverse=True
    )
    agreeing = [
        guess > 0 and labels.agree(names[given], names[guess - 1])
        for given, guess in zip(*np.divmod(pairs, len(names) + 1), strict=True)
    ]
    fits = np.array(agreeing)[inverse]
    missed = ~fits.any(axis=1)
    fits = np.column_stack([fits, missed])
    tags = np.column_stack([predicted, np.where(missed, label, -1)]).astype(np.int32)
    return CandidateTags(words, positions, names, tags, fits.argmax(axis=1)), fits


@dataclass(frozen=True)
class LabelErrors:
    """For each labelled word: the probability that its label is wrong, and the best other tag."""

    positions: Positions
    scores: NDArray[np.float32]
    suggestions: NDArray[np.int32]
    """Indices into the predictions' tags; -1 where every candidate agrees with the label."""


def _estimate_errors(
    predictions: CorpusPredictions,
    unseen: NDArray[np.float32],
    cue_sets: Sequence[Sequence[Codes]] = (),
) -> LabelErrors:
    """Judge every label by out-of-fold predictions, whose tags must include all of the labels.

    `unseen` is the probability of each label that the tagger could not have proposed. Each set of
    cues gives one more model, with those cues as features too, and the models are averaged.
    """
    candidates, fits = _candidate_tags(predictions)
    positions = candidates.positions
    tagger = np.column_stack([predictions.probabilities[positions], unseen[positions]])
    shared = [np.log(tagger + MIN_PROBABILITY), *_context_features(candidates)]
    likelihoods = _noise_likelihoods(candidates)
    new_for_form = _new_tag_error(candidates)
    is_alternative = ~fits & (candidates.tags >= 0)
    scores, alternatives, miss_rates = [], [], None
    for cues in ((), *cue_sets):
        features = np.stack(
            [*shared, *(_pmi(candidates, c[positions], candidates.tags) for c in cues)], axis=2
        )
        probabilities = _true_tag_probabilities(features, candidates, fits, likelihoods)
        right, alternative = (probabilities * fits).sum(axis=1), probabilities * is_alternative
        if miss_rates is None:
            miss_rates = _miss_rates(candidates, right) * likelihoods.mean(axis=0)
        posterior = noise.posterior_error(right + miss_rates, likelihoods * alternative.sum(axis=1))
        scores.append(np.maximum(posterior, new_for_form * (right < UNLIKELY)))
        alternatives.append(alternative)
    best = candidates.tags[
        np.arange(len(positions)), np.where(is_alternative, sum(alternatives), -1).argmax(axis=1)
    ]
    return LabelErrors(
        positions, np.mean(scores, axis=0), np.where(is_alternative.any(axis=1), best, -1)
    )


def _true_tag_probabilities(
    features: NDArray[np.float32],
    candidates: CandidateTags,
    fits: NDArray[np.bool_],
    likelihoods: NDArray[np.float32],
) -> FeatureMatrix:
    from scipy.special import softmax  # Slow to import, and most processes have no need of it.

    mask = np.where(candidates.tags < 0, -np.inf, 0).astype(np.float32)
    # The last column is filled only with the label, so fitting on it would leak the answer.
    proposed = np.flatnonzero(fits[:, :-1].any(axis=1))
    proposed = proposed[:: 1 + len(proposed) // MAX_FITTED_WORDS]
    rates = noise.PRIOR_RATES @ likelihoods[:, proposed]
    weights = noise.fit_weights(
        features[proposed, :-1], mask[proposed, :-1], fits[proposed, :-1], rates, PRIOR_WEIGHTS
    )
    probabilities: FeatureMatrix = softmax(features @ weights + mask, axis=1)
    return probabilities


def _noise_likelihoods(candidates: CandidateTags) -> NDArray[np.float32]:
    """Give (3, words): the probability that each kind of noise would give a word its label.

    Noise takes another tag of the same form, of the same ending, or of the whole corpus. The
    first two kinds cannot explain a label that no like word has.
    """
    likelihoods = []
    for spelling in (candidates.words.form, candidates.words.ending(3)):
        cue = spelling[candidates.positions]
        pairs = joint(cue, candidates.label)
        variety = np.bincount(cue[np.unique(pairs, return_index=True)[1]])[cue]
        likelihoods.append((np.bincount(pairs)[pairs] > 1) / np.maximum(variety - 1, 1))
    shares = np.bincount(candidates.label)[candidates.label] / len(candidates.positions)
    likelihoods.append((shares + 1 / len(candidates.names)) / 2)
    return np.array(likelihoods, np.float32)


def _miss_rates(candidates: CandidateTags, right: NDArray[np.float32]) -> NDArray[np.float32]:
    """Estimate, for each word, how often the model all but rules out a label that is right.

    Noise strikes rare and common forms alike, so any excess among rare ones is the model's error.
    """
    form = candidates.words.form[candidates.positions]
    counts, ruled_out = np.bincount(form)[form], right < RULED_OUT
    rare, common = (
        ruled_out[some].sum() / (some.sum() + 1) for some in (counts == 1, counts > COMMON_FORM)
    )
    rates: NDArray[np.float32] = (max(rare - common, 0) / counts**2).astype(np.float32)
    return rates


def _new_tag_error(candidates: CandidateTags) -> NDArray[np.float32]:
    """Score a tag that a form has only once: the higher, the less often the form takes a new one.

    That rate is Witten and Bell's (1991): its other tags, out of those and its other uses.
    """
    form = candidates.words.form[candidates.positions]
    pairs = joint(form, candidates.label)
    other_tags = np.bincount(form[np.unique(pairs, return_index=True)[1]])[form] - 1
    novelty = other_tags / np.maximum(other_tags + np.bincount(form)[form] - 1, 1)
    lone = (np.bincount(pairs)[pairs] == 1) & (other_tags > 0)
    return np.where(lone, NEW_TAG_NOISE_RATE / (NEW_TAG_NOISE_RATE + novelty), 0).astype(np.float32)


def _context_features(candidates: CandidateTags) -> list[FeatureMatrix]:
    """Give features that are high for a likely tag. The first is of the word's own form.

    Unlike a tagger, they see the labels around a word and those of its form elsewhere. Every count
    leaves out the word that it is about.
    """
    words, at = candidates.words, candidates.positions
    heads = encode(labels.parse(name).head for name in candidates.names)[0]
    attributes = noise.attributes(candidates.names)
    spelling = (words.form, words.ending(2), words.ending(4), words.beginning(5), words.window(1))
    found = [_pmi(candidates, cue[at], candidates.tags) for cue in spelling]
    found.append(np.log1p(candidates.others(np.zeros(len(at), np.int64), candidates.tags)[0]))
    found.append(_pmi(candidates, words.beginning(5)[at], heads[candidates.tags]))
    for offset in (-2, -1, 1, 2):
        beside = candidates.label_beside(offset)
        head_beside = np.where(beside < 0, 0, heads[beside] + 1)
        found.append(_agreement(candidates, beside, head_beside, heads, attributes))
        if abs(offset) == 1:
            found.append(_pmi(candidates, beside + 1, candidates.tags))
            found.append(_pmi(candidates, head_beside, heads[candidates.tags]))
            found.append(_pmi(candidates, words.beside(words.form, offset)[at], candidates.tags))
    return found


def _pmi(candidates: CandidateTags, cue: Codes, values: NDArray[np.integer]) -> FeatureMatrix:
    """Give the smoothed pointwise mutual information of each value with the word's cue."""
    overall, total = candidates.others(np.zeros_like(cue), values)
    prior = (overall + 1) / (total + 2)
    alike, among = candidates.others(cue, values)
    logarithm: FeatureMatrix = np.log((alike / prior + SMOOTHING) / (among + SMOOTHING))
    return logarithm


def _agreement(
    candidates: CandidateTags,
    beside: Codes,
    head_beside: Codes,
    heads: Codes,
    attributes: NDArray[np.int64],
) -> FeatureMatrix:
    """How usual it is for two such parts of speech to differ in just these attributes."""
    clashes = np.zeros(candidates.tags.shape, np.int64)
    for values in attributes:
        own, other = values[candidates.tags], np.where(beside < 0, 0, values[beside])[:, None]
        clashes = 2 * clashes + ((own != other) & (own > 0) & (other > 0))
    head = heads[candidates.tags]
    alike = candidates.others(head_beside, clashes * (heads.max() + 1) + head)[0]
    among = candidates.others(head_beside, head)[0]
    agreement: FeatureMatrix = np.log((alike + 1) / (among + 1))
    return agreement


def _layer_cues(words: FlatCorpus, settings: Settings) -> list[list[Codes]]:
    """Give up to two sets of cues from other layers: the tree, and then the tree with XPOS.

    A wrong label often fails to suit them, and a rare but right one does suit them. They are kept
    apart because one layer is often copied from another, errors and all.
    """
    if settings.column or settings.task not in (MORPHOLOGY, UPOS, XPOS):
        return []  # The label may be one of these very columns, or unrelated to them.
    links = [parse_arc(arc or "0:_") for each in words.sentences for arc in each.labels(SYNTAX)]
    relation, relations = encode(name for _, name in links)
    xpos, xpos_tags = encode(tag for each in words.sentences for tag in each.labels(XPOS))
    tree = list(_tree_cues(words, links, relation)) if len(relations) > 1 else []
    with_xpos = [*tree, xpos] if len(xpos_tags) > 1 and settings.task != XPOS else []
    return [cues for cues in (tree, with_xpos) if cues]


def _tree_cues(words: FlatCorpus, links: list[Arc], relation: Codes) -> Iterator[Codes]:
    yield relation
    yield joint(relation, words.form)
    lengths = np.diff(words.offsets)[words.sentence]
    ids = np.array([head for head, _ in links], np.int64)
    heads = np.where((ids > 0) & (ids <= lengths), words.offsets[words.sentence] + ids - 1, -1)
    yield joint(relation, np.where(heads < 0, 0, words.parts_of_speech[heads] + 1))
    dependents: list[frozenset[str]] = [frozenset()] * len(links)
    for head, (_, name) in zip(heads.tolist(), links, strict=True):
        if head >= 0 and name != "punct":
            dependents[head] |= {name.partition(":")[0]}
    yield encode(dependents)[0]
