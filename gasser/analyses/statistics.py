"""A dataset's statistics, as in Table 1 of the GASSER paper."""

from typing import Any

from gasser.attacks.base import noise_rate
from gasser.cache import Cache
from gasser.graph import Graph
from gasser.support.runtime import CPU


class Statistics:
    def __call__(self, graph: Graph, cache: Cache) -> dict[str, Any]:
        graph = graph.to(CPU)
        return {
            "nodes": graph.num_nodes,
            "edges": graph.num_edges,
            "directed_edges": int(graph.directions.sum()),  # an edge counts twice if it was stored both ways
            "classes": graph.num_classes,
            "features": graph.num_features,
            "homophily": None if graph.labels is None else 1 - noise_rate(graph),  # the share of intra-class edges
            "isolated": int((graph.degrees == 0).sum()),
        }
