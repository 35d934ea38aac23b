"""`method=auto` on a set of graphs: blocks of graph-level features, and the candidate models that validation blends."""

import copy
from dataclasses import dataclass

from gasser.encoders.base import Encoder
from gasser.features.base import Block
from gasser.features.candidates import Candidate, CandidateFeatures, DefaultCandidates
from gasser.features.features import Features
from gasser.features.pooled import Composition, Shape
from gasser.features.subtrees import SubtreeCounts, SubtreeKernel
from gasser.frameworks.base import Framework
from gasser.graph import Graph
from gasser.heads.forest import Forest
from gasser.heads.trees import Trees

# `AutoOnSets` adds the block `subtrees`, the subtree kernel's principal components, since its width is a setting.
BLOCKS: dict[str, Block] = {
    "counts": SubtreeCounts(depth=3),  # of Weisfeiler-Lehman subtrees
    "shape": Shape(),  # structural statistics
    "composition": Composition(),  # pooled node features
}

# Each has a name, a description and its blocks' weights.
CANDIDATES = [
    Candidate(
        "kernel",
        "the subtrees that a graph shares with others, beside its shape and composition",
        {"subtrees": 1, "shape": 0.35, "composition": 0.35},
    ),
    Candidate(
        "forest",
        "extremely randomised trees on subtree counts, structural statistics and pooled features",
        {"counts": 1.0, "shape": 1.0, "composition": 1.0},
        head=Forest(),
    ),
    Candidate(
        "trees",
        "boosted trees on all blocks",
        {"counts": 1.0, "shape": 1.0, "composition": 1.0, "subtrees": 1},
        head=Trees(),
        widths={"subtrees": 32},
        min_train_per_class=25,  # with fewer train graphs, it is skipped
    ),
]


@dataclass(kw_only=True)
class AutoOnSets(Framework):
    """Each block gives a row for each graph. The subtree kernel keeps `components` principal components."""

    components: int = 512

    defaults_to_gasser = False  # by default it uses no augmentation

    def unused(self) -> dict[str, str]:
        settings = [f"framework.{name}" for name in ("width", "steps", "restart", "ridge", "pairs")]
        reason = "on a set of graphs, method=auto counts subtrees and trains no encoder"
        return dict.fromkeys(["encoder", "batches", "augmentation", *settings], reason)

    def build_features(self, encoder: Encoder, num_features: int, num_outputs: int) -> Features:
        blocks = {"subtrees": SubtreeKernel(width=self.components), **copy.deepcopy(BLOCKS)}
        return CandidateFeatures(blocks, CANDIDATES, _default_candidates)

    def peak_floats(self, encoder: Encoder, graph: Graph, batch_size: int | None) -> float:
        """A rough estimate: working arrays for each edge and node, and six copies of the kernel's components."""
        return 20 * graph.num_edges + 80 * graph.num_nodes + 6 * graph.num_examples * self.components

    def memory_advice(self, batch_size: int | None) -> list[str]:
        return ["lower framework.components"]


def _default_candidates(graph: Graph) -> DefaultCandidates:
    """The same for every set. Validation keeps the baseline unless another candidate is significantly better."""
    return DefaultCandidates(baseline="kernel", for_embeddings="kernel")
