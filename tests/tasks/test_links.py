"""The learnt scorer of pairs, the tables from candidates, and the scores of recommendations."""

import math
from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch

import gasser
from gasser import GasserError
from gasser.cli import apply
from gasser.evaluation.metrics import compute_metric
from gasser.features.walks import Walks
from gasser.frameworks.auto import Auto
from gasser.graph import Graph
from gasser.probes.logistic import Logistic
from gasser.support import neighbours
from gasser.tasks import links as links_module
from gasser.tasks.bipartite import bipartite_sides
from gasser.tasks.links import Links
from gasser.tasks.pair_heads import fold_examples
from gasser.tasks.rankers import known_pairs
from gasser.tasks.recommendations import popularity_ranker, recommendation_scores
from tests.helpers import augmentation, dense_adjacency, generator, graph_of, normalised, run_job, small_graph

QUICK = Logistic(weight_decays=[1e-4], forms=["raw"], steps=20)


def friends(seed=0, nodes=300):
    """With many triangles, and no features."""
    return nx.to_pandas_edgelist(nx.connected_watts_strogatz_graph(nodes, 8, 0.1, seed=seed))


def tastes(seed=0, noise=0.1):
    """Each of 200 users picks among the items of one of ten genres."""
    rng = np.random.default_rng(seed)
    users = rng.integers(200, size=2400)
    genres = np.where(rng.random(len(users)) < noise, rng.integers(10, size=len(users)), users % 10)
    edges = pd.DataFrame({"user": users, "item": 20 * genres + rng.integers(20, size=len(users))})
    return gasser.read(edges.drop_duplicates(), source="user", target="item", bipartite=True)


def fitted(graph, method="auto", **settings):
    return gasser.fit(graph, method=method, task=Links(probe=QUICK, **settings), device="cpu")


@pytest.fixture(scope="module")
def model():
    return fitted(friends())


@pytest.fixture(scope="module")
def recommender():
    return fitted(tastes())


def pairs_of(table):
    return {frozenset(map(str, pair)) for pair in table.iloc[:, :2].to_numpy().tolist()}


def test_path_counts_follow_their_formulas():
    graph = small_graph(num_nodes=60)
    first, second = torch.combinations(torch.arange(60)).T
    edges = dense_adjacency(graph)
    degrees, walks = edges.sum(1).clamp_min(2), Walks(graph, fanout=64)
    shared = [(edges * weights) @ edges for weights in (1, 1 / degrees.log(), 1 / degrees)]
    np.testing.assert_allclose(
        walks.shared_neighbours(first.numpy(), second.numpy()), torch.stack(shared, 2)[first, second], rtol=1e-5
    )
    apart = edges[first, second] == 0
    three = normalised(edges).matrix_power(3)[first, second]
    np.testing.assert_allclose(walks.three_steps(first.numpy(), second.numpy())[apart], three[apart], atol=1e-6)


def test_a_hub_leads_to_no_more_ends_than_the_reach():
    star = graph_of([(0, leaf) for leaf in range(1, 500)], features=torch.ones(500, 1))
    nodes = torch.arange(500)
    ends = Walks(star, fanout=8).top_k_targets(nodes, nodes, 100, known_pairs(star))
    assert (ends >= 0).sum(1).max() == 8


def test_a_short_reach_still_leads_to_a_popular_item():
    # User 0 shares item 20 with user 1, who also has the rare items 21 to 25, and item 26, which many have.
    edges = [(0, 20), *((1, item) for item in range(20, 27)), *((user, 26) for user in range(2, 20))]
    graph = graph_of(edges, features=torch.ones(27, 1))
    ends = Walks(graph, fanout=2).top_k_targets(torch.arange(20), torch.arange(20, 27), 10, known_pairs(graph))
    assert 26 in ends[0]


def test_no_training_pair_is_described_by_a_graph_that_has_it():
    graph = small_graph()
    edges, hidden = set(map(tuple, graph.edges.T.tolist())), set()
    for rest, pairs, labels in fold_examples(graph, 0):
        assert not set(map(tuple, pairs.tolist())) & set(map(tuple, rest.edges.T.tolist()))
        assert [tuple(pair) in edges for pair in pairs.tolist()] == labels.bool().tolist()
        hidden |= set(map(tuple, pairs[labels == 1].tolist()))
    assert len(hidden) > 0.95 * len(edges)


def test_with_times_the_scorer_learns_the_latest_edges_from_the_earlier_ones():
    edges = friends().sample(frac=1, random_state=0).assign(day=range(1200))
    graph = gasser.read(edges, time="day")
    ((rest, pairs, labels),) = fold_examples(graph, 0)
    asked = pd.DataFrame({"id": graph.ids_of(pairs[:, 0]), "other": graph.ids_of(pairs[:, 1])})[labels.numpy() == 1]
    assert pairs_of(asked) == pairs_of(edges[1080:]) and rest.num_edges == 1080


def test_other_test_edges_change_no_choice_and_no_score_of_a_pair(monkeypatch):
    graph = small_graph()
    rest, held_out = links_module.hold_out_edges(graph, 0.05, 0.1, 0)
    honest = run_job(Auto(), augmentation("none"), graph, task=Links(probe=QUICK))

    false_edges = held_out.test_nodes[held_out.test_labels == 0].T
    other_graph = rest.edited(removed=rest.edges.new_zeros(0), added=false_edges)
    lied = replace(held_out, test_labels=1 - held_out.test_labels, unsplit_graph=other_graph)
    monkeypatch.setattr(links_module, "hold_out_edges", lambda *_, **shares: (rest, lied))
    misled = run_job(Auto(), augmentation("none"), other_graph, task=Links(probe=QUICK))
    pairs = torch.combinations(torch.arange(120))
    assert torch.equal(honest.fits[0].scores_of(pairs), misled.fits[0].scores_of(pairs))
    first, second = honest.summary["splits"][0], misled.summary["splits"][0]
    assert first["test_roc_auc"] == pytest.approx(100 - second["test_roc_auc"])
    assert all(first[key] == second[key] for key in first if not key.startswith("test_"))


def test_the_learnt_scorer_beats_the_embeddings_where_degrees_matter():
    edges = nx.to_pandas_edgelist(nx.powerlaw_cluster_graph(500, 4, 0.3, seed=0))
    learnt, plain = (fitted(edges, method, val_share=0.2).metrics for method in ("auto", "exact"))
    assert learnt["val_roc_auc"] > plain["val_roc_auc"] + 2 and 0 < learnt["val_hits_at_100"] < 100


def test_that_a_node_has_lost_its_only_edge_is_no_sign_of_a_link():
    graph = gasser.read(nx.to_pandas_edgelist(nx.gnm_random_graph(20_000, 20_000, seed=0)))
    rest, pairs, labels = next(fold_examples(graph, 0))
    labels = labels.numpy()
    has_isolated_end = (rest.degrees[pairs] == 0).any(1).numpy()
    assert has_isolated_end[labels == 1].mean() == pytest.approx(has_isolated_end[labels == 0].mean(), abs=0.03)


def test_in_a_sparse_list_of_edges_no_scored_pair_has_a_node_that_only_a_held_out_edge_names():
    graph = gasser.read(nx.to_pandas_edgelist(nx.gnm_random_graph(2000, 2000, seed=0)))
    rest, held_out = links_module.hold_out_edges(graph, 0.05, 0.1, 0)
    assert rest.num_edges == 1700 and held_out.test_labels.float().mean() == 0.5
    assert rest.degrees[torch.cat([held_out.supervision.val_nodes, held_out.test_nodes])].min() > 0
    couples = pd.DataFrame({"source": range(200), "target": range(200, 400)})
    with pytest.raises(GasserError, match=r"task\.val_share"):
        fitted(couples)


def test_no_lone_node_is_scored_where_a_kind_lacks_features_or_most_nodes_have_one_edge():
    rng = np.random.default_rng(0)
    items = pd.DataFrame({"id": range(100), "price": rng.normal(size=100)})
    buys = pd.DataFrame(rng.integers([1500, 100], size=(2000, 2)), columns=["user", "item"])
    rest, (held_out,) = Links().hold_out(gasser.read({"buys": buys}, nodes={"item": items}), None, 0)
    assert rest.degrees[held_out.test_nodes].min() > 0
    staff = pd.DataFrame({"id": range(1000), "age": rng.normal(size=1000)})
    managers = pd.DataFrame({"source": range(20, 1000), "target": rng.integers(20, size=980)})
    with pytest.raises(GasserError, match="label"):
        fitted(gasser.read(managers, nodes=staff))


def test_hits_counts_the_edges_above_the_hundredth_non_edge():
    margins = torch.cat([torch.arange(200.0), torch.tensor([500, 100.5, 100, 3])])
    scores, labels = torch.stack([torch.zeros(204), margins], 1), (torch.arange(204) >= 200).long()
    assert compute_metric("hits_at_100", scores, labels) == 50
    assert compute_metric("hits_at_100", scores[150:], labels[150:]).isnan()
    with pytest.raises(GasserError, match=r"task\.val_share"):
        fitted(friends(), metric="hits_at_100")


def test_recall_and_ndcg_follow_their_formulas():
    # Users 0 to 13 and items 14 to 26. Item 14 + k has 13 - k users, and user 13 has none of them.
    edges = [(user, 14 + item) for item in range(13) for user in range(13 - item)]
    graph = replace(graph_of(edges), kinds=(torch.arange(27) >= 14).long())
    held_out = torch.tensor([[13, 14], [16, 13], [13, 26], [12, 16]])  # ranked 1, 3 and 13; and 2, as 14 is known
    gains = [1 / math.log2(rank + 1) for rank in (1, 2, 3)]
    expected = {"recall_at_10": (2 / 3 + 1) / 2, "ndcg_at_10": ((gains[0] + gains[2]) / sum(gains) + gains[1]) / 2}
    scores = recommendation_scores(popularity_ranker(graph), graph, held_out)
    assert scores == pytest.approx({name: 100 * value for name, value in expected.items()})


def test_recommendations_beat_popularity_only_where_users_have_tastes(recommender):
    metrics = recommender.metrics
    assert metrics["test_recall_at_10"] > 60 > 15 > metrics["test_popularity_recall_at_10"]
    null = fitted(tastes(noise=1), metric="ndcg_at_10").metrics
    assert null["test_recall_at_10"] < 12 and 40 < null["test_roc_auc"] < 60  # chance is 10 of some 190 items


def test_the_stored_table_knows_every_edge_and_is_the_stored_models(train, tmp_path):
    edges = friends()
    edges.to_csv(tmp_path / "edges.csv", index=False)
    train("dataset=file", f"dataset.path={tmp_path}/edges.csv", "method=auto", "task=links", "save=true", tiny=False)
    table = pd.read_parquet(train.folder() / "links.parquet")
    assert len(table) == 3000 and not pairs_of(table) & pairs_of(edges)
    pd.testing.assert_frame_equal(gasser.load(train.folder(), "cpu").predict(edges), table, atol=1e-4)


def test_the_candidates_hold_nearly_all_of_the_best_pairs(model):
    edges = friends()
    every_pair = [(node, other) for node in range(0, 300, 10) for other in range(300) if other != node]
    best = model.predict(edges, pairs=every_pair).sort_values("score", ascending=False).groupby("id").head(5)
    found = best.merge(model.predict(edges), on=["id", "other"])
    assert len(found) >= 0.95 * len(best)
    np.testing.assert_allclose(found["score_x"], found["score_y"], atol=1e-4)


def test_a_search_in_cells_finds_rows_that_are_alike_and_never_a_known_one(monkeypatch):
    monkeypatch.setattr(neighbours, "_MAX_PAIRS", 0)
    monkeypatch.setattr(neighbours, "_MIN_CELL_SIZE", 100)
    groups, nodes = torch.arange(1000) % 50, torch.arange(1000)
    rows = torch.randn(50, 16, generator=generator())[groups] + 0.05 * torch.randn(1000, 16, generator=generator(1))
    rows = torch.nn.functional.normalize(rows)
    graph = graph_of([(node, node + 50) for node in range(950)], features=rows)
    compared = []

    def products(queries, targets):
        compared.append(len(queries) * len(targets))
        return queries @ targets.T

    values, others = neighbours.top_k_targets(products, rows, nodes, nodes, 3, known_pairs(graph))
    torch.testing.assert_close(values, (rows[:, None] * rows[others]).sum(2))
    assert not torch.isin((others - nodes[:, None]).abs(), torch.tensor([0, 50])).any()
    assert (groups[others] == groups[:, None]).float().mean() > 0.75 and sum(compared) < 100_000


def test_a_model_without_features_serves_another_graph(model, train, tmp_path):
    later = friends(seed=1, nodes=400)
    known, hidden = later.drop(later.index[::10]), later[::10]
    assert len(pairs_of(model.predict(known)) & pairs_of(hidden)) > 0.8 * len(hidden)

    model.save(tmp_path / "model.safetensors")
    known.to_csv(tmp_path / "edges.csv", index=False)
    hidden.to_csv(tmp_path / "pairs.csv", index=False)
    files = [tmp_path / name for name in ("model.safetensors", "edges.csv")]
    finished = train.main(apply.main, *files, "--pairs", tmp_path / "pairs.csv", "--out", tmp_path / "out")
    assert finished.code == 0, finished.err
    scored = pd.read_parquet(tmp_path / "out/scored_pairs.parquet")
    pd.testing.assert_frame_equal(scored, model.predict(known, pairs=hidden))


@pytest.mark.parametrize(
    "text", ["0,1\n0,150\n", "a,b\n0,1\n0,150\n", ",a,b\n7,0,1\n8,0,150\n", "row,from,to\n7,0,1\n8,0,150\n"]
)
def test_a_users_pairs_keep_their_order_and_an_edge_gets_no_score(model, tmp_path, text):
    (tmp_path / "pairs.csv").write_text(text)
    scored = model.predict(friends(), pairs=tmp_path / "pairs.csv")
    assert scored["other"].tolist() == ["1", "150"] and scored["linked"].tolist() == [True, False]
    assert np.isnan(scored["score"][0]) and scored["score"][1] < 0
    assert model.predict(friends(), pairs=[(150, 0)])["score"][0] == pytest.approx(scored["score"][1])


def test_a_stray_triangle_does_not_hide_a_sparse_graphs_two_sides():
    two_sided = nx.bipartite.gnmk_random_graph(300, 300, 1000, seed=0)
    edges = [*two_sided.edges, (600, 601), (601, 602), (600, 602)]
    both_ways = torch.tensor(edges + [edge[::-1] for edge in edges]).T
    sides = bipartite_sides(Graph.build(torch.eye(603), both_ways))
    largest = max(nx.connected_components(two_sided), key=len)
    assert {(node < 300, int(sides[node])) for node in largest} in ({(True, 0), (False, 1)}, {(True, 1), (False, 0)})


def test_pairs_of_two_kinds_go_by_their_columns(recommender):
    by_columns = recommender.predict(tastes(), pairs=pd.DataFrame({"item": [199, 198], "user": [0, 0]}))
    by_ids = recommender.predict(tastes(), pairs=[("user:0", "item:199"), ("user:0", "item:198")])
    pd.testing.assert_frame_equal(by_columns, by_ids)


def test_a_first_pair_of_unknown_nodes_is_not_taken_for_a_header(recommender, tmp_path):
    (tmp_path / "pairs.csv").write_text("user:998,item:999\nuser:0,item:1\n")
    with pytest.raises(GasserError, match="user:998"):
        recommender.predict(tastes(), pairs=tmp_path / "pairs.csv")


@pytest.mark.parametrize(
    ("pairs", "named"),
    [
        ([("user:0", "item:999")], "item:999"),
        ([("user:0", "user:1")], "two kinds"),
        ([("user:0", "user:0")], "twice"),
        (["user:0", "item:1"], "two nodes"),
        ([], "no pairs"),
    ],
)
def test_bad_pairs_are_named(recommender, pairs, named):
    with pytest.raises(GasserError, match=named):
        recommender.predict(tastes(), pairs=pairs)


def test_only_a_model_of_links_takes_pairs():
    graph = small_graph()
    with pytest.raises(GasserError, match="task=links"):
        gasser.fit(graph, method="exact", probe=QUICK, device="cpu").predict(graph, pairs=[(0, 1)])


def test_explain_names_what_the_links_follow():
    points = np.random.default_rng(0).random((400, 2))
    nearest = np.linalg.norm(points[:, None] - points, axis=2).argsort(1)[:, 1]
    nodes = pd.DataFrame(points, columns=["x", "y"]).assign(id=range(400))
    graph = gasser.read(pd.DataFrame({"source": range(400), "target": nearest}), nodes=nodes, bipartite=False)
    assert fitted(graph, val_share=0.2).explain(graph)["input"][0] in ("own features", "smoothed features")
