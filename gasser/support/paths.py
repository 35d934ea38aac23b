"""The location of the shipped config files."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent
# In a wheel, conf/ is inside the package. In a checkout, it is next to the package.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
