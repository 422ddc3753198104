"""Swap 3% of a treebank's labels, and see how near the top the audit puts them.

python -m benchmarks.audit [--engine E] [--swaps plausible|any] [--seeds N]
"""

import random
from collections import defaultdict

import numpy as np
from msgspec import structs

from benchmarks.corpora import chosen, count_words, parser
from benchmarks.measuring import Table, timed
from geiton.active.audit import audit
from geiton.corpus import Sentence

SWAP_RATE = 0.03


def swap_labels(sentences, seed, kind):
    """Swap labels for another that the form has, or failing that its last three letters.

    The kind "any" takes the tag of a word drawn from the whole corpus instead.
    """
    by_form, by_ending = defaultdict(set), defaultdict(set)
    for sentence in sentences:
        for form, tag in zip(sentence.forms, sentence.tags, strict=True):
            by_form[form.lower()].add(tag)
            by_ending[form.lower()[-3:]].add(tag)
    everything = [tag for sentence in sentences for tag in sentence.tags]
    places = [
        (n, index) for n, sentence in enumerate(sentences) for index in range(len(sentence.forms))
    ]
    rng = random.Random(seed)
    rng.shuffle(places)
    tags, swapped = [list(sentence.tags) for sentence in sentences], set()
    for number, index in places:
        form, own = sentences[number].forms[index].lower(), {tags[number][index]}
        plausible = by_form[form] - own or by_ending[form[-3:]] - own
        others = plausible if kind == "plausible" else {rng.choice(everything)} - own
        if others and len(swapped) < SWAP_RATE * len(places):
            tags[number][index] = rng.choice(sorted(others))
            swapped.add((number, index))
    return list(map(Sentence.with_tags, sentences, tags)), swapped


def measure(suspects, swapped):
    """A swap that is not listed at all adds nothing to the average precision."""
    hits = np.array([(suspect.sentence, suspect.word) in swapped for suspect in suspects])
    precision = np.cumsum(hits) / np.arange(1, len(hits) + 1)
    return precision[hits].sum() / len(swapped), hits[:100].mean(), hits.sum() / len(swapped)


def main():
    options = parser(__doc__)
    options.add_argument("--swaps", choices=["plausible", "any"], default="plausible")
    options.add_argument("--engine", default="learned")
    options.add_argument("--seeds", type=int, default=3)
    given = options.parse_args()
    table = Table(
        "Data", "Average precision", "Of the first 100", "Swaps listed", "Labels listed", "CPU s"
    )
    for name, (settings, train, _) in chosen(given):
        rows = []
        for seed in range(given.seeds):
            spoiled, swapped = swap_labels(train, seed, given.swaps)
            seeded = structs.replace(settings, engine=given.engine, seed=seed)
            suspects, seconds = timed(audit, spoiled, seeded)
            rows.append([*measure(suspects, swapped), len(suspects) / count_words(train), seconds])
        precision, *shares, seconds = np.mean(rows, 0)
        table.add(name, f"{precision:.3f}", *(f"{x:.0%}" for x in shares), f"{seconds:.0f}")


if __name__ == "__main__":
    main()
