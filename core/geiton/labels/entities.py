"""Named entities as IOB2 tags: `B-LOC` begins one, `I-LOC` goes on, `O` is outside any."""

import re
from collections.abc import Iterable, Sequence

OUTSIDE = "O"
_IOB2 = re.compile(r"O|[BI]-.+")
_ANY_SCHEME = re.compile(r"O|[BIESLU]-.+", re.IGNORECASE)


def is_iob(tags: Iterable[str | None]) -> bool:
    """Tell whether a tag set is IOB2. Unlabelled words are passed over; no tags at all is not."""
    return _all_match(_IOB2, tags)


def is_entity_scheme(tags: Iterable[str | None]) -> bool:
    """Tell whether a tag set is IOB1, IOB2, BIOES or BILOU, in any letter case."""
    return _all_match(_ANY_SCHEME, tags)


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
    """Convert one sentence from IOB1, BIOES, BILOU or bare labels such as `LOC`."""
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
        continues = prefix in "IEL" and open_label in (label, None)
        converted.append(f"{'I' if continues else 'B'}-{label}")
        open_label = label if prefix in "BI" else ""
    return converted
