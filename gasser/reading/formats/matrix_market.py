"""Matrix Market files, through SciPy."""

import io
import warnings
from pathlib import Path
from typing import Any

import scipy.io
import scipy.sparse

from gasser.errors import GasserError
from gasser.reading import limits
from gasser.reading.formats.streams import measure, unpacked


def read_matrix_market(path: Path) -> Any:
    lines, _ = measure(path)
    with unpacked(path) as stream:
        # SciPy's parser crashes on a line that does not end, or that holds a null byte.
        if b"\0" in (content := stream.read().removeprefix(b"\xef\xbb\xbf").strip() + b"\n"):
            raise GasserError(f"{path} holds a null byte, so it is damaged: fetch or save it again.")
    content = content if content.startswith(b"%%") else b"%" + content  # Network Repository's files have one
    rows, columns, entries, form, *_ = scipy.io.mminfo(io.BytesIO(content))
    limits.check_shape(max(rows, columns), edges=entries if form == "coordinate" else 0)
    limits.check_cells(rows, columns if form == "array" else 1)
    if form == "coordinate" and entries > lines:
        raise GasserError(f"{path} declares {entries:,} entries, and has {lines:,} lines: fetch or save it again.")
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of a return type; either will do
        return scipy.sparse.coo_array(scipy.io.mmread(io.BytesIO(content)))
