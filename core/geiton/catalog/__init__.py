"""Public treebanks, and the ready models that are built from them.

This module only finds built models by name, and imports nothing heavy. `building` makes them.
"""

import os
import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from geiton.errors import InvalidInputError, NotFoundError, hinted
from geiton.folders import user_cache

GREEK = "el"
GREEK_COMMERCIAL = "el-commercial"

_TREEBANK = re.compile(r"(?:UD_)?([A-Z][A-Z_]{0,60})-([A-Z0-9]{1,40})", re.IGNORECASE | re.ASCII)


class ReadyModel(Struct, frozen=True):
    """A model that `geiton download` builds."""

    name: str
    language: str | None
    description: str
    licences: tuple[str, ...] = ()
    """Those of its corpora, where they are known before the model is opened."""
    commercial: bool = False
    """Whether it is known to be free for commercial use."""
    path: Path | None = None
    """The model file, once it has been built."""


def ready_models() -> list[ReadyModel]:
    """List the two Greek models, built or not, and then the other models in the cache."""
    built = {path.stem: path for path in sorted(cache_folder().glob("*.geiton"))}
    return [
        ReadyModel(
            GREEK,
            "el",
            "Greek tags, lemmas, syntax and entities, from the GDT and GUD treebanks, elNER and "
            "Geiton's everyday sentences",
            ("CC BY-NC-SA 3.0", "CC BY-SA 4.0", "CC BY-NC-SA 4.0"),
            path=built.get(GREEK),
        ),
        ReadyModel(
            GREEK_COMMERCIAL,
            "el",
            "Greek for commercial use, from the GUD treebank and Geiton's everyday sentences. It "
            "has no entities, since elNER may not be used commercially",
            ("CC BY-SA 4.0",),
            commercial=True,
            path=built.get(GREEK_COMMERCIAL),
        ),
        *(
            ReadyModel(name, treebank_name(name).code, f"Trained on {name}", path=path)
            for name, path in built.items()
            if name.startswith("UD_") and _is_ready_name(name)
        ),
    ]


def resolve(name: str | os.PathLike[str]) -> Path:
    """Give the file that a path or a ready model's name stands for. An existing file wins.

    A ready model that has not been built raises `NotFoundError`.

        Tagger.load(resolve("el"))
    """
    path, spelled = Path(name), os.fspath(name)
    if os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on an overlong name)
        return path
    if found := cached(spelled):
        return found
    if _is_ready_name(spelled):
        raise NotFoundError(
            hinted(
                f"There is no model file {spelled}, and the ready model of that name has not been "
                "built.",
                f"Run `geiton download {spelled}`.",
            )
        )
    return path


def cached(name: str) -> Path | None:
    """Find a built model. `el` falls back on `el-commercial`, but never the other way round."""
    try:
        canonical = model_name(name)
    except InvalidInputError:
        return None
    paths = map(model_file, [canonical, GREEK_COMMERCIAL] if canonical == GREEK else [canonical])
    return next(filter(Path.is_file, paths), None)


def model_name(name: str, *, commercial: bool = False) -> str:
    """Give the one name under which a language's or a treebank's model is kept.

    `commercial` chooses between the two Greek models.

        model_name("Greek", commercial=True), model_name("tr")  # 'el-commercial', 'UD_Turkish-IMST'
    """
    spelled = name.strip().lower()
    if spelled in (GREEK, "greek", GREEK_COMMERCIAL):
        return GREEK_COMMERCIAL if commercial or spelled == GREEK_COMMERCIAL else GREEK
    return str(treebank_name(name))


def model_file(name: str) -> Path:
    """Give the place in the cache for a name that `model_name` gave."""
    return cache_folder() / f"{name}.geiton"


def cache_folder() -> Path:
    return Path(os.environ.get("GEITON_MODELS") or user_cache() / "models")


def _is_ready_name(name: str) -> bool:
    try:
        canonical = model_name(name)
    except InvalidInputError:
        return False
    # Any two words with a hyphen between them have the shape of a treebank's name.
    return canonical in (GREEK, GREEK_COMMERCIAL) or treebank_name(canonical).code is not None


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
    """Read a treebank's name. A language's code or English name stands for its usual treebank.

    Letter case and the prefix are free:

        str(treebank_name("Turkish")) == str(treebank_name("turkish-imst")) == "UD_Turkish-IMST"
    """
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


def release_tag(release: str) -> str:
    """Give the Git tag of a release: `r2.18` for `2.18`."""
    if not re.fullmatch(r"r?[0-9]{1,3}\.[0-9]{1,3}", release):
        raise InvalidInputError(f"{release[:40]!r} is not a release. Write one like 2.18.")
    return f"r{release.removeprefix('r')}"


@cache
def _languages() -> dict[str, TreebankName]:
    """Give each language's code with its usual treebank."""
    lines = Path(__file__).with_name("languages.tsv").read_text(encoding="utf-8").splitlines()
    rows = (line.split("\tUD_") for line in lines)
    return {code: TreebankName(*name.split("-")) for code, name in rows}
