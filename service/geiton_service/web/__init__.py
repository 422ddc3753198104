"""The web page: static files that speak to the public API alone."""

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
    app.add_url_rule("/", "page", _send)
    app.add_url_rule("/assets/<path:file>", "page_file", _send)


@public
def _send(file: str = "index.html") -> Response:
    response = send_from_directory(FILES, file, mimetype=MEDIA_TYPES.get(Path(file).suffix))
    response.headers["Content-Security-Policy"] = POLICY
    return response
