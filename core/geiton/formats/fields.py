"""What a table's columns and a record's lists hold, and so which is of which layer.

A name decides. Values are looked at only where there is none, and a tie is refused.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import islice
from shlex import quote
from typing import NamedTuple

from geiton.document import ENTITIES, LEMMAS, MORPHOLOGY, UNNAMED, UPOS, XPOS
from geiton.entities import is_iob
from geiton.errors import quoted
from geiton.formats import drafts, headings, jsontext
from geiton.formats.drafts import ReadContext, are_entities, are_mostly_entities, are_mostly_upos
from geiton.labels import NOTHING, UPOS_TAGS, are_upos
from geiton.settings import BUILT_IN_LAYERS
from geiton.text.spelling import Speller

BLANK = ("", NOTHING)
NUMBER = re.compile(r"[-+]?\d[\d.,:/ T-]*")

_CHUNKS = "chunks"
_PARTS_OF_SPEECH = (MORPHOLOGY, UPOS, XPOS)
_PHRASES = re.compile("[NVP][PC]|ADJP|ADVP|SBAR|PRT|CONJP|INTJ|LST|UCP")
_CODE = re.compile(r"[A-Z][a-z]{0,2}[A-Z]\w{0,5}|[\W_]{1,3}|[A-Za-z]+[-:=+(][\w:=+(),.-]*[-:=)]\w*")
_FEW_CODES, _FEW_NAMES = 60, 30
_SPELLER = Speller()


class Field(NamedTuple):
    """A column or a list, with a value for each word."""

    name: str
    cells: Sequence[str]
    kind: str | None
    """`UPOS`, `ENTITIES` or `_CHUNKS` by `familiar_kind`, `XPOS` for other tags, or none."""

    @property
    def tags(self) -> set[str]:
        return set(self.cells).difference(BLANK)


def named_layers(names: Sequence[str], context: ReadContext) -> dict[str, int]:
    """Give the places among `names` of the lemmas, and of the layers that are looked for second."""
    wanted = {layer.name: headings.certain(layer) for layer in context.other_layers}
    found = {n: headings.find(names, own) for n, own in (wanted | {LEMMAS: headings.LEMMA}).items()}
    return {layer: place for layer, place in found.items() if place is not None}


def layers_of(
    fields: Mapping[str, Field], named: Collection[str], context: ReadContext, tag: str | None
) -> dict[str, str]:
    """Give the field of the tags that are looked for first, as `UNNAMED`, and of further layers.

    `fields` go by what `--tag-column` would call them, and `tag` is one that the user chose.
    Other fields have named the `named` layers.
    """
    tag = tag or _likeliest(fields, context, has_named=any(name != LEMMAS for name in named))
    found = {UNNAMED: tag} if tag else {}
    free = [layer for layer in context.other_layers if layer.name not in named]
    fitting = {
        UPOS: [layer for layer in free if layer.name == MORPHOLOGY],
        ENTITIES: [layer for layer in free if layer.kind == "span"],
        _CHUNKS: [layer for layer in free if layer.kind == "span" and layer.name != ENTITIES],
    }
    for kind, layers in fitting.items():
        own = _of_kind(fields, kind)
        if len(own) == 1 and own != [tag] and (layer := drafts.only_layer(layers, context)):
            found.setdefault(layer.name, own[0])
    return found


def _likeliest(fields: Mapping[str, Field], context: ReadContext, *, has_named: bool) -> str | None:
    layer = context.tag_layer
    names = {key: headings.heading(field.name) for key, field in fields.items()}
    if headed := [key for name in headings.likely(layer) for key in names if names[key] == name]:
        if names[headed[0]] in headings.certain(layer) or layer.name not in _PARTS_OF_SPEECH:
            return headed[0]
        # Either of `pos` and `tag` may be the coarse one.
        fitting = (XPOS, None) if layer.name == XPOS else (UPOS,)
        return min(headed, key=lambda key: fields[key].kind not in fitting)
    upos = sorted(_of_kind(fields, UPOS), key=lambda key: not are_upos(fields[key].tags))[:1]
    others = _of_kind(fields, XPOS)
    others = [key for key in others if are_codes(fields[key].tags)] or others
    spans = [key for key, field in fields.items() if field.kind in (ENTITIES, _CHUNKS)]
    if layer.name in BUILT_IN_LAYERS:
        spans = _of_kind(fields, ENTITIES) or spans
    own, *alternatives = {
        MORPHOLOGY: (upos, spans, others),
        UPOS: (upos, others, spans),
        XPOS: (others, upos, spans),
        ENTITIES: (spans, others, upos),
    }[headings.built_in_like(layer)]
    chosen = own if own or has_named else next(filter(None, alternatives), [])
    if len(chosen) > 1:
        cause = f"The tags could be in column {' or '.join(chosen[:10])}. Choose one:"
        raise drafts.open_reading(context.name, cause, as_tags({k: fields[k] for k in chosen}))
    return chosen[0] if chosen else None


def as_tags(fields: Mapping[str, Field]) -> dict[str, str]:
    """Offer each field as the tags, for `open_reading`."""
    filled = islice(((key, tags) for key, field in fields.items() if (tags := field.tags)), 10)
    return {f"--tag-column {quote(key)}": f"tags, as {quoted(min(tags))}" for key, tags in filled}


def _of_kind(fields: Mapping[str, Field], kind: str) -> list[str]:
    """Name the fields of a kind. Of entities, name only the one that the others are nested in."""
    keys = [key for key, field in fields.items() if field.kind == kind]
    if kind == ENTITIES and len(keys) > 1:
        inside = [
            {n for n, cell in enumerate(fields[key].cells) if cell not in ("O", *BLANK)}
            for key in keys
        ]
        for key, outer in zip(keys, inside, strict=True):
            is_tied = fields[key].name and inside.count(outer) > 1  # Without names, order decides.
            if not is_tied and all(10 * len(inner - outer) <= len(inner) for inner in inside):
                return [key]
    return keys


def count_unread(name: str | int, values: Iterable[object], context: ReadContext) -> None:
    """Report a column or field that is left out, by its name or its number from 1."""
    count = sum(value not in (None, *BLANK, "-", "O", [], {}) for value in values)
    shown = quoted(name) if isinstance(name, str) else name
    context.warn(f"The values of column {shown} were not read.", count)


def familiar_kind(tags: set[str]) -> str | None:
    """Tell UPOS, entity tags and chunk tags, but for a few slips, from all else."""
    if tags and (are_entities(tags) or are_mostly_entities(tags)):
        types = {tag[2:] for tag in tags if len(tag) > 1}
        return _CHUNKS if types and all(map(_PHRASES.fullmatch, types)) else ENTITIES
    return UPOS if tags and are_mostly_upos(tags) else None


def kind_of(cells: Sequence[str], words: Sequence[str]) -> str | None:
    """Tell tags from lemmas, glosses, scores and texts: they are familiar, or they are few."""
    tags, forms = set(cells).difference(BLANK), len(set(words))
    if (kind := familiar_kind(tags)) or tags <= {"-"}:
        return kind
    if are_numbers(tags):
        return XPOS if max(map(len, tags)) < 3 and len(tags) <= _FEW_NAMES else None
    few = _FEW_CODES if are_codes(tags) else 0 if " " in "".join(tags) else min(_FEW_NAMES, forms)
    is_closed = len(tags) <= max(few, 0.7 * forms)
    return XPOS if is_closed and not is_prose(tags) and not are_lemmas(cells, words) else None


def is_code(cell: str) -> bool:
    """Tell a tag such as `NNS`, `NoCm`, `noun`, `B-loc`, `n-s--` or `,` from a word or a number."""
    head = cell[:100].split("|")[0]
    is_spelled_so = head.isupper() or bool(_CODE.fullmatch(head))
    return (is_spelled_so and " " not in head) or head.upper() in UPOS_TAGS or is_iob([head])


def are_codes(cells: Iterable[str]) -> bool:
    lettered = {cell for cell in cells if any(map(str.isalpha, cell[:100]))}
    return 2 * sum(map(is_code, lettered)) > len(lettered)


def are_numbers(cells: Collection[str]) -> bool:
    return 2 * sum(bool(NUMBER.fullmatch(cell)) for cell in cells) > len(cells)


def are_lemmas(cells: Sequence[str], words: Sequence[str]) -> bool:
    """Tell whether most of a column's values begin as their words do."""

    def resembles(word: str, cell: str) -> bool:
        one, other = _SPELLER.bare(word[:20]), _SPELLER.bare(cell[:20])
        return one == other or (not cell.isupper() and len(one) > 2 and one[:3] == other[:3])

    pairs = [
        pair for pair in islice(zip(words, cells, strict=True), 2_000) if pair[0][:1].isalpha()
    ]
    return 2 * sum(resembles(*pair) for pair in pairs) >= len(pairs) > 0


def is_prose(values: Iterable[object]) -> bool:
    """Tell whether a field's values are mostly running text rather than names, ids or numbers."""
    texts = [v for v in values if isinstance(v, str) and v and jsontext.listed(v) is None]
    running = sum(
        sum(word[0].isalpha() for word in text[:200].split()) >= 3
        or (" " in text and text[-1] in ".!?;")
        or text[-1] in "。！？"
        for text in texts
    )
    return 2 * running >= len(texts) > 0


def has_punctuation(words: Iterable[str]) -> bool:
    return any(len(word) == 1 and not word.isalnum() for word in words)
