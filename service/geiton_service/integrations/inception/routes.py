"""INCEpTION's recommender protocol: suggestions go out, and annotations come in.

INCEpTION anchors a label on a whole token, so the labels of a multiword token's words are joined:
`ADP+DET`, or `σε+ο`. In its messages, a `layer` is one of INCEpTION's types of annotation.
"""

import time
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, groupby
from math import prod
from typing import Annotated

from flask import Response
from msgspec import Meta, Struct
from werkzeug.exceptions import TooManyRequests

from geiton.document import ENTITIES, LEMMAS, MORPHOLOGY, UPOS, XPOS
from geiton.errors import InvalidInputError
from geiton.labels import NOTHING, Label
from geiton.layers import kind_of
from geiton.results import Neighbor, Word
from geiton.settings import BUILT_IN_LAYERS
from geiton_server.answers import tokenizer_of
from geiton_server.storage.models import Model
from geiton_server.storage.tools import Stamp
from geiton_service.http.access import may, needs
from geiton_service.http.context import store
from geiton_service.http.parsing import Blueprint
from geiton_service.http.replies import returns
from geiton_service.http.tagging import MAX_NEIGHBORS_PER_REPLY
from geiton_service.integrations.inception import documents
from geiton_service.integrations.inception.documents import (
    DKPRO,
    CasAnnotation,
    CasDocument,
    CasReader,
    Suggestion,
)
from geiton_service.integrations.intake import (
    Intake,
    Item,
    Received,
    digest,
    live_in,
    message,
    message_body,
    tag_words,
)
from geiton_service.integrations.spans import AlignedWords, Mark, Placed
from geiton_service.integrations.tagsets import Attribute, TagParts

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
JOINER = "+"
ALTERNATIVES, NEIGHBORS, CONTEXT_WORDS = 7, 3, 3
TRAINING_SECONDS = 20.0
"""INCEpTION waits 30 seconds for a reply."""
_EXAMPLE = {
    "typeSystem": "<typeSystemDescription/>",
    "metadata": {"layer": POS, "feature": "PosValue"},
}
Choice = tuple[str, float]
"""An attribute's value, or `_` for none, and the chance that it is right."""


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
    documents.import_cassis()
    call, model = message(_PredictCall, TOOL), store().models.get(name)
    attribute = _attribute(call.metadata, model)
    if (served := live_in(model, attribute.tagset.layer if attribute else LEMMAS)) is None:
        return Recommendation(call.document.xmi)
    # INCEpTION takes the reply to cover the whole document, whatever range it asked about.
    document = _reader(call, model).read(call.document.xmi, "The document")
    words, neighbors = document.words, 0
    if may("annotate", name):
        neighbors = min(NEIGHBORS, MAX_NEIGHBORS_PER_REPLY // max(len(words.spans), 1))
    if attribute is None:
        found = _suggest_lemmas(words, tag_words(served, words, neighbors=neighbors))
    else:
        tagged = tag_words(served, words, ALTERNATIVES, neighbors)
        on_characters = call.metadata.anchoring_mode == "characters"
        found = _suggest_tags(words, tagged, attribute, call.allowed(), on_characters=on_characters)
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
    documents.import_cassis()
    call, model = message(_TrainCall, TOOL), store().models.get(name)
    attribute = _attribute(call.metadata, model)
    reader, intake = _reader(call, model), Intake(model, SOURCE)
    for source in call.documents:
        for item in _changed_sentences(source, call.metadata, reader, attribute, intake):
            if intake.received.recorded and time.monotonic() > deadline:
                raise TooManyRequests("Some documents are still to be read. Send them again.")
            intake.record(item)
    return intake.received if intake.received.unplaced else Response(status=204)


def _reader(call: _Call, model: Model) -> CasReader:
    layer, feature = call.metadata.layer, call.metadata.feature
    return CasReader(call.type_system, layer, feature, tokenizer_of(store(), model))


def _attribute(metadata: _Metadata, model: Model) -> Attribute | None:
    """Give the part of a tag that the recommender is for, or None if it is for lemmas."""
    feature = metadata.feature.casefold()
    if metadata.layer == LEMMA or feature == "lemma":
        return None
    tagset = TagParts.of(model, _model_layer(metadata, model))
    by_name = {name.casefold(): name for name in tagset.features}
    usual = "features" if metadata.layer == FEATURES else "pos"
    return Attribute(by_name.get(feature, usual), tagset)


def _model_layer(metadata: _Metadata, model: Model) -> str:
    """Choose the model's layer that suits INCEpTION's. The main one comes first, if it does."""
    main = model.settings.layer()
    if metadata.layer == POS:
        suitable = [main.name] if main.kind == "tag" else [MORPHOLOGY, UPOS, XPOS]
    elif metadata.layer == FEATURES:
        suitable = [MORPHOLOGY]
    elif metadata.layer == ENTITY:
        suitable = [main.name] if main.kind == "span" else [ENTITIES]
    else:
        suitable = [metadata.feature.casefold(), main.name]
    in_use = _layers_in_use(model)
    for name in suitable:
        if name in in_use:
            return name
    raise InvalidInputError(
        f"The model {model.name!r} has the task {main.name!r} and no layer {suitable[0]}, so it "
        f"cannot label {metadata.layer.rpartition('.')[2]}. Upload such labels, declare their "
        "tags, or give the recommender another model."
    )


def _layers_in_use(model: Model) -> set[str]:
    """Name the layers of tags or spans that the settings, the corpus or the live version has."""
    settings, refit = model.settings, store().versions.live_refit(model)
    with store().corpora.open(model) as ledger:
        return {
            layer.name
            for layer in settings.stored_layers
            if layer.is_tagged
            and (
                not {layer.name, layer}.isdisjoint([settings.task, *settings.layers])
                or ledger.tag_counts(layer.name)
                or ledger.declared_tags(layer.name)
                or (refit and layer.name in refit.layers)
                or layer.name in model.patterns
            )
        }


def _suggest_tags(
    words: AlignedWords,
    tagged: Sequence[Word],
    attribute: Attribute,
    allowed: Collection[str] | None,
    *,
    on_characters: bool,
) -> Iterator[Suggestion]:
    """Give each span's best value and its runner-up, by whose gap INCEpTION chooses what to ask."""
    tagset = attribute.tagset
    anchors = words.spans if on_characters else [(word.start, word.end) for word in tagged]
    if tagset.has_spans:
        regions = words.regions([word.tag for word in tagged], tagset)
        groups = [list(region.words) for region in regions]
    else:
        groups = [list(group) for _, group in groupby(range(len(tagged)), anchors.__getitem__)]
    for group in groups:
        members = [tagged[word] for word in group]
        ranked = [_ranked(word, attribute) for word in members]
        choices = _entity_choices(members, ranked) if tagset.has_spans else _joined_choices(ranked)
        if not _has_value(choices[0][0]):
            continue
        least_sure = min(members, key=lambda word: word.confidence)
        reason = _explanation(map(_in_context, least_sure.neighbors))
        for value, score in choices:
            if _has_value(value) and (allowed is None or value in allowed):
                yield Suggestion(anchors[group[0]][0], anchors[group[-1]][1], value, score, reason)


def _suggest_lemmas(words: AlignedWords, tagged: Sequence[Word]) -> Iterator[Suggestion]:
    for (start, end), members in words.tokens().items():
        parts = [tagged[word] for word in members]
        if all(part.lemma for part in parts):
            value = JOINER.join(part.lemma or "" for part in parts)
            score = prod(part.lemma_confidence or 0 for part in parts)
            voters = min(parts, key=lambda part: part.lemma_confidence or 0).lemma_neighbors
            reason = _explanation(f"{voter.form} → {voter.lemma}" for voter in voters)
            yield Suggestion(start, end, value, score, reason)


def _has_value(value: str) -> bool:
    """Tell a value from `_`, `_+_` and the like. The joiner alone may be a tag."""
    return bool(set(value.split(JOINER)) - {NOTHING, ""}) or value == JOINER


def _ranked(word: Word, attribute: Attribute) -> list[Choice]:
    """Add up the tags that show the same value. The chosen tag's value stays first."""
    chances: dict[str, float] = defaultdict(float)
    chances[attribute.value(word.tag) or NOTHING] = word.confidence
    for other in word.alternatives:
        chances[attribute.value(other.tag) or NOTHING] += other.confidence
    best, *others = ((value, min(chance, 1.0)) for value, chance in chances.items())
    return [best, *sorted(others, key=lambda choice: -choice[1])]


def _joined_choices(ranked: Sequence[Sequence[Choice]]) -> list[Choice]:
    """Give a token's best value, and the likeliest one that differs in one of its words."""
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


def _entity_choices(members: Sequence[Word], ranked: Sequence[list[Choice]]) -> list[Choice]:
    """Give an entity's type, and the other type that has the highest mean chance in its words."""
    kind, score = ranked[0][0][0], min(word.confidence for word in members)
    chances: dict[str, float] = defaultdict(float)
    for value, chance in chain.from_iterable(ranked):
        if value not in (kind, NOTHING):
            chances[value] += chance / len(members)
    return [(kind, score), *sorted(chances.items(), key=lambda choice: -choice[1])[:1]]


def _explanation(examples: Iterable[str]) -> str | None:
    listed = "".join(filter(str.isprintable, "; ".join(examples)))  # XML forbids the rest.
    return f"Nearest examples: {listed}" if listed else None


def _in_context(neighbor: Neighbor) -> str:
    words, index = neighbor.words, neighbor.index
    before = words[max(index - CONTEXT_WORDS, 0) : index]
    after = words[index + 1 : index + 1 + CONTEXT_WORDS]
    return " ".join([*before, f"[{neighbor.form}]", *after, f"({neighbor.tag})"])


def _changed_sentences(
    source: _Source,
    metadata: _Metadata,
    reader: CasReader,
    attribute: Attribute | None,
    intake: Intake,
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
    intake.stamp(reference, Stamp())
    stamps, before = intake.stamps.under(reference), intake.received.unplaced_count
    annotated = _by_sentence(document)
    sentences = {f"{reference} {s.start}": s for s in document.words.sentences}
    for name, sentence in sentences.items():
        annotations = annotated.get(sentence.start, [])
        stamp = Stamp(digest=digest(sentence.text, annotations))
        if stamps.get(name) != stamp and (annotations or name in stamps):
            words = AlignedWords(document.words.text, [sentence])
            place = partial(_place, words, annotations, attribute, where)
            yield Item(name, stamp, source.user_id, place)
    for name in stamps.keys() - sentences.keys():
        yield Item(name, Stamp(digest="gone"), source.user_id, Placed)
    # A document with unplaced spans is read at every call, in case the tag set has grown.
    if intake.received.unplaced_count == before:
        intake.stamp(reference, whole)


def _by_sentence(document: CasDocument) -> dict[int, list[CasAnnotation]]:
    """Group annotations under the start of each sentence in which they begin or end."""
    starts = [sentence.start for sentence in document.words.sentences]
    grouped = defaultdict(list)
    for annotation in sorted(document.annotations) if starts else ():
        ends = (annotation.start, annotation.end - 1)
        for position in {max(bisect_right(starts, offset) - 1, 0) for offset in ends}:
            grouped[starts[position]].append(annotation)
    return grouped


def _place(
    words: AlignedWords, annotations: list[CasAnnotation], attribute: Attribute | None, where: str
) -> Placed:
    """Turn a sentence's annotations into its words' labels."""
    if attribute is None:
        return _place_lemmas(words, annotations, where)
    # Nobody says when a sentence is finished, so one that has an entity is taken to have them all.
    marks = [mark for found in annotations for mark in _marks(words, found, attribute)]
    return words.place(marks, attribute.tagset, where, complete=bool(marks))


def _marks(words: AlignedWords, annotation: CasAnnotation, attribute: Attribute) -> list[Mark]:
    """Give an annotation as one mark or, if it joins a value for each of its words, as several."""
    start, end, value = annotation
    if attribute.tagset.has_spans:
        return [Mark(start, end, Label(value.strip(), ()))]
    found, parts = words.touching(start, end), value.split(JOINER)
    is_joined = (
        1 < len(found) == len(parts)
        and " " not in words.text[start:end]
        and (words.spans[found[0]][0], words.spans[found[-1]][1]) == (start, end)
    )
    if not is_joined:
        return [Mark(start, end, attribute.label(value))] if _has_value(value.strip()) else []
    return [
        Mark(*words.spans[word], attribute.label(part), place)
        for place, (word, part) in enumerate(zip(found, parts, strict=True))
        if _has_value(part.strip())
    ]


def _place_lemmas(words: AlignedWords, annotations: Iterable[CasAnnotation], where: str) -> Placed:
    tokens, check = words.tokens(), kind_of(BUILT_IN_LAYERS[LEMMAS]).check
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
            lemmas[members.start : members.stop] = [check(part) for part in parts]
        except InvalidInputError as error:
            unplaced.append(words.unplaced(where, start, end, str(error)))
    return Placed(words.with_only(LEMMAS, lemmas), unplaced)
