"""Writes docs/reference.md from the source: `python -m tests.reference > docs/reference.md`."""

import ast
import importlib
import inspect
import itertools
import re
import textwrap

import geiton

OPENING = """\
# Library reference

Every name here keeps working in later releases. [The library](library.md) has examples, and
[Settings](settings.md) the fields of `geiton.Settings`. This page is generated from the source.
"""
# A class shows all its fields, but only the methods and properties that are named here.
SECTIONS = {
    "Functions": dict.fromkeys(
        [
            "load",
            "read_file",
            "read_base",
            "read_lexicon",
            "read_patterns",
            "read_settings",
            "evaluate",
        ],
        "",
    )
    | {"formats.reading.ReadOptions": ""},
    "Tagging": {
        "Tagger": "fit annotate pipe tag predict lemmatize amend renamed save to_bytes from_bytes "
        "only layers tags has_lemmas examples held_out_accuracy"
    },
    "Input": {
        "Sentence": (
            "of tags lemmas word_lemmas labels with_tags with_lemmas with_labels unlabelled"
        ),
        "Layer": "",
        "Base": "",
        "Lexicon": "of",
        "Patterns": "of find",
        "Pattern": "",
    },
    "Results": {
        "TaggedDocument": (
            "text id metadata sentences words entities to_conllu to_dict to_dicts to_pandas"
        ),
        **dict.fromkeys(
            [f"formats.replies.{n}" for n in ("TaggedSentence", "Entity", "NounPhrase")], ""
        ),
        **dict.fromkeys(["Word", "Alternative", "Neighbor", "ArcNeighbor", "LemmaNeighbor"], ""),
        "Prediction": "chosen",
        **dict.fromkeys(["evaluation.Evaluation", "Source", "GeitonError"], ""),
    },
}


def definition(name):
    module, _, last = name.rpartition(".")
    found = getattr(importlib.import_module(f"geiton.{module}") if module else geiton, last)
    return ast.parse(textwrap.dedent(inspect.getsource(found))).body[0]


def plain(annotation):
    """Drop the quotes around a forward reference, and the names of inner modules."""
    return re.sub(
        r"'([A-Z][^']*|pandas.DataFrame)'", r"\1", re.sub(r"\b(fitting|bases)\.", "", annotation)
    )


def signature(node, prefix):
    arguments = [a.strip() for a in re.split(r", (?=\*|\w+:)", ast.unparse(node.args))]
    arguments = [plain(a).replace("=", " = ") for a in arguments if a not in ("self", "cls", "")]
    line = f"{prefix}{node.name}({', '.join(arguments)})"
    if len(line) > 70:
        line = "\n    ".join([f"{prefix}{node.name}(", *(f"{a}," for a in arguments)]) + "\n)"
    line += f" -> {plain(ast.unparse(node.returns))}"
    return f"```text\n{line}\n```\n\n{ast.get_docstring(node) or ''}".rstrip()


def is_property(node):
    return any("property" in ast.unparse(decorator) for decorator in node.decorator_list)


def is_public(field):
    return not field.startswith("_") and field != "tokenizer"


def fields(node, members):
    for item, following in itertools.pairwise([*node.body, None]):
        if isinstance(item, ast.AnnAssign) and is_public(item.target.id):
            is_described = isinstance(following, ast.Expr)
            yield item.target.id, item.annotation, following.value.value if is_described else ""
        elif isinstance(item, ast.FunctionDef) and item.name in members and is_property(item):
            yield item.name, item.returns, ast.get_docstring(item) or ""


def entry(name, members):
    node = definition(name)
    if isinstance(node, ast.FunctionDef):
        yield signature(node, "geiton.")
        return
    yield f"### `geiton.{name}`\n\n{ast.get_docstring(node)}"
    rows = [
        f"`{field}`\t`{plain(ast.unparse(kind))}`\t{' '.join(meaning.split())}"
        for field, kind, meaning in fields(node, members)
    ]
    if rows:
        lines = ["Field\tType\tMeaning", "---\t---\t---", *rows]
        yield "\n".join(
            f"| {' | '.join(line.replace('|', chr(92) + '|').split(chr(9)))} |" for line in lines
        )
    functions = {item.name: item for item in node.body if isinstance(item, ast.FunctionDef)}
    for member in members:
        if not is_property(functions[member]):
            yield signature(functions[member], f"{node.name}.")


def page():
    blocks = [OPENING.rstrip()]
    for title, names in SECTIONS.items():
        blocks.append(f"## {title}")
        for name, members in names.items():
            blocks += entry(name, members.split())
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    print(page(), end="")
