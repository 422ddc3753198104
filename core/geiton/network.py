"""HTTP clients that use the environment's proxy only for other machines."""

import ipaddress
import socket
import struct
from typing import Any
from urllib.request import getproxies

import httpx

from geiton.errors import InvalidInputError

_STEPS = ("connect_tcp", "setup_socks5_connection")
_CHECK = "Check HTTPS_PROXY, HTTP_PROXY and ALL_PROXY, or list the host in NO_PROXY"


def http_client(base_url: httpx.URL | str, **options: Any) -> httpx.Client:
    """Make an `httpx.Client`. Left to itself, it would send a token for 127.0.0.1 to the proxy."""
    settings = getproxies()
    proxies = {name: settings[name] for name in ("http", "https", "all") if name in settings}
    is_off = not proxies or "*" in map(str.strip, settings.get("no", "").split(","))
    if is_off or _is_this_machine(httpx.URL(base_url).host):
        # The context is made here, so that it still heeds SSL_CERT_FILE.
        options |= {"trust_env": False, "verify": httpx.create_ssl_context()}
        return httpx.Client(base_url=base_url, **options)
    for scheme, address in proxies.items():
        if not _is_proxy(address):
            # The value may hold a password, so it is not quoted.
            raise InvalidInputError(
                f"The proxy in {scheme.upper()}_PROXY or {scheme}_proxy cannot be used. Write it "
                "as http://HOST:PORT, https://HOST:PORT or socks5://HOST:PORT, or unset it."
            )
    try:
        return httpx.Client(base_url=base_url, event_hooks={"request": [_watch_proxy]}, **options)
    except httpx.InvalidURL as error:
        raise InvalidInputError(
            f"NO_PROXY or no_proxy cannot be used ({error}). List host names and addresses, with "
            "commas between, and no brackets or IPv6 ranges."
        ) from error


def _is_proxy(address: str) -> bool:
    try:
        url = httpx.Proxy(address if "://" in address else f"http://{address}").url
        return bool(url.host) and 0 < (url.port or 1) < 2**16
    except (httpx.InvalidURL, ValueError):
        return False


def _watch_proxy(request: httpx.Request) -> None:
    """Have a proxy's faults name it. httpx blames the server, or lets socksio's errors through."""
    proxy = ""

    def trace(event: str, details: dict[str, Any]) -> None:
        nonlocal proxy
        step, _, stage = event.partition(".")[2].partition(".")
        if (step, stage) == ("connect_tcp", "started"):
            url = request.url
            target = url.raw_host.decode(), url.port or (443 if url.scheme == "https" else 80)
            is_direct = (details["host"], details["port"]) == target
            proxy = "" if is_direct else f"{details['host']}:{details['port']}"
        elif (step, stage) == ("setup_socks5_connection", "started"):
            # httpcore sets no timeout here, and a server of another kind may never answer.
            seconds = max(round(request.extensions["timeout"]["connect"] or 60), 1)
            details["stream"].get_extra_info("socket").setsockopt(
                socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", seconds, 0)
            )
        elif proxy and step in _STEPS and isinstance(error := details.get("exception"), Exception):
            cause = str(error).rstrip(".")
            if step != "connect_tcp" and type(error).__name__ != "ProxyError":
                cause = "it does not answer as a SOCKS 5 proxy"
            raise httpx.ProxyError(f"the proxy {proxy} failed: {cause}. {_CHECK}") from error

    request.extensions["trace"] = trace


def _is_this_machine(host: str) -> bool:
    if host.rstrip(".").rpartition(".")[2] == "localhost":
        return True
    try:  # The system's parser also knows short forms, such as 127.1.
        found = socket.getaddrinfo(host, None, flags=socket.AI_NUMERICHOST)[0][4][0]
    except (OSError, UnicodeError):
        return False
    address = ipaddress.ip_address(found)
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified
