"""The earlier name of `geiton.server.storage`, for programs that import it."""

from geiton.server import storage

__path__ = storage.__path__
