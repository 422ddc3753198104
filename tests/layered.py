"""The Greek sample with further layers, made from its tags by rule."""

from dataclasses import replace

from geiton.document import Sentence


def with_xpos(sentence):
    """Give each word an XPOS that follows from its part of speech."""
    return sentence.with_labels("xpos", (tag[:2].title() for tag in sentence.tags))


def as_names(sentence):
    """Give a sentence as a file of entities has it: its nouns, with `στην` in one piece."""
    tokens = list(sentence.tokens())
    forms = [sentence.text[token.start : token.end] for token in tokens]
    tags = [
        "B-NAME" if sentence.tags[t.words[0]].startswith(("NOUN", "PROPN")) else "O" for t in tokens
    ]
    return replace(Sentence.of(forms, entities=tags), main="entities")


def with_chunks(sentence):
    """Mark each article and the word after it as a span of the layer `chunk`."""
    tags, previous = [], ""
    for tag in sentence.tags:
        tags.append("B-NP" if tag.startswith("DET") else "I-NP" if previous == "B-NP" else "O")
        previous = tags[-1]
    return sentence.with_labels("chunk", tags)


def as_columns(sentences):
    rows = (zip(sentence.forms, sentence.tags, strict=True) for sentence in sentences)
    return "".join("".join(f"{form}\t{tag}\n" for form, tag in own) + "\n" for own in rows)
