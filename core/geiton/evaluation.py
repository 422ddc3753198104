"""Scoring tags against gold labels. Shares run from 0 to 1; a share of nothing is None."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import accumulate, compress
from typing import NamedTuple, Protocol, Self

import numpy as np
from more_itertools import chunked
from msgspec import Struct, structs
from numpy.typing import ArrayLike, NDArray

from geiton import entities
from geiton.document import LEMMAS, MORPHOLOGY, SYNTAX, XPOS, Sentence
from geiton.errors import InvalidInputError
from geiton.labels import NOTHING, Label, parse
from geiton.layers import alignment, kind_of, realigned, with_named_tags
from geiton.progress import Progress, silent
from geiton.results import Analysis
from geiton.settings import BUILT_IN_LAYERS, Layer, Settings
from geiton.trees import parse_arc, universal

UNIVERSAL_FEATURES = frozenset(
    (
        *("PronType", "NumType", "Poss", "Reflex", "Foreign", "Abbr", "Gender", "Animacy"),
        *("Number", "Case", "Definite", "Degree", "VerbForm", "Mood", "Tense", "Aspect"),
        *("Voice", "Evident", "Polarity", "Person", "Polite"),
    )
)
"""The features that UD's official scorer compares."""

_CONFUSIONS = 20
_EXAMPLES = 3
_CALIBRATION_BINS = 15
_SENTENCES_AT_ONCE = 500


class Share(Struct, frozen=True):
    words: int
    accuracy: float | None


class Confusion(Struct, frozen=True):
    gold: str
    predicted: str
    count: int
    examples: tuple[str, ...]


class SpanScore(Struct, frozen=True):
    """Entities count as right only with the right label and exactly the right words."""

    gold: int
    predicted: int
    precision: float
    recall: float
    f1: float


class Evaluation(Struct, frozen=True, kw_only=True):
    """Unlabelled words are passed over. A partial label counts for the attributes that it gives."""

    layer: str
    """The layer that these scores are of."""
    sentences: int
    words: int
    """The words behind `accuracy`: those with a whole label or, if there are none, the others."""
    accuracy: float
    """Of the whole tag. For syntax it is `las`."""
    upos: float | None
    """Of the tag without its features."""
    features: float | None
    """Of all a word's features together."""
    universal_features: float | None
    """The same for the universal features alone: udeval's UFeats."""
    attributes: dict[str, Share]
    """Each feature, on the words where either side gives it."""
    known: Share | None
    unknown: Share | None
    confusions: list[Confusion]
    matrix: dict[str, dict[str, int]]
    """Words by gold tag and then predicted tag, both without their features; or by relation."""
    spans: SpanScore | None
    spans_by_label: dict[str, SpanScore]
    auroc: float | None
    """The chance that a right tag has a higher confidence than a wrong one."""
    calibration_error: float | None
    """The mean gap between confidence and accuracy, over 15 bins of confidence."""
    uas: float | None = None
    """For syntax, the share of words with the right head. Punctuation counts."""
    las: float | None = None
    """The share that have the right relation too, without its subtype, as udeval has it."""
    lemmas: Share | None = None
    """On the words that have a gold lemma, if the tagger gives lemmas."""
    unknown_lemmas: Share | None = None
    seen: int = 0
    """Of the `sentences`, those that the tagger has seen labelled. They raise its scores."""
    unseen: "Evaluation | None" = None
    """The scores without those, if it has seen some but not all."""
    layers: dict[str, "Evaluation"] = {}
    """The scores of each layer that both the model and the gold sentences have."""

    def with_layers(self, layers: dict[str, "Evaluation"]) -> Self:
        if not (lemmas := layers.get(LEMMAS)):
            return structs.replace(self, layers=layers)
        share = Share(lemmas.words, lemmas.accuracy)
        return structs.replace(self, layers=layers, lemmas=share, unknown_lemmas=lemmas.unknown)


class Analyser(Protocol):
    """A tagger."""

    @property
    def settings(self) -> Settings: ...
    @property
    def layers(self) -> tuple[str, ...]: ...
    def seen(self, sentences: Sequence[Sentence], layer: str) -> list[bool]: ...
    def aligned(self, sentence: Sentence) -> Sentence: ...
    def analyse(
        self, sentences: Sequence[Sentence], layers: Iterable[str], *, split_tokens: bool
    ) -> Analysis: ...


class Guesses(NamedTuple):
    """What a tagger gives the words of gold sentences in one layer."""

    tags: list[list[str]]
    confidence: list[float]
    known: list[bool]
    """These two run over all the words, end to end."""


class _Pair(NamedTuple):
    position: int
    form: str
    gold: str
    predicted: str


def hits(
    gold: Sequence[Sentence], predicted: Sequence[Sequence[str]], layer: Layer
) -> NDArray[np.bool_]:
    """Tell which scored words have the right label. The mean of that is the accuracy."""
    return _scored(_pairs(gold, predicted), layer)[1]


def agreement(layer: Layer) -> Callable[[str, str], bool]:
    """Give what tells, of a gold label and a predicted one, whether the prediction is right."""
    return _same_arc if layer.kind == "arc" else kind_of(layer).agree


def _scored(pairs: list[_Pair], layer: Layer) -> tuple[list[_Pair], NDArray[np.bool_]]:
    """Score the words with a whole label or, if there are none, those with a partial one."""
    kind = kind_of(layer)
    scored = [pair for pair in pairs if kind.is_whole(pair.gold)] or pairs
    agree = agreement(layer)
    return scored, np.array([agree(pair.gold, pair.predicted) for pair in scored], np.bool_)


def _universal_arc(label: str) -> tuple[int | None, str]:
    if label == NOTHING:
        return None, NOTHING
    head, relation = parse_arc(label)
    return head, universal(relation)


def _same_arc(gold: str, predicted: str) -> bool:
    if gold == predicted:
        return True
    (head, relation), found = _universal_arc(gold), _universal_arc(predicted)
    return head == found[0] and relation in (NOTHING, found[1])


def guess(
    tagger: Analyser, gold: Sequence[Sentence], layers: Sequence[str], progress: Progress = silent
) -> dict[str, Guesses]:
    """Tag gold sentences as the model would have learned them, and map that onto their words."""
    found = {name: Guesses([], [], []) for name in layers}
    for number, batch in enumerate(chunked(gold, _SENTENCES_AT_ONCE)):
        progress(number * _SENTENCES_AT_ONCE / len(gold), "evaluating")
        # A tree cannot be mapped onto other words, so it is found for the gold words themselves.
        given = [each if SYNTAX in each.layers else tagger.aligned(each) for each in batch]
        analysis = tagger.analyse(given, layers, split_tokens=False)
        for index, (own, cut) in enumerate(zip(batch, analysis.sentences, strict=True)):
            tagged = replace(
                cut, layers={name: tuple(tags) for name, tags in analysis.labels(index).items()}
            )
            words = np.arange(len(own.forms)) + analysis.offsets[index]
            if cut.spans != own.spans:
                words = words[0] + np.array([word for word, _ in alignment(cut, own)])
                tagged = realigned(tagged, own, tagger.settings)
            for name, prediction in analysis.layers.items():
                found[name].tags.append([tag or NOTHING for tag in tagged.labels(name)])
                found[name].confidence.extend(prediction.probabilities[words, 0].tolist())
                found[name].known.extend(prediction.known[words].tolist())
    return found


def evaluate(
    tagger: Analyser, gold: Sequence[Sentence], *, progress: Progress = silent
) -> Evaluation:
    """Tag the gold sentences' words with a `Tagger`, and score the result.

    The scores are of the model's main layer or, if the sentences lack that, of the first layer
    that they have. `layers` has those of every layer. Each says how many of the sentences the
    tagger has `seen` labelled, and `unseen` has the scores without them.

        evaluate(tagger, read_file("test.conllu", tagger.settings)).layers["xpos"].accuracy
    """
    settings = tagger.settings
    labelled = with_named_tags((sentence for sentence in gold if sentence.layers), settings)
    present = {name for sentence in labelled for name in sentence.layers}
    if present.isdisjoint(set(tagger.layers) - {LEMMAS, SYNTAX}) and settings.layer().kind == "tag":
        # A model may have a tag set of its own in the layer `morphology`.
        labelled = [s.with_labels(settings.task, s.tags) if s.main == XPOS else s for s in labelled]
        present = {name for sentence in labelled for name in sentence.layers}
    if not (names := [name for name in tagger.layers if name in present]):
        raise _no_labels()
    scores, unseen = {}, {}
    for name, found in guess(tagger, labelled, names, progress).items():
        own, layer = [sentence.view(name) for sentence in labelled], settings.layer(name)
        is_scored = np.array([name in sentence.layers for sentence in own])
        is_seen = is_scored & tagger.seen(own, name)
        scores[name] = whole = _score_some(own, found, layer, is_scored)
        if (is_fresh := is_scored & ~is_seen).any():
            unseen[name] = _score_some(own, found, layer, is_fresh) if is_seen.any() else whole
        if seen := int(is_seen.sum()):
            scores[name] = structs.replace(whole, seen=seen, unseen=unseen.get(name))
    main = scores[names[0]].with_layers(scores)
    return structs.replace(main, unseen=main.unseen and main.unseen.with_layers(unseen))


def _score_some(
    gold: Sequence[Sentence], found: Guesses, layer: Layer, chosen: NDArray[np.bool_]
) -> Evaluation:
    words = np.repeat(chosen, [len(sentence.forms) for sentence in gold])
    return score(
        list(compress(gold, chosen)),
        list(compress(found.tags, chosen)),
        layer,
        confidence=np.array(found.confidence)[words],
        known=np.array(found.known)[words],
    )


def score(
    gold: Sequence[Sentence],
    predicted: Sequence[Sequence[str]],
    layer: Layer = BUILT_IN_LAYERS[MORPHOLOGY],
    *,
    confidence: ArrayLike | None = None,
    known: ArrayLike | None = None,
) -> Evaluation:
    """Score any tagger's labels against the sentences' `tags`, by the rules of a layer's kind.

    `confidence` and `known` run over all the words, end to end.
    """
    pairs, agree = _pairs(gold, predicted), kind_of(layer).agree
    scored, right = _scored(pairs, layer)
    positions = [pair.position for pair in scored]
    counts = Counter((pair.gold, pair.predicted) for pair in pairs if layer.is_tagged)
    labels = [(parse(truth), parse(guess), count) for (truth, guess), count in counts.items()]
    is_known = None if known is None else np.asarray(known, dtype=bool)[positions]
    sureness = None if confidence is None else np.asarray(confidence, dtype=float)[positions]
    spans, spans_by_label = _span_scores(gold, predicted) if layer.kind == "span" else (None, {})
    result = Evaluation(
        layer=layer.name,
        sentences=sum(bool(sentence.labelled) for sentence in gold),
        words=len(scored),
        accuracy=float(right.mean()),
        upos=_weighted((a.head == b.head, n) for a, b, n in labels if a.head is not None).accuracy,
        features=_features_accuracy(labels, None),
        universal_features=_features_accuracy(labels, UNIVERSAL_FEATURES),
        attributes=_attributes(labels),
        known=None if is_known is None else _share(right[is_known]),
        unknown=None if is_known is None else _share(right[~is_known]),
        confusions=_confusions(pair for pair in pairs if not agree(pair.gold, pair.predicted)),
        matrix=_matrix((a.head, b.head, count) for a, b, count in labels),
        spans=spans,
        spans_by_label=spans_by_label,
        auroc=None if sureness is None else auroc(sureness, right),
        calibration_error=None if sureness is None else calibration_error(sureness, right),
    )
    return _with_attachment(result, pairs) if layer.kind == "arc" else result


def _with_attachment(result: Evaluation, pairs: Sequence[_Pair]) -> Evaluation:
    """Add UAS and LAS. Errors go by relation, since a head's number means nothing elsewhere."""
    attached, wrong = 0, []
    relations: Counter[tuple[str, str]] = Counter()
    for pair in pairs:
        (head, gold), (found, predicted) = _universal_arc(pair.gold), _universal_arc(pair.predicted)
        attached += head == found
        relations[gold, predicted] += 1
        if not _same_arc(pair.gold, pair.predicted):
            note = "" if head == found else " (wrong head)"
            wrong.append(pair._replace(gold=gold, predicted=predicted + note))
    return structs.replace(
        result,
        uas=attached / len(pairs),
        las=result.accuracy if any(gold != NOTHING for gold, _ in relations) else None,
        confusions=_confusions(wrong),
        matrix=_matrix((gold, predicted, n) for (gold, predicted), n in relations.items()),
    )


def _matrix(counts: Iterable[tuple[str | None, str | None, int]]) -> dict[str, dict[str, int]]:
    rows: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for gold, predicted, count in counts:
        if gold is not None:
            rows[gold][predicted or NOTHING] += count
    return {head: dict(rows[head].most_common()) for head in sorted(rows)}


def auroc(scores: NDArray[np.float64], positive: NDArray[np.bool_]) -> float | None:
    """Give the chance that a positive scores higher than a negative; a tie counts as half."""
    negatives, positives = np.sort(scores[~positive]), scores[positive]
    if not (len(negatives) and len(positives)):
        return None
    below = np.searchsorted(negatives, positives, "left")
    not_above = np.searchsorted(negatives, positives, "right")
    return float((below + not_above).mean() / 2 / len(negatives))


def calibration_error(confidence: NDArray[np.float64], right: NDArray[np.bool_]) -> float:
    bins = np.clip((confidence * _CALIBRATION_BINS).astype(int), 0, _CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, weights=confidence - right)).sum() / len(right))


def _pairs(gold: Sequence[Sentence], predicted: Sequence[Sequence[str]]) -> list[_Pair]:
    lengths = [len(sentence.forms) for sentence in gold]
    if lengths != [len(tags) for tags in predicted]:
        raise InvalidInputError("Give one predicted tag for every word of every gold sentence.")
    pairs = [
        _Pair(start + index, sentence.forms[index], tag, tags[index])
        for start, sentence, tags in zip(accumulate([0, *lengths]), gold, predicted, strict=False)
        for index, tag in enumerate(sentence.tags)
        if tag is not None
    ]
    if not pairs:
        raise _no_labels()
    return pairs


def _no_labels() -> InvalidInputError:
    return InvalidInputError(
        "There is no labelled word to score against. Check that the file has labels for the "
        "model's task and column."
    )


def _share(right: NDArray[np.bool_]) -> Share:
    return Share(len(right), float(right.mean()) if len(right) else None)


def _weighted(outcomes: Iterable[tuple[bool, int]]) -> Share:
    counts = [0, 0]
    for is_right, count in outcomes:
        counts[is_right] += count
    return Share(sum(counts), counts[True] / sum(counts) if sum(counts) else None)


def _features_accuracy(
    labels: Sequence[tuple[Label, Label, int]], names: frozenset[str] | None
) -> float | None:
    def kept(label: Label) -> set[tuple[str, str]]:
        return {pair for pair in label.features if names is None or pair[0] in names}

    if not any(gold.features or guess.features for gold, guess, _ in labels):
        return None
    outcomes = (
        (kept(gold) == kept(guess), count) for gold, guess, count in labels if not gold.open
    )
    return _weighted(outcomes).accuracy


def _attributes(labels: Sequence[tuple[Label, Label, int]]) -> dict[str, Share]:
    outcomes: defaultdict[str, list[tuple[bool, int]]] = defaultdict(list)
    for gold, guess, count in labels:
        truth, guessed = dict(gold.features), dict(guess.features)
        for name in truth if gold.open else truth | guessed:
            outcomes[name].append((truth.get(name, NOTHING) == guessed.get(name, NOTHING), count))
    return {name: _weighted(outcomes[name]) for name in sorted(outcomes, key=str.lower)}


def _confusions(wrong: Iterable[_Pair]) -> list[Confusion]:
    forms: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for pair in wrong:
        forms[pair.gold, pair.predicted][pair.form] += 1
    commonest = sorted(forms.items(), key=lambda item: (-item[1].total(), item[0]))
    return [
        Confusion(*tags, counts.total(), tuple(form for form, _ in counts.most_common(_EXAMPLES)))
        for tags, counts in commonest[:_CONFUSIONS]
    ]


def span_counts(
    gold: Sequence[Sequence[str | None]], predicted: Sequence[Sequence[str]]
) -> NDArray[np.float64]:
    """Give (sentences, 2), for F1: twice the shared spans, and the spans of both sides.

    Only the sentences that are labelled throughout have a row.
    """
    rows = []
    for right, given in zip(gold, predicted, strict=True):
        if None not in right:
            true, found = set(entities.spans(right)), set(entities.spans(given))
            rows.append((2 * len(true & found), len(true) + len(found)))
    return np.array(rows, np.float64)


def _span_scores(
    gold: Sequence[Sentence], predicted: Sequence[Sequence[str]]
) -> tuple[SpanScore | None, dict[str, SpanScore]]:
    """Score entities in the sentences labelled throughout: elsewhere their edges are unknown."""
    complete = [pair for pair in zip(gold, predicted, strict=True) if None not in pair[0].tags]
    if not complete:
        return None, {}
    wanted: Counter[str] = Counter()
    found: Counter[str] = Counter()
    right: Counter[str] = Counter()
    for sentence, tags in complete:
        truth, guessed = set(entities.spans(sentence.tags)), set(entities.spans(tags))
        for counts, spans in ((wanted, truth), (found, guessed), (right, truth & guessed)):
            counts.update(label for _, _, label in spans)
    by_label = {
        label: _span_score(wanted[label], found[label], right[label])
        for label in sorted(wanted | found)
    }
    return _span_score(wanted.total(), found.total(), right.total()), by_label


def _span_score(wanted: int, found: int, right: int) -> SpanScore:
    f1 = 2 * right / max(wanted + found, 1)
    return SpanScore(wanted, found, right / max(found, 1), right / max(wanted, 1), f1)
