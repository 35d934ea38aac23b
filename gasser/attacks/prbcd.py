"""PRBCD (Geisler et al. 2021), through PyTorch Geometric: flips the edges that hurt a surrogate GCN most."""

import warnings
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from gasser import checks
from gasser.attacks.base import BudgetedAttack, InformedAttack
from gasser.cache import Cache
from gasser.errors import GasserError
from gasser.evaluation.supervision import MULTICLASS, Supervision
from gasser.graph import Graph
from gasser.support.files import digest
from gasser.support.runtime import CPU
from gasser.support.seeds import global_stream
from gasser.support.sources import source_digest
from gasser.support.tensor_files import Bundle, tensor_digest
from gasser.view import View

_HIDDEN = 16
_SURROGATE_EPOCHS = 200
_ATTACK_LR = 2000  # PRBCDAttack scales it by flips / num_nodes, and its own default is 1000


@dataclass(kw_only=True)
class Prbcd(BudgetedAttack, InformedAttack):
    """Uses only the first split's train labels. The surrogate's predictions serve as labels for all other nodes.

    It flips at most floor(`budget` * num_edges) pairs. Each of its `steps` steps scores `block` candidate pairs.
    """

    block: int = 250_000
    steps: int = 125

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.whole("block", self.block, 2)
        checks.whole("steps", self.steps, 2)

    def __call__(
        self, graph: Graph, rng: np.random.Generator, supervision: Supervision | None = None, cache: Cache | None = None
    ) -> Graph:
        if supervision is None or supervision.kind != MULTICLASS or supervision.examples != "nodes":
            raise GasserError("attack=prbcd learns from the train nodes' classes: use task=classify, or attack=random.")
        num_pairs = graph.num_nodes * (graph.num_nodes - 1) // 2
        num_flips = self.changes(graph, possible=num_pairs)
        if not num_flips:
            return graph
        block_size = max(min(self.block, num_pairs), 2 * num_flips)  # PRBCD needs more candidates than flips
        seed = int(rng.integers(2**62))

        def solve() -> Bundle:
            with global_stream(seed, "prbcd", CPU), CPU:  # `with CPU` makes it the default device
                return Bundle({"edge_index": _attacked_edges(graph, supervision, num_flips, block_size, self.steps)})

        # The result is cached, since a sweep repeats the attack for each method, and it is slower than most methods.
        labels = [tensor_digest(supervision.train_nodes, supervision.train_labels), supervision.num_classes]
        settings = [num_flips, block_size, self.steps, seed, torch.get_num_threads(), source_digest(__name__)]
        key = "prbcd-" + digest(graph.fingerprint, labels, settings)
        stored = solve() if cache is None else cache.get(key, solve)
        return _with_edges(graph, stored.tensors["edge_index"])


def _attacked_edges(graph: Graph, supervision: Supervision, num_flips: int, block_size: int, steps: int) -> Tensor:
    with warnings.catch_warnings(action="ignore"):  # the import warns that `contrib` is experimental
        from torch_geometric.contrib.nn import PRBCDAttack

    edge_index, _ = View(graph).kept_edges()
    surrogate, projected = _fit_surrogate(graph, edge_index, supervision)
    labels = surrogate(projected, edge_index).argmax(1)
    labels[supervision.train_nodes] = supervision.train_labels
    nodes = torch.arange(graph.num_nodes)
    target_nodes = nodes[~torch.isin(nodes, supervision.train_nodes)]
    resampling_steps = steps * 4 // 5  # the remaining steps keep one block of candidates
    attack = PRBCDAttack(
        surrogate, block_size, epochs=steps, epochs_resampling=resampling_steps, lr=_ATTACK_LR, log=False
    )
    attacked, _ = attack.attack(projected, edge_index, labels, num_flips, target_nodes)
    return attacked


def _with_edges(graph: Graph, edge_index: Tensor) -> Graph:
    """The graph with `edge_index` as its edges. Edges that it already had keep their weights and directions."""
    is_loop = edge_index[0] == edge_index[1]
    lower, higher = edge_index[:, ~is_loop].sort(0).values
    n = graph.num_nodes
    keys = (lower * n + higher).unique()  # one integer for each undirected edge, as in `graph.edge_keys`
    added_keys = keys[~torch.isin(keys, graph.edge_keys)]
    removed_indices = (~torch.isin(graph.edge_keys, keys)).nonzero().squeeze(1)
    return graph.edited(removed_indices, torch.stack([added_keys // n, added_keys % n]))


class _Surrogate(nn.Module):
    """A two-layer GCN whose input is X W, the features times the first weight, since no edge flip changes that."""

    def __init__(self, num_classes: int) -> None:
        from torch_geometric.nn import GCNConv

        super().__init__()
        self.first = GCNConv(_HIDDEN, _HIDDEN)
        self.second = GCNConv(_HIDDEN, num_classes)
        self.first.lin = nn.Identity()

    def forward(self, projected: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        return self.second(self.first(projected, edge_index, edge_weight).relu(), edge_index, edge_weight)


def _fit_surrogate(graph: Graph, edge_index: Tensor, supervision: Supervision) -> tuple[nn.Module, Tensor]:
    """The trained surrogate, and its input: the features times the first weight."""
    surrogate = _Surrogate(supervision.num_classes)
    weight = nn.init.xavier_uniform_(nn.Parameter(torch.empty(graph.num_features, _HIDDEN)))
    optimizer = torch.optim.Adam([weight, *surrogate.parameters()], lr=0.01, weight_decay=5e-4)
    for _ in range(_SURROGATE_EPOCHS):
        optimizer.zero_grad()
        scores = surrogate(graph.features @ weight, edge_index)
        cross_entropy(scores[supervision.train_nodes], supervision.train_labels).backward()
        optimizer.step()
    return surrogate.requires_grad_(False), graph.features @ weight.detach()
