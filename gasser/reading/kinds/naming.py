"""Finds the relations (edge types) in a user's edge tables, and the kind (node type) of their sources and targets."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from gasser.errors import GasserError
from gasser.reading.bipartite import check_one_kind
from gasser.reading.build import Schema
from gasser.reading.edges import Edges
from gasser.reading.keys import COLUMN_LISTS, Keys, as_values, folded, listed
from gasser.reading.table import Table, distinct, is_in, matches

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
    kind_by_spelling = _kinds_by_spelling(known_kinds)
    if folded(column) in kind_by_spelling:
        return kind_by_spelling[folded(column)]
    name = "_".join(word for word in _words(column) if not _ROLE_WORD.fullmatch(word))
    return kind_by_spelling.get(name, name) or None


def _kinds_by_spelling(kinds: Collection[str]) -> dict[str, str]:
    """Maps paper, papers and paperid to the kind Papers. If two kinds share a spelling, an exact match wins."""
    variants: dict[str, str] = {}
    for kind in kinds:
        singular = folded(kind).removesuffix("s")
        variants |= {singular: kind, f"{singular}s": kind, f"{singular}id": kind}
    return variants | {folded(kind): kind for kind in kinds}


def _words(name: str) -> list[str]:
    """Splits a name at punctuation, at capitals and before a final digit: citedPaper2 gives cited, paper and 2."""
    return [folded(word) for word in re.split(r"[\W_]+|(?<=[a-z])(?=[A-Z])|(?<=\D)(?=\d$)", name) if word]


def find_relations(
    tables: Mapping[str, Edges], ids_by_kind: Mapping[str, pa.Array] | None, keys: Keys, trained_schema: Schema | None
) -> dict[str, Edges]:
    """Splits the edge tables into named relations. If there are several kinds of node, it sets each one's `kinds`.

    `ids_by_kind` has the ids in each kind's node table, if there are such tables. With a trained model's
    `trained_schema`, the result must match that model's relations.
    """
    relations: dict[str, Edges] = {}
    for table_name, edges in tables.items():
        table_relations = _split_by_relation(table_name, edges, keys, is_only_table=len(tables) == 1)
        for name, relation in table_relations.items():
            if name in relations:
                name = unused_name(f"{table_name}_{name}", relations)
            relations[name] = relation
    if trained_schema is not None and "relations" in trained_schema:
        return _match_trained_relations(relations, trained_schema["relations"])
    stated_kinds = _stated_kinds(keys)
    unknown = [name for name in stated_kinds if name not in relations]
    if unknown:
        raise GasserError(f"dataset.ends names {listed(unknown)}, and the relations are {listed(list(relations))}.")
    has_kind_in_header = any(kind_from_name(column) for edges in tables.values() for column in edges.side_names)
    # A single table's headers are not enough to imply kinds, and `dataset.bipartite` overrides any headers.
    use_headers = has_kind_in_header and len(tables) > 1 and keys.bipartite is None
    is_heterogeneous = ids_by_kind is not None or stated_kinds or use_headers
    if is_heterogeneous:
        relations = {name: _assign_kinds(name, edges, ids_by_kind or {}, keys) for name, edges in relations.items()}
        _check_no_row_ids(relations, list(ids_by_kind or ()), keys)
        return relations
    if keys.bipartite:  # The two kinds are named after the source and target columns.
        return {name: replace(edges, kinds=edges.side_names) for name, edges in relations.items()}
    # Otherwise all nodes are of one kind, which is the default of `Edges.kinds`. For new data, training settled that.
    if trained_schema is None:
        for edges in tables.values():
            check_one_kind(edges, keys)
    return relations


def unused_name(name: str, taken: Collection[str]) -> str:
    while name in taken:
        name += "_2"
    return name


def _stated_kinds(keys: Keys) -> Mapping[str, Sequence[str]]:
    """The setting `dataset.ends`, which maps a relation's name to its source kind and its target kind."""
    return keys.ends or {}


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
    # The column must not become a feature. It is blanked and not removed, because a setting such as
    # dataset.weight=2 picks a column by its position.
    nulls = pa.chunked_array([pa.nulls(len(table), pa.string())])
    cleared_table = replace(table, columns=table.columns | {column: nulls})
    relations = {}
    for name, rows in _rows_by_name(names.to_pylist(), codes).items():
        relations[name] = replace(edges, ends=edges.ends[:, rows], table=cleared_table.take_rows(rows))
    return relations


def _rows_by_name(names: list[str], codes: np.ndarray) -> dict[str, np.ndarray]:
    """Groups the rows by name, in sorted order. Row i has the name `names[codes[i]]`.

    Names that differ only in letter case form one group, under the commonest spelling.
    """
    commonest_first = np.argsort(-np.bincount(codes), kind="stable")
    codes_by_folded_name: dict[str, list[int]] = {}
    for code in commonest_first.tolist():
        codes_by_folded_name.setdefault(folded(names[code]), []).append(code)
    rows = {}
    for group_codes in codes_by_folded_name.values():
        commonest_spelling = names[group_codes[0]]
        rows[commonest_spelling] = np.flatnonzero(np.isin(codes, group_codes))
    return {name: rows[name] for name in sorted(rows)}


def _normalise_stated_kind(stated: str, known_kinds: Collection[str], keys: Keys) -> str:
    """Normalises a kind in `dataset.ends` like a column's name, so that PaperID becomes paper."""
    normalised = kind_from_name(stated, known_kinds) or stated
    if normalised in known_kinds:
        return normalised
    all_stated = [name for pair in _stated_kinds(keys).values() for name in pair]
    one_spelling_each = {folded(name): name for name in all_stated}.values()  # Paper and paper are one kind.
    colliding_kinds = [name for name in one_spelling_each if kind_from_name(name) == normalised]
    if len(colliding_kinds) > 1:  # Different kinds must stay apart, and type1 and type2 would both become type.
        return folded(stated)
    return normalised


def _assign_kinds(name: str, edges: Edges, ids_by_kind: Mapping[str, pa.Array], keys: Keys) -> Edges:
    """Sets the source and target kinds. The setting `dataset.ends` may state them; otherwise they are inferred."""
    stated_kinds = _stated_kinds(keys)
    if name in stated_kinds:
        source, target = (_normalise_stated_kind(kind, ids_by_kind, keys) for kind in stated_kinds[name])
        return replace(edges, kinds=(source, target))
    kinds = []
    for column, side in zip(edges.side_names, edges.split_by_side(), strict=True):  # the sources, then the targets
        kind = _infer_kind(name, column, side.ids, ids_by_kind)
        if kind is None:
            suggestion = [kind_from_name(heading, ids_by_kind) or "KIND" for heading in edges.side_names]
            raise GasserError(
                f"{edges.name}: which kind of node does {column!r} hold? Name the column after it, or set "
                f"'dataset.ends={{{name}: [{as_values(*suggestion)}]}}'."
            )
        kinds.append(kind)
    return replace(edges, kinds=(kinds[0], kinds[1]))


def _infer_kind(relation: str, column: str, node_ids: pa.Array, ids_by_kind: Mapping[str, pa.Array]) -> str | None:
    """The kind of a source or target column, from its name or from the node table with its ids. None if ambiguous."""
    named_kind = kind_from_name(column, ids_by_kind)
    if named_kind in ids_by_kind or not ids_by_kind:
        return named_kind
    if matches(node_ids, r"^[\d.]+$").all():  # Numeric ids identify no table, since kinds may share them by chance.
        return named_kind
    # To overrule the column's name, as when `writer` holds authors, a node table must have most of the ids.
    min_share = 0 if named_kind is None else 0.5
    matching = [kind for kind, kind_ids in ids_by_kind.items() if is_in(node_ids, kind_ids).mean() > min_share]
    if len(matching) == 1:
        return matching[0]
    if not matching and named_kind is None:
        return f"{relation}_{column}"  # a new kind, with no node table
    return named_kind  # The ids match no table, or several.


def _check_no_row_ids(relations: Mapping[str, Edges], node_table_kinds: Sequence[str], keys: Keys) -> None:
    """Raises if a column of row ids, such as the first of order_id,customer,shop, was taken for the sources."""
    # A kind is in use if it has a node table, is the predicted kind, or is the source or target of a relation.
    predicted_kind = keys.kind  # None if the user has not set it
    num_uses = Counter([*node_table_kinds, predicted_kind])
    for edges in relations.values():
        num_uses.update(edges.kinds)
    for name, edges in relations.items():
        has_stated_kinds = name in _stated_kinds(keys)
        # With only two columns, both must hold nodes.
        if has_stated_kinds or edges.table is None or len(edges.table.nonempty_columns()) <= 2:
            continue
        column = edges.side_names[0]
        source_kind, source_nodes = edges.kinds[0], edges.ends[0]
        kind_is_used_only_here = num_uses[source_kind] == 1
        num_rows = len(edges.table)
        if kind_is_used_only_here and num_rows >= _MIN_ROWS_FOR_ROW_IDS and len(np.unique(source_nodes)) == num_rows:
            raise GasserError(
                f"{edges.name}: {column!r} differs in every row, and is in no other table. If it only names the rows, "
                f"set 'dataset.ignore=[{as_values(*keys.ignore, column)}]'. If it holds nodes, set "
                f"'dataset.ends={{{name}: [{as_values(*edges.kinds)}]}}'."
            )


def _match_trained_relations(unmatched: dict[str, Edges], trained_relations: Mapping[str, Schema]) -> dict[str, Edges]:
    """Gives new relations the names, kinds and directions of a trained model's. It pops each match from `unmatched`."""
    relations, absent = {}, []
    for name, schema in trained_relations.items():
        current_name = name if name in unmatched else _find_renamed_table(name, schema, unmatched, trained_relations)
        if current_name is not None:
            edges = unmatched.pop(current_name)
        elif schema["in_column"]:  # The relation was a value of `dataset.relation`, and no row has that value now.
            absent.append(name)
            edges = Edges.none(name)
        else:
            raise GasserError(
                f"The model was trained with the table {name!r}, of {listed(schema['columns'])}: give a table with "
                "these columns."
            )
        relations[name] = _orient_as_trained(edges, schema)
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


def _orient_as_trained(edges: Edges, schema: Schema) -> Edges:
    """Sets the trained relation's kinds, and swaps source and target if their columns are now in the other order."""
    kinds = list(schema["kinds"])
    swapped = edges.side_names[::-1]
    has_swapped_columns = [folded(column) for column in swapped] == schema["columns"]
    has_swapped_kinds = kinds[0] != kinds[1] and [kind_from_name(column, kinds) for column in swapped] == kinds
    if has_swapped_columns or has_swapped_kinds:
        edges = replace(edges, ends=edges.ends[::-1], end_columns=edges.end_columns[::-1])
    return replace(edges, kinds=tuple(kinds))


def _find_renamed_table(
    name: str, schema: Schema, tables: Mapping[str, Edges], trained_relations: Collection[str]
) -> str | None:
    """Finds the table that replaces the trained relation `name`, such as cites_june for cites_may.

    A table that the model does not know matches in any of three cases:

    - It has the relation's source and target columns.
    - It is empty, so it may have no columns to compare, and its name shares a word with `name`.
    - Its name differs from `name` only in letter case.

    The match whose name shares the most words with `name` is chosen.
    """
    shared_word_counts = {}
    for candidate, edges in tables.items():
        side_names = sorted(map(folded, edges.side_names))
        has_same_columns = not schema["in_column"] and side_names == sorted(schema["columns"])
        shared_words = set(_words(name)) & set(_words(candidate))
        is_empty_with_similar_name = shared_words and not edges.ends.size
        is_match = has_same_columns or is_empty_with_similar_name or folded(candidate) == folded(name)
        if is_match and candidate not in trained_relations:
            shared_word_counts[candidate] = len(shared_words)
    closest = [table for table, count in shared_word_counts.items() if count == max(shared_word_counts.values())]
    if len(closest) > 1:
        raise GasserError(f"Which of {listed(closest)} is the model's table {name!r}? Rename that one to {name!r}.")
    return next(iter(closest), None)


def relation_schema(edges: Edges, keys: Keys) -> Schema:
    """What a model stores to recognise a relation in new data. "in_column" means that `dataset.relation` named it."""
    in_column = edges.table is not None and edges.table.find(keys.relation) is not None
    return {"columns": [folded(side) for side in edges.side_names], "in_column": in_column}


def edge_keys(table: Table, keys: Keys) -> Keys:
    """The settings for one of several edge tables. A setting is reset if the table lacks the column that it names."""
    defaults = Keys()
    to_reset = []
    for setting in ("weight", "time", "relation"):
        columns = keys.columns(setting)
        if columns and not table.find_all(*columns):
            to_reset.append(setting)
    if not (table.find(keys.source) and table.find(keys.target)):
        to_reset += ["source", "target"]
    return replace(keys, **{setting: getattr(defaults, setting) for setting in to_reset})


def node_keys(kind: str, table: Table, keys: Keys) -> Keys:
    """The settings for one kind's node table. Drops from each setting the columns that this table lacks.

    If the table has no `dataset.id` column, the ids come from the column named after the kind, such as paper_id.
    """
    settings: dict[str, Any] = {}
    for setting in COLUMN_LISTS:
        settings[setting] = [column for column in keys.columns(setting) if table.find_all(column)]
    if not table.find(keys.id):
        named_after_kind = [column for column in table.columns if kind_from_name(column, [kind]) == kind]
        settings["id"] = named_after_kind[0] if named_after_kind else Keys().id
    return replace(keys, **settings)
