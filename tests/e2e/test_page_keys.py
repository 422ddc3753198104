"""A character types a name, and is never a command, whatever the layout and the tag set."""

import string

import pytest

from tests.e2e.browsing import answer_to, answers, expect, labels_of, on_desk
from tests.fixtures import eventually


def typed_in(person):
    return person.page.locator(".picker").get_by_role("combobox")


def highlighted(person):
    return person.page.locator(".option[aria-selected=true] b")


@pytest.fixture
def answered(person, server, pooled):
    """The second request, on the desk after one answer."""
    first = person.open(f"{pooled}/annotate").request_id()
    person.press("Enter")
    eventually(lambda: answers(server, pooled))
    return on_desk(server, pooled, person, after=first)


def nothing_happened(person, server, model, request):
    assert person.request_id() == request["id"]
    assert person.unsent() == 0
    assert [change["undone"] for change in answers(server, model)] == [False]


def test_every_character_opens_the_picker_with_itself(person, server, pooled, answered):
    for character in string.ascii_letters + "$.,*=/":
        person.press(character)
        expect(typed_in(person)).to_have_value(character)
        person.press("Escape")
    for letter in string.ascii_lowercase:
        person.press_in_greek(letter)
        expect(typed_in(person)).not_to_have_value("")
        person.press("Escape")
    nothing_happened(person, server, pooled, answered)


def test_a_name_is_found_however_slowly_it_is_typed(person, server, pooled, answered):
    person.page.clock.install()
    for letter in "punct":
        person.press(letter)
        person.page.clock.run_for(2000)
    expect(highlighted(person)).to_have_text("PUNCT")
    nothing_happened(person, server, pooled, answered)


@pytest.mark.parametrize("keys", ["ues", "u"], ids=["θεσ", "θ"])
def test_a_name_that_begins_no_tag_stores_nothing(person, server, pooled, answered, keys):
    person.press_in_greek(keys)
    person.press("Enter", "Enter")
    expect(typed_in(person)).to_be_visible()
    expect(highlighted(person)).to_have_count(0)
    nothing_happened(person, server, pooled, answered)


def test_letters_type_values_in_the_rows_of_features(person, server, pooled, answered):
    person.page.keyboard.type("noun\npan\n")
    person.sees("No value in this row begins with “pan”")
    nothing_happened(person, server, pooled, answered)
    person.press(*["Backspace"] * 3)
    person.page.keyboard.type("acc neut pl\n")
    assert answer_to(server, pooled, answered) == ["NOUN|Case=Acc|Gender=Neut|Number=Plur"]


@pytest.fixture
def own_tags(server):
    def make(*tags):
        layers = [{"name": "role", "kind": "tag"}]
        name = server.create(task="role", layers=layers, loop={"unit": "word", "refit_after": 0})
        server.put(f"/v1/models/{name}/tags", {"tags": tags})
        server.upload(name, "Βρέχει", "one.txt")
        return name

    return make


def test_a_greek_name_comes_before_the_latin_one_on_the_same_keys(person, server, own_tags):
    name = own_tags("UES", "Θέση")
    request = on_desk(server, name, person.open(f"{name}/annotate"))
    person.press_in_greek("ues")
    person.press("Enter")
    assert answer_to(server, name, request) == ["Θέση"]


def test_a_name_may_begin_with_a_dead_key(person, server, own_tags):
    name = own_tags("Άρθρο", "Όνομα")
    request = on_desk(server, name, person.open(f"{name}/annotate"))
    accent = {"type": "keyDown", "key": "Dead", "code": "Semicolon"}
    person.page.context.new_cdp_session(person.page).send("Input.dispatchKeyEvent", accent)
    person.page.keyboard.insert_text("ό")
    person.press("Enter")
    assert answer_to(server, name, request) == ["Όνομα"]


def test_digits_type_where_a_name_begins_with_one(person, server, own_tags):
    name = own_tags("3sg", "1pl", "1sg")
    request = on_desk(server, name, person.open(f"{name}/annotate"))
    person.page.keyboard.type("1s\n")
    assert answer_to(server, name, request) == ["1sg"]


@pytest.mark.parametrize("redo", ["Control+Shift+z", "Meta+Shift+z", "Control+y"])
def test_an_undone_answer_is_redone(person, server, pooled, redo):
    request = on_desk(server, pooled, person.open(f"{pooled}/annotate"))
    person.press("2")
    given, following = answer_to(server, pooled, request), person.request_id(after=request["id"])
    person.press("Control+z")
    assert person.request_id(after=following) == request["id"]
    eventually(lambda: labels_of(server, pooled, request) == [None])
    person.press(redo)
    assert answer_to(server, pooled, request) == given
    assert person.request_id() == following
