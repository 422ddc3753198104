"""Tagged words as Label Studio's regions, and its regions as marks."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from statistics import fmean
from typing import Any

import msgspec
from msgspec import Struct

from geiton import labels
from geiton.errors import InvalidInputError
from geiton.labels import Label
from geiton.results import TaggedWord
from geiton.runtime.limits import MAX_SENTENCE_WORDS
from geiton_service.integrations.label_studio.config import Path, Scheme
from geiton_service.integrations.label_studio.messages import Asked, Task
from geiton_service.integrations.spans import AlignedWords, Mark, Placed, Region

_OWN_ID = re.compile(r"w[0-9]+-([0-9]{1,4})")
_UNNAMED_KEY = "$undefined$"
"""Where Label Studio puts each line of an imported text file."""


class TaskPrediction(Struct):
    model_version: str
    score: float
    """The mean confidence of the words asked about. Label Studio sorts the lowest first."""
    result: list[dict[str, Any]]


class _Value(Struct):
    start: int
    end: int
    labels: list[str] = []
    choices: list[str] = []
    taxonomy: list[tuple[str, ...]] = []

    def paths(self) -> list[Path]:
        return [*((value,) for value in self.labels + self.choices), *filter(None, self.taxonomy)]


def text_of(task: Task, scheme: Scheme) -> str:
    text = task.data.get(scheme.data_key, task.data.get(_UNNAMED_KEY))
    if not isinstance(text, str):
        raise InvalidInputError(f"The task has no text under {scheme.data_key!r:.60}.")
    return text


def predict(
    words: AlignedWords,
    tagged: Sequence[Sequence[TaggedWord]],
    scheme: Scheme,
    asked: Asked,
    version: str,
) -> TaskPrediction:
    """Suggest tags for the words asked about, or all. Submitting makes each suggestion a label."""
    flat = list(chain.from_iterable(tagged))
    wanted: Sequence[int] = range(len(flat))
    if asked.targets and len(flat) <= MAX_SENTENCE_WORDS and not scheme.vocabulary.is_entities:
        wanted = sorted({word for span in asked.targets for word in words.touching(*span)})
    tags: list[str | None] = [None] * len(flat)
    for word in wanted:
        tags[word] = flat[word].tag
    result = [
        item
        for region in words.regions(tags, scheme.vocabulary)
        for item in _items(words, region, min(flat[w].confidence for w in region.words), scheme)
    ]
    score = fmean(flat[word].confidence for word in wanted) if wanted else 1.0
    return TaskPrediction(version, round(score, 4), result)


def read(
    words: AlignedWords, result: Sequence[dict[str, Any]], scheme: Scheme, where: str
) -> Placed:
    """Read an annotation. The items of one region share its id, and make one label together."""
    parts: dict[tuple[str, int, int], list[Label]] = defaultdict(list)
    unreadable = []
    for item in result:
        control = scheme.controls.get(str(item.get("from_name")))
        if control is None:
            continue
        try:
            value = msgspec.convert(item.get("value"), _Value)
        except msgspec.ValidationError as error:
            unreadable.append(words.unplaced(where, 0, 0, f"A region cannot be read: {error}."))
            continue
        meanings = (scheme.meaning(control, path) for path in value.paths())
        parts[str(item.get("id")), value.start, value.end] += meanings
    marks = [
        Mark(start, end, label, int(own[1]) if (own := _OWN_ID.fullmatch(region)) else None)
        for (region, start, end), meanings in parts.items()
        for label in _combined(meanings, scheme)
    ]
    complete = scheme.offers_every_head and not unreadable
    placed = words.place(marks, scheme.vocabulary, where, complete=complete)
    return Placed(placed.sentences, unreadable + placed.unplaced)


def _items(
    words: AlignedWords, region: Region, score: float, scheme: Scheme
) -> Iterator[dict[str, Any]]:
    start, end = region.start, region.end
    place = region.words[0] - words.touching(start, end).start
    for control, paths in scheme.show(region.tag):
        values = paths if control.kind == "taxonomy" else [value for (value,) in paths]
        yield {
            "id": f"w{start}-{place}",
            "from_name": control.name,
            "to_name": scheme.text_name,
            "type": control.kind,
            "score": round(score, 4),
            "value": {"start": start, "end": end, "text": words.text[start:end]}
            | {control.kind: values},
        }


def _combined(parts: Sequence[Label], scheme: Scheme) -> list[Label]:
    """Make one label of a region's parts. Two heads stay two, to be reported as a conflict."""
    heads = {part.head for part in parts} - {None}
    if len(heads) > 1 or not scheme.vocabulary.is_morphology or not parts:
        return list(parts)
    values: dict[str, set[str]] = defaultdict(set)
    for name, value in chain.from_iterable(part.features for part in parts):
        values[name].add(value)
    head = next(iter(heads), None)
    features = {name: ",".join(sorted(chosen, key=str.lower)) for name, chosen in values.items()}
    is_open = all(part.open for part in parts) and not scheme.offers_all_features(head)
    return [labels.parse(labels.compose(head, features, open=is_open))]
