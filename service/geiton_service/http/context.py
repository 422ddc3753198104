"""What a view can reach: the running app's store and settings."""

from flask import current_app

from geiton_server.storage.store import Store
from geiton_worker.config import Config


def store() -> Store:
    found: Store = current_app.extensions["geiton.store"]
    return found


def config() -> Config:
    found: Config = current_app.extensions["geiton.config"]
    return found
