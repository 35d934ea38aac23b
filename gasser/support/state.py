"""Saves and restores the learnt state of a fitted object, as named tensors."""

from collections.abc import Mapping

import torch
from torch import Tensor


class Stateful:
    """A base class whose state is all its tensor attributes. Its settings are its constructor's arguments."""

    def state(self) -> dict[str, Tensor]:
        return {name: value.detach() for name, value in vars(self).items() if isinstance(value, Tensor)}

    def load_state(self, state: Mapping[str, Tensor]) -> None:
        vars(self).update(state)

    def move_to(self, device: torch.device) -> None:
        self.load_state({name: tensor.to(device) for name, tensor in self.state().items()})


def prefixed(prefix: str, state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {f"{prefix}/{name}": tensor for name, tensor in state.items()}


def unprefixed(prefix: str, state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    start = f"{prefix}/"
    return {name.removeprefix(start): tensor for name, tensor in state.items() if name.startswith(start)}
