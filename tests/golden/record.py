"""What the library, the command and the API give for fixed models and inputs.

`python -m tests.golden.record` writes `outputs/` anew. Run it after a change that is meant to
alter them, and read the diff.
"""

import json
import tempfile
import zipfile
from pathlib import Path

from click.testing import CliRunner

import geiton
from geiton_service.cli import geiton as command
from geiton_service.launcher.redis_server import RedisServer
from tests.core.formats.samples import TREEBANK
from tests.fixtures import Service

HERE = Path(__file__).parent
OUTPUTS = HERE / "outputs"
TEXT = "Η Μαρία πήγε στην Πάτρα. Ωραία!\n\nΤα παιδιά τρώνε."
RECORDS = [{"id": "news/a b", "text": "Ο Νίκος ήρθε. Ναι.", "year": 2024}, {"id": 7, "text": ""}]
LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)
WORDS = [["Μένει", "στο", "Ναύπλιο"]]


def models():
    """Give two model files of format 2: one for morphology and lemmas, and one for entities."""
    with zipfile.ZipFile(HERE.parent / "stored" / "format-2" / "backup.zip") as backup:
        greek = backup.read("blobs/6c22f32e6fcbc83b72942bac")
    return {"greek": greek, "names": (HERE / "names.model").read_bytes()}


def as_json(value):
    return json.dumps(value, ensure_ascii=False, indent=1, sort_keys=True) + "\n"


def of_library(data):
    tagger = geiton.Tagger.from_bytes(data)
    document, record = tagger.annotate(TEXT), next(tagger.pipe(RECORDS))
    fields = ["form", "tag", "upos", "feats", "confidence", "known", "lemma", "decided_by"]
    words = [{name: getattr(word, name) for name in fields} for word in tagger.tag(WORDS)[0]]
    return {
        "text.conllu": document.to_conllu(confidence=True),
        "record.conllu": record.to_conllu(),
        "record.json": as_json(record.to_dict()),
        "rows.json": as_json(record.to_dicts()[:2]),
        "words.json": as_json(words),
    }


def of_command(data):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        files = {"a.txt": TEXT, "a.jsonl": LINES, "a.conllu": TREEBANK}
        for file, text in files.items():
            (folder / file).write_text(text, "utf-8")
        (folder / "model").write_bytes(data)

        def tag(file, *options):
            arguments = ["tag", str(folder / "model"), str(folder / file), *options]
            result = CliRunner().invoke(command, arguments, catch_exceptions=False)
            assert result.exit_code == 0, result.output
            return result.stdout

        return {
            "text.conllu": tag("a.txt"),
            "text.tsv": tag("a.txt", "--output", "columns"),
            "records.conllu": tag("a.jsonl"),
            "records.jsonl": tag("a.jsonl", "--output", "jsonl"),
            "treebank.conllu": tag("a.conllu"),
        }


def of_api(model, data, service):
    service.create(model)
    service.install(model, data)
    route = f"/v1/models/{model}"

    def tag(**body):
        reply = service.post(f"{route}/tag", body)
        return as_json(reply | {"model": "m"}) if isinstance(reply, dict) else reply.text

    job = service.post("/v1/jobs", {"kind": "tag", "model": model, "documents": RECORDS})
    service.result(job)
    found = {
        "text.conllu": tag(text=TEXT, output="conllu"),
        "records.conllu": tag(documents=RECORDS, output="conllu"),
        "records.json": tag(documents=RECORDS),
        "words.json": tag(sentences=WORDS, alternatives=1, neighbors=1),
        "job.conllu": service.get(f"/v1/jobs/{job['id']}/output").text,
    }
    service.upload(model, TREEBANK)
    service.upload(model, LINES, "news.jsonl")
    return found | {
        "export.conllu": service.get(f"{route}/corpus").text,
        "export-filled.conllu": service.get(f"{route}/corpus", fill=True).text,
        "export.tsv": service.get(f"{route}/corpus", format="columns").text,
    }


def outputs(service):
    return {
        f"{model}-{way}-{name}": text
        for model, data in models().items()
        for way, found in (
            ("library", of_library(data)),
            ("command", of_command(data)),
            ("api", of_api(model, data, service)),
        )
        for name, text in found.items()
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as data, RedisServer(Path(data)) as redis:
        OUTPUTS.mkdir(exist_ok=True)
        for name, text in outputs(Service(redis.url)).items():
            (OUTPUTS / name).write_text(text, "utf-8")
