from dataclasses import replace

import networkx as nx
import pytest
import torch
from torch.nn.functional import cosine_similarity, softplus
from torch_geometric.nn import GINConv

import gasser
from gasser.batches.clusters import Automatic, Clusters
from gasser.batches.full import Full
from gasser.batches.graphs import BatchedView, Graphs
from gasser.cache import Cache
from gasser.encoders.channels import Channels
from gasser.encoders.gcn import GCN
from gasser.encoders.gin import GIN
from gasser.encoders.pyg import Pyg
from gasser.errors import GasserError
from gasser.frameworks.base import network_of
from gasser.frameworks.graphcl import nt_xent
from gasser.frameworks.infograph import jensen_shannon
from gasser.graph import Graph
from gasser.members import Members
from gasser.method import Method
from gasser.probes.finetune import Finetune
from gasser.probes.logistic import Logistic
from gasser.results.model_file import save_model
from gasser.support.ranks import Ranks
from gasser.support.runtime import Runtime
from gasser.tasks.classify import Classify
from gasser.training.checkpoints import Checkpoints
from gasser.training.trainer import Trainer
from gasser.view import View
from tests.helpers import assert_same_with_gradients, generator, interrupting_at, small_graph
from tests.pretend_gpu import GPU
from tests.sets.forms import chains, write_tu
from tests.whole_graphs.helpers import AUGMENTATIONS, FRAMEWORKS, augmentation, framework, run_job, set_of, small_set

SET = small_set()
GRAPH_OF = SET.members.graph_of
CLOSE = {"atol": 1e-4, "rtol": 1e-4}
QUICK = {"gasser": {"add": 0.2}, "random": {"add": 0.2}, "span": {"steps": 2}, "diffusion": {"top": 5}}


def test_the_gin_is_ginconv_with_every_layers_output():
    view = View(SET, SET.weights * (torch.rand(SET.num_edges, generator=generator()) > 0.3))
    network = GIN(hidden=[6, 4]).build(5)
    hidden, outputs = view.dense_features(), []
    for layer in network.layers:
        torch.nn.init.normal_(layer.first.bias, generator=generator())
        summed = GINConv(torch.nn.Identity())(hidden, view.kept_edges()[0])
        hidden = (summed @ layer.first.weight + layer.first.bias).relu() @ layer.second.weight + layer.second.bias
        hidden = layer.after[1](hidden.relu())
        outputs.append(hidden)
    assert_same_with_gradients(network(view), torch.cat(outputs, 1), list(network.parameters()), atol=2e-3, rtol=1e-3)


def test_graphcls_loss_is_equation_3():
    first, second = torch.randn(2, 6, 4, generator=generator(), requires_grad=True)
    terms = []
    for n in range(6):
        powers = (cosine_similarity(first[n], second) / 0.2).exp()
        terms.append(-(powers[n] / powers[torch.arange(6) != n].sum()).log())
    assert_same_with_gradients(nt_xent(first, second, 0.2), torch.stack(terms).mean(), [first, second], **CLOSE)


def plain_jensen_shannon(nodes, summarised, graph_head=lambda rows: rows):
    own = GRAPH_OF[:, None] == torch.arange(SET.num_examples)
    scores = nodes @ graph_head(own.T.float() @ summarised).T
    return softplus(-scores[own]).mean() + softplus(scores[~own]).mean()


def test_infographs_loss_and_the_readout_are_the_plain_formula():
    nodes, view = torch.randn(SET.num_nodes, 3, generator=generator(), requires_grad=True), View(SET)
    fast = jensen_shannon(nodes, view.readout(nodes), view)
    assert_same_with_gradients(fast, plain_jensen_shannon(nodes, nodes), [nodes], **CLOSE)


def test_on_a_set_mvgrl_scores_each_views_nodes_against_the_other_views_graphs():
    model = framework("mvgrl").suited_to(SET).build(GCN(hidden=4), 5)
    views = [View(SET), View(SET, SET.weights / 2)]
    first, second = model.first(views[0]), model.second(views[1])
    plain = plain_jensen_shannon(model.node_head(first), second, model.graph_head)
    plain = plain + plain_jensen_shannon(model.node_head(second), first, model.graph_head)
    assert_same_with_gradients(model(views), plain, list(model.parameters()), **CLOSE)


@pytest.mark.parametrize("keeps_rows", [False, True])
def test_a_batch_is_the_view_of_its_graphs_nodes(keeps_rows):
    views = augmentation("random", add=0.3)
    views.prepare(SET, Cache())
    drawn, m = views.view(0, generator()), SET.num_edges
    kept = torch.rand(SET.num_nodes, generator=generator()) > 0.2
    view = View(SET, drawn.weights[:m], added=drawn.edges[:, m:], added_weights=drawn.weights[m:], kept_nodes=kept)
    batch_of = torch.randint(3, (SET.num_examples,), generator=generator())
    cut = BatchedView(view, batch_of, 3, keeps_rows)
    for number in range(3):
        batch = cut.batch(number)
        nodes = (batch_of[GRAPH_OF] == number) & (kept | keeps_rows)
        assert torch.equal(batch.matrix(True).to_dense(), view.matrix(True).to_dense()[nodes][:, nodes])
        assert torch.equal(batch.dense_features(), view.dense_features()[nodes])
        assert torch.equal(batch.graph.batch_examples[batch.graph.members.graph_of], GRAPH_OF[nodes])
        assert torch.equal(Members(batch.graph.members.sizes).graph_of, batch.graph.members.graph_of)
        assert (batch.graph.edge_keys.diff() > 0).all()


def test_an_epoch_takes_each_graph_once_in_equal_batches_that_the_ranks_share():
    method = Method(framework("graphcl"), GIN(), augmentation("nodes"))

    def epoch(ranks, rng):
        feed = Graphs(graphs=13).feed(method, SET, Cache(), ranks, 0, "")
        with torch.random.fork_rng():
            return [views[0].graph.batch_examples.tolist() for views in feed.batches(torch.tensor(0), rng)]

    rng = generator()
    first, second = epoch(Ranks(), rng), epoch(Ranks(), rng)
    assert torch.tensor(first).flatten().sort().values.tolist() == list(range(40)) and first != second
    assert epoch(Ranks(rank=1, size=2), generator()) == first[1::2]


def test_an_edge_between_two_graphs_is_refused():
    view = View(SET, added=torch.tensor([[0], [1]]))
    with pytest.raises(GasserError, match="graph_of"):
        BatchedView(view, torch.zeros(SET.num_examples, dtype=torch.long), 1, True)


def reordered(graph, graphs):
    """Those graphs, in that order, each with its nodes shuffled."""
    shuffled = [graph.members.nodes_of(one) for one in graphs.split(1)]
    nodes = torch.cat([own[torch.randperm(len(own), generator=generator())] for own in shuffled])
    edges = View(graph).matrix(False).to_dense()[nodes][:, nodes].nonzero().T
    return replace(Graph.build(graph.features[nodes], edges), members=graph.members.only(graphs))


JOBS = [(name, "nodes", GIN(hidden=8)) for name in FRAMEWORKS]
JOBS += [("graphcl", views, GCN(hidden=8, norm="batch")) for views in AUGMENTATIONS]
JOBS += [("mvgrl", "diffusion", Channels(hidden=4, norm="layer"))]


@pytest.mark.parametrize(("name", "views", "encoder"), JOBS, ids=[f"{name}-{views}" for name, views, _ in JOBS])
def test_a_stored_models_embedding_depends_on_no_order_and_no_other_graph(tmp_path, name, views, encoder):
    outcome = run_job(framework(name), augmentation(views, **QUICK.get(views, {})), SET, encoder)
    save_model(outcome.trained, tmp_path / "model.safetensors")
    trained = gasser.load(tmp_path / "model.safetensors").trained
    assert len(outcome.embeddings) == SET.num_examples and outcome.embeddings.std(0).any()
    for graphs in ([20, 7, 5, 0, 6, 4], [0], [1], [6]):
        embeddings = trained.embed_graph(reordered(SET, torch.tensor(graphs)), Cache())
        torch.testing.assert_close(embeddings, outcome.embeddings[graphs], atol=1e-3, rtol=1e-3)


def test_the_untrained_encoder_keeps_its_weights_and_has_the_sets_statistics():
    outcome = run_job(framework("untrained"), augmentation("none"))
    model, fresh = network_of(outcome.trained.extractor), network_of(outcome.trained.method.build(5, 0, seed=0))
    torch.testing.assert_close(list(model.parameters()), list(fresh.parameters()), atol=0, rtol=0)
    deviations, means = torch.std_mean(model.network(View(SET)), 0)
    assert means.abs().max() < 0.02 and deviations.median().item() == pytest.approx(1, abs=0.02)


def test_a_classifier_trains_on_the_scores_that_it_predicts():
    outcome = run_job(framework("gcn"), augmentation("none"))
    supervision = outcome.held_out[0].supervision
    loss = network_of(outcome.trained.extractor).objective(supervision, View(SET))([View(SET)])
    scores = outcome.embeddings[supervision.train_nodes]
    torch.testing.assert_close(loss, supervision.loss(scores, supervision.train_labels))


def test_a_pyg_model_that_pools_sees_each_graph_apart():
    network = Pyg(model="GraphUNet", arguments={"depth": 1}, hidden=4).build(5).eval()
    alone = network(View(SET.subgraph(torch.tensor([20]))))
    torch.testing.assert_close(network(View(SET))[GRAPH_OF == 20], alone, **CLOSE)


@pytest.mark.parametrize("name", ["graphcl", "infograph", "mvgrl", "gcn"])
@pytest.mark.parametrize("signal", [True, False])
def test_the_loss_falls_and_trees_are_told_from_rings_only_where_the_labels_follow_them(name, signal):
    rings = torch.arange(300) % 2 if signal else torch.randint(2, (300,), generator=generator())
    graphs = [nx.cycle_graph(9) if ring else nx.random_labeled_tree(9, seed=seed) for seed, ring in enumerate(rings)]
    graph = set_of(graphs, 1 + torch.rand(2700, 2, generator=generator()) / 10)
    views = augmentation("nodes" if name in ("graphcl", "mvgrl") else "none")
    summary = run_job(framework(name, 10, lr=0.01), views, graph, batches=Graphs(graphs=50)).summary
    assert summary["curve"][-1]["loss"] < summary["curve"][0]["loss"]
    assert summary["metrics"]["test_accuracy"] == pytest.approx(100 if signal else 50, abs=12)


@pytest.mark.parametrize("views", ["nodes", "gasser"])
def test_an_interrupted_job_goes_on_to_the_same_numbers(tmp_path, views):
    def job(**trainer):
        return run_job(framework("graphcl", 4), augmentation(views), encoder=GIN(hidden=8, dropout=0.2), **trainer)

    with pytest.raises(KeyboardInterrupt):
        job(checkpoints=Checkpoints(tmp_path, 0), log_epoch=interrupting_at(3))
    assert torch.equal(job(checkpoints=Checkpoints(tmp_path, 0)).embeddings, job().embeddings)


def test_one_full_batch_leaves_out_dropped_nodes_too_and_the_encoder_can_be_tuned():
    task = Classify(probe=Finetune(epochs=2))
    full = run_job(framework("graphcl"), augmentation("nodes"), batches=Full(), task=task)
    one_batch = run_job(framework("graphcl"), augmentation("nodes"), batches=Automatic(), task=task)
    assert torch.equal(full.embeddings, one_batch.embeddings)


def test_each_step_takes_the_whole_learning_rate():
    weights = []
    for epochs in (0, 1):
        trained = run_job(framework("graphcl", epochs, lr=1e-4), augmentation("nodes")).trained
        weights.append(network_of(trained.extractor).head[0].weight.detach())
    assert (weights[1] - weights[0]).abs().max() == pytest.approx(3e-4, rel=0.05)


@pytest.mark.parametrize(
    ("name", "views"),
    [("graphcl", views) for views in AUGMENTATIONS] + [(name, "subgraph") for name in ("infograph", "mvgrl", "gcn")],
)
def test_a_set_trains_on_the_stand_in_gpu(pretend_gpu, name, views):
    trainer = Trainer(Runtime(GPU), 0, batches=Automatic(graphs=20))
    settings = QUICK.get(views, {}) | ({"band": "uniform"} if views == "gasser" else {})
    outcome = run_job(
        framework(name, 1), augmentation(views, **settings), trainer=trainer, task=Classify(probe=Logistic(steps=2))
    )
    assert outcome.summary["batches"] == "graphs" and outcome.summary["metrics"]


@pytest.mark.parametrize(
    ("name", "settings", "key"),
    [
        ("graphcl", {"graph": small_graph()}, "dataset=mutag"),
        ("mcgl", {}, "framework=gcn"),
        ("grace", {"batches": Clusters()}, "batches=auto"),
        ("grace", {"graph": small_graph(), "batches": Graphs()}, "batches=auto"),
    ],
)
def test_what_does_not_suit_is_refused(name, settings, key):
    with pytest.raises(GasserError, match=key):
        run_job(framework(name), augmentation("none"), **settings)


def test_the_command_trains_graphcl_on_gassers_views_and_names_a_key_with_no_effect(train):
    write_tu(chains(), train.data / "TOY/raw")
    job = ["dataset=tu", "dataset.name=TOY", "dataset.splits=[0]", "method=graphcl", "augmentation=gasser"]
    train(*job, "framework.epochs=2", "batches.size=50", tiny=False)
    (result,) = train.results()
    assert result["augmentation"]["share"] == 0.25 and any("batches.size" in line for line in result["warnings"])
    assert gasser.load(train.folder()).embed(write_tu(chains(5), train.data / "later")).shape == (5, 96)
