"""Word and sentence F1 on raw text by UD's official scorer, and speed beside UDPipe's rules.

python -m benchmarks.tokenizing [--split test]
"""

import io

from udtools import udeval
from ufal import udpipe

from benchmarks.corpora import SOURCES, Source, count_words, parser
from benchmarks.measuring import Table, timed
from geiton.document import Sentence
from geiton.formats import conllu
from geiton.settings import Settings
from geiton.text.tokenizer import Tokenizer

TREEBANKS = {
    **{name: SOURCES[name] for name in ("gdt", "imst", "ewt")},
    "zh": Source("UD_Chinese-GSDSimp/zh_gsdsimp-ud-{}.conllu", Settings(language="zh"), "dev"),
    "vi": Source("UD_Vietnamese-VTB/vi_vtb-ud-{}.conllu", Settings(language="vi")),
}


def raw_text(sentences, paragraphs):
    """Join the sentences with spaces, or with empty lines where the treebank has paragraphs."""
    pieces = []
    for sentence in sentences:
        opens = sentence.opens_paragraph
        pieces += ["\n\n" if opens and paragraphs else " ", sentence.text]
    return "".join(pieces[1:])


def f1(gold, found):
    """Give the F1 of words and of sentences."""
    files = (
        io.StringIO("".join(conllu.write(side, Settings(), placeholder_tree=True)))
        for side in (gold, found)
    )
    scores = udeval.evaluate(*(udeval.load_conllu(file, "", {}) for file in files))
    return [f"{100 * scores[name].f1:.2f}" for name in ("Words", "Sentences")]


def without_punctuation(sentences, recase):
    """Keep the tokens that are plain words or numbers, as a transcript has them."""
    tokens = ([s.text[start:end] for start, end, _ in s.tokens()] for s in sentences)
    kept = ([recase(token) for token in own if token.isalnum()] for own in tokens)
    return [Sentence.of(forms, ["X"] * len(forms)) for forms in kept if forms]


def unpunctuated(corpus):
    """Give the sentence F1 of a corpus without its punctuation, with capitals and without."""
    for recase in (str, str.lower):
        train, gold = (without_punctuation(part, recase) for part in (corpus.train, corpus.test))
        tokenizer = Tokenizer.learn(train, corpus.settings.language)
        yield f1(gold, tokenizer.split(raw_text(gold, False)))[1]


def udpipe_split(text):
    reader = udpipe.InputFormat.newGenericTokenizerInputFormat()
    reader.setText(text)
    while reader.nextSentence(udpipe.Sentence()):
        pass


def speed(tokenizer, text, words):
    """Give words a second at first sight of the text, and the ratio to UDPipe's."""
    fresh = [Tokenizer.from_bytes(tokenizer.to_bytes()) for _ in range(5)]
    seconds = min(timed(copy.split, text)[1] for copy in fresh)
    peer = min(timed(udpipe_split, text)[1] for _ in fresh)
    return f"{words / seconds:,.0f}", f"{peer / seconds:.2f}"


def main():
    options = parser(__doc__, [])
    options.add_argument("--treebanks", nargs="+", choices=TREEBANKS, default=list(TREEBANKS))
    given = options.parse_args()
    table = Table(
        *("Treebank", "Learned from", "Words", "Sentences", "With paragraphs"),
        *("Learning, s", "Words a second", "× UDPipe"),
        *("No punctuation", "Nor capitals"),
    )
    for name in given.data or given.treebanks:
        # Vietnamese is scored without a dev file, on the last fifth of its training file.
        split = "train" if (name, given.split) == ("vi", "dev") else given.split
        corpus = (TREEBANKS | SOURCES)[name].read(given.corpora, split)
        language, gold = corpus.settings.language, corpus.test
        line, paragraphs = (raw_text(gold, paragraphs) for paragraphs in (False, True))
        for label, sentences in (("the corpus", corpus.train), ("nothing", [])):
            tokenizer, seconds = timed(Tokenizer.learn, sentences, language)
            scores = *f1(gold, tokenizer.split(line)), f1(gold, tokenizer.split(paragraphs))[1]
            rates = speed(tokenizer, paragraphs, count_words(gold)) if sentences else ()
            bare = unpunctuated(corpus) if sentences and name in ("gdt", "imst") else ()
            table.add(name, label, *scores, f"{seconds:.1f}", *rates, *bare)


if __name__ == "__main__":
    main()
