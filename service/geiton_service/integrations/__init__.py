"""Adapters for annotation tools, and for clients of UDPipe."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from geiton_service.http.parsing import Blueprint

MODULES = ("label_studio.routes", "inception.routes", "doccano", "udpipe")


def blueprints() -> "list[Blueprint]":
    # Imported here, so that `geiton label-studio` loads no web framework.
    return [import_module(f"{__name__}.{module}").blueprint for module in MODULES]
