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
        kind: Any = self.model
        if isinstance(self.model, str):
            try:
                kind = resolve_name(self.model if "." in self.model else f"torch_geometric.nn.{self.model}")
            except (ImportError, AttributeError, ValueError):
                kind = None
        if not (isinstance(kind, type) and issubclass(kind, nn.Module)):
            raise checks.refuse(
                "model", self.model, "a class of torch_geometric.nn, such as GraphSAGE, or a dotted path"
            )
        # By name, so that a stored model can say which it was.
        if not isinstance(self.model, str):
            self.model = f"{kind.__module__}.{kind.__name__}"
        self._kind = kind
        if self.residual and self._takes("hidden_channels") and not _has_plain_layers(kind):
            raise SettingError(
                f"residual=true cannot reach the layers inside {self.model}: set encoder.residual=false, or give "
                "a layer as encoder.model."
            )

    def floats_per_edge(self, num_features: int) -> int:
        return 4 * (num_features + sum(self.widths))

    def build(self, num_features: int, num_classes: int | None = None) -> Network:
        widths = self._output_widths(num_classes)
        if self._takes("hidden_channels"):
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
        return argument in inspect.signature(self._kind).parameters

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
            last = model.out_channels if model.jk_mode is None else model.hidden_channels
            sizes = [num_features, *[model.hidden_channels] * (len(model.convs) - 1), last]
            for depth, (inputs, outputs) in enumerate(pairwise(sizes)):
                model.convs[depth] = Residual(model.convs[depth], inputs, outputs)
        return model

    def _layer(self, inputs: int, outputs: int) -> nn.Module:
        layer = self._convolution(inputs, outputs)
        return Residual(layer, inputs, outputs) if self.residual else layer

    def _convolution(self, inputs: int, outputs: int) -> nn.Module:
        """Attention heads are joined where they divide the width, and averaged where they do not."""
        heads = self.arguments.get("heads", 1)
        if heads == 1 or not self._takes("concat"):
            return self._made(in_channels=inputs, out_channels=outputs)
        joined = outputs % heads == 0 and self.arguments.get("concat", True)
        return self._made(in_channels=inputs, out_channels=outputs // heads if joined else outputs, concat=joined)

    def _made(self, **defaults: Any) -> nn.Module:
        try:
            return self._kind(**defaults | self.arguments)
        except (TypeError, ValueError, AssertionError) as error:
            raise GasserError(
                f"{self.model} could not be built ({error}). Give its arguments as +encoder.arguments.NAME=VALUE."
            ) from error


def _has_plain_layers(model: type) -> bool:
    from torch_geometric.nn.models.basic_gnn import BasicGNN

    return issubclass(model, BasicGNN)


def _takes_weights(block: nn.Module) -> bool:
    if isinstance(block, Residual):
        return _takes_weights(block.layer)
    return getattr(block, "supports_edge_weight", "edge_weight" in inspect.signature(block.forward).parameters)


def _takes_batch(block: nn.Module) -> bool:
    layer = block.layer if isinstance(block, Residual) else block
    return "batch" in inspect.signature(layer.forward).parameters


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
        self.weighted = _takes_weights(blocks[0])
        self._warned = False

    def project(self, view: View) -> Tensor:
        return view.dense_features()

    def propagate(self, view: View, projected: Tensor) -> Tensor:
        edge_index, weights = self._edges(view)
        extras = {"edge_weight": weights} if self.weighted else {}
        if view.graph.members is not None and _takes_batch(self.blocks[0]):
            extras["batch"] = view.graph.members.graph_of  # so that its pooling and its norms keep to each graph
        hidden = projected
        for block, after, rate in zip(self.blocks, self.after, self.dropouts, strict=True):
            if self.training:
                hidden = dropout(hidden, rate)
            # Under autocast a layer gives bfloat16, and the losses take float32.
            hidden = after(block(hidden, edge_index, **extras).float())
        return hidden

    def by_layers(self, view: View) -> Tensor:
        """For the models whose layers read only a node's own edges. Others normalise by their neighbours' too."""
        from torch_geometric.nn import GAT, GIN, GraphSAGE

        model: Any = self.blocks[0]
        if type(model) not in (GraphSAGE, GAT, GIN) or model.jk_mode is not None:
            return super().by_layers(view)
        targets, sources = self._edges(view)[0]
        hidden = self.project(view)

        def rows(layer: int, inputs: Tensor, start: int, end: int) -> Tensor:
            """From a small graph: the block's nodes, and then their neighbours."""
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
            block = self.blocks[0]
            name = type(block.layer if isinstance(block, Residual) else block).__name__
            log.warning("%s takes no edge weights, so it sees only which edges a view keeps.", name)
        return edge_index, weights
