"""Outside data: taken from the folder in GENMETRICS_DATA if it is there, else downloaded once and checked."""

import csv
import os
from functools import cache
from pathlib import Path

from genmetrics.errors import InputError
from genmetrics.system.files import checksum


@cache
def registry() -> dict[str, dict[str, str]]:
    """Checksum, address and credit of each file."""
    with Path(__file__).with_suffix(".csv").open(encoding="utf-8", newline="") as file:
        return {row["file"]: row for row in csv.DictReader(file)}


def at_hand(name: str) -> Path | None:
    entry, folder = registry()[name], os.environ.get("GENMETRICS_DATA")
    if not folder or not (local := Path(folder, name)).is_file():
        return None
    if checksum(local) != entry["sha256"]:
        raise InputError(f"{local} does not have the expected checksum; replace it from {entry['url']}.")
    return local


def fetch(name: str) -> Path:
    if local := at_hand(name):
        return local
    entry = registry()[name]

    import pooch

    path = pooch.os_cache("genmetrics") / name
    downloads = pooch.create(
        path.parent, base_url="", registry={path.name: entry["sha256"]}, urls={path.name: entry["url"]}
    )
    try:
        return Path(downloads.fetch(path.name))
    except (OSError, ValueError) as error:
        cause = "its checksum is wrong" if isinstance(error, ValueError) else type(error).__name__
        raise InputError(
            f"Could not download {entry['url']} ({cause}); put a copy at {name} in the folder named by GENMETRICS_DATA."
        ) from error
