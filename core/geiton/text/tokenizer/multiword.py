"""Taking a token apart into words: στην into σ and την, don't into do and n't."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Annotated

from msgspec import Meta, Struct

from geiton.text.tokenizer.languages import (
    ENGLISH_CLITICS,
    ENGLISH_CONTRACTIONS,
    GREEK_ARTICLES_AFTER_SIGMA,
    Language,
)

Piece = tuple[str, int, int]
"""A word, and the start and end of the text that it stands for."""

LONGEST_TOKEN = 60
_LONGEST_AFFIX_CONTEXT = 12
_STEM_LETTERS_OF_CONTEXT = 4
_STEMS_FOR_A_RULE = 3


class Expansion(Struct, frozen=True, array_like=True):
    """The words of a token in lower case, or those of an affix. No words: it stays whole."""

    words: tuple[Annotated[str, Meta(min_length=1)], ...] = ()
    shared: bool = True
    """Whether the words share one span, as a multiword token, or each has its own."""


WHOLE = Expansion()


class MultiwordRules(Struct, frozen=True):
    """How the corpus splits tokens. Stored models hold these fields."""

    tokens: dict[str, Expansion] = {}
    endings: dict[str, Expansion] = {}
    beginnings: dict[str, Expansion] = {}
    """Keyed by a token's first letters, backwards."""
    unspaced: frozenset[str] = frozenset()
    """The words of scripts that are written without spaces, if no segmenter was trained."""


class MultiwordExpander:
    def __init__(self, language: Language, rules: MultiwordRules) -> None:
        self._language = language
        self.rules = rules
        has_rules = rules.endings or rules.beginnings
        longest = max(map(len, rules.tokens), default=0)
        self.longest_word = LONGEST_TOKEN if has_rules else longest
        """No longer run of letters or digits is ever split."""
        self._last_letters = {ending[-2:] for ending in rules.endings}

    def usual(self, token: str) -> Expansion:
        """Give the corpus's commonest treatment of a token, or of its affix."""
        if len(token) > (self.longest_word if token.isalpha() else LONGEST_TOKEN):
            return WHOLE
        key = self._language.fold(token)
        expansion = self.rules.tokens.get(key)
        return self._by_affix(key) if expansion is None else expansion

    def expand(self, token: str, split: Expansion) -> list[Piece]:
        if not split.words:
            return [(token, 0, len(token))]
        ends = self._ends(token, split.words)
        if ends is None:
            return [(word, 0, len(token)) for word in _cased_like(token, split.words)]
        return [
            (token[start:end], *((0, len(token)) if split.shared else (start, end)))
            for start, end in pairwise([0, *ends])
        ]

    def _by_affix(self, key: str) -> Expansion:
        may_end = key[-2:] in self._last_letters or key[-1] in self._last_letters
        ending = _longest_rule(self.rules.endings, key) if may_end else WHOLE
        if ending.words and (stem := key[: -sum(map(len, ending.words))]):
            return Expansion((stem, *ending.words), ending.shared)
        beginning = _longest_rule(self.rules.beginnings, key[::-1])
        if beginning.words and (stem := key[sum(map(len, beginning.words)) :]):
            return Expansion((*beginning.words, stem), beginning.shared)
        return WHOLE

    def _ends(self, token: str, words: Sequence[str]) -> list[int] | None:
        """Find where each word ends in the token as typed; None if they do not spell it."""
        fold = self._language.fold
        if "".join(map(fold, words)) != fold(token):
            return None
        ends, start = [], 0
        for word in words[:-1]:
            wanted = fold(word)
            fits = (
                end
                for end in range(start + 1, len(token))
                if fold(token[start:end]) == wanted and not unicodedata.combining(token[end])
            )
            start = next(fits, 0)
            if not start:
                return None
            ends.append(start)
        return [*ends, len(token)]

    @classmethod
    def learn(
        cls,
        language: Language,
        votes: Mapping[str, Counter[Expansion]],
        base: MultiwordRules | None,
    ) -> "MultiwordExpander":
        seen = {key: counts.most_common(1)[0][0] for key, counts in votes.items()}
        greek = _greek_contractions(seen, base)
        others = {key: split for key, split in seen.items() if key not in greek}
        assumed_tokens, assumed_endings = _english_contractions(language, seen)
        if base:
            assumed_tokens, assumed_endings = base.tokens, base.endings
        endings = assumed_endings | _affix_rules(language, others, at_end=True)
        beginnings = (base.beginnings if base else {}) | _affix_rules(
            language, others, at_end=False
        )
        by_affix = cls(language, MultiwordRules({}, endings, beginnings))._by_affix
        splits = assumed_tokens | greek | seen
        exceptions = {key: split for key, split in splits.items() if split != by_affix(key)}
        return cls(language, MultiwordRules(exceptions, endings, beginnings))


def _longest_rule(rules: Mapping[str, Expansion], key: str) -> Expansion:
    if rules:
        for length in range(min(len(key) - 1, _LONGEST_AFFIX_CONTEXT), 0, -1):
            if (rule := rules.get(key[-length:])) is not None:
                return rule
    return WHOLE


def _cased_like(token: str, words: Sequence[str]) -> Sequence[str]:
    if token.isupper() and len(token) > 1:
        return [word.upper() for word in words]
    return [words[0].capitalize(), *words[1:]] if token[0].isupper() else words


def _greek_contractions(
    seen: Mapping[str, Expansion], base: MultiwordRules | None
) -> dict[str, Expansion]:
    """Treat all of στο, στην, στους and the rest as the corpus treats most of those it has."""
    articles = {f"σ{article}".replace("ς", "σ"): article for article in GREEK_ARTICLES_AFTER_SIGMA}
    if base and articles.keys().isdisjoint(seen):
        seen = {key: base.tokens.get(key, WHOLE) for key in articles}
    votes = Counter((seen[key].words[:1], seen[key].shared) for key in articles if key in seen)
    first, shared = votes.most_common(1)[0][0] if votes else (("σ",), True)
    return {
        key: Expansion((*first, key[2:] if first == ("στ",) else article), shared)
        if first
        else WHOLE
        for key, article in articles.items()
    }


def _english_contractions(
    language: Language, seen: Mapping[str, Expansion]
) -> tuple[dict[str, Expansion], dict[str, Expansion]]:
    """Assume the usual tokens and endings, unless the corpus keeps contractions whole."""
    splits = [split for key, split in seen.items() if key.endswith(ENGLISH_CLITICS)]
    parted = [split for split in splits if split.words]
    if language.code not in ("en", "eng") or 2 * len(parted) < len(splits):
        return {}, {}
    shared = 2 * sum(split.shared for split in parted) >= len(parted)
    return (
        {token: Expansion(words, shared) for token, words in ENGLISH_CONTRACTIONS.items()},
        {clitic: Expansion((clitic,), shared) for clitic in ENGLISH_CLITICS},
    )


def _affix_rules(
    language: Language, seen: Mapping[str, Expansion], *, at_end: bool
) -> dict[str, Expansion]:
    """Find the last (or first) letters that tell how an unseen token splits."""
    step = 1 if at_end else -1
    votes: defaultdict[str, Counter[Expansion]] = defaultdict(Counter)
    for key, split in seen.items():
        words = tuple(map(language.fold, split.words))
        if not words or "".join(words) != key:
            continue
        affix = Expansion(words[1:] if at_end else words[:-1], split.shared)
        size = sum(map(len, affix.words))
        stem = len(key) - size
        if (stem >= 3 or _is_clitic(affix)) if at_end else stem > max(size, 2):
            for length in range(size, min(size + _STEM_LETTERS_OF_CONTEXT + 1, len(key))):
                votes[key[::step][-length:]][affix] += 1
    if not votes:
        return {}
    totals = Counter(
        context
        for key in seen
        for length in range(1, min(len(key), _LONGEST_AFFIX_CONTEXT + 1))
        if (context := key[::step][-length:]) in votes
    )
    rules: dict[str, Expansion] = {}
    for context in sorted(totals, key=len):
        affix, count = votes[context].most_common(1)[0]
        if 2 * count > totals[context] and (count >= _STEMS_FOR_A_RULE or _is_clitic(affix)):
            rules[context] = affix
        elif totals[context] - count >= _STEMS_FOR_A_RULE and _longest_rule(rules, context).words:
            rules[context] = WHOLE
    return rules


def _is_clitic(affix: Expansion) -> bool:
    """An apostrophe makes an affix plain enough to be learned from one example."""
    spelled = "".join(affix.words)
    return "'" in spelled and len(spelled) > 1
