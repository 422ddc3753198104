"""The names of Universal Dependencies treebanks, and of their languages."""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from geiton.errors import InvalidInputError

_TREEBANK = re.compile(r"(?:UD_)?([A-Z][A-Z_]{0,60})-([A-Z0-9]{1,40})", re.IGNORECASE | re.ASCII)


class TreebankName(NamedTuple):
    language: str
    """In English, as in `Ancient_Greek`."""
    title: str

    def __str__(self) -> str:
        return f"UD_{self.language}-{self.title}"

    @property
    def code(self) -> str | None:
        """The code that its files' names start with, if the language is one of release 2.17."""
        codes = (code for code, usual in _languages().items() if usual.language == self.language)
        return next(codes, None)


def treebank_name(name: str) -> TreebankName:
    """Read a treebank's name. A language's code or English name stands for its usual treebank."""
    given = name.strip().rstrip("/")
    spelled = given.lower().removeprefix("ud_").replace(" ", "_")
    for code, usual in _languages().items():
        if spelled in (code, usual.language.lower(), f"{usual.language}-{usual.title}".lower()):
            return usual
    parts = _TREEBANK.fullmatch(given)
    if parts is None:
        raise InvalidInputError(
            f"{name!r} is neither a treebank's name nor a language of Universal Dependencies. "
            "Give the language and the treebank, as in UD_Greek-GDT or UD_Ancient_Greek-PROIEL, "
            "or a language's code, as in el."
        )
    languages = {usual.language.lower(): usual.language for usual in _languages().values()}
    return TreebankName(languages.get(parts[1].lower(), parts[1]), parts[2])


@cache
def _languages() -> dict[str, TreebankName]:
    """Give each language's code with its usual treebank."""
    lines = Path(__file__).with_name("languages.tsv").read_text(encoding="utf-8").splitlines()
    rows = (line.split("\tUD_") for line in lines)
    return {code: TreebankName(*name.split("-")) for code, name in rows}
