"""Telling a treebank's licence from its README or its licence file."""

import re

_METADATA = r"^\s*{}: *(.+)"
_CC_ADDRESS = re.compile(r"creativecommons\.org/licenses/(by[a-z-]*)/(\d\.\d)")
_CC_TITLE = re.compile(r"Attribution((?:-(?:NonCommercial|ShareAlike|NoDeriv\w*))*) (\d\.\d)")
_CC_TERMS = {"NonCommercial": "NC", "ShareAlike": "SA", "NoDeriv": "ND"}
_COMMERCIAL = re.compile(r"CC[ -]BY(-SA)?( [\d.]+)?|CC0.*|PD|(GNU )?L?GPL.*", re.IGNORECASE)


def metadata(readme: str, key: str) -> str | None:
    """Give a line of the machine-readable part of a treebank's README."""
    lines = re.findall(_METADATA.format(key), readme, re.MULTILINE)
    return "".join(filter(str.isprintable, lines[-1])).strip() if lines else None


def licence_name(readme: str, terms: str) -> str | None:
    if stated := metadata(readme, "License"):
        return stated
    if title := _CC_TITLE.search(terms):
        marks = [mark for term, mark in _CC_TERMS.items() if term in title[1]]
        return f"CC {'-'.join(['BY', *marks])} {title[2]}"
    address = _CC_ADDRESS.search(terms)
    return f"CC {address[1].upper()} {address[2]}" if address else None


def allows_commercial_use(name: str | None) -> bool:
    """Know the open licences that UD's treebanks have. Any other counts as not allowing it."""
    return bool(name and _COMMERCIAL.fullmatch(name))
