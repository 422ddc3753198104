"""The public surface: what released docs named still works, and the reference is current."""

import ast
from collections import Counter
from pathlib import Path

import pytest

import geiton
from geiton_service.cli import geiton as commands
from tests import reference

ROOT = Path(__file__).parents[1]
RELEASED_COMMANDS = (
    "serve api worker train tag evaluate pull upload submit follow export token backup restore "
    "label-studio audit suggest-features simulate classify compare generate openapi"
)


def test_read_file_takes_its_released_options(tmp_path):
    (tmp_path / "a").write_text("Ναι\tINTJ\n", "cp1253")
    options = {"format": "columns", "encoding": "cp1253", "tokenizer": None, "labels": False}
    (sentence,) = geiton.read_file(tmp_path / "a", geiton.Settings(), **options)
    assert (sentence.forms, sentence.tags) == (("Ναι",), (None,))


def test_released_commands_remain():
    assert [
        name for name in RELEASED_COMMANDS.split() if not commands.get_command(None, name)
    ] == []


def test_the_reference_is_current_and_covers_the_surface():
    page = (ROOT / "docs" / "reference.md").read_text("utf-8")
    assert page == reference.page(), "Run: python -m tests.reference > docs/reference.md"
    assert [name for name in geiton.__all__ if f"geiton.{name}" not in page] == []


@pytest.mark.slow
def test_a_class_name_means_one_thing():
    names = Counter(
        node.name
        for package in ("core", "worker", "service")
        for path in (ROOT / package).rglob("*.py")
        for node in ast.parse(path.read_text("utf-8")).body
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_")
    )
    assert [name for name, count in names.items() if count > 1] == []
