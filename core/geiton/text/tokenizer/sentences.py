"""Finding where sentences end in a row of words.

Rules judge each gap after a mark. Logistic regression, with the rules as its prior, then weighs the
words around the gap (Gillick, 2009). It also judges gaps without a mark, of the kinds at which the
corpus's sentences do end, as after a heading or a dateline.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from msgspec import Struct, structs

from geiton.corpus import Sentence, Span
from geiton.text.tokenizer.evidence import outvotes, telling_kinds
from geiton.text.tokenizer.gaps import Gap, GapFinder, closing, mark_kind, shape
from geiton.text.tokenizer.languages import Language
from geiton.text.tokenizer.linear import Decision, LinearModel
from geiton.text.tokenizer.punctuation import SHORT_WORD

_SIGHTINGS_FOR_A_RULE = 3
_FEWEST_ERRORS_FOR_A_MODEL = 10
_MAX_TRAINING_SENTENCES = 20_000
_RULE_LOGIT = 2.0
_L2_PENALTY = 1.5
_UNMARKED = "after "
_UNMARKED_MARGIN = 0.5
"""A wrong cut in running text costs the tagger more than a heading that is left joined."""


class SentenceRules(Struct, frozen=True, omit_defaults=True):
    """Where the corpus departs from the rules. Stored models hold these fields."""

    ends: dict[str, bool] = {}
    little_words: frozenset[str] = frozenset()
    """Words usually in lower case, whose capital therefore marks the start of a sentence."""
    common_words: frozenset[str] = frozenset()
    """The longer words of that kind."""
    doubtful: frozenset[str] = frozenset()
    """The kinds of gap that `model` judges: those at which the rules err in the corpus."""
    model: LinearModel | None = None


class _Candidate(NamedTuple):
    """A gap among words. The sentence would run from `first` to `end`."""

    gap: Gap
    forms: Sequence[str]
    first: int
    last: int
    """The word that the gap is named for, which closing brackets may follow."""
    end: int


class SentenceSplitter:
    def __init__(self, language: Language, rules: SentenceRules) -> None:
        self._language = language
        self.rules = rules
        self._finder = GapFinder(language, rules.little_words)
        self._opening = lru_cache(maxsize=1 << 14)(self._fine_opening)
        self._may_matter = lru_cache(maxsize=1 << 14)(self._matters)
        self._openings = {kind.split()[-1] for kind in rules.doubtful if kind.startswith(_UNMARKED)}

    def ends(self, forms: Sequence[str], spans: Sequence[Span]) -> Iterator[int]:
        """Give the index after each sentence's last word, for all but the last sentence."""
        matters = self._may_matter
        places = [
            index
            for index, form in enumerate(forms)
            if not (form.islower() and form.isalpha()) and matters(form)
        ]
        return self._scan(forms, spans, places, self._is_end)

    def _matters(self, form: str) -> bool:
        return bool(mark_kind(form)) or self._opening(form) in self._openings

    def _scan(
        self,
        forms: Sequence[str],
        spans: Sequence[Span],
        places: Iterable[int],
        is_end: Callable[[_Candidate], bool],
    ) -> Iterator[int]:
        """Put to `is_end` the gap before each of `places`, and the gap after each mark there."""
        first = judged = 0
        for index in places:
            form = forms[index]
            is_open = index > judged and spans[index - 1][1] < spans[index][0]
            if is_open and (following := self._opening(form)):
                gap = Gap(_UNMARKED + closing(forms[index - 1]), False, following)
                if is_end(_Candidate(gap, forms, first, index - 1, index)):
                    first = index
                    yield index
            if index < first or not mark_kind(form):
                continue
            if found := self._finder.after_mark(forms, spans, first, index):
                judged, gap = found
                if is_end(_Candidate(gap, forms, first, index, judged)):
                    first = judged
                    yield judged

    def _fine_opening(self, form: str) -> str:
        """Class a word by how it would open a sentence. Lower case and most marks would not."""
        opening = self._finder.opening(form)
        if form.isupper() and len(form) > 1:
            return "capital"
        if opening == "capital" and self._language.fold(form) in self.rules.common_words:
            return "common"
        if opening == "digit":
            return shape(form)
        return "" if opening in ("lower", "continuer") else opening

    def _by_rule(self, gap: Gap) -> bool:
        return self.rules.ends.get(gap.key, gap.ends_by_rule())

    def _prior(self, gap: Gap) -> float:
        return _RULE_LOGIT if self._by_rule(gap) else -_RULE_LOGIT

    def _is_end(self, candidate: _Candidate) -> bool:
        model = self.rules.model
        if model is None or candidate.gap.key not in self.rules.doubtful:
            return self._by_rule(candidate.gap)
        logit = self._prior(candidate.gap) + model.logit(self._features(candidate))
        return logit > _UNMARKED_MARGIN * candidate.gap.kind.startswith(_UNMARKED)

    def _features(self, candidate: _Candidate) -> list[str]:
        gap, forms, first, last, end = candidate
        fold, kind, following = self._language.fold, gap.kind, forms[end]
        # Before a mark that stands alone, it is the word before that tells.
        word = forms[last] if forms[last][0].isalnum() else forms[max(last - 1, first)]
        later = forms[end + 1] if end + 1 < len(forms) else "."
        size = min(end - first, 32).bit_length()
        features = [
            f"{kind} opens {self._opening(following)}",
            f"{kind} size {size}",
            f"{kind} word {fold(word)}",
            f"{kind} word is {_case(word)} {min(len(word), 5)}",
            f"{kind} cases {_case(word)} {_case(following)} {_case(later)}",
            f"{kind} next {following}",
            f"{kind} first {shape(forms[first])} {size}",
        ]
        return [gap.key, *features]

    @classmethod
    def learn(
        cls, language: Language, sentences: Sequence[Sentence], base: SentenceRules
    ) -> "SentenceSplitter":
        """Learn from sentences with real text, taking each to be followed by the next."""
        counts = Counter(form for sentence in sentences for form in sentence.forms[1:])
        lower = [f for f, n in counts.items() if f.islower() and n > 2 * counts[f.title()] + 1]
        little = frozenset(language.fold(form) for form in lower if len(form) <= SHORT_WORD)
        common = frozenset(language.fold(form) for form in lower if len(form) > SHORT_WORD)
        splitter = cls(language, SentenceRules({**base.ends}, little | base.little_words, common))
        examples = splitter._examples(sentences[:_MAX_TRAINING_SENTENCES])
        votes: defaultdict[Gap, Counter[bool]] = defaultdict(Counter)
        for candidate, answer in examples:
            if not candidate.gap.kind.startswith(_UNMARKED):
                votes[candidate.gap][answer] += 1
        for gap, counted in votes.items():
            if (
                ends := outvotes(counted, splitter._by_rule(gap), _SIGHTINGS_FOR_A_RULE)
            ) is not None:
                splitter.rules.ends[gap.key] = ends
        errors = Counter((c.gap.key, splitter._by_rule(c.gap) != answer) for c, answer in examples)
        kinds = telling_kinds(errors)
        judged = [(c, answer) for c, answer in examples if c.gap.key in kinds]
        if sum(errors[kind, True] for kind in kinds) < _FEWEST_ERRORS_FOR_A_MODEL:
            # The base's model serves, except at the kinds of gap that this corpus has settled.
            settled = {gap.key for gap, n in votes.items() if n.total() >= _SIGHTINGS_FOR_A_RULE}
            rules = splitter.rules
            doubtful = base.doubtful - settled
            return cls(
                language,
                SentenceRules(
                    rules.ends, rules.little_words, base.common_words, doubtful, base.model
                ),
            )
        from geiton.text.tokenizer.training import fit

        decisions = (
            Decision(splitter._features(candidate), answer, splitter._prior(candidate.gap))
            for candidate, answer in judged
        )
        model = fit(decisions, _L2_PENALTY)
        return cls(language, structs.replace(splitter.rules, doubtful=kinds, model=model))

    def _examples(self, sentences: Sequence[Sentence]) -> list[tuple[_Candidate, bool]]:
        """Give each gap of the corpus, and whether a sentence ends there."""
        examples: list[tuple[_Candidate, bool]] = []

        def note(candidate: _Candidate) -> bool:
            size = len(sentence.forms)
            # Where a paragraph ends, a real text has a line break to show it.
            is_shown = candidate.end == size and candidate.gap.kind.startswith(_UNMARKED) and opens
            if candidate.end <= size and not is_shown:
                examples.append((candidate, candidate.end == size))
            return False

        for sentence, following in pairwise(sentences):
            opens = any(line.startswith(("# newpar", "# newdoc")) for line in following.comments)
            after = len(sentence.text) + sentence.space_after
            forms = (*sentence.forms, *following.forms[:2])
            spans = [*sentence.spans, (after, after + 1), (after + 2, after + 3)]
            places = (
                index for index, form in enumerate(forms) if not (form.isalpha() and form.islower())
            )
            list(self._scan(forms, spans, places, note))
        return examples


def _case(form: str) -> str:
    if not form[0].isalpha():
        return "0" if form[0].isdigit() else form[0]
    return "a" if not form[0].isupper() else "AA" if form.isupper() and len(form) > 1 else "A"
