"""What the latest jobs each have to show: their loss, their errors by class, and which inputs mattered."""

from pathlib import Path
from textwrap import shorten

import numpy as np
import pandas as pd

from gasser.config.keys import key_of
from gasser.reports.document import COLOURS, MISSING, Figure, Item, ReportTable, wrapped_panels
from gasser.results.store import WEIGHTS, Result
from gasser.support.text import counted

_MOST_CURVES = 12
_MOST_JOBS = 4  # with tables of their own
_MOST_INPUTS = 20


def loss_figure(jobs: dict[Path, Result]) -> list[Item]:
    """A panel for each setting, since different losses have different scales, and a line for each seed."""
    series: dict[str, list[Result]] = {}
    for result in reversed(jobs.values()):
        if result.get("curve"):
            series.setdefault(result["series"], []).append(result)
    if not series:
        return []
    latest = list(series.values())[:_MOST_CURVES]
    latest.reverse()
    common = set.intersection(*(set(results[0]["overrides"]) for results in latest))
    drawing, grid = wrapped_panels(len(latest), per_row=3, width=3.2, height=2.4)
    for axes, results in zip(grid.flat, latest, strict=False):
        for result in results:
            curve = pd.DataFrame(result["curve"]).set_index("epoch")
            for colour, name in zip(COLOURS, curve, strict=False):
                axes.plot(curve[name], color=colour, linewidth=1, marker="." if len(curve) < 10 else "")
        axes.set(xlabel="Epoch", ylabel="Loss")
        axes.set_title(_panel_title(results[0], common), fontsize=8)
    notes = [
        f"The latest {len(latest)} of {len(series)} settings, a line for each seed. Orange is the validation loss."
    ]
    return [Figure("loss_curves", "Loss curves", drawing, notes)]


def _panel_title(result: Result, common: set[str]) -> str:
    """The job's main choices, and below them its overrides that are not `common` to all panels."""
    choices = ", ".join(result["choices"][group] for group in ("dataset", "framework", "augmentation", "encoder"))
    settings = []
    for line in result["overrides"]:
        if line not in common and ("." in key_of(line) or line.startswith(("task", "probe", "attack"))):
            settings.append(line.partition(".")[2] or line)
    return f"{choices}\n{shorten(' '.join(settings), 50)}".strip()


def job_tables(jobs: dict[Path, Result]) -> list[Item]:
    """Confusion matrices and importances, for the latest jobs that saved their predictions."""
    tables: list[Item] = []
    for key, table_of in (("confusion", _class_table), ("importance", _importance_table)):
        saved = [folder for folder, result in jobs.items() if result.get(key) and (folder / WEIGHTS).exists()]
        tables += [table_of(folder.name, jobs[folder]) for folder in saved[-_MOST_JOBS:]]
    return tables


def _importance_table(job: str, result: Result) -> ReportTable:
    data = pd.DataFrame(result["importance"].items(), columns=["input", "importance"])
    data = data.sort_values("importance", ascending=False, kind="stable")
    rows = [[name, f"{rise:z.3f}"] for name, rise in data.head(_MOST_INPUTS).itertuples(index=False)]
    notes = [
        f"How much the validation loss of {job} rises in its first split when one input is shuffled. Inputs that tell "
        "the same thing hide each other."
    ]
    title = "Which columns and blocks mattered"
    return ReportTable(f"importance-{result['id']}", title, ["Input", "Importance"], rows, data, notes)


def _class_table(job: str, result: Result) -> ReportTable:
    classes = result["confusion"]["classes"]
    counts = np.array(result["confusion"]["counts"])  # (true class, predicted class)
    hits = 100 * counts.diagonal()
    true, predicted = counts.sum(1), counts.sum(0)
    with np.errstate(invalid="ignore"):
        scores = {"precision": hits / predicted, "recall": hits / true, "f1": 2 * hits / (true + predicted)}
    rows = []
    for index, name in enumerate(classes):
        texts = [MISSING if np.isnan(score[index]) else f"{score[index]:.1f}" for score in scores.values()]
        rows.append([name, *map(str, counts[index]), *texts])
    count_columns = {f"as_{name}": counts[:, index] for index, name in enumerate(classes)}
    data = pd.DataFrame({"class": classes, **count_columns, **scores})
    title = "Confusion matrix, and each class's scores"
    header = ["True class", *(f"As {name}" for name in classes), "Precision", "Recall", "F1"]
    notes = [f"The test examples of {counted(len(result['splits']), 'split')} of {job}."]
    diagonal = {(index, index + 1) for index in range(len(classes))}
    return ReportTable(f"classes-{result['id']}", title, header, rows, data, notes, best=diagonal)
