"""Fuzz the tokenizer and the readers. It needs `pip install atheris`.

python tests/fuzz/fuzz_text.py -max_total_time=60

Any input must be refused with a Geiton error, or give sentences that survive being written.
"""

import contextlib
import sys

import atheris

with atheris.instrument_imports(include=["geiton"]):
    from geiton import formats
    from geiton.errors import GeitonError
    from geiton.settings import Layer, Settings
    from geiton.text.tokenizer import Tokenizer, cleaning

SETTINGS = [
    Settings(language="el"),
    Settings(language="en", task="entities"),
    Settings(language="tr", task="xpos"),
    Settings(language="fr", task="upos"),
    Settings(column="tag"),
    Settings(layers=(Layer("chunk", "span"),)),
]
# Bytes stand for these pieces, so that short inputs already reach the formats' deeper rules.
PIECES = [
    *"\n\n\n\t\t\t   \r.,;:!?'’\u02bc\"-_#|=*()«»@\\/<>\u0301\u00ad\u00a0\u2028\ufeffσΣİI0123我😀",
    *["στην", "κ", "Πάτρα", "n't", "do", "NOUN", "Case=Acc", "B-LOC", "I-LOC", "O", "word", "tag"],
    *["\t_", "\t_" * 6, "\t_" * 8 + "\n", "\n1\t", "\n2\t", "\n1-2\t", "\n1.1\t", "SpaceAfter=No"],
    *["# text = ", "# sent_id = ", "# global.columns = ID FORM ", "UPOS", "NER=", "Unknown=FEATS"],
    *["<utt>", "-DOCSTART-", "<html>", "<p>", "</b>", "<table>", "&amp;", "http://", "sentence"],
    *["ner", "xpos", "chunk", "Chunk=", "\t0\troot", "\t1\tdep", "X", "NN"],
]


def words(sentences):
    return [(len(sentence.forms), sentence.tags, set(sentence.layers)) for sentence in sentences]


def check(sentences, settings):
    for sentence in sentences:
        assert len(sentence.forms) == len(sentence.spans) == len(sentence.tags) > 0
        for start, end, indices in sentence.tokens():
            assert 0 <= start < end <= len(sentence.text)
            sent, form = sentence.text[start:end], sentence.forms[indices.start]
            assert len(indices) > 1 or form == sent or form == cleaning.surface(sent, [form])
    written = "".join(formats.conllu.write(sentences, settings)).encode()
    assert words(formats.read(written, "out.conllu", settings)) == words(sentences)


def run(data):
    if len(data) < 2:
        return
    settings = SETTINGS[data[0] % len(SETTINGS)]
    format = [None, *formats.FORMATS][data[1] % (len(formats.FORMATS) + 1)]
    text = "".join(PIECES[byte % len(PIECES)] for byte in data[2:])
    sentences = []
    with contextlib.suppress(GeitonError):
        source = data[2:] if data[1] >= 240 else text.encode()
        sentences = formats.read(source, "input", settings, format=format)
    check(sentences, settings)
    if sentences:
        tokenizer = Tokenizer.from_bytes(Tokenizer.learn(sentences, settings.language).to_bytes())
        check(tokenizer.split(text), settings)


if __name__ == "__main__":
    atheris.Setup(sys.argv, run)
    atheris.Fuzz()
