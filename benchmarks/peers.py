"""Other taggers, each behind the same two calls. All learn the whole tag from gold words alone.

They need Debian's `mbt`, and the `benchmarks` dependency group.
"""

import subprocess
from collections import Counter
from functools import partial

from geiton.features.spelled import shape
from geiton.labels import compose, parse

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

    OPTIONS = "models=1;iterations=20;use_lemma=0;provide_lemma=0;use_xpostag=0;provide_xpostag=0"

    def __init__(self, sentences, folder):
        from ufal import udpipe

        self._api = udpipe
        examples, error = udpipe.Sentences(), udpipe.ProcessingError()
        for sentence in sentences:
            example = udpipe.Sentence()
            for form, tag in zip(sentence.forms, sentence.tags, strict=True):
                word = example.addWord(form)
                word.lemma = form
                word.upostag, _, word.feats = tag.partition("|")
            examples.append(example)
        model = udpipe.Trainer.train(
            "morphodita_parsito", examples, udpipe.Sentences(), "none", self.OPTIONS, "none", error
        )
        if error.occurred():
            raise RuntimeError(error.message)
        (folder / "model").write_bytes(model)
        self._model = udpipe.Model.load(str(folder / "model"))

    def tag(self, sentences):
        return [self._tag(forms) for forms in sentences]

    def _tag(self, forms):
        sentence = self._api.Sentence()
        for form in forms:
            sentence.addWord(form)
        self._model.tag(sentence, self._api.Model.DEFAULT)
        words = list(sentence.words)[1:]  # The first is an artificial root.
        return [compose(w.upostag, dict(parse(f"_|{w.feats or '_'}").features)) for w in words]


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
}
