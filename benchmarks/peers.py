"""Other taggers, each behind the same calls. All learn from the same gold words.

They need Debian's `mbt`, and the `benchmarks` dependency group.
"""

import subprocess
import sys
from collections import Counter
from contextlib import redirect_stdout
from functools import partial

from benchmarks.measuring import timed
from geiton import entities
from geiton.features import shape
from geiton.formats import conllu
from geiton.labels import compose, parse
from geiton.settings import Settings
from geiton.trees import parse_arc

# The best of 16 settings on GDT's dev file: MVDM, k = 9 and inverse linear votes.
MBT_TUNED = ("-p", "ddfa", "-P", "dFapsssshcn", "-OK: -a0 -mM -k9 -dIL U: -a0 -mM -k9 -dIL")


class Mbt:
    """The memory-based tagger, through its `mbtg` and `mbt` programs.

    MBT counts affixes in bytes and knows only ASCII capitals. `recode` makes up for that: the
    commonest other letters become one byte each, and their capitals get an "A" in front.
    """

    END = b"<utt>"

    def __init__(self, sentences, folder, options=(), recode=False):
        self._folder, self._recode = folder, recode
        self._tags = sorted({tag for sentence in sentences for tag in sentence.tags})
        codes = {tag: b"T%d" % number for number, tag in enumerate(self._tags)}
        letters = Counter(c for s in sentences for c in "".join(s.forms) if not c.isascii())
        self._bytes = {ord(c): 128 + n for n, (c, _) in enumerate(letters.most_common(128))}
        with (folder / "train").open("wb") as out:
            for sentence in sentences:
                for form, tag in zip(sentence.forms, sentence.tags, strict=True):
                    out.write(self._encode(form) + b" " + codes[tag] + b"\n")
                out.write(self.END + b"\n")
        self._run("mbtg", "-T", "train", "-s", "settings", *options)

    def tag(self, sentences):
        lines = (b" ".join([*map(self._encode, forms), self.END]) for forms in sentences)
        (self._folder / "input").write_bytes(b"\n".join(lines) + b"\n")
        self._run("mbt", "-s", "settings", "-t", "input", "-o", "output")
        tagged = (self._folder / "output").read_bytes().split(self.END)
        return [
            [self._tags[int(word.rpartition(b"/T")[2])] for word in sentence.split()]
            for sentence in tagged
            if sentence.strip()
        ]

    def _encode(self, form):
        word = "_".join(form.split()).replace("<utt>", "_utt_")
        if not self._recode or word.isascii():
            return word.encode()
        mark = "A" if word[0].isupper() and not word[0].isascii() else ""
        return (mark + word).translate(self._bytes).encode("latin-1", errors="replace")

    def _run(self, *command):
        subprocess.run(command, cwd=self._folder, capture_output=True, check=True)


class UDPipe:
    """UDPipe 1's tagger alone, with no lemmas, at its usual 20 iterations."""

    TAGGER = "models=1;iterations=20;use_lemma=0;provide_lemma=0;use_xpostag=0;provide_xpostag=0"
    TOKENIZER = PARSER = "none"

    def __init__(self, sentences, folder):
        from ufal import udpipe

        self._api = udpipe
        if not (folder / "model").exists():
            (folder / "model").write_bytes(self._train(sentences))
        self._model = udpipe.Model.load(str(folder / "model"))

    def _train(self, sentences):
        examples, error = self._api.Sentences(), self._api.ProcessingError()
        for sentence in sentences:
            examples.append(self._example(sentence))
        options = self.TOKENIZER, self.TAGGER, self.PARSER
        model = self._api.Trainer.train(
            "morphodita_parsito", examples, self._api.Sentences(), *options, error
        )
        if error.occurred():
            raise RuntimeError(error.message)
        return model

    def _example(self, sentence):
        example = self._api.Sentence()
        for form, tag in zip(sentence.forms, sentence.tags, strict=True):
            word = example.addWord(form)
            word.lemma = form
            word.upostag, _, word.feats = tag.partition("|")
        return example

    def tag(self, sentences):
        return [
            [compose(w.upostag, dict(parse(f"_|{w.feats or '_'}").features)) for w in words]
            for words in map(self._analyse, sentences)
        ]

    def _analyse(self, forms):
        sentence = self._api.Sentence()
        for form in forms:
            sentence.addWord(form)
        self._model.tag(sentence, self._api.Model.DEFAULT)
        if self.PARSER != "none":
            self._model.parse(sentence, self._api.Model.DEFAULT)
        return list(sentence.words)[1:]  # The first is an artificial root.


class UDPipeLemmas(UDPipe):
    """UDPipe 1's lemmatizer, as its published models have it: a second tagger, without features."""

    TAGGER = (
        "models=1;iterations=20;templates=lemmatizer;guesser_suffix_rules=8;"
        "guesser_enrich_dictionary=6;guesser_prefixes_max=4;use_lemma=1;provide_lemma=1;"
        "use_xpostag=0;provide_xpostag=0;use_feats=0;provide_feats=0"
    )

    def _example(self, sentence):
        reader, example = self._api.InputFormat.newConlluInputFormat(), self._api.Sentence()
        reader.setText("\n".join([*conllu.rows_of(sentence, Settings()), "", ""]))
        reader.nextSentence(example)
        return example

    def lemmatize(self, sentences):
        return [word.lemma for forms in sentences for word in self._analyse(forms)]


class UDPipeXpos(UDPipeLemmas):
    """UDPipe 1's default tagger, which learns XPOS together with UPOS, features and lemmas."""

    TAGGER = ""

    def tag(self, sentences):
        return [[word.xpostag for word in self._analyse(forms)] for forms in sentences]


class UDPipeParser(UDPipeXpos):
    """UDPipe 1's default tagger and its default parser, which learns from that tagger's tags."""

    PARSER = ""

    def parse(self, sentences):
        return [[f"{w.head}:{w.deprel}" for w in self._analyse(forms)] for forms in sentences]


class UDPipePipeline(UDPipeLemmas):
    """UDPipe 1's tokenizer, tagger and lemmatizer in one model, as its published models are."""

    TOKENIZER = "epochs=20;dimension=24"
    TAGGER = (
        "models=2;iterations=20;use_xpostag=0;provide_xpostag=0;templates_1=tagger;use_lemma_1=0;"
        "provide_lemma_1=0;templates_2=lemmatizer;guesser_suffix_rules_2=8;"
        "guesser_enrich_dictionary_2=6;guesser_prefixes_max_2=4;use_lemma_2=1;provide_lemma_2=1;"
        "use_feats_2=0;provide_feats_2=0"
    )


class Spacy:
    """spaCy's CPU pipeline for 20 epochs: a morphologizer and a lemmatizer, or else entities."""

    EPOCHS = 20
    STEPS = ("morphologizer", "trainable_lemmatizer")

    def __init__(self, sentences, folder, language="xx"):
        import spacy

        self._entities = entities.is_iob(tag for sentence in sentences for tag in sentence.tags)
        if not (folder / "model-last").exists():
            self._train(sentences, folder, language)
        self._nlp = spacy.load(folder / "model-last")

    def _train(self, sentences, folder, language):
        import spacy
        from spacy.cli.init_config import init_config
        from spacy.cli.train import train
        from spacy.tokens import DocBin

        vocab = spacy.blank(language).vocab
        docs = [self._example(vocab, sentence) for sentence in sentences]
        DocBin(docs=docs).to_disk(folder / "train.spacy")
        DocBin(docs=docs[:10]).to_disk(folder / "dev.spacy")  # Required, but it steers nothing.
        steps = ["ner"] if self._entities else list(self.STEPS)
        config = init_config(lang=language, pipeline=steps, optimize="efficiency")
        config["training"] |= {"max_epochs": self.EPOCHS, "patience": 0}
        for part in ("train", "dev"):
            config["paths"][part] = str(folder / f"{part}.spacy")
            config["corpora"][part]["gold_preproc"] = True
        config.to_disk(folder / "config.cfg")
        with redirect_stdout(sys.stderr):
            train(folder / "config.cfg", folder)

    def _example(self, vocab, sentence):
        from spacy.tokens import Doc

        words = list(sentence.forms)
        if self._entities:
            return Doc(vocab, words, ents=list(sentence.tags))
        heads, _, features = zip(*(tag.partition("|") for tag in sentence.tags), strict=True)
        lemmas = [lemma or "" for lemma in sentence.labels("lemmas")]
        return Doc(vocab, words, pos=list(heads), morphs=list(features), lemmas=lemmas)

    def _analyse(self, sentences, **options):
        from spacy.tokens import Doc

        return self._nlp.pipe((Doc(self._nlp.vocab, list(forms)) for forms in sentences), **options)

    def tag(self, sentences):
        docs = self._analyse(sentences, disable=["trainable_lemmatizer"])
        if self._entities:
            return [[f"{w.ent_iob_}-{w.ent_type_}".removesuffix("-") for w in doc] for doc in docs]
        return [[compose(w.pos_, w.morph.to_dict()) for w in doc] for doc in docs]

    def lemmatize(self, sentences):
        return [word.lemma_ for doc in self._analyse(sentences) for word in doc]


class SpacyParser(Spacy):
    """The same with a tagger for XPOS and a parser, which all share one encoder."""

    STEPS = ("tagger", "morphologizer", "trainable_lemmatizer", "parser")

    def _example(self, vocab, sentence):
        doc = super()._example(vocab, sentence)
        arcs = map(parse_arc, sentence.labels("syntax"))
        for word, xpos, (head, relation) in zip(doc, sentence.labels("xpos"), arcs, strict=True):
            word.tag_ = xpos or "_"
            word.head, word.dep_ = (doc[head - 1], relation) if head else (word, "ROOT")
        return doc

    def parse(self, sentences):
        from spacy.tokens import Doc

        # The parser would otherwise cut some sentences in two.
        docs = (
            Doc(self._nlp.vocab, list(forms), sent_starts=[n == 0 for n in range(len(forms))])
            for forms in sentences
        )
        return [
            ["0:root" if w.head == w else f"{w.head.i + 1}:{w.dep_}" for w in doc]
            for doc in self._nlp.pipe(docs)
        ]


class SpacyBriefEntities(Spacy):
    """spaCy's entity recogniser after one epoch. It is for timing, so it trains only briefly."""

    EPOCHS = 1

    def add_to(self, other, folder):
        """Save another pipeline with these entities, which keep an encoder of their own.

        spaCy's published CPU pipelines are made in the same way.
        """
        self._nlp.replace_listeners("tok2vec", "ner", ["model.tok2vec"])
        other._nlp.add_pipe("ner", source=self._nlp)
        other._nlp.to_disk(folder)


class CRFsuite:
    """A first-order chain over whole tags, trained by ten passive-aggressive passes."""

    def __init__(self, sentences, folder):
        import pycrfsuite

        trainer = pycrfsuite.Trainer("pa", {"max_iterations": 10}, verbose=False)
        for sentence in sentences:
            trainer.append(crf_features(sentence.forms), sentence.tags)
        trainer.train(str(folder / "model"))
        self._tagger = pycrfsuite.Tagger()
        self._tagger.open(str(folder / "model"))

    def tag(self, sentences):
        return [self._tagger.tag(crf_features(forms)) for forms in sentences]


def crf_features(forms):
    """Give each word's form, shape and affixes, and those of the words around it."""
    padded = ["<s>", "<s>", *forms, "</s>", "</s>"]
    lower, shapes = [form.lower() for form in padded], [shape(form) for form in padded]
    return [
        [
            "bias",
            *(f"form{step}={lower[at + step]}" for step in range(-2, 3)),
            *(f"shape{step}={shapes[at + step]}" for step in (-1, 0, 1)),
            *(f"ending={lower[at][-n:]}" for n in range(1, min(len(lower[at]), 5) + 1)),
            *(f"beginning={lower[at][:n]}" for n in range(1, min(len(lower[at]), 3) + 1)),
            *(f"ending{n},{step}={lower[at + step][-n:]}" for step in (-1, 1) for n in (2, 3)),
        ]
        for at in range(2, len(forms) + 2)
    ]


PEERS = {
    "mbt": Mbt,
    "mbt-tuned": partial(Mbt, options=MBT_TUNED, recode=True),
    "crfsuite": CRFsuite,
    "udpipe": UDPipe,
    "spacy": Spacy,
}
OTHER_PEERS = {
    "udpipe-lemmas": UDPipeLemmas,
    "udpipe-xpos": UDPipeXpos,
    "udpipe-pipeline": UDPipePipeline,
    "udpipe-parser": UDPipeParser,
    "spacy-parser": SpacyParser,
    "spacy-brief-entities": SpacyBriefEntities,
}


def trained(name, corpus, folder):
    """Give a peer and the CPU seconds that its training took.

    UDPipe and spaCy train for minutes, so they use a model that `folder` has from an earlier run.
    """
    folder = folder / name
    folder.mkdir(parents=True, exist_ok=True)
    options = {"language": corpus.settings.language} if name.startswith("spacy") else {}
    peer, seconds = timed((PEERS | OTHER_PEERS)[name], corpus.train, folder, **options)
    record = folder / "seconds"
    if not record.exists():
        record.write_text(str(seconds))
    return peer, float(record.read_text())
