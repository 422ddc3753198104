"""Word and sentence F1 on raw text by UD's official scorer, and speed beside UDPipe's rules.

python benchmarks/tokenizing.py [CORPORA] [--split dev|test]
"""

import argparse
import io
import os
import time
from pathlib import Path

from udtools import udeval
from ufal import udpipe

from geiton import formats
from geiton.settings import Settings
from geiton.tokenizer import Tokenizer

# EWT's training file is not needed: its dev file teaches.
TREEBANKS = [
    ("el", "UD_Greek-GDT/el_gdt", "train"),
    ("tr", "UD_Turkish-IMST/tr_imst", "train"),
    ("en", "UD_English-EWT/en_ewt", "dev"),
]


def raw_text(sentences, paragraphs):
    """Join the sentences with spaces, or with empty lines where the treebank has paragraphs."""
    pieces = []
    for sentence in sentences:
        opens = any(line.startswith(("# newdoc", "# newpar")) for line in sentence.comments)
        pieces += ["\n\n" if opens and paragraphs else " ", sentence.text]
    return "".join(pieces[1:])


def f1(gold_path, sentences):
    written = io.StringIO("".join(formats.conllu.write(sentences, Settings())))
    system = udeval.load_conllu(written, "system", {})
    scores = udeval.evaluate(udeval.load_conllu_file(str(gold_path), {}), system)
    return [100 * scores[name].f1 for name in ("Tokens", "Words", "Sentences")]


def cpu_seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def udpipe_split(text):
    reader = udpipe.InputFormat.newGenericTokenizerInputFormat()
    reader.setText(text)
    while reader.nextSentence(udpipe.Sentence()):
        pass


def speed(tokenizer, text, words):
    """Give words a second: at first sight of the text, at second sight, and UDPipe's."""
    fresh = [Tokenizer.from_bytes(tokenizer.to_bytes()) for _ in range(5)]
    cold = min(cpu_seconds(lambda copy=copy: copy.split(text)) for copy in fresh)
    warm = min(cpu_seconds(lambda copy=copy: copy.split(text)) for copy in fresh)
    peer = min(cpu_seconds(lambda: udpipe_split(text)) for _ in fresh)
    return [words / seconds for seconds in (cold, warm, peer)]


def report(language, stem, teacher, split):
    settings, gold_path = Settings(language=language), Path(f"{stem}-ud-{split}.conllu")
    gold = formats.read_file(gold_path, settings)
    learned = Tokenizer.learn(formats.read_file(f"{stem}-ud-{teacher}.conllu", settings), language)
    print(f"{gold_path.name:<44} tokens   words  sentences")
    for name, tokenizer in (("no corpus", Tokenizer.default(language)), (teacher, learned)):
        for layout, paragraphs in (("one line", False), ("paragraphs", True)):
            figures = f1(gold_path, tokenizer.split(raw_text(gold, paragraphs)))
            print(f"  from {name:<12} text as {layout:<16}", *(f"{x:7.2f}" for x in figures))
    words = sum(len(sentence.forms) for sentence in gold)
    cold, warm, peer = speed(learned, raw_text(gold, paragraphs=True), words)
    print(
        f"  words a second: {cold:,.0f} cold, {warm:,.0f} warm; "
        f"{cold / peer:.2f} and {warm / peer:.2f} times UDPipe's generic tokenizer"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="?", type=Path, default=os.environ.get("GEITON_CORPORA"))
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    arguments = parser.parse_args()
    if arguments.corpora is None:
        parser.error("name the folder of treebanks, or set GEITON_CORPORA")
    for language, stem, teacher in TREEBANKS:
        if teacher != arguments.split:
            report(language, arguments.corpora / stem, teacher, arguments.split)


if __name__ == "__main__":
    main()
