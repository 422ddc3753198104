import json

import pytest
from click.testing import CliRunner

import geiton as library
from geiton import demo
from geiton.formats import conllu
from geiton.settings import Settings
from geiton_service.cli import geiton


@pytest.fixture(autouse=True)
def corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "corpus.conllu"
    path.write_text("".join(conllu.write(demo.sentences()[:60], Settings())))
    (tmp_path / "form.json").write_text('{"engine": "classic", "features": [{"kind": "form"}]}')
    return path


def run(command):
    return CliRunner().invoke(geiton, command.split())


def test_accepted_suggestions_are_settings_to_train_with():
    found = run(
        "suggest-features corpus.conllu --settings form.json --accept new.json --output json"
    )
    suggested = [change["name"] for change in json.loads(found.stdout)["suggestions"]]
    assert run("train corpus.conllu --settings new.json --out model").exit_code == 0
    assert [f.name for f in library.load("model").settings.extra_features] == suggested != []


def test_the_report_shows_faults_and_features_with_words_in_context():
    text = run("suggest-features corpus.conllu --settings form.json").stdout
    for heading in ("held-out words right", "Most confused", "Alike in every", "Features to add"):
        assert heading in text
    assert '{"kind":' in text


def test_the_corpus_is_never_overwritten(corpus):
    before = corpus.read_bytes()
    assert "is the corpus" in run("suggest-features corpus.conllu --accept corpus.conllu").stderr
    assert corpus.read_bytes() == before
