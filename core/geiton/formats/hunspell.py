"""The words of a Hunspell dictionary: its stems with their affixes (see `man 5 hunspell`).

Compounds are endless, so they are not listed. Nor are elisions such as `l'homme`, which are two
words to a tagger.
"""

import codecs
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from geiton.errors import FormatError, LimitError, hinted, quoted
from geiton.text.lexicon import MAX_FORMS

_SET = re.compile(rb"^(?:\xef\xbb\xbf)?SET[ \t]+(?:microsoft-)?(\S+)", re.MULTILINE)
_FIELD = re.compile(r"[^ \t]+")
_LINE_BREAK = re.compile(r"\r\n?|\n")
_ENTRY = re.compile(r"((?:\\/|(?! +\w\w:)[^/\t])*)(?:/([^ \t]*))?")
_CONDITION_PART = re.compile(r"\[(\^?)([^\]]+)\]|(.)")
_UNDECODED = re.compile("[\udc80-\udcff\0]")
_SAMPLED_ENTRIES = 1_000
_STEPS_PER_FORM = 10
"""Rules may also take long without making anything new."""

_Flags = frozenset[object]


class _Affix(NamedTuple):
    strip: str
    add: str
    condition: re.Pattern[str]
    """For a suffix, it is matched against the word written backwards."""
    combines: bool
    """Whether it goes with an affix at the word's other end."""
    flags: _Flags


_NONE = _Affix("", "", re.compile(""), combines=True, flags=frozenset())


def read_forms(data: bytes, affixes: bytes, name: str, encoding: str | None = None) -> list[str]:
    """Give the forms of a .dic file, in no order. `affixes` is its .aff file."""
    if not encoding:
        stated = _SET.search(affixes)
        encoding = stated[1].decode("latin-1") if stated else "iso-8859-1"
    rules = _Rules(_lines(affixes, encoding, name), encoding, name)
    plain, entries = [], []
    for number, line in enumerate(_lines(data, encoding, name), start=1):
        if line.isalpha():  # Most lines of a list without flags, quickly.
            plain.append(line)
            continue
        stem, flags = _ENTRY.match(line).groups("")  # type: ignore[union-attr]
        stem = stem.replace("\\/", "/").strip()
        if _UNDECODED.search(stem):
            raise FormatError(name, number, f"This is not {encoding} text. Name its encoding.")
        is_count = number == 1 and stem[:1].isdecimal()
        if stem and not (is_count or " " in stem or stem[0] == "#"):
            entries.append((stem.translate(rules.ignored), flags))
    if (step := len(entries) // _SAMPLED_ENTRIES) > 10:  # Refuse what is far too large, quickly.
        rules.expand([], entries[::step], 3 * MAX_FORMS // step)
    plain = [stem.translate(rules.ignored) for stem in plain] if rules.ignored else plain
    forms = rules.expand(plain, entries, MAX_FORMS)
    for own, usual in rules.spellings:
        forms += [form.replace(own, usual) for form in forms if own in form]
    return forms


def _lines(data: bytes, encoding: str, name: str) -> list[str]:
    """Flags and comments need not be in the file's encoding, so keep the bytes that are not."""
    try:
        text = data.removeprefix(codecs.BOM_UTF8).decode(encoding, "surrogateescape")
    except (LookupError, ValueError):
        raise FormatError(name, None, f"It cannot be read as {quoted(encoding)}.") from None
    return _LINE_BREAK.split(text) if "\r" in text else text.split("\n")


class _Rules:
    """An .aff file."""

    def __init__(self, lines: Iterable[str], encoding: str, name: str) -> None:
        self._encoding, self._name = encoding, name
        rows = [fields for line in lines if (fields := _FIELD.findall(line))]
        options = {row[0]: "".join(row[1:2]) for row in reversed(rows)}
        self._flag_type, self._may_strip_all = options.get("FLAG"), "FULLSTRIP" in options
        self._has_two_prefixes = "COMPLEXPREFIXES" in options
        self._needs_affix, self._forbidden, self._in_compounds, self._circumfix = (
            self._flag(options.get(option) or options.get(older, ""))
            for option, older in (
                ("NEEDAFFIX", "PSEUDOROOT"),
                ("FORBIDDENWORD", ""),
                ("ONLYINCOMPOUND", ""),
                ("CIRCUMFIX", ""),
            )
        )
        self.ignored = dict.fromkeys(map(ord, options.get("IGNORE", "")))
        self.spellings = [
            row[1:3] for row in rows if row[0] == "OCONV" and row[2:] and row[1].isalpha()
        ]
        """Letters that only the dictionary writes, such as a ligature, and what people type."""
        # Aliases count from 1, and the first AF line gives their number.
        aliases = ["".join(row[1:2]) for row in rows if row[0] == "AF"]
        self._flags = {str(n): frozenset(self._split(own)) for n, own in enumerate(aliases) if n}
        self._affixes: defaultdict[tuple[str, object], list[_Affix]] = defaultdict(list)
        self._reach: defaultdict[tuple[str, object], int] = defaultdict(int)
        self._fitting: dict[tuple[str, object, str], list[_Affix]] = {}
        self._steps_left = _STEPS_PER_FORM * MAX_FORMS
        self._add_affixes(row for row in rows if row[0] in ("PFX", "SFX") and len(row) > 3)
        self._kinds = {
            kind: frozenset(flag for own, flag in self._affixes if own == kind)
            for kind in ("PFX", "SFX")
        }
        self._brought = {
            key: frozenset().union(*{affix.flags for affix in affixes})
            for key, affixes in self._affixes.items()
        }

    def _add_affixes(self, rows: Iterable[list[str]]) -> None:
        combines, header, left = False, None, 0
        for kind, flag, strip, add, *rest in rows:
            key = kind, self._flag(flag)
            if (key != header or not left) and strip in "YN" and add.isdecimal():
                combines, header, left = strip == "Y", key, int(add[:9])
                continue
            add, _, flags = add.partition("/")
            strip, add = ("" if s == "0" else s.translate(self.ignored) for s in (strip, add))
            left, parts = max(left - 1, 0), _condition("".join(rest[:1]))
            is_elision = kind == "PFX" and ("'" in add or "’" in add)
            if not (is_elision or _UNDECODED.search(add)):
                condition = re.compile("".join(parts if kind == "PFX" else parts[::-1]))
                self._affixes[key].append(_Affix(strip, add, condition, combines, self._of(flags)))
                self._reach[key] = max(self._reach[key], len(parts), len(strip) + 1)

    def _split(self, flags: str) -> Sequence[object]:
        if self._flag_type == "num":
            return [flag.lstrip("0") for flag in flags.split(",") if flag]
        if self._flag_type == "UTF-8":
            return flags
        raw = flags.encode(self._encoding, "surrogateescape")  # A flag is a byte, or two.
        return [raw[n : n + 2] for n in range(0, len(raw), 2)] if self._flag_type == "long" else raw

    def _flag(self, flag: str) -> object:
        return next(iter(self._split(flag)), None)

    def _of(self, flags: str) -> _Flags:
        if flags not in self._flags:
            self._flags[flags] = frozenset(self._split(flags))
        return self._flags[flags]

    def expand(self, plain: list[str], entries: Iterable[tuple[str, str]], limit: int) -> list[str]:
        """Give the `plain` stems, and the forms of stems with flags. Refuse more than `limit`."""
        stems, banned = list(plain), set[str]()
        affixed, banned_affixed = set[str](), set[str]()
        for stem, spelled in entries:
            flags = self._of(spelled)
            if self._forbidden in flags:
                banned.add(stem)
            elif flags.isdisjoint((self._needs_affix, self._in_compounds)):
                stems.append(stem)
            if self._in_compounds not in flags:
                found = banned_affixed if self._forbidden in flags else affixed
                for form in self._forms(stem, flags):
                    found.add(form)
                    if len(found) > limit:
                        raise self._too_large()
        forms = [*stems, *affixed - banned_affixed]
        return [form for form in forms if form not in banned] if banned else forms

    def _forms(self, stem: str, flags: _Flags) -> Iterator[str]:
        """Give a stem with one or two affixes at its end, one at its start, or both.

        With COMPLEXPREFIXES, the start is the side that may have two.
        """
        near, far = ("PFX", "SFX") if self._has_two_prefixes else ("SFX", "PFX")
        far_flags, usable = self._kinds[far], flags
        if own := flags & far_flags:
            # An affix at either end may bring the flag of one at the other.
            usable = flags.union(*(self._brought[far, flag] for flag in own))
            for word, _, affix in self._attach(far, stem, own):
                if self._needs_affix not in affix.flags:
                    yield word
        for word, flag, inner in self._attach(near, stem, usable):
            is_circumfix = self._circumfix in inner.flags
            stands, chains = flag in flags and not is_circumfix, [(word, _NONE)]
            if inner.flags:
                chains += [(form, a) for form, _, a in self._attach(near, word, inner.flags)]
            for form, outer in chains:
                is_whole = outer is not _NONE or self._needs_affix not in inner.flags
                if stands and is_whole:
                    yield form
                if not (outer.combines and (own or inner.flags)):
                    continue
                others = own | (far_flags & inner.flags) | (far_flags & outer.flags)
                for both, other_flag, other in self._attach(far, form, others):
                    fits = (
                        inner.combines
                        and (flag in flags or flag in other.flags)
                        and is_circumfix == (self._circumfix in other.flags)
                        and (is_whole or self._needs_affix not in other.flags)
                    )
                    if other.combines and (stands if other_flag in outer.flags else fits):
                        yield both

    def _attach(self, kind: str, word: str, flags: _Flags) -> Iterator[tuple[str, object, _Affix]]:
        """Give the word with each affix that fits it, with that affix's flag and the affix."""
        for flag in flags:
            if not (reach := self._reach.get((kind, flag))):
                continue
            edge = word[:reach] if kind == "PFX" else word[-reach:]
            if (fitting := self._fitting.get((kind, flag, edge))) is None:
                fitting = self._fitting[kind, flag, edge] = self._fit(kind, flag, edge)
            self._spend(len(fitting))
            for affix in fitting:
                cut = len(affix.strip)
                if kind == "PFX":
                    yield affix.add + word[cut:], flag, affix
                else:
                    yield word[: len(word) - cut] + affix.add, flag, affix
        self._spend(len(flags) // 10)

    def _fit(self, kind: str, flag: object, edge: str) -> list[_Affix]:
        """Find a flag's affixes that fit a word with these first or last letters."""
        affixes = self._affixes[kind, flag]
        self._spend(10 + len(affixes) // 10)
        has, seen = (edge.startswith, edge) if kind == "PFX" else (edge.endswith, edge[::-1])
        return [
            affix
            for affix in affixes
            if has(affix.strip) and affix.condition.match(seen)
            if (edge != affix.strip or self._may_strip_all)
            and self._in_compounds not in affix.flags
        ]

    def _spend(self, steps: int) -> None:
        self._steps_left -= steps
        if self._steps_left < 0:
            raise self._too_large()

    def _too_large(self) -> LimitError:
        way_out = hinted(
            "Give a list of the words in a large text instead.",
            "`hunspell -d DICTIONARY -G text.txt` prints one.",
        )
        return LimitError(f"The number of forms in {self._name}", None, MAX_FORMS, way_out)


def _condition(given: str) -> list[str]:
    """Give a pattern for each letter. Only `.` and `[...]` are special in Hunspell's conditions."""
    return [
        f"[{negated}{re.escape(letters)}]" if letters else "." if one == "." else re.escape(one)
        for negated, letters, one in _CONDITION_PART.findall("" if given == "." else given)
    ]
