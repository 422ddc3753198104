"""Lemma accuracy from gold words, beside UDPipe 1 and spaCy, and what lemmas cost in speed.

python -m benchmarks.lemmas [--data gdt imst ewt] [--peers udpipe-lemmas spacy]
"""

from statistics import median

from more_itertools import split_into

from benchmarks.corpora import chosen, parser, peer_folder
from benchmarks.measuring import Table, percent, timed
from benchmarks.peers import trained
from geiton.evaluation import evaluate, score
from geiton.tagger import Tagger

PEERS = {"udpipe-lemmas": "UDPipe 1", "spacy": "spaCy"}
ROUNDS = 7


def cost(model_file, words):
    """Give the share of the tagging rate that lemmas take: on first sight, and with warm caches."""
    shares = []
    for _ in range(ROUNDS):
        plain = Tagger.from_bytes(model_file).only("morphology")
        full = Tagger.from_bytes(model_file).only("morphology", "lemmas")
        turns = [[timed(tagger.tag, words)[1] for tagger in (plain, full)] for _ in range(2)]
        shares.append([1 - without / with_lemmas for without, with_lemmas in turns])
    return [f"{median(column):.0%}" for column in zip(*shares, strict=True)]


def main():
    options = parser(__doc__, ("gdt", "gdt-15300", "imst", "ewt"))
    options.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    given = options.parse_args()
    table = Table("Data", "System", "Lemmas", "Unknown forms", "Cost on first sight", "Cost, warm")
    for name, corpus in chosen(given):
        words = [sentence.forms for sentence in corpus.test]
        tagger = Tagger.fit(corpus.train, corpus.settings)
        result, known = evaluate(tagger, corpus.test), tagger.predict(words).known
        shares = result.lemmas.accuracy, result.unknown_lemmas.accuracy
        table.add(name, "Geiton", *map(percent, shares), *cost(tagger.to_bytes(), words))
        gold = [sentence.view("lemmas") for sentence in corpus.test]
        for peer in given.peers:
            with peer_folder(given, name) as folder:
                lemmas = trained(peer, corpus, folder)[0].lemmatize(words)
            found = list(split_into(lemmas, map(len, words)))
            result = score(gold, found, corpus.settings.layer("lemmas"), known=known)
            shares = result.accuracy, result.unknown.accuracy
            table.add(name, PEERS[peer], *map(percent, shares))


if __name__ == "__main__":
    main()
