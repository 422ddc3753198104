"""Telling a treebank's licence from its papers, and whether that allows commercial use.

Its README's metadata, its README's prose and its licence file may disagree. The stricter holds.
"""

import re
from typing import NamedTuple

_CC_CODE = r"\bCC[ -]BY((?:[ -](?:NC|SA|ND)\b)*)(?:[ -]v?(\d\.\d))?"
_CC_TERM = r"[ -]+(?:Non[ -]?Commercial|Share[ -]?Alike|No[ -]?Deriv\w*)"
_CC_TITLE = rf"\bAttribution((?:{_CC_TERM})+|(?= \d\.\d))(?: (\d\.\d))?"
_CC_ADDRESS = r"creativecommons\.org/licenses/by([a-z-]*)/(\d\.\d)?"
_CC = re.compile(f"{_CC_CODE}|{_CC_TITLE}|{_CC_ADDRESS}", re.IGNORECASE)
_CC_MARKS = {"NC": "nc|commercial", "SA": "sa|share", "ND": "nd|deriv"}

_OPEN = r"(?:CC[ -]BY(?:-SA)?|CC0|PD|MPL|(?:GNU )?L?GPL(?:-?LR)?)(?:[ -]?v?\d[\d.]*\+?)?"
_COMMERCIAL = re.compile(rf"{_OPEN}(?:(?:,| or| and) {_OPEN})*", re.IGNORECASE)

_PURPOSE = r"(?:academic|research|scientific|scholarly|educational|teaching|personal|non-?profit)"
_PURPOSES = rf"{_PURPOSE}(?:(?:,| and| or|/) ?{_PURPOSE}| {_PURPOSE})*"
_ONLY = r"(?:only|solely|exclusively|strictly)"
_RESTRICTION = re.compile(
    "|".join(
        (
            r"\bnon[ -]?commercial",
            r"\b(?:no|not|never|prohibit\w*|forbid\w*|exclud\w*)\b[^.;]{0,40}\bcommercial",
            r"\bcommercial[^.;]{0,60}\b(?:not|prohibited|forbidden|requires?|contact|permission)\b",
            rf"\b{_PURPOSE} (?:use|usage|licen[cs]e)\b",
            rf"\bfor {_PURPOSES} (?:purposes?|only)\b",
            rf"\b(?:{_ONLY}(?: \w+){{0,2}} (?:for|in)|(?:restricted|limited) to) {_PURPOSE}\b",
        )
    ),
    re.IGNORECASE,
)
_FORMER = re.compile(r"\b(?:chang|switch|relicens)\w+ (?:\S+ ){0,3}from [^;]{1,80}? to\b", re.I)
_PASSAGE_END = re.compile(r"(?<=[.!?])\s+(?=[A-Z])|\n\s*\n|\n(?=\s*[*#=-]|[A-Z][\w -]*:)")
_QUOTED = 300

RESTRICTED_IN_README = {
    "UD_Macedonian-MTB": "CC BY-NC 4.0",
    "UD_Telugu-MTG": "CC BY-NC-SA 3.0",
}
"""What only a README says, for copies of these treebanks that have come without it."""


class Licence(NamedTuple):
    name: str | None
    """None if it is not known."""
    restriction: str | None = None
    """The passage that forbids commercial use, where the licence as first stated allows it."""


def read_licence(stated: str | None, *papers: str) -> Licence:
    """Tell the licence from what a README's metadata has `stated`, and from whole documents.

    >>> read_licence("CC BY 4.0", "The texts are under CC BY-NC 3.0.").name
    'CC BY-NC 3.0'
    """
    passages = [" ".join(part.split()) for paper in papers for part in _PASSAGE_END.split(paper)]
    stated = stated or next((name for each in passages for name in _cc_names(each)), None)
    if not allows_commercial_use(stated):
        return Licence(stated)
    for passage in passages:
        present = _FORMER.sub("", passage)
        stricter = next((name for name in _cc_names(present) if "-N" in name), None)
        # The GPL's own text says "noncommercial" of one way to pass on object code.
        if stricter or (_RESTRICTION.search(present) and "object code" not in present):
            quoted = "".join(filter(str.isprintable, passage))[:_QUOTED]
            return Licence(stricter or f"{stated} with a restriction", quoted)
    return Licence(stated)


def allows_commercial_use(name: str | None) -> bool:
    """Tell whether a licence is one of the usual open ones. Any other counts as forbidding it."""
    return bool(name and _COMMERCIAL.fullmatch(name))


def _cc_names(passage: str) -> list[str]:
    """Name the Creative Commons licences that are given by their code, title or address."""
    names = []
    for found in _CC.finditer(passage):
        terms, version = ("".join(filter(None, found.groups()[start::2])) for start in (0, 1))
        marks = [mark for mark, term in _CC_MARKS.items() if re.search(term, terms.lower())]
        names.append(f"CC {'-'.join(['BY', *marks])} {version}".strip())
    return names
