"""The split of molecules by their scaffolds."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch

from gasser.errors import GasserError
from gasser.graph import UNLABELLED, Graph, Split
from gasser.support.progress import progress

_TRAIN_SHARE, _VAL_SHARE = 0.8, 0.1


def scaffold_split(smiles: Sequence[str], graph: Graph) -> Split:
    """MoleculeNet's split (Wu et al. 2018): the commonest scaffolds train, and none is in two parts.

    It breaks ties by the rows' order. Where that leaves a part one class, as in a sorted file, they are shuffled.
    """
    by_scaffold = defaultdict(list)
    for molecule, scaffold in enumerate(_scaffolds(smiles)):
        by_scaffold[scaffold].append(molecule)
    groups = list(by_scaffold.values())[::-1]
    shuffled = [groups[place] for place in np.random.default_rng(0).permutation(len(groups))]
    for ordered in (groups, shuffled):
        split = _filled(sorted(ordered, key=len, reverse=True), len(smiles))
        if all(_varies(graph, part) for part in (split.train, split.val, split.test)):
            return split
    raise GasserError(
        f"The molecules have {len(groups):,} different scaffolds, too few to give each of train, val and test "
        "different labels: set dataset.scaffolds=false, or give a split column."
    )


def _scaffolds(smiles: Sequence[str]) -> list[str]:
    """Each molecule's rings and what links them (Bemis and Murcko 1996)."""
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
