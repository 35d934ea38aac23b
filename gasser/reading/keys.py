"""The settings that say how a user's files are read."""

import io
import os
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

from gasser import checks

Column = str | int  # a name in any letter case, or a position from 0; -1 is the last

COLUMN_LISTS = ("ignore", "categories", "dates", "keep")  # which may name columns of either table
_REQUIRED = ("source", "target", "id")
_NOT_STORED = ("decimal", "sheet")  # in a model, since they may differ from one month's files to the next
_UNQUOTED = re.compile(r"[\w./:+-]+( [\w./:+-]+)*", re.ASCII)  # a value that needs no quotes on the command line


@dataclass(kw_only=True)
class Keys:
    """docs/files.md describes each. None means "find out", except that it leaves an optional column unread."""

    source: Column = "source"
    target: Column = "target"
    weight: Column | None = "weight"
    time: Column | None = None
    id: Column = "id"
    label: Column | Sequence[Column] | None = "label"
    split: Column | None = "split"
    relation: Column | None = None
    ends: Mapping[str, Sequence[str]] | None = None
    kind: str | None = None
    paths: Sequence[str] = ()
    graph: Column | None = None
    smiles: Column | None = None
    scaffolds: bool = True
    ignore: Sequence[Column] = ()
    categories: Sequence[Column] = ()
    dates: Sequence[Column] = ()
    keep: Sequence[Column] = ()
    edge_features: bool = True
    missing: Sequence[str] = ()
    unlabelled: Sequence[str] | None = None
    label_separator: str | None = None
    bipartite: bool | None = None
    numeric_ids: bool | None = None
    exact_ids: bool = False
    layout: str = "auto"
    header: bool | None = None
    nodes_header: bool | None = None
    comments: bool | None = None
    sheet: Sequence[str] = ()
    decimal: str = "auto"
    day_first: bool | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        for name in COLUMN_LISTS:
            setattr(self, name, self.columns(name))
        for name in ("missing", "sheet", "paths"):
            setattr(self, name, _words(getattr(self, name)))
        if self.ends is not None:
            if not isinstance(self.ends, Mapping) or any(len(_as_tuple(kinds)) != 2 for kinds in self.ends.values()):
                raise checks.refuse("ends", self.ends, "two kinds for each relation, as in {cites: [paper,paper]}")
            self.ends = {str(name): list(_words(kinds)) for name, kinds in self.ends.items()}
        if self.unlabelled is not None:
            self.unlabelled = _words(self.unlabelled)
        if checks.is_list(self.label):
            labels = _as_tuple(self.label)
            self.label = labels if len(labels) > 1 else next(iter(labels), None)
        for name in (*_REQUIRED, "time", "relation", "graph", "smiles"):
            column = getattr(self, name)
            if checks.is_list(column) or (column is None and name in _REQUIRED):
                raise checks.refuse(name, column, "one column's name or position")
        for key in fields(Keys):
            if key.type is bool or (key.type == bool | None and getattr(self, key.name) is not None):
                checks.flag(key.name, getattr(self, key.name))
        checks.choice("layout", self.layout, ("auto", "edges", "adjacency_list", "matrix"))
        checks.choice("decimal", self.decimal, ("auto", "point", "comma"))
        if self.label_separator is not None and not (isinstance(self.label_separator, str) and self.label_separator):
            raise checks.refuse("label_separator", self.label_separator, "the text between labels, or none")
        if self.encoding is not None:
            self.encoding = str(self.encoding)
            try:
                io.TextIOWrapper(io.BytesIO(), self.encoding)
            except (LookupError, ValueError) as error:
                raise checks.refuse("encoding", self.encoding, "one that Python knows, such as shift_jis") from error

    @property
    def label_columns(self) -> tuple[Column, ...]:
        return _as_tuple(self.label)

    def columns(self, setting: str) -> tuple[Column, ...]:
        return _as_tuple(getattr(self, setting))

    def without_labels(self) -> Self:
        """The keys for a kind that is not predicted, whose labels and split must not become features."""
        return replace(self, label=None, split=None, ignore=[*self.ignore, *self.label_columns, *self.columns("split")])

    def for_edges(self) -> Self:
        """The keys for an edge table beside a node table: without positions in the lists, which mean nodes' columns."""
        names: dict[str, Any] = {}
        for setting in COLUMN_LISTS:
            names[setting] = [key for key in self.columns(setting) if isinstance(key, str)]
        return replace(self, **names)

    def changed(self) -> dict[str, Any]:
        """The keys that differ from their defaults."""
        return {key.name: getattr(self, key.name) for key in fields(Keys) if getattr(self, key.name) != key.default}

    def after(self, schema: dict[str, Any]) -> Self:
        """The keys for a later file: those that the first one was read with, unless they are changed here."""
        return replace(self, **schema.get("keys", {}) | self.changed())

    def stored(self) -> dict[str, Any]:
        """The keys that a model keeps for later files, as JSON values."""
        kept = {name: value for name, value in self.changed().items() if name not in _NOT_STORED}
        return {name: list(value) if isinstance(value, tuple) else value for name, value in kept.items()}


def path_of(given: Any) -> Path | None:
    """The file's path, or None for an object in memory. The command line makes a number of a name such as 2024."""
    return Path(str(given)).expanduser() if isinstance(given, str | os.PathLike | int | float) else None


def sources_in(given: Any) -> list[Any]:
    """What a key such as `path` holds: nothing, one file or object, or several in a list or by their names."""
    if isinstance(given, Mapping):
        return list(given.values())
    if isinstance(given, list | tuple):
        return list(given)
    return [] if given is None else [given]


def folded(name: object) -> str:
    """A name in the form in which names are compared: whatever its letter case and the spaces around it."""
    return unicodedata.normalize("NFC", str(name).strip().casefold())


def listed(names: Sequence[object], most: int = 8) -> str:
    shown = ", ".join(map(repr, names[:most]))
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def as_values(*values: object) -> str:
    """The values as the command line takes them between single quotes, for advice such as 'dataset.keep=[a,b]'."""
    return ",".join(text if _UNQUOTED.fullmatch(text) else f'"{text}"' for text in map(str, values))


def _as_tuple(value: Any) -> tuple[Any, ...]:
    if value is None:
        return ()
    return tuple(value) if checks.is_list(value) else (value,)


def _words(value: Any) -> tuple[str, ...]:
    """The values as text, since the command line makes None of the word null, and numbers of digits."""
    return tuple("null" if word is None else str(word) for word in _as_tuple(value))
