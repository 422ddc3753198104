"""A file's tags as a whole: which scheme they follow, and their one spelling in it."""

from collections.abc import Iterable, Sequence

from geiton import labels
from geiton.corpus import Sentence
from geiton.errors import FormatError, InvalidInputError
from geiton.formats.drafts import Draft
from geiton.formats.places import UPOS
from geiton.formats.source import quoted
from geiton.labels import UPOS_TAGS, compose, entities, parse
from geiton.settings import Settings, Task


def settle(drafts: Sequence[Draft], settings: Settings, name: str) -> None:
    """Check the tags of a file that does not say what they are, and respell them."""
    check_tags(drafts, name)
    tags = tag_set(drafts)
    if settings.task == "entities" or _are_evidently_entities(drafts, tags, settings):
        convert_entities(drafts, name)
    elif settings.task != "xpos" and are_upos(tags):
        _respell(drafts, {tag: _as_upos(tag, settings.task != "upos") for tag in tags})


def tag_set(drafts: Iterable[Draft]) -> set[str]:
    return {tag for draft in drafts for tag in draft.tags if tag is not None}


def are_upos(tags: set[str]) -> bool:
    heads = {head.upper() for tag in tags if (head := parse(tag[:1000]).head)}
    return bool(heads) and heads.issubset(UPOS_TAGS)


def are_entities(tags: set[str]) -> bool:
    """Tell whether tags are of an entity scheme, however it is spelled."""
    if entities.is_entity_scheme(tags):
        return any(tag[0] in "OoBbIi" for tag in tags)
    spelled = set((entities.respelling(tags) or {}).values())
    places = {tag[0].upper() for tag in spelled}
    if f"B-{entities.UNNAMED}" in spelled:  # Single letters can be many things: B, M, E, S.
        return places <= set("BIO") or "O" in places
    return "O" in places or (places == set("BI") and any(tag[1:2] == "_" for tag in tags))


def are_mostly_entities(tags: set[str]) -> bool:
    """Tell entity tags with a few stray values, which are faults, from tags of another kind."""
    right = {tag for tag in tags if entities.is_iob([tag])}
    return entities.OUTSIDE in right and len(right) > 1 and len(right) >= 2 * len(tags - right)


def check_tags(drafts: Sequence[Draft], name: str) -> None:
    """Give every tag its one spelling, or refuse the file at the first bad one."""
    spelled: dict[str | None, str | None] = {None: None}
    for draft in drafts:
        for line, tag in zip(draft.lines, draft.tags, strict=True):
            if tag is not None and tag not in spelled:
                try:
                    spelled[tag] = labels.canonical(tag)
                except InvalidInputError as error:
                    raise FormatError(name, line, str(error)) from error
        draft.tags = [spelled[tag] for tag in draft.tags]


def convert_entities(drafts: Sequence[Draft], name: str) -> None:
    """Rewrite entity tags of any common scheme as IOB2."""
    if spelling := entities.respelling(tag_set(drafts)):
        _respell(drafts, spelling)
    tags = tag_set(drafts)
    strangers = {tag for tag in tags if not entities.is_entity_scheme([tag])}
    are_bare_labels = strangers and strangers == tags - {entities.OUTSIDE} != tags
    for draft in drafts:
        for line, tag in zip(draft.lines, draft.tags, strict=True):
            if tag is not None and tag in strangers and not are_bare_labels:
                cause = (
                    f"{quoted(tag)} is not an entity tag like O, B-LOC or I-LOC. Correct it, or "
                    "choose another task or column."
                )
                raise FormatError(name, line, cause)
        draft.tags = entities.to_iob2(draft.tags)


def evident_task(settings: Settings, sentences: Sequence[Sentence]) -> Task:
    """Name the task of a file whose tags would not be valid in CoNLL-U's UPOS column."""
    tags = {tag for sentence in sentences for tag in sentence.tags if tag is not None}
    return task_of(settings, tags, from_conllu=any(map(stands_in_conllu, sentences)))


def task_of(settings: Settings, tags: set[str], *, from_conllu: bool) -> Task:
    if settings.task != "morphology" or not tags or from_conllu:
        return settings.task
    heads = {parse(tag).head or "X" for tag in tags}
    if 2 * len(heads.intersection(UPOS_TAGS)) > len(heads):
        return settings.task
    return "entities" if entities.is_iob(tags) else "xpos"


def stands_in_conllu(sentence: Sentence) -> bool:
    """Tell whether a sentence's first tag is what its CoNLL-U rows have as a part of speech."""
    tag = next(filter(None, sentence.tags), None)
    if tag is None:
        return False
    head = parse(tag).head or labels.NOTHING
    return any(row.split("\t")[UPOS] == head for row in sentence.rows)


def _are_evidently_entities(drafts: Sequence[Draft], tags: set[str], settings: Settings) -> bool:
    if settings.task == "xpos":
        return entities.is_entity_scheme(tags) and are_entities(tags)
    if are_entities(tags) or are_mostly_entities(tags):
        return True
    # Bare labels, as Stanford's tools write them: PERSON PERSON O O.
    outside = sum(draft.tags.count(entities.OUTSIDE) for draft in drafts)
    inside = tags - {entities.OUTSIDE}
    words = sum(len(draft.tags) for draft in drafts)
    return 3 * outside > words and not any(are_upos({tag}) for tag in inside)


def _as_upos(tag: str, keep_features: bool) -> str | None:
    label = parse(tag)
    head = label.head and label.head.upper()
    return compose(head, dict(label.features), open=label.open) if keep_features else head


def _respell(drafts: Sequence[Draft], spelled: dict[str, str] | dict[str, str | None]) -> None:
    for draft in drafts:
        draft.tags = [tag and spelled[tag] for tag in draft.tags]
