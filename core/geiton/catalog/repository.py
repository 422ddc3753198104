"""One release of a treebank's repository, on a server that gives files but lists no folders.

The names of the data files follow from UD's rules: CODE_TITLE-ud-SPLIT.conllu, where a training
file that is too large for Git is cut into parts.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from string import ascii_lowercase

import httpx

from geiton.catalog.names import TreebankName
from geiton.errors import LimitError
from geiton.runtime.progress import Progress, portion, silent

SPLITS = ("train", "dev", "test")
LICENCE_FILE = "LICENSE.txt"
README_FILES = ("README.md", "README.txt")

# The Prague treebank names its parts for their sources, and has renamed them over the releases.
_PRAGUE_PARTS = "c l m v ca ct ft la lt ma mt st va wt0 wt1 wt2"


@dataclass(frozen=True)
class Repository:
    client: httpx.Client
    name: TreebankName
    release: str
    staging: Path
    """Where files wait until all have come."""
    max_bytes: int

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
            expected = int(reply.headers.get("Content-Length", self.max_bytes))
            with (self.staging / file).open("wb") as copy:
                for chunk in reply.iter_bytes():
                    copy.write(chunk)
                    if copy.tell() > self.max_bytes:
                        way_out = "Check the source address."
                        raise LimitError(f"The size of {file}", None, self.max_bytes, way_out)
                    progress(reply.num_bytes_downloaded / expected, f"Downloading {file}")
        return True
