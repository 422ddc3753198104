"""Keeps other websites from reaching the service through a user's browser."""

import ipaddress
from functools import lru_cache
from urllib.parse import urlsplit

from flask import request
from werkzeug.exceptions import Forbidden


@lru_cache(maxsize=256)
def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.lower() == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def check_origin(allowed: frozenset[str], *, tokens_on: bool) -> None:
    """Refuse a Host that could be a rebound name, and an Origin that is not ours."""
    authority = request.headers.get("Host", "").lower()
    host = _host_of(f"//{authority}")
    # An address cannot be rebound, and with tokens it is how machines on a network call us.
    if not (is_loopback(host) or {host, authority} & allowed or (tokens_on and _is_address(host))):
        raise Forbidden(
            f"The host name {host[:100]!r} is not one of this server's. Add it to "
            "GEITON_ALLOWED_HOSTS."
        )
    origin = request.headers.get("Origin")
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
