"""Multiword tokens: στην is the words σ and την, and don't is do and n't.

A token gets its commonest expansion in the corpus, or else that of its affix. A classifier decides
for tokens that split in some contexts only: French `des` is an article, or `de` and `les`.
"""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Annotated

from msgspec import Meta, Struct

from geiton.document import Sentence
from geiton.text.lazy import lazy_pattern
from geiton.text.spelling import APOSTROPHES
from geiton.text.tokenizer.languages import Language
from geiton.text.tokenizer.learning import Decision, LinearModel, fit
from geiton.text.tokenizer.unspaced import UNSPACED_RUN

Piece = tuple[str, int, int]
"""A word, and the start and end of the text that it stands for."""

LONGEST_TOKEN = 60
_LONGEST_AFFIX_CONTEXT = 12
_STEM_LETTERS_OF_CONTEXT = 4
_MIN_STEMS = 3
_CLITIC = lazy_pattern(f"(?i)n?[{APOSTROPHES}][a-z]{{1,2}}")

_MIN_EXCEPTIONS = 3
_MIN_EXCEPTION_RATIO = 0.02
_MIN_COUNT_TO_OVERRULE_BASE = 20
_MAX_TRAINING_TOKENS = 100_000
_PRIOR = -1.0
_L2_PENALTY = 1.0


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
        """Give the corpus's commonest expansion of a token, or of its affix."""
        if len(token) > (self.longest_word if token.isalpha() else LONGEST_TOKEN):
            return WHOLE
        key = self._language.fold(token)
        expansion = self.rules.tokens.get(key)
        return self._by_affix(key) if expansion is None else expansion

    def expand(self, token: str, split: Expansion) -> list[Piece]:
        """Give the words of a token under an expansion, spelled and cased as the token is."""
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
    ) -> MultiwordRules:
        """Learn rules for affixes from `count_expansions`, and list the tokens that they miss."""
        seen = {key: counts.most_common(1)[0][0] for key, counts in votes.items()}
        fused = _fused_articles(language, seen, base)
        others = {key: split for key, split in seen.items() if key not in fused}
        assumed = base or _contractions(language, seen)
        endings = assumed.endings | _affix_rules(language, others, at_end=True)
        beginnings = assumed.beginnings | _affix_rules(language, others, at_end=False)
        by_affix = cls(language, MultiwordRules({}, endings, beginnings))._by_affix
        splits = assumed.tokens | fused | seen
        exceptions = {key: split for key, split in splits.items() if split != by_affix(key)}
        return MultiwordRules(exceptions, endings, beginnings)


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


def _fused_articles(
    language: Language, seen: Mapping[str, Expansion], base: MultiwordRules | None
) -> dict[str, Expansion]:
    """Treat all of στο, στην, στους and the rest as the corpus treats most of those it has."""
    preposition, listed = language.greek.fused_preposition, language.greek.fused_articles.split()
    articles = {language.fold(preposition + article): article for article in listed}
    if base and articles.keys().isdisjoint(seen):
        seen = {key: base.tokens.get(key, WHOLE) for key in articles}
    votes = Counter((seen[key].words[:1], seen[key].shared) for key in articles if key in seen)
    first, shared = votes.most_common(1)[0][0] if votes else ((preposition,), True)
    if not first:
        return dict.fromkeys(articles, WHOLE)
    # Some corpora cut after the article's first letter.
    is_late = first[0] == preposition + listed[0][0]
    return {
        key: Expansion((*first, key[len(first[0]) :] if is_late else article), shared)
        for key, article in articles.items()
    }


def _contractions(language: Language, seen: Mapping[str, Expansion]) -> MultiwordRules:
    """Assume the usual tokens and endings, unless the corpus keeps contractions whole."""
    clitics = tuple(language.data.clitics.split())
    splits = [split for key, split in seen.items() if key.endswith(clitics)]
    parted = [split for split in splits if split.words]
    if 2 * len(parted) < len(splits):
        return MultiwordRules()
    shared = 2 * sum(split.shared for split in parted) >= len(parted)
    return MultiwordRules(
        {token: Expansion(words, shared) for token, words in language.data.contractions.items()},
        {clitic: Expansion((clitic,), shared) for clitic in clitics},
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
        if 2 * count > totals[context] and (count >= _MIN_STEMS or _is_clitic(affix)):
            rules[context] = affix
        elif totals[context] - count >= _MIN_STEMS and _longest_rule(rules, context).words:
            rules[context] = WHOLE
    return rules


def _is_clitic(affix: Expansion) -> bool:
    """An apostrophe makes an affix plain enough to be learned from one example."""
    spelled = "".join(affix.words)
    return "'" in spelled and len(spelled) > 1


def count_expansions(
    language: Language, sentences: Sequence[Sentence], real: Sequence[bool]
) -> dict[str, Counter[Expansion]]:
    """Count the corpus's expansions of each token."""
    counts: Counter[tuple[str, tuple[str, ...], bool]] = Counter()
    for sentence, is_real in zip(sentences, real, strict=True):
        counts.update(_tokens(language, sentence, is_real))
    votes: defaultdict[str, Counter[Expansion]] = defaultdict(Counter)
    for (token, words, shared), count in counts.items():
        if len(token) <= LONGEST_TOKEN and not UNSPACED_RUN.search(token):
            votes[language.fold(token)][_expansion(language, words, shared)] += count
    return votes


def without_slips(
    language: Language,
    votes: Mapping[str, Counter[Expansion]],
    usual: Callable[[str], tuple[str, ...]],
    common: Iterable[str],
) -> dict[str, Counter[Expansion]]:
    """Drop each token that is seen once, and then not cut into its `usual` words of the `common`.

    Two that differ in the same way, as στο and στην may, are a convention, and stay.
    """
    known, changes = set(map(language.fold, common)), {}
    for key, counts in votes.items():
        theirs = tuple(map(language.fold, usual(key)))
        ours = tuple(map(language.fold, counts.most_common(1)[0][0].words)) or (key,)
        if ours != theirs and known.issuperset(theirs):
            changes[key] = theirs[:-1], ours[:-1]
    times = Counter(change for key, change in changes.items() for _ in votes[key].elements())
    return {key: own for key, own in votes.items() if key not in changes or times[changes[key]] > 1}


def expansions(
    language: Language, sentence: Sentence, is_real: bool
) -> list[tuple[str, Expansion]]:
    """Give a sentence's tokens, each with its expansion there."""
    return [
        (token, _expansion(language, words, shared))
        for token, words, shared in _tokens(language, sentence, is_real)
    ]


def _expansion(language: Language, words: Sequence[str], shared: bool) -> Expansion:
    return Expansion(tuple(map(language.speller.lower, words)), shared) if len(words) > 1 else WHOLE


def _tokens(
    language: Language, sentence: Sentence, is_real: bool
) -> Iterator[tuple[str, tuple[str, ...], bool]]:
    """Give each token with its words, putting together those that were cut inside a word."""
    token, previous_end, shared = "", -1, True
    words: tuple[str, ...] = ()
    for start, end, indices in sentence.tokens():
        surface, own = sentence.text[start:end], sentence.forms[indices.start : indices.stop]
        goes_on = surface[:1].isalpha() or _CLITIC.fullmatch(surface)
        cut_inside = start == previous_end and token[-1:].isalpha() and goes_on
        if len(token) <= LONGEST_TOKEN and (
            cut_inside or _is_clitic_pair(language, token, surface, is_real)
        ):
            token, words, shared = token + surface, words + own, not is_real
        else:
            if token:
                yield token, words, shared
            token, words, shared = surface, own, True
        previous_end = end
    if token:
        yield token, words, shared


def _is_clitic_pair(language: Language, before: str, word: str, is_real: bool) -> bool:
    """Tell whether two words with a space between them can only have been written as one."""
    if before.lower() == language.greek.fused_preposition:
        return word.lower() in language.greek.fused_articles.split()
    return not is_real and before.isalpha() and bool(_CLITIC.fullmatch(word))


class AmbiguityRules(Struct, frozen=True):
    """The tokens that split in some contexts only. Stored models hold these fields."""

    alternatives: dict[str, Expansion] = {}
    """Each ambiguous token's second commonest expansion."""
    model: LinearModel = LinearModel()


def rarer_expansion(
    language: Language, rules: AmbiguityRules, tokens: Sequence[str], index: int
) -> Expansion | None:
    """Give the rarer expansion of an ambiguous token, if its context calls for it."""
    is_rarer = _PRIOR + rules.model.logit(_features(language, tokens, index)) > 0
    return rules.alternatives[language.fold(tokens[index])] if is_rarer else None


def learn_ambiguity(
    language: Language,
    sentences: Iterable[Sequence[tuple[str, Expansion]]],
    votes: Mapping[str, Counter[Expansion]],
    base: AmbiguityRules,
) -> AmbiguityRules:
    """Learn from each sentence's tokens and their expansions, which `votes` has counted."""
    alternatives = {}
    for key, counts in votes.items():
        if len(counts) > 1:
            (_, usual), (rarer, count) = counts.most_common(2)
            if count >= max(_MIN_EXCEPTIONS, _MIN_EXCEPTION_RATIO * usual):
                alternatives[key] = rarer
    # The base's choices go on for the tokens of which this corpus has too few to tell.
    kept = {
        key: rarer
        for key, rarer in base.alternatives.items()
        if key not in votes
        or (votes[key].total() < _MIN_COUNT_TO_OVERRULE_BASE and rarer not in votes[key])
    }
    inherited = {
        name: weight
        for name, weight in base.model.weights.items()
        if name.partition(" ")[0] in kept
    }
    if not alternatives:
        return AmbiguityRules(kept, LinearModel(inherited))

    def decisions() -> Iterator[Decision]:
        taken: defaultdict[str, int] = defaultdict(int)
        for sentence in sentences:
            tokens = [token for token, _ in sentence]
            for index, (token, expansion) in enumerate(sentence):
                key = language.fold(token)
                if key in alternatives and taken[key] < _MAX_TRAINING_TOKENS:
                    taken[key] += 1
                    features = _features(language, tokens, index)
                    yield Decision(features, expansion == alternatives[key], _PRIOR)

    weights = fit(decisions(), _L2_PENALTY).weights
    return AmbiguityRules(kept | alternatives, LinearModel(inherited | weights))


def _features(language: Language, tokens: Sequence[str], index: int) -> list[str]:
    def key(offset: int) -> str:
        # A sentence's edge looks like the stop that a running text has there.
        return language.fold(tokens[index + offset]) if 0 <= index + offset < len(tokens) else "."

    earlier, before, token, after = map(key, range(-2, 2))
    capitals = [word[0].isupper() for word in tokens[max(index - 1, 0) : index + 2]]
    features = [
        "bias",
        f"capital {tokens[index][0].isupper():d}",
        f"capitals {''.join('aA'[capital] for capital in capitals)}",
        *(f"-2 {earlier}", f"-1 {before}", f"+1 {after}", f"+2 {key(2)}"),
        *(f"-1 ends {before[-size:]}" for size in (1, 2, 3, 4)),
        *(f"+1 ends {after[-size:]}" for size in (1, 2, 3)),
        f"-1 opens {before[:5]}",
        f"-2 -1 {earlier} {before[-2:]}",
    ]
    return [f"{token} {feature}" for feature in features]
