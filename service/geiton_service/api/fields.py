"""The old home of `geiton_service.http.fields`."""

from geiton_service.http.fields import (
    LARGEST,
    NUMBER,
    FileOptionsSchema,
    PageSchema,
    SentencesField,
    Shaped,
    VersionField,
    about,
    annotator,
    choice,
    name,
    new_tags,
    page_of,
    role,
    tag,
    whole,
)

__all__ = [
    "LARGEST",
    "NUMBER",
    "FileOptionsSchema",
    "PageSchema",
    "SentencesField",
    "Shaped",
    "VersionField",
    "about",
    "annotator",
    "choice",
    "name",
    "new_tags",
    "page_of",
    "role",
    "tag",
    "whole",
]
