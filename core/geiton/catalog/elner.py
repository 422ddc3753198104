"""elNER-4, the corpus of Greek news from which `el` learns its entities."""

import hashlib
import tarfile
import tempfile
from io import BytesIO
from pathlib import Path, PurePosixPath

from geiton.bases import Source
from geiton.catalog import downloads
from geiton.errors import DownloadError, InvalidInputError
from geiton.progress import Progress

TERMS = Source(
    "elNER4",
    licence="CC BY-NC-SA 4.0",
    url="https://github.com/nmpartzio/elNER",
    credit="Bartziokas, Nikos; Mavropoulos, Thanassis; Kotropoulos, Constantine",
)
SOURCE = "https://raw.githubusercontent.com/nmpartzio"
COMMIT = "414b3f9ac3b5d0e087bfeee86c86bb380d7fbd15"
ARCHIVE = "IOB2.tar.gz"
PATH = f"{COMMIT}/dataset/elNER4/{ARCHIVE}"
SHA256 = "a8dc84bfcb22015e44ec86774d15e7673f0a1dfadc24b50aea6dd6e515ab7601"
SPLITS = ("train", "dev")

Files = dict[str, bytes]
"""The contents of the training file and, if there is one, the dev file. They may be gzipped."""


def find(folder: Path) -> Files | None:
    """Read the folder `elNER4` in `folder`, if it is there: its archive, or else its IOB2 files."""
    own = folder / TERMS.name
    if not own.is_dir():
        return None
    if (own / ARCHIVE).is_file():
        if files := _unpack(own / ARCHIVE):
            return files
        raise InvalidInputError(
            f"{own / ARCHIVE} is damaged, or is not that of elNER's commit {COMMIT[:7]}: its "
            f"SHA-256 is not {SHA256}. Replace it, or put train.iob2 and dev.iob2 in its place."
        )
    paths = {split: min(own.rglob(f"{split}*.iob2*"), default=None) for split in SPLITS}
    if not paths["train"]:
        raise InvalidInputError(
            f"{own} has neither {ARCHIVE} nor a file like train.iob2. Add one, or remove the "
            "folder to build a model without entities."
        )
    return {split: path.read_bytes() for split, path in paths.items() if path}


def pull(folder: Path, source: str, progress: Progress) -> Files | None:
    """Download the archive, unless `folder` has it whole. Give None if the source lacks it."""
    target = folder / TERMS.name / ARCHIVE
    if target.is_file() and (files := _unpack(target)):
        return files
    with (
        tempfile.TemporaryDirectory(dir=folder, prefix=".pull-") as temporary,
        downloads.repository(source, "elNER") as client,
    ):
        staged = Path(temporary, ARCHIVE)
        if not downloads.download(client, PATH, staged, progress):
            return None
        if not (files := _unpack(staged)):
            raise DownloadError(
                f"elNER's {ARCHIVE} came damaged or changed: its SHA-256 is not {SHA256}. Nothing "
                "was saved. Check the source address, and try again."
            )
        target.parent.mkdir(exist_ok=True)
        staged.replace(target)
    return files


def _unpack(path: Path) -> Files:
    """Read the archive in memory, so no member's name becomes a path. A wrong one gives nothing."""
    data = path.read_bytes()
    if hashlib.sha256(data).hexdigest() != SHA256:
        return {}
    splits = {f"{split}_elNER4.iob2": split for split in SPLITS}
    with tarfile.open(fileobj=BytesIO(data)) as archive:
        return {
            split: file.read()
            for member in archive
            if member.isfile()
            and (split := splits.get(PurePosixPath(member.name).name))
            and (file := archive.extractfile(member))
        }
