"""A Universal Dependencies treebank: downloading one, and finding one on disk."""

import re
import tempfile
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from string import ascii_lowercase

import httpx

from geiton.catalog import TreebankName, treebank_name
from geiton.catalog.licences import RESTRICTED_IN_README, read_licence
from geiton.errors import InvalidInputError, LimitError, NotFoundError, UnavailableError
from geiton.network import http_client
from geiton.progress import Progress, portion, silent

SOURCE = "https://raw.githubusercontent.com/UniversalDependencies"
RELEASE = "r2.17"
MAX_FILE_BYTES = 1024**3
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
            f"{folder} has no folder {wanted} with files like xx_name-ud-train.conllu. Its "
            f"treebanks: {others}. `geiton pull {wanted} --to {folder}` fetches it."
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
            with http_client(address, follow_redirects=True, timeout=30) as client:
                repository = Repository(client, treebank, tag, staging)
                found = repository.download_all(code, progress)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise UnavailableError(
                f"{treebank} could not be downloaded: {error}. Nothing was saved. "
                "Check the network and the source address, and try again."
            ) from error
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
        described = [any(map(self._download, README_FILES)), self._download(LICENCE_FILE)]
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
        reply = self.client.get("master/eval.log")
        found = re.search(rf"/([a-z]{{2,3}})_{self.name.title.lower()}-ud-", reply.text)
        return found[1] if reply.is_success and found else None

    def _download(self, file: str, progress: Progress = silent) -> bool:
        with self.client.stream("GET", f"{self.release}/{file}") as reply:
            if reply.status_code == httpx.codes.NOT_FOUND:
                return False
            if not reply.is_success:
                raise httpx.HTTPError(f"the server answered {reply.status_code} for {file}")
            expected = int(reply.headers.get("Content-Length", MAX_FILE_BYTES))
            with (self.staging / file).open("wb") as copy:
                for chunk in reply.iter_bytes():
                    copy.write(chunk)
                    if copy.tell() > MAX_FILE_BYTES:
                        way_out = "Check the source address."
                        raise LimitError(f"The size of {file}", None, MAX_FILE_BYTES, way_out)
                    progress(reply.num_bytes_downloaded / expected, f"Downloading {file}")
        return True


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
