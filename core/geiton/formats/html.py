"""The running text of a web page: its blocks as paragraphs, without menus or code."""

import re
from collections import Counter
from collections.abc import Iterator

from selectolax.lexbor import LexborHTMLParser, LexborNode

from geiton.document import Document
from geiton.errors import LimitError
from geiton.formats import drafts
from geiton.formats.drafts import ReadContext

MAX_NESTING = 5_000
MAX_ELEMENTS = 1_000_000

_UNREAD = (
    "script, style, noscript, template, svg, math, iframe, object, nav, select, button, textarea, "
    "rt, [hidden], [role=navigation]"
)
_BLOCK = re.compile(
    "address|article|aside|blockquote|caption|center|d[dlt]|details|div|fieldset|figcaption|"
    "figure|footer|form|h[1-6r]|header|legend|li|main|[ou]l|p|pre|section|summary|table|t[dhr]"
)
_NEVER_NESTS = re.compile(
    "a|area|base|br|col|d[dt]|embed|hr|img|input|li|link|meta|option|p|param|path|source|t[dhr]|wbr"
)
_TAG = re.compile(r"<(/?)([A-Za-z][^\s/<>]*)")
_SPACES = re.compile(r"[ \t\r\n\f]+")


def read(context: ReadContext) -> Iterator[Document]:
    page = drafts.unnamed_document(context.name)
    return drafts.of_text(page, [text_of(context.source.whole())], context.tokenizer)


def text_of(page: str) -> str:
    """Give the text of a page's body, with an empty line around each block."""
    _check_nesting(page)
    body = LexborHTMLParser(page).body
    if body is None:
        return ""
    unread = {node.mem_id for node in body.css(_UNREAD)}
    return "".join(_pieces(body, unread))


def _pieces(body: LexborNode, unread: set[int]) -> Iterator[str]:
    pending: list[LexborNode | str] = [body]
    while pending:
        node = pending.pop()
        if isinstance(node, str):
            yield node
        elif node.is_text_node:
            yield _SPACES.sub(" ", node.text_content or "")
        elif node.is_element_node and node.mem_id not in unread:
            edge = "\n\n" if _BLOCK.fullmatch(node.tag or "") else ""
            yield "\n" if node.tag == "br" else edge
            pending += [edge, *reversed(list(node.iter(include_text=True)))]


def _check_nesting(page: str) -> None:
    """Refuse before parsing, which holds every element, and slows with their depth squared."""
    open_tags: Counter[str] = Counter()
    depth = 0
    if (count := page.count("<") - page.count("</")) > MAX_ELEMENTS:
        raise LimitError("The number of the page's elements", count, MAX_ELEMENTS, "Split it.")
    for found in _TAG.finditer(page):
        tag = found[2].lower()
        if found[1] and open_tags[tag]:
            open_tags[tag] -= 1
            depth -= 1
        elif not found[1] and not _NEVER_NESTS.fullmatch(tag):
            open_tags[tag] += 1
            depth += 1
        if depth > MAX_NESTING:
            way_out = "Close its tags, or save it as plain text."
            raise LimitError("The nesting of the page's elements", None, MAX_NESTING, way_out)
