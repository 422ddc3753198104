import time
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Annotated

from flask import Response
from msgspec import Meta, Struct
from werkzeug.exceptions import TooManyRequests

from geiton.errors import InvalidInputError
from geiton.server.annotation.labelling import tokenizer_of
from geiton.server.storage.models import Model
from geiton.server.storage.tools import Stamp
from geiton_service.http.access import may, needs
from geiton_service.http.context import store
from geiton_service.http.parsing import Blueprint
from geiton_service.http.replies import returns
from geiton_service.http.tagging import MAX_NEIGHBORS_PER_REPLY, tag_sentences
from geiton_service.integrations.inception import documents, lemmas, suggestions
from geiton_service.integrations.inception.documents import (
    DKPRO,
    CasAnnotation,
    CasDocument,
    CasReader,
)
from geiton_service.integrations.intake import (
    Intake,
    Item,
    Received,
    digest,
    message,
    message_body,
)
from geiton_service.integrations.spans import AlignedWords, Placed
from geiton_service.integrations.vocabulary import Layer, TagParts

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
        return Recommendation(document.with_suggestions(list(lemmas.suggest(words, tagged))))
    on_characters = call.metadata.anchoring_mode == "characters"
    found = suggestions.suggest(
        words, tagged, layer, on_characters=on_characters, allowed=call.allowed()
    )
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
        return lemmas.place(words, annotations, where)
    # Nobody says when a sentence is finished, so one that has an entity is taken to have them all.
    marks = [mark for found in annotations for mark in suggestions.marks(words, found, layer)]
    return words.place(marks, layer.vocabulary, where, complete=bool(marks))
