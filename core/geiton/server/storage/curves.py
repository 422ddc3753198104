"""Each model's learning curve: a point for every refit, kept after the refit is removed."""

import msgspec
from msgspec import Struct

from geiton.server.storage.connection import Connection, Transaction
from geiton.server.storage.models import Model
from geiton.server.storage.versions import Metric


class Measurement(Struct, frozen=True, kw_only=True):
    """How good a refit was, and how far it agreed with the one before on unlabelled words."""

    version: int
    labelled: int
    accuracy: float | None
    """On the dev sentences; null without any. For entities, it is the span F1."""
    held_out: float | None
    """On training sentences set aside. Selection picks hard words, so this runs low."""
    agreement: float | None
    metric: Metric = "accuracy"


class Curves:
    def __init__(self, connection: Connection) -> None:
        self._client = connection.client

    def get(self, model: Model) -> list[Measurement]:
        stored = self._client.lrange(model.keys.curve, 0, -1)
        return [msgspec.json.decode(item, type=Measurement) for item in stored]

    def extend(self, transaction: Transaction, model: Model, point: Measurement) -> None:
        transaction.write.rpush(model.keys.curve, msgspec.json.encode(point))
