"""Refuses a reading that makes no sense, whatever the format, and names the likely cause."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from geiton.errors import FormatError
from geiton.formats import schemes
from geiton.formats.drafts import Draft
from geiton.formats.source import quoted
from geiton.settings import Settings
from geiton.text.spelling import Speller

_COUNTER = re.compile(r"\D{0,10}(?:\d{1,9}[-._:])?(\d{1,9})[.)]?")
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")
_SAMPLE_WORDS = 20_000
_SPELLER = Speller()
_AS_TEXTS = "If each row holds a text, choose the format csv and name its column with text_field."
_CHOOSE = "If another column has the tags, name it with the setting 'column'."


def check(drafts: Sequence[Draft], settings: Settings, name: str) -> None:
    words = [word for draft in drafts[:_SAMPLE_WORDS] for word in _words(draft)][:_SAMPLE_WORDS]
    labelled = [(form, tag) for form, tag in words if tag is not None]
    cause = _fault_of_words([form for form, _ in words])
    if not cause and labelled and settings.column is None:
        cause = _fault_of_tags(labelled)
    if cause:
        raise FormatError(name, None, cause)


def resembles(form: str, lemma: str) -> bool:
    """Tell whether a value could be a word's lemma, by their first letters."""
    one, other = (_SPELLER.bare(word[:20]) for word in (form, lemma))
    return one == other or (not lemma.isupper() and len(one) > 2 and one[:3] == other[:3])


def _words(draft: Draft) -> Iterator[tuple[str, str | None]]:
    return zip(draft.forms, draft.tags, strict=True)


def _fault_of_words(forms: Sequence[str]) -> str | None:
    counts = [int(found[1]) if (found := _COUNTER.fullmatch(form)) else None for form in forms]
    steps = sum(None not in (a, b) and b == (a or 0) + 1 for a, b in pairwise(counts))
    if steps >= 2 and 3 * steps > len(forms) > 10 * counts.count(None):
        return (
            f"The words would be {', '.join(map(quoted, forms[:3]))}, which count up, so they are "
            "probably row numbers or ids. Give the file a header that names its columns, such as "
            "id, word and tag."
        )
    if 2 * sum(form.count(" ") >= 2 for form in forms) > len(forms):
        longest = max(forms[:10], key=len)
        return f"The words would be whole sentences, such as {quoted(longest)}. {_AS_TEXTS}"
    return None


def _fault_of_tags(labelled: Sequence[tuple[str, str]]) -> str | None:
    forms, tags = {form for form, _ in labelled}, {tag for _, tag in labelled}
    if schemes.are_upos(tags) or schemes.are_entities(tags):
        return None
    example = f"{quoted(labelled[0][1])} for {quoted(labelled[0][0])}"
    spaces = 1 if len(tags) == len(labelled) > 1 else 2
    phrases = sum(tag.count(" ") >= spaces and not tag.isupper() for _, tag in labelled)
    if 2 * phrases > len(labelled):
        return f"The tags would be whole sentences, such as {example}. {_AS_TEXTS}"
    if len(forms) >= 3 and 2 * sum(resembles(*pair) for pair in set(labelled)) > len(forms):
        return f"The tags would be lemmas or spellings of the words, such as {example}. {_CHOOSE}"
    are_many = len(tags) > 0.8 * len(forms)
    if all(map(_NUMBER.fullmatch, tags)) and (len(tags) > 100 or (are_many and len(tags) >= 8)):
        return f"The tags would be counts, scores or offsets, such as {example}. {_CHOOSE}"
    are_words = 2 * sum(tag[3:].islower() and tag.isalpha() for tag in tags) > len(tags)
    fewest = 8 if are_words else 20 if len(tags) >= len(forms) else 60
    if are_many and len(tags) >= fewest:
        return (
            f"There would be {len(tags):,} different tags for {len(forms):,} different words, such "
            f"as {example}. They are probably lemmas, translations or ids, or the columns are the "
            f"other way round. {_CHOOSE}"
        )
    return None
