"""A Universal Dependencies treebank: downloading one, and finding one on disk."""

import re
import tempfile
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from string import ascii_lowercase

import httpx

from geiton.catalog import TreebankName, downloads, release_tag, treebank_name
from geiton.catalog.licences import RESTRICTED_IN_README, read_licence
from geiton.errors import InvalidInputError, NotFoundError, hinted
from geiton.progress import Progress, portion, silent

SOURCE = "https://raw.githubusercontent.com/UniversalDependencies"
RELEASE = "r2.17"
SPLITS = ("train", "dev", "test")
LICENCE_FILE = "LICENSE.txt"
README_FILES = ("README.md", "README.txt")

_PAPER = re.compile(r"(LICEN[CS]E|README)(\.md|\.txt)?")
_SAMPLED_LINES = 5_000
_WORD_LINE = re.compile(rb"\d+\t([^\t]*)\t")
_METADATA = r"^\s*{}: *(.+)"
# The Prague treebank names its parts for their sources, and has renamed them over the releases.
_PRAGUE_PARTS = "c l m v ca ct ft la lt ma mt st va wt0 wt1 wt2"


@dataclass(frozen=True)
class Treebank:
    """A treebank on disk. A split may have no file, or, when it is large, several."""

    name: str
    language: str
    files: dict[str, list[Path]]
    licence_name: str | None
    licence_file: Path | None
    """Where its terms are: its licence file or, if it has none, its README."""
    contributors: str | None = None
    restriction: str | None = None
    """The passage that forbids commercial use, where the licence as first stated allows it."""
    release: str | None = None
    """Its tag, where that is known."""

    @property
    def has_words(self) -> bool:
        """False where the text is licensed apart, so that the files have `_` for each form."""
        with next(chain(*self.files.values())).open("rb") as lines:
            words = map(_WORD_LINE.match, islice(lines, _SAMPLED_LINES))
            forms = [word[1] for word in words if word]
        return 2 * forms.count(b"_") <= len(forms)


def find(name: str, folder: Path) -> Treebank:
    """Find a treebank among the `UD_*` folders in `folder`, or in `folder` itself."""
    wanted = str(treebank_name(name))
    held = {path.name.lower(): path for path in [*sorted(folder.glob("UD_*/")), folder.resolve()]}
    found = held.get(wanted.lower())
    if found is None or not any(_data_files(found).values()):
        others = ", ".join(sorted(path.name for path in folder.glob("UD_*/"))[:20]) or "none"
        raise NotFoundError(
            hinted(
                f"{folder} has no folder {wanted} with files like xx_name-ud-train.conllu. Its "
                f"treebanks: {others}.",
                f"`geiton pull {wanted} --to {folder}` fetches it.",
            )
        )
    return _read_folder(found)


def pull(
    name: str,
    folder: Path,
    *,
    release: str = RELEASE,
    source: str = SOURCE,
    code: str | None = None,
    progress: Progress = silent,
) -> Treebank:
    """Download a treebank into a folder of its name inside `folder`: every file, or none.

    `source` is the address of a server that holds NAME/RELEASE/FILE. `code` is the language code
    that the files' names start with, for a language in which it cannot be found out.

        pull("UD_Greek-GDT", Path("treebanks")).files["train"]
    """
    treebank, tag = treebank_name(name), release_tag(release)
    if code is not None and not re.fullmatch(r"[A-Za-z]{2,3}", code):
        raise InvalidInputError(f"{code!r} is not a language code. Write one like 'el' or 'grc'.")
    target = folder / str(treebank)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".pull-") as temporary:
        staging = Path(temporary, str(treebank))
        staging.mkdir()
        with downloads.repository(source, str(treebank)) as client:
            found = Repository(client, treebank, tag, staging).download_all(code, progress)
        if not found:
            raise NotFoundError(_nothing_found(str(treebank), tag, any(staging.iterdir())))
        pulled = {file.name for file in staging.iterdir()}
        if target.exists():
            for file in staging.iterdir():
                file.replace(target / file.name)
        else:
            staging.rename(target)
    saved = _read_folder(target)
    files = {
        split: [path for path in paths if path.name in pulled]  # Not another release's.
        for split, paths in saved.files.items()
    }
    return replace(saved, files=files)


def _nothing_found(name: str, release: str, exists: bool) -> str:
    if exists:
        return hinted(
            f"{name} exists, but the names of its files are not known.",
            "Give the language code that they start with, as in --code el.",
        )
    return (
        f"Release {release} has no treebank {name}. The names, whose capitals count, are listed "
        "at https://universaldependencies.org."
    )


@dataclass(frozen=True)
class Repository:
    """One release of a treebank's repository, on a server that gives files but lists no folders.

    The names of the data files follow from UD's rules: CODE_TITLE-ud-SPLIT.conllu, where a training
    file that is too large for Git is cut into parts.
    """

    client: httpx.Client
    name: TreebankName
    release: str
    staging: Path
    """Where files wait until all have come."""

    def download_all(self, code: str | None, progress: Progress) -> bool:
        """Fetch the README, the licence and the data. Tell whether there was any data."""
        paper = partial(self._download, progress=portion(progress, 0, 0))
        described = [any(map(paper, README_FILES)), paper(LICENCE_FILE)]
        code = code or self.name.code or (self._code_in_log() if any(described) else None)
        if code is None:
            return False
        stem = f"{code}_{self.name.title}-ud-".lower()
        found = [
            self._download(f"{stem}test.conllu", portion(progress, 0, 0.1)),
            self._download(f"{stem}dev.conllu", portion(progress, 0.1, 0.2)),
            self._download_training(f"{stem}train", portion(progress, 0.2, 1)),
        ]
        return any(found)

    def _download_training(self, stem: str, progress: Progress) -> bool:
        def part(suffix: str) -> bool:
            return self._download(f"{stem}{suffix}.conllu", progress)

        def numbered(letter: str) -> bool:
            number = 0
            while number < 99 and part(f"-{letter}-{number + 1}"):
                number += 1
            return number > 0

        if part(""):
            return True
        if self.name.language == "Czech":
            return sum(part(f"-{name}") for name in _PRAGUE_PARTS.split()) > 0
        for letter in ascii_lowercase:
            if not (part(f"-{letter}") or numbered(letter)):
                return letter != "a"
        return True

    def _code_in_log(self) -> str | None:
        """Find a new language's code in the validation log, which only the main branch has."""
        log = self.staging.with_name("eval.log")
        if not downloads.download(self.client, f"master/{log.name}", log):
            return None
        text = log.read_text(encoding="utf-8", errors="replace")
        found = re.search(rf"/([a-z]{{2,3}})_{self.name.title.lower()}-ud-", text)
        return found[1] if found else None

    def _download(self, file: str, progress: Progress) -> bool:
        path = f"{self.release}/{file}"
        return downloads.download(self.client, path, self.staging / file, progress)


def _data_files(folder: Path) -> dict[str, list[Path]]:
    return {split: sorted(folder.glob(f"*-ud-{split}*.conllu")) for split in SPLITS}


def _read_folder(folder: Path) -> Treebank:
    papers = {
        path: path.read_text(encoding="utf-8", errors="replace")
        for path in sorted(folder.iterdir())
        if path.is_file() and _PAPER.fullmatch(path.name)
    }
    readme = "\n".join(text for path, text in papers.items() if path.name in README_FILES)
    stated = _metadata(readme, "License") if readme else RESTRICTED_IN_README.get(folder.name)
    licence, files = read_licence(stated, *papers.values()), _data_files(folder)
    return Treebank(
        folder.name,
        next(chain(*files.values())).name.partition("_")[0],
        files,
        licence.name,
        next(iter(papers), None),
        _metadata(readme, "Contributors"),
        licence.restriction,
    )


def _metadata(readme: str, key: str) -> str | None:
    """Give a line of the machine-readable part of a treebank's README."""
    lines = re.findall(_METADATA.format(key), readme, re.MULTILINE)
    return "".join(filter(str.isprintable, lines[-1])).strip() if lines else None
