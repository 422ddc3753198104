"""A named feature of a word in its sentence, declared as data."""

from typing import Literal, Self

from msgspec import Struct, structs

MAX_OFFSET = 10
MAX_SIZE = 20
MAX_NAME_CHARACTERS = 100
HEAD = "head"
"""As an `attribute`: a tag without its features, which in a treebank is the part of speech."""

FLAGS = {
    "capital": "initial capital",
    "all_capitals": "all capitals",
    "digit": "digit",
    "hyphen": "hyphen",
    "apostrophe": "apostrophe",
    "dot": "dot",
    "comma": "comma",
    "latin": "Latin letter",
}

# For each kind, the fields that it needs and the fields that it may have.
KINDS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "form": ((), ()),
    "bare": ((), ()),
    "ending": (("size",), ()),
    "beginning": (("size",), ()),
    "stem": (("size",), ()),
    "letter": (("size",), ()),
    "shape": ((), ()),
    "length": ((), ()),
    **dict.fromkeys(FLAGS, ((), ())),
    "word_list": (("word_list",), ()),
    "ambitag": ((), ("size", "attribute")),
    "tag": ((), ("attribute",)),
}


class Feature(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """One property, `kind`, of the word that stands `offset` places from the one to tag."""

    kind: str
    offset: int = 0
    size: int | None = None
    """A number of letters. With `ambitag`: the tags seen with an ending of that length."""
    attribute: str | None = None
    """With `tag` or `ambitag`: one part of the tags, such as `head` or `Case`."""
    word_list: str | None = None
    """With `word_list`: the name of one of the settings' lists."""
    only: Literal["known", "unknown"] | None = None
    """Keeps the feature to the classic engine's memory for known words, or for unknown ones."""

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            kinds = ", ".join(KINDS)
            raise ValueError(f"{self.kind[:40]!r} is not a kind of feature; choose from {kinds}")
        self._check_fields()
        if abs(self.offset) > MAX_OFFSET:
            raise ValueError(f"offset {self.offset} is not between -{MAX_OFFSET} and {MAX_OFFSET}")
        if self.size is not None and not 1 <= self.size <= MAX_SIZE:
            raise ValueError(f"size {self.size} is not between 1 and {MAX_SIZE}")
        if self.kind == "tag" and self.offset >= 0:
            raise ValueError(
                f"a 'tag' feature needs a negative offset, not {self.offset}, as only earlier "
                "words have been tagged; use 'ambitag' for this word and later ones"
            )

    def _check_fields(self) -> None:
        needed, optional = KINDS[self.kind]
        for field in ("size", "attribute", "word_list"):
            value = getattr(self, field)
            if value is None and field in needed:
                raise ValueError(f"a feature of kind {self.kind!r} needs `{field}`")
            if value is not None and field not in needed + optional:
                raise ValueError(f"a feature of kind {self.kind!r} takes no `{field}`; drop it")
            if isinstance(value, str) and not 1 <= len(value) <= MAX_NAME_CHARACTERS:
                raise ValueError(f"`{field}` must have 1 to {MAX_NAME_CHARACTERS} characters")

    @property
    def reads_tags(self) -> bool:
        """Whether the value depends on labels, and not on spelling alone."""
        return self.kind in ("ambitag", "tag")

    @property
    def name(self) -> str:
        """The feature in plain words, such as "last 2 letters of the next word"."""
        return f"{self._property}, for {self.only} words" if self.only else self._property

    @property
    def _property(self) -> str:
        word = _place(self.offset)
        letters = "letter" if self.size == 1 else f"{self.size} letters"
        part = {None: "tag", HEAD: "main tag"}.get(self.attribute, self.attribute)
        if self.kind in FLAGS:
            return f"{FLAGS[self.kind]} in {word}"
        if self.kind == "ambitag":
            source = f"the last {letters} of {word}" if self.size else word
            return f"every {part} seen with {source}"
        return {
            "bare": f"{word} without accents",
            "ending": f"last {letters} of {word}",
            "beginning": f"first {letters} of {word}",
            "stem": f"{word} less its last {letters}",
            "letter": f"letter {self.size} from the end of {word}",
            "word_list": f"{word} is on the list {self.word_list!r}",
            "tag": f"{part} given to {word}",
        }.get(self.kind, f"{self.kind} of {word}")

    def at(self, offset: int) -> Self:
        """Ask the same of another word, for known and unknown words alike."""
        return structs.replace(self, offset=offset, only=None)

    @property
    def unrestricted(self) -> Self:
        return self.at(self.offset)


def _place(offset: int) -> str:
    near = {-1: "the previous word", 0: "the word", 1: "the next word"}
    return near.get(offset, f"the word {abs(offset)} {'before' if offset < 0 else 'after'}")
