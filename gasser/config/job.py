"""What one job was asked to do, as plain values. Imports nothing heavy, so that a skipped job is quick."""

import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import platformdirs
from omegaconf.errors import InterpolationResolutionError

from gasser import checks
from gasser.config import composing, files, nested
from gasser.config.composer import Choices, Composer
from gasser.config.keys import PROBLEM_GROUPS, group_of, key_of
from gasser.config.nested import Config
from gasser.config.overrides import format_value
from gasser.config.tuning import Tuning, apply_presets
from gasser.errors import GasserError

_MAX_THREADS = 4096


@dataclass(frozen=True)
class Job:
    config: dict[str, Any]  # fully resolved
    choices: dict[str, str | None]  # by config group or preset folder: {"encoder": "gcn", "my_presets": "cora/grace"}
    overrides: list[str]  # the command line that would run this job by itself
    shortened: bool = False  # whether schedule=short has capped the epochs
    tuning: Tuning = field(default_factory=Tuning)  # what the tuned presets did to the config
    search_blocks: dict[str, Any] = field(default_factory=dict)  # each component's `search:` block, by its group
    search: dict[str, Any] | None = None  # the top-level `search:` block, if the job is a trial of a search
    file_digests: dict[str, str] = field(default_factory=dict)  # of the user's config files and modules, by path

    @classmethod
    def from_overrides(cls, overrides: list[str], composer: Composer | None = None) -> "Job":
        composer = composer or Composer()
        config, choices, tuning = _compose_with_presets(overrides, composer)
        _check_config(config)
        _drop_conflicting_defaults(config, overrides)

        # The `search:` blocks are not constructor arguments, so they are moved out of the config.
        is_trial = is_search(config)
        search = config.pop("search", None)
        search_blocks = {group: config[group].pop("search", None) for group in composing.COMPONENTS}
        job = cls(
            config,
            choices,
            overrides=_standalone_overrides(overrides, choices, is_trial, composer),
            tuning=tuning,
            search_blocks=search_blocks,
            search=search if is_trial else None,
            file_digests=_user_file_digests(choices, composer),
        )
        return job._with_short_schedule()

    def _with_short_schedule(self) -> "Job":
        """Under `schedule=short`, replaces the epochs and related settings, except those on the command line."""
        settings_by_framework = self.config["schedule"]["caps"]  # such as {"grace": {"epochs": 400, "batch": 4096}}
        short_settings = settings_by_framework.get(self.choices["framework"])
        epochs = self.config["framework"].get("epochs", 0)
        if not short_settings or self.has_override("framework.epochs") or epochs <= short_settings["epochs"]:
            return self
        config = copy.deepcopy(self.config)
        for name, value in short_settings.items():
            if not self.has_override(f"framework.{name}"):
                config["framework"][name] = value
        return replace(self, config=config, shortened=True)

    def has_override(self, *keys: str) -> bool:
        return any(key_of(override) in keys for override in self.overrides)

    def per_seed(self) -> list["Job"]:
        if self.config["seeds"] is None:
            return [self]
        overrides = [override for override in self.overrides if key_of(override) not in ("seed", "seeds")]
        return [
            replace(self, config=self.config | {"seed": seed, "seeds": None}, overrides=[*overrides, f"seed={seed}"])
            for seed in dict.fromkeys(self.config["seeds"])
        ]

    def component(self, group: str) -> dict[str, Any]:
        """The group's `_target_` and constructor arguments.

        Two markers in a YAML file are left out. `_needs_graph_` says whether an analysis loads the graph. `_ignored_`
        lists keys that are accepted but unused, and the listed keys are left out too.
        """
        settings = self.config[group]
        if not isinstance(settings, dict) or not isinstance(settings.get("_target_"), str):
            raise GasserError(f"{group}={self.choices.get(group)} names no class: add a _target_ to its YAML file.")
        excluded = {"_ignored_", "_needs_graph_", *settings.get("_ignored_", ())}
        return {name: value for name, value in settings.items() if name not in excluded}

    @property
    def ignored_keys(self) -> list[str]:
        """The command line's keys that a component accepts but ignores, so that one sweep can mix components."""
        keys = [f"{group}.{name}" for group in composing.COMPONENTS for name in self.config[group].get("_ignored_", ())]
        return [key for key in keys if self.has_override(key)]

    @property
    def problem_overrides(self) -> list[str]:
        """The overrides that define the problem that the job solves: its dataset, attack, task and metric.

        A key that the method's file sets counts as an override too.
        """
        overrides = list(self.overrides)
        for key in self.tuning.keys_set_by_method:
            overrides.append(f"{key}={format_value(nested.select(self.config, key))}")
        ignored_keys = self.ignored_keys
        effective = [override for override in overrides if key_of(override) not in ignored_keys]
        return [override for override in effective if group_of(override) in PROBLEM_GROUPS]

    @property
    def method(self) -> str | None:
        """The method's name, or None if the command line has swapped its framework or its augmentation."""
        return None if self.has_override("framework", "augmentation") else self.choices.get("method")

    def report_value(self, key: str) -> str | None:
        """`report.name`, the method's name in tables, or `report.control`, the baseline that it is compared with."""
        value = self.config["report"][key]
        return str(value) if self.method and value else None

    def counts_as_tuned(self, graph_fingerprint: str) -> bool:
        """Whether the job matches the settings, code and graph that its preset was tuned with."""
        conditions = self.tuning.conditions
        return conditions is not None and conditions.are_met(self.config, self.file_digests.values(), graph_fingerprint)

    @cached_property
    def data_root(self) -> Path:
        return Path(str(self.config["data_root"] or platformdirs.user_cache_path("gasser"))).expanduser()

    @property
    def preset_sources(self) -> dict[str, str]:
        """Where each applied preset's values came from, such as {"preset/cora/cca_ssg": "the authors"}."""
        sources = {}
        for folder, source in self.config["presets"].items():  # such as "preset" and "the authors"
            path_in_folder = self.choices.get(folder)  # such as "cora/cca_ssg"
            sources[f"{folder}/{path_in_folder}"] = source
        return sources


def is_search(config: Config) -> bool:
    return isinstance(config.get("search"), dict) and "trial" in config["search"]


def _compose_with_presets(overrides: list[str], composer: Composer) -> tuple[Config, Choices, Tuning]:
    """Returns the resolved config, the choices with the presets' names among them, and what the presets did."""
    composed = composer.compose(overrides)
    config = composed.config
    choices = {name: option for name, option in composed.choices.items() if not name.startswith("hydra/")}
    _set_report_defaults(config, choices, overrides, composer)
    tuning = apply_presets(config, choices, overrides, composer)
    _resolve(config, choices, overrides, composer)
    return config, choices | tuning.preset_choices, tuning


def _check_config(config: Config) -> None:
    """Checks that no value is missing, and the top-level keys. Each component checks its own keys."""
    for key, value in nested.flattened(config).items():
        if value == nested.MISSING:
            raise GasserError(f"{key} has no default: add {key}=... to the command.")
    checks.whole("seed", config["seed"], least=0)
    if config["seeds"] is not None:
        checks.indexes("seeds", config["seeds"])
    checks.flag("force", config["force"])
    checks.flag("train", config["train"])
    if config["metric"] is not None and not isinstance(config["metric"], str):
        raise checks.refuse("metric", config["metric"], "a name, such as macro_f1")
    if config["save"] is not None:
        checks.flag("save", config["save"])
    if config["threads"] is not None:
        checks.whole("threads", config["threads"], most=_MAX_THREADS)
    checks.number("checkpoint_seconds", config["checkpoint_seconds"])
    checks.number("encoder_cache_gb", config["encoder_cache_gb"])
    if not config["train"] and "analysis" not in config:
        raise GasserError("train=false leaves nothing to do: add an analysis, such as analysis=statistics.")


def _drop_conflicting_defaults(config: Config, overrides: list[str]) -> None:
    """Unsets a default that contradicts the command line."""
    command_keys = set(map(key_of, overrides))
    dataset, encoder = config["dataset"], config["encoder"]

    # A method asks for cross-validation by setting `default_folds`, which is the default of `dataset.folds`.
    # Train and validation shares on the command line replace that cross-validation.
    sets_shares = "dataset.train_share" in command_keys or "dataset.val_share" in command_keys
    has_default_folds = config["default_folds"] and "folds" in dataset and "dataset.folds" not in command_keys
    if sets_shares and has_default_folds:
        dataset["folds"] = None

    # A list of widths gives the depth, and so replaces a preset's number of layers.
    sets_widths = "encoder.hidden" in command_keys and isinstance(encoder.get("hidden"), list)
    has_default_depth = "layers" in encoder and "encoder.layers" not in command_keys
    if sets_widths and has_default_depth:
        encoder["layers"] = None


def _standalone_overrides(overrides: list[str], choices: Choices, is_trial: bool, composer: Composer) -> list[str]:
    """The overrides that run the job by itself: without Hydra's keys, and without a built-in experiment's sweep."""
    overrides = [override for override in overrides if group_of(override) != "hydra"]
    if not composer.is_builtin("experiment", choices.get("experiment")):
        return overrides
    overrides = [override for override in overrides if group_of(override) not in ("experiment", "search")]
    if is_trial:
        # A search's experiment file may have chosen these two groups, so they become overrides.
        for group in ("method", "tuning"):
            if choices.get(group) and group not in map(key_of, overrides):
                overrides.append(f"{group}={choices[group]}")
    return overrides


def _resolve(config: Config, choices: Choices, overrides: list[str], composer: Composer) -> None:
    """Resolves the interpolations. If one in a user's file fails, the error names that file."""
    try:
        composer.resolve(config, overrides)
    except InterpolationResolutionError as error:
        key = str(error.full_key).partition("[")[0]  # without a list index
        for group, option in choices.items():
            for file in composer.lineage(f"{group}/{option}"):
                if not file.is_builtin and key in files.merged_settings([file]):
                    raise GasserError(f"{file.path}: {key}: {str(error).splitlines()[0]}") from error
        raise


def _user_file_digests(choices: Choices, composer: Composer) -> dict[str, str]:
    """Digests of the user's config files, by path."""
    # The experiment's file is left out, so that editing it does not mark finished jobs as out of date.
    names = [f"{group}/{option}" for group, option in choices.items() if group != "experiment"]
    user_files = [file for name in names for file in composer.lineage(name) if not file.is_builtin]
    return {str(file.path.resolve()): file.digest for file in user_files}


def _set_report_defaults(config: Config, choices: Choices, overrides: list[str], composer: Composer) -> None:
    """Stops a method from inheriting its parent method's `report:` block.

    `report.name` defaults to None. `report.control`, the baseline that reports compare it with, defaults to the parent.
    """
    methods = composer.lineage(f"method/{choices.get('method')}")
    if len(methods) < 2:
        return
    child, parent = methods[:2]
    for key, default in (("report.name", None), ("report.control", parent.option)):
        if key not in child.settings and key not in map(key_of, overrides):
            nested.update(config, key, default)
