"""Labelling configs: the one that a tag set calls for, and what any other can show of a tag."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from geiton.errors import ConflictError, InvalidInputError, LimitError
from geiton.labels import Label
from geiton_service.integrations import safe_xml
from geiton_service.integrations.vocabulary import TagParts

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
