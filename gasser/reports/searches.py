"""Reports hyperparameter searches: the best trial, the progress and each setting's importance, all on validation."""

from itertools import accumulate
from pathlib import Path

import pandas as pd

from gasser.config.overrides import format_value
from gasser.evaluation import names
from gasser.jobs.search.study import Study, Trial
from gasser.reports.cells import SHORT_MARK
from gasser.reports.document import COLOURS, Figure, Item, ReportTable, shared_legend, wrapped_panels
from gasser.reports.notes import SHORT_NOTE

_MIN_TRIALS_FOR_IMPORTANCE = 8
_PANELS_PER_ROW = 3

Searches = list[tuple[Study, list[Trial]]]


def search_items(output_root: Path) -> list[Item]:
    searches = _latest_searches(output_root)
    if not searches:
        return []
    return [_table(searches), _progress_figure(searches), *_importance_items(searches)]


def _latest_searches(output_root: Path) -> Searches:
    """The searches that have a score, without their running trials. Of searches with one label, the latest is kept."""
    paths = sorted(output_root.glob("searches/*/search.json"), key=lambda path: path.stat().st_mtime_ns)
    latest = {}
    for path in paths:
        study = Study.read(path.parent)
        trials = [trial for trial in study.trials() if trial.state != "running"]
        if any(trial.score is not None for trial in trials):
            latest[study.label] = study, trials
    return [latest[label] for label in sorted(latest)]


def _metric_value(study: Study, score: float | None) -> float:
    """Undoes the sign of a trial's score, which is stored negated if lower is better."""
    return float("nan") if score is None else names.signed(str(study.metric), score)


def _table(searches: Searches) -> ReportTable:
    rows, records = [], []
    for study, trials in searches:
        best = max(trials, key=lambda trial: trial.sort_key)
        settings = " ".join(f"{key}={format_value(value)}" for key, value in best.settings.items()) or "untuned"
        metric, score = str(study.metric), _metric_value(study, best.score)
        states = [trial.state for trial in trials]
        counts = {
            "trials": len(trials),
            "stopped_early": states.count("pruned"),
            "failed": states.count("failed"),
            "seeds": len(study.seeds),
        }
        score_text = names.format_value(metric, score, 2) + (SHORT_MARK if study.shortened else "")
        rows.append([study.label, settings, names.title(metric), score_text, *map(str, counts.values())])
        schedule = "short" if study.shortened else "paper"
        record = {"search": study.label, "settings": settings, "metric": metric, "val_score": score}
        records.append(record | {"schedule": schedule} | counts)
    header = ["Search", "Best settings", "Metric", "Validation", "Trials", "Stopped early", "Failed", "Seeds"]
    notes = ["The best of many validation scores is too high as an estimate: score the winner on other seeds."]
    if any(study.shortened for study, _ in searches):
        notes.append(SHORT_NOTE)
    return ReportTable("searches", "Searches", header, rows, pd.DataFrame(records), notes, num_label_columns=3)


def _progress_figure(searches: Searches) -> Figure:
    drawing, all_axes = wrapped_panels(len(searches), _PANELS_PER_ROW, width=3.2, height=2.4)
    for axes, (study, trials) in zip(all_axes.flat, searches, strict=False):
        trial_numbers = [trial.number + 1 for trial in trials if trial.score is not None]
        signed_scores = [trial.score for trial in trials if trial.score is not None]  # higher is better
        scores = [_metric_value(study, score) for score in signed_scores]
        best_so_far = [_metric_value(study, score) for score in accumulate(signed_scores, max)]
        step_x = [*trial_numbers, trials[-1].number + 1]  # the line extends to the last trial, even if that failed
        step_y = [*best_so_far, best_so_far[-1]]
        # `gid` is the label that `shared_legend` shows.
        axes.step(step_x, step_y, where="post", color=COLOURS[0], gid="Best so far")
        axes.plot(trial_numbers, scores, "o", markersize=3, color=COLOURS[1], gid="Finished")
        stopped_numbers = [trial.number + 1 for trial in trials if trial.score is None]
        heights = [0.03] * len(stopped_numbers)  # as a fraction of the panel's height: just above the x axis
        transform = axes.get_xaxis_transform()
        axes.plot(stopped_numbers, heights, "|", color="grey", transform=transform, gid="Stopped early or failed")
        axes.margins(y=0.15)
        axes.xaxis.get_major_locator().set_params(integer=True)
        axes.set(title=_title(study), xlabel="Trial", ylabel=f"Validation {names.title(str(study.metric))}")
    shared_legend(drawing)
    return Figure("search_progress", "The best validation score against the trials", drawing)


def _importance_items(searches: Searches) -> list[Item]:
    eligible = [
        (study, trials) for study, trials in searches if study.dimensions and len(trials) >= _MIN_TRIALS_FOR_IMPORTANCE
    ]
    if not eligible:
        return []
    from gasser.jobs.search.sampling import importances  # imports Optuna

    drawing, all_axes = wrapped_panels(len(eligible), _PANELS_PER_ROW, width=3.8, height=2.4)
    for axes, (study, trials) in zip(all_axes.flat, eligible, strict=False):
        shares = importances(study.dimensions, trials)
        axes.barh(list(shares), list(shares.values()), color=COLOURS[0])
        axes.invert_yaxis()
        axes.set(title=_title(study), xlabel="Share of the importance", xlim=(0, 1))
    note = (
        "By PED-ANOVA: how far a setting's values in the best quarter of the trials differ from those in all. "
        "With a few tens of trials, only large differences mean anything."
    )
    return [Figure("search_importance", "Which settings mattered", drawing, [note])]


def _title(study: Study) -> str:
    label = study.label.removeprefix("dataset=").replace(" method=", ", ").replace(" framework=", ", ")
    return label + (" (short schedule)" if study.shortened else "")
