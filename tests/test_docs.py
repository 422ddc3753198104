"""The docs keep up with the product."""

import os
import re
import shutil
import subprocess
import sys
import types
from pathlib import Path

import pytest

from geiton import formats
from geiton.formats import reading
from geiton.formats import reading as registry
from geiton.settings import Settings
from geiton_server.storage.models import LoopSettings
from geiton_service.cli import COMMANDS
from geiton_worker.config import Config
from tests.fixtures import Server, as_conllu
from tests.needs import package, program

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def read(page):
    return (ROOT / page).read_text("utf-8")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", read(page), re.DOTALL)


def test_every_setting_is_described():
    variables = [f"GEITON_{name.upper()}" for name in Config.__struct_fields__]
    names = [*variables, *Settings.__struct_fields__, *LoopSettings.__struct_fields__]
    assert [name for name in names if f"`{name}`" not in read("docs/settings.md")] == []


def test_every_variable_that_the_source_reads_is_in_the_docs():
    source = "".join(
        map(read, (p for d in ("core", "worker", "service") for p in (ROOT / d).rglob("*.py")))
    )
    docs = "".join(map(read, PAGES))
    assert {name for name in re.findall(r"GEITON_[A-Z_]+", source) if name not in docs} == set()


def test_every_command_is_described():
    assert [name for name in COMMANDS if f"`{name}`" not in read("docs/command-line.md")] == []


def test_the_readme_leads_to_every_page():
    assert [p.name for p in PAGES[1:] if f"({p.relative_to(ROOT)})" not in read("README.md")] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", read(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", read(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


@pytest.mark.slow
def test_the_examples_of_the_api_run(tmp_path):
    curl = f'curl() {{ "{program("curl")}" --fail-with-body --silent --noproxy "*" "$@"; }}\n'
    examples = "".join(
        block
        for page in ("api", "annotating", "corpus", "suggestions", "patterns")
        for block in blocks(f"docs/{page}.md", "sh")
    )
    with Server(tmp_path) as server:
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        done = subprocess.run(
            [
                shutil.which("bash"),
                "-ec",
                curl + examples.replace("http://127.0.0.1:8000", server.url),
            ],
            cwd=tmp_path,
            env=os.environ | {"GEITON_URL": server.url, "PATH": path},
            capture_output=True,
            text=True,
        )
    assert done.returncode == 0, done.stdout[-1000:] + done.stderr


def printed_by(page, folder):
    """Run a page's Python examples by themselves, as its reader would."""
    script = "".join(blocks(page, "python"))
    for name in ("pandas", "spacy"):
        if f"import {name}" in script:
            package(name)
    command, variables = [sys.executable, "-c", script], os.environ | {"GEITON_MODELS": str(folder)}
    return subprocess.check_output(command, cwd=folder, env=variables, text=True)


@pytest.mark.parametrize(
    "page",
    [page for page in sorted(ROOT.glob("docs/*.md")) if blocks(page, "python")],
    ids=lambda p: p.name,
)
@pytest.mark.slow
def test_the_python_examples_run(page, tmp_path, sample, parser_model):
    (tmp_path / "corpus.conllu").write_bytes(as_conllu(sample))
    (tmp_path / "el.geiton").write_bytes(parser_model)
    printed = printed_by(page, tmp_path)
    # Other pages show figures, whose last digits depend on the processor.
    if page.name in ("library.md", "layers.md", "lemmas.md", "tokenizer.md", "patterns.md"):
        shown = re.findall(r"```python\n[^`]*```\n\n```text\n(.*?)```", read(page), re.DOTALL)
        assert printed == "".join(shown)


@pytest.mark.slow
def test_the_readmes_pipeline_prints_what_it_says(tmp_path, sample_model):
    (tmp_path / "el.geiton").write_bytes(sample_model)
    promised = re.findall(r"  # (.*)", "".join(blocks("README.md", "python")))
    assert printed_by("README.md", tmp_path).splitlines() == promised != []


def test_the_worked_format_reads_its_file(monkeypatch):
    source, entry = blocks("docs/extending.md", "py")
    module = types.ModuleType("geiton.formats.subtitles")
    exec(source, vars(module))
    monkeypatch.setitem(sys.modules, module.__name__, module)
    monkeypatch.setitem(reading.REGISTRY, "srt", eval(entry, vars(registry)))
    film = (
        "1\n00:00:01,000 --> 00:00:02,000\nΠού πας;\n\n2\n00:00:03,000 --> 00:00:04,000\nΣπίτι.\n"
    )
    found = formats.read(film.encode(), "film.srt", Settings(language="el"), format="srt")
    assert [sentence.text for sentence in found] == ["Πού πας;", "Σπίτι."]
