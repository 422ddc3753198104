"""Word and sentence F1 on raw text by UD's official scorer, and speed beside UDPipe's rules.

python -m benchmarks.tokenizing
"""

import io

from udtools import udeval
from ufal import udpipe

from benchmarks.corpora import SOURCES, chosen, count_words, parser
from benchmarks.measuring import timed
from geiton import formats
from geiton.settings import Settings
from geiton.text.tokenizer import Tokenizer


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


def udpipe_split(text):
    reader = udpipe.InputFormat.newGenericTokenizerInputFormat()
    reader.setText(text)
    while reader.nextSentence(udpipe.Sentence()):
        pass


def speed(tokenizer, text, words):
    """Give words a second: at first sight of the text, at second sight, and UDPipe's."""
    fresh = [Tokenizer.from_bytes(tokenizer.to_bytes()) for _ in range(5)]
    cold, warm = (min(timed(copy.split, text)[1] for copy in fresh) for _ in range(2))
    peer = min(timed(udpipe_split, text)[1] for _ in fresh)
    return [words / seconds for seconds in (cold, warm, peer)]


def report(corpus, gold_path):
    language, gold = corpus.settings.language, corpus.test
    learned = Tokenizer.learn(corpus.train, language)
    print(f"{gold_path.name:<44} tokens   words  sentences")
    for name, tokenizer in (("no corpus", Tokenizer.default(language)), ("the corpus", learned)):
        for layout, paragraphs in (("one line", False), ("paragraphs", True)):
            figures = f1(gold_path, tokenizer.split(raw_text(gold, paragraphs)))
            print(f"  from {name:<12} text as {layout:<16}", *(f"{x:7.2f}" for x in figures))
    words = count_words(gold)
    cold, warm, peer = speed(learned, raw_text(gold, paragraphs=True), words)
    print(
        f"  words a second: {cold:,.0f} cold, {warm:,.0f} warm; "
        f"{cold / peer:.2f} and {warm / peer:.2f} times UDPipe's generic tokenizer"
    )


def main():
    given = parser(__doc__, ["gdt", "imst", "ewt"]).parse_args()
    for name, corpus in chosen(given):
        report(corpus, given.corpora / SOURCES[name].files.format(given.split))


if __name__ == "__main__":
    main()
