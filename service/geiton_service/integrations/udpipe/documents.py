"""UDPipe's input and output formats."""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from msgspec import structs

from geiton.corpus import Sentence
from geiton.formats import conllu, replies
from geiton.formats.places import DEPREL, HEAD, ID, MISC, put_misc
from geiton.formats.source import numbered_lines
from geiton.labels import NOTHING
from geiton.results import TaggedWord
from geiton.settings import Settings

NO_BREAK_SPACE = "\u00a0"
_SPACES = str.maketrans({" ": r"\s", "\t": r"\t", "\r": r"\r", "\n": r"\n"})


def read_horizontal(data: str) -> list[Sentence]:
    """A sentence on each line. A no-break space stands for a space inside a word."""
    lines = (line.replace("\t", " ").split(" ") for _, line in numbered_lines(data))
    words = ([w.replace(NO_BREAK_SPACE, " ") for w in line if w.strip()] for line in lines)
    return replies.of_words(filter(None, words))


def read_vertical(data: str) -> list[Sentence]:
    """A word on each line, before any tab, and an empty line after each sentence."""
    words = (line.partition("\t")[0].strip() for _, line in numbered_lines(data))
    return replies.of_words([list(group) for is_word, group in groupby(words, bool) if is_word])


def write_words(sentences: Sequence[Sentence], *, vertical: bool, paragraphs: bool) -> str:
    """With `paragraphs`, an empty line stands before each new paragraph or document."""
    written = []
    for number, sentence in enumerate(sentences):
        opens = any(line.startswith(("# newdoc", "# newpar")) for line in sentence.comments)
        written.append("\n" * (paragraphs and opens and number > 0))
        if vertical:
            written.append("\n".join(sentence.forms) + "\n\n")
        else:
            written.append(" ".join(f.replace(" ", NO_BREAK_SPACE) for f in sentence.forms) + "\n")
    return "".join(written)


def write_plain(sentences: Sequence[Sentence]) -> str:
    return "".join(" ".join(sentence.text.split()) + "\n" for sentence in sentences)


def write_conllu(
    sentences: Sequence[Sentence],
    settings: Settings,
    tagged: Sequence[Sequence[TaggedWord]] | None,
    *,
    spaces_of: str | None,
    ranges: bool,
) -> str:
    """Write as UDPipe does without its parser. `spaces_of` is a raw text whose spacing to note."""
    numbered = [
        sentence
        if sentence.rows
        else structs.replace(
            sentence,
            sent_id=str(number),
            comments=("# newdoc",) * (number == 1) + sentence.comments,
        )
        for number, sentence in enumerate(sentences, start=1)
    ]
    # UDPipe's tagger overwrites the lemmas that it is given, as it does the tags.
    written = conllu.write(numbered, settings, tagged=tagged, replace_lemmas=True)
    gaps = _gaps(sentences, spaces_of)
    blocks = zip(sentences, written, strict=True)
    return "".join(
        block if sentence.rows else _restyled(block, sentence, gaps, ranges)
        for sentence, block in blocks
    )


def _gaps(sentences: Sequence[Sentence], text: str | None) -> dict[int, list[str]]:
    """Give MISC's notes on each token that has unusual spaces around it, by its start."""
    spans = [(s.start + t.start, s.start + t.end) for s in sentences for t in s.tokens()]
    if text is None or not spans:
        return {}
    notes = {
        start: [f"SpacesAfter={gap.translate(_SPACES)}"]
        for (start, end), (following, _) in pairwise([*spans, (len(text), 0)])
        if (gap := text[end:following]) not in ("", " ") and not gap.strip(" \t\r\n")
    }
    if (lead := text[: spans[0][0]]) and not lead.strip(" \t\r\n"):
        notes.setdefault(spans[0][0], []).insert(0, f"SpacesBefore={lead.translate(_SPACES)}")
    return notes


def _restyled(block: str, sentence: Sentence, gaps: dict[int, list[str]], ranges: bool) -> str:
    """Take out the placeholder tree, which a client would take for a parse, and add the notes."""
    lines = block.rstrip("\n").split("\n")
    comments = [line for line in lines if line.startswith("#")]
    rows = [line.split("\t") for line in lines[len(comments) :]]
    for cells in rows:
        cells[HEAD] = cells[DEPREL] = NOTHING
    for cells, token in zip(_token_rows(rows), sentence.tokens(), strict=True):
        start, end = sentence.start + token.start, sentence.start + token.end
        if start in gaps:
            cells[MISC] = "|".join([cells[MISC]] * (cells[MISC] != NOTHING) + gaps[start])
        if ranges:
            put_misc(cells, "TokenRange", f"{start}:{end}")
    return "\n".join([*comments, *map("\t".join, rows), "", ""])


def _token_rows(rows: list[list[str]]) -> Iterator[list[str]]:
    covered = 0
    for cells in rows:
        first, _, last = cells[ID].partition("-")
        if int(first) > covered:
            covered = int(last or first)
            yield cells
