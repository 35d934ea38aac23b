"""A table of SMILES, through RDKit: atoms are nodes, and bonds are edges."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
import torch

from gasser.errors import GasserError
from gasser.graph import UNLABELLED, Graph, Split
from gasser.reading.build import Schema
from gasser.reading.keys import Keys, listed, path_of
from gasser.reading.sets.columns import ArrayColumns
from gasser.reading.sets.edge_table import column_of, read_table
from gasser.reading.sets.tables import TableSet, ids_in
from gasser.reading.table import Table, as_text
from gasser.support.progress import progress

log = logging.getLogger(__name__)

_ATOM_COLUMNS = ("element", "degree", "hydrogens", "charge", "hybridisation", "aromatic", "smallest ring")
_TRAIN_SHARE, _VAL_SHARE = 0.8, 0.1
_MOST_NAMED = 1000  # rows, in a warning


@dataclass(frozen=True, eq=False, kw_only=True)
class Molecules(TableSet):
    smiles: Sequence[str]

    def graph(self, schema: Schema | None = None, known: np.ndarray | None = None) -> Graph:
        graph = super().graph(schema, known)
        labelled = graph.labels is not None or graph.targets is not None
        if schema is not None or known is not None or graph.splits or not (labelled and self.keys.scaffolds):
            return graph
        log.info("The molecules are split 80:10:10 by scaffold; dataset.scaffolds=false gives ten folds instead.")
        split = scaffold_split([_scaffold(smiles) for smiles in progress(self.smiles, "scaffolds")], graph)
        return replace(graph, splits=(split,), summary=(graph.summary or {}) | {"split": "scaffold"})


def read_molecules(given: Any, keys: Keys) -> Molecules:
    """A row whose SMILES does not parse is left out whole, with its label."""
    if find_spec("rdkit") is None:
        raise GasserError("Reading SMILES needs RDKit: pip install 'gasser[molecules]'.")
    from rdkit import Chem, rdBase

    if isinstance(given, list | tuple | pd.Series | np.ndarray):
        given = pd.DataFrame({"smiles": list(given), "": range(len(given))})  # so that an empty one keeps its row
        keys = replace(keys, smiles="smiles", id="id")
    table = read_table(given, "path", keys, keys.header, keys.smiles)
    column = column_of(table, "smiles", keys.smiles)
    table.check_complete([])
    texts = as_text(table.columns[column]).to_pylist()
    parsed, atoms, bonds = [], [], []
    with rdBase.BlockLogs():
        for row, smiles in enumerate(progress(texts, "molecules")):
            # RDKit would take all that follows a space for a name, and so read half a molecule.
            molecule = None if " " in smiles.partition(" |")[0] else Chem.MolFromSmiles(smiles)
            if molecule is not None and molecule.GetNumAtoms():
                parsed.append(row)
                atoms.append(_atoms(molecule))
                bonds.append(_bonds(molecule))
    _tell_unparsed(table, column, parsed)

    sizes = np.array([len(rows) for rows in atoms])
    firsts = (sizes.cumsum() - sizes).repeat([len(rows) for rows in bonds])
    all_bonds = np.concatenate(bonds)
    graphs, texts = table.only(np.array(parsed)), [texts[row] for row in parsed]
    id_columns = table.asked("id", keys.id)
    read = {*table.named(column, keys.id, keys.split, *keys.label_columns), *table.unnamed}
    unread = [name for name in table.columns if name not in read]
    if unread:
        log.info("%s: only the molecules give features, and not %s.", table.name, listed(unread))
    return Molecules(
        name=table.name,
        keys=keys,
        sizes=sizes,
        ends=all_bonds[:, :2].T + firsts,
        node_columns=ArrayColumns("The atoms' data", np.concatenate(atoms), range(len(_ATOM_COLUMNS)), _ATOM_COLUMNS),
        edge_columns=ArrayColumns("The bonds' data", all_bonds[:, 2:], [0], ["bond"]) if keys.edge_features else None,
        ids=ids_in(graphs, id_columns[0]) if id_columns else _numbered_repeats(texts),
        notes={"left_out": len(table if path_of(given) else given) - len(parsed)},
        graphs=graphs,
        smiles=texts,
    )


def _atoms(molecule: Any) -> np.ndarray:
    rings, rows = molecule.GetRingInfo(), []
    for place in range(molecule.GetNumAtoms()):
        atom = molecule.GetAtomWithIdx(place)
        counts = atom.GetAtomicNum(), atom.GetDegree(), atom.GetTotalNumHs(), atom.GetFormalCharge()
        rows.append((*counts, atom.GetHybridization(), atom.GetIsAromatic(), min(rings.MinAtomRingSize(place), 9)))
    return np.array(rows, np.int16)


def _bonds(molecule: Any) -> np.ndarray:
    """Each one's ends and type."""
    bonds = map(molecule.GetBondWithIdx, range(molecule.GetNumBonds()))
    rows = [(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx(), bond.GetBondType()) for bond in bonds]
    return np.array(rows, np.int32).reshape(-1, 3)


def _tell_unparsed(table: Table, column: str, parsed: list[int]) -> None:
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
    counts: Counter[str] = Counter()
    ids = []
    for text in texts:
        counts[text] += 1
        ids.append(text if counts[text] == 1 else f"{text} ({counts[text]})")
    return tuple(ids)


def _scaffold(smiles: str) -> str:
    """The rings and what links them (Bemis and Murcko 1996)."""
    from rdkit import rdBase
    from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles

    with rdBase.BlockLogs():
        return MurckoScaffoldSmiles(smiles, includeChirality=False)


def scaffold_split(scaffolds: Sequence[str], graph: Graph) -> Split:
    """MoleculeNet's (Wu et al. 2018): the commonest scaffolds train, and none is in two parts.

    It breaks ties by the rows' order. Where that leaves a part one class, as in a sorted file, they are shuffled.
    """
    by_scaffold = defaultdict(list)
    for molecule, scaffold in enumerate(scaffolds):
        by_scaffold[scaffold].append(molecule)
    groups = list(by_scaffold.values())[::-1]
    shuffled = [groups[place] for place in np.random.default_rng(0).permutation(len(groups))]
    for ordered in (groups, shuffled):
        split = _filled(sorted(ordered, key=len, reverse=True), len(scaffolds))
        if all(_varies(graph, part) for part in (split.train, split.val, split.test)):
            return split
    raise GasserError(
        f"The molecules have {len(groups):,} different scaffolds, too few to give each of train, val and test "
        "different labels: set dataset.scaffolds=false, or give a split column."
    )


def _filled(groups: list[list[int]], count: int) -> Split:
    train: list[int] = []
    val: list[int] = []
    test: list[int] = []
    for group in groups:
        if len(train) + len(group) <= _TRAIN_SHARE * count:
            train += group
        elif len(train) + len(val) + len(group) <= (_TRAIN_SHARE + _VAL_SHARE) * count:
            val += group
        else:
            test += group
    return Split(*(torch.tensor(sorted(part), dtype=torch.long) for part in (train, val, test)))


def _varies(graph: Graph, molecules: torch.Tensor) -> bool:
    if graph.labels is not None:
        return len(set(graph.labels[molecules].tolist()) - {UNLABELLED}) > 1
    assert graph.targets is not None
    return any(len(column[~column.isnan()].unique()) > 1 for column in graph.targets[molecules].T)
