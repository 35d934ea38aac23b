"""`gasser-apply`: writes a stored model's embeddings and predictions for new files. It trains nothing."""

import argparse
import logging
import re
import signal
import sys
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import yaml

from gasser import checks
from gasser.errors import GasserError
from gasser.evaluation import names
from gasser.reading.keys import Keys, path_of, sources_in
from gasser.results import migration
from gasser.results.owned import NO_ORIGIN, OwnedFolder
from gasser.support.files import describe, write_json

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
        sys.exit(f"Error: {_with_set_flags(describe(error, '--out'))}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


def _parse_files(text: str) -> Path | list[Path] | dict[str, Path]:
    """Parses `FILE`, `[FILE,FILE]` or `{KIND: FILE}`, as train.py's `dataset.path` and `dataset.nodes` take them."""
    is_bracketed = text[:1] + text[-1:] in ("[]", "{}")
    if not is_bracketed or Path(text).exists():
        return Path(text)
    # Splits at the commas that are outside quotes.
    entries = [entry.strip() for entry in re.findall(r"""(?:"[^"]*"|'[^']*'|[^,])+""", text[1:-1])]
    if text[0] == "[":
        return [Path(entry.strip("'\"")) for entry in entries]
    pairs = [entry.partition(":") for entry in entries]
    return {name.strip(): Path(file.strip(" '\"")) for name, _, file in pairs}


def _with_set_flags(message: str) -> str:
    """Rewrites a message's advice from train.py's `dataset.KEY=VALUE` to this command's `--set KEY=VALUE`."""
    keys = "|".join(["graphs", *(field.name for field in fields(Keys))])
    message = re.sub(rf"""(['"]?)\bdataset\.({keys})\b""", r"--set \1\2", message)
    return message.replace("set --set", "give --set").replace("Set --set", "Give --set")


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return _with_set_flags(record.getMessage())


def apply(arguments: argparse.Namespace) -> None:
    from gasser.api import load  # imports torch
    from gasser.datasets.file import File
    from gasser.results.artifacts import save_embeddings, write_table

    out = arguments.out
    keys = dict(_parse_setting(setting) for setting in arguments.set)
    if (out / "result.json").exists():
        raise GasserError(f"{out} is a job's folder, whose files would be replaced: give --out another.")
    allow_shift = keys.pop("allow_shift", False)
    checks.flag("allow_shift", allow_shift)
    model = load(arguments.model, arguments.device)
    prediction_table = None if model.predictor is None else model.predictor.table_name
    if arguments.pairs is not None:
        prediction_table = "scored_pairs"
    tables = ["embeddings", prediction_table] if prediction_table else ["embeddings"]
    input_arguments = (arguments.model, arguments.edges, arguments.nodes, arguments.pairs, path_of(keys.get("graphs")))
    inputs = [path for files in input_arguments for path in sources_in(files)]
    unlisted = migration.unlisted_predictions(out)
    folder = OwnedFolder(out, "--out", inputs, unlisted=lambda name: name in unlisted)
    folder.check(f"{table}{suffix}" for table in tables for suffix in (".csv", ".parquet"))

    # The new files are read with the keys that were used in training, unless --set overrides them.
    schema = model.trained.schema or {"features": "array"}
    trained_keys = schema.get("keys", {})
    files = File.with_keys(arguments.edges, {"nodes": arguments.nodes} | trained_keys | keys)
    graph = replace(files.contents(schema).graph(schema), stated_directed=files.directed)
    new_data = model.read(graph, allow_shift)
    graph = new_data.graph
    # Some heads predict without embeddings. One that needs them raises its own error below.
    if not new_data.can_embed and model.predictor is not None:
        tables.remove("embeddings")
    scores = {} if model.predictor is None else model.scores(new_data)
    # All that can fail comes before the folder is made.
    embeddings = new_data.embeddings.cpu() if "embeddings" in tables else None
    predictions = model.table(new_data, arguments.pairs) if prediction_table else {}
    with folder.writing("apply", stale=lambda origin: origin in ("apply", NO_ORIGIN)) as scratch:
        if embeddings is not None:
            save_embeddings(scratch, embeddings, graph)
        if prediction_table:
            write_table(scratch / prediction_table, predictions)
        if scores:
            write_json(scratch / "scores.json", scores)
    print(f"Wrote the {' and the '.join(tables)} of {graph.num_examples:,} {graph.noun}s in {out}")
    if model.predictor is None:
        print(model.why_no_head)
    for group, metrics in scores.items():
        values = [
            f"{names.title(name)} {names.shown(name, value)}" for name, value in metrics.items() if name != "nodes"
        ]
        print(f"On {metrics['nodes']:,} labelled {graph.noun}s {_GROUP_DESCRIPTIONS[group]}: {', '.join(values)}")


def _parse_setting(line: str) -> tuple[str, Any]:
    key, equals, value = line.partition("=")
    if equals:
        with suppress(yaml.YAMLError):
            return key.removeprefix("dataset."), _parse_value(value)
    raise GasserError(f"--set cannot read {line!r}: write KEY=VALUE, as in decimal=comma.")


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
