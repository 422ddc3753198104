"""Word lists: a form on each line, or a Hunspell dictionary."""

import re
from collections.abc import Iterator
from os import PathLike
from pathlib import Path

from geiton.errors import FormatError, InvalidInputError, LimitError, NotFoundError, appended
from geiton.formats import hunspell
from geiton.formats.source import TextSource, unpacked_name
from geiton.text.lexicon import MAX_FORMS, Lexicon

_COLUMNS = re.compile(r"[\s,;]+")
_FLAGS = re.compile(r"(?<!\\)/")


def read_lexicon(path: str | PathLike[str], encoding: str | None = None) -> Lexicon:
    """Read a word list. The .aff file beside a .dic gives its encoding and its affixes.

    lexicon = read_lexicon("/usr/share/hunspell/el_GR.dic")
    """
    path = Path(path)
    plain = Path(unpacked_name(str(path)))
    rules = plain.with_suffix(".AFF" if plain.suffix.isupper() else ".aff")
    packed_rules = rules.with_name(rules.name + path.name.removeprefix(plain.name))
    try:
        beside = filter(
            Path.is_file, (rules, packed_rules) if plain.suffix.lower() == ".dic" else ()
        )
        affixes = next(map(Path.read_bytes, beside), None)
        return parse_lexicon(path.read_bytes(), path.name, encoding, affixes)
    except FileNotFoundError as error:
        raise NotFoundError(f"There is no word list {path}.") from error
    except OSError as error:
        raise InvalidInputError(f"Cannot read {path}: {error.strerror}.") from error


def parse_lexicon(
    data: bytes, name: str, encoding: str | None = None, affixes: bytes | None = None
) -> Lexicon:
    """Read a word list's bytes, with those of its .aff file as `affixes`. `name` is for messages.

    Each line gives its first word, so counts, lemmas or Hunspell's flags may follow.
    """
    if is_affix_file(name):
        raise InvalidInputError(f"{name} holds Hunspell's rules. Its words are in the .dic file.")
    if affixes is not None:
        data, affixes = (TextSource(own, name).seekable().read() for own in (data, affixes))
        return Lexicon.of(hunspell.read_forms(data, affixes, name, encoding), name)
    forms: dict[str, None] = {}
    for line in _lines(data, name, encoding):
        forms[line if line.isalpha() else _first_word(line)] = None
        if len(forms) > MAX_FORMS + 1:  # One may be empty.
            raise LimitError(
                f"The number of forms in {name}", None, MAX_FORMS, "Keep the commonest."
            )
    return Lexicon.of(forms, name)


def _lines(data: bytes, name: str, encoding: str | None) -> Iterator[str]:
    try:
        yield from (line for _, line in TextSource(data, name, encoding).lines())
    except FormatError as error:
        if unpacked_name(name).suffix.lower() == ".dic":
            way_out = "Better, give its .aff file with it, which has its encoding and its endings."
            error.args = (appended(str(error), way_out),)
        raise


def is_affix_file(name: str) -> bool:
    return unpacked_name(name).suffix.lower() == ".aff"


def _first_word(line: str) -> str:
    entry = "" if line.startswith("#") else _FLAGS.split(line, maxsplit=1)[0]
    words = (word.strip('"') for word in _COLUMNS.split(entry))
    return next((word for word in words if word and not word.isdecimal()), "").replace("\\/", "/")
