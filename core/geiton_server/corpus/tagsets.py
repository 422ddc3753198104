"""The tags that a model's annotators may use, and renaming them."""

import difflib
import re
from collections.abc import Iterable
from functools import partial
from typing import Literal

from geiton import entities, labels
from geiton.document import LEMMAS, MORPHOLOGY, SYNTAX, UPOS
from geiton.errors import InvalidInputError, NeedsConfirmationError, NotFoundError
from geiton.labels import NOTHING
from geiton.layers import is_root_relation, kind_of
from geiton.settings import Layer, Settings
from geiton_server.corpus.changes import Rename
from geiton_server.corpus.imports import check_tag_count
from geiton_server.corpus.ledger import Ledger
from geiton_server.corpus.writing import uploads_that_taught

# The features that Universal Dependencies defines for all languages, for catching typing slips.
#
# A language may add its own (https://universaldependencies.org/u/feat/), so this refuses only what
# is nearly one of these.


_LISTED = {
    "Abbr": "Yes",
    "Animacy": "Anim Hum Inan Nhum",
    "Aspect": "Hab Imp Iter Perf Prog Prosp",
    "Case": "Nom Gen Acc Dat Voc Loc Ins Abl Erg Abs Abe Add Ade All Ben Cau Cmp Cns Com Del Dis "
    "Ela Equ Ess Ill Ine Lat Par Per Sbe Sbl Spl Sub Sup Tem Ter Tra",
    "Clusivity": "Ex In",
    "Definite": "Com Cons Def Ind Spec",
    "Degree": "Abs Aug Cmp Dim Equ Pos Sup",
    "Evident": "Fh Nfh",
    "Foreign": "Yes",
    "Gender": "Com Fem Masc Neut",
    "Mood": "Adm Cnd Des Imp Ind Int Irr Jus Nec Opt Pot Prp Qot Sub",
    "NumType": "Card Dist Frac Mult Ord Range Sets",
    "Number": "Coll Count Dual Grpa Grpl Inv Pauc Plur Ptan Sing Tri",
    "Person": "0 1 2 3 4",
    "Polarity": "Neg Pos",
    "Polite": "Elev Form Humb Infm",
    "Poss": "Yes",
    "PronType": "Art Dem Emp Exc Ind Int Neg Prs Rcp Rel Tot",
    "Reflex": "Yes",
    "Tense": "Fut Imp Past Pqp Pres",
    "Typo": "Yes",
    "VerbForm": "Conv Fin Gdv Ger Inf Part Sup Vnoun",
    "Voice": "Act Antip Bfoc Cau Dir Inv Lfoc Mid Pass Rcp",
}
FEATURES = {name: values.split() for name, values in _LISTED.items()}
MIN_NAME_SIMILARITY = 0.8
_RELATIONS = (
    "acl advcl advmod amod appos aux case cc ccomp clf compound conj cop csubj dep det discourse "
    "dislocated expl fixed flat goeswith iobj list mark nmod nsubj nummod obj obl orphan parataxis "
    "punct reparandum root vocative xcomp"
)


def misspelt_feature(name: str, value: str) -> str | None:
    """Give the universal feature that this one is a letter or two away from, if it is not one."""
    if name not in FEATURES:
        plain = name.partition("[")[0]
        near = difflib.get_close_matches(plain, FEATURES, 1, MIN_NAME_SIMILARITY)
        is_slip = near and plain not in FEATURES and abs(len(near[0]) - len(plain)) < 2
        return f"{near[0]}={value}" if is_slip and value in FEATURES[near[0]] else None
    for part in value.split(","):
        if part != NOTHING and part not in FEATURES[name]:
            alike = [v for v in FEATURES[name] if v[0] == part[0] and abs(len(v) - len(part)) < 2]
            if alike:  # Of equally near ones, the first listed is the commonest.
                return f"{name}={max(alike, key=partial(_similarity, part))}"
    return None


def _similarity(one: str, other: str) -> float:
    return difflib.SequenceMatcher(None, one, other).ratio()


UD_FEATURE = re.compile(r"[A-Z][A-Za-z0-9]*(\[[a-z0-9]+\])?=(_|[A-Z0-9][A-Za-z0-9,]*)")
TagPart = Literal["tag", "head", "feature"]


class AllowedTags:
    """The tags declared, those in use, and those that the live version knows.

    Until tags are declared, those of uploaded suggestions count too.
    A UD model that was given neither tags nor a labelled training file starts with all of UD's.
    """

    def __init__(
        self, ledger: Ledger, layer: str | None = None, taught: Iterable[str] = ()
    ) -> None:
        self.layer = own = stored_layer(ledger.settings, layer)
        self.declared = ledger.declared_tags(layer)
        self.tags = {*self.declared, *ledger.tag_counts(layer), *taught}
        self.tags.update(() if self.declared else +ledger.tags_ever_suggested(layer))
        uploads = ledger.tables.sizes.all()[uploads_that_taught(own.name)]
        self.undefined = not (self.declared or taught or uploads)
        self.all_of_ud = self.undefined and own.name in (MORPHOLOGY, UPOS) and not own.column
        if self.all_of_ud:
            self.tags.update(labels.UPOS_TAGS)
        if own.name == SYNTAX:
            self.tags.update(_RELATIONS.split() if self.undefined else ["root"])
        if own.kind == "span":
            kinds = {tag[2:] for tag in self.tags if tag.startswith(("B-", "I-"))}
            self.tags.update(["O"], (f"{edge}-{kind}" for kind in kinds for edge in "BI"))

    def add(self, given: Iterable[str]) -> None:
        """Allow the tags of these labels too."""
        self.tags.update(filter(None, map(kind_of(self.layer).tag_in, given)))

    def check(self, label: str, *, new: bool = False) -> str:
        """Give a label's one spelling, or refuse it. `new` lets its tag join the tag set."""
        label = kind_of(self.layer).check(label)
        if self.allows(label):
            return label
        if new:
            self.add([label])
            check_tag_count(self.tags)
            return label
        tag = str(kind_of(self.layer).tag_in(label))
        if self.all_of_ud and (slip := self._slip(tag)):
            raise InvalidInputError(
                f"{slip[0]} is not in the tag set. Did you mean {slip[1]}? "
                "If not, add it as a new tag."
            )
        alike = difflib.get_close_matches(tag, self.tags, n=3, cutoff=0.5)
        hint = f" The closest are {', '.join(map(repr, alike))}." if alike else ""
        raise InvalidInputError(
            f"{tag!r} is not in the tag set.{hint} If it is meant, add it as a new tag."
        )

    def allows(self, given: str) -> bool:
        if (tag := kind_of(self.layer).tag_in(given)) is None or tag in self.tags:
            return True
        if self.layer.name == SYNTAX:
            return self.undefined and tag.partition(":")[0] in self.tags
        label = labels.parse(tag)
        if self.all_of_ud and self.layer.name == MORPHOLOGY:
            return (
                label.head in (None, *labels.UPOS_TAGS)
                and all(UD_FEATURE.fullmatch(f"{name}={value}") for name, value in label.features)
                and not self._slip(tag)
            )
        return not label.whole and any(
            labels.is_whole(whole) and labels.agree(tag, whole) for whole in self.tags
        )

    def _slip(self, tag: str) -> tuple[str, str] | None:
        """Find a feature that nobody has used and that is nearly one of UD's, and that one."""
        used = {feature for known in self.tags for feature in labels.parse(known).features}
        new = (feature for feature in labels.parse(tag).features if feature not in used)
        slips = ((f"{name}={value}", misspelt_feature(name, value)) for name, value in new)
        return next(((found, meant) for found, meant in slips if meant), None)


def tag_layer(settings: Settings, name: str | None) -> Layer:
    """Give a layer that has a tag set, by default the main one, or refuse."""
    if (layer := stored_layer(settings, name)).name == LEMMAS:
        raise InvalidInputError(
            f"The layer {layer.name} has no tag set. Name one of tags or spans, or syntax."
        )
    return layer


def checked_tag(layer: Layer, tag: str) -> str:
    """Give a member of a layer's tag set its one spelling, or refuse it."""
    if layer.name != SYNTAX:
        return kind_of(layer).check(tag)
    if not re.fullmatch(r"[^\s\d_|][^\s|]{0,99}", tag):
        raise InvalidInputError(f"{tag[:100]!r} is not a relation, like nsubj or acl:relcl.")
    return tag


def stored_layer(settings: Settings, name: str | None) -> Layer:
    """Give a layer that a corpus with these settings can hold, by default the main one."""
    if (layer := settings.layer(name)) not in settings.stored_layers:
        raise InvalidInputError(
            f"This model keeps no layer {layer.name}. Choose from "
            f"{', '.join(each.name for each in settings.stored_layers)}, or change its layers."
        )
    return layer


def plan_rename(
    ledger: Ledger,
    old: str,
    new: str,
    part: TagPart = "tag",
    *,
    layer: str | None = None,
    taught: Iterable[str] = (),
    confirmed: bool = False,
) -> Rename:
    """Rename a whole tag, a head such as `PROPN`, or a feature: `Case` or `Case=Dat`.

    An entity type is renamed whole. Making two features one must be `confirmed`.
    """
    old, new = (labels.canonical(old) if part == "tag" else old.strip()), new.strip()
    own = tag_layer(ledger.settings, layer)
    declared = ledger.declared_tags(layer)
    # An undo can bring back a tag that is now only in the history.
    tags = {*declared, *ledger.tags_ever_used(layer), *ledger.tags_ever_suggested(layer), *taught}
    if own.name == SYNTAX and is_root_relation(old) != is_root_relation(checked_tag(own, new)):
        raise InvalidInputError(
            f"{old} cannot become {new}: the relation root goes with the head 0. Correct the arcs."
        )
    is_entity_type = own.kind == "span" and part != "feature"
    if is_entity_type:
        old, new, part = *_entity_types(old, new), "head"
    if any(character.isspace() for character in new) and not is_entity_type:
        raise InvalidInputError(f"{new!r} holds a space, which CoNLL-U allows in no tag.")
    renamed = {tag: _renamed(tag, old, new, part) for tag in sorted(tags)}
    names = {tag: name for tag, name in renamed.items() if name != tag}
    if not names:
        raise NotFoundError(
            f"No tag would change: none has the {part} {old!r}, or the new name is the same."
        )
    if part == "feature":
        _check_features(names, {*declared, *ledger.tag_counts(layer)}, old, new, confirmed)
    return Rename(own.name, {tag: labels.canonical(name) for tag, name in names.items()})


def _entity_types(old: str, new: str) -> tuple[str, str]:
    """Give the types that two tags or types name, since a span's words must keep one type."""
    edges = {name[:2] for name in (old, new) if name[:2] in ("B-", "I-")}
    if len(edges) > 1 or old == entities.OUTSIDE:
        raise InvalidInputError(
            f"Renaming {old} to {new} would break entities apart. Rename a type, as LOC to PLACE."
        )
    return (old.removeprefix(min(edges)), new.removeprefix(min(edges))) if edges else (old, new)


def _check_features(
    names: dict[str, str], in_use: set[str], old: str, new: str, confirmed: bool
) -> None:
    old_name, new_name = old.partition("=")[0], new.partition("=")[0]
    if old_name == new_name:
        return
    for tag in names:
        if new_name in dict(labels.parse(tag).features):
            raise InvalidInputError(
                f"{tag} has both {old_name} and {new_name}, so they cannot become one feature."
            )
    if not confirmed and any(new_name in dict(labels.parse(tag).features) for tag in in_use):
        raise NeedsConfirmationError(
            f"{new_name} is a feature already. Renaming {old} to {new} makes the two one feature."
        )


def _renamed(tag: str, old: str, new: str, part: TagPart) -> str:
    label = labels.parse(tag)
    if part == "tag":
        return new if tag == old else tag
    if part == "head":
        if tag[:2] in ("B-", "I-") and tag[2:] == old:
            return new if new == entities.OUTSIDE else tag[:2] + new
        return str(label._replace(head=new)) if label.head == old else tag
    if ("=" in old) != ("=" in new):
        raise InvalidInputError(
            "Rename a feature as `Case` to `Kasus`, or `Case=Dat` to `Case=Gen`."
        )
    new_name, _, new_value = new.partition("=")
    features = tuple(
        (new_name, new_value or value) if old in (name, f"{name}={value}") else (name, value)
        for name, value in label.features
    )
    return str(label._replace(features=features))
