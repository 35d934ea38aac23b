"""Finds the relations (edge types) in a user's edge tables, and the kind (node type) of their sources and targets."""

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

_MAX_RELATIONS = 200
_MIN_ROWS_FOR_ROW_IDS = 20  # In a shorter table, a column's values may all differ by chance.
# Words in a column's name that describe a node's role in the edge, and say nothing about its kind.
_ROLE_WORD = re.compile(
    r"ids?|\d+|[ab]|nodes?|column|source|target|src|dst|from|to|head|tail|start|end|other|first|second|citing|cited"
    r"|sender|receiver|parent|child|follower|followee|followed|friend|payer|payee|recipient|origin|dest(ination)?"
    r"|references?"
)


def kind_from_name(column: str, known_kinds: Collection[str] = ()) -> str | None:
    """The kind that a column's name implies, such as `paper` for PaperID or cited_paper. None if it implies none.

    If the name matches one of the `known_kinds`, ignoring case and a final "s" or "id", that spelling is returned.
    """
    spellings = {folded(kind).removesuffix("s") + ending: kind for kind in known_kinds for ending in ("", "s", "id")}
    spellings |= {folded(kind): kind for kind in known_kinds}
    name = "_".join(word for word in _words(column) if not _ROLE_WORD.fullmatch(word))
    return spellings.get(folded(column)) or spellings.get(name) or name or None


def _words(name: str) -> list[str]:
    """Splits a name at punctuation, at capitals and before a final digit: citedPaper2 gives cited, paper and 2."""
    return [folded(word) for word in re.split(r"[\W_]+|(?<=[a-z])(?=[A-Z])|(?<=\D)(?=\d$)", name) if word]


def find_relations(
    tables: Mapping[str, Edges], ids_by_kind: Mapping[str, pa.Array] | None, keys: Keys, trained: Schema | None
) -> dict[str, Edges]:
    """Splits the edge tables into named relations, and sets the `kinds` of each.

    `ids_by_kind` has the ids in each kind's node table, if there are such tables. `trained` is a trained model's
    schema, whose relations the result must then match.
    """
    relations: dict[str, Edges] = {}
    for table_name, edges in tables.items():
        for name, relation in _split_by_relation(table_name, edges, keys, is_only_table=len(tables) == 1).items():
            relations[f"{table_name}_{name}" if name in relations else name] = relation
    if trained is not None and "relations" in trained:
        return _match_trained_relations(relations, trained["relations"])
    unknown = [name for name in keys.ends or () if name not in relations]
    if unknown:
        raise GasserError(f"dataset.ends names {listed(unknown)}, and the relations are {listed(list(relations))}.")
    has_kind_in_header = any(kind_from_name(column) for edges in tables.values() for column in edges.side_names)
    use_headers = has_kind_in_header and len(tables) > 1 and keys.bipartite is None
    if ids_by_kind is not None or keys.ends or use_headers:
        relations = {name: _assign_kinds(name, edges, ids_by_kind or {}, keys) for name, edges in relations.items()}
        _check_no_row_ids(relations, [*(ids_by_kind or ()), keys.kind], keys)
        return relations
    if keys.bipartite:
        return {name: replace(edges, kinds=edges.side_names) for name, edges in relations.items()}
    for edges in tables.values():
        ids.check_one_kind(edges, keys)
    return relations


def _split_by_relation(table_name: str, edges: Edges, keys: Keys, is_only_table: bool) -> dict[str, Edges]:
    """Splits a table by the column `dataset.relation`. A table without it is one relation, called `table_name`."""
    table = edges.table
    column = None if table is None else table.find(keys.relation)
    if table is None or column is None:
        if is_only_table and keys.relation is not None:
            choice = "null" if table is None else f"one of {listed(list(table.columns))}"
            raise GasserError(f"{edges.name} has no column {keys.relation!r}: set dataset.relation to {choice}.")
        return {table_name: edges}
    table.check_complete([column])
    names, codes = distinct(table.columns[column])
    if len(names) > _MAX_RELATIONS:
        problem = f"{column!r} has {len(names):,} values, and a graph has {_MAX_RELATIONS} relations at most."
        raise GasserError(f"{table.name}: {problem} Set dataset.relation to another column, or to null.")
    # Clear the column so that it does not become a feature. Removing it would shift settings that are positions.
    nulls = pa.chunked_array([pa.nulls(len(table), pa.string())])
    cleared_table = replace(table, columns=table.columns | {column: nulls})
    # Names that differ only in letter case are one relation, which takes the most frequent spelling.
    codes_by_name: dict[str, list[int]] = {}
    for code in np.argsort(-np.bincount(codes), kind="stable").tolist():
        codes_by_name.setdefault(folded(names[code].as_py()), []).append(code)
    relations = {}
    for same_name_codes in codes_by_name.values():
        rows = np.flatnonzero(np.isin(codes, same_name_codes))
        name = names[same_name_codes[0]].as_py()
        relations[name] = replace(edges, ends=edges.ends[:, rows], table=cleared_table.only(rows))
    return dict(sorted(relations.items()))


def _assign_kinds(name: str, edges: Edges, ids_by_kind: Mapping[str, pa.Array], keys: Keys) -> Edges:
    """Sets the source and target kinds from `dataset.ends`, or else from the columns' names or their ids."""
    if keys.ends and name in keys.ends:
        source, target = (kind_from_name(kind, ids_by_kind) or kind for kind in keys.ends[name])
        return replace(edges, kinds=(source, target))
    kinds = []
    for column, endpoint in zip(edges.side_names, edges.split_by_side(), strict=True):
        kind = kind_from_name(column, ids_by_kind)
        if kind is None:
            kind = _kind_by_ids(endpoint.ids, ids_by_kind, fallback=f"{name}_{column}")
        elif kind not in ids_by_kind:  # For example, the column is `writer` and the node table is `author`.
            kind = _kind_by_ids(endpoint.ids, ids_by_kind, fallback=kind, min_share=0.5) or kind
        if kind is None:
            suggestion = [kind_from_name(side, ids_by_kind) or "KIND" for side in edges.side_names]
            raise GasserError(
                f"{edges.name}: which kind of node does {column!r} hold? Name the column after it, or set "
                f"'dataset.ends={{{name}: [{as_values(*suggestion)}]}}'."
            )
        kinds.append(kind)
    return replace(edges, kinds=(kinds[0], kinds[1]))


def _kind_by_ids(
    node_ids: pa.Array, ids_by_kind: Mapping[str, pa.Array], fallback: str, min_share: float = 0
) -> str | None:
    """The kind whose node table has more than `min_share` of these ids, or `fallback` if no table does.

    Returns None if that is ambiguous: several tables do, or the ids are numbers, which kinds may share by chance.
    """
    if not ids_by_kind or matches(node_ids, r"^[\d.]+$").all():
        return None
    candidates = [kind for kind, kind_ids in ids_by_kind.items() if among(node_ids, kind_ids).mean() > min_share]
    if len(candidates) > 1:
        return None
    return candidates[0] if candidates else fallback


def _check_no_row_ids(relations: Mapping[str, Edges], declared_kinds: Sequence[str | None], keys: Keys) -> None:
    """Raises if a column of row ids, such as the first of order_id,customer,shop, was taken for the sources."""
    kinds = [*declared_kinds, *(kind for edges in relations.values() for kind in edges.kinds)]
    for name, edges in relations.items():
        # With only two columns, both must hold nodes.
        if name in (keys.ends or ()) or edges.table is None or len(edges.table.nonempty_columns()) <= 2:
            continue
        column = edges.side_names[0]
        is_in_no_other_table = kinds.count(edges.kinds[0]) == 1
        num_rows = len(edges.table)
        if is_in_no_other_table and num_rows >= _MIN_ROWS_FOR_ROW_IDS and len(np.unique(edges.ends[0])) == num_rows:
            raise GasserError(
                f"{edges.name}: {column!r} differs in every row, and is in no other table. If it only names the rows, "
                f"set 'dataset.ignore=[{as_values(*keys.ignore, column)}]'. If it holds nodes, set "
                f"'dataset.ends={{{name}: [{as_values(*edges.kinds)}]}}'."
            )


def _match_trained_relations(unmatched: dict[str, Edges], trained: Mapping[str, Schema]) -> dict[str, Edges]:
    """Gives new relations the names, kinds and directions of a trained model's. It pops each match from `unmatched`."""
    relations, absent = {}, []
    for name, schema in trained.items():
        current_name = name if name in unmatched else _find_renamed_table(name, schema, unmatched, trained)
        if current_name is not None:
            edges = unmatched.pop(current_name)
        elif schema["in_column"]:  # The relation was a value of `dataset.relation`, and no row has that value now.
            absent.append(name)
            edges = Edges.none(name)
        else:
            raise GasserError(
                f"The model was trained with the table {name!r}, of {listed(schema['columns'])}: give one such too."
            )
        kinds = list(schema["kinds"])
        swapped = edges.side_names[::-1]
        has_swapped_columns = list(map(folded, swapped)) == schema["columns"]
        has_swapped_kinds = kinds[0] != kinds[1] and [kind_from_name(column, kinds) for column in swapped] == kinds
        if has_swapped_columns or has_swapped_kinds:
            edges = replace(edges, ends=edges.ends[::-1], end_columns=edges.end_columns[::-1])
        relations[name] = replace(edges, kinds=tuple(kinds))
    if absent and unmatched:
        raise GasserError(
            f"No edge has the model's relation {listed(absent)}, and the model does not know "
            f"{listed(list(unmatched))}. In the column dataset.relation, give those edges the trained name, or remove "
            "them if they are new."
        )
    if absent:
        log.warning("No edge has the relation %s, which the model was trained with.", listed(absent))
    if unmatched:
        log.info("Left out %s, which the model was not trained with.", listed(list(unmatched)))
    return relations


def _find_renamed_table(name: str, schema: Schema, tables: Mapping[str, Edges], trained: Collection[str]) -> str | None:
    """Finds the table that replaces the trained relation `name`, such as cites_june for cites_may.

    Among tables with the relation's columns, it chooses the one whose name shares the most words with `name`.
    """
    shared_word_counts = {}
    for candidate, edges in tables.items():
        side_names = sorted(map(folded, edges.side_names))
        has_same_columns = not schema["in_column"] and side_names == sorted(schema["columns"])
        shared_words = set(_words(name)) & set(_words(candidate))
        is_empty_with_similar_name = shared_words and not edges.ends.size
        is_match = has_same_columns or is_empty_with_similar_name or folded(candidate) == folded(name)
        if is_match and candidate not in trained:
            shared_word_counts[candidate] = len(shared_words)
    closest = [table for table, count in shared_word_counts.items() if count == max(shared_word_counts.values())]
    if len(closest) > 1:
        raise GasserError(f"Which of {listed(closest)} is the model's table {name!r}? Put that name in its own.")
    return next(iter(closest), None)


def relation_schema(edges: Edges, keys: Keys) -> Schema:
    """What a model stores to recognise a relation in new data. "in_column" means that `dataset.relation` named it."""
    in_column = edges.table is not None and edges.table.find(keys.relation) is not None
    return {"columns": [folded(side) for side in edges.side_names], "in_column": in_column}


def edge_keys(table: Table, keys: Keys) -> Keys:
    """The settings for one of several edge tables. Those that name a column that it lacks are reset to default."""
    defaults = {}
    for name in ("weight", "time", "relation"):
        if keys.columns(name) and not table.named(*keys.columns(name)):
            defaults[name] = getattr(Keys, name)
    if not (table.find(keys.source) and table.find(keys.target)):
        defaults |= {"source": Keys.source, "target": Keys.target}
    return replace(keys, **defaults)


def node_keys(kind: str, table: Table, keys: Keys) -> Keys:
    """The settings for one kind's node table, without columns that it lacks. The id column may be the kind's name."""
    kind_columns = [column for column in table.columns if kind_from_name(column, [kind]) == kind]
    id_column = keys.id if table.find(keys.id) else next(iter(kind_columns), Keys.id)
    column_lists: dict[str, Any] = {name: list(filter(table.matching, keys.columns(name))) for name in COLUMN_LISTS}
    return replace(keys, id=id_column, **column_lists)
