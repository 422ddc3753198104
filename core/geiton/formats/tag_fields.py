"""Choosing which of a record's lists holds the tags, by the lists' names and their values."""

from collections.abc import Mapping
from typing import Any

from geiton.errors import InvalidInputError
from geiton.formats import headings
from geiton.formats.schemes import are_entities, are_upos
from geiton.formats.source import quoted
from geiton.labels import NOTHING
from geiton.settings import Settings


def choose_tags(values: Mapping[str, list[Any]], settings: Settings) -> str | None:
    """Give the field's name, or None if the records have no labels. `values` has each field's."""
    tags = {
        name: set(items) - {None, "", NOTHING}
        for name, items in values.items()
        if all(isinstance(item, str | None) for item in items)
    }
    named = _by_name(values, settings)
    readable = [name for name in named if name in tags]
    iob = [name for name in tags if are_entities(tags[name]) and "chunk" not in name.lower()]
    iob = [name for name in iob if name not in ("form", "text", "word", "token", "lemma")]
    if settings.column is None and "form" not in values:
        if settings.task == "entities":
            readable += iob[:1] if len(iob) == 1 else []
        elif settings.task == "morphology":  # As in a column file: UPOS, entities, any other.
            upos = [name for name in readable if are_upos(tags[name])]
            readable = upos + sorted(iob, key=lambda name: name not in named)[:1] + readable
    if readable:
        return readable[0]
    if numbered := [name for name in named if all(type(item) is int for item in values[name])]:
        raise InvalidInputError(
            f"{quoted(numbered[0])} holds numbers in place of labels, and the file does not say "
            "what they stand for. Write the labels' names, such as B-PER. A Hugging Face data set "
            f"has them in dataset.features[{quoted(numbered[0])}].feature.names."
        )
    hints = ("tag", "label", "entit", "span")
    unread = [name for name in values if values[name] and any(h in name.lower() for h in hints)]
    if unread or settings.column is not None:
        choices = ", ".join(map(quoted, (unread or list(values))[:20]))
        raise InvalidInputError(
            f"It is not clear which field has a tag for each token, for the task {settings.task!r}."
            f" Choose among {choices} with the setting 'column'. Spans need the record's text."
        )
    return None


def _by_name(values: Mapping[str, list[Any]], settings: Settings) -> list[str]:
    if settings.column is not None and not settings.column.isdecimal():
        wanted = [headings.heading(settings.column), "tag"]
    elif "form" in values and "tag" in values:
        wanted = ["tag"]  # A reply or an export of ours, whose tag is whole.
    elif "pos" in values and "tag" in values:  # As spaCy names the coarse and the fine tag.
        wanted = ["tag" if settings.task == "xpos" else "pos"]
    else:
        wanted = list(headings.BY_TASK[settings.task])
        wanted += headings.ENTITY + headings.XPOS if settings.task == "morphology" else ()
    return [name for one in wanted for name in values if headings.heading(name[:100]) == one]
