"""Works out what a file adds to a corpus."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec import Struct, structs

from geiton import labels
from geiton.corpus import Sentence
from geiton.errors import LimitError
from geiton.runtime.limits import MAX_TAGS
from geiton.server.ledger.changes import ROLES, UPLOAD, Add, Join, Role, SetLabels, Step
from geiton.server.ledger.entries import Entry
from geiton.server.ledger.state import Ledger

ROLE_COMMENTS: dict[Role, str] = {role: f"# geiton_role = {role}" for role in ("dev", "test")}
"""An export marks these, so that uploading it again does not train on them."""


class ImportReport(Struct, kw_only=True):
    """What an upload held, and what became of it."""

    sentences: int = 0
    words: int = 0
    labelled: int = 0
    added: int = 0
    """Sentences that were new."""
    joined: int = 0
    """Known sentences that got labels."""
    duplicates: int = 0
    """Sentences that brought nothing new."""
    conflicts: int = 0
    """Words whose label differs from one in the corpus; they go to review."""
    test_overlap: int = 0
    """Sentences that are both among the test sentences and outside them."""
    upload: int | None = None
    """The change's number, for taking it back. None if nothing changed."""


class Conflict(Struct, frozen=True):
    entry: str
    word: int
    form: str
    held: str
    arrived: str
    current: str
    """The word's label once the upload is in."""


@dataclass
class ImportPlan:
    steps: list[Step] = field(default_factory=list)
    conflicts: list[Conflict] = field(default_factory=list)
    report: ImportReport = field(default_factory=ImportReport)


def new_id() -> str:
    return secrets.token_hex(8)


def check_tag_count(tags: set[str]) -> None:
    if len(tags) > MAX_TAGS:
        raise LimitError(
            "The number of tags in the model",
            len(tags),
            MAX_TAGS,
            "Check that the labels come from the right column.",
        )


def plan_import(ledger: Ledger, sentences: Sequence[Sentence], role: Role | None) -> ImportPlan:
    """Plan an upload. Without a role, sentences are for training unless an export marked them."""
    check_tag_count({tag for s in sentences for tag in s.tags if tag} | ledger.tag_counts.keys())
    plan = ImportPlan()
    arriving = [_placed(ledger, sentence, role) for sentence in sentences]
    seen = {(key, own_role) for key, sentence, own_role in arriving if sentence.labelled}
    in_file = {(key, own_role) for key, _, own_role in arriving}
    matched: set[str] = set()
    for key, sentence, own_role in arriving:
        twins = ledger.twins(key, own_role)
        if sentence.labelled:
            _plan_labelled(plan, ledger, sentence, own_role, twins, matched)
        elif twins or (key, own_role) in seen:
            plan.report.duplicates += 1
            plan.steps += [Join(twins[0].id)] if twins and (key, own_role) not in seen else []
        else:
            _add(plan, sentence, own_role)
        seen.add((key, own_role))
        others = [other for other in ROLES if (other == "test") != (own_role == "test")]
        plan.report.test_overlap += any(
            ledger.twins(key, other) or (key, other) in in_file for other in others
        )
        plan.report.words += len(sentence.forms)
        plan.report.labelled += sentence.labelled
    plan.report.sentences = len(sentences)
    plan.report.conflicts = len(plan.conflicts)
    return plan


def _placed(ledger: Ledger, sentence: Sentence, role: Role | None) -> tuple[str, Sentence, Role]:
    """Give a sentence's key, the sentence without an export's mark, and its role."""
    key = sentence.key
    for marked, comment in ROLE_COMMENTS.items():
        if comment in sentence.comments:
            comments = tuple(line for line in sentence.comments if line != comment)
            return key, structs.replace(sentence, comments=comments), role or marked
    if role is None and not ledger.twins(key, "train"):
        # One that was set aside unlabelled, as a dev sample of the pool is, must stay aside.
        for twin in (*ledger.twins(key, "dev"), *ledger.twins(key, "test")):
            if all(ledger.record(number).source != UPLOAD for number, _ in ledger.standing(twin)):
                return key, sentence, twin.role
    return key, sentence, role or "train"


def _add(plan: ImportPlan, sentence: Sentence, role: Role) -> str:
    step = Add(new_id(), sentence, role)
    plan.steps.append(step)
    plan.report.added += 1
    return step.id


def _plan_labelled(
    plan: ImportPlan,
    ledger: Ledger,
    sentence: Sentence,
    role: Role,
    twins: list[Entry],
    matched: set[str],
) -> None:
    known = _match(sentence, twins, matched)
    if known is None:
        entry_id = _add(plan, sentence, role)
        if twins:
            _note_conflicts(
                plan, entry_id, twins[-1], dict(enumerate(sentence.tags)), sentence.tags
            )
        return
    matched.add(known.id)
    gains_details = known.sentence.sent_id is None and bool(sentence.sent_id or sentence.rows)
    plan.steps.append(Join(known.id, sentence if gains_details else None))
    # All its labels are recorded, so that they stand if an earlier upload is taken back.
    plan.steps.append(SetLabels(known.id, {w: tag for w, tag in enumerate(sentence.tags) if tag}))
    if news := _news(ledger, known, sentence):
        plan.report.joined += 1
        _note_conflicts(plan, known.id, known, news, ledger.tags_after_upload(known, news))
    else:
        plan.report.duplicates += 1


def _match(sentence: Sentence, twins: list[Entry], matched: set[str]) -> Entry | None:
    """Find the known sentence that this one is. A labelled twin with another id is another one."""
    fallback = None
    for twin in twins:
        if twin.id in matched:
            continue
        own_id = twin.sentence.sent_id
        if sentence.sent_id in (own_id, twin.id):
            return twin
        if None in (own_id, sentence.sent_id) or not twin.sentence.labelled:
            fallback = fallback or twin
    return fallback


def _news(ledger: Ledger, known: Entry, sentence: Sentence) -> dict[int, str | None]:
    """Keep the labels that are neither current nor what the last upload already said."""
    uploaded: dict[int, str | None] = {}
    for number, given in ledger.standing(known):
        if ledger.record(number).source == UPLOAD:
            uploaded.update(given)
    return {
        word: tag
        for word, tag in enumerate(sentence.tags)
        if tag not in (None, uploaded.get(word), known.sentence.tags[word])
    }


def _note_conflicts(
    plan: ImportPlan,
    entry_id: str,
    known: Entry,
    arrived: dict[int, str | None],
    outcome: Sequence[str | None],
) -> None:
    for word, tag in arrived.items():
        held = known.sentence.tags[word]
        if tag and held and not labels.agree(held, tag):
            form = known.sentence.forms[word]
            plan.conflicts.append(Conflict(entry_id, word, form, held, tag, outcome[word] or tag))
