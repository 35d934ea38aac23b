"""Training, embedding and predicting from Python. Only a choice by name, such as `method="auto"`, loads Hydra."""

import os
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from gasser import checks
from gasser.attacks.none import NoAttack
from gasser.augmentations.base import Augmentation
from gasser.augmentations.gasser import Gasser
from gasser.augmentations.none import NoAugmentation
from gasser.batches.base import Batches
from gasser.batches.clusters import Automatic
from gasser.cache import Cache
from gasser.datasets.base import Dataset
from gasser.datasets.file import FileGraph, as_graph
from gasser.datasets.splits import GRAPH_SET_FOLDS
from gasser.embedder import Embedder
from gasser.encoders.base import Encoder
from gasser.errors import GasserError
from gasser.frameworks.base import Framework
from gasser.frameworks.cca_ssg import CcaSsg
from gasser.graph import Graph, Split
from gasser.heads.base import Head
from gasser.method import Method
from gasser.probes.base import Encoding, Probe
from gasser.probes.frozen import as_probe
from gasser.results.model_file import load_model
from gasser.run import run
from gasser.support.runtime import CPU, Runtime, torch_defaults
from gasser.tasks.base import Task, mean_metrics
from gasser.tasks.classify import Classify
from gasser.training.trainer import Trainer
from gasser.view import View

PathLike = str | os.PathLike[str]
_UNUSED_ROOT = Path()  # a dataset in memory reads no files


def read(path: Any, **keys: Any) -> Graph:
    """A graph from files, as `dataset=file` reads them.

    Args:
        path: An edge table, as a file or a DataFrame, or a file that holds a whole graph.
        keys: The keys of `dataset=file`, such as `nodes`, `label` and `train_share`.

    >>> graph = gasser.read("edges.csv", nodes="nodes.csv", label="segment")
    """
    with torch_defaults(CPU):
        return FileGraph.read(path, keys)


def dataset(name: str, data_root: PathLike | None = None, **keys: Any) -> Graph:
    """A graph of the group `dataset`, which is downloaded if need be. `fit` and `evaluate` split it as a job does.

    Args:
        name: Such as `"cora"`.
        data_root: As on the command line.
        keys: The option's keys, such as `splits` or `train_per_class`.

    >>> graph = gasser.dataset("cora")
    """
    from gasser.config.components import dataset_by_name

    if name == "file":
        raise GasserError('gasser.dataset gives the named graphs. For your files, use gasser.read("edges.csv").')
    source, default_root = dataset_by_name(name, keys)
    with torch_defaults(CPU):
        graph = source.read(default_root if data_root is None else Path(data_root).expanduser())
    return _BuiltinGraph(**{field.name: getattr(graph, field.name) for field in fields(Graph)}, dataset=source)


def fit(
    data: Any,
    *,
    method: str | None = None,
    framework: Framework | None = None,
    augmentation: Augmentation | None = None,
    encoder: Encoder | None = None,
    task: str | Task | None = None,
    probe: str | Probe | Head | None = None,
    batches: Batches | None = None,
    normalize: str = "auto",
    seed: int = 0,
    device: str = "auto",
    precision: str = "auto",
    cuda_graphs: bool = False,
    cache_dir: PathLike | None = None,
) -> Embedder:
    """Trains on a graph: by default CCA-SSG with GASSER's views (`band="auto"`) and a GCN.

    Args:
        data: What `read` returned, a PyTorch Geometric `Data`, a networkx graph, a SciPy matrix, or edges in a
            DataFrame. A PyTorch Geometric dataset or a list of graphs is a set, and gets a row for each graph.
        method: A name of the group `method`, such as `"auto"`.
        framework, augmentation, encoder: Components, which override the method's.
        task: A name of the group `task`, or a `Task`. By default it classifies, where there are labels.
        probe: A name of the group `probe`, a `Probe` or a `Head`.
        batches: Such as `Clusters(size=10_000)`. By default the whole graph, where that fits.
        normalize: How to scale the features: `auto`, `none`, `rows`, `lengths` or `columns`.
        seed, device, precision, cuda_graphs: As on the command line.
        cache_dir: Keeps spectra between processes.

    >>> model = gasser.fit(data, framework=CcaSsg(epochs=100), encoder=GCN(hidden=128))
    >>> embeddings = model.embed(data)
    """
    checks.whole("seed", seed, 0)
    if not isinstance(method, str | None):
        raise checks.refuse("method", method, 'a name such as "auto", or pass the object as framework=')
    named = _resolve_names(method=method, task=task, probe=probe)
    chosen_task = _choose_task(task, probe, named.task)
    chosen_method = _choose_method(framework, augmentation, encoder, named.method)
    if batches is None:
        batches = Automatic()
    checks.kind("batches", batches, Batches, "Clusters(), from gasser.batches.clusters")
    runtime = Runtime.choose(str(device), precision, cuda_graphs)
    cache = Cache(None if cache_dir is None else Path(cache_dir))
    trainer = Trainer(runtime, seed, cache=cache, batches=batches)
    # A call with no method and no task is mainly for the embeddings, so it scores the first split only.
    splits = [0] if method is None and task is None else None
    with torch_defaults(runtime.device):
        source = _as_dataset(as_graph(data), normalize, named.folds, splits)
        graph = source.load(_UNUSED_ROOT)
        load_inductive = partial(source.load_inductive, _UNUSED_ROOT)
        outcome = run(graph, source.scored_splits, chosen_method, chosen_task, NoAttack(), trainer, load_inductive)
        model = Embedder(outcome.trained, runtime, outcome.predictor)
    model.metrics = outcome.summary["metrics"]
    return model


def load(path: PathLike, device: str = "auto") -> Embedder:
    """A stored model.

    Args:
        path: A file that `Embedder.save` wrote, or the folder of a command-line job.
        device: As on the command line.

    >>> embeddings = gasser.load("model.safetensors").embed(data)
    """
    runtime = Runtime.choose(str(device))
    with torch_defaults(runtime.device):
        trained, predictor, no_head_reason = load_model(Path(path))
    return Embedder(trained, runtime, predictor, no_head_reason)


def evaluate(
    embeddings: Any, data: Any, task: str | Task = "classify", *, probe: str | Probe | Head | None = None, seed: int = 0
) -> dict[str, float]:
    """Scores embeddings from any source under gasser's protocol, and returns the `metrics` that a job would.

    Args:
        embeddings: An array with a row for each node, or each graph of a set, or a DataFrame indexed by their ids.
            For `task="links"`, a function from a `Data` to its embeddings, so that they cannot see the held-out edges.
        data: The graph, in any form that `fit` takes.
        task, probe, seed: As for `fit`.

    >>> gasser.evaluate(embeddings, data, task="cluster")["val_nmi"]
    """
    named = _resolve_names(task=task, probe=probe)
    chosen_task = _choose_task(task, probe, named.task)
    if chosen_task.inductive:
        raise GasserError("These embeddings may have seen the test nodes: for task.inductive, use gasser.fit.")
    with torch_defaults(CPU):
        source = _as_dataset(as_graph(data), normalize="none")
        graph, held_out = chosen_task.hold_out(source.graph, source.scored_splits, seed)
        if chosen_task.ranking_metric(held_out) is None:
            raise GasserError("The graph has no labels to score the embeddings on: give it some.")
        if callable(embeddings):
            embeddings = embeddings(View(graph.without_labels()).to_data())
        elif graph.num_edges < source.graph.num_edges:
            raise GasserError(
                "These embeddings may have seen the edges that task=links holds out. Give a function from a Data to "
                'its embeddings, as in gasser.evaluate(my_method, graph, task="links").'
            )
        matrix = _embedding_matrix(embeddings, graph)
        encoding = Encoding(matrix, graph=graph.without_labels(), trainer=Trainer(Runtime(), seed))
        supervisions = [split.supervision for split in held_out]
        fits = chosen_task.fit(encoding, supervisions)
        fits = chosen_task.tune_thresholds(fits, supervisions)
        return mean_metrics([chosen_task.score(fit, split) for fit, split in zip(fits, held_out, strict=True)])


def _embedding_matrix(embeddings: Any, graph: Graph) -> torch.Tensor:
    if hasattr(embeddings, "reindex"):  # detects a DataFrame without importing pandas
        embeddings = _align_by_id(embeddings, graph.ids)
    rows = torch.as_tensor(embeddings).detach().to(CPU, torch.float32).contiguous()
    if rows.dim() != 2 or len(rows) != graph.num_examples or not bool(rows.isfinite().all()):
        examples = f"{graph.num_examples:,} {graph.noun}s"
        raise GasserError(f"The embeddings have shape {tuple(rows.shape)}: give finite numbers for all {examples}.")
    return rows


def _align_by_id(table: Any, ids: list[str]) -> Any:
    """A DataFrame's values with the rows in the order of `ids`, matched by its id column, or by its index."""
    id_columns = [name for name in table.columns if str(name).casefold() == "id" or _holds_ids(table[name], ids)]
    if id_columns:
        table = table.set_index(id_columns[0])
    row_ids = [str(row_id) for row_id in table.index]
    has_default_index = table.index.name is None and type(table.index).__name__ == "RangeIndex"
    if has_default_index and len(row_ids) == len(ids):  # the rows are taken to be in the graph's order already
        if row_ids != ids and set(row_ids) == set(ids):
            raise GasserError(
                "The embeddings' index, 0, 1, 2 and so on, could be the nodes' ids or their positions. Give a column "
                "named id, or an array in the graph's order."
            )
    else:
        if len(set(row_ids)) < len(row_ids):
            raise GasserError("The embeddings have two rows with one id: keep one row for each node.")
        absent = set(ids) - set(row_ids)
        if absent:
            raise GasserError(f"The embeddings have no row with the id {min(absent)!r}: give one for each node.")
        table = table.set_axis(row_ids).loc[ids]
    try:
        return table.to_numpy("float32", copy=True)
    except (TypeError, ValueError) as error:
        raise GasserError("The embeddings hold text: name the column of ids id, and leave out any other.") from error


def _holds_ids(column: Any, ids: list[str]) -> bool:
    is_float = column.dtype.kind == "f"
    return not is_float and set(ids).issubset(map(str, column))


class _ResolvedNames(NamedTuple):
    """The objects for the choices that the caller gave by name, such as `task="links"`."""

    method: Method | None  # None unless a method is named
    task: Task  # the named task, with the named probe. Either is the default if it is not named.
    folds: int | None  # `dataset.folds`, as the named choices set it


def _resolve_names(**choices: Any) -> _ResolvedNames:
    """Composes the choices that are names with Hydra, as the command line would."""
    names = {group: choice for group, choice in choices.items() if isinstance(choice, str)}
    if not names:
        return _ResolvedNames(method=None, task=Classify(), folds=None)
    from gasser.config.components import method_and_task_by_name

    method, task, folds = method_and_task_by_name(names)
    return _ResolvedNames(method if "method" in names else None, task, folds)


def _choose_task(task: Any, probe: Any, named_task: Task) -> Task:
    """Uses `task` and `probe` if they are objects. Names have already been resolved into `named_task`."""
    if task is None or isinstance(task, str):
        task = named_task
    checks.kind("task", task, Task, 'Links(top=5), from gasser.tasks.links, or a name such as "links"')
    if probe is not None:
        task = replace(task, probe=named_task.probe if isinstance(probe, str) else as_probe(probe))
        checks.kind("probe", task.probe, Probe, 'Adam(steps=500), from gasser.probes.adam, or a name such as "adam"')
    return task


def _choose_method(framework: Any, augmentation: Any, encoder: Any, named: Method | None) -> Method:
    """A component that was passed overrides the `named` method's. With neither, the default is used."""
    if named is not None:
        framework = framework or named.framework
        augmentation = augmentation or named.augmentation
        encoder = encoder or named.encoder
    framework = framework or CcaSsg()
    checks.kind("framework", framework, Framework, "CcaSsg(epochs=100), from gasser.frameworks.cca_ssg")
    if augmentation is None:
        has_two_views = len(framework.view_indexes) == 2
        uses_gasser = framework.defaults_to_gasser and has_two_views
        augmentation = Gasser(band="auto") if uses_gasser else NoAugmentation()
    checks.kind("augmentation", augmentation, Augmentation, "Gasser(drop=0.2), from gasser.augmentations.gasser")
    encoder = encoder or framework.encoder_class(**framework.encoder_defaults)
    checks.kind("encoder", encoder, Encoder, "GCN(hidden=128), from gasser.encoders.gcn")
    return Method(framework, encoder, augmentation)


@dataclass(frozen=True, eq=False, kw_only=True)
class _BuiltinGraph(Graph):
    """What `dataset` returns: a graph, with the dataset whose settings scale and split it."""

    dataset: Dataset


@dataclass(kw_only=True)
class _InMemory(Dataset):
    graph: Graph

    def read(self, root: Path) -> Graph:
        return self.graph

    def draw_split(self, labels: np.ndarray, rng: np.random.Generator) -> Split:
        if isinstance(self.graph, _BuiltinGraph):
            return self.graph.dataset.draw_split(labels, rng)
        return super().draw_split(labels, rng)


def _as_dataset(graph: Graph, normalize: str, folds: int | None = None, splits: list[int] | None = None) -> _InMemory:
    """A dataset that scales and splits the graph. Settings passed to `read` or `dataset` override the defaults."""
    if isinstance(graph, _BuiltinGraph):
        settings = _builtin_settings(graph, splits)
    else:
        if graph.members is not None:  # a set of graphs is cross-validated by default, whatever the method
            folds = GRAPH_SET_FOLDS
        settings = {"splits": splits, "folds": folds, "normalize": "auto"}
        if isinstance(graph, FileGraph):
            settings |= _stated_settings(graph)
    if normalize != "auto":  # "auto" is the default of `fit`, and leaves the choice to the dataset
        settings["normalize"] = normalize
    return _InMemory(graph=graph, **settings)


def _builtin_settings(graph: _BuiltinGraph, default_splits: list[int] | None) -> dict[str, Any]:
    """The settings of the dataset that the graph came from. A set of graphs is cross-validated by default."""
    settings = {field.name: getattr(graph.dataset, field.name) for field in fields(Dataset)}
    settings["splits"] = graph.dataset.splits or default_splits
    if graph.members is not None:
        settings["folds"] = graph.dataset.folds or GRAPH_SET_FOLDS
    return settings


def _stated_settings(graph: FileGraph) -> dict[str, Any]:
    """The dataset settings that were passed to `read`."""
    split_keys = sorted(graph.stated_arguments & {"train_share", "val_share", "folds"})
    if split_keys and graph.splits:
        reason = graph.dataset.why_split_is_fixed(graph)
        raise GasserError(f"{split_keys[0]} cannot take effect: {reason}. Leave it out.")
    keys = graph.stated_arguments & {field.name for field in fields(Dataset)}
    settings = {name: getattr(graph.dataset, name) for name in keys}
    if split_keys:
        settings.setdefault("folds", None)  # a stated share turns the default cross-validation off
    return settings
