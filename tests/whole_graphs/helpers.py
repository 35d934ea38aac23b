"""Small sets of graphs, with the awkward ones among them."""

from dataclasses import replace

import networkx as nx
import torch

from gasser.augmentations.nodes import NodeDropping, Subgraph
from gasser.batches.clusters import Automatic
from gasser.encoders.gin import GIN
from gasser.frameworks.graphcl import GraphCL
from gasser.frameworks.infograph import InfoGraph
from gasser.graph import Graph
from gasser.members import Members
from tests import helpers

AWKWARD = [
    nx.empty_graph(1),
    nx.empty_graph(4),
    nx.path_graph(2),
    nx.path_graph(3),
    nx.complete_graph(7),
    nx.star_graph(11),
    nx.cycle_graph(16),
    nx.disjoint_union_all([nx.path_graph(9), nx.empty_graph(2), nx.wheel_graph(12)]),
]
RANDOM = [nx.gnm_random_graph(10 + seed % 13, 30, seed) for seed in range(32)]
FRAMEWORKS = [name for name in helpers.FRAMEWORKS if name not in ("auto", "mcgl")] + ["graphcl", "infograph"]
AUGMENTATIONS = [*helpers.AUGMENTATIONS, "nodes", "subgraph"]


def set_of(graphs, features=None):
    """With random features, and labels that have nothing to do with the graphs."""
    union = nx.disjoint_union_all(graphs)
    if features is None:
        features = torch.randn(len(union), 5, generator=helpers.generator())
    edges = torch.tensor(list(union.edges), dtype=torch.long).reshape(-1, 2).T
    edges = torch.cat([edges, edges.flip(0)], 1)
    graph = Graph.build(features, edges, labels=torch.arange(len(graphs)) % 2)
    return replace(graph, members=Members(torch.tensor([len(graph) for graph in graphs])))


def small_set():
    return set_of(AWKWARD + RANDOM)


def framework(name, epochs=2, **settings):
    if name in helpers.FRAMEWORKS:
        return helpers.framework(name, epochs, **settings)
    return {"graphcl": GraphCL, "infograph": InfoGraph}[name](epochs=epochs, **settings)


def augmentation(name, **settings):
    if name in helpers.AUGMENTATIONS:
        return helpers.augmentation(name, **settings)
    return {"nodes": NodeDropping, "subgraph": Subgraph}[name](**settings)


def run_job(framework, augmentation, graph=None, encoder=None, **more):
    if "trainer" not in more:
        more.setdefault("batches", Automatic(graphs=16))
    return helpers.run_job(framework, augmentation, graph or small_set(), encoder or GIN(hidden=8), **more)
