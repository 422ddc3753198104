"""Bases: corpora and models that a tagger learns from, but whose conventions are not its own."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol, runtime_checkable

from msgspec import Struct, structs

from geiton.corpus import Sentence
from geiton.engines.base import Engine
from geiton.errors import InvalidInputError
from geiton.labels import UPOS_TAGS, agree, parse
from geiton.labels.entities import is_iob
from geiton.settings import Settings
from geiton.tagging.confidence import Calibration
from geiton.tagging.memory import Memory, Respeller, StoredSentence, records_of
from geiton.text.lexicon import Lexicon

SourceRole = Literal["corpus", "base", "text", "lexicon", "teacher"]


class Source(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Something that a model was made from, and the terms on which it may be used."""

    name: str
    role: SourceRole = "corpus"
    words: int = 0
    licence: str | None = None
    url: str | None = None
    credit: str | None = None


class Fitted(NamedTuple):
    """What a fit gives, and what a later fit takes from a model."""

    engine: Engine
    memory: Memory
    calibration: Calibration
    held_out_accuracy: float | None = None
    held_out_f1: float | None = None
    lexicon: Lexicon | None = None
    sources: tuple[Source, ...] = ()

    @property
    def settings(self) -> Settings:
        """Those given, with whatever the engine has pinned, such as a revision."""
        return self.engine.settings


@runtime_checkable
class HasFit(Protocol):
    """A tagger."""

    @property
    def fitted(self) -> Fitted: ...


@dataclass(frozen=True)
class Base:
    """Labelled sentences, or a tagger, to start from. Neighbours from it show its `name`."""

    name: str
    content: Sequence[Sentence] | HasFit
    licence: str | None = None
    url: str | None = None
    credit: str | None = None


BaseLike = Base | HasFit | Sequence[Sentence]


class Footing(NamedTuple):
    """A base as a fit uses it."""

    records: list[StoredSentence]
    """Its labelled sentences, each with its source's name: a model's own first, then its bases'."""
    model: Fitted | None
    sources: tuple[Source, ...]


def named(bases: Sequence[BaseLike] | Base | HasFit) -> list[Base]:
    """Give every base a name of its own."""
    if isinstance(bases, Base | HasFit) or any(isinstance(item, Sentence) for item in bases):
        bases = [bases]  # type: ignore[list-item]
    found: list[Base] = []
    for given in bases:
        content = given.content if isinstance(given, Base) else given
        if isinstance(content, str) or not isinstance(content, HasFit | Sequence):
            raise InvalidInputError(
                f"A base is a list of sentences or a tagger, not {str(content)[:60]!r}. "
                "`geiton.read_base(path, settings)` reads either from a file."
            )
        base = given if isinstance(given, Base) else Base("base", content)
        taken = {other.name for other in found}
        names = (base.name, *(f"{base.name}-{number}" for number in range(2, len(taken) + 2)))
        name = next(name for name in names if name not in taken)
        found.append(Base(name, content, base.licence, base.url, base.credit))
    return found


def footing(base: Base, settings: Settings) -> Footing:
    model = base.content.fitted if isinstance(base.content, HasFit) else None
    given = (
        base.content.fitted.memory.records()
        if isinstance(base.content, HasFit)
        else records_of(base.content)
    )
    labelled = [record for record in given if record.labelled]
    if not labelled:
        raise InvalidInputError(
            f"The base {base.name} has no labelled word for the task {settings.task}. Choose "
            "another base, or check `task` and `column`."
        )
    if model and model.settings.task != settings.task:
        raise InvalidInputError(
            f"The base {base.name} is a model for the task {model.settings.task}, not "
            f"{settings.task}. Choose another base or task, or give the base's corpus."
        )
    words = sum(len(record.labelled) for record in labelled if record.source is None)
    own = Source(base.name, "base", words, base.licence, base.url, base.credit)
    recorded = model.sources if model else ()
    records = [structs.replace(record, source=record.source or base.name) for record in labelled]
    return Footing(records, model, (own, *recorded) if words else recorded)


def distinct(sources: Iterable[Source]) -> tuple[Source, ...]:
    """Keep the first mention of each source, or the first that gives its licence."""
    found: dict[tuple[str, str], Source] = {}
    for source in sources:
        key = source.name, source.role
        if key not in found or (source.licence and not found[key].licence):
            found[key] = source
    return tuple(found.values())


def check_kinds(own: Iterable[StoredSentence], bases: Iterable[Footing]) -> None:
    """Refuse a base whose labels are plainly of another task: they would only mislead."""
    wanted = _kind(own)
    for base in bases:
        kind = _kind(base.records)
        if wanted and kind and kind != wanted:
            raise InvalidInputError(
                f"The base {base.records[0].source} has {kind}, but the corpus has {wanted}. "
                "Choose a base with the same kind of labels."
            )
        wanted = wanted or kind


def _kind(records: Iterable[StoredSentence]) -> str | None:
    tags = {tag for record in records for tag in record.tags if tag is not None}
    if tags - {"O"} and is_iob(tags):
        return "named entities"
    return "parts of speech" if tags and {parse(t).head for t in tags} <= set(UPOS_TAGS) else None


def without_conflicts(
    base: Sequence[StoredSentence], own: Sequence[StoredSentence], respeller: Respeller
) -> list[StoredSentence]:
    """Drop a base's labels for a form that the user has labelled, but never in that way.

    It is for an engine that cannot tell sources apart, where the larger corpus would win.
    """
    habits: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for record, forms in zip(own, respeller.words([r.forms for r in own]), strict=True):
        for index in record.labelled:
            habits[forms[index].lower()][record.tags[index] or ""] += 1

    def kept(form: str, tag: str | None) -> str | None:
        given = habits.get(form.lower())
        return tag if tag is None or not given or any(agree(t, tag) for t in given) else None

    spelled = respeller.words([record.forms for record in base])
    records = (
        structs.replace(record, tags=tuple(map(kept, forms, record.tags)))
        for record, forms in zip(base, spelled, strict=True)
    )
    return [record for record in records if record.labelled]
