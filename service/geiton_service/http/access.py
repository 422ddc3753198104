"""Who is calling, and what they may do. A view that declares nothing is for admins alone."""

import hmac
import ipaddress
import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlsplit
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from flask import Flask
from msgspec import structs
from werkzeug.datastructures import Authorization, WWWAuthenticate
from werkzeug.exceptions import Forbidden, TooManyRequests, Unauthorized

from geiton.errors import NotFoundError
from geiton.formats.output import TaggedDocument
from geiton.results import ArcNeighbor, Neighbor, Word
from geiton_server.storage.access import AccessToken, Scope, Tokens, fingerprint
from geiton_server.storage.connection import OUTAGES, Transaction
from geiton_server.storage.models import Model
from geiton_server.storage.taggers import OUTAGE_PAUSE_SECONDS
from geiton_server.storage.versions import Version
from geiton_service.http.context import current_request, store
from geiton_worker.config import Config, host_names

# Keeps other websites from reaching the service through a user's browser.


FROM_CONTAINERS = frozenset({"host.docker.internal", "host.containers.internal"})
"""What this machine's own containers call it."""


@lru_cache(maxsize=256)
def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.lower() == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def names_for_others(config: Config) -> list[str]:
    """List the allowed hosts by which other machines call, perhaps through a proxy."""
    hosts = {_host_of(f"//{name}") for name in host_names(config.allowed_hosts)}
    return sorted(host for host in hosts - FROM_CONTAINERS if host and not is_loopback(host))


def check_origin(environ: WSGIEnvironment, allowed: frozenset[str], *, tokens_on: bool) -> None:
    """Refuse a Host that could be a rebound name, and an Origin that is not ours."""
    authority = environ.get("HTTP_HOST", "").lower()
    host = _host_of(f"//{authority}")
    # An address cannot be rebound, and with tokens it is how machines on a network call us.
    if not (is_loopback(host) or {host, authority} & allowed or (tokens_on and _is_address(host))):
        raise Forbidden(
            f"The host name {host[:100]!r} is not one of this server's. Add it to "
            "GEITON_ALLOWED_HOSTS."
        )
    origin = environ.get("HTTP_ORIGIN")
    if origin is None:
        return
    origin_authority, origin_host = origin.lower().partition("://")[2], _host_of(origin)
    # Any program on this machine can serve a page, so there the port has to match too.
    is_listed = origin_authority in allowed or (
        origin_host in allowed and not is_loopback(origin_host)
    )
    if origin_authority != authority and not is_listed:
        raise Forbidden(
            f"A page from {origin[:100]!r} may not call this server. If that is your proxy, add "
            "its host to GEITON_ALLOWED_HOSTS."
        )


@lru_cache(maxsize=256)
def _host_of(url: str) -> str:
    try:
        parts = urlsplit(url)
    except ValueError:
        return ""
    return "" if parts.username is not None else parts.hostname or ""


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


# Limits each caller's requests per minute. It counts in the process, so it outlives Redis.


DEFAULT_PER_MINUTE = 60_000


class RateLimit:
    def __init__(self, per_minute: int | None) -> None:
        self._per_minute = per_minute
        self._window_end = 0.0
        self._counts: Counter[str] = Counter()
        self._lock = threading.Lock()

    def count(self, client: str, *, tokens_on: bool) -> None:
        """Count a request. Someone alone on their own machine has no limit unless they set one."""
        limit = DEFAULT_PER_MINUTE * tokens_on if self._per_minute is None else self._per_minute
        if not limit:
            return
        now = time.monotonic()
        with self._lock:
            if now >= self._window_end:
                self._window_end = now + 60
                self._counts.clear()
            self._counts[client] += 1
            if self._counts[client] <= limit:
                return
        raise TooManyRequests(
            f"You are over the limit of {limit:,} requests a minute (GEITON_REQUESTS_PER_MINUTE). "
            "Send more sentences in each request, or wait.",
            retry_after=math.ceil(self._window_end - now),
        )


V = TypeVar("V", bound=Callable[..., Any])
OUTAGE_GRACE_SECONDS = 600
"""How long after its last check a token still works while Redis is down."""
PATH_TOKEN, CALLER, MODEL_NAME = "geiton.path_token", "geiton.caller", "geiton.model_name"
"""Keys of a request's WSGI environment."""
LOCAL = AccessToken(name="(local)", scope="admin")
ADMIN = AccessToken(name="(admin)", scope="admin")


class Need(NamedTuple):
    scope: Scope | None
    checks_model: bool = False


def needs(scope: Scope, *, checks_model: bool = False) -> Callable[[V], V]:
    """Declare a view's scope. A token for one model passes only if the path's `name` is that
    model, or if the view says that it `checks_model` itself, with `require` or `may`."""
    return lambda view: _declare(view, Need(scope, checks_model))


def public(view: V) -> V:
    """Declare a view that shows nothing of any model, and so needs no token."""
    return _declare(view, Need(None))


def need_of(view: Callable[..., Any]) -> Need:
    return getattr(view, "need", None) or Need("admin")


def caller() -> AccessToken:
    token: AccessToken = current_request().environ[CALLER]
    return token


def author(body: dict[str, Any] | None = None) -> str | None:
    """Name who makes a change: the annotator given, or else the token."""
    return (body or {}).get("annotator") or token_name()


def token_name() -> str | None:
    """Name the request's access token, if it came with one that has a name."""
    name = caller().name
    return None if name.startswith("(") else name


def may(scope: Scope, model: str | None) -> bool:
    return caller().grants(scope) and caller().model in (None, model)


def require(scope: Scope, model: str | None, purpose: str = "This") -> None:
    token = caller()
    if not token.grants(scope):
        raise Forbidden(
            f"{purpose} needs a token with the scope {scope!r}; yours has {token.scope!r}."
        )
    if token.model not in (None, model):
        raise Forbidden(f"Your token is for the model {token.model!r} alone.")
    if model:
        current_request().environ.setdefault(MODEL_NAME, model)


def requested_model_id() -> str:
    """Give the id of the first model that the request has needed access to, or '' if none."""
    name = current_request().environ.get(MODEL_NAME)
    with suppress(NotFoundError):
        return store().models.get(name).id if name else ""
    return ""


def confirm_caller(transaction: Transaction | None = None) -> None:
    """Check a token for one model again: while a slow body came, its name may have passed on."""
    if caller().model and not store().tokens.is_current(caller(), transaction):
        raise _unauthorized()


# A model that has another as its base holds that one's sentences. They leave it in two ways: as
# neighbours, which all come from `tag_documents`, and in a version's file.


def hidden_sources(model: Model) -> frozenset[str]:
    """Name the bases whose sentences the caller may not read through this model."""
    if caller().model is None:
        return frozenset()
    with suppress(*OUTAGES):  # Tagging goes on while Redis is down.
        confirm_caller()
        model = store().models.by_id(model.id)  # A base may have come since it was read.
    return frozenset(model.private_sources)


def withhold_private(model: Model, documents: Iterable[TaggedDocument]) -> None:
    """Cut each neighbour that the caller may not read down to its word. Its vote still shows."""
    if not (hidden := hidden_sources(model)):
        return

    def cut(neighbor: Neighbor) -> Neighbor:
        if neighbor.source not in hidden:
            return neighbor
        form = neighbor.form
        if isinstance(neighbor, ArcNeighbor):
            neighbor = structs.replace(neighbor, head=None)
        return structs.replace(neighbor, words=(form,), index=0, text=form, sent_id=None)

    def shown(word: Word) -> Word:
        lists = {
            name: tuple(cut(n) if isinstance(n, Neighbor) else n for n in getattr(word, name))
            for name in word.__struct_fields__
            if name.endswith("neighbors") and isinstance(getattr(word, name), tuple)
        }
        return structs.replace(word, **lists, parts=tuple(map(shown, word.parts)))

    for document in documents:
        for sentence in document.sentences:
            sentence.words[:] = map(shown, sentence.words)


def require_sources(model: Model, version: Version) -> None:
    """Refuse the file of a version that holds sentences which the caller may not read."""
    hidden = hidden_sources(model)
    sources = store().taggers.load(model, version).sources if hidden else ()
    if held := hidden & {source.name for source in sources if source.role == "base"}:
        raise Forbidden(
            f"This version holds sentences of its base {min(held)!r}, and your token is for the "
            f"model {model.name!r} alone. Download it with a token for all models."
        )


class Gate:
    """Checks each request's origin, token and rate before its view runs."""

    def __init__(self, config: Config, tokens: Tokens) -> None:
        self._admin_hash = config.admin_token and fingerprint(config.admin_token)
        self._allowed_hosts = host_names(config.allowed_hosts)
        self._always_on = bool(config.admin_token or names_for_others(config))
        self._rate = RateLimit(config.requests_per_minute)
        self._tokens = tokens
        self._checked: dict[str, tuple[AccessToken, float]] = {}
        """By fingerprint, the tokens that Redis has confirmed, and when: for an outage."""
        self._ask_again_at = 0.0

    def install(self, app: Flask) -> None:
        self._views = app.view_functions
        app.before_request(self._admit)
        app.wsgi_app = _with_path_token(app.wsgi_app)  # type: ignore[method-assign,assignment]

    def recheck_tokens(self) -> None:
        tokens, now = self._tokens.by_fingerprint(), time.monotonic()
        self._checked = {hashed: (token, now) for hashed, token in tokens.items()}

    def _admit(self) -> None:
        request = current_request()
        environ, address = request.environ, request.remote_addr
        # SERVER_NAME is the address that the server listens on, which no client can choose.
        is_local = is_loopback(environ["SERVER_NAME"]) and is_loopback(address or "")
        tokens_on = self._always_on or not is_local
        check_origin(environ, self._allowed_hosts, tokens_on=tokens_on)
        if request.url_rule is None:
            return  # Routing has failed, and Flask is about to say so.
        need = need_of(self._views[request.url_rule.endpoint])
        if need.scope is None:
            return
        token = self._identify(environ) or (None if tokens_on else LOCAL)
        self._rate.count(token.name if token else f"from {address}", tokens_on=tokens_on)
        if token is None:
            raise _unauthorized()
        environ[CALLER] = token
        name = (request.view_args or {}).get("name")
        require(need.scope, token.model if need.checks_model else name)

    def _identify(self, environ: WSGIEnvironment) -> AccessToken | None:
        given = Authorization.from_header(environ.get("HTTP_AUTHORIZATION"))
        in_header = given and (given.token or given.password or given.username)
        secret = environ.get(PATH_TOKEN) or in_header
        if not secret:
            return None
        hashed, now = fingerprint(secret), time.monotonic()
        if self._admin_hash and hmac.compare_digest(hashed, self._admin_hash):
            return ADMIN
        known, checked_at = self._checked.get(hashed, (None, now))
        known = known if now - checked_at < OUTAGE_GRACE_SECONDS else None
        if known and now < self._ask_again_at:
            return known
        try:
            token = self._tokens.find(hashed)
        except OUTAGES:
            if known is None:
                raise
            self._ask_again_at = time.monotonic() + OUTAGE_PAUSE_SECONDS
            return known
        if token is None:
            self._checked.pop(hashed, None)
        else:
            self._checked[hashed] = token, now
        return token


def _unauthorized() -> Unauthorized:
    return Unauthorized(
        "This needs a valid token. Send it as `Authorization: Bearer TOKEN`.",
        www_authenticate=WWWAuthenticate("bearer"),
    )


def _declare(view: V, need: Need) -> V:
    view.need = need  # type: ignore[attr-defined]
    return view


def _with_path_token(app: WSGIApplication) -> WSGIApplication:
    """Take `/t/{token}` off the front of the path, for tools that cannot send a header."""

    def strip(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if environ.get("PATH_INFO", "").startswith("/t/"):
            environ[PATH_TOKEN], _, rest = environ["PATH_INFO"][3:].partition("/")
            environ["PATH_INFO"] = f"/{rest}"
        return app(environ, start_response)

    return strip
