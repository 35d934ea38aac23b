"""Where the shipped config files lie."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel carries conf inside the package; a checkout has it beside.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
