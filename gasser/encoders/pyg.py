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
from gasser.encoders.layers import after_layer, dropout
from gasser.errors import GasserError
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
        self._kind, self.model = (
            kind,
            self.model if isinstance(self.model, str) else f"{kind.__module__}.{kind.__name__}",
        )

    def floats_per_edge(self, num_features: int) -> int:
        return 4 * (num_features + sum(self.widths))

    def build(self, num_features: int, num_classes: int | None = None) -> Network:
        widths = self.widths if num_classes is None else [*self._widths(2)[:-1], num_classes]
        if "hidden_channels" in inspect.signature(self._kind).parameters:
            blocks, widths = [self._whole_model(num_features, widths)], widths[-1:]
        else:
            blocks = [self._layer(inputs, outputs) for inputs, outputs in pairwise([num_features, *widths])]
        after = [after_layer(width, self.norm, self.activation) for width in widths]
        if num_classes is not None or not self.activate_last:
            after[-1] = nn.Identity()
        network = PygNetwork(blocks, after, widths[-1], self.dropout)
        if not self.self_loops:
            looped = [layer for layer in network.modules() if hasattr(layer, "add_self_loops")]
            for layer in looped:
                vars(layer)["add_self_loops"] = False
            if not looped:
                log.info("encoder.self_loops has no effect on %s.", self.model)
        return network

    def _whole_model(self, num_features: int, widths: list[int]) -> nn.Module:
        if len(set(widths[:-1])) > 1:
            raise GasserError(
                f"{self.model} has one width for its inner layers, not {widths[:-1]}: change encoder.hidden."
            )
        act, (norm, norm_kwargs) = None if self.activation == "none" else self.activation, _NORMS[self.norm]
        offered = {
            "num_layers": len(widths),
            "dropout": self.dropout,
            "act": act,
            "norm": norm,
            "norm_kwargs": norm_kwargs,
        }
        taken = {name: value for name, value in offered.items() if name in inspect.signature(self._kind).parameters}
        return self._made(in_channels=num_features, hidden_channels=widths[0], out_channels=widths[-1], **taken)

    def _layer(self, inputs: int, outputs: int) -> nn.Module:
        """Attention heads are joined where they divide the width, and averaged where they do not."""
        heads = self.arguments.get("heads", 1)
        if heads == 1 or "concat" not in inspect.signature(self._kind).parameters:
            return self._made(in_channels=inputs, out_channels=outputs)
        joined = outputs % heads == 0 and self.arguments.get("concat", True)
        return self._made(in_channels=inputs, out_channels=outputs // heads if joined else outputs, concat=joined)

    def _made(self, **ours: Any) -> nn.Module:
        try:
            return self._kind(**ours | self.arguments)
        except (TypeError, ValueError, AssertionError) as error:
            raise GasserError(
                f"{self.model} could not be built ({error}). Give its arguments as +encoder.arguments.NAME=VALUE."
            ) from error


class PygNetwork(Network):
    def __init__(self, blocks: list[nn.Module], after: list[nn.Module], width: int, dropout: float) -> None:
        super().__init__()
        self.blocks, self.after, self.width, self.dropout = nn.ModuleList(blocks), nn.ModuleList(after), width, dropout
        takes = "edge_weight" in inspect.signature(blocks[0].forward).parameters
        self.weighted, self._warned = getattr(blocks[0], "supports_edge_weight", takes), False

    def project(self, view: View) -> Tensor:
        return view.dense_features()

    def propagate(self, view: View, projected: Tensor) -> Tensor:
        (edge_index, weights), hidden = self._edges(view), projected
        more = {"edge_weight": weights} if self.weighted else {}
        for block, after in zip(self.blocks, self.after, strict=True):
            # Under autocast a layer gives bfloat16, and the losses take float32.
            hidden = after(block(dropout(hidden, self.dropout * self.training), edge_index, **more).float())
        return hidden

    def by_layers(self, view: View) -> Tensor:
        """For the models whose layers read only a node's own edges. Others normalise by their neighbours' too."""
        from torch_geometric.nn import GAT, GIN, GraphSAGE

        model: Any = self.blocks[0]
        if type(model) not in (GraphSAGE, GAT, GIN) or model.jk_mode is not None:
            return super().by_layers(view)
        (targets, sources), hidden = self._edges(view)[0], self.project(view)

        def rows(layer: int, inputs: Tensor, start: int, end: int) -> Tensor:
            own = slice(*torch.searchsorted(targets, targets.new_tensor([start, end])).tolist())
            heard, places = sources[own].unique(return_inverse=True)
            edges = torch.stack([places + end - start, targets[own] - start])
            return model.inference_per_layer(layer, torch.cat([inputs[start:end], inputs[heard]]), edges, end - start)

        for layer in range(model.num_layers):
            hidden = by_blocks(len(hidden), partial(rows, layer, hidden), size=_TARGETS_AT_ONCE)
        return self.after[0](hidden)

    def _edges(self, view: View) -> tuple[Tensor, Tensor]:
        edge_index, weights = view.kept_edges()
        if not (self.weighted or self._warned) and bool((weights != weights[:1]).any()):
            self._warned = True
            name = type(self.blocks[0]).__name__
            log.warning("%s takes no edge weights, so it sees only which edges a view keeps.", name)
        return edge_index, weights
