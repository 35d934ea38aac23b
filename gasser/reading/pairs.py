"""A user's own pairs of nodes, for a model of links to score."""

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
from gasser.reading.formats.choose import loaded
from gasser.reading.header import NUMBER, Wanted
from gasser.reading.ids import as_numbers, places_in
from gasser.reading.keys import Keys, listed
from gasser.reading.kinds.naming import kind_in
from gasser.reading.table import Table, as_text

log = logging.getLogger(__name__)

_DIGITS = re.compile(r"\d+")
_FORMS = "Give a table whose first two columns hold the nodes' ids, or a list such as [('ann', 'bob')]."


def read_pairs(given: Any, ids: Sequence[str], keys: Keys, kinds: Sequence[str] = ()) -> Tensor:
    """The pairs as (k, 2) places among the `ids`, in the order of the rows.

    `keys` are those that the edges were read with, and `kinds` those of their ends, where the graph has several.
    """
    if isinstance(given, list | tuple | Iterator | np.ndarray | Tensor):
        rows = given.tolist() if isinstance(given, np.ndarray | Tensor) else list(given)
        if not all(isinstance(row, list | tuple) and len(row) == 2 for row in rows):
            raise GasserError(f"Each of the pairs must have two nodes. {_FORMS}")
        given = pd.DataFrame([[str(end) for end in row] for row in rows], columns=["source", "target"])
    table = _table(given, keys, header=None if isinstance(given, pd.DataFrame) else False)
    if table.may_start_with_header and _is_header(table.row(0), ids):
        table = _table(given, keys, header=True)
        log.info("%s: took its first row for a header: %s.", table.name, listed(list(table.columns)))
    node_ids = pa.array(ids)
    ends = [_places(table, name, node_ids, keys, kinds) for name in _ends(table, keys)]
    return torch.from_numpy(np.stack(ends, 1))


def _table(given: Any, keys: Keys, header: bool | None) -> Table:
    wanted = Wanted(required=(0, 1), textual=(0, 1, keys.source, keys.target), header=header, of_nodes=False)
    table = loaded(given, wanted, replace(keys, layout="edges", header=header))
    if not isinstance(table, Table) or len(table.columns) < 2 or not len(table):
        raise GasserError(f"There are no pairs to score. {_FORMS}")
    return replace(table, name="The pairs") if isinstance(given, pd.DataFrame) else table


def _is_header(row: Sequence[str], ids: Sequence[str]) -> bool:
    """Whether no cell looks like an id, as u99 looks like u7. A pair of unknown nodes is an error, and no header."""
    shapes = {_DIGITS.sub("0", node_id) for node_id in ids}
    return not all(map(NUMBER.fullmatch, row[:2])) and not any(_DIGITS.sub("0", cell) in shapes for cell in row)


def _ends(table: Table, keys: Keys) -> list[str]:
    """The columns that are named as the edges' ends were, or as ends usually are. Or else the first two."""
    columns = list(table.columns)
    for ends in ([keys.source, keys.target], Wanted.edges(Keys()).usual_ends(columns)):
        named = table.named(*(end for end in ends if isinstance(end, str)))
        if len(named) == 2:
            return named
    starts_with_index = len(columns) > 2 and table.unnamed == {"column 0"}  # as pandas writes one
    return columns[1:3] if starts_with_index else columns[:2]


def _places(table: Table, name: str, node_ids: pa.Array, keys: Keys, kinds: Sequence[str]) -> np.ndarray:
    """The node in each row of a column. One of some kind may be written as user:7, or as 7 under the heading `user`."""
    cells = as_text(table.columns[name]).combine_chunks()
    if keys.numeric_ids:
        cells = as_numbers(cells)
    places = places_in(cells, node_ids)
    kind = kinds[0] if len(set(kinds)) == 1 else kind_in(name, kinds)
    for prefix in filter(None, (name, kind)):
        prefixed = pc.binary_join_element_wise(prefix, cells, ":")
        places = np.where(places < 0, places_in(prefixed, node_ids), places)
    rows = np.flatnonzero(places < 0)
    if len(rows):
        unknown = listed(cells.take(rows).unique().tolist(), 4)
        advice = f"Its ids are written as in {node_ids[0].as_py()!r}; a new node needs a row in the node table."
        raise table.fault(rows, f"the pairs name {unknown}, which the graph lacks. {advice}")
    return places
