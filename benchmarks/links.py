"""`method=auto task=links`: its test scores beside Adamic-Adar's, and the time of a large job with its table."""

import statistics
import tempfile
from typing import TYPE_CHECKING

from benchmarks.tables import TRAIN, header, process, row

if TYPE_CHECKING:
    from gasser.graph import Graph

_METRICS = ("roc_auc", "hits_at_100")
_VAL_SHARE, _TEST_SHARE = 0.1, 0.2  # those of the published figures
_SEEDS = 5
_LARGE = ["dataset.num_nodes=1000000", "dataset.degree=20", "dataset.num_features=100"]


def links(device: str) -> None:
    header("`auto` on one thread, imports included", "CPU time", "peak GB")
    job = [*TRAIN, "method=auto", "task=links", "device=cpu", "threads=1", "logger=none", "save=true", *_LARGE]
    with tempfile.TemporaryDirectory() as root:
        seconds, gigabytes = process([*job, f"output_root={root}"], cpu_time=True)
    row("1,000,000 nodes, with the table of links", f"{seconds:.1f} s", f"{gigabytes:.2f}")

    from gasser import api

    header("test ROC-AUC / Hits@100", "`auto`", "Adamic-Adar")
    for name in ("cora", "citeseer", "pubmed"):
        row(name, *compared(api.dataset(name), device))


def compared(graph: "Graph", device: str) -> list[str]:
    """The means over seeds of `auto` and of Adamic-Adar, on the same held-out pairs."""
    from gasser import api
    from gasser.tasks.links import Links

    learnt, plain = [], []
    for seed in range(_SEEDS):
        task = Links(val_share=_VAL_SHARE, test_share=_TEST_SHARE)
        metrics = api.fit(graph, method="auto", task=task, seed=seed, device=device).metrics
        learnt.append([metrics[f"test_{name}"] for name in _METRICS])
        plain.append(_adamic_adar(graph, seed))
    means = [map(statistics.fmean, zip(*seeds, strict=True)) for seeds in (learnt, plain)]
    return [" / ".join(f"{mean:.1f}" for mean in scores) for scores in means]


def _adamic_adar(graph: "Graph", seed: int) -> list[float]:
    import networkx
    import torch

    from gasser.evaluation.metrics import compute_metric
    from gasser.tasks.held_edges import hold_out_edges

    rest, held_out = hold_out_edges(graph, _VAL_SHARE, _TEST_SHARE, seed)
    known = networkx.empty_graph(rest.num_nodes)
    known.add_edges_from(rest.edges.T.tolist())
    indexes = networkx.adamic_adar_index(known, held_out.test_nodes.tolist())
    scores = torch.tensor([[0.0, index] for _, _, index in indexes])
    return [float(compute_metric(name, scores, held_out.test_labels)) for name in _METRICS]
