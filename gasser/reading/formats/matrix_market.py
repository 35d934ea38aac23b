"""Matrix Market files, through SciPy."""

import io
import warnings
from typing import Any

import scipy.io
import scipy.sparse

from gasser.errors import GasserError
from gasser.reading import limits


def read_matrix_market(name: str, text: str) -> Any:
    # Network Repository's files start with a single %, and SciPy's parser crashes on a line that does not end.
    content = f"%%{text.strip().lstrip('%')}\n".encode()
    rows, columns, entries, form, *_ = scipy.io.mminfo(io.BytesIO(content))
    if form == "coordinate":
        limits.check_shape(max(rows, columns), edges=entries)
        if entries > content.count(b"\n"):
            raise GasserError(f"{name} declares {entries:,} entries, and has fewer lines: fetch or save it again.")
    else:
        limits.check_shape(max(rows, columns))
        limits.check_cells(rows, columns)
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of a return type; either will do
        return scipy.sparse.coo_array(scipy.io.mmread(io.BytesIO(content)))
