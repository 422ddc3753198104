"""Records of words: lists of tokens and tags, or an object for each word, as in our exports."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from itertools import chain, compress
from typing import Any

from geiton.document import (
    ENTITIES,
    LEMMAS,
    MORPHOLOGY,
    SYNTAX,
    UNNAMED,
    Extras,
    Sentence,
    Span,
    spelled_out,
)
from geiton.errors import FormatError, InvalidInputError, quoted
from geiton.formats import conllu, drafts, fields, headings
from geiton.formats.drafts import Draft, ReadContext
from geiton.formats.fields import Field
from geiton.formats.jsontext import PYTHON_STRING, Record, listed
from geiton.formats.source import NOT_TEXT
from geiton.labels import NOTHING, is_whole
from geiton.limits import MAX_SENTENCE_WORDS, check_sentence, check_size
from geiton.results import field_of
from geiton.settings import CONLLU_COLUMNS
from geiton.text.tokenizer import cleaning

_WORD_LISTS = ("words", "tokens", "forms", "token", "word", "sentence", "text")
_FORMS = ("form", "text", "word", "token", "orth")
_PLACES = (*headings.ID, *headings.DOCUMENT, "sentid", "sents", "start", "end", "ws", "spaceafter")
_DETAILS = {*_FORMS, *_PLACES, "metadata", "comments", "role", "rows", "head", "deprel", "ents"}
"""Fields that only place a word or a sentence, or that are read or counted apart from the tags."""
_TAG_LIST = re.compile("tag|label|entit|span", re.IGNORECASE)
_BLANK = (None, "", NOTHING)


def drafts_of(
    record: Record, tags: Mapping[str, str], line: int, context: ReadContext
) -> list[Draft]:
    """Give a record's sentences. `tags` are the fields that `tag_fields` chose."""
    own = (s for s in _sentences(record) if not any(s.get(name) == [] for name in _WORD_LISTS))
    return [_draft(sentence, tags, line, context) for sentence in own]


def assign_layers(found: Sequence[Draft], context: ReadContext) -> None:
    """Decide the layers of a whole file. Our export's CoNLL-U rows give those its words lack."""
    drafts.assign_layers(found, context)
    main = drafts.main_layer(found, context.settings, context.layer or ENTITIES)
    for draft in found:
        draft.main = main
    drafts.assign_layers([draft.filled for draft in found if draft.filled], context)
    with_rows = [draft for draft in found if draft.extras]
    given = [dict(draft.layers) for draft in with_rows]
    conllu.take_layers_if_valid(with_rows, context)
    for draft, layers in zip(with_rows, given, strict=True):
        draft.layers = {n: own for n, own in draft.layers.items() if n != LEMMAS} | layers


def word_fields(record: Record) -> list[str]:
    """Name the fields that are a record's words, and so not its metadata."""
    words = _words(record)
    return [words[0]] if words else ["sentences", *_WORD_LISTS]


def have_tags(record: Record, context: ReadContext) -> bool:
    """Tell whether a record's words are read rather than any spans that it also has."""
    match record.get("tokens"):
        case [{"pos": str()} | {"tag": str()}, *_] if context.tag_layer.kind != "span":
            return True
        case list() if not isinstance(record.get(context.text_field or "text"), str):
            return True
        case list() if any(_are_names(record.get(name)) for name in ("ner_tags", "tags")):
            return True
    return "words" in record


def _are_names(tags: object) -> bool:
    return isinstance(tags, list) and bool(tags) and isinstance(tags[0], str)


def tag_fields(sample: Sequence[Record], context: ReadContext) -> dict[str, str]:
    """Choose the lists of the layers that no list is named after, once for the whole file."""
    values: dict[str, list[Any]] = {}
    for sentence in chain.from_iterable(map(_sentences, sample)):
        with suppress(InvalidInputError):
            for name, items in _columns(sentence)[1].items():
                values.setdefault(name, []).extend("" if item is None else item for item in items)
    texts = {name: own for name, own in values.items() if _are_strings(own) and name not in _FORMS}
    named = {n: own for n, own in _named_layers(values, context).items() if own in texts}
    free = {
        name: Field(name, own, fields.familiar_kind(set(own).difference(fields.BLANK)))
        for name, own in texts.items()
        if name not in named.values() and (context.has_own_layers or "chunk" not in name.lower())
    }
    layer, wanted = context.tag_layer, _wanted(values, context)
    takes_any = layer.name == MORPHOLOGY  # The default task takes whichever tags a file has.
    likely = wanted or (headings.LABELS if takes_any else headings.likely(layer))
    headed = [name for name in values if headings.heading(name) in likely]
    numbered = [n for n in headed if n not in texts and {type(v) for v in values[n]} == {int}]
    if (tag := headings.named(texts, wanted)) or not wanted:
        found = fields.layers_of(free, named, context, tag)
        chosen = found.get(UNNAMED)
        if takes_any and (chosen or named.keys() - {LEMMAS}):
            return found
        if chosen and (chosen in headed or not numbered or free[chosen].kind == layer.name):
            return found
    unread = [n for n in values if values[n] and _TAG_LIST.search(n) and n not in named.values()]
    if numbered:
        cause = (
            f"{quoted(numbered[0])} holds numbers in place of labels, and the file does not say "
            "what they stand for. Write the labels' names, such as B-PER. A Hugging Face data set "
            f"has them in dataset.features[{quoted(numbered[0])}].feature.names."
        )
        raise FormatError(context.name, None, cause)
    if unread or context.tag_column or context.settings.column:
        cause = (
            "It is not clear which field has a tag for each token. Spans need the record's text."
        )
        raise drafts.open_reading(context.name, cause, fields.as_tags(free))
    return {}


def _wanted(lists: Collection[str], context: ReadContext) -> list[str]:
    """Give the headings that the user, or a reply or an export of ours, gives the tags."""
    column = context.settings.column
    if context.tag_column:
        return [headings.heading(context.tag_column)]
    if column and not column.isdecimal():
        return [headings.heading(column), "tag"]
    if "form" in lists and "tag" in lists:
        return [headings.heading(field_of(context.layer)), "tag"] if context.layer else ["tag"]
    return []


def _named_layers(lists: Collection[str], context: ReadContext) -> dict[str, str]:
    names = list(lists)
    found = {layer: names[place] for layer, place in fields.named_layers(names, context).items()}
    is_ours = {"form", "start", "tag", MORPHOLOGY}.issubset(names)  # Elsewhere that has features.
    return found | {MORPHOLOGY: MORPHOLOGY} if is_ours else found


def have_words(sample: Sequence[Record], context: ReadContext) -> bool:
    """Tell whether the records are read for their words. Without labels, a text is preferred."""
    found = sum(bool(_words(record)) or _holds_sentences(record) for record in sample)
    if not context.labels and any(isinstance(record.get("text"), str) for record in sample):
        return any("words" in record for record in sample) and context.text_field is None
    if context.text_field is not None and found:
        return any(isinstance(record.get(context.text_field), list) for record in sample)
    return 2 * found > len(sample) or (found > 0 and not any("text" in r for r in sample))


def _sentences(record: Record) -> list[Record]:
    if not _holds_sentences(record):
        return [record]
    return [item if isinstance(item, dict) else {"words": item} for item in record["sentences"]]


def _columns(record: Record) -> tuple[list[Any], dict[str, list[Any]]]:
    """Give the forms, and every other list of the record or field of its words."""
    if not (words := _words(record)):
        raise InvalidInputError("The record has no list of tokens, as the others have.")
    name, items = words
    if all(isinstance(item, list) and item and isinstance(item[0], str) for item in items):
        items = [dict(zip(("form", "tag"), item, strict=False)) for item in items]
    if all(isinstance(item, dict) for item in items):
        keys = dict.fromkeys(chain.from_iterable(items))
        lists = {key: [item.get(key) for item in items] for key in keys}
        return _forms_of(lists, record), lists
    others = ((key, listed(value)) for key, value in record.items() if key != name)
    lists = {key: values for key, values in others if values is not None}
    if isinstance(record[name], str):
        lists |= {key: _cut(v) for key, v in record.items() if _is_tag_string(key, v, items)}
    if all(isinstance(span, dict) and "token_start" in span for span in lists.get("spans", [0])):
        lists["ner"] = _tags_of_spans(lists.pop("spans"), len(items))
    return items, lists


def _tags_of_spans(spans: list[Record], count: int) -> list[str]:
    """Turn Prodigy's spans of tokens, whose end is their last token, into tags."""
    tags = ["O"] * count
    for span in spans:
        first, last, label = span["token_start"], span.get("token_end"), span.get("label")
        if not (type(first) is type(last) is int and 0 <= first <= last < count and label):
            raise InvalidInputError(f"The span {quoted(str(span))} does not fit the tokens.")
        tags[first : last + 1] = [f"B-{label}"] + [f"I-{label}"] * (last - first)
    return tags


def _holds_sentences(record: Record) -> bool:
    found = record.get("sentences")
    return isinstance(found, list) and all(isinstance(item, dict | list) for item in found)


def _words(record: Record) -> tuple[str, list[Any]] | None:
    """Give the field that holds the record's words, and those."""
    for wanted in _WORD_LISTS:
        if (name := headings.named(record, [wanted])) is not None:
            if items := listed(record[name]):
                return name, items
            cut = _cut(record[name]) if isinstance(record[name], str) else []
            if len(cut) > 1 and any(_is_tag_string(*field, cut) for field in record.items()):
                return name, cut
    return None


def _cut(text: str) -> list[str]:
    """Split at spaces, but no further than shows that there are too many words for a sentence."""
    return text.split(maxsplit=MAX_SENTENCE_WORDS)


def _is_tag_string(name: str, value: Any, words: Sequence[str]) -> bool:
    """Tell `B-PER O`, a tag for each word, from a class of the whole text."""
    is_named = isinstance(value, str) and headings.heading(name) in headings.LABELS
    return is_named and len(_cut(value)) == len(words) and value.isupper() and value[0] != "["


def _forms_of(lists: Mapping[str, list[Any]], record: Record) -> list[Any]:
    if name := next((name for name in _FORMS if name in lists), None):
        return lists[name]
    try:  # spaCy's tokens have only their offsets.
        spans = zip(lists["start"], lists["end"], strict=True)
        return [record["text"][start:end] for start, end in spans]
    except (KeyError, TypeError):
        raise InvalidInputError("The tokens have no field `form` or `text`.") from None


def _draft(record: Record, tags: Mapping[str, str], line: int, context: ReadContext) -> Draft:
    forms, lists = _columns(record)
    if len(forms) > drafts.MAX_SENTENCE_LINES:
        check_size(forms)
    layers = _layers(record, lists, tags, len(forms), context) if context.labels else {}
    if set(map(type, forms)) != {str} or NOT_TEXT.search("".join(forms)):
        form = next(form for form in forms if not isinstance(form, str) or NOT_TEXT.search(form))
        raise InvalidInputError(f"The token {quoted(str(form))} is not text.")
    cleaned = list(map(drafts.one_line, forms))  # spaCy keeps line breaks as tokens.
    if not (words := list(filter(None, cleaned))):
        raise InvalidInputError("The record's tokens are all blank.")
    check_sentence(words)
    context.warn("Tokens that are only white space are left out.", len(cleaned) - len(words))
    draft = Draft([], [line] * len(words), words, tokens=[(word, 1, True) for word in words])
    draft.layers = {name: list(compress(own, cleaned)) for name, own in layers.items()}
    if context.labels and all(cleaned) and len(arcs := _arcs(lists, context)) == len(words):
        draft.layers[SYNTAX] = arcs
    elif context.labels and context.reads_syntax and any(lists.get("deprel", ())):
        has_heads = any(head not in _BLANK for head in lists.get("head", ()))
        context.warn("Trees whose heads do not count the words from 1 are left out.", has_heads)
    if context.labels and record.get("ents") and ENTITIES not in layers:
        context.warn("spaCy's `ents` are left out. To read them, name the layer entities.")
    _add_details(draft, record, lists, context)
    if context.labels and lists.keys() >= drafts.TAGGED_FIELDS:
        draft.comments.append(drafts.GENERATOR_LINE)
    if context.labels and len(guesses := lists.get("prediction", ())) == len(forms):
        draft.filled = _filled(draft, list(compress(guesses, cleaned)), context)
    return draft


def _arcs(lists: Mapping[str, list[Any]], context: ReadContext) -> list[str | None]:
    heads, relations = lists.get("head", ()), lists.get("deprel", ())
    return drafts.arcs_of(heads, relations) if context.reads_syntax else []


def _filled(draft: Draft, guesses: list[Any], context: ReadContext) -> Draft:
    """Fill the gaps in a sentence's layers with each word's `prediction`."""
    filled = Draft(lines=draft.lines, forms=draft.forms)
    fields = {UNNAMED: "tag", LEMMAS: "lemma"}
    fields |= {layer.name: field_of(layer.name) for layer in context.other_layers}
    lists = {
        field: [guess.get(field) if isinstance(guess, dict) else None for guess in guesses]
        for field in (*fields.values(), "head", "deprel")
    }
    by_layer = {layer: lists[field] for layer, field in fields.items()}
    for layer, given in (by_layer | {SYNTAX: _arcs(lists, context)}).items():
        own = list(draft.layers.get(layer) or [None] * len(guesses))
        for word, (label, new) in enumerate(zip(own, given, strict=False)):
            is_gap = not label or (layer == UNNAMED and not is_whole(label))
            if is_gap and isinstance(new, str) and new not in _BLANK:
                own[word] = new
        if any(own):
            filled.layers[layer] = own
    return filled


def _layers(
    record: Record,
    lists: Mapping[str, list[Any]],
    chosen: Mapping[str, str],
    count: int,
    context: ReadContext,
) -> dict[str, list[Any]]:
    """Give the labels of the chosen fields and of those that name a layer. Count the others."""
    named = {
        n: own for n, own in _named_layers(lists, context).items() if own != chosen.get(UNNAMED)
    }
    sources = {layer: name for layer, name in (named | dict(chosen)).items() if name in lists}
    layers = {}
    for layer, name in sources.items():
        try:
            layers[layer] = _strings(name, lists, count)
        except InvalidInputError:
            if layer in (UNNAMED, LEMMAS) or sources.keys() <= {layer, LEMMAS}:
                raise
            context.warn(f"{quoted(name)} was not read where it lacks a tag for each token.")
    if LEMMAS in layers:
        layers[LEMMAS] = [lemma and (drafts.one_line(lemma) or None) for lemma in layers[LEMMAS]]
    used = {*sources.values(), *word_fields(record), context.id_field}
    features = headings.named(lists, headings.FEATURES) or ""
    for layer, tags in layers.items():
        if (
            len(lists.get(features, ())) == count
            and context.has_features(layer)
            and _are_bare_upos(tags)
        ):
            pairs = zip(tags, map(_features, lists[features]), strict=True)
            layers[layer] = [tag and tag + rest for tag, rest in pairs]
            used.add(features)
    if lists.keys() >= {"form", "tag"}:  # Our own words also have figures, and parts of their tag.
        rest = {n: own for n, own in lists.items() if _are_strings(own) and "decided_by" not in n}
        used.add("upos")
    else:
        rest = {name: [value] for name, value in record.items()} | dict(lists)
    for name, values in rest.items():
        if name not in used and headings.heading(name) not in _DETAILS:
            fields.count_unread(name, values, context)
    return layers


def _are_bare_upos(tags: list[str | None]) -> bool:
    given = set(filter(None, tags))
    return "|" not in "".join(given) and drafts.are_mostly_upos(given)


def _are_strings(values: list[Any]) -> bool:
    return set(map(type, values)) <= {str, type(None)}


def _strings(name: str, lists: Mapping[str, list[Any]], count: int) -> list[Any]:
    values = lists[name]
    if len(values) != count:
        raise InvalidInputError(f"There are {count} tokens, but {len(values)} in {quoted(name)}.")
    if not _are_strings(values):
        raise InvalidInputError(f"{quoted(name)} holds a value that is not text.")
    return [None if value in _BLANK else value for value in values]


def _features(value: Any) -> str:
    if isinstance(value, str) and value[:1] == "{":  # A Python dictionary, printed.
        items = [a or b for a, b, _ in PYTHON_STRING.findall(value)]
        value = dict(zip(items[::2], items[1::2], strict=False))
    if isinstance(value, dict):
        return "".join(f"|{name}={setting}" for name, setting in value.items())
    return f"|{value}" if isinstance(value, str) and "=" in value else ""


def _add_details(
    draft: Draft, record: Record, lists: Mapping[str, list[Any]], context: ReadContext
) -> None:
    """Add what our own export, and some others, say about the sentence."""
    text, sent_id = record.get("text"), record.get("sent_id")
    draft.text = text.strip() if isinstance(text, str) else None
    draft.sent_id = drafts.one_line(str(sent_id)) if isinstance(sent_id, str | int) else None
    draft.comments = [line.rstrip("\t") for line in _lines(record, "comments") if line[:1] == "#"]
    draft.role = role if (role := record.get("role")) in ("dev", "test") else None
    draft.extras = _extras(rows := _lines(record, "rows"), draft.forms, context.name)
    if context.labels and rows and not draft.extras:
        context.warn("CoNLL-U rows that do not fit their record's words are left out.")
    surfaces, starts = lists.get("token"), lists.get("start")
    if "form" in lists and surfaces and starts and len(starts) == len(draft.forms):
        draft.tokens = []
        for index, (form, surface) in enumerate(zip(draft.forms, surfaces, strict=True)):
            is_shared = surface and index and starts[index] == starts[index - 1]
            words = draft.tokens.pop()[1] + 1 if is_shared else 1
            shown = drafts.one_line(surface) if isinstance(surface, str) else ""
            draft.tokens.append((shown or form, words, True))
    if "form" in lists and draft.text and cleaning.has_noise(draft.text):
        draft.spans = _stated_spans(draft, starts or [], lists.get("end", []))
    if record.get("space_after") is False:
        draft.tokens[-1] = (*draft.tokens[-1][:2], False)


def _stated_spans(draft: Draft, starts: list[Any], ends: list[Any]) -> list[Span]:
    """Take the words' own offsets, if they fit. Cleaned words alone can leave their places open."""
    if set(map(type, starts + ends)) != {int} or not len(starts) == len(ends) == len(draft.forms):
        return []
    spans = [(start - starts[0], end - starts[0]) for start, end in zip(starts, ends, strict=True)]
    sentence = Sentence(tuple(draft.forms), text=draft.text or "", spans=tuple(spans))
    edges = [edge for token in sentence.tokens() for edge in token[:2]]
    fits = edges == sorted(edges) and edges[-1] == len(sentence.text)
    is_spelled = fits and list(cleaning.surfaces(sentence)) == [own for own, _, _ in draft.tokens]
    return spans if is_spelled else []


def _extras(rows: list[str], forms: list[str], name: str) -> Extras | None:
    """Give the cells of a record's CoNLL-U rows, if they are sound and have the record's words."""
    cells = [(0, list(map(str.strip, row.split("\t")))) for row in rows]
    if cells and all(len(row) == len(CONLLU_COLUMNS) and all(row) for _, row in cells):
        with suppress(FormatError):
            parsed = conllu.draft_of([], cells, name)
            return parsed.extras if spelled_out(parsed.forms) == spelled_out(forms) else None
    return None


def _lines(record: Record, name: str) -> list[str]:
    found = record.get(name)
    lines = found if isinstance(found, list) else []
    strings = (line for line in lines if isinstance(line, str))
    return [line for line in strings if not ("\n" in line or "\r" in line or "\0" in line)]
