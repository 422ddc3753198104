"""Access tokens, of which only hashes are stored, and the replies kept for idempotency keys."""

import hashlib
import secrets
from datetime import datetime
from typing import Literal

import msgspec
from msgspec import Struct, field

from geiton.errors import ConflictError, InvalidInputError, NotFoundError, hinted
from geiton_server.corpus.changes import now
from geiton_server.storage import keys
from geiton_server.storage.connection import Connection, Transaction
from geiton_server.storage.models import check_name

# Access tokens. Only their hashes are stored.


Scope = Literal["tag", "annotate", "admin"]
SCOPES: tuple[Scope, ...] = ("tag", "annotate", "admin")
"""Each scope includes those before it."""


class AccessToken(Struct, frozen=True, kw_only=True):
    """Who may do what. With `model` set, the token is for that model alone and goes with it."""

    name: str
    scope: Scope
    model: str | None = None
    created: datetime = field(default_factory=now)

    def grants(self, scope: Scope) -> bool:
        return SCOPES.index(self.scope) >= SCOPES.index(scope)


def fingerprint(secret: str) -> str:
    # Secrets are long and random, so a slow, salted hash would add nothing.
    return hashlib.sha256(secret.encode(errors="surrogatepass")).hexdigest()


class Tokens:
    def __init__(self, connection: Connection) -> None:
        self._client, self._peek = connection.client, connection.peek

    def find(self, hashed: str) -> AccessToken | None:
        """Give the token whose secret has this `fingerprint`."""
        stored = self._peek(keys.TOKENS, hashed)
        return None if stored is None else msgspec.json.decode(stored, type=AccessToken)

    def is_current(self, token: AccessToken, transaction: Transaction | None = None) -> bool:
        if transaction is not None:
            transaction.watch(keys.TOKENS)
        return token in self.by_fingerprint().values()

    def exist(self) -> bool:
        return bool(self._client.exists(keys.TOKENS))

    def all(self) -> list[AccessToken]:
        return sorted(self.by_fingerprint().values(), key=lambda token: token.name)

    def by_fingerprint(self) -> dict[str, AccessToken]:
        stored = self._client.hgetall(keys.TOKENS).items()
        return {
            hashed.decode(): msgspec.json.decode(item, type=AccessToken) for hashed, item in stored
        }

    def create(self, transaction: Transaction, token: AccessToken) -> str:
        """Store a token, and give its secret, which nobody can look up later."""
        check_name("a token", token.name)
        transaction.watch(keys.TOKENS)
        if any(other.name == token.name for other in self.all()):
            raise ConflictError(f"A token is already named {token.name!r}. Revoke it, or rename.")
        secret = f"geiton_{secrets.token_urlsafe(32)}"
        transaction.write.hset(keys.TOKENS, fingerprint(secret), msgspec.json.encode(token))
        return secret

    def revoke(self, transaction: Transaction, name: str) -> AccessToken:
        transaction.watch(keys.TOKENS)
        for hashed, token in self.by_fingerprint().items():
            if token.name == name:
                transaction.write.hdel(keys.TOKENS, hashed)
                return token
        raise NotFoundError(
            hinted(f"There is no token {name[:80]!r}.", "List them with GET /v1/tokens.")
        )

    def revoke_all(self, transaction: Transaction, model: str) -> None:
        transaction.watch(keys.TOKENS)
        for hashed, token in self.by_fingerprint().items():
            if token.model == model:
                transaction.write.hdel(keys.TOKENS, hashed)


# Replies to writes, kept by idempotency key so that a repeat changes nothing.


RECEIPT_SECONDS = 24 * 3600


class Receipt(Struct, frozen=True):
    fingerprint: str
    status: int
    headers: dict[str, str]
    body: str
    model: str | None = None
    """The id of the model that the request was for, whose text the body may quote."""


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
    if not transaction.is_forced:  # Otherwise receipts could grow a full Redis without end.
        transaction.write.set(keys.receipt(key), msgspec.json.encode(receipt), ex=RECEIPT_SECONDS)
