"""The web page."""

from flask import Flask


def install(app: Flask) -> None:
    """Serve the page at `/`."""
