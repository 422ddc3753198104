"""Checks that a model is still as a client last read it."""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
from msgspec import Struct

from geiton.errors import ConflictError, NotFoundError, StaleWriteError


def check_expected(name: str, model: Struct | None, expected: Mapping[str, Any]) -> None:
    """Refuse a change of settings if the model's details, or its absence, are not as expected."""
    if model is None and expected == {"id": None}:
        return
    present = msgspec.json.decode(msgspec.json.encode(model))
    if model is not None and expected.get("id", present["id"]) is None:
        raise ConflictError(f"There is a model {name!r} already. Choose another name.")
    if model is None or expected.get("id", present["id"]) != present["id"]:
        raise NotFoundError(f"The model {name!r} that you were changing has been deleted.")
    if changed := list(_differences(expected, present, "")):
        raise StaleWriteError(
            f"Someone has changed the model since you read it: {'; '.join(changed[:10])}. Nothing "
            "was saved. Look at the settings again."
        )


def _differences(
    expected: Mapping[str, Any], present: Mapping[str, Any], path: str
) -> Iterator[str]:
    for key, value in expected.items():
        now = present.get(key)
        if isinstance(value, dict) and isinstance(now, dict):
            yield from _differences(value, now, f"{path}{key}.")
        elif value != now:
            yield f"{path}{key} is now {msgspec.json.encode(now).decode()[:200]}"
