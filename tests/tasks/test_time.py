"""`task=links` on edges with columns and times: what is held out, and that none of it reaches the embeddings."""

import numpy as np
import pandas as pd
import pytest
import torch

import gasser
from gasser.errors import GasserError
from gasser.tasks.held_edges import hold_out_edges
from gasser.tasks.links import Links
from tests.helpers import augmentation, framework, run_job
from tests.tasks.payments import START, loaded, payments


def held_out(graph, seed=0):
    """The graph that a job sees, and the pairs of ids in each part: the edges, and then the non-edges."""
    rest, held = hold_out_edges(graph, 0.1, 0.1, seed)
    supervision = held.supervision
    parts = {"val": (supervision.val_nodes, supervision.val_labels), "test": (held.test_nodes, held.test_labels)}
    pairs = {
        name: [pairs_of(rest, nodes[labels == label].T) for label in (1, 0)] for name, (nodes, labels) in parts.items()
    }
    return rest, pairs


def pairs_of(graph, edges):
    return {frozenset(int(graph.ids[end]) for end in edge) for edge in edges.T.tolist()}


def row_pairs(edges):
    return pd.Series(list(map(frozenset, zip(edges["source"], edges["target"], strict=True))), edges.index)


def embeddings(graph, name):
    views = augmentation("gasser" if name == "cca_ssg" else "none")
    return run_job(framework(name), views, graph, task=Links(val_share=0.1, test_share=0.1)).embeddings


def test_the_latest_new_pairs_are_held_out_and_ties_stay_together():
    edges, nodes = payments()
    edges["paid"] = edges["paid"].dt.floor("D")
    rest, pairs = held_out(loaded(edges, nodes, time="paid"))
    first = edges["paid"].groupby(row_pairs(edges), sort=False).min().to_dict()
    train, val, test = pairs_of(rest, rest.edges), pairs["val"][0], pairs["test"][0]
    assert train | val | test == set(first)
    assert max(map(first.get, train)) < min(map(first.get, val))
    assert max(map(first.get, val)) <= min(map(first.get, test))
    assert len(val | test) / len(first) == pytest.approx(0.2, abs=0.03)
    assert not (pairs["val"][1] | pairs["test"][1]) & set(first)
    assert len(rest.edge_rows) == (edges["paid"] < min(map(first.get, val))).sum()


def test_new_nodes_and_rows_without_a_time_are_neither_seen_nor_scored():
    edges, _ = payments()
    latest = edges["paid"].nlargest(20).index
    edges.loc[latest, "target"] = 500
    edges.loc[:99, "paid"] = pd.NaT
    rest, pairs = held_out(loaded(edges, time="paid"))
    scored = set.union(*pairs["val"], *pairs["test"])
    assert "500" not in rest.ids
    assert not scored & set(row_pairs(edges)[:100])
    assert pairs_of(rest, rest.edges) <= set(row_pairs(edges)[100:])


@pytest.mark.parametrize(("name", "has_nodes"), [("cca_ssg", True), ("cca_exact", False)])
def test_nothing_after_the_cut_changes_an_embedding(name, has_nodes):
    past, nodes = payments(rows=1500)
    past["weight"] = past["amount"].round() + 1
    futures = [payments(rows=500, seed=seed)[0].assign(paid=START + pd.Timedelta(days=40), weight=2) for seed in (1, 2)]
    futures[1] = futures[1].assign(amount=1e6, channel="cash", weight=1e4, paid=START + pd.Timedelta(days=900))
    if not has_nodes:
        futures[1].loc[:20, "target"] += 1000
    swapped = past[:300].rename(columns={"source": "target", "target": "source"})
    futures[1] = pd.concat([futures[1], swapped.assign(paid=pd.NaT), swapped.assign(paid=futures[1]["paid"][0])])
    graphs = [loaded(pd.concat([past, future]), nodes if has_nodes else None, time="paid") for future in futures]
    assert torch.equal(*(embeddings(graph, name) for graph in graphs))


def test_the_columns_and_repeats_of_edges_held_out_at_random_change_no_embedding():
    edges, nodes = payments()
    edges["weight"] = edges["amount"].round() + 1
    _, pairs = held_out(loaded(edges, nodes))
    is_held = row_pairs(edges).isin(pairs["val"][0] | pairs["test"][0])
    changed = edges[is_held].assign(amount=1e6, channel="cash", weight=1e4, paid=START + pd.Timedelta(days=900))
    other = pd.concat([edges[~is_held], changed, changed, changed])
    assert torch.equal(*(embeddings(loaded(table, nodes), "cca_ssg") for table in (edges, other)))


@pytest.mark.parametrize("time", ["paid", None])
def test_random_edges_score_chance(time):
    edges, _ = payments(nodes=400, rows=5000)
    edges = pd.concat([edges, edges[:2000].assign(paid=edges["paid"][2000:4000].to_numpy())])
    model = gasser.fit(gasser.read(edges, time=time), method="auto", task=Links(val_share=0.1, test_share=0.2))
    assert model.metrics["test_roc_auc"] == pytest.approx(50, abs=4.5)


def test_a_job_stores_the_nodes_that_it_saw(train, tmp_path):
    edges, _ = payments()
    edges.loc[edges["paid"].nlargest(20).index, "target"] = 7000
    edges.to_csv(tmp_path / "edges.csv", index=False)
    arguments = "dataset=file", f"dataset.path={tmp_path / 'edges.csv'}", "dataset.time=paid"
    assert train(*arguments, "method=exact", "task=links", tiny=False).code == 0
    (stored,) = train.output.glob("jobs/*/embeddings.csv")
    assert pd.read_csv(stored)["id"].tolist() == list(range(200))


@pytest.mark.parametrize("times", [1, "soon", np.nan, ["12.2023", "01.2024"], [31122023, 1012024]])
def test_times_that_give_no_cut_name_the_key(times):
    edges, _ = payments()
    with pytest.raises(GasserError, match=r"dataset\.time"):
        held_out(loaded(edges.assign(paid=np.resize(times, len(edges))), time="paid"))
