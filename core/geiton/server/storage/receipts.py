"""Replies to writes, kept by idempotency key so that a repeat changes nothing."""

import msgspec
from msgspec import Struct

from geiton.errors import InvalidInputError
from geiton.server.storage import keys
from geiton.server.storage.connection import Transaction

RECEIPT_SECONDS = 24 * 3600


class Receipt(Struct, frozen=True):
    fingerprint: str
    status: int
    headers: dict[str, str]
    body: str


def find_receipt(transaction: Transaction, key: str, fingerprint: str) -> Receipt | None:
    stored = transaction.watch(keys.receipt(key)).get(keys.receipt(key))
    if stored is None:
        return None
    receipt = msgspec.json.decode(stored, type=Receipt)
    if receipt.fingerprint != fingerprint:
        raise InvalidInputError(
            "This Idempotency-Key came before with another request. Use a new key for each write."
        )
    return receipt


def keep_receipt(transaction: Transaction, key: str, receipt: Receipt) -> None:
    transaction.write.set(keys.receipt(key), msgspec.json.encode(receipt), ex=RECEIPT_SECONDS)
