from dataclasses import replace
from itertools import cycle, islice

import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import Data

from gasser.cache import Cache
from gasser.config import composing
from gasser.datasets.file import as_graph
from gasser.encoders.channels import Channels
from gasser.encoders.gcn import GCN
from gasser.encoders.gin import GIN
from gasser.encoders.pyg import Pyg
from gasser.errors import GasserError
from gasser.frameworks.base import SelfSupervised
from gasser.heads.trees import Trees
from gasser.probes.adam import Adam
from gasser.probes.finetune import Finetune
from gasser.probes.frozen import Frozen
from gasser.probes.logistic import Logistic
from gasser.support.runtime import Runtime
from gasser.support.scaling import Scaling
from gasser.tasks.classify import Classify
from gasser.tasks.cluster import Cluster
from gasser.tasks.links import Links
from gasser.tasks.regress import Regress
from gasser.training.trainer import Trainer
from gasser.view import View
from tests.helpers import FRAMEWORKS, augmentation, dataset, framework, generator, run_job, small_graph

TASKS = {"classify": Classify, "several": Classify, "regress": Regress, "cluster": Cluster, "links": Links}
METRICS = {
    "classify": ["accuracy", "macro_f1"],
    "several": ["micro_f1", "macro_f1", "roc_auc"],
    "regress": ["r2", "rmse"],
    "cluster": ["nmi", "ari"],
    "links": ["roc_auc", "average_precision", "mrr"],
}
PROBES = {
    "logistic": Logistic(weight_decays=[1e-3, 0.1], steps=5),
    "adam": Adam(steps=3),
    "finetune": Finetune(epochs=2),
    "trees": Frozen(head=Trees(rounds=5, rate=0.5)),
}
ENCODERS = {
    "gcn": GCN(hidden=8),
    "channels": Channels(hidden=4, hops=1),
    "sage": Pyg(model="GraphSAGE", hidden=8),
    "gat": Pyg(model="GAT", arguments={"heads": 4}, hidden=8),
    "gin": Pyg(model="GIN", hidden=8),
    "gin_jk": GIN(hidden=4),
    "pyg": Pyg(model="ChebConv", arguments={"K": 2}, hidden=8),
}


def graph_for(task, **settings):
    """With a fixed split, and labels of the task's kind that follow the classes."""
    graph = small_graph(**{"signal": 0.6} | settings)
    graph = replace(graph, splits=(dataset().scored_splits(graph, 0)[0],))
    if task == "several":
        return replace(graph, labels=None, targets=torch.stack([graph.labels < 2, graph.labels > 0], 1).float())
    if task == "regress":
        noise = torch.randn(graph.num_nodes, generator=generator())
        return replace(graph, labels=None, targets=(5000 + 1000 * graph.labels + 50 * noise)[:, None])
    return graph


def test_these_are_all_the_options():
    assert {*FRAMEWORKS, "graphcl", "infograph"} == set(composing.options("framework"))  # those two need a set
    assert set(ENCODERS) == set(composing.options("encoder"))
    assert set(TASKS) - {"several"} == set(composing.options("task")) and set(PROBES) == set(composing.options("probe"))


@pytest.mark.parametrize("encoder", ENCODERS)
@pytest.mark.parametrize("name", [name for name in FRAMEWORKS if isinstance(framework(name), SelfSupervised)])
def test_every_self_supervised_framework_runs_with_every_task_encoder_and_probe(name, encoder):
    # The probes take turns, so that each meets every framework with every encoder, and with every task.
    probes = islice(cycle(PROBES.values()), list(ENCODERS).index(encoder), None)
    for (task, kind), probe in zip(TASKS.items(), probes, strict=False):
        graph = graph_for(task, num_nodes=45, num_features=20)
        outcome = run_job(framework(name, 1), augmentation("random"), graph, ENCODERS[encoder], task=kind(probe=probe))
        expected = [f"{part}_{metric}" for part in ("val", "test") for metric in METRICS[task]]
        assert list(outcome.summary["metrics"]) == expected


@pytest.mark.parametrize(
    "probe", [Logistic(), Adam(steps=300), Finetune(epochs=10), Frozen(head=Trees(rounds=30))], ids=list(PROBES)
)
@pytest.mark.parametrize("task", TASKS)
def test_every_task_and_probe_learns(task, probe):
    graph = graph_for(task, num_nodes=240, homophily=0.95)
    outcome = run_job(framework("cca_ssg", 20), augmentation("random"), graph, task=TASKS[task](probe=probe))
    (table,) = outcome.tables().values()
    assert outcome.summary["metrics"][f"val_{METRICS[task][0]}"] > 70 and len(set(table["id"])) == 240


def shuffled_test_labels(graph):
    nodes, name = graph.splits[0].test, "targets" if graph.labels is None else "labels"
    labels = getattr(graph, name).clone()
    labels[nodes] = labels[nodes.roll(1)]
    return replace(graph, **{name: labels})


@pytest.mark.parametrize(
    ("name", "task", "probe"),
    [("cca_ssg", task, probe) for task in TASKS for probe in PROBES]
    + [("gcn", task, "logistic") for task in ("classify", "several", "regress")]
    + [("auto", task, "logistic") for task in TASKS]
    + [("mcgl", "classify", "logistic")],
)
def test_shuffling_the_test_labels_changes_only_the_test_scores(monkeypatch, name, task, probe):
    def job(graph):
        return run_job(framework(name, 10), augmentation("random"), graph, task=TASKS[task](probe=PROBES[probe]))

    graph = graph_for(task)
    honest = job(graph)
    if task == "links":
        seen, (held_out,) = Links().hold_out(graph, None, 0)
        lied = replace(held_out, test_labels=held_out.test_labels.roll(5))
        monkeypatch.setattr(Links, "hold_out", lambda *_: (seen, [lied]))
    shuffled = job(shuffled_test_labels(graph))
    assert torch.equal(honest.embeddings, shuffled.embeddings)
    for examples in (honest.held_out[0].supervision.val_nodes, honest.held_out[0].test_nodes):
        assert torch.equal(honest.fits[0].scores_of(examples), shuffled.fits[0].scores_of(examples))
    first, second = honest.summary["splits"][0], shuffled.summary["splits"][0]
    assert {key for key in first if first[key] != second[key]} == {f"test_{each}" for each in METRICS[task]}


def pairs(edges):
    return set(map(tuple, edges.tolist()))


@pytest.mark.parametrize("views", ["gasser", "diffusion", "span"])
def test_held_out_edges_reach_no_view_spectrum_cache_or_encoder(tmp_path, views):
    graph = small_graph()
    _, (held_out,) = Links().hold_out(graph, None, 0)
    given, edges = held_out.supervision, pairs(graph.edges.T)
    val, test = given.val_nodes[given.val_labels == 1], held_out.test_nodes[held_out.test_labels == 1]
    absent = torch.cat([given.val_nodes[given.val_labels == 0], held_out.test_nodes[held_out.test_labels == 0]])
    assert (len(val), len(test), len(pairs(absent) - edges), len(pairs(val) | pairs(test))) == (18, 36, 54, 54)
    rest = sorted(edges - pairs(val) - pairs(test))
    assert len(rest) == 306 and pairs(given.train_nodes[given.train_labels == 1]) == set(rest)

    without = type(graph).build(graph.features, torch.tensor(rest + [each[::-1] for each in rest]).T)
    settings = {"steps": 2} if views == "span" else {}
    plain = run_job(framework("mvgrl"), augmentation(views, **settings), without, cache=Cache(tmp_path))
    cached = set(tmp_path.iterdir())
    links = run_job(framework("mvgrl"), augmentation(views, **settings), graph, task=Links(), cache=Cache(tmp_path))
    assert torch.equal(links.embeddings, plain.embeddings) and set(tmp_path.iterdir()) == cached


def test_features_that_were_built_from_the_edges_forget_the_held_out_ones():
    def fitted(edges, **task):
        data = Data(edge_index=torch.cat([edges, edges.flip(0)], 1), num_nodes=120)
        graph = as_graph(data)
        graph = graph.scaled(Scaling.fit("columns", graph.features))
        return graph, run_job(framework("cca_ssg"), augmentation("random"), graph, **task).embeddings

    graph, links = fitted(small_graph().edges, task=Links())
    assert torch.equal(links, fitted(Links().hold_out(graph, None, 0)[0].edges)[1])


@pytest.mark.parametrize("probe", PROBES.values(), ids=list(PROBES))
def test_the_links_table_holds_each_nodes_best_scored_non_edges(monkeypatch, probe):
    monkeypatch.setattr("gasser.support.neighbours._VALUES_AT_ONCE", 1000)
    graph = small_graph()
    outcome = run_job(framework("cca_ssg"), augmentation("random"), graph, task=Links(probe=probe, top=3))
    embeddings = outcome.trained.embed_graph(graph, Cache())  # with the held-out edges
    scores = outcome.predictor.scorer(embeddings, torch.cartesian_prod(torch.arange(120), torch.arange(120)))
    margins = (scores[:, 1] - scores[:, 0]).view(120, 120)
    best = margins.masked_fill(View(graph).matrix(self_loops=True).to_dense() > 0, -torch.inf).topk(3)
    table = outcome.tables()["links"]
    np.testing.assert_allclose(table["score"], best.values.flatten(), atol=1e-4)
    np.testing.assert_allclose(
        margins[list(map(int, table["id"])), list(map(int, table["other"]))], table["score"], atol=1e-4
    )


def test_clusters_need_no_labels_but_then_their_number():
    graph = small_graph().without_labels()
    with pytest.raises(GasserError, match=r"task\.clusters=8"):
        run_job(framework("cca_ssg"), augmentation("random"), graph, task=Cluster())
    blind, scored = (
        run_job(framework("cca_ssg"), augmentation("random"), each, task=Cluster(clusters=4))
        for each in (graph, small_graph())
    )
    clusters = blind.tables()["clusters"]["cluster"]
    assert blind.summary["metrics"] == {} and set(clusters) == {0, 1, 2, 3}
    assert np.array_equal(clusters, scored.tables()["clusters"]["cluster"])


@pytest.mark.parametrize("name", ["cca_ssg", "gcn"])
def test_numbers_are_predicted_in_their_own_unit(name):
    outcome = run_job(
        framework(name, 60), augmentation("none" if name == "gcn" else "random"), graph_for("regress"), task=Regress()
    )
    table = pd.DataFrame(outcome.tables()["predictions"]).query("split == 'test'")
    rmse = ((table["predicted"] - table["label"]) ** 2).mean() ** 0.5
    assert rmse == pytest.approx(outcome.summary["metrics"]["test_rmse"], rel=1e-4) and 50 < rmse < 700


@pytest.mark.parametrize("probe", ["logistic", "adam"])
@pytest.mark.parametrize("task", ["classify", "several", "regress"])
def test_a_refit_changes_no_score_and_no_scored_prediction(task, probe):
    plain, refitted = (
        run_job(
            framework("cca_ssg"),
            augmentation("random"),
            graph_for(task),
            task=TASKS[task](refit=refit, probe=PROBES[probe]),
        )
        for refit in (False, True)
    )
    before, after = (pd.DataFrame(each.tables()["predictions"]) for each in (plain, refitted))
    scored = before["split"] != "train"
    assert plain.summary["metrics"] == refitted.summary["metrics"]
    pd.testing.assert_frame_equal(after[scored], before[scored])
    assert not torch.equal(plain.predictor.scorer.head.weight, refitted.predictor.scorer.head.weight)


def test_labels_of_the_wrong_kind_name_the_task_that_suits():
    def job(graph, task):
        return run_job(framework("untrained"), augmentation("none"), replace(graph, splits=()), task=task)

    prices, numbers = graph_for("regress"), torch.arange(120)
    for graph in (prices, replace(prices, labels=numbers)):
        with pytest.raises(GasserError, match="task=regress"):
            job(graph, Classify())
    with pytest.raises(GasserError, match=r"38.*task=regress"):
        job(replace(prices, labels=numbers % 38, targets=numbers[:, None] % 38 * 2.5), Classify())
    with pytest.raises(GasserError, match=r"dataset\.label=null"):
        job(replace(small_graph(), labels=numbers), Classify())
    with pytest.raises(GasserError, match=r"'c'.*task=classify"):
        job(replace(small_graph(), class_names=("a", "b", "c")), Regress())


def test_few_labels_are_drawn_from_the_train_nodes_by_the_seed(caplog):
    graph = graph_for("classify")
    whole = graph.splits[0]
    two, other, four = (
        dataset(train_per_class=count).scored_splits(graph, seed)[0] for count, seed in ((2, 0), (2, 1), (4, 0))
    )
    assert graph.labels[two.train].bincount().tolist() == [2, 2, 2] and not torch.equal(two.train, other.train)
    assert set(two.train.tolist()) < set(four.train.tolist()) < set(whole.train.tolist())
    assert torch.equal(two.val, whole.val) and torch.equal(two.test, whole.test)
    assert not caplog.records
    nine = dataset(train_per_class=9).scored_splits(graph, 0)[0]
    assert graph.labels[nine.train].bincount().min() == 8 and "8" in caplog.records[0].getMessage()


def test_folds_test_each_labelled_node_once():
    graph = small_graph()
    graph.labels[:20] = -1
    splits = dataset(folds=5).scored_splits(graph, 0).values()
    assert sorted(torch.cat([each.test for each in splits]).tolist()) == list(range(20, 120))
    assert [each.sizes for each in splits] == [{"train": 60, "val": 20, "test": 20}] * 5


def test_a_sweep_over_tasks_probes_and_attacks_pretrains_once_for_each_graph(train):
    finished = train("-m", "task=classify,cluster,links,regress", "probe.steps=3", "save=true")
    train("-m", "probe=adam", "probe.steps=3", "attack=random", "save=true")
    results = train.results()
    assert len(results) == 5 and sum(not result["reused_encoder"] for result in results) == 2
    assert all(title in finished.out for title in ("accuracy", "R²", "NMI", "ROC-AUC"))
    stored = {path.name for path in train.output.glob("jobs/*/*.csv")}
    assert stored == {"attack.csv", "embeddings.csv", "predictions.csv", "clusters.csv", "links.csv"}


def test_a_sweep_ranks_by_the_least_rmse(train):
    lines = (
        train("-m", "task=regress", "metric=rmse", "framework.lr=0.001,0.1,0.01").out.partition("Best")[2].splitlines()
    )
    errors = sorted(each["metrics"]["val_rmse"] for each in train.results())
    assert [line.split()[0] for line in lines[1:4]] == [f"{each:.4g}" for each in errors]


@pytest.mark.parametrize(("task", "metric", "floor"), [("cluster", "nmi", 50), ("links", "roc_auc", 92)])
def test_cca_ssg_on_cora_clusters_and_finds_links(train, real_data, task, metric, floor):
    train("dataset=cora", "method=cca_ssg", f"task={task}", f"data_root={real_data('Cora')}", "save=false", tiny=False)
    assert train.results()[0]["metrics"][f"val_{metric}"] > floor


@pytest.mark.parametrize("features", [20, 200], ids=["dense", "sparse"])
@pytest.mark.parametrize("name", [name for name in FRAMEWORKS if isinstance(framework(name), SelfSupervised)])
def test_finetuning_runs_in_bfloat16(name, features):
    for task in ("classify", "regress", "links"):
        graph, trainer = graph_for(task, num_features=features), Trainer(Runtime(precision="bfloat16"), 0)
        chosen = TASKS[task](probe=PROBES["finetune"])
        outcome = run_job(framework(name, 1), augmentation("random"), graph, trainer=trainer, task=chosen)
        assert outcome.embeddings.dtype == torch.float32 and f"val_{METRICS[task][0]}" in outcome.summary["metrics"]
