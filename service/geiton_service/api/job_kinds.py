"""What each kind of job takes, and who may start it."""

from typing import NamedTuple

from marshmallow import Schema, fields, validate
from msgspec import Struct

from geiton.active.selection import STRATEGIES, TAG_UNITS, UNITS
from geiton.lab.methods import METHODS
from geiton.server.storage.models import MAX_DOCUMENTS
from geiton.server.storage.tokens import Scope
from geiton_service.http import fields as common
from geiton_service.http.fields import FileOptionsSchema, Shaped, VersionField, about, choice, whole


def _kind(name: str) -> fields.Str:
    return fields.Str(required=True, validate=validate.OneOf([name]))


def _file(description: str, **options: bool) -> fields.Str:
    length = validate.Length(1, 64)
    return fields.Str(validate=length, metadata=about(description), **options)  # type: ignore[arg-type]


def _sizes(description: str) -> fields.List[int]:
    size = fields.Int(strict=True, validate=validate.Range(1, 10**8))
    return fields.List(size, validate=validate.Length(0, 50), metadata=about(description))


def _seed() -> fields.Int:
    return whole(0, 2**32 - 1, "The model's own by default.")


def _promote() -> fields.Str:
    return choice(["unless-worse", "always", "never"], "Whether the version goes live.")


class JobText(Struct):
    """A text to tag. Its id and any other fields come through to the output."""

    text: str
    id: str | int | None = None


class JobSchema(Schema):
    model = common.name("The model to work on.", "el", required=True)


class TrainJobSchema(JobSchema):
    """Refit the model on its corpus, as a new version."""

    kind = _kind("train")
    seed = _seed()
    promote = _promote()
    teacher = common.name("A model whose guesses on unlabelled words train the encoder.", "xlmr")


class TeachJobSchema(JobSchema):
    """Have a slow, accurate model tag the pool, and train the model's fast engine on that."""

    kind = _kind("teach")
    teacher = common.name("A model to learn from. By default a pretrained one is trained.", "xlmr")
    encoder = fields.Str(
        validate=validate.Length(1, 200), metadata=about("The encoder of that pretrained model.")
    )
    words = whole(1000, 2_000_000, "How much of the pool is tagged; 1,000,000 by default.")
    promote = _promote()


class TagJobSchema(JobSchema, FileOptionsSchema):
    """Tag a file, with a result to download."""

    kind = _kind("tag")
    file = _file("The id that POST /v1/files gave. Or send the job as a form with the file in it.")
    text = fields.Str(metadata=about("Raw text, in place of a file."))
    version = VersionField()
    documents = Shaped(JobText, "Texts with their ids, in place of a file.", many=True)
    output = choice(["conllu", "json", "jsonl"], "CoNLL-U by default.")
    replace_lemmas = fields.Bool(metadata=about("Also replace the lemmas that the file has."))
    alternatives = whole(0, 100, "Runner-up tags for each word, in JSON.")


class EvaluateJobSchema(JobSchema, FileOptionsSchema):
    """Score a version on the corpus's test sentences, else on its dev sentences, or on a file."""

    kind = _kind("evaluate")
    file = _file("The id that POST /v1/files gave.")
    version = VersionField()
    role = common.role("The sentences to score on.")


class SelectJobSchema(JobSchema):
    """Queue the requests whose answers would teach most."""

    kind = _kind("select")
    count = whole(1, 5000, "The model's `loop.queue_size` by default, which is 50.")
    unit = choice(UNITS, "Words, whole sentences, the doubtful words of sentences, or lemmas.")
    strategy = choice(STRATEGIES, "How to choose.")
    role = choice(["train", "dev"], "`dev` asks for a random sample of sentences, to measure on.")
    replace = fields.Bool(metadata=about("Whether waiting, unclaimed requests go; they do."))
    documents = fields.List(
        fields.Str(validate=validate.Length(1, 500)),
        validate=validate.Length(0, MAX_DOCUMENTS),
        metadata=about("The ids of the documents to ask about; `[]` for all."),
    )
    whole_pool = fields.Bool(
        metadata=about("Have the workers go through all of a large pool, not a sample of it.")
    )


class DownloadJobSchema(JobSchema):
    """Build a ready model from public treebanks, and serve it. The model is created if need be."""

    kind = _kind("download")
    name = common.name("`el`, a language code or a treebank; by default the model's name.", "el")
    commercial = fields.Bool(metadata=about("Use only what may be used commercially."))


class AuditJobSchema(JobSchema):
    """Find the labels likeliest to be wrong, and queue them for review."""

    kind = _kind("audit")
    count = whole(1, 5000, "50 by default.")


class SuggestFeaturesJobSchema(JobSchema):
    """Show where the model goes wrong, and features that would help."""

    kind = _kind("suggest-features")


class SimulateJobSchema(JobSchema):
    """Replay the loop with the corpus's own labels as the annotator. The output is a plot."""

    kind = _kind("simulate")
    strategy = choice(STRATEGIES, "How to choose.")
    unit = choice(TAG_UNITS, "Words, whole sentences, or the doubtful words of sentences.")
    budgets = _sizes("The numbers of labels at which to measure.")
    seed = _seed()
    suggest_features = fields.Bool(metadata=about("Whether to accept suggested features too."))


class CompareJobSchema(JobSchema):
    """Train several methods on the corpus, and compare them. The output is a plot."""

    kind = _kind("compare")
    methods = fields.List(choice(METHODS, "A method."), validate=validate.Length(1, 50))
    sizes = _sizes("The numbers of training words at which to measure; `[]` for no curve.")


class JobKind(NamedTuple):
    schema: type[Schema]
    start: Scope
    read: Scope
    """Results other than tags show the corpus's words."""


JOB_KINDS = {
    "train": JobKind(TrainJobSchema, "admin", "annotate"),
    "teach": JobKind(TeachJobSchema, "admin", "annotate"),
    "tag": JobKind(TagJobSchema, "tag", "tag"),
    "evaluate": JobKind(EvaluateJobSchema, "admin", "annotate"),
    "download": JobKind(DownloadJobSchema, "admin", "annotate"),
    "select": JobKind(SelectJobSchema, "annotate", "annotate"),
    "audit": JobKind(AuditJobSchema, "annotate", "annotate"),
    "suggest-features": JobKind(SuggestFeaturesJobSchema, "admin", "annotate"),
    "simulate": JobKind(SimulateJobSchema, "admin", "annotate"),
    "compare": JobKind(CompareJobSchema, "admin", "annotate"),
}
