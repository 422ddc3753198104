"""Raw texts as tagged documents, and those as CoNLL-U, dictionaries, a data frame or HTML."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from html import escape
from itertools import islice
from typing import TYPE_CHECKING, Any

import msgspec

from geiton.document import Sentence
from geiton.engines.base import BATCH_WORDS
from geiton.errors import InvalidInputError, MissingExtraError
from geiton.formats import conllu, replies
from geiton.formats.replies import Entity, TaggedSentence, Word
from geiton.results import TaggedWord
from geiton.settings import Settings

if TYPE_CHECKING:
    import pandas


COLUMNS = (
    *("sentence", "form", "token", "start", "end", "lemma", "tag", "upos", "feats"),
    *("confidence", "lemma_confidence", "uncertainty", "known"),
)
_SHOWN_SENTENCES = 50
_DOUBTFUL = 0.8


@dataclass(frozen=True)
class TaggedDocument:
    """A text with its sentences, words and entities. Offsets are code points in `text`."""

    text: str
    id: Any
    """The id that came with the text, if any."""
    metadata: dict[str, Any]
    _sentences: Sequence[Sentence]
    _tagged: Sequence[Sequence[TaggedWord]]
    _settings: Settings = field(compare=False)

    @cached_property
    def sentences(self) -> list[TaggedSentence]:
        return replies.describe(self._sentences, self._tagged)

    @cached_property
    def words(self) -> list[Word]:
        return [word for sentence in self.sentences for word in sentence.words]

    @property
    def entities(self) -> list[Entity]:
        return [entity for sentence in self.sentences for entity in sentence.spans or ()]

    def to_conllu(self, *, confidence: bool = False) -> str:
        """Write CoNLL-U. With an id, it opens with `# newdoc` and sentence ids follow from it."""
        sentences = list(self._sentences)
        if self.id is not None and sentences:
            name = "_".join(str(self.id).split())
            for number, sentence in enumerate(sentences):
                opening = () if number else (f"# newdoc id = {name}",)
                sentences[number] = msgspec.structs.replace(
                    sentence, sent_id=f"{name}-{number + 1}", comments=opening + sentence.comments
                )
        blocks = conllu.write(sentences, self._settings, tagged=self._tagged, confidence=confidence)
        return "".join(blocks)

    def to_dict(self) -> dict[str, Any]:
        """Give the document as the API and `geiton tag --output jsonl` do."""
        sentences = msgspec.to_builtins(self.sentences)
        return {"id": self.id, **self.metadata, "sentences": sentences}

    def to_dicts(self) -> list[dict[str, Any]]:
        """Give a flat record for each word, with the number of its sentence and any id."""
        named = {} if self.id is None else {"id": self.id}
        return [
            named
            | {"sentence": number}
            | {name: getattr(word, name) for name in COLUMNS[1:]}
            | {"feats": dict(word.feats)}
            for number, sentence in enumerate(self.sentences)
            for word in sentence.words
        ]

    def to_pandas(self) -> "pandas.DataFrame":
        """Give `to_dicts` as a data frame."""
        try:
            import pandas
        except ImportError as error:
            raise MissingExtraError("A data frame", "pandas") from error
        columns = COLUMNS if self.id is None else ("id", *COLUMNS)
        return pandas.DataFrame(self.to_dicts(), columns=list(columns))

    def __repr__(self) -> str:
        size = f"{len(self._sentences):,} sentences, {sum(map(len, self._tagged)):,} words"
        return f"<TaggedDocument {self.text[:40]!r}{'…' * (len(self.text) > 40)}: {size}>"

    def _repr_html_(self) -> str:
        """Show each word above its lemma and tag, in a notebook."""
        shown = [
            f'<div style="margin-bottom:.6em">{"".join(map(_word_html, sentence.words))}</div>'
            for sentence in self.sentences[:_SHOWN_SENTENCES]
        ]
        if (more := len(self.sentences) - len(shown)) > 0:
            shown.append(f"<div>… and {more:,} more sentences</div>")
        # These classes keep Jupyter from reading the text between two dollar signs as a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(shown)}</div>'


def _word_html(word: Word) -> str:
    underline = "text-decoration:underline dotted" if word.confidence < _DOUBTFUL else ""
    notes = (word.lemma, word.upos or word.tag)
    below = "".join(f'<br><small style="opacity:.7">{escape(n)}</small>' for n in notes if n)
    return (
        '<span style="display:inline-block;margin:0 .7em .3em 0;text-align:center" '
        f'title="{escape(word.tag)}, {word.confidence:.0%} sure">'
        f'<span style="{underline}">{escape(word.form)}</span>{below}</span>'
    )


def pipe(
    texts: Iterable[str | Mapping[str, Any]],
    split: Callable[[str], list[Sentence]],
    tag: Callable[[Sequence[Sentence]], list[list[TaggedWord]]],
    settings: Settings,
) -> Iterator[TaggedDocument]:
    """Tag short texts together, since a batch of a few thousand words is much the quickest."""
    if isinstance(texts, str):
        raise InvalidInputError("`pipe` takes many texts. For one, call `tagger.annotate(text)`.")
    return (
        TaggedDocument(
            text, name, metadata, sentences, list(islice(tagged, len(sentences))), settings
        )
        for batch in _batches(texts, split)
        for tagged in [iter(tag([sentence for *_, sentences in batch for sentence in sentences]))]
        for text, name, metadata, sentences in batch
    )


def _batches(
    texts: Iterable[str | Mapping[str, Any]], split: Callable[[str], list[Sentence]]
) -> Iterator[list[tuple[str, Any, dict[str, Any], list[Sentence]]]]:
    batch, words = [], 0
    for number, given in enumerate(texts, 1):
        fields = dict(given) if isinstance(given, Mapping) else {"text": given}
        text, name = fields.pop("text", None), fields.pop("id", None)
        if not isinstance(text, str):
            raise InvalidInputError(
                f"Text {number} is {str(text)[:40]}, a {type(text).__name__}. Give a string, or a "
                'mapping with one under "text". A missing text may be "".'
            )
        sentences = split(text)
        batch.append((text, name, fields, sentences))
        words += 1 + sum(len(sentence.forms) for sentence in sentences)
        if words >= BATCH_WORDS:
            yield batch
            batch, words = [], 0
    if batch:
        yield batch
