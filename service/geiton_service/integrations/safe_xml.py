"""XML from outside. With no DTD there are no entities, for our parser or any other, to expand."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from geiton.errors import InvalidInputError

_DECLARATION = re.compile(r"\A\ufeff?\s*(<\?xml\s[^>]*>)?")


def parse(xml: str, name: str) -> Element:
    with _explained(name):
        return ElementTree.fromstring(_undeclared(xml), forbid_dtd=True)


def vetted(xml: str, name: str) -> io.BytesIO:
    """Give XML that another parser may read. A DTD can only stand before the first element."""
    data = _undeclared(xml)
    with _explained(name):
        next(ElementTree.iterparse(io.BytesIO(data), ["start"], forbid_dtd=True))
    return io.BytesIO(data)


def _undeclared(xml: str) -> bytes:
    # It came as text, so the encoding that it declares is void, and parsers must not differ on it.
    return _DECLARATION.sub("", xml).encode()


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except DefusedXmlException as error:
        raise InvalidInputError(
            f"{name} has a DOCTYPE, which could declare entities. Remove it."
        ) from error
    except ParseError as error:
        raise InvalidInputError(f"{name} is not well-formed XML: {error}.") from error
