"""Models: their settings, bases, word list and learning curve."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import PurePath
from typing import Any, get_args

import msgspec
from flask import g
from marshmallow import Schema, ValidationError, fields, validate
from msgspec import Struct, structs

from geiton import formats
from geiton.active.features import accept_feature, remove_feature
from geiton.active.selection import check_choices
from geiton.active.stopping import Advice, CurvePoint, Metric, advise
from geiton.active.strategies import Unit
from geiton.errors import ConflictError, InvalidInputError, NotFoundError, StaleWriteError
from geiton.formats.wordlists import is_affix_file, parse_lexicon
from geiton.modelfile import MAGIC
from geiton.settings import (
    BUILT_IN_LAYERS,
    ClassicOptions,
    EngineName,
    Layer,
    LearnedOptions,
    PretrainedOptions,
    Settings,
    main_layer_among,
)
from geiton.settings.features import Feature
from geiton.tagger import Tagger
from geiton_server import comparison, promotion, queue, refits
from geiton_server.answers import Agreement, is_blank, measure_agreement
from geiton_server.corpus.changes import ROLES
from geiton_server.corpus.collecting import own_document
from geiton_server.corpus.documents import summaries
from geiton_server.corpus.suggestions import SourceScore, scores
from geiton_server.questions import follow_renames
from geiton_server.storage.connection import Transaction
from geiton_server.storage.models import (
    MAX_BASES,
    BaseKind,
    CollectSettings,
    LoopSettings,
    Model,
    Promotion,
    StoredBase,
    StoredLexicon,
)
from geiton_server.storage.versions import LIVE, Measurement
from geiton_service.api.layers import LayerDetails, layer_details
from geiton_service.http import fields as common
from geiton_service.http import parsing
from geiton_service.http.access import may, needs, require
from geiton_service.http.context import store
from geiton_service.http.description import FILE_BODY, reference
from geiton_service.http.fields import (
    FileOptionsSchema,
    PageSchema,
    Shaped,
    about,
    choice,
    page_of,
    whole,
)
from geiton_service.http.parsing import Blueprint
from geiton_service.http.replies import Reply, returns, writes

# Checks that a model is still as a client last read it.


def check_expected(name: str, model: Struct | None, expected: Mapping[str, Any]) -> None:
    """Refuse a change of settings if the model's details, or its absence, are not as expected."""
    if model is None and expected == {"id": None}:
        return
    present = msgspec.json.decode(msgspec.json.encode(model))
    if model is not None and expected.get("id", present["id"]) is None:
        raise ConflictError(f"There is a model {name!r} already. Choose another name.")
    if model is None or expected.get("id", present["id"]) != present["id"]:
        raise NotFoundError(f"The model {name!r} that you were changing has been deleted.")
    if changed := list(_differences(expected, present, "")):
        raise StaleWriteError(
            f"Someone has changed the model since you read it: {'; '.join(changed[:10])}. Nothing "
            "was saved. Look at the settings again."
        )


def _differences(
    expected: Mapping[str, Any], present: Mapping[str, Any], path: str
) -> Iterator[str]:
    for key, value in expected.items():
        now = present.get(key)
        if isinstance(value, dict) and isinstance(now, dict):
            yield from _differences(value, now, f"{path}{key}.")
        elif value != now:
            yield f"{path}{key} is now {msgspec.json.encode(now).decode()[:200]}"


blueprint = Blueprint(
    "models", __name__, url_prefix="/v1", description="A name, its settings, a corpus and versions."
)


class BaseNames(fields.Field[list[str]]):
    """A name or a list of them. A base as `GET` shows it stands for its name."""

    def __init__(self, description: str) -> None:
        kinds = {"type": ["string", "array", "null"], "items": {"type": ["string", "object"]}}
        super().__init__(metadata=about(description, **kinds), allow_none=True)

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> list[str]:
        items = value if isinstance(value, list) else [value]
        names = [item.get("name") if isinstance(item, dict) else item for item in items]
        if len(names) > MAX_BASES or not all(isinstance(name, str) and name for name in names):
            raise ValidationError(f"Give a model's name, or a list of up to {MAX_BASES} names.")
        return list(dict.fromkeys(map(str, names)))


class LayerSettings(fields.Field[list[Any]]):
    def __init__(self) -> None:
        described = (
            "Declares layers of your own. Plain names limit the model to those layers; without "
            "any, it learns every layer that its corpus has."
        )
        items = {"anyOf": [{"type": "string"}, reference(Layer)]}
        super().__init__(metadata=about(described, type="array", items=items))

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> Any:
        try:
            msgspec.convert(value, list[str | Layer])
        except msgspec.ValidationError as error:
            raise ValidationError(f"{error}.") from error
        return value


class ModelChangesSchema(Schema):
    """Settings to change; those left out stay. They take effect at the next `train`."""

    language = fields.Str(allow_none=True, metadata=about("For tokenising and spelling.", "el"))
    task = common.layer("The main layer: `morphology`, `upos`, `xpos`, `entities` or your own.")
    layers = LayerSettings()
    column = fields.Str(
        allow_none=True, metadata=about("Takes the main layer's labels from this column.")
    )
    engine = choice(get_args(EngineName), "What makes two words near.")
    seed = whole(0, 2**32 - 1, "The same corpus and seed give the same version.")
    features = Shaped(Feature, "Replaces the classic engine's own.", many=True, allow_none=True)
    extra_features = Shaped(Feature, "Features that any engine uses beside its own.", many=True)
    word_lists = fields.Dict(
        fields.Str(validate=validate.Length(1, 100)),
        fields.List(fields.Str()),
        metadata=about("Named lists of words; being on one is a feature."),
    )
    learned = Shaped(LearnedOptions, "Options of the learned engine.")
    classic = Shaped(ClassicOptions, "Options of the classic engine.")
    pretrained = Shaped(PretrainedOptions, "Options of the pretrained engine.")
    loop = Shaped(LoopSettings, "How the model asks for labels, and when it refits.")
    promotion = choice(get_args(Promotion), "With `manual`, only a person moves `live`.")
    collect = Shaped(
        CollectSettings,
        "Stores doubtful sentences of live traffic in the pool, from now on. Null turns it off.",
        allow_none=True,
    )
    base = BaseNames("Models to learn from, or bases that it has already. It is refitted at once.")
    expected = fields.Dict(
        fields.Str(),
        metadata=about(
            "Any part of the model as you last read it. If it is no longer so, nothing changes. "
            'Give `id` so as not to create a model anew, or `{"id": null}` only to create one.'
        ),
    )


class CorpusSize(Struct):
    """The sentences of one role. `labelled` and `partial` count words in the main layer."""

    sentences: int
    words: int
    labelled: int
    partial: int
    layers: dict[str, int]
    """The labelled words of each layer that has any, those with a partial label included."""


class BaseSummary(Struct):
    name: str
    kind: BaseKind
    words: int


class LexiconSummary(Struct):
    name: str
    forms: int


class CollectionSummary(Struct):
    """What has been collected from live traffic."""

    document: str
    sentences: int
    words: int


class ModelDetails(Settings, frozen=True, kw_only=True):
    """A model's settings and state."""

    name: str
    id: str
    """Tells it from an earlier model of the same name."""
    base: list[BaseSummary]
    lexicon: LexiconSummary | None
    patterns: dict[str, int]
    """How many each layer has, of those that have any."""
    created: datetime
    loop: LoopSettings
    asked_layer: str
    """The layer that requests ask about now, as the last `select` job says."""
    unit: Unit
    """What requests ask about now: as the last `select` job or `loop.unit` says, or the default."""
    documents: list[str]
    """The documents that are asked about now, in the same way; empty for all."""
    promotion: Promotion
    collect: CollectSettings | None
    collected: CollectionSummary | None
    live: int | None
    aliases: dict[str, int]
    revision: int
    corpus: dict[str, CorpusSize]
    layer_details: list[LayerDetails]
    suggestions: list[SourceScore]
    """How often each source of uploaded suggestions has been right, in each layer."""
    open_requests: int
    refits_paused: bool


class ModelSummary(Struct):
    name: str
    language: str | None
    task: str
    engine: EngineName
    live: int | None


class ModelList(Struct):
    models: list[ModelSummary]
    next: int | None


@blueprint.get("/models")
@needs("tag", checks_model=True)
@blueprint.arguments(PageSchema, location="query")
@returns(ModelList)
def list_models(query: dict[str, Any]) -> ModelList:
    """List the models that your token may use"""
    names, cursor = page_of((n for n in store().models.names() if may("tag", n)), query)
    listed = []
    for name in names:
        try:
            listed.append(_summary(store().models.get(name)))
        except NotFoundError:
            continue  # It was deleted as we read.
    return ModelList(listed, cursor)


@blueprint.get("/models/<name>")
@needs("tag")
@returns(ModelDetails)
def get_model(name: str) -> ModelDetails:
    """Show a model's settings and state"""
    return details(store().models.get(name))


@blueprint.put("/models/<name>")
@needs("admin")
@blueprint.arguments(ModelChangesSchema, required=False, example={"language": "el"})
@writes(ModelDetails, 200, 201)
def put_model(transaction: Transaction, changes: dict[str, Any], name: str) -> Reply:
    """Create a model, or change its settings"""
    before = None
    if store().models.exists(name, transaction):
        before = store().models.hold(transaction, store().models.get(name))
    if expected := changes.get("expected"):
        check_expected(name, details(before) if before else None, expected)
    settings = {key: value for key, value in changes.items() if key not in ("base", "expected")}
    if "task" not in settings and (before is None or is_blank(store(), before)):
        settings["task"] = main_layer_among(settings.get("layers", ()))
    model, is_new = store().models.configure(transaction, name, settings)
    check_choices(model.loop.strategy, model.loop.unit or "word")
    if before is None or model.loop.documents != before.loop.documents:
        check_documents(model, model.loop.documents)
    if before is not None:
        _check_same_labels(transaction, before, model)
        queue.follow_settings(store(), transaction, before, model)
        if (before.promotion, model.promotion) == ("manual", "auto"):
            promotion.resume(store(), transaction, model)
    chosen = _named_bases(model, changes["base"] or []) if "base" in changes else model.base
    if chosen and "task" not in changes and is_blank(store(), model):
        model = structs.replace(
            model, settings=structs.replace(model.settings, task=chosen[0].task)
        )
    return Reply(with_bases(transaction, model, chosen), 201 if is_new else 200)


@blueprint.delete("/models/<name>")
@needs("admin")
@writes(ModelSummary)
def delete_model(transaction: Transaction, name: str) -> ModelSummary:
    """Delete a model with its corpus, history, versions, jobs, tokens and webhooks, for good"""
    model = store().models.get(name)
    store().delete_model(transaction, model)
    return _summary(model)


def details(model: Model) -> ModelDetails:
    with store().corpora.open(model) as ledger:
        revision, layers = ledger.revision, layer_details(model, ledger)
        sources, collected = scores(ledger), None
        if home := own_document(ledger, store().collections.get(model).document):
            (summary,) = summaries(ledger, [ledger.document(home)])
            collected = CollectionSummary(home, summary.sentences, summary.words)
        sizes: dict[str, CorpusSize] = {
            role: CorpusSize(
                *(ledger.sizes[role, "sentences"], ledger.sizes[role, "words"]),
                *ledger.labelled_words(role=role),
                layers={n: ledger.labelled_words(n, role).total for n in ledger.layers(role)},
            )
            for role in ROLES
        }
    aliases, state = store().versions.aliases(model), store().models.state(model)
    subject = queue.current_subject(model, state)
    return ModelDetails(
        **structs.asdict(model.settings),
        name=model.name,
        id=model.id,
        base=[BaseSummary(base.name, base.kind, base.words) for base in model.base],
        lexicon=LexiconSummary(model.lexicon.name, model.lexicon.forms) if model.lexicon else None,
        patterns={layer: stored.count for layer, stored in model.patterns.items()},
        created=model.created,
        loop=model.loop,
        asked_layer=subject.layer,
        unit=subject.unit,
        documents=list(queue.current_documents(model, state)),
        promotion=model.promotion,
        collect=model.collect,
        collected=collected,
        live=aliases.get(LIVE),
        aliases=aliases,
        revision=revision,
        corpus=sizes,
        layer_details=layers,
        suggestions=sources,
        open_requests=store().requests.count_open(model),
        refits_paused=state.paused,
    )


def with_bases(
    transaction: Transaction, model: Model, chosen: Sequence[StoredBase]
) -> ModelDetails:
    changed = refits.set_bases(store(), transaction, model, chosen)
    shown = details(changed)
    if changed.base == model.base:
        return shown
    if first := promotion.serve_base(store(), transaction, changed):
        aliases = shown.aliases | {LIVE: first.version}
        return structs.replace(shown, live=first.version, aliases=aliases)
    if not refits.has_sources(store(), changed) and promotion.drop_removed_base(
        store(), transaction, changed
    ):
        del shown.aliases[LIVE]
        return structs.replace(shown, live=None)
    return shown


def check_documents(model: Model, documents: Iterable[str]) -> None:
    with store().corpora.open(model) as ledger:
        for document in documents:
            ledger.document(document)


def _named_bases(model: Model, names: Sequence[str]) -> list[StoredBase]:
    # A transaction may run again, and need not copy the models again.
    known: dict[str, StoredBase] = g.setdefault("bases", {})
    present = {base.name: base for base in model.base}
    for name in names:
        if name not in present and name not in known:
            if name == model.name:
                raise InvalidInputError("A model cannot be its own base. Name another.")
            # The new model shows the base's sentences, and its file holds them.
            require("admin", name, "Taking a model as a base")
            known[name] = refits.stage_model(store(), name)
    return [present.get(name) or known[name] for name in names]


def _summary(model: Model) -> ModelSummary:
    settings, live = model.settings, store().versions.alias(model, LIVE)
    return ModelSummary(model.name, settings.language, settings.task, settings.engine, live)


def _check_same_labels(transaction: Transaction, before: Model, after: Model) -> None:
    """Refuse settings under which the corpus's labels would mean something else, or be lost."""
    old, new = before.settings, after.settings
    learned = {(each.name, each.kind) for each in new.learned_layers}
    for name in (n for n, own in before.patterns.items() if (n, own.layer.kind) not in learned):
        raise ConflictError(
            f"Model {before.name!r} has patterns in the layer {name}, which these settings would "
            "leave out. Keep that layer, or remove the patterns first."
        )
    if old.stored_layers == new.stored_layers:
        return
    with store().corpora.open(before, transaction) as ledger:
        if (old.task, old.column) != (new.task, new.column) and ledger.tag_counts():
            raise ConflictError(
                f"The corpus of {before.name!r} holds labels for its present task and column. "
                "Create another model for other labels, or take the uploads back first."
            )
        kept = {(each.name, each.kind) for each in new.stored_layers}
        for layer in (each for each in old.stored_layers if (each.name, each.kind) not in kept):
            # A history may name a layer of the user's own, and then needs its declaration.
            tags = {*ledger.tags_ever_used(layer.name), *ledger.tags_ever_suggested(layer.name)}
            is_named = layer.name not in BUILT_IN_LAYERS and tags
            if is_named or layer.name in ledger.layers():
                raise ConflictError(
                    f"The corpus of {before.name!r} has labels in the layer {layer.name}, which "
                    "these settings would not keep. Keep that layer, or create another model."
                )


bases_blueprint = Blueprint(
    "bases",
    __name__,
    url_prefix="/v1/models/<name>",
    description="What a model learns from beside its own corpus: bases and a word list.",
)


class LexiconOptionsSchema(Schema):
    encoding = fields.Str(
        validate=validate.Length(1, 40), metadata=about("UTF-8, or what the .aff file says.")
    )


@bases_blueprint.post("/base")
@needs("admin")
@bases_blueprint.doc(requestBody=FILE_BODY)
@bases_blueprint.arguments(FileOptionsSchema, location="query")
@writes(ModelDetails, 201)
def add_base(transaction: Transaction, options: dict[str, Any], name: str) -> ModelDetails:
    """Add a labelled file or a model file as a base

    The model learns from it, and its sentences stay out of the corpus. It replaces a base of the
    same name. A `base` job then refits the model.
    """
    model = store().models.hold(transaction, store().models.get(name))
    if "base" not in g:
        g.base = _staged_base(model, options)
    base: StoredBase = g.base
    if is_blank(store(), model):
        model = structs.replace(model, settings=structs.replace(model.settings, task=base.task))
    kept = {other.name: other for other in model.base} | {base.name: base}
    return with_bases(transaction, model, list(kept.values()))


@bases_blueprint.put("/lexicon")
@needs("admin")
@bases_blueprint.doc(requestBody=FILE_BODY)
@bases_blueprint.arguments(LexiconOptionsSchema, location="query")
@writes(ModelDetails)
def put_lexicon(transaction: Transaction, options: dict[str, Any], name: str) -> ModelDetails:
    """Set the word list, which the next refit learns from

    Send a file with a form on each line, or a Hunspell .dic file with or without its .aff file.
    """
    model = store().models.hold(transaction, store().models.get(name))
    if "lexicon" not in g:
        g.lexicon = _staged_lexicon(options.get("encoding"))
    return details(refits.set_lexicon(store(), transaction, model, g.lexicon))


@bases_blueprint.delete("/lexicon")
@needs("admin")
@writes(ModelDetails)
def remove_lexicon(transaction: Transaction, name: str) -> ModelDetails:
    """Remove the word list; the next refit goes without it"""
    model = store().models.hold(transaction, store().models.get(name))
    return details(refits.set_lexicon(store(), transaction, model, None))


def _staged_base(model: Model, options: dict[str, Any]) -> StoredBase:
    file, data = parsing.upload()
    name = PurePath(file.removesuffix(".gz")).stem
    if data.startswith(MAGIC):
        return refits.stage_tagger(store(), name, data, Tagger.from_bytes(data, file), "file")
    sentences = formats.read(data, file, model.settings, **options)
    task = next((each.main for each in sentences if each.labelled), model.settings.task)
    return refits.stage_sentences(store(), name, sentences, task, "file")


def _staged_lexicon(encoding: str | None) -> StoredLexicon:
    *rules, words = sorted(parsing.uploads(), key=lambda file: not is_affix_file(file.name))
    if [is_affix_file(file.name) for file in rules] not in ([], [True]):
        raise InvalidInputError("Send one word list, or a .dic file with its .aff file.")
    lexicon = parse_lexicon(words.data, words.name, encoding, rules[0].data if rules else None)
    blob = store().blobs.stage(lexicon.to_bytes())
    return StoredLexicon(name=words.name, forms=len(lexicon), blob=blob)


learning_blueprint = Blueprint(
    "learning",
    __name__,
    url_prefix="/v1/models/<name>",
    description="The learning curve, agreement between annotators, and suggested features.",
)
EXAMPLE = {"feature": {"kind": "ending", "size": 2, "offset": -1}}


class FeatureChoiceSchema(Schema):
    feature = Shaped(Feature, "As a `suggest-features` job gives it.", required=True)


class Learning(Struct):
    """How learning is going, and whether more labels still pay."""

    curve: list[Measurement]
    stopping: Advice
    agreement: Agreement
    labels_until_refit: int | None
    """How many more labels start a refit; null if none will."""
    metric: Metric
    """What the curve measures: the accuracy of whole tags, or span F1 for entities."""


@learning_blueprint.get("/learning")
@needs("annotate")
@returns(Learning)
def get_learning(name: str) -> Learning:
    """Show the learning curve, the stopping signal and how far annotators agree"""
    model = store().models.get(name)
    metric, compared = (
        comparison.metric_of(model.settings.layer()),
        store().requests.compared(model),
    )
    curve = store().curves.get(model)
    with store().corpora.open(model) as ledger:
        remaining = refits.labels_until_refit(store(), model, ledger)
        for request in compared:
            follow_renames(ledger, request)
    words = (
        [
            tag
            for a in request.answers.values()
            if (tag := a.labels.get(request.tag_layer, {}).get(word))
        ]
        for request in compared
        for word in request.targets
    )
    points = [CurvePoint(point.labelled, point.accuracy, point.agreement) for point in curve]
    return Learning(curve, advise(points, metric), measure_agreement(words), remaining, metric)


@learning_blueprint.post("/features/accept")
@needs("admin")
@learning_blueprint.arguments(FeatureChoiceSchema, example=EXAMPLE)
@writes(ModelDetails)
def accept(transaction: Transaction, body: dict[str, Any], name: str) -> ModelDetails:
    """Accept a feature; the next refit uses it"""
    return _change(transaction, name, body, accept_feature)


@learning_blueprint.post("/features/remove")
@needs("admin")
@learning_blueprint.arguments(FeatureChoiceSchema, example=EXAMPLE)
@writes(ModelDetails)
def remove(transaction: Transaction, body: dict[str, Any], name: str) -> ModelDetails:
    """Remove a feature; the next refit goes without it"""
    return _change(transaction, name, body, remove_feature)


def _change(
    transaction: Transaction,
    name: str,
    body: dict[str, Any],
    change: Callable[[Settings, Feature], Settings],
) -> ModelDetails:
    model = store().models.hold(transaction, store().models.get(name))
    settings = change(model.settings, msgspec.convert(body["feature"], Feature))
    model = structs.replace(model, settings=settings)
    store().models.save(transaction, model)
    return details(model)
