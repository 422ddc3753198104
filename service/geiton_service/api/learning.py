from collections.abc import Callable
from typing import Any

import msgspec
from marshmallow import Schema
from msgspec import Struct, structs

from geiton.active.features import accept_feature, remove_feature
from geiton.active.stopping import Advice, CurvePoint, advise
from geiton.server import refitting, scoring
from geiton.server.annotation.agreement import Agreement, measure_agreement
from geiton.server.annotation.freshness import follow_renames
from geiton.server.storage.connection import Transaction
from geiton.server.storage.curves import Measurement
from geiton.server.storage.versions import Metric
from geiton.settings import Settings
from geiton.settings.features import Feature
from geiton_service.api.models import ModelDetails, details
from geiton_service.http.access import needs
from geiton_service.http.context import store
from geiton_service.http.fields import Shaped
from geiton_service.http.parsing import Blueprint
from geiton_service.http.replies import returns, writes

blueprint = Blueprint(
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


@blueprint.get("/learning")
@needs("annotate")
@returns(Learning)
def get_learning(name: str) -> Learning:
    """Show the learning curve, the stopping signal and how far annotators agree"""
    model = store().models.get(name)
    metric, compared = scoring.metric_of(model.settings), store().requests.compared(model)
    curve = [_in_metric(point, metric) for point in store().curves.get(model)]
    with store().corpora.open(model) as ledger:
        remaining = refitting.labels_until_refit(store(), model, ledger)
        for request in compared:
            follow_renames(ledger, request)
    words = (
        tags
        for request in compared
        for tags in zip(*(a.tags for a in request.answers.values() if a.tags), strict=True)
    )
    points = [CurvePoint(point.labelled, point.accuracy, point.agreement) for point in curve]
    return Learning(curve, advise(points, metric), measure_agreement(words), remaining, metric)


@blueprint.post("/features/accept")
@needs("admin")
@blueprint.arguments(FeatureChoiceSchema, example=EXAMPLE)
@writes(ModelDetails)
def accept(transaction: Transaction, body: dict[str, Any], name: str) -> ModelDetails:
    """Accept a feature; the next refit uses it"""
    return _change(transaction, name, body, accept_feature)


@blueprint.post("/features/remove")
@needs("admin")
@blueprint.arguments(FeatureChoiceSchema, example=EXAMPLE)
@writes(ModelDetails)
def remove(transaction: Transaction, body: dict[str, Any], name: str) -> ModelDetails:
    """Remove a feature; the next refit goes without it"""
    return _change(transaction, name, body, remove_feature)


def _in_metric(point: Measurement, metric: Metric) -> Measurement:
    """Blank a score of another kind: format 1 scored entity models by accuracy."""
    if point.metric == metric:
        return point
    return structs.replace(point, accuracy=None, held_out=None, metric=metric)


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
