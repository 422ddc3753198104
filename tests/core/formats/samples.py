import io
import re
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import openpyxl
from more_itertools import chunked

from geiton import formats
from geiton.formats.output import TaggedDocument
from geiton.results import Analysis, Prediction
from geiton.settings import Settings
from tests.needs import package

WHOLE_FORMATS = [name for name in formats.EXPORT_FORMATS if name != "spans"]
"""The exports that have every sentence and layer."""
TREEBANK = """\
# newdoc id = ταξίδι
# sent_id = a1
# text = Πάω στην Πάτρα.
# translation = I am going to Patras.
1 Πάω πηγαίνω VERB Vb Number=Sing|Person=1 0 root 0:root _
2-3 στην _ _ _ _ _ _ _ _
2 σ σε ADP As _ 4 case 4:case _
3 την ο DET At Case=Acc 4 det 4:det _
4 Πάτρα Πάτρα PROPN No Case=Acc 1 obl 1:obl SpaceAfter=No|Gloss=Patras
5 . . PUNCT Pu _ 1 punct 1:punct _

# sent_id = a2
# text = Εσύ #
1 Εσύ εγώ PRON Pn Case=Nom 0 root 1.1:nsubj _
1.1 πας πηγαίνω VERB Vb _ _ _ 0:root _
2 # # SYM Sy _ 1 dep 1.1:dep _

"""
TREEBANK = "\n".join(
    line if line.startswith("#") else line.replace(" ", "\t") for line in TREEBANK.split("\n")
)


def read(text, name="corpus.conllu", *, options=None, **settings):
    return formats.read(text.encode(), name, Settings(**settings), **options or {})


def read_tagged(text, name="tagged.conllu", **settings):
    return read(text, name, options={"as_": "labels"}, **settings)


def offered(refusal):
    """Give each reading that a refusal lists, as the command's options and as keywords."""
    lines = re.findall(r"^  (--.+?)  \(", refusal, re.MULTILINE)
    pairs = {line: chunked(shlex.split(line), 2) for line in lines}
    return {line: {k[2:].replace("-", "_"): v for k, v in own} for line, own in pairs.items()}


def workbook(**sheets):
    book = openpyxl.Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def parquet(columns, encoding=None, **metadata):
    table = package("pyarrow").table(columns, metadata=metadata)
    package("pyarrow.parquet").write_table(
        table, file := io.BytesIO(), use_dictionary=not encoding, column_encoding=encoding
    )
    return file.getvalue()


def unmarked(text):
    """Take out the line by which a tagger's output says that it is one."""
    text, found = re.subn("# generator = geiton tagger.*\n", "", text)
    assert found
    return text


def contents(sentences):
    return [list(zip(sentence.forms, sentence.tags, strict=True)) for sentence in sentences]


def repeating(*labels):
    """Label a sentence's words in turn, the last label repeating."""
    return lambda forms: [labels[min(n, len(labels) - 1)] for n in range(len(forms))]


def analysed(sentences, settings, **layers):
    """Stand in for a tagger. Each layer has a function from a sentence's forms to its labels."""
    shares = [0.9 - n / 10 for sentence in sentences for n in range(len(sentence.forms))]
    predictions = {
        name: replace(
            Prediction.of([label(sentence.forms) for sentence in sentences]),
            probabilities=np.array(shares, np.float32)[:, None],
            uncertainty=np.full(len(shares), 0.2, np.float32),
            known=np.ones(len(shares), np.bool_),
        )
        for name, label in layers.items()
    }
    return Analysis(sentences, settings, predictions)


def pipe_of(settings, asked=(), **layers):
    """Stand in for `Tagger.pipe`, as if its `layers` were `asked`."""
    return lambda documents: (
        TaggedDocument(analysed(document.sentences, settings, **layers), asked, document, 0)
        for document in documents
    )


def validation_errors(text, folder, *options):
    path = folder / "checked.conllu"
    path.write_text(text, encoding="utf-8")
    validator = Path(sys.executable).with_name("udvalidate")
    result = subprocess.run([validator, "--lang", "el", *options, path], capture_output=True)
    return result.stderr.decode() if result.returncode else ""
