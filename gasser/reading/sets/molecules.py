"""A table of SMILES, through RDKit: atoms are nodes, and bonds are edges."""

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
from gasser.reading.sets.edge_table import column_of, read_table
from gasser.reading.sets.tables import TableSet, ids_in
from gasser.reading.table import Table, as_text
from gasser.support.progress import progress

log = logging.getLogger(__name__)

_ATOM_COLUMNS = ("element", "degree", "hydrogens", "charge", "hybridisation", "aromatic", "smallest ring")
# RDKit stops at a space or at any character that is not ASCII, and so would read half a molecule.
_WHOLE_SMILES = re.compile(r"[!-~]+( \|.*)?")
_MOST_NAMED = 1000  # rows, in a warning


def read_molecules(given: Any, keys: Keys) -> TableSet:
    """A row whose SMILES does not parse is left out whole, with its label."""
    if find_spec("rdkit") is None:
        raise GasserError("Reading SMILES needs RDKit: pip install 'gasser[molecules]'.")
    from rdkit import Chem, rdBase

    if isinstance(given, list | tuple | pd.Series | np.ndarray):
        given = pd.DataFrame({"smiles": list(given), "": range(len(given))})  # so that no row is empty, and dropped
        keys = replace(keys, smiles="smiles", id="id")
    table = read_table(given, "path", keys, keys.header, keys.smiles)
    column = column_of(table, "smiles", keys.smiles)
    table.check_complete([])
    texts = as_text(table.columns[column]).to_pylist()
    parsed, atoms, bonds = [], [], []
    with rdBase.BlockLogs():
        for row, smiles in enumerate(progress(texts, "molecules")):
            molecule = Chem.MolFromSmiles(smiles) if _WHOLE_SMILES.fullmatch(smiles) else None
            if molecule is not None and molecule.GetNumAtoms():
                parsed.append(row)
                atoms.append(_atoms(molecule))
                bonds.append(_bonds(molecule))
    _report_unparsed(table, column, parsed)

    sizes = np.array([len(rows) for rows in atoms])
    first_atoms = (sizes.cumsum() - sizes).repeat([len(rows) for rows in bonds])
    all_bonds = np.concatenate(bonds)
    graphs = table.only(np.array(parsed))
    texts = [texts[row] for row in parsed]
    read = {*table.named(column, keys.id, keys.split, *keys.label_columns), *table.unnamed}
    unread = [name for name in table.columns if name not in read]
    if unread:
        log.info("%s: only the molecules give features, and not %s.", table.name, listed(unread))
    return TableSet(
        name=table.name,
        keys=keys,
        sizes=sizes,
        ends=all_bonds[:, :2].T + first_atoms,
        node_columns=ArrayColumns("The atoms' data", np.concatenate(atoms), range(len(_ATOM_COLUMNS)), _ATOM_COLUMNS),
        edge_columns=ArrayColumns("The bonds' data", all_bonds[:, 2:], [0], ["bond"]) if keys.edge_features else None,
        ids=ids_in(graphs, keys.id) or _numbered_repeats(texts),
        notes={"left_out": len(table if path_of(given) else given) - len(parsed)},
        graphs=graphs,
        smiles=texts,
    )


def _atoms(molecule: Any) -> np.ndarray:
    """A row of `_ATOM_COLUMNS` for each atom."""
    rings = molecule.GetRingInfo()
    rows = []
    for place in range(molecule.GetNumAtoms()):
        atom = molecule.GetAtomWithIdx(place)
        counts = atom.GetAtomicNum(), atom.GetDegree(), atom.GetTotalNumHs(), atom.GetFormalCharge()
        rows.append((*counts, atom.GetHybridization(), atom.GetIsAromatic(), min(rings.MinAtomRingSize(place), 9)))
    return np.array(rows, np.int16)


def _bonds(molecule: Any) -> np.ndarray:
    """A row of two atoms and a type for each bond, in both directions."""
    bonds = map(molecule.GetBondWithIdx, range(molecule.GetNumBonds()))
    rows = [(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx(), bond.GetBondType()) for bond in bonds]
    rows += [(second, first, kind) for first, second, kind in rows]
    return np.array(rows, np.int32).reshape(-1, 3)


def _report_unparsed(table: Table, column: str, parsed: list[int]) -> None:
    rows = np.delete(np.arange(len(table)), parsed)
    if not len(table):
        raise GasserError(f"{table.name} has no rows: give one for each molecule.")
    if not len(rows):
        return
    first = table.cell(column, rows[0])[:80]
    if not parsed or len(rows) > max(10, len(parsed)):
        raise table.fault(rows, f"RDKit cannot read {first!r}. Fix it, or name another column with dataset.smiles.")
    unit = f"{table.unit}s" if len(rows) > 1 else table.unit
    places = listed(table.lines[rows].tolist(), _MOST_NAMED)
    log.warning("%s: left out %s %s, where RDKit cannot read the SMILES, such as %r.", table.name, unit, places, first)


def _numbered_repeats(texts: list[str]) -> tuple[str, ...]:
    """The texts as unique ids: the second CCO becomes "CCO (2)"."""
    earlier = pd.Series(texts).groupby(texts).cumcount()
    return tuple(f"{text} ({count + 1})" if count else text for text, count in zip(texts, earlier, strict=True))
