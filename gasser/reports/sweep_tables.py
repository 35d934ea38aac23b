"""Tables over whatever settings vary among some runs."""

import pandas as pd

from gasser.config.keys import PROBLEM_GROUPS, group_of
from gasser.evaluation import names as metrics
from gasser.reports.cells import Cell, best_of, cell_notes
from gasser.reports.comparisons import paired_tables
from gasser.reports.document import Item, Table
from gasser.reports.method_tables import method_table
from gasser.reports.names import key_title, value_title
from gasser.reports.protocols import protocol_notes
from gasser.reports.runs import settings_of


def sweep_tables(name: str, runs: pd.DataFrame, origin: str = "", by_validation: bool = True) -> list[Item]:
    """For each task: the settings' scores, the methods' ranks and the paired differences."""
    items: list[Item] = []
    for task, own in runs.groupby("task", sort=False):
        stem = name if runs["task"].nunique() == 1 else f"{name}_{list(runs['task'].unique()).index(task) + 1}"
        items += [_settings_table(stem, own, origin, by_validation), *method_table(f"{stem}_ranks", own)]
        items += paired_tables(stem, own, "test_score")
    return items


def _labels(groups: list[pd.DataFrame]) -> tuple[pd.DataFrame, str]:
    """The settings that vary, a row for each group, and those that all share."""
    settings = pd.DataFrame([settings_of(group["overrides"].iloc[-1]) for group in groups], dtype=object).fillna("")
    varying = [key for key in settings if settings[key].nunique() > 1]
    shared = " ".join(f"{key}={settings[key].iloc[0]}" for key in settings if key not in varying)
    labels = (
        settings[varying]
        if varying
        else pd.DataFrame({"settings": ["as below" if shared else "the defaults"] * len(groups)})
    )
    if labels.duplicated().any():
        labels = labels.assign(**{"data and code": [group["series"].iloc[0][:8] for group in groups]})
    return labels, shared


def _settings_table(name: str, runs: pd.DataFrame, origin: str, by_validation: bool) -> Table:
    """A row for each series, so that runs with different settings, data or code stay apart."""
    groups = [group for _, group in runs.groupby("series", sort=False)]
    labels, shared = _labels(groups)
    main = list(runs["metric"].unique())
    # With one class a node, accuracy is the field's figure; elsewhere the other metrics stand beside the first.
    others = [each for each in metrics.TITLES if each not in main and runs[f"test_{each}"].notna().any()]
    others = [] if main == ["accuracy"] and runs["test_macro_f1"].notna().any() else others
    columns = ["val_score", "test_score", *(f"test_{metric}" for metric in others)]
    cells = [[Cell.latest(group, column) for column in columns] for group in groups]
    problems = [tuple(row) for row in labels[[key for key in labels if group_of(key) in PROBLEM_GROUPS]].to_numpy()]
    order = list(range(len(groups)))
    if by_validation:
        order.sort(key=lambda place: (problems.index(problems[place]), -cells[place][0].merit))

    rows, records, best = [], [], set()
    for place in order:
        (val, test, *more), settings = cells[place], labels.iloc[place].to_dict()
        titled = {key: value_title(key, value) for key, value in settings.items()}
        titled |= {"method": groups[place]["method"].iloc[-1] or titled["method"]} if "method" in titled else {}
        rows.append([*titled.values(), *map(str, cells[place])])
        record = {f"test_{key}" if key in ("mean", "deviation") else key: each for key, each in test.record().items()}
        records.append(
            settings
            | {"val_mean": val.mean, "val_deviation": val.deviation}
            | record
            | {each.column: each.mean for each in more}
        )
    for problem in set(problems):
        rivals = [(row, cells[place]) for row, place in enumerate(order) if problems[place] == problem]
        best |= best_of({(row, len(labels.columns) + at): cell for row, own in rivals for at, cell in enumerate(own)})

    shown = " or ".join(map(metrics.title, main))
    notes = [f"Mean {shown} ± deviation over seeds (number of runs)." + " Best on validation first." * by_validation]
    notes += [f"All rows: {shared}"] * bool(shared) + [origin] * bool(origin)
    untuned = sum(not each[0].tuned for each in cells)
    notes += [f"{untuned} of {len(cells)} rows start from no preset that a validation search tuned."] * bool(untuned)
    notes += cell_notes([each[0] for each in cells]) + protocol_notes(runs)
    header = [*map(key_title, labels), "Validation", "Test", *(f"Test {metrics.title(each)}" for each in others)]
    title = f"{shown[:1].upper()}{shown[1:]} by {_listed([key_title(key).lower() for key in labels])}"
    return Table(name, title, header, rows, pd.DataFrame(records), notes, len(labels.columns), best)


def _listed(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
