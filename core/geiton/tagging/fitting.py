"""The steps of a fit that are the same for every engine: bases, raw text and holding out."""

import dataclasses
from collections.abc import Iterable, Sequence
from functools import reduce
from operator import or_
from typing import Protocol

from msgspec import structs

from geiton.corpus import Sentence
from geiton.engines.base import Examples, Words, engine_class
from geiton.errors import InvalidInputError
from geiton.results import Prediction
from geiton.runtime import modelfile
from geiton.runtime.compiled import one_thread
from geiton.runtime.progress import Progress, portion, silent
from geiton.settings import Settings
from geiton.tagging import bases, raw_text
from geiton.tagging.bases import Base, Fitted, Footing, HasFit, Source
from geiton.tagging.confidence import Calibration
from geiton.tagging.holding_out import calibrated, hold_out
from geiton.tagging.memory import Memory, Respeller, StoredSentence, records_of
from geiton.text.lexicon import Lexicon

_BASE_SHARE = 0.6
"""Of the progress, for learning the bases."""


class Teacher(Protocol):
    """Whatever guesses tags for unlabelled words: a tagger, or its stored guesses."""

    def predict(self, sentences: Words) -> Prediction: ...


@dataclasses.dataclass(frozen=True)
class _Job:
    """All that a fit has beside its labelled sentences."""

    settings: Settings
    raw_text: Words
    lexicon: Lexicon | None
    dev: Sequence[StoredSentence] = ()
    holds_out: bool = False
    quick: bool = False
    teacher: Teacher | None = None


def fit(
    sentences: Sequence[Sentence],
    settings: Settings,
    *,
    dev: Sequence[Sentence] = (),
    progress: Progress = silent,
    quick: bool = False,
    teacher: Teacher | None = None,
    base: Sequence[Base] = (),
    lexicon: Lexicon | Iterable[str] | None = None,
    start: HasFit | None = None,
    sources: Sequence[Source] = (),
    words_of: raw_text.Splitter = lambda token: (token,),
) -> Fitted:
    """Fit an engine and calibrate it. `Tagger.fit` explains the arguments."""
    footings = [bases.footing(item, settings) for item in base]
    pool = [sentence for sentence in sentences if not sentence.labelled]
    guessed = raw_text.up_to(pool, raw_text.MOST_WORDS, settings.seed) if teacher else []
    own = records_of([sentence for sentence in sentences if sentence.labelled])
    own += records_of(map(Sentence.of, raw_text.as_the_corpus_splits(guessed, words_of)))
    if not (footings or any(record.labelled for record in own)):
        raise InvalidInputError(
            "There is no labelled word to learn from. Label some words, or check that `task` "
            "and `column` name the column that holds the labels."
        )
    bases.check_kinds(own, footings)
    listed = lexicon if lexicon is None or isinstance(lexicon, Lexicon) else Lexicon.of(lexicon)
    text = raw_text.sample(pool, settings, words_of, quick=quick)
    earlier = start.fitted if start else None
    models = [model for model in (earlier, *(item.model for item in footings)) if model]
    lists = [*(model.lexicon for model in models), listed, raw_text.vocabulary(text)]
    job = _Job(
        settings,
        text,
        reduce(or_, present) if (present := [item for item in lists if item]) else None,
        [record for record in records_of(dev) if record.labelled],
        holds_out=not quick,
        quick=quick,
        teacher=teacher,
    )
    with one_thread():
        fitted = _fit_on_bases(own, footings, earlier, job, progress)
    recorded = [
        *sources,
        *(source for item in footings for source in item.sources),
        *([Source(listed.name, "lexicon", len(listed))] if listed else []),
        *(earlier.sources if earlier else ()),
        *(teacher.fitted.sources if isinstance(teacher, HasFit) else ()),
    ]
    return fitted._replace(sources=bases.distinct(recorded))


def _fit_on_bases(
    own: list[StoredSentence],
    footings: Sequence[Footing],
    start: Fitted | None,
    job: _Job,
    progress: Progress,
) -> Fitted:
    """Learn the bases first, unless a model has, and go on from there with the user's labels."""
    borrowed = [record for item in footings for record in item.records]
    start = start if start and _can_continue(start, job) else None
    if not any(record.labelled for record in own):
        return _fit_bases_alone(own, footings, start, job, progress)
    if borrowed:
        borrowed = bases.without_conflicts(borrowed, own, Respeller(job.settings.language))
    if footings and not start and job.settings.engine != "classic":
        start = footings[0].model
        if not (start and _can_continue(start, job) and len(footings) == 1):
            plain = _Job(job.settings, job.raw_text, job.lexicon, quick=job.quick)
            start = _fit_bases_alone([], footings, None, plain, portion(progress, 0, _BASE_SHARE))
            job, progress = dataclasses.replace(job, raw_text=()), portion(progress, _BASE_SHARE, 1)
    return _fit(own, borrowed, start, job, progress)


def _fit_bases_alone(
    unlabelled: list[StoredSentence],
    footings: Sequence[Footing],
    start: Fitted | None,
    job: _Job,
    progress: Progress,
) -> Fitted:
    """Let the first base stand in for the user's corpus, and then give it back its name."""
    first, *others = footings
    name, model = first.records[0].source, first.model
    if (
        model
        and not (others or start or job.raw_text or job.teacher or job.dev)
        and not (model.memory.amendments or model.memory.is_renamed)
        and model.lexicon is job.lexicon
        and _same_recipe(model.settings, job.settings)
    ):
        return _relabelled(model, first.records, job.settings)
    if model and not start and _can_continue(model, job):
        start = model
    own = [structs.replace(r, source=None) for r in first.records if r.source == name]
    if nested := [record for record in first.records if record.source != name]:
        others.insert(0, Footing(nested, None, ()))
    fitted = _fit_on_bases([*own, *unlabelled], others, start, job, progress)
    records = [structs.replace(r, source=r.source or name) for r in fitted.memory.fitted]
    relabelled = _relabelled(fitted, records, job.settings)
    if job.dev:  # These scores are the user's own.
        return fitted._replace(engine=relabelled.engine, memory=relabelled.memory)
    return relabelled


def _relabelled(fitted: Fitted, records: Sequence[StoredSentence], settings: Settings) -> Fitted:
    """Give the same engine, whose examples are now all a base's. Its scores were the base's too."""
    respeller = Respeller(settings.language)
    examples = dataclasses.replace(respeller.examples(records), lexicon=fitted.lexicon)
    parts = modelfile.unpack(modelfile.pack(fitted.engine.save()), "the base")
    engine = engine_class(settings.engine).load(parts, examples, settings)
    memory = Memory(records, examples, respeller)
    return Fitted(engine, memory, fitted.calibration, lexicon=fitted.lexicon)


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
    settings, respeller = job.settings, Respeller(job.settings.language)

    def prepare(chosen: Sequence[StoredSentence]) -> tuple[Examples, Memory]:
        records = [*chosen, *borrowed]
        guesses = job.teacher.predict([record.forms for record in chosen]) if job.teacher else None
        examples = dataclasses.replace(
            respeller.examples(records),
            guesses=guesses,
            raw_text=job.raw_text,
            lexicon=job.lexicon,
            start=start.engine if start else None,
        )
        return examples, Memory(records, examples, respeller)

    kept, held_out = own, job.dev
    if job.holds_out and not held_out:
        kept, held_out = hold_out(own, settings.seed)
    share = 0.75 if len(kept) < len(own) else 0.98
    examples, memory = prepare(kept)
    engine = engine_class(settings.engine).fit(
        examples, settings, progress=portion(progress, 0, share), quick=job.quick
    )
    fitted = Fitted(engine, memory, Calibration(), lexicon=job.lexicon)
    if held_out:
        progress(share, "calibrating")
        fitted = calibrated(fitted, held_out)
    if len(kept) < len(own):
        examples, memory = prepare(own)
        engine = engine.refit(examples, progress=portion(progress, share, 0.98))
    return fitted._replace(engine=engine, memory=memory)
