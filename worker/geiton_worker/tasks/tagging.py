"""Tags a file. A large one is shared out among the workers, and comes back in order."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

import msgspec
from msgspec import Struct, structs

from geiton.errors import GeitonError
from geiton.formats import output as tagged
from geiton.formats import replies
from geiton.formats.drafts import Passage
from geiton.formats.output import Joiner, OutputFormat, OutputOptions, OutputState
from geiton.formats.reading import Reading
from geiton.formats.source import unpacked_name
from geiton.tagger import Tagger
from geiton_server.storage.blobs import File
from geiton_server.storage.connection import Transaction
from geiton_server.storage.jobs import Job, Output
from geiton_worker.runs import Run

PART_CHARACTERS = 250_000
MEDIA_TYPES = {
    "conllu": "text/plain; charset=utf-8",
    "json": "application/json",
    "jsonl": "application/x-ndjson",
}
_LETTER = re.compile(r"\w")


class _Share(Struct):
    """A part of a job: which one it is, and how to write it."""

    version: int
    options: OutputOptions
    position: OutputState
    number: int = 0
    is_last: bool = True
    skipped: int = 0
    bad_records: list[str] = []


def tag(
    run: Run,
    version: int | str | None = None,
    output: OutputFormat = "conllu",
    alternatives: int = 0,
    replace_lemmas: bool = False,
    **reading_options: Any,
) -> None:
    if run.job.parts:
        _join(run)
        return
    name, data = run.file()
    number = run.store.versions.resolve(run.model, version).version
    tagger = run.store.taggers.serving(run.model.name, number).tagger
    reading = Reading(
        data, name, tagger.settings, tokenizer=tagger.tokenizer, labels=False, **reading_options
    )
    options = OutputOptions(
        output, reading.format.has_records, alternatives, replace_lemmas=replace_lemmas
    )
    parts = _parts(reading, _Share(number, options, OutputState()), tagger)
    first = next(parts)
    if first[0].is_last:
        _tag(run, *first)
        return
    staged = []
    for share, passages in chain([first], parts):
        run.report(0, "reading")
        staged.append((share, File(name, run.store.blobs.stage(msgspec.json.encode(passages)))))

    def share_out(transaction: Transaction, job: Job) -> None:
        submit = partial(run.store.jobs.submit, background=True, parent=job.id)
        jobs = [
            submit(transaction, "tag-part", run.model, {"share": share}, file=file)
            for share, file in staged
        ]
        run.store.leases.share_out(transaction, job, jobs)

    run.commit(share_out)


def tag_part(run: Run, share: dict[str, Any] | None = None, **older: Any) -> None:
    name, data = run.file()
    if share is None:
        _tag(run, *_older_part(run, name, data, **older))
    else:
        _tag(run, msgspec.convert(share, _Share), msgspec.json.decode(data, type=list[Passage]))


def _parts(
    reading: Reading, share: _Share, tagger: Tagger
) -> Iterator[tuple[_Share, list[Passage]]]:
    """Give each part with the position of the output at its start. There is always one."""
    batches = tagged.batches(reading.passages(), PART_CHARACTERS)
    batch: list[Passage] = next(batches, [])
    for following in batches:
        yield structs.replace(share, is_last=False), batch
        position = structs.replace(share.position)
        for passage in batch:
            has_words = _LETTER.search(passage.text or "") or passage.split(tagger.tokenizer)
            position.advance(passage, share.options, has_words=bool(has_words))
        share, batch = structs.replace(share, number=share.number + 1, position=position), following
    found = reading.inspection()
    yield structs.replace(share, skipped=found.skipped, bad_records=found.bad_records), batch


def _older_part(
    run: Run, name: str, data: bytes, place: dict[str, Any], format: str, **job: Any
) -> tuple[_Share, list[Passage]]:
    """Read a part that was queued in stored format 1, where it is a stretch of the file itself."""
    number = place.get("number", 0)
    options = OutputOptions(job["output"], alternatives=job["alternatives"])
    position = OutputState(number > 0, number > 0)
    share = _Share(job["version"], options, position, number, place.get("is_last", True))
    if format != "text":
        reading = Reading(data, name, run.model.settings, format=format, labels=False)
        return share, list(reading.passages())
    where = {key: place[key] for key in ("offset", "opens_paragraph") if key in place}
    return share, [Passage(name, name, text=data.decode(), **where)]


def _tag(run: Run, share: _Share, passages: Sequence[Passage]) -> None:
    assert run.job.file is not None
    tagger = run.store.taggers.serving(run.model.name, share.version).tagger
    is_whole = share.number == 0 and share.is_last
    joiner = Joiner(share.options, share.position, None if is_whole else share.number + 1)
    pieces = [] if share.number else [joiner.opening(model=run.model.name, version=share.version)]
    batches = list(tagged.batches(passages))
    for done, batch in enumerate(batches):
        run.report(done / len(batches), "tagging")
        pieces.append(joiner.join(tagged.render(batch, tagger, share.options)))
    pieces.append(joiner.closing() if share.is_last else b"")
    counts = {"sentences": joiner.sentences, "words": joiner.words, "foreign": joiner.foreign}
    counts["documents"] = sum(passage.closes_document for passage in passages)
    result = _result(share.version, counts | {"skipped": share.skipped}, share.bad_records)
    format = share.options.format
    name = f"{unpacked_name(run.job.file.name).stem}.tagged.{format}"
    run.finish(lambda _: result, run.output(name, MEDIA_TYPES[format], b"".join(pieces)))


def _result(version: int, counts: dict[str, int], bad_records: list[str]) -> dict[str, Any]:
    foreign = counts["foreign"]
    warnings = [replies.foreign_warning(foreign, counts["sentences"])] if foreign else []
    return {"version": version, **counts, "bad_records": bad_records, "warnings": warnings}


def _join(run: Run) -> None:
    parts = [run.store.jobs.get(part_id) for part_id in run.job.parts]
    if failure := next((part for part in parts if part.state != "succeeded"), None):
        raise GeitonError(failure.error or "A part of the job was cancelled.")
    results = [part.result for part in parts if part.result]
    outputs: list[Output] = [part.output for part in parts if part.output]
    names = ("sentences", "words", "foreign", "documents", "skipped")
    totals = {name: sum(result.get(name, 0) for result in results) for name in names}
    result = _result(results[0]["version"], totals, results[-1].get("bad_records", []))
    whole = structs.replace(outputs[0], blobs=tuple(blob for o in outputs for blob in o.blobs))
    run.finish(lambda _: result, whole)
