"""What users stored with any release opens, whole, in this one.

A backup holds Redis's values and model files as they were stored, so it stands for all three.
Each fixture's `expected.json` is what its own release showed. What has changed on purpose since
then is spelled out here.
"""

import json
import zipfile
from pathlib import Path

import pytest

from geiton import Tagger, modelfile
from geiton.features import Extractor
from geiton.settings.features import Feature
from geiton_server.backup import restore
from tests.core.tagger.test_model_file import sealed
from tests.core.text.cutting import cut
from tests.golden.record import models
from tests.stored import annotated, layered
from tests.stored.record import confidences, shown, since_format_2

FOLDER = Path(__file__).parent
FIXTURES = sorted(path.name for path in FOLDER.glob("format-*"))
FORMAT_1_UNDER_TODAYS_VOTE = [
    0.93,
    0.293,
    0.881,
    0.458,
    0.301,
    0.254,
    0.948,
    0.986,
    0.856,
    0.384,
    0.318,
    0.727,
    0.273,
    0.998,
]
TODAYS_GUESSES = {
    "learned": {"κοιμούνται": "κοιμούνμαι"},
    "treebank": {"μένει": "μένω", "νέα": "Νέα"},
}
"""The lemmas of forms that a model had not seen, where the search now guesses otherwise."""


def without_placeholder_trees(conllu):
    """Blank the trees that earlier releases made up for sentences that had none."""
    blocks = []
    for block in conllu.split("\n\n"):
        rows = [line.split("\t") for line in block.split("\n")]
        words = [cells for cells in rows if cells[0].isdigit()]
        if all(cells[7] in ("root", "dep", "punct") and cells[8] == "_" for cells in words):
            for cells in words:
                cells[6:8] = "_", "_"
        blocks.append("\n".join(map("\t".join, rows)))
    return "\n\n".join(blocks)


def check(service, name):
    """Check that a migrated fixture shows what it showed, and can be worked on."""
    for model, recorded in json.loads((FOLDER / name / "expected.json").read_text("utf-8")).items():
        if model == layered.MODEL:
            assert layered.shown(service) == recorded
            continue
        recorded["corpus"] = without_placeholder_trees(recorded["corpus"])
        if name.endswith("annotated"):
            check_annotated(service, model, recorded)
            continue
        sure = recorded.pop("confidences")
        if (name, model) == ("format-1", "learned"):
            sure = FORMAT_1_UNDER_TODAYS_VOTE
        assert confidences(service, model) == pytest.approx(sure, abs=0.005)
        if name != "format-1":
            later, guesses = recorded.pop("format_2"), TODAYS_GUESSES.get(model, {})
            later["lemmas"] = [guesses.get(lemma, lemma) for lemma in later["lemmas"]]
            assert since_format_2(service, model) == later
        assert shown(service, model) == recorded
        assert [token["name"] for token in service.get("/v1/tokens")["tokens"]] == ["kept"]
        service.post(f"/v1/models/{model}/corpus/sentences", {"words": ["Ε"], "tags": ["INTJ"]})
        service.work("answers")
        assert service.tags(model, ["Ε"]) == ["INTJ"]


def check_annotated(service, model, recorded):
    if model == "untold":  # Its entities stood in the column UPOS, beside all of UD's tags.
        assert service.get(f"/v1/models/{model}")["task"] == "entities"
        for tag in ("O", "B-PER"):
            old, new = f"\t{tag}" + "\t_" * 6, "\t_" * 6 + f"\tNER={tag}"
            recorded["corpus"] = recorded["corpus"].replace(old, new)
        unused = {"tag": "I-PER", "count": 0, "declared": False}
        recorded["tags"] = [*(use for use in recorded["tags"] if use["count"]), unused]
    for word in recorded["tagged"][0]:
        word[1] = TODAYS_GUESSES.get(model, {}).get(word[1], word[1])
    states = list(map(without_placeholder_trees, recorded.pop("undone")))
    assert annotated.shown(service, model) == recorded
    assert annotated.undone(service, model) == states


@pytest.mark.parametrize("name", FIXTURES)
def test_stored_data_opens_and_can_be_worked_on(service, name):
    with (FOLDER / name / "backup.zip").open("rb") as file:
        restore(service.store, file, "backup.zip")
    check(service, name)


@pytest.mark.parametrize("name", FIXTURES)
def test_the_export_of_a_migrated_corpus_is_known_when_it_comes_back(service, name):
    with (FOLDER / name / "backup.zip").open("rb") as file:
        restore(service.store, file, "backup.zip")
    for model in json.loads((FOLDER / name / "expected.json").read_text("utf-8")):
        for later in ("Ένα νέο κείμενο.", None):
            for format in ("conllu", "jsonl"):
                data = service.get(f"/v1/models/{model}/corpus", format=format).content
                assert service.upload(model, data, f"export.{format}")["upload"] is None
            if later:
                service.upload(model, later, "later.txt")


def test_a_treebanks_columns_have_become_layers(service):
    with (FOLDER / "format-2-annotated" / "backup.zip").open("rb") as file:
        restore(service.store, file, "backup.zip")
    layers = service.get("/v1/models/treebank")["corpus"]["train"]["layers"]
    assert layers.keys() == {"morphology", "lemmas", "xpos", "entities", "syntax"}
    version = service.run("train", "treebank", promote="always")["version"]
    learned = service.get(f"/v1/models/treebank/versions/{version}")["layers"]
    assert set(learned) == layers.keys() - {"syntax"}


def test_a_migrated_corpus_teaches_a_parser_and_its_arcs_can_be_corrected(service):
    with (FOLDER / "format-2-annotated" / "backup.zip").open("rb") as file:
        restore(service.store, file, "backup.zip")
    model = "/v1/models/treebank"
    service.put(model, {"layers": ["syntax"]})
    (wolf,) = service.get(f"{model}/corpus/sentences", form="λύκος")["sentences"]
    assert "syntax" in service.run("train", "treebank", promote="always")["scores"]["layers"]
    edit = {"labels": [{"word": 0, "head": 3, "deprel": "nsubj", "was": "2:det"}]}
    service.post(f"{model}/corpus/sentences/{wolf['id']}/labels", edit)
    service.work()
    forms = [word["form"] for word in wolf["words"]]
    word = service.post(f"{model}/tag", {"sentences": [forms]})["sentences"][0]["words"][0]
    assert (word["head"], word["deprel"]) == (3, "nsubj")


def test_a_model_of_format_1_cuts_text_as_it_did():
    with zipfile.ZipFile(FOLDER / "format-1" / "backup.zip") as archive:
        stored = Tagger.from_bytes(archive.read("blobs/2b91f2884e74bbd91c194932"))
    for copy in (stored, Tagger.from_bytes(stored.to_bytes())):
        assert cut(copy.tokenizer, "του ν. 4412 να 'ρθω") == "του ν . // 4412 να ' ρθω"


def test_a_model_of_format_2_still_passes_over_listed_names_of_several_words():
    parts = dict(modelfile.unpack(models()["names"], "names").arrays)
    summary = json.loads(parts["summary"].tobytes())
    summary["settings"]["word_lists"] = {"cities": ["Νέα Υόρκη", " Πάτρα"]}
    arrays = {k: modelfile.as_array(v) for k, v in (parts | {"summary": summary}).items()}
    table = json.dumps({k: {"kind": a.dtype.str, "shape": a.shape} for k, a in arrays.items()})
    pieces = (
        len(table).to_bytes(8, "little"),
        table.encode(),
        *(a.tobytes() for a in arrays.values()),
    )
    data = sealed(b"".join(pieces), version=2)
    extractor = Extractor(Tagger.from_bytes(data).settings)
    words = [["Νέα", "Υόρκη", "Πάτρα", "Νέα Υόρκη"]]
    [column] = extractor.columns([Feature("word_list", word_list="cities")], words)
    assert [column.values[code] for code in column.codes] == ["no", "no", "yes", "yes"]
