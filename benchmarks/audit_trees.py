"""See how near the top the audit of syntax puts wrong arcs, planted or real.

python -m benchmarks.audit_trees [--data gdt] [--swaps plausible|any]
python -m benchmarks.audit_trees --real [--split dev|test]

The first spoils 1% of a treebank's heads and 1% of its relations. `--real` audits English-EWT's
dev or test file as it was in release 2.9, and counts the arcs that a later release changed.
"""

import random
from collections import Counter, defaultdict

import numpy as np

from benchmarks.audit import CONVENTION
from benchmarks.corpora import SOURCES, chosen, parser
from benchmarks.measuring import Table, timed
from geiton.active.audit import audit
from geiton.formats import read_file
from geiton.labels import parse
from geiton.layers import tree_faults
from geiton.trees import parse_arc, universal

SWAP_RATE = 0.02


def swap_arcs(sentences, seed, kind):
    """Give words another head, or another relation, in turn. Every sentence stays a tree.

    A plausible head has the part of speech of the right one. A plausible relation is drawn from
    the arcs between the same two parts of speech.
    """
    rng, trees = random.Random(seed), [list(each.labels("syntax")) for each in sentences]
    pos = [["", *(parse(tag).head for tag in each.tags)] for each in sentences]

    def alike(number, word, head):
        return (pos[number][word + 1], pos[number][head]) if kind == "plausible" else ()

    arcs = {(n, w): parse_arc(arc) for n, tree in enumerate(trees) for w, arc in enumerate(tree)}
    places, relations, right = [at for at in arcs if arcs[at][0]], defaultdict(list), {}
    for place in places:
        relations[alike(*place, arcs[place][0])].append(arcs[place][1])
    for number, word in rng.sample(places, len(places)):
        tree, (head, relation) = trees[number], arcs[number, word]
        key = alike(number, word, head)
        if len(right) % 2:
            others = [f"{head}:{r}" for r in relations[key] if universal(r) != universal(relation)]
        else:
            heads = (h for h in range(1, len(tree) + 1) if alike(number, word, h) == key)
            others = [f"{other}:{relation}" for other in heads if other != head]
        changed = [*tree[:word], rng.choice(others or [tree[word]]), *tree[word + 1 :]]
        if others and not any(tree_faults(changed)):
            right[number, word], trees[number] = tree[word], changed
        if len(right) >= SWAP_RATE * len(arcs):
            break
    return [s.with_labels("syntax", tree) for s, tree in zip(sentences, trees, strict=True)], right


def corrections(old, new):
    """Find the arcs that differ in a later release. Subtypes and punctuation are passed over."""
    later, changes = {sentence.sent_id: sentence for sentence in new}, {}
    for number, sentence in enumerate(old):
        if (same := later.get(sentence.sent_id)) and same.forms == sentence.forms:
            pairs = zip(sentence.labels("syntax"), same.labels("syntax"), strict=True)
            for word, (before, after) in enumerate(pairs):
                (head, one), (other_head, other) = parse_arc(before), parse_arc(after)
                change = universal(one), universal(other), head == other_head
                if (change[0] != change[1] or head != other_head) and one != "punct":
                    changes[number, word] = change, after
    counts = Counter(change for change, _ in changes.values())
    return {at: arc for at, (change, arc) in changes.items() if counts[change] < CONVENTION}


def measure(suspects, right):
    """Give the cells of a row. An entry is a hit if any word that it would change is wrong."""
    found = [{(s.sentence, each.word): each.suggestion for each in s.span} for s in suspects]
    hits = np.array([not right.keys().isdisjoint(entry) for entry in found])
    precision = np.cumsum(hits) / np.arange(1, len(hits) + 1)
    top = {place: arc for entry in found[: len(right)] for place, arc in entry.items()}
    mended = [top[place] == right[place] for place in top.keys() & right.keys()]
    listed = len({place for entry in found for place in entry} & right.keys())
    shares = hits[:100].mean(), len(mended) / len(right), np.mean(mended), listed / len(right)
    average = f"{precision[hits].sum() / len(right):.2f}"
    return str(len(right)), average, *(f"{share:.0%}" for share in shares), str(len(suspects))


def cases(given):
    if given.real:
        source = SOURCES["ewt"]
        new = given.corpora / source.files.format(given.split)
        old = read_file(given.corpora / "UD_English-EWT-r2.9" / new.name, source.settings)
        yield "ewt 2.9", source.settings, old, corrections(old, read_file(new, source.settings))
        return
    for name, (settings, train, _) in chosen(given):
        yield name, settings, *swap_arcs(train, 0, given.swaps)


def main():
    options = parser(__doc__, ["gdt"])
    options.add_argument("--real", action="store_true", help="count real corrections")
    options.add_argument("--swaps", choices=["plausible", "any"], default="plausible")
    table = Table(
        *("Data", "Errors (N)", "Average precision", "Of the first 100", "In the first N"),
        *("With the right suggestion", "Errors listed", "Entries", "CPU s"),
    )
    for name, settings, sentences, right in cases(options.parse_args()):
        suspects, seconds = timed(audit, sentences, settings, layer="syntax")
        table.add(name, *measure(suspects, right), f"{seconds:.0f}")


if __name__ == "__main__":
    main()
