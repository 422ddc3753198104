import re

from geiton.document import Sentence
from geiton.text.tokenizer import Tokenizer


def cut(tokenizer, text, **options):
    """Show words apart by spaces and sentences by ` // `."""
    return " // ".join(" ".join(sentence.forms) for sentence in tokenizer.split(text, **options))


def places(tokenizer, text):
    return [
        (form, sentence.start + start, sentence.start + end)
        for sentence in tokenizer.split(text)
        for form, (start, end) in zip(sentence.forms, sentence.spans, strict=True)
    ]


def written(markup):
    """Make a labelled sentence: `|` cuts without a space, and `{token=word+word}` is multiword."""
    text, forms, spans = "", [], []
    for piece in re.findall(r"[^ |]+| ", markup):
        token, _, words = piece.strip("{}").partition("=")
        for form in (words or token).strip().split("+") if token != " " else []:
            forms.append(form)
            spans.append((len(text), len(text) + len(token)))
        text += token
    return Sentence(tuple(forms), ("X",) * len(forms), text, tuple(spans))


def learned(language, *sentences):
    return Tokenizer.learn([written(markup) for markup in sentences], language)
