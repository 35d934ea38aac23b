"""`method=auto` for link prediction."""

from gasser.features.base import Block
from gasser.features.pairs import PairBlock
from gasser.frameworks.cca_exact import CcaExact


class AutoPairs(CcaExact):
    """The blocks of `CcaExact`, and a block that computes features of node pairs."""

    def blocks(self) -> dict[str, Block]:
        return {"pairs": PairBlock()} | super().blocks()
