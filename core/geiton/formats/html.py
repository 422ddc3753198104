"""The running text of a web page: its blocks as paragraphs, without menus or code."""

import codecs
import re
from collections import Counter
from collections.abc import Iterator

from selectolax.lexbor import LexborHTMLParser, LexborNode

from geiton.document import Document
from geiton.errors import FormatError, LimitError, MissingExtraError, hinted
from geiton.formats import drafts
from geiton.formats.drafts import ReadContext
from geiton.limits import MAX_RECORD_CHARACTERS

MAX_NESTING = 5_000
MAX_ELEMENTS = 1_000_000

_CODE = ["script", "style", "noscript", "template", "svg", "math", "iframe", "object"]
_UNREAD = "nav, select, button, textarea, rt, [hidden], [role=navigation]"
_BLOCK = re.compile(
    "address|article|aside|blockquote|caption|center|d[dlt]|details|div|fieldset|figcaption|"
    "figure|footer|form|h[1-6r]|header|legend|li|main|[ou]l|p|pre|section|summary|table|t[dhr]"
)
_NEVER_NESTS = re.compile(
    "a|area|base|br|col|d[dt]|embed|hr|img|input|li|link|meta|option|p|param|path|source|t[dhr]|wbr"
)
_TAG = re.compile(r"<(/?)([A-Za-z][^\s/<>]*)")
_SPACES = re.compile(r"[ \t\r\n\f]+")


def as_declared(context: ReadContext) -> bytes:
    """Give a page in UTF-8. One that is so already has often kept an old declaration."""
    data = context.source.seekable().read(4 * MAX_RECORD_CHARACTERS + 4)
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data
    try:
        data.decode()
    except UnicodeError:
        _check_nesting(data.decode("latin-1"))
        data = LexborHTMLParser(data, encoding=True).raw_html
        warning = "Bytes that are not of the page's declared encoding were read as U+FFFD."
        context.warn(warning, data.count("\ufffd".encode()))
    return data


def read(context: ReadContext) -> Iterator[Document]:
    page = context.source.whole()
    _check_nesting(page)
    text, unread = _text_of(page)
    context.warn("Words in menus, forms and hidden elements were left out.", unread)
    if context.main_text:
        words, (text, _) = len(text.split()), _text_of(_main_part(page, context.name))
        context.warn(
            "Words outside the main text were left out.", max(words - len(text.split()), 0)
        )
    document = drafts.unnamed_document(context.name, is_decoded=True)
    return drafts.of_text(document, [text], context.tokenizer)


def _main_part(page: str, name: str) -> str:
    """Cut a page down to its article. trafilatura's `extract` works offline."""
    try:
        from trafilatura import extract
    except ImportError:
        raise MissingExtraError("Finding a page's main text", "main-text") from None
    parser = LexborHTMLParser(page)  # trafilatura takes only whole pages.
    parser.unwrap_tags(["code", "q"])  # It would make blocks of these, amid their sentences.
    found = extract(parser.html, output_format="html", include_comments=False)
    if found is None:
        raise FormatError(
            name,
            None,
            hinted("No main text was found in it. Read the whole page.", "Leave out --main-text."),
        )
    # The headline, which opens the page's title, often stands outside the article's element.
    title, text = "".join(own.text() for own in parser.css("head title")), _text_of(found)[0]
    for heading in parser.css("h1")[:10]:
        headline = " ".join(heading.text().split())
        if title.strip().startswith(headline) and headline not in text:
            return f"{heading.html}{found}"
    return str(found)


def _text_of(page: str) -> tuple[str, int]:
    """Give a body's text, with an empty line around each block, and the number of unread words."""
    parser = LexborHTMLParser(page)
    parser.strip_tags(_CODE, recursive=True)
    if (body := parser.body) is None:
        return "", 0
    text = "".join(_pieces(body, {node.mem_id for node in body.css(_UNREAD)}))
    return text, max(len("".join(_pieces(body, set())).split()) - len(text.split()), 0)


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
