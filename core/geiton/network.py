"""HTTP clients that use the environment's proxy only for other machines."""

import ipaddress
import socket
from typing import Any

import httpx


def http_client(base_url: httpx.URL | str, **options: Any) -> httpx.Client:
    """Make an `httpx.Client`. Left to itself, it would send a token for 127.0.0.1 to the proxy."""
    if _is_this_machine(httpx.URL(base_url).host):
        # The context is made here, so that it still heeds SSL_CERT_FILE.
        options |= {"trust_env": False, "verify": httpx.create_ssl_context()}
    return httpx.Client(base_url=base_url, **options)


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
