"""Any model or layer of PyTorch Geometric, as an encoder."""

import inspect
import logging
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from pkgutil import resolve_name
from typing import Any

import torch
from torch import Tensor, nn

from gasser import checks
from gasser.encoders.base import Encoder, Network, by_blocks
from gasser.encoders.layers import dropout
from gasser.errors import GasserError, SettingError
from gasser.view import View

log = logging.getLogger(__name__)

_TARGETS_AT_ONCE = 4096  # each makes a message for each of its edges
_NORMS = {"none": (None, None), "batch": ("batch_norm", None), "layer": ("layer_norm", {"mode": "node"})}


@dataclass(kw_only=True)
class Pyg(Encoder):
    """A whole model, such as `GraphSAGE`, gets the widths and layers. A layer, such as `ChebConv`, is stacked.

    Args:
        model: A class, its name in `torch_geometric.nn`, or its dotted path. It takes `in_channels` and
            `out_channels`, and is called with `x` and `edge_index`.
        arguments: More arguments for it.

    >>> gasser.fit(data, encoder=Pyg(model="GAT", arguments={"heads": 4}, hidden=256))
    """

    model: str | type
    arguments: dict[str, Any] = field(default_factory=dict)

    supports_residual = True

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.kind("arguments", self.arguments, dict, "{heads: 4}")
        model_class: Any = self.model
        if isinstance(self.model, str):
            try:
                model_class = resolve_name(self.model if "." in self.model else f"torch_geometric.nn.{self.model}")
            except (ImportError, AttributeError, ValueError):
                model_class = None
        if not (isinstance(model_class, type) and issubclass(model_class, nn.Module)):
            raise checks.refuse(
                "model", self.model, "a class of torch_geometric.nn, such as GraphSAGE, or a dotted path"
            )
        # A class is kept by its name, which a stored model can hold.
        if not isinstance(self.model, str):
            self.model = f"{model_class.__module__}.{model_class.__name__}"
        self._class = model_class
        self._is_whole_model = self._takes("hidden_channels")
        if self.residual and self._is_whole_model and not _has_plain_layers(model_class):
            raise SettingError(
                f"residual=true cannot reach the layers inside {self.model}: set encoder.residual=false, or give "
                "a layer as encoder.model."
            )

    def floats_per_edge(self, num_features: int) -> int:
        return 4 * (num_features + sum(self.widths))

    def build(self, num_features: int, num_classes: int | None = None) -> Network:
        widths = self._output_widths(num_classes)
        if self._is_whole_model:
            blocks = [self._whole_model(num_features, widths)]
            widths = widths[-1:]
        else:
            blocks = [self._layer(inputs, outputs) for inputs, outputs in pairwise([num_features, *widths])]
        after = self._after_layers(widths, classifier=num_classes is not None)
        network = PygNetwork(blocks, after, widths[-1], self._dropouts(len(blocks)))
        if not self.self_loops:
            looped = [layer for layer in network.modules() if hasattr(layer, "add_self_loops")]
            for layer in looped:
                vars(layer)["add_self_loops"] = False
            if not looped:
                log.info("encoder.self_loops has no effect on %s.", self.model)
        return network

    def _takes(self, argument: str) -> bool:
        return argument in inspect.signature(self._class).parameters

    def _whole_model(self, num_features: int, widths: list[int]) -> nn.Module:
        if len(set(widths[:-1])) > 1:
            raise GasserError(
                f"{self.model} has one width for its inner layers, not {widths[:-1]}: change encoder.hidden."
            )
        norm, norm_kwargs = _NORMS[self.norm]
        offered = {
            "num_layers": len(widths),
            "dropout": self.dropout,
            "act": None if self.activation == "none" else self.activation,
            "norm": norm,
            "norm_kwargs": norm_kwargs,
        }
        taken = {name: value for name, value in offered.items() if self._takes(name)}
        model: Any = self._made(in_channels=num_features, hidden_channels=widths[0], out_channels=widths[-1], **taken)
        if self.residual:
            inner = [model.hidden_channels] * (len(model.convs) - 1)
            last = model.out_channels if model.jk_mode is None else model.hidden_channels
            for depth, (inputs, outputs) in enumerate(pairwise([num_features, *inner, last])):
                model.convs[depth] = Residual(model.convs[depth], inputs, outputs)
        return model

    def _layer(self, inputs: int, outputs: int) -> nn.Module:
        layer = self._convolution(inputs, outputs)
        return Residual(layer, inputs, outputs) if self.residual else layer

    def _convolution(self, inputs: int, outputs: int) -> nn.Module:
        """Attention heads are concatenated where they divide the width, and averaged where they do not."""
        heads = self.arguments.get("heads", 1)
        if heads == 1 or not self._takes("concat"):
            return self._made(in_channels=inputs, out_channels=outputs)
        concat = outputs % heads == 0 and self.arguments.get("concat", True)
        return self._made(in_channels=inputs, out_channels=outputs // heads if concat else outputs, concat=concat)

    def _made(self, **defaults: Any) -> nn.Module:
        try:
            return self._class(**(defaults | self.arguments))
        except (TypeError, ValueError, AssertionError) as error:
            raise GasserError(
                f"{self.model} could not be built ({error}). Give its arguments as +encoder.arguments.NAME=VALUE."
            ) from error


def _has_plain_layers(model: type) -> bool:
    from torch_geometric.nn.models.basic_gnn import BasicGNN

    return issubclass(model, BasicGNN)


class Residual(nn.Module):
    """A layer's output, plus a linear map of each node's own input."""

    def __init__(self, layer: nn.Module, inputs: int, outputs: int) -> None:
        super().__init__()
        self.layer = layer
        self.own = nn.Linear(inputs, outputs)

    def forward(self, features: Tensor, edge_index: Tensor, **edge_values: Tensor | None) -> Tensor:
        return self.layer(features, edge_index, **edge_values) + self.own(features)


class PygNetwork(Network):
    def __init__(self, blocks: list[nn.Module], after: nn.ModuleList, width: int, dropouts: list[float]) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(blocks)
        self.after = after
        self.width = width
        self.dropouts = dropouts
        layer = blocks[0].layer if isinstance(blocks[0], Residual) else blocks[0]
        parameters = inspect.signature(layer.forward).parameters
        self.weighted = getattr(layer, "supports_edge_weight", "edge_weight" in parameters)
        self._takes_batch = "batch" in parameters
        self._layer_name = type(layer).__name__
        self._warned = False

    def project(self, view: View) -> Tensor:
        return view.dense_features()

    def propagate(self, view: View, projected: Tensor) -> Tensor:
        edge_index, weights = self._edges(view)
        extras = {"edge_weight": weights} if self.weighted else {}
        if view.graph.members is not None and self._takes_batch:
            extras["batch"] = view.graph.members.graph_of  # so that its pooling and its norms keep to each graph
        hidden = projected
        for block, after, rate in zip(self.blocks, self.after, self.dropouts, strict=True):
            if self.training:
                hidden = dropout(hidden, rate)
            # Under autocast a layer gives bfloat16, and the losses take float32.
            hidden = after(block(hidden, edge_index, **extras).float())
        return hidden

    def by_layers(self, view: View) -> Tensor:
        """Goes block by block where a layer needs only a node's own edges, and not its neighbours' degrees too."""
        from torch_geometric.nn import GAT, GIN, GraphSAGE

        model: Any = self.blocks[0]
        if type(model) not in (GraphSAGE, GAT, GIN) or model.jk_mode is not None:
            return super().by_layers(view)
        targets, sources = self._edges(view)[0]  # which are symmetric, and sorted by their first row
        hidden = self.project(view)

        def rows(layer: int, inputs: Tensor, start: int, end: int) -> Tensor:
            """Runs a layer on a subgraph whose nodes are those of the block, followed by their neighbours."""
            first, last = torch.searchsorted(targets, targets.new_tensor([start, end])).tolist()
            neighbours, places = sources[first:last].unique(return_inverse=True)
            edges = torch.stack([places + end - start, targets[first:last] - start])
            features = torch.cat([inputs[start:end], inputs[neighbours]])
            return model.inference_per_layer(layer, features, edges, end - start)

        for layer in range(model.num_layers):
            hidden = by_blocks(len(hidden), partial(rows, layer, hidden), size=_TARGETS_AT_ONCE)
        return self.after[0](hidden)

    def _edges(self, view: View) -> tuple[Tensor, Tensor]:
        edge_index, weights = view.kept_edges()
        if not (self.weighted or self._warned) and bool((weights != weights[:1]).any()):
            self._warned = True
            log.warning("%s takes no edge weights, so it sees only which edges a view keeps.", self._layer_name)
        return edge_index, weights
