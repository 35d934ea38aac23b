"""Small graphs and short jobs that many tests share."""

import importlib
from pathlib import Path

import torch

from gasser.attacks.none import NoAttack
from gasser.cache import Cache
from gasser.datasets.synthetic import Synthetic
from gasser.encoders.gcn import GCN
from gasser.graph import Graph
from gasser.method import Method
from gasser.run import run
from gasser.support.runtime import Runtime
from gasser.tasks.classify import Classify
from gasser.training.trainer import Trainer

ROOT = Path(__file__).resolve().parent.parent

FRAMEWORKS = {
    "cca_ssg": "cca_ssg.CcaSsg",
    "grace": "grace.Grace",
    "mvgrl": "mvgrl.Mvgrl",
    "bgrl": "bgrl.Bgrl",
    "dgi": "dgi.Dgi",
    "af_gcl": "af_gcl.AfGcl",
    "graphmae": "graphmae.GraphMae",
    "cca_exact": "cca_exact.CcaExact",
    "auto": "auto.Auto",
    "propagated": "propagated.Propagated",
    "mcgl": "mcgl.Mcgl",
    "gcn": "supervised.EndToEnd",
    "gcn_star": "supervised.GcnStar",
    "mlp": "supervised.Mlp",
    "untrained": "untrained.Untrained",
}
WITHOUT_EPOCHS = ("untrained", "cca_exact", "auto", "propagated")
TRAINED = [name for name in FRAMEWORKS if name not in WITHOUT_EPOCHS]
AUGMENTATIONS = {
    "gasser": "gasser.Gasser",
    "random": "random.RandomEdges",
    "none": "none.NoAugmentation",
    "diffusion": "diffusion.Diffusion",
    "centrality": "centrality.Centrality",
    "span": "span.Span",
}


def _class(package, path):
    module, name = path.split(".")
    return getattr(importlib.import_module(f"gasser.{package}.{module}"), name)


def framework(name, epochs=3, **settings):
    return _class("frameworks", FRAMEWORKS[name])(**({} if name in WITHOUT_EPOCHS else {"epochs": epochs}), **settings)


def augmentation(name, **settings):
    return _class("augmentations", AUGMENTATIONS[name])(**settings)


def dataset(**settings):
    small = {"num_nodes": 120, "num_features": 200, "num_classes": 3, "train_share": 0.2, "val_share": 0.3}
    return Synthetic(**small | settings)


def small_graph(**settings):
    return dataset(**settings).load(Path())


def graph_of(pairs, nodes=None, features=None, weights=None):
    edges = torch.as_tensor(pairs, dtype=torch.long).reshape(-1, 2).T
    features = torch.eye(nodes or int(edges.max()) + 1) if features is None else features
    return Graph.build(features, edges, weights)


def dense_adjacency(graph):
    matrix = torch.zeros(graph.num_nodes, graph.num_nodes, dtype=torch.float64)
    matrix[graph.edges[0], graph.edges[1]] = graph.weights.double()
    return matrix + matrix.T


def normalised(matrix):
    scale = matrix.sum(1).pow(-0.5).nan_to_num(posinf=0)
    return matrix * scale * scale[:, None]


def generator(seed=0, device="cpu"):
    return torch.Generator(device).manual_seed(seed)


def prepared(name, graph, **settings):
    made = augmentation(name, **settings)
    made.prepare(graph, Cache())
    return made


def run_job(framework, augmentation, graph=None, encoder=None, attack=None, trainer=None, seed=0, task=None, **more):
    method = Method(framework, encoder or GCN(hidden=16), augmentation)
    trainer = trainer or Trainer(Runtime(), seed, **more)
    return run(
        graph or small_graph(), dataset().scored_splits, method, task or Classify(), attack or NoAttack(), trainer
    )


def interrupting_at(epoch):
    """A `log_epoch` that presses Ctrl-C."""
    seen = []

    def log_epoch(row):
        seen.append(row)
        if len(seen) == epoch:
            raise KeyboardInterrupt

    return log_epoch


def assert_same_with_gradients(fast, plain, inputs, **tolerances):
    torch.testing.assert_close(fast, plain.to(fast.dtype), **tolerances)
    weights = torch.randn(fast.shape, generator=generator(1)).to(fast)
    gradients = (torch.autograd.grad((each * weights).sum(), inputs, retain_graph=True) for each in (fast, plain))
    for ours, theirs in zip(*gradients, strict=True):
        torch.testing.assert_close(ours, theirs, **tolerances)
