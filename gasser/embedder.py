"""A trained model, as Python and `gasser-apply` use it."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from torch import Tensor
from torch.nn.functional import normalize

from gasser import checks
from gasser.cache import Cache
from gasser.datasets.file import as_graph
from gasser.errors import GasserError
from gasser.features.relations import relation_graph
from gasser.features.structural import structure_digest
from gasser.graph import Graph
from gasser.method import Trained
from gasser.reading.keys import Keys
from gasser.reading.sets.union import NO_SET
from gasser.reading.shift import check_shift, summarise
from gasser.results.model_file import NO_LABELS, is_model, save_model
from gasser.support import memory
from gasser.support.runtime import Runtime, as_guest
from gasser.tasks.later_scores import later_importance, later_scores
from gasser.tasks.link_tables import missing_links, scored_pairs, with_kinds
from gasser.tasks.predictor import Columns, Predictor
from gasser.tasks.rankers import pair_block, ranker_for

if TYPE_CHECKING:
    from pandas import DataFrame

_OWN_GRAPH_ONLY = (
    "This model's graph had no features, so they were built from its edges, and describe that graph only. "
    "Train again on the new graph, or give the nodes features."
)
_ANOTHER_SET = "This set's features were made for itself. Give it as gasser.read(folder), or as a list of graphs."


class Embedder:
    """A trained model. `fit` and `load` make one.

    Its methods take a graph in any form that `fit` takes, with the same features, unscaled, as the one trained on.
    After `fit`, `metrics` holds the validation and test scores.
    """

    def __init__(
        self, trained: Trained, runtime: Runtime, predictor: Predictor | None = None, no_head: str = NO_LABELS
    ) -> None:
        self.trained = trained
        self._device = runtime.device
        self.why_no_head = (
            f"This model embeds but cannot predict, since it has no head: {no_head.rstrip('.')}. "
            "Train it again, with labels or a task."
        )
        self.predictor = None if predictor is None else predictor.to(runtime.device)
        self.metrics: dict[str, float] = {}
        trained.features.move_to(runtime.device)

    def embed(self, data: Any) -> Tensor:
        """A row for each node, or graph of a set, on the CPU. A framework that trains on labels gives class scores.

        >>> embeddings = model.embed(data)
        """
        graph, embeddings = self.embedded(data)
        if (graph.summary or {}).get("left_out") and not isinstance(data, Graph):
            raise GasserError(
                "Some SMILES cannot be read, so the rows would not match yours. Remove those that the warning names, "
                "or embed graphs = gasser.read(...), whose rows are graphs.ids."
            )
        return embeddings.cpu()

    def predict(self, data: Any, allow_shift: bool = False, *, pairs: Any = None) -> "DataFrame":
        """The task's table, keyed by `id`: predictions with their probabilities, clusters or missing links.

        It stops at a column far outside what the model was trained on, unless `allow_shift`. A model of links
        scores your own `pairs` instead: a DataFrame, a file, or a list of two ids each.

        >>> model.predict(gasser.read("later_edges.csv", nodes="later_nodes.csv"))
        """
        graph = self.read(data, allow_shift, labelled=not self._require_head().reads_embeddings)
        return _frame(self.table(graph, self._for_the_head(graph), pairs))

    def score(self, data: Any, allow_shift: bool = False) -> dict[str, dict[str, float]]:
        """The metrics on the graph's labels: under `new`, and under `seen` for nodes that the model was trained on.

        >>> model.score(later)["new"]["accuracy"]
        """
        self._require_head()
        graph = self.read(data, allow_shift, labelled=True)
        scores = self.scores(graph, self._for_the_head(graph))
        if not scores:
            raise GasserError("The graph has no labels of the kind that this model predicts: give it some.")
        return scores

    def explain(self, data: Any) -> "DataFrame":
        """Each `input` with its `importance`: how much the loss rises when that input is shuffled among the nodes.

        A model that blends blocks tells what it measured on its validation nodes. Any other is measured now, on this
        graph's validation nodes, or else on its labelled ones.

        >>> model.explain(graph).head()
        """
        predictor = self._require_head()
        graph = self.read(data, labelled=not predictor.importance)
        with as_guest(self._device):
            importance = predictor.importance or later_importance(self.trained, predictor, graph, self._device)
        return _frame({"input": list(importance), "importance": list(importance.values())})

    def similar(self, data: Any, node: Any, k: int = 10) -> "DataFrame":
        """The `k` nodes, or graphs of a set, most like `node`, as `id` and `similarity`: the centred rows' cosine.

        >>> model.similar(graph, "alice", k=5)
        """
        checks.whole("k", k)
        graph, embeddings = self.embedded(data)
        ids = graph.ids
        if str(node) not in ids:
            raise GasserError(f"There is no {graph.noun} {node!r}: give one of the ids, such as {ids[0]!r}.")
        with as_guest(self._device):
            rows = normalize(embeddings - embeddings.mean(0))
            place = ids.index(str(node))
            cosines = (rows @ rows[place]).clamp_(-1, 1).cpu()
        cosines[place] = -2
        best = cosines.topk(min(k, len(ids) - 1))
        return _frame({"id": [ids[other] for other in best.indices.tolist()], "similarity": best.values.numpy()})

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes one safetensors file, which `gasser.load` and `gasser-apply` read."""
        if Path(path).is_file() and Path(path).stat().st_size and not is_model(Path(path)):
            raise GasserError(f"{path} exists, and is no model of gasser's: give another path, or delete it.")
        save_model(self.trained, Path(path), self.predictor)

    @property
    def needs_embeddings(self) -> bool:
        """Whether the head reads them."""
        return self._require_head().reads_embeddings and pair_block(self.trained) is None

    def table(self, graph: Graph, embeddings: Tensor, pairs: Any = None) -> Columns:
        predictor = self._require_head()
        with as_guest(self._device):
            if predictor.kind == "links":
                return self._links(predictor, graph, embeddings.to(self._device), pairs)
            if pairs is not None:
                raise GasserError("This model scores no pairs: train one with task=links, or leave the pairs out.")
            return predictor.table(embeddings.to(self._device), graph)

    def _links(self, predictor: Predictor, graph: Graph, embeddings: Tensor, pairs: Any) -> Columns:
        from gasser.reading.pairs import read_pairs  # imports pandas

        trained, schema = self.trained, self.trained.schema or {}
        kinds = schema["relations"][schema["relation"]]["kinds"] if "relation" in schema else ()
        asked = None if pairs is None else read_pairs(pairs, graph.ids, Keys().after(schema), kinds)
        graph = with_kinds(graph.without_labels(), predictor.two_kinds).scaled(trained.scaling).to(self._device)
        ranker = ranker_for(predictor.scorer, trained, graph, lambda: embeddings)
        return missing_links(ranker, graph, predictor.top) if asked is None else scored_pairs(ranker, graph, asked)

    def scores(self, graph: Graph, embeddings: Tensor) -> dict[str, dict[str, float]]:
        with as_guest(self._device):
            return later_scores(self._require_head(), embeddings.to(self._device), graph)

    def read(self, data: Any, allow_shift: bool = True, labelled: bool = False) -> Graph:
        """With the model's features, unscaled."""
        with as_guest(self._device):
            graph = as_graph(data, labelled=labelled, schema=self.trained.schema)
            relation = (self.trained.schema or {}).get("relation")
            if graph.hetero is not None and relation in graph.hetero.relations:
                graph = relation_graph(graph, relation)
            self._check(graph, allow_shift)
        return graph

    def can_embed(self, graph: Graph) -> bool:
        schema = self.trained.schema or {}
        return "structure" not in schema or schema["structure"] == structure_digest(graph, schema.get("by_id", True))

    def embedded(self, data: Any) -> tuple[Graph, Tensor]:
        graph = self.read(data)
        return graph, self.embeddings(graph)

    def embeddings(self, graph: Graph) -> Tensor:
        """Of what `read` gave, on the model's device."""
        if not self.can_embed(graph):
            raise GasserError(_OWN_GRAPH_ONLY)
        trained, device = self.trained, self._device
        fix = "Use a machine with more memory" if device.type == "cpu" else "Embed it with device=cpu"
        with as_guest(device), memory.readable_errors(device, fix):
            scaled = graph.without_labels().scaled(trained.scaling)
            return trained.embed_graph(scaled.to(device), Cache())

    def _for_the_head(self, graph: Graph) -> Tensor:
        return self.embeddings(graph) if self.needs_embeddings else graph.weights[:0]

    def _require_head(self) -> Predictor:
        if self.predictor is None:
            raise GasserError(self.why_no_head)
        return self.predictor

    def _check(self, graph: Graph, allow_shift: bool) -> None:
        trained, schema = self.trained, self.trained.schema or {}
        if "set" in schema and graph.members is None:
            raise GasserError("The model was trained on a set of graphs, and this is one graph: give a list of them.")
        if graph.schema is not None and graph.schema.get("set") != schema.get("set"):
            raise GasserError(_ANOTHER_SET if "set" in schema else NO_SET)
        paths = [] if "relation" in schema else [path["name"] for path in schema.get("paths", ())]
        if paths != [path.name for path in graph.paths]:
            then = f"along the paths {', '.join(paths)}" if paths else "on one kind of node and edge"
            raise GasserError(f"The model was trained {then}: give a graph with the same kinds and relations.")
        num_features = trained.num_features - len(trained.scaling.activity_names)
        if graph.num_features != num_features:
            raise GasserError(
                f"This graph has {graph.num_features} features, and the model was trained on "
                f"{num_features}: give the same columns in the same order."
            )
        if trained.summary is not None:
            check_shift(trained.summary, summarise(graph, trained.scaling), allow_shift)


def _frame(columns: Columns) -> "DataFrame":
    import pandas

    return pandas.DataFrame(columns)
