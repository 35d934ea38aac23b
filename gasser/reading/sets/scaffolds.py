"""Splits a set of molecules into train, validation and test by their scaffolds."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch

from gasser.errors import GasserError
from gasser.graph import UNLABELLED, Graph, Split
from gasser.support.progress import progress

_TRAIN_SHARE, _VAL_SHARE = 0.8, 0.1


def scaffold_split(smiles: Sequence[str], graph: Graph) -> Split:
    """MoleculeNet's split (Wu et al. 2018). Each scaffold goes to one part, and the most frequent go to train.

    Ties in frequency go to the scaffold that first appears later in the file. If that leaves a part with a single
    label value, as can happen in a sorted file, ties are broken at random instead.
    """
    by_scaffold = defaultdict(list)
    for molecule, scaffold in enumerate(_murcko_scaffolds(smiles)):
        by_scaffold[scaffold].append(molecule)
    groups = list(by_scaffold.values())[::-1]  # The sort below is stable, so this order breaks its ties.
    shuffled = [groups[index] for index in np.random.default_rng(0).permutation(len(groups))]
    for ordered in (groups, shuffled):
        split = _assign_groups(sorted(ordered, key=len, reverse=True), len(smiles))
        if all(_has_varied_labels(graph, part) for part in (split.train, split.val, split.test)):
            return split
    raise GasserError(
        f"The molecules have {len(groups):,} different scaffolds, too few to give each of train, val and test "
        "different labels: set dataset.scaffolds=false, or give a split column."
    )


def _murcko_scaffolds(smiles: Sequence[str]) -> list[str]:
    """Each molecule's ring systems and their linkers (Bemis and Murcko 1996), as a SMILES."""
    try:
        from rdkit import rdBase
        from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles

        with rdBase.BlockLogs():
            return [MurckoScaffoldSmiles(text) for text in progress(smiles, "scaffolds")]
    except (ImportError, ValueError) as error:
        raise GasserError(
            "A split by scaffold needs RDKit, and a smiles that it can read in every graph: pip install "
            "'gasser[molecules]', or set dataset.scaffolds=false."
        ) from error


def _assign_groups(groups: list[list[int]], num_molecules: int) -> Split:
    """Puts each group of molecules, in order, into the first of train, val and test that has room for it."""
    train: list[int] = []
    val: list[int] = []
    test: list[int] = []
    for group in groups:
        if len(train) + len(group) <= _TRAIN_SHARE * num_molecules:
            train += group
        elif len(train) + len(val) + len(group) <= (_TRAIN_SHARE + _VAL_SHARE) * num_molecules:
            val += group
        else:
            test += group
    return Split(*(torch.tensor(sorted(part), dtype=torch.long) for part in (train, val, test)))


def _has_varied_labels(graph: Graph, molecules: torch.Tensor) -> bool:
    if graph.labels is not None:
        return len(set(graph.labels[molecules].tolist()) - {UNLABELLED}) > 1
    assert graph.targets is not None
    for column in graph.targets[molecules].T:
        known_values = column[~column.isnan()]
        if len(known_values.unique()) > 1:
            return True
    return False
