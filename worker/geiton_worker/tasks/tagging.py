"""Tags a file. A large one is shared out among the workers, and comes back in order."""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

import msgspec
from msgspec import Struct, structs

from geiton.document import Document
from geiton.formats import parquet, replies
from geiton.formats.drafts import with_sentences
from geiton.formats.output import (
    Joiner,
    OffsetUnit,
    OutputFormat,
    OutputOptions,
    OutputState,
    batches,
)
from geiton.formats.reading import Reading
from geiton.formats.source import unpacked_name
from geiton.tagger import Tagger
from geiton_server.job_kinds import part_of
from geiton_server.storage.blobs import File
from geiton_server.storage.connection import Transaction
from geiton_worker.runs import Part, Run, task

PART_CHARACTERS = 250_000
MEDIA_TYPES = {
    "conllu": "text/plain; charset=utf-8",
    "json": "application/json",
    "jsonl": "application/x-ndjson",
    "parquet": parquet.MEDIA_TYPE,
}
_LETTER = re.compile(r"\w")


class _Share(Struct, kw_only=True):
    """A part of a job: which one it is, and how to tag and write it."""

    version: int
    layers: list[str] | None
    alternatives: int
    options: OutputOptions
    position: OutputState
    number: int = 0
    is_last: bool = True
    skipped: int = 0
    bad_records: list[str] = []
    reading_warnings: list[str] = []


@task("tag")
def tag(
    run: Run,
    version: int | str | None = None,
    output: OutputFormat = "conllu",
    layers: list[str] | None = None,
    alternatives: int = 0,
    replace_lemmas: bool = False,
    placeholder_tree: bool = False,
    word_fields: list[str] | None = None,
    offsets: OffsetUnit = "code-points",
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
        format=output,
        by_document=reading.format.has_records,
        replace_lemmas=replace_lemmas,
        placeholder_tree=placeholder_tree,
        model=run.model.name,
        version=number,
        fields=tuple(word_fields or ()),
        offsets=offsets,
    ).checked(tagger.settings, tagger.layers, layers)
    whole = _Share(
        version=number,
        layers=layers,
        alternatives=alternatives,
        options=options,
        position=OutputState(),
    )
    shares = _shares(reading, whole, tagger)
    first = next(shares)
    if first[0].is_last:
        _tag(run, *first)
        return
    parts = []
    for share, documents in chain([first], shares):
        run.report(0, "reading")
        file = File(name, run.store.blobs.stage(msgspec.json.encode(documents)))
        parts.append(Part({"share": share}, file))
    run.share_out(parts)


@task(part_of("tag"))
def tag_part(run: Run, share: dict[str, Any]) -> None:
    documents = msgspec.json.decode(run.file()[1], type=list[Document])
    _tag(run, msgspec.convert(share, _Share), documents)


def _shares(
    reading: Reading, share: _Share, tagger: Tagger
) -> Iterator[tuple[_Share, list[Document]]]:
    """Give each share with the position of the output at its start. There is always one."""
    groups = batches(reading.uncut_parts(), PART_CHARACTERS)
    batch: list[Document] = next(groups, [])
    for following in groups:
        yield structs.replace(share, is_last=False), batch
        position = structs.replace(share.position)
        for part in batch:
            has_words = (
                _LETTER.search(part.text or "") or with_sentences(part, tagger.tokenizer).sentences
            )
            position.advance(part, share.options, has_words=bool(has_words))
        share, batch = structs.replace(share, number=share.number + 1, position=position), following
    found = reading.inspection()
    share = structs.replace(share, skipped=found.skipped, bad_records=found.bad_records)
    yield structs.replace(share, reading_warnings=found.warnings), batch


def _tag(run: Run, share: _Share, documents: Sequence[Document]) -> None:
    assert run.job.file is not None
    tagger = run.store.taggers.serving(run.model.name, share.version).tagger
    is_whole = share.number == 0 and share.is_last
    joiner = Joiner(share.options, share.position, None if is_whole else share.number + 1)
    pieces = [] if share.number else [joiner.opening()]
    tagged = tagger.pipe(documents, layers=share.layers, alternatives=share.alternatives)
    for done, document in enumerate(tagged):
        run.report(done / len(documents), "tagging")
        pieces.append(joiner.join([document.render(share.options)]))
    pieces.append(joiner.closing() if share.is_last else b"")
    counts = {"sentences": joiner.sentences, "words": joiner.words, "foreign": joiner.foreign}
    counts["documents"] = sum(part.is_last_part for part in documents)
    counts |= {"unsure": joiner.unsure, "skipped": share.skipped}
    result = _result(share.version, counts, share.bad_records, share.reading_warnings, is_whole)
    format = share.options.format
    name = f"{unpacked_name(run.job.file.name).stem}.tagged.{format}"
    data = b"".join(pieces)
    data = _file(share.options, [data]) if is_whole else data
    run.finish(lambda _: result, run.output(name, MEDIA_TYPES[format], data))


def _file(options: OutputOptions, pieces: Iterable[bytes]) -> bytes:
    with options.file(out := io.BytesIO()) as file:
        for piece in pieces:
            file.write(piece)
    return out.getvalue()


def _result(
    version: int,
    counts: dict[str, int],
    bad_records: list[str],
    warnings: list[str],
    is_whole: bool = True,
) -> dict[str, Any]:
    if is_whole:
        own = replies.warnings_of(counts["sentences"], counts["foreign"], counts["unsure"])
        warnings = [*own, *warnings]
    return {"version": version, **counts, "bad_records": bad_records, "warnings": warnings}


def _join(run: Run) -> None:
    parts = run.finished_parts()
    results = [part.result for part in parts if part.result]
    outputs = [part.output for part in parts if part.output]
    names = ("sentences", "words", "foreign", "unsure", "documents", "skipped")
    totals = {name: sum(result.get(name, 0) for result in results) for name in names}
    last = results[-1]  # Only the last part knows how the whole file was read.
    result = _result(last["version"], totals, last["bad_records"], last["warnings"])
    whole = structs.replace(outputs[0], blobs=tuple(blob for o in outputs for blob in o.blobs))
    if whole.media_type != parquet.MEDIA_TYPE:
        run.finish(lambda _: result, whole)
        return

    def pieces() -> Iterator[bytes]:
        for done, blob in enumerate(whole.blobs):
            run.report(done / len(whole.blobs), "writing")
            yield run.patiently(partial(run.store.blobs.read, blob))

    def drop_pieces(transaction: Transaction) -> dict[str, Any]:
        for part in parts:
            run.store.jobs.delete_output(transaction, part.id)
        return result

    options = msgspec.convert(parts[0].parameters["share"], _Share).options
    run.finish(drop_pieces, run.output(whole.name, whole.media_type, _file(options, pieces())))
