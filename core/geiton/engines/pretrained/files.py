"""Finds an encoder's files, in a folder or on the Hugging Face Hub, at an exact revision.

It also reads what the machine's owner decides, and no model can: the encoders that are allowed,
the device, and the vector cache.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import huggingface_hub
from huggingface_hub import errors as hub_errors

from geiton.errors import DownloadError, InvalidInputError
from geiton.folders import user_cache

DEFAULT_CACHE_BYTES = 4 * 1024**3
CHECKSUM = "sha256:"
"""Starts the revision of a folder."""
SAFE_FILES = (
    "config.json",
    "model.safetensors",
    "model.safetensors.index.json",
    "model-*-of-*.safetensors",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "vocab.txt",
    "vocab.json",
    "merges.txt",
    "sentencepiece.bpe.model",
    "spiece.model",
    "spm.model",
)
"""All that is ever fetched or opened. None of it is code or a pickle."""


def _environment(name: str) -> str:
    return os.environ.get(name, "").strip()


def listed_encoders() -> list[str]:
    """Give the names and folders in GEITON_ENCODERS. If there are none, any is allowed."""
    return [name.strip() for name in _environment("GEITON_ENCODERS").split(",") if name.strip()]


def check_allowed(encoder: str) -> None:
    allowed = listed_encoders()
    if allowed and Path(encoder).absolute() not in (Path(name).absolute() for name in allowed):
        raise InvalidInputError(
            f"The encoder {encoder!r} is not allowed here. GEITON_ENCODERS allows "
            f"{', '.join(allowed)}."
        )


def device() -> str | None:
    """Give the device that GEITON_ENCODER_DEVICE asks for, if any."""
    return _environment("GEITON_ENCODER_DEVICE").lower() or None


def cache_folder() -> Path:
    folder = _environment("GEITON_VECTOR_CACHE")
    return Path(folder).expanduser() if folder else user_cache()


def cache_bytes() -> int:
    text = _environment("GEITON_VECTOR_CACHE_BYTES") or str(DEFAULT_CACHE_BYTES)
    if not text.isdecimal():
        raise InvalidInputError(
            f"GEITON_VECTOR_CACHE_BYTES cannot be {text!r}. Give a number of bytes, such as "
            f"{DEFAULT_CACHE_BYTES}, or 0 for no cache."
        )
    return int(text)


class EncoderFiles(NamedTuple):
    """Where one revision of an encoder lies on this machine."""

    encoder: str
    """A name on the Hub, or an absolute path."""
    revision: str
    folder: Path

    @contextmanager
    def isolated(self) -> Iterator[Path]:
        """Give a folder of the safe files only, so that no setting leads a loader to others."""
        with TemporaryDirectory(prefix="geiton-encoder-") as folder:
            for path in _safe_files(self.folder):
                Path(folder, path.name).symlink_to(path)
            yield Path(folder)


def find(encoder: str, revision: str | None) -> EncoderFiles:
    """Find an encoder by its folder or its name on the Hub, fetching it if need be.

    A folder wins over a name on the Hub, unless the revision is one of the Hub's.
    """
    if revision and revision.startswith(CHECKSUM) and (moved := _listed_folder(revision)):
        return moved
    folder = _folder(encoder)
    local = revision.startswith(CHECKSUM) if revision else folder is not None
    if local or encoder.startswith(("/", ".", "~")):
        check_allowed(str(folder or encoder))
        files = _in_folder(encoder, folder, revision)
    else:
        check_allowed(encoder)
        files = _on_hub(encoder, revision)
    if not (files.folder / "config.json").is_file():
        raise InvalidInputError(f"{encoder} has no config.json, so it is not an encoder.")
    if not any(path.suffix == ".safetensors" for path in _safe_files(files.folder)):
        raise InvalidInputError(
            f"{encoder} has no model.safetensors, and pickled weights such as pytorch_model.bin "
            "can run code. If you trust it, load it with transformers, write it and its tokenizer "
            "to a folder with `save_pretrained`, and name that folder."
        )
    return files


def _folder(encoder: str) -> Path | None:
    with suppress(OSError, RuntimeError):
        path = Path(encoder).expanduser().absolute()
        return path if path.is_dir() else None
    return None


def _listed_folder(revision: str) -> EncoderFiles | None:
    """Look for the same files among the listed folders, for a model made on another machine."""
    for name in listed_encoders():
        with suppress(InvalidInputError):
            return _in_folder(name, _folder(name), revision)
    return None


def _safe_files(folder: Path) -> list[Path]:
    return [
        path
        for path in sorted(folder.iterdir())
        if any(fnmatchcase(path.name, pattern) for pattern in SAFE_FILES) and path.is_file()
    ]


def _in_folder(encoder: str, folder: Path | None, revision: str | None) -> EncoderFiles:
    if folder is None:
        raise InvalidInputError(
            f"There is no folder {encoder}. Put the encoder's files there or, for a trained model, "
            "list their folder in GEITON_ENCODERS."
        )
    try:
        stamps = [
            (path, path.stat().st_size, path.stat().st_ctime_ns) for path in _safe_files(folder)
        ]
        found = _checksum(tuple(stamps))
    except OSError as error:
        raise InvalidInputError(f"Cannot read the encoder {folder}: {error.strerror}.") from error
    if revision not in (None, found):
        raise InvalidInputError(
            f"The encoder in {folder} has the revision {found}, not {revision}. Put the earlier "
            "files back, or train again without a `revision`."
        )
    return EncoderFiles(str(folder), found, folder)


@lru_cache(maxsize=16)
def _checksum(stamps: tuple[tuple[Path, int, int], ...]) -> str:
    digest = hashlib.sha256()
    for path, *_ in stamps:
        with path.open("rb") as file:
            digest.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return CHECKSUM + digest.hexdigest()


def _on_hub(name: str, revision: str | None) -> EncoderFiles:
    """Prefer what was fetched before: refits then need no network, and keep to one revision."""

    def fetch(*, offline: bool) -> EncoderFiles:
        folder = huggingface_hub.snapshot_download(
            name,
            revision=revision,
            allow_patterns=list(SAFE_FILES),
            ignore_patterns="*/*",
            local_files_only=offline,
        )
        return EncoderFiles(name, Path(folder).name, Path(folder))

    try:
        with suppress(hub_errors.LocalEntryNotFoundError):
            files = fetch(offline=True)
            if any(path.suffix == ".safetensors" for path in _safe_files(files.folder)):
                return files
        return fetch(offline=False)
    except hub_errors.RevisionNotFoundError as error:
        raise InvalidInputError(
            f"The encoder {name} has no revision {revision!r}. Name a branch, a tag or a commit."
        ) from error
    except (hub_errors.RepositoryNotFoundError, hub_errors.HFValidationError) as error:
        raise InvalidInputError(
            f"{name!r} is neither a folder nor an encoder that the Hugging Face Hub lets us read. "
            "Names look like FacebookAI/xlm-roberta-base; a private one needs HF_TOKEN."
        ) from error
    except Exception as error:  # The client lets through errors of HTTP, Xet and the disk alike.
        raise DownloadError(
            f"Cannot fetch the encoder {name} from the Hugging Face Hub ({first_line(error)}). "
            "Check its name, the network and HF_HUB_OFFLINE, or name a folder that holds it."
        ) from error


def first_line(error: Exception) -> str:
    """Shorten another library's error, to quote it in one of ours."""
    return str(error).strip().partition("\n")[0].rstrip(".")[:300] or type(error).__name__
