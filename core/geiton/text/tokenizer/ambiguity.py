"""Tokens that split in some contexts only: French `des` is an article, or `de` and `les`."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec import Struct

from geiton.text.tokenizer.languages import Language
from geiton.text.tokenizer.linear import Decision, LinearModel
from geiton.text.tokenizer.multiword import Expansion

_FEWEST_EXCEPTIONS = 3
_FEWEST_TO_OVERRULE = 20
_SMALLEST_SHARE = 0.02
_MAX_TRAINING_TOKENS = 100_000
_PRIOR = -1.0
_L2_PENALTY = 1.0


class AmbiguityRules(Struct, frozen=True):
    """Stored models hold these fields."""

    alternatives: dict[str, Expansion] = {}
    """Each ambiguous token's second commonest treatment."""
    model: LinearModel = LinearModel()


def alternative(
    language: Language, rules: AmbiguityRules, tokens: Sequence[str], index: int
) -> Expansion | None:
    """Give the rarer treatment of an ambiguous token, if its context calls for it."""
    is_rarer = _PRIOR + rules.model.logit(_features(language, tokens, index)) > 0
    return rules.alternatives[language.fold(tokens[index])] if is_rarer else None


def learn_ambiguity(
    language: Language,
    sentences: Iterable[Sequence[tuple[str, Expansion]]],
    votes: Mapping[str, Counter[Expansion]],
    base: AmbiguityRules,
) -> AmbiguityRules:
    """Learn from each sentence's tokens and their treatments, which `votes` has counted."""
    alternatives = {}
    for key, counts in votes.items():
        if len(counts) > 1:
            (_, usual), (rarer, count) = counts.most_common(2)
            if count >= max(_FEWEST_EXCEPTIONS, _SMALLEST_SHARE * usual):
                alternatives[key] = rarer
    # The base's choices go on for the tokens of which this corpus has too few to tell.
    kept = {
        key: rarer
        for key, rarer in base.alternatives.items()
        if key not in votes
        or (votes[key].total() < _FEWEST_TO_OVERRULE and rarer not in votes[key])
    }
    inherited = {
        name: weight
        for name, weight in base.model.weights.items()
        if name.partition(" ")[0] in kept
    }
    if not alternatives:
        return AmbiguityRules(kept, LinearModel(inherited))
    from geiton.text.tokenizer.training import fit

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
