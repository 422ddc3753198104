"""See how near the top the audit puts wrong labels, planted or real.

python -m benchmarks.audit [--engine E] [--swaps plausible|any] [--seeds N]
python -m benchmarks.audit --real [--split dev|test] [--engine E] [--seeds N]

The first swaps 3% of a treebank's labels. `--real` audits the UPOS of English-EWT's dev and test
files as they were in release 2.9, and counts the labels that a later release corrected. Only those
of the dev file are counted, unless `--split test` is given.
"""

import random
from collections import Counter, defaultdict

import numpy as np
from msgspec import structs

from benchmarks.corpora import chosen, count_words, parser
from benchmarks.measuring import Table, timed
from geiton.active.audit import audit
from geiton.formats import read_file
from geiton.settings import Settings

CONVENTION = 20
"""A change from one tag to another that was made this often is a new convention, not a mend."""
FIRST = 500
SWAP_RATE = 0.03


def swap_labels(sentences, seed, kind):
    """Swap labels for another that the form has, or failing that its last three letters.

    The kind "any" takes the tag of a word drawn from the whole corpus instead. The other columns
    are dropped, since they would give the swaps away.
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
    return [s.unlabelled().with_tags(row) for s, row in zip(sentences, tags, strict=True)], swapped


def corrections(old, new):
    """Find the words whose tag differs in a later release, by their place in the earlier."""
    later = {sentence.sent_id: sentence for sentence in new}
    changes = {
        (number, index): pair
        for number, sentence in enumerate(old)
        if (same := later.get(sentence.sent_id)) and same.forms == sentence.forms
        for index, pair in enumerate(zip(sentence.tags, same.tags, strict=True))
        if pair[0] != pair[1]
    }
    counts = Counter(changes.values())
    return {place for place, pair in changes.items() if counts[pair] < CONVENTION}


def measure(suspects, swapped):
    """A swap that is not listed at all adds nothing to the average precision."""
    hits = np.array([s.kind == "tag" and (s.sentence, s.word) in swapped for s in suspects])
    precision = np.cumsum(hits) / np.arange(1, len(hits) + 1)
    return precision[hits].sum() / len(swapped), hits[:100].mean(), hits.sum() / len(swapped)


def real_errors(given):
    settings = Settings(language="en", task="upos", engine=given.engine)
    (old_dev, old_test), (dev, test) = (
        [
            read_file(given.corpora / folder / f"en_ewt-ud-{part}.conllu", settings)
            for part in ("dev", "test")
        ]
        for folder in ("UD_English-EWT-r2.9", "UD_English-EWT")
    )
    old = old_dev + old_test
    corrected = corrections(old, dev + test)
    parts = {"dev": {place for place in corrected if place[0] < len(old_dev)}}
    if given.split == "test":
        parts |= {"test": corrected - parts["dev"], "both": corrected}
    columns = (f"Of {len(places)} in {name}" for name, places in parts.items())
    print(f"Corrected labels among the audit's first {FIRST}:\n")
    table = Table("Input", "Seed", *columns, "Average precision", "CPU s")
    inputs = {"Whole files": old, "Words and UPOS": [s.unlabelled().with_tags(s.tags) for s in old]}
    for name, sentences in inputs.items():
        for seed in range(given.seeds):
            suspects, seconds = timed(audit, sentences, structs.replace(settings, seed=seed))
            first = {(s.sentence, s.word) for s in suspects[:FIRST] if s.kind == "tag"}
            found = (str(len(first & places)) for places in parts.values())
            scored = [s for s in suspects if given.split == "test" or s.sentence < len(old_dev)]
            precision = measure(scored, parts.get("both", parts["dev"]))[0]
            table.add(name, str(seed), *found, f"{precision:.3f}", f"{seconds:.0f}")


def planted_errors(given):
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


def main():
    options = parser(__doc__)
    options.add_argument("--real", action="store_true", help="count real corrections")
    options.add_argument("--swaps", choices=["plausible", "any"], default="plausible")
    options.add_argument("--engine", default="learned")
    options.add_argument("--seeds", type=int, default=3)
    given = options.parse_args()
    (real_errors if given.real else planted_errors)(given)


if __name__ == "__main__":
    main()
