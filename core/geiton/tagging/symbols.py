"""Tags for new symbols, emoji and addresses, whose spelling an engine can make nothing of."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import compress, count
from operator import not_

from geiton.labels import is_whole
from geiton.labels.entities import OUTSIDE, is_iob
from geiton.tagging.memory import Memory

SYMBOL = "SYM"

_ADDRESS = re.compile(r"(?i)(https?://|ftp://|www\.)\S+|[\w.+-]{1,64}@[\w-]+(\.[\w-]+)+")
_EMOTICON = re.compile(r"[:;=]['-]?(\)+|\(+|[DPp])|<3")
_FIRST_PICTURE = "\u2600"
_CONFIDENCE = 0.9


def kind_of(form: str) -> str | None:
    """Name the kind of a form that is no word, number or punctuation."""
    if form.isalnum() or not form:
        return None
    if _ADDRESS.fullmatch(form):
        return "address"
    if _EMOTICON.fullmatch(form):
        return "emoji"
    first = unicodedata.category(form[0])
    # Emoji are joined and varied by marks and format characters.
    if first not in ("Sc", "Sm", "So") or any(unicodedata.category(c)[0] in "LNP" for c in form):
        return None
    return "currency" if first == "Sc" else "emoji" if form[0] >= _FIRST_PICTURE else "symbol"


def default_tag(labels: Sequence[str]) -> str | None:
    """Give the tag of a kind that has no example, in the schemes that have such a tag."""
    if OUTSIDE in labels and is_iob(labels):
        return OUTSIDE
    return SYMBOL if "PUNCT" in labels else None


class SymbolRule:
    """A new form of such a kind gets the tag that most forms of its kind have in the corpus."""

    def __init__(self, memory: Memory, default: str | None) -> None:
        self._memory, self._default = memory, default

    def tags(self, forms: Sequence[str]) -> Iterator[tuple[int, str, float]]:
        """Give the place, tag and confidence of each of these unknown forms that it decides."""
        for place in compress(count(), map(not_, map(str.isalnum, forms))):
            if not (kind := kind_of(forms[place])):
                continue
            if not (habit := self._habits.get(kind)):
                if self._default:
                    yield place, self._default, _CONFIDENCE
            elif self._default != OUTSIDE:  # Whether it is in an entity depends on its context.
                [(tag, times)] = habit.most_common(1)
                yield place, tag, _CONFIDENCE * times / habit.total()

    @cached_property
    def _habits(self) -> dict[str, Counter[str]]:
        """Count each kind's distinct forms by tag. A base's serve for kinds that the user lacks."""
        kinds = {form: kind for form in self._memory.forms() if (kind := kind_of(form))}
        own: dict[str, Counter[str]] = {}
        borrowed: dict[str, Counter[str]] = {}
        labelled = (
            (form, tag, record.source is None)
            for record in self._memory.records()
            if not kinds.keys().isdisjoint(record.forms)
            for form, tag in zip(record.forms, record.tags, strict=True)
            if form in kinds and tag and is_whole(tag)
        )
        for form, tag, is_own in dict.fromkeys(labelled):
            (own if is_own else borrowed).setdefault(kinds[form], Counter())[tag] += 1
        return borrowed | own
