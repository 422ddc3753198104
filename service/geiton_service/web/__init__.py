"""The web page: static files that speak to the public API alone."""

import hashlib
from functools import cache
from pathlib import Path

from flask import Flask, Response, send_from_directory

from geiton_service.http.access import public

FILES = Path(__file__).parent / "static"
# Some systems call a .js file plain text, which a browser will not run as a module.
MEDIA_TYPES = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
}
YEAR = 365 * 24 * 3600
POLICY = "; ".join(
    [
        "default-src 'none'",
        *(f"{kind}-src 'self'" for kind in ("script", "style", "img", "connect")),
        *(f"{directive} 'none'" for directive in ("base-uri", "form-action", "frame-ancestors")),
        "require-trusted-types-for 'script'",
    ]
)


def install(app: Flask) -> None:
    """Serve the page at `/`."""
    app.add_url_rule("/", "page", _page)
    app.add_url_rule("/assets/<path:file>", "page_file", _send)


@cache
def _digest() -> str:
    files = sorted(path for path in FILES.rglob("*") if path.is_file())
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:16]


@public
def _page() -> Response:
    """Name the page's hundred files by their contents, so that a browser fetches each only once."""
    html = (FILES / "index.html").read_text("utf-8").replace('"assets/', f'"assets/@{_digest()}/')
    headers = {"Content-Security-Policy": POLICY, "Cache-Control": "no-cache"}
    return Response(html, mimetype="text/html", headers=headers)


@public
def _send(file: str) -> Response:
    # During an upgrade, one machine may be asked for another's files. Those must not be kept.
    digest, _, name = file.partition("/") if file.startswith("@") else ("", "", file)
    age = YEAR if digest == f"@{_digest()}" else None
    media_type = MEDIA_TYPES.get(Path(name).suffix)
    response = send_from_directory(FILES, name, mimetype=media_type, max_age=age)
    response.headers["Content-Security-Policy"] = POLICY
    return response
