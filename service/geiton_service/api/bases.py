from pathlib import PurePath
from typing import Any

from flask import g
from marshmallow import Schema, fields, validate
from msgspec import structs

from geiton import formats
from geiton.errors import InvalidInputError
from geiton.formats.wordlists import parse_lexicon
from geiton.runtime.modelfile import MAGIC
from geiton.server import bases
from geiton.server.storage.connection import Transaction
from geiton.server.storage.models import Model, StoredBase, StoredLexicon
from geiton.tagger import Tagger
from geiton_service.api.models import ModelDetails, details, is_blank, with_bases
from geiton_service.http import bodies
from geiton_service.http.access import needs
from geiton_service.http.context import store
from geiton_service.http.description import FILE_BODY
from geiton_service.http.fields import FileOptionsSchema, about
from geiton_service.http.parsing import Blueprint
from geiton_service.http.replies import writes

blueprint = Blueprint(
    "bases",
    __name__,
    url_prefix="/v1/models/<name>",
    description="What a model learns from beside its own corpus: bases and a word list.",
)


class LexiconOptionsSchema(Schema):
    encoding = fields.Str(
        validate=validate.Length(1, 40), metadata=about("UTF-8, or what the .aff file says.")
    )


@blueprint.post("/base")
@needs("admin")
@blueprint.doc(requestBody=FILE_BODY)
@blueprint.arguments(FileOptionsSchema, location="query")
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
    if is_blank(model):
        model = structs.replace(model, settings=structs.replace(model.settings, task=base.task))
    kept = {other.name: other for other in model.base} | {base.name: base}
    return with_bases(transaction, model, list(kept.values()))


@blueprint.put("/lexicon")
@needs("admin")
@blueprint.doc(requestBody=FILE_BODY)
@blueprint.arguments(LexiconOptionsSchema, location="query")
@writes(ModelDetails)
def put_lexicon(transaction: Transaction, options: dict[str, Any], name: str) -> ModelDetails:
    """Set the word list, which the next refit learns from

    Send a file with a form on each line, or a Hunspell .dic file with or without its .aff file.
    """
    model = store().models.hold(transaction, store().models.get(name))
    if "lexicon" not in g:
        g.lexicon = _staged_lexicon(options.get("encoding"))
    return details(bases.set_lexicon(store(), transaction, model, g.lexicon))


@blueprint.delete("/lexicon")
@needs("admin")
@writes(ModelDetails)
def remove_lexicon(transaction: Transaction, name: str) -> ModelDetails:
    """Remove the word list; the next refit goes without it"""
    model = store().models.hold(transaction, store().models.get(name))
    return details(bases.set_lexicon(store(), transaction, model, None))


def _staged_base(model: Model, options: dict[str, Any]) -> StoredBase:
    file, data = bodies.upload()
    name = PurePath(file.removesuffix(".gz")).stem
    if data.startswith(MAGIC):
        return bases.stage_tagger(store(), name, data, Tagger.from_bytes(data, file), "file")
    settings = model.settings
    if is_blank(model):
        task = formats.inspect(data, file, settings, **options).task
        settings = structs.replace(settings, task=task)
    sentences = formats.read(data, file, settings, **options)
    return bases.stage_sentences(store(), name, sentences, settings.task, "file")


def _staged_lexicon(encoding: str | None) -> StoredLexicon:
    *rules, words = sorted(
        bodies.uploads(), key=lambda file: not file.name.lower().endswith(".aff")
    )
    if [file.name.lower()[-4:] for file in rules] not in ([], [".aff"]):
        raise InvalidInputError("Send one word list, or a .dic file with its .aff file.")
    lexicon = parse_lexicon(words.data, words.name, encoding, rules[0].data if rules else None)
    blob = store().blobs.stage(lexicon.to_bytes())
    return StoredLexicon(name=words.name, forms=len(lexicon), blob=blob)
