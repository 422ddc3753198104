"""Changes to a word's stem, which endings alone do not foretell: έτρεξε is a form of τρέχω.

They are learned here from edit rules, and `kernels.guessing` tries them on new forms.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from geiton.kernels.guessing import CONTEXT, LONGEST_ENDING
from geiton.lemmas.entries import EditRule, shared_length, without_acute

_FEWEST_FORMS = 2
"""A change that fewer forms have is one word's irregularity."""

Ruled = Iterable[tuple[int, int, EditRule]]
"""Some rows of a table, each with the number of its head and its rule."""


class StemChange(NamedTuple):
    """The letters of a form, and those that its lemma has in their place, without accents."""

    head: int
    old: str
    new: str


def inner_changes(rows: Ruled) -> dict[StemChange, Counter[str]]:
    """Find the changes before the stem, as in κατέκτησε, and count the letters that come before."""
    before: defaultdict[StemChange, list[str]] = defaultdict(list)
    for _, head, rule in rows:
        old, new = without_acute([rule.cut_start, rule.new_start])
        same = shared_length(old, new)
        if old != new and max(len(old), len(new)) - same <= LONGEST_ENDING:
            before[StemChange(head, old[same:], new[same:])].append(f" {old[:same]}")
    return {
        change: Counter(s[len(s) - n :] for s in starts for n in range(min(len(s), CONTEXT) + 1))
        for change, starts in sorted(before.items(), key=lambda pair: pair[0].head)
        if len(starts) >= _FEWEST_FORMS
    }


def final_changes(rows: Ruled) -> tuple[dict[StemChange, int], list[tuple[str, int]]]:
    """Find how a stem's last letter may change: from προσέξει and προσέχω, that ξ may become χω.

    Gives each change with a row that has it, and the endings that are cut, each with its head.
    """
    changes: dict[StemChange, int] = {}
    endings = set()
    for row, head, rule in rows:
        cut, new = without_acute([rule.cut_end, rule.new_end])
        endings.add((cut, head))
        if len(cut) > 1 and len(new) <= LONGEST_ENDING:
            changes.setdefault(StemChange(head, cut[0], new), row)
    return dict(sorted(changes.items(), key=lambda pair: pair[0].head)), sorted(endings)
