"""`gasser-apply`: writes a stored model's embeddings and predictions for new files. It trains nothing."""

import argparse
import logging
import re
import signal
import sys
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from gasser import checks
from gasser.errors import GasserError
from gasser.evaluation import names
from gasser.reading.keys import Keys, path_of, sources_in
from gasser.results import migration
from gasser.results.owned import NO_ORIGIN, OwnedFolder
from gasser.support.files import describe_error, write_json

if TYPE_CHECKING:
    from torch import Tensor

    from gasser.embedder import Embedder
    from gasser.graph import Graph

Scores = dict[str, dict[str, float]]  # by group of examples, then by metric

# Describes each group of labelled examples that `Embedder.scores` scores separately.
_GROUP_DESCRIPTIONS = {
    "new": "that are new to the model",
    "seen": "that had labels in training, which is no fair test",
    "all": "that may include those trained on",
}


def main() -> None:
    parser = argparse.ArgumentParser("gasser-apply", description=__doc__)
    parser.add_argument("model", type=Path, help="a job's folder, or a file that Embedder.save wrote")
    parser.add_argument(
        "edges", type=_parse_files, help="an edge table, a [list,of,them], a whole graph or a set of graphs"
    )
    parser.add_argument("nodes", type=_parse_files, nargs="?", help="a node table, or one for each kind: {KIND: FILE}")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder to write")
    parser.add_argument("--pairs", type=Path, metavar="FILE", help="pairs of nodes, for a model of links to score")
    parser.add_argument("--device", default="auto")
    parser.add_argument(
        "--set",
        nargs="+",
        default=[],
        metavar="KEY=VALUE",
        action="extend",
        help="keys of dataset=file that differ from the job's, or allow_shift=true",
    )
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    logging.basicConfig(handlers=[handler])
    logging.getLogger("gasser").setLevel(logging.INFO)
    try:
        apply(parser.parse_args())
    except (GasserError, OSError) as error:
        sys.exit(f"Error: {_with_set_flags(describe_error(error, '--out'))}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


def _parse_files(text: str) -> Path | list[Path] | dict[str, Path]:
    """Parses `FILE`, `[FILE,FILE]` or `{KIND: FILE}`, as train.py's `dataset.path` and `dataset.nodes` take them."""
    is_list = text.startswith("[") and text.endswith("]")
    is_mapping = text.startswith("{") and text.endswith("}")
    if not (is_list or is_mapping) or Path(text).exists():
        return Path(text)
    # Splits at the commas that are outside quotes.
    entries = [entry.strip() for entry in re.findall(r"""(?:"[^"]*"|'[^']*'|[^,])+""", text[1:-1])]
    if is_list:
        return [Path(entry.strip("'\"")) for entry in entries]
    pairs = [entry.partition(":") for entry in entries]
    return {name.strip(): Path(file.strip(" '\"")) for name, _, file in pairs}


def _with_set_flags(message: str) -> str:
    """Rewrites a message's advice from train.py's syntax to this command's.

    For example, `set 'dataset.ignore=[a,b]'` becomes `give --set 'ignore=[a,b]'`.
    """
    keys = "|".join(["graphs", *(field.name for field in fields(Keys))])
    message = re.sub(rf"""(?P<quote>['"]?)\bdataset\.(?P<key>{keys})\b""", r"--set \g<quote>\g<key>", message)
    return message.replace("set --set", "give --set").replace("Set --set", "Give --set")


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return _with_set_flags(record.getMessage())


def apply(arguments: argparse.Namespace) -> None:
    from gasser.api import load  # imports torch

    settings = dict(_parse_setting(setting) for setting in arguments.set)
    if (arguments.out / "result.json").exists():
        raise GasserError(f"{arguments.out} is a job's folder, whose files would be replaced: give --out another.")
    allow_shift = settings.pop("allow_shift", False)
    checks.flag("allow_shift", allow_shift)
    model = load(arguments.model, arguments.device)
    table_name = _prediction_table_name(model, arguments.pairs)
    folder = _checked_folder(arguments, settings, table_name)

    # Everything is computed before the folder is created, so that a failure leaves nothing behind.
    graph = _read_graph(arguments, settings, model)
    data = model.read(graph, allow_shift)
    has_head = model.predictor is not None
    scores = model.scores(data) if has_head else {}
    # If the graph cannot be embedded, a head may still predict. Without a head, `data.embeddings` raises the error.
    predictions_only = has_head and not data.can_embed
    embeddings = None if predictions_only else data.embeddings.cpu()
    predictions = {table_name: model.table(data, arguments.pairs)} if table_name else {}

    _write_outputs(folder, data.graph, embeddings, predictions, scores)
    if not has_head:
        print(model.why_no_head)
    _print_scores(scores, data.graph.noun)


def _prediction_table_name(model: "Embedder", pairs: Path | None) -> str | None:
    if pairs is not None:
        return "scored_pairs"
    return None if model.predictor is None else model.predictor.table_name


def _checked_folder(arguments: argparse.Namespace, settings: dict[str, Any], table_name: str | None) -> OwnedFolder:
    """The output folder. Raises if writing the tables would replace an input, or a file that gasser did not write."""
    inputs = []
    for files in (arguments.model, arguments.edges, arguments.nodes, arguments.pairs, path_of(settings.get("graphs"))):
        inputs += sources_in(files)
    legacy_files = migration.legacy_apply_files(arguments.out)  # older releases wrote no manifest of their files
    folder = OwnedFolder(arguments.out, "--out", inputs, is_legacy_file=lambda name: name in legacy_files)
    folder.check(["embeddings.csv", "embeddings.parquet"])
    if table_name:
        folder.check([f"{table_name}.csv", f"{table_name}.parquet"])
    return folder


def _read_graph(arguments: argparse.Namespace, settings: dict[str, Any], model: "Embedder") -> "Graph":
    """Reads the new files with the keys and the column encoding that were used in training. --set overrides a key."""
    from gasser.datasets.file import File  # imports torch

    # A model that was not trained on files has no schema. It takes its features as a plain matrix.
    schema = model.trained.schema or {"features": "array"}
    keys = {"nodes": arguments.nodes} | schema.get("keys", {}) | settings
    dataset = File.with_keys(arguments.edges, keys)
    contents = dataset.contents(schema)
    graph = contents.graph(schema)
    return replace(graph, user_directed=dataset.directed)


def _write_outputs(
    folder: OwnedFolder, graph: "Graph", embeddings: "Tensor | None", tables: dict[str, Any], scores: Scores
) -> None:
    from gasser.results.artifacts import save_embeddings, write_table  # imports torch

    # The files of an earlier gasser-apply are deleted. Their origin is "apply", or NO_ORIGIN for an older release.
    with folder.writing("apply", is_stale=lambda origin: origin in ("apply", NO_ORIGIN)) as scratch:
        if embeddings is not None:
            save_embeddings(scratch, embeddings, graph)
        for name, columns in tables.items():
            write_table(scratch / name, columns)
        if scores:
            write_json(scratch / "scores.json", scores)
    written = list(tables) if embeddings is None else ["embeddings", *tables]
    print(f"Wrote the {' and the '.join(written)} of {graph.num_examples:,} {graph.noun}s in {folder.path}")


def _print_scores(scores: Scores, noun: str) -> None:
    for group, group_scores in scores.items():
        metrics = dict(group_scores)
        num_examples = metrics.pop("nodes")  # the key is "nodes" even if the examples are graphs
        texts = [f"{names.title(name)} {names.format_value(name, value)}" for name, value in metrics.items()]
        print(f"On {num_examples:,} labelled {noun}s {_GROUP_DESCRIPTIONS[group]}: {', '.join(texts)}")


def _parse_setting(setting: str) -> tuple[str, Any]:
    key, equals, value = setting.partition("=")
    if equals:
        with suppress(yaml.YAMLError):
            return key.removeprefix("dataset."), _parse_value(value)
    raise GasserError(f"--set cannot read {setting!r}: write KEY=VALUE, as in decimal=comma.")


def _parse_value(text: str) -> Any:
    """Parses a value as train.py does: in a list, `no` and `on` are words and not YAML's booleans."""
    value = yaml.safe_load(text)
    if not isinstance(value, list):
        return value
    # In a list, integers are column positions. Any other item is kept as the text that was typed.
    raw_texts = yaml.load(text, yaml.BaseLoader)
    items = []
    for parsed, raw_text in zip(value, raw_texts, strict=True):
        is_position = isinstance(parsed, int) and not isinstance(parsed, bool)
        items.append(parsed if is_position else raw_text)
    return items


if __name__ == "__main__":
    main()
