"""Changes to a word's stem, which endings alone do not foretell: έτρεξε is a form of τρέχω."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from geiton.labels import parse
from geiton.lemmas.entries import LemmaEntry, shared_length, without_acute

MOST_CHANGES = 3
"""The changes that are tried on one form."""
_FEWEST_FORMS = 2
"""A change that fewer forms have is one word's irregularity."""
_LATEST_START = 10
_SHORTEST_REST = 3
_LONGEST_CHANGE = 8
_CONTEXT = 4
_LONGEST_ENDING = 8
_WORD_START = " "

_Change = tuple[str, str]
"""The letters of a form, and those that its lemma has in their place."""


class InnerChanges:
    """Learns changes before the stem, such as the augment in κατέκτησε, from edit rules.

    A labelled form votes for its change at each place where the new form has the same letters.
    Each letter that the two also share before that place doubles the vote.
    """

    def __init__(self, entries: Iterable[LemmaEntry]) -> None:
        before: defaultdict[tuple[str | None, _Change], list[str]] = defaultdict(list)
        for entry in entries:
            old, new = without_acute([entry.rule.cut_start, entry.rule.new_start])
            same = shared_length(old, new)
            if old != new and max(len(old), len(new)) - same <= _LONGEST_CHANGE:
                change = old[same:], new[same:]
                before[parse(entry.tag).head, change].append(_WORD_START + old[:same])
        self._votes: dict[str | None, dict[_Change, Counter[str]]] = {}
        for (head, change), starts in before.items():
            if len(starts) >= _FEWEST_FORMS:
                contexts = (
                    s[len(s) - n :] for s in starts for n in range(min(len(s), _CONTEXT) + 1)
                )
                self._votes.setdefault(head, {})[change] = Counter(contexts)

    def undone(self, form: str, head: str | None) -> list[str]:
        """Give a lower-case form with each of the likeliest changes made: κατακτησε."""
        if not (changes := self._votes.get(head)):
            return []
        plain, votes = _WORD_START + without_acute([form])[0], Counter[str]()
        for (old, new), contexts in changes.items():
            end = min(_LATEST_START + len(old), len(plain) - _SHORTEST_REST)
            at = 0
            while (at := plain.find(old, at + 1, end)) > 0:
                # An accent on these letters is some evidence, even after a prefix that is new.
                is_accented = not form.startswith(old, at - 1)
                for size in range(0 if is_accented else 1 if old else 2, min(at, _CONTEXT) + 1):
                    if not (voters := contexts.get(plain[at - size : at])):
                        break
                    votes[form[: at - 1] + new + form[at - 1 + len(old) :]] += voters << size
        return [word for word, _ in votes.most_common(MOST_CHANGES)]


class FinalChanges:
    """Learns how a stem's last letter may change, whatever ending follows it.

    From προσέξει and προσέχω it learns that ξ may become χω, and so offers τρεχω for τρεξε. Most of
    what it offers is no word, so each offer must be checked.
    """

    def __init__(self, entries: Sequence[LemmaEntry], rows: Iterable[int]) -> None:
        """`rows` are the entries to learn from: one for each head and rule is enough."""
        self._endings: defaultdict[str | None, set[str]] = defaultdict(set)
        self._changes: defaultdict[tuple[str | None, str], dict[str, int]] = defaultdict(dict)
        for row in rows:
            rule, head = entries[row].rule, parse(entries[row].tag).head
            cut, new = without_acute([rule.cut_end, rule.new_end])
            self._endings[head].add(cut)
            if len(cut) > 1 and len(new) <= _LONGEST_ENDING:
                self._changes[head, cut[0]].setdefault(new, row)

    def offers(self, plain: str, head: str | None) -> Iterator[tuple[str, int]]:
        """Give lemmas for a form, all without acute accents, each with the row that offers it."""
        endings = self._endings.get(head, ())
        for at in range(max(2, len(plain) - _LONGEST_ENDING), len(plain) - 1):
            if plain[at:] in endings or plain[at + 1 :] in endings:
                for new, row in self._changes.get((head, plain[at]), {}).items():
                    yield plain[:at] + new, row
