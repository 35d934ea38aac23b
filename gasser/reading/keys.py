"""The `dataset.*` settings that control how a user's files are read, and helpers for names in messages."""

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

COLUMN_LISTS = ("ignore", "categories", "dates", "keep")  # these may name columns of the edge or the node table
_REQUIRED = ("source", "target", "id")
_NOT_STORED = ("decimal", "sheet")  # a model does not store these, since they may differ in new data
_UNQUOTED = re.compile(r"[\w./:+-]+( [\w./:+-]+)*", re.ASCII)  # a value that needs no quotes on the command line


@dataclass(kw_only=True)
class Keys:
    """docs/files.md describes each. None means "infer it", but for an optional column it means "do not read it"."""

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
            setattr(self, name, _as_strings(getattr(self, name)))
        if self.ends is not None:
            if not isinstance(self.ends, Mapping) or any(len(_as_tuple(kinds)) != 2 for kinds in self.ends.values()):
                raise checks.refuse("ends", self.ends, "two kinds for each relation, as in {cites: [paper,paper]}")
            self.ends = {str(name): list(_as_strings(kinds)) for name, kinds in self.ends.items()}
        if self.unlabelled is not None:
            self.unlabelled = _as_strings(self.unlabelled)
        if checks.is_list(self.label):
            labels = _as_tuple(self.label)
            self.label = labels if len(labels) > 1 else next(iter(labels), None)
        for name in (*_REQUIRED, "time", "relation", "graph", "smiles"):
            column = getattr(self, name)
            if checks.is_list(column) or (column is None and name in _REQUIRED):
                raise checks.refuse(name, column, "one column's name or position")
        for field in fields(Keys):
            value = getattr(self, field.name)
            if field.type is bool or (field.type == bool | None and value is not None):
                checks.flag(field.name, value)
        checks.choice("layout", self.layout, ("auto", "edges", "adjacency_list", "matrix"))
        checks.choice("decimal", self.decimal, ("auto", "point", "comma"))
        if self.label_separator is not None and not (isinstance(self.label_separator, str) and self.label_separator):
            raise checks.refuse("label_separator", self.label_separator, "the text between labels, or none")
        if self.encoding is not None:
            self.encoding = str(self.encoding)
            try:
                io.TextIOWrapper(io.BytesIO(), self.encoding)  # raises unless this is a text encoding
            except (LookupError, ValueError) as error:
                raise checks.refuse("encoding", self.encoding, "one that Python knows, such as shift_jis") from error

    @property
    def label_columns(self) -> tuple[Column, ...]:
        return _as_tuple(self.label)

    def columns(self, setting: str) -> tuple[Column, ...]:
        return _as_tuple(getattr(self, setting))

    def without_labels(self) -> Self:
        """Returns the keys for a kind of node that is not predicted. Its label and split columns are ignored."""
        return replace(self, label=None, split=None, ignore=[*self.ignore, *self.label_columns, *self.columns("split")])

    def for_edges(self) -> Self:
        """Returns the keys for the edge table, without listed positions, since those refer to the node table."""
        names: dict[str, Any] = {}
        for setting in COLUMN_LISTS:
            names[setting] = [key for key in self.columns(setting) if isinstance(key, str)]
        return replace(self, **names)

    def changed(self) -> dict[str, Any]:
        """The keys that differ from their defaults."""
        return {key.name: getattr(self, key.name) for key in fields(Keys) if getattr(self, key.name) != key.default}

    def after(self, schema: dict[str, Any]) -> Self:
        """Returns the keys for new data: those stored in a trained model's `schema`, overridden by any changed here."""
        settings = schema.get("keys", {}) | self.changed()
        return replace(self, **settings)

    def stored(self) -> dict[str, Any]:
        """Returns the keys that a model stores for reading new data, as JSON values."""
        kept = {name: value for name, value in self.changed().items() if name not in _NOT_STORED}
        return {name: list(value) if isinstance(value, tuple) else value for name, value in kept.items()}


def path_of(source: Any) -> Path | None:
    """Returns the file's path, or None for an object in memory. A file name such as 2024 arrives as a number."""
    return Path(str(source)).expanduser() if isinstance(source, str | os.PathLike | int | float) else None


def sources_in(source: Any) -> list[Any]:
    """Returns a setting such as `path` as a list. It may be None, one file or object, a list, or a mapping of them."""
    if isinstance(source, Mapping):
        return list(source.values())
    if isinstance(source, list | tuple):
        return list(source)
    return [] if source is None else [source]


def folded(name: object) -> str:
    """Returns the name trimmed, case-folded and Unicode-normalised, for comparing names."""
    return unicodedata.normalize("NFC", str(name).strip().casefold())


def listed(names: Sequence[object], limit: int = 8) -> str:
    """Formats the names for a message, as in "'a', 'b' and 3 more"."""
    shown = ", ".join(map(repr, names[:limit]))
    return f"{shown} and {len(names) - limit:,} more" if len(names) > limit else shown


def as_values(*values: object) -> str:
    """Joins the values for a command-line override such as 'dataset.keep=[a,b]', quoting those that need it."""
    return ",".join(text if _UNQUOTED.fullmatch(text) else f'"{text}"' for text in map(str, values))


def _as_tuple(value: Any) -> tuple[Any, ...]:
    if value is None:
        return ()
    return tuple(value) if checks.is_list(value) else (value,)


def _as_strings(value: Any) -> tuple[str, ...]:
    """Returns the values as text. The command line has turned "null" into None, and digits into numbers."""
    return tuple("null" if word is None else str(word) for word in _as_tuple(value))
