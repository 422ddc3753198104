"""The explanations that annotators see: why a question is asked, or a label is suspect."""

from collections.abc import Sequence

import numpy as np
from more_itertools import split_before
from numpy.typing import NDArray

from geiton import entities, labels
from geiton.active.corpus import FlatCorpus, Positions
from geiton.layers import kind_of
from geiton.results import Word
from geiton.settings import Layer
from geiton.trees import ROOT, parse_arc

AT_RANDOM = "Picked at random."

_CONFIDENT = 0.9
_MIN_RUNNER_UP = 0.05
_MIN_FREQUENCY = 3
_MAX_NAMED_WORDS = 3
_MAX_NAMED_FEATURES = 3


def explain(
    words: Sequence[Word], targets: Sequence[int], note: str = "", *, unit: str = "word"
) -> str:
    """Give a question's reason, from the tagged `words` of its sentence.

    `targets`, `note` and `unit` are those of the question. A model learns while a question waits,
    so call this again on the words that are shown with it.

        [words] = tagger.tag([["Το", "είδα"]], alternatives=1)
        explain(words, [0])  # Such as '“Το” could be DET (55%) or PRON (41%).'
    """
    asked = [words[target] for target in targets]
    uncertainty = _explain_lemma(asked[0]) if unit == "lemma" else _explain_tags(asked)
    return f"{uncertainty} {note}".strip()


def _explain_tags(asked: Sequence[Word]) -> str:
    matched = (w for w in asked if w.decided_by == "pattern" and w.tag != entities.OUTSIDE)
    runs = split_before(matched, lambda word: not word.tag.startswith("I-"))
    matches = [" ".join(word.form for word in run) for run in runs]
    if not matches:
        return _explain_doubt(asked)
    is_sure = all(word.confidence >= _CONFIDENT for word in asked)
    found = f"Patterns match {quoted(list(dict.fromkeys(matches))[:_MAX_NAMED_WORDS])}."
    return found if is_sure else f"{found} {_explain_doubt(asked)}"


def _explain_doubt(asked: Sequence[Word]) -> str:
    least_sure = sorted(asked, key=lambda word: word.confidence)
    unsure = [word for word in least_sure if word.confidence < _CONFIDENT]
    if len(unsure) <= 1:
        return _explain_tag(least_sure[0])
    forms = quoted(list(dict.fromkeys(word.form for word in unsure[:_MAX_NAMED_WORDS])))
    new = sum(not word.known for word in asked)
    novelty = f" {new} {'has' if new == 1 else 'have'} no labelled example yet." if new else ""
    among = f"{len(unsure)} of {len(asked)}" if len(unsure) < len(asked) else len(unsure)
    above_all = ", above all" if len(unsure) > _MAX_NAMED_WORDS else ":"
    return f"The tagger is unsure of {among} words{above_all} {forms}.{novelty}"


def _explain_tag(word: Word) -> str:
    form, novelty = quoted([word.form]), "" if word.known else " It has no labelled example yet."
    if not word.alternatives or (runner_up := word.alternatives[0]).confidence < _MIN_RUNNER_UP:
        return f"The tagger is {_how_sure(word.confidence)} of {form}.{novelty}"
    one, other = contrast(word.tag, runner_up.tag)
    first, second = percent(word.confidence), percent(runner_up.confidence)
    return f"{form} could be {one} ({first}) or {other} ({second}).{novelty}"


def _explain_lemma(word: Word) -> str:
    form = quoted([word.form])
    if word.lemma is None or word.lemma_confidence is None:
        return f"The tagger has no lemma for {form} yet."
    lemma = quoted([word.lemma])
    return f"The tagger is {_how_sure(word.lemma_confidence)} that the lemma of {form} is {lemma}."


def _how_sure(confidence: float) -> str:
    return f"{'' if confidence >= _CONFIDENT else 'only '}{percent(confidence)} sure"


def frequency(words: FlatCorpus, targets: Positions) -> str:
    """Tell how common a lone target is. `words` may be only a sample of the corpus."""
    count = words.frequency[words.form[targets[0]]]
    if len(targets) > 1 or count < _MIN_FREQUENCY:
        return ""
    return f"Words spelled like it occur at least {times(int(count))}."


def from_base(words: FlatCorpus, targets: Positions) -> str:
    """Name the targets whose tag rests on the base alone."""
    forms = list(dict.fromkeys(map(words.text, targets[:_MAX_NAMED_WORDS])))
    return f"The base's tag for {quoted(forms)} may not be yours." if forms else ""


def cold_start(words: FlatCorpus, targets: Positions) -> str:
    """Explain a question that was chosen with no tagger, in words that stay true once there is."""
    if len(targets) > 1:
        return "This sentence adds common words to a varied start."
    form = quoted([words.text(targets[0])])
    return f"{form} adds variety. {frequency(words, targets)}".strip()


def dissent(
    forms: Sequence[str],
    layer: Layer,
    targets: Sequence[int],
    one: tuple[str, Sequence[str | None]],
    other: tuple[str, Sequence[str | None]],
) -> str:
    """Say where two named readings of a sentence first differ among the targets, if they do."""
    (name, ones), (other_name, others) = one, other
    pairs = ((word, ones[word], others[word]) for word in targets)
    differing = [(w, a, b) for w, a, b in pairs if a and b and not kind_of(layer).agree(a, b)]
    if not differing:
        return ""
    word, first, second = differing[0]
    if layer.kind == "span":
        first, second = (_entity_at(forms, own, word) for own in (ones, others))
        return f"{name} and {other_name} disagree: {first} or {second}."
    if layer.kind == "tag":
        first, second = contrast(first, second)
    return f"{name} and {other_name} disagree on {quoted([forms[word]])}: {first} or {second}."


def _entity_at(forms: Sequence[str], tags: Sequence[str | None], word: int) -> str:
    spans = (span for span in entities.spans(tags) if span[0] <= word < span[1])
    named = (f"{quoted([' '.join(forms[start:end])])} as {label}" for start, end, label in spans)
    return next(named, f"{quoted([forms[word]])} as no entity")


def disagreement(words: FlatCorpus, targets: Positions, votes: NDArray[np.int32]) -> str:
    """Name the target that divides a committee most, if any does."""
    distinct = [len(set(row)) for row in votes[targets].tolist()]
    if max(distinct) == 1:
        return ""
    form = quoted([words.text(targets[np.argmax(distinct)])])
    return f"A committee of {votes.shape[1]} taggers gave {form} {max(distinct)} different tags."


def percent(probability: float) -> str:
    """Round as the page does: halves go up, and nothing is certain or impossible."""
    if probability > 0.99:
        return ">99%"
    return "<1%" if probability < 0.01 else f"{int(100 * probability + 0.5)}%"


def contrast(first: str, second: str) -> tuple[str, str]:
    """Name two tags by what sets them apart: `Case=Nom` and `Case=Acc`, or `DET` and `PRON`."""
    one, other = labels.parse(first), labels.parse(second)
    if one.head and other.head and one.head != other.head:
        return one.head, other.head
    ones, others = dict(one.features), dict(other.features)
    names = [name for name in ones if others.get(name, ones[name]) != ones[name]][
        :_MAX_NAMED_FEATURES
    ]
    if not names:
        return first, second
    own, theirs = ("|".join(f"{name}={tag[name]}" for name in names) for tag in (ones, others))
    return own, theirs


def arc_name(forms: Sequence[str], arc: str) -> str:
    """Name an arc by its head's form: `the obj of “βλέπει” (3)`, or `the root`."""
    head, relation = parse_arc(arc)
    if head == ROOT:
        return "the root"
    role = "a dependent" if relation == labels.NOTHING else f"the {relation}"
    return f"{role} of {quoted(forms[head - 1 : head] or ['?'])} ({head})"


def quoted(forms: Sequence[str]) -> str:
    """List forms as in: “το”, “σπίτι” and “μας”."""
    *leading, last = (f"“{form}”" for form in forms)
    return f"{', '.join(leading)} and {last}" if leading else last


def times(count: int) -> str:
    return "once" if count == 1 else f"{count:,} times"
