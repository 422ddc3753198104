"""What a view can reach: the request, and the running app's store and settings.

These go past Flask's proxies, each use of which costs as much as twenty plain attributes.
"""

from collections.abc import Callable
from typing import Any, cast

from flask import Flask, Request, current_app, request

from geiton_server.storage.store import Store
from geiton_worker.config import Config

_app: Callable[[], Flask] = cast(Any, current_app)._get_current_object
current_request: Callable[[], Request] = cast(Any, request)._get_current_object


def store() -> Store:
    found: Store = _app().extensions["geiton.store"]
    return found


def config() -> Config:
    found: Config = _app().extensions["geiton.config"]
    return found
