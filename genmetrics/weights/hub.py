"""Files from the Hugging Face Hub: only the weights that we read, and the configuration beside them."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from genmetrics.errors import InputError

# In order of preference. An index stands for the shards that it names.
WEIGHT_FILES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)


class UnavailableError(InputError):
    """The Hub does not give us this repository or file."""


@contextmanager
def _asking(what: str) -> Iterator[None]:
    from huggingface_hub import errors

    try:
        yield
    except (errors.HTTPError, errors.HFValidationError, errors.EntryNotFoundError, ConnectionError) as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        if isinstance(error, errors.HFValidationError):
            cause = "that is not a valid id"
        elif status in (401, 403, 404):
            cause = f"HTTP {status}: unknown, private or gated"
        else:
            cause = "no usable answer"
        raise UnavailableError(f"The Hugging Face Hub did not give {what} ({cause}).") from error


def download(repo: str, name: str, progress: bool = False, **options: Any) -> Path:
    from huggingface_hub import hf_hub_download
    from tqdm import tqdm

    class Bar(tqdm):
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            super().__init__(*args, **kwargs | {"disable": None if progress else True, "leave": False})

    with _asking(f"{name} of {repo}"):
        return Path(str(hf_hub_download(repo, name, tqdm_class=Bar, **options)))


def list_files(repo: str, revision: str | None = None) -> list[str]:
    from huggingface_hub import list_repo_files

    with _asking(f"the model {repo}"):
        return list_repo_files(repo, revision=revision)


def shards(index: Path) -> list[str]:
    try:
        return sorted(set(json.loads(index.read_bytes())["weight_map"].values()))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{index} is not an index of shards: it has no readable 'weight_map'.") from error


def download_model(hub_id: str, progress: bool = False, cache: Path | None = None) -> Path:
    """The weights file (or index) of `owner/name` or `owner/name@revision`. Its folder is named after the commit."""
    from huggingface_hub import is_offline_mode, try_to_load_from_cache

    repo, _, revision = hub_id.partition("@")
    options: dict[str, Any] = {"revision": revision or None, "cache_dir": cache}
    if is_offline_mode():
        with _asking(f"the model {repo}"):
            cached = {name: try_to_load_from_cache(repo, name, **options) for name in WEIGHT_FILES}
        files = [name for name, path in cached.items() if isinstance(path, str)]
    else:
        files = list_files(repo, revision or None)
    name = next((name for name in WEIGHT_FILES if name in files), None)
    if name is None:
        where = "the local cache (HF_HUB_OFFLINE is set)" if is_offline_mode() else "the Hub"
        raise UnavailableError(f"{repo} has no {WEIGHT_FILES[0]} or {WEIGHT_FILES[2]} in {where}.")
    path = download(repo, name, progress, **options)
    options["revision"] = path.parent.name
    for other in (shards(path) if name.endswith(".json") else []) + ["config.json"] * ("config.json" in files):
        download(repo, other, progress, **options)
    return path
