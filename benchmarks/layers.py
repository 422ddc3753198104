"""Several layers in one model: XPOS beside UDPipe 1, and what each layer costs.

    python -m benchmarks.layers [--data imst ewt] [--seeds 3] [--no-peer]

XPOS is scored on gold words, as a layer beside morphology and as a model's only task. The last
table is of one model with GDT's layers and elNER's entities, and times it on text that it has not
seen.
"""

from statistics import mean, median

from msgspec import structs

from benchmarks.corpora import SOURCES, chosen, parser, peer_folder
from benchmarks.measuring import Table, percent, timed
from benchmarks.peers import trained
from geiton import Tagger, evaluate, read_file
from geiton.evaluation import score

ROUNDS = 5
ASKED = (["morphology"], ["morphology", "lemmas", "xpos"], ["entities"], None)


def xpos(given):
    table = Table("Data", "Beside morphology", "As the task", "UDPipe 1")
    for name, corpus in chosen(given):
        scores = []
        for task in ("morphology", "xpos"):
            settings = structs.replace(corpus.settings, task=task, layers=(task, "xpos"))
            fits = (
                Tagger.fit(corpus.train, structs.replace(settings, seed=n))
                for n in range(given.seeds)
            )
            scores.append(
                mean(evaluate(each, corpus.test).layers["xpos"].accuracy for each in fits)
            )
        if not given.no_peer:
            with peer_folder(given, name) as folder:
                peer, _ = trained("udpipe-xpos", corpus, folder)
            gold = [sentence.view("xpos") for sentence in corpus.test]
            scores.append(score(gold, peer.tag([sentence.forms for sentence in gold])).accuracy)
        table.add(name, *map(percent, scores))


def costs(given):
    gdt = SOURCES["gdt"].read(given.corpora, given.split)
    names, test = (
        read_file(given.corpora / f"elNER4/{part}.iob2.gz", gdt.settings)
        for part in ("train", given.split)
    )
    settings = structs.replace(gdt.settings, layers=(*gdt.settings.layers, "entities"))
    tagger, seconds = timed(Tagger.fit, gdt.train + names, settings)
    scores = evaluate(tagger, gdt.test + test).layers
    table = Table("Whole tag", "Lemmas", "XPOS", "Span F1", "Training, s")
    shares = [scores[name].accuracy for name in ("morphology", "lemmas", "xpos")]
    table.add(*map(percent, [*shares, scores["entities"].spans.f1]), f"{seconds:.0f}")
    data, words = tagger.to_bytes(), [sentence.forms for sentence in test]
    rounds = [
        [timed(Tagger.from_bytes(data).tag, words, layers=layers)[1] for layers in ASKED]
        for _ in range(ROUNDS)
    ]
    times = list(map(median, zip(*rounds, strict=True)))
    table = Table("Layers asked for", "Time, against morphology alone")
    for layers, seconds in zip(ASKED, times, strict=True):
        table.add(", ".join(layers or ["all"]), f"{seconds / times[0]:.2f}×")


def main():
    options = parser(__doc__, ("imst", "ewt"))
    options.add_argument("--seeds", type=int, default=3)
    options.add_argument("--no-peer", action="store_true", help="leave out UDPipe, which is slow")
    given = options.parse_args()
    xpos(given)
    costs(given)


if __name__ == "__main__":
    main()
