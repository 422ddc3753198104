"""A sentence's comments and extras, through later uploads, splits and joins.

Its layers are not here: they follow from its history, by the rules of each layer's kind.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import dropwhile, takewhile

from msgspec import structs

from geiton.document import SYNTAX, Extras, Sentence
from geiton.errors import cited
from geiton.formats import conllu
from geiton.formats.conllu import DEPS, FORM, ID, MISC, NO_SPACE, misc_entries, with_misc
from geiton.formats.drafts import NEWDOC, NEWPAR, SENT_ID, TEXT, comments_of, is_heading
from geiton.labels import NOTHING
from geiton.layers import Rearrangement, kind_of
from geiton.settings import Settings
from geiton.trees import parse_arc

_ROOT = "0"
Node = tuple[str, ...]


def is_own_comment(line: str) -> bool:
    """Tell whether a comment gives the sentence's id or text."""
    return bool(SENT_ID.match(line) or TEXT.match(line))


def other_comments(sentence: Sentence) -> tuple[str, ...]:
    return tuple(line for line in comments_of(sentence) if not is_own_comment(line))


def preamble(opening: Sentence) -> tuple[str, ...]:
    """Give the comments, such as a speaker, between `# newdoc` and the sentence's own."""
    lines = dropwhile(lambda line: not NEWDOC.match(line), opening.comments)
    above = takewhile(lambda line: not (is_own_comment(line) or NEWPAR.match(line)), lines)
    return tuple(line for line in above if not is_heading(line))


def _notes(misc: str) -> dict[str, str]:
    """Give the entries of a MISC cell that say more than the text and the layers do."""
    entries = misc_entries(misc).items()
    return {key: entry for key, entry in entries if entry not in (NO_SPACE, f"{key}={NOTHING}")}


def _plain_extras(sentence: Sentence, settings: Settings) -> Extras:
    return conllu.without_respelled(sentence.extras or Extras(), settings)


def _is_empty_node(node: Node) -> bool:
    return "." in node[ID]


# What a later upload adds to a sentence


def details_of(old: Sentence, new: Sentence, settings: Settings) -> tuple[Sentence | None, bool]:
    """Give a later upload's sentence without its labels, and tell whether that has any news.

    It is None where it says just what the corpus's does.
    """
    details = replace(
        only_details(with_fitting_graph(old, new)),
        sent_id=old.sent_id if has_id(new, old.sent_id) else new.sent_id,
        comments=tuple(line for line in new.comments if not is_heading(line)),
        opens_paragraph=any(map(NEWPAR.match, new.comments)),
        role=None,
    )
    if SYNTAX in old.layers and _graph(new) == _graph(old):
        # A tool that redraws the tree may leave DEPS as they were.
        details = replace(details, layers=only_details(old).layers)
    merged, known = enriched(old, details, settings), set(_facts(old, settings))
    merged = fitted_to_tree(replace(merged, layers=old.layers), [old, details])
    is_renamed = not old.extras and merged.sent_id != old.sent_id
    is_news = is_renamed or set(_facts(merged, settings)) != known
    return details if is_news or set(_facts(details, settings)) != known else None, is_news


def has_id(sentence: Sentence, sent_id: str | None) -> bool:
    """An export adds a number to an id that it has used already, and that is still the id."""
    given = sentence.sent_id or ""
    return sent_id in (given, re.sub(r"-\d+$", "", given))


def with_fitting_graph(old: Sentence, new: Sentence) -> Sentence:
    """Have a whole new tree blank the enhanced graph, which went with the old one."""
    old_heads, new_heads = (
        [arc and parse_arc(arc)[0] for arc in each.labels(SYNTAX)] for each in (old, new)
    )
    if not (_graph(old) and new.extras) or None in new_heads or new_heads == old_heads:
        return new
    columns = {"DEPS": (NOTHING,) * len(new.forms)} | new.extras.columns
    return replace(new, extras=Extras(columns, new.extras.nodes, new.extras.respelled))


def only_details(sentence: Sentence) -> Sentence:
    """Drop a sentence's annotations, but for the tree that its enhanced graph goes with."""
    tree = {SYNTAX: sentence.labels(SYNTAX)} if _graph(sentence) else {}
    return replace(sentence, layers=tree, suggestions={})


def _graph(sentence: Sentence) -> tuple[str, ...]:
    return sentence.extras.columns.get("DEPS", ()) if sentence.extras else ()


def fitted_to_tree(sentence: Sentence, sources: Sequence[Sentence]) -> Sentence:
    """Make a sentence's extras agree with its arcs. They came from `sources`, oldest first.

    A word whose arc has changed since takes that arc for its DEPS. The whole graph goes if the tree
    has lost an arc, and becomes the plain tree if that leaves a node cut off from the root.
    """
    extras, arcs = sentence.extras, sentence.labels(SYNTAX)
    if extras and "HEAD" in extras.columns and any(arcs):  # That tree was never taken for labels.
        columns = {n: own for n, own in extras.columns.items() if n not in ("HEAD", "DEPREL")}
        sentence = replace(sentence, extras=(extras := structs.replace(extras, columns=columns)))
    before = next((each.labels(SYNTAX) for each in reversed(sources) if _graph(each)), ())
    if not (extras and any(before) and set(_graph(sentence)) - {NOTHING}) or arcs == before:
        return sentence
    if any(old and not new for old, new in zip(before, arcs, strict=True)):
        return _without_graph(sentence)
    rows = zip(_graph(sentence), before, arcs, strict=True)
    cells = tuple(cell if old == new else str(new) for cell, old, new in rows)
    if not _is_connected(cells, extras.nodes):
        cells = tuple(arc or NOTHING for arc in arcs)
        extras = _without_graph(sentence).extras or extras
    columns = extras.columns | {"DEPS": cells}
    return replace(sentence, extras=structs.replace(extras, columns=columns))


def _is_connected(cells: Sequence[str], nodes: Sequence[Node]) -> bool:
    graph = {str(word): cell for word, cell in enumerate(cells, 1)}
    graph |= {node[ID]: node[DEPS] for node in nodes if _is_empty_node(node)}
    dependents = defaultdict(list)
    for node, cell in graph.items():
        for edge in cell.split("|"):
            dependents[edge.partition(":")[0]].append(node)
    reached = [_ROOT, NOTHING]  # A node that the file left unattached is no news.
    for node in reached:
        reached += dependents.pop(node, ())
    return graph.keys() <= set(reached)


def _without_graph(sentence: Sentence) -> Sentence:
    """Drop a sentence's DEPS and empty nodes."""
    if not (extras := sentence.extras):
        return sentence
    columns = {name: cells for name, cells in extras.columns.items() if name != "DEPS"}
    ranges = tuple(node for node in extras.nodes if not _is_empty_node(node))
    return replace(sentence, extras=Extras(columns, ranges, extras.respelled))


def enriched(old: Sentence, new: Sentence, settings: Settings) -> Sentence:
    """Add the details that a later upload brings. Where both say something, the later decides."""
    restated = {_comment_key(line) for line in new.comments}
    kept = [line for line in comments_of(old) if _comment_key(line) not in restated]
    if new.extras:
        kept = [line for line in kept if not is_own_comment(line)]
    leading = [line for line in kept if is_heading(line) or NEWPAR.match(line)]
    return replace(
        new if new.extras else old,
        start=old.start,
        sent_id=new.sent_id or old.sent_id,
        comments=(*leading, *new.comments, *(line for line in kept if line not in leading)),
        opens_paragraph=old.opens_paragraph or new.opens_paragraph,
        extras=_merged(_plain_extras(old, settings), new.extras) if new.extras else old.extras,
    )


def _comment_key(line: str) -> str:
    if mark := NEWDOC.match(line) or NEWPAR.match(line):
        return mark[0].strip("# ")
    key, equals, _ = line.partition("=")
    return key.strip("# ") if equals else line


def _merged(old: Extras, new: Extras) -> Extras:
    columns, has_graph = dict(new.columns), "DEPS" in new.columns
    for name, earlier in old.columns.items():
        pairs = zip(earlier, new.columns.get(name) or (NOTHING,) * len(earlier), strict=True)
        if name == "MISC":
            columns[name] = tuple(_merged_misc(*pair) for pair in pairs)
        elif name != "DEPS" or not has_graph:
            columns[name] = tuple(before if cell == NOTHING else cell for before, cell in pairs)
    nodes = {node[ID]: node for node in old.nodes if _is_empty_node(node) and not has_graph}
    earlier_misc = {node[ID]: node[MISC] for node in old.nodes}
    for node in new.nodes:
        misc = _merged_misc(earlier_misc.get(node[ID], NOTHING), node[MISC])
        nodes[node[ID]] = (*node[:MISC], misc)
    return Extras(columns, tuple(nodes.values()), new.respelled)


def _merged_misc(old: str, new: str) -> str:
    own = misc_entries(new)
    kept = (entry for key, entry in _notes(old).items() if key not in own)
    return "|".join([*own.values(), *kept]) or NOTHING


def _facts(sentence: Sentence, settings: Settings) -> Iterator[object]:
    """Go through all that a sentence's comments and extras say, whatever their order."""
    for line in comments_of(sentence):
        if not (is_own_comment(line) or is_heading(line)):
            yield line
    extras = _plain_extras(sentence, settings)
    for name, cells in extras.columns.items():
        for word, cell in enumerate(cells):
            values = _notes(cell).values() if name == "MISC" else {cell} - {NOTHING}
            yield from ((word, name, value) for value in values)
    for node in extras.nodes:
        yield from ((node[ID], note) for note in _notes(node[MISC]).values())
        if _is_empty_node(node):
            yield node[:MISC]


# What a split or a join does to the extras


def carried(new: Sentence, change: Rearrangement, settings: Settings) -> tuple[Sentence, list[str]]:
    """Give a rearranged sentence its extras, and name what they and its layers could not keep."""
    losses = []
    for name in dict.fromkeys(name for sentence in change.old for name in sentence.layers):
        layer = settings.layer(name)
        column, lost = kind_of(layer).carry(layer, change)
        new = new.with_labels(name, column)
        losses += lost
    if not any(sentence.extras for sentence in change.old):
        return new.unlabelled(), losses
    carrier = _Carrier(new, change, settings)
    return only_details(replace(new, extras=carrier.extras())), losses + carrier.losses


def carried_again(
    new: Sentence, before: Sequence[Sentence], change: Rearrangement, settings: Settings
) -> Sentence:
    """Give a rearranged sentence its details anew, when the old ones are no longer as `before`."""
    present = {line for old in change.old for line in comments_of(old)}
    comments = [line for line in new.comments if line in present]
    for part, (was, now) in enumerate(zip(before, change.old, strict=True)):
        if (part, 0) in change.moved:  # Comments go with a sentence's first word.
            known = {*comments_of(was), *comments}
            comments += [line for line in other_comments(now) if line not in known]
    return replace(
        carried(new.unlabelled(), change, settings)[0],
        sent_id=change.old[0].sent_id if new.sent_id == before[0].sent_id else new.sent_id,
        comments=tuple(comments),
    )


class _Carrier:
    def __init__(self, new: Sentence, change: Rearrangement, settings: Settings) -> None:
        self._new, self._change = new, change
        self._old = [_plain_extras(sentence, settings) for sentence in change.old]
        self._spacing = conllu.spacing(new)
        self._ids = {(part, str(word + 1)): str(n + 1) for (part, word), n in change.moved.items()}
        """The new id of each old word and empty node, by its sentence and old id."""
        self.losses: list[str] = []

    def extras(self) -> Extras:
        empty_nodes = self._empty_nodes()
        names = dict.fromkeys(name for extras in self._old for name in extras.columns)
        columns = {name: self._column(name) for name in names if name not in ("MISC", "DEPS")}
        columns["MISC"] = self._misc()
        if "DEPS" in names:
            columns["DEPS"] = self._graph()
        nodes = list(map(self._range, self._spacing.nodes))
        arcs = self._new.labels(SYNTAX)
        root = next((word for word, arc in enumerate(arcs, 1) if arc and arc[0] == _ROOT), 1)
        for part, node in empty_nodes:
            edges = self._edges(part, node[DEPS], node[ID], node[FORM])
            unattached = f"{root}:dep" if "DEPS" in names else NOTHING
            nodes.append((*node[:DEPS], edges or unattached, node[MISC]))
        return Extras(columns, tuple(nodes))

    def _cell(self, name: str, part: int, word: int) -> str:
        cells = self._old[part].columns.get(name)
        return cells[word] if cells else NOTHING

    def _column(self, name: str) -> tuple[str, ...]:
        for part, word in self._change.replaced:
            if (cell := self._cell(name, part, word)) != NOTHING:
                form = self._change.old[part].forms[word]
                self.losses.append(f"the {name} {cell} of {cited(form)}")
        cells = []
        for origin in self._change.origins:
            cell = self._cell(name, *origin) if origin else NOTHING
            if origin and name == "HEAD" and cell != _ROOT:  # It is no layer, but names a word.
                cell = self._ids.get((origin[0], cell), NOTHING)
            cells.append(cell)
        return tuple(cells)

    def _misc(self) -> tuple[str, ...]:
        cells = [self._cell("MISC", *at) if at else NOTHING for at in self._change.origins]
        if self._change.heir is not None:
            kept: dict[str, str] = {}
            for origin in self._change.replaced:
                for key, note in _notes(self._cell("MISC", *origin)).items():
                    if kept.setdefault(key, note) != note:
                        self.losses.append(f"{note} in MISC")
            cells[self._change.heir] = "|".join(kept.values()) or NOTHING
        return tuple(map(_spaced, cells, self._spacing.columns["MISC"]))

    def _range(self, node: Node) -> Node:
        """Give a multiword token the cells that it had, if it is an old one."""
        if origin := self._change.origins[conllu.node_position(node)[0] - 1]:
            for before in self._old[origin[0]].nodes:
                if before[ID].startswith(f"{origin[1] + 1}-"):
                    return (node[ID], *before[FORM:MISC], _spaced(before[MISC], node[MISC]))
        return node

    def _empty_nodes(self) -> list[tuple[int, Node]]:
        """Let each follow the word that it followed. With each comes its old sentence."""
        nodes, taken = [], Counter[str]()
        for part, extras in enumerate(self._old):
            for node in filter(_is_empty_node, extras.nodes):
                after: str | None = node[ID].partition(".")[0]
                if after == _ROOT:
                    first = self._ids.get((part, "1"))
                    after = first and str(int(first) - 1)
                else:
                    after = self._ids.get((part, str(after)))
                if after is not None:
                    taken[after] += 1
                    self._ids[part, node[ID]] = f"{after}.{taken[after]}"
                    nodes.append((part, (self._ids[part, node[ID]], *node[FORM:])))
        return nodes

    def _graph(self) -> tuple[str, ...]:
        """Renumber each word's enhanced dependencies. One that lost its head takes its new arc."""
        cells, arcs = [], self._new.labels(SYNTAX)
        for word, (origin, arc) in enumerate(zip(self._change.origins, arcs, strict=True)):
            sources: Sequence[tuple[int, int]] = [origin] if origin else []
            if word == self._change.heir:
                sources = self._change.replaced
            edges = (
                self._edges(at[0], self._cell("DEPS", *at), str(word + 1), self._new.forms[word])
                for at in sources
                if self._keeps_head(*at, arc)
            )
            cells.append(next(edges, "") or arc or NOTHING)
        return tuple(cells)

    def _keeps_head(self, part: int, word: int, arc: str | None) -> bool:
        before = self._change.old[part].labels(SYNTAX)[word]
        if before is None or arc is None:
            return before == arc
        return self._ids.get((part, str(parse_arc(before)[0]))) == str(parse_arc(arc)[0])

    def _edges(self, part: int, cell: str, own_id: str, form: str) -> str:
        """Renumber a cell of DEPS, less the edges that lead out of the sentence."""
        edges = set()
        for edge in cell.split("|") if cell != NOTHING else ():
            head, _, relation = edge.partition(":")
            new = _ROOT if head == _ROOT else self._ids.get((part, head))
            if new is None:
                self.losses.append(f"the enhanced link {relation} to {cited(form)}")
            elif new != own_id:
                edges.add((tuple(map(int, new.split("."))), relation, new))
        return "|".join(f"{new}:{relation}" for _, relation, new in sorted(edges))


def _spaced(misc: str, spacing: str) -> str:
    """Make a MISC cell say of `SpaceAfter` what `spacing`, another such cell, says."""
    return with_misc(misc, "SpaceAfter", "No" if spacing == NO_SPACE else None)
