"""The running text of a web page."""

from selectolax.lexbor import LexborHTMLParser


def text_of(page: str) -> str:
    tree = LexborHTMLParser(page)
    tree.strip_tags(["script", "style"])
    return tree.text(separator="\n\n")
