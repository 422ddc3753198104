"""A frozen Hugging Face encoder: sentences in, a vector for each word out."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from geiton.engines.base import Words
from geiton.engines.pretrained import quantising
from geiton.engines.pretrained.files import EncoderFiles, first_line
from geiton.engines.pretrained.pieces import SubwordTokenizer, windows
from geiton.errors import GeitonError, InvalidInputError, LimitError
from geiton.settings.pretrained import MAX_LAYER

Halves = NDArray[np.float16]

LONGEST_WINDOW = 512
CPU_BATCH_PIECES = 512
GPU_BATCH_PIECES = 8_192
_SAMPLE_SHAPE = (8, 32)
_NO_FINAL_NORM = frozenset(["bert", "distilbert", "electra", "roberta", "xlm-roberta"])
_LARGEST_HALF = float(np.finfo(np.float16).max)


class _Window(NamedTuple):
    """One window: its pieces, the places whose vectors are wanted, and where those go."""

    ids: list[int]
    places: NDArray[np.int64]
    rows: NDArray[np.int64]


class Transformer:
    """Threads may share it; they take turns, a batch at a time."""

    def __init__(
        self, files: EncoderFiles, layers: Sequence[int] | None, device: str, *, quantised: bool
    ) -> None:
        with files.alone() as folder, _loading(files.encoder):
            config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
            loader = _loader(files.encoder, config)
            self.layers = _choose_layers(files.encoder, layers, config.num_hidden_layers)
            tokenizer = transformers.AutoTokenizer.from_pretrained(
                folder, trust_remote_code=False, add_prefix_space=True
            )
            _check_tokenizer(files.encoder, tokenizer, config)
            self._subwords = SubwordTokenizer(tokenizer)
            _drop_layers_above(config, max(*self.layers, 1))
            self._model = _load_weights(files.encoder, loader, config, folder).to(device).eval()
            # RoBERTa and its kin keep two positions for themselves.
            positions = getattr(config, "max_position_embeddings", LONGEST_WINDOW + 2) - 2
            frame = len(self._subwords.opening) + len(self._subwords.closing)
            self._window = max(min(positions, LONGEST_WINDOW) - frame, 1)
            self._device, self._turn = device, threading.Lock()
            self._batch_pieces = CPU_BATCH_PIECES if device == "cpu" else GPU_BATCH_PIECES
            none = np.zeros(1, np.int64)
            self.width = 2 * self._read([_Window([self._subwords.padding], none, none)]).shape[1]
            self.quantised = quantised and device == "cpu" and quantising.is_fast()
            if self.quantised:
                quantising.quantise(
                    self._model, lambda: self._read(self._sample(config.vocab_size))
                )

    def _sample(self, vocabulary: int) -> list[_Window]:
        """Give pieces from all over the vocabulary: they show the large channels as text would."""
        rows, length = _SAMPLE_SHAPE
        ids = np.linspace(0, vocabulary - 1, rows * length + 2)[1:-1].astype(int).reshape(rows, -1)
        opening, closing, none = (
            self._subwords.opening,
            self._subwords.closing,
            np.zeros(1, np.int64),
        )
        samples = ids[:, : self._window].tolist()
        return [_Window([*opening, *pieces, *closing], none, none) for pieces in samples]

    def encode(self, sentences: Words) -> Halves:
        """Give (words, width): each word's first piece, then its last.

        Half precision is what the cache keeps, so that a vector is the same from either source.
        """
        ends = np.empty((2 * sum(map(len, sentences)), self.width // 2), np.float16)
        readings = sorted(self._windows(sentences), key=lambda reading: -len(reading.ids))
        done = 0
        while done < len(readings):
            count = max(self._batch_pieces // len(readings[done].ids), 1)
            batch = readings[done : (done := done + count)]
            ends[np.concatenate([reading.rows for reading in batch])] = self._read(batch)
        return ends.reshape(-1, self.width)

    def _windows(self, sentences: Words) -> Iterator[_Window]:
        opening, closing, first_row = self._subwords.opening, self._subwords.closing, 0
        for forms in sentences:
            ids, ends = self._subwords.cut(forms)
            places = ends.ravel()
            for read, kept in windows(len(ids), self._window):
                rows = np.arange(*np.searchsorted(places, [kept.start, kept.stop]))
                framed = [*opening, *ids[read.start : read.stop], *closing]
                yield _Window(framed, places[rows] - read.start + len(opening), first_row + rows)
            first_row += len(places)

    def _read(self, batch: Sequence[_Window]) -> Halves:
        lengths = np.array([len(reading.ids) for reading in batch])
        mask = np.arange(lengths.max()) < lengths[:, None]
        ids = np.full(mask.shape, self._subwords.padding)
        ids[mask] = np.concatenate([reading.ids for reading in batch])
        wanted = np.concatenate([r.places + row * mask.shape[1] for row, r in enumerate(batch)])
        with self._turn, torch.inference_mode():
            states = self._model(
                input_ids=torch.as_tensor(ids, device=self._device),
                attention_mask=torch.as_tensor(mask, dtype=torch.long, device=self._device),
                output_hidden_states=True,
            ).hidden_states
            mean = torch.stack([states[layer] for layer in self.layers]).mean(dim=0)
            chosen = mean.flatten(0, 1)[torch.as_tensor(wanted, device=self._device)]
            chosen = chosen.nan_to_num().clamp(-_LARGEST_HALF, _LARGEST_HALF)
            halves: Halves = chosen.half().cpu().numpy()
        return halves


@contextmanager
def _loading(encoder: str) -> Iterator[None]:
    """Hush the report of the layers that we leave out, and explain whatever goes wrong."""
    logs = transformers.logging
    verbosity, bars = logs.get_verbosity(), logs.is_progress_bar_enabled()
    logs.set_verbosity_error()
    logs.disable_progress_bar()
    try:
        yield
    except (GeitonError, MemoryError):
        raise
    except Exception as error:  # Each damaged file has its own library's error.
        raise InvalidInputError(
            f"Cannot load the encoder {encoder}: {first_line(error)}. It must be whole, and need "
            "no code of its own."
        ) from error
    finally:
        logs.set_verbosity(verbosity)
        if bars:
            logs.enable_progress_bar()


def _loader(encoder: str, config: Any) -> Any:
    if getattr(config, "quantization_config", None):
        raise InvalidInputError(f"{encoder} is quantised. Name the encoder that it was made from.")
    if type(config) in transformers.MODEL_FOR_TEXT_ENCODING_MAPPING:
        return transformers.AutoModelForTextEncoding
    if type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING and not config.is_encoder_decoder:
        return transformers.AutoModel
    raise InvalidInputError(
        f"{encoder} is a {config.model_type} model, not a text encoder. Name one of the kind of "
        "BERT, RoBERTa, XLM-R, ELECTRA or T5."
    )


def _choose_layers(encoder: str, layers: Sequence[int] | None, depth: int) -> tuple[int, ...]:
    if depth > MAX_LAYER:
        raise LimitError(f"The number of layers in {encoder}", depth, MAX_LAYER, "Name another.")
    if layers is None:
        # The middle layers know most about grammar.
        layers = [round(depth * share / 12) for share in (4, 6, 8)]
    if max(layers) > depth:
        raise InvalidInputError(
            f"The encoder {encoder} has no layer {max(layers)}. Its `layers` are 0 to {depth}."
        )
    return tuple(sorted(set(layers)))


def _check_tokenizer(encoder: str, tokenizer: Any, config: Any) -> None:
    # Given no vocabulary, transformers makes up a tokenizer of the special pieces alone.
    if not (tokenizer.is_fast and 2 * len(tokenizer.all_special_ids) < len(tokenizer)):
        raise InvalidInputError(
            f"The encoder {encoder} has no tokenizer.json. Write its tokenizer beside it, with "
            "`save_pretrained`."
        )
    if tokenizer.vocab_size > config.vocab_size:
        raise InvalidInputError(
            f"The tokenizer of {encoder} has {tokenizer.vocab_size:,} pieces, but its weights know "
            f"{config.vocab_size:,}. Use the tokenizer that they were trained with."
        )


def _drop_layers_above(config: Any, depth: int) -> None:
    # Many encoders normalise the last layer's result, so the highest that is used must not be last.
    if config.model_type not in _NO_FINAL_NORM:
        depth = min(depth + 1, config.num_hidden_layers)
    config.num_hidden_layers = depth
    if getattr(config, "layer_types", None):
        config.layer_types = config.layer_types[:depth]


def _load_weights(encoder: str, loader: Any, config: Any, folder: Path) -> Any:
    with torch.device("meta"):
        outline = loader.from_config(config, trust_remote_code=False, attn_implementation="eager")
    if outline.num_parameters() > sum(path.stat().st_size for path in folder.iterdir()):
        raise InvalidInputError(
            f"The config.json of {encoder} describes more weights than its files hold. "
            "It must be whole: fetch or save it again."
        )
    model, report = loader.from_pretrained(
        folder,
        config=config,
        dtype=torch.float32,
        output_loading_info=True,
        use_safetensors=True,
        # Each of these could otherwise fetch code that the encoder's own settings name.
        trust_remote_code=False,
        attn_implementation="eager",
        use_kernels=False,
    )
    if missing := sorted(name for name in report["missing_keys"] if "pooler" not in name):
        raise InvalidInputError(
            f"The encoder {encoder} lacks weights, such as {missing[0]}. Fetch or save it again."
        )
    return model
