"""Features of node pairs for link prediction: degrees, path counts and cosines. They transfer between graphs."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from gasser.features.base import LARGE_GRAPH_NODES, Block, Inputs
from gasser.features.positional import leading_subspace
from gasser.features.smooth import smoothed
from gasser.graph import Graph
from gasser.support.products import product
from gasser.support.sparse import reciprocal
from gasser.view import View

_PCA_BLOCK = "own"  # the name of `method=auto`'s block that holds the principal components of the node features
_RESTART = 0.1  # of the personalised PageRank that smooths the features
_LARGE_GRAPH_COMPONENTS = 32  # how many principal components of the features are used on a large graph
_COMPONENTS_PER_END = 4  # how many principal components of each end are included in a pair's features

# These factors lift typical values to about 1, where log1p starts to act as a logarithm.
_SHARED_NEIGHBOUR_SCALES = (1, 3, 30)  # common neighbours, Adamic-Adar, resource allocation
_NORMALISED_THREE_STEP_SCALE = 1000
_UNNORMALISED_THREE_STEP_SCALE = 100


class _Budget(NamedTuple):
    eigenvectors: int
    power_iterations: int
    smoothing_steps: int


_FULL_BUDGET = _Budget(eigenvectors=128, power_iterations=3, smoothing_steps=10)
_REDUCED_BUDGET = _Budget(eigenvectors=32, power_iterations=2, smoothing_steps=3)


class LogDegrees(Block):
    """Each node's log degree, its mean over the neighbours, and the log of the node's summed edge weights."""

    learns = False
    reads_features = False

    def transform(self, inputs: Inputs) -> Tensor:
        graph = inputs.graph
        num_neighbours = graph.neighbour_counts.float()[:, None]
        log_degrees = num_neighbours.log1p()
        adjacency = _unweighted(graph).matrix(self_loops=False)
        neighbour_means = (adjacency @ log_degrees) * reciprocal(num_neighbours)
        log_weighted_degrees = graph.degrees.log1p()[:, None]
        return torch.cat([log_degrees, neighbour_means, log_weighted_degrees], 1)


class PairBlock(Block):
    """If a method has this block, `task=links` trains a head on its `pair_features`.

    `node_blocks` names the method's other blocks whose columns are included for both nodes of a pair.
    """

    fanout: Tensor  # how many neighbours a walk may step to from each node
    is_large: Tensor  # bool: whether the training graph had more than `LARGE_GRAPH_NODES` nodes

    def __init__(self, node_blocks: Sequence[str]) -> None:
        self.node_blocks = node_blocks

    def fit(self, inputs: Inputs) -> None:
        from gasser.features.walks import affordable_fanout  # imports SciPy

        self.fanout = torch.tensor(affordable_fanout(inputs.graph))
        self.is_large = torch.tensor(inputs.graph.num_nodes > LARGE_GRAPH_NODES)

    def transform(self, inputs: Inputs) -> Tensor:
        """The principal components of the node features. A featureless graph uses its aggregated edge attributes."""
        graph = inputs.graph
        if graph.is_featureless:
            return graph.edge_aggregates
        width = _LARGE_GRAPH_COMPONENTS if self.is_large else None
        return inputs.columns(_PCA_BLOCK)[:, :width].contiguous()

    def pair_features(self, inputs: Inputs, sides: Tensor | None) -> "PairFeatures":
        node_columns = {name: inputs.checked_columns(name) for name in self.node_blocks if name in inputs.blocks}
        components = self.transform(inputs)
        return PairFeatures(inputs.graph, node_columns, components, sides, int(self.fanout), bool(self.is_large))


class _NodeFeatures(NamedTuple):
    blocks: Tensor  # the node blocks' columns, concatenated
    spectral: Tensor  # the spectral embedding
    spectral_norms: Tensor  # its weighted norms, one for each of the `_spectral_weightings`
    components: Tensor  # the features' principal components
    component_norms: Tensor
    leading_components: Tensor  # the arcsinh of the first few components
    smoothed: Tensor  # the smoothed components, L2-normalised


class PairFeatures:
    """Computes pair features in one graph. The pairs must not be its edges, or their features would leak the label.

    `components` holds the node features that `PairBlock.transform` gives, which may have no columns. `sides` has each
    node's side if the graph is bipartite, and is otherwise None.
    """

    def __init__(
        self,
        graph: Graph,
        node_columns: Mapping[str, Tensor],
        components: Tensor,
        sides: Tensor | None,
        fanout: int,
        is_large: bool,
    ) -> None:
        from gasser.features.walks import Walks

        # A bipartite graph needs all the eigenvectors and the three-step paths, however large it is.
        self._is_reduced = is_large and sides is None
        budget = _REDUCED_BUDGET if self._is_reduced else _FULL_BUDGET
        self._has_features = components.shape[1] > 0
        view = _unweighted(graph)
        self.walks = Walks(graph, fanout)
        self._degrees = torch.from_numpy(self.walks.degrees).to(graph.device)
        self._sort_keys = self._degrees if sides is None else sides.to(graph.device)
        spectral, eigenvalues = _spectral_embedding(view, budget)
        self._signs = eigenvalues.sign()
        signed_weightings, unsigned_weightings = _spectral_weightings(eigenvalues)
        self._weightings = torch.cat([signed_weightings, unsigned_weightings], 1)
        self._num_signed = signed_weightings.shape[1]
        squared_norms = spectral.square() @ self._weightings.abs()
        smoothed_components = components
        if self._has_features:
            # The method's block of smoothed features is not reused, since it was fitted with the edges to predict.
            smoothed_components = normalize(smoothed(view, components, budget.smoothing_steps, _RESTART))
        nodes = _NodeFeatures(
            blocks=torch.cat(list(node_columns.values()), 1),
            spectral=spectral,
            spectral_norms=squared_norms.sqrt().clamp_min(1e-20),
            components=components,
            component_norms=components.norm(dim=1, keepdim=True).clamp_min(1e-10),
            leading_components=components[:, :_COMPONENTS_PER_END].asinh(),
            smoothed=smoothed_components,
        )
        # One table needs only one gather per node, and gathering takes most of the time on a large graph.
        self._table = torch.cat(nodes, 1)
        self._widths = [columns.shape[1] for columns in nodes]
        self._block_widths = {name: columns.shape[1] for name, columns in node_columns.items()}

    def groups(self, pairs: Tensor) -> dict[str, Tensor]:
        """The features of `pairs` (k, 2), in groups (k, width) whose names are shown to the user."""
        first_nodes, second_nodes = self._sorted_ends(pairs.to(self._degrees.device))
        first = self._split_table(self._table.index_select(0, first_nodes))
        second = self._split_table(self._table.index_select(0, second_nodes))
        groups = self._block_groups(first, second)
        groups |= self._path_groups(first_nodes, second_nodes)
        groups |= self._spectral_groups(first, second)
        if self._has_features:
            groups |= _feature_groups(first, second)
        return groups

    def retrieval_embeddings(self) -> list[tuple[Tensor, Tensor]]:
        """The (node embeddings, column weights) whose weighted dot products retrieve candidate edges."""
        nodes = self._split_table(self._table)
        by_spectrum = nodes.spectral, self._signs
        by_features = nodes.smoothed, nodes.smoothed.new_ones(nodes.smoothed.shape[1])
        if not self._has_features:
            return [by_spectrum]
        return [by_features] if self._is_reduced else [by_spectrum, by_features]

    def _sorted_ends(self, pairs: Tensor) -> tuple[Tensor, Tensor]:
        """Sorts each pair's two nodes by side in a bipartite graph, and otherwise by degree. Ties go by index."""
        lower, higher = torch.minimum(*pairs.T), torch.maximum(*pairs.T)
        is_swapped = self._sort_keys[lower] > self._sort_keys[higher]
        return torch.where(is_swapped, higher, lower), torch.where(is_swapped, lower, higher)

    def _split_table(self, rows: Tensor) -> _NodeFeatures:
        return _NodeFeatures(*rows.split(self._widths, 1))

    def _block_groups(self, first: _NodeFeatures, second: _NodeFeatures) -> dict[str, Tensor]:
        groups = {}
        start = 0
        for name, width in self._block_widths.items():
            columns = slice(start, start + width)
            groups[name] = torch.cat([first.blocks[:, columns], second.blocks[:, columns]], 1)
            start += width
        return groups

    def _path_groups(self, first_nodes: Tensor, second_nodes: Tensor) -> dict[str, Tensor]:
        device = first_nodes.device
        ends = first_nodes.cpu().numpy(), second_nodes.cpu().numpy()
        shared = torch.from_numpy(self.walks.shared_neighbours(*ends)).to(device)
        groups = {"shared neighbours": (shared * shared.new_tensor(_SHARED_NEIGHBOUR_SCALES)).log1p()}
        if not self._is_reduced:  # three-step paths are costly, and add little unless the graph is bipartite
            # Entry (u, v) of (D^-1/2 A D^-1/2)³ includes the factor 1 / √(dᵤ dᵥ). The second column cancels it.
            three_steps = torch.from_numpy(self.walks.three_steps(*ends)).to(device)[:, None]
            root_degrees = (self._degrees[first_nodes] * self._degrees[second_nodes]).sqrt()[:, None]
            normalised = _NORMALISED_THREE_STEP_SCALE * three_steps
            unnormalised = _UNNORMALISED_THREE_STEP_SCALE * three_steps * root_degrees
            groups["paths of three steps"] = torch.cat([normalised, unnormalised], 1).log1p()
        return groups

    def _spectral_groups(self, first: _NodeFeatures, second: _NodeFeatures) -> dict[str, Tensor]:
        dots = (first.spectral * second.spectral) @ self._weightings  # (k, weightings)
        cosines = dots / (first.spectral_norms * second.spectral_norms)
        # Eigenvector entries are about 1 / √n, so products are scaled by n.
        num_nodes = len(self._degrees)
        signed_dots = dots[:, : self._num_signed] * num_nodes
        return {"spectral": torch.cat([cosines, signed_dots.asinh()], 1)}


def _feature_groups(first: _NodeFeatures, second: _NodeFeatures) -> dict[str, Tensor]:
    squared_distance = (first.components - second.components).square_().sum(1, keepdim=True)
    # The dot product follows from the distance by the law of cosines.
    dot = (first.component_norms.square() + second.component_norms.square() - squared_distance) / 2
    cosine = (dot / (first.component_norms * second.component_norms)).clamp_(-1, 1)
    log_distance = (squared_distance + 1e-6).log() / 2
    return {
        "own features": torch.cat([cosine, log_distance, first.leading_components, second.leading_components], 1),
        "smoothed features": (first.smoothed * second.smoothed).sum(1, keepdim=True),
    }


def _unweighted(graph: Graph) -> View:
    return View(graph, weights=torch.ones_like(graph.weights))


def _spectral_embedding(view: View, budget: _Budget) -> tuple[Tensor, Tensor]:
    """U Λ and the eigenvalues, by descending magnitude, for the normalised adjacency Â ≈ U Λ Uᵀ."""
    basis, projected = leading_subspace(view, budget.eigenvectors, budget.power_iterations)  # Q and Â Q
    # Rayleigh-Ritz: if Qᵀ Â Q = V Λ Vᵀ, then U = Q V, and U Λ ≈ Â Q V.
    eigenvalues, rotation = torch.linalg.eigh(product(basis.T, projected))
    order = eigenvalues.abs().argsort(descending=True, stable=True)
    return product(projected, rotation[:, order]), eigenvalues[order]


def _spectral_weightings(eigenvalues: Tensor) -> tuple[Tensor, Tensor]:
    """Two signed and two unsigned weightings of the columns of the spectral embedding Z. Both are (columns, 2).

    A weighting w scores the nodes u and v by the weighted dot product Σᵢ w[i] Z[u, i] Z[v, i].
    """
    signs = eigenvalues.sign()
    is_in_first_quarter = torch.arange(len(signs), device=signs.device) < len(signs) // 4
    leading_signs = signs * is_in_first_quarter  # a coarser view, from the eigenvalues of the largest magnitudes
    is_homophilous = signs > 0
    is_heterophilous = signs < 0
    signed = torch.stack([signs, leading_signs], 1)
    unsigned = torch.stack([is_homophilous, is_heterophilous], 1).float()
    return signed, unsigned
