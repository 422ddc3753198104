"""Tags a file. A large one is shared out among the workers, and comes back in order."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import PurePath

import msgspec
from msgspec import structs

from geiton import formats
from geiton.corpus import Sentence
from geiton.errors import GeitonError
from geiton.formats import conllu, replies
from geiton.formats.detection import format_by_content, format_by_name
from geiton.formats.parts import PartPlace, cut
from geiton.results import TaggedWord
from geiton.server.storage.connection import Transaction
from geiton.server.storage.files import File
from geiton.server.storage.jobs import Job, Output
from geiton.server.storage.taggers import Served
from geiton_worker.runs import Run

PART_CHARACTERS = 250_000
BATCH_SENTENCES = 500
MEDIA_TYPES = {"conllu": "text/plain; charset=utf-8", "json": "application/json"}


def tag(
    run: Run,
    version: int | str | None = None,
    output: str = "conllu",
    format: str | None = None,
    encoding: str | None = None,
    alternatives: int = 0,
) -> None:
    if run.job.parts:
        _join(run)
        return
    name, data = run.file()
    text = formats.decode(data, name, encoding)
    format = format or format_by_name(name) or format_by_content(text)
    number = run.store.versions.resolve(run.model, version).version
    options = {"version": number, "output": output, "format": format, "alternatives": alternatives}
    # JSON offsets into a file of words depend on all the words before, so it stays in one part.
    parts = cut(text, format if format == "text" or output == "conllu" else None, PART_CHARACTERS)
    if len(parts) == 1:
        _tag(run, text, PartPlace(), number, output, format, alternatives)
        return
    files = [File(name, run.store.blobs.stage(part.encode())) for part, _ in parts]

    def share_out(transaction: Transaction, job: Job) -> None:
        submit = partial(run.store.jobs.submit, background=True, parent=job.id)
        jobs = [
            submit(transaction, "tag-part", run.model, {**options, "place": place}, file=file)
            for file, (_, place) in zip(files, parts, strict=True)
        ]
        run.store.leases.share_out(transaction, job, jobs)

    run.commit(share_out)


def tag_part(
    run: Run, place: dict[str, object], version: int, output: str, format: str, alternatives: int
) -> None:
    text = run.file()[1].decode()
    _tag(run, text, msgspec.convert(place, PartPlace), version, output, format, alternatives)


def _tag(
    run: Run, text: str, place: PartPlace, version: int, output: str, format: str, alternatives: int
) -> None:
    assert run.job.file is not None
    served = run.store.taggers.serving(run.model.name, version)
    sentences = place.read(
        text, run.job.file.name, format, served.tagger.settings, served.tagger.tokenizer
    )
    tagged = chain.from_iterable(_batches(run, served, sentences, alternatives))
    if output == "json":
        data = _json(served, place, replies.describe(sentences, tagged))
    else:
        blocks = conllu.write(place.named(sentences), served.tagger.settings, tagged=tagged)
        data = "".join(blocks).encode()
    name = f"{PurePath(run.job.file.name).stem}.tagged.{output}"
    words = sum(len(sentence.forms) for sentence in sentences)
    result = {"version": version, "sentences": len(sentences), "words": words}
    run.finish(lambda _: result, run.output(name, MEDIA_TYPES[output], data))


def _batches(
    run: Run, served: Served, sentences: Sequence[Sentence], alternatives: int
) -> Iterator[list[list[TaggedWord]]]:
    for first in range(0, len(sentences), BATCH_SENTENCES):
        run.report(first / len(sentences), "tagging")
        batch = [sentence.forms for sentence in sentences[first : first + BATCH_SENTENCES]]
        yield served.tagger.tag(batch, alternatives=alternatives)


def _json(served: Served, place: PartPlace, sentences: list[replies.TaggedSentence]) -> bytes:
    """Write this part's share of one JSON document, shaped like a tag reply."""
    head = {"model": served.model.name, "version": served.version.version, "sentences": []}
    opening = msgspec.json.encode(head).removesuffix(b"]}") if place.number == 0 else b","
    return opening + msgspec.json.encode(sentences)[1:-1] + (b"]}\n" if place.is_last else b"")


def _join(run: Run) -> None:
    parts = [run.store.jobs.get(part_id) for part_id in run.job.parts]
    if failure := next((part for part in parts if part.state != "succeeded"), None):
        raise GeitonError(failure.error or "A part of the job was cancelled.")
    results = [part.result for part in parts if part.result]
    outputs: list[Output] = [part.output for part in parts if part.output]
    totals = {count: sum(result[count] for result in results) for count in ("sentences", "words")}
    whole = structs.replace(outputs[0], blobs=tuple(blob for o in outputs for blob in o.blobs))
    run.finish(lambda _: results[0] | totals, whole)
