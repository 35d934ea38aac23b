"""Parses and checks the `report:` block of an experiment's file. Imports nothing heavy."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import InterpolationResolutionError

from gasser import checks
from gasser.config import composing, files
from gasser.config.keys import key_of
from gasser.config.overrides import override_values, parse_override, suggestion
from gasser.config.report_block import MEASUREMENTS, Declaration, Plot, ReportBlock, Table, checked_file_name
from gasser.errors import GasserError
from gasser.evaluation.names import TITLES
from gasser.support.paths import CONF

# A method's file has a `report:` block too: its name in tables, and its control, the baseline that it is compared with.
_METHOD_KEYS = ("name", "control")
_TOP_LEVEL_SETTINGS = {*composing.COMPONENTS, "method", "tuning", "schedule", "seed", "metric", "precision"}
_SCORES = ["test", "val", "seconds", *(f"{part}_{metric}" for metric in TITLES for part in ("test", "val"))]


def from_config(
    config: DictConfig, experiment_overrides: Sequence[str], cli_overrides: Sequence[str], user_folders: Sequence[Path]
) -> ReportBlock:
    """Parses the `report:` block of a launch's experiment, after checking the `report:` block of each method's file."""
    choices = config.hydra.runtime.choices
    all_overrides = [*experiment_overrides, *cli_overrides]
    methods = _options_by_group(all_overrides).get("method", [choices.get("method")])
    for method in methods:
        _check_method_file(method, user_folders)

    file = files.find(f"experiment/{choices.get('experiment')}", user_folders)
    if file is None:
        return ReportBlock()
    order = _options_by_group(experiment_overrides)
    launch_keys = [*map(key_of, all_overrides), *_component_keys(OmegaConf.to_container(config))]
    with _error_prefix(f"{file.path}: "):
        block = OmegaConf.to_container(config.report, resolve=True) if OmegaConf.is_config(config.report) else None
        return _BlockParser(file.path, user_folders, launch_keys).parse(block, order)


def builtin_block(experiment: str) -> ReportBlock:
    """The block of one of gasser's own experiments, for results that were stored without it."""
    file = files.find(f"experiment/{experiment}", user_folders=())
    if file is None:
        return ReportBlock()
    # The file alone stands in for a launch's config, once the two keys that `from_config` reads are added.
    config: Any = OmegaConf.merge({"report": {}}, file.content)
    OmegaConf.update(config, "hydra.runtime.choices.experiment", experiment)
    params = OmegaConf.select(config, "hydra.sweeper.params", default={})
    experiment_overrides = [f"{key}={value}" for key, value in params.items()]
    return from_config(config, experiment_overrides, cli_overrides=[], user_folders=())


def _options_by_group(overrides: Sequence[str]) -> dict[str, list[str]]:
    """Such as {"method": ["dgi", "grace"]} for `method=dgi,grace`. Overrides of single keys are left out."""
    group_overrides = [override for override in overrides if key_of(override) in composing.GROUPS]
    return {key_of(override): override_values(parse_override(override)) for override in group_overrides}


@contextmanager
def _error_prefix(prefix: str) -> Iterator[None]:
    """Prepends a file's path, or the enclosing keys, to the message of any error raised inside."""
    try:
        yield
    except GasserError as error:
        raise GasserError(f"{prefix}{error}") from error
    except InterpolationResolutionError as error:
        raise GasserError(f"{prefix}{error.full_key}: {str(error).splitlines()[0]}") from error


def _check_keys(name: str, value: Any, valid_keys: Sequence[str] | None = None) -> None:
    if not isinstance(value, dict):
        raise checks.refuse(name, value, "keys with their values")
    for key in value:
        if valid_keys is not None and key not in valid_keys:
            raise GasserError(f"{name}.{key} is not a key. {suggestion(str(key), valid_keys)}")


def _check_method_file(method: str | None, user_folders: Sequence[Path]) -> None:
    """Refuses a user's method whose `report:` block has an unknown key, or names a control that does not exist."""
    file = files.find(f"method/{method}", user_folders)
    if file is None or file.is_builtin:
        return
    block = file.content.get("report", {})
    with _error_prefix(f"{file.path}: "):
        _check_keys("report", block, _METHOD_KEYS)
        if block.get("name") is not None:
            _checked_text("report.name", block["name"])
        if block.get("control") is not None:
            _check_option("report.control", "method", block["control"], user_folders)


def _check_option(name: str, group: str, option: Any, user_folders: Sequence[Path]) -> None:
    options = composing.options(group, user_folders)
    if option not in options:
        raise GasserError(f"{name}: there is no {group}={option}. {suggestion(str(option), options)}")


def _checked_text(name: str, value: Any) -> str:
    if value is None or isinstance(value, dict | list):
        raise checks.refuse(name, value, "a text")
    return str(value)


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _component_keys(config: Any) -> list[str]:
    groups = [group for group in composing.COMPONENTS if isinstance(config.get(group), dict)]
    return [f"{group}.{name}" for group in groups for name in config[group]]


@dataclass
class _BlockParser:
    path: Path  # of the experiment's file
    user_folders: Sequence[Path]
    launch_keys: list[str]  # the dotted keys that the launch's config and overrides have

    def parse(self, block: Any, order: dict[str, list[str]]) -> ReportBlock:
        # Hydra merges the method's block into the experiment's, so the method's keys are accepted but not read here.
        _check_keys("report", block, [*_METHOD_KEYS, "tables", "figures"])
        report = ReportBlock(order=order)
        for name, entry in _section(block, "tables").items():
            _check_entry("tables", name, entry, Table, taken_names=report.declarations)
            with _error_prefix(f"report.tables.{name}."):
                report.tables[name] = self._parse_table(entry)
        for name, entry in _section(block, "figures").items():
            _check_entry("figures", name, entry, Plot, taken_names=report.declarations)
            with _error_prefix(f"report.figures.{name}."):
                report.figures[name] = self._parse_plot(entry)
        return report

    def _parse_value(self, key: str, value: Any) -> Any:
        match key:
            case "rows" | "columns" | "lines" | "panels":
                return [self._checked_setting(key, setting) for setting in _as_list(value)]
            case "x" if isinstance(value, str) and value in MEASUREMENTS:
                return value
            case "x" | "y":
                return self._checked_setting(key, value)
            case "score":
                return _parse_scores(value)
            case "ranks" | "paired":
                checks.flag(key, value)
                return value
            case "labels":
                return self._parse_labels(value)
            case "where":
                return self._parse_conditions(key, value)
            case "against":
                return self._parse_baseline(value)
        return _checked_text(key, value)

    def _parse_labels(self, labels: Any) -> dict[str, str]:
        _check_keys("labels", labels)
        for setting in labels.keys() - MEASUREMENTS.keys():
            self._checked_setting("labels", setting)
        return {setting: _checked_text("labels", label) for setting, label in labels.items()}

    def _parse_baseline(self, baseline: Any) -> dict[str, Any]:
        conditions = self._parse_conditions("against", baseline)
        if any(len(values) != 1 for values in conditions.values()):
            raise checks.refuse("against", baseline, "one value for each setting, such as {method: gasser}")
        return {setting: values[0] for setting, values in conditions.items()}

    def _parse_conditions(self, key: str, conditions: Any) -> dict[str, list[Any]]:
        if not isinstance(conditions, dict):
            raise checks.refuse(key, conditions, "settings with their values, such as {method: gasser}")
        for setting, values in conditions.items():
            self._checked_setting(key, setting)
            # Datasets are not checked, since a graph from a file is named after that file and not after an option.
            if setting in composing.GROUPS and setting != "dataset":
                for option in _as_list(values):
                    _check_option(key, setting, option, self.user_folders)
        return {setting: _as_list(values) for setting, values in conditions.items()}

    def _checked_setting(self, key: str, setting: Any) -> str:
        if not isinstance(setting, str):
            raise checks.refuse(key, setting, "a setting, such as method or framework.lr")
        group, _, argument = setting.partition(".")
        valid_settings = set(_TOP_LEVEL_SETTINGS)
        if group in composing.COMPONENTS and argument:
            valid_settings = {name for name in self.launch_keys if name.startswith(f"{group}.")}
            if setting not in valid_settings:
                valid_settings |= self._keys_in_files(group)
        if setting not in valid_settings:
            public_settings = {name for name in valid_settings if "._" not in name}  # not `encoder._target_`
            advice = suggestion(setting, public_settings)
            raise GasserError(f"{key}={setting} is no group, and no key in a component's YAML file. {advice}")
        return setting

    def _keys_in_files(self, group: str) -> set[str]:
        """The keys that any of the group's options has, since a later launch may choose another option."""
        keys = set()
        for folder in (CONF, *self.user_folders):
            # A method's file may add keys to the group too.
            for path in [*folder.glob(f"{group}/*.yaml"), *folder.glob("method/*.yaml")]:
                content = OmegaConf.to_container(OmegaConf.load(path))
                is_global = "@package _global_" in path.read_text(encoding="utf-8")
                # Without that header, Hydra nests a file's keys under its folder's name.
                config = content if is_global else {path.parent.name: content}
                keys.update(_component_keys(config))
        return {key for key in keys if key.startswith(f"{group}.")}

    def _parse_table(self, entry: dict[str, Any]) -> Table:
        arguments = {key: self._parse_value(key, value) for key, value in entry.items()}
        csv_name = arguments.pop("published", None)
        table = Table(**arguments)
        if not table.rows:
            raise checks.refuse("rows", table.rows, "at least one setting")
        _check_distinct("rows and columns", table)
        for setting in table.against:
            if setting not in table.shown_keys:
                raise GasserError(f"against names {setting}, which is not among the rows or the columns.")
        if csv_name is not None:
            table.published = _read_published_scores(self.path.parent / csv_name, table.shown_keys)
        return table

    def _parse_plot(self, entry: dict[str, Any]) -> Plot:
        arguments = {key: self._parse_value(key, value) for key, value in entry.items()}
        if "x" not in arguments:
            raise GasserError("x is missing: give the setting along the horizontal axis, such as attack.budget.")
        plot = Plot(**arguments)
        if plot.is_heat_map and (plot.lines or plot.x in MEASUREMENTS):
            raise GasserError("y makes a heat map, which needs a setting as x and has no lines: use panels.")
        if len(plot.score) > 1:
            raise checks.refuse("score", plot.score, "one score for a figure")
        _check_distinct("x, y, lines and panels", plot)
        return plot


def _section(block: dict[str, Any], name: str) -> dict[str, Any]:
    section = block.get(name, {})
    _check_keys(f"report.{name}", section)
    return section


def _check_entry(section: str, name: Any, entry: Any, cls: type[Declaration], taken_names: Iterable[str]) -> None:
    with _error_prefix(f"report.{section}."):
        if checked_file_name(name).lower() in map(str.lower, taken_names):
            raise GasserError(f"{name} is the name of another table or figure: rename one.")
        _check_keys(name, entry, [attribute.name for attribute in fields(cls)])


def _parse_scores(value: Any) -> list[str]:
    scores = _as_list(value)
    if not scores:
        raise checks.refuse("score", value, "at least one score, such as test")
    for score in scores:
        checks.choice("score", score, _SCORES)
    return list(dict.fromkeys(scores))


def _check_distinct(keys: str, declaration: Declaration) -> None:
    for setting in declaration.shown_keys:
        if declaration.shown_keys.count(setting) > 1:
            raise GasserError(f"{keys} name {setting} twice: keep one.")


def _read_published_scores(path: Path, settings: list[str]) -> list[dict[str, str]]:
    columns = [*settings, "mean"]
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.DictReader(file))
        scores = [{name: row[name].strip() for name in columns} for row in rows]
        for score, row in zip(scores, rows, strict=True):
            score["mean"] = str(float(row["mean"]))
            score["deviation"] = str(float(row.get("deviation") or "nan"))
    except (OSError, ValueError, KeyError, AttributeError, csv.Error) as error:
        expected = f"a CSV file beside the experiment's, with the columns {', '.join(columns)} and numbers as means"
        raise checks.refuse("published", path.name, expected) from error
    return scores
