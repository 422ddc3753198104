"""A frozen Hugging Face encoder: sentences in, a vector for each word out.

`pin` settles which encoder is meant, and `vectors_of` runs it. A `Transformer` cuts words into
subword pieces, reads long sentences in overlapping windows, and on a CPU may multiply in 8 bits.
A process loads each encoder once, and a corpus's vectors are cached on disk.
"""

import hashlib
import logging
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from itertools import accumulate, chain, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import torch
import transformers
from cachetools import LRUCache
from msgspec import structs
from numpy.typing import NDArray

from geiton.engines.pretrained import files
from geiton.engines.pretrained.files import EncoderFiles, first_line
from geiton.errors import GeitonError, InvalidInputError, LimitError
from geiton.progress import Progress, silent
from geiton.settings import MAX_LAYER, PretrainedOptions
from geiton.vocabulary import MAX_FORMS, Words, batches

Halves = NDArray[np.float16]

MAX_WORD_PIECES = 24
"""A longer word, such as an address, loses its middle."""
LONGEST_WINDOW = 512
CPU_BATCH_PIECES = 512
GPU_BATCH_PIECES = 8_192
MAX_LOADED = 3
_SAMPLE_SHAPE = (8, 32)
_NO_FINAL_NORM = frozenset(["bert", "distilbert", "electra", "roberta", "xlm-roberta"])
_LARGEST_HALF = float(np.finfo(np.float16).max)
_TOP_LEVEL = 127
_TINY = 1e-5

CACHE_FILE = "vectors-1.sqlite"
"""The number is that of the cache's format."""
CACHE_KEY_VERSION = 1
"""Part of every key. Raise it when the same encoder and words would give other vectors."""
_STEP_WORDS = 1_500
"""The words encoded between reports of progress. They are kept if the work is cancelled."""
_TIMEOUT_SECONDS = 30
# Times of use have a table of their own, because SQLite rewrites a whole row to change a part.
_SCHEMA = """
    PRAGMA auto_vacuum = FULL;
    CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, value BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS uses (key BLOB PRIMARY KEY, time REAL NOT NULL);
    CREATE INDEX IF NOT EXISTS uses_by_time ON uses (time);
"""
_SIZE = """
    SELECT (page_count - freelist_count) * page_size
    FROM pragma_page_count, pragma_freelist_count, pragma_page_size
"""

_log = logging.getLogger(__name__)


class PieceRange(NamedTuple):
    """A run of a sentence's pieces that is read together, and the part that it reads best."""

    read: range
    kept: range


def windows(length: int, size: int) -> Iterator[PieceRange]:
    """Cover `length` pieces by windows of `size`. Each piece is kept once, with its context."""
    margin, done = size // 4, 0
    while done < length:
        start = max(min(done - margin, length - size), 0)
        end = min(start + size, length)
        kept = range(done, done := end if end == length else end - margin)
        yield PieceRange(range(start, end), kept)


class SubwordTokenizer:
    """Cuts each word by itself, so that no piece spans two. Threads may share it."""

    def __init__(self, tokenizer: Any) -> None:
        self._backend = tokenizer.backend_tokenizer
        self._backend.no_truncation()
        self._backend.no_padding()
        self._backend.encode_special_tokens = True  # "[SEP]" in a text is text.
        self.padding: int = tokenizer.pad_token_id or 0
        self._unknown: int = (
            self.padding if tokenizer.unk_token_id is None else tokenizer.unk_token_id
        )
        framed = self._backend.encode(["a"], is_pretokenized=True)
        inside = [place for place, word in enumerate(framed.word_ids) if word is not None]
        self.opening: list[int] = framed.ids[: inside[0]]
        self.closing: list[int] = framed.ids[inside[-1] + 1 :]
        self._of_form = lru_cache(MAX_FORMS)(self._cut_word)

    def cut(self, forms: Sequence[str]) -> tuple[list[int], NDArray[np.int64]]:
        """Give a sentence's pieces, and (words, 2): the places of each word's first and last."""
        words = list(map(self._of_form, forms))
        offsets = np.cumsum([0, *map(len, words)])
        return list(chain.from_iterable(words)), np.stack([offsets[:-1], offsets[1:] - 1], axis=1)

    def _cut_word(self, form: str) -> list[int]:
        text = form.encode(errors="replace").decode()  # The tokenizer refuses a lone surrogate.
        ids: list[int] = self._backend.encode(
            [text], is_pretokenized=True, add_special_tokens=False
        ).ids
        del ids[MAX_WORD_PIECES // 2 : -MAX_WORD_PIECES // 2]
        return ids or [self._unknown]


class QuantisedLinear(torch.nn.Module):  # type: ignore[misc]
    """A linear layer that multiplies 8-bit integers, for a CPU.

    Weights have a scale for each output, and activations one for each piece, so a word's vector
    does not depend on its batch. A few activation channels are far larger than the rest and would
    use up the range; part of their size is moved into the weights (SmoothQuant; Xiao et al., 2023).
    """

    def __init__(self, layer: torch.nn.Linear, largest_input: torch.Tensor) -> None:
        super().__init__()
        weight = layer.weight.detach()
        largest_weight = weight.abs().amax(dim=0).clamp(min=_TINY)
        self._smoothing = (largest_weight / largest_input.clamp(min=_TINY)).sqrt()
        weight = weight / self._smoothing
        self._steps = weight.abs().amax(dim=1).clamp(min=_TINY) / _TOP_LEVEL
        self._levels = (weight / self._steps[:, None]).round().to(torch.int8).t()
        self._sums = self._levels.sum(dim=0).float()
        self._bias = torch.zeros_like(self._steps) if layer.bias is None else layer.bias.detach()
        self.weight = weight[:0].clone()  # Some encoders look at its type.

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        rows = inputs.reshape(-1, inputs.shape[-1]) * self._smoothing
        high, low = rows.amax(dim=1, keepdim=True), rows.amin(dim=1, keepdim=True)
        steps = (high - low).clamp_(min=_TINY) / (2 * _TOP_LEVEL)
        zero = ((high + low) / (2 * steps)).round_()
        levels = torch.addcdiv(-zero, rows, steps, out=rows).round_().clamp_(-128, _TOP_LEVEL)
        outputs = torch._int_mm(levels.to(torch.int8), self._levels).float()
        outputs.addcmul_(zero, self._sums).mul_(steps)
        torch.addcmul(self._bias, outputs, self._steps, out=outputs)
        return outputs.reshape(*inputs.shape[:-1], -1)


def is_fast() -> bool:
    """Tell whether quantising pays. Without VNNI, PyTorch is slower at integers than at floats."""
    return torch.backends.mkldnn.is_available() and bool(
        torch.cpu.get_capabilities().get("avx512_vnni")
    )


def quantise(model: torch.nn.Module, run_sample: Callable[[], object]) -> None:
    """Replace the linear layers that `run_sample` uses, scaled for what they are given there."""
    largest: dict[torch.nn.Module, torch.Tensor] = {}

    def note(layer: torch.nn.Module, inputs: tuple[torch.Tensor, ...]) -> None:
        found = inputs[0].abs().reshape(-1, inputs[0].shape[-1]).amax(dim=0)
        largest[layer] = torch.maximum(largest.get(layer, found), found)

    linear = [layer for layer in model.modules() if type(layer) is torch.nn.Linear]
    hooks = [layer.register_forward_pre_hook(note) for layer in linear]
    run_sample()
    for hook in hooks:
        hook.remove()
    for parent in list(model.modules()):
        for name, layer in parent.named_children():
            if isinstance(layer, torch.nn.Linear) and layer in largest:
                setattr(parent, name, QuantisedLinear(layer, largest[layer]))


class _Window(NamedTuple):
    """One window: its pieces, the places whose vectors are wanted, and where those go."""

    ids: list[int]
    places: NDArray[np.int64]
    rows: NDArray[np.int64]


class Transformer:
    """A loaded encoder. Threads may share it; they take turns, a batch at a time."""

    def __init__(
        self, files: EncoderFiles, layers: Sequence[int] | None, device: str, *, quantised: bool
    ) -> None:
        with files.isolated() as folder, _loading_quietly(files.encoder):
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
            self._device, self._lock = device, threading.Lock()
            self._batch_pieces = CPU_BATCH_PIECES if device == "cpu" else GPU_BATCH_PIECES
            none = np.zeros(1, np.int64)
            self.width = 2 * self._run([_Window([self._subwords.padding], none, none)]).shape[1]
            self.quantised = quantised and device == "cpu" and is_fast()
            if self.quantised:
                quantise(self._model, lambda: self._run(self._sample(config.vocab_size)))

    def _sample(self, vocabulary: int) -> list[_Window]:
        """Give pieces from all over the vocabulary: they show the large channels as text would."""
        rows, length = _SAMPLE_SHAPE
        ids = np.linspace(0, vocabulary - 1, rows * length + 2)[1:-1].astype(int).reshape(rows, -1)
        opening, closing = self._subwords.opening, self._subwords.closing
        none = np.zeros(1, np.int64)
        samples = ids[:, : self._window].tolist()
        return [_Window([*opening, *pieces, *closing], none, none) for pieces in samples]

    def encode(self, sentences: Words) -> Halves:
        """Give (words, width): each word's first piece, then its last.

        Half precision is what the cache keeps, so that a vector is the same from either source.
        """
        ends = np.empty((2 * sum(map(len, sentences)), self.width // 2), np.float16)
        pending = sorted(self._windows(sentences), key=lambda window: -len(window.ids))
        done = 0
        while done < len(pending):
            count = max(self._batch_pieces // len(pending[done].ids), 1)
            batch = pending[done : (done := done + count)]
            ends[np.concatenate([window.rows for window in batch])] = self._run(batch)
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

    def _run(self, batch: Sequence[_Window]) -> Halves:
        lengths = np.array([len(window.ids) for window in batch])
        mask = np.arange(lengths.max()) < lengths[:, None]
        ids = np.full(mask.shape, self._subwords.padding)
        ids[mask] = np.concatenate([window.ids for window in batch])
        wanted = np.concatenate([r.places + row * mask.shape[1] for row, r in enumerate(batch)])
        with self._lock, torch.inference_mode():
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
def _loading_quietly(encoder: str) -> Iterator[None]:
    """Silence the report of the layers that we leave out, and explain whatever goes wrong."""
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


class _Registry:
    """The encoders that this process has loaded. All versions and folds share them."""

    def __init__(self, *, forked: bool) -> None:
        self._forked = forked
        self._loaded = LRUCache[PretrainedOptions, Transformer](MAX_LOADED)
        self._layers = LRUCache[PretrainedOptions, tuple[int, ...]](1_000)
        self._lookup_lock, self._load_lock = threading.Lock(), threading.Lock()

    def pin(self, options: PretrainedOptions) -> PretrainedOptions:
        found = files.find(options.encoder, options.revision)
        options = structs.replace(options, encoder=found.encoder, revision=found.revision)
        options = structs.replace(options, quantised=options.quantised is not False)
        with self._load_lock:
            if options not in self._layers:
                self._layers[options] = self._load(options, found).layers
            return structs.replace(options, layers=self._layers[options])

    def transformer(self, pinned: PretrainedOptions) -> Transformer:
        # Two locks, so that one model's download holds up no other model's tagging.
        if loaded := self._look_up(pinned):
            return loaded
        found = files.find(pinned.encoder, pinned.revision)
        with self._load_lock:
            return self._load(pinned, found)

    def _look_up(self, pinned: PretrainedOptions) -> Transformer | None:
        with self._lookup_lock:
            return self._loaded.get(pinned)

    def _load(self, options: PretrainedOptions, found: files.EncoderFiles) -> Transformer:
        if loaded := self._look_up(options):
            return loaded
        device = "cpu" if self._forked else choose_device()
        loaded = Transformer(found, options.layers, device, quantised=bool(options.quantised))
        with self._lookup_lock:
            return self._loaded.setdefault(structs.replace(options, layers=loaded.layers), loaded)


def choose_device() -> str:
    """Give the device that is asked for, else a CUDA (or ROCm) GPU, else the CPU."""
    devices = ["cpu"]
    if torch.cuda.is_available():
        devices += ["cuda", *(f"cuda:{number}" for number in range(torch.cuda.device_count()))]
    # Metal aborts in a forked worker, so Apple's GPU is used only when asked for.
    if torch.backends.mps.is_available():
        devices.append("mps")
    wanted = files.device() or ("cuda" if "cuda" in devices else "cpu")
    if wanted not in devices:
        raise InvalidInputError(
            f"GEITON_ENCODER_DEVICE cannot be {wanted!r}. PyTorch finds {', '.join(devices)}."
        )
    return wanted


_registries = [_Registry(forked=False)]


def _after_fork() -> None:
    """A child has none of its parent's threads, and cannot use or even free its GPU's memory."""
    torch.set_num_threads(1)
    _registries.append(_Registry(forked=True))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def pin(options: PretrainedOptions) -> PretrainedOptions:
    """Give options that name the exact encoder, revision and layers."""
    return _registries[-1].pin(options)


def load_transformer(pinned: PretrainedOptions) -> Transformer:
    """Give the encoder that `pin` has named, loading it if this process has not yet."""
    return _registries[-1].transformer(pinned)


class VectorCache:
    """A store of bytes by key, on disk, which all the processes of a machine share.

    Past `limit` bytes, the least recently used go. It only ever saves time: when it cannot be
    used, work goes on without it.
    """

    def __init__(self, folder: Path, limit: int) -> None:
        self.path, self._limit = folder / CACHE_FILE, limit
        self._warned = False

    def get(self, keys: Iterable[bytes]) -> dict[bytes, bytes]:
        """Give the values of those keys that are stored."""
        found: dict[bytes, bytes] = {}
        if self._limit:
            with self._ignoring_errors(), self._transaction() as database:
                for key in keys:
                    found.update(database.execute("SELECT * FROM vectors WHERE key = ?", [key]))
                _touch(database, found)
        return found

    def put(self, values: Mapping[bytes, bytes]) -> None:
        if self._limit and values:
            with self._ignoring_errors(), self._transaction() as database:
                database.executemany("REPLACE INTO vectors VALUES (?, ?)", values.items())
                _touch(database, values)
                self._evict(database)

    def _evict(self, database: sqlite3.Connection) -> None:
        while database.execute(_SIZE).fetchone()[0] > self._limit and (
            oldest := database.execute("SELECT key FROM uses ORDER BY time LIMIT 1").fetchone()
        ):
            database.execute("DELETE FROM vectors WHERE key = ?", oldest)
            database.execute("DELETE FROM uses WHERE key = ?", oldest)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        """Connect anew each time: a connection survives neither a fork nor a change of thread."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self.path, _TIMEOUT_SECONDS)) as database, database:
            database.executescript(f"{_SCHEMA} BEGIN IMMEDIATE;")
            yield database

    @contextmanager
    def _ignoring_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            if not self._warned:
                _log.warning("Cannot use the vector cache %s: %s", self.path, error)
            self._warned = True
            if getattr(error, "sqlite_errorname", "") in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
                with suppress(OSError):
                    self.path.unlink()


def _touch(database: sqlite3.Connection, keys: Iterable[bytes]) -> None:
    now = time.time()
    database.executemany("REPLACE INTO uses VALUES (?, ?)", ((key, now) for key in keys))


_cache = lru_cache(maxsize=4)(VectorCache)


def vectors_of(
    sentences: Words, pinned: PretrainedOptions, progress: Progress = silent, *, cached: bool
) -> Halves:
    """Give (words, width). Only a corpus is `cached`: text that is just tagged leaves no trace."""
    transformer = load_transformer(pinned)
    if not cached:
        return transformer.encode(sentences)
    cache = _cache(files.cache_folder(), files.cache_bytes())
    pinned = structs.replace(pinned, quantised=transformer.quantised)  # As it is on this machine.
    keys = [_key(pinned, forms) for forms in sentences]
    distinct = dict(zip(keys, sentences, strict=True))
    found = cache.get(distinct)
    # Sentences of like length waste least on padding.
    missing = sorted((forms for key, forms in distinct.items() if key not in found), key=len)
    done, words = 0, sum(map(len, missing))
    for step in batches(missing, _STEP_WORDS):
        progress(done / words, "encoding")
        parts = by_sentence(transformer.encode(step), step)
        fresh = {_key(pinned, f): part.tobytes() for f, part in zip(step, parts, strict=True)}
        cache.put(fresh)
        found |= fresh
        done += sum(map(len, step))
    joined = b"".join(found[key] for key in keys)
    return np.frombuffer(joined, np.float16).reshape(-1, transformer.width)


def by_sentence(vectors: Halves, sentences: Words) -> list[Halves]:
    """Split (words, width) into one array for each sentence."""
    return [vectors[first:end] for first, end in pairwise([0, *accumulate(map(len, sentences))])]


def _key(pinned: PretrainedOptions, forms: Sequence[str]) -> bytes:
    # A stranger's repository can claim any commit, so the name is part of the key too.
    origin = msgspec.json.encode([CACHE_KEY_VERSION, pinned])
    return hashlib.blake2b(origin + ascii(tuple(forms)).encode(), digest_size=16).digest()
