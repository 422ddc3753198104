"""A layer's tag set as tools see it: in parts, of which a tool may show and send only some."""

from dataclasses import dataclass
from functools import cache
from typing import Self

from geiton import labels
from geiton.document import MORPHOLOGY
from geiton.errors import InvalidInputError
from geiton.labels import NOTHING, Label
from geiton_server.answers import tag_set
from geiton_server.corpus.tagsets import AllowedTags
from geiton_server.storage.models import Model
from geiton_service.http.context import store

_NOMINAL = ("ADJ", "DET", "NOUN", "NUM", "PRON", "PROPN")
_VERBAL = ("AUX", "VERB")
UD_FEATURES = {
    "Aspect": ("Imp Perf Prog", _VERBAL),
    "Case": ("Abl Acc Dat Gen Ins Loc Nom Voc", _NOMINAL + _VERBAL),
    "Definite": ("Def Ind", ("ADJ", "DET", "NOUN")),
    "Degree": ("Cmp Pos Sup", ("ADJ", "ADV")),
    "Gender": ("Com Fem Masc Neut", _NOMINAL + _VERBAL),
    "Mood": ("Cnd Imp Ind Sub", _VERBAL),
    "Number": ("Plur Sing", _NOMINAL + _VERBAL),
    "NumType": ("Card Ord", ("ADJ", "NUM")),
    "Person": ("1 2 3", ("PRON", *_VERBAL)),
    "Poss": ("Yes", ("DET", "PRON")),
    "PronType": ("Art Dem Ind Int Neg Prs Rel Tot", ("DET", "PRON")),
    "Tense": ("Fut Past Pres", _VERBAL),
    "VerbForm": ("Conv Fin Inf Part", _VERBAL),
    "Voice": ("Act Pass", _VERBAL),
}
"""What to offer while a model has no tag set of its own: values, and the heads that take them."""
WAY_OUT = "Correct it, or declare it with PUT /v1/models/{name}/tags, and send it again."


class TagParts:
    """The heads and features of one layer's tags. A span's type, such as `LOC`, is its head."""

    def __init__(self, tags: AllowedTags, *, new_tags: bool = False) -> None:
        self._tags = tags
        self._takes_any = new_tags or (tags.undefined and not tags.all_of_ud)
        self.layer = tags.layer.name
        self.has_spans = tags.layer.kind == "span"
        self.is_morphology = self.layer == MORPHOLOGY
        self.heads: dict[str, set[str]] = {}
        """Each head, and the names of the features that go with it."""
        self.features: dict[str, set[str]] = {}
        """Each feature, and its values."""
        for tag in tags.tags:
            self._add(self.parts(tag))
        if tags.all_of_ud and self.is_morphology:
            for name, (values, heads) in UD_FEATURES.items():
                for head in heads:
                    self._add(Label(head, tuple((name, value) for value in values.split())))
        self.restrict = cache(self._restrict)

    @classmethod
    def of(cls, model: Model, layer: str | None = None, *, new_tags: bool = False) -> Self:
        """Read the tag set of a model's layer, by default the main one."""
        with store().corpora.open(model) as ledger:
            return cls(tag_set(store(), model, ledger, layer), new_tags=new_tags)

    def parts(self, tag: str) -> Label:
        """Take one of the model's tags apart."""
        if self.has_spans:
            return Label(tag[2:] or None, ())
        return labels.parse(tag) if self.is_morphology else Label(tag, ())

    def read(self, value: str) -> Label:
        """Read a tool's label: `NOUN` or `Case=Acc` is part of a tag, `NOUN|Case=Acc` is one."""
        value = value.strip()
        if not self.is_morphology:
            return Label(value, ())
        if "=" in value.partition("|")[0]:
            return labels.parse(f"{NOTHING}|{value}")._replace(open=True)
        label = labels.parse(value)
        return label if label.features else label._replace(open=bool(self.features))

    @property
    def attributes(self) -> list[str]:
        """The names that an `Attribute` of these tags can have."""
        if self.is_morphology:
            return ["pos", "tag", "features", *sorted(self.features)]
        return ["pos", "tag"]

    def knows(self, label: Label) -> bool:
        return self._knows_head(label.head) and all(map(self._knows_feature, label.features))

    def _add(self, label: Label) -> None:
        present = [(name, value) for name, value in label.features if value != NOTHING]
        for name, value in present:
            self.features.setdefault(name, set()).add(value)
        if label.head is not None:
            self.heads.setdefault(label.head, set()).update(name for name, _ in present)

    def _knows_head(self, head: str | None) -> bool:
        return head is None or head in self.heads or self._takes_any

    def _knows_feature(self, feature: tuple[str, str]) -> bool:
        name, value = feature
        if self._takes_any or value == NOTHING or value in self.features.get(name, ()):
            return True
        return self._tags.all_of_ud and self._tags.allows(f"{NOTHING}|{name}={value}")

    def _restrict(self, label: Label) -> tuple[str | None, str | None]:
        """Give as much of a label as the tag set can take, and why, if that is not all of it.

        A new combination of known parts is taken: a tool offers the parts one by one.
        """
        if not self._knows_head(label.head):
            return None, f"{label.head!r:.60} is not in the tag set. {WAY_OUT}"
        known = tuple(filter(self._knows_feature, label.features))
        reason = None
        if known != label.features:
            name, value = next(feature for feature in label.features if feature not in known)
            reason = f"{name + '=' + value!r:.60} is not in the tag set. {WAY_OUT}"
        is_open = label.open or bool(reason) or self._is_incomplete(label)
        label = Label(label.head, known, is_open)
        if label.head is None and not known:
            return None, reason
        try:
            return labels.canonical(str(label)), reason
        except InvalidInputError as error:
            return None, str(error)

    def _is_incomplete(self, label: Label) -> bool:
        """Tell a noun whose features nobody filled in from a word that has none."""
        if not self.is_morphology or label.head is None:
            return False
        if self._tags.all_of_ud:
            return not label.features and label.head in _NOMINAL + _VERBAL
        return str(label) not in self._tags.tags and self._tags.allows(f"{label}|*")


@dataclass(frozen=True)
class Attribute:
    """The part of a tag that a tool shows: `pos`, `features`, one feature, or the whole `tag`."""

    name: str
    tagset: TagParts

    def value(self, tag: str) -> str | None:
        """Give a tag's value for this attribute, if it has one."""
        label = self.tagset.parts(tag)
        if self.name == "pos" or not self.tagset.is_morphology:
            return label.head
        if self.name == "tag":
            return tag
        present = {name: value for name, value in label.features if value != NOTHING}
        if self.name == "features":
            return None if label.open else "|".join(map("=".join, present.items())) or None
        return present.get(self.name)

    def label(self, value: str) -> Label:
        """Give what a value of this attribute says about a word."""
        if self.name == "pos" or not self.tagset.is_morphology:
            return self.tagset.read(value)
        if self.name == "tag":
            return labels.parse(value.strip())
        if self.name == "features":
            return labels.parse(f"{NOTHING}|{value.strip()}")
        return Label(None, ((self.name, value.strip()),), open=True)
