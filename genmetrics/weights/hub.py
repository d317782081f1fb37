"""Files from the Hugging Face Hub, or from its local cache: only the weights that we read, and their settings."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from genmetrics.errors import InputError

# In order of preference. An index stands for the shards that it names.
WEIGHT_FILES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
    "adapter_model.safetensors",
    "adapter_model.bin",
)
ANY_NAME = (".safetensors", ".gguf")  # failing those, a repository's only file of these kinds
SETTINGS = ("config.json", "adapter_config.json")
SHARD = re.compile(r"(.*-)(\d+)(-of-(\d{1,6})\.\w+)")
PROJECTION = re.compile(r"\d+_Dense/(model\.safetensors|pytorch_model\.bin)")  # of a sentence encoder
PATIENCE = 10.0  # seconds to wait for the Hub before a cached model is used


class UnavailableError(InputError):
    """The Hub does not give us this repository or file."""


@contextmanager
def _asking(what: str) -> Iterator[None]:
    from huggingface_hub import errors

    try:
        yield
    except (
        errors.HTTPError,
        errors.HFValidationError,
        errors.EntryNotFoundError,
        errors.FileMetadataError,
        json.JSONDecodeError,
        ConnectionError,
    ) as error:
        # The client reports a refused download as a file that is not in its cache.
        response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
        status = getattr(response, "status_code", None)
        if isinstance(error, errors.HFValidationError):
            cause = "that is not a valid id"
        elif isinstance(error, errors.RevisionNotFoundError):
            cause = "it has no such revision"
        elif status in (401, 403, 404):
            cause = f"HTTP {status}: unknown, private or gated"
        elif status:
            cause = f"HTTP {status}; try again later"
        else:
            cause = "it cannot be reached, or something else answered, such as a proxy"
        raise UnavailableError(f"The Hugging Face Hub did not give {what} ({cause}).") from error


def download(repo: str, name: str, progress: bool = False, **options: Any) -> Path:
    from huggingface_hub import hf_hub_download
    from tqdm import tqdm

    class Bar(tqdm):
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            super().__init__(*args, **kwargs | {"disable": None if progress else True, "leave": False})

    with _asking(f"{name} of {repo}"):
        return Path(str(hf_hub_download(repo, name, tqdm_class=Bar, **options)))


def _cached_files(repo: str, revision: str | None, cache: Path | None) -> list[str]:
    from huggingface_hub import errors, snapshot_download

    try:  # with no file asked for, this only finds the revision's folder
        folder = snapshot_download(repo, revision=revision, cache_dir=cache, local_files_only=True, ignore_patterns="*")
    except errors.LocalEntryNotFoundError:
        return []
    return sorted(file.name for file in Path(folder).iterdir() if file.is_file())


def _listing(repo: str, revision: str | None, cache: Path | None) -> tuple[list[str], bool]:
    """A repository's files, and whether they are only those in the cache."""
    from huggingface_hub import is_offline_mode, list_repo_files, model_info

    with _asking(f"the model {repo}"):
        cached = _cached_files(repo, revision, cache)
    if is_offline_mode():
        if not cached:
            raise UnavailableError(f"{repo} is not in the local cache, and HF_HUB_OFFLINE is set.")
        return cached, True
    if not any(name in WEIGHT_FILES or name.endswith(ANY_NAME) for name in cached):
        with _asking(f"the model {repo}"):
            return list_repo_files(repo, revision=revision), False
    # With the cache to fall back on, ask in the way that has a time limit and does not retry.
    with suppress(UnavailableError), _asking(f"the model {repo}"):
        if files := model_info(repo, revision=revision, timeout=PATIENCE).siblings:
            return [file.rfilename for file in files], False
    return cached, True


def list_files(repo: str, revision: str | None = None, cache: Path | None = None) -> list[str]:
    return _listing(repo, revision, cache)[0]


def shards(index: Path) -> list[str]:
    try:
        names = sorted(set(json.loads(index.read_bytes())["weight_map"].values()))
        if not all(isinstance(name, str) for name in names) or not names:
            raise ValueError(names)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{index} is not an index of shards: it has no readable 'weight_map'.") from error
    return names


def _weights_files(repo: str, files: list[str], cached: bool) -> list[str]:
    if name := next((name for name in WEIGHT_FILES if name in files), None):
        return [name]
    others = sorted(name for name in files if name.endswith(ANY_NAME) and "/" not in name)
    if len({SHARD.sub(r"\1\3", name) for name in others}) > 1:
        raise InputError(f"{repo} holds several files of weights ({', '.join(others)}); download one and name it.")
    if not others:
        where = "the local cache" if cached else "the Hub"
        raise UnavailableError(f"{repo} has no safetensors or GGUF file and no {WEIGHT_FILES[2]} in {where}.")
    return others


def fetch_model(hub_id: str, progress: bool = False, cache: Path | None = None) -> tuple[Path, str]:
    """The weights file (or index) of `owner/name` or `owner/name@revision`, and a note if it may be out of date."""
    from huggingface_hub import is_offline_mode

    repo, _, revision = hub_id.partition("@")
    files, cached = _listing(repo, revision or None, cache)
    options: dict[str, Any] = {"revision": revision or None, "cache_dir": cache, "local_files_only": cached}
    name, *rest = _weights_files(repo, files, cached)
    path = download(repo, name, progress, **options)
    options["revision"] = path.parent.name
    rest += [one for one in files if one in SETTINGS or PROJECTION.fullmatch(one)]
    for other in (shards(path) if name.endswith(".json") else []) + rest:
        if cached and other not in files:
            raise UnavailableError(f"The local cache lacks {other} of {repo}, and the Hub cannot be asked for it.")
        download(repo, other, progress, **options)
    stale = cached and not is_offline_mode()
    return path, f"the Hub did not give {repo}, so this is the cached commit {path.parent.name[:7]}" if stale else ""
