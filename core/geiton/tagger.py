"""The tagger: one tokenizer, and a predictor for each layer that it has learned."""

import os
import sys
import uuid
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from itertools import accumulate, chain, compress, count, islice, pairwise, repeat
from pathlib import Path
from typing import Annotated, Any, Literal, Self, cast

import numpy as np
from msgspec import Meta, Struct, structs

from geiton import bases, conditional, entities, migrations, modelfile, training
from geiton.bases import Base, BaseLike, Source
from geiton.conditional import ConditionalVoter
from geiton.document import LEMMAS, MORPHOLOGY, SYNTAX, UPOS, XPOS, Document, Sentence
from geiton.engines.base import Engine
from geiton.errors import InvalidInputError, LimitError
from geiton.formats import output
from geiton.formats.drafts import with_sentences
from geiton.formats.output import TaggedDocument
from geiton.kernels import offsets_of
from geiton.labels import NOTHING
from geiton.layers import realigned, with_named_tags
from geiton.lemmas import Lemmatizer
from geiton.limits import check_size
from geiton.memory import Keys, is_among, keys_of, records_of
from geiton.patterns import Patterns
from geiton.progress import Progress, about, portion, silent
from geiton.results import Analysis, Prediction, Word
from geiton.ruler import (
    PatternScore,
    Ruler,
    TrackRecord,
    Unfitted,
    checked_layer,
    distant_labels,
    is_untried,
    layer_of_patterns,
)
from geiton.settings import MAX_LAYERS, Layer, Settings
from geiton.syntax import ArcVoter
from geiton.text.lexicon import Lexicon
from geiton.text.tokenizer import UNSURE_ENDS, Tokenizer
from geiton.training import Teacher, TeacherOfLayers
from geiton.vocabulary import Vocabulary, Words, batches
from geiton.voting import EngineVoter, Fitted, Tagging, Voter

MAX_NEIGHBORS = 1_000
Sentences = Iterable[Iterable[str] | Sentence]
"""What a caller may give as sentences that are already split into words."""
Predictor = Voter | Lemmatizer | Unfitted
Method = Literal["engine", "conditional", "lemmas", "arcs", "unfitted"]
_METHODS: dict[Method, type[EngineVoter | ConditionalVoter | Lemmatizer | Unfitted]] = {
    "engine": EngineVoter,
    "conditional": ConditionalVoter,
    "lemmas": Lemmatizer,
    "arcs": ArcVoter,
    "unfitted": Unfitted,
}


class _StoredLayer(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    method: Method
    lexicon: int | None
    """The number of its word list, which layers may share."""


class _Summary(Struct, frozen=True, forbid_unknown_fields=True):
    settings: Settings
    sources: tuple[Source, ...]
    layers: Annotated[tuple[_StoredLayer, ...], Meta(max_length=2 * MAX_LAYERS)]


@dataclass(frozen=True, eq=False, repr=False)
class Tagger:
    """A fitted tagger. It never changes, and threads may share it.

    Get one from `Tagger.fit`, `geiton.load` or `Tagger.from_bytes`.
    """

    settings: Settings
    sources: tuple[Source, ...]
    """What it was made from, with the licences that were given."""
    _tokenizer: Tokenizer
    _vocabulary: Vocabulary
    _predictors: dict[str, Predictor]
    """By layer. One that follows another comes after it."""
    _hidden: frozenset[str] = frozenset()
    """Layers that are kept only because others follow them."""
    _rulers: dict[str, Ruler] = field(default_factory=dict)
    """The patterns of each layer that has any."""
    name: str | None = None
    """The name of the file that it was loaded from."""
    checksum: str | None = field(default=None, init=False)
    """The checksum in that file. A tagger that is made by changing another has none."""

    @cached_property
    def tokenizer(self) -> Tokenizer:
        """What cuts raw text. It joins a word across lines by the forms that the model knows."""
        voters = [own for own in self._predictors.values() if isinstance(own, Voter)]
        return self._tokenizer.knowing(partial(_is_word, voters[:1], self._vocabulary))

    @property
    def predictors(self) -> Mapping[str, Predictor]:
        return {name: self._predictors[name] for name in self.layers}

    @cached_property
    def layers(self) -> tuple[str, ...]:
        """The layers that it has learned or has patterns for, the main one first."""
        names = [name for name, own in self._predictors.items() if own and name not in self._hidden]
        return tuple(sorted(names, key=lambda name: name != self.settings.task))

    @property
    def _main(self) -> Voter | None:
        main = self._predictors.get(self.settings.task)
        return main if isinstance(main, Voter) else None

    @property
    def fitted(self) -> Fitted | None:
        """The engine of the main layer and all that goes with it, if that layer has one."""
        return self._main.fitted if isinstance(self._main, EngineVoter) else None

    @property
    def tags(self) -> tuple[str, ...]:
        """The whole tags that it can give in the main layer."""
        tags = self._main.tagset.tags if self._main else ()
        ruler = self._rulers.get(self.settings.task)
        return ruler.tags_with(tags) if ruler else tags

    @property
    def patterns(self) -> Mapping[str, Patterns]:
        """The patterns of each layer that has any."""
        return {name: self._rulers[name].patterns for name in self.layers if name in self._rulers}

    @property
    def examples(self) -> int:
        """The number of the user's labelled words in the main layer. A base's do not count."""
        return self._main.examples - self.base_examples if self._main else 0

    @property
    def base_examples(self) -> int:
        return self._main.memory.base_examples if self._main else 0

    @property
    def held_out_accuracy(self) -> float | None:
        """The accuracy on `dev`, or on the sentences that the fit held out, if there were any."""
        return self.fitted.held_out_accuracy if self.fitted else None

    @property
    def held_out_f1(self) -> float | None:
        """For entities, the span F1 on the sentences that `held_out_accuracy` is of."""
        return self.fitted.held_out_f1 if self.fitted else None

    @property
    def has_lemmas(self) -> bool:
        """Whether it has learned any lemma."""
        return LEMMAS in self.layers

    @property
    def lexicon(self) -> Lexicon | None:
        """The forms of the word lists and raw text that its main layer has learned from."""
        return self._main.lexicon if self._main else None

    @property
    def engine(self) -> Engine | None:
        return self.fitted.engine if self.fitted else None

    @property
    def nbytes(self) -> int:
        """An estimate of its memory, with its caches as they are now."""
        met: set[int] = set()
        return round(sum(_measure(each, met) for each in (self, *self._vocabulary.held())))

    def __repr__(self) -> str:
        size = f"{self.examples:,} examples, {len(self.tags)} tags"
        return f"<Tagger: {self.settings.engine}, {size}; {', '.join(self.layers)}>"

    @classmethod
    def fit(
        cls,
        sentences: Sequence[Sentence],
        settings: Settings = Settings(),  # noqa: B008 (it is frozen)
        *,
        dev: Sequence[Sentence] = (),
        test: Sentences = (),
        progress: Progress = silent,
        quick: bool = False,
        teacher: Teacher | None = None,
        base: Sequence[BaseLike] = (),
        lexicon: Lexicon | Iterable[str] | None = None,
        patterns: Patterns | Mapping[str, Patterns] | None = None,
        start: "Tagger | None" = None,
        keep: "Tagger | None" = None,
        sources: Sequence[Source] = (),
    ) -> "Tagger":
        """Learn from sentences that are wholly, partly or not at all labelled.

        Each layer is learned from the sentences that have it, and `settings.layers` can limit
        which. Text is cut as the sentences of the main layer are, and the others are cut anew.

        Nothing that has the words of a `dev` or `test` sentence is learned, whatever its case,
        accents and punctuation. `dev` also calibrates the confidence. Without it a tenth of the
        sentences serve first, and are learned from afterwards. A `quick` fit is several times
        cheaper, and holds nothing out. A `teacher`'s guesses on the unlabelled words, and the
        sentences' `suggestions`, train the encoder, but never enter the memory. `patterns`, which
        may be given by layer, are set as `with_patterns` does, and need no label.

        Unlabelled sentences are raw text, and `lexicon` is a list of the language's forms: both
        help with words that have no label. Each `base` is a tagger, a list of sentences or a
        `Base`; it is learned from, but the conventions of `sentences` win. With a base, no label
        is needed. The encoders go on from those of `start`, whose sentences are not used. The
        layers of `keep` are taken over as they are. `sources` are recorded in the model, beside
        those of the bases.

            tagger = Tagger.fit(treebank + names, Settings(language="el"))
            tagger.layers  # ('morphology', 'entities', 'lemmas')
        """
        listed = lexicon if lexicon is None or isinstance(lexicon, Lexicon) else Lexicon.of(lexicon)
        named = bases.named(base, settings)
        inputs = with_named_tags(sentences, settings), with_named_tags(dev, settings), named
        fitting = _Fitting(
            *inputs,
            keys_of([*dev, *_sentences(test)]),
            settings,
            listed,
            patterns,
            teacher,
            start,
            keep,
            quick,
        )
        tagger = fitting.run(sources, progress)
        progress(1, "done")
        return tagger

    def with_patterns(self, patterns: Patterns | None, layer: str | None = None) -> Self:
        """Give a tagger that has these patterns in a layer, in place of any that it had.

        Nothing is trained. The `layer` may be one that it lacks. By default it is the main one,
        unless that has parts of speech and the labels are none: then it is `entities`.

            tagger.with_patterns(Patterns.of({"Μαρία Κάλλας": "PERSON"}))
        """
        if layer is None:
            own = self._main.tagset.tags if self._main else ()
            layer = layer_of_patterns(patterns or Patterns(), self.settings, own)
        rulers = {name: ruler for name, ruler in self._rulers.items() if name != layer}
        predictors = dict(self._predictors)
        if patterns:
            rulers[layer] = Ruler(checked_layer(self.settings, layer), patterns)
            predictors.setdefault(layer, Unfitted(rulers[layer].layer, self._vocabulary))
        elif isinstance(predictors.get(layer), Unfitted):
            del predictors[layer]
        new = replace(self, _predictors=predictors, _rulers=rulers, _hidden=self._hidden - {layer})
        if not new.layers:
            raise InvalidInputError("The model has nothing but these patterns, so they must stay.")
        return new

    def pattern_scores(self, layer: str | None = None) -> list[PatternScore]:
        """Tell how each pattern of a layer has fared against the labels that the model has.

        By default the layer is the first that has patterns.
        """
        name = layer or next(iter(self.patterns), "")
        return self._rulers[name].scores(self._tally(name)) if name in self._rulers else []

    def _tally(self, layer: str) -> TrackRecord:
        memory = cast(Voter | Unfitted, self._predictors[layer]).memory
        return self._rulers[layer].tally(memory, self._lemmatize)

    def _lemmatize(self, words: Words) -> list[list[str]] | None:
        """Give the lemmas that patterns follow, which owe nothing to any pattern."""
        if not self._predictors.get(LEMMAS):
            return None
        return self._predict(words, [LEMMAS], rulers={})[LEMMAS].chosen()

    def only(self, *layers: str) -> Self:
        """Give a tagger that has only these layers. The first of tags becomes its main one."""
        chosen, settings = self._chosen(layers), self.settings
        main = next((name for name in layers if settings.layer(name).is_tagged), settings.task)
        if main != settings.task:
            settings = structs.replace(settings, task=main, column=None)
        needed = self._needed(chosen)
        hidden = frozenset(needed.keys() - chosen)
        rulers = {name: ruler for name, ruler in self._rulers.items() if name in needed}
        return replace(self, settings=settings, _predictors=needed, _hidden=hidden, _rulers=rulers)

    def for_corpus(self) -> Self:
        """Give this tagger, free to cache what it makes of sentences that will come again."""
        predictors = {
            name: own.for_corpus() if isinstance(own, EngineVoter) else own
            for name, own in self._predictors.items()
        }
        return replace(self, _predictors=predictors)

    def teacher_of(self, layer: str) -> Teacher | None:
        """Give what guesses one layer's labels for a fit, or None if it lacks that layer."""
        return _LayerTeacher(self.only(layer).for_corpus(), layer) if layer in self.layers else None

    def seen(self, sentences: Sentences, layer: str | None = None) -> list[bool]:
        """Tell which sentences it has seen labelled in a layer, or by default in any.

        Case, accents, punctuation and the cutting into words are ignored. What a base, a `start` or
        a teacher saw counts too, and so does a removed sentence that the encoder was trained on.

            fresh = [s for s, seen in zip(test, tagger.seen(test)) if not seen]
        """
        keys = self.seen_keys(layer)
        return [is_among(sentence, keys) for sentence in _sentences(sentences)]

    def seen_keys(self, layer: str | None = None) -> Keys:
        """Give the `normalised_key` of every sentence that it has `seen`."""
        needed = self._needed(self.layers if layer is None else self._chosen([layer]))
        return set[str]().union(*(predictor.seen_keys() for predictor in needed.values()))

    def holds(self, sentences: Sentences) -> list[bool]:
        """Tell which sentences its model file has, word for word. A base's do not count."""
        return [
            any(
                predictor.holds(forms)
                for forms in {sentence.forms, self.tokenizer.recut(sentence).forms}
                for predictor in self._predictors.values()
            )
            for sentence in _sentences(sentences)
        ]

    def _without(self, keys: Keys) -> Self:
        """Take sentences out of every layer's memory, a base's included."""
        new = self
        for name, predictor in self._predictors.items() if keys else ():
            new = new._with(name, predictor.without(keys, new._tagging(predictor.follows)))
        return new

    def annotate(
        self,
        text: str,
        *,
        presegmented: bool = False,
        layers: Iterable[str] | None = None,
        alternatives: int = 0,
        neighbors: int = 0,
    ) -> TaggedDocument:
        """Cut raw text into sentences and words, and tag them. `tag` explains the options.

        With `presegmented`, each line is one sentence. For example:

            tagger.annotate("Η Άννα μένει στην Πάτρα.").entities[1].text  # 'Πάτρα'
        """
        return next(
            self.pipe(
                [text],
                presegmented=presegmented,
                layers=layers,
                alternatives=alternatives,
                neighbors=neighbors,
            )
        )

    def pipe(
        self,
        texts: Iterable[str | Mapping[str, Any] | Document],
        *,
        presegmented: bool = False,
        layers: Iterable[str] | None = None,
        alternatives: int = 0,
        neighbors: int = 0,
    ) -> Iterator[TaggedDocument]:
        """Annotate texts lazily and in order. A mapping gives a `text`, an `id` and metadata.

        So does each row of a pandas data frame. For example:

            for document in tagger.pipe([{"id": 1, "text": "Ναι."}], layers=["lemmas"]):
                print(document.id, [word.lemma for word in document.words])
        """
        if isinstance(texts, str):
            raise InvalidInputError(
                "`pipe` takes many texts. For one, call `tagger.annotate(text)`."
            )
        asked = None if layers is None else self._chosen(layers)
        tokenizer = self.tokenizer.by_line() if presegmented else self.tokenizer

        def tagged(batch: list[Document]) -> Iterator[TaggedDocument]:
            cut = [d if d.sentences else with_sentences(d, tokenizer) for d in batch]
            sentences = [sentence for document in cut for sentence in document.sentences]
            is_raw = all(document.text is not None for document in batch)
            analysis = self.analyse(
                sentences, asked, alternatives, neighbors, split_tokens=not is_raw
            )
            firsts = accumulate((len(document.sentences) for document in cut), initial=0)
            unsure = list(map(tokenizer.count_unsure, cut))
            # Whoever read a file or cut a text before also reports on it.
            if any(d.file is None and not d.sentences for d in compress(batch, unsure)):
                warnings.warn(UNSURE_ENDS, stacklevel=2)
            named = partial(TaggedDocument, model=self.name, version=self.checksum)
            return map(partial(named, analysis, asked or ()), cut, firsts, unsure)

        documents = (_as_document(given, number) for number, given in enumerate(_rows(texts), 1))
        return chain.from_iterable(map(tagged, output.batches(documents)))

    def tag(
        self,
        sentences: Sentences,
        *,
        layers: Iterable[str] | None = None,
        alternatives: int = 0,
        neighbors: int = 0,
    ) -> list[list[Word]]:
        """Tag sentences that are already split into words: lists of forms, or `Sentence`s.

        Only the `layers` named are worked out, and by default all. In each, a word gets up to so
        many `alternatives` (there are seven at most) and so many of the `neighbors` that voted.

            article, noun = tagger.tag([["Η", "γάτα"]])[0]
        """
        return self.analyse(_sentences(sentences), layers, alternatives, neighbors).words

    def predict(
        self, sentences: Sentences, *, vectors: bool = False, lemmas: bool = False
    ) -> Prediction:
        """Give every word's likeliest tags in the main layer as arrays. It takes words as they are.

        With `vectors` and `lemmas`, the result has those too.
        """
        words, main = list(_checked(sentences)), self.settings.task
        wanted = [name for name in self.layers if name == main or (lemmas and name == LEMMAS)]
        found = self._predict(words, wanted, vectors=vectors)
        prediction = found.get(main) or Prediction.blank(offsets_of(_word_lists(words)))
        return replace(prediction, lemmas=found[LEMMAS].flat) if LEMMAS in found else prediction

    def lemmatize(
        self, sentences: Sentences, tags: Iterable[Iterable[str]] | None = None
    ) -> tuple[list[str], list[float]]:
        """Give the lemmas of all the words, end to end, and their confidences.

        The lemmas suit the given `tags`, or else the tagger's own.
        """
        if not self.has_lemmas:
            raise InvalidInputError("This model has no lemmas. Train it on a corpus that has some.")
        words = _word_lists(sentences)
        given = None if tags is None else list(map(list, tags))
        if given is not None and list(map(len, given)) != list(map(len, words)):
            raise InvalidInputError("Give one tag for every word of every sentence.")
        if given is None or not any(given):
            found = self._predict(words, [LEMMAS])[LEMMAS]
        else:
            batch = self._vocabulary.look_up(words)
            found = self._predictors[LEMMAS].predict(batch, Prediction.of(given))
        return found.flat, found.confidences

    def analyse(
        self,
        sentences: Sequence[Sentence],
        layers: Iterable[str] | None = None,
        alternatives: int = 0,
        neighbors: int = 0,
        *,
        split_tokens: bool = True,
    ) -> Analysis:
        """Work out some layers of sentences, as columns. Every way of tagging comes through here.

        With `split_tokens`, a token such as στο that another tokenizer left in one piece is tagged
        as its words are, and takes the labels of the first.
        """
        if min(alternatives, neighbors) < 0:
            raise InvalidInputError("`alternatives` and `neighbors` cannot be negative.")
        if neighbors > MAX_NEIGHBORS:
            raise LimitError("The number of neighbours", neighbors, MAX_NEIGHBORS, "Ask for fewer.")
        chosen = self.layers if layers is None else self._chosen(layers)
        words = [sentence.forms for sentence in sentences]
        cuts = self._multiword_tokens(words) if split_tokens else {}
        if not cuts:
            found = self._predict(sentences, chosen, neighbors=neighbors)
            return Analysis(sentences, self.settings, found, alternatives)
        split = [_with_words_for_tokens(sentence, cuts) for sentence in sentences]
        inner = self.analyse(split, chosen, alternatives, neighbors, split_tokens=False)
        counts = {form: len(parts) for form, parts in cuts.items()}
        return inner.as_tokens(sentences, map(counts.get, chain.from_iterable(words), repeat(1)))

    def _multiword_tokens(self, words: Words) -> dict[str, tuple[str, ...]]:
        """Find the unknown forms that are several words each, and give those words."""
        voter = next((own for own in self._predictors.values() if isinstance(own, Voter)), None)
        unknown = voter.memory.unknown if voter else list
        forms = unknown(list(set(chain.from_iterable(words))))
        cuts = zip(forms, map(self.tokenizer.words_of, forms), strict=True)
        normal = self._vocabulary.speller.normal
        return {form: own for form, own in cuts if len(own) > 1 and unknown([normal(form)])}

    def _chosen(self, layers: Iterable[str]) -> tuple[str, ...]:
        names = [layers] if isinstance(layers, str) else list(layers)
        lacking = [name for name in names if name not in self.layers]
        if lacking or not names:
            fault = f"has no layer {lacking[0][:60]!r}" if lacking else "was asked for no layer"
            raise InvalidInputError(f"The model {fault}. Choose from {', '.join(self.layers)}.")
        return tuple(dict.fromkeys(names))

    def _needed(self, layers: Collection[str]) -> dict[str, Predictor]:
        names = {*layers}
        if any(self._rulers[name].patterns.follows_lemmas for name in names & self._rulers.keys()):
            names |= {LEMMAS} & self._predictors.keys()
        names |= {leader for name in names if (leader := self._predictors[name].follows)}
        return {name: own for name, own in self._predictors.items() if name in names}

    def _predict(
        self,
        sentences: Sequence[Sentence | Sequence[str]],
        layers: Collection[str],
        *,
        neighbors: int = 0,
        vectors: bool = False,
        rulers: Mapping[str, Ruler] | None = None,
    ) -> dict[str, Prediction]:
        """Look each batch of words up once, and pass it through the layers in their order."""
        parts: dict[str, list[Prediction]] = {name: [] for name in layers}
        rulers = self._rulers if rulers is None else rulers
        words = [each.forms if isinstance(each, Sentence) else each for each in sentences]
        names = {*layers, *(self._predictors[name].follows for name in layers)}
        needed = {name: own for name, own in self._predictors.items() if name in names}
        offsets, rest = offsets_of(words), compress(sentences, words)
        for batch in map(self._vocabulary.look_up, batches(list(filter(None, words)))):
            found: dict[str | None, Prediction] = {}
            given = list(islice(rest, len(batch)))
            for name, predictor in needed.items():
                found[name] = predictor.predict(
                    batch,
                    found.get(predictor.follows),
                    neighbors=neighbors if name in parts else 0,
                    vectors=vectors,
                )
                if ruler := rulers.get(name):
                    found[name] = ruler.apply(
                        found[name],
                        _sentences(given),
                        self._lemmatize,
                        self._tally(name),
                        is_young=is_untried(predictor),
                    )
            for name, earlier in parts.items():
                earlier.append(found[name])
        return {
            name: Prediction.concatenate(own, offsets) if own else Prediction.blank(offsets)
            for name, own in parts.items()
        }

    def _tagging(self, layer: str | None) -> Tagging:
        """Give what tags sentences in a layer, for another layer that follows it."""
        if layer is None:
            return lambda words: [[NOTHING] * len(forms) for forms in words]
        return lambda words: self._predict(words, [layer], rulers={})[layer].chosen()

    def _with(self, layer: str, predictor: Predictor) -> Self:
        return replace(self, _predictors=self._predictors | {layer: predictor})

    def aligned(self, sentence: Sentence) -> Sentence:
        """Give a sentence in the words that its labels are learned on.

        One that has tags in other layers, but none in the main layer, is cut as the model cuts.
        """
        names = sentence.layers.keys() - {LEMMAS}
        if not (self._main and names) or self.settings.task in names:
            return sentence
        return realigned(sentence, self.tokenizer.recut(sentence), self.settings)

    def amend(self, sentences: Sequence[Sentence]) -> Self:
        """Give a tagger whose memory has these sentences' labels in place of any that they had.

        Nothing is refitted, so it takes milliseconds. An unlabelled sentence removes its examples
        and its text; if it was fitted, that takes about as long as loading the model. A layer of
        tags that the model lacks needs a new fit, and its labels are passed over.
        """
        given = with_named_tags(sentences, self.settings)
        # A sentence that lacks the main layer may have been learned as it came, or cut anew.
        recut = [
            self.tokenizer.recut(each) for each in given if self.settings.task not in each.layers
        ]
        for_others = [*(each.unlabelled() for each in given), *recut, *map(self.aligned, given)]
        predictors, new = dict(self._predictors), self
        if LEMMAS in {layer.name for layer in self.settings.learned_layers} - predictors.keys():
            leader, speller = _leader_of_lemmas(predictors), self._vocabulary.speller
            predictors[LEMMAS] = Lemmatizer.fit(
                (), (), leader, self._tagging(None), speller, self.lexicon
            )
        for name, predictor in predictors.items():
            is_uncut = name in (self.settings.task, LEMMAS, SYNTAX) or not self._main
            own = given if is_uncut else for_others
            if (amended := predictor.amend(own, new._tagging(predictor.follows))) is not predictor:
                new = new._with(name, amended)
        return new

    def renamed(self, names: Mapping[str, str], layer: str | None = None) -> Self:
        """Give a tagger with the same neighbours and votes, whose labels go by other names.

        `names` maps old labels of a `layer`, by default the main one, to new ones. They may be
        whole or partial, and two may get the same name.
        """
        layer = layer or self.settings.task
        predictors = {name: own.renamed(layer, names) for name, own in self._predictors.items()}
        rulers = {name: own.renamed(layer, names) for name, own in self._rulers.items()}
        return replace(self, _predictors=predictors, _rulers=rulers)

    def __reduce__(self) -> tuple[object, ...]:
        return _unpickle, (self._pickled, self.name, self.checksum)

    @cached_property
    def _pickled(self) -> bytes:
        return self.to_bytes()  # Kept, since a process pool sends the tagger with every task.

    def to_bytes(self) -> bytes:
        """Give the contents of the model file."""
        contents: dict[str, Any] = {"tokenizer": self.tokenizer.to_bytes()}
        methods = {kind: method for method, kind in _METHODS.items()}
        lexicons = list(dict.fromkeys(p.lexicon for p in self._predictors.values() if p.lexicon))
        for place, lexicon in enumerate(lexicons):
            contents |= modelfile.nest(f"lexicons/{place}", lexicon.save(lexicons[:place]))
        layers = []
        for name, predictor in self._predictors.items():
            number = lexicons.index(predictor.lexicon) if predictor.lexicon else None
            contents |= modelfile.nest(f"layers/{name}", predictor.save())
            if ruler := self._rulers.get(name):
                contents |= modelfile.nest(f"patterns/{name}", ruler.save(self._tally(name)))
            layers.append(_StoredLayer(name, methods[type(predictor)], number))  # type: ignore[index]
        summary = _Summary(self.settings, self.sources, tuple(layers))
        return modelfile.pack({"summary": summary, **contents})

    @classmethod
    def from_bytes(cls, data: modelfile.Data, name: str = "the model file") -> Self:
        """Restore a tagger. The data need not be trusted: all of it is checked, and none is run."""
        tagger = cls._opened(data, name)
        if isinstance(lemmatizer := tagger._predictors.get(LEMMAS), Lemmatizer):
            lemmatizer.decode()
        return tagger

    @classmethod
    def _opened(cls, data: modelfile.Data, name: str) -> Self:
        """Check what tagging needs. The rest is checked on first use."""
        parts = migrations.open_model(data, name)
        summary = parts.json("summary", _Summary)
        settings = summary.settings
        with parts.checking():
            tokenizer = Tokenizer.from_bytes(parts.bytes("tokenizer"))
            kinds = [settings.layer(layer.name).kind for layer in summary.layers]
        vocabulary = Vocabulary(settings.language, monotonic=tokenizer.speller.monotonic)
        lexicons: dict[int | None, Lexicon] = {}
        for number in sorted({each.lexicon for each in summary.layers if each.lexicon is not None}):
            lexicons[number] = Lexicon.load(parts.under(f"lexicons/{number}"), lexicons.values())
        tagger = cls(settings, summary.sources, tokenizer, vocabulary, {})
        for layer, kind in zip(summary.layers, kinds, strict=True):
            own = parts.under(f"layers/{layer.name}")
            follows = own.json("header", _Follower).follows
            is_sound = (
                layer.name not in tagger._predictors
                and (layer.method == "lemmas") == (kind == "lemma")
                and (layer.method == "arcs") == (kind == "arc")
                and (follows is None or follows in _leaders(tagger._predictors))
            )
            parts.require(is_sound, "its layers do not fit together")
            load = _METHODS[layer.method].load
            predictor = load(own, vocabulary, lexicons.get(layer.lexicon), tagger._tagging(follows))
            has_trees = isinstance(predictor, Voter) and predictor.memory.has_trees
            parts.require(has_trees == (kind == "arc"), "it mixes tags and trees")
            tagger = tagger._with(layer.name, predictor)
            stored = parts.under(f"patterns/{layer.name}")
            if isinstance(predictor, Unfitted) or (stored.arrays and isinstance(predictor, Voter)):
                parts.require(predictor.layer.name == layer.name, "its layers do not fit together")
                ruler = Ruler.load(stored, predictor.layer, predictor.memory)
                tagger = replace(tagger, _rulers=tagger._rulers | {layer.name: ruler})
        parts.require(tagger.layers, "it has no layer")
        vars(tagger)["checksum"] = modelfile.checksum_of(data)
        return tagger

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file. A reader finds the old file or the new one, never a part."""
        target = Path(path)
        draft = target.parent / f".geiton-{uuid.uuid4().hex}.part"
        try:
            draft.write_bytes(self.to_bytes())
            draft.replace(target)
        except OSError as error:
            draft.unlink(missing_ok=True)
            raise InvalidInputError(f"Cannot write {target}: {error.strerror}.") from error

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, mapped: bool = False) -> Self:
        """Open a model file. Processes that have it `mapped` share its memory.

        A mapped file may be replaced, as `save` does, but must not be written over, as `cp` does.
        """
        tagger = cls._opened(modelfile.read(Path(path), mapped=mapped), str(path))
        vars(tagger)["name"] = Path(path).name
        return tagger


class _Follower(Struct):
    follows: str | None = None


@dataclass(frozen=True)
class _LayerTeacher:
    tagger: Tagger
    layer: str

    def predict(self, sentences: Words) -> Prediction:
        return self.tagger._predict(sentences, [self.layer])[self.layer]

    def seen_keys(self) -> Keys:
        return self.tagger.seen_keys()


class _Fitting:
    """One call of `Tagger.fit`. It chooses the layers and the tokenizer, and fits each layer."""

    def __init__(
        self,
        sentences: list[Sentence],
        dev: list[Sentence],
        base: list[Base],
        held_out: Keys,
        settings: Settings,
        lexicon: Lexicon | None,
        patterns: Patterns | Mapping[str, Patterns] | None,
        teacher: Teacher | None,
        start: Tagger | None,
        keep: Tagger | None,
        quick: bool,
    ) -> None:
        self._sentences, self._dev, self._bases = sentences, dev, base
        self._lexicon, self._teacher, self._start, self._keep = lexicon, teacher, start, keep
        learned = keep.predictors.items() if keep else ()
        self._kept: dict[str, Predictor] = {n: p for n, p in learned if not isinstance(p, Unfitted)}
        self._quick = quick
        if isinstance(patterns, Patterns):
            patterns = {layer_of_patterns(patterns, settings, self._tags(settings.task)): patterns}
        self._patterns = {name: own for name, own in (patterns or {}).items() if own}
        if settings.task == MORPHOLOGY and MORPHOLOGY not in self._available():
            settings = structs.replace(settings, task=self._evident_task())
        self._settings = settings
        self._rulers = {
            name: Ruler(checked_layer(settings, name), own) for name, own in self._patterns.items()
        }
        self._check_bases()
        if not (self._available() or self._patterns) and any(s.suggestions for s in sentences):
            raise InvalidInputError(
                "There is no labelled word to learn from, and a suggestion is never a neighbour. "
                "Label some words too, or take the suggestions for labels."
            )
        self._choose_layers(
            "There is no labelled word to learn from. Label some words, or check that `task` and "
            "`column` name the column that holds the labels."
        )
        if held_out:
            self._leave_out(held_out)
            self._choose_layers(
                "Every labelled sentence is also a dev or test sentence, and those are never "
                "learned. Add other labels, or hold fewer sentences out."
            )

    def _available(self) -> set[str]:
        own = {name for sentence in self._sentences for name in sentence.layers}
        return own.union(self._kept, *(each.layers for each in self._bases))

    def _tags(self, layer: str) -> set[str]:
        tags = {
            tag for sentence in self._sentences for tag in sentence.layers.get(layer, ()) if tag
        }
        for other in (self._keep, *(each.content for each in self._bases)):
            voter = other.predictors.get(layer) if isinstance(other, Tagger) else None
            tags.update(voter.tagset.tags if isinstance(voter, Voter) else ())
        return tags

    def _leave_out(self, keys: Keys) -> None:
        def rest(sentences: Sequence[Sentence]) -> list[Sentence]:
            return [sentence for sentence in sentences if not is_among(sentence, keys)]

        self._sentences = rest(self._sentences)
        for number, base in enumerate(self._bases):
            if isinstance(base.content, Tagger):
                self._bases[number] = replace(base, content=base.content._without(keys))
            elif isinstance(base.content, Sequence):
                self._bases[number] = replace(base, content=rest(base.content))
        kept = self._keep._without(keys).predictors if self._keep else {}
        self._kept = {name: predictor for name, predictor in kept.items() if predictor.examples}

    def _evident_task(self) -> str:
        """Name the main layer of the first labels, for a fit that has no morphology."""
        for content in (self._sentences, *(each.content for each in self._bases)):
            if isinstance(content, Tagger):
                return content.settings.task
            for sentence in content if isinstance(content, Sequence) else ():
                if sentence.labelled:
                    return sentence.main
        return next(iter(self._patterns), MORPHOLOGY)

    def _check_bases(self) -> None:
        settings = self._settings
        names = {layer.name for layer in settings.learned_layers}
        for base in self._bases:
            if names.isdisjoint(base.layers - {LEMMAS} or base.layers):
                held = ", ".join(sorted(base.layers)) or "no labels"
                raise InvalidInputError(
                    f"The base {base.name} has {held}, and so no labelled word for the task "
                    f"{settings.task}. Choose another base, or check the task and the column."
                )

    def _choose_layers(self, if_none: str) -> None:
        settings, available = self._settings, self._available()
        self._layers = [layer for layer in settings.learned_layers if layer.name in available]
        lacks_main = settings.task != MORPHOLOGY and settings.task not in available
        if (not self._layers or lacks_main) and not self._patterns:
            raise InvalidInputError(if_none)

    def run(self, sources: Sequence[Source], progress: Progress) -> Tagger:
        settings, self._sources = self._settings, list(sources)
        tokenizer = self._tokenizer()
        vocabulary = Vocabulary(settings.language, monotonic=tokenizer.speller.monotonic)
        tagger = Tagger(settings, (), tokenizer, vocabulary, {})
        tagged = [layer for layer in self._layers if layer.name != LEMMAS]
        tagged.sort(key=self._may_follow)  # Its leader may come later in the settings' order.
        sizes = list(map(self._cost, tagged))
        shares = pairwise(
            0.98 * done / sum(sizes) for done in accumulate(sizes, initial=0) if sizes
        )
        for layer, share in zip(tagged, shares, strict=True):
            own = about(portion(progress, *share), layer.name)
            voter = self._kept_layer(layer.name, tagger) or self._fit(layer, tagger, own)
            tagger = tagger._with(layer.name, voter)
        if any(layer.name == LEMMAS for layer in self._layers):
            tagger = tagger._with(LEMMAS, self._kept_layer(LEMMAS, tagger) or self._lemmas(tagger))
        for name, ruler in self._rulers.items():
            if name not in tagger._predictors:
                tagger = tagger._with(name, Unfitted(ruler.layer, vocabulary))
        if tagger.fitted:  # The engine may have pinned something, such as a revision.
            settings = structs.replace(settings, pretrained=tagger.fitted.settings.pretrained)
        self._sources += (
            [Source(self._lexicon.name, "lexicon", len(self._lexicon))] if self._lexicon else []
        )
        for other in (self._start, self._teacher, self._keep):
            self._sources += other.sources if isinstance(other, Tagger) else ()
        sources = bases.distinct(self._sources)
        return replace(tagger, settings=settings, sources=sources, _rulers=self._rulers)

    def _may_follow(self, layer: Layer) -> bool:
        return layer.name == XPOS and layer.name != self._settings.task

    def _cost(self, layer: Layer) -> float:
        name = layer.name
        corpora = (each.content for each in self._bases if isinstance(each.content, Sequence))
        words = sum(each.count(name) for each in chain(self._sentences, *corpora))
        follows = self._may_follow(layer)  # As a rule, it needs no training.
        return training.cost(0 if follows or name in self._kept else words, arcs=name == SYNTAX)

    def _tokenizer(self) -> Tokenizer:
        """Cut text as the main layer's sentences do or, where they show nothing, a base."""
        main, language = self._settings.task, self._settings.language
        if self._keep and main in self._kept:
            return self._keep.tokenizer

        def teaching(sentences: Sequence[Sentence]) -> list[Sentence]:
            has_main = any(layer.name == main for layer in self._layers)
            return [s for s in sentences if not has_main or main in s.layers or not s.layers]

        base = next((each for each in self._bases if main in each.layers), None)
        first, common = (base.content, bases.common_forms(base, main)) if base else (None, set())
        earlier = first.tokenizer if isinstance(first, Tagger) else None
        if isinstance(first, Sequence):
            earlier = Tokenizer.learn(teaching(first), language)
        return Tokenizer.learn(teaching(self._sentences), language, earlier, common)

    def _kept_layer(self, name: str, tagger: Tagger) -> Predictor | None:
        kept = self._kept.get(name)
        return kept if kept and kept.follows in (None, *tagger._predictors) else None

    def _fit(self, layer: Layer, tagger: Tagger, progress: Progress) -> Voter:
        name = layer.name

        def aligned(sentences: Sequence[Sentence]) -> list[Sentence]:
            if not layer.is_tagged:  # A tree holds only for its own words.
                return list(sentences)
            return [tagger.aligned(each) if name in each.layers else each for each in sentences]

        corpora = (
            replace(each, content=aligned(each.content))
            if isinstance(each.content, Sequence)
            else each
            for each in self._bases
        )
        prepared = list(filter(None, (bases.prepare(each, name) for each in corpora)))
        self._sources += (source for each in prepared for source in each.sources)
        sentences = aligned(self._sentences)
        leader = tagger._predictors.get(MORPHOLOGY) or tagger._predictors.get(UPOS)
        if name == XPOS and isinstance(leader, Voter):
            own = records_of(each.view(name) for each in sentences if name in each.layers)
            borrowed = [record for each in prepared for record in each.records]
            records = [*own, *bases.without_conflicts(borrowed, own, tagger._vocabulary)]
            voter = ConditionalVoter.fit(layer, records, leader, tagger._tagging(leader.layer.name))
            if voter.leave_one_out_accuracy() >= conditional.MIN_ACCURACY:
                return voter
        teacher = self._teacher if name == self._settings.task else None
        if isinstance(self._teacher, TeacherOfLayers):
            teacher = self._teacher.teacher_of(name) or teacher
        suggested = training.standing_suggestions(layer, self._sentences)
        names = sum(len(entities.spans(each.labels(name))) for each in suggested)
        if name in self._rulers and not (suggested or prepared):
            ruled = replace(tagger, _rulers={name: self._rulers[name]})
            ruled = ruled._with(name, Unfitted(layer, tagger._vocabulary).amend(sentences))
            suggested = distant_labels(
                layer, sentences, lambda pool: ruled._predict(pool, [name])[name].chosen()
            )
        is_untouched = not (teacher or suggested or any(name in each.layers for each in sentences))
        if is_untouched and name != self._settings.task and len(prepared) == 1:
            language = self._settings.language
            if taken := training.adopted(prepared[0], tagger._vocabulary, language):
                return training.voter_of(taken)
        start = self._start.predictors.get(name) if self._start else None
        fitted = training.fit(
            sentences,
            name,
            self._settings,
            tagger._vocabulary,
            tagger.tokenizer.words_of,
            dev=aligned(self._dev),
            progress=progress,
            quick=self._quick,
            teacher=teacher,
            suggested=aligned(suggested),
            base=prepared,
            lexicon=self._lexicon,
            start=start.fitted if isinstance(start, EngineVoter) else None,
        )
        if names and fitted.calibration.spans and self._settings.engine != "classic":
            rules = structs.replace(fitted.calibration.spans, suggested=names)
            fitted = fitted._replace(calibration=structs.replace(fitted.calibration, spans=rules))
        return training.voter_of(fitted)

    def _lemmas(self, tagger: Tagger) -> Lemmatizer:
        follows = _leader_of_lemmas(tagger._predictors)
        lexicon = tagger._predictors[follows].lexicon if follows else self._lexicon
        inherited: list[Lemmatizer | Sequence[Sentence]] = []
        for content in (each.content for each in self._bases):
            own = (
                content.predictors.get(LEMMAS) if isinstance(content, bases.TaggerLike) else content
            )
            inherited += [own] if isinstance(own, Lemmatizer | Sequence) else []
        speller = tagger._vocabulary.speller
        return Lemmatizer.fit(
            self._sentences, inherited, follows, tagger._tagging(follows), speller, lexicon
        )


def _is_word(voters: Sequence[Voter], vocabulary: Vocabulary, form: str) -> bool:
    """Tell whether a layer's examples or word list have a form, in any usual letter case."""
    lower = vocabulary.speller.lower(form)
    forms = [vocabulary.speller.normal(form), lower, lower.capitalize()]
    return any(
        len(voter.memory.unknown(forms)) < len(forms)
        or (voter.lexicon and voter.lexicon.has(forms).any())
        for voter in voters
    )


def _leaders(predictors: Mapping[str, Predictor]) -> list[str]:
    """Name the layers that another may follow."""
    return [name for name, own in predictors.items() if type(own) is EngineVoter]


def _leader_of_lemmas(predictors: Mapping[str, Predictor]) -> str | None:
    """Name the layer that says most about a word's lemma."""
    leaders = _leaders(predictors)
    return next((name for name in (MORPHOLOGY, UPOS, XPOS, *leaders) if name in leaders), None)


def _rows(texts: Any) -> Iterable[Any]:
    """Give a data frame's rows, since looping over a table gives its columns or their names."""
    if not (isinstance(texts, Mapping) or hasattr(texts, "columns")):
        return cast(Iterable[Any], texts)
    if hasattr(texts, "itertuples") and "text" in texts.columns:
        names = list(map(str, texts.columns))
        rows = texts.astype(object).where(texts.notna(), None).itertuples(index=False, name=None)
        records = (dict(zip(names, row, strict=True)) for row in rows)
        return (record | {"text": ""} if record["text"] is None else record for record in records)
    raise InvalidInputError(
        f"`pipe` takes texts, or a pandas data frame with a column `text`, not this "
        f'{type(texts).__name__}. Give its column of texts, as in `tagger.pipe(table["body"])`, or '
        "a list of its rows."
    )


def _as_document(given: str | Mapping[str, Any] | Document, number: int) -> Document:
    if isinstance(given, Document):
        return given
    fields = dict(given) if isinstance(given, Mapping) else {"text": given}
    text, name = fields.pop("text", None), fields.pop("id", None)
    if not isinstance(text, str):
        raise InvalidInputError(
            f"Text {number} is {str(text)[:40]}, a {type(text).__name__}. Give a string, or a "
            'mapping with one under "text". A missing text may be "".'
        )
    return Document(name, (), fields, text=text, is_declared=name is not None or bool(fields))


def _checked(sentences: Sentences) -> Iterator[Sentence | Sequence[str]]:
    for sentence in [sentences] if isinstance(sentences, str) else sentences:
        if isinstance(sentence, str):
            raise InvalidInputError(
                f"Give each sentence as a list of words, like [['Η', 'γάτα']], not as the string "
                f"{sentence[:40]!r}. `tagger.annotate(text)` tags raw text."
            )
        given = sentence if isinstance(sentence, Sentence | list | tuple) else list(sentence)
        check_size(given.forms if isinstance(given, Sentence) else given)
        yield given


def _word_lists(sentences: Sentences) -> Words:
    return [each.forms if isinstance(each, Sentence) else each for each in _checked(sentences)]


def _sentences(sentences: Sentences) -> list[Sentence]:
    return [
        each if isinstance(each, Sentence) else Sentence.of(each) for each in _checked(sentences)
    ]


def _with_words_for_tokens(sentence: Sentence, cuts: Mapping[str, Sequence[str]]) -> Sentence:
    if cuts.keys().isdisjoint(sentence.forms):
        return sentence
    forms, spans = list(sentence.forms), list(sentence.spans)
    for index in reversed(list(compress(count(), map(cuts.__contains__, forms)))):
        parts = cuts[forms[index]]
        forms[index : index + 1], spans[index : index + 1] = parts, [spans[index]] * len(parts)
    return Sentence(tuple(forms), (), sentence.text, tuple(spans), sentence.start)


@lru_cache(maxsize=1)
def _unpickle(data: bytes, name: str | None, checksum: str | None) -> Tagger:
    tagger = Tagger._opened(data, "the model file")
    vars(tagger).update(name=name, checksum=checksum)
    return tagger


_SAMPLE = 64
"""Of a larger collection, only about so many items are measured."""


def _measure(value: object, met: set[int]) -> float:
    """Add up the arrays, collections and Geiton's own objects that can be reached from a value."""
    if id(value) in met:
        return 0
    met.add(id(value))
    size = sys.getsizeof(value)
    if isinstance(value, np.ndarray):
        return size + _measure(value.base, met)
    if isinstance(value, dict):
        # Copies, since another thread may be filling a cache.
        return size + _measure_all(list(value), met) + _measure_all(list(value.values()), met)
    if isinstance(value, list | tuple | set | frozenset):
        return size + _measure_all(value, met)
    if isinstance(value, memoryview):
        return size + _measure(value.obj, met)
    if isinstance(value, Struct):
        return size + _measure_all(structs.astuple(value), met)
    if type(value).__module__.startswith("geiton.") and hasattr(value, "__dict__"):
        return size + _measure(vars(value), met)
    return size


def _measure_all(items: Collection[object], met: set[int]) -> float:
    sample = list(islice(items, 0, None, len(items) // _SAMPLE + 1))
    return sum(_measure(item, met) for item in sample) * len(items) / max(len(sample), 1)
