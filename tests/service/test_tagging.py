import unicodedata
from concurrent.futures import ThreadPoolExecutor

import pytest

from geiton import formats
from tests import trees
from tests.fixtures import GREEK, Service, another

TAG = "/v1/models/el/tag"
pytestmark = pytest.mark.usefixtures("el")


def words(reply):
    return [word for sentence in reply["sentences"] for word in sentence["words"]]


def test_raw_text_comes_back_with_its_offsets(service):
    text = "😀 Πάω στην Πάτρα.\r\n" + unicodedata.normalize("NFD", "Η Άννα ήρθε.")
    reply = service.post(TAG, {"text": text})
    assert (reply["model"], reply["version"], len(reply["sentences"])) == ("el", 1, 2)
    assert [(w["form"], w["start"], w["end"]) for w in words(reply) if "token" in w] == [
        ("σ", 6, 10),
        ("την", 6, 10),
    ]
    for word in words(reply):
        assert text[word["start"] : word["end"]] == word.get("token", word["form"])
        assert not word.keys() & {"alternatives", "neighbors"}


def test_given_words_are_kept_and_placed_as_if_joined_by_spaces(service):
    reply = service.post(TAG, {"sentences": [["Κοστίζει", "10 000", "ευρώ"], ["Ναι"]]})
    assert [(w["start"], w["end"]) for w in words(reply)] == [(0, 8), (9, 15), (16, 20), (21, 24)]


def test_alternatives_and_neighbours_come_on_request(service):
    article = words(service.post(TAG, {"text": "Η θάλασσα", "alternatives": 2, "neighbors": True}))[
        0
    ]
    assert len(article["alternatives"]) == 2
    assert len(article["neighbors"]) == 3
    nearest = article["neighbors"][0]
    assert (nearest["tag"], nearest["words"][nearest["index"]]) == (article["tag"], nearest["form"])


@pytest.mark.parametrize(
    "options", [{"params": {"output": "conllu"}}, {"headers": {"Accept": "text/x-conllu"}}]
)
def test_plain_text_in_and_conllu_out(service, options):
    headers = {"Content-Type": "text/plain; charset=iso-8859-7", **options.get("headers", {})}
    body = "Πάω στην Πάτρα.".encode("iso-8859-7")
    reply = service.http.post(TAG, content=body, headers=headers, params=options.get("params"))
    (sentence,) = formats.read(reply.content, "a.conllu", GREEK, as_="labels")
    assert (sentence.forms[1:3], sentence.tags[1]) == (("σ", "την"), "ADP")
    assert reply.headers["Geiton-Version"] == "1"


@pytest.mark.parametrize(
    ("prefix", "content_type"),
    [(b"\xef\xbb\xbf", "application/json"), (b"", "application/x-www-form-urlencoded")],
)
def test_json_as_windows_and_curl_send_it(service, prefix, content_type):
    body = prefix + '{"text": "Η γάτα"}'.encode()
    assert len(words(service.post(TAG, content=body, headers={"Content-Type": content_type}))) == 2


def test_empty_text_gives_no_sentences(service):
    assert service.post(TAG, {"text": " \n"})["sentences"] == []
    assert service.post(TAG, {"sentences": []})["sentences"] == []


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ('{"text": "α", "sentences": [["α"]]}', 422, "either"),
        ('{"txt": "α"}', 422, "The fields are"),
        ('{"sentences": ["Η γάτα"]}', 422, "lists of words"),
        ('{"sentences": [[""]]}', 422, "blank"),
        ('{"text": "α", "alternatives": 2.7}', 422, "alternatives"),
        ('{"text": "α", "version": 9}', 404, "latest is 1"),
        ('{"text": "α", "version": "best"}', 404, "live"),
        ('{"text": "\\ud83d"}', 400, "JSON"),
        ('{"text": ', 400, "JSON"),
        ("[]", 422, "Invalid input"),
        ("[" * 100_000, 413, "nesting"),
        ('{"text": ' + "[" * 40 + "]" * 40 + "}", 413, "nesting"),
        ('{"text": "' + "χα" * 50_000 + '"}', 413, "2,000"),
        ('{"text": "' + "και μετά " * 5_000 + '", "neighbors": 9}', 413, "neighbours"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_gets_a_problem_that_names_the_cause(service, body, status, cause):
    reply = service.http.post(TAG, content=body, headers={"Content-Type": "application/json"})
    assert (reply.status_code, reply.json()["status"]) == (status, status)
    assert reply.headers["Content-Type"] == "application/problem+json"
    assert cause in reply.json()["detail"]


def test_a_model_without_a_version_says_what_to_do(service):
    reply = service.post(f"/v1/models/{service.create()}/tag", {"text": "α"}, status=409)
    assert "train" in reply["detail"]


def test_the_limits_of_a_request_are_named(service):
    small = Service(service.url, max_request_words=5, max_body_bytes=1000)
    assert "limit of 5" in small.post(TAG, {"text": "α β γ δ ε ζ"}, status=413)["detail"]
    assert "limit of 1,000" in small.post(TAG, {"text": "α" * 1000}, status=413)["detail"]


def test_tagging_never_fails_while_versions_come_and_go(service, sample_model):
    def replace_versions():
        for _ in range(5):
            service.install("el", another(sample_model))
            service.delete("/v1/models/el/versions", params={"keep": 0})

    seen = []
    with ThreadPoolExecutor(1) as pool:
        replacing = pool.submit(replace_versions)
        while not replacing.done():
            seen.append(service.post(TAG, {"text": "Η γάτα"})["version"])
        replacing.result()
    assert seen == sorted(seen)
    assert service.post(TAG, {"text": "Η γάτα"})["version"] == 6


@pytest.mark.usefixtures("el")
def test_documents_come_back_under_their_ids(service):
    sent = [{"id": 7, "text": "Ναι. Όχι.", "topic": "α"}, {"id": "b", "text": ""}]
    first, second = service.post("/v1/models/el/tag", {"documents": sent})["documents"]
    assert (first["id"], first["metadata"]) == (7, {"topic": "α"})
    assert [sentence["start"] for sentence in first["sentences"]] == [0, 5]
    assert second == {"id": "b", "sentences": []}
    reply = service.http.post("/v1/models/el/tag", json={"documents": sent, "output": "conllu"})
    assert reply.text.startswith(
        "# newdoc id = 7\n# meta::topic = α\n# newpar\n"
        "# generator = geiton tagger, model el, version 1\n# sent_id = 7-1\n"
    )
    bad = service.http.post("/v1/models/el/tag", json={"documents": [{"id": 1, "body": "a"}]})
    assert (bad.status_code, "`text`" in bad.text) == (422, True)


EMOJI_ROWS = "1\t😀" + "\t_" * 8 + "\n2\tΝαι" + "\t_" * 8 + "\n\n"


@pytest.mark.parametrize(
    ("text", "request_options"),
    [
        ("😀\n\n😀 Πάω στην Πάτρα. Ναι", {"json": {"text": "😀\n\n😀 Πάω στην Πάτρα. Ναι"}}),
        ("😀 στο 𝛼 Ναι", {"json": {"sentences": [["😀", "στο"], ["𝛼", "Ναι"]]}}),
        (
            "😀 Ναι " * 1200,
            {"content": EMOJI_ROWS * 1200, "headers": {"Content-Type": "text/x-conllu"}},
        ),
    ],
    ids=["text", "sentences", "conllu"],
)
def test_offsets_count_utf_16_units_on_request(service, text, request_options):
    reply = service.post(TAG, params={"offsets": "utf-16"}, **request_options)
    parts = [part for word in words(reply) for part in word.get("parts", ())]
    units = text.encode("utf-16-le")
    for each in (*reply["sentences"], *words(reply), *parts):
        covered = units[2 * each["start"] : 2 * each["end"]].decode("utf-16-le")
        assert covered == (each.get("text") or each.get("token") or each["form"])


def places(value):
    """Give every offset in a reply, wherever it is."""
    if isinstance(value, dict):
        own = [value[key] for key in ("start", "end") if key in value]
        return own + places(list(value.values()))
    return [at for item in value for at in places(item)] if isinstance(value, list) else []


@pytest.mark.parametrize("options", [{}, {"fields": ["end", "upos"]}])
def test_every_offset_of_a_document_counts_in_its_own_text(service, parser_model, options):
    service.install("el", parser_model)
    prose = " ".join(sentence.text for sentence in trees.treebank()[:12])
    texts = [f"😀 {prose}", prose, prose.replace(". ", " 𝛼😀. ")]
    sent = {"documents": [{"id": n, "text": text} for n, text in enumerate(texts)], **options}
    plain, other = (service.post(TAG, sent | {"offsets": o}) for o in ("code-points", "utf-16"))
    assert ("generator" in other) == bool(options)
    for text, ours, theirs in zip(texts, plain["documents"], other["documents"], strict=True):
        for name in ("words", "spans", "noun_phrases"):
            assert places([sentence[name] for sentence in theirs["sentences"]])
        assert places(theirs) == [len(text[:at].encode("utf-16-le")) // 2 for at in places(ours)]


def test_the_options_of_one_request_do_not_reach_the_next(service):
    for text in ("Ναι", "Όχι"):
        assert words(service.post(TAG, {"text": text, "fields": ["form"]})) == [{"form": text}]
        assert "tag" in words(service.post(TAG, {"text": text}))[0]
        service.post(TAG, {"text": text, "presegmented": "perhaps"}, status=422)
        assert words(service.post(f"{TAG}?fields=end", {"text": text})) == [{"end": 3}]


def test_utf_16_offsets_cover_the_original_of_a_cleaned_word(service):
    pieces = ["😀", "&#128512;", "καθυ-\nστέρηση", "&amp;", "σ-\nτο"]
    text = "<b>{}</b> {} {} {} {}".format(*pieces)
    found = words(service.post(TAG, {"text": text, "offsets": "utf-16"}))
    units = text.encode("utf-16-le")
    covered = [units[2 * word["start"] : 2 * word["end"]].decode("utf-16-le") for word in found]
    assert covered == [*pieces, pieces[-1]]
    assert [word["form"] for word in found] == ["😀", "😀", "καθυστέρηση", "&", "σ", "το"]


def test_the_reply_and_an_upload_warn_of_text_without_punctuation(service):
    text = "το φαγητό ήταν κρύο\n" * 30
    assert "guessed or missing" in service.post(TAG, {"text": text})["warnings"][0]
    reply = service.post(TAG, {"text": text, "output": "conllu"})
    assert "guessed or missing" in reply.headers["Geiton-Warning"]
    assert "warnings" not in service.post(TAG, {"text": text, "presegmented": True})
    assert "guessed or missing" in service.upload("el", text, "a.txt")["warnings"][0]


def test_words_keep_only_the_fields_that_are_named(service):
    asked = {"sentences": [["στο", "σπίτι"]], "fields": ["upos", "parts", "xpos"]}
    assert words(service.post(TAG, asked)) == [
        {"upos": "ADP", "parts": [{"upos": "ADP"}, {"upos": "DET"}]},
        {"upos": "NOUN"},
    ]
    reply = service.post(f"{TAG}?fields=form&fields=start,end", {"text": "Ναι"})
    assert words(reply) == [{"form": "Ναι", "start": 0, "end": 3}]
    refusal = service.post(TAG, {"text": "", "fields": ["__class__"]}, status=422)
    assert "Choose from form, start, end" in refusal["detail"]
