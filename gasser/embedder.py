"""A trained model, as Python and `gasser-apply` use it."""

import math
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from torch import Tensor
from torch.nn.functional import normalize

from gasser import checks
from gasser.datasets.file import as_graph
from gasser.errors import GasserError
from gasser.features.relations import relation_graph
from gasser.graph import Graph
from gasser.method import Trained
from gasser.reading.build import Schema
from gasser.reading.sets.union import NOT_TRAINED_ON_SET, is_set_schema
from gasser.reading.shift import check_shift, summarise
from gasser.results.model_file import NO_LABELS, is_model, save_model
from gasser.support.runtime import Runtime, torch_defaults
from gasser.tasks.inference_graph import InferenceGraph
from gasser.tasks.inference_metrics import inference_importance, inference_metrics
from gasser.tasks.predictor import BasePredictor, Columns

if TYPE_CHECKING:
    from pandas import DataFrame


class Embedder:
    """A trained model. `fit` and `load` make one.

    Its methods take a graph in any form that `fit` takes, with the features that it was trained on, unscaled.
    After `fit`, `metrics` holds the validation and test scores.
    """

    def __init__(
        self,
        trained: Trained,
        runtime: Runtime,
        predictor: BasePredictor | None = None,
        no_predictor_reason: str = NO_LABELS,
    ) -> None:
        self.trained = trained
        self._device = runtime.device
        self.why_no_head = (
            f"This model embeds but cannot predict, since it has no head: {no_predictor_reason.rstrip('.')}. "
            "Train it again, with labels or a task."
        )
        self.predictor = predictor  # the task's fitted head
        self.metrics: dict[str, float] = {}
        trained.extractor.move_to(runtime.device)

    def embed(self, data: Any) -> Tensor:
        """A row for each node, or graph of a set, on the CPU. A framework that trains on labels gives class scores.

        >>> embeddings = model.embed(data)
        """
        prepared = self.read(data)
        num_unreadable_smiles = prepared.graph.summary.get("left_out", 0)
        if num_unreadable_smiles and not isinstance(data, Graph):
            raise GasserError(
                "Some SMILES cannot be read, so the rows would not match yours. Remove those that the warning names, "
                "or embed graphs = gasser.read(...), whose rows are graphs.ids."
            )
        return prepared.embeddings.cpu()

    def predict(self, data: Any, allow_shift: bool = False, *, pairs: Any = None) -> "DataFrame":
        """The task's table, keyed by `id`: predictions with their probabilities, clusters or missing links.

        It raises an error if a column lies far outside its training range, unless `allow_shift`. A link prediction
        model can instead score your `pairs`: a DataFrame, a file, or a list of pairs of ids.

        >>> model.predict(gasser.read("later_edges.csv", nodes="later_nodes.csv"))
        """
        prepared = self.read(data, allow_shift, labelled=self._require_predictor().reads_labels)
        return _data_frame(self.table(prepared, pairs))

    def score(self, data: Any, allow_shift: bool = False) -> dict[str, dict[str, float]]:
        """The metrics on the graph's labels: under `new`, and under `seen` for nodes that the model was trained on.

        >>> model.score(later)["new"]["accuracy"]
        """
        self._require_predictor()
        scores = self.scores(self.read(data, allow_shift, labelled=True))
        if not scores:
            raise GasserError("The graph has no labels of the kind that this model predicts: give it some.")
        return scores

    def explain(self, data: Any) -> "DataFrame":
        """Each `input` with its `importance`: how much the loss rises when that input is shuffled among the nodes.

        A blended model, such as `auto`'s, returns the importances that were measured on validation during training.
        For any other, they are measured on this graph's validation nodes or, with no split, on its labelled nodes.

        >>> model.explain(graph).head()
        """
        predictor = self._require_predictor()
        has_stored_importance = bool(predictor.importance)
        prepared = self.read(data, labelled=not has_stored_importance)
        with torch_defaults(self._device):
            importance = predictor.importance or inference_importance(predictor, prepared)
        return _data_frame({"input": list(importance), "importance": list(importance.values())})

    def similar(self, data: Any, node: Any, k: int = 10) -> "DataFrame":
        """The `k` nodes, or graphs of a set, most like `node`, as `id` and `similarity` (cosine, after centring).

        >>> model.similar(graph, "alice", k=5)
        """
        checks.whole("k", k)
        prepared = self.read(data)
        ids = prepared.graph.ids
        if str(node) not in ids:
            raise GasserError(f"There is no {prepared.graph.noun} {node!r}: give one of the ids, such as {ids[0]!r}.")
        with torch_defaults(self._device):
            rows = normalize(prepared.embeddings - prepared.embeddings.mean(0))
            index = ids.index(str(node))
            cosines = (rows @ rows[index]).clamp_(-1, 1).cpu()
        cosines[index] = -math.inf  # leaves out the node itself
        nearest = cosines.topk(min(k, len(ids) - 1))
        nearest_ids = [ids[other] for other in nearest.indices.tolist()]
        return _data_frame({"id": nearest_ids, "similarity": nearest.values.numpy()})

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes one safetensors file, which `gasser.load` and `gasser-apply` read."""
        if Path(path).is_file() and Path(path).stat().st_size and not is_model(Path(path)):
            raise GasserError(f"{path} exists, and is no model of gasser's: give another path, or delete it.")
        save_model(self.trained, Path(path), self.predictor)

    def table(self, prepared: InferenceGraph, pairs: Any = None) -> Columns:
        """As `predict`, for a graph that `read` has prepared."""
        predictor = self._require_predictor()
        with torch_defaults(self._device):
            return predictor.table(prepared) if pairs is None else predictor.pairs_table(prepared, pairs)

    def scores(self, prepared: InferenceGraph) -> dict[str, dict[str, float]]:
        """As `score`, for a graph that `read` has prepared."""
        with torch_defaults(self._device):
            return inference_metrics(self._require_predictor(), prepared)

    def read(self, data: Any, allow_shift: bool = True, labelled: bool = False) -> InferenceGraph:
        """Reads `data` with the training graph's encoding. Raises an error if it is incompatible with the model."""
        with torch_defaults(self._device):
            graph = as_graph(data, labelled=labelled, schema=self.trained.schema or None)
            relation = self.trained.schema.get("relation")  # set if the model predicts the links of one relation
            if graph.hetero is not None and relation in graph.hetero.relations:
                graph = relation_graph(graph, relation)
            self._check_compatible(graph, allow_shift)
        return InferenceGraph(graph, self.trained, self._device)

    def _require_predictor(self) -> BasePredictor:
        if self.predictor is None:
            raise GasserError(self.why_no_head)
        return self.predictor

    def _check_compatible(self, graph: Graph, allow_shift: bool) -> None:
        trained = self.trained
        _check_set_encoding(graph, trained.schema)
        _check_metapaths(graph, trained.schema)
        # The edge aggregates are not in `graph` yet: they are appended when it is scaled.
        num_features = trained.num_features - len(trained.scaling.aggregate_names)
        if graph.num_features != num_features:
            raise GasserError(
                f"This graph has {graph.num_features} features, and the model was trained on "
                f"{num_features}: give the same columns in the same order."
            )
        if trained.summary:
            check_shift(trained.summary, summarise(graph, trained.scaling), allow_shift)


def _check_set_encoding(graph: Graph, trained_schema: Schema) -> None:
    """Raises unless both are single graphs, or both are sets of graphs whose columns were encoded in the same way."""
    if not is_set_schema(trained_schema):
        if is_set_schema(graph.schema):
            raise GasserError(NOT_TRAINED_ON_SET)
        return
    if graph.members is None:
        raise GasserError("The model was trained on a set of graphs, and this is one graph: give a list of them.")
    if graph.schema and graph.schema.get("set") != trained_schema["set"]:
        raise GasserError(
            "This set's features were encoded with its own categories, not the model's. Give it as "
            "gasser.read(folder), or as a list of graphs."
        )


def _check_metapaths(graph: Graph, trained_schema: Schema) -> None:
    trained_paths = [path["name"] for path in trained_schema.get("paths", ())]
    if "relation" in trained_schema:  # a link model was trained on the graph of that one relation, without the paths
        trained_paths = []
    if trained_paths != [path.name for path in graph.paths]:
        how = f"along the paths {', '.join(trained_paths)}" if trained_paths else "on one kind of node and edge"
        raise GasserError(f"The model was trained {how}: give a graph with the same kinds and relations.")


def _data_frame(columns: Columns) -> "DataFrame":
    import pandas

    return pandas.DataFrame(columns)
