"""How the time to match patterns grows with their number, with the text, and in the worst cases.

python -m benchmarks.matching
"""

import random

from benchmarks.measuring import Table, timed
from geiton import Patterns, Sentence

WORDS = 30_000


def made_up(rng, count):
    letters = "αβγδεζηθικλμνξοπρστυφχωάέήίό"
    return ["".join(rng.choices(letters, k=rng.randint(3, 10))) for _ in range(count)]


def seconds(patterns, sentences):
    """Give the best of three, after a run that builds the indexes."""
    patterns.find(sentences)
    return min(timed(patterns.find, sentences)[1] for _ in range(3))


def main():
    rng = random.Random(0)
    common, rare = made_up(rng, 5_000), made_up(rng, 50_000)
    text = [Sentence.of(rng.choices(common, k=20)) for _ in range(10 * WORDS // 20)]
    short = text[: len(text) // 10]
    repeats = [Sentence.of(["α"] * 2_000)] * (WORDS // 2_000)

    def names(count):
        pairs = zip(rng.choices(common, k=count), rng.choices(rare, k=count), strict=True)
        return [" ".join(pair[:: rng.choice([1, -1])]) for pair in pairs] + common[:100]

    def phrases(texts):
        return Patterns.of((own, "NAME") for own in texts)

    def expressions(texts):
        return Patterns.of({"label": "NAME", "regex": own} for own in texts)

    few, many = phrases(names(900)), names(99_900)
    tokens = [[{"LOWER": word}, {"IS_TITLE": True, "OP": "+"}] for word in common[:1_000]]
    open_ended = [rf"\w*{word[:3]}\w{{2,8}} [\w ]*{word[-2:]}" for word in common[:100]]
    cases = {
        "100,000 phrases": (phrases(many), short),
        "1,000 phrases, ten times the text": (few, text),
        "`α α … α β`, 100 words long, in a text of `α`": (
            phrases(["β " + "α " * 99, "α " * 99 + "β"]),
            repeats,
        ),
        "1,000 token patterns": (Patterns.of((own, "NAME") for own in tokens), short),
        "1 expression": (expressions([rf"{common[0]} \w+"]), short),
        "5,000 expressions": (expressions(rf"{word} \d+" for word in common), short),
        r"`(\w+\s?)+β` in a text of `α`": (expressions([r"(\w+\s?)+β"]), repeats),
        r"100 expressions like `\w*αβγ\w{2,8} [\w ]*δε`": (expressions(open_ended), short),
    }
    unit, table = seconds(few, short), Table("Patterns and text", "Time")
    table.add(f"1,000 phrases, {WORDS:,} words", f"1× ({WORDS / unit:,.0f} words a second)")
    for name, case in cases.items():
        table.add(name, f"{seconds(*case) / unit:.1f}×")

    def ready(texts):
        Patterns.from_bytes(phrases(texts).to_bytes()).find(short[:1])

    small, large = (timed(ready, many[:count])[1] for count in (10_000, 100_000))
    print(f"\nChecking, storing, loading and indexing 100,000 phrases: {large:.1f} s,", end=" ")
    print(f"{large / small:.1f} times as long as 10,000.")


if __name__ == "__main__":
    main()
