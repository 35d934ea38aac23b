"""What one job was asked to do, as plain values. Imports nothing heavy, so that a skipped job is quick."""

import copy
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import platformdirs
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import MissingMandatoryValue

from gasser import checks
from gasser.config import composing
from gasser.config.keys import group_of, key_of
from gasser.errors import GasserError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    config: dict[str, Any]
    choices: dict[str, str | None]
    overrides: list[str]  # what repeats this job alone
    shortened: bool = False

    @classmethod
    def from_hydra(cls, config: DictConfig) -> "Job":
        hydra = HydraConfig.get()
        choices = {name: value for name, value in hydra.runtime.choices.items() if not name.startswith("hydra/")}
        return cls.of(config, choices, list(hydra.overrides.task))

    @classmethod
    def composed(cls, overrides: list[str], user_folders: Sequence[Path] = ()) -> "Job":
        """Outside a launch."""
        config = composing.composed(overrides, user_folders)
        choices = dict(config.hydra.runtime.choices)
        with open_dict(config):
            del config["hydra"]
        return cls.of(config, choices, overrides)

    @classmethod
    def of(cls, config: DictConfig, choices: dict[str, str | None], lines: list[str]) -> "Job":
        try:
            plain: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
        except MissingMandatoryValue as error:
            raise GasserError(f"{error.full_key} has no default: add {error.full_key}=... to the command.") from error
        # A shipped experiment only sweeps, and its choices are among the overrides already.
        if choices.get("experiment") in composing.options("experiment"):
            lines = [line for line in lines if group_of(line) not in ("experiment", "search")]
            if plain.pop("search", None):
                lines.append(f"tuning={choices['tuning']}")
        job = cls(plain, choices, lines)
        job._check()
        if not job.given("dataset.folds") and (job.given("dataset.train_share") or job.given("dataset.val_share")):
            plain["dataset"] |= {"folds": None} if plain["default_folds"] and "folds" in plain["dataset"] else {}
        if job.given("encoder.hidden") and not job.given("encoder.layers"):
            encoder = plain["encoder"]  # a list of widths says the depth, whatever a preset says
            encoder |= {"layers": None} if isinstance(encoder["hidden"], list) and "layers" in encoder else {}
        return job._capped()

    def _check(self) -> None:
        config = self.config
        checks.whole("seed", config["seed"], 0)
        checks.flag("force", config["force"])
        checks.flag("train", config["train"])
        if config["metric"] is not None and not isinstance(config["metric"], str):
            raise checks.refuse("metric", config["metric"], "a name, such as macro_f1")
        if config["save"] is not None:
            checks.flag("save", config["save"])
        if config["threads"] is not None:
            checks.whole("threads", config["threads"], 1, 4096)
        checks.number("checkpoint_seconds", config["checkpoint_seconds"])
        checks.number("encoder_cache_gb", config["encoder_cache_gb"])
        if not config["train"] and "analysis" not in config:
            raise GasserError("train=false leaves nothing to do: add an analysis, such as analysis=statistics.")

    def _capped(self) -> "Job":
        caps = self.config["schedule"]["caps"].get(self.choices["framework"])
        if not caps or self.given("framework.epochs") or self.config["framework"]["epochs"] <= caps["epochs"]:
            return self
        config = copy.deepcopy(self.config)
        config["framework"] |= {name: cap for name, cap in caps.items() if not self.given(f"framework.{name}")}
        return replace(self, config=config, shortened=True)

    def given(self, key: str) -> bool:
        """Whether the command line sets it."""
        return any(key_of(line) == key for line in self.overrides)

    def each_seed(self) -> list["Job"]:
        if (seeds := self.config["seeds"]) is None:
            return [self]
        lines = [line for line in self.overrides if key_of(line) not in ("seed", "seeds")]
        configs_by_seed = {seed: self.config | {"seed": seed, "seeds": None} for seed in seeds}
        return [
            replace(self, config=each, overrides=[*lines, f"seed={seed}"]) for seed, each in configs_by_seed.items()
        ]

    def component(self, group: str) -> dict[str, Any]:
        """Its `_target_` and arguments, without the keys that it accepts only for a sweep's sake."""
        settings = self.config[group]
        if not isinstance(settings, dict) or not isinstance(settings.get("_target_"), str):
            raise GasserError(f"{group}={self.choices.get(group)} names no class: add a _target_ to its YAML file.")
        left_out = {"_ignored_", "_needs_graph_", *settings.get("_ignored_", ())}
        return {name: value for name, value in settings.items() if name not in left_out}

    @property
    def ignored(self) -> list[str]:
        keys = [f"{group}.{name}" for group in composing.COMPONENTS for name in self.config[group].get("_ignored_", ())]
        return [key for key in keys if self.given(key)]

    @property
    def report(self) -> dict[str, str | None]:
        """How reports call its method, which is none once the command line has swapped one of that method's parts."""
        method = None if self.given("framework") or self.given("augmentation") else self.choices.get("method")
        named = {key: method and value and str(value) for key, value in self.config["report"].items()}
        return {"method": method, "name": named["name"] or method, "control": named["control"]}

    @cached_property
    def data_root(self) -> Path:
        return Path(str(self.config["data_root"] or platformdirs.user_cache_path("gasser"))).expanduser()

    @property
    def presets(self) -> dict[str, str]:
        """Each preset that applied, by its file, with where it came from."""
        return {f"{group}/{self.choices.get(group)}": source for group, source in self.config["presets"].items()}
