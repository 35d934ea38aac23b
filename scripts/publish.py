"""Adds an output root's experiments to docs/results/runs.csv, and makes the manual's tables and figures again.

A page shows a table between the comments `<!-- NAME -->` and `<!-- end -->`, and a figure as `results/NAME.png`.
"""

import argparse
import re
import shlex
from pathlib import Path

import matplotlib
import pandas as pd

from gasser.config.keys import key_of
from gasser.reports.cells import UNTUNED, best_of, cells_by
from gasser.reports.contents import EXPERIMENTS, contents
from gasser.reports.document import Figure, Item, Table
from gasser.reports.main import STYLE
from gasser.reports.markup import markdown_body
from gasser.reports.names import DATASETS, graph_title, in_paper_order
from gasser.reports.paper_tables import LAYOUTS
from gasser.reports.protocols import LEAK_NOTE
from gasser.reports.runs import Stored, filled, read_stored
from gasser.reports.writing import as_csv
from gasser.results.store import Result
from gasser.support.files import write_text

DOCS = Path(__file__).resolve().parent.parent / "docs"
RUNS = DOCS / "results" / "runs.csv"
PAGES = (DOCS / "results.md", DOCS / "auto.md", DOCS / "tables.md", DOCS.parent / "README.md")
_WITHIN_A_CELL = ("seed", "schedule", "threads")
_BLOCK = re.compile(r"<!-- (\w+) -->\n.*?<!-- end -->", re.DOTALL)


def merged(old: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """New seeds join a cell of the same code and settings. Any other new run of a cell replaces all its old ones."""
    new = new[new["experiment"].isin(EXPERIMENTS)].sort_values("launch", kind="stable")
    runs = pd.concat([old, new], ignore_index=True)
    cells = runs.assign(cell=_as_shown(runs)["overrides"].map(_cell_of))
    current = cells["series"] == cells.groupby(["experiment", "cell"])["series"].transform("last")
    repeated = cells[current].duplicated(["experiment", "cell", "seed"], keep="last")
    return runs[current][~repeated].sort_values("launch", kind="stable")


def _cell_of(overrides: str) -> str:
    return " ".join(sorted(line for line in shlex.split(overrides) if key_of(line) not in _WITHIN_A_CELL))


def _as_shown(runs: pd.DataFrame) -> pd.DataFrame:
    runs = runs.copy()
    # The pages mark the precision, so it is no setting that sets a row apart.
    runs["bfloat16"] = runs["overrides"].str.contains("precision=bfloat16")
    runs["overrides"] = runs["overrides"].str.replace(r" ?\bprecision=\w+", "", regex=True)
    return runs


def items_of(runs: pd.DataFrame, analyses: list[Result]) -> dict[str, Item]:
    # Table 3 repeats some rows of Table 2, which are run and stored once.
    table3 = LAYOUTS["table3"]
    shared = runs[
        (runs["experiment"] == "table2") & runs["method"].isin(table3.methods) & runs["dataset"].isin(table3.datasets)
    ]
    runs = _as_shown(pd.concat([shared.assign(experiment="table3"), runs], ignore_index=True))
    runs = runs.sort_values("dataset", key=lambda names: names.map(in_paper_order(names).index), kind="stable")
    items = {item.name: item for item in contents(Stored(runs, analyses))}
    for item in items.values():  # each page says it once, in its text
        item.notes = [note for note in item.notes if note != LEAK_NOTE]
    table2 = items["table2"]
    assert isinstance(table2, Table)
    closed = runs[runs["experiment"] == "auto"]
    return items | {"headline": _headline(table2), "auto": _timed(closed), "auto_headline": _timed(closed, short=True)}


def _timed(runs: pd.DataFrame, short: bool = False) -> Table:
    """A row for each graph, with each method's test accuracy and seconds."""
    runs = runs.assign(graph=[graph_title(*each) for each in zip(runs["dataset"], runs["overrides"], strict=True)])
    cells, methods = (
        cells_by(runs, ["graph", "method"]),
        ["Auto", "Exact", "Propagated", "GASSER", "Recipe", "GCN", "MLP"],
    )
    graphs = [
        title for title in dict.fromkeys([*DATASETS.values(), *sorted(runs["graph"])]) if title in set(runs["graph"])
    ]
    if short:
        methods = ["Auto", "GASSER", "GCN", "MLP"]
    grid = {
        (row, column): cells[graph, method]
        for row, graph in enumerate(graphs)
        for column, method in enumerate(methods, 1)
        if (graph, method) in cells
    }
    texts = {
        place: f"{cell.mean:.1f} ({cell.runs['seconds'].mean():.{cell.runs['seconds'].mean() < 10:d}f} s)"
        for place, cell in grid.items()
    }
    rows = [
        [graph, *(texts.get((row, column + 1), "–") for column in range(len(methods)))]
        for row, graph in enumerate(graphs)
    ]
    best = best_of({place[::-1]: cell for place, cell in grid.items()})  # of each row
    return Table("auto", "", ["", *methods], rows, pd.DataFrame(), best={place[::-1] for place in best})


def _headline(table2: Table) -> Table:
    """GASSER beside the paper's figure, and beside the controls that were tuned as it was."""
    cells = table2.data.set_index(["method", "dataset"])
    methods = ["GASSER", "Random views", "Untrained", "Propagated"]
    own = cells.loc[methods[:-1]]
    assert own["tuned"].all(), "the headline's note calls every cell tuned"
    rows = [["GASSER, in the paper", *(f"{mean:.1f}" for mean in cells.loc["GASSER"]["published"])]]
    shown = {row[0].removesuffix(f" {UNTUNED}"): row[1:] for row in table2.rows}
    rows += [[f"{method}, here", *(text.split()[0] for text in shown[method])] for method in methods]
    notes = [
        f"Mean test accuracy over {own['runs'].min():.0f} seeds, tuned on validation. Propagation has nothing to tune.",
        LEAK_NOTE,
    ]
    return Table("headline", "", ["", *table2.header[1:]], rows, table2.data, notes)


def with_tables(page: str, items: dict[str, Item]) -> str:
    return _BLOCK.sub(lambda block: f"<!-- {block[1]} -->\n{markdown_body(items[block[1]])}<!-- end -->", page)


def main() -> None:
    parser = argparse.ArgumentParser("scripts/publish.py", description=__doc__)
    parser.add_argument("output_root", type=Path, nargs="?", help="without it, only the pages are made again")
    root, analyses = parser.parse_args().output_root, []
    if root:
        new = read_stored(root)
        write_text(RUNS, as_csv(filled(merged(read_stored(RUNS).runs, new.runs))))
        analyses = new.analyses
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        items = items_of(read_stored(RUNS).runs, analyses)
        for page in PAGES:
            write_text(page, text := with_tables(page.read_text(encoding="utf-8"), items))
            for name in re.findall(r"results/(\w+)\.png", text):
                if isinstance(figure := items.get(name), Figure):
                    figure.drawing.savefig(RUNS.with_name(f"{name}.png"), dpi=110)


if __name__ == "__main__":
    main()
