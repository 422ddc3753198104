"""8-bit inference on a CPU: the encoder's linear layers multiply integers.

Weights have a scale for each output, and activations one for each piece, so a word's vector does
not depend on its batch. A few activation channels are far larger than the rest and would use up
the range; part of their size is moved into the weights (SmoothQuant; Xiao et al., 2023).
"""

from collections.abc import Callable

import torch

_TOP_LEVEL = 127
_TINY = 1e-5


class QuantisedLinear(torch.nn.Module):  # type: ignore[misc]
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
    """Without VNNI instructions, PyTorch multiplies integers more slowly than floats."""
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
