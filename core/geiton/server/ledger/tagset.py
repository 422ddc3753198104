"""The tags that a model's annotators may use, and renaming them."""

import difflib
import re
from collections.abc import Iterable
from typing import Literal

from geiton import labels
from geiton.errors import InvalidInputError, NotFoundError
from geiton.server.ledger.changes import UPLOAD, Rename
from geiton.server.ledger.importing import check_tag_count
from geiton.server.ledger.state import Ledger
from geiton.settings import Settings

UD_FEATURE = re.compile(r"[A-Z][A-Za-z0-9]*(\[[a-z0-9]+\])?=(_|[A-Z0-9][A-Za-z0-9,]*)")
Part = Literal["tag", "head", "feature"]


class AllowedTags:
    """The tags declared, those in use, and those that the live version knows.

    A UD model that was given neither tags nor a labelled training file starts with all of UD's.
    """

    def __init__(self, ledger: Ledger, settings: Settings, taught: Iterable[str] = ()) -> None:
        self.declared = ledger.declared_tags()
        self.tags = {*self.declared, *ledger.tag_counts, *taught}
        self.task = settings.task
        self.undefined = not (self.declared or taught) and not any(
            r.source == UPLOAD and r.teaches and not r.undone for r in ledger.records
        )
        self.all_of_ud = (
            self.undefined and self.task in ("morphology", "upos") and not settings.column
        )
        if self.all_of_ud:
            self.tags.update(labels.UPOS_TAGS)
        if self.task == "entities":
            kinds = {tag[2:] for tag in self.tags if tag.startswith(("B-", "I-"))}
            self.tags.update(["O"], (f"{edge}-{kind}" for kind in kinds for edge in "BI"))

    def check(self, tag: str, *, new: bool = False) -> str:
        """Give a tag's one spelling, or refuse it. `new` lets it join the tag set."""
        tag = labels.canonical(tag)
        if self.allows(tag):
            return tag
        if new:
            self.tags.add(tag)
            check_tag_count(self.tags)
            return tag
        alike = difflib.get_close_matches(tag, self.tags, n=3, cutoff=0.5)
        hint = f" The closest are {', '.join(map(repr, alike))}." if alike else ""
        raise InvalidInputError(
            f"{tag!r} is not in the tag set.{hint} To add it, send `new_tags: true` or declare it."
        )

    def allows(self, tag: str) -> bool:
        if tag in self.tags:
            return True
        label = labels.parse(tag)
        if self.all_of_ud and self.task == "morphology":
            return label.head in (None, *labels.UPOS_TAGS) and all(
                UD_FEATURE.fullmatch(f"{name}={value}") for name, value in label.features
            )
        return not label.whole and any(
            labels.is_whole(whole) and labels.agree(tag, whole) for whole in self.tags
        )


def plan_rename(ledger: Ledger, old: str, new: str, part: Part = "tag") -> Rename:
    """Rename a whole tag, a head such as `PROPN`, or a feature: `Case` or `Case=Dat`."""
    if part == "tag":
        old = labels.canonical(old)
    # An undo can bring back a tag that is now only in the history.
    past = (
        tag for e in ledger.entries.values() for _, given in e.history for tag in given.values()
    )
    tags = {*ledger.declared_tags(), *ledger.tag_counts, *filter(None, past)}
    renamed = {tag: _renamed(tag, old, new, part) for tag in sorted(tags)}
    names = {tag: labels.canonical(name) for tag, name in renamed.items() if name != tag}
    if not names:
        raise NotFoundError(
            f"No tag would change: none has the {part} {old!r}, or the new name is the same."
        )
    return Rename(names)


def _renamed(tag: str, old: str, new: str, part: Part) -> str:
    label = labels.parse(tag)
    if part == "tag":
        return new if tag == old else tag
    if part == "head":
        if tag[:2] in ("B-", "I-") and tag[2:] == old:
            return tag[:2] + new
        return str(label._replace(head=new)) if label.head == old else tag
    if ("=" in old) != ("=" in new):
        raise InvalidInputError(
            "Rename a feature as `Case` to `Kasus`, or `Case=Dat` to `Case=Gen`."
        )
    new_name, _, new_value = new.partition("=")
    features = tuple(
        (new_name, new_value or value) if old in (name, f"{name}={value}") else (name, value)
        for name, value in label.features
    )
    return str(label._replace(features=features))
