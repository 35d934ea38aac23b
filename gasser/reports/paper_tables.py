"""The GASSER paper's three tables, and the recipe's in the same form."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from gasser.reports import names
from gasser.reports.cells import UNTUNED, UNTUNED_NOTE, Cell, best_of, cell_notes, cells_by, marked, schedule_of
from gasser.reports.comparisons import paired_tables
from gasser.reports.document import MISSING, Item, ReportTable
from gasser.reports.protocols import protocol_notes
from gasser.reports.runs import other_settings
from gasser.results.store import Result

_RANKED = ["DGI", "MVGRL", "GRACE", "BGRL", "CCA-SSG", "AF-GCL", "GCA", "GCL-SPAN", "GASSER"]
_ADDED = ["Random views", "Untrained"]
_STATISTICS = ("nodes", "edges", "directed_edges", "classes", "features", "homophily")

Row = tuple[str, str]  # a method, and the settings that the command line changed
Cells = dict[tuple[str, str, str], Cell]  # by row and dataset
_GASSER: Row = ("GASSER", "")


@dataclass(frozen=True)
class PaperTable:
    """The rows and columns that a table has, whether or not they were run."""

    title: str
    methods: Sequence[str]
    datasets: Sequence[str]
    published: int  # the number of the paper's table whose figures stand beside ours
    note: str


_PAPER_NOTE = "GASSER and Random views use CCA-SSG. The rows from Random views on are not in the paper."
_RECIPES = ["Recipe", "Recipe, random views", "Recipe, untrained"]
_TUNED_RECIPES = ["Tuned recipe", "Tuned recipe, random views", "Tuned recipe, untrained"]
PAPER_TABLES = {
    "table2": PaperTable(
        "Table 2: node classification",
        ["MLP", "GCN", *_RANKED, *_ADDED],
        [*names.HOMOPHILIC, *names.HETEROPHILIC],
        2,
        _PAPER_NOTE,
    ),
    "table3": PaperTable(
        "Table 3: GASSER's views in other frameworks",
        ["GRACE", "GRACE+GASSER", "MVGRL", "MVGRL+GASSER", "CCA-SSG", "GASSER", *_ADDED],
        [*names.HOMOPHILIC[:3], *names.HETEROPHILIC],
        3,
        _PAPER_NOTE,
    ),
    "beyond": PaperTable(
        "Beyond the paper: one recipe for any graph",
        [*_RECIPES, *_TUNED_RECIPES, "MLP", "GCN"],
        [name for name in names.DATASETS if name != "ms_academic"],
        2,
        "The recipe is CCA-SSG with encoder=channels and augmentation.band=auto.",
    ),
}


def statistics_table(analyses: list[Result]) -> list[Item]:
    latest = {analysis["choices"]["dataset"]: analysis["data"] for analysis in analyses}
    rows = []
    for dataset in names.in_paper_order(latest):
        texts = {key: _number(latest[dataset][key]) for key in _STATISTICS}
        for key, figure in names.published_statistics(dataset).items():
            texts[key] += f" [{_number(figure)}]"
        rows.append([names.dataset_title(dataset), *texts.values()])
    header = ["Graph", "Nodes", "Edges", "Stored directions", "Classes", "Features", "Homophily"]
    notes = [
        "In brackets: the paper's figure. Our edges are undirected, without repeats or self-loops; the paper "
        "counts the lines of a file or both directions. Homophily is the share of edges within a class."
    ]
    data = pd.DataFrame([{"dataset": dataset, **values} for dataset, values in latest.items()])
    return [ReportTable("table1", "Table 1: the graphs", header, rows, data, notes)]


def _number(value: float | None) -> str:
    if value is None:
        return MISSING
    return f"{value:.2f}" if isinstance(value, float) else f"{value:,}"


def accuracy_tables(name: str, runs: pd.DataFrame, whole: bool = True) -> list[Item]:
    """Unless it is `whole`, the table leaves out the rows and columns that have no run."""
    paper = PAPER_TABLES[name]
    cells: Cells = cells_by(runs.assign(changed=other_settings(runs)), ["method", "changed", "dataset"])
    datasets = names.in_paper_order([*paper.datasets, *runs["dataset"]] if whole else runs["dataset"])
    rows: list[Row] = []
    for method in dict.fromkeys([*paper.methods, *runs["method"]]):
        variants = dict.fromkeys(key[:2] for key in cells if key[0] == method)
        rows += variants
        if whole and not variants:
            rows.append((method, ""))

    published = names.published(paper.published)
    texts, records = [], []
    grid = {}  # by row and column; column 0 holds the methods' names
    for row, (method, changed) in enumerate(rows):
        row_cells = [cells.get((method, changed, dataset)) for dataset in datasets]
        figures = [published.get((method, dataset), (math.nan, math.nan)) for dataset in datasets]
        texts.append(_row_texts(f"{method} {changed}".strip(), row_cells, [mean for mean, _ in figures]))
        for column, (dataset, cell, figure) in enumerate(zip(datasets, row_cells, figures, strict=True), 1):
            record = {"method": method, "settings": changed, "dataset": dataset}
            if cell is not None:
                grid[row, column] = cell
                record |= cell.record()
            records.append(record | {"published": figure[0], "published_deviation": figure[1]})

    notes = [
        f"Test accuracy: mean ± deviation over seeds (number of runs) [the paper's figure]. {MISSING} was not run.",
        paper.note,
    ]
    if not all(cell.tuned for cell in cells.values()):
        notes.append(UNTUNED_NOTE)
    notes += cell_notes(cells.values()) + protocol_notes(runs)
    header = ["Method", *map(names.dataset_title, datasets)]
    table = ReportTable(name, paper.title, header, texts, pd.DataFrame(records), notes, best=best_of(grid))
    ranks = _rank_table(cells) if name == "table2" else []
    return [table, *ranks, *paired_tables(name, runs)]


def _row_texts(label: str, cells: list[Cell | None], published: list[float]) -> list[str]:
    """The mark of an untuned run goes on the label if it holds for the whole row, and else on each such cell."""
    tuned = [cell.tuned for cell in cells if cell is not None]
    none_tuned = bool(tuned) and not any(tuned)
    texts = [f"{label} {UNTUNED}".strip() if none_tuned else label]
    for cell, figure in zip(cells, published, strict=True):
        text = MISSING if cell is None else str(cell)
        if cell is not None and not cell.tuned and not none_tuned:
            text += UNTUNED
        texts.append(text if math.isnan(figure) else f"{text} [{figure:.1f}]")
    return texts


def _rank_table(cells: Cells) -> list[Item]:
    """Ours and the paper's, both over the methods that were run and the graphs on which all of them were."""
    ranked = {key: cell for key, cell in cells.items() if key[0] in _RANKED or key[0] not in names.METHODS.values()}
    if not ranked:
        return []
    means = pd.Series({key: cell.mean for key, cell in ranked.items()}).unstack().dropna(axis=1)
    if len(means) < 2 or means.empty:
        return []
    order = [*_RANKED, *(method for method, _ in means.index)]  # a user's methods come last
    means = means.loc[sorted(means.index, key=lambda row: order.index(row[0])), names.in_paper_order(means.columns)]
    ranks = means.rank(ascending=False)
    published_ranks = _published_means(means).rank(ascending=False)
    groups = {"all": list(means), "homophilic": names.HOMOPHILIC, "heterophilic": names.HETEROPHILIC}
    data = pd.DataFrame(index=means.index)
    for group, datasets in groups.items():
        data[f"rank_{group}"] = ranks.filter(datasets).mean(axis=1)
        data[f"published_rank_{group}"] = published_ranks.filter(datasets).mean(axis=1)

    used = [cell for (_, _, dataset), cell in ranked.items() if dataset in means]
    rows = []
    for label, row in data.iterrows():
        texts = [_rank_text(row[f"rank_{group}"], row[f"published_rank_{group}"], used) for group in groups]
        rows.append([" ".join(label).strip(), *texts])
    notes = [
        f"Mean rank among these methods on {', '.join(map(names.dataset_title, means))}, where all of them were run "
        "[the same from the paper's figures]. Table 2 marks the methods that were not tuned."
    ]
    if _GASSER in ranks.index:
        places = [marked(f"{names.dataset_title(name)} {rank:g}", used) for name, rank in ranks.loc[_GASSER].items()]
        notes.append(f"GASSER's rank of {len(ranks)}: {', '.join(places)}.")
    notes += cell_notes(used)
    data = data.rename_axis(["method", "settings"]).reset_index().assign(schedule=schedule_of(used))
    return [
        ReportTable(
            "table2_ranks", "Table 2: ranks", ["Method", "All", "Homophilic", "Heterophilic"], rows, data, notes
        )
    ]


def _published_means(ours: pd.DataFrame) -> pd.DataFrame:
    """The accuracies of the paper's Table 2, with the rows and columns of ours."""
    means = {key: mean for key, (mean, _) in names.published(2).items()}
    columns = {dataset: [means.get((method, dataset), math.nan) for method, _ in ours.index] for dataset in ours}
    return pd.DataFrame(columns, ours.index)


def _rank_text(rank: float, published: float, cells: list[Cell]) -> str:
    if math.isnan(rank):
        return MISSING
    text = marked(f"{rank:.2f}", cells)
    return text if math.isnan(published) else f"{text} [{published:.2f}]"
