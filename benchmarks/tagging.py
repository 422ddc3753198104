"""Geiton and its peers side by side: accuracy, training time and speed, on one core.

    python -m benchmarks.tagging [--data gdt imst] [--systems geiton mbt]

Times are CPU seconds, those of child processes included. Speed is for the scored layer alone, on
new text, without loading the model. The systems are timed in turn, and compared with the first.
"""

from collections.abc import Callable
from functools import partial
from statistics import median
from typing import NamedTuple

from msgspec import structs

from benchmarks.corpora import SOURCES, chosen, count_words, parser, peer_folder
from benchmarks.measuring import Table, percent, timed
from benchmarks.peers import PEERS, trained
from geiton.evaluation import Evaluation, evaluate, score
from geiton.settings import ClassicOptions, LearnedOptions
from geiton.tagger import Tagger

GEITON = {
    "geiton": {},
    "geiton-exact": {"learned": LearnedOptions(search="exact")},
    "classic": {"engine": "classic"},
    "classic-exact": {"engine": "classic", "classic": ClassicOptions(pruning=0, settled=None)},
}
ROUNDS = 5
TURN_SECONDS = 0.5
COLUMNS = (
    *("Data", "System", "UPOS", "Whole tag", "Unknown words", "Span F1", "AUROC"),
    *("Calibration error", "Training, s", "Words/s", "Against the first"),
)


class Entrant(NamedTuple):
    result: Evaluation
    training_seconds: float
    rate: Callable[[], float]


def rate(tag, sentences):
    """Tag the text until the turn is up. What a one-word call costs, as in starting MBT, is off."""
    words = [sentence.forms for sentence in sentences]
    overhead = min(timed(tag, [words[0][:1]])[1] for _ in range(2))
    done, seconds = 0, 0.0
    while seconds < TURN_SECONDS:
        seconds += timed(tag, words)[1] - overhead
        done += count_words(sentences)
    return done / seconds


def first_sight_rate(model_file, sentences):
    """Tag the text once, with a freshly loaded tagger and so with empty caches."""
    tagger = Tagger.from_bytes(model_file)
    words = [sentence.forms for sentence in sentences]
    return count_words(sentences) / timed(tagger.tag, words, layers=tagger.layers[:1])[1]


def fit(sentences, settings):
    Tagger.fit(sentences[:30], settings).tag([["compiled"]])  # Compiling is not training.
    return timed(Tagger.fit, sentences, settings)


def enter_geiton(corpus, changes):
    tagger, seconds = fit(corpus.train, structs.replace(corpus.settings, **changes))
    fresh = partial(first_sight_rate, tagger.to_bytes(), corpus.test)
    return Entrant(evaluate(tagger, corpus.test), seconds, fresh)


def enter_peer(corpus, system, folder):
    seen = {form for sentence in corpus.train for form in sentence.forms}
    known = [form in seen for sentence in corpus.test for form in sentence.forms]
    peer, seconds = trained(system, corpus, folder)
    tags = peer.tag([sentence.forms for sentence in corpus.test])
    result = score(corpus.test, tags, corpus.settings.layer(), known=known)
    return Entrant(result, seconds, partial(rate, peer.tag, corpus.test))


def race(entrants):
    """Give each entrant's median rate. A slow one gets fewer turns."""
    turns = {entrant.rate: [] for entrant in entrants}
    spent = dict.fromkeys(turns, 0.0)
    for _ in range(ROUNDS):
        for way, rates in turns.items():
            if spent[way] < 4 * ROUNDS * TURN_SECONDS:
                words_per_second, seconds = timed(way)
                rates.append(words_per_second)
                spent[way] += seconds
    return {way: median(rates) for way, rates in turns.items()}


def cells(entrant, rates):
    result, unknown, spans = entrant.result, entrant.result.unknown, entrant.result.spans
    shares = None if spans else result.upos, result.accuracy, unknown and unknown.accuracy
    yield from map(percent, (*shares, spans and spans.f1))
    yield from ("" if x is None else f"{x:.3f}" for x in (result.auroc, result.calibration_error))
    yield f"{entrant.training_seconds:.1f}"
    yield f"{round(rates[entrant.rate], -2):,.0f}"
    yield f"{rates[entrant.rate] / next(iter(rates.values())):.2f}×"


def main():
    options, systems = parser(__doc__, SOURCES), [*GEITON, *PEERS]
    options.add_argument("--systems", nargs="+", choices=systems, default=systems)
    given = options.parse_args()
    table = Table(*COLUMNS)
    for name, corpus in chosen(given):
        with peer_folder(given, name) as folder:
            entrants = {
                system: enter_geiton(corpus, GEITON[system])
                if system in GEITON
                else enter_peer(corpus, system, folder)
                for system in given.systems
            }
            rates = race(entrants.values())
        for system, entrant in entrants.items():
            table.add(name, system, *cells(entrant, rates))


if __name__ == "__main__":
    main()
