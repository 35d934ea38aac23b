"""Runs a launch on one of Hydra's launchers, such as joblib.

A task here is Hydra's unit of work. Each runs a slice of the unfinished settings.
"""

from dataclasses import replace
from functools import partial
from itertools import pairwise

from hydra._internal.callbacks import Callbacks
from hydra._internal.core_plugins.basic_launcher import BasicLauncherConf
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.core.utils import env_override
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, OmegaConf

from gasser.config import composing
from gasser.config.keys import group_of
from gasser.config.overrides import format_value
from gasser.jobs.launch import Launch
from gasser.jobs.running import run_settings, skip_stored
from gasser.support.files import read_json, write_json
from gasser.support.imports import importable

_TASKS_FILE = "tasks.json"
# Enough that workers end at about the same time, and few enough that Hydra's overhead for each stays small.
_TASKS_PER_WORKER = 16


def run_on_launcher(launch: Launch, command_overrides: list[str]) -> None:
    folder = format_value(str(launch.folder.resolve()))
    hydra_overrides = [f"hydra.sweep.dir={folder}", "hydra.sweep.subdir=.", "hydra.output_subdir=null"]
    hydra_overrides += composing.search_path_overrides(launch.composer.user_folders)
    hydra_overrides += [override for override in command_overrides if group_of(override) == "hydra"]
    # Hydra composes a config for each task, but only its `hydra` node is used, so any setting's overrides will do.
    placeholder_overrides = launch.overrides_of(setting_index=0)
    with composing.hydra_loader() as loader:
        config = loader.load_configuration("config", [*hydra_overrides, *placeholder_overrides], RunMode.MULTIRUN)
        with env_override(config.hydra.job.env_set):
            pending = skip_stored(launch)
        if not pending:
            return
        num_workers = _num_local_workers(config)
        num_tasks = min(len(pending), launch.max_hydra_tasks)
        if num_workers:
            num_tasks = min(num_tasks, num_workers * _TASKS_PER_WORKER)
        # Each task looks up its slice in this file, by its number.
        write_json(launch.folder / _TASKS_FILE, split_evenly(pending, num_tasks))

        busy_workers = min(num_workers or 1, num_tasks)
        task_function = partial(_run_task, replace(launch, num_workers=busy_workers))
        callbacks = Callbacks(config)
        if not launch.is_sweep:
            config.hydra.launcher = OmegaConf.structured(BasicLauncherConf)  # a single job runs in this process
        launcher = Plugins.instance().instantiate_launcher(HydraContext(loader, callbacks), task_function, config)
        callbacks.on_multirun_start(config=config, config_name="config")
        for task_result in launcher.launch([placeholder_overrides] * num_tasks, initial_job_idx=0):
            _ = task_result.return_value  # raises what the task raised
        callbacks.on_multirun_end(config=config, config_name="config")


def split_evenly(setting_indices: list[int], num_tasks: int) -> list[list[int]]:
    """The slices are consecutive, so that a task reuses its cached graph and encoder, and trials stay in order."""
    bounds = [len(setting_indices) * task // num_tasks for task in range(num_tasks + 1)]
    return [setting_indices[start:end] for start, end in pairwise(bounds)]


def _num_local_workers(config: DictConfig) -> int | None:
    """The number of joblib's workers, or None under another launcher."""
    if "n_jobs" not in config.hydra.launcher:
        return None
    from joblib import effective_n_jobs  # slow to import

    return effective_n_jobs(config.hydra.launcher.n_jobs)


def _run_task(launch: Launch, _: DictConfig) -> None:
    with importable(launch.composer.user_folders):
        indices_by_task = read_json(launch.folder / _TASKS_FILE)
        run_settings(launch, indices_by_task[HydraConfig.get().job.num])
