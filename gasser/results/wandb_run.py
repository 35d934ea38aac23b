"""One W&B run, from start to finish. An error in W&B becomes a warning, and never fails the job.

The `resume` argument of `wandb.init` takes three values here. "allow" continues the run of an interrupted job. "never"
makes W&B refuse an id that the user requested if it is taken. None leaves the choice to W&B's own settings.
"""

import itertools
import logging
import os
import shlex
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import yaml

from gasser.results.run_info import RunInfo
from gasser.results.wandb_ids import RunIds
from gasser.support.imports import pause_gc

log = logging.getLogger(__name__)

# The user's own environment variables win over these.
_DEFAULT_VARIABLES = {
    "WANDB_INIT_TIMEOUT": "10",
    "WANDB_FINISH_TIMEOUT": "30",
    "WANDB_FINISH_TIMEOUT_RAISES": "true",
    "WANDB_ERROR_REPORTING": "false",
    "WANDB_SILENT": "true",
    "WANDB_CONSOLE": "off",
    "WANDB_DISABLE_GIT": "true",
}
# These are unset while W&B runs.
_HIDDEN_VARIABLES = (
    # W&B would apply these three to every run of the process, so they are passed to `wandb.init` where they belong.
    "WANDB_RUN_ID",
    "WANDB_SWEEP_ID",
    "WANDB_SWEEP_PARAM_PATH",
    # This would make W&B use the sweep agent's background process. That process keeps the id of a run that failed to
    # start, so the offline fallback could not reuse the id.
    "WANDB_SERVICE",
)


def agent_run_id() -> str | None:
    """The id of the run that W&B's sweep agent started this command for."""
    return os.environ.get("WANDB_RUN_ID") if os.environ.get("WANDB_SWEEP_ID") else None


class WandbRun:
    """Logs one job to W&B.

    Args:
        mode: The mode that the user asked for, such as "online" or "offline". None leaves the choice to W&B.
        user_arguments: The arguments of `wandb.init` that were set as `logger.*` keys.
    """

    def __init__(self, info: RunInfo, mode: str | None, user_arguments: dict[str, Any]) -> None:
        self._info = info
        self._mode = mode
        self._user_arguments = user_arguments
        self._user_variables = {name: value for name, value in _wandb_environment().items() if value}
        # A command's main run logs its only job, or the mean over its seeds. Any other run logs one of several jobs.
        self._is_main_run = info.id_suffix is None
        self._is_agent_run = self._is_main_run and agent_run_id() is not None
        requested_id = self._user_variables.get("WANDB_RUN_ID")
        if requested_id and not self._is_main_run:
            requested_id = f"{requested_id}-{info.id_suffix}"  # the jobs cannot all take the same id
        self._ids = RunIds(info.folder, requested_id)
        self._outage_file = info.launch_folder / "wandb-offline" if info.launch_folder else None
        self._run: Any = None
        self._steps = itertools.count()
        self._is_logging = False

    @contextmanager
    def opened(self) -> Iterator[Self]:
        with self._session():
            try:
                self._start()
            except Exception as error:
                log.warning("W&B could not start (%s), so this job is not logged to it.", _cause(error))
            succeeded = False
            try:
                yield self
                succeeded = True
            finally:
                if self._run is not None:
                    self._finish(succeeded)

    def log_epoch(self, row: dict[str, float]) -> None:
        # A resumed job replays its curve, and W&B drops the steps that the run has already.
        self._send(lambda: self._run.log(row, step=next(self._steps), commit=True))

    def log_summary(self, summary: dict[str, Any]) -> None:
        self._send(lambda: self._run.summary.update(summary))

    def _send(self, call: Callable[[], None]) -> None:
        try:
            if self._is_logging:
                call()
        except Exception as error:
            self._is_logging = False
            log.warning("W&B stopped logging (%s), so its run of this job is incomplete.", _cause(error))

    @contextmanager
    def _session(self) -> Iterator[None]:
        """Sets the WANDB_* variables for one run. W&B reads them once per session, so the session ends with the run."""
        # W&B's service would otherwise write its own logs to the user's home.
        folders = {"WANDB_DIR": self._info.folder, "WANDB_CACHE_DIR": self._info.output_root / ".wandb"}
        folder_variables = {name: str(path.resolve()) for name, path in folders.items()}
        variables = _DEFAULT_VARIABLES | folder_variables | self._user_variables
        if self._mode:
            variables["WANDB_MODE"] = self._mode
        original_variables = _wandb_environment()
        _set_wandb_environment({name: value for name, value in variables.items() if name not in _HIDDEN_VARIABLES})
        try:
            yield
        finally:
            _end_session()
            _set_wandb_environment(original_variables)

    def _start(self) -> None:
        with pause_gc():
            import wandb

        wandb_settings = wandb.setup().settings
        if wandb_settings.mode == "disabled":
            return
        arguments = self._init_arguments(wandb_settings)
        is_resumed = arguments["resume"] == "allow"
        if wandb_settings.mode not in ("offline", "dryrun"):
            self._run = self._try_online(arguments)
        if self._run is None:
            arguments |= {"mode": "offline", "resume": None}
            self._run = wandb.init(**arguments, settings=self._setting_overrides(offline=True))
        self._is_logging = True
        self._save_run_id(finished=False)
        if is_resumed:
            self._delete_earlier_attempts()
        if self._run.offline:
            log.info("W&B is offline. To upload this run: %s", self._sync_command())
        else:
            log.info("W&B: %s", self._run.url)

    def _init_arguments(self, wandb_settings: Any) -> dict[str, Any]:
        run_id, resume = self._ids.choose()
        arguments = {
            "project": wandb_settings.project or "gasser",
            "name": wandb_settings.run_name or self._info.name,
            "group": wandb_settings.run_group or self._info.group,
            "config": self._info.config,
            "id": run_id,
            "resume": resume,
        }
        if self._is_agent_run:
            return arguments | self._agent_arguments(resume)
        if wandb_settings.resume and self._is_main_run:
            # The user has set WANDB_RESUME, which then decides what happens to the run that WANDB_RUN_ID names.
            arguments |= {"id": self._user_variables.get("WANDB_RUN_ID", run_id), "resume": None}
        return arguments | self._user_arguments

    def _agent_arguments(self, resume: str | None) -> dict[str, Any]:
        """The arguments that attach to the run which the sweep agent has created already, in its sweep's project."""
        arguments = dict(self._user_arguments)
        ignored_keys = []
        for name in ("project", "entity"):
            if name in arguments:
                del arguments[name]
                ignored_keys.append(f"logger.{name}")
        if ignored_keys:
            log.warning("The agent's run stays in its sweep's project, despite %s.", " and ".join(ignored_keys))
        parameters_path = self._user_variables.get("WANDB_SWEEP_PARAM_PATH")
        return arguments | {
            "id": self._user_variables["WANDB_RUN_ID"],
            "resume": None if resume == "never" else resume,  # "never" would refuse the run, since it exists
            "config": _with_sweep_parameters(self._info.config, parameters_path),
        }

    def _setting_overrides(self, offline: bool) -> dict[str, Any]:
        overrides: dict[str, Any] = {}
        if self._is_agent_run:
            overrides["sweep_id"] = self._user_variables["WANDB_SWEEP_ID"]
        if offline:
            overrides["x_disable_meta"] = True  # collect no metadata about the machine
        return overrides

    def _try_online(self, arguments: dict[str, Any]) -> Any:
        """Starts an online run. Returns None if the run has to be offline."""
        import wandb

        try:
            if not wandb.login(prompt=False, verify=False):
                user_asked_for_online = self._mode is not None  # an offline mode never gets here
                if user_asked_for_online:
                    log.warning("W&B has no key, so this run stays offline. Run `wandb login` to go online.")
                return None
            if self._outage_file is not None and self._outage_file.exists():
                _warn_offline(self._outage_file.read_text(encoding="utf-8"))
                return None
            return self._init_online(arguments)
        except Exception as error:
            self._record_outage(_cause(error))
            _end_session()  # W&B's background process would otherwise refuse the same id for the offline run
            _warn_offline(_cause(error))
            return None

    def _init_online(self, arguments: dict[str, Any]) -> Any:
        """Starts the run. If its id is taken, writes a new id into `arguments`, so an offline fallback uses it too."""
        import wandb

        try:
            return wandb.init(**arguments, settings=self._setting_overrides(offline=False))
        except wandb.errors.UsageError:
            if arguments["resume"] != "never":
                raise
        log.warning("W&B has that WANDB_RUN_ID already, so this job gets a new run. WANDB_RESUME=allow continues it.")
        arguments.update(id=self._ids.new_id(), resume=None)
        return wandb.init(**arguments, settings=self._setting_overrides(offline=False))

    def _finish(self, succeeded: bool) -> None:
        self._save_run_id(finished=succeeded)  # a failed job resumes its run the next time
        try:
            self._run.finish(exit_code=0 if succeeded else 1)
        except Exception as error:
            if isinstance(error, TimeoutError):
                self._record_outage(_cause(error))
            log.warning("W&B could not finish (%s). To upload the rest: %s", _cause(error), self._sync_command())

    def _delete_earlier_attempts(self) -> None:
        """Deletes this run's earlier offline folders, since syncing one would overwrite the resumed run."""
        folder = Path(self._run.dir).parent
        for earlier in set(folder.parent.glob(f"offline-run-*-{self._run.id}")) - {folder}:
            shutil.rmtree(earlier, ignore_errors=True)

    def _save_run_id(self, finished: bool) -> None:
        with suppress(OSError):  # on a full disk, the job's own writes report the cause
            self._ids.save(self._run.id, finished)

    def _record_outage(self, cause: str) -> None:
        """Writes a file that makes the command's other jobs start offline, without waiting for the server."""
        if self._outage_file is not None:
            with suppress(OSError):
                self._outage_file.write_text(cause, encoding="utf-8")

    def _sync_command(self) -> str:
        online = [] if self._run.offline else ["--include-online"]
        return shlex.join(["wandb", "sync", *online, str(Path(self._run.dir).parent)])


def _warn_offline(cause: str) -> None:
    log.warning(
        "W&B's server failed (%s), so this run stays offline; its log has the command that uploads it. "
        "Set logger.mode=offline to skip the wait, or WANDB_INIT_TIMEOUT to wait longer.",
        cause,
    )


def _with_sweep_parameters(config: dict[str, Any], path: str | None) -> dict[str, Any]:
    """Adds the sweep's parameters to the config.

    A parameter such as `encoder` overwrites the config section of that name, so that section is kept under `settings`.
    """
    stored = yaml.safe_load(Path(path).read_bytes()) if path else {}
    parameters = {name: entry["value"] for name, entry in stored.items() if name != "wandb_version"}
    overwritten_sections = {name: config[name] for name in parameters if isinstance(config.get(name), dict)}
    if overwritten_sections:
        return config | parameters | {"settings": overwritten_sections}
    return config | parameters


def _wandb_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.startswith("WANDB_")}


def _set_wandb_environment(variables: dict[str, str]) -> None:
    for name in _wandb_environment():
        del os.environ[name]
    os.environ.update(variables)


def _end_session() -> None:
    with suppress(Exception, SystemExit):  # W&B raises SystemExit if its service has died
        import wandb

        wandb.run = None  # a run whose service died would stay the current one
        wandb.teardown()


def _cause(error: Exception) -> str:
    """The error on one short line, without W&B's own advice."""
    message = str(error).partition("Consider increasing")[0]
    one_line = " ".join(message.split()).rstrip(".")
    return one_line[:300] or type(error).__name__
