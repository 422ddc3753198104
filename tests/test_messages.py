"""A message that can reach the web page names options, commands and routes only in its hints."""

import ast
import re
from pathlib import Path

import pytest

from geiton.errors import appended, hinted, option

ROOT = Path(__file__).parent.parent
SERVING = (
    "core/geiton",
    "core/geiton_server",
    "worker/geiton_worker/tasks",
    "service/geiton_service/api",
    "service/geiton_service/http",
)
NEVER_IN_THE_PAGE = {"core/geiton_server/backup.py"}
FOR_PROGRAMS = (
    r"(?<![\w-])--[a-z]{2}|/v1/|\b(GET|PUT|POST|PATCH|DELETE) /|`geiton [a-z]|pip install"
    r"|\b(as|existing|encoding|layer|format|[a-z]+_(column|field))=|\b(skip_bad|main_text)\b"
    r"|command line"
)
# A route or some options on their own are not prose. A likely reading is named by its options.
_NOT_PROSE = re.compile(r"\S*|( ?--[a-z-]+( \w+)? ?)+")


def for_everyone(node):
    """Give the strings of a module, but for docstrings, the API's description and hints."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node
    called = getattr(node.func, "id", None) if isinstance(node, ast.Call) else None
    if called == "hinted":
        yield from for_everyone(node.args[0])
    elif called not in ("about", "_file_field") and not is_exempt(node):
        for child in ast.iter_child_nodes(node):
            yield from for_everyone(child)


def is_exempt(node):
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_docstring or (isinstance(node, ast.FunctionDef) and node.name == "option")


@pytest.mark.parametrize("folder", SERVING)
def test_only_hints_name_options_commands_and_routes(folder):
    paths = [path.relative_to(ROOT) for path in (ROOT / folder).rglob("*.py")]
    assert paths
    named = [
        f"{path}:{text.lineno}: {text.value}"
        for path in paths
        if path.as_posix() not in NEVER_IN_THE_PAGE
        for text in for_everyone(ast.parse((ROOT / path).read_text(encoding="utf-8")))
        if re.search(FOR_PROGRAMS, text.value) and not _NOT_PROSE.fullmatch(text.value)
    ]
    assert named == [], "Move the option, command or route into a hint: see geiton.errors.hinted."


def test_hints_stay_after_all_that_is_for_everyone():
    first = hinted("It is not UTF-8.", option("encoding", "NAME"))
    assert appended(first, hinted("Or skip it.", option("skip_bad"))).splitlines() == [
        "It is not UTF-8. Or skip it.",
        "  On the command line: --encoding NAME. In Python or over HTTP: encoding=NAME.",
        "  On the command line: --skip-bad. In Python or over HTTP: skip_bad.",
    ]
