"""The folder that holds a model and its tokenizer: the user's own, or a download."""

import json
import re
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from genmetrics.errors import InputError
from genmetrics.system.files import checksum, digest
from genmetrics.weights import hub

HUB_ID = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?(@.+)?")
TOKENIZER_FILE = re.compile(
    r"(tokenizer(_config)?|special_tokens_map|added_tokens|vocab)\.json|(vocab|merges)\.txt|bpe\.codes|[\w.]+\.model"
)


def local_revision(hub_id: str) -> str:
    """What a folder holds now, by content: a copy can keep the sizes and the dates. Empty for a Hub id."""
    folder = Path(hub_id).expanduser()
    if not folder.is_dir():
        return ""
    return digest({path.name: checksum(path) for path in folder.iterdir() if path.is_file()})


def model_type(folder: Path, known: Collection[str]) -> str:
    try:
        kind = json.loads((folder / "config.json").read_bytes())["model_type"]
    except (OSError, ValueError, KeyError) as error:
        raise InputError("it has no config.json that names its architecture.") from error
    if kind not in known:
        raise InputError(f"its architecture is {kind}, and those known are {', '.join(known)}.")
    return kind


def for_each_model(hub_ids: Iterable[str], measure: Callable[[str], None], report: Callable[[str], None]) -> None:
    """One that cannot be measured does not stop the others."""
    failed = []
    for hub_id in dict.fromkeys(hub_ids):
        report(f"Measuring {hub_id}")
        try:
            measure(hub_id)
        except InputError as error:
            failed.append(f"{hub_id}: {str(error).rstrip('.')}")
    if failed:
        raise InputError(f"Could not measure {'; '.join(failed)}.")


def _cached(hub_id: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    repo, _, revision = hub_id.partition("@")
    found = (try_to_load_from_cache(repo, name, revision=revision or None) for name in hub.WEIGHT_FILES)
    return next((Path(path).parent for path in found if isinstance(path, str)), None)


@contextmanager
def fetched(hub_id: str, with_tokenizer: bool, scratch: Path | None = None, progress: bool = True) -> Iterator[Path]:
    """With `scratch`, files go there and not to the user's cache, and are deleted."""
    if (folder := Path(hub_id).expanduser()).is_dir():
        yield folder
        return
    if not HUB_ID.fullmatch(hub_id):
        raise InputError(f"{hub_id} is neither a folder nor a Hub id.")
    with tempfile.TemporaryDirectory(dir=scratch) as temporary:
        cache, repo, found = Path(temporary) if scratch else None, hub_id.partition("@")[0], None
        try:
            found = hub.fetch_model(hub_id, progress, cache)[0].parent
            for name in hub.list_files(repo, found.name) if with_tokenizer else []:
                if TOKENIZER_FILE.fullmatch(name):
                    hub.download(repo, name, revision=found.name, cache_dir=cache)
        except hub.UnavailableError:  # offline, the user's cache may hold the weights and the tokenizer
            found = found or (_cached(hub_id) if scratch else None)
            if found is None:
                raise
        yield found
