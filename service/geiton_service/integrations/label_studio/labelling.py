"""Labelling configs, and tagged words as the regions that a config calls for."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from itertools import chain
from statistics import fmean
from typing import Annotated, Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import msgspec
from msgspec import Meta, Struct

from geiton import labels
from geiton.errors import ConflictError, InvalidInputError, LimitError
from geiton.labels import Label
from geiton.limits import MAX_SENTENCE_WORDS
from geiton.results import TaggedWord
from geiton_service.integrations import safe_xml
from geiton_service.integrations.spans import AlignedWords, Mark, Placed, Region
from geiton_service.integrations.tagsets import TagParts

# The parts of Label Studio's messages that Geiton reads. Its secrets are not among them.


Id = Annotated[int, Meta(ge=0, le=10**18)]
Moment = Annotated[datetime, Meta(tz=True)]
PROJECT_KEY = r"^[0-9]{1,19}\.[0-9]{1,19}$"
SOURCE = "label-studio"
OWN_KEY = "geiton"
"""The key in a task's data under which the connector notes what Geiton asked."""


class Asked(Struct):
    """The requests that a task stands for, and their words' tokens as spans of its text."""

    requests: Annotated[list[str], Meta(max_length=MAX_SENTENCE_WORDS)] = []
    targets: Annotated[list[tuple[int, int]], Meta(max_length=MAX_SENTENCE_WORDS)] = []


class Person(Struct):
    id: Id


class Annotation(Struct):
    id: Id
    result: list[dict[str, Any]] | None = None
    completed_by: Id | Person | None = None
    was_cancelled: bool = False
    updated_at: Moment | None = None


class Task(Struct):
    id: Id = 0
    data: dict[str, Any] = {}
    annotations: list[Annotation] = []


class Project(Struct):
    id: Id
    created_at: Moment | None = None
    label_config: str | None = None

    @property
    def key(self) -> str:
        """Name it as its predict calls do. The time tells apart two servers' projects."""
        return f"{self.id}.{int(self.created_at.timestamp()) if self.created_at else 0}"


class WebhookCall(Struct):
    action: str
    project: Project | None = None
    annotation: Annotation | list[Annotation] | None = None
    task: Task | list[Task] | None = None
    annotations: list[Annotation] = []
    tasks: list[Task] = []


class PredictCall(Struct):
    tasks: list[Task]
    label_config: str | None = None


class TrainCall(Struct):
    project: Annotated[str, Meta(pattern=PROJECT_KEY)]
    label_config: str
    annotations: list[Task] = []


def asked_in(data: dict[str, Any]) -> Asked:
    try:
        return msgspec.convert(data.get(OWN_KEY, {}), Asked)
    except msgspec.ValidationError:
        return Asked()  # The key is someone else's.


def annotator_of(project: str) -> str:
    """Name the annotator to whom a project's requests are leased."""
    return f"Label Studio project {project}"


# Labelling configs: the one that a tag set calls for, and what any other can show of a tag.


Path = tuple[str, ...]
"""One value of a control. Only a taxonomy's has several steps."""
MAX_CONFIG_CHARACTERS = 1_000_000
_KINDS = ("labels", "choices", "taxonomy")


def write_config(vocabulary: TagParts, *, features: bool = True) -> str:
    """Offer the heads as labels, and for a chosen word the features that go with its head."""
    if not vocabulary.heads:
        raise ConflictError(
            "The model has no tags to offer yet. Upload a labelled file, or declare them with "
            "PUT /v1/models/{name}/tags."
        )
    main = "label" if vocabulary.is_entities else "pos"
    view = Element("View")
    SubElement(view, "Header", value="$question", size="5")
    offer = SubElement(view, "Labels", name=main, toName="text")
    for head in sorted(vocabulary.heads):
        SubElement(offer, "Label", value=head)
    SubElement(view, "Text", name="text", value="$text", showLabels="true")
    for name in sorted(vocabulary.features, key=str.lower) if features else ():
        heads = sorted(head for head, names in vocabulary.heads.items() if name in names)
        when = {"visibleWhen": "region-selected", "whenTagName": main}
        when["whenLabelValue"] = ",".join(heads)
        row = SubElement(view, "View", when, style="display: flex; align-items: baseline")
        SubElement(row, "Header", value=name, style="font-size: 1rem; margin: 0; min-width: 7rem")
        # Named in the control too, so that a word that changes its head loses these features.
        choices = SubElement(row, "Choices", when, name=name, toName="text")
        choices.attrib.update(perRegion="true", showInline="true")
        for value in sorted(vocabulary.features[name]):
            SubElement(choices, "Choice", value=value)
    indent(view)
    return tostring(view, encoding="unicode") + "\n"


@dataclass(frozen=True)
class Control:
    """A Labels, or a Choices or Taxonomy that applies to a region."""

    name: str
    kind: str
    multiple: bool
    options: tuple[Path, ...]


class Scheme:
    """What a project's config means for one model. Controls for other models are left alone."""

    def __init__(self, config: str, vocabulary: TagParts) -> None:
        if len(config) > MAX_CONFIG_CHARACTERS:
            subject = "The number of characters in the labelling config"
            raise LimitError(subject, len(config), MAX_CONFIG_CHARACTERS, "Shorten it.")
        self.vocabulary = vocabulary
        self._feature_names = {name.casefold(): name for name in vocabulary.features}
        root = safe_xml.parse(config, "The labelling config")
        self.text_name, self.data_key = _labelled_text(root)
        controls = list(_controls(root, self.text_name))
        self._offers = {control.name: self._known_options(control) for control in controls}
        drawing = [control for control in controls if control.kind == "labels"]
        ours = [control for control in controls if self._offers[control.name]] or drawing
        self.controls = {control.name: control for control in ours}
        self._drawing = next((control for control in drawing if control in ours), drawing[0])
        offered = [label for offer in self._offers.values() for label in offer.values()]
        self._heads = {label.head for label in offered}
        self._features = {name for label in offered for name, _ in label.features}
        self.show = cache(self._show)

    @property
    def offers_every_head(self) -> bool:
        return self._heads >= self.vocabulary.heads.keys()

    def offers_all_features(self, head: str | None) -> bool:
        """Tell whether a feature that nobody chose for such a word is absent, or only unknown."""
        wanted = self.vocabulary.heads.get(head or "", self.vocabulary.features.keys())
        return bool(self._features) and self._features >= wanted

    def meaning(self, control: Control, path: Path) -> Label:
        named = self._feature_names.get(control.name.casefold())
        if self.vocabulary.is_morphology and "=" not in path[-1] and (named or len(path) > 1):
            return Label(None, ((named or path[-2], path[-1]),), open=True)
        return self.vocabulary.read(path[-1])

    def _known_options(self, control: Control) -> dict[Path, Label]:
        meanings = ((path, self.meaning(control, path)) for path in control.options)
        return {
            path: label
            for path, label in meanings
            if self.vocabulary.knows(label)
            # A model with no tag set takes any head, but only from a control that draws spans.
            and (control.kind == "labels" or label.head in (None, *self.vocabulary.heads))
        }

    def _show(self, tag: str) -> list[tuple[Control, list[Path]]]:
        """Give each control's values for a tag. Label Studio would store any that it lacks."""
        label = self.vocabulary.parts(tag)
        shown = []
        for control in self.controls.values():
            offer = self._offers[control.name]
            fitting = [path for path, part in offer.items() if _is_part(part, label)]
            fitting.sort(key=lambda path: -len(offer[path].features))
            if fitting:
                shown.append((control, fitting if control.multiple else fitting[:1]))
        if not shown or any(control.kind == "labels" for control, _ in shown):
            return sorted(shown, key=lambda item: item[0].kind != "labels")
        # Choices need a region, which a project for features alone draws with its one label.
        is_plain = self._drawing.name not in self.controls and len(self._drawing.options) == 1
        return [(self._drawing, list(self._drawing.options)), *shown] if is_plain else []


def _is_part(part: Label, whole: Label) -> bool:
    return part.head in (None, whole.head) and set(part.features) <= set(whole.features)


def _labelled_text(root: Element) -> tuple[str, str]:
    labelled = {name for tag in root.iter("Labels") for name in _targets(tag)}
    for text in root.iter("Text"):
        name, value = text.get("name", ""), text.get("value", "")
        if name in labelled and value.startswith("$") and text.get("valueType") != "url":
            return name, value[1:]
    raise InvalidInputError(
        'The labelling config needs <Labels> for a <Text value="$…"> whose text is in the task. '
        "GET /integrations/label-studio/{name}/config gives one."
    )


def _targets(tag: Element) -> list[str]:
    return tag.get("toName", "").split(",")


def _controls(root: Element, text_name: str) -> Iterator[Control]:
    for tag in root.iter():
        kind = tag.tag.lower()
        is_per_region = kind == "labels" or tag.get("perRegion", "").lower() == "true"
        if kind in _KINDS and is_per_region and text_name in _targets(tag):
            is_taxonomy = kind == "taxonomy"
            options = _leaves(tag) if is_taxonomy else [(_value(o),) for o in _options(tag.iter())]
            multiple = is_taxonomy or tag.get("choice") == "multiple"
            yield Control(tag.get("name", ""), kind, multiple, tuple(options))


def _leaves(taxonomy: Element) -> list[Path]:
    """List a taxonomy's values down to the second level: a feature's name, then its value."""
    paths: list[Path] = []
    for branch in _options(taxonomy):
        paths += [(_value(branch), _value(leaf)) for leaf in _options(branch)]
        paths += [] if _options(branch) else [(_value(branch),)]
    return paths


def _options(tags: Iterable[Element]) -> list[Element]:
    return [tag for tag in tags if tag.tag in ("Label", "Choice") and _value(tag)]


def _value(option: Element) -> str:
    return option.get("alias") or option.get("value", "")


# Tagged words as Label Studio's regions, and its regions as marks.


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
