"""The entry point of `python train.py` and `gasser`."""

import argparse
import atexit
import gc
import logging
import re
import signal
import sys
import textwrap
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

import hydra
from hydra._internal.utils import _run_hydra
from hydra.core.utils import env_override
from hydra.errors import HydraException
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

import gasser
from gasser.config import composing
from gasser.config.keys import value_of
from gasser.config.tuning import with_tuned_overrides
from gasser.errors import GasserError
from gasser.jobs.launch import Launch
from gasser.jobs.launchers import run_on_launcher
from gasser.jobs.plan import plan
from gasser.jobs.receipts import read_receipts
from gasser.jobs.running import run_settings
from gasser.jobs.summary import summarise_run, summarise_sweep
from gasser.support.files import describe_error
from gasser.support.imports import importable
from gasser.support.ranks import RANK_DIED, Ranks

_FAILED, _REFUSED, _INTERRUPTED = 1, 2, 130  # exit codes
_HYDRA_ERROR_LINES = 12
_DISPLAY_FLAGS = ("cfg", "hydra_help", "info")  # each prints something instead of running jobs
_INFO_CHOICES = ("all", "config", "defaults", "defaults-tree", "plugins", "searchpath")

_HELP = """\
Trains on a graph, evaluates, and stores the result.

  python train.py                        the built-in graph
  python train.py dataset=cora framework=grace augmentation.band=uniform seed=3
  python train.py dataset=cora task=links encoder=sage
  python train.py dataset=file dataset.path=edges.csv dataset.nodes=nodes.csv
  python train.py -m dataset=cora,citeseer augmentation=random,gasser seed=0,1,2
  python train.py experiment=table2 dataset=cora method=gasser,gca
  python train.py experiment=search dataset=cora,citeseer method=gasser,grace search.trials=20
  gasser-apply JOB edges.csv nodes.csv --out DIR    a stored model on new files
  gasser-report outputs                  tables and figures from stored results

Groups (group=option):
{groups}

Flags:
  -m, --multirun   sweep over comma-separated values
  -cd DIR          add your own options, presets and classes from DIR; may be repeated
  --cfg job        show every key of the command, and run nothing
  --hydra-help     Hydra's other flags
"""


def main() -> None:
    script = Path(sys.argv[0])
    program = ["python", sys.argv[0]] if script.suffix == ".py" else [script.name]
    atexit.register(gc.freeze)  # skips garbage collection at exit, which takes a quarter of a second
    try:
        _, succeeded = run(sys.argv[1:], program)
        sys.exit(0 if succeeded else _FAILED)
    except KeyboardInterrupt:
        print("\nStopped. Run the same command again to go on.", file=sys.stderr)
        sys.exit(_INTERRUPTED)
    except GasserError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(_REFUSED)


def run(argv: Sequence[str], program: list[str]) -> tuple[list[Launch], bool]:
    """Runs a command line. Returns the launches that ran in this process, and whether all their jobs succeeded."""
    arguments = _Arguments().parse_intermixed_args(argv)
    with _readable_errors(), importable(arguments.config_dir):
        commands = _split_by_experiment(arguments.overrides)
        for command in commands[1:]:  # Planning checks the later commands before the first one runs.
            plan(command, arguments.multirun, arguments.config_dir, program)
        outcomes = [_run_command(command, arguments, program) for command in commands]
    return [launch for launch, _ in outcomes if launch], all(succeeded for _, succeeded in outcomes)


def _split_by_experiment(overrides: list[str]) -> list[list[str]]:
    """Splits `experiment=a,b` into one command (a list of overrides) for each, since each defines its own sweep."""
    for override in overrides:
        if re.fullmatch(r"\+*experiment=[\w-]+(,[\w-]+)+", override):
            others = [other for other in overrides if other != override]
            return [[f"experiment={name}", *others] for name in value_of(override).split(",")]
    return [overrides]


def _run_command(command: list[str], arguments: argparse.Namespace, program: list[str]) -> tuple[Launch | None, bool]:
    """Returns the launch, if this process ran one, and whether all its jobs succeeded."""
    if arguments.help:
        print(_help(arguments.config_dir))
        return None, True
    launch, overrides = plan(command, arguments.multirun, arguments.config_dir, program)
    if arguments.version:
        print(f"gasser {gasser.__version__}, with Hydra {hydra.__version__}")
        return None, True
    if _is_display_request(arguments):
        _display(launch, arguments, overrides)
        return None, True
    ranks = Ranks.from_environment()
    if ranks.size > 1:
        if launch.is_sweep or launch.num_seeds > 1:
            raise GasserError("torchrun shares one job among its processes. For a sweep, use hydra/launcher=joblib.")
        signal.signal(signal.SIGTERM, _stopped_by_torchrun)
        if ranks.rank > 0:
            from gasser.jobs.execution import Execution  # imports torch

            logging.disable(logging.WARNING)  # only rank 0 logs
            job = launch.job(launch.overrides_of(0))
            Execution(job, launch).run_as_follower()
            return None, True
    return launch, _run_launch(launch, overrides)


def _is_display_request(arguments: argparse.Namespace) -> bool:
    """Whether a flag such as --cfg asks to see the config. Refuses flags that do not go together."""
    display_flags = [name for name in _DISPLAY_FLAGS if getattr(arguments, name)]
    if len(display_flags) > 1:
        raise GasserError(f"--{' and --'.join(display_flags)} do not go together: give one.")
    if arguments.resolve and not arguments.cfg:
        raise GasserError("--resolve goes with --cfg job: add that, or leave it out.")
    if arguments.package and not display_flags:
        raise GasserError("--package goes with --cfg job: add that, or leave it out.")
    return bool(display_flags)


def _run_launch(launch: Launch, overrides: list[str]) -> bool:
    launch.folder.mkdir(parents=True)
    launch.report.write(launch.folder)
    if not launch.is_sweep:
        _run_jobs(launch, overrides)
        summarise_run(launch)
        return True

    print(launch.search_description or f"This sweep has {launch.size_description}.", flush=True)
    try:
        _run_jobs(launch, overrides)
    except BaseException:
        if read_receipts(launch.folder):
            summarise_sweep(launch)
        raise
    return summarise_sweep(launch)


def _run_jobs(launch: Launch, overrides: list[str]) -> None:
    if launch.uses_launcher:
        run_on_launcher(launch, overrides)
    else:
        run_settings(launch, range(launch.num_settings))


def _stopped_by_torchrun(*_: object) -> NoReturn:
    raise GasserError(RANK_DIED)


def _display(launch: Launch, arguments: argparse.Namespace, overrides: list[str]) -> None:
    """Lets Hydra print what --cfg or --info asks for. Avoids `hydra.main`, whose parser fails on Python 3.14."""
    if arguments.cfg:
        overrides = with_tuned_overrides(overrides, launch.composer)
    overrides = (
        [] if arguments.hydra_help else [*overrides, *composing.search_path_overrides(launch.composer.user_folders)]
    )
    # `_run_hydra` also reads these flags of Hydra's own parser.
    unset = {"config_name": None, "config_path": None, "config_dir": None, "run": False, "shell_completion": False}
    flags = vars(arguments) | unset | {"multirun": False, "overrides": overrides}
    # Without HYDRA_FULL_ERROR, Hydra prints an error and exits instead of raising it.
    with composing.isolated_hydra(), env_override({"HYDRA_FULL_ERROR": "1"}):
        _run_hydra(
            args=argparse.Namespace(**flags),
            args_parser=_Arguments(),
            task_function=lambda config: None,
            config_path=str(composing.CONF),
            config_name="config",
        )


class _Arguments(argparse.ArgumentParser):
    def __init__(self) -> None:
        super().__init__(add_help=False, allow_abbrev=False)
        self.add_argument("overrides", nargs="*")
        self.add_argument("-cd", "--config-dir", type=Path, action="append", default=[])
        for names in (["-h", "--help"], ["-m", "--multirun"], ["--hydra-help"], ["--version"], ["--resolve"]):
            self.add_argument(*names, action="store_true")
        self.add_argument("-c", "--cfg", choices=["job", "hydra", "all"])
        self.add_argument("-p", "--package")
        self.add_argument("-i", "--info", nargs="?", const="all", choices=_INFO_CHOICES)

    def error(self, message: str) -> NoReturn:
        raise GasserError(f"{message}. Settings are written key=value, as in seed=1; --help lists the flags.")


def _help(user_folders: Sequence[Path]) -> str:
    lines = [f"{group}: {', '.join(composing.options(group, user_folders))}" for group in composing.GROUPS]
    wrapped = [textwrap.fill(line, 100, initial_indent="  ", subsequent_indent="      ") for line in lines]
    return _HELP.format(groups="\n".join(wrapped))


@contextmanager
def _readable_errors() -> Iterator[None]:
    try:
        yield
    except (HydraException, OmegaConfBaseException, YAMLError) as error:
        message = str(error).partition("Config search path")[0]  # Hydra appends a long listing of that path
        lines = [line.strip() for line in message.splitlines() if line.strip()]
        raise GasserError(" ".join(lines[:_HYDRA_ERROR_LINES])) from error
    except OSError as error:
        raise GasserError(describe_error(error)) from error
    except Exception as error:
        is_worker_error = isinstance(error, BrokenExecutor) or type(error).__module__.startswith("submitit")
        if not is_worker_error:
            raise
        first_line = str(error).strip().partition("\n")[0] or f"{type(error).__name__}."
        raise GasserError(
            f"A worker was killed or could not start, perhaps for lack of memory or time: "
            f"{first_line} Stored jobs are safe; run the same command again."
        ) from error
