"""Bases: corpora and models that a tagger learns from, but whose conventions are not its own."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol, runtime_checkable

from msgspec import Struct, structs

from geiton.document import Sentence
from geiton.engines.base import Engine
from geiton.entities import is_iob
from geiton.errors import InvalidInputError
from geiton.labels import UPOS_TAGS, agree, parse
from geiton.memory import Memory, Respeller, StoredSentence, records_of
from geiton.settings import Settings
from geiton.text.lexicon import Lexicon
from geiton.voting import Calibration

CONVENTION_LABELS, AMBIGUOUS_CONVENTION_LABELS = 3, 10
"""So many labels of a form, all unlike a base's, show that the user's convention is another."""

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
    """Drop a base's labels for the forms that the user plainly tags by another convention.

    Otherwise the base's hundreds of examples of a common word would outweigh the user's few.
    """
    users, bases = _labels_by_form(own, respeller), _labels_by_form(base, respeller)
    overruled = {form for form in users.keys() & bases.keys() if _differ(users[form], bases[form])}
    if not overruled:
        return list(base)
    kept = []
    for record, forms in zip(base, respeller.words([r.forms for r in base]), strict=True):
        pairs = zip(forms, record.tags, strict=True)
        tags = tuple(None if form.lower() in overruled else tag for form, tag in pairs)
        kept.append(structs.replace(record, tags=tags))
    return [record for record in kept if record.labelled]


def _labels_by_form(
    records: Sequence[StoredSentence], respeller: Respeller
) -> dict[str, Counter[str]]:
    labels: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for record, forms in zip(records, respeller.words([r.forms for r in records]), strict=True):
        for form, tag in zip(forms, record.tags, strict=True):
            if tag is not None:
                labels[form.lower()][tag] += 1
    return labels


def _differ(users: Counter[str], bases: Counter[str]) -> bool:
    """People are asked about odd uses first, so an ambiguous form needs more answers to be sure."""
    heads: Counter[str | None] = Counter()
    for tag, count in bases.items():
        heads[parse(tag).head] += count
    is_plain = max(heads.values()) >= 0.98 * heads.total()
    if users.total() < (CONVENTION_LABELS if is_plain else AMBIGUOUS_CONVENTION_LABELS):
        return False
    shared = sum(n for tag, n in bases.items() if any(agree(label, tag) for label in users))
    return shared <= 0.02 * bases.total()
