import pytest

from tests import needs
from tests.core.formats.samples import validation_errors
from tests.fixtures import as_conllu
from tests.service.integrations.helpers import TEXT, bearer, token
from tests.service.integrations.loopback import listening

PROCESS = "/integrations/udpipe/process"


def process(service, data, **parameters):
    return service.post(PROCESS, data={"data": data, **parameters})["result"]


def rows(result):
    return [line.split("\t") for line in result.split("\n") if line[:1].isdigit()]


def test_udapi_needs_only_the_address(guarded, sample_model):
    udapi = needs.package("udapi")
    from udapi.tool.udpipeonline import UDPipeOnline

    guarded.install(guarded.create("el"), sample_model)
    with listening(guarded.app) as address:
        client = UDPipeOnline("el", f"{address}/t/{token(guarded, 'tag')}/integrations/udpipe")
        assert client.list_models() == ["el"]
        assert client.segment_text(TEXT) == ["😀 Καλημέρα.", "Η γάτα κοιμάται στην αυλή."]

        tree = udapi.Document().create_bundle().create_tree()
        tree.text = "Η γάτα κοιμάται στην αυλή."
        client.tokenize_tag_parse_tree(tree, parse=False)
        tags = [node.upos for node in tree.descendants]
        assert tags == ["DET", "NOUN", "VERB", "ADP", "DET", "NOUN", "PUNCT"]
        assert [token.form for token in tree.multiword_tokens] == ["στην"]

        tree.descendants[1].feats = None
        client.tag_parse_tree(tree, parse=False)
        assert tree.descendants[1].feats["Case"] == "Nom"
        multipart = client.perform_request({"data": "Η γάτα", "tokenizer": "", "tagger": ""})
        assert rows(multipart)[1][1:4] == ["γάτα", "γάτα", "NOUN"]


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("horizontal", "Ναι .\nΌχι .\nΊσως .\n"),
        ("horizontal=paragraphs", "Ναι .\nΌχι .\n\nΊσως .\n"),
        ("vertical=paragraphs", "Ναι\n.\n\nΌχι\n.\n\n\nΊσως\n.\n\n"),
    ],
)
def test_paragraphs_are_set_apart_when_asked(service, el, output, expected):
    assert process(service, "Ναι. Όχι.\n\nΊσως.", tokenizer="", output=output) == expected


def test_the_tagger_overwrites_lemmas_as_udpipe_does(service, el):
    given = "1\tΗ\tλάθος\t_\t_\t_\t_\t_\t_\t_\n2\tγάτα\t_\t_\t_\t_\t_\t_\t_\t_\n\n"
    assert [row[2] for row in rows(process(service, given, tagger=""))] == ["ο", "γάτα"]
    assert [row[2] for row in rows(process(service, given))] == ["λάθος", "_"]


def test_ranges_cover_the_original_of_a_cleaned_word(service, el):
    result = process(service, "<b>Ψωμί</b>, &amp; τυ-\nρί.", tokenizer="ranges", tagger="")
    assert "# text = Ψωμί, & τυρί.\n" in result
    ranges = [(row[1], row[9].partition("TokenRange=")[2]) for row in rows(result)]
    assert ranges[:4] == [("Ψωμί", "3:7"), (",", "11:12"), ("&", "13:18"), ("τυρί", "19:25")]


def test_ranges_count_code_points_through_the_whole_text(service, el):
    found = rows(process(service, TEXT, tokenizer="ranges", tagger=""))
    ranged = [(row[1], row[9].partition("TokenRange=")[2].split(":")) for row in found]
    tokens = [(form, TEXT[int(span[0]) : int(span[1])]) for form, span in ranged if span != [""]]
    assert [form for form, _ in tokens] == [spelled for _, spelled in tokens]
    assert [form for form, span in ranged if span == [""]] == ["σ", "την"]


def test_without_a_parser_there_is_no_tree_and_without_the_tagger_no_tag(service, el):
    result = process(service, " Ναι.\r\n#Όχι", tokenizer="presegmented")
    assert result.startswith("# newdoc\n# newpar\n# sent_id = 1\n# text = Ναι.\n")
    assert {cell for row in rows(result) for cell in row[2:9]} == {"_"}
    assert [row[9] for row in rows(result)[:2]] == [
        r"SpaceAfter=No|SpacesBefore=\s",
        r"SpacesAfter=\r\n",
    ]
    assert "Spaces" not in process(service, " Ναι.\r\nΌχι", tokenizer="normalized_spaces")


@pytest.mark.parametrize("options", [{"tagger": ""}, {}])
@pytest.mark.parametrize(("value", "has_tree"), [("", True), ("none", False), ("false", False)])
def test_a_placeholder_tree_comes_only_when_asked_for(service, el, options, value, has_tree):
    found = rows(process(service, "Βρέχει.", tokenizer="", placeholder_tree=value, **options))
    assert [row[6] for row in found] == (["0", "1"] if has_tree else ["_", "_"])


def test_the_tagger_gives_udpipes_layers_and_no_others(service, layered, tagged_layers):
    article, *_ = rows(process(service, "Η γάτα", tokenizer="", tagger=""))
    assert article[2:5] + article[6:] == ["ο", "DET", "De", "_", "_", "_", "_"]
    assert tagged_layers == {"morphology", "xpos", "lemmas"}


def test_xpos_is_overwritten_only_by_a_model_that_has_it(service, el, layered):
    given = "1\tΗ\t_\t_\tAt\t_\t2\tdet\t_\tNER=O\n2\tγάτα\t_\t_\t_\t_\t0\troot\t_\t_\n\n"
    for model, xpos in ((el, "At"), (layered, "De")):
        article, _ = rows(process(service, given, tagger="", model=model))
        assert [article[4], *article[6:]] == [xpos, "2", "det", "_", "NER=O"]


def test_an_entity_model_fills_misc_and_no_column(service, ner):
    name = rows(process(service, "Η Άννα μένει στην Πάτρα.", tokenizer="ranges", tagger=""))[1]
    assert name[2:] == [*"_" * 7, "TokenRange=2:6|NER=B-PER"]


def test_words_are_composed_as_the_sentences_text_is(service, el):
    result = process(service, "εδω\u0301", tokenizer="ranges")
    assert "# text = εδώ\n" in result
    assert [(row[1], row[9]) for row in rows(result)] == [("εδώ", "TokenRange=0:4")]


def test_conllu_keeps_its_words_and_other_columns(service, el, sample):
    given = as_conllu(sample[:2]).decode()
    assert process(service, given) == given
    tagged = rows(process(service, given.replace("\tNOUN\t", "\t_\t"), tagger="1"))
    assert [row[:4] + row[6:] for row in tagged] == [row[:4] + row[6:] for row in rows(given)]


@pytest.mark.parametrize(
    ("source", "data"),
    [
        ("horizontal", "\ufeffΚοστίζει  10\u00a0000\r\n\r\nστην"),
        ("vertical", "Κοστίζει\tVERB\r\n10 000\n\n\nστην\n"),
    ],
)
def test_words_that_come_cut_stay_as_they_are(service, el, source, data):
    assert process(service, data, input=source, output="vertical") == "Κοστίζει\n10 000\n\nστην\n\n"
    assert (
        process(service, data, input=source, output="horizontal") == "Κοστίζει 10\u00a0000\nστην\n"
    )


def test_a_query_and_a_file_part_are_read_alike(service, el):
    options = {"tokenizer": "", "tagger": "", "parser": "none"}
    by_file = service.post(PROCESS, data=options, files={"data": TEXT.encode()})
    assert service.get(PROCESS, data=TEXT, **options) == by_file
    assert process(service, "", **options) == ""


def test_a_model_is_found_by_its_prefix_or_language(service, sample_model):
    for name in ("demo", "greek-gdt"):
        service.install(service.create(name), sample_model)
    service.create("untrained")
    listed = service.get("/integrations/udpipe/models")
    assert (list(listed["models"]), listed["default_model"]) == (["greek-gdt", "demo"], "greek-gdt")
    for wanted in ("", "greek", "el"):
        assert service.get(PROCESS, data="", model=wanted)["model"] == "greek-gdt"


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("data=Ναι&tokenizer&tagger&parser", "has no parser"),
        ("tokenizer", "`data` is missing"),
        ("data=Ναι", "add the parameter `tokenizer`"),
        ("data=Ναι&tokenizer&model=fr", "no model 'fr'. These can tag: el."),
        ("data=Ναι&tokenizer&output=epe", "conllu, horizontal, vertical, plaintext"),
        ("data=%CD%E1%E9&tokenizer", "UTF-8"),
    ],
)
def test_a_refusal_is_a_400_in_plain_text(service, el, query, cause):
    reply = service.http.get(f"{PROCESS}?{query}")
    assert (reply.status_code, reply.headers["Content-Type"]) == (400, "text/plain; charset=utf-8")
    assert cause in reply.text


def test_a_token_for_one_model_sees_no_other(guarded, sample_model):
    for name in ("el", "own"):
        guarded.install(guarded.create(name), sample_model)
    guarded.http.headers.update(bearer(token(guarded, "tag", "own")))
    assert list(guarded.get("/integrations/udpipe/models")["models"]) == ["own"]
    assert guarded.get(PROCESS, data="")["model"] == "own"
    guarded.call("GET", f"{PROCESS}?data=&model=el", status=403)


def test_every_kind_of_space_is_kept_in_a_way_that_the_validator_allows(service, el, tmp_path):
    text = "\u2003Η\u00a0γάτα\u202f τρώει&nbsp;εδώ <b>τυ-\nρί</b>\u2009πάλι.\u2028"
    result = process(service, text, tokenizer="presegmented", tagger="", placeholder_tree="")
    assert "# generator = geiton tagger, model el, version 1\n" in result
    assert [row[9] for row in rows(process(service, text, tokenizer=""))] == [
        r"SpacesBefore=\u2003|SpacesAfter=\u00A0",
        r"SpacesAfter=\u202F\s",
        "_",
        "_",
        r"SpacesAfter=\u2009|SpacesInToken=τυ-\nρί",
        "SpaceAfter=No",
        r"SpacesAfter=\u2028",
    ]
    assert validation_errors(result, tmp_path, "--level", "2") == ""
