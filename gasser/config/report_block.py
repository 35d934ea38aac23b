"""The tables and figures that an experiment's file declares under `report:`. Imports nothing heavy."""

import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from gasser.errors import GasserError
from gasser.support.files import read_json, write_json

# Measured values that can be a figure's x axis. Each maps to the settings that vary along that axis.
MEASUREMENTS = {"seconds": [], "noise_rate": ["attack.noise_rate"]}

_STORED_FILE = "report.json"
_FILE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,79}")
_RESERVED_NAMES = ("report", "runs")


@dataclass(kw_only=True)
class Declaration:
    """What tables and figures share. docs/reports.md explains each key."""

    title: str = ""
    note: str = ""
    score: list[str] = field(default_factory=lambda: ["test"])
    where: dict[str, list[Any]] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)

    @property
    def shown_keys(self) -> list[str]:
        """The settings that form its rows and columns, or its panels, lines and axes."""
        raise NotImplementedError


@dataclass(kw_only=True)
class Table(Declaration):
    rows: list[str] = field(default_factory=lambda: ["method"])
    columns: list[str] = field(default_factory=list)
    ranks: bool = True  # whether to show each row's mean rank
    paired: bool = True  # whether to add a table of differences, paired by seed
    against: dict[str, Any] = field(default_factory=dict)  # the baseline of those differences
    published: list[dict[str, str]] = field(default_factory=list)  # the rows of the CSV file that the block names

    @property
    def shown_keys(self) -> list[str]:
        return [*self.rows, *self.columns]


@dataclass(kw_only=True)
class Plot(Declaration):
    x: str
    y: str = ""
    lines: list[str] = field(default_factory=list)
    panels: list[str] = field(default_factory=list)

    @property
    def is_heat_map(self) -> bool:
        return bool(self.y)

    @property
    def axis_keys(self) -> list[str]:
        along_x = MEASUREMENTS.get(self.x, [self.x])
        return [*along_x, self.y] if self.is_heat_map else along_x

    @property
    def shown_keys(self) -> list[str]:
        return [*self.panels, *self.lines, *self.axis_keys]


@dataclass
class ReportBlock:
    tables: dict[str, Table] = field(default_factory=dict)
    figures: dict[str, Plot] = field(default_factory=dict)
    order: dict[str, list[str]] = field(default_factory=dict)  # each group's options, as the experiment sweeps them

    @property
    def declarations(self) -> dict[str, Declaration]:
        return {**self.tables, **self.figures}

    def write(self, launch: Path) -> None:
        if self.declarations:
            write_json(launch / _STORED_FILE, asdict(self))

    @classmethod
    def read(cls, launch: Path) -> "ReportBlock | None":
        if not (launch / _STORED_FILE).exists():
            return None
        try:
            stored = read_json(launch / _STORED_FILE)
            tables = {checked_file_name(name): Table(**table) for name, table in stored["tables"].items()}
            figures = {checked_file_name(name): Plot(**plot) for name, plot in stored["figures"].items()}
            return cls(tables, figures, stored["order"])
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise GasserError(f"{launch / _STORED_FILE} is damaged. Delete it, and run its command again.") from error


def checked_file_name(name: Any) -> str:
    if not isinstance(name, str) or not _FILE_NAME.fullmatch(name) or name.lower() in _RESERVED_NAMES:
        raise GasserError(f"{name} cannot name a file: use letters, digits, - and _, and neither report nor runs.")
    return name
