"""Adapters for annotation tools."""

from geiton_service.http.parsing import Blueprint


def blueprints() -> list[Blueprint]:
    return []
