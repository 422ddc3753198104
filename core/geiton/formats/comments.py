"""The comment lines that mean something: ids, a sentence's text, documents and their metadata."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import msgspec

DECLARED_COLUMNS = re.compile(r"#\s*global\.columns\s*=(.*)")
SENT_ID = re.compile(r"#\s*sent_id\s*=(.*)", re.DOTALL)
TEXT = re.compile(r"#\s*text\s*=(.*)", re.DOTALL)
NEWDOC = re.compile(r"#\s*newdoc(?:(?:[\s_]*id)?\s*=(.*)|\s*)$", re.DOTALL)
NEWPAR = re.compile(r"#\s*newpar\b")
METADATA = re.compile(r"#\s*meta::([^=]+)=(.*)", re.DOTALL)
ROLE = re.compile(r"# geiton_role = (dev|test)$")
LEMMAS = re.compile(r"# geiton_lemmas = (.*)", re.DOTALL)


def value_of(comments: Iterable[str], pattern: re.Pattern[str]) -> str | None:
    values = (found[1] or "" for line in comments if (found := pattern.match(line)))
    return next(values, "").strip() or None


def role_comment(role: str) -> str:
    return f"# geiton_role = {role}"


def metadata_of(comments: Iterable[str]) -> dict[str, Any]:
    found = filter(None, map(METADATA.match, comments))
    return {entry[1].strip(): _parsed(entry[2].strip()) for entry in found}


def heading_of(document_id: str, metadata: Mapping[str, Any]) -> Iterator[str]:
    """Give the lines that open a document. `# meta::` is the convention of the GUM corpus."""
    name = " ".join(document_id.split())
    yield f"# newdoc id = {name}" if name else "# newdoc"
    for key, value in metadata.items():
        yield f"# meta::{' '.join(key.replace('=', '_').split()) or '_'} = {_spelled(value)}"


def _spelled(value: Any) -> str:
    """Write plain text as it is, and all else, or text that would read back changed, as JSON."""
    is_plain = isinstance(value, str) and value.isprintable() and value == value.strip() != ""
    return value if is_plain and _parsed(value) == value else msgspec.json.encode(value).decode()


def _parsed(text: str) -> Any:
    try:
        value = msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        return text
    return value if msgspec.json.encode(value).decode() == text else text
