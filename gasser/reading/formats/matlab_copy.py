"""Copies a MAT-file's matrices to a new one. It runs as a process of its own, as SciPy crashes on damaged files."""

import sys

import scipy


def copy(source: str, target: str) -> None:
    stored = {name: matrix for name, matrix in scipy.io.loadmat(source).items() if not name.startswith("_")}
    if "Problem" in stored:  # the SuiteSparse collection's
        stored = {"A": stored["Problem"]["A"][0, 0]}
    for matrix in filter(scipy.sparse.issparse, stored.values()):
        matrix.tocsc().check_format(full_check=True)
    scipy.io.savemat(target, {name: matrix if matrix.dtype.kind in "biufc" else [] for name, matrix in stored.items()})


if __name__ == "__main__":
    copy(*sys.argv[1:])
