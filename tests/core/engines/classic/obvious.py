"""The classic method written the slow, obvious way, for the fast one to agree with."""

import math
from collections import Counter, defaultdict


def entropy(items):
    return -sum(n / len(items) * math.log2(n / len(items)) for n in Counter(items).values())


def binned(values):
    distinct = sorted(set(map(float, values)))
    sizes = [len(distinct) // 20 + (number < len(distinct) % 20) for number in range(20)]
    bins = [number for number, size in enumerate(sizes) for _ in range(size)]
    return [bins[distinct.index(float(value))] for value in values]


def weight(values, classes, scheme):
    if scheme == "none":
        return 1.0
    groups = defaultdict(list)
    for value, label in zip(values, classes, strict=True):
        groups[value].append(label)
    gain = entropy(classes) - sum(len(g) / len(classes) * entropy(g) for g in groups.values())
    if gain < 1e-12:
        return 0.0
    return gain if scheme == "information_gain" else gain / entropy(values)


class Obvious:
    def __init__(self, rows, classes, method, metrics=None, value_distances=None):
        self.rows, self.classes, self.method = rows, classes, method
        self.columns = list(zip(*rows, strict=True))
        self.kinds = [(metrics or {}).get(i, method.metric) for i in range(len(self.columns))]
        self.given = value_distances or {}
        self.weights = [
            weight(binned(values) if kind == "numeric" else values, classes, method.weights)
            for values, kind in zip(self.columns, self.kinds, strict=True)
        ]

    def value_distance(self, column, one, other):
        kind, values, given = self.kinds[column], self.columns[column], self.given.get(column, {})
        if kind == "ignore" or one == other:
            return 0.0
        if kind == "numeric":
            spread = max(map(float, values)) - min(map(float, values))
            return abs(float(one) - float(other)) / (spread or 1)
        if (one, other) in given or (other, one) in given:
            return given.get((one, other), given.get((other, one)))
        ones, others = (
            [label for value, label in zip(values, self.classes, strict=True) if value == wanted]
            for wanted in (one, other)
        )
        if kind == "overlap" or min(len(ones), len(others)) < self.method.min_count:
            return 1.0
        shares = (
            ones.count(c) / len(ones) - others.count(c) / len(others) for c in {*self.classes}
        )
        return sum(map(abs, shares)) / 2

    def distance(self, one, other):
        pairs = enumerate(zip(self.weights, one, other, strict=True))
        return sum(weight * self.value_distance(column, a, b) for column, (weight, a, b) in pairs)

    def votes(self, distances, k):
        ranked = sorted(set(distances) if self.method.k_counts == "distances" else distances)
        near, far = ranked[0], ranked[:k][-1]
        votes = Counter()
        for distance, label in sorted(zip(distances, self.classes, strict=True)):
            if distance <= far:
                votes[label] += {
                    "majority": 1,
                    "inverse": 1 / (distance + self.method.smoothing),
                    "linear": (far - distance) / (far - near) if far > near else 1,
                    "exponential": math.exp(-self.method.decay * distance**self.method.power),
                }[self.method.votes]
        return votes

    def classify(self, row):
        """Give the classes that may win, the votes and the nearest distance."""
        distances = [round(self.distance(row, other), 10) for other in self.rows]
        votes = self.votes(distances, self.method.k)
        if len(leaders(votes)) > 1:
            again = self.votes(distances, self.method.k + 1)
            votes = again if len(leaders(again)) == 1 else votes
        commonest = leaders({label: self.classes.count(label) for label in leaders(votes)})
        return commonest, votes, min(distances)


def leaders(votes):
    return {label for label in votes if math.isclose(votes[label], max(votes.values()))}
