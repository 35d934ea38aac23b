"""Which relations a user's edge tables hold, and which kind of node stands at each of their ends."""

import logging
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from gasser.errors import GasserError
from gasser.reading import ids
from gasser.reading.build import Schema
from gasser.reading.edges import Edges
from gasser.reading.keys import COLUMN_LISTS, Keys, as_values, folded, listed
from gasser.reading.table import Table, among, distinct, matches

log = logging.getLogger(__name__)

_MOST_RELATIONS = 200
_ENOUGH_ROWS = 20  # to tell that a column numbers them
# The words in a column's name that tell an end's role, and not its kind.
_ROLE = re.compile(
    r"ids?|\d+|[ab]|nodes?|column|source|target|src|dst|from|to|head|tail|start|end|other|first|second|citing|cited"
    r"|sender|receiver|parent|child|follower|followee|followed|friend|payer|payee|recipient|origin|dest(ination)?"
    r"|references?"
)


def kind_in(column: str, known: Collection[str] = ()) -> str | None:
    """The kind that a column's name gives, spelt as a `known` one is: `paper` for PaperID or cited_paper. Or None."""
    spellings = {folded(kind).removesuffix("s") + ending: kind for kind in known for ending in ("", "s", "id")}
    spellings |= {folded(kind): kind for kind in known}
    name = "_".join(word for word in _words(column) if not _ROLE.fullmatch(word))
    return spellings.get(folded(column)) or spellings.get(name) or name or None


def _words(name: str) -> list[str]:
    """Splits a name at its signs, its capitals and a last digit: citedPaper2 gives cited, paper and 2."""
    return [folded(word) for word in re.split(r"[\W_]+|(?<=[a-z])(?=[A-Z])|(?<=\D)(?=\d$)", name) if word]


def named_relations(
    tables: Mapping[str, Edges], ids_by_kind: Mapping[str, pa.Array] | None, keys: Keys, trained: Schema | None
) -> dict[str, Edges]:
    """The tables' relations, each with its `kinds`. `ids_by_kind` are the ids in each kind's node table."""
    relations: dict[str, Edges] = {}
    for title, edges in tables.items():
        for name, part in _by_relation(title, edges, keys, alone=len(tables) == 1).items():
            relations[f"{title}_{name}" if name in relations else name] = part
    if trained is not None and "relations" in trained:
        return _like(relations, trained["relations"], keys)
    unknown = [name for name in keys.ends or () if name not in relations]
    if unknown:
        raise GasserError(f"dataset.ends names {listed(unknown)}, and the relations are {listed(list(relations))}.")
    has_roles_only = not any(kind_in(side) for edges in tables.values() for side in edges.sides)
    by_their_tables = len(tables) > 1 and keys.bipartite is None and not has_roles_only
    if ids_by_kind is not None or keys.ends or by_their_tables:
        relations = {name: _with_kinds(name, edges, ids_by_kind or {}, keys) for name, edges in relations.items()}
        _check_no_row_ids(relations, [*(ids_by_kind or ()), keys.kind], keys)
        return relations
    if keys.bipartite:
        return {name: replace(edges, kinds=edges.sides) for name, edges in relations.items()}
    for edges in tables.values():
        ids.check_one_kind(edges, keys)
    return relations


def _by_relation(title: str, edges: Edges, keys: Keys, alone: bool) -> dict[str, Edges]:
    """Splits a table by its column `dataset.relation`. Without that, it is one relation, which has the `title`."""
    table = edges.table
    column = None if table is None else table.find(keys.relation)
    if table is None or column is None:
        if alone and keys.relation is not None:
            choice = "null" if table is None else f"one of {listed(list(table.columns))}"
            raise GasserError(f"{edges.name} has no column {keys.relation!r}: set dataset.relation to {choice}.")
        return {title: edges}
    table.check_complete([column])
    names, codes = distinct(table.columns[column])
    if len(names) > _MOST_RELATIONS:
        raise GasserError(
            f"{table.name}: {column!r} has {len(names):,} values, and a graph has {_MOST_RELATIONS} relations at most. "
            "Set dataset.relation to another column, or to null."
        )
    # The column keeps its place, since other keys may count to theirs. With no cells, it is not read again.
    emptied = replace(table, columns=table.columns | {column: pa.chunked_array([pa.nulls(len(table), pa.string())])})
    spellings: dict[str, list[int]] = {}  # of each name in any letter case, the commonest first
    for code in np.argsort(-np.bincount(codes), kind="stable").tolist():
        spellings.setdefault(folded(names[code].as_py()), []).append(code)
    parts = {}
    for alike in spellings.values():
        rows = np.flatnonzero(np.isin(codes, alike))
        name = names[alike[0]].as_py()
        parts[name] = replace(edges, ends=edges.ends[:, rows], table=emptied.only(rows))
    return dict(sorted(parts.items()))


def _with_kinds(name: str, edges: Edges, ids_by_kind: Mapping[str, pa.Array], keys: Keys) -> Edges:
    """Finds the kinds of a relation's ends: by `dataset.ends`, by their columns' names, or by their ids."""
    if keys.ends and name in keys.ends:
        source, target = (kind_in(kind, ids_by_kind) or kind for kind in keys.ends[name])
        return replace(edges, kinds=(source, target))
    kinds = []
    for column, end in zip(edges.sides, edges.each_end(), strict=True):
        kind = kind_in(column, ids_by_kind)
        if kind is None:
            kind = _kind_by_ids(end.ids, ids_by_kind, otherwise=f"{name}_{column}")
        elif kind not in ids_by_kind:  # such as writer, beside a table of authors
            kind = _kind_by_ids(end.ids, ids_by_kind, otherwise=kind, share=0.5) or kind
        if kind is None:
            known = [kind_in(side, ids_by_kind) or "KIND" for side in edges.sides]
            raise GasserError(
                f"{edges.name}: which kind of node does {column!r} hold? Name the column after it, or set "
                f"'dataset.ends={{{name}: [{as_values(*known)}]}}'."
            )
        kinds.append(kind)
    return replace(edges, kinds=(kinds[0], kinds[1]))


def _kind_by_ids(names: pa.Array, ids_by_kind: Mapping[str, pa.Array], otherwise: str, share: float = 0) -> str | None:
    """The one kind that has over that `share` of these ids. None for numbers, since each kind may count from 0."""
    if not ids_by_kind or matches(names, r"^[\d.]+$").all():
        return None
    holders = [kind for kind, known in ids_by_kind.items() if among(names, known).mean() > share]
    if len(holders) > 1:
        return None
    return holders[0] if holders else otherwise


def _check_no_row_ids(relations: Mapping[str, Edges], stated: Sequence[str | None], keys: Keys) -> None:
    """Stops where a table starts with its rows' own ids, as order_id,customer,shop does, and those became an end."""
    kinds = [*stated, *(kind for edges in relations.values() for kind in edges.kinds)]
    for name, edges in relations.items():
        if name in (keys.ends or ()) or edges.table is None or len(edges.table.filled()) < 3:
            continue
        column = edges.sides[0]
        is_in_no_other_table = kinds.count(edges.kinds[0]) == 1
        if is_in_no_other_table and len(np.unique(edges.ends[0])) == len(edges.table) >= _ENOUGH_ROWS:
            raise GasserError(
                f"{edges.name}: {column!r} differs in every row, and is in no other table. If it only names the rows, "
                f"set 'dataset.ignore=[{as_values(*keys.ignore, column)}]'. If it holds nodes, set "
                f"'dataset.ends={{{name}: [{as_values(*edges.kinds)}]}}'."
            )


def _like(given: dict[str, Edges], trained: Mapping[str, Schema], keys: Keys) -> dict[str, Edges]:
    """The `given` relations as the model had them. A table with a new name stands for the one that had its columns."""
    relations, absent = {}, []
    for name, learned in trained.items():
        found = name if name in given else _renamed(name, learned, given, trained)
        if found is not None:
            edges = given.pop(found)
        elif learned["in_column"]:
            absent.append(name)
            edges = Edges.none(name)
        else:
            raise GasserError(
                f"The model was trained with the table {name!r}, of {listed(learned['columns'])}: give one such too."
            )
        swapped = edges.sides[::-1]
        has_swapped_kinds = [kind_in(side, learned["kinds"]) for side in swapped] == list(learned["kinds"])
        if list(map(folded, swapped)) == learned["columns"] or (has_swapped_kinds and len(set(learned["kinds"])) == 2):
            edges = replace(edges, ends=edges.ends[::-1], end_columns=edges.end_columns[::-1])
        relations[name] = replace(edges, kinds=tuple(learned["kinds"]))
    if absent and given:
        raise GasserError(
            f"No edge has the model's relation {listed(absent)}, and the model does not know {listed(list(given))}. "
            "In the column dataset.relation, give those edges the trained name, or remove them if they are new."
        )
    if absent:
        log.warning("No edge has the relation %s, which the model was trained with.", listed(absent))
    if given:
        log.info("Left out %s, which the model was not trained with.", listed(list(given)))
    return relations


def _renamed(name: str, learned: Schema, given: Mapping[str, Edges], trained: Collection[str]) -> str | None:
    """The new name of a model's relation: that of the table with its columns, and the most words of its name."""
    shared_words = {}
    for other, edges in given.items():
        has_its_columns = not learned["in_column"] and sorted(map(folded, edges.sides)) == sorted(learned["columns"])
        shared = set(_words(name)) & set(_words(other))
        is_its_empty_table = shared and not edges.ends.size
        if other not in trained and (has_its_columns or is_its_empty_table or folded(other) == folded(name)):
            shared_words[other] = len(shared)
    closest = [other for other, count in shared_words.items() if count == max(shared_words.values())]
    if len(closest) > 1:
        raise GasserError(f"Which of {listed(closest)} is the model's table {name!r}? Put that name in its own.")
    return next(iter(closest), None)


def described(edges: Edges, keys: Keys) -> Schema:
    """What a model keeps of a relation, to recognise it among a later graph's."""
    in_column = edges.table is not None and edges.table.find(keys.relation) is not None
    return {"columns": [folded(side) for side in edges.sides], "in_column": in_column}


def edge_keys(table: Table, keys: Keys) -> Keys:
    """The keys for one of several edge tables: those whose columns it lacks go back to their defaults."""
    lacking = {}
    for name in ("weight", "time", "relation"):
        if keys.columns(name) and not table.named(*keys.columns(name)):
            lacking[name] = getattr(Keys, name)
    if not (table.find(keys.source) and table.find(keys.target)):
        lacking |= {"source": Keys.source, "target": Keys.target}
    return replace(keys, **lacking)


def node_keys(kind: str, table: Table, keys: Keys) -> Keys:
    """The keys for one kind's node table, without the columns that it lacks. Its ids may be named after the kind."""
    named_alike = [column for column in table.columns if kind_in(column, [kind]) == kind]
    column = keys.id if table.find(keys.id) else next(iter(named_alike), Keys.id)
    lists: dict[str, Any] = {name: list(filter(table.matching, keys.columns(name))) for name in COLUMN_LISTS}
    return replace(keys, id=column, **lists)
