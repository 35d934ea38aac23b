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
_REQUIRED_COLUMNS = ("source", "target", "id")
_NOT_STORED = ("decimal", "sheet")  # a model does not store these, since they may differ in new data
_UNQUOTED = re.compile(r"[\w./:+-]+( [\w./:+-]+)*", re.ASCII)  # a value that needs no quotes on the command line


@dataclass(kw_only=True)
class Keys:
    """The `dataset.*` config keys for reading. None means "infer it", or for an optional column "do not read it"."""

    # Columns of the edge table and the node table.
    source: Column = "source"
    target: Column = "target"
    weight: Column | None = "weight"
    time: Column | None = None
    id: Column = "id"
    label: Column | Sequence[Column] | None = "label"
    split: Column | None = "split"

    # Heterogeneous graphs. A relation is an edge type, and a kind is a node type.
    relation: Column | None = None  # holds each edge's relation
    ends: Mapping[str, Sequence[str]] | None = None  # each relation's source kind and target kind
    kind: str | None = None  # the kind that is predicted
    paths: Sequence[str] = ()  # metapaths from that kind, such as paper-author

    # Sets of graphs.
    graph: Column | None = None  # holds the id of each row's graph
    smiles: Column | None = None  # holds a molecule in each row
    scaffolds: bool = True  # whether molecules are split by scaffold

    # Features and labels.
    ignore: Sequence[Column] = ()
    categories: Sequence[Column] = ()  # columns whose numbers are codes
    dates: Sequence[Column] = ()  # columns whose numbers are Excel's dates
    keep: Sequence[Column] = ()  # columns that stay features, even if they look constant or like a label leak
    edge_features: bool = True  # whether edge attributes and repeated edges are aggregated into node features
    missing: Sequence[str] = ()  # further spellings of a missing feature value
    unlabelled: Sequence[str] | None = None  # label values that mean "no label"
    label_separator: str | None = None  # between the labels in a multi-label cell

    # Node ids.
    bipartite: bool | None = None
    numeric_ids: bool | None = None  # whether 007, 7 and 7.0 are one node
    exact_ids: bool = False  # skips the checks for misspelt ids

    # The file's format.
    layout: str = "auto"
    header: bool | None = None  # whether the edge table has a header
    nodes_header: bool | None = None
    comments: bool | None = None  # whether rows that look like notes are dropped, or kept as data
    sheet: Sequence[str] = ()  # of a workbook, one for each table
    decimal: str = "auto"  # the decimal separator
    day_first: bool | None = None  # whether 01/02/2024 is in February
    encoding: str | None = None

    def __post_init__(self) -> None:
        self._normalise_lists()
        self._check_columns_and_flags()
        self._check_format()

    def _normalise_lists(self) -> None:
        """Converts the settings that take a list, each of which may also be given as a single value."""
        for setting in COLUMN_LISTS:
            setattr(self, setting, _as_tuple(getattr(self, setting)))
        self.missing = _as_strings(self.missing)
        self.sheet = _as_strings(self.sheet)
        self.paths = _as_strings(self.paths)
        if self.unlabelled is not None:
            self.unlabelled = _as_strings(self.unlabelled)
        if self.ends is not None:
            if not isinstance(self.ends, Mapping) or any(len(_as_tuple(kinds)) != 2 for kinds in self.ends.values()):
                raise checks.refuse("ends", self.ends, "two kinds for each relation, as in {cites: [paper,paper]}")
            self.ends = {str(name): list(_as_strings(kinds)) for name, kinds in self.ends.items()}
        labels = _as_tuple(self.label)
        if len(labels) > 1:
            self.label = labels
        else:
            self.label = labels[0] if labels else None

    def _check_columns_and_flags(self) -> None:
        for setting in (*_REQUIRED_COLUMNS, "time", "relation", "graph", "smiles"):
            column = getattr(self, setting)
            if checks.is_list(column) or (column is None and setting in _REQUIRED_COLUMNS):
                raise checks.refuse(setting, column, "one column's name or position")
        for setting in ("scaffolds", "edge_features", "exact_ids"):
            checks.flag(setting, getattr(self, setting))
        for setting in ("bipartite", "numeric_ids", "header", "nodes_header", "comments", "day_first"):
            if getattr(self, setting) is not None:
                checks.flag(setting, getattr(self, setting))

    def _check_format(self) -> None:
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
        """Returns the columns that a setting names, be they none, one or several."""
        return _as_tuple(getattr(self, setting))

    def without_labels(self) -> Self:
        """Returns the keys for a kind of node that is not predicted. Its label and split columns are ignored."""
        return replace(self, label=None, split=None, ignore=[*self.ignore, *self.label_columns, *self.columns("split")])

    def without_column_positions(self) -> Self:
        """Returns the keys with only the columns given by name in the `COLUMN_LISTS`: keep=[age,3] becomes [age]."""
        column_names: dict[str, Any] = {}
        for setting in COLUMN_LISTS:
            column_names[setting] = [column for column in self.columns(setting) if isinstance(column, str)]
        return replace(self, **column_names)

    def non_defaults(self) -> dict[str, Any]:
        settings = {}
        for field in fields(Keys):
            value = getattr(self, field.name)
            if value != field.default:
                settings[field.name] = value
        return settings

    def with_stored_defaults(self, schema: dict[str, Any]) -> Self:
        """Returns the keys for new data: those stored in a trained model's `schema`, overridden by any set here."""
        settings = schema.get("keys", {}) | self.non_defaults()
        return replace(self, **settings)

    def stored(self) -> dict[str, Any]:
        """Returns the keys that a model stores for reading new data, as JSON values."""
        stored = {setting: value for setting, value in self.non_defaults().items() if setting not in _NOT_STORED}
        return {setting: list(value) if isinstance(value, tuple) else value for setting, value in stored.items()}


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
