"""Fitting one layer, in the steps that all engines share: bases, raw text and holding out."""

import dataclasses
import hashlib
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from itertools import chain
from operator import or_
from typing import Protocol, runtime_checkable

import numpy as np
from msgspec import structs

from geiton import bases, evaluation, modelfile, syntax
from geiton.bases import PreparedBase
from geiton.document import Sentence, normalised_key, sentence_key
from geiton.engines.base import Engine, Examples, Matches, engine_class
from geiton.kernels import offsets_of
from geiton.kernels.compiler import one_thread
from geiton.labels import agree
from geiton.layers import kind_of
from geiton.limits import MAX_SENTENCE_WORDS
from geiton.memory import Keys, Memory, StoredSentence, examples_of, is_among, keys_of, records_of
from geiton.progress import Progress, portion
from geiton.results import WIDTH, Prediction
from geiton.settings import Layer, Settings
from geiton.text.lexicon import Lexicon
from geiton.vocabulary import Vocabulary, Words, batches
from geiton.voting import Calibration, EngineVoter, Fitted, SpanRules

MOST_WORDS = 2_000_000
MOST_QUICK_WORDS = 100_000
FEWEST_WORDS = 5_000
"""Less text says too little about too few forms to be worth its place in a model."""

Splitter = Callable[[str], tuple[str, ...]]
"""Gives the words of a token: several for a multiword token of the corpus."""


def raw_text_of(
    pool: Sequence[Sentence],
    settings: Settings,
    words_of: Splitter,
    *,
    quick: bool,
    monotonic: bool = False,
) -> Words:
    """Give sentences that have no label, in their look-up spelling, up to a bound.

    A labelled word's own sentence stays out, or its context vector would know more than that of a
    word in new text can.
    """
    if settings.engine == "classic":
        return []
    chosen = up_to(pool, MOST_QUICK_WORDS if quick else MOST_WORDS, settings.seed)
    distinct = as_the_corpus_splits(chosen, words_of)
    if sum(map(len, distinct)) < FEWEST_WORDS:
        return []
    return list(Vocabulary(settings.language, monotonic=monotonic).look_up(distinct))


def as_the_corpus_splits(
    sentences: Sequence[Sentence], words_of: Splitter
) -> list[tuple[str, ...]]:
    """Give each distinct sentence once. Another tokenizer may have left `στο` in one piece."""
    distinct = dict.fromkeys(record.forms for record in records_of(sentences))
    parts = {form: words_of(form) for form in set(chain.from_iterable(distinct))}
    split = (tuple(chain.from_iterable(map(parts.__getitem__, forms))) for forms in distinct)
    return list(dict.fromkeys(forms[:MAX_SENTENCE_WORDS] for forms in split))


def up_to(sentences: Sequence[Sentence], words: int, seed: int) -> list[Sentence]:
    """Draw sentences at random until they have so many words, and keep their order."""
    order = np.random.default_rng(seed).permutation(len(sentences))
    lengths = np.array([len(sentence.forms) for sentence in sentences], np.int64)
    chosen = np.sort(order[np.cumsum(lengths[order]) <= words])
    return [sentences[number] for number in chosen.tolist()]


def lexicon_of(text: Words, lists: Iterable[Lexicon | None]) -> Lexicon | None:
    """Join word lists, of which a raw text's forms are one too."""
    forms = {form for form in chain.from_iterable(text) if form}
    present = list(filter(None, [*lists, Lexicon.of(forms, "raw text") if forms else None]))
    return reduce(or_, present) if present else None


HELD_OUT_SHARE = 0.1
MOST_HELD_OUT_WORDS = 6_000
FEWEST_HELD_OUT_WORDS = 20


def voter_of(fitted: Fitted) -> EngineVoter:
    return syntax.ArcVoter(fitted) if fitted.memory.has_trees else EngineVoter(fitted)


def calibrated(fitted: Fitted, held_out: Sequence[StoredSentence]) -> Fitted:
    """Give the fit with its calibration and its scores."""
    engine, memory = fitted.engine.for_corpus(), fitted.memory
    fit = syntax.calibrate if memory.has_trees else calibrate
    calibration = fit(engine, memory, examples_of(held_out, memory.vocabulary))
    calibration = structs.replace(calibration, spans=fitted.calibration.spans)
    voter = voter_of(Fitted(engine, memory, calibration))
    parts = map(memory.vocabulary.look_up, batches([record.forms for record in held_out]))
    predicted = [tags for part in parts for tags in voter.predict(part).chosen()]
    gold = [Sentence.of(record.forms, record.labels) for record in held_out]
    scores = evaluation.score(gold, predicted, voter.layer)
    return fitted._replace(
        calibration=calibration,
        held_out_accuracy=scores.accuracy,
        held_out_f1=scores.spans.f1 if scores.spans and scores.spans.gold else None,
    )


def hold_out(
    records: Sequence[StoredSentence], seed: int, seen: Keys = frozenset()
) -> tuple[list[StoredSentence], list[StoredSentence]]:
    """Split into sentences to learn from and sentences to calibrate on; too few give none.

    Copies of a sentence stay together, and none that has been `seen` is held out. The order is a
    hash's, so a growing corpus keeps much the same sentences aside, and its learning curve is the
    steadier for it.
    """
    first: dict[str, str] = {}
    keys = [first.setdefault(normalised_key(r.forms), sentence_key(r.forms)) for r in records]
    sizes: dict[str, int] = {}
    for key, record in zip(keys, records, strict=True):
        if not is_among(record, seen):
            sizes[key] = sizes.get(key, 0) + len(record.labelled)
    room = min(HELD_OUT_SHARE * sum(sizes.values()), MOST_HELD_OUT_WORDS)
    chosen, words = set(), 0
    for key in sorted(sizes, key=lambda key: hashlib.sha256(f"{seed} {key}".encode()).digest()):
        if sizes[key] and words + sizes[key] <= room:
            chosen.add(key)
            words += sizes[key]
    if words < FEWEST_HELD_OUT_WORDS:
        return list(records), []
    kept = [record for key, record in zip(keys, records, strict=True) if key not in chosen]
    return kept, [record for key, record in zip(keys, records, strict=True) if key in chosen]


def calibrate(engine: Engine, memory: Memory, held_out: Examples) -> Calibration:
    """Fit the confidence on labelled words that the engine has not seen."""
    found = [engine.match(batch, WIDTH) for batch in batches(held_out.words)]
    matches = Matches.join(found).take(held_out.position)
    pairs = np.stack(np.broadcast_arrays(held_out.label[:, None], matches.labels), axis=-1)
    distinct, inverse = np.unique(pairs.reshape(-1, 2), axis=0, return_inverse=True)
    agreed = np.array(
        [
            guess >= 0 and agree(held_out.labels[gold], memory.labels[guess])
            for gold, guess in distinct.tolist()
        ]
    )
    seen = memory.seen(memory.vocabulary.look_up(held_out.words))[held_out.position]
    return Calibration.fit(matches, seen, agreed[inverse].reshape(matches.labels.shape))


_PARSER_COST = 3.5


def cost(words: int, *, arcs: bool = False) -> float:
    """Estimate a fit's time in no unit, to share progress out. More words get fewer epochs."""
    return math.pow(1 + words, 0.75) * (_PARSER_COST if arcs else 1)


class Teacher(Protocol):
    """Whatever guesses tags for unlabelled words: a tagger, or its stored guesses."""

    def predict(self, sentences: Words) -> Prediction: ...


@runtime_checkable
class TeacherOfLayers(Protocol):
    """A teacher of more than the main layer."""

    def teacher_of(self, layer: str) -> Teacher | None: ...


@runtime_checkable
class _Learner(Protocol):
    """A teacher that can say which labelled sentences it has learned."""

    def seen_keys(self) -> Keys: ...


def standing_suggestions(layer: Layer, sentences: Sequence[Sentence]) -> list[Sentence]:
    """Give the sentences that lack labels, with what is suggested for them in place of the labels.

    A source repeats its mistakes, and the repeats would outweigh a correction. So a suggestion is
    dropped if labels have overruled it for the same form, and none has confirmed it.
    """
    name, kind = layer.name, kind_of(layer)
    suggested = [each for each in sentences if name in each.suggestions]
    is_confirmed: defaultdict[tuple[str, str | None], bool] = defaultdict(bool)
    for each in (each for each in suggested if name in each.layers and not kind.refers_to_words):
        words = zip(each.forms, each.suggestions[name], each.labels(name), strict=True)
        for form, guess, label in words:
            if guess and label:
                is_confirmed[form, guess] |= kind.agree(guess, label)

    def standing(sentence: Sentence) -> Sentence:
        pairs = zip(sentence.forms, sentence.suggestions[name], strict=True)
        kept = (guess if is_confirmed.get((form, guess), True) else None for form, guess in pairs)
        return sentence.with_labels(name, kept)

    return [standing(each) for each in suggested if None in each.labels(name)]


class _Suggestions:
    """A teacher that repeats what was suggested for the words that another has no guess for."""

    def __init__(self, records: Iterable[StoredSentence], teacher: Teacher | None) -> None:
        self._labels, self._teacher = {record.forms: record.labels for record in records}, teacher

    def seen_keys(self) -> Keys:
        return self._teacher.seen_keys() if isinstance(self._teacher, _Learner) else frozenset()

    def predict(self, sentences: Words) -> Prediction:
        rows = (self._labels.get(tuple(forms)) or [None] * len(forms) for forms in sentences)
        flat = list(chain.from_iterable(rows))
        none, zero = np.full((len(flat), 1), -1, np.int32), np.zeros((len(flat), 1), np.float32)
        found = Prediction((), offsets_of(sentences), none, zero, zero[:, 0], none[:, 0] >= 0)
        found = self._teacher.predict(sentences) if self._teacher else found
        tags = (*found.tags, *sorted(filter(None, set(flat))))
        numbers: dict[str | None, int] = {tag: number for number, tag in enumerate(tags)}
        suggested = np.array([numbers.get(tag, -1) for tag in flat], np.int32)
        is_open = (found.candidates[:, 0] < 0) & (suggested >= 0)
        found.candidates[is_open, 0], found.probabilities[is_open, 0] = suggested[is_open], 1
        return dataclasses.replace(found, tags=tags)


@dataclasses.dataclass(frozen=True)
class _Job:
    """All that a fit has beside its labelled sentences."""

    settings: Settings
    vocabulary: Vocabulary
    raw_text: Words
    lexicon: Lexicon | None
    dev: Sequence[StoredSentence] = ()
    holds_out: bool = False
    quick: bool = False
    teacher: Teacher | None = None


def fit(
    sentences: Sequence[Sentence],
    layer: str,
    settings: Settings,
    vocabulary: Vocabulary,
    words_of: Splitter,
    *,
    dev: Sequence[Sentence],
    progress: Progress,
    quick: bool,
    teacher: Teacher | None,
    suggested: Sequence[Sentence],
    base: Sequence[PreparedBase],
    lexicon: Lexicon | None,
    start: Fitted | None,
) -> Fitted:
    """Fit an engine on one layer, and calibrate it.

    A sentence without that layer is raw text. The `suggested` ones have suggestions in place of
    its labels. `Tagger.fit` explains the other arguments.
    """
    settings = settings.for_layer(layer)
    pool = [sentence.view(layer) for sentence in sentences if layer not in sentence.layers]
    guessed = up_to(pool, MOST_WORDS, settings.seed) if teacher else []
    own = records_of([sentence.view(layer) for sentence in sentences if layer in sentence.layers])
    own += records_of(map(Sentence.of, as_the_corpus_splits(guessed, words_of)))
    if suggested and settings.engine != "classic":
        taken = {record.forms for record in own}
        fresh = [sentence for sentence in suggested if sentence.forms not in taken]
        fresh = up_to(fresh, MOST_QUICK_WORDS if quick else MOST_WORDS, settings.seed)
        given = [*fresh, *(sentence for sentence in suggested if sentence.forms in taken)]
        teacher = _Suggestions(records_of(sentence.view(layer) for sentence in given), teacher)
        own += records_of(map(Sentence.of, dict.fromkeys(sentence.forms for sentence in fresh)))
    text = raw_text_of(
        pool, settings, words_of, quick=quick, monotonic=vocabulary.speller.monotonic
    )
    models = filter(None, (start, *(item.model for item in base)))
    job = _Job(
        settings,
        vocabulary,
        text,
        lexicon_of(text, [*(model.lexicon for model in models), lexicon]),
        records_of(sentence.view(layer) for sentence in dev if layer in sentence.layers),
        holds_out=not quick,
        quick=quick,
        teacher=teacher,
    )
    with one_thread():
        return _fit_on_bases(own, base, start, job, progress)


def _fit_on_bases(
    own: list[StoredSentence],
    prepared: Sequence[PreparedBase],
    start: Fitted | None,
    job: _Job,
    progress: Progress,
) -> Fitted:
    """Learn the bases first, unless a model has, and go on from there with the user's labels."""
    borrowed = [record for item in prepared for record in item.records]
    start = start if start and _can_continue(start, job) else None
    if not any(record.labelled for record in own):
        return _fit_bases_alone(own, prepared, start, job, progress)
    if borrowed:
        borrowed = bases.without_conflicts(borrowed, own, job.vocabulary)
    if prepared and not start and job.settings.engine != "classic":
        start = prepared[0].model
        if not (start and _can_continue(start, job) and len(prepared) == 1):
            plain = _Job(job.settings, job.vocabulary, job.raw_text, job.lexicon, quick=job.quick)
            first, then = (cost(sum(len(r.labelled) for r in part)) for part in (borrowed, own))
            share = first / (first + 1.5 * then)  # The user's labels are mixed with the bases'.
            start = _fit_bases_alone([], prepared, None, plain, portion(progress, 0, share))
            job, progress = dataclasses.replace(job, raw_text=()), portion(progress, share, 1)
    return _fit(own, borrowed, start, job, progress)


def _fit_bases_alone(
    unlabelled: list[StoredSentence],
    prepared: Sequence[PreparedBase],
    start: Fitted | None,
    job: _Job,
    progress: Progress,
) -> Fitted:
    """Let the first base stand in for the user's corpus, and then give it back its name."""
    first, *others = prepared
    name, model = first.records[0].source, first.model
    if (
        model
        and not (others or start or job.raw_text or job.teacher or job.dev)
        and _is_as_fitted(model)
        and model.lexicon is job.lexicon
        and _same_recipe(model.settings, job.settings)
    ):
        return _relabelled(model, first.records, job.settings, job.vocabulary)
    if model and not start and _can_continue(model, job):
        start = model
    own = [structs.replace(r, source=None) for r in first.records if r.source == name]
    if nested := [record for record in first.records if record.source != name]:
        others.insert(0, PreparedBase(nested, None))
    fitted = _fit_on_bases([*own, *unlabelled], others, start, job, progress)
    records = [structs.replace(r, source=r.source or name) for r in fitted.memory.fitted]
    relabelled = _relabelled(fitted, records, job.settings, job.vocabulary)
    if job.dev:  # These scores are the user's own.
        return fitted._replace(engine=relabelled.engine, memory=relabelled.memory)
    return relabelled


def adopted(base: PreparedBase, vocabulary: Vocabulary, language: str | None) -> Fitted | None:
    """Take over a base model's layer with no training, if it has not changed since its fit."""
    if not (base.model and _is_as_fitted(base.model) and base.model.settings.language == language):
        return None
    with one_thread():
        return _relabelled(base.model, base.records, base.model.settings, vocabulary)


def _is_as_fitted(model: Fitted) -> bool:
    return not (model.memory.amendments or model.memory.is_renamed)


def _relabelled(
    fitted: Fitted, records: Sequence[StoredSentence], settings: Settings, vocabulary: Vocabulary
) -> Fitted:
    """Give the same engine, whose examples are now all a base's. Its scores were the base's too."""
    examples = dataclasses.replace(examples_of(records, vocabulary), lexicon=fitted.lexicon)
    saved = {name: modelfile.as_array(part) for name, part in fitted.engine.save().items()}
    parts = modelfile.Parts(saved, "the base")
    engine = engine_class(settings.engine).load(parts, examples, settings)
    memory = Memory(records, examples, vocabulary)
    return Fitted(engine, memory, fitted.calibration, lexicon=fitted.lexicon, seen=fitted.seen)


def _can_continue(model: Fitted, job: _Job) -> bool:
    earlier, settings = model.settings, job.settings
    if settings.engine == "classic" or earlier.engine != settings.engine:
        return False
    if model.lexicon and job.lexicon and model.lexicon.endings != job.lexicon.endings:
        return False
    return settings.engine == "learned" or _same_encoder(earlier, settings)


def _same_encoder(pinned: Settings, settings: Settings) -> bool:
    pairs = zip(*map(structs.astuple, (pinned.pretrained, settings.pretrained)), strict=True)
    return all(wanted in (None, found) for found, wanted in pairs)


def _same_recipe(earlier: Settings, settings: Settings) -> bool:
    """Tell whether a model reads words as one with these settings would."""
    names = "engine", "language", "features", "extra_features", "word_lists", "classic"
    same = all(getattr(earlier, name) == getattr(settings, name) for name in names)
    return same and (settings.engine != "pretrained" or _same_encoder(earlier, settings))


def _fit(
    own: list[StoredSentence],
    borrowed: Sequence[StoredSentence],
    start: Fitted | None,
    job: _Job,
    progress: Progress,
) -> Fitted:
    """Fit, calibrate on sentences that were held out, and then learn from those too."""
    settings = job.settings

    def prepare(chosen: Sequence[StoredSentence]) -> tuple[Examples, Memory]:
        records = [*chosen, *borrowed]
        guesses = job.teacher.predict([record.forms for record in chosen]) if job.teacher else None
        examples = examples_of(records, job.vocabulary)
        examples = dataclasses.replace(
            examples,
            doubtful=bases.doubtful(examples),
            guesses=guesses,
            raw_text=job.raw_text,
            lexicon=job.lexicon,
            start=start.engine if start else None,
        )
        return examples, Memory(records, examples, job.vocabulary)

    seen = started = start.seen_keys() if start else frozenset()
    if isinstance(job.teacher, _Learner) and settings.engine != "classic":
        seen = seen | job.teacher.seen_keys()
    kept, held_out = own, [record for record in job.dev if not is_among(record, seen)]
    calibration = Calibration()
    if job.holds_out and not held_out:
        kept, held_out = hold_out(own, settings.seed, started | keys_of(borrowed))
        if start and any(is_among(record, started) for record in own):
            calibration = start.calibration  # It was fitted on this corpus, which has few others.
    share = 0.75 if len(kept) < len(own) else 0.98
    examples, memory = prepare(kept)
    engine = engine_class(settings.engine).fit(
        examples, settings, progress=portion(progress, 0, share), quick=job.quick
    )
    calibration = structs.replace(calibration, spans=SpanRules.of(memory, settings))
    fitted = Fitted(engine, memory, calibration, lexicon=job.lexicon, seen=seen)
    if held_out:
        progress(share, "calibrating")
        fitted = calibrated(fitted, held_out)
    if len(kept) < len(own):
        examples, memory = prepare(own)
        engine = engine.refit(examples, progress=portion(progress, share, 0.98))
    return fitted._replace(engine=engine, memory=memory)
