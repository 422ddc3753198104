"""Bases: corpora and models that a tagger learns from, but whose conventions are not its own."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Literal, NamedTuple, Protocol, runtime_checkable

import numpy as np
from msgspec import Struct, structs

from geiton.document import Sentence
from geiton.engines.base import Examples
from geiton.errors import InvalidInputError
from geiton.labels import agree, parse
from geiton.layers import with_named_tags
from geiton.lemmas import Lemmatizer
from geiton.memory import StoredSentence, records_of
from geiton.ruler import Unfitted
from geiton.settings import Settings
from geiton.vocabulary import Vocabulary
from geiton.voting import EngineVoter, Fitted, Voter

CONVENTION_LABELS, AMBIGUOUS_CONVENTION_LABELS = 3, 10
"""So many labels of a form, all unlike a base's, show that the user's convention is another."""
MANY_EXAMPLES = 10
"""A fit does not let a single label overrule so many of a base's examples of a form."""

SourceRole = Literal["corpus", "base", "text", "lexicon", "teacher"]


class Source(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Something that a model was made from, and the terms on which it may be used."""

    name: str
    role: SourceRole = "corpus"
    words: int = 0
    licence: str | None = None
    url: str | None = None
    credit: str | None = None


@runtime_checkable
class TaggerLike(Protocol):
    """A tagger."""

    @property
    def predictors(self) -> Mapping[str, Voter | Lemmatizer | Unfitted]: ...
    @property
    def sources(self) -> tuple[Source, ...]: ...


@dataclass(frozen=True)
class Base:
    """Labelled sentences, or a tagger, to start from. Neighbours from it show its `name`."""

    name: str
    content: Sequence[Sentence] | TaggerLike
    licence: str | None = None
    url: str | None = None
    credit: str | None = None

    @property
    def layers(self) -> set[str]:
        if isinstance(self.content, TaggerLike):
            return {
                name for name, predictor in self.content.predictors.items() if predictor.examples
            }
        return {name for sentence in self.content for name in sentence.layers}


BaseLike = Base | TaggerLike | Sequence[Sentence]


class PreparedBase(NamedTuple):
    """One layer of a base, as a fit uses it."""

    records: list[StoredSentence]
    """Its labelled sentences, each with its source's name: a model's own first, then its bases'."""
    model: Fitted | None
    sources: tuple[Source, ...] = ()


def named(bases: Sequence[BaseLike] | Base | TaggerLike, settings: Settings) -> list[Base]:
    """Give every base a name of its own, and its sentences' tags the name of their layer."""
    if isinstance(bases, Base | TaggerLike) or any(isinstance(item, Sentence) for item in bases):
        bases = [bases]  # type: ignore[list-item]
    found: list[Base] = []
    for given in bases:
        content = given.content if isinstance(given, Base) else given
        if isinstance(content, str) or not isinstance(content, TaggerLike | Sequence):
            raise InvalidInputError(
                f"A base is a list of sentences or a tagger, not {str(content)[:60]!r}. "
                "`geiton.read_base(path, settings)` reads either from a file."
            )
        base = given if isinstance(given, Base) else Base("base", content)
        taken = {other.name for other in found}
        names = (base.name, *(f"{base.name}-{number}" for number in range(2, len(taken) + 2)))
        name = next(name for name in names if name not in taken)
        if not isinstance(content, TaggerLike):
            content = with_named_tags(content, settings)
        found.append(Base(name, content, base.licence, base.url, base.credit))
    return found


def prepare(base: Base, layer: str) -> PreparedBase | None:
    """Take what a base has in one layer of tags, if anything."""
    model, recorded, given = None, tuple[Source, ...](), []
    if not isinstance(base.content, TaggerLike):
        given = records_of(sentence.view(layer) for sentence in base.content)
    elif isinstance(voter := base.content.predictors.get(layer), Voter):
        model = voter.fitted if isinstance(voter, EngineVoter) else None
        given, recorded = list(voter.memory.records()), base.content.sources
    if not (labelled := [record for record in given if record.labelled]):
        return None
    words = sum(len(record.labelled) for record in labelled if record.source is None)
    own = Source(base.name, "base", words, base.licence, base.url, base.credit)
    records = [structs.replace(record, source=record.source or base.name) for record in labelled]
    return PreparedBase(records, model, (own, *recorded) if words else recorded)


def distinct(sources: Iterable[Source]) -> tuple[Source, ...]:
    """Keep the first mention of each source, or the first that gives its licence."""
    found: dict[tuple[str, str], Source] = {}
    for source in sources:
        key = source.name, source.role
        if key not in found or (source.licence and not found[key].licence):
            found[key] = source
    return tuple(found.values())


def without_conflicts(
    base: Sequence[StoredSentence], own: Sequence[StoredSentence], vocabulary: Vocabulary
) -> list[StoredSentence]:
    """Drop a base's labels for the forms that the user plainly tags by another convention.

    Otherwise the base's hundreds of examples of a common word would outweigh the user's few.
    """
    users, bases = _labels_by_form(own, vocabulary), _labels_by_form(base, vocabulary)
    overruled = {form for form in users.keys() & bases.keys() if _differ(users[form], bases[form])}
    if not overruled:
        return list(base)
    kept = []
    for record, forms in zip(base, vocabulary.look_up([r.forms for r in base]), strict=True):
        pairs = zip(forms, record.tags, strict=True)
        tags = tuple(None if form.lower() in overruled else tag for form, tag in pairs)
        kept.append(structs.replace(record, tags=tags))
    return [record for record in kept if record.labelled]


def doubtful(examples: Examples) -> list[int]:
    """Number the user's examples that stand alone against many of the bases' for their form.

    A label is not alone if the user has given it to the form again, or to another form in place
    of the same tag of the bases'.
    """
    if not examples.source:
        return []
    forms = [form.lower() for form in examples.forms]
    labels = [examples.labels[label] for label in examples.label.tolist()]
    bases: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for form, label in compress(zip(forms, labels, strict=True), (~examples.own).tolist()):
        bases[form][label] += 1
    changes = {
        number: (theirs.most_common(1)[0][0], labels[number])
        for number in np.flatnonzero(examples.own).tolist()
        if (theirs := bases[forms[number]]).total() >= MANY_EXAMPLES
        and _contradict([labels[number]], theirs)
    }
    times = Counter(changes.values())
    return [number for number, change in changes.items() if times[change] == 1]


def common_forms(base: Base, layer: str) -> set[str]:
    """Give the forms, in lower case, that a base has many examples of."""
    prepared = prepare(base, layer)
    counts = Counter(f.lower() for r in (prepared.records if prepared else ()) for f in r.forms)
    return {form for form, count in counts.items() if count >= MANY_EXAMPLES}


def _labels_by_form(
    records: Sequence[StoredSentence], vocabulary: Vocabulary
) -> dict[str, Counter[str]]:
    labels: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for record, forms in zip(records, vocabulary.look_up([r.forms for r in records]), strict=True):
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
    return _contradict(users, bases)


def _contradict(users: Collection[str], bases: Counter[str]) -> bool:
    shared = sum(n for tag, n in bases.items() if any(agree(label, tag) for label in users))
    return shared <= 0.02 * bases.total()
