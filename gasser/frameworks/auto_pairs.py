"""`method=auto` for link prediction."""

import copy

from gasser.features.base import Block
from gasser.features.pairs import LogDegrees, PairBlock
from gasser.frameworks.cca_exact import CcaExact

# A pair's features include these blocks' columns for both of its nodes. Stored models use the names as keys.
BLOCKS: dict[str, Block] = {"degrees": LogDegrees()}


class AutoPairs(CcaExact):
    """The blocks of `CcaExact`, and the blocks that give the features of node pairs."""

    def blocks(self) -> dict[str, Block]:
        blocks = super().blocks()
        embedding_block = blocks.pop("smooth")  # it must stay last, since the last block gives the embeddings
        blocks |= copy.deepcopy(BLOCKS)
        blocks["pairs"] = PairBlock(node_blocks=list(BLOCKS))
        blocks["smooth"] = embedding_block
        return blocks
