"""The Python client and the remote commands, against the real API and its jobs."""

import json
import shlex

import httpx
import pytest
from click.testing import CliRunner

from geiton.errors import NotFoundError
from geiton_service import client as client_module
from geiton_service.client import Client
from tests.core.formats.samples import offered, parquet, workbook
from tests.core.formats.test_reading import ARTICLE, NEWS
from tests.needs import package
from tests.service.test_tagging_commands import command, run
from tests.test_docs import blocks


@pytest.fixture
def client(service, monkeypatch):
    """Sends to the application in this process, and runs each job when it is first asked about."""

    def forward(request):
        if request.method == "GET" and request.url.path.startswith("/v1/jobs/"):
            service.ended({"id": request.url.path.split("/")[3]})
        path, body = request.url.raw_path.decode(), request.read()
        return service.http.request(request.method, path, content=body, headers=request.headers)

    real = httpx.Client
    transport = httpx.MockTransport(forward)
    monkeypatch.setattr(client_module.httpx, "Client", lambda **o: real(transport=transport, **o))
    with Client() as client:
        yield client


@pytest.fixture
def tales(tmp_path):
    (tmp_path / "fox.txt").write_text("Η αλεπού πήγε στο δάσος. Ναι.", encoding="utf-8")
    (tmp_path / "more.csv").write_text("id,text\nwolf,Ο λύκος κοιμάται.\n", encoding="utf-8")
    return tmp_path


@pytest.mark.usefixtures("el")
def test_the_client_tags_text_words_and_streams_of_texts(client, monkeypatch):
    model = client.model("el")
    [sentence] = model.tag("Πάω στην Πάτρα.", neighbors=2)
    assert (sentence.words[1].token, sentence.words[1].upos) == ("στην", "ADP")
    assert sentence.words[1].neighbors[0].form == "σ"
    assert model.tag([["Η", "γάτα"]])[0].text == "Η γάτα"
    monkeypatch.setattr("geiton_service.client._CHARACTERS_PER_REQUEST", 100)
    found = model.pipe(text for text in ["Ναι. Όχι.", "", ("x", "Ναι."), "Ίσως."])
    assert [(d.id, len(d.sentences)) for d in found] == [(0, 2), (1, 0), ("x", 1), (3, 1)]
    with pytest.raises(NotFoundError, match="nobody"):
        client.model("nobody").tag("Ναι.")


@pytest.mark.usefixtures("el")
def test_the_client_goes_round_the_loop(client, tales):
    model = client.model("el")
    assert model.upload(tales / "fox.txt", tales / "more.csv")["document_ids"] == ["fox", "wolf"]
    model.run("select", count=5, unit="word")
    first, second = model.claim("eleni", count=2)
    model.skip(second, "eleni")

    def labelled():
        return sum(d.labelled for d in model.documents() if d.id in ("fox", "wolf"))

    change = model.answer(first, "eleni", first.suggestions)
    assert labelled() == 1
    model.undo(change)
    assert labelled() == 0
    assert "Predicted=" in model.export(documents=["wolf"], fill=True)


@pytest.mark.usefixtures("client")
def test_a_folder_is_uploaded_and_its_documents_are_managed(service, tales):
    assert '"format": "csv"' in run("upload", "tales", tales, "--dry-run")
    assert service.get("/v1/models")["models"] == []
    assert json.loads(run("upload", "tales", tales, "--language", "el"))["documents"] == 2
    assert json.loads(run("upload", "tales", tales, "--dry-run"))["duplicates"] == 3
    run("documents", "edit", "tales", "wolf", "--role", "dev", "--set", "speaker=Άννα")
    assert "# meta::speaker = Άννα" in run("export", "tales", "--document", "wolf")
    assert "foks" in run("documents", "remove", "tales", "wolf", "foks", fails=True)
    change = run("documents", "remove", "tales", "fox").split()[-1]
    assert run("documents", "list", "tales").split()[6:] == ["1", "4", "0", "0", "dev", "wolf"]
    run("undo", "tales", change)
    listed = json.loads(run("documents", "list", "tales", "--search", "fox", "--output", "json"))
    assert [document["id"] for document in listed["documents"]] == ["fox"]
    assert run("export", "tales", "--finished") == ""


@pytest.mark.usefixtures("el")
def test_the_documented_example_runs(client, tales, capsys):
    client.model("el").upload(tales / "fox.txt")
    [example] = blocks("docs/api.md", "py")
    exec(example.replace('"demo"', '"el"'), {})
    assert "σ ADP σε\n" in capsys.readouterr().out


@pytest.mark.usefixtures("client")
def test_exporting_tagging_and_uploading_replaces_no_gold_unasked(service, el, tmp_path):
    gold, tagged = tmp_path / "gold.conllu", tmp_path / "tagged.conllu"
    service.upload(el, "Η\tINTJ\nγάτα\tINTJ\n", "odd.tsv")
    run("export", el, "--out", gold)
    run("submit", "tag", el, "--file", gold, "--out", tagged)
    assert "INTJ\t_\t_\t_\t_\t_\t_\n2" not in tagged.read_text("utf-8")
    assert "--as labels or --as suggestions" in run("upload", el, tagged, fails=True)
    run("upload", el, tagged, "--as", "suggestions", "--source", "first try")
    assert run("export", el) == gold.read_text("utf-8")
    run("upload", el, tagged, "--as", "labels")
    assert "\tDET\t" in run("export", el)


@pytest.mark.usefixtures("client")
def test_the_command_chooses_what_becomes_of_an_id_in_use(tales):
    run("upload", "tales", tales / "fox.txt")
    (tales / "fox.txt").write_text("Ο λαγός τρέχει.", encoding="utf-8")
    assert "--existing" in run("upload", "tales", tales / "fox.txt", fails=True)
    report = json.loads(run("upload", "tales", tales / "fox.txt", "--existing", "new"))
    assert report["document_ids"] == ["fox-2"]


@pytest.mark.usefixtures("client")
def test_files_of_one_name_in_two_folders_do_not_update_each_other(service, tmp_path):
    for year, text in (("2024", "Βρέχει."), ("2025", "Χιονίζει.")):
        (tmp_path / year).mkdir()
        (tmp_path / year / "may.txt").write_text(text, "utf-8")
    run("upload", "news", tmp_path / "2024", tmp_path / "2025", "--existing", "update")
    sentences = service.get("/v1/models/news/corpus/sentences")["sentences"]
    found = {sentence["document"]: sentence["text"] for sentence in sentences}
    assert found == {"2024-may": "Βρέχει.", "2025-may": "Χιονίζει."}


@pytest.mark.usefixtures("el", "client")
@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("a.txt", lambda: "010101\tN-\t----NSM-\tλόγος\n".encode()),
        ("a.xlsx", lambda: workbook(**{"a b": [["text"], ["Ναι."]], "c": [["word"], ["Όχι"]]})),
    ],
)
def test_a_refusals_options_work_in_the_commands_and_in_jobs(name, make, service, tmp_path):
    (path := tmp_path / name).write_bytes(data := make())
    refusal = service.ended(service.send("el", data, name))["error"]
    file = service.post("/v1/files", files={"file": (name, data)}, status=201)["id"]
    readings = offered(refusal)
    assert len(readings) > 1
    for line, options in readings.items():
        here = json.loads(run("inspect", path, *shlex.split(line), "--output", "json"))
        there = json.loads(run("upload", "el", path, *shlex.split(line), "--dry-run"))
        assert here["sample"] == there["sample"] != []
        assert service.run("tag", "el", file=file, **options)["words"] >= here["words"]


@pytest.mark.usefixtures("el", "client")
def test_parquet_and_a_pages_main_text_are_uploaded(tmp_path):
    package("trafilatura")
    (tmp_path / "a.parquet").write_bytes(parquet({"text": ["Η γάτα τρώει."]}))
    (tmp_path / "b.html").write_text(NEWS, encoding="utf-8")
    report = json.loads(run("upload", "el", tmp_path, "--main-text", "--dry-run"))
    found = [(file["format"], file["sentences"]) for file in report["files"]]
    assert found == [("parquet", 1), ("html", 1 + len(ARTICLE))]


def test_the_example_fills_a_pool_with_suggestions_and_goes_on_where_it_stopped(client, tmp_path):
    texts = ["Η Μαρία Κάλλας τραγούδησε στο Μιλάνο.", "Βρέχει.", "Βρέχει.", "Ζω στην Αθήνα."]
    (tmp_path / "news.txt").write_text(" ".join(texts), encoding="utf-8")
    model = client.model("names")
    model.configure(language="el", task="entities")
    model.upload(tmp_path / "news.txt")
    seen = []

    def ask(prompt):
        seen.append(prompt)
        if len(seen) == 2:
            raise TimeoutError
        return '{"Μαρία Κάλλας": "PERSON", "Αθηνα": "LOC", "Παρίσι": "LOC"}'

    [example] = blocks("docs/suggestions.md", "py")
    with pytest.raises(TimeoutError):
        exec(example, {"ask": ask})
    for _ in range(2):
        exec(example, {"ask": ask})
    assert [prompt.split()[-1] for prompt in seen] == ["Μιλάνο.", "Βρέχει.", "Βρέχει.", "Αθήνα."]
    early = CliRunner().invoke(command, ["export", "names", "--format", "spans"])
    assert (early.stdout, early.stderr[:27]) == ("", "Left out 4 of 4 sentence(s)")
    model.run("select")
    for request in model.claim("eleni", 5):
        model.answer(request, "eleni", spans=request.readings[0].spans)
    lines = map(json.loads, run("export", "names", "--format", "spans").splitlines())
    found = [[span["text"] for span in line["spans"]] for line in lines]
    assert found == [["Μαρία Κάλλας"], [], [], ["Αθήνα"]]
    assert run("suggestions", "names").splitlines()[1].split("\t")[2:] == ["2", "2", "0", "llm"]
    assert "geiton undo names" in run("suggestions", "names", "--remove", "llm")
    assert len(run("suggestions", "names").splitlines()) == 1
