"""What `method=auto` becomes for `task=links`."""

from gasser.features.base import Block
from gasser.features.pairs import PairBlock
from gasser.frameworks.cca_exact import CcaExact


class AutoPairs(CcaExact):
    """The embeddings of `CcaExact`, and a block over pairs."""

    def blocks(self) -> dict[str, Block]:
        return {"pairs": PairBlock()} | super().blocks()
