"""Converts files of formats 1 and 2, from earlier releases, to the current format. No other module knows of them."""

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
_CCA_EXACT = "gasser.frameworks.cca_exact.CcaExact"
_PROPAGATED = "gasser.frameworks.propagated.Propagated"
_COMPRESSION_TENSORS = ("weights", "words", "mean", "axes", "squares")
# Format 2's `auto` stored its channels and its chosen mixture as indices into these two. The names are stored keys.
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
# How the second column's name starts, in each table that `gasser-apply` wrote.
_SECOND_COLUMNS = {"embeddings": "z0", "predictions": "predicted", "clusters": "cluster", "links": "other"}
_RUNS_HEADER = b"experiment,method,dataset,seed,"


def result(stored: Record) -> Record:
    """Converts a job's result.json. Format 1 had one task and one probe, so it recorded neither as a choice."""
    if stored["format"] > 1 or "metrics" not in stored:
        return stored
    return stored | {
        "metric": stored["settings"]["metric"],
        "choices": stored["choices"] | {"task": "classify", "probe": "logistic"},
        "settings": stored["settings"] | {"task": {}},
    }


def receipt_lines(path: Path) -> list[bytes]:
    """The JSON text of each receipt in a file. Formats 1 and 2 have one .json file per receipt, not one line."""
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
    """Converts a runs.csv that was read as text. Format 1 had no `task` or `control` column."""
    if "task" in stored:
        return stored
    reports = _shipped_reports()
    controls = {
        report["name"]: reports[report["control"]]["name"] for report in reports.values() if "control" in report
    }
    return stored.assign(task="classify", control=stored["method"].map(controls).fillna(""))


def model(tensors: Record, notes: Record) -> tuple[Record, Record]:
    """Converts a weights file. The model keeps its release's preprocessing, so that its outputs do not change."""
    if notes["format"] > 2:
        return tensors, notes
    notes = notes | {
        "summary": {},
        "schema": _schema(notes.get("schema")),
        "framework": _framework(notes["framework"]),
    }
    if notes["format"] == 1:
        notes["no_head"] = "format 1 stored the encoder alone"
    head_tensors = {}
    if "predictor" in notes:
        if notes["predictor"]["kind"] != "links":
            del notes["predictor"]["top"]
        bias = tensors.pop("head/bias")
        head_tensors = {
            "head/weight": tensors.pop("head/weight"),
            "head/bias": bias,
            "scorer/centre": tensors.pop("head/centre"),
            "scorer/gain": bias.new_ones(1),
            "scorer/shift": bias.new_zeros(1),
        }
        notes |= {"head": {"_target_": "gasser.heads.linear.Linear"}, "normalisation": notes["form"]}
    state, notes["features"] = _blocks(notes["framework"]["_target_"], tensors)
    return head_tensors | {f"features/{name}": tensor for name, tensor in state.items()}, notes


def _framework(description: Record) -> Record:
    target = description["_target_"]
    if target in (_AUTO, _CCA_EXACT, _PROPAGATED):  # these accepted optimiser settings, and ignored them
        return {name: value for name, value in description.items() if name not in ("lr", "weight_decay", "patience")}
    return description | {"_target_": _MOVED_CLASSES.get(target, target)}


def _schema(stored: Record | None) -> Record:
    # `by_id=False` keeps the old structural features, which depended on row order and on the edge weights' unit.
    schema: Record = (stored or {"features": "array"}) | {"by_id": False}
    for column in schema.get("columns", ()):
        if column["kind"] == "date":
            column["range"] = None
        if column["kind"] == "number":
            column["size"] = abs(column["mean"])
    return schema


def _blocks(framework: str, weights: Record) -> tuple[Record, Record]:
    """Splits the old single state dict into feature blocks. Returns their tensors and their notes."""
    if framework == _AUTO:
        return _auto_blocks(weights)
    if framework == _CCA_EXACT:
        return _exact_blocks(weights), {"blocks": ["own", "smooth"]}
    if framework == _PROPAGATED:
        return {}, {"blocks": ["propagated"]}
    return {f"encoder/{name}": tensor for name, tensor in weights.items()}, {"blocks": ["encoder"]}


def _exact_blocks(weights: Record, prefix: str = "") -> Record:
    compression = {f"own/{name}": weights[f"{prefix}compression.{name}"] for name in _COMPRESSION_TENSORS}
    return compression | {"smooth/weight": weights[f"{prefix}weight"], "smooth/length": weights[f"{prefix}length"]}


def _auto_blocks(weights: Record) -> tuple[Record, Record]:
    is_directed, is_smooth_simplest, mixture_index = weights["flags"]
    blocks = _CHANNELS if is_directed else _CHANNELS[: _CHANNELS.index("outgoing")]
    tensors = _exact_blocks(weights, "exact.")
    tensors |= {"profile/quantiles": weights["profile.quantiles"], "profile/directed": is_directed.bool()}
    tensors |= {"frequencies": weights["frequencies"]}
    for name, length in zip(blocks, weights["lengths"], strict=False):
        tensors[f"lengths/{name}"] = length
    width = len(weights["frequencies"]) // 2
    for name in blocks[blocks.index("one_step") :]:
        tensors[f"{name}/width"] = mixture_index.new_tensor(width).long()
    name, mixture_weights = list(_MIXTURES.items())[int(mixture_index)]
    is_curved = name.startswith("curved")
    is_narrow = is_curved or name == "all"
    choice = {"name": name, "meaning": name, "weights": mixture_weights, "narrow": is_narrow, "curved": is_curved}
    simplest = "smooth" if is_smooth_simplest else "own"
    return tensors, {"blocks": blocks, "choice": choice, "simplest": simplest, "local": []}


def unlisted_report(folder: Path) -> bool:
    """Whether an earlier release's `gasser-report`, which kept no manifest of its files, wrote this folder."""
    if not _file_starts_with(folder / "runs.csv", _RUNS_HEADER):
        return False
    return folder.name == "report" or _file_starts_with(folder / "report.md", b"# gasser report")


def unlisted_predictions(folder: Path) -> list[str]:
    """The files that an earlier `gasser-apply`, which kept no manifest, wrote: recognised by columns and CRLF."""
    embeddings = _parquet_columns(folder / "embeddings.parquet")
    if len(embeddings) < 2 or embeddings != ["id", *(f"z{index}" for index in range(len(embeddings) - 1))]:
        return []
    names = ["embeddings.npy", "embeddings.parquet"]
    for table, second_column in _SECOND_COLUMNS.items():
        columns = _parquet_columns(folder / f"{table}.parquet")
        if len(columns) < 2 or not columns[1].startswith(second_column):
            continue
        header = io.StringIO()
        csv.writer(header).writerow(columns)
        if _file_starts_with(folder / f"{table}.csv", header.getvalue().encode()):
            names += [f"{table}.parquet", f"{table}.csv"]
    return names


def _parquet_columns(path: Path) -> list[str]:
    """The file's column names. Empty if it is missing, damaged or written by pandas, which adds metadata."""
    import pyarrow.parquet

    try:
        schema = pyarrow.parquet.read_schema(path)
    except (OSError, ValueError):
        return []
    return [] if schema.metadata else schema.names


def _file_starts_with(path: Path, start: bytes) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(start)) == start


def _shipped_reports() -> dict[str, Record]:
    """The `report:` block of each shipped method, by the method's name."""
    return {path.stem: yaml.safe_load(path.read_bytes())["report"] for path in CONF.glob("method/*.yaml")}
