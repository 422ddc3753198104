"""Syntax from gold words, beside UDPipe 1 and spaCy; and what helps it on Greek-GDT.

python -m benchmarks.syntax peers|text|bases|teaching|length [--split test]

`peers` trains all of a treebank's layers. The peers take about an hour for the three treebanks, and
--keep saves them for the next run. `text` needs a Greek word list (--lexicon), and `teaching`
encodes elNER's training text once, in about 11 CPU minutes.
"""

import os
import tracemalloc
from itertools import chain, cycle, islice
from pathlib import Path

from more_itertools import chunked
from msgspec import structs

from benchmarks.corpora import SOURCES, chosen, count_words, parser, peer_folder
from benchmarks.learning import elner, first, rate
from benchmarks.measuring import Table, percent, timed
from benchmarks.peers import trained
from geiton import Sentence, Tagger, evaluate, read_file, read_lexicon, teaching
from geiton.evaluation import score
from geiton.limits import MAX_SENTENCE_WORDS

PEERS = {"UDPipe 1": "udpipe-parser", "spaCy": "spacy-parser"}
COLUMNS = "UAS", "LAS", "AUROC", "Calibration error", "Training, s"


def figures(tagger, test, seconds):
    found = evaluate(tagger.for_corpus(), test).layers["syntax"]
    trust = f"{found.auroc:.3f}", f"{found.calibration_error:.3f}"
    return percent(found.uas), percent(found.las), *trust, f"{seconds:.0f}"


def peers(given):
    table = Table("Data", "System", *COLUMNS)
    for name, corpus in chosen(given):
        settings = structs.replace(corpus.settings, layers=())
        tagger, seconds = timed(Tagger.fit, corpus.train, settings)
        table.add(name, "Geiton", *figures(tagger, corpus.test, seconds))
        gold = [sentence.view("syntax") for sentence in corpus.test]
        for title, kind in () if given.no_peer else PEERS.items():
            with peer_folder(given, name) as folder:
                peer, seconds = trained(kind, corpus, folder)
            found = score(gold, peer.parse([s.forms for s in gold]), settings.layer("syntax"))
            table.add("", title, percent(found.uas), percent(found.las), "", "", f"{seconds:.0f}")


def greek(given):
    """Give GDT, with settings for its morphology and syntax, and elNER's training text."""
    settings, train, test = SOURCES["gdt"].read(given.corpora, given.split)
    news = [Sentence.of(sentence.forms) for sentence in elner(given, "train")]
    return structs.replace(settings, layers=("morphology", "syntax")), train, test, news


def text(given):
    settings, train, test, news = greek(given)
    lexicon, table = read_lexicon(given.lexicon), Table("With", *COLUMNS)
    for name, more, forms in ("raw text", news, None), ("word list", [], lexicon):
        tagger, seconds = timed(Tagger.fit, train + more, settings, lexicon=forms)
        table.add(name, *figures(tagger, test, seconds))


def bases(given):
    settings, train, _, _ = greek(given)
    path = str(given.corpora / "UD_Greek-GUD/el_gud-ud-{}.conllu")
    own, test = (read_file(path.format(part), settings) for part in ("train", "test"))
    if given.split == "dev":
        own, test = own[: len(own) * 4 // 5], own[len(own) * 4 // 5 :]
    base, own = Tagger.fit(train, settings), first(own, 2_000)
    table = Table("Trees of GUD", "Base", *COLUMNS)
    for labels, models in ([], [base]), (own, []), (own, [base]):
        tagger, seconds = timed(Tagger.fit, labels, settings, base=models)
        size = f"{count_words(labels):,} words"
        table.add(size, "GDT" if models else "none", *figures(tagger, test, seconds))


def taught(given):
    settings, train, test, news = greek(given)
    table = Table("Model", *COLUMNS, "Words/s")
    teacher, seconds = timed(Tagger.fit, train, structs.replace(settings, engine="pretrained"))
    table.add("pretrained", *figures(teacher, test, seconds))
    options = {"teacher": teacher.for_corpus(), "lexicon": read_lexicon(given.lexicon)}
    student, seconds = timed(teaching.teach, train + news, settings, **options)
    table.add("taught", *figures(student, test, seconds), rate(student, test))


def length(given):
    """Parse the same number of words in sentences of several lengths."""
    settings, train, test, _ = greek(given)
    tagger = Tagger.fit(first(train, 5_000), settings, quick=True).only("syntax")
    words = list(islice(cycle(chain.from_iterable(s.forms for s in test)), 30_000))
    tagger.tag([words[:MAX_SENTENCE_WORDS]] + [s.forms for s in test])
    table, usual = Table("Words in a sentence", "Time for a word", "Peak memory, MB"), None
    for size in (25, 150, 500, MAX_SENTENCE_WORDS):
        sentences = list(chunked(words, size))
        seconds = timed(tagger.tag, sentences)[1]
        usual = usual or seconds
        tracemalloc.start()
        tagger.tag(sentences[:1])
        table.add(
            f"{size:,}",
            f"{seconds / usual:.1f}×",
            f"{tracemalloc.get_traced_memory()[1] / 1e6:.1f}",
        )
        tracemalloc.stop()


PARTS = {"peers": peers, "text": text, "bases": bases, "teaching": taught, "length": length}


def main():
    options = parser(__doc__, ["gdt", "imst", "ewt"])
    options.add_argument("part", choices=PARTS)
    options.add_argument("--no-peer", action="store_true")
    options.add_argument("--lexicon", type=Path, default="/usr/share/hunspell/el_GR.dic")
    given = options.parse_args()
    PARTS[given.part](given)


if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = "1"  # PyTorch reads it when the engine is first used.
    main()
