"""The public surface: what released docs named still works, and the reference is current."""

import ast
import inspect
import pkgutil
from collections import Counter
from pathlib import Path

import pytest

import geiton
from geiton_service.cli import geiton as commands
from tests import reference

ROOT = Path(__file__).parents[1]
# Every Python name in the docs of the release with stored format 1, and its documented arguments.
RELEASED = {
    **dict.fromkeys(
        [
            *("Alternative", "GeitonError", "Neighbor", "Prediction", "Sentence.of", "Settings"),
            *("TaggedWord", "evaluate", "load", "read_settings", "Sentence.unlabelled"),
            *("Tagger.amend", "Tagger.save", "Tagger.to_bytes", "Tagger.from_bytes"),
            *("demo.sentences", "settings.Settings", "settings.EngineName", "tagger.Tagger"),
            *("active.audit.audit", "active.simulation.simulate", "active.features.accept_feature"),
            *("active.features.remove_feature", "active.features.suggest_features"),
            *("engines.base.Engine", "engines.base.ENGINES", "engines.classic.options.Method"),
            *("engines.classic.table.TableClassifier", "storage", "storage.keys"),
        ],
        "",
    ),
    "read_file": "path settings",
    "Tagger.fit": "sentences settings dev quick teacher progress",
    "Tagger.tag": "sentences alternatives neighbors",
    "Tagger.predict": "sentences vectors",
    "active.selection.select": "count",
}
RELEASED_FIELDS = {
    "TaggedWord": "form tag upos feats confidence uncertainty known alternatives neighbors",
    "Neighbor": "form tag distance words index text sent_id",
    "Sentence": "forms tags text spans start sent_id comments rows space_after",
}
RELEASED_COMMANDS = (
    "serve api worker train tag evaluate pull upload submit follow export token backup restore "
    "label-studio audit suggest-features simulate classify compare generate openapi"
)


@pytest.mark.parametrize(("name", "arguments"), RELEASED.items())
def test_a_released_name_still_imports_and_takes_its_arguments(name, arguments):
    found = pkgutil.resolve_name(f"geiton.{name}")
    if arguments:
        assert set(arguments.split()) <= set(inspect.signature(found).parameters)


@pytest.mark.parametrize(("name", "fields"), RELEASED_FIELDS.items())
def test_released_fields_keep_their_places(name, fields):
    assert getattr(geiton, name).__struct_fields__[: len(fields.split())] == tuple(fields.split())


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


def test_a_class_name_means_one_thing():
    names = Counter(
        node.name
        for package in ("core", "worker", "service")
        for path in (ROOT / package).rglob("*.py")
        for node in ast.parse(path.read_text("utf-8")).body
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_")
    )
    assert [name for name, count in names.items() if count > 1] == []
