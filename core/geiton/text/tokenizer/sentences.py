"""Finding where sentences end.

Line breaks first cut a text into blocks: paragraphs and headings end sentences, and wrapping does
not. Within a block, rules judge each gap after a mark. Logistic regression, with the rules as its
prior, then weighs the words around the gap (Gillick, 2009). It also judges gaps without a mark, of
the kinds at which the corpus's sentences do end, as after a heading or a dateline.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from msgspec import Struct, structs

from geiton.document import Sentence, Span
from geiton.text.spelling import GREEK
from geiton.text.tokenizer.languages import Language
from geiton.text.tokenizer.learning import Decision, LinearModel, clear_winner, fit, frequent_kinds
from geiton.text.tokenizer.punctuation import SHORT_WORD

_BREAK = re.compile(r"\r\n|[\n\r\v\f\x85\u2028\u2029]")
_LIST_ITEM = re.compile(r"[•▪◦‣*–—-]\s|\d{1,2}[.)]\s")
_WRAPPED_WIDTHS = range(60, 133)
_LONGEST_LINKING_WORD = 4
LINE_CONTEXT = 4 * _WRAPPED_WIDTHS.stop
"""So many characters before a place are enough to tell what the line breaks after it mean."""

_KINDS = (
    dict.fromkeys(".।॥۔։።။", "stop")
    | dict.fromkeys("?!؟‼⁇⁈⁉\u037e", "question")
    | dict.fromkeys("。？！｡", "wide")
    | dict.fromkeys("·\u0387", "teleia")
    | {"…": "ellipsis", ":": "colon", ";": "semicolon", ")": "bracket", "]": "bracket"}
)
_TERMINAL = frozenset(["stop", "question", "wide", "ellipsis"])
_CLOSERS = frozenset(")]}»”’\"'」』）›“")
_CONTINUERS = frozenset(",;:.!?)]}·\u0387\u037e")
_DASHES = frozenset("-–—―")
_DIGIT = re.compile(r"\d")
_EMOJI = re.compile("[\u2600-\u27bf\U0001f1e6-\U0001faff]|[:;]-?[()DP]$")

_MIN_COUNT_FOR_A_RULE = 3
_MIN_ERRORS_FOR_A_MODEL = 10
_MAX_TRAINING_SENTENCES = 20_000
_RULE_LOGIT = 2.0
_L2_PENALTY = 1.5
_UNMARKED = "after "
_UNMARKED_MARGIN = 0.5
"""A wrong cut in running text costs the tagger more than a heading that is left joined."""


class TextBlock(NamedTuple):
    """A stretch of text that no sentence runs out of."""

    start: int
    end: int
    opens_paragraph: bool


def blocks(text: str, *, each_line: bool) -> Iterator[TextBlock]:
    """Cut a text at the line breaks that end a sentence or, with `each_line`, at all of them."""
    lines = list(_lines(text))
    overlong = sum(end - start >= _WRAPPED_WIDTHS.stop for start, end, _ in lines)
    may_wrap = 10 * overlong < len(lines)
    start = end = 0
    previous, opens_paragraph, after_blank = "", True, False
    for line_start, line_end, is_paragraph_end in lines:
        line = text[line_start:line_end].strip()
        if line:
            if previous and (each_line or after_blank or _stands_apart(previous, line, may_wrap)):
                yield TextBlock(start, end, opens_paragraph)
                start, opens_paragraph = line_start, after_blank
            previous, end = line, line_end
        after_blank = not line or is_paragraph_end
    if previous:
        yield TextBlock(start, end, opens_paragraph)


def _lines(text: str) -> Iterator[tuple[int, int, bool]]:
    start = 0
    for found in _BREAK.finditer(text):
        yield start, found.start(), found[0] in "\f\u2029"
        start = found.end()
    yield start, len(text), True


def _stands_apart(line: str, following: str, may_wrap: bool) -> bool:
    """Tell a heading, list item or one-line paragraph from a line that was wrapped."""
    next_word = following.split(maxsplit=1)[0]
    is_full = len(line) + len(next_word) >= _WRAPPED_WIDTHS.start
    if may_wrap and is_full and len(line) < _WRAPPED_WIDTHS.stop:
        return False
    if _LIST_ITEM.match(following):
        return True
    last_word = line.rsplit(maxsplit=1)[-1]
    is_linking = last_word.islower() and len(last_word) <= _LONGEST_LINKING_WORD
    return next_word[0].isupper() and len(last_word) > 1 and not is_linking and line[-1] != ","


class Gap(NamedTuple):
    """A place where a sentence might end."""

    kind: str
    closed: bool
    """Whether quotation marks or brackets close after the mark."""
    following: str

    @property
    def key(self) -> str:
        if self.closed:
            return f"{self.kind} closed {self.following}"
        return f"{self.kind} {self.following}"

    def ends_by_rule(self) -> bool:
        kind, closed, following = self
        if following == "continuer":
            return False
        if kind == "wide":
            return True
        if kind in ("stop", "question"):
            return not closed or following not in ("lower", "dash", "bracket")
        if kind in ("ellipsis", "etcetera"):
            return following in ("opener", "capital")
        return kind in ("abbreviation", "emoji", "aside") and following == "opener"


class GapFinder:
    """Classes the gap after a mark, by the kind of mark and the word that follows."""

    def __init__(self, language: Language, function_words: frozenset[str]) -> None:
        self._language = language
        self._function_words = function_words | language.function_words
        self.opening = lru_cache(maxsize=1 << 14)(self._opening)

    def after_mark(
        self, forms: Sequence[str], spans: Sequence[Span], first: int, index: int
    ) -> tuple[int, Gap] | None:
        """Describe the gap after the word at `index`, in the sentence that starts at `first`."""
        kind = self._kind_here(forms, first, index)
        if not kind:
            return None
        end, closed = index + 1, False
        while end < min(len(forms), index + 8):
            if forms[end] in _CLOSERS and self._closes(forms[end], spans, end, kind):
                closed = True
            elif not (kind in _TERMINAL and _EMOJI.match(forms[end])):
                break
            end += 1
        if end == len(forms) or spans[end] == spans[end - 1]:
            return None
        following = self.opening(forms[end])
        if spans[end][0] == spans[end - 1][1] and kind != "wide":
            if following not in ("capital", "opener"):
                return None
            following = "glued"
        return end, Gap(kind, closed, following)

    def _closes(self, mark: str, spans: Sequence[Span], index: int, kind: str) -> bool:
        """Tell a closing quotation mark from one that opens the next sentence."""
        is_glued = spans[index][0] == spans[index - 1][1]
        if self._language.assumptions.reversed_quotes:
            if mark == "“" and kind == "wide":
                return False
            if mark == "»" and not is_glued:  # French sets it apart; German opens a word with it.
                return index + 1 == len(spans) or spans[index][1] < spans[index + 1][0]
        return is_glued or mark in ")]”"

    def _kind_here(self, forms: Sequence[str], first: int, index: int) -> str:
        form = forms[index]
        kind = _mark_kind(form)
        if kind == "semicolon" and any(map(GREEK.search, forms[max(first, index - 4) : index + 2])):
            return "question"
        if kind == "stop" and index == first + 1 and forms[first].isdigit():
            return "numbering"
        if kind == "bracket":
            return "aside" if forms[first] in "([" else ""
        if kind == "number":
            return _DIGIT.sub("0", form) if index == first else ""
        if kind == "abbreviation" and index == first:
            return ""
        if kind == "abbreviation":
            key = self._language.fold(form[:-1])
            if key in self._language.closing_abbreviations:
                return "title" if form[:-1] in self._language.open_abbreviations else "etcetera"
            return "title" if key in self._language.abbreviations else kind
        return kind

    def _opening(self, form: str) -> str:
        character = form[0]
        if character.isupper():
            is_function_word = (
                len(form) <= SHORT_WORD and self._language.fold(form) in self._function_words
            )
            is_fused = form.lower() == self._language.greek.fused_preposition
            return "opener" if is_function_word or is_fused else "capital"
        if character.isalnum():
            return "lower" if character.islower() else "digit" if character.isdigit() else "other"
        if character in _CONTINUERS and not form.startswith(".."):
            return "continuer"
        return "dash" if character in _DASHES else "bracket" if character in "([" else "other"


def _mark_kind(form: str) -> str:
    return "" if form[-1].isalpha() else _kind_of_mark(form[-12:])


@lru_cache(maxsize=4096)
def _kind_of_mark(form: str) -> str:
    if form.endswith(".."):
        return "ellipsis"
    if form[-1].isdigit():
        return "number"
    if _EMOJI.match(form):
        return "emoji"
    if form[0].isalnum():
        return "abbreviation" if form[-1] == "." else ""
    return _KINDS.get(form[-1], "")


class SentenceRules(Struct, frozen=True, omit_defaults=True):
    """Where the corpus departs from the rules. Stored models hold these fields."""

    ends: dict[str, bool] = {}
    little_words: frozenset[str] = frozenset()
    """Short words that are usually in lower case, so that a capital marks a sentence's start."""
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
        self._is_candidate = lru_cache(maxsize=1 << 14)(self._may_be_boundary)
        self._openings = {kind.split()[-1] for kind in rules.doubtful if kind.startswith(_UNMARKED)}

    def ends(self, forms: Sequence[str], spans: Sequence[Span]) -> Iterator[int]:
        """Give the index after each sentence's last word, for all but the last sentence."""
        is_candidate = self._is_candidate
        places = [
            index
            for index, form in enumerate(forms)
            if not (form.islower() and form.isalpha()) and is_candidate(form)
        ]
        return self._scan(forms, spans, places, self._is_end)

    def _may_be_boundary(self, form: str) -> bool:
        return bool(_mark_kind(form)) or self._opening(form) in self._openings

    def _scan(
        self,
        forms: Sequence[str],
        spans: Sequence[Span],
        places: Iterable[int],
        is_end: Callable[[_Candidate], bool],
    ) -> Iterator[int]:
        """Ask `is_end` about the gap before each of `places`, and the gap after each mark there."""
        first = judged = 0
        for index in places:
            form = forms[index]
            is_open = index > judged and spans[index - 1][1] < spans[index][0]
            if is_open and (following := self._opening(form)):
                before = forms[index - 1][0]
                gap = Gap(_UNMARKED + ("word" if before.isalnum() else before), False, following)
                if is_end(_Candidate(gap, forms, first, index - 1, index)):
                    first = index
                    yield index
            if index < first or not _mark_kind(form):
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
            return _shape(form)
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
        return logit > (_UNMARKED_MARGIN if candidate.gap.kind.startswith(_UNMARKED) else 0)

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
            f"{kind} first {_shape(forms[first])} {size}",
        ]
        return [gap.key, *features]

    @classmethod
    def learn(
        cls, language: Language, sentences: Sequence[Sentence], base: SentenceRules
    ) -> SentenceRules:
        """Learn from sentences with real text, taking each to be followed by the next."""
        counts = Counter(form for sentence in sentences for form in sentence.forms[1:])
        lower = [f for f, n in counts.items() if f.islower() and n > 2 * counts[f.title()] + 1]
        short = frozenset(language.fold(form) for form in lower if len(form) <= SHORT_WORD)
        common = frozenset(language.fold(form) for form in lower if len(form) > SHORT_WORD)
        rules = SentenceRules({**base.ends}, short | base.little_words, common)
        splitter = cls(language, rules)
        examples = splitter._examples(sentences[:_MAX_TRAINING_SENTENCES])
        votes: defaultdict[Gap, Counter[bool]] = defaultdict(Counter)
        for candidate, answer in examples:
            if not candidate.gap.kind.startswith(_UNMARKED):
                votes[candidate.gap][answer] += 1
        for gap, counted in votes.items():
            ends = clear_winner(counted, splitter._by_rule(gap), _MIN_COUNT_FOR_A_RULE)
            if ends is not None:
                rules.ends[gap.key] = ends
        errors = Counter((c.gap.key, splitter._by_rule(c.gap) != answer) for c, answer in examples)
        kinds = frequent_kinds(errors)
        if sum(errors[kind, True] for kind in kinds) < _MIN_ERRORS_FOR_A_MODEL:
            # The base's model serves, except at the kinds of gap that are common in this corpus.
            seen = {gap.key for gap, n in votes.items() if n.total() >= _MIN_COUNT_FOR_A_RULE}
            doubtful = base.doubtful - seen
            return SentenceRules(
                rules.ends, rules.little_words, base.common_words, doubtful, base.model
            )
        decisions = (
            Decision(splitter._features(candidate), answer, splitter._prior(candidate.gap))
            for candidate, answer in examples
            if candidate.gap.key in kinds
        )
        return structs.replace(rules, doubtful=kinds, model=fit(decisions, _L2_PENALTY))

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
            opens = following.opens_paragraph
            after = len(sentence.text) + (1 if sentence.space_after else 0)
            forms = (*sentence.forms, *following.forms[:2])
            spans = [*sentence.spans, (after, after + 1), (after + 2, after + 3)]
            places = (
                index for index, form in enumerate(forms) if not (form.isalpha() and form.islower())
            )
            list(self._scan(forms, spans, places, note))
        return examples


def _shape(form: str) -> str:
    """Class a word that is no sentence-final mark: a word, the pattern of a number, or a sign."""
    if form[0].isdigit():
        return _DIGIT.sub("0", form[:12])
    return "word" if form[0].isalpha() else form[0]


def _case(form: str) -> str:
    if not form[0].isalpha():
        return "0" if form[0].isdigit() else form[0]
    return "a" if not form[0].isupper() else "AA" if form.isupper() and len(form) > 1 else "A"
