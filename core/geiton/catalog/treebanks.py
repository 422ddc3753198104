"""Downloading a Universal Dependencies treebank."""

import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

import httpx

from geiton.errors import InvalidInputError, LimitError, NotFoundError, UnavailableError
from geiton.runtime.progress import Progress, portion, silent

SOURCE = "https://raw.githubusercontent.com/UniversalDependencies"
RELEASE = "r2.17"
SPLITS = ("train", "dev", "test")
LICENCE_FILE = "LICENSE.txt"
MAX_FILE_BYTES = 1024**3

# For a copy without its validation log. Any other language then needs `code`.
_CODES = {"english": "en", "greek": "el", "turkish": "tr"}
_NAME = re.compile(r"(?:UD_)?([A-Za-z][A-Za-z_]*)-([A-Za-z0-9]+)", re.IGNORECASE | re.ASCII)


@dataclass(frozen=True)
class Treebank:
    """A treebank on disk. A split may have no file, or, when it is large, several."""

    name: str
    language: str
    files: dict[str, list[Path]]
    licence_name: str | None
    licence_file: Path | None


def pull(
    name: str,
    folder: Path,
    *,
    release: str = RELEASE,
    source: str = SOURCE,
    code: str | None = None,
    progress: Progress = silent,
) -> Treebank:
    """Download a treebank into a folder of its name inside `folder`: every file, or none."""
    language, title = _split_name(name)
    name = f"UD_{language}-{title}"
    address = f"{source.rstrip('/')}/{name}/{_release_tag(release)}/"
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".pull-") as staging:
        try:
            with httpx.Client(base_url=address, follow_redirects=True, timeout=30) as client:
                remote = _Remote(client, Path(staging))
                licence_name = remote.licence_name()
                has_licence = remote.download(LICENCE_FILE)
                wanted = remote.listed_files(title) or _usual_files(
                    code or _CODES.get(language.lower()), title
                )
                found = remote.download_all(wanted, progress)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise UnavailableError(
                f"{name} could not be downloaded: {error}. Nothing was saved. "
                "Check the network and the source address, and try again."
            ) from error
        if not found:
            raise NotFoundError(_nothing_found(name, release, has_licence))
        target = folder / name
        target.mkdir(exist_ok=True)
        for file in [*found, LICENCE_FILE] if has_licence else found:
            Path(staging, file).replace(target / file)
    return Treebank(
        name,
        found[0].partition("_")[0],
        {split: [target / file for file in found if f"-ud-{split}" in file] for split in SPLITS},
        licence_name,
        target / LICENCE_FILE if has_licence else None,
    )


@dataclass(frozen=True)
class _Remote:
    """One release of one treebank, and the folder where its files wait until all have come."""

    client: httpx.Client
    staging: Path

    def licence_name(self) -> str | None:
        readme = self._text("README.md") or self._text("README.txt")
        line = re.search(r"^\s*License: *(.+)", readme, re.MULTILINE)
        return line[1].strip() if line else None

    def listed_files(self, title: str) -> list[str]:
        """The server lists no folders, but a release's validation log names each data file."""
        pattern = rf"\b[a-z]{{2,3}}_{title.lower()}-ud-(?:train|dev|test)(?:-[a-z0-9]+)*\.conllu"
        return sorted(set(re.findall(pattern, self._text("eval.log"))))

    def download_all(self, files: list[str], progress: Progress) -> list[str]:
        """Return the names of those that exist."""
        share = 1 / max(len(files), 1)
        return [
            file
            for index, file in enumerate(files)
            if self.download(file, portion(progress, index * share, (index + 1) * share))
        ]

    def download(self, file: str, progress: Progress = silent) -> bool:
        with self.client.stream("GET", file) as reply:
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

    def _text(self, file: str) -> str:
        if not self.download(file):
            return ""
        return (self.staging / file).read_text(encoding="utf-8", errors="replace")


def _split_name(name: str) -> tuple[str, str]:
    parts = _NAME.fullmatch(name.strip().rstrip("/"))
    if parts is None:
        raise InvalidInputError(
            f"{name!r} is not a treebank's name. Give the language and the treebank, as in "
            "UD_Greek-GDT or UD_Ancient_Greek-PROIEL."
        )
    return parts[1], parts[2]


def _release_tag(release: str) -> str:
    if not re.fullmatch(r"r?\d+\.\d+", release):
        raise InvalidInputError(f"{release!r} is not a release. Write one like {RELEASE}.")
    return f"r{release.removeprefix('r')}"


def _usual_files(code: str | None, title: str) -> list[str]:
    if code is None:
        return []
    if not re.fullmatch(r"[A-Za-z]{2,3}", code):
        raise InvalidInputError(f"{code!r} is not a language code. Write one like 'el' or 'grc'.")
    return [f"{code}_{title}-ud-{split}.conllu".lower() for split in SPLITS]


def _nothing_found(name: str, release: str, exists: bool) -> str:
    if exists:
        return (
            f"{name} exists, but the names of its files are not known. "
            "Give the language code that they start with, as in --code el."
        )
    return (
        f"Release {release} has no treebank {name}. "
        "The names are listed at https://universaldependencies.org."
    )
