"""Brings what an earlier release stored into today's form. Nothing else knows of an older format.

A migrated model treats a graph as its own release did, so that it gives the numbers that it gave.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from gasser.support.paths import CONF

if TYPE_CHECKING:
    from pandas import DataFrame

Record = dict[str, Any]

_MOVED_CLASSES = {"gasser.frameworks.supervised.Gcn": "gasser.frameworks.supervised.EndToEnd"}
# Structural features followed the order of the rows, and took the weights in their own unit.
_OLD_STRUCTURE: Record = {"by_id": False}
_RUNS_HEADER = b"experiment,method,dataset,seed,"


def result(stored: Record) -> Record:
    """A job's result.json."""
    if stored["format"] > 1 or "metrics" not in stored:
        return stored
    return stored | {"metric": stored["settings"]["metric"], "choices": stored["choices"] | {"task": "classify"}}


def receipt(stored: Record) -> Record:
    if "task" not in stored:
        return stored
    report = _shipped_reports().get(stored["method"], {})
    return stored | {
        "problem": stored["task"],
        "name": report.get("name", stored["method"]),
        "control": report.get("control"),
    }


def runs(stored: "DataFrame") -> "DataFrame":
    """A runs.csv, read as text."""
    if "task" in stored:
        return stored
    reports = _shipped_reports()
    controls = {
        report["name"]: reports[report["control"]]["name"] for report in reports.values() if "control" in report
    }
    return stored.assign(task="classify", control=stored["method"].map(controls).fillna(""))


def model(notes: Record) -> Record:
    """The notes of a weights file."""
    if notes["format"] > 2:
        return notes
    target = notes["framework"]["_target_"]
    notes = notes | {"framework": notes["framework"] | {"_target_": _MOVED_CLASSES.get(target, target)}}
    if notes["format"] == 1:
        notes["no_head"] = "format 1 stored the encoder alone"
    schema: Record = (notes.get("schema") or {"features": "array"}) | _OLD_STRUCTURE
    if "columns" in schema:
        schema["columns"] = [_column(column) for column in schema["columns"]]
    return notes | {"schema": schema, "summary": None}


def _column(column: Record) -> Record:
    if column["kind"] == "date":
        return column | {"range": None}
    if column["kind"] == "number":
        return column | {"size": abs(column["mean"])}
    return column


def unlisted_report(folder: Path) -> bool:
    """Whether `gasser-report` filled this folder before it kept a list of its files."""
    if not _starts_with(folder / "runs.csv", _RUNS_HEADER):
        return False
    return folder.name == "report" or _starts_with(folder / "report.md", b"# gasser report")


def unlisted_predictions(folder: Path) -> list[str]:
    """The files that `gasser-apply` wrote here before it kept a list. It wrote each table as Parquet too."""
    if not ((folder / "embeddings.npy").exists() and (folder / "embeddings.parquet").exists()):
        return []
    names = ["embeddings.npy"]
    for table in ("embeddings", "predictions", "clusters", "links"):
        if (folder / f"{table}.parquet").exists() and _starts_with(folder / f"{table}.csv", b"id,"):
            names += [f"{table}.parquet", f"{table}.csv"]
    return [*names, "embeddings.parquet"]


def _starts_with(path: Path, start: bytes) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(start)) == start


def _shipped_reports() -> dict[str, Record]:
    return {path.stem: yaml.safe_load(path.read_bytes())["report"] for path in CONF.glob("method/*.yaml")}
