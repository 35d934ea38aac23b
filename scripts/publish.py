"""Adds an output root's experiments to docs/results/runs.csv, and makes the manual's tables and figures again.

A page shows a table between the comments `<!-- NAME -->` and `<!-- end -->`, and a figure as `results/NAME.png`.
The longer tables are CSV files beside runs.csv. Those in results/measured are from other commands, and are not touched.
"""

import argparse
import re
import shlex
from dataclasses import replace
from pathlib import Path

import matplotlib
import pandas as pd

from gasser.config import composing, report_parsing
from gasser.config.keys import key_of
from gasser.reports.cells import SHORT_MARK
from gasser.reports.contents import contents
from gasser.reports.document import Figure, Item, ReportTable
from gasser.reports.experiments import select_runs
from gasser.reports.grid import Grid
from gasser.reports.main import STYLE
from gasser.reports.markup import markdown_body
from gasser.reports.names import dataset_title
from gasser.reports.notes import SHORT_NOTE, grid_notes
from gasser.reports.runs import StoredResults, csv_columns, read_stored
from gasser.reports.tables import published_table, scores_table
from gasser.reports.writing import as_csv
from gasser.results.store import Result
from gasser.support.files import write_text

DOCS = Path(__file__).resolve().parent.parent / "docs"
RUNS = DOCS / "results" / "runs.csv"
PAGES = (DOCS / "results.md", DOCS / "auto.md", DOCS / "whole-graphs.md", DOCS / "kinds.md", DOCS.parent / "README.md")

_BLOCK = re.compile(r"<!-- (\w+) -->\n.*?<!-- end -->", re.DOTALL)
_WITHIN_A_CELL = ("seed", "schedule", "threads", "precision")
_HEADLINE_METHODS = ["gasser", "random", "untrained", "propagated"]
_TABLE3_METHODS = ["grace", "grace_gasser", "mvgrl", "mvgrl_gasser"]
_AUTO_RIVALS = ["GASSER", "GCN"]
_SELF_SUPERVISED = ["DGI", "MVGRL", "GRACE", "BGRL", "CCA-SSG", "AF-GCL", "GCA", "GCL-SPAN", "GASSER"]
_HECO = ["HeCo, in the paper", "88.6", "91.3"]  # on ACM and DBLP
_HETEROPHILIC = ["chameleon", "squirrel", "actor"]

# The CSV files, each by the name of the table or the figure whose numbers it holds.
_FILES = {
    **{name: name for name in ("table2", "table2_paired", "table3", "figure3", "bands", "exact_views_paired")},
    **{name: name for name in ("adam_probe", "tasks", "tasks_paired", "auto", "mcgl_noise", "mcgl_depth")},
    **{name: name for name in ("whole_graphs", "whole_graphs_paired", "kinds", "kinds_paired")},
    "recipe": "beyond",
    "recipe_paired": "beyond_paired",
}


def merged(old: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """New seeds join a cell of the same code and settings. Any other new run of a cell replaces all its old ones."""
    published = [name for name in composing.options("experiment") if report_parsing.builtin_block(name).declarations]
    new = new[new["experiment"].isin(published)].sort_values("launch", kind="stable")
    # runs.csv has no column for a setting that never varied. One that only the new runs filled would set them apart.
    unvaried = [key for key in new if "." in key and key not in old and new[key].nunique() <= 1]
    runs = pd.concat([old, new.drop(columns=unvaried)], ignore_index=True).copy()
    runs["cell"] = runs["overrides"].map(_cell_of)
    latest_series = runs.groupby(["experiment", "cell"])["series"].transform("last")
    runs = runs[runs["series"] == latest_series]
    runs = runs.drop_duplicates(["experiment", "cell", "seed"], keep="last")
    return runs.drop(columns="cell").sort_values("launch", kind="stable")


def _cell_of(overrides: str) -> str:
    settings = [line for line in shlex.split(overrides) if key_of(line) not in _WITHIN_A_CELL]
    return " ".join(sorted(settings))


def _as_shown(runs: pd.DataFrame) -> pd.DataFrame:
    """Table 3 repeats some cells of Table 2, which are run and stored once. Only bfloat16 is worth a note."""
    graphs = runs.loc[runs["experiment"] == "table3", "dataset"]
    table2 = runs[runs["experiment"] == "table2"]
    shared = table2[table2["method_file"].isin(_TABLE3_METHODS) & table2["dataset"].isin(graphs)]
    runs = pd.concat([shared.assign(experiment="table3"), runs], ignore_index=True)
    return runs.assign(overrides=runs["overrides"].str.replace("precision=float32", ""))


def items_of(runs: pd.DataFrame, analyses: list[Result]) -> dict[str, Item]:
    """The tables and figures that gasser-report makes of these runs, by name."""
    return {item.name: item for item in contents(StoredResults(_as_shown(runs), analyses))}


def csv_files(items: dict[str, Item]) -> dict[Path, str]:
    frames = {stem: pd.DataFrame(items[name].data) for stem, name in _FILES.items()}
    frames["table2_ranks"] = _ranks(frames["table2"])
    return {RUNS.with_name(f"{stem}.csv"): as_csv(frame.round(3)) for stem, frame in frames.items()}


def _ranks(table2: pd.DataFrame) -> pd.DataFrame:
    """Mean ranks among the paper's self-supervised methods: ours, and those that its own figures give."""
    cells = table2[table2["method"].isin(_SELF_SUPERVISED)]
    ranks = cells[["mean", "published"]].round(6).groupby(cells["dataset"]).rank(ascending=False)
    heterophilic = cells["dataset"].isin(_HETEROPHILIC)
    columns: dict[str, pd.Series] = {}
    for group, chosen in {
        "all": ranks,
        "homophilic": ranks[~heterophilic],
        "heterophilic": ranks[heterophilic],
    }.items():
        means = chosen.groupby(cells["method"], sort=False).mean()
        columns |= {f"rank_{group}": means["mean"], f"published_rank_{group}": means["published"]}
    schedule = "short" if (cells["schedule"] == "short").any() else "paper"
    return pd.DataFrame(columns).reset_index().assign(schedule=schedule)


def page_tables(runs: pd.DataFrame, items: dict[str, Item]) -> dict[str, str]:
    """The Markdown of each table that a page shows, by its name."""
    runs = _as_shown(runs)
    table2, table2_paper = _ours_and_papers("table2", runs)
    table3, table3_paper = _ours_and_papers("table3", runs, _TABLE3_METHODS)
    headline, headline_paper = _ours_and_papers("table2", runs, _HEADLINE_METHODS)
    whole_graphs, whole_graphs_paper = _ours_and_papers("whole_graphs", runs)
    kinds, _ = _ours_and_papers("kinds", runs)
    tables = {
        "headline": replace(headline, rows=_in_the_paper(headline_paper) + headline.rows, notes=_brief(headline.notes)),
        "table2": table2,
        "table2_paper": replace(table2_paper, header=["In the paper", *table2_paper.header[1:]]),
        "table3": replace(table3, rows=table3.rows + _in_the_paper(table3_paper), notes=_brief(table3.notes)),
        "auto": _auto_table(pd.DataFrame(items["auto"].data)),
        "whole_graphs": replace(whole_graphs, rows=whole_graphs.rows + _in_the_paper(whole_graphs_paper)),
        "kinds": replace(kinds, rows=[*kinds.rows, _HECO]),
    }
    return {name: markdown_body(table).rstrip() for name, table in tables.items()}


def _ours_and_papers(
    name: str, runs: pd.DataFrame, methods: list[str] | None = None
) -> tuple[ReportTable, ReportTable]:
    """The experiment's own table, with no ranks, no bold, and none of the notes that the pages' text gives."""
    block = report_parsing.builtin_block(name)
    table = replace(block.tables[name], ranks=False, note="", where={"method": methods} if methods else {})
    grid = Grid(select_runs(table, block, runs[runs["experiment"] == name]), table, block.order)
    ours = replace(scores_table(name, table, grid), notes=grid_notes(grid), bold_cells=set())
    return ours, published_table(name, table, grid)


def _in_the_paper(published: ReportTable) -> list[list[str]]:
    return [[f"{method}, in the paper", *figures] for method, *figures in published.rows]


def _brief(notes: list[str]) -> list[str]:
    """Without those on tuning and precision, for a table whose methods have the settings of Table 2."""
    return [note for note in notes if not note.startswith(("Tuned", "Not tuned", "Run with precision"))]


def _auto_table(scores: pd.DataFrame) -> ReportTable:
    """Other methods appear by their gap to `auto`, so that Table 2 has the manual's only accuracy for each."""
    rows = []
    for graph, of_graph in scores.groupby("dataset", sort=False):
        by_method = {score.method: score for score in of_graph.itertuples()}
        auto = by_method["Auto"]
        row = [dataset_title(graph), f"{auto.mean:.1f}"]
        for method in _AUTO_RIVALS:
            rival = by_method[method]
            mark = SHORT_MARK if rival.schedule == "short" else ""
            row.append(f"{auto.mean - rival.mean:+z.1f}{mark}")
        rows.append([*row, _seconds(auto.seconds)])
    header = ["Graph", "Accuracy", *(f"Lead over {method}" for method in _AUTO_RIVALS), "CPU-seconds"]
    notes = [SHORT_NOTE] if (scores["schedule"] == "short").any() else []
    return ReportTable("auto", "", header, rows, scores, notes)


def _seconds(seconds: float) -> str:
    return f"{seconds:.1f}" if seconds < 10 else f"{seconds:.0f}"


def with_tables(page: str, tables: dict[str, str]) -> str:
    def block(match: re.Match[str]) -> str:
        name = match[1]
        return f"<!-- {name} -->\n{tables[name]}\n<!-- end -->"

    return _BLOCK.sub(block, page)


def _save_figures(page: str, items: dict[str, Item]) -> None:
    """A figure of an analysis is not in runs.csv, so it stays as it is unless the output root has that analysis."""
    for name in re.findall(r"results/(\w+)\.png", page):
        item = items.get(name)
        if isinstance(item, Figure):
            item.drawing.savefig(RUNS.with_name(f"{name}.png"), dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser("scripts/publish.py", description=__doc__)
    parser.add_argument("output_root", type=Path, nargs="?", help="without it, only the pages are made again")
    output_root = parser.parse_args().output_root

    analyses: list[Result] = []
    if output_root:
        new = read_stored(output_root)
        all_runs = merged(read_stored(RUNS).runs, new.runs)
        write_text(RUNS, as_csv(csv_columns(all_runs)))
        analyses = new.analyses

    runs = read_stored(RUNS).runs
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        items = items_of(runs, analyses)
        for path, text in csv_files(items).items():
            write_text(path, text)
        tables = page_tables(runs, items)
        for path in PAGES:
            page = with_tables(path.read_text(encoding="utf-8"), tables)
            write_text(path, page)
            _save_figures(page, items)


if __name__ == "__main__":
    main()
