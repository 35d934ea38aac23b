"""The edges' repeats and columns as the nodes' features."""

from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.utils import from_networkx

import gasser
from gasser.datasets.file import File
from gasser.errors import GasserError
from tests.reading.helpers import advised, refusal
from tests.tasks.payments import START, loaded, payments


def aggregates(graph):
    return pd.DataFrame(graph.edge_aggregates.numpy(), columns=graph.scaling.aggregate_names)


def test_each_feature_is_its_plain_formula():
    edges, nodes = payments()
    edges.loc[::7, "amount"] = np.nan
    edges["age"] = (edges["paid"].max() - edges["paid"]).dt.total_seconds()
    edges["wire"] = edges["channel"] == "wire"
    found = aggregates(loaded(edges.drop(columns=["age", "wire"]), nodes))
    for side, end, other in (("out", "source", "target"), ("in", "target", "source")):
        rows = edges.groupby(end)
        plain = {"edges": rows.size(), "partners": rows[other].nunique()}
        plain |= {"amount: sum": rows["amount"].sum(), "amount: mean": rows["amount"].mean()}
        plain |= {"channel: count of wire": rows["wire"].sum(), "channel: share of wire": rows["wire"].mean()}
        plain |= {"paid: mean age": rows["age"].mean(), "paid: least age": rows["age"].min()}
        for name, values in plain.items():
            tamed = np.arcsinh(values / values[values > 0].median())
            np.testing.assert_allclose(found[f"{name} {side}"], (tamed - tamed.mean()) / tamed.std(ddof=0), atol=1e-4)


def test_a_plain_list_gets_none_and_repeats_alone_count():
    edges, nodes = payments()
    plain = edges[["source", "target"]].assign(weight=edges["amount"], Id=edges.index, Type="Directed", row=edges.index)
    assert loaded(plain, nodes).num_features == loaded(pd.concat([plain[:50], plain]).iloc[:, :3], nodes).num_features
    assert loaded(plain, nodes).num_features == loaded(edges, nodes, edge_features=False, time="paid").num_features == 1
    repeated = pd.concat([edges, *[edges[edges["source"] == 3]] * 9])[["source", "target"]]
    assert aggregates(loaded(repeated, nodes))["edges out"].idxmax() == 3


def test_an_order_of_the_ends_that_means_nothing_does_not_show():
    edges, nodes = payments()
    ends = np.sort(edges[["source", "target"]], 1)
    rising = edges.assign(source=ends[:, 0], target=ends[:, 1])
    mirrored = pd.concat([rising, rising.assign(source=ends[:, 1], target=ends[:, 0])])
    unordered = aggregates(loaded(edges, nodes, directed=False))
    for table in (rising, mirrored):
        pd.testing.assert_frame_equal(aggregates(loaded(table, nodes)), unordered, atol=1e-4)
    flows = mirrored.assign(amount=np.arange(len(mirrored)) % 17)
    assert "amount: sum in" in aggregates(loaded(flows, nodes))


def test_pyg_and_networkx_give_what_the_table_gives():
    edges, nodes = payments()
    edges = edges.drop(columns="paid").assign(weight=np.where(edges.index % 3, 2.0, -1.0))
    expected = aggregates(loaded(edges, nodes)).sort_index(axis=1)
    assert "weight: mean in" in expected
    network = nx.MultiDiGraph()
    network.add_nodes_from((node, {"age": age}) for node, age in enumerate(nodes["age"]))
    network.add_edges_from(nx.from_pandas_edgelist(edges, edge_attr=True, create_using=network.__class__).edges.data())
    with_x = from_networkx(network, group_node_attrs=["age"])
    for given in (network, from_networkx(network), with_x):
        graph = loaded(given)
        pd.testing.assert_frame_equal(aggregates(graph).sort_index(axis=1), expected, atol=1e-4)
        assert graph.weights.unique().tolist() == [1]
    vectors = Data(x=with_x.x, edge_index=with_x.edge_index, edge_attr=torch.stack([with_x.amount, with_x.weight], 1))
    np.testing.assert_allclose(
        aggregates(loaded(vectors))["edge_attr[1]: sum in"], expected["weight: sum in"], atol=1e-4
    )


@pytest.mark.parametrize("leak", ["source", "target", "either", "same", "flag", "amount"])
def test_a_column_that_holds_the_labels_stops_the_job(leak):
    edges, nodes = payments()
    labels = nodes["label"].to_numpy()
    source, target = labels[edges["source"]], labels[edges["target"]]
    copies = {"source": np.array(["good", "bad"])[source], "target": target, "either": source | target}
    copies |= {"same": source == target, "flag": (edges.index % 41 == 0).astype(int)}
    copies["amount"] = 3 * nodes["age"].to_numpy()[edges["source"]]
    edges["extra"] = copies[leak]
    if leak == "flag":
        nodes["label"] = nodes["id"].isin(edges[edges["extra"] == 1][["source", "target"]].to_numpy().ravel())
    if leak == "amount":
        nodes = nodes.drop(columns="label").rename(columns={"age": "label"})
    ignoring, keeping = advised(refusal(loaded, edges, nodes))
    assert not aggregates(loaded(edges, nodes, **dict([ignoring]))).filter(like="extra").size
    assert aggregates(loaded(edges, nodes, **dict([keeping]))).filter(like="extra").size


@pytest.mark.parametrize("leak", ["source", "target", "flag"])
def test_weights_that_hold_the_labels_stop_the_job(leak):
    edges, nodes = payments()
    edges = edges[["source", "target"]]
    source, target = nodes["label"].to_numpy()[edges.to_numpy().T]
    assert loaded(edges.assign(weight=1 + (source == target)), nodes).weights.unique().numel() == 2
    edges = edges.assign(weight={"source": source, "target": 1 + target, "flag": 1 + (edges.index % 41 == 0)}[leak])
    if leak == "flag":
        nodes["label"] = nodes["id"].isin(edges[edges["weight"] == 2]["source"])
    assert advised(refusal(loaded, edges, nodes)) == [("weight", None)]
    assert loaded(edges, nodes, weight=None).num_edges == loaded(edges, nodes, keep=["weight"]).num_edges


def test_weights_of_arrays_that_hold_the_labels_stop_the_job():
    edges, nodes = payments()
    edge_index = torch.tensor(edges[["source", "target"]].to_numpy().T)
    y = torch.tensor(nodes["label"].to_numpy())
    data = Data(torch.tensor(nodes[["age"]].to_numpy()), edge_index, y=y, edge_weight=1.0 + y[edge_index[0]])
    assert advised(refusal(gasser.read, data, keep="x")) == [("weight", None)]
    assert gasser.read(data, weight=None).weights.unique().tolist() == [1]
    assert gasser.read(data, keep="weight").weights.unique().tolist() == [1, 2]


def test_a_flag_with_the_labels_name_and_a_stray_word_name_keys_that_work():
    edges, nodes = payments()
    flagged = edges.assign(Label=(edges.index < 50) & (nodes["label"].to_numpy()[edges["source"]] == 1))
    worded = edges.assign(amount=edges["amount"].astype(str).mask(edges.index == 9, "void"))
    assert ("layout", "edges") in advised(refusal(loaded, flagged, nodes))  # False could mark a negative sample
    for table, keys in ((flagged, {"layout": "edges"}), (worded, {})):
        settings = advised(refusal(loaded, table, nodes, **keys))
        assert len(settings) == 2
        assert all(loaded(table, nodes, **keys, **{key: value}).num_features > 1 for key, value in settings)


def test_columns_that_say_nothing_score_chance():
    edges, nodes = payments(nodes=1500, rows=9000)
    nodes["label"] = np.sort(nodes["label"])
    ends = np.sort(edges[["source", "target"]], 1)
    edges = edges.assign(source=ends[:, 0], target=ends[:, 1]).sort_values("source").assign(number=range(len(edges)))
    model = gasser.fit(gasser.read(edges, nodes=nodes, train_share=0.3), method="auto")
    assert model.metrics["test_accuracy"] == pytest.approx(50, abs=5)


def test_a_test_nodes_edges_do_not_reach_the_graph_of_an_inductive_job():
    edges, nodes = payments()
    is_hidden = (edges[["source", "target"]] >= 150).any(axis=1)
    changed = edges[is_hidden].assign(amount=1e6, channel="cash", paid=START + pd.Timedelta(days=900))
    tables = edges, pd.concat([edges[~is_hidden], changed, changed])
    first, second = (File(path=table, nodes=nodes).load_inductive(Path(), torch.arange(150))[0] for table in tables)
    assert torch.equal(first.features, second.features)
    assert first.scaling == second.scaling


def month(seed, start):
    """The accounts of class 1 pay more."""
    edges, nodes = payments(seed=seed, start=start)
    edges["amount"] *= np.where(nodes["label"][edges["source"]], 4, 1)
    return edges.assign(step=(edges["paid"] - START).dt.days), nodes


def test_a_stored_model_takes_next_months_tables(tmp_path):
    edges, nodes = month(0, START)
    gasser.fit(gasser.read(edges, nodes=nodes, time="paid", train_share=0.6), method="auto").save(tmp_path / "model")
    model = gasser.load(tmp_path / "model")
    edges, nodes = month(1, START + pd.Timedelta(days=400))
    edges.loc[::5, "channel"] = "cash"

    def predicted(table):
        return model.predict(gasser.read(table, nodes=nodes))["predicted"].astype(int)

    assert (predicted(edges) == nodes["label"]).mean() > 0.85
    assert (predicted(edges.assign(channel="web")) == nodes["label"]).mean() > 0.8
    assert predicted(edges).equals(predicted(edges.iloc[::-1, ::-1].assign(more=1.5 * edges.index)))
    with pytest.raises(GasserError, match=r"amount.*allow_shift"):
        predicted(edges.assign(amount=100 * edges["amount"]))
    with pytest.raises(GasserError, match="channel"):
        predicted(edges.drop(columns="channel"))


def bank(seed, far):
    """Only the amounts tell a customer's label: those that she spends, or with `far` those of her accounts."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(2, size=200)
    payers = rng.integers(200, size=3000)
    spent = {"account" if far else "customer": payers, "shop": rng.integers(30, size=3000)}
    spent["amount"] = rng.lognormal(3, 0.5, 3000) * np.where(labels[payers], 2, 1)
    edges = {"owns": pd.DataFrame({"customer": range(200), "account": range(200)}), "pays": pd.DataFrame(spent)}
    customers = pd.DataFrame({"id": range(200), "age": rng.normal(size=200), "label": labels})
    return gasser.read(edges, nodes={"customer": customers}, train_share=0.5), labels


@pytest.mark.parametrize("far", [False, True])
def test_each_relations_columns_reach_the_predicted_kind(far):
    graph = File(path="unused")._preprocess(bank(0, far)[0])
    means = aggregates(graph).filter(like="amount: mean")
    assert list(means) == ["customer-account: pays: amount: mean out" if far else "pays: amount: mean out"]
    assert np.corrcoef(means.iloc[:, 0], graph.labels)[0, 1] > 0.85


def test_auto_serves_next_month_where_the_nodes_have_no_columns():
    tables = [month(0, START), month(1, START + pd.Timedelta(days=31))]
    first = gasser.read(tables[0][0], nodes=tables[0][1][["id", "label"]])
    later = gasser.read(tables[1][0], nodes=tables[1][1][["id"]])
    predicted = gasser.fit(first, method="auto").predict(later)["predicted"].astype(int)
    assert (predicted == tables[1][1]["label"]).mean() > 0.85


def test_named_attributes_beside_the_weights_of_no_edges_are_read():
    no_edges = {"edge_index": torch.zeros(2, 0, dtype=torch.long), "edge_weight": torch.zeros(0)}
    graph = gasser.read(Data(age=torch.tensor([1.0, 5, 2]), num_nodes=3, **no_edges))
    assert (graph.num_nodes, graph.num_edges, graph.num_features) == (3, 0, 1)


def test_evaluate_follows_the_direction_that_was_passed_to_read():
    edges, nodes = payments()
    both_ways = pd.concat([edges, edges.assign(source=edges["target"], target=edges["source"], amount=1.0)])
    widths = []

    def features_of(data):
        widths.append(data.num_features)
        return data.x

    gasser.evaluate(features_of, gasser.read(both_ways, nodes=nodes, directed=False), task="links")
    assert widths == [loaded(both_ways, nodes, directed=False).num_features]
