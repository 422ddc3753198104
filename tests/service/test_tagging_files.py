"""`geiton tag` and `inspect` as a pipeline uses them: many texts in, their ids out."""

import gzip
import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

import geiton
from geiton import demo, formats
from geiton.formats import conllu
from geiton.formats import drafts as passages
from geiton.settings import Settings
from tests.core.formats.samples import TREEBANK, read_tagged, unmarked
from tests.service.test_tagging_commands import command, run

RECORDS = '{"id": 7, "text": "Πάω στην Πάτρα.", "topic": "ταξίδι"}\n{"id": "b", "text": ""}\n'


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("files") / "el.geiton"
    geiton.Tagger.fit(demo.sentences()[:60], Settings(language="el"), quick=True).save(path)
    return path


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "b.txt").write_text("Ναι. Όχι.", encoding="utf-8")
    (tmp_path / "a.txt").touch()
    (tmp_path / "sub" / "b.txt.gz").write_bytes(gzip.compress("Η γάτα τρώει.".encode()))
    (tmp_path / ".DS_Store").write_bytes(b"\0")
    return tmp_path


def lines(output):
    return [json.loads(line) for line in output.splitlines()]


def test_a_folder_gives_a_document_for_each_file(model, folder):
    found = lines(run("tag", model, folder, "--output", "jsonl"))
    assert [(row["id"], len(row["sentences"])) for row in found] == [
        ("a.txt", 0),
        ("b.txt", 2),
        ("sub/b.txt.gz", 1),
    ]
    assert json.loads(run("tag", model, folder, "--output", "json"))["documents"] == found
    tagged = run("tag", model, folder).encode()
    documents = formats.read_documents(tagged, "a", Settings(), as_="labels")
    assert [(d.id, [s.sent_id for s in d.sentences]) for d in documents] == [
        ("b.txt", ["b.txt-1", "b.txt-2"]),
        ("sub/b.txt.gz", ["sub-b.txt.gz-1"]),
    ]


def test_a_bad_file_stops_the_run_or_is_skipped(model, folder):
    (folder / "a.pdf").write_bytes(b"%PDF-1.7")
    assert "a.pdf, line 1: This is a PDF file" in run("tag", model, folder, fails=True)
    assert len(lines(run("tag", model, folder, "--output", "jsonl", "--skip-bad"))) == 3


def test_ids_and_other_fields_come_through(model):
    first, second = lines(run("tag", model, "--output", "jsonl", input=RECORDS))
    assert (first["id"], first["topic"]) == (7, "ταξίδι")
    generator = f"geiton tagger, model el.geiton, version {geiton.load(model).checksum[:12]}"
    assert second == {"id": "b", "generator": generator, "sentences": []}
    assert first["sentences"][0]["words"][1]["token"] == "στην"
    assert run("tag", model, input=RECORDS).startswith("# newdoc id = 7\n# meta::topic = ταξίδι\n")
    table = "ref;body;id\nx;Ναι.;9\n"
    options = ["--output", "jsonl", "--text-field", "body", "--id-field", "ref"]
    [row] = lines(run("tag", model, *options, input=table))
    assert (row["id"], row["input_id"]) == ("x", "9")


def test_records_of_tokens_keep_their_words_and_ids(model):
    record = '{"id": 3, "tokens": ["Η", "γάτα μας"], "ner_tags": [0, 0]}'
    [row] = lines(run("tag", model, "--output", "jsonl", input=record))
    assert (row["id"], row["ner_tags"]) == (3, [0, 0])
    assert [word["form"] for word in row["sentences"][0]["words"]] == ["Η", "γάτα μας"]


def test_a_bad_record_is_named(model):
    text = RECORDS + '{"id": 9}\n' + RECORDS
    assert "line 3: In the record '9'" in run("tag", model, input=text, fails=True)
    assert len(lines(run("tag", model, "--output", "jsonl", "--skip-bad", input=text))) == 4


def test_lemmas_fill_the_gaps_and_replace_others_only_when_asked(model):
    text = TREEBANK.replace("\tσε\t", "\t_\t").replace("\tο\tDET", "\tλάθος\tDET")
    assert read_tagged(run("tag", model, input=text))[0].lemmas[1:3] == ("σε", "λάθος")
    assert read_tagged(run("tag", model, "--replace-lemmas", input=text))[0].lemmas[1:3] == (
        "σε",
        "ο",
    )


@pytest.mark.parametrize(
    "text",
    [
        "«Πάω στην Πάτρα», στο σπίτι,στο\nστο στο.Ναι!\n\n... !\n\nστο",
        "Πού πας\u037eΣτην Πα\u0301τρα,\r\nαπ’ το\tσπίτι.\u2028Αρχή _ # =\u0338 \u200b😀\u00a0εδώ",
    ],
)
def test_tagged_text_is_written_as_a_corpus_with_those_labels_is(model, text, monkeypatch):
    tagger = geiton.load(model)
    sentences = tagger.tokenizer.split(text)
    tagged = tagger.tag([sentence.forms for sentence in sentences])
    labelled = [
        sentence.with_tags(word.tag for word in words).with_lemmas(word.lemma for word in words)
        for sentence, words in zip(sentences, tagged, strict=True)
    ]
    expected = "".join(conllu.write(labelled, tagger.settings))
    assert unmarked(run("tag", model, input=text)) == expected
    monkeypatch.setattr(passages, "PART_CHARACTERS", 300)
    assert len(read_tagged(run("tag", model, input=(text + "\n\n") * 20))) == 20 * len(sentences)


def test_presegmented_text_has_a_sentence_a_line_in_every_part(model, tmp_path, monkeypatch):
    lines = ["το φαγητό ήταν κρύο", "άργησε πολύ. Δεν ξαναπάω", "Άννα\tκαλά <br> είναι"] * 20
    monkeypatch.setattr(passages, "PART_CHARACTERS", 300)
    records = tmp_path / "reviews.jsonl"
    records.write_text(json.dumps({"text": "\n".join(lines)}), encoding="utf-8")
    for paths, text in (([], "\n".join(lines)), ([records], None)):
        reply = run("tag", model, *paths, "--presegmented", "--output", "jsonl", input=text)
        assert [each["text"] for each in json.loads(reply)["sentences"]] == lines


def test_the_command_warns_of_text_without_punctuation(model, recwarn):
    result = CliRunner().invoke(command, ["tag", str(model)], input="το φαγητό ήταν κρύο\n" * 30)
    assert (result.stderr.count("guessed or missing"), len(recwarn)) == (1, 0)


def test_more_processes_give_the_same_output_and_the_same_error(model, tmp_path):
    text = "\n".join(sentence.text for sentence in demo.sentences())
    path = tmp_path / "texts.jsonl"
    records = [json.dumps({"id": n, "text": text * (n % 3)}) for n in range(12)]
    path.write_text("\n".join([*records, "{"]), encoding="utf-8")
    command = [sys.executable, "-c", "from geiton_service.cli import main; main()", "tag", model]
    one, two = (subprocess.run([*command, path, "--jobs", n], capture_output=True) for n in "12")
    assert (two.returncode, two.stdout, two.stderr) == (1, one.stdout, one.stderr)
    assert b"line 13" in two.stderr
    assert b"# newdoc id = 11\n" in two.stdout


def test_inspect_shows_how_a_file_is_read():
    text = "#\tsource\t[date]\t\n1\tAnna\tB-PER\tO\n2\tleft\tO\tO\n"
    found = json.loads(run("inspect", "-", "--output", "json", input=text))
    expected = {"format": "columns", "task": "entities", "documents": 1, "sentences": 1, "words": 2}
    expected |= {"labelled": 2, "sample": [{"forms": ["Anna", "left"], "tags": ["B-PER", "O"]}]}
    assert expected.items() <= found.items()
    assert "Πάω/Vb σ/As" in run("inspect", "-", "--task", "xpos", input=TREEBANK)
    assert "RTF" in run("inspect", "-", input=r"{\rtf1 a}", fails=True)
