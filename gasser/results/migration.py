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
# Format 2 called the PCA of the features `compression`. These are its tensors.
_COMPRESSION_TENSORS = ("weights", "words", "mean", "axes", "squares")
# Format 2's `auto` stored its blocks' norms in this order. A block is a group of feature columns.
_AUTO_BLOCKS = [
    "own",  # the principal components of a node's own features
    "smooth",  # those components, smoothed over the edges
    "profile",  # degrees and counts of non-zero features
    "one_step",  # this block and the rest aggregate the neighbours' components
    "two_steps",
    "outgoing",
    "incoming",
]
_DIRECTED_BLOCKS = ("outgoing", "incoming")  # only a directed graph has these
_NEIGHBOUR_BLOCKS = ("one_step", "two_steps", *_DIRECTED_BLOCKS)
# A mixture, now a `Candidate`, gives each block a weight. A "curved" mixture also has random Fourier features.
# Format 2 stored its chosen mixture as an index into this dict.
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


def upgrade_result(stored: Record) -> Record:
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


def upgrade_receipt(stored: Record) -> Record:
    """Converts a receipt, which records how a job ended.

    Formats 1 and 2 used the key `number` for what is now `setting_index`.
    Format 1 used the key `task` for what is now `problem`: the overrides that set the graph, the attack and the task.
    It lacked `name`, the method's name in tables, and `control`, the baseline method that it is compared with.
    """
    if "number" in stored:
        stored = stored | {"setting_index": stored["number"]}
    is_format_1 = "task" in stored
    if not is_format_1:
        return stored
    report = _builtin_reports().get(stored["method"], {})
    return stored | {
        "problem": stored["task"],
        "name": report.get("name", stored["method"]),
        "control": report.get("control"),
    }


def upgrade_runs(stored: "DataFrame") -> "DataFrame":
    """Converts a runs.csv that was read as text. Format 1 had no `task` or `control` column."""
    is_format_1 = "task" not in stored.columns
    if not is_format_1:
        return stored
    reports = _builtin_reports()
    control_names = {}  # by the method's display name
    for report in reports.values():
        if "control" in report:
            control_report = reports[report["control"]]
            control_names[report["name"]] = control_report["name"]
    return stored.assign(task="classify", control=stored["method"].map(control_names).fillna(""))


def upgrade_model(tensors: Record, metadata: Record) -> tuple[Record, Record]:
    """Converts a weights file. The model keeps its release's preprocessing, so that its outputs do not change."""
    if metadata["format"] > 2:
        return tensors, metadata
    framework = _upgrade_framework(metadata["framework"])
    state_dict = {name: tensor for name, tensor in tensors.items() if not name.startswith("head/")}
    block_tensors, block_metadata = _split_into_blocks(framework["_target_"], state_dict)
    new_tensors = {f"features/{name}": tensor for name, tensor in block_tensors.items()}
    new_metadata = metadata | {
        "summary": {},
        "schema": _upgrade_schema(metadata.get("schema")),
        "framework": framework,
        "features": block_metadata,
    }
    if metadata["format"] == 1:
        new_metadata["no_predictor_reason"] = "format 1 stored the encoder alone"
    if "predictor" in metadata:
        new_tensors |= _upgrade_head_tensors(tensors)
        new_metadata |= _upgrade_head_metadata(metadata)
    return new_tensors, new_metadata


def _upgrade_head_tensors(tensors: Record) -> Record:
    """Format 2 did not calibrate a head's scores, which equals a gain of 1 and a shift of 0."""
    bias = tensors["head/bias"]
    return {
        "head/weight": tensors["head/weight"],
        "head/bias": bias,
        "scorer/centre": tensors["head/centre"],
        "scorer/gain": bias.new_ones(1),
        "scorer/shift": bias.new_zeros(1),
    }


def _upgrade_head_metadata(metadata: Record) -> Record:
    """Format 2's heads were all linear, and it called the normalisation of their inputs `form`."""
    predictor = dict(metadata["predictor"])
    if predictor["kind"] != "links":
        del predictor["top"]  # the number of links to list for each node, which only a link predictor now has
    head = {"_target_": "gasser.heads.linear.Linear"}
    return {"predictor": predictor, "head": head, "normalisation": metadata["form"]}


def _upgrade_framework(description: Record) -> Record:
    target = description["_target_"]
    if target in (_AUTO, _CCA_EXACT, _PROPAGATED):  # these accepted optimiser settings, and ignored them
        return {name: value for name, value in description.items() if name not in ("lr", "weight_decay", "patience")}
    return description | {"_target_": _MOVED_CLASSES.get(target, target)}


def _upgrade_schema(stored: Record | None) -> Record:
    # `by_id=False` keeps the old structural features, which depended on row order and on the edge weights' unit.
    schema: Record = (stored or {"features": "array"}) | {"by_id": False}
    for column in schema.get("columns", ()):
        if column["kind"] == "date":
            column["range"] = None  # the training dates' range was not recorded
        if column["kind"] == "number":
            column["size"] = abs(column["mean"])  # a typical magnitude was not recorded either
    return schema


def _split_into_blocks(framework: str, state_dict: Record) -> tuple[Record, Record]:
    """Splits the old single state dict into feature blocks. Returns their tensors and their metadata."""
    if framework == _AUTO:
        return _upgrade_auto(state_dict)
    if framework == _CCA_EXACT:
        return _cca_exact_tensors(state_dict), {"blocks": ["own", "smooth"]}
    if framework == _PROPAGATED:
        return {}, {"blocks": ["propagated"]}
    return {f"encoder/{name}": tensor for name, tensor in state_dict.items()}, {"blocks": ["encoder"]}


def _cca_exact_tensors(state_dict: Record, prefix: str = "") -> Record:
    own = {f"own/{name}": state_dict[f"{prefix}compression.{name}"] for name in _COMPRESSION_TENSORS}
    smooth = {f"smooth/{name}": state_dict[prefix + name] for name in ("weight", "length")}
    return own | smooth


def _upgrade_auto(state_dict: Record) -> tuple[Record, Record]:
    is_directed, neighbours_are_similar, mixture_index = state_dict["flags"].tolist()
    blocks = [block for block in _AUTO_BLOCKS if is_directed or block not in _DIRECTED_BLOCKS]
    metadata = {
        "blocks": blocks,
        "choice": _candidate_fields(list(_MIXTURES)[int(mixture_index)]),
        "simplest": "smooth" if neighbours_are_similar else "own",  # the candidate that is tried first
        "local": [],  # the blocks that exist only on the training graph
    }
    return _auto_tensors(state_dict, blocks, bool(is_directed)), metadata


def _auto_tensors(state_dict: Record, blocks: list[str], is_directed: bool) -> Record:
    import torch  # imported late, since reading a result must not need it

    tensors = _cca_exact_tensors(state_dict, prefix="exact.")
    tensors["profile/quantiles"] = state_dict["profile.quantiles"]
    tensors["profile/directed"] = torch.tensor(is_directed)
    tensors["frequencies"] = state_dict["frequencies"]  # of the random Fourier features: (2 × width, 2 × width)
    width = len(state_dict["frequencies"]) // 2
    for index, block in enumerate(blocks):
        tensors[f"lengths/{block}"] = state_dict["lengths"][index]  # the norm of a typical row
        if block in _NEIGHBOUR_BLOCKS:
            tensors[f"{block}/width"] = torch.tensor(width)
    return tensors


def _candidate_fields(mixture: str) -> Record:
    """The fields of the `Candidate` that equals one of format 2's mixtures."""
    has_fourier_features = mixture.startswith("curved")
    return {
        "name": mixture,
        "meaning": mixture,  # a description for the log
        "weights": _MIXTURES[mixture],
        "narrow": has_fourier_features or mixture == "all",  # whether only each block's leading columns are used
        "curved": has_fourier_features,
    }


def is_legacy_report(folder: Path) -> bool:
    """Whether an earlier release's `gasser-report`, which kept no manifest of its files, wrote this folder."""
    if not _file_starts_with(folder / "runs.csv", _RUNS_HEADER):
        return False
    return folder.name == "report" or _file_starts_with(folder / "report.md", b"# gasser report")


def legacy_apply_files(folder: Path) -> list[str]:
    """The files that an earlier `gasser-apply`, which kept no manifest, wrote. They are recognised by their headers."""
    embedding_columns = _parquet_columns(folder / "embeddings.parquet")
    width = len(embedding_columns) - 1  # without the id column
    expected_columns = ["id"] + [f"z{index}" for index in range(width)]
    if width < 1 or embedding_columns != expected_columns:
        return []
    names = ["embeddings.npy", "embeddings.parquet"]
    for table, second_column in _SECOND_COLUMNS.items():
        columns = _parquet_columns(folder / f"{table}.parquet")
        if len(columns) < 2 or not columns[1].startswith(second_column):
            continue
        header = io.StringIO()
        csv.writer(header).writerow(columns)  # ends with CRLF, as the old files' lines did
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


def _builtin_reports() -> dict[str, Record]:
    """The `report:` block of each built-in method, by the method's name."""
    return {path.stem: yaml.safe_load(path.read_bytes())["report"] for path in CONF.glob("method/*.yaml")}
