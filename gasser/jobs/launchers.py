"""Hands a launch to one of Hydra's launchers. Each of its tasks is a share of the settings that are not stored yet."""

from dataclasses import replace
from functools import partial

from hydra._internal.callbacks import Callbacks
from hydra._internal.core_plugins.basic_launcher import BasicLauncherConf
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.core.utils import env_override
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, OmegaConf

from gasser.config import composing, overrides
from gasser.config.keys import group_of
from gasser.jobs.launch import Launch
from gasser.jobs.running import run_settings, skip_stored
from gasser.support.files import read_json, write_json
from gasser.support.imports import importable

_TASKS = "tasks.json"
# Enough that workers end at about the same time, and few enough that Hydra's overhead for each stays small.
_TASKS_PER_WORKER = 16


def run_on_launcher(launch: Launch, lines: list[str]) -> None:
    """`lines` are the command's overrides."""
    assert launch.max_tasks is not None
    folder = overrides.written(str(launch.folder.resolve()))
    own = [f"hydra.sweep.dir={folder}", "hydra.sweep.subdir=.", "hydra.output_subdir=null"]
    own += composing.search_path(launch.composer.user_folders)
    for_hydra = [line for line in lines if group_of(line) == "hydra"]
    # Hydra composes a config for each task, of which only its own node is used.
    first = launch.overrides_of(0)
    with composing.hydra_loader() as loader:
        config = loader.load_configuration("config", [*own, *for_hydra, *first], RunMode.MULTIRUN)
        with env_override(config.hydra.job.env_set):
            pending = skip_stored(launch)
        if not pending:
            return
        workers = _local_workers(config)
        tasks = min(len(pending), launch.max_tasks)
        if workers:
            tasks = min(tasks, workers * _TASKS_PER_WORKER)
        write_json(launch.folder / _TASKS, shares(pending, tasks))

        task = partial(_run_share, replace(launch, workers=min(workers or 1, tasks)))
        callbacks = Callbacks(config)
        if not launch.sweep:
            config.hydra.launcher = OmegaConf.structured(BasicLauncherConf)  # a single job runs here
        launcher = Plugins.instance().instantiate_launcher(HydraContext(loader, callbacks), task, config)
        callbacks.on_multirun_start(config=config, config_name="config")
        for ended in launcher.launch([first] * tasks, initial_job_idx=0):
            _ = ended.return_value  # raises what the task raised
        callbacks.on_multirun_end(config=config, config_name="config")


def shares(numbers: list[int], tasks: int) -> list[list[int]]:
    """Consecutive slices, since adjacent settings share a graph and often an encoder, and trials need their order."""
    return [numbers[len(numbers) * task // tasks : len(numbers) * (task + 1) // tasks] for task in range(tasks)]


def _local_workers(config: DictConfig) -> int | None:
    """The number of joblib's workers, or None under another launcher."""
    if "n_jobs" not in config.hydra.launcher:
        return None
    from joblib import effective_n_jobs  # slow to import

    return effective_n_jobs(config.hydra.launcher.n_jobs)


def _run_share(launch: Launch, _: DictConfig) -> None:
    with importable(launch.composer.user_folders):
        run_settings(launch, read_json(launch.folder / _TASKS)[HydraConfig.get().job.num])
