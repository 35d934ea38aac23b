"""Reads a table of SMILES as a set of graphs, with RDKit. Atoms are nodes, and bonds are edges."""

import logging
import re
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd

from gasser.errors import GasserError
from gasser.reading.keys import Keys, listed, path_of
from gasser.reading.sets.columns import ArrayColumns
from gasser.reading.sets.edge_table import read_table, require_column
from gasser.reading.sets.tables import TableSet, read_graph_ids
from gasser.reading.table import Table, as_text
from gasser.support.progress import progress

log = logging.getLogger(__name__)

_ATOM_COLUMNS = ("element", "degree", "hydrogens", "charge", "hybridisation", "aromatic", "smallest ring")
# RDKit silently stops parsing at a space or a non-ASCII character. So accept only printable ASCII with no space,
# optionally followed by a CXSMILES extension, which starts with " |".
_SAFE_SMILES = re.compile(r"[!-~]+( \|.*)?")
_MAX_ROWS_IN_WARNING = 1000
_MAX_RING_SIZE = 9  # Larger rings share this category.
_TOLERATED_FAILURES = 10  # More unparsable rows than this are an error, if they are also the majority.


def read_molecules(source: Any, keys: Keys) -> TableSet:
    """`source` is a file, a DataFrame or a list of SMILES. Rows whose SMILES does not parse are dropped."""
    if find_spec("rdkit") is None:
        raise GasserError("Reading SMILES needs RDKit: pip install 'gasser[molecules]'.")
    if isinstance(source, list | tuple | pd.Series | np.ndarray):
        # The reader drops empty rows. A dummy column keeps blank SMILES, so that they are reported.
        # That column has no name, so that it is not logged as unused below.
        source = pd.DataFrame({"smiles": list(source), "": range(len(source))})
        keys = replace(keys, smiles="smiles", id=Keys().id)  # A list has no ids, so reset any stated id column.
    table = read_table(source, setting="path", keys=keys, key_column=keys.smiles, header=keys.header)
    column = require_column(table, "smiles", keys.smiles)
    table.check_complete([])  # With no column names, this checks only that no row has too few cells.
    all_smiles = as_text(table.columns[column]).to_pylist()
    parsed_rows, atoms, bonds = _parse_smiles(all_smiles)
    _check_unparsed(table, column, parsed_rows)
    used_columns = {*table.find_all(column, keys.id, keys.split, *keys.label_columns), *table.unnamed}
    unused_columns = [name for name in table.columns if name not in used_columns]
    if unused_columns:
        log.info("%s: only the molecules give features, and not %s.", table.name, listed(unused_columns))

    sizes = np.array([len(rows) for rows in atoms])
    edge_index, bond_types = _concatenate_bonds(bonds, sizes)
    every_column = range(len(_ATOM_COLUMNS))
    atom_columns = ArrayColumns("The atoms' data", np.concatenate(atoms), categorical=every_column, names=_ATOM_COLUMNS)
    bond_columns = ArrayColumns("The bonds' data", bond_types, categorical=[0], names=["bond"])
    parsed_table = table.take_rows(np.array(parsed_rows))
    parsed_smiles = [all_smiles[row] for row in parsed_rows]
    # `table` lacks the input's empty rows. Report a DataFrame's empty rows as left out, but not a file's blank lines.
    is_file = path_of(source) is not None
    num_input_rows = len(table) if is_file else len(source)
    return TableSet(
        name=table.name,
        keys=keys,
        sizes=sizes,
        edge_index=edge_index,
        node_columns=atom_columns,
        edge_columns=bond_columns if keys.edge_features else None,
        ids=read_graph_ids(parsed_table, keys.id) or _unique_ids(parsed_smiles),
        notes={"left_out": num_input_rows - len(parsed_rows)},
        graphs=parsed_table,
        smiles=parsed_smiles,
    )


def _parse_smiles(all_smiles: list[str]) -> tuple[list[int], list[np.ndarray], list[np.ndarray]]:
    """Returns the indices of the rows that parse, and each parsed molecule's `_atom_features` and `_bond_rows`."""
    from rdkit import Chem, rdBase

    parsed_rows, atoms, bonds = [], [], []
    with rdBase.BlockLogs():
        for row, smiles in enumerate(progress(all_smiles, "molecules")):
            molecule = Chem.MolFromSmiles(smiles) if _SAFE_SMILES.fullmatch(smiles) else None
            if molecule is not None and molecule.GetNumAtoms():
                parsed_rows.append(row)
                atoms.append(_atom_features(molecule))
                bonds.append(_bond_rows(molecule))
    return parsed_rows, atoms, bonds


def _atom_features(molecule: Any) -> np.ndarray:
    """A row of `_ATOM_COLUMNS` for each atom."""
    rings = molecule.GetRingInfo()
    rows = []
    for index in range(molecule.GetNumAtoms()):
        atom = molecule.GetAtomWithIdx(index)
        properties = atom.GetAtomicNum(), atom.GetDegree(), atom.GetTotalNumHs(), atom.GetFormalCharge()
        smallest_ring = min(rings.MinAtomRingSize(index), _MAX_RING_SIZE)  # 0 outside any ring
        rows.append((*properties, atom.GetHybridization(), atom.GetIsAromatic(), smallest_ring))
    return np.array(rows, np.int16)


def _bond_rows(molecule: Any) -> np.ndarray:
    """A row (source atom, target atom, bond type) for each direction of each bond."""
    bonds = map(molecule.GetBondWithIdx, range(molecule.GetNumBonds()))
    rows = [(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx(), bond.GetBondType()) for bond in bonds]
    rows += [(target, source, bond_type) for source, target, bond_type in rows]
    return np.array(rows, np.int32).reshape(-1, 3)


def _concatenate_bonds(bonds: list[np.ndarray], num_atoms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (2, e) `edge_index` of the molecules' disjoint union, and the (e, 1) bond types."""
    atom_offsets = num_atoms.cumsum() - num_atoms
    bond_counts = [len(rows) for rows in bonds]
    all_bonds = np.concatenate(bonds)
    local_edge_index, bond_types = all_bonds[:, :2].T, all_bonds[:, 2:]
    return local_edge_index + atom_offsets.repeat(bond_counts), bond_types


def _check_unparsed(table: Table, column: str, parsed_rows: list[int]) -> None:
    failed_rows = np.delete(np.arange(len(table)), parsed_rows)
    if not len(table):
        raise GasserError(f"{table.name} has no rows: give one for each molecule.")
    if not len(failed_rows):
        return
    example = table.cell(column, failed_rows[0])[:80]
    if not parsed_rows or len(failed_rows) > max(_TOLERATED_FAILURES, len(parsed_rows)):
        advice = "Fix it, or name another column with dataset.smiles."
        raise table.error_at(failed_rows, f"RDKit cannot read {example!r}. {advice}")
    unit = f"{table.unit}s" if len(failed_rows) > 1 else table.unit
    lines = listed(table.lines[failed_rows].tolist(), _MAX_ROWS_IN_WARNING)
    log.warning("%s: left out %s %s, where RDKit cannot read the SMILES, such as %r.", table.name, unit, lines, example)


def _unique_ids(texts: list[str]) -> tuple[str, ...]:
    """Makes ids of the SMILES by numbering the duplicates: the second CCO becomes "CCO (2)"."""
    earlier_copies = pd.Series(texts).groupby(texts).cumcount()
    return tuple(f"{text} ({count + 1})" if count else text for text, count in zip(texts, earlier_copies, strict=True))
