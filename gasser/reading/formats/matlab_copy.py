"""Copies a MAT-file's matrices to a new file. It runs in a subprocess, because SciPy crashes on damaged files."""

import sys

import scipy

_NUMERIC_KINDS = "biufc"  # bool, int, unsigned, float and complex


def copy(source: str, target: str) -> None:
    """Validates the sparse matrices, and writes a non-numeric variable as an empty one."""
    variables = {name: matrix for name, matrix in scipy.io.loadmat(source).items() if not name.startswith("_")}
    if "Problem" in variables:  # The SuiteSparse collection stores its matrix in this struct.
        variables = {"A": variables["Problem"]["A"][0, 0]}  # loadmat wraps a struct in a 1 x 1 array
    for matrix in filter(scipy.sparse.issparse, variables.values()):
        matrix.tocsc().check_format(full_check=True)
    variables = {name: matrix if matrix.dtype.kind in _NUMERIC_KINDS else [] for name, matrix in variables.items()}
    scipy.io.savemat(target, variables)


if __name__ == "__main__":
    copy(*sys.argv[1:])
