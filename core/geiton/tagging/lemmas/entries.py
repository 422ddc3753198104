"""The forms whose lemmas a model knows."""

from typing import Annotated, Self

from msgspec import Meta, Struct

from geiton.tagging.lemmas.rules import SHAPES, STYLES, EditRule, edit_rule, in_style, shape_of
from geiton.text.spelling import Speller

FROM_BASE, FROM_CORPUS = range(2)
"""An entry's priority. Corrections since the fit have higher ones, the latest the highest."""
_Text = Annotated[str, Meta(min_length=1)]
_Number = Annotated[int, Meta(ge=0, lt=2**31)]


class LemmaEntry(Struct, frozen=True, array_like=True, gc=False):
    """A form, its tag and its lemma. Model files hold these fields, in this order."""

    form: _Text
    tag: _Text
    lemma: _Text
    priority: _Number
    # The rest follows from the above. It is stored so that a model loads quickly.
    lower_form: _Text
    lower_lemma: _Text
    rule: EditRule
    shape: Annotated[int, Meta(ge=0, lt=SHAPES)]
    styles: Annotated[int, Meta(ge=0, lt=2**STYLES)]
    """A bit for each style of letter case that gives this lemma."""

    @classmethod
    def of(cls, form: str, tag: str, lemma: str, priority: int, speller: Speller) -> Self:
        lower_form, lower_lemma = speller.lower(form), speller.lower(lemma)
        rule = edit_rule(lower_form, lower_lemma)
        styles = sum((in_style(s, lower_lemma, form) == lemma) << s for s in range(STYLES))
        return cls(
            form, tag, lemma, priority, lower_form, lower_lemma, rule, shape_of(form), styles
        )
