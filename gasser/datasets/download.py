"""Downloads raw files. Each is written atomically, so an interrupted download leaves no partial file."""

import logging
from collections.abc import Mapping
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from filelock import FileLock

from gasser.errors import GasserError
from gasser.support.files import atomic

log = logging.getLogger(__name__)
TIMEOUT_SECONDS = 20


def fetch_missing(folder: Path, urls: Mapping[str, str]) -> None:
    """Downloads the files that `folder` lacks. `urls` maps each file's name to its URL."""

    def missing_names() -> list[str]:
        return [name for name in urls if not (folder / name).is_file()]

    if not missing_names():
        return
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.parent / ".download.lock"):
        for name in missing_names():  # Look again: another process may have downloaded some while this one waited.
            log.info("Downloading %s", urls[name])
            try:
                with urlopen(urls[name], timeout=TIMEOUT_SECONDS) as response:
                    content = response.read()
            except (OSError, HTTPException) as error:
                url_list = "".join(f"\n  {urls[name]}" for name in missing_names())
                raise GasserError(
                    f"Could not download {name} ({error}). Put these files in {folder}, or point "
                    f"data_root at a folder that has them:{url_list}"
                ) from error
            with atomic(folder / name) as scratch:
                scratch.write_bytes(content)
