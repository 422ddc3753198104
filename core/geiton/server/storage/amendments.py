"""What the versions of a refit add to it: corrected sentences and renamed tags, in order."""

import zlib
from collections.abc import Iterable, Sequence

import msgspec
from msgspec import Struct, structs

from geiton.corpus import Sentence
from geiton.tagger import Tagger


class TagRenaming(Struct, frozen=True, omit_defaults=True):
    """New names for tags, from the corpus change of this number; or that change's undoing."""

    change: int
    names: dict[str, str]
    undone: bool = False


Amendment = Sequence[Sentence] | TagRenaming
"""A sentence with its repeats, as they are now labelled, or a renaming."""

_decoder = msgspec.json.Decoder(list[Sentence] | TagRenaming)


def pack(amendment: Amendment) -> bytes:
    if not isinstance(amendment, TagRenaming):
        amendment = [structs.replace(sentence, comments=(), rows=()) for sentence in amendment]
    return zlib.compress(msgspec.json.encode(amendment))


def unpack(item: bytes) -> Amendment:
    amendment: Amendment = _decoder.decode(zlib.decompress(item))
    return amendment


def undone_renamings(amendments: Iterable[Amendment]) -> set[int]:
    return {a.change for a in amendments if isinstance(a, TagRenaming) and a.undone}


def replay(tagger: Tagger, amendments: Sequence[Amendment]) -> Tagger:
    """Apply amendments in as few steps as their order allows."""
    undone = undone_renamings(amendments)
    latest: dict[str, Sequence[Sentence]] = {}
    for amendment in amendments:
        if not isinstance(amendment, TagRenaming):
            latest[amendment[0].key] = amendment
        elif amendment.change not in undone:
            tagger = _amended(tagger, latest.values()).renamed(amendment.names)
            latest = {}
    return _amended(tagger, latest.values())


def _amended(tagger: Tagger, groups: Iterable[Sequence[Sentence]]) -> Tagger:
    return tagger.amend([sentence for group in groups for sentence in group])
