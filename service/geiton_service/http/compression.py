"""gzip for replies, when the client accepts it."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from flask import Response
from isal import isal_zlib
from werkzeug.http import parse_accept_header

from geiton_service.http.context import current_request

MIN_BYTES = 1400
"""A shorter reply fits in one packet as it is."""
TEXT_TYPES = re.compile(r"text/|[^;]*(json|[/+]xml)(;|$)")
_LEVEL, _GZIP = 1, 16 + isal_zlib.MAX_WBITS


def compress(response: Response) -> Response:
    """Compress a long text, whole or as it streams. Most clients accept that unasked, so it uses
    ISA-L, which is several times as fast as zlib."""
    headers = dict(iter(response.headers))
    size = headers.get("Content-Length")
    if (
        (size is not None and int(size) < MIN_BYTES)
        or response.status_code not in (200, 201, 202)
        or not TEXT_TYPES.match(headers.get("Content-Type", ""))
        or "ETag" in headers  # It names these very bytes, and ranges count in them.
        or "no-store" in headers.get("Cache-Control", "")  # The size could give a secret away.
    ):
        return response
    response.headers.add("Vary", "Accept-Encoding")
    environ = current_request().environ
    if not _prefers_gzip(environ.get("HTTP_ACCEPT_ENCODING", "")):
        return response
    if response.is_sequence:
        response.set_data(isal_zlib.compress(response.get_data(), _LEVEL, _GZIP))
    elif size is not None and environ["SERVER_PROTOCOL"] == "HTTP/1.0":
        return response  # Without chunks, only the length shows that a download broke off.
    else:
        if close := getattr(response.response, "close", None):
            response.call_on_close(close)
        response.response = _compressed(response.iter_encoded())
        del response.headers["Content-Length"]
    response.headers.add("Content-Encoding", "gzip")
    return response


@lru_cache(maxsize=64)
def _prefers_gzip(accepted: str) -> bool:
    return parse_accept_header(accepted).best_match(["gzip", "identity"]) == "gzip"


def _compressed(pieces: Iterable[bytes]) -> Iterator[bytes]:
    compressor = isal_zlib.compressobj(_LEVEL, wbits=_GZIP)
    yield from filter(None, map(compressor.compress, pieces))
    yield compressor.flush()
