"""The GASSER paper's three tables, and the recipe's in the same form."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from gasser.reports import names
from gasser.reports.cells import SHORT, UNTUNED, UNTUNED_NOTE, Cell, best_of, cell_notes, cells_by
from gasser.reports.comparisons import paired_tables
from gasser.reports.document import Item, Table
from gasser.reports.protocols import protocol_notes
from gasser.reports.runs import other_settings
from gasser.results.store import Result

_RANKED = ["DGI", "MVGRL", "GRACE", "BGRL", "CCA-SSG", "AF-GCL", "GCA", "GCL-SPAN", "GASSER"]
_ADDED = ["Random views", "Untrained"]
_MISSING = "–"

Row = tuple[str, str]  # a method, and the settings that the command line changed
Cells = dict[tuple[str, str, str], Cell]


@dataclass(frozen=True)
class Layout:
    title: str
    methods: Sequence[str]
    datasets: Sequence[str]
    published: int  # the paper's table
    note: str


_PAPER_NOTE = "GASSER and Random views use CCA-SSG. The rows from Random views on are not in the paper."
_RECIPES = ("Recipe", "Tuned recipe")
LAYOUTS = {
    "table2": Layout(
        "Table 2: node classification",
        ["MLP", "GCN", *_RANKED, *_ADDED],
        [*names.HOMOPHILIC, *names.HETEROPHILIC],
        2,
        _PAPER_NOTE,
    ),
    "table3": Layout(
        "Table 3: GASSER's views in other frameworks",
        ["GRACE", "GRACE+GASSER", "MVGRL", "MVGRL+GASSER", "CCA-SSG", "GASSER", *_ADDED],
        [*names.HOMOPHILIC[:3], *names.HETEROPHILIC],
        3,
        _PAPER_NOTE,
    ),
    "beyond": Layout(
        "Beyond the paper: one recipe for any graph",
        [*(recipe + end for recipe in _RECIPES for end in ("", ", random views", ", untrained")), "MLP", "GCN"],
        [name for name in names.DATASETS if name != "ms_academic"],
        2,
        "The recipe is CCA-SSG with encoder=channels and augmentation.band=auto.",
    ),
}


def statistics_table(analyses: list[Result]) -> list[Item]:
    latest = {each["choices"]["dataset"]: each["data"] for each in analyses}
    keys, rows = ("nodes", "edges", "classes", "features", "homophily"), []
    for dataset in names.in_paper_order(list(latest)):
        data, theirs = latest[dataset], names.PUBLISHED_STATISTICS.get(dataset, [None] * len(keys))
        cells = [
            _number(data[key]) + (f" [{_number(each)}]" if each else "") for key, each in zip(keys, theirs, strict=True)
        ]
        rows.append([names.dataset_title(dataset), *cells[:2], _number(data["directed_edges"]), *cells[2:]])
    header = ["Graph", "Nodes", "Edges", "Stored directions", "Classes", "Features", "Homophily"]
    notes = [
        "In brackets: the paper's figure. Our edges are undirected, without repeats or self-loops; the paper "
        "counts the lines of a file or both directions. Homophily is the share of edges within a class."
    ]
    data = pd.DataFrame([{"dataset": dataset, **values} for dataset, values in latest.items()])
    return [Table("table1", "Table 1: the graphs", header, rows, data, notes)]


def _number(value: float | None) -> str:
    return _MISSING if value is None else f"{value:.2f}" if isinstance(value, float) else f"{value:,}"


def accuracy_tables(name: str, runs: pd.DataFrame, whole: bool = True) -> list[Item]:
    """Unless it is `whole`, the table leaves out the rows and columns that have no run."""
    layout = (
        LAYOUTS[name]
        if whole
        else replace(
            LAYOUTS[name], methods=[each for each in LAYOUTS[name].methods if each in set(runs["method"])], datasets=()
        )
    )
    cells: Cells = cells_by(runs.assign(changed=other_settings(runs)), ["method", "changed", "dataset"])
    datasets = names.in_paper_order([*layout.datasets, *runs["dataset"]])
    rows: list[Row] = []
    for method in dict.fromkeys([*layout.methods, *runs["method"]]):
        rows += list(dict.fromkeys(key[:2] for key in cells if key[0] == method)) or [(method, "")]

    texts, records, published = [], [], names.published(layout.published)
    for row in rows:
        own = [cells[*row, dataset] for dataset in datasets if (*row, dataset) in cells]
        none_tuned = bool(own) and not any(cell.tuned for cell in own)
        texts.append([" ".join(filter(None, [*row, UNTUNED * none_tuned]))])
        for dataset in datasets:
            cell, theirs = cells.get((*row, dataset)), published.get((row[0], dataset))
            ours = _MISSING if cell is None else f"{cell}{UNTUNED * (not cell.tuned and not none_tuned)}"
            texts[-1].append(ours + (f" [{theirs[0]:.1f}]" if theirs else ""))
            paper = dict(zip(("published", "published_deviation"), theirs or (math.nan, math.nan), strict=True))
            records.append(
                {"method": row[0], "settings": row[1], "dataset": dataset} | (cell.record() if cell else {}) | paper
            )

    notes = [
        f"Test accuracy: mean ± deviation over seeds (number of runs) [the paper's figure]. {_MISSING} was not run.",
        layout.note,
        *[UNTUNED_NOTE] * any(not cell.tuned for cell in cells.values()),
        *cell_notes(list(cells.values())),
        *protocol_notes(runs),
    ]
    grid = {(at, column): (*row, each) for at, row in enumerate(rows) for column, each in enumerate(datasets, 1)}
    best = best_of({place: cells[key] for place, key in grid.items() if key in cells})
    header = ["Method", *map(names.dataset_title, datasets)]
    table = Table(name, layout.title, header, texts, pd.DataFrame(records), notes, best=best)
    return [table, *(_rank_table(cells) if name == "table2" else []), *paired_tables(name, runs)]


def _rank_table(cells: Cells) -> list[Item]:
    """Ours and the paper's, both over the methods that were run and the graphs on which all of them were."""
    ranked = {key: cell for key, cell in cells.items() if key[0] in _RANKED or key[0] not in names.METHODS.values()}
    if not ranked:
        return []
    ours = pd.Series({key: cell.mean for key, cell in ranked.items()}).unstack().dropna(axis=1)
    if len(ours) < 2 or ours.empty:
        return []
    order = [*_RANKED, *(row[0] for row in ours.index)]  # a user's methods come last
    ours = ours.loc[sorted(ours.index, key=lambda row: order.index(row[0])), names.in_paper_order(ours.columns)]
    figures = names.published(2)
    theirs = pd.DataFrame(
        {dataset: [figures.get((row[0], dataset), [math.nan])[0] for row in ours.index] for dataset in ours}, ours.index
    )
    groups = {"all": list(ours), "homophilic": names.HOMOPHILIC, "heterophilic": names.HETEROPHILIC}
    data = pd.DataFrame(
        {
            f"{whose}_{group}": means.rank(ascending=False).filter(members).mean(axis=1)
            for group, members in groups.items()
            for whose, means in (("rank", ours), ("published_rank", theirs))
        }
    )
    used = [cell for key, cell in ranked.items() if key[2] in ours]
    mark = SHORT * any(cell.short for cell in used)

    def text(rank: float, paper: float) -> str:
        return _MISSING if math.isnan(rank) else f"{rank:.2f}{mark}" + ("" if math.isnan(paper) else f" [{paper:.2f}]")

    rows = [[" ".join(row).strip(), *map(text, ranks.iloc[::2], ranks.iloc[1::2])] for row, ranks in data.iterrows()]
    notes = [
        f"Mean rank among these methods on {', '.join(map(names.dataset_title, ours))}, where all of them were run "
        "[the same from the paper's figures]. Table 2 marks the methods that were not tuned.",
        *cell_notes(used),
    ]
    if (gasser := ("GASSER", "")) in ours.index:
        places = ours.rank(ascending=False).loc[gasser]
        listed = ", ".join(f"{names.dataset_title(dataset)} {place:g}{mark}" for dataset, place in places.items())
        notes.insert(1, f"GASSER's rank of {len(ours)}: {listed}.")
    data = data.rename_axis(["method", "settings"]).reset_index().assign(schedule="short" if mark else "paper")
    return [Table("table2_ranks", "Table 2: ranks", ["Method", "All", "Homophilic", "Heterophilic"], rows, data, notes)]
