from geiton import formats, labels
from geiton.results import TaggedWord
from geiton.settings import Settings

TREEBANK = """\
# newdoc id = ταξίδι
# sent_id = a1
# text = Πάω στην Πάτρα.
# translation = I am going to Patras.
1 Πάω πηγαίνω VERB Vb Number=Sing|Person=1 0 root 0:root _
2-3 στην _ _ _ _ _ _ _ _
2 σ σε ADP As _ 4 case 4:case _
3 την ο DET At Case=Acc 4 det 4:det _
4 Πάτρα Πάτρα PROPN No Case=Acc 1 obl 1:obl SpaceAfter=No|Gloss=Patras
5 . . PUNCT Pu _ 1 punct 1:punct _

# sent_id = a2
# text = Εσύ #
1 Εσύ εγώ PRON Pn Case=Nom 0 root 1.1:nsubj _
1.1 πας πηγαίνω VERB Vb _ _ _ 0:root _
2 # # SYM Sy _ 1 dep 1.1:dep _

"""
TREEBANK = "\n".join(
    line if line.startswith("#") else line.replace(" ", "\t") for line in TREEBANK.split("\n")
)


def read(text, name="corpus.conllu", *, options=None, **settings):
    return formats.read(text.encode(), name, Settings(**settings), **options or {})


def contents(sentences):
    return [list(zip(sentence.forms, sentence.tags, strict=True)) for sentence in sentences]


def tagged_as(sentence, *tags):
    """Give the sentence's words these tags, the last one repeating."""
    words = []
    for index, form in enumerate(sentence.forms):
        tag = tags[min(index, len(tags) - 1)]
        label = labels.parse(tag)
        upos = label.head if label.head in labels.UPOS_TAGS else None
        words.append(TaggedWord(form, tag, upos, dict(label.features), 0.9 - index / 10, 0.2, True))
    return words
