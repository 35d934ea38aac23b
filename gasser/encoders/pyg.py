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
from gasser.encoders.base import Encoder, Network, compute_in_chunks
from gasser.encoders.layers import dropout
from gasser.errors import GasserError, SettingError
from gasser.view import View

log = logging.getLogger(__name__)

_TARGETS_AT_ONCE = 4096  # target nodes per chunk in layer-wise inference; memory grows with their edges
_FLOATS_PER_MESSAGE_ENTRY = 4  # an estimate, which includes temporaries and gradients
# Maps `encoder.norm` to PyTorch Geometric's arguments `norm` and `norm_kwargs`.
_NORMS = {"none": (None, None), "batch": ("batch_norm", None), "layer": ("layer_norm", {"mode": "node"})}


@dataclass(kw_only=True)
class Pyg(Encoder):
    """Builds a whole model, such as `GraphSAGE`, or stacks copies of one layer, such as `ChebConv`.

    Args:
        model: A class, its name in `torch_geometric.nn`, or its dotted path. It takes `in_channels` and
            `out_channels`, and is called with `x` and `edge_index`.
        arguments: Further keyword arguments for its constructor.

    >>> gasser.fit(data, encoder=Pyg(model="GAT", arguments={"heads": 4}, hidden=256))
    """

    model: str | type
    arguments: dict[str, Any] = field(default_factory=dict)

    supports_residual = True

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.kind("arguments", self.arguments, dict, "{heads: 4}")
        self._class = _resolve_model_class(self.model)
        # Replace a class by its dotted path, which a stored model can hold as JSON.
        if not isinstance(self.model, str):
            self.model = f"{self._class.__module__}.{self._class.__name__}"
        self._is_whole_model = self._accepts("hidden_channels")
        if self.residual and self._is_whole_model and not _is_basic_gnn(self._class):
            raise SettingError(
                f"residual=true cannot reach the layers inside {self.model}: set encoder.residual=false, or give "
                "a layer as encoder.model."
            )

    def floats_per_edge(self, num_features: int) -> int:
        return _FLOATS_PER_MESSAGE_ENTRY * (num_features + sum(self.widths))

    def build(self, num_features: int, num_classes: int | None = None) -> Network:
        is_classifier = num_classes is not None
        if is_classifier and self.arguments.get("out_channels", num_classes) != num_classes:
            raise GasserError("A classifier has one output for each class: remove encoder.arguments.out_channels.")
        widths = self._output_widths(num_classes)
        if self._is_whole_model:
            stages = [self._build_model(num_features, widths)]
            # The model has its own norms and activations between its layers, so only its output's width counts.
            widths = [self.arguments.get("out_channels", widths[-1])]
        else:
            stages, widths = self._build_layers(num_features, widths, is_classifier)
        post_layers = self._post_layers(widths, is_classifier)
        network = PygNetwork(stages, post_layers, widths[-1], self._dropouts(len(stages)))
        if not self.self_loops:
            layers_with_loops: list[Any] = [layer for layer in network.modules() if hasattr(layer, "add_self_loops")]
            for layer in layers_with_loops:
                layer.add_self_loops = False
            if not layers_with_loops:
                log.info("encoder.self_loops has no effect on %s.", self.model)
        return network

    def _accepts(self, argument: str) -> bool:
        return argument in inspect.signature(self._class).parameters

    def _build_model(self, num_features: int, widths: list[int]) -> nn.Module:
        if len(set(widths[:-1])) > 1:
            raise GasserError(
                f"{self.model} has one width for its inner layers, not {widths[:-1]}: change encoder.hidden."
            )
        norm, norm_kwargs = _NORMS[self.norm]
        candidate_arguments = {
            "num_layers": len(widths),
            "dropout": self.dropout,
            "act": None if self.activation == "none" else self.activation,
            "norm": norm,
            "norm_kwargs": norm_kwargs,
        }
        accepted = {name: value for name, value in candidate_arguments.items() if self._accepts(name)}
        channels = {"in_channels": num_features, "hidden_channels": widths[0], "out_channels": widths[-1]}
        model = self._instantiate(channels | accepted | self.arguments)
        if self.residual:
            _add_residuals(model, num_features)
        return model

    def _build_layers(
        self, in_channels: int, widths: list[int], is_classifier: bool
    ) -> tuple[list[nn.Module], list[int]]:
        """Returns the layers and their actual widths, which `out_channels` or `concat` in `arguments` may change."""
        layers, actual_widths = [], []
        for depth, width in enumerate(widths, start=1):
            shape = self._shape_arguments(in_channels, width)
            arguments = shape | self.arguments
            if is_classifier and depth == len(widths):
                arguments |= shape  # the last layer needs one output for each class
            num_concatenated = arguments.get("heads", 1) if arguments.get("concat") else 1
            out_channels = arguments["out_channels"] * num_concatenated
            layer = self._instantiate(arguments)
            layers.append(Residual(layer, in_channels, out_channels) if self.residual else layer)
            actual_widths.append(out_channels)
            in_channels = out_channels
        return layers, actual_widths

    def _shape_arguments(self, in_channels: int, out_channels: int) -> dict[str, Any]:
        """Attention heads are concatenated if their number divides `out_channels`, and otherwise averaged."""
        heads = self.arguments.get("heads", 1)
        if heads == 1 or not self._accepts("concat"):
            return {"in_channels": in_channels, "out_channels": out_channels}
        concat = out_channels % heads == 0 and self.arguments.get("concat", True)
        head_width = out_channels // heads if concat else out_channels
        return {"in_channels": in_channels, "out_channels": head_width, "concat": concat}

    def _instantiate(self, arguments: dict[str, Any]) -> nn.Module:
        try:
            return self._class(**arguments)
        except (TypeError, ValueError, AssertionError) as error:
            raise GasserError(
                f"{self.model} could not be built ({error}). Give its arguments as +encoder.arguments.NAME=VALUE."
            ) from error


def _resolve_model_class(model: str | type) -> type[nn.Module]:
    model_class: Any = model
    if isinstance(model, str):
        try:
            model_class = resolve_name(model if "." in model else f"torch_geometric.nn.{model}")
        except (ImportError, AttributeError, ValueError):
            model_class = None
    if not (isinstance(model_class, type) and issubclass(model_class, nn.Module)):
        raise checks.refuse("model", model, "a class of torch_geometric.nn, such as GraphSAGE, or a dotted path")
    return model_class


def _is_basic_gnn(model: type) -> bool:
    from torch_geometric.nn.models.basic_gnn import BasicGNN

    return issubclass(model, BasicGNN)


def _add_residuals(model: Any, num_features: int) -> None:
    """Wraps each convolution of a `BasicGNN` in a `Residual`."""
    hidden_widths = [model.hidden_channels] * (len(model.convs) - 1)
    # With jumping knowledge, the last convolution is followed by a linear layer to `out_channels`.
    last_width = model.out_channels if model.jk_mode is None else model.hidden_channels
    layer_shapes = pairwise([num_features, *hidden_widths, last_width])
    for depth, (in_channels, out_channels) in enumerate(layer_shapes):
        model.convs[depth] = Residual(model.convs[depth], in_channels, out_channels)


class Residual(nn.Module):
    """A layer's output plus a linear skip connection from its input."""

    def __init__(self, layer: nn.Module, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.layer = layer
        self.own = nn.Linear(in_channels, out_channels)  # the skip connection; stored models use this name as a key

    def forward(self, features: Tensor, edge_index: Tensor, **edge_values: Tensor | None) -> Tensor:
        return self.layer(features, edge_index, **edge_values) + self.own(features)


class PygNetwork(Network):
    """A sequence of stages, each between dropout and a norm and activation. A stage is a layer or a whole model."""

    def __init__(self, stages: list[nn.Module], post_layers: nn.ModuleList, width: int, dropouts: list[float]) -> None:
        super().__init__()
        # Do not rename `blocks` or `after`: saved models use these names as `state_dict` keys.
        self.blocks = nn.ModuleList(stages)
        self.after = post_layers
        self.width = width
        self.dropouts = dropouts
        layer = stages[0].layer if isinstance(stages[0], Residual) else stages[0]
        parameters = inspect.signature(layer.forward).parameters
        self._accepts_weights = getattr(layer, "supports_edge_weight", "edge_weight" in parameters)
        self._accepts_batch = "batch" in parameters
        self._layer_name = type(layer).__name__
        self._has_warned = False

    def project(self, view: View) -> Tensor:
        return view.dense_features()

    def propagate(self, view: View, projected: Tensor) -> Tensor:
        edge_index, weights = self._edges(view)
        kwargs = {"edge_weight": weights} if self._accepts_weights else {}
        if view.graph.members is not None and self._accepts_batch:
            kwargs["batch"] = view.graph.members.graph_of  # makes pooling and norms act on each graph separately
        hidden = projected
        for stage, post_layer, dropout_rate in zip(self.blocks, self.after, self.dropouts, strict=True):
            if self.training:
                hidden = dropout(hidden, dropout_rate)
            # Under autocast a layer gives bfloat16, and the losses take float32.
            hidden = post_layer(stage(hidden, edge_index, **kwargs).float())
        return hidden

    def forward_layerwise(self, view: View) -> Tensor:
        """Layer-wise inference in chunks of target nodes, for models that do not use the neighbours' degrees."""
        from torch_geometric.nn import GAT, GIN, GraphSAGE

        model: Any = self.blocks[0]
        if type(model) not in (GraphSAGE, GAT, GIN) or model.jk_mode is not None:
            return super().forward_layerwise(view)
        edge_index, _ = self._edges(view)
        targets, sources = edge_index  # the edges are symmetric, so the sorted first row can serve as the targets
        hidden = self.project(view)

        def layer_rows(depth: int, layer_input: Tensor, start: int, end: int) -> Tensor:
            """Runs a layer on a subgraph: the target nodes from `start` to `end`, followed by their neighbours."""
            num_targets = end - start
            edge_start, edge_end = torch.searchsorted(targets, targets.new_tensor([start, end])).tolist()
            neighbours, neighbour_indices = sources[edge_start:edge_end].unique(return_inverse=True)
            local_sources = num_targets + neighbour_indices
            local_targets = targets[edge_start:edge_end] - start
            local_edges = torch.stack([local_sources, local_targets])
            features = torch.cat([layer_input[start:end], layer_input[neighbours]])
            return model.inference_per_layer(depth, features, local_edges, num_targets)

        for depth in range(model.num_layers):
            hidden = compute_in_chunks(len(hidden), partial(layer_rows, depth, hidden), size=_TARGETS_AT_ONCE)
        return self.after[0](hidden)

    def _edges(self, view: View) -> tuple[Tensor, Tensor]:
        edge_index, weights = view.kept_edges()
        if self._accepts_weights or self._has_warned:
            return edge_index, weights
        has_unequal_weights = bool((weights != weights[:1]).any())
        if has_unequal_weights:
            self._has_warned = True
            log.warning("%s takes no edge weights, so it sees only which edges a view keeps.", self._layer_name)
        return edge_index, weights
