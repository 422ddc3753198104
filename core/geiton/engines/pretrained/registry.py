"""The encoders that this process has loaded. All the versions and folds that use one share it."""

import os
import threading

import torch
from cachetools import LRUCache
from msgspec import structs

from geiton.engines.pretrained import environment, files
from geiton.engines.pretrained.transformer import Transformer
from geiton.errors import InvalidInputError
from geiton.settings.pretrained import PretrainedOptions

MAX_LOADED = 3


class _Registry:
    def __init__(self, *, forked: bool) -> None:
        self._forked = forked
        self._loaded = LRUCache[PretrainedOptions, Transformer](MAX_LOADED)
        self._layers = LRUCache[PretrainedOptions, tuple[int, ...]](1_000)
        self._looking, self._loading = threading.Lock(), threading.Lock()

    def pin(self, options: PretrainedOptions) -> PretrainedOptions:
        found = files.find(options.encoder, options.revision)
        options = structs.replace(options, encoder=found.encoder, revision=found.revision)
        options = structs.replace(options, quantised=options.quantised is not False)
        with self._loading:
            if options not in self._layers:
                self._layers[options] = self._load(options, found).layers
            return structs.replace(options, layers=self._layers[options])

    def transformer(self, pinned: PretrainedOptions) -> Transformer:
        # Two locks, so that one model's download holds up no other model's tagging.
        if loaded := self._look_up(pinned):
            return loaded
        found = files.find(pinned.encoder, pinned.revision)
        with self._loading:
            return self._load(pinned, found)

    def _look_up(self, pinned: PretrainedOptions) -> Transformer | None:
        with self._looking:
            return self._loaded.get(pinned)

    def _load(self, options: PretrainedOptions, found: files.EncoderFiles) -> Transformer:
        if loaded := self._look_up(options):
            return loaded
        device = "cpu" if self._forked else choose_device()
        loaded = Transformer(found, options.layers, device, quantised=bool(options.quantised))
        with self._looking:
            return self._loaded.setdefault(structs.replace(options, layers=loaded.layers), loaded)


def choose_device() -> str:
    """Give the device that is asked for, else a CUDA (or ROCm) GPU, else the CPU."""
    devices = ["cpu"]
    if torch.cuda.is_available():
        devices += ["cuda", *(f"cuda:{number}" for number in range(torch.cuda.device_count()))]
    # Metal aborts in a forked worker, so Apple's GPU is used only when asked for.
    if torch.backends.mps.is_available():
        devices.append("mps")
    wanted = environment.device() or ("cuda" if "cuda" in devices else "cpu")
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


def transformer(pinned: PretrainedOptions) -> Transformer:
    return _registries[-1].transformer(pinned)
