"""Chooses a job's W&B run id, so that an interrupted job resumes its run and a finished run is never reused."""

import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

from gasser.support.files import read_json, write_json


class RunIds:
    """Keeps wandb-runs.json in the job's folder.

    The file maps the WANDB_RUN_ID that the user set ("" if unset) to the last run, as {"id": ..., "finished": ...}.
    """

    def __init__(self, folder: Path, requested_id: str | None) -> None:
        self._path = folder / "wandb-runs.json"
        self._requested_id = requested_id or ""  # a JSON key cannot be None
        self._runs: dict[str, Any] = {}
        with suppress(OSError, ValueError):
            self._runs = dict(read_json(self._path))

    def choose(self) -> tuple[str, str | None]:
        """Returns the run id, and the `resume` argument of `wandb.init` for it."""
        last = self._runs.get(self._requested_id)
        if last and not last["finished"]:
            return last["id"], "allow"  # resume the interrupted run
        if self._requested_id and not last:
            return self._requested_id, "never"  # the first use of the requested id
        return self.new_id(), None

    def new_id(self) -> str:
        random_id = uuid.uuid4().hex[:12]
        return f"{self._requested_id}-{random_id}" if self._requested_id else random_id

    def save(self, run_id: str, finished: bool) -> None:
        self._runs[self._requested_id] = {"id": run_id, "finished": finished}
        write_json(self._path, self._runs)
