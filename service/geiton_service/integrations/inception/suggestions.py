"""Tagged words as INCEpTION's suggestions, and its annotations as marks.

INCEpTION anchors a label on a whole token, so a multiword token's labels are joined: `ADP+DET`.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, groupby
from math import prod

from geiton.corpus import Span
from geiton.labels import NOTHING, Label
from geiton.results import Neighbor, TaggedWord
from geiton_service.integrations.inception.documents import CasAnnotation, Suggestion
from geiton_service.integrations.spans import AlignedWords, Mark
from geiton_service.integrations.vocabulary import Layer

JOINER = "+"
CONTEXT_WORDS = 3
Choice = tuple[str, float]
"""A value of the layer, `_` for none, and the chance that it is right."""


def suggest(
    words: AlignedWords,
    tagged: Sequence[Sequence[TaggedWord]],
    layer: Layer,
    *,
    on_characters: bool,
    allowed: Collection[str] | None,
) -> Iterator[Suggestion]:
    """Give each span's best value and its runner-up, by whose gap INCEpTION chooses what to ask."""
    flat = list(chain.from_iterable(tagged))
    anchors = words.spans if on_characters else _token_spans(words)
    is_entities = layer.vocabulary.is_entities
    if is_entities:
        regions = words.regions([word.tag for word in flat], layer.vocabulary)
        groups = [list(region.words) for region in regions]
    else:
        groups = [list(group) for _, group in groupby(range(len(flat)), anchors.__getitem__)]
    for group in groups:
        members = [flat[word] for word in group]
        ranked = [_ranked(word, layer) for word in members]
        choices = _entity_choices(members, ranked) if is_entities else _joined_choices(ranked)
        if not _is_something(choices[0][0]):
            continue
        doubtful = min(members, key=lambda word: word.confidence)
        for value, score in choices:
            if _is_something(value) and (allowed is None or value in allowed):
                reason = _explanation(doubtful.neighbors)
                yield Suggestion(anchors[group[0]][0], anchors[group[-1]][1], value, score, reason)


def marks(words: AlignedWords, annotation: CasAnnotation, layer: Layer) -> list[Mark]:
    start, end, value = annotation
    if layer.vocabulary.is_entities:
        return [Mark(start, end, Label(value.strip(), ()))]
    found, parts = words.touching(start, end), value.split(JOINER)
    is_joined = 1 < len(found) == len(parts) and not words.text[start:end].count(" ")
    if not (is_joined and (words.spans[found[0]][0], words.spans[found[-1]][1]) == (start, end)):
        return [Mark(start, end, layer.label(value))] if _is_something(value.strip()) else []
    return [
        Mark(*words.spans[word], layer.label(part), place)
        for place, (word, part) in enumerate(zip(found, parts, strict=True))
        if _is_something(part.strip())
    ]


def _token_spans(words: AlignedWords) -> list[Span]:
    return [(s.start + start, s.start + end) for s in words.sentences for start, end in s.spans]


def _is_something(value: str) -> bool:
    return bool(set(value.split(JOINER)) - {NOTHING, ""}) or value == JOINER


def _ranked(word: TaggedWord, layer: Layer) -> list[Choice]:
    """Add up the tags that show the same value. The chosen tag's value stays first."""
    chances: dict[str, float] = defaultdict(float)
    chances[layer.value(word.tag) or NOTHING] = word.confidence
    for other in word.alternatives:
        chances[layer.value(other.tag) or NOTHING] += other.confidence
    best, *others = ((value, min(chance, 1.0)) for value, chance in chances.items())
    return [best, *sorted(others, key=lambda choice: -choice[1])]


def _joined_choices(ranked: Sequence[Sequence[Choice]]) -> list[Choice]:
    best = [choices[0] for choices in ranked]
    rivals = [
        [*best[:place], choices[1], *best[place + 1 :]]
        for place, choices in enumerate(ranked)
        if len(choices) > 1
    ]
    first, *others = (
        (JOINER.join(value for value, _ in parts), prod(chance for _, chance in parts))
        for parts in (best, *rivals)
    )
    return [first, *sorted(others, key=lambda choice: -choice[1])[:1]]


def _entity_choices(members: Sequence[TaggedWord], ranked: Sequence[list[Choice]]) -> list[Choice]:
    kind, score = ranked[0][0][0], min(word.confidence for word in members)
    chances: dict[str, float] = defaultdict(float)
    for value, chance in chain.from_iterable(ranked):
        if value not in (kind, NOTHING):
            chances[value] += chance / len(members)
    return [(kind, score), *sorted(chances.items(), key=lambda choice: -choice[1])[:1]]


def _explanation(neighbors: Sequence[Neighbor]) -> str | None:
    return "Nearest examples: " + "; ".join(map(_example, neighbors)) if neighbors else None


def _example(neighbor: Neighbor) -> str:
    words, index = neighbor.words, neighbor.index
    before = words[max(index - CONTEXT_WORDS, 0) : index]
    after = words[index + 1 : index + 1 + CONTEXT_WORDS]
    shown = " ".join([*before, f"[{neighbor.form}]", *after])
    return "".join(filter(str.isprintable, f"{shown} ({neighbor.tag})"))  # XML forbids the rest.
