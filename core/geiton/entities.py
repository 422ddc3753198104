"""Named entities as IOB2 tags: `B-LOC` begins one, `I-LOC` goes on, `O` is outside any."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

OUTSIDE = "O"
UNNAMED = "ENT"
"""The type of entities whose tags, a bare `B` and `I`, name none."""
MANY_ENTITY_WORDS = 10_000
"""From so many on, an encoder also learns where entities end, and the neighbours vote on that."""
_IOB2 = re.compile(r"O|[BI]-.+")
_ANY_SCHEME = re.compile(r"O|[BIESLUMW]-.+", re.IGNORECASE)
_OTHER_SPELLINGS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(?P<place>[BIESLUMW])[-_:.](?P<type>.+)",
        r"(?P<type>.+)[-_:.](?P<place>[BIESLUMW])",
        r"(?P<place>[BIESLUMW])(?P<type>)",
    )
]
_OUTSIDE_SPELLINGS = frozenset(["O", "o", "0", "Ο"])  # The last is a Greek omicron.


def is_iob(tags: Iterable[str | None]) -> bool:
    """Tell whether a tag set is IOB2. Unlabelled words are passed over; no tags at all is not."""
    return _all_match(_IOB2, tags)


def is_entity_scheme(tags: Iterable[str | None]) -> bool:
    """Tell whether a tag set is IOB1, IOB2, BIOES, BILOU or BMEWO, in any letter case."""
    return _all_match(_ANY_SCHEME, tags)


def respelling(tags: set[str]) -> dict[str, str] | None:
    """Map tags such as `B_LOC`, `LOC-B` or a bare `B` to `B-LOC`; None unless all are of a kind."""
    inside = tags - _OUTSIDE_SPELLINGS
    for spelling in _OTHER_SPELLINGS:
        found = [match for tag in inside if (match := spelling.fullmatch(tag))]
        if found and len(found) == len(inside):
            names = {tag[0]: f"{tag['place']}-{tag['type'] or UNNAMED}" for tag in found}
            return dict.fromkeys(tags - inside, OUTSIDE) | names
    return None


def _all_match(pattern: re.Pattern[str], tags: Iterable[str | None]) -> bool:
    distinct = {tag for tag in tags if tag is not None}
    return bool(distinct) and all(map(pattern.fullmatch, distinct))


def spans(tags: Sequence[str | None]) -> list[tuple[int, int, str]]:
    """Give each entity's first word, the word after its last, and its label.

    An `I-` tag that continues nothing begins an entity, as in the CoNLL scorer.
    """
    found: list[tuple[int, int, str]] = []
    for index, tag in enumerate(tags):
        if tag is None or tag[:2] not in ("B-", "I-"):
            continue
        if tag[0] == "I" and found and found[-1][1:] == (index, tag[2:]):
            found[-1] = (found[-1][0], index + 1, tag[2:])
        else:
            found.append((index, index + 1, tag[2:]))
    return found


def to_iob2(tags: Sequence[str | None]) -> list[str | None]:
    """Convert one sentence from IOB1, BIOES, BILOU, BMEWO or bare labels such as `LOC`."""
    converted: list[str | None] = []
    open_label: str | None = ""  # None after an unlabelled word, which may have begun anything.
    for tag in tags:
        if tag is None or tag.upper() == OUTSIDE:
            converted.append(tag and OUTSIDE)
            open_label = tag and ""
            continue
        if not _ANY_SCHEME.fullmatch(tag):
            tag = f"I-{tag}"
        prefix, label = (tag.upper() if tag[0].islower() else tag).split("-", 1)
        continues = prefix in "IELM" and open_label in (label, None)
        converted.append(f"{'I' if continues else 'B'}-{label}")
        open_label = label if prefix in "BIM" else ""
    return converted


def continuations(tags: Sequence[str | None]) -> list[float]:
    """Give each labelled word 1 if its entity goes on, 0 if not, and 0.5 if that is not known."""
    return [
        0 if tag == OUTSIDE else 0.5 if after is None else after[:2] == "I-"
        for tag, after in pairwise([*tags, OUTSIDE])
        if tag is not None
    ]


def stray_continuations(tags: Sequence[str | None]) -> list[int]:
    """Find each `I-` that continues nothing. An unlabelled word may have begun anything."""
    return [
        word
        for word, (before, tag) in enumerate(zip((OUTSIDE, *tags), tags, strict=False))
        if tag and tag[:2] == "I-" and before and before[1:] != tag[1:]
    ]
