"""The exports of annotation tools: no label is lost or made up, and each change is counted."""

import csv
import io
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from geiton.errors import FormatError
from geiton.formats.reading import Reading
from geiton.settings import Settings

TEXT = "Anna Li left Bonn"
ANNA, ANNA_LI, BONN = (0, 4, "PER"), (0, 7, "PER"), (13, 17, "LOC")
BOTH = "Anna/B-PER Li/I-PER left/O Bonn/B-LOC"
OUTSIDE = "Anna/O Li/O left/O Bonn/O"
UNLABELLED = "Anna/_ Li/_ left/_ Bonn/_"


def read(data, name="a.jsonl", task="entities", column=None, **options):
    """Give each document's tagged words, and each warning's count by its text."""
    text = data if isinstance(data, str) else "\n".join(map(json.dumps, data))
    reading = Reading(text.encode(), name, Settings(task=task, column=column), **options)
    shown = [
        " ".join(
            f"{form}/{tag or '_'}"
            for sentence in document.sentences
            for form, tag in zip(sentence.forms, sentence.tags, strict=True)
        )
        for document in reading.documents()
    ]
    notes = [
        re.fullmatch(r"(.*?)(?: \(count: (\d+)\))?(\n.*)?", w)
        for w in reading.inspection().warnings
    ]
    return shown, {note[1] + (note[3] or ""): note[2] and int(note[2]) for note in notes}


def counts(warnings, *words):
    """Give the count of the warning that has each of the words. There may be no other."""
    assert len(warnings) == len(words), warnings
    return [next(n for text, n in warnings.items() if word in text) for word in words]


def regions(*spans, text=TEXT):
    return [{"start": a, "end": b, "text": text[a:b], "labels": [label]} for a, b, label in spans]


def annotation(*spans, **fields):
    return {"result": [{"type": "labels", "value": value} for value in regions(*spans)], **fields}


def task(*annotations, key="annotations"):
    return {"id": 1, "data": {"text": TEXT}, key: list(annotations)}


def flat(number, *spans, control="label", annotation_id=5):
    row = {"annotation_id": annotation_id, "annotator": 1, "id": number, "text": TEXT}
    return row | ({control: regions(*spans)} if spans else {})


def table(rows, separator=",", spell=json.dumps):
    file = io.StringIO()
    names = sorted({name for row in rows for name in row})
    writer = csv.DictWriter(file, names, delimiter=separator, quoting=csv.QUOTE_NONNUMERIC)
    writer.writeheader()
    for row in rows:
        writer.writerow({n: spell(v) if isinstance(v, list) else v for n, v in row.items()})
    return file.getvalue()


def prodigy(*spans, view="ner_manual", answer="accept"):
    listed = [{"start": start, "end": end, "label": label} for start, end, label in spans]
    return {"text": TEXT, "_view_id": view, "answer": answer} | ({"spans": listed} if spans else {})


@pytest.mark.parametrize("control", ["label", "ner_tags", "ονόματα"])
@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.csv", table),
        ("a.tsv", lambda rows: table(rows, "\t")),
        ("a.csv", lambda rows: "\ufeff" + table(rows, ";")),
        ("a.csv", lambda rows: table(rows, spell=repr)),
        ("a.csv", lambda rows: table(rows).replace("annotation_id", "Annotation ID")),
        ("a.json", lambda rows: json.dumps(rows, indent=2)),
    ],
    ids=["csv", "tsv", "excel", "pandas", "headings", "json-min"],
)
def test_label_studios_flat_exports_keep_their_labels(name, write, control):
    rows = [flat(1, ANNA_LI, BONN, control=control), flat(2), flat(3, annotation_id=None)]
    found, warnings = read(write(rows), name)
    assert found == [BOTH, OUTSIDE, UNLABELLED]
    assert counts(warnings, "no annotation") == [1]


def test_spans_after_a_line_break_survive_a_table_that_is_saved_with_crlf():
    text = TEXT.replace(" left ", "\nleft\n")
    rows = [flat(1) | {"text": text, "label": regions(ANNA_LI, BONN, text=text)}]
    assert read(table(rows).replace("\r", "").replace("\n", "\r\n"), "a.csv") == ([BOTH], {})


def test_a_cell_of_spans_that_was_cut_short_is_a_bad_record():
    text = table([flat(1, ANNA), flat(2, BONN)]).replace('""LOC""]}]', '""LO')
    with pytest.raises(FormatError, match=r"line 3: .*'label' does not hold a whole list"):
        read(text, "a.csv")


@pytest.mark.parametrize("key", ["annotations", "completions"])
def test_label_studios_tasks_give_what_people_submitted(key):
    choice = {"type": "choices", "value": {"choices": ["news"]}}
    answer = {"result": [*annotation(ANNA_LI, BONN)["result"], choice, {"type": "relation"}]}
    skipped = [annotation(was_cancelled=True), annotation(skipped=True)]
    unseen = annotation(ANNA, parent_prediction=3, lead_time=None)
    tasks = [(answer, *skipped, unseen), (annotation(),), skipped, ()]
    found, warnings = read(json.dumps([task(*own, key=key) for own in tasks]), "a.json")
    assert found == [BOTH, OUTSIDE, UNLABELLED, UNLABELLED]
    assert counts(warnings, "not spans", "no annotation") == [2, 2]


def test_a_project_of_classes_gives_texts_and_no_outside_tags():
    classed = task({"result": [{"type": "choices", "value": {"choices": ["news"]}}]})
    found, warnings = read([classed, task(annotation())])
    assert (found, counts(warnings, "left out")) == ([UNLABELLED] * 2, [1])


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("export", ["json", "csv"])
def test_words_on_which_annotators_differ_are_a_conflict(export, order):
    answers = [(ANNA_LI, BONN), (ANNA, BONN)][::order]
    text = json.dumps([task(*(annotation(*spans) for spans in answers))])
    if export == "csv":
        text = table([flat(1, *spans) for spans in answers])
    found, warnings = read(text, f"a.{export}")
    assert found == ["Anna/B-PER Li/_ left/O Bonn/B-LOC"]
    assert counts(warnings, "conflict") == [1]


def test_annotators_who_agree_count_once_and_ground_truth_decides():
    same = annotation(ANNA_LI, BONN)
    decided = task(annotation(ANNA_LI, BONN, ground_truth=True), annotation(ANNA))
    assert read([task(same, same), decided]) == ([BOTH, BOTH], {})


@pytest.mark.parametrize(
    ("field", "others"),
    [("label", {}), ("label", {"Comments": []}), ("labels", {}), ("entities", {"relations": []})],
)
@pytest.mark.parametrize("has_spans", [True, False])
def test_doccanos_empty_list_is_unlabelled_unless_someone_vouches(field, others, has_spans):
    lines = [{"text": TEXT, field: [], **others}] * 2
    lines += [{"text": TEXT, field: [ANNA_LI, BONN], **others}] * has_spans
    found, warnings = read(lines)
    assert found == [UNLABELLED] * 2 + [BOTH] * has_spans
    assert counts(warnings, "--as labels") == [2]
    assert read(lines, as_="labels") == ([OUTSIDE] * 2 + [BOTH] * has_spans, {})


def test_an_empty_list_among_a_texts_classes_is_not_about_spans():
    lines = [{"text": TEXT, "label": ["news"]}, {"text": TEXT, "label": []}]
    assert read(lines, as_="labels")[0] == [UNLABELLED] * 2


@pytest.mark.parametrize("mark", [{"_view_id": "ner"}, {"_view_id": None, "meta": {"score": 0.5}}])
def test_prodigys_binary_records_label_only_what_was_accepted(mark):
    answers = [(ANNA_LI, "accept"), ((8, 12, "ORG"), "reject"), (BONN, "accept")]
    lines = [prodigy(span, answer=answer) | mark for span, answer in answers]
    found, warnings = read(lines)
    assert found == ["Anna/B-PER Li/I-PER left/_ Bonn/B-LOC"]
    assert counts(warnings, "--as labels", "rejected") == [2, 1]
    assert read(lines, as_="labels")[0] == [BOTH]


def test_prodigys_accepted_manual_record_without_spans_is_all_outside():
    tokens = {"tokens": [{"text": form} for form in TEXT.split()]}
    unnamed = {"text": TEXT, "answer": "accept", **tokens}
    for record in (prodigy(), prodigy() | tokens, unnamed):
        assert read([record]) == ([OUTSIDE], {})
    lines = [prodigy(ANNA_LI, BONN), prodigy(), prodigy(answer="ignore"), prodigy(view="choice")]
    assert read(lines)[0] == [BOTH, OUTSIDE, UNLABELLED, UNLABELLED]


@pytest.mark.parametrize(
    ("text", "span", "expected", "widened"),
    [
        ("Η Μαρία ήρθε", (2, 6), "Η/O Μαρία/B-X ήρθε/O", 1),
        ("Η Μαρία ήρθε", (3, 7), "Η/O Μαρία/B-X ήρθε/O", 1),
        ("Anna Li left", (1, 6), "Anna/B-X Li/I-X left/O", 1),
        ("Η Ζωη\u0301 ήρθε", (2, 5), "Η/O Ζωη\u0301/B-X ήρθε/O", 1),
        ("Ὁ Ἡρῴδης ἦλθε", (3, 8), "Ὁ/O Ἡρῴδης/B-X ἦλθε/O", 1),
        ("in 1999", (3, 6), "in/O 1999/B-X", 1),
        ("a Bonn-based firm", (2, 5), "a/O Bonn/B-X -based/O firm/O", 1),
        ("😀 η Μαρία ήρθε", (5, 9), "😀/O η/O Μαρία/B-X ήρθε/O", 1),
        ("Anna left", (0, 5), "Anna/B-X left/O", 0),
        ("서울에 갔다", (0, 2), "서울/B-X 에/O 갔다/O", 0),
    ],
)
def test_a_span_that_cuts_a_word_is_widened_and_counted(text, span, expected, widened):
    value = regions((*span, "X"), text=text)
    for spans in ([[*span, "X"]], value)[: 1 if "😀" in text else 2]:
        found, warnings = read([{"text": text, "label": spans}] * 2)
        assert found == [expected] * 2
        assert list(warnings.values()) == [2] * widened
        assert all("widened" in warning for warning in warnings)


def test_a_span_that_looks_shifted_is_refused_rather_than_widened():
    with pytest.raises(FormatError, match=r"'t Bo'.* shifted"):
        read([{"text": TEXT, "label": [[11, 15, "LOC"]]}])


def test_offsets_may_be_spelled_as_other_programs_leave_them():
    assert read([{"text": TEXT, "label": [[0.0, 7.0, "PER"], ["13", "17", "LOC"]]}]) == ([BOTH], {})


def test_a_span_may_end_where_the_records_own_token_does():
    record = {"text": "στην Πάτρα", "tokens": ["σ", "την", "Πάτρα"], "spans": [[1, 10, "LOC"]]}
    assert read([record]) == (["σ/O την/B-LOC Πάτρα/I-LOC"], {})


@pytest.mark.parametrize("stated", ["Anna Li ", "Anna  Li", "AnnaLi", "Anna\xa0Li", r"Anna\nLi"])
@pytest.mark.parametrize("gap", " \n")
def test_a_spans_own_text_may_differ_in_its_spaces(stated, gap):
    spans = [regions(ANNA_LI)[0] | {"text": stated}, *regions(BONN)]
    assert read([{"text": TEXT.replace(" ", gap, 1), "label": spans}]) == ([BOTH], {})


def test_a_span_whose_own_text_is_another_is_refused_for_that():
    with pytest.raises(FormatError, match="covers 'Anna', but says that it covers 'Bonn'"):
        read([{"text": TEXT, "label": [regions(ANNA)[0] | {"text": "Bonn"}]}])


@pytest.mark.parametrize("labels", [[], ["PER", "ORG"]])
def test_a_span_without_one_type_leaves_its_words_unlabelled(labels):
    spans = [regions(ANNA_LI)[0] | {"labels": labels}, *regions(ANNA, BONN)]
    found, warnings = read([{"text": TEXT, "label": spans}])
    assert found == ["Anna/_ Li/_ left/O Bonn/B-LOC"]
    assert counts(warnings, "no type", "overlap") == [1, 1]


def test_spans_in_a_field_of_another_name_wait_to_be_named():
    lines = [{"text": TEXT, "gold": [ANNA_LI, BONN], "guessed": [ANNA]}]
    found, warnings = read(lines)
    assert (found, counts(warnings, "'gold'", "'guessed'")) == ([UNLABELLED], [None, None])
    assert read(lines, column="gold")[0] == read(lines, tag_column="gold")[0] == [BOTH]


@pytest.mark.parametrize(
    ("data", "offered", "options", "expected"),
    [
        ([{"a": "Anna", "b": "Bonn"}], "--text-field b", {"text_field": "b"}, "Bonn/_"),
        ([{"w": ["Li"], "ner": ["B-PER"]}], "--word-column w", {"word_column": "w"}, "Li/B-PER"),
        (
            [{"tokens": ["Li"], "old_tags": ["B-LOC"], "new_tags": ["B-PER"]}],
            "--tag-column new_tags",
            {"tag_column": "new_tags"},
            "Li/B-PER",
        ),
        (
            "#FORMAT=WebAnno TSV 3.3\n#T_SP=a.A|old|new\n1-1\t0-2\tLi\tLOC[1]\tPER[1]",
            "--tag-column 5",
            {"tag_column": 5},
            "Li/B-PER",
        ),
    ],
)
def test_an_open_reading_is_refused_with_options_that_work(data, offered, options, expected):
    with pytest.raises(FormatError, match=offered):
        read(data, "a")
    assert read(data, "a", **options)[0] == [expected]


def test_what_a_record_of_tokens_loses_is_counted():
    tokens = [{"text": "Anna", "pos": "PROPN"}, {"text": "\n", "pos": "SPACE"}]
    line = {"text": "Anna\n", "tokens": tokens, "ents": [{"start": 0, "end": 4, "label": "PER"}]}
    found, warnings = read([line], task="morphology")
    assert (found, counts(warnings, "white space", "`ents`")) == (["Anna/PROPN"], [1, 1])
    found, warnings = read([line])
    assert (found, counts(warnings, "Parts of speech")) == (["Anna/B-PER"], [1])


@settings(max_examples=60)
@given(
    st.text("αβ 1-.\n😀", min_size=1, max_size=20),
    st.lists(st.lists(st.tuples(st.integers(0, 20), st.integers(1, 6)), max_size=3), max_size=3),
)
def test_any_spans_leave_the_text_whole_whatever_the_annotators_order(text, answers):
    def sentences(answers):
        results = [
            [(a, a + n, "X") for a, n in own if a + n <= len(text) and text[a : a + n].strip()]
            for own in answers
        ]
        values = [{"result": [{"value": v} for v in regions(*own, text=text)]} for own in results]
        data = json.dumps({"data": {"text": text}, "annotations": values}).encode()
        return Reading(data, "a.json", Settings(task="entities")).sentences()

    found = sentences(answers)
    assert found == sentences(answers[::-1])
    assert "".join(form for s in found for form in s.forms) == "".join(text.split())
    assert all(text[s.start :].startswith(s.text) for s in found)


def webanno(text, *rows, layer="ner.type.NamedEntity|identifier|value"):
    header = f"#FORMAT=WebAnno TSV 3.3\n#T_SP=de.tudarmstadt.ukp.dkpro.core.api.{layer}\n\n\n"
    lines = "".join(row.replace(" ", "\t") + "\t\n" for row in rows)
    return read(f"{header}#Text={text}\n{lines}", "a.tsv")


def test_webannos_annotation_of_no_width_is_counted():
    rows = ["1-1 0-4 Anna * PER", "1-1.1 4-4  * LOC", "1-2 5-9 left _ _"]
    found, warnings = webanno("Anna left", *rows)
    assert (found, counts(warnings, "cover no text")) == (["Anna/B-PER left/O"], [1])


@pytest.mark.parametrize("form", [r"C:\temp", r"\\new\root", "\\", r"a\_b", "a_b", "😀\\n"])
def test_webannos_words_keep_their_backslashes(form):
    escaped, end = form.replace("\\", r"\\"), len(form.encode("utf-16-le")) // 2
    for written in (form, escaped.replace("_", r"\_")):
        assert webanno(escaped, f"1-1 0-{end} {written} * LOC") == ([f"{form}/B-LOC"], {})


@pytest.mark.parametrize(("cell", "tag"), [("* LOC", "B-LOC"), ("_ _", "O")])
def test_webannos_entity_with_no_type_is_unlabelled(cell, tag):
    rows = ["1-1 0-4 Anna *[1] *[1]", "1-2 5-7 Li *[1] *[1]", "1-3 8-12 left _ _"]
    found, warnings = webanno(TEXT, *rows, f"1-4 13-17 Bonn {cell}")
    assert (found, counts(warnings, "no type")) == ([f"Anna/_ Li/_ left/O Bonn/{tag}"], [1])


def test_webanno_is_read_as_a_spreadsheet_saves_it():
    rows = ['1-1 0-1 """" _ _', '1-2 1-2 "," * "A,B"', '1-3 3-6 "x" _ _']
    assert webanno("", *rows) == (['"/O ,/B-A,B "x"/O'], {})


def test_webannos_entity_on_part_of_a_word_is_widened():
    rows = ["1-1 0-4 Anna *[1] PER[1]", "1-2 5-7 Li _ _", "1-2.1 5-6 L *[1] PER[1]"]
    rows += ["1-3 8-12 left _ _", "1-4 13-17 Bonn _ _", "1-4.1 13-16 Bon * LOC"]
    found, warnings = webanno(TEXT, *rows)
    assert (found, counts(warnings, "widened")) == ([BOTH], [2])


def test_webannos_tags_that_fit_no_word_are_counted():
    rows = ["1-1 0-3 στο _", "1-1.1 0-1 σ ADP", "1-1.2 1-3 το DET", "1-2 4-7 φως NOUN[1]|X[2]"]
    layer = "lexmorph.type.pos.POS|coarseValue"
    text = "#FORMAT=WebAnno TSV 3.3\n#T_SP=" + "\n".join([layer, *rows, "1-3 7-8 . PUNCT"])
    found, warnings = read(re.sub(r"(?<!WebAnno)(?<!TSV) ", "\t", text), "a.tsv", task="upos")
    assert found == ["στο/_ φως/_ ./PUNCT"]
    assert counts(warnings, "parts of words", "two values") == [2, 1]
