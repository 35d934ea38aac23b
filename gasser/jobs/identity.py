"""A job's id is a digest of all that decides its result: settings, data, code and seed. Imports nothing heavy."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from gasser.config.composing import COMPONENTS
from gasser.config.job import Job
from gasser.errors import GasserError
from gasser.results.store import ANALYSIS, REVISION, JobFolder
from gasser.support.files import digest, file_digest, read_json, write_json
from gasser.support.imports import unload_if_edited
from gasser.support.ranks import Ranks
from gasser.support.sources import source_digest, sources_of

# The name of a job's folder leaves out these default choices.
_DEFAULT_CHOICES = {"encoder": "gcn", "attack": "none", "task": "classify", "probe": "logistic", "batches": "auto"}


@dataclass(frozen=True)
class Identity:
    id: str
    folder: JobFolder
    settings: dict[str, Any]  # the settings that decide the result, apart from the seed
    code: str  # a digest of the source files that the job runs
    series: str  # a digest that is the same for jobs that differ only in their seed
    encoder_key: str = ""  # a digest that is the same for jobs that pretrain the same encoder


class Identities:
    """Computes the ids of a launch's jobs. It reads each source file and each graph's files only once."""

    def __init__(self, output_root: Path) -> None:
        self._output_root = output_root
        self._source_digest = cache(source_digest)
        self._user_module_digests = cache(_user_module_digests)
        self._fingerprints: dict[Path, str] = {}

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        """Pickles without the caches, so that a worker digests the code that it will itself run."""
        return Identities, (self._output_root,)

    def of_job(self, job: Job, graph_fingerprint: str) -> Identity:
        config = job.config
        choices = {group: job.choices[group] for group in COMPONENTS}
        settings = {group: _canonical(job.component(group)) for group in COMPONENTS}
        code = self._source_digest("gasser.run", "gasser.datasets.base", *_targets(settings))
        settings |= {name: config[name] for name in ("metric", "precision", "cuda_graphs")}
        if settings["attack"].get("path") is not None:
            attack_file = Path(str(settings["attack"]["path"])).expanduser()
            if attack_file.is_file():
                settings["attack"]["content"] = file_digest(attack_file)
        num_ranks = Ranks.from_environment().size
        if num_ranks > 1:
            settings["ranks"] = num_ranks  # each rank adds a batch to every step, which changes the result
        series = digest(choices, settings, graph_fingerprint, code, REVISION)
        job_id = digest(series, config["seed"])
        encoder_key = self._encoder_key(settings, config["seed"])
        return Identity(job_id, self._job_folder(job, job_id), settings, code, series, encoder_key)

    def _encoder_key(self, settings: dict[str, Any], seed: int) -> str:
        """The key under which a sweep caches a pretrained encoder.

        It omits the dataset, the task and the attack, since the trainer adds a digest of the graph that they yield.
        """
        method = {group: settings[group] for group in ("augmentation", "framework", "encoder")}
        return digest(method, self._source_digest("gasser.run", *_targets(method)), REVISION, seed)

    def _job_folder(self, job: Job, job_id: str) -> JobFolder:
        groups = ["dataset", "framework", "augmentation"]
        groups += [group for group, default in _DEFAULT_CHOICES.items() if job.choices[group] != default]
        name_parts = [str(job.choices[group]) for group in groups]
        return JobFolder.named(self._output_root, [*name_parts, f"seed{job.config['seed']}"], job_id)

    def of_analysis(self, job: Job, graph_fingerprint: str) -> Identity:
        needs_graph = job.config["analysis"].get("_needs_graph_", True)
        groups = ["analysis", "dataset"] if needs_graph else ["analysis"]
        settings = {group: _canonical(job.component(group)) for group in groups}
        name_parts = [str(job.choices[group]) for group in groups]
        seed = settings["analysis"].pop("seed", None)
        code = self._source_digest(*(component["_target_"] for component in settings.values()))
        series = digest(name_parts, settings, graph_fingerprint if needs_graph else None, code, REVISION)
        job_id = digest(series, seed)
        folder = JobFolder.named(self._output_root, name_parts, job_id, ANALYSIS)
        return Identity(job_id, folder, settings, code, series)

    def user_module_digests(self, job: Job) -> dict[str, str]:
        return self._user_module_digests(*_targets(job.config))

    def graph_record_path(self, job: Job) -> Path:
        """The file that holds a graph's fingerprint and its files' digests, so that a skipped job need not load it."""
        dataset = job.component("dataset")
        key = digest(dataset, self._source_digest(dataset["_target_"]), str(job.data_root), str(Path.cwd()))
        return self._output_root / ".graphs" / f"{key}.json"

    def cached_fingerprint(self, job: Job) -> str | None:
        """The graph's fingerprint, if the graph was loaded before and its files are unchanged. Otherwise None."""
        record_path = self.graph_record_path(job)
        if record_path not in self._fingerprints:
            with suppress(OSError, ValueError):
                stored = read_json(record_path)
                if all(file_digest(Path(path)) == stored_digest for path, stored_digest in stored["files"].items()):
                    self._fingerprints[record_path] = stored["fingerprint"]
        return self._fingerprints.get(record_path)

    def store_fingerprint(self, job: Job, fingerprint: str, digests: dict[str, str]) -> None:
        record_path = self.graph_record_path(job)
        if self._fingerprints.get(record_path) != fingerprint:
            write_json(record_path, {"fingerprint": fingerprint, "files": digests})
            self._fingerprints[record_path] = fingerprint


def _user_module_digests(*targets: str) -> dict[str, str]:
    """Digests the user's modules behind these classes, and unloads edited ones so that they are imported again."""
    for target in targets:
        if target.startswith("__main__."):
            raise GasserError(
                f"{target} is in the running script or notebook, where an edit could not be noticed: move it to a "
                "module, and name that in its _target_."
            )
    plug_ins = [target for target in targets if not target.startswith("gasser.")]
    sources = [source for source in sources_of(*plug_ins) if source.is_user_code]
    unload_if_edited(sources)
    return {str(source.path): source.digest for source in sources}


def _targets(settings: Any) -> list[str]:
    """Every class that the settings name, at any depth. `encoder=pyg` names one under `model`."""
    if not isinstance(settings, dict):
        return []
    targets = [settings[key] for key in ("_target_", "model") if isinstance(settings.get(key), str)]
    for inner in settings.values():
        targets += _targets(inner)
    return targets


def _canonical(value: Any) -> Any:
    """Turns whole floats into ints, so that 1 and 1.0 give one id."""
    if isinstance(value, dict):
        return {str(name): _canonical(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return [_canonical(inner) for inner in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
