"""Checks that every row of an edge table is an edge. Data for link prediction often lists negative samples too."""

import re

import numpy as np

from gasser.reading.build import Schema
from gasser.reading.columns.cells import Cells
from gasser.reading.columns.numbers import BOOLEANS
from gasser.reading.edges import Edges
from gasser.reading.keys import Keys, as_values, folded
from gasser.reading.weights import configured_columns, lists_most_pairs

# A flag is a column that says whether each row is an edge.
_FLAG_NAME = re.compile(
    r"""(is|has)?_?(edge|link|linked|connected|connection|adjacent|tie|interacts?|interaction|positive|real|true)
    | .*exists? | association | click(ed)? | flag
    | (edge|link|true|gold)?_?labels? | y(_true)? | class | target | outcome | (ground_?)?truth | gt
    """,
    re.VERBOSE,
)
_INVERTED_FLAG_NAME = re.compile(r"(is_?)?(neg|negative)(_sample)?")  # under which 1 means no edge
_SAMPLE_WORDS = {"pos": 1.0, "neg": 0.0, "edge": 1.0, "non-edge": 0.0}  # these make a flag under any name
_FLAG_WORDS = BOOLEANS | _SAMPLE_WORDS | {"positive": 1.0, "negative": 0.0, "-1": 0.0, "-1.0": 0.0}


def check_no_non_edges(
    edges: Edges, attributes: list[str], keys: Keys, schema: Schema | None, is_weighted: bool
) -> None:
    """Raises if one of the columns `attributes` holds yes and no, and may be a flag.

    It may if its name or its words say so, or if an unweighted table lists nearly every pair of nodes. `schema` is the
    trained model's when reading new data, and None in training.

    The advice is layout=edges and not `keep`, which would also turn off the later check that the column is no leak.
    """
    table = edges.table
    if table is None or not attributes or keys.layout == "edges":
        return
    is_from_graph_object = table.unit == "edge"  # a networkx graph, whose edges are all real
    if is_from_graph_object:
        return
    trained_names = [] if schema is None else [entry["name"] for entry in schema.get("edge_columns", [])]
    settled_names = configured_columns(table, keys) + table.find_all(*trained_names)
    may_be_matrix = schema is None and not is_weighted and lists_most_pairs(edges)
    for name in attributes:
        heading = folded(name).replace(" ", "_")
        is_inverted = bool(_INVERTED_FLAG_NAME.fullmatch(heading))
        has_sample_words = table.cell(name, 0).lower() in _SAMPLE_WORDS
        may_be_flag = may_be_matrix or is_inverted or has_sample_words or _FLAG_NAME.fullmatch(heading)
        if may_be_flag and name not in settled_names:
            _check_is_no_flag(Cells(table, name), is_inverted)


def _check_is_no_flag(cells: Cells, is_inverted: bool) -> None:
    distinct_flags = [_FLAG_WORDS.get(text.lower(), np.nan) for text in cells.distinct_texts.tolist()]
    flags = np.array(distinct_flags)[cells.codes]
    if set(np.unique(flags[~cells.is_missing])) != {0, 1}:
        return
    is_non_edge = flags == 1 if is_inverted else flags == 0
    remedy = "remove those rows"
    can_serve_as_weight = np.array_equal(cells.numbers, ~is_non_edge)  # since a weight of 0 is no edge
    if can_serve_as_weight:
        remedy += f", or set 'dataset.weight={as_values(cells.name)}'"
    rows = np.flatnonzero(is_non_edge)
    cell = cells.table.cell(cells.name, rows[0])
    raise cells.table.error_at(
        rows,
        f"does {cell!r} under {cells.name!r} mean that the pair is no edge? If so, {remedy}; "
        "if every row is an edge, set dataset.layout=edges.",
    )
