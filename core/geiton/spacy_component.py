"""A spaCy component, found by its entry point: `nlp.add_pipe("geiton", config={"model": "el"})`."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
from spacy.errors import Errors
from spacy.language import Language
from spacy.scorer import Scorer, get_ner_prf
from spacy.tokens import Doc, Span, Token
from spacy.training import Example, validate_examples
from spacy.util import filter_spans, minibatch

import geiton  # Its names load on first use, and every spaCy program imports this module.
from geiton import entities, trees
from geiton.document import LEMMAS, MORPHOLOGY, SYNTAX, UPOS, XPOS
from geiton.errors import InvalidInputError
from geiton.limits import MAX_SENTENCE_WORDS, MAX_WORD_CHARACTERS
from geiton.results import Word, field_of

Chunker = Callable[[Doc | Span], Iterator[tuple[int, int, int]]]

_FILE = "model.geiton"
_PARSED = "geiton_parsed"
"""In a document's `user_data`, this says that its tree is ours."""
_LONG_RUN = re.compile(rf"(?<!\S)\S{{{MAX_WORD_CHARACTERS + 1},}}")
_SCORES = ("pos_acc", "morph_acc", "tag_acc", "lemma_acc", "dep_uas", "dep_las", "ents_f")


@Language.factory(  # type: ignore[untyped-decorator]
    "geiton",
    default_config={"model": None},
    assigns=[
        *("token.pos", "token.morph", "token.tag", "token.lemma"),
        *("token.dep", "token.head", "token.is_sent_start", "doc.ents"),
    ],
    default_score_weights=dict.fromkeys(_SCORES, 1.0),
)
def make_component(nlp: Language, name: str, model: str | None) -> "GeitonComponent":
    nlp.vocab.get_noun_chunks = partial(_noun_chunks, nlp.vocab.get_noun_chunks)
    return GeitonComponent(nlp, model)


class GeitonComponent:
    """Sets on spaCy's own tokens what its model has learned.

    `token._.geiton_confidence` has the confidence of the tag, and `geiton_syntax_confidence` that
    of the arc. A saved pipeline holds the model.
    """

    def __init__(self, nlp: Language, model: str | None) -> None:
        self._nlp, self._model = nlp, model
        self._tagger: geiton.Tagger | None = None
        for name in ("geiton_confidence", "geiton_syntax_confidence"):
            Token.set_extension(name, default=None, force=True)

    @property
    def tagger(self) -> "geiton.Tagger":
        """Loaded on first use: a saved pipeline may come to a machine without the model's path."""
        if self._tagger is None:
            if self._model is None:
                raise InvalidInputError('Name a model: add_pipe("geiton", config={"model": "el"}).')
            self._tagger = geiton.load(self._model)
        return self._tagger

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], *, batch_size: int = 128) -> Iterator[Doc]:
        for batch in minibatch(docs, batch_size):
            has_parser = self._has_other_parser()
            sentences = [self._sentences(doc, may_set=not has_parser) for doc in batch]
            runs = [[run for sentence in own for run in _runs(sentence)] for own in sentences]
            unparsed = [not (has_parser or doc.has_annotation("DEP")) for doc in batch]
            layers = [name for name in self.tagger.layers if name != SYNTAX or any(unparsed)]
            forms = ([t.text[:MAX_WORD_CHARACTERS] for t in run] for own in runs for run in own)
            tagged = iter(self.tagger.tag(forms, layers=layers or None))
            for doc, whole, own, is_unparsed in zip(batch, sentences, runs, unparsed, strict=True):
                words = list(islice(tagged, len(own)))
                self._annotate(doc, own, words)
                if SYNTAX in layers and is_unparsed and len(doc):
                    _set_trees(doc, whole, iter(words))
                yield doc

    def _has_other_parser(self) -> bool:
        """Tell whether the pipeline parses by itself, before this component or after it."""
        metas = map(self._nlp.get_pipe_meta, self._nlp.pipe_names)
        return any("token.dep" in meta.assigns and meta.factory != "geiton" for meta in metas)

    def _sentences(self, doc: Doc, *, may_set: bool) -> list[Span]:
        """Give the pipeline's sentences or, if it has set none, the model's."""
        if doc.has_annotation("SENT_START"):
            return list(doc.sents)
        text = _LONG_RUN.sub(lambda run: _with_gaps(run[0]), doc.text)
        found = {sentence.start for sentence in self.tagger.tokenizer.split(text)}
        first = next((token.i for token in doc if not token.is_space), 0)
        starts = [0, *(token.i for token in doc[first + 1 :] if token.idx in found)]
        if may_set:  # Otherwise they would bind a later parser.
            marks = np.full(len(doc), -1, np.int64)
            marks[starts] = 1
            doc.from_array(["SENT_START"], marks.astype(np.uint64))
        return [doc[start:end] for start, end in pairwise([*starts, len(doc)])]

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

    def score(self, examples: Iterable[Example], **_: Any) -> dict[str, Any]:
        """Give `nlp.evaluate` the scores of the model's layers, as spaCy's own components would."""
        examples, layers = list(examples), self.tagger.layers
        validate_examples(examples, "GeitonComponent.score")
        scores: dict[str, Any] = {}
        for attribute, sources in (
            ("pos", (MORPHOLOGY, UPOS)),
            ("tag", (XPOS,)),
            ("lemma", (LEMMAS,)),
        ):
            if not set(sources).isdisjoint(layers):
                scores |= Scorer.score_token_attr(examples, attribute)
        if MORPHOLOGY in layers:
            scores |= Scorer.score_token_attr(examples, "morph", getter=lambda t, _: t.morph.key)
        if SYNTAX in layers and not self._has_other_parser():
            scores |= Scorer.score_deps(
                examples, "dep", getter=lambda t, _: t.dep_.lower(), ignore_labels=("p", "punct")
            )
        if self.tagger.settings.entity_layer(layers):
            scores |= get_ner_prf(examples)
        return scores

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        Path(path).mkdir(exist_ok=True)
        self.tagger.save(Path(path) / _FILE)

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Self:
        self._tagger = geiton.Tagger.load(Path(path) / _FILE)
        return self

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        return self.tagger.to_bytes()

    def from_bytes(self, data: bytes, *, exclude: Iterable[str] = ()) -> Self:
        self._tagger = geiton.Tagger.from_bytes(data)
        return self


def _with_gaps(run: str) -> str:
    """Break up what is too long for our tokenizer, such as a URL, and keep its offsets."""
    size = MAX_WORD_CHARACTERS
    return " ".join(run[start : start + size - 1] for start in range(0, len(run) + 1, size))


def _runs(sentence: Span) -> Iterator[list[Token]]:
    """Give a sentence's words, in pieces if there are more than a tagger takes."""
    words = (token for token in sentence if not token.is_space)
    runs: Iterator[list[Token]] = minibatch(words, MAX_SENTENCE_WORDS)
    return runs


def _set_trees(doc: Doc, sentences: list[Span], tagged: Iterator[list[Word]]) -> None:
    """Set all the arcs at once: spaCy works out the whole sentence again for each single one."""
    # As with spaCy's parser, a space hangs from the token before it.
    heads, relations = np.arange(len(doc)) - 1, ["dep"] * len(doc)
    for sentence in sentences:
        root = None
        for run in _runs(sentence):
            for token, word in zip(run, next(tagged), strict=True):
                token._.geiton_syntax_confidence = word.syntax_confidence
                if word.head:
                    heads[token.i], relations[token.i] = run[word.head - 1].i, str(word.deprel)
                elif root is None:
                    root = token.i
                else:
                    heads[token.i], relations[token.i] = root, "parataxis"
        root = sentence.start if root is None else root
        if sentence[0].is_space:
            heads[sentence.start] = root
        heads[root], relations[root] = root, "ROOT"
    offsets = (heads - np.arange(len(doc))).astype(np.uint64)
    labels = np.array(list(map(doc.vocab.strings.add, relations)), np.uint64)
    doc.from_array(["HEAD", "DEP"], np.column_stack([offsets, labels]))
    doc.user_data[_PARSED] = True


def _noun_chunks(usual: Chunker | None, text: Doc | Span) -> Iterator[tuple[int, int, int]]:
    """Find the noun phrases of our own trees, and leave any other to the language's rules.

    Most languages have none, and those of English and German do not know UD's relations.
    """
    doc = text.doc
    if not doc.user_data.get(_PARSED):
        if usual is None:
            raise NotImplementedError(Errors.E894.format(lang=doc.lang_))
        yield from usual(text)
        return
    label, within = doc.vocab.strings.add("NP"), text[:]
    for sentence in within.sents if len(within) else ():
        words = [token for token in sentence if not token.is_space]
        numbers = {token.i: number for number, token in enumerate(words, 1)}
        for first, _, end in trees.noun_phrases(
            [token.text for token in words],
            [token.pos_ or None for token in words],
            [0 if token.head == token else numbers.get(token.head.i, 0) for token in words],
            [token.dep_ for token in words],
        ):
            if within.start <= words[first].i and words[end - 1].i < within.end:
                yield words[first].i, words[end - 1].i + 1, label


def _features(word: Word) -> dict[str, str]:
    """Give a multiword token the features of all its words. The first word decides a clash."""
    return {
        name: value for part in reversed(word.parts or [word]) for name, value in part.feats.items()
    }
