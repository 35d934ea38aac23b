"""Shared by the tests of users' files."""

import logging
import re
import shlex

import pytest
import yaml

from gasser.datasets.file import File
from gasser.errors import GasserError


def read(folder, edges, nodes=None, name="edges.csv", like=None, **keys):
    for file, content in ((name, edges), ("nodes.csv", nodes)):
        if content is not None:
            (folder / file).write_bytes(content.encode() if isinstance(content, str) else content)
    file = File(path=folder / name, nodes=nodes and folder / "nodes.csv", **keys)
    return file.read(folder) if like is None else file.read_with_schema(like)


def with_columns(folder, columns, **keys):
    """A path of nodes 0, 1, 2..., with these columns of text."""
    rows = list(zip(*columns.values(), strict=True))
    nodes = "\t".join(["id", *columns]) + "\n" + "".join("\t".join([str(i), *row]) + "\n" for i, row in enumerate(rows))
    return read(folder, "source,target\n" + "".join(f"{i},{i + 1}\n" for i in range(len(rows) - 1)), nodes, **keys)


def pairs(graph):
    return {frozenset(graph.node_ids[end] for end in edge) for edge in graph.edges.T.tolist()}


def warnings_of(caplog):
    """Those since the last call."""
    told = "\n".join(record.getMessage() for record in caplog.records if record.levelno >= logging.WARNING)
    caplog.clear()
    return told


def advised(message):
    """The settings that a message spells out, as the shell and the command line would read them."""
    found = re.findall(r"""'dataset\.\w+=[^']*'|"dataset\.\w+=[^"]*"|dataset\.\w+=[\w-]+""", message)
    settings = [shlex.split(setting)[0].removeprefix("dataset.").partition("=") for setting in found]
    return [(key, yaml.safe_load(value)) for key, _, value in settings if value != "NAME"]


def refusal(reader, *arguments, **keys):
    with pytest.raises(GasserError) as refused:
        reader(*arguments, **keys)
    return str(refused.value)
