"""Writing a corpus so that it reads back as it was: documents, labels, lemmas and roles."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice, repeat
from typing import Any, NamedTuple

import msgspec
from msgspec import structs

from geiton import labels
from geiton.corpus import Document, Sentence
from geiton.errors import InvalidInputError
from geiton.formats import columns, comments, conllu, registry
from geiton.formats.places import place_of
from geiton.results import TaggedWord
from geiton.settings import Settings

Fill = Callable[[list[tuple[str, ...]]], list[list[TaggedWord]]]
_SENTENCES_AT_ONCE = 500
_PARTS_TO_LOOK_AHEAD = 20


class Export(NamedTuple):
    """What a format's writer is given."""

    documents: Iterable[Document]
    settings: Settings
    fill: Fill | None
    release: bool
    extras: Iterable[dict[str, Any]] | None


def write_documents(
    documents: Iterable[Document],
    settings: Settings,
    format: str = "conllu",
    *,
    fill: Fill | None = None,
    release: bool = False,
    extras: Iterable[dict[str, Any]] | None = None,
) -> Iterator[str]:
    """Give the documents in one of the `EXPORT_FORMATS`, a sentence at a time.

    `fill`, a tagger's `tag`, fills the gaps with predictions that are marked as such. With it or
    with `release`, CoNLL-U gets what UD's validator demands. `extras` has further fields for each
    sentence's line of JSON. A document with the id of the one before continues it.
    """
    export = Export(documents, settings, fill, release or fill is not None, extras)
    return registry.format_named(format).write(export)


def as_conllu(export: Export) -> Iterator[str]:
    place = place_of(export.settings)
    known = export.documents if isinstance(export.documents, Sequence) else ()
    names = conllu.SentenceNames(s for document in known for s in document.sentences)
    headed = _headed(export.documents, is_implied=lambda sentence: bool(sentence.rows))
    for (document, sentence), guesses in _with_guesses(headed, export.fill):
        # A corpus that has no documents of its own is written as stored format 1 wrote it.
        flat = not (document.id or export.release)
        yield conllu.labelled_block(
            sentence, place, names, guesses, release=export.release, flat=flat
        )


def as_columns(export: Export) -> Iterator[str]:
    if export.fill:
        raise InvalidInputError(
            "Columns cannot tell predictions from labels. Export CoNLL-U or JSON Lines."
        )
    return (_column_block(s) for _, s in _headed(export.documents, is_implied=lambda _: True))


def as_json_lines(export: Export) -> Iterator[str]:
    from geiton.formats import json_lines

    sentences = _headed(export.documents, is_implied=lambda _: True)
    lines = zip(_with_guesses(sentences, export.fill), export.extras or repeat({}), strict=False)
    for ((document, sentence), guesses), extra in lines:
        needed = [guess if _has_gap(sentence, n) else None for n, guess in enumerate(guesses)]
        line = json_lines.describe(document, sentence, needed) | extra
        yield msgspec.json.encode(line).decode() + "\n"


def _column_block(sentence: Sentence) -> str:
    """Keep to two columns, which other programs expect, and say the rest in comments."""
    lines = [line for line in sentence.comments if _is_heading(line) or comments.ROLE.match(line)]
    if sentence.lemmas:
        lines.append(f"# geiton_lemmas = {msgspec.json.encode(sentence.lemmas).decode()}")
    return "".join([*(line + "\n" for line in lines), *columns.write([sentence])])


def _is_heading(line: str) -> bool:
    return bool(comments.NEWDOC.match(line) or comments.METADATA.match(line))


def _headed(
    documents: Iterable[Document], *, is_implied: Callable[[Sentence], bool]
) -> Iterator[tuple[Document, Sentence]]:
    """Give the sentences, with comments that open each document and no others that seem to."""
    rest = (document for document in documents if document.sentences)
    first = list(islice(rest, _PARTS_TO_LOOK_AHEAD))
    is_alone = len(first) < _PARTS_TO_LOOK_AHEAD and len({part.id for part in first}) == 1
    previous = None
    for document in chain(first, rest):
        opening = document.sentences[0]
        is_stated = any(map(comments.NEWDOC.match, opening.comments))
        # A file that was one document without saying so comes back as it was sent.
        is_plain = is_alone and is_implied(opening) and not (is_stated or document.metadata)
        if not document.id or (is_plain and previous is None):
            previous = document.id
            yield from zip(repeat(document), document.sentences)
            continue
        if document.id != previous:
            yield document, _with_heading(opening, document)
        for sentence in document.sentences[document.id != previous :]:
            lines = [line for line in sentence.comments if not comments.NEWDOC.match(line)]
            yield document, structs.replace(sentence, comments=tuple(lines))
        previous = document.id


def _with_heading(sentence: Sentence, document: Document) -> Sentence:
    name = comments.value_of(sentence.comments, comments.NEWDOC)
    if (name, comments.metadata_of(sentence.comments)) == (document.id, document.metadata):
        return sentence
    heading = comments.heading_of(document.id, document.metadata)
    kept = (line for line in sentence.comments if not _is_heading(line))
    return structs.replace(sentence, comments=(*heading, *kept))


def _with_guesses(
    sentences: Iterator[tuple[Document, Sentence]], fill: Fill | None
) -> Iterator[tuple[tuple[Document, Sentence], Sequence[TaggedWord]]]:
    while batch := list(islice(sentences, _SENTENCES_AT_ONCE)):
        tagged = fill([sentence.forms for _, sentence in batch]) if fill else [[]] * len(batch)
        yield from zip(batch, tagged, strict=True)


def _has_gap(sentence: Sentence, word: int) -> bool:
    tag = sentence.tags[word]
    return tag is None or not labels.is_whole(tag) or sentence.word_lemmas[word] is None
