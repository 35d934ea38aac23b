"""Brings what an earlier release stored into today's form. Nothing else knows of an older format."""

import csv
import io
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from gasser.support.paths import CONF

if TYPE_CHECKING:
    from pandas import DataFrame

Record = dict[str, Any]

_MOVED_CLASSES = {"gasser.frameworks.supervised.Gcn": "gasser.frameworks.supervised.EndToEnd"}
_AUTO = "gasser.frameworks.auto.Auto"
_EXACT = "gasser.frameworks.cca_exact.CcaExact"
_PROPAGATED = "gasser.frameworks.propagated.Propagated"
_COMPRESSION = ("weights", "words", "mean", "axes", "squares")
# Format 2's `auto` named its channels and its choice by their places in these.
_CHANNELS = ["own", "smooth", "profile", "one_step", "two_steps", "outgoing", "incoming"]
_MIXTURES = {
    "own": {"own": 1},
    "smooth": {"smooth": 1},
    "own+smooth": {"own": 0.5, "smooth": 1},
    "profile": {"profile": 1},
    "all": {"own": 1, "smooth": 1, "one_step": 1, "two_steps": 1, "outgoing": 1, "incoming": 1, "profile": 2},
    "curved own": {"own": 1},
    "curved smooth": {"own": 0.5, "smooth": 1},
}
_SECOND_COLUMNS = {"embeddings": "z0", "predictions": "predicted", "clusters": "cluster", "links": "other"}
_RUNS_HEADER = b"experiment,method,dataset,seed,"


def result(stored: Record) -> Record:
    """A job's result.json."""
    if stored["format"] > 1 or "metrics" not in stored:
        return stored
    return stored | {"metric": stored["settings"]["metric"], "choices": stored["choices"] | {"task": "classify"}}


def receipt_lines(path: Path) -> list[bytes]:
    """Formats 1 and 2 have a file for each receipt."""
    content = path.read_bytes()
    return [content] if path.suffix == ".json" else content.splitlines()


def receipt(stored: Record) -> Record:
    """Format 1 called a receipt's problem `task`, and stored neither its method's name nor its control."""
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


def model(tensors: Record, notes: Record) -> tuple[Record, Record]:
    """A weights file. The model treats a graph as its own release did, so that it gives the numbers that it gave."""
    if notes["format"] > 2:
        return tensors, notes
    notes = notes | {
        "summary": {},
        "schema": _schema(notes.get("schema")),
        "framework": _framework(notes["framework"]),
    }
    if notes["format"] == 1:
        notes["no_head"] = "format 1 stored the encoder alone"
    moved = {}
    if "predictor" in notes:
        if notes["predictor"]["kind"] != "links":
            del notes["predictor"]["top"]
        bias = tensors.pop("head/bias")
        moved = {"head/weight": tensors.pop("head/weight"), "head/bias": bias}
        moved |= {"scorer/centre": tensors.pop("head/centre")}
        moved |= {"scorer/gain": bias.new_ones(1), "scorer/shift": bias.new_zeros(1)}
        notes |= {"head": {"_target_": "gasser.heads.linear.Linear"}, "normalisation": notes["form"]}
    state, notes["features"] = _blocks(notes["framework"]["_target_"], tensors)
    return moved | {f"features/{name}": tensor for name, tensor in state.items()}, notes


def _framework(described: Record) -> Record:
    target = described["_target_"]
    if target in (_AUTO, _EXACT, _PROPAGATED):  # these took a network's settings, and ignored them
        return {name: value for name, value in described.items() if name not in ("lr", "weight_decay", "patience")}
    return described | {"_target_": _MOVED_CLASSES.get(target, target)}


def _schema(stored: Record | None) -> Record:
    # Structural features followed the order of the rows, and took the weights in their own unit.
    schema: Record = (stored or {"features": "array"}) | {"by_id": False}
    for column in schema.get("columns", ()):
        if column["kind"] == "date":
            column["range"] = None
        if column["kind"] == "number":
            column["size"] = abs(column["mean"])
    return schema


def _blocks(framework: str, weights: Record) -> tuple[Record, Record]:
    """The blocks' tensors and notes, from the weights of what was one network."""
    if framework == _AUTO:
        return _auto_blocks(weights)
    if framework == _EXACT:
        return _exact_blocks(weights), {"blocks": ["own", "smooth"]}
    if framework == _PROPAGATED:
        return {}, {"blocks": ["propagated"]}
    return {f"encoder/{name}": tensor for name, tensor in weights.items()}, {"blocks": ["encoder"]}


def _exact_blocks(weights: Record, prefix: str = "") -> Record:
    own = {f"own/{name}": weights[f"{prefix}compression.{name}"] for name in _COMPRESSION}
    return own | {"smooth/weight": weights[f"{prefix}weight"], "smooth/length": weights[f"{prefix}length"]}


def _auto_blocks(weights: Record) -> tuple[Record, Record]:
    directed, smooth, choice = weights["flags"]
    blocks = _CHANNELS if directed else _CHANNELS[: _CHANNELS.index("outgoing")]
    tensors = _exact_blocks(weights, "exact.")
    tensors |= {"profile/quantiles": weights["profile.quantiles"], "profile/directed": directed.bool()}
    tensors |= {"frequencies": weights["frequencies"]}
    for name, length in zip(blocks, weights["lengths"], strict=False):
        tensors[f"lengths/{name}"] = length
    for name in blocks[blocks.index("one_step") :]:
        tensors[f"{name}/width"] = choice.new_tensor(len(weights["frequencies"]) // 2).long()
    name, mixed = list(_MIXTURES.items())[int(choice)]
    curved = name.startswith("curved")
    chosen = {"name": name, "meaning": name, "weights": mixed, "narrow": curved or name == "all", "curved": curved}
    return tensors, {"blocks": blocks, "choice": chosen, "simplest": "smooth" if smooth else "own", "local": []}


def unlisted_report(folder: Path) -> bool:
    """Whether `gasser-report` filled this folder before it kept a list of its files."""
    if not _starts_with(folder / "runs.csv", _RUNS_HEADER):
        return False
    return folder.name == "report" or _starts_with(folder / "report.md", b"# gasser report")


def unlisted_predictions(folder: Path) -> list[str]:
    """The files that `gasser-apply` wrote here before it kept a list, known by their columns and their line ends."""
    embeddings = _parquet_columns(folder / "embeddings.parquet")
    if len(embeddings) < 2 or embeddings != ["id", *(f"z{place}" for place in range(len(embeddings) - 1))]:
        return []
    names = ["embeddings.npy", "embeddings.parquet"]
    for table, second_column in _SECOND_COLUMNS.items():
        columns = _parquet_columns(folder / f"{table}.parquet")
        if len(columns) < 2 or not columns[1].startswith(second_column):
            continue
        header = io.StringIO()
        csv.writer(header).writerow(columns)
        if _starts_with(folder / f"{table}.csv", header.getvalue().encode()):
            names += [f"{table}.parquet", f"{table}.csv"]
    return names


def _parquet_columns(path: Path) -> list[str]:
    """No columns for a file that is absent, damaged or written by pandas."""
    import pyarrow.parquet

    try:
        schema = pyarrow.parquet.read_schema(path)
    except (OSError, ValueError):
        return []
    return [] if schema.metadata else schema.names


def _starts_with(path: Path, start: bytes) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(start)) == start


def _shipped_reports() -> dict[str, Record]:
    return {path.stem: yaml.safe_load(path.read_bytes())["report"] for path in CONF.glob("method/*.yaml")}
