"""Fields, offsets and Parquet, which the command and the job give alike."""

import io
import json
import os
import pty
import subprocess
import sys

import pytest

import geiton
from geiton import formats
from geiton.formats import drafts, parquet
from geiton.settings import Settings
from geiton_worker.tasks import tagging
from tests.needs import package
from tests.service.test_tagging_commands import CliRunner, command, run

LONG = "Η γάτα 😀 τρώει στην αυλή. " * 40
RECORDS = [
    {"id": 1, "text": "Ναι.", "year": 2024, "score": 1, "tag": "a"},
    {"id": 2, "text": "", "only_here": True},
    {"id": 3, "text": LONG, "year": None, "score": 0.5, "notes": {"a": [1]}},
]


def as_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.fixture(scope="module")
def model(tmp_path_factory, sample_model):
    path = tmp_path_factory.mktemp("output") / "el.geiton"
    path.write_bytes(sample_model)
    return path


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(tagging, "PART_CHARACTERS", 400)
    monkeypatch.setattr(drafts, "PART_CHARACTERS", 200)
    monkeypatch.setattr(parquet, "_GROUP_CELLS", 1000)


def written(model, text, *options, status=0):
    package("pyarrow")
    arguments = ["tag", str(model), "--output", "parquet", *options]
    result = CliRunner().invoke(command, arguments, input=text, catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result.stdout_bytes


def opened(data):
    return package("pyarrow.parquet").ParquetFile(io.BytesIO(data))


def of_job(service, **parameters):
    job = service.ended(service.post("/v1/jobs", {"kind": "tag", "model": "el", **parameters}))
    assert job["state"] == "succeeded", job["error"]
    return job, service.http.get(job["output"])


@pytest.mark.usefixtures("el", "small_parts")
def test_the_command_the_job_and_the_route_give_the_same_fields_and_offsets(service, model):
    asked = {"text": LONG, "fields": ["form", "end", "token"], "offsets": "utf-16"}
    options = ["--output", "json", "--fields", "form, end,token", "--offsets", "utf-16"]
    sentences = json.loads(run("tag", model, *options, input=LONG))["sentences"]
    assert sentences[-1]["words"][-1] == {"form": ".", "end": len(LONG) + 40 - 1}
    assert sentences[0]["words"][4] == {"form": "σ", "end": 20, "token": "στην"}
    assert service.post("/v1/models/el/tag", asked)["sentences"] == sentences
    assert of_job(service, output="json", **asked)[1].json() == {
        **{"generator": "geiton tagger, model el, version 1", "model": "el", "version": 1},
        "sentences": sentences,
    }


@pytest.mark.usefixtures("small_parts")
def test_parquet_has_the_rows_and_columns_of_the_data_frames(model):
    pandas, tagger = package("pandas"), geiton.load(model)
    file = opened(written(model, as_lines(RECORDS)))
    frame = pandas.concat(document.to_pandas() for document in tagger.pipe(RECORDS))
    assert file.schema_arrow.names == list(frame.columns)
    assert file.num_row_groups > 3
    about = {key.decode(): own.decode() for key, own in file.metadata.metadata.items()}
    assert about == frame.attrs
    assert (about["model"], about["version"]) == ("el.geiton", tagger.checksum[:12])
    expected = [row for document in tagger.pipe(RECORDS) for row in document.to_dicts()]
    for row, word in zip(file.read().to_pylist(), expected, strict=True):
        word["feats"] = word["tag"].partition("|")[2] or None
        word["notes"] = '{"a":[1]}' if "notes" in word else None
        assert row == pytest.approx(dict.fromkeys(row) | word, abs=1e-4)


@pytest.mark.parametrize(
    ("values", "kind", "read"),
    [
        ([1, None, 2**62], "int64", [1, None, 2**62]),
        ([1, 0.5], "double", [1.0, 0.5]),
        ([2**62 + 1, 0.5], "string", [str(2**62 + 1), "0.5"]),
        ([2**63, 1], "string", [str(2**63), "1"]),
        ([True, False], "bool", [True, False]),
        ([True, 1, "α", ["α"]], "string", ["true", "1", "α", '["α"]']),
        ([None, None], "string", [None, None]),
    ],
)
def test_a_column_takes_the_type_that_holds_all_its_values(model, values, kind, read):
    records = [{"id": n or "a", "text": "Ναι", "v": value} for n, value in enumerate(values)]
    table = opened(written(model, as_lines(records), "--fields", "form")).read()
    assert table.column_names == ["id", "sentence", "form", "v"]
    assert (str(table["v"].type), table["v"].to_pylist()) == (kind, read)
    assert table["id"].to_pylist()[:2] == ["a", "1"]


def test_parquet_without_words_has_the_same_schema(model):
    empty, full = opened(written(model, "")), opened(written(model, "Ναι."))
    assert (empty.metadata.num_rows, empty.schema_arrow) == (0, full.schema_arrow)


def test_parquet_keeps_what_came_before_a_bad_record(model):
    data = written(model, as_lines([RECORDS[0], {"id": 9}, RECORDS[0]]), status=1)
    assert opened(data).read()["form"].to_pylist() == ["Ναι", "."]


def test_records_with_endless_new_fields_are_refused(model):
    package("pyarrow")
    text = as_lines({"text": "", f"k{n}": n} for n in range(parquet.MAX_METADATA_COLUMNS + 1))
    assert "Write JSON Lines" in run("tag", model, "--output", "parquet", input=text, fails=True)


@pytest.mark.parametrize("options", [(), ("--fields", "form,tag")])
def test_parquet_reads_back_as_a_taggers_output(model, options):
    data = written(model, as_lines([RECORDS[0], {"id": 2, "text": "Ναι. Η γάτα."}]), *options)
    with pytest.raises(drafts.TaggerOutputError):
        formats.read(data, "a.parquet", Settings())
    sentences = formats.read(data, "a.parquet", Settings(), as_="labels")
    assert [each.forms for each in sentences] == [("Ναι", "."), ("Ναι", "."), ("Η", "γάτα", ".")]
    assert sentences[0].tags[1] == "PUNCT"


def test_a_saved_data_frame_reads_back_with_its_documents_apart(model):
    texts = [{"id": "a", "text": "Η γάτα."}, {"id": "b", "text": "Ναι."}]
    tagged = list(geiton.load(model).pipe(texts))
    data = package("pandas").concat(each.to_pandas() for each in tagged).to_csv(index=False)
    options = {"as_": "labels", "tag_column": "tag"}
    read = formats.read_documents(data.encode(), "a.csv", Settings(), **options)
    assert [(each.id, each.sentences[0].tags) for each in read] == [
        (each.id, tuple(word.tag for word in each.words)) for each in tagged
    ]


@pytest.mark.usefixtures("el", "small_parts")
@pytest.mark.parametrize("records", [RECORDS[:1], RECORDS])
def test_a_job_gives_the_commands_parquet_and_keeps_nothing_else(service, store, model, records):
    ours = opened(written(model, as_lines(records), "--fields", "form,start")).read()
    job, reply = of_job(service, documents=records, output="parquet", fields=["form", "start"])
    assert reply.headers["Content-Type"] == parquet.MEDIA_TYPE
    assert opened(reply.content).read().equals(ours)
    assert opened(reply.content).metadata.metadata[b"version"] == b"1"
    assert bool(store.jobs.get(job["id"]).parts) == (len(records) > 1)
    client = store.connection.client
    assert sum(client.ttl(key) > 0 for key in client.scan_iter("geiton:blob:*")) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--fields", "form"], "--output jsonl"),
        (["--output", "json", "--fields", ""], "no field ''"),
        (["--output", "parquet", "--fields", "form,neighbors"], "only JSON"),
    ],
)
def test_fields_that_cannot_be_shown_are_refused(model, options, message):
    assert message in run("tag", model, *options, input="Ναι.", fails=True)


def test_parquet_names_its_extra(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    assert "'parquet' extra" in run("tag", model, "--output", "parquet", input="Ναι.", fails=True)


def test_parquet_is_not_written_to_a_terminal(model):
    ends = pty.openpty()
    program = [sys.executable, "-c", "from geiton_service.cli import main; main()"]
    result = subprocess.run(
        [*program, "tag", model, "--output", "parquet"],
        input=b"a",
        stdout=ends[1],
        stderr=subprocess.PIPE,
    )
    list(map(os.close, ends))
    assert (result.returncode, b"cannot show Parquet" in result.stderr) == (2, True)


@pytest.mark.usefixtures("el")
@pytest.mark.parametrize("sent", [{"text": "Η γάτα."}, {"documents": [{"id": 1, "text": "Ναι."}]}])
def test_a_reply_with_few_fields_is_still_known_as_the_taggers(service, sent):
    reply = service.http.post("/v1/models/el/tag", json={**sent, "fields": ["form", "tag"]})
    with pytest.raises(drafts.TaggerOutputError):
        formats.read(reply.content, "a.json", Settings())
