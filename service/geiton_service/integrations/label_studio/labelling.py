"""Labelling configs, and tagged words as the regions that a config calls for."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain
from statistics import fmean
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import msgspec
from msgspec import Struct

from geiton import labels
from geiton.errors import ConflictError, InvalidInputError, LimitError
from geiton.labels import NOTHING, Label
from geiton.limits import MAX_SENTENCE_WORDS
from geiton.results import Word
from geiton_service.integrations import safe_xml
from geiton_service.integrations.label_studio.messages import Asked, Task
from geiton_service.integrations.spans import AlignedWords, Mark, Placed, Region
from geiton_service.integrations.tagsets import TagParts

Path = tuple[str, ...]
"""One value of a control. Only a taxonomy's has several steps."""
MAX_CONFIG_CHARACTERS = 1_000_000
_KINDS = ("labels", "choices", "taxonomy")
_OWN_ID = re.compile(r"w[0-9]+-([0-9]{1,4})")
"""A predicted region's id: its start, and which of the words that share that span it is."""
_UNNAMED_KEY = "$undefined$"
"""Where Label Studio puts each line of an imported text file."""


def write_config(tagset: TagParts, *, features: bool = True) -> str:
    """Offer the heads as labels, and for a chosen word the features that go with its head."""
    if not tagset.heads:
        raise ConflictError(
            "The model has no tags to offer yet. Upload a labelled file, or declare them with "
            "PUT /v1/models/{name}/tags."
        )
    main = "label" if tagset.has_spans else "pos"
    view = Element("View")
    SubElement(view, "Header", value="$question", size="5")
    offer = SubElement(view, "Labels", name=main, toName="text")
    for head in sorted(tagset.heads):
        SubElement(offer, "Label", value=head)
    SubElement(view, "Text", name="text", value="$text", showLabels="true")
    for name in sorted(tagset.features, key=str.lower) if features else ():
        heads = sorted(head for head, names in tagset.heads.items() if name in names)
        when = {"visibleWhen": "region-selected", "whenTagName": main}
        when["whenLabelValue"] = ",".join(heads)
        row = SubElement(view, "View", when, style="display: flex; align-items: baseline")
        SubElement(row, "Header", value=name, style="font-size: 1rem; margin: 0; min-width: 7rem")
        # Named in the control too, so that a word that changes its head loses these features.
        choices = SubElement(row, "Choices", when, name=name, toName="text")
        choices.attrib.update(perRegion="true", showInline="true")
        for value in sorted(tagset.features[name]):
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


class LabellingConfig:
    """What a project's config means for one model. Controls for other models are left alone."""

    def __init__(self, xml: str, tagset: TagParts) -> None:
        if len(xml) > MAX_CONFIG_CHARACTERS:
            subject = "The number of characters in the labelling config"
            raise LimitError(subject, len(xml), MAX_CONFIG_CHARACTERS, "Shorten it.")
        self.tagset = tagset
        self._feature_names = {name.casefold(): name for name in tagset.features}
        root = safe_xml.parse(xml, "The labelling config")
        self.text_name, self.data_key = _labelled_text(root)
        controls = list(_controls(root, self.text_name))
        self._offers = {control.name: self._known_options(control) for control in controls}
        region_controls = [control for control in controls if control.kind == "labels"]
        ours = [control for control in controls if self._offers[control.name]] or region_controls
        self.controls = {control.name: control for control in ours}
        self._region_control = next(
            (control for control in region_controls if control in ours), region_controls[0]
        )
        offered = [label for offer in self._offers.values() for label in offer.values()]
        self._heads = {label.head for label in offered}
        self._features = {name for label in offered for name, _ in label.features}
        self.values_for = cache(self._values_for)

    @property
    def offers_every_head(self) -> bool:
        return self._heads >= self.tagset.heads.keys()

    def offers_all_features(self, head: str | None) -> bool:
        """Tell whether a feature that nobody chose for such a word is absent, or only unknown."""
        wanted = self.tagset.heads.get(head or "", self.tagset.features.keys())
        return bool(self._features) and self._features >= wanted

    def meaning(self, control: Control, path: Path) -> Label:
        """Give what one of a control's values says about a word."""
        named = self._feature_names.get(control.name.casefold())
        if self.tagset.is_morphology and "=" not in path[-1] and (named or len(path) > 1):
            return Label(None, ((named or path[-2], path[-1]),), open=True)
        return self.tagset.read(path[-1])

    def _known_options(self, control: Control) -> dict[Path, Label]:
        meanings = ((path, self.meaning(control, path)) for path in control.options)
        return {
            path: label
            for path, label in meanings
            if self.tagset.knows(label)
            # A model with no tag set takes any head, but only from a control that draws spans.
            and (control.kind == "labels" or label.head in (None, *self.tagset.heads))
        }

    def _values_for(self, tag: str) -> list[tuple[Control, list[Path]]]:
        """Give the values that each control has for a tag. Label Studio would store others too."""
        label = self.tagset.parts(tag)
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
        region = self._region_control
        if region.name in self.controls or len(region.options) != 1:
            return []
        return [(region, list(region.options)), *shown]


def _is_part(part: Label, whole: Label) -> bool:
    return part.head in (None, whole.head) and set(part.features) <= set(whole.features)


def _labelled_text(root: Element) -> tuple[str, str]:
    """Find the name of the Text that is labelled, and its key in a task's data."""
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
        if leaves := _options(branch):
            paths += [(_value(branch), _value(leaf)) for leaf in leaves]
        else:
            paths.append((_value(branch),))
    return paths


def _options(tags: Iterable[Element]) -> list[Element]:
    return [tag for tag in tags if tag.tag in ("Label", "Choice") and _value(tag)]


def _value(option: Element) -> str:
    return option.get("alias") or option.get("value", "")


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


def text_of(task: Task, config: LabellingConfig) -> str:
    text = task.data.get(config.data_key, task.data.get(_UNNAMED_KEY))
    if not isinstance(text, str):
        raise InvalidInputError(f"The task has no text under {config.data_key!r:.60}.")
    return text


def predict(
    words: AlignedWords, tagged: Sequence[Word], config: LabellingConfig, asked: Asked, version: str
) -> TaskPrediction:
    """Suggest tags for the words asked about, or all. Submitting makes each suggestion a label."""
    wanted: Sequence[int] = range(len(tagged))
    if asked.targets and len(tagged) <= MAX_SENTENCE_WORDS and not config.tagset.has_spans:
        wanted = sorted({word for span in asked.targets for word in words.touching(*span)})
    tags: list[str | None] = [None] * len(tagged)
    for word in wanted:
        tags[word] = None if tagged[word].tag == NOTHING else tagged[word].tag
    result = [
        item
        for region in words.regions(tags, config.tagset)
        for item in _items(words, region, min(tagged[w].confidence for w in region.words), config)
    ]
    score = fmean(tagged[word].confidence for word in wanted) if wanted else 1.0
    return TaskPrediction(version, round(score, 4), result)


def read(
    words: AlignedWords, result: Sequence[dict[str, Any]], config: LabellingConfig, where: str
) -> Placed:
    """Read an annotation. The items of one region share its id, and make one label together."""
    parts: dict[tuple[str, int, int], list[Label]] = defaultdict(list)
    unreadable = []
    for item in result:
        control = config.controls.get(str(item.get("from_name")))
        if control is None:
            continue
        try:
            value = msgspec.convert(item.get("value"), _Value)
        except msgspec.ValidationError as error:
            unreadable.append(words.unplaced(where, 0, 0, f"A region cannot be read: {error}."))
            continue
        meanings = (config.meaning(control, path) for path in value.paths())
        parts[str(item.get("id")), value.start, value.end] += meanings
    marks = [
        Mark(start, end, label, int(own[1]) if (own := _OWN_ID.fullmatch(region)) else None)
        for (region, start, end), meanings in parts.items()
        for label in _combined(meanings, config)
    ]
    complete = config.offers_every_head and not unreadable
    placed = words.place(marks, config.tagset, where, complete=complete)
    return Placed(placed.sentences, unreadable + placed.unplaced, placed.widened)


def _items(
    words: AlignedWords, region: Region, score: float, config: LabellingConfig
) -> Iterator[dict[str, Any]]:
    start, end = region.start, region.end
    place = region.words[0] - words.touching(start, end).start
    for control, paths in config.values_for(region.tag):
        values = paths if control.kind == "taxonomy" else [value for (value,) in paths]
        yield {
            "id": f"w{start}-{place}",
            "from_name": control.name,
            "to_name": config.text_name,
            "type": control.kind,
            "score": round(score, 4),
            "value": {"start": start, "end": end, "text": words.text[start:end]}
            | {control.kind: values},
        }


def _combined(parts: Sequence[Label], config: LabellingConfig) -> list[Label]:
    """Make one label of a region's parts. Two heads stay two, to be reported as a conflict."""
    heads = {part.head for part in parts} - {None}
    if len(heads) > 1 or not config.tagset.is_morphology or not parts:
        return list(parts)
    values: dict[str, set[str]] = defaultdict(set)
    for name, value in chain.from_iterable(part.features for part in parts):
        values[name].add(value)
    head = next(iter(heads), None)
    features = {name: ",".join(sorted(chosen, key=str.lower)) for name, chosen in values.items()}
    is_open = all(part.open for part in parts) and not config.offers_all_features(head)
    return [labels.parse(labels.compose(head, features, open=is_open))]
