"""What the machine's owner decides, and no model can: which encoders, the device, the cache."""

import os
from pathlib import Path

import platformdirs

from geiton.errors import InvalidInputError

DEFAULT_CACHE_BYTES = 4 * 1024**3


def _setting(name: str) -> str:
    return os.environ.get(name, "").strip()


def listed_encoders() -> list[str]:
    return [name.strip() for name in _setting("GEITON_ENCODERS").split(",") if name.strip()]


def check_allowed(encoder: str) -> None:
    allowed = listed_encoders()
    if allowed and Path(encoder).absolute() not in (Path(name).absolute() for name in allowed):
        raise InvalidInputError(
            f"The encoder {encoder!r} is not allowed here. GEITON_ENCODERS allows "
            f"{', '.join(allowed)}."
        )


def device() -> str | None:
    return _setting("GEITON_ENCODER_DEVICE").lower() or None


def cache_folder() -> Path:
    folder = _setting("GEITON_VECTOR_CACHE")
    return Path(folder).expanduser() if folder else platformdirs.user_cache_path("geiton")


def cache_bytes() -> int:
    text = _setting("GEITON_VECTOR_CACHE_BYTES") or str(DEFAULT_CACHE_BYTES)
    if not text.isdecimal():
        raise InvalidInputError(
            f"GEITON_VECTOR_CACHE_BYTES cannot be {text!r}. Give a number of bytes, such as "
            f"{DEFAULT_CACHE_BYTES}, or 0 for no cache."
        )
    return int(text)
