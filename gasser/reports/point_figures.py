"""Scatter plots of nodes: the toy graphs of the MCGL (Monte Carlo graph learning) paper, and t-SNE of embeddings."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patches import Circle
from pyarrow.parquet import read_schema
from pyarrow.types import is_floating

from gasser.reports.document import COLOURS, Figure, Item, panels, shared_legend
from gasser.results.store import EMBEDDINGS, Result

_MAX_JOBS = 4
_MAX_NODES = 2000
_MAX_LEGEND_CLASSES = 19


def _draw_graph(axes: Axes, graph: dict[str, Any], points: Any, is_filled: np.ndarray, title: str) -> None:
    points = np.array(points)
    colours = np.array(COLOURS)[graph["labels"]]
    edges = np.array(graph["edges"], int).reshape(-1, 2)  # (m, 2), even if there are none
    segments = list(points[edges])
    axes.add_collection(LineCollection(segments, colors="0.8", linewidths=0.5, zorder=1))
    face_colours = np.where(is_filled, colours, "white")
    axes.scatter(points[:, 0], points[:, 1], s=22, edgecolors=colours, facecolors=face_colours, zorder=2)
    # All panels of a row use the limits of the original points, so that contraction by smoothing is visible.
    limit = 1.1 * np.abs(graph["points"]).max()
    axes.set(title=title, xlim=(-limit, limit), ylim=(-limit, limit), aspect="equal", xticks=[], yticks=[])
    axes.spines[:].set_visible(True)
    if graph.get("radius"):  # the true class boundary is a circle, or else the line y = -x
        axes.add_patch(Circle((0, 0), graph["radius"], fill=False, linestyle="--", color="0.3"))
    else:
        axes.axline((0, 0), slope=-1, linestyle="--", color="0.3", linewidth=1)


def clean_graphs_figure(analyses: list[Result]) -> list[Item]:
    graphs = analyses[-1]["data"]["graphs"]
    drawing, all_axes = panels(len(graphs), 3, width=2.8, height=2.7)
    for row, (name, graph) in zip(all_axes, graphs.items(), strict=True):
        is_train = np.isin(np.arange(len(graph["labels"])), graph["train"])
        _draw_graph(row[0], graph, graph["points"], is_train, "As given")
        _draw_graph(row[1], graph, graph["convolved"], is_train, "After one convolution")
        is_reached = np.array(graph["walked_labels"]) >= 0  # the label is -1 where no walk ended
        _draw_graph(row[2], graph, graph["points"], is_train | is_reached, "After MCGL's labelling")
        row[0].set_ylabel(name)
    notes = ["Filled nodes are train nodes, or were labelled by a two-step walk. Dashed: the true boundary."]
    return [Figure("mcgl_clean", "The MCGL paper's clean graphs", drawing, notes)]


def smoothing_figure(analyses: list[Result]) -> list[Item]:
    graphs = analyses[-1]["data"]["graphs"]
    drawing, all_axes = panels(len(graphs), len(graphs["clean"]["smoothed"]), width=2.6, height=2.5)
    for row, (name, graph) in zip(all_axes, graphs.items(), strict=True):
        for axes, (depth, points) in zip(row, graph["smoothed"].items(), strict=True):
            _draw_graph(axes, graph, points, np.ones(len(points), bool), f"K = {depth}")
        row[0].set_ylabel(name)
    rate = analyses[-1]["settings"]["analysis"]["noise_rate"]
    notes = [f"In the noisy graph {rate:.0%} of the edges join the two classes."]
    return [Figure("mcgl_smoothing", "MCGL's Figure 6: smoothing on a clean and a noisy graph", drawing, notes)]


def embedding_figures(folders: list[Path]) -> list[Item]:
    """Figures for the latest jobs that saved embeddings. `folders` is oldest first."""
    saved = [folder for folder in reversed(folders) if (folder / EMBEDDINGS).exists()]
    return [_embedding_figure(folder) for folder in saved[:_MAX_JOBS]]


def _project_to_2d(embeddings: np.ndarray) -> np.ndarray:
    from sklearn.manifold import TSNE  # imported late, since it takes a second

    num_nodes, width = embeddings.shape
    all_identical = not np.ptp(embeddings, axis=0).any()
    if width <= 2 or num_nodes <= 4 or all_identical:
        return np.pad(embeddings, ((0, 0), (0, 1)))[:, :2]  # the first two columns, the second 0 if there is none
    return TSNE(perplexity=min(30, (num_nodes - 1) / 3), max_iter=500, random_state=0).fit_transform(embeddings)


def _node_classes(folder: Path, nodes: np.ndarray) -> tuple[pd.Series, str]:
    """Returns each node's cluster, or else its label, and the word `cluster` or `label`."""
    for table, column in (("clusters", "cluster"), ("predictions", "label")):
        path = folder / f"{table}.parquet"
        if not path.exists():
            continue
        schema = read_schema(path)
        if column in schema.names and not is_floating(schema.field(column).type):  # floats are regression targets
            return pd.read_parquet(path, columns=[column])[column].iloc[nodes].astype(str), column
    return pd.Series([""] * len(nodes)), "label"


def _embedding_figure(folder: Path) -> Figure:
    embeddings = np.load(folder / EMBEDDINGS, mmap_mode="r")
    nodes = np.sort(np.random.default_rng(0).permutation(len(embeddings))[:_MAX_NODES])
    points = _project_to_2d(np.array(embeddings[nodes]))
    labels, coloured_by = _node_classes(folder, nodes)

    drawing, all_axes = panels(1, 1, height=4.8)
    _scatter_by_class(all_axes[0, 0], points, labels)
    shared_legend(drawing)
    notes = [f"t-SNE of {len(nodes):,} of the {len(embeddings):,} embeddings, coloured by their {coloured_by}s."]
    job_id = folder.name[-16:]  # a job's folder name ends with its id of 16 hex digits
    return Figure(f"embeddings-{job_id}", f"Embeddings of {folder.name}", drawing, notes)


def _scatter_by_class(axes: Axes, points: np.ndarray, labels: pd.Series) -> None:
    """Colours the commonest classes, and draws the rest in grey. `gid` is the label that `shared_legend` shows."""
    commonest = labels[labels != ""].value_counts().index[:_MAX_LEGEND_CLASSES]
    classes = sorted(commonest, key=lambda name: (len(name), name))  # so that 2 comes before 10
    palette = COLOURS if len(classes) <= len(COLOURS) else [colormaps["tab20"](index) for index in range(20)]
    marker_size = float(np.clip(8000 / len(points), 6, 40))
    x, y = points.T
    is_other = ~labels.isin(classes).to_numpy()
    if is_other.any():
        legend = "(no label)" if (labels[is_other] == "").all() else "(others)"
        axes.scatter(x[is_other], y[is_other], s=marker_size, color="0.75", gid=legend)
    for name, colour in zip(classes, palette, strict=False):
        in_class = (labels == name).to_numpy()
        axes.scatter(x[in_class], y[in_class], s=marker_size, color=colour, gid=name[:60])
    axes.set_axis_off()
