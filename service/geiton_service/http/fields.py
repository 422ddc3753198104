"""Fields and paging that several routes share."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any, TypeVar

import msgspec
from marshmallow import Schema, ValidationError, fields, validate

from geiton.document import LEMMAS
from geiton.errors import LimitError
from geiton.formats.reading import FORMATS, READ_AS
from geiton.limits import MAX_TAG_CHARACTERS
from geiton.settings import BUILT_IN_LAYERS, MAX_LAYERS
from geiton_server.corpus.changes import ROLES
from geiton_server.storage.models import NAME_PATTERN
from geiton_service.http.description import reference

T = TypeVar("T")
LARGEST = 10**12
NUMBER = f"int(min=1, max={LARGEST})"
"""A path converter for the number of a version or a change."""


def about(description: str, example: object = None, **schema: Any) -> dict[str, Any]:
    """Give a field's place in the API description."""
    return {
        "description": description,
        **({} if example is None else {"example": example}),
        **schema,
    }


def whole(least: int, most: int, description: str, **options: Any) -> fields.Int:
    """An integer in a JSON body, where 2.7 must not pass as 2."""
    limits = validate.Range(least, most)
    return fields.Int(strict=True, validate=limits, metadata=about(description), **options)


def choice(choices: Iterable[str], description: str, **options: Any) -> fields.Str:
    return fields.Str(
        validate=validate.OneOf(list(choices)), metadata=about(description), **options
    )


def name(description: str, example: str, **options: Any) -> fields.Str:
    message = "Use up to 64 Latin letters, digits, dots, hyphens and underscores."
    pattern = validate.Regexp(f"^{NAME_PATTERN}$", error=message)
    return fields.Str(validate=pattern, metadata=about(description, example), **options)


def tag(**options: Any) -> fields.Str:
    def within_limit(value: str) -> None:
        if len(value) > MAX_TAG_CHARACTERS:
            raise LimitError("The length of a tag", len(value), MAX_TAG_CHARACTERS, "Shorten it.")

    return fields.Str(
        validate=[within_limit, validate.Length(1, MAX_TAG_CHARACTERS)],
        metadata={"example": "NOUN|Case=Acc"},
        **options,
    )


def annotator(**options: Any) -> fields.Str:
    def printable(value: str) -> None:
        if not (value.strip() and value.isprintable()):
            raise ValidationError("Give a name, without control characters.")

    return fields.Str(
        validate=[validate.Length(1, 100), printable],
        metadata=about("Who is labelling; it goes into the history.", "eleni"),
        **options,
    )


def new_tags() -> fields.Bool:
    return fields.Bool(
        load_default=False, metadata=about("Lets a tag outside the tag set join it.")
    )


def layer(description: str, **options: Any) -> fields.Str:
    length = validate.Length(1, 40)
    return fields.Str(validate=length, metadata=about(description, "entities"), **options)


def labels_in(
    item: Mapping[str, Any], default: str, tag: str = "tag", lemma: str = "lemma"
) -> dict[str, Any]:
    """Give by layer what a client sent as a tag, of its `layer` or a default one, and a lemma."""
    pairs = (item.get("layer", default), tag), (LEMMAS, lemma)
    return {layer: item[field] for layer, field in pairs if field in item}


class NamesField(fields.List[str]):
    """A list or, in a query or a form, names with commas between."""

    def __init__(self, name: fields.Str, most: int, description: str, **options: Any) -> None:
        length = validate.Length(1, most)
        super().__init__(name, validate=length, metadata=about(description), **options)

    def _deserialize(self, value: Any, *arguments: Any, **options: Any) -> list[str | None]:
        names = [name.strip() for name in value.split(",")] if isinstance(value, str) else value
        return super()._deserialize(names, *arguments, **options)


class LayersField(NamesField):
    def __init__(self, description: str) -> None:
        super().__init__(layer("A layer."), MAX_LAYERS + len(BUILT_IN_LAYERS), description)


def placeholder_tree() -> fields.Bool:
    described = (
        "Where CoNLL-U would lack a tree or UPOS, make them up for UD's validator and scorer."
    )
    return fields.Bool(metadata=about(described))


def role(description: str, **options: Any) -> fields.Str:
    return choice(ROLES, description, **options)


class VersionField(fields.Field[int | str]):
    """A version's number, or an alias."""

    def __init__(self) -> None:
        description = "A version's number or alias; `live` by default."
        super().__init__(metadata=about(description, type=["integer", "string"]), allow_none=True)

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> int | str:
        if isinstance(value, str) and 0 < len(value) <= 64:
            value = int(value) if value.isascii() and value.isdigit() else value
        if (type(value) is int and 0 <= value <= LARGEST) or (isinstance(value, str) and value):
            return value
        raise ValidationError("Give a version's number or an alias.")


class Shaped(fields.Field[Any]):
    """JSON that one of the core's types describes, or a list of such. It stays plain data."""

    def __init__(
        self, shape: type, description: str, *, many: bool = False, **options: Any
    ) -> None:
        self._shape = list[shape] if many else shape  # type: ignore[valid-type]
        kinds = ["array" if many else "object", *(["null"] if options.get("allow_none") else [])]
        schema = {"items": reference(shape)} if many else {"allOf": [reference(shape)]}
        super().__init__(metadata=about(description, type=kinds, **schema), **options)

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> Any:
        try:
            msgspec.convert(value, self._shape)
        except msgspec.ValidationError as error:
            raise ValidationError(f"{error}.") from error
        return value


class SentencesField(fields.Field[list[list[str]]]):
    """Sentences as lists of words. marshmallow's own lists would cost more than the tagging."""

    def __init__(self, **options: Any) -> None:
        items = {"type": "array", "items": {"type": "string"}}
        described = about("Sentences already cut into words.", type="array", items=items)
        super().__init__(metadata=described, **options)

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> list[list[str]]:
        try:
            return msgspec.convert(value, list[list[str]])
        except msgspec.ValidationError as error:
            raise ValidationError(f'{error}. Give lists of words, as [["Η", "γάτα"]].') from error


class FileOptionsSchema(Schema):
    format = choice(FORMATS, "By default a signature, the file's ending or its header decides.")
    encoding = fields.Str(
        validate=validate.Length(1, 40), metadata=about("UTF-8 by default.", "utf-8")
    )
    text_field = fields.Str(
        validate=validate.Length(1, 100),
        metadata=about("The field or column that holds a record's text.", "body"),
    )
    id_field = fields.Str(
        validate=validate.Length(1, 100),
        metadata=about("The field or column that holds a record's id.", "id"),
    )
    word_column = fields.Str(
        validate=validate.Length(1, 100),
        metadata=about("The column of a table's words: its heading, or its number from 1."),
    )
    tag_column = fields.Str(
        validate=validate.Length(1, 100),
        metadata=about("The column of their tags. It overrides the model's `column`."),
    )
    sheet = fields.Str(
        validate=validate.Length(1, 100), metadata=about("The name of an Excel workbook's sheet.")
    )
    main_text = fields.Bool(metadata=about("Keep only the main text of a web page."))
    presegmented = fields.Bool(metadata=about("Whether each line of raw text is one sentence."))
    layer = layer("The layer of a file's tags, where neither a header nor their spelling tells.")
    as_ = choice(
        READ_AS,
        "What the file's annotations are: labels by default. A tagger's output is refused without "
        "it. Predictions that an export marks word by word are always suggestions.",
        data_key="as",
    )
    skip_bad = fields.Bool(metadata=about("Pass over records that cannot be read, and name them."))


class PageSchema(Schema):
    limit = fields.Int(load_default=100, validate=validate.Range(1, 1000))
    cursor = fields.Int(
        load_default=0,
        validate=validate.Range(0, LARGEST),
        metadata=about("The `next` of the page before."),
    )


def page_of(items: Iterable[T], query: dict[str, Any]) -> tuple[list[T], int | None]:
    """Cut a page out of items by position. Also gives the next page's cursor, if there is one."""
    start, end = query["cursor"], query["cursor"] + query["limit"]
    page = list(islice(items, start, end + 1))
    return page[: query["limit"]], end if len(page) > query["limit"] else None
