"""`method=auto`: feature blocks that need no gradient training, and the candidate models that validation blends.

A block computes some columns for each node. A candidate is a weighted concatenation of blocks, with a head.
"""

import copy
import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from gasser.encoders.base import Encoder
from gasser.features.along_paths import path_blocks
from gasser.features.base import Block
from gasser.features.candidates import Candidate, CandidateFeatures, DefaultCandidates
from gasser.features.features import Features
from gasser.features.labels import Labels
from gasser.features.neighbours import Neighbours
from gasser.features.positional import SpectralEncoding
from gasser.features.profile import Profile
from gasser.features.role import Role
from gasser.features.table import NeighbourhoodMeans, NeighbourMaxMinSum, QuantileTransform
from gasser.frameworks.auto_pairs import AutoPairs
from gasser.frameworks.auto_sets import AutoOnSets
from gasser.frameworks.base import Framework
from gasser.frameworks.cca_exact import CcaExact
from gasser.graph import Graph
from gasser.heads.trees import Trees
from gasser.spectrum.bands import MIN_SMOOTHNESS
from gasser.spectrum.smoothness import feature_smoothness

log = logging.getLogger(__name__)

# The names are those that the manual and stored models use. `CcaExact` adds two more blocks:
#   "own": the principal components of a node's own features
#   "smooth": those components, smoothed over the edges
BLOCKS: dict[str, Block] = {
    "profile": Profile(),  # degrees and counts of non-zero features, and their means over the neighbours
    "one_step": Neighbours(source="own"),  # Â X, for the normalised adjacency Â and the components X
    "two_steps": Neighbours(source="one_step"),  # Â² X
    "outgoing": Neighbours(source="own", direction="outgoing"),
    "incoming": Neighbours(source="own", direction="incoming"),
    "quantiles": QuantileTransform(),  # applies only if there are few features
    "neighbour_means": NeighbourhoodMeans(source="quantiles"),
    "neighbour_max_min_sum": NeighbourMaxMinSum(source="quantiles"),
    "role": Role(),  # degree, clustering coefficient and PageRank
    "spectral": SpectralEncoding(),  # a positional encoding
    "labels": Labels(),  # propagated train labels
}

# These blocks' columns are sorted by importance, so boosted trees use only the first `_TREE_COLUMNS` of each.
_SORTED_BLOCKS = ["own", "smooth", "one_step", "outgoing", "incoming", "spectral"]
_TREE_COLUMNS = 32
_TREE_BLOCKS = [*_SORTED_BLOCKS, "quantiles", "neighbour_means", "neighbour_max_min_sum", "role", "labels"]
_ALL_BLOCKS = [*_TREE_BLOCKS, "two_steps", "profile"]

# Each has a name, a description and its blocks' weights. Simpler candidates come first, and a later one must be
# significantly better on validation. The graph's baseline, from `_default_candidates`, is moved to the front.
CANDIDATES = [
    Candidate("own", "each node's own features, without the edges", {"own": 1}),
    Candidate("smooth", "the features, smoothed over the edges", {"smooth": 1}),
    Candidate("own+smooth", "the smoothed features beside each node's own", {"own": 0.5, "smooth": 1}),
    Candidate("profile", "each node's degree and number of non-zero features, and its neighbours'", {"profile": 1}),
    Candidate(
        "all",  # short for "all hops"; released models store this name
        "the features at each hop from a node, concatenated with its degree profile",
        {"own": 1, "smooth": 1, "one_step": 1, "two_steps": 1, "outgoing": 1, "incoming": 1, "profile": 2},
        truncate_blocks=True,
    ),
    Candidate(
        "curved own",
        "each node's own features, with non-linear terms",
        {"own": 1},
        truncate_blocks=True,
        fourier_features=True,
    ),
    Candidate(
        "curved smooth",
        "own and smoothed features, with non-linear terms",
        {"own": 0.5, "smooth": 1},
        truncate_blocks=True,
        fourier_features=True,
    ),
    Candidate("spectral", "a node's spectral position in the graph", {"spectral": 1}),
    Candidate(
        "spectral+labels",
        "a node's spectral position, its structural role and the labels around it",
        {"spectral": 1, "labels": 1, "role": 0.5},
    ),
    Candidate(
        "all_blocks",
        "every block under a linear head",
        dict.fromkeys(_ALL_BLOCKS, 1.0),
        truncate_blocks=True,
    ),
    Candidate(
        "trees",
        "most blocks under boosted trees",
        dict.fromkeys(_TREE_BLOCKS, 1.0),
        head=Trees(),
        widths=dict.fromkeys(_SORTED_BLOCKS, _TREE_COLUMNS),
        min_train_per_class=25,
    ),
]


class Auto(CcaExact):
    """Fits the `BLOCKS`, and offers the `CANDIDATES` for validation to blend. Its settings are those of `CcaExact`.

    >>> model = gasser.fit(graph, method="auto")
    """

    def suited_to(self, graph: Graph) -> Framework:
        if graph.paths:
            return AutoOnKinds(**self._settings(), paths=[path.name for path in graph.paths])
        return self if graph.members is None else AutoOnSets(components=self.components)

    def for_link_prediction(self) -> CcaExact:
        return AutoPairs(**self._settings())

    def _settings(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(CcaExact)}

    def build_features(self, encoder: Encoder, num_features: int, num_outputs: int) -> Features:
        return CandidateFeatures(self.blocks() | copy.deepcopy(BLOCKS), CANDIDATES, _default_candidates)


@dataclass(kw_only=True)
class AutoOnKinds(Auto):
    """`auto` on a heterogeneous graph. It adds blocks for each metapath in `paths`."""

    paths: Sequence[str] = ()

    def build_features(self, encoder: Encoder, num_features: int, num_outputs: int) -> Features:
        metapath_blocks = path_blocks(self.paths)
        candidates = [_with_metapaths(candidate, metapath_blocks) for candidate in CANDIDATES]
        candidates += [Candidate(name, "the features of this metapath alone", {name: 1}) for name in metapath_blocks]
        # The candidate "paths" gives the embeddings. Dividing by √paths keeps the metapaths' total norm constant.
        divisor = len(self.paths) ** 0.5
        metapath_weights = {name: block.embedding_weight / divisor for name, block in metapath_blocks.items()}
        weights = {"own": 0.5, "smooth": 1} | metapath_weights
        description = "each node's features and those of all metapaths"
        candidates.append(Candidate("paths", description, weights, truncate_blocks=True))
        blocks = self.blocks() | copy.deepcopy(BLOCKS) | metapath_blocks
        return CandidateFeatures(blocks, candidates, _default_candidates)


def _with_metapaths(candidate: Candidate, metapath_blocks: Collection[str]) -> Candidate:
    """Adds the metapaths' blocks to the two candidates that combine many blocks. The others stay as they are."""
    weights = {**candidate.weights, **dict.fromkeys(metapath_blocks, 1.0)}
    if candidate.name == "all_blocks":
        return replace(candidate, weights=weights)
    if candidate.name == "trees":
        widths = {**candidate.widths, **dict.fromkeys(metapath_blocks, _TREE_COLUMNS)}
        return replace(candidate, weights=weights, widths=widths)
    return candidate


def _default_candidates(graph: Graph) -> DefaultCandidates:
    """Prefers the smoothed features if neighbours have similar features."""
    smoothness = feature_smoothness(graph) if graph.num_edges else 0.0
    message = "The features' smoothness over the edges is %.2f; from %g up, neighbours count as alike."
    log.info(message, smoothness, MIN_SMOOTHNESS)
    is_smooth = smoothness >= MIN_SMOOTHNESS
    baseline = "smooth" if is_smooth else "own"
    if graph.paths:
        return DefaultCandidates(baseline, for_embeddings="paths")
    return DefaultCandidates(baseline, for_embeddings="smooth" if is_smooth else "all")
