"""Adds an output root's experiments to docs/results/runs.csv, and makes the manual's tables and figures again.

A page shows a table between the comments `<!-- NAME -->` and `<!-- end -->`, and a figure as `results/NAME.png`.
The longer tables are CSV files beside runs.csv.
"""

import argparse
import re
import shlex
from pathlib import Path

import matplotlib
import pandas as pd

from gasser.config.keys import key_of
from gasser.reports.contents import EXPERIMENTS, contents
from gasser.reports.document import Figure, Item, ReportTable
from gasser.reports.main import STYLE
from gasser.reports.names import DATASETS
from gasser.reports.runs import StoredResults, filled, read_stored
from gasser.reports.writing import as_csv
from gasser.results.store import Result
from gasser.support.files import write_text

DOCS = Path(__file__).resolve().parent.parent / "docs"
RUNS = DOCS / "results" / "runs.csv"
PAGES = (DOCS / "results.md", DOCS / "auto.md", DOCS.parent / "README.md")

_BLOCK = re.compile(r"<!-- (\w+) -->\n.*?<!-- end -->", re.DOTALL)
_WITHIN_A_CELL = ("seed", "schedule", "threads")
_SHORT_MARK = "†"
_HEADLINE_METHODS = ["GASSER", "Random views", "Untrained", "Propagated"]
_TABLE3_METHODS = ["GRACE", "GRACE+GASSER", "MVGRL", "MVGRL+GASSER"]
_AUTO_RIVALS = ["Exact", "GASSER", "GCN", "MLP"]

# The CSV files that each hold one table of the report, and that table's name.
_REPORT_TABLES = {
    "table2_ranks": "table2_ranks",
    "table2_paired": "table2_paired",
    "adam_probe": "adam_probe_values",
    "figure3": "figure3_values",
    "bands": "bands_values",
    "mcgl_noise": "mcgl_noise_values",
    "mcgl_depth": "mcgl_depth_values",
    "exact_views_paired": "exact_views_values_paired",
    "recipe_paired": "beyond_paired",
}


def merged(old: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """New seeds join a cell of the same code and settings. Any other new run of a cell replaces all its old ones."""
    new = new[new["experiment"].isin(EXPERIMENTS)].sort_values("launch", kind="stable")
    runs = pd.concat([old, new], ignore_index=True)
    runs["cell"] = _without_precision(runs["overrides"]).map(_cell_of)
    latest_series = runs.groupby(["experiment", "cell"])["series"].transform("last")
    runs = runs[runs["series"] == latest_series]
    runs = runs.drop_duplicates(["experiment", "cell", "seed"], keep="last")
    return runs.drop(columns="cell").sort_values("launch", kind="stable")


def _cell_of(overrides: str) -> str:
    settings = [line for line in shlex.split(overrides) if key_of(line) not in _WITHIN_A_CELL]
    return " ".join(sorted(settings))


def _without_precision(overrides: pd.Series) -> pd.Series:
    """The pages name the precision in a note, so it is no setting that sets a row apart."""
    return overrides.str.replace(r" ?\bprecision=\w+", "", regex=True)


def _in_paper_order(runs: pd.DataFrame) -> pd.DataFrame:
    """Graphs from files come last."""
    positions = {dataset: position for position, dataset in enumerate(DATASETS)}
    return runs.sort_values("dataset", key=lambda datasets: datasets.map(positions), kind="stable")


def _with_all_of_table3(runs: pd.DataFrame) -> pd.DataFrame:
    """Table 3 repeats some cells of Table 2, which are run and stored once."""
    graphs = runs.loc[runs["experiment"] == "table3", "dataset"]
    table2 = runs[runs["experiment"] == "table2"]
    shared = table2[table2["method"].isin(_TABLE3_METHODS) & table2["dataset"].isin(graphs)]
    return pd.concat([shared.assign(experiment="table3"), runs], ignore_index=True)


def items_of(runs: pd.DataFrame, analyses: list[Result]) -> dict[str, Item]:
    """The tables and figures that gasser-report makes of these runs, by name."""
    runs = _in_paper_order(_with_all_of_table3(runs))
    runs = runs.assign(overrides=_without_precision(runs["overrides"]))
    return {item.name: item for item in contents(StoredResults(runs, analyses))}


def frames_of(runs: pd.DataFrame, items: dict[str, Item]) -> dict[str, pd.DataFrame]:
    """The contents of each CSV file, by its stem."""
    data = {name: item.data for name, item in items.items() if isinstance(item, ReportTable)}
    frames = {stem: data[name] for stem, name in _REPORT_TABLES.items()}

    runs = _with_all_of_table3(runs)
    for stem, experiment in [("table2", "table2"), ("table3", "table3"), ("recipe", "beyond")]:
        frames[stem] = _with_precision(data[experiment], runs[runs["experiment"] == experiment])

    # The report numbers its tables of several tasks in the order of their runs.
    tasks = _in_paper_order(runs[runs["experiment"] == "tasks"]).drop_duplicates("task")
    scores, differences = [], []
    for number, run in enumerate(tasks.itertuples(), 1):
        scores.append(data[f"tasks_values_{number}"].assign(task=run.task, metric=run.metric))
        differences.append(data[f"tasks_values_{number}_paired"].assign(metric=run.metric))
    frames["tasks"] = pd.concat(scores, ignore_index=True)
    frames["tasks_paired"] = pd.concat(differences, ignore_index=True)

    frames["auto"] = _auto_scores(runs[runs["experiment"] == "auto"])
    return frames


def _with_precision(cells: pd.DataFrame, runs: pd.DataFrame) -> pd.DataFrame:
    """The cells that were run, and whether each trained in bfloat16."""
    runs = runs.assign(bfloat16=runs["overrides"].str.contains("precision=bfloat16"))
    bfloat16 = runs.groupby(["method", "dataset"], as_index=False)["bfloat16"].any()
    return cells.merge(bfloat16, on=["method", "dataset"])


def _auto_scores(runs: pd.DataFrame) -> pd.DataFrame:
    """A row for each graph and method, from its latest series. A graph from a file goes by the file's name."""
    file_names = runs["overrides"].str.extract(r"dataset\.path=(?:\S*/)?(\w+)", expand=False)
    runs = runs.assign(dataset=file_names.fillna(runs["dataset"]))
    latest_series = runs.groupby(["dataset", "method"])["series"].transform("last")
    runs = runs[runs["series"] == latest_series]
    scores = runs.groupby(["dataset", "method"], as_index=False).agg(
        val_mean=("val_accuracy", "mean"),
        test_mean=("test_accuracy", "mean"),
        seconds=("seconds", "mean"),
        runs=("seed", "count"),
        schedule=("schedule", "last"),
        tuned=("tuned", "all"),
    )
    return _in_paper_order(scores)


def csv_files(frames: dict[str, pd.DataFrame]) -> dict[Path, str]:
    return {RUNS.with_name(f"{stem}.csv"): as_csv(frame.round(3)) for stem, frame in frames.items()}


def page_tables(frames: dict[str, pd.DataFrame]) -> dict[str, str]:
    """The Markdown of each table that a page shows, by its name."""
    table2, table3 = frames["table2"], frames["table3"]
    headline = table2[table2["method"].isin(_HEADLINE_METHODS)]
    return {
        "headline": _accuracy_table(_paper_rows(headline) + _our_rows(headline), headline),
        "table2": _accuracy_table(_our_rows(table2), table2),
        "table2_paper": _markdown(["In the paper", *_graphs(table2)], _paper_rows(table2, suffix="")),
        "table3": _accuracy_table(_our_rows(table3) + _paper_rows(table3), table3),
        "auto": _auto_table(frames["auto"]),
    }


def _graphs(cells: pd.DataFrame) -> list[str]:
    return [DATASETS[dataset] for dataset in cells["dataset"].unique()]


def _mark(schedule: str) -> str:
    return _SHORT_MARK if schedule == "short" else ""


def _short_notes(cells: pd.DataFrame) -> list[str]:
    if (cells["schedule"] == "short").any():
        return [f"{_SHORT_MARK} A shortened schedule (`schedule=short`)."]
    return []


def _our_rows(cells: pd.DataFrame) -> list[list[str]]:
    texts = [f"{cell.mean:.1f} ± {cell.deviation:.1f}{_mark(cell.schedule)}" for cell in cells.itertuples()]
    return _rows(cells.assign(text=texts))


def _paper_rows(cells: pd.DataFrame, suffix: str = ", in the paper") -> list[list[str]]:
    texts = cells["published"].map("{:.1f}".format, na_action="ignore")
    return _rows(cells.assign(method=cells["method"] + suffix, text=texts))


def _rows(cells: pd.DataFrame) -> list[list[str]]:
    """A row for each method that has any `text`, with a column for each graph."""
    grid = cells.pivot(index="method", columns="dataset", values="text")
    grid = grid.loc[cells["method"].unique(), cells["dataset"].unique()]
    return grid.dropna(how="all").fillna("–").reset_index().to_numpy().tolist()


def _accuracy_table(rows: list[list[str]], cells: pd.DataFrame) -> str:
    seeds = " or ".join(str(int(count)) for count in sorted(cells["runs"].unique()))
    notes = [f"Test accuracy: mean ± deviation over {seeds} seeds.", *_short_notes(cells)]
    untuned = cells[~cells["tuned"].astype(bool)]
    if len(untuned):
        notes.append(f"Not tuned on validation: {_cell_list(untuned, cells)}.")
    bfloat16 = cells[cells["bfloat16"]]
    if len(bfloat16):
        notes.append(f"Run with `precision=bfloat16`: {_cell_list(bfloat16, cells)}.")
    return _markdown(["Method", *_graphs(cells)], rows, notes)


def _cell_list(chosen: pd.DataFrame, cells: pd.DataFrame) -> str:
    """Such as `MLP, GCN on Cora, Photo; CCA-SSG on every graph`."""
    methods_by_graphs: dict[str, list[str]] = {}
    for method, row in chosen.groupby("method", sort=False):
        graphs = "every graph" if _graphs(row) == _graphs(cells) else ", ".join(_graphs(row))
        methods_by_graphs.setdefault(graphs, []).append(method)
    return "; ".join(f"{', '.join(methods)} on {graphs}" for graphs, methods in methods_by_graphs.items())


def _auto_table(scores: pd.DataFrame) -> str:
    """Other methods appear by their gap to `auto`, so that Table 2 has the manual's only accuracy for each."""
    rows = []
    for dataset, of_graph in scores.groupby("dataset", sort=False):
        by_method = {score.method: score for score in of_graph.itertuples()}
        auto = by_method["Auto"]
        row = [DATASETS.get(dataset, dataset), f"{auto.test_mean:.1f}"]
        for method in _AUTO_RIVALS:
            rival = by_method[method]
            row.append(f"{auto.test_mean - rival.test_mean:+z.1f}{_mark(rival.schedule)}")
        row += [_seconds(auto.seconds), _seconds(by_method["GASSER"].seconds)]
        rows.append(row)
    header = ["Graph", "Accuracy", *(f"Lead over {method}" for method in _AUTO_RIVALS), "Seconds", "GASSER's seconds"]
    return _markdown(header, rows, _short_notes(scores))


def _seconds(seconds: float) -> str:
    return f"{seconds:.1f}" if seconds < 10 else f"{seconds:.0f}"


def _markdown(header: list[str], rows: list[list[str]], notes: list[str] | None = None) -> str:
    rule = ["---"] * len(header)
    lines = [f"| {' | '.join(row)} |" for row in [header, rule, *rows]]
    if notes:
        lines.append("")
        lines += [f"- {note}" for note in notes]
    return "\n".join(lines)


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
        write_text(RUNS, as_csv(filled(all_runs)))
        analyses = new.analyses

    runs = read_stored(RUNS).runs
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        items = items_of(runs, analyses)
        frames = frames_of(runs, items)
        for path, text in csv_files(frames).items():
            write_text(path, text)
        tables = page_tables(frames)
        for path in PAGES:
            page = with_tables(path.read_text(encoding="utf-8"), tables)
            write_text(path, page)
            _save_figures(page, items)


if __name__ == "__main__":
    main()
