"""Trees on a server: uploading and correcting them, and the parser that learns from them."""

import pytest

from geiton import Sentence
from tests.fixtures import as_conllu
from tests.trees import treebank

M = "/v1/models/el"
WORDS = ["Η", "Άννα", "βλέπει", "τον", "Νίκο"]
TREE = ["2:det", "3:nsubj", "0:root", "5:det", "3:obj"]
NEW_ROOT = {2: "5:acl", 4: "0:root"}


def file_of(arcs, comments="", deps=None):
    """Write one sentence as an annotation tool does, with `_` for a word that has no arc yet."""
    rows = [
        [str(word), form, *"____", *(arc or "_:_").split(":", 1), graph, "_"]
        for word, (form, arc, graph) in enumerate(zip(WORDS, arcs, deps or "_____", strict=True), 1)
    ]
    body = "".join("\t".join(row) + "\n" for row in rows)
    return f"# sent_id = a\n# text = {' '.join(WORDS)}\n{comments}{body}\n"


class Stored:
    """The first sentence of the corpus."""

    def __init__(self, service):
        self.service = service

    def upload(self, arcs, **options):
        return self.service.upload("el", file_of(arcs, **options), "a.conllu")

    @property
    def route(self):
        first = self.service.get(f"{M}/corpus/sentences")["sentences"][0]
        return f"{M}/corpus/sentences/{first['id']}"

    @property
    def arcs(self):
        words = self.service.get(self.route)["words"]
        return [word.get("labels", {}).get("syntax") for word in words]

    def send(self, *labels, status=None, **options):
        body = {"labels": labels, "annotator": "eleni", **options}
        return self.service.post(f"{self.route}/labels", body, status=status)

    def correct(self, arcs, **options):
        items = ({"word": word, "layer": "syntax", "tag": arc} for word, arc in arcs.items())
        return self.send(*items, **options)


def tree_with(arcs):
    return [arcs.get(word, arc) for word, arc in enumerate(TREE)]


@pytest.fixture
def stored(service):
    service.create("el", loop={"refit_after": 0})
    return Stored(service)


@pytest.fixture
def parsed(stored):
    stored.upload(TREE)
    stored.service.put(f"{M}/tags", {"layer": "syntax", "tags": ["acl", "nmod"]})
    return stored


@pytest.mark.parametrize(
    ("item", "arc"),
    [
        ({"layer": "syntax", "tag": "2:nmod"}, "2:nmod"),
        ({"head": 2, "deprel": "nmod"}, "2:nmod"),
        ({"head": 2, "was": "3:obj"}, "2:obj"),
        ({"deprel": "nmod", "tag": "PROPN"}, "3:nmod"),
        ({"layer": "syntax", "tag": None}, None),
    ],
)
def test_an_arc_or_half_of_one_is_corrected_and_undone(service, parsed, item, arc):
    change = parsed.send({"word": 4, **item})["change"]
    assert parsed.arcs == tree_with({4: arc})
    *_, row, _ = service.get(f"{M}/corpus").text.splitlines()
    assert ":".join(row.split("\t")[6:8]) == (arc or "_:_")
    last = service.get(parsed.route)["layer_history"]["syntax"][-1]
    assert (last["change"], last["word"], last["tag"], last["by"]) == (change, 4, arc, "eleni")
    service.post(f"{M}/corpus/changes/{change}/undo")
    assert parsed.arcs == TREE


@pytest.mark.parametrize(
    ("item", "said"),
    [
        ({"word": 4, "head": 6}, "not among the sentence's 5 word(s)"),
        ({"word": 4, "head": 5}, "“Νίκο” (5:obj) is its own head"),
        ({"word": 4, "head": 4}, "cycle: “τον” (5:det), “Νίκο” (4:obj)"),
        ({"word": 4, "head": 0, "deprel": "root"}, "more than one root"),
        ({"word": 4, "head": 0}, "The head 0 and the relation root go together"),
        ({"word": 4, "deprel": "root"}, "The head 0 and the relation root go together"),
        ({"word": 4, "deprel": "nsbj"}, "The closest are 'nsubj'"),
        ({"word": 4, "layer": "syntax", "tag": "obj"}, "like 3:nsubj"),
        ({"word": 4, "layer": "syntax", "tag": "2:obj", "head": 2}, "not as both"),
        ({"word": 5, "head": 1}, "no word 5"),
    ],
)
def test_an_edit_that_leaves_no_tree_is_refused(parsed, item, said):
    assert said in str(parsed.send({"word": 0, "head": 3}, item, status=422))
    assert parsed.arcs == TREE


def test_a_root_is_moved_in_one_edit(parsed):
    parsed.correct(NEW_ROOT)
    assert parsed.arcs == tree_with(NEW_ROOT)


def test_outside_ud_a_root_keeps_its_own_relation(stored):
    stored.upload(tree_with({2: "0:Pred"}))
    stored.correct({2: "5:obj", 4: "0:Pred"})
    assert stored.arcs == tree_with({2: "5:obj", 4: "0:Pred"})


def test_a_files_relation_without_a_head_waits_for_one(service, stored):
    stored.upload(tree_with({0: "_:det", 1: "_:det"}))
    stored.send({"word": 0, "head": 2})
    assert service.get(f"{M}/corpus").text == file_of(tree_with({1: "_:det"}))


def test_a_stale_correction_is_refused(parsed):
    parsed.send({"word": 4, "head": 2}, annotator="babis")
    refusal = parsed.send({"word": 4, "deprel": "nmod", "was": "3:obj"}, status=409)
    assert "from 3:obj to 2:obj since you saw it, by babis" in refusal["detail"]


def test_a_word_without_an_arc_takes_a_head_but_no_relation_alone(service, stored):
    stored.upload([None] * 5)
    assert "Give `head` too" in stored.send({"word": 0, "deprel": "det"}, status=422)["detail"]
    stored.send({"word": 0, "head": 2}, {"word": 2, "head": 0})
    assert stored.arcs == ["2:_", None, "0:root", None, None]
    stored.send({"word": 0, "deprel": "det"})
    exported = service.get(f"{M}/corpus").text
    assert exported.endswith(file_of(["2:det", None, "0:root", None, None]))
    assert service.upload("el", exported, "a.conllu")["upload"] is None


def test_after_an_undo_the_older_arc_of_a_cycle_gives_way(service, parsed):
    first = parsed.correct({3: "3:det"})["change"]
    second = parsed.correct({4: "4:obj"})["change"]
    service.post(f"{M}/corpus/changes/{first}/undo")
    assert parsed.arcs == tree_with({3: None, 4: "4:obj"})
    service.post(f"{M}/corpus/changes/{second}/undo")
    assert parsed.arcs == TREE


def test_a_copy_with_another_tree_takes_a_correction_and_stays_a_tree(service, parsed):
    other = tree_with({3: "3:det", 4: "4:obj"})
    service.upload("el", as_conllu([Sentence.of(WORDS, syntax=other)]))
    parsed.correct({3: "5:nmod"})
    copy = service.get(f"{M}/corpus/sentences")["sentences"][1]["words"]
    assert [w.get("labels", {}).get("syntax") for w in copy] == tree_with({3: "5:nmod", 4: None})


def test_a_tree_is_drawn_over_several_uploads(service, stored):
    signed = "# user_id = eleni\n# timestamp = 1700000000000\n"
    report = stored.upload(["2:det", "3:_", None, None, None], comments=signed)
    assert (report["layers"], report["warnings"]) == ({"syntax": 2}, [])
    assert stored.upload([None, "3:nsubj", "0:root", "5:det", "3:obj"])["enriched"] == 1
    assert stored.arcs == TREE
    assert stored.upload([None, "1:nsubj", None, None, None])["conflicts"] == 0
    assert stored.arcs == tree_with({0: None, 1: "1:nsubj"})


def test_a_files_faulty_tree_is_kept_and_named_and_can_be_mended(service, stored):
    faulty = tree_with({1: "0:root"})
    (warning,) = stored.upload(faulty)["warnings"]
    assert "line 4: The sentence has more than one root" in warning
    stored.correct({3: "3:det"})
    assert stored.arcs == tree_with({1: "0:root", 3: "3:det"})
    stored.correct({1: "3:nsubj"}, new_tags=True)
    assert stored.arcs == tree_with({3: "3:det"})


def test_an_upload_never_overrules_peoples_arcs_and_they_are_reviewed_together(service, parsed):
    parsed.correct(NEW_ROOT)
    drawn = tree_with({1: "0:root", 2: "2:acl", 4: "3:nmod"})
    assert parsed.upload(drawn)["conflicts"] == 2
    assert parsed.arcs == tree_with({1: None} | NEW_ROOT)
    (review,) = service.claim("el", "babis", 5, layers=["syntax"])
    shown = [review["words"][word] for word in review["targets"]]
    assert [(word["head"], word["tag"]) for word in shown] == [(5, "5:acl"), (0, "0:root")]
    service.answer(review, "babis", [word["alternatives"][0]["tag"] for word in shown])
    assert parsed.arcs == drawn


def test_a_corrected_arc_outlasts_a_mended_sentence(service, parsed):
    parsed.correct({4: "2:nmod"})
    mended = file_of([None] * 5).replace("Η Άννα", "Ναι Η Άννα").splitlines()[:2]
    mended += [f"{n}\t{form}" + "\t_" * 8 for n, form in enumerate(["Ναι", *WORDS], 1)]
    service.upload("el", "\n".join(mended), "a.conllu", existing="update")
    assert parsed.arcs == [None, "3:det", "4:nsubj", "0:root", "6:det", "3:nmod"]


def test_deps_follow_arcs_and_neither_the_file_nor_the_export_is_news(service, stored):
    graph = [*TREE[:4], "3:obj:acc"]
    stored.upload(TREE, deps=graph)
    stored.correct({4: "3:nsubj"})
    exported = service.get(f"{M}/corpus").text
    assert exported == file_of(tree_with({4: "3:nsubj"}), deps=tree_with({4: "3:nsubj"}))
    assert service.upload("el", exported, "a.conllu")["upload"] is None
    assert stored.upload(TREE, deps=graph)["upload"] is None
    # An editor of basic trees writes DEPS back as it found them.
    redrawn = tree_with({0: "3:det", 4: "3:nsubj"})
    stored.upload(redrawn, deps=tree_with({4: "3:nsubj"}), comments="# user_id = eleni\n")
    assert service.get(f"{M}/corpus").text == file_of(redrawn, "# user_id = eleni\n", redrawn)


def test_relations_are_listed_searched_and_renamed(service, parsed):
    parsed.correct({4: "3:obj:dir"}, new_tags=True)
    (found,) = service.get(f"{M}/corpus/sentences", layer="syntax", tag="obj")["sentences"]
    assert found["matches"] == [4]
    assert not service.get(f"{M}/corpus/sentences", layer="syntax", tag="obj", exact=True)["total"]
    service.post(f"{M}/tags/rename", {"layer": "syntax", "old": "det", "new": "root"}, status=422)
    service.post(f"{M}/tags/rename", {"layer": "syntax", "old": "det", "new": "art"})
    assert parsed.arcs == tree_with({0: "2:art", 3: "5:art", 4: "3:obj:dir"})
    commonest = service.get(f"{M}/tags", layer="syntax")["tags"][0]
    assert (commonest["tag"], commonest["count"]) == ("art", 2)


def test_an_answer_about_a_tag_may_correct_an_arc_too(service, parsed):
    (request,) = service.claim("el", "anna")
    tags, others = ["X"] * len(request["targets"]), [{"word": 4, "head": 2}]
    service.answer(request, "anna", tags, others=[{"word": 4, "head": 4}], status=422)
    service.answer(request, "anna", tags, others=others)
    assert service.answer(request, "anna", tags, others=others)["duplicate"]
    assert parsed.arcs == tree_with({4: "2:obj"})


def test_selection_does_not_ask_for_trees(service, parsed):
    body = {"kind": "select", "model": "el", "layer": "syntax"}
    assert "run an audit job" in service.post("/v1/jobs", body, status=422)["detail"]


# With a parser


GOLD = treebank(60)


def parse(service, sentence):
    (words,) = service.post(f"{M}/tag", {"sentences": [sentence.forms]})["sentences"]
    return [f"{word['head']}:{word['deprel']}" for word in words["words"]]


def test_uploaded_trees_are_learned_compared_corrected_and_renamed(service, stored):
    service.put(M, {"layers": ["syntax"]})
    service.upload("el", as_conllu(each.with_labels("morphology", ()) for each in GOLD[:30]))
    service.upload("el", as_conllu(GOLD[30:]), "dev.conllu", role="dev")
    scores = service.run("train", "el")["scores"]["layers"]["syntax"]
    assert scores["metric"] == "las"
    assert scores["dev"] > 0.8
    gold = list(GOLD[0].labels("syntax"))
    root = gold.index("0:root")
    assert parse(service, GOLD[0]) == gold

    moved = {0: "0:root", root: "1:obl"}
    change = stored.correct(moved)["change"]
    service.work()
    assert parse(service, GOLD[0]) == [moved.get(word, arc) for word, arc in enumerate(gold)]
    service.post(f"{M}/corpus/changes/{change}/undo")
    service.post(f"{M}/tags/rename", {"layer": "syntax", "old": "punct", "new": "stop"})
    service.work()
    assert parse(service, GOLD[0]) == [*gold[:-1], f"{root + 1}:stop"]
    assert parse(service, GOLD[-1])[-1].endswith(":stop")

    def chained(sentence):
        arcs = ["0:root", *(f"{word}:det" for word in range(1, len(sentence.forms)))]
        return sentence.unlabelled().with_labels("syntax", arcs)

    service.upload("el", as_conllu(map(chained, GOLD[:30])), existing="update")
    refit = service.run("train", "el")
    assert not refit["live"]
    assert "It is worse at syntax" in refit["reason"]
    assert "In syntax, its LAS on dev is" in refit["reason"]


def test_an_audits_doubt_is_reviewed_and_a_confirmed_arc_is_not_raised_again(service, stored):
    service.put(M, {"engine": "classic"})  # Its refits are quick, and it can still audit trees.
    service.upload("el", as_conllu(GOLD))
    gold = stored.arcs
    slip = f"{gold.index('0:root') + 1}:det"
    stored.correct({0: slip})
    (found,) = service.run("audit", "el", layer="syntax", count=1)["suspects"]
    assert (found["index"], found["tag"], found["suggestion"]) == (0, slip, gold[0])
    assert not service.claim("el", "anna", kinds=["review"], layers=["morphology", "lemmas"])
    (review,) = service.claim("el", "anna", kinds=["review"])
    word = review["words"][0]
    assert (review["layer"], review["targets"], word["tag"]) == ("syntax", [0], gold[0])
    assert word["syntax_neighbors"][0]["head"]
    service.answer(review, "anna", ["1:det"], status=422)
    service.answer(review, "anna", [word["tag"]])
    assert stored.arcs == gold
    service.post(f"/v1/requests/{review['id']}/undo", {"annotator": "anna"})
    service.answer(review, "anna", [slip])
    again = service.run("audit", "el", layer="syntax")["suspects"]
    assert (found["sentence"], 0) not in [(each["sentence"], each["index"]) for each in again]


def test_a_model_from_elsewhere_takes_a_first_arc_at_once_and_forgets_it(
    service, stored, parser_model
):
    service.install("el", parser_model)
    sentence = Sentence.of(WORDS)
    assert parse(service, sentence) == TREE
    stored.upload([None] * 5)
    stored.send({"word": 4, "head": 2, "deprel": "nmod"}, {"word": 3, "head": 2})
    service.work()
    assert [arc.split(":")[0] for arc in parse(service, sentence)] == ["2", "3", "0", "2", "2"]
    assert parse(service, sentence)[4] == "2:nmod"
    assert "nmod" in [each["tag"] for each in service.get(f"{M}/tags", layer="syntax")["tags"]]
    service.delete(stored.route)
    service.result(service.post(f"{M}/corpus/erase"))
    assert parse(service, sentence) == TREE
