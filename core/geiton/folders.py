"""Where Geiton keeps what it downloads and builds."""

import os
from pathlib import Path

import platformdirs


def user_cache() -> Path:
    """Give the user's cache. For a user with no home, it holds nothing and cannot be written."""
    try:
        folder = platformdirs.user_cache_path("geiton")
    except RuntimeError:
        folder = Path()
    # Earlier versions of platformdirs give a path that starts with a tilde.
    return folder if folder.is_absolute() else Path(os.devnull, "geiton")
