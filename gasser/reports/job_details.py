"""Loss curves, confusion matrices and permutation importances of the latest jobs."""

from pathlib import Path
from textwrap import shorten

import numpy as np
import pandas as pd

from gasser.config.keys import key_of
from gasser.reports.document import COLOURS, MISSING, Figure, Item, ReportTable, wrapped_panels
from gasser.results.store import WEIGHTS, Result
from gasser.support.text import counted

_MAX_PANELS = 12
_MAX_JOBS = 4  # the number of jobs that get their own tables
_MAX_INPUTS = 20


def loss_figure(jobs: dict[Path, Result]) -> list[Item]:
    """A panel for each setting, since different losses have different scales, and a line for each seed."""
    by_setting: dict[str, list[Result]] = {}
    for result in reversed(jobs.values()):
        if result.get("curve"):
            by_setting.setdefault(result["series"], []).append(result)  # `series` identifies all but the seed
    if not by_setting:
        return []
    latest_settings = list(by_setting.values())[:_MAX_PANELS]
    latest_settings.reverse()
    common_overrides = set.intersection(*(set(results[0]["overrides"]) for results in latest_settings))
    drawing, all_axes = wrapped_panels(len(latest_settings), per_row=3, width=3.2, height=2.4)
    for axes, results in zip(all_axes.flat, latest_settings, strict=False):
        for result in results:
            curve = pd.DataFrame(result["curve"]).set_index("epoch")
            for colour, name in zip(COLOURS, curve.columns, strict=False):  # loss, then val_loss if there is one
                axes.plot(curve[name], color=colour, linewidth=1, marker="." if len(curve) < 10 else "")
        axes.set(xlabel="Epoch", ylabel="Loss")
        axes.set_title(_panel_title(results[0], common_overrides), fontsize=8)
    note = (
        f"The latest {len(latest_settings)} of {len(by_setting)} settings, a line for each seed. "
        "Orange is the validation loss."
    )
    return [Figure("loss_curves", "Loss curves", drawing, [note])]


def _panel_title(result: Result, common_overrides: set[str]) -> str:
    """The job's main choices, and below them its overrides that are not common to all panels."""
    choices = ", ".join(result["choices"][group] for group in ("dataset", "framework", "augmentation", "encoder"))
    settings = []
    for override in result["overrides"]:
        if override in common_overrides:
            continue
        if "." in key_of(override):
            settings.append(override.partition(".")[2])  # `framework.lr=1` becomes `lr=1`
        elif override.startswith(("task", "probe", "attack")):
            settings.append(override)
    return f"{choices}\n{shorten(' '.join(settings), 50)}".strip()


def job_tables(jobs: dict[Path, Result]) -> list[Item]:
    """Confusion matrices and importances, for the latest jobs that saved their model."""
    tables: list[Item] = []
    for key, make_table in (("confusion", _confusion_table), ("importance", _importance_table)):
        saved = [folder for folder, result in jobs.items() if result.get(key) and (folder / WEIGHTS).exists()]
        tables += [make_table(folder.name, jobs[folder]) for folder in saved[-_MAX_JOBS:]]
    return tables


def _importance_table(job: str, result: Result) -> ReportTable:
    data = pd.DataFrame(result["importance"].items(), columns=["input", "importance"])
    data = data.sort_values("importance", ascending=False, kind="stable")
    rows = [[name, f"{loss_increase:z.3f}"] for name, loss_increase in data.head(_MAX_INPUTS).itertuples(index=False)]
    notes = [
        f"How much the validation loss of {job} rises in its first split when one input is shuffled. Inputs that tell "
        "the same thing hide each other."
    ]
    title = "Which columns and blocks mattered"
    return ReportTable(f"importance-{result['id']}", title, ["Input", "Importance"], rows, data, notes)


def _confusion_table(job: str, result: Result) -> ReportTable:
    classes = result["confusion"]["classes"]
    counts = np.array(result["confusion"]["counts"])  # (true class, predicted class)
    hits = 100 * counts.diagonal()  # true positives, scaled so that the scores are percentages
    num_true, num_predicted = counts.sum(1), counts.sum(0)
    with np.errstate(invalid="ignore"):
        f1 = 2 * hits / (num_true + num_predicted)
        scores = {"precision": hits / num_predicted, "recall": hits / num_true, "f1": f1}
    rows = []
    for index, name in enumerate(classes):
        texts = [MISSING if np.isnan(score[index]) else f"{score[index]:.1f}" for score in scores.values()]
        rows.append([name, *map(str, counts[index]), *texts])
    count_columns = {f"as_{name}": counts[:, index] for index, name in enumerate(classes)}
    data = pd.DataFrame({"class": classes, **count_columns, **scores})
    title = "Confusion matrix, and each class's scores"
    header = ["True class", *(f"As {name}" for name in classes), "Precision", "Recall", "F1"]
    notes = [f"The test examples of {counted(len(result['splits']), 'split')} of {job}."]
    diagonal = {(index, index + 1) for index in range(len(classes))}  # column 0 holds the class name
    return ReportTable(f"classes-{result['id']}", title, header, rows, data, notes, bold_cells=diagonal)
