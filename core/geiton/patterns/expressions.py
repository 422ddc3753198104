r"""Regular expressions, all run at once by RE2, which takes linear time.

RE2's `\b`, `\w` and `\d` know only ASCII, and it cannot look around a match for the edges of
words. So it is given each character as a cell of three: the character between two ASCII flags.
The flags say what class it is in, and whether a word ends before it or starts after it. Those of
letters and digits are letters, so RE2's `\b` holds between cells just where Unicode's does.
Each atom of an expression is rewritten to match one cell.
"""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, lru_cache
from itertools import accumulate, pairwise
from typing import Any, Self

from geiton.document import Sentence
from geiton.errors import InvalidInputError, LimitError, quoted
from geiton.patterns.words import (
    MAX_MATCH_WORDS,
    PLAIN_MARKS,
    Found,
    Nested,
    cached,
    is_word_list,
    plain,
    unaccented,
)
from geiton.text.lazy import lazy_pattern
from geiton.text.spelling import without_accents
from geiton.text.tokenizer.unspaced import is_unspaced

MAX_EXPRESSION_CHARACTERS = 20_000
MAX_INSTRUCTIONS = 1_000_000
"""Of RE2's, for all expressions together. A letter takes 5, and `\\p{L}` about 1,200."""
_MEMORY_BYTES = 256 * 1024**2

# A class's flags: the usual one, and the one for a side on which another word starts or ends.
_DIGIT, _LETTER, _SPACE, _OTHER = "dD", "wW", " \t", "-+"
_EDGE = r"[DW\t+\n]"
_FLAG = r"[ -w\t]"
_CLASSES = {
    r"\d": "[dD]",
    r"\w": "[dDwW]",
    r"\s": r"[ \t]",
    r"\D": r"[wW \t+\-]",
    r"\W": r"[ \t+\-]",
    r"\S": r"[dDwW+\-]",
}
_ANCHORS = {"^": "(?m:^)", r"\A": "(?m:^)", "$": "(?m:$)", r"\z": "(?m:$)", r"\Z": "(?m:$)"}
_ESCAPE = (
    r"\\(?:[pP](?:\{[^}]*\}|.)|x\{[0-9a-fA-F]{1,6}\}|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}"
    r"|U[0-9a-fA-F]{8}|.)"
)
_MEMBER = rf"\[:\^?[a-z]+:\]|{_ESCAPE}|[^\]]"
_MEMBERS = lazy_pattern(rf"(?s)({_MEMBER}|^\])(?:-({_MEMBER}))?")
_LEXEME = lazy_pattern(
    r"(?s)(?P<unsupported>\(\?<?[=!]|\\[1-9gk]|\(\?P=)"
    r"|\(\?(?P<on>[imsuU]*)(?:-(?P<off>[imsU]+))?(?P<scope>[:)])"
    r"|(?P<group>\((?:\?P?<\w+>)?)"
    r"|(?P<repeat>[*+?]|\{(?:\d+(?:,\d*)?|,\d+)\})"
    rf"|\[(?P<negated>\^?+)(?P<members>\]?+(?>(?:{_MEMBER})*))\]"
    rf"|{_ESCAPE}|."
)
_LAZY = lazy_pattern(r"[*+?}]\?")
_END_OF_ALPHABETS = 0x2070
_CLOSED_UP = frozenset("-/")


class _Cells(dict[int, str]):
    """A table for `str.translate`."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        if character.isspace():
            return _SPACE[0] * 3
        is_letter = character == "_" or unicodedata.category(character)[0] in "LMN"
        flag = (_DIGIT if character.isdecimal() else _LETTER if is_letter else _OTHER)[0]
        return flag + ("\ufffd" if "\ud800" <= character <= "\udfff" else character) + flag


_CELLS = _Cells()
_AT_EDGE = {ord(flags[0]): flags[1].encode() for flags in (_DIGIT, _LETTER, _SPACE, _OTHER)}


def _cells(word: str, *, is_exact: bool = False) -> bytes:
    return (plain(word) if is_exact else unaccented(word)).translate(_CELLS).encode()


@cached
def _word_cells(word: str) -> bytes:
    """Give a word's cells. Only their outer flags stand beside another word or a space."""
    cells = _cells(word) or _cells("\ufffd")
    return _AT_EDGE[cells[0]] + cells[1:-1] + _AT_EDGE[cells[-1]]


def rewritten(expression: str, *, is_exact: bool = False) -> str:
    """Rewrite an expression for cells. Unless it `is_exact`, letters match in any case."""
    parts, folds = list[str](), [not is_exact]
    for lexeme in _LEXEME.finditer(unicodedata.normalize("NFC", expression)):
        text, is_repeated = lexeme[0], bool(parts) and parts[-1][-1] in "*+?}"
        if lexeme["unsupported"]:
            what = "a look-around" if text[-1] in "=!" and "P" not in text else "a back-reference"
            raise _refusal(expression, f"{text} is {what}, which cannot be matched in linear time")
        if lexeme["scope"]:
            on, off = "i" in lexeme["on"], "i" in (lexeme["off"] or "")
            if lexeme["scope"] == ":":
                folds.append(folds[-1])
                parts.append("(?:")
            if on or off:
                folds[-1] = on
                parts.append("(?i)" if on else "(?-i)")
        elif lexeme["group"]:
            if lexeme.string.startswith("?", lexeme.end()):
                raise _refusal(expression, "RE2 knows no such group or flag after (?")
            folds.append(folds[-1])
            parts.append("(?:")
        elif text == ")":
            if len(folds) == 1:
                raise _refusal(expression, "a ) closes nothing")
            folds.pop()
            parts.append(text)
        elif lexeme["repeat"]:
            if is_repeated and text != "?":
                raise _refusal(expression, f"{text} follows another repetition")
            parts.append(text.replace("{,", "{0,"))
        elif text in ("|", r"\b", r"\B", *_ANCHORS):
            parts.append(_ANCHORS.get(text, text))
        elif text in ("[", "\\"):
            raise _refusal(expression, "a [ is not closed" if text == "[" else "it ends in \\")
        else:
            parts.append(_cell(lexeme, is_exact=is_exact, folds=folds[-1]))
    if len(folds) > 1:
        raise _refusal(expression, "a ( is not closed")
    return f"(?:{''.join(parts)})"


def _cell(atom: re.Match[str], *, is_exact: bool, folds: bool) -> str:
    if atom[0] in _CLASSES or atom[0] == ".":
        return f"(?:{_CLASSES.get(atom[0], _FLAG)}.{_FLAG})"
    if atom["members"] is not None:
        return _class_cell(atom["members"], is_negated=bool(atom["negated"]), is_exact=is_exact)
    if (character := _literal(atom[0])) is None:
        return f"(?:{_FLAG}{atom[0]}{_FLAG})"
    spelled = _as_in_text(character, is_exact=is_exact)
    letters = map(_escaped, spelled.lower() if folds else spelled)
    cells = (f"{_FLAG}(?i:{own}){_FLAG}" if folds else _FLAG + own + _FLAG for own in letters)
    return f"(?:{''.join(cells)})"


def _class_cell(members: str, *, is_negated: bool, is_exact: bool) -> str:
    flags, listed = set("dDwW \t-+") if is_negated else set(), []
    for low, high in _MEMBERS.findall(members):
        first, last = _literal(low), _literal(high or low)
        if first is not None and last is not None:
            alphabet = _alphabet(is_exact)[ord(first) : ord(last) + 1]
            also = set("".join(alphabet) + _as_in_text(first, is_exact=is_exact))
            listed.append(f"{_escaped(first)}-{_escaped(last)}")
            listed += [_escaped(own) for own in sorted(also) if not first <= own <= last]
            continue
        for member in (low, "-", high) if high else (low,):
            if member in _CLASSES:
                own = {flag for flag in "dDwW \t-+" if re.match(_CLASSES[member], flag)}
                flags = flags - own if is_negated else flags | own
            else:
                character = _literal(member)
                listed.append(member if character is None else _escaped(character))
    flag = f"[{''.join(map(_escaped, sorted(flags)))}]" if flags else r"[^\x00-\x{10ffff}]"
    if is_negated:
        other = f"[^{''.join(listed)}]" if listed else "."
        return f"(?:{flag}{other}{_FLAG})"
    choices = [f"{flag}."] * bool(flags) + [f"{_FLAG}[{''.join(listed)}]"] * bool(listed)
    return f"(?:(?:{'|'.join(choices)}){_FLAG})"


def _literal(atom: str) -> str | None:
    """Give the character that an atom stands for, if it is no class."""
    if len(atom) == 1 or (len(atom) == 2 and not atom[1].isalnum()):
        return atom[-1]
    if atom[:2] in (r"\x", r"\u", r"\U") and len(atom) > 2:
        code = int(atom[2:].strip("{}"), 16)
        return chr(code) if code <= 0x10FFFF else None
    return None


def _as_in_text(character: str, *, is_exact: bool) -> str:
    """Respell a character as `_cells` would."""
    own = unicodedata.normalize("NFKC", character.translate(PLAIN_MARKS))
    return own if is_exact else without_accents(own).replace("ı", "i")


@cache
def _alphabet(is_exact: bool) -> list[str]:
    """Give by code point what each letter or mark is respelled as, if anything."""
    pairs = ((c, _as_in_text(c, is_exact=is_exact)) for c in map(chr, range(_END_OF_ALPHABETS)))
    return [spelled if spelled != character else "" for character, spelled in pairs]


def _escaped(character: str) -> str:
    return character if character.isalpha() else rf"\x{{{ord(character):x}}}"


def _refusal(expression: str, cause: str) -> InvalidInputError:
    return InvalidInputError(f"The expression {quoted(expression)} cannot be used: {cause}.")


def _options(*, is_lazy: bool = False) -> Any:
    import re2

    options = re2.Options()
    options.log_errors = False
    options.longest_match, options.never_capture = not is_lazy, True
    options.max_mem = _MEMORY_BYTES
    return options


def _compiled(expression: str, *, is_lazy: bool = False) -> Any:
    import re2

    # re2.compile would keep the last 128 alive, with all the memory that their searches took.
    return re2._Regexp(expression.encode(), _options(is_lazy=is_lazy))


def _set(expressions: Sequence[str], *, is_anchored: bool) -> Any:
    import re2

    together = (re2.Set.FullMatchSet if is_anchored else re2.Set.SearchSet)(_options())
    for expression in expressions:
        together.Add(expression)
    together.Compile()
    return together


@lru_cache(maxsize=1 << 14)
def instructions(expression: str, *, is_exact: bool = False) -> int:
    """Check an expression, and give the size of its program."""
    import re2

    if (length := len(expression)) > MAX_EXPRESSION_CHARACTERS:
        way_out = "Give its alternatives as patterns of their own."
        raise LimitError("The length of an expression", length, MAX_EXPRESSION_CHARACTERS, way_out)
    try:
        return int(_compiled(rewritten(expression, is_exact=is_exact)).programsize)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        if "repetition size" in cause:
            cause = "its counts in { } must rise, and multiply to 1,000 at most"
        raise _refusal(expression, cause[:100]) from None


class WordExpressions:
    """Expressions that are searched for inside one word, as spaCy's REGEX is."""

    def __init__(self, expressions: Sequence[str], *, is_exact: bool) -> None:
        self._is_exact = is_exact
        skipped = rf"^\n(?:{_FLAG}.{_FLAG})*"  # So that a match starts where a cell does.
        own = [rewritten(expression, is_exact=is_exact) for expression in expressions]
        self._set = _set([skipped + expression for expression in own], is_anchored=False)

    def found_in(self, word: str) -> list[int]:
        return self._set.Match(b"\n" + _cells(word, is_exact=self._is_exact) + b"\n") or []


class ExpressionIndex:
    """Expressions that match whole words of a sentence's text."""

    def __init__(self, expressions: Mapping[int, str], *, is_lazy: bool) -> None:
        """Take rewritten expressions, by the indexes of their patterns."""
        self._patterns, own = list(expressions), expressions.values()
        # RE2 merges the beginnings that neighbours share. Where the first wins, order matters.
        either = "|".join(own if is_lazy else sorted(own))
        self._any = _compiled(f"{_EDGE}(?:{either}){_EDGE}", is_lazy=is_lazy)
        self._each = _set([_EDGE + expression + _EDGE for expression in own], is_anchored=True)

    @classmethod
    def several(cls, expressions: Mapping[int, str]) -> list[Self]:
        """Part those with a lazy repetition, as in `«.*?»`, from those that take the longest."""
        groups: dict[bool, dict[int, str]] = {}
        for pattern, expression in expressions.items():
            own = rewritten(expression)
            groups.setdefault(bool(_LAZY.search(own)), {})[pattern] = own
        return [cls(group, is_lazy=is_lazy) for is_lazy, group in groups.items()]

    def scan(self, sentence: Sentence) -> Iterator[Nested]:
        if not sentence.forms:
            return
        tokens = list(sentence.tokens())
        forms = [sentence.text[token.start : token.end] for token in tokens]
        words = [token.words for token in tokens]
        spaced = [a.end < b.start for a, b in pairwise(tokens)]
        yield from self._scan(_Text(forms, spaced, words))
        if is_word_list(sentence):
            likely = [not _are_closed_up(*pair) for pair in pairwise(forms)]
            if likely != spaced:
                yield from self._scan(_Text(forms, likely, words))

    def _scan(self, text: "_Text") -> Iterator[Nested]:
        first = 0
        while first < len(text.starts):
            # A match is followed as far as it might go, so each search sees only so many words.
            reach = text.ends[min(first + 2 * MAX_MATCH_WORDS, len(text.ends)) - 1]
            found = self._any.search(text.cells, text.starts[first], reach)
            start = bisect_left(text.starts, found.start()) if found else len(text.starts)
            if start >= min(first + MAX_MATCH_WORDS, len(text.starts)):
                first += MAX_MATCH_WORDS
                continue
            yield self._nested(text, start)
            first = start + 1

    def _nested(self, text: "_Text", first: int) -> Nested:
        last, start = min(first + MAX_MATCH_WORDS, len(text.ends)) - 1, text.starts[first]
        while last >= first and (found := self._any.match(text.cells, start, text.ends[last])):
            last = bisect_left(text.ends, found.end() + 1) - 1
            if last >= first and text.ends[last] == found.end():
                pattern = self._patterns[min(self._each.Match(found[0]))]
                word = text.words[first].start
                yield Found(word - text.words[last].stop, word, 1, pattern)
                last -= 1


def _are_closed_up(first: str, second: str) -> bool:
    """Guess whether two words of a list had no space between them."""
    is_mark = plain(first) in _CLOSED_UP or plain(second) in _CLOSED_UP or second == "%"
    return is_mark or (is_unspaced(first[-1:]) or is_unspaced(second[:1]))


class _Text:
    """A sentence's cells, and where RE2's match starts or ends if ours does so at each token."""

    def __init__(self, forms: list[str], spaced: list[bool], words: list[range]) -> None:
        self.words = words
        cells = [_word_cells(form) for form in forms]
        gaps = [b"\t \t" if is_spaced else b"" for is_spaced in spaced] + [b"\n"]
        self.cells = b"\n" + b"".join(map(bytes.__add__, cells, gaps))
        offsets = list(accumulate((len(c) + len(g) for c, g in zip(cells, gaps, strict=True))))
        self.starts = [0, *offsets[:-1]]
        self.ends = [start + len(own) + 2 for start, own in zip(self.starts, cells, strict=True)]
