"""Finding where sentences end.

Within a block of text, rules judge each gap after a mark. Logistic regression, with the rules as
its prior, then weighs the words around the gap (Gillick, 2009). It also judges gaps without a mark,
of the kinds at which the corpus's sentences do end, as after a heading or a dateline.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import compress, pairwise, takewhile
from typing import NamedTuple

from more_itertools import split_when
from msgspec import Struct, structs

from geiton.document import Sentence, Span
from geiton.text.lazy import lazy_pattern
from geiton.text.spelling import GREEK, SIGNS
from geiton.text.tokenizer.languages import Language
from geiton.text.tokenizer.layout import is_only_marker
from geiton.text.tokenizer.learning import Decision, LinearModel, clear_winner, fit, frequent_kinds
from geiton.text.tokenizer.punctuation import SHORT_WORD, SUPERSCRIPTS
from geiton.text.tokenizer.unpunctuated import (
    UnpunctuatedRules,
    learn_unpunctuated,
    unpunctuated_ends,
)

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
_DIGIT = lazy_pattern(r"\d")
_EMOJI = lazy_pattern("[\u2600-\u27bf\U0001f1e6-\U0001faff]|[:;]-?[()DP]$")
_TRAILER = lazy_pattern(
    rf"""(?x) (?:
        [\ –-]? \[ \^? \d{{1,3}} (?: [,–-] \ ? \d{{1,3}} ){{0,8}} \] (?! \( )
        (?: : \s? \d{{1,4}} (?: [–-] \d{{1,4}} )? )?
      | \[ [^\[\]\n]{{1,60}} \] (?! \( ) | \( \d{{1,3}} \)
      | [\ ,⁻]? [{SUPERSCRIPTS}]++ (?! \w )
      # A plain number is no footnote's after a short word, as in No.5 or Fig.3.
      | (?: (?<= \w{{4}} [.;?] ) | (?<= [)»”"] \. ) | (?<= [»”"] ) )
        \d{{1,3}} (?: [,–-] \d{{1,3}} ){{0,8}} (?= \s++ [^a-zß-ÿά-ώа-я] )
      | [*_~`†‡]{{1,3}} (?! \w ) | (?<=\]) \( [^\s()]{{1,500}} \)
    )"""
)
"""What clings to a sentence's last mark: a footnote's mark, or the end of Markdown's markup."""

_MOST_TRAILING_TOKENS = 40
_LONGEST_MARKER = 32
_MIN_UNPUNCTUATED_SENTENCES = 5
_MAX_PUNCTUATED_SHARE = 0.05
_LONGEST_WITHOUT_A_STOP = 100
_TRUST_IN_A_STOP = 4
"""A stretch that ends in a stop may be so many times as long, and still be one sentence."""
_MIN_COUNT_FOR_A_RULE = 3
_MIN_ERRORS_FOR_A_MODEL = 10
_MAX_TRAINING_SENTENCES = 20_000
_RULE_LOGIT = 2.0
_L2_PENALTY = 1.5
_UNMARKED = "after "
_UNMARKED_MARGIN = 0.5
"""A wrong cut in running text costs the tagger more than a heading that is left joined."""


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
        self.function_words = function_words | language.function_words

    def after_mark(
        self,
        text: str,
        forms: Sequence[str],
        spans: Sequence[Span],
        first: int,
        index: int,
        mark: str,
    ) -> tuple[int, Gap] | None:
        """Describe the gap after the word at `index`, in the sentence that starts at `first`.

        `mark` is the word's kind.
        """
        kind = self._kind_here(forms, first, index, mark)
        if not kind:
            return None
        end, closed, trails_to = index + 1, False, 0
        while end < min(len(forms), index + _MOST_TRAILING_TOKENS):
            if spans[end][1] > trails_to:
                if forms[end] in _CLOSERS and self._closes(forms[end], spans, end, kind):
                    closed = True
                elif kind not in _TERMINAL and kind != "etcetera":
                    break
                elif trailer := _TRAILER.match(text, spans[end - 1][1]):
                    if (trails_to := trailer.end()) < spans[end][1]:
                        break
                elif kind == "etcetera" or not _EMOJI.match(forms[end]):
                    break
            end += 1
        if end == len(forms) or spans[end] == spans[end - 1]:
            return None
        following = self.opening(forms[end])
        if trails_to and following == "lower":  # Smith et al.[4] showed
            return None
        if spans[end][0] == spans[end - 1][1] and kind != "wide":
            if following not in ("capital", "opener"):
                return None
            following = "glued"
        if kind == "question" and self._is_speech_tag(forms, first, end, closed):
            kind = "speech"
        return end, Gap(kind, closed, following)

    def _is_speech_tag(self, forms: Sequence[str], first: int, end: int, closed: bool) -> bool:
        """Tell whether the words from `end` on say who spoke the question or exclamation."""
        start = end + (forms[end] in _DASHES)
        tag = forms[start : start + 5]
        verbs = [self._language.fold(form) in self._language.speech_verbs for form in tag]
        if not tag or not tag[0].islower():  # "Coming?" Mr. Brown asked.
            name = len(list(takewhile(lambda form: form[0].isupper(), tag)))
            is_tag = name and any(verbs[name : name + 1]) and tag[name + 1 : name + 2]
            return bool(closed and is_tag and tag[name + 1] in ".,")
        is_dialogue = not _DASHES.isdisjoint((forms[0], forms[first]))
        has_capital = any(form[0].isupper() for form in forms[first : first + 3])
        # In a chat without capitals, lower case shows nothing.
        is_chat = forms[first].isalpha() and "".join(forms[max(first - 3, 0) : end]).islower()
        return (is_dialogue and has_capital) or (any(verbs[:2]) and not is_chat)

    def _closes(self, mark: str, spans: Sequence[Span], index: int, kind: str) -> bool:
        """Tell a closing quotation mark from one that opens the next sentence."""
        is_glued = spans[index][0] == spans[index - 1][1]
        if self._language.assumptions.reversed_quotes:
            if mark == "“" and kind == "wide":
                return False
            if mark == "»" and not is_glued:  # French sets it apart; German opens a word with it.
                return index + 1 == len(spans) or spans[index][1] < spans[index + 1][0]
        return is_glued or mark in ")]”"

    def _kind_here(self, forms: Sequence[str], first: int, index: int, kind: str) -> str:
        form = forms[index]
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

    def opening(self, form: str) -> str:
        character = form[0]
        if character.isupper() or (character in SIGNS and len(form) > 1):
            is_function_word = (
                len(form) <= SHORT_WORD and self._language.fold(form) in self.function_words
            )
            is_fused = form.lower() == self._language.greek.fused_preposition
            return "opener" if is_function_word or is_fused else "capital"
        if character.isalnum():
            return "lower" if character.islower() else "digit" if character.isdigit() else "other"
        if character in _CONTINUERS and not form.startswith(".."):
            return "continuer"
        return "dash" if character in _DASHES else "bracket" if character in "([" else "other"


def _is_terminal(form: str) -> bool:
    return _mark_kind(form) in (*_TERMINAL, "semicolon")


def _has_stop(sentence: Sentence) -> bool:
    return any(map(_is_terminal, sentence.forms[-3:]))


def _is_parted(sentence: Sentence, following: Sentence) -> bool:
    return following.opens_paragraph or _has_stop(sentence)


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
    if form[0].isalnum() or form[0] in SIGNS:
        return "abbreviation" if form[-1] == "." else ""
    return _KINDS.get(form[-1], "")


Cue = tuple[str, str] | None
"""The classes of a word as a sentence's opening and as a mark. None if no gap beside it counts."""
Cues = dict[int, tuple[str, str]]
"""Those that some words have, by index and in order."""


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
    unpunctuated: UnpunctuatedRules | None = None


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
        self._judge = lru_cache(maxsize=1 << 10)(self._judged)
        self._openings = {kind.split()[-1] for kind in rules.doubtful if kind.startswith(_UNMARKED)}

    def cue(self, form: str) -> Cue:
        """Say what a word shows of the gaps beside it, whatever its context."""
        if form.islower() and form.isalpha():
            return None
        opening, mark = self._opening(form) if self._openings else "", _mark_kind(form)
        if opening in self._openings or (mark and " " in opening):
            return opening, mark
        return ("", mark) if mark else None

    def telling_capitals(self) -> frozenset[str] | None:
        """Give the folded words that may have a `cue` when capitalised. None stands for any."""
        if "capital" in self._openings:
            return None
        openers = self._finder.function_words | {self._language.greek.fused_preposition}
        words = {"opener": openers, "common": self.rules.common_words}
        return frozenset().union(*(words[kind] for kind in self._openings & words.keys()))

    def ends(self, text: str, forms: Sequence[str], spans: Sequence[Span], cues: Cues) -> list[int]:
        """Give the index after each sentence's last word, for all but the last sentence."""

        def is_end(candidate: _Candidate) -> bool:
            if not self._is_end(candidate):
                return False
            start, end = spans[candidate.first][0], spans[candidate.end][0]
            is_short = end - start <= _LONGEST_MARKER
            return not (is_short and is_only_marker(self._language, text[start:end]))

        ends = list(self._scan(text, forms, spans, cues, is_end))
        if rules := self.rules.unpunctuated:
            for first, end in list(pairwise([0, *ends, len(forms)])):
                has_stop = end and _is_terminal(forms[end - 1])
                if end - first > rules.longest * (_TRUST_IN_A_STOP if has_stop else 1):
                    own = forms[first:end], spans[first:end]
                    ends += (
                        first + n for n in unpunctuated_ends(self._language, rules, text, *own)
                    )
            ends.sort()
        return ends

    def count_unsure(self, sentences: Sequence[Sentence], *, presegmented: bool) -> int:
        """Count the sentences whose ends were guessed, or are likely to have been missed."""
        rules = None if presegmented else self.rules.unpunctuated
        unsure = 0
        for run in split_when(sentences, lambda a, b: not rules or _is_parted(a, b)):
            size = sum(len(sentence.forms) for sentence in run)
            longest = rules.longest if rules else _LONGEST_WITHOUT_A_STOP
            if size > longest and (size > _TRUST_IN_A_STOP * longest or not _has_stop(run[-1])):
                unsure += len(run)
        return unsure

    def _scan(
        self,
        text: str,
        forms: Sequence[str],
        spans: Sequence[Span],
        cues: Cues,
        is_end: Callable[[_Candidate], bool],
    ) -> Iterator[int]:
        """Ask `is_end` about the gap before each opening, and the gap after each mark."""
        first, judged, last = 0, 0, len(forms) - 1
        for index, (following, mark) in cues.items():
            if following and index > judged and spans[index - 1][1] < spans[index][0]:
                before = forms[index - 1][0]
                gap = Gap(_UNMARKED + ("word" if before.isalnum() else before), False, following)
                if is_end(_Candidate(gap, forms, first, index - 1, index)):
                    first = index
                    yield index
            if not (mark and first <= index < last):
                continue
            if found := self._finder.after_mark(text, forms, spans, first, index, mark):
                judged, gap = found
                if is_end(_Candidate(gap, forms, first, index, judged)):
                    first = judged
                    yield judged

    def _opening(self, form: str) -> str:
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

    def _judged(self, gap: Gap) -> tuple[float, bool]:
        """Give the rules' logit for a kind of gap, and whether the model has a say."""
        return self._prior(gap), gap.key in self.rules.doubtful

    def _is_end(self, candidate: _Candidate) -> bool:
        logit, is_doubtful = self._judge(candidate.gap)
        if is_doubtful and self.rules.model:
            logit += self.rules.model.logit(self._features(candidate))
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
        cls,
        language: Language,
        sentences: Sequence[Sentence],
        real: Sequence[bool],
        base: SentenceRules,
    ) -> SentenceRules:
        """Learn where marks end sentences and, if the corpus has next to none, where words do."""
        rules = cls._learn_marks(language, list(compress(sentences, real)), base)
        if len(sentences) < _MIN_UNPUNCTUATED_SENTENCES:
            return structs.replace(rules, unpunctuated=base.unpunctuated)
        punctuated = sum(map(_has_stop, sentences))
        if punctuated > _MAX_PUNCTUATED_SHARE * len(sentences):
            return rules
        return structs.replace(rules, unpunctuated=learn_unpunctuated(language, sentences))

    @classmethod
    def _learn_marks(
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
            cues = {
                index: (self._opening(form), _mark_kind(form))
                for index, form in enumerate(forms)
                if not (form.isalpha() and form.islower())
            }
            list(self._scan(sentence.text, forms, spans, cues, note))
        return examples


def _shape(form: str) -> str:
    """Class a word that is no sentence-final mark: a word, the pattern of a number, or a sign."""
    if form[0].isdigit():
        return _DIGIT.sub("0", form[:12])
    return "word" if form[0].isalpha() else form[0]


@lru_cache(maxsize=1 << 12)
def _case(form: str) -> str:
    if not form[0].isalpha():
        return "0" if form[0].isdigit() else form[0]
    return "a" if not form[0].isupper() else "AA" if form.isupper() and len(form) > 1 else "A"
