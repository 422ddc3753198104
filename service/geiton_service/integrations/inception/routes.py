"""INCEpTION's recommender protocol."""

import time
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, groupby, pairwise
from math import prod
from typing import Annotated

from flask import Response
from msgspec import Meta, Struct
from werkzeug.exceptions import TooManyRequests

from geiton.document import Span
from geiton.errors import InvalidInputError
from geiton.labels import NOTHING, Label
from geiton.results import Neighbor, TaggedWord
from geiton_server.answers import tokenizer_of
from geiton_server.corpus.edits import check_lemma
from geiton_server.storage.models import Model
from geiton_server.storage.tools import Stamp
from geiton_service.http.access import may, needs
from geiton_service.http.context import store
from geiton_service.http.parsing import Blueprint
from geiton_service.http.replies import returns
from geiton_service.http.tagging import MAX_NEIGHBORS_PER_REPLY, tag_sentences
from geiton_service.integrations.inception import documents
from geiton_service.integrations.inception.documents import (
    DKPRO,
    CasAnnotation,
    CasDocument,
    CasReader,
    Suggestion,
)
from geiton_service.integrations.intake import Intake, Item, Received, digest, message, message_body
from geiton_service.integrations.spans import AlignedWords, Mark, Placed
from geiton_service.integrations.tagsets import Layer, TagParts

# Tagged words as INCEpTION's suggestions, and its annotations as marks.
#
# INCEpTION anchors a label on a whole token, so a multiword token's labels are joined: `ADP+DET`.


JOINER = "+"
CONTEXT_WORDS = 3
Choice = tuple[str, float]
"""A value of the layer, `_` for none, and the chance that it is right."""


def suggest(
    words: AlignedWords,
    tagged: Sequence[Sequence[TaggedWord]],
    layer: Layer,
    *,
    on_characters: bool,
    allowed: Collection[str] | None,
) -> Iterator[Suggestion]:
    """Give each span's best value and its runner-up, by whose gap INCEpTION chooses what to ask."""
    flat = list(chain.from_iterable(tagged))
    anchors = words.spans if on_characters else _token_spans(words)
    is_entities = layer.vocabulary.is_entities
    if is_entities:
        regions = words.regions([word.tag for word in flat], layer.vocabulary)
        groups = [list(region.words) for region in regions]
    else:
        groups = [list(group) for _, group in groupby(range(len(flat)), anchors.__getitem__)]
    for group in groups:
        members = [flat[word] for word in group]
        ranked = [_ranked(word, layer) for word in members]
        choices = _entity_choices(members, ranked) if is_entities else _joined_choices(ranked)
        if not _is_something(choices[0][0]):
            continue
        doubtful = min(members, key=lambda word: word.confidence)
        for value, score in choices:
            if _is_something(value) and (allowed is None or value in allowed):
                reason = _explanation(doubtful.neighbors)
                yield Suggestion(anchors[group[0]][0], anchors[group[-1]][1], value, score, reason)


def marks_of(words: AlignedWords, annotation: CasAnnotation, layer: Layer) -> list[Mark]:
    start, end, value = annotation
    if layer.vocabulary.is_entities:
        return [Mark(start, end, Label(value.strip(), ()))]
    found, parts = words.touching(start, end), value.split(JOINER)
    is_joined = 1 < len(found) == len(parts) and not words.text[start:end].count(" ")
    if not (is_joined and (words.spans[found[0]][0], words.spans[found[-1]][1]) == (start, end)):
        return [Mark(start, end, layer.label(value))] if _is_something(value.strip()) else []
    return [
        Mark(*words.spans[word], layer.label(part), place)
        for place, (word, part) in enumerate(zip(found, parts, strict=True))
        if _is_something(part.strip())
    ]


def _token_spans(words: AlignedWords) -> list[Span]:
    return [(s.start + start, s.start + end) for s in words.sentences for start, end in s.spans]


def _is_something(value: str) -> bool:
    return bool(set(value.split(JOINER)) - {NOTHING, ""}) or value == JOINER


def _ranked(word: TaggedWord, layer: Layer) -> list[Choice]:
    """Add up the tags that show the same value. The chosen tag's value stays first."""
    chances: dict[str, float] = defaultdict(float)
    chances[layer.value(word.tag) or NOTHING] = word.confidence
    for other in word.alternatives:
        chances[layer.value(other.tag) or NOTHING] += other.confidence
    best, *others = ((value, min(chance, 1.0)) for value, chance in chances.items())
    return [best, *sorted(others, key=lambda choice: -choice[1])]


def _joined_choices(ranked: Sequence[Sequence[Choice]]) -> list[Choice]:
    best = [choices[0] for choices in ranked]
    rivals = [
        [*best[:place], choices[1], *best[place + 1 :]]
        for place, choices in enumerate(ranked)
        if len(choices) > 1
    ]
    first, *others = (
        (JOINER.join(value for value, _ in parts), prod(chance for _, chance in parts))
        for parts in (best, *rivals)
    )
    return [first, *sorted(others, key=lambda choice: -choice[1])[:1]]


def _entity_choices(members: Sequence[TaggedWord], ranked: Sequence[list[Choice]]) -> list[Choice]:
    kind, score = ranked[0][0][0], min(word.confidence for word in members)
    chances: dict[str, float] = defaultdict(float)
    for value, chance in chain.from_iterable(ranked):
        if value not in (kind, NOTHING):
            chances[value] += chance / len(members)
    return [(kind, score), *sorted(chances.items(), key=lambda choice: -choice[1])[:1]]


def _explanation(neighbors: Sequence[Neighbor]) -> str | None:
    return "Nearest examples: " + "; ".join(map(_example, neighbors)) if neighbors else None


def _example(neighbor: Neighbor) -> str:
    words, index = neighbor.words, neighbor.index
    before = words[max(index - CONTEXT_WORDS, 0) : index]
    after = words[index + 1 : index + 1 + CONTEXT_WORDS]
    shown = " ".join([*before, f"[{neighbor.form}]", *after])
    return "".join(filter(str.isprintable, f"{shown} ({neighbor.tag})"))  # XML forbids the rest.


# INCEpTION's Lemma layer. A multiword token's lemmas are joined, as its tags are: `σε+ο`.


def suggest_lemmas(
    words: AlignedWords, tagged: Sequence[Sequence[TaggedWord]]
) -> Iterator[Suggestion]:
    for sentence, found in zip(words.sentences, tagged, strict=True):
        for start, end, members in sentence.tokens():
            parts = [found[word] for word in members]
            if all(part.lemma for part in parts):
                value = JOINER.join(part.lemma or "" for part in parts)
                score = prod(part.lemma_confidence or 0 for part in parts)
                voters = min(parts, key=lambda part: part.lemma_confidence or 0).lemma_neighbors
                examples = "; ".join(f"{voter.form} → {voter.lemma}" for voter in voters)
                reason = "".join(filter(str.isprintable, f"Nearest examples: {examples}"))
                place = sentence.start + start, sentence.start + end
                yield Suggestion(*place, value, score, reason if voters else None)


def place(words: AlignedWords, annotations: Iterable[CasAnnotation], where: str) -> Placed:
    """Turn annotations into the lemmas of their tokens' words."""
    tokens = {
        (sentence.start + start, sentence.start + end): range(first + own.start, first + own.stop)
        for sentence, first in zip(words.sentences, words.bounds, strict=False)
        for start, end, own in sentence.tokens()
    }
    lemmas: list[str | None] = [None] * len(words.spans)
    unplaced = []
    for start, end, value in (found for found in annotations if found.value.strip()):
        members = tokens.get((start, end), range(0))
        parts = value.split(JOINER) if len(members) > 1 else [value]
        try:
            if not members:
                raise InvalidInputError("A lemma must cover exactly one token.")
            if len(parts) != len(members):
                raise InvalidInputError(
                    f"The token has {len(members)} words. Join their lemmas with {JOINER}."
                )
            lemmas[members.start : members.stop] = [check_lemma(part) for part in parts]
        except InvalidInputError as error:
            unplaced.append(words.unplaced(where, start, end, str(error)))
    bounded = zip(words.sentences, pairwise(words.bounds), strict=True)
    return Placed([s.unlabelled().with_lemmas(lemmas[a:b]) for s, (a, b) in bounded], unplaced)


blueprint = Blueprint(
    "inception",
    __name__,
    url_prefix="/integrations/inception/<name>",
    description="INCEpTION's external recommender. Needs the `inception` extra.",
)
TOOL, SOURCE = "INCEpTION", "inception"
POS = f"{DKPRO}.lexmorph.type.pos.POS"
FEATURES = f"{DKPRO}.lexmorph.type.morph.MorphologicalFeatures"
ENTITY = f"{DKPRO}.ner.type.NamedEntity"
LEMMA = f"{DKPRO}.segmentation.type.Lemma"
ALTERNATIVES, NEIGHBORS = 7, 3
TRAINING_SECONDS = 20.0
"""INCEpTION waits 30 seconds for a reply."""
_EXAMPLE = {
    "typeSystem": "<typeSystemDescription/>",
    "metadata": {"layer": POS, "feature": "PosValue"},
}


class _Metadata(Struct, rename="camel"):
    layer: str
    feature: str
    project_id: int | str | None = None
    anchoring_mode: str | None = None


class _Source(Struct, rename="camel"):
    xmi: str
    document_id: int | str | None = None
    user_id: Annotated[str, Meta(max_length=255)] | None = None


class _Tag(Struct):
    tag: str


class _Target(Struct, frozen=True):
    type: str
    feature: str


class _Tagset(Struct):
    tags: list[_Tag] = []
    targets: list[_Target] = []


class _Call(Struct, rename="camel"):
    type_system: str
    metadata: _Metadata


class _PredictCall(_Call):
    document: _Source
    tagsets: list[_Tagset] | None = None

    def allowed(self) -> set[str] | None:
        target = _Target(self.metadata.layer, self.metadata.feature)
        lists = (tagset.tags for tagset in self.tagsets or () if target in tagset.targets)
        return {entry.tag for tags in lists for entry in tags} or None


class _TrainCall(_Call):
    documents: list[_Source]


class Recommendation(Struct):
    document: str
    """The document's XMI, with the suggestions added."""


@blueprint.post("/predict")
@needs("tag")
@message_body(**_EXAMPLE, document={"xmi": "<xmi:XMI/>"})
@returns(Recommendation)
def predict(name: str) -> Recommendation:
    """Suggest labels for one of INCEpTION's documents

    Each span gets its best value and the runner-up. With the scope `annotate`, the nearest
    training examples are the explanation.
    """
    documents.library()
    call, model = message(_PredictCall, TOOL), store().models.get(name)
    layer = _layer(call.metadata, model)
    if (served := store().taggers.live(model)) is None:
        return Recommendation(call.document.xmi)
    # INCEpTION takes the reply to cover the whole document, whatever range it asked about.
    document = _reader(call, model).read(call.document.xmi, "The document")
    words = document.words
    neighbors = min(NEIGHBORS, MAX_NEIGHBORS_PER_REPLY // max(len(words.spans), 1))
    alternatives = ALTERNATIVES if layer else 0
    tagged = tag_sentences(served, words.sentences, alternatives, neighbors * may("annotate", name))
    if layer is None:
        return Recommendation(document.with_suggestions(list(suggest_lemmas(words, tagged))))
    on_characters = call.metadata.anchoring_mode == "characters"
    found = suggest(words, tagged, layer, on_characters=on_characters, allowed=call.allowed())
    return Recommendation(document.with_suggestions(list(found)))


@blueprint.post("/train")
@needs("annotate")
@message_body(**_EXAMPLE, documents=[])
@blueprint.doc(responses={"204": {"description": "Every annotation was taken."}})
@returns(Received)
def train(name: str) -> Received | Response:
    """Take an annotator's documents into the corpus

    They replace what came before from that project, document, annotator and feature. The reply is
    204, or a report if some spans gave no label. After 20 seconds it is 429, which INCEpTION takes
    as "busy", and its next call carries on from there.
    """
    deadline = time.monotonic() + TRAINING_SECONDS
    documents.library()
    call, model = message(_TrainCall, TOOL), store().models.get(name)
    layer, reader, intake = (
        _layer(call.metadata, model),
        _reader(call, model),
        Intake(model, SOURCE),
    )
    for source in call.documents:
        for item in _news(source, call.metadata, reader, layer, intake):
            if intake.received.recorded and time.monotonic() > deadline:
                raise TooManyRequests("Some documents are still to be read. Send them again.")
            intake.take(item)
    return intake.received if intake.received.unplaced else Response(status=204)


def _reader(call: _Call, model: Model) -> CasReader:
    layer, feature = call.metadata.layer, call.metadata.feature
    return CasReader(call.type_system, layer, feature, tokenizer_of(store(), model))


def _layer(metadata: _Metadata, model: Model) -> Layer | None:
    """Give the part of a tag that the recommender is for, or None if it is for lemmas."""
    if metadata.layer == LEMMA or metadata.feature.casefold() == "lemma":
        return None
    vocabulary = TagParts.of(model)
    fits = {
        POS: not vocabulary.is_entities,
        FEATURES: vocabulary.is_morphology,
        ENTITY: vocabulary.is_entities,
    }
    if not fits.get(metadata.layer, True):
        raise InvalidInputError(
            f"The model {model.name!r} has the task {model.settings.task!r}, so it cannot label "
            f"the layer {metadata.layer.rpartition('.')[2]}. Give the recommender another model."
        )
    named = {name.casefold(): name for name in vocabulary.features}
    usual = "features" if metadata.layer == FEATURES else "pos"
    return Layer(named.get(metadata.feature.casefold(), usual), vocabulary)


def _news(
    source: _Source, metadata: _Metadata, reader: CasReader, layer: Layer | None, intake: Intake
) -> Iterator[Item]:
    """Give the document's changed sentences, and once they are in, stamp the document.

    Every call brings every document again, so one edit must cost one sentence, not all of them.
    """
    if source.document_id is None:
        raise InvalidInputError("Each document needs its `documentId`.")
    names = metadata.project_id, source.document_id, source.user_id
    reference = f"{SOURCE} {digest(*names, metadata.layer, metadata.feature)}"
    whole, where = Stamp(digest=digest(source.xmi)), f"document {source.document_id!s:.60}"
    if intake.stamps.get(reference) == whole:
        return
    document = reader.read(source.xmi, where.capitalize())
    intake.note(reference, Stamp())
    stamps, before = intake.stamps.under(reference), intake.received.unplaced_count
    annotated = _by_sentence(document)
    sentences = {f"{reference} {s.start}": s for s in document.words.sentences}
    for name, sentence in sentences.items():
        annotations = annotated.get(sentence.start, [])
        stamp = Stamp(digest=digest(sentence.text, annotations))
        if stamps.get(name) != stamp and (annotations or name in stamps):
            words = AlignedWords(document.words.text, [sentence])
            yield Item(
                name, stamp, source.user_id, partial(_read, words, annotations, layer, where)
            )
    for name in stamps.keys() - sentences.keys():
        yield Item(name, Stamp(digest="gone"), source.user_id, Placed)
    # A document with unplaced spans is read at every call, in case the tag set has grown.
    if intake.received.unplaced_count == before:
        intake.note(reference, whole)


def _by_sentence(document: CasDocument) -> dict[int, list[CasAnnotation]]:
    """Group annotations under the start of each sentence in which they begin or end."""
    starts = [sentence.start for sentence in document.words.sentences]
    grouped = defaultdict(list)
    for annotation in sorted(document.annotations) if starts else ():
        ends = (annotation.start, annotation.end - 1)
        for position in {max(bisect_right(starts, offset) - 1, 0) for offset in ends}:
            grouped[starts[position]].append(annotation)
    return grouped


def _read(
    words: AlignedWords, annotations: list[CasAnnotation], layer: Layer | None, where: str
) -> Placed:
    if layer is None:
        return place(words, annotations, where)
    # Nobody says when a sentence is finished, so one that has an entity is taken to have them all.
    marks = [mark for found in annotations for mark in marks_of(words, found, layer)]
    return words.place(marks, layer.vocabulary, where, complete=bool(marks))
