"""Word lists: a form on each line, or a Hunspell dictionary (see `man 5 hunspell`)."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from geiton.errors import InvalidInputError, NotFoundError
from geiton.formats.source import TextSource
from geiton.text.lexicon import MAX_FORMS, Lexicon

_SET = re.compile(rb"^(?:\xef\xbb\xbf)?SET[ \t]+(?:microsoft-)?(\S+)", re.MULTILINE)
_LINE_BREAK = re.compile("[\r\n]+")
_COLUMNS = re.compile(r"[\s,;]+")
_FLAGS = re.compile(r"(?<!\\)/")
_CONDITION_PART = re.compile(r"\[(\^?)([^\]]+)\]|(.)")


def read_lexicon(path: str | PathLike[str], encoding: str | None = None) -> Lexicon:
    """Read a word list. The .aff file beside a .dic gives its encoding and its suffixes.

    lexicon = read_lexicon("/usr/share/hunspell/el_GR.dic")
    """
    path = Path(path)
    rules = path.with_suffix(".AFF" if path.suffix.isupper() else ".aff")
    try:
        affixes = rules.read_bytes() if path.suffix.lower() == ".dic" and rules.is_file() else None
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
    if name.lower().endswith(".aff"):
        raise InvalidInputError(f"{name} holds Hunspell's rules. Its words are in the .dic file.")
    if affixes and not encoding:
        stated = _SET.search(affixes)
        encoding = stated[1].decode("latin-1") if stated else "iso-8859-1"
    lines = (line for _, line in TextSource(data, name, encoding).lines())
    # Many .aff files have comments in another encoding than their rules.
    suffixes = _Suffixes(affixes.decode(encoding, "replace") if affixes and encoding else "")
    forms = (form for line in lines for form in _forms(line, suffixes))
    return Lexicon.of(islice(forms, MAX_FORMS + 1), name)


def _forms(line: str, suffixes: "_Suffixes") -> Iterator[str]:
    if line.isalpha():  # Most lines, quickly.
        yield line
    elif not line.startswith("#"):
        entry, *flags = _FLAGS.split(line, maxsplit=1)
        words = (word.strip('"') for word in _COLUMNS.split(entry))
        if form := next((word for word in words if word and not word.isdecimal()), None):
            yield from suffixes.expand(form.replace("\\/", "/"), "".join(flags))


class _Suffix(NamedTuple):
    strip: str
    add: str
    condition: re.Pattern[str]


class _Suffixes:
    """The SFX rules of an .aff file, applied once. Prefixes and compounds say little of a tag."""

    def __init__(self, text: str) -> None:
        self._rules: defaultdict[str, list[_Suffix]] = defaultdict(list)
        self._aliases: list[str] = []
        self._flag_type, self._needs_affix = "", None
        for line in _LINE_BREAK.split(text):
            match line.split():
                case ["FLAG", flag_type, *_]:
                    self._flag_type = flag_type
                case ["AF", flags, *_]:
                    self._aliases.append(flags)  # The first is their number: they count from 1.
                case ["NEEDAFFIX", flag, *_]:
                    self._needs_affix = flag
                case ["SFX", _, "Y" | "N", count, *_] if count.isdecimal() and count != "0":
                    pass
                case ["SFX", flag, strip, add, *rest]:
                    strip, add = ("" if s == "0" else s for s in (strip, add.partition("/")[0]))
                    self._rules[flag].append(_Suffix(strip, add, _condition(rest[:1])))

    def expand(self, stem: str, flags: str) -> Iterator[str]:
        given = self._split("".join(flags.split()[:1]))
        if self._needs_affix not in given:
            yield stem
        for flag in given:
            for strip, add, condition in self._rules.get(flag, ()):
                if stem.endswith(strip) and condition.search(stem):
                    yield stem[: len(stem) - len(strip)] + add

    def _split(self, flags: str) -> list[str]:
        if flags.isdecimal() and len(flags) < 10 and int(flags) < len(self._aliases):
            flags = self._aliases[int(flags)]
        if self._flag_type == "num":
            return flags.split(",")
        return re.findall(".." if self._flag_type == "long" else ".", flags)


def _condition(given: list[str]) -> re.Pattern[str]:
    """Only `.` and `[...]` are special in Hunspell's conditions."""
    parts = (
        f"[{negated}{re.escape(letters)}]" if letters else "." if one == "." else re.escape(one)
        for negated, letters, one in _CONDITION_PART.findall("".join(given))
    )
    return re.compile("".join(parts) + "$")
