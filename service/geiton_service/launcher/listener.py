"""The API's listening socket.

The launcher opens it and lends it to gunicorn. So a taken port is found before anything starts,
and while gunicorn restarts, connections wait and are not refused.
"""

import errno
import ipaddress
import socket

from geiton.errors import ConflictError, InvalidInputError

BACKLOG = 2048


def listen(host: str, port: int) -> socket.socket:
    host = host.strip("[]")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        address = socket.getaddrinfo(host, port, family, socket.SOCK_STREAM)[0][4]
    except (OSError, UnicodeError) as error:
        raise InvalidInputError(
            f"{host!r} is not an address of this machine. Give --host one like 127.0.0.1."
        ) from error
    try:
        return socket.create_server(address, family=family, backlog=BACKLOG)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise ConflictError(
                f"Port {port} on {host} is taken. Stop what uses it, or choose another with --port."
            ) from error
        raise InvalidInputError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Check --host and --port."
        ) from error


def local_url(listener: socket.socket) -> str:
    """The address at which this machine reaches the listener."""
    host, port = listener.getsockname()[:2]
    if listener.family == socket.AF_INET6:
        return f"http://[{'::1' if ipaddress.ip_address(host).is_unspecified else host}]:{port}"
    return f"http://{'127.0.0.1' if ipaddress.ip_address(host).is_unspecified else host}:{port}"
