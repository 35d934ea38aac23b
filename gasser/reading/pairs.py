"""Reads the pairs of nodes that a user wants a link predictor to score."""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from gasser.errors import GasserError
from gasser.reading.formats.choose import load_source
from gasser.reading.header import NUMBER, TableSpec
from gasser.reading.ids import indices_in, normalise_numeric_ids
from gasser.reading.keys import Keys, listed
from gasser.reading.kinds.naming import kind_from_name
from gasser.reading.table import Table, as_text

log = logging.getLogger(__name__)

_DIGITS = re.compile(r"\d+")
_FORMAT_ADVICE = "Give a table whose first two columns hold the nodes' ids, or a list such as [('ann', 'bob')]."


def read_pairs(source: Any, ids: Sequence[str], keys: Keys, kinds: Sequence[str] = ()) -> Tensor:
    """Returns the pairs in `source`, in row order, as (k, 2) indices into the graph's `ids`.

    `keys` are the settings that the edges were read with. If the graph has several kinds (types) of node, `kinds` are
    those of the edges' sources and targets.
    """
    if isinstance(source, list | tuple | Iterator | np.ndarray | Tensor):
        rows = source.tolist() if isinstance(source, np.ndarray | Tensor) else list(source)
        if not all(isinstance(row, list | tuple) and len(row) == 2 for row in rows):
            raise GasserError(f"Each of the pairs must have two nodes. {_FORMAT_ADVICE}")
        source = pd.DataFrame([[str(end) for end in row] for row in rows], columns=["source", "target"])
    if isinstance(source, pd.DataFrame):
        table = _load_table(source, keys, header=None)
    else:  # a file is first read as if it had no header, so that its first row can be compared with the ids
        table = _load_table(source, keys, header=False)
    if table.may_start_with_header and _is_header(table.row(0), ids):
        table = _load_table(source, keys, header=True)
        log.info("%s: took its first row for a header: %s.", table.name, listed(list(table.columns)))
    node_ids = pa.array(ids)
    ends = [_node_indices(table, name, node_ids, keys, kinds) for name in _end_columns(table, keys)]
    return torch.from_numpy(np.stack(ends, 1))


def _load_table(source: Any, keys: Keys, header: bool | None) -> Table:
    """`header` says whether the first row is a header. None infers it."""
    first_two_columns = (0, 1)
    id_columns = (*first_two_columns, keys.source, keys.target)  # these may hold ids, so they are read as text
    spec = TableSpec(required=first_two_columns, textual=id_columns, header=header, is_node_table=False)
    table = load_source(source, spec, replace(keys, layout="edges", header=header))
    if not isinstance(table, Table) or len(table.columns) < 2 or not len(table):
        raise GasserError(f"There are no pairs to score. {_FORMAT_ADVICE}")
    return replace(table, name="The pairs") if isinstance(source, pd.DataFrame) else table


def _is_header(row: Sequence[str], ids: Sequence[str]) -> bool:
    """The row is data, not a header, if its first two cells are numbers or if any cell looks like a node id.

    Digits are ignored in the comparison, so u99 looks like the id u7.
    """
    id_patterns = {_DIGITS.sub("0", node_id) for node_id in ids}
    has_id_like_cell = any(_DIGITS.sub("0", cell) in id_patterns for cell in row)
    starts_with_numbers = all(map(NUMBER.fullmatch, row[:2]))
    return not has_id_like_cell and not starts_with_numbers


def _end_columns(table: Table, keys: Keys) -> list[str]:
    """Returns the two columns that hold the pairs' nodes.

    It tries `dataset.source` and `dataset.target`, then standard names such as `from` and `to`, then the first two.
    """
    columns = list(table.columns)
    configured_names = [key for key in (keys.source, keys.target) if isinstance(key, str)]  # skips positions
    alias_names = TableSpec.edges(Keys()).find_end_aliases(columns)
    for names in (configured_names, alias_names):
        end_columns = table.find_all(*names)
        if len(end_columns) == 2:
            return end_columns
    starts_with_index = len(columns) > 2 and table.unnamed == {"column 0"}  # pandas writes its index unnamed
    return columns[1:3] if starts_with_index else columns[:2]


def _node_indices(table: Table, column: str, node_ids: pa.Array, keys: Keys, kinds: Sequence[str]) -> np.ndarray:
    """Returns each row's node index. The node user:7 may also be written 7, in a column named after its kind."""
    cells = as_text(table.columns[column]).combine_chunks()
    if keys.numeric_ids:
        cells = normalise_numeric_ids(cells)
    indices = indices_in(cells, node_ids)  # -1 where an id is not found
    ends_share_a_kind = len(set(kinds)) == 1  # the column's name then does not matter
    kind = kinds[0] if ends_share_a_kind else kind_from_name(column, kinds)
    prefixes = [column, kind] if kind else [column]
    for prefix in prefixes:
        prefixed_cells = pc.binary_join_element_wise(prefix, cells, ":")
        indices = np.where(indices < 0, indices_in(prefixed_cells, node_ids), indices)
    unknown_rows = np.flatnonzero(indices < 0)
    if len(unknown_rows):
        unknown_ids = listed(cells.take(unknown_rows).unique().tolist(), limit=4)
        advice = f"Its ids are written as in {node_ids[0].as_py()!r}; a new node needs a row in the node table."
        raise table.error_at(unknown_rows, f"the pairs name {unknown_ids}, which the graph lacks. {advice}")
    return indices
