"""The lemma of a form that has not been labelled.

Neighbours propose candidates, and a log-linear model weighs their votes with what the corpus and
the word list know of each. If no candidate is credible, the form is its own lemma.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
from more_itertools import sliced

from geiton.kernels.lemmas import LONGEST_GUESSED, Floats
from geiton.labels import NOTHING, parse
from geiton.lemmas.candidates import Flags, LemmaCandidates, Proposer
from geiton.lemmas.entries import class_of
from geiton.lemmas.names import Names
from geiton.lemmas.table import Answer, LemmaQuery, LemmaTable
from geiton.text.lexicon import Lexicon
from geiton.unfamiliar import RULE_CONFIDENCE, symbol_kind

WEIGHTS = {
    "tag vote": 2.9,
    "no tag vote": -0.15,
    "unsure": 0.54,
    "unsure tag vote": -1.88,
    "unsure head": -2.2,
    "unsure known": 1.11,
    "unsure any vote": 1.22,
    "head vote": -0.99,
    "root of head vote": 0.69,
    "root of any vote": 1.4,
    "unchanged": 0.42,
    "unchanged name": 0.67,
    "stem": 3.33,
    "stem of the head": -1.27,
    "stem of another head": -2.5,
    "alternations": 0.33,
    "suffixes": 1.23,
    "known": 0.86,
    "known with the head": 3.22,
    "known length": -2.0,
    "inner": -2.42,
    "inner and attested": 2.06,
    "inner unlike its voters": -1.29,
    "lacks its voters' change": -2.86,
    "mean ending": 1.11,
    "offered": 0.3,
    "ending": 0.95,
    "accent": 0.21,
    "listed": 0.49,
    "listed name": 1.35,
    "unlisted": -2.34,
    "paradigm": 1.46,
    "paradigm size": -0.61,
    "none of these": 2.76,
}
"""Of a candidate's features. `python -m benchmarks.lemma_weights` fits them on dev data of three
languages together, and they serve every language."""
WRONG_WORD_COST = 0.3
"""How much worse another word is than the form left as it is, where the right lemma is worth 1."""

_DOUBTFUL = 0.7
"""A form whose lemma is less likely than this is searched for again, more widely."""
_SPARE_VOTE = 0.75
_WORDS_AT_ONCE = 1_000
_LETTER = re.compile(r"[^\W\d_]")
_HYPHEN = re.compile(r"(?<=[^\W\d_]{2})-(?=[^\W\d_]{2})")


class Guesser:
    """Gives any form a lemma, from a table of labelled forms and perhaps a word list."""

    def __init__(self, table: LemmaTable, lexicon: Lexicon | None) -> None:
        self.table, self.propose = table, Proposer(table, lexicon)
        self.names = Names(table, self.propose.coverage)
        self._inflect_each_part = _heads_that_inflect_each_part(table)

    def lemmatize(self, queries: Sequence[LemmaQuery], neighbors: int = 0) -> list[Answer]:
        """Answer one or more queries, each with up to so many of the forms that voted."""
        answers = self.table.look_up(queries, neighbors)
        compounds: dict[int, list[LemmaQuery]] = {}
        simple: list[int] = []
        for number, (form, tag, *context) in enumerate(queries):
            if self.names.is_new_acronym(form, tag):
                answers[number] = self.table.speller.normal(form), RULE_CONFIDENCE, ()
            elif answers[number]:
                continue
            elif not self._is_word(form):
                answers[number] = form, RULE_CONFIDENCE, ()
            elif "-" in form and len(parts := _HYPHEN.split(form)) > 1:
                # The tag's features are those of one part at most.
                compounds[number] = [
                    LemmaQuery(part, parse(tag).head or NOTHING, *context) for part in parts
                ]
            else:
                simple.append(number)
        for chunk in sliced(simple, _WORDS_AT_ONCE):
            for widely in (False, True):
                guesses = self._guess([queries[number] for number in chunk], neighbors, widely)
                doubtful = []
                for number, answer in zip(chunk, guesses, strict=True):
                    answers[number] = answer
                    if answer[1] < _DOUBTFUL and may_change_stem(answer[0], queries[number].tag):
                        doubtful.append(number)
                if not (chunk := doubtful):
                    break
        if compounds:
            found = iter(self.lemmatize(list(chain(*compounds.values())), neighbors))
            for number, own in compounds.items():
                answers[number] = self._joined(own, [next(found) for _ in own])
        return list(filter(None, answers))

    def _is_word(self, form: str) -> bool:
        # Respelling makes three letters of one at most, as of the ligature ffi.
        is_long = (
            3 * len(form) > LONGEST_GUESSED
            and len(self.table.speller.lower(form)) > LONGEST_GUESSED
        )
        return not is_long and bool(_LETTER.search(form)) and not symbol_kind(form)

    def _joined(self, parts: list[LemmaQuery], answers: list[Answer]) -> Answer:
        """Make a compound's lemma of its parts'. A double name, as of a road or a match, stays."""
        forms = [self.table.speller.normal(part.form) for part in parts]
        lemmas, confidences, voted = zip(*answers, strict=True)
        if all(lemma[:1].isupper() for lemma in lemmas) or lemmas[0].isupper():
            return "-".join(forms), min(confidences), ()
        if parts[0].tag in self._inflect_each_part:
            return "-".join(lemmas), round(float(np.prod(confidences)), 4), voted[-1]
        kept = (
            form if lemma[:1].isupper() else self.table.speller.lower(form)
            for form, lemma in zip(forms[:-1], lemmas, strict=False)
        )
        return "-".join([*kept, lemmas[-1]]), confidences[-1], voted[-1]

    def _guess(
        self, queries: Sequence[LemmaQuery], neighbors: int, widely: bool
    ) -> Iterator[Answer]:
        candidates = self.propose(queries, widely=widely, with_voters=bool(neighbors))
        casing, weights = self.names.casing(candidates), np.array(list(WEIGHTS.values()))
        word, firsts, voters = candidates.found["word"], candidates.firsts, candidates.voters
        # Not a matrix product, whose rounding would depend on the other words.
        scores = (self.features(candidates, casing.is_name) * weights).sum(axis=1)
        odds = np.exp(scores) * casing.is_allowed
        shares = odds / (np.bincount(word, odds) + np.exp(WEIGHTS["none of these"]))[word]
        gains = np.where(candidates.is_form, shares, shares - WRONG_WORD_COST * (1 - shares))
        best = np.lexsort((-gains, word))[firsts]
        counted = (voters["choice"] == best[:, None]) & (voters["vote"] > 0)
        evidence = self.table.evidence(voters, counted, neighbors)
        columns = best, best == firsts, candidates.found["lemma"][best], casing.style[best]
        lemmas = (
            self.table.spelling(lemma, form)
            if lemma >= 0
            else self.names.spelled(candidates.texts[number], style, form, is_form=is_form)
            for (form, *_), number, is_form, lemma, style in zip(
                queries, *(column.tolist() for column in columns), strict=True
            )
        )
        return zip(lemmas, shares[best].round(4).tolist(), evidence, strict=False)

    def features(self, candidates: LemmaCandidates, is_name: Flags) -> Floats:
        """Give (candidates, `WEIGHTS`)."""
        found, is_form, is_listed = candidates.found, candidates.is_form, candidates.is_listed
        is_known, has_head = found["known"] >= 0, found["lemma"] >= 0
        is_unsure = np.array([query.is_unsure for query in candidates.queries])[found["word"]]
        is_new = ~is_known & ~is_form
        ending, mean_ending, accent, paradigm, paradigm_size = self.propose.likeness(candidates).T
        # The more complete the list, the more it says that it has a form but not this lemma.
        is_ruled_out = is_new & ~is_listed & is_listed[candidates.firsts][found["word"]]
        coverage = self.propose.coverage
        # Voters whose rule gives no word leave most of their vote to the others.
        wasted = found["by_tag"] * is_ruled_out * (found["inner"] == 0)
        spare = np.bincount(found["word"], wasted)[found["word"]] * ~is_ruled_out
        by_tag = (found["by_tag"] / (1 - _SPARE_VOTE * coverage * spare)).clip(max=1)
        mismatch = found["mismatch"] / (found["by_head"] + 1e-9)
        may_change = np.bincount(found["word"], found["inner"])[found["word"]] > 0
        features = {
            "tag vote": by_tag,
            "no tag vote": (found["by_tag"] == 0) & (found["stem"] == 0),
            "unsure": is_unsure,
            "unsure tag vote": is_unsure * by_tag,
            "unsure head": is_unsure & has_head,
            "unsure known": is_unsure & is_known,
            "unsure any vote": is_unsure * np.sqrt(found["by_any"]),
            "head vote": found["by_head"],
            "root of head vote": np.sqrt(found["by_head"]),
            "root of any vote": np.sqrt(found["by_any"]),
            "unchanged": is_form,
            "unchanged name": is_form & is_name,
            "stem": found["stem"].clip(max=8) / 8,
            "stem of the head": found["same_head"],
            "stem of another head": found["other_head"],
            "alternations": np.log1p(found["alternations"]) / 3,
            "suffixes": found["suffixes"].clip(max=8) / 8,
            "known": is_known,
            "known with the head": has_head,
            "known length": has_head * (found["end"] - found["start"]).clip(max=7) / 7,
            "inner": found["inner"],
            "inner and attested": found["inner"] * (has_head + (is_new & is_listed) / 2),
            "inner unlike its voters": mismatch * found["inner"],
            "lacks its voters' change": mismatch * (1 - found["inner"]) * may_change,
            "offered": found["offered"],
            "ending": ending.clip(max=5) / 5,
            "mean ending": mean_ending.clip(max=4) / 4,
            "accent": np.log(accent + 0.05),
            "listed": is_new & is_listed,
            "listed name": is_new & is_name & candidates.with_capital,
            "unlisted": is_ruled_out * -np.log(1 - coverage) / 3,
            "paradigm": paradigm,
            "paradigm size": np.log1p(paradigm_size) / 4,
            "none of these": np.zeros(len(found)),
        }
        return np.stack([features[name] for name in WEIGHTS], axis=1)


def may_change_stem(word: str, tag: str) -> bool:
    """A name keeps its stem, and a noun's gender leaves few endings that no voter has proposed."""
    return not (word[:1].isupper() or class_of(tag).gender)


def _heads_that_inflect_each_part(table: LemmaTable) -> set[str | None]:
    """Find the heads whose compounds mostly do so, as κράτη-μέλη does."""
    votes: Counter[str | None] = Counter()
    for entry in table.entries:
        if "-" in entry.form and entry.lower_form != entry.lower_lemma:
            forms, lemmas = _HYPHEN.split(entry.lower_form), _HYPHEN.split(entry.lower_lemma)
            if len(forms) == len(lemmas) > 1:
                votes[parse(entry.tag).head] += 1 if forms[0] != lemmas[0] else -1
    return set(+votes)
