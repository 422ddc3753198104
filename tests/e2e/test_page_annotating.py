"""Answering requests in a real Chromium, against a real `geiton serve`."""

import re

import pytest

from tests.e2e.browsing import answer_to, answers, expect, labels_of, on_desk, pick, target_of
from tests.fixtures import eventually


def test_keys_accept_choose_skip_and_undo_in_a_greek_layout(person, server, pooled):
    person.open(f"{pooled}/annotate")
    first = on_desk(server, pooled, person)
    person.press("Enter")
    assert answer_to(server, pooled, first) == [target_of(first)["tag"]]

    second = on_desk(server, pooled, person, after=first["id"])
    alternative = person.page.locator(".choice .tag").nth(1).inner_text().replace(" ", "|")
    person.press("2")
    assert answer_to(server, pooled, second) == [alternative]

    person.press_in_greek("z", "Control")
    assert person.request_id() == second["id"]
    eventually(lambda: labels_of(server, pooled, second) == [None])
    person.press("Space")
    third = on_desk(server, pooled, person, after=second["id"])

    person.press_in_greek("no")
    expect(person.page.get_by_role("combobox", name="Part of speech")).to_have_value("νο")
    person.press("Enter")
    person.press("Shift+Enter")
    assert answer_to(server, pooled, third) == ["NOUN|*"]
    assert labels_of(server, pooled, second) == [None]


def test_the_picker_offers_only_features_that_go_with_the_part_of_speech(person, server, pooled):
    person.open(f"{pooled}/annotate")
    request = on_desk(server, pooled, person)
    person.press("F2", "n", "o", "Enter")
    names = person.page.locator(".feature .name").all_inner_texts()
    assert names[:3] == ["Case", "Gender", "Number"]
    assert "Tense" not in names
    person.press("2", "2", "2", "Enter")
    assert answer_to(server, pooled, request) == ["NOUN|Case=Gen|Gender=Fem|Number=Plur"]


def test_a_tag_outside_the_set_takes_a_deliberate_step(person, server, pooled):
    person.open(f"{pooled}/annotate")
    request = on_desk(server, pooled, person)
    person.press("F2")
    person.page.keyboard.type("CLITIC")
    person.press("Enter")
    assert person.request_id() == request["id"]
    person.press("ArrowDown", "Enter")
    assert answer_to(server, pooled, request) == ["CLITIC"]


def test_a_model_without_labels_offers_the_features_of_ud(person, server):
    name = server.create(loop={"unit": "word"})
    server.upload(name, "Τρέχουμε", "one.txt")
    person.open(f"{name}/annotate")
    request = on_desk(server, name, person)
    person.press("Enter", "v", "Enter", "1", "1", "1", "0", "0", "1", "2", "Enter")
    expected = "VERB|Mood=Ind|Number=Plur|Person=1|Tense=Pres|VerbForm=Fin"
    assert answer_to(server, name, request) == [expected]
    person.sees("Every word has a label")


def test_a_whole_sentence_is_answered_with_one_word_changed(person, server, pooled):
    person.open(f"{pooled}/annotate").request_id()
    person.click("Choose what to ask…")
    person.field("Ask about").select_option("sentence")
    person.confirm("Select")
    person.page.locator(".desk .badge", has_text="Whole sentence").wait_for()
    request = on_desk(server, pooled, person)
    person.press(*["ArrowLeft"] * len(request["targets"]), "ArrowRight", "F2")
    pick(person, "INTJ")
    person.press("Enter")
    expected = [word["tag"] for word in request["words"]]
    expected[1] = "INTJ"
    assert answer_to(server, pooled, request) == expected


@pytest.mark.parametrize("pooled", ["partial"], indirect=True)
def test_doubtful_words_are_answered_and_the_other_guesses_stay_guesses(person, server, pooled):
    person.open(f"{pooled}/annotate")
    request = on_desk(server, pooled, person)
    targets = request["targets"]
    expect(person.page.locator(".desk .doubtful")).to_have_count(len(targets))
    other, *rest = (n for n in range(len(request["words"])) if n not in targets)
    person.page.locator(".desk .word").nth(other).click()
    person.press("F2")
    pick(person, "INTJ")
    person.press("Enter")
    assert answer_to(server, pooled, request) == [request["words"][n]["tag"] for n in targets]
    unasked = labels_of(server, pooled, {**request, "targets": [other, *rest]})
    assert unasked == ["INTJ", *[None] * len(rest)]


def test_entities_are_declared_by_type_and_marked_as_runs_of_words(person, server):
    name = server.create(task="entities")
    server.upload(name, "Η Μαρία Κάλλας ήρθε από την Αθήνα.", "one.txt")
    person.open(f"{name}/model/tags").click("Declare the tag set…")
    person.field("One tag a line").fill("PER\nLOC\n")
    person.confirm("Declare")
    person.click("Annotate", "link")
    request = on_desk(server, name, person)
    person.press("ArrowRight", "Shift+ArrowRight", "3", *["ArrowRight"] * 3, "2", "Enter")
    expected = ["O", "B-PER", "I-PER", "O", "O", "O", "B-LOC", "O"]
    assert answer_to(server, name, request) == expected


def test_answers_given_offline_outlive_a_reload_and_count_once(person, server, pooled):
    person.open(f"{pooled}/annotate")
    first = on_desk(server, pooled, person)
    person.page.context.set_offline(True)
    person.press("Enter")
    second = on_desk(server, pooled, person, after=first["id"])
    person.press("Enter")
    person.sees("2 answers not sent yet")
    third = person.request_id(after=second["id"])
    assert answers(server, pooled) == []

    def lose_the_reply(route):
        route.fetch()
        route.abort()

    person.page.route("**/answer", lose_the_reply)
    person.page.context.set_offline(False)
    person.page.reload()
    person.sees("2 answers not sent yet")
    assert person.request_id() == third
    person.page.unroute_all(behavior="wait")
    person.sees("Your kept answers have been sent.")
    assert len(answers(server, pooled)) == 2


def test_a_refused_answer_is_shown_until_it_is_discarded(person, server, pooled):
    person.open(f"{pooled}/annotate")
    request = on_desk(server, pooled, person)
    split = {"word": 0, "forms": ["α", "β"], "multiword": True}
    server.post(f"/v1/models/{pooled}/corpus/sentences/{request['sentence']}/split-word", split)
    person.press("Enter")
    person.sees("has been split, merged or taken back")
    person.sees("0 answered")
    person.page.reload()
    person.sees(f"You gave: {target_of(request)['tag']}")
    person.click("Discard")
    expect(person.page.locator(".banner")).to_have_count(0)


def test_a_double_click_answers_one_request(person, server, pooled):
    first = person.open(f"{pooled}/annotate").request_id()
    person.page.locator(".choice").first.dblclick()
    second = person.request_id(after=first)
    person.sees("1 answered")
    assert person.request_id() == second
    assert len(answers(server, pooled)) == 1


def test_pasted_text_is_asked_about_and_drawn_on_for_a_dev_sample(person, server, sample):
    name = server.create(loop={"queue_size": 2, "unit": "word"})
    person.open(f"{name}/annotate").click("Paste text…")
    person.field("Text").fill("\n\n".join(sentence.text for sentence in sample[:40]))
    person.confirm("Add")
    assert on_desk(server, name, person)["kind"] == "word"
    person.sees(re.compile(r"0 of \d{3} words labelled"))
    person.click("Choose what to ask…")
    person.field("Ask about").select_option("dev")
    person.field("How many").fill("1")
    person.confirm("Select")
    person.sees("Drawn at random for the dev set")
    assert server.get(f"/v1/models/{name}")["corpus"]["dev"]["sentences"] == 1


def test_arrows_follow_the_writing_in_a_right_to_left_sentence(person, server):
    name = server.create(language="he", loop={"unit": "sentence"})
    server.upload(name, "החתול ישן בבית", "one.txt")
    person.open(f"{name}/annotate").request_id()
    person.press("ArrowLeft")
    expect(person.page.locator(".selected .form")).to_have_text("ישן")
