"""A Universal Dependencies treebank: downloading one, and finding one on disk."""

import re
import tempfile
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

import httpx

from geiton.catalog import licences
from geiton.catalog.names import treebank_name
from geiton.catalog.repository import LICENCE_FILE, README_FILES, SPLITS, Repository
from geiton.errors import InvalidInputError, NotFoundError, UnavailableError
from geiton.runtime.progress import Progress, silent

__all__ = ["RELEASE", "SOURCE", "SPLITS", "Treebank", "find", "pull"]

SOURCE = "https://raw.githubusercontent.com/UniversalDependencies"
RELEASE = "r2.17"
MAX_FILE_BYTES = 1024**3

_LINES_TO_JUDGE_BY = 5_000
_WORD_LINE = re.compile(rb"\d+\t([^\t]*)\t")


@dataclass(frozen=True)
class Treebank:
    """A treebank on disk. A split may have no file, or, when it is large, several."""

    name: str
    language: str
    files: dict[str, list[Path]]
    licence_name: str | None
    licence_file: Path | None
    contributors: str | None = None

    @property
    def has_words(self) -> bool:
        """False where the text is licensed apart, so that the files have `_` for each form."""
        with next(chain(*self.files.values())).open("rb") as lines:
            words = map(_WORD_LINE.match, islice(lines, _LINES_TO_JUDGE_BY))
            forms = [word[1] for word in words if word]
        return 2 * forms.count(b"_") <= len(forms)


def pull(
    name: str,
    folder: Path,
    *,
    release: str = RELEASE,
    source: str = SOURCE,
    code: str | None = None,
    keep_readme: bool = False,
    progress: Progress = silent,
) -> Treebank:
    """Download a treebank into a folder of its name inside `folder`: every file, or none."""
    treebank, tag = treebank_name(name), _release_tag(release)
    if code is not None and not re.fullmatch(r"[A-Za-z]{2,3}", code):
        raise InvalidInputError(f"{code!r} is not a language code. Write one like 'el' or 'grc'.")
    target = folder / str(treebank)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".pull-") as temporary:
        staging = Path(temporary, str(treebank))
        staging.mkdir()
        try:
            address = f"{source.rstrip('/')}/{treebank}/"
            with httpx.Client(base_url=address, follow_redirects=True, timeout=30) as client:
                repository = Repository(client, treebank, tag, staging, MAX_FILE_BYTES)
                found = repository.download_all(code, progress)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise UnavailableError(
                f"{treebank} could not be downloaded: {error}. Nothing was saved. "
                "Check the network and the source address, and try again."
            ) from error
        if not found:
            raise NotFoundError(_nothing_found(str(treebank), tag, any(staging.iterdir())))
        pulled = _described(staging)
        for readme in () if keep_readme else README_FILES:
            (staging / readme).unlink(missing_ok=True)
        if target.exists():
            for file in staging.iterdir():
                file.replace(target / file.name)
        else:
            staging.rename(target)
    files = {split: [target / f.name for f in files] for split, files in pulled.files.items()}
    return replace(pulled, files=files, licence_file=pulled.licence_file and target / LICENCE_FILE)


def find(name: str, folder: Path) -> Treebank:
    """Find a treebank among the `UD_*` folders in `folder`, or in `folder` itself."""
    wanted = str(treebank_name(name))
    held = {path.name.lower(): path for path in [*sorted(folder.glob("UD_*/")), folder.resolve()]}
    found = held.get(wanted.lower())
    if found is None or not any(_data_files(found).values()):
        others = ", ".join(sorted(path.name for path in folder.glob("UD_*/"))[:20]) or "none"
        raise NotFoundError(
            f"{folder} has no folder {wanted} with files like xx_name-ud-train.conllu. Its "
            f"treebanks: {others}. `geiton pull {wanted} --to {folder}` fetches it."
        )
    return _described(found)


def _data_files(folder: Path) -> dict[str, list[Path]]:
    return {split: sorted(folder.glob(f"*-ud-{split}*.conllu")) for split in SPLITS}


def _described(folder: Path) -> Treebank:
    def text(*names: str) -> str:
        files = filter(Path.is_file, (folder / name for name in names))
        return "\n".join(file.read_text(encoding="utf-8", errors="replace") for file in files)

    files = _data_files(folder)
    readme, licence_file = text(*README_FILES), folder / LICENCE_FILE
    return Treebank(
        folder.name,
        next(chain(*files.values())).name.partition("_")[0],
        files,
        licences.licence_name(readme, text(LICENCE_FILE)),
        licence_file if licence_file.is_file() else None,
        licences.metadata(readme, "Contributors"),
    )


def _release_tag(release: str) -> str:
    if not re.fullmatch(r"r?\d+\.\d+", release):
        raise InvalidInputError(f"{release!r} is not a release. Write one like {RELEASE}.")
    return f"r{release.removeprefix('r')}"


def _nothing_found(name: str, release: str, exists: bool) -> str:
    if exists:
        return (
            f"{name} exists, but the names of its files are not known. "
            "Give the language code that they start with, as in --code el."
        )
    return (
        f"Release {release} has no treebank {name}. The names, whose capitals count, are listed "
        "at https://universaldependencies.org."
    )
