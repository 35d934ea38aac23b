"""A method's blocks, fitted together, and the embeddings that they give."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from gasser.errors import GasserError
from gasser.features.base import Block, DrawViews, InferenceViews, Inputs
from gasser.graph import Graph
from gasser.support.state import prefixed, unprefixed
from gasser.support.tensor_files import Bundle
from gasser.view import View


class Features:
    """A sequence of named blocks, each of which may read earlier ones. The last block gives the embeddings."""

    handles_metapaths = False  # if False, a heterogeneous graph gets a copy of the blocks for each metapath

    def __init__(self, blocks: Mapping[str, Block]) -> None:
        self.blocks = dict(blocks)

    @property
    def learns(self) -> bool:
        return any(block.learns for block in self.blocks.values())

    def fit(self, graph: Graph, draw_views: DrawViews | None = None) -> None:
        self.blocks = {name: block for name, block in self.blocks.items() if block.applies_to(graph)}
        inputs = Inputs(lambda index: View(graph), self.blocks, draw_views)  # every view is the unaugmented graph
        for block in self.blocks.values():
            attributes_before_fit = dict(vars(block))
            block.fit(inputs)
            _check_fit_set_only_tensors(block, attributes_before_fit)

    def embed(self, views: InferenceViews) -> Tensor:
        last_name = list(self.blocks)[-1]
        inputs = Inputs(views, self.blocks)
        return inputs.view.readout(inputs.columns(last_name))

    def trainable_modules(self) -> nn.Module:
        modules = (block.trainable_modules() for block in self.blocks.values())
        return nn.ModuleList([module for module in modules if module is not None])

    def state(self) -> Bundle:
        tensors: dict[str, Tensor] = {}
        for name, block in self.blocks.items():
            tensors |= prefixed(name, block.state())
        return Bundle(tensors, {"blocks": list(self.blocks)})

    def load_state(self, state: Bundle) -> None:
        for name in state.notes["blocks"]:
            if name not in self.blocks:
                raise GasserError(f"This model has a block named {name}: open it with the code that trained it.")
        self.blocks = {name: self.blocks[name] for name in state.notes["blocks"]}
        for name, block in self.blocks.items():
            block.load_state(unprefixed(name, state.tensors))

    def move_to(self, device: torch.device) -> None:
        for block in self.blocks.values():
            block.move_to(device)


def _check_fit_set_only_tensors(block: Block, attributes_before_fit: Mapping[str, object]) -> None:
    """Raises if `fit` has set an attribute that is not a tensor, since only tensors are stored and cached."""
    for name, value in vars(block).items():
        if not isinstance(value, Tensor) and value is not attributes_before_fit.get(name):
            raise GasserError(f"{type(block).__name__}.fit sets {name}, which cannot be stored: make it a tensor.")
