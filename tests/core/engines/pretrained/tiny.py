"""A very small encoder with random weights, saved as a user's own would be."""

from itertools import chain

from geiton import demo
from geiton.settings import PretrainedOptions, Settings
from tests import needs

torch = needs.package("torch")
transformers = needs.package("transformers")

POSITIONS = 64


def save_encoder(folder, *, seed=0, kind="Bert", **config):
    """Its pieces are the sample's letters and its words of up to three letters."""
    forms = set(chain.from_iterable(sentence.forms for sentence in demo.sentences()))
    letters = sorted(set("".join(forms)))
    words = sorted(form for form in forms if 1 < len(form) <= 3)
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *words]
    pieces += [f"##{letter}" for letter in letters]
    vocabulary = {piece: number for number, piece in enumerate(pieces)}
    transformers.BertTokenizer(vocabulary, do_lower_case=False).save_pretrained(folder)
    sizes = {
        "vocab_size": len(pieces),
        "hidden_size": 16,
        "intermediate_size": 16,
        "num_hidden_layers": 3,
        "num_attention_heads": 2,
        "max_position_embeddings": POSITIONS,
        "pad_token_id": 0,
        "initializer_range": 0.2,
    }
    torch.manual_seed(seed)
    config = getattr(transformers, f"{kind}Config")(**sizes | config)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    return folder


def settings_for(encoder, **options):
    pretrained = PretrainedOptions(encoder=str(encoder), **options)
    return Settings(language="el", engine="pretrained", pretrained=pretrained)
