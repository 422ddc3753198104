"""A spaCy component, found by its entry point: `nlp.add_pipe("geiton", config={"model": "el"})`."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Self

from spacy.language import Language
from spacy.tokens import Doc, Span, Token
from spacy.util import filter_spans, minibatch

from geiton import catalog, entities
from geiton.errors import InvalidInputError
from geiton.limits import MAX_SENTENCE_WORDS, MAX_WORD_CHARACTERS
from geiton.results import Word, field_of
from geiton.tagger import Tagger

_FILE = "model.geiton"


@Language.factory(  # type: ignore[untyped-decorator]
    "geiton",
    default_config={"model": None},
    assigns=["token.pos", "token.morph", "token.tag", "token.lemma", "doc.ents"],
)
def make_component(nlp: Language, name: str, model: str | None) -> "GeitonComponent":
    return GeitonComponent(model)


class GeitonComponent:
    """Sets on spaCy's own tokens what its model has learned.

    `token._.geiton_confidence` has the confidence of the tag. A saved pipeline holds the model.
    """

    def __init__(self, model: str | None) -> None:
        self._model = model
        self._tagger: Tagger | None = None
        Token.set_extension("geiton_confidence", default=None, force=True)

    @property
    def tagger(self) -> Tagger:
        """Loaded on first use: a saved pipeline may come to a machine without the model's path."""
        if self._tagger is None:
            if self._model is None:
                raise InvalidInputError('Name a model: add_pipe("geiton", config={"model": "el"}).')
            self._tagger = Tagger.load(catalog.resolve(self._model))
        return self._tagger

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], *, batch_size: int = 128) -> Iterator[Doc]:
        for batch in minibatch(docs, batch_size):
            sentences = [self._sentences(doc) for doc in batch]
            forms = ([t.text[:MAX_WORD_CHARACTERS] for t in s] for own in sentences for s in own)
            tagged = iter(self.tagger.tag(forms))
            for doc, own in zip(batch, sentences, strict=True):
                self._annotate(doc, own, list(islice(tagged, len(own))))
                yield doc

    def _sentences(self, doc: Doc) -> list[list[Token]]:
        """Group the tokens by the pipeline's sentences. If it has set none, set the model's."""
        if not doc.has_annotation("SENT_START"):
            starts = {sentence.start for sentence in self.tagger.tokenizer.split(doc.text)}
            first = next((token.i for token in doc if not token.is_space), 0)
            for token in doc[1:]:
                token.is_sent_start = token.idx in starts and token.i > first
        words = ([token for token in sentence if not token.is_space] for sentence in doc.sents)
        return [run for sentence in words for run in minibatch(sentence, MAX_SENTENCE_WORDS)]

    def _annotate(self, doc: Doc, sentences: list[list[Token]], tagged: list[list[Word]]) -> None:
        settings, found = self.tagger.settings, []
        spans = settings.entity_layer(self.tagger.layers)
        gives_tags = settings.layer().kind == "tag"
        for tokens, words in zip(sentences, tagged, strict=True):
            for token, word in zip(tokens, words, strict=True):
                if gives_tags or token._.geiton_confidence is None:
                    token._.geiton_confidence = word.confidence
                if word.lemma is not None:
                    token.lemma_ = word.lemma
                if word.upos is not None:
                    token.pos_ = word.upos
                    token.set_morph(_features(word))
                elif gives_tags and self.tagger.tags:
                    token.tag_ = word.tag
                if word.xpos is not None:
                    token.tag_ = word.xpos
            tags = [getattr(word, field_of(spans)) for word in words] if spans else []
            for first, end, label in entities.spans(tags):
                found.append(Span(doc, tokens[first].i, tokens[end - 1].i + 1, label))
        if spans:
            # As with spaCy's own recognizer, entities that are set already stay.
            taken = {token.i for span in doc.ents for token in span}
            free = [span for span in found if taken.isdisjoint(range(span.start, span.end))]
            doc.ents = filter_spans([*doc.ents, *free])
        if any(word.upos for words in tagged for word in words):
            for token in doc:
                if token.is_space:
                    token.pos_, token.lemma_ = "SPACE", token.text

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        Path(path).mkdir(exist_ok=True)
        self.tagger.save(Path(path) / _FILE)

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Self:
        self._tagger = Tagger.load(Path(path) / _FILE)
        return self

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        return self.tagger.to_bytes()

    def from_bytes(self, data: bytes, *, exclude: Iterable[str] = ()) -> Self:
        self._tagger = Tagger.from_bytes(data)
        return self


def _features(word: Word) -> dict[str, str]:
    """Give a multiword token the features of all its words. The first word decides a clash."""
    return {
        name: value for part in reversed(word.parts or [word]) for name, value in part.feats.items()
    }
