"""Several annotators act at random, and the server must agree with a simple model after each act.

Every word of the corpus has a form of its own, so the model can know words by their forms.
"""

import random
import re
from collections import Counter
from dataclasses import dataclass

import pytest

from geiton.document import Sentence
from tests.fixtures import as_conllu

M = "/v1/models/team"
PEOPLE = ("anna", "babis", "chara")
POOL = ["αλφα βητα γαμα δελτα", "εψιλον ζητα ητα"]
LOOP = {"unit": "word", "answers_per_request": 2, "refit_after": 0}
STEPS = 70


@dataclass
class Said:
    """A label that someone gave."""

    form: str
    tag: str
    by: str
    change: int
    request: str | None = None
    """The word request that it answered; None for a review or an edit."""
    undone: bool = False


@dataclass
class Held:
    """A request on someone's screen."""

    id: str
    form: str
    sentence: str
    seen: int
    dispute: list[int] | None


class Team:
    def __init__(self, service, rng):
        self.service, self.rng = service, rng
        self.tags = ["ADV", "ADP", "PART"]
        self.said: list[Said] = []
        self.held: dict[str, Held] = {}
        self.answered: dict[str, list[tuple[Held, Said]]] = {who: [] for who in PEOPLE}
        self.skipped = set()
        self.rolled_back_at = 0
        self.seen = Counter()

    # What the corpus and the queue must hold.

    def standing(self, form):
        return [said for said in self.said if said.form == form and not said.undone]

    def label(self, form):
        return self.standing(form)[-1].tag if self.standing(form) else None

    def dispute(self, form):
        standing = self.standing(form)
        request = standing[-1].request if standing else None
        answers = [said for said in standing if request and said.request == request]
        return answers if len({said.tag for said in answers}) > 1 else []

    def is_stale(self, who, held, tag):
        if tag == self.label(held.form):
            return False
        if held.dispute and held.dispute != [said.change for said in self.dispute(held.form)]:
            return True
        unseen = [said for said in self.said[held.seen :] if said.form == held.form]
        return any(not s.undone and s.by != who and s.request != held.id for s in unseen)

    # What the server holds.

    def sentences(self):
        found = self.service.get(f"{M}/corpus/sentences", document="pool")["sentences"]
        return {sentence["id"]: sentence["words"] for sentence in found}

    def check(self):
        self.service.work("answers", "short")
        sentences = self.sentences().values()
        words = [word for sentence in sentences for word in sentence]
        forms = " ".join(POOL).split()
        assert [(w["form"], w["tag"]) for w in words] == [(f, self.label(f)) for f in forms]
        reviews = self.service.get(f"{M}/requests", kind="review")["requests"]
        quoted = [(form_of(r), re.findall(r"(\w+) chose (\w+)", r["reason"])) for r in reviews]
        due = [(f, [(s.by, s.tag) for s in self.dispute(f)]) for f in forms if self.dispute(f)]
        assert sorted(quoted) == sorted(due)
        self.seen["disputes"] += bool(due)
        body = {"sentences": [[word["form"] for word in s] for s in sentences]}
        served = self.service.post(f"{M}/tag", body)["sentences"]
        tags = {word["form"]: word["tag"] for sentence in served for word in sentence["words"]}
        assert set(tags.values()) <= set(self.tags)
        # A rollback may keep earlier labels out, but never a later one.
        later = {s.form: s.tag for s in self.said[self.rolled_back_at :] if not s.undone}
        assert {form: tags[form] for form in later} == later

    # What people do.

    def claim(self, who):
        kinds = self.rng.choice([["word"], ["word"], ["word", "review"]])
        if who not in self.held and (found := self.service.claim("team", who, kinds=kinds)):
            request, form = found[0], form_of(found[0])
            assert (who, request["id"]) not in self.skipped
            dispute = (
                [s.change for s in self.dispute(form)] if request["kind"] == "review" else None
            )
            assert dispute != []
            self.held[who] = Held(request["id"], form, request["sentence"], len(self.said), dispute)

    def answer(self, who):
        self.claim(who)
        if (held := self.held.pop(who, None)) is None:
            return
        tag = self.rng.choice(self.tags)
        is_refused = held.sentence not in self.sentences() or self.is_stale(who, held, tag)
        reply = self.service.answer({"id": held.id}, who, [tag], status=409 if is_refused else 200)
        self.seen["refusals" if is_refused else "reviews" if held.dispute else "answers"] += 1
        if is_refused:
            self.service.post(f"/v1/requests/{held.id}/release", {"annotator": who})
        else:
            said = Said(held.form, tag, who, reply["change"], None if held.dispute else held.id)
            self.note(said)
            self.answered[who].append((held, said))

    def undo(self, who):
        if self.answered[who] and who not in self.held:
            held, said = self.answered[who].pop()
            self.service.post(f"/v1/requests/{held.id}/undo", {"annotator": who})
            self.note(None, undoing=said)
            self.held[who] = held

    def skip(self, who):
        self.claim(who)
        if held := self.held.pop(who, None):
            self.service.post(f"/v1/requests/{held.id}/skip", {"annotator": who})
            self.skipped.add((who, held.id))

    def edit(self, who):
        sentence, words = self.rng.choice(list(self.sentences().items()))
        word, tag = self.rng.randrange(len(words)), self.rng.choice(self.tags)
        body = {"annotator": who, "labels": [{"word": word, "tag": tag}]}
        if change := self.service.post(f"{M}/corpus/sentences/{sentence}/labels", body)["change"]:
            self.note(Said(words[word]["form"], tag, who, change))

    def undo_from_history(self, who):
        if standing := [said for said in self.said if not said.undone]:
            said = self.rng.choice(standing)
            self.service.post(f"{M}/corpus/changes/{said.change}/undo", {"annotator": who})
            self.note(None, undoing=said)
            self.answered[said.by] = [
                pair for pair in self.answered[said.by] if pair[1] is not said
            ]

    def rename(self, who):
        old = self.rng.choice(self.tags)
        new = f"{old}x"
        self.service.post(f"{M}/tags/rename", {"annotator": who, "old": old, "new": new})
        self.tags[self.tags.index(old)] = new
        for said in self.said:
            said.tag = new if said.tag == old else said.tag

    def split(self, who):
        sentence, words = self.rng.choice(list(self.sentences().items()))
        if len(words) > 1:
            body = {"annotator": who, "word": self.rng.randrange(1, len(words)), "confirm": True}
            self.service.post(f"{M}/corpus/sentences/{sentence}/split", body)

    def roll_back(self, _):
        versions = self.service.get(f"{M}/versions", all=True)["versions"]
        self.service.put(f"{M}/aliases/live", {"version": self.rng.choice(versions)["version"]})
        self.rolled_back_at = len(self.said)

    def note(self, said, undoing=None):
        if undoing:
            undoing.undone = True
        else:
            self.said.append(said)


def form_of(request):
    (target,) = request["targets"]
    return request["words"][target]["form"]


WEIGHTS = {
    **{Team.answer: 20, Team.claim: 5, Team.undo: 7, Team.skip: 1, Team.edit: 2},
    **{Team.undo_from_history: 5, Team.rename: 2, Team.split: 1, Team.roll_back: 2},
}


def play(service, seed):
    rng = random.Random(seed)
    team = Team(service, rng)
    service.create("team", engine="classic", loop=LOOP)
    service.upload("team", as_conllu([Sentence.of(["πολύ", "από", "να"], team.tags)]))
    service.run("train", "team")
    service.upload("team", as_conllu(Sentence.of(text.split()) for text in POOL), "pool.conllu")
    for act in rng.choices(list(WEIGHTS), list(WEIGHTS.values()), k=STEPS):
        act(team, rng.choice(PEOPLE))
        team.check()
    return team.seen


@pytest.mark.parametrize("seed", range(3))
def test_the_corpus_and_the_reviews_follow_from_what_people_did(service, seed):
    seen = play(service, seed)
    assert seen["answers"] > 5
    assert seen["disputes"]
