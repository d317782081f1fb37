"""The checkpoints in a run's folder, their steps, and what was logged at those steps."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from genmetrics.tables import logs
from genmetrics.tables.formats import read_file
from genmetrics.tables.names import is_bookkeeping
from genmetrics.tables.numbers import parse_columns
from genmetrics.weights.sources import weight_files

LOGS = ("trainer_state.json", "metrics.csv", "metrics.jsonl", "log.csv", "log.jsonl")
STEP = re.compile(r"(?i)(?:step|iter(?:ation)?|checkpoint|ckpt)s?[=_-]?(\d+)(?!\w)")
LONE_NUMBER = re.compile(r"(?i)(?:(?:model|weights|snapshot)[_-])?(\d+)")
EPOCH = re.compile(r"(?i)epoch[=_-]?(\d+)")
TIMING = re.compile(r".*(runtime|_per_second|preparation_time)|total_flos")


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    step: int
    clock: re.Pattern[str] = logs.STEPS  # what `step` counts
    logged_at: int = 0


def _numbered(path: Path) -> Checkpoint | None:
    name = path.name if path.is_dir() else path.stem
    if found := STEP.search(name.replace("_", "-")) or LONE_NUMBER.fullmatch(name):
        lightning = "step=" in name and path.suffix == ".ckpt"  # it logs a step before it counts it
        return Checkpoint(path, int(found[1]), logs.STEPS, int(found[1]) - 1 if lightning else int(found[1]))
    return Checkpoint(path, int(found[1]), logs.EPOCHS, int(found[1])) if (found := EPOCH.search(name)) else None


def _candidates(run: Path) -> Iterator[Path]:
    """Lightning keeps its files in checkpoints/."""
    for folder in filter(Path.is_dir, (run, run / "checkpoints")):
        yield from weight_files(folder)
        for inner in sorted(folder.iterdir()):
            if inner.is_dir() and not inner.name.startswith((".", "tmp-")) and inner != run / "checkpoints":
                yield from [inner] if _numbered(inner) or weight_files(inner) else []


def find_checkpoints(run: Path) -> tuple[list[Checkpoint], list[str]]:
    """In the order of their steps, and why other weights in the folder are left out."""
    named = {path: _numbered(path) for path in _candidates(run)}
    found = sorted(filter(None, named.values()), key=lambda one: one.step)
    if len({one.clock for one in found}) > 1:  # the two cannot be put in one order
        found = [one for one in found if one.clock is logs.STEPS]
    steps = [one.step for one in found]
    left = [f"{path}: its name gives no step" for path, one in named.items() if one not in found]
    left += [f"{one.path}: another checkpoint has step {one.step} too" for one in found if steps.count(one.step) > 1]
    if not found:
        left.append(f"{run}: it holds no checkpoint that is named by its step, such as checkpoint-500 or step-500.pt")
    return [one for one in found if steps.count(one.step) == 1], left


def log_of(checkpoint: Checkpoint, run: Path) -> Path | None:
    """A Trainer's checkpoint has the log as it stood then."""
    folders = (checkpoint.path, run) if checkpoint.path.is_dir() else (run,)
    return next((folder / name for folder in folders for name in LOGS if (folder / name).is_file()), None)


def read_log(path: Path) -> pd.DataFrame:
    cells = read_file(path, ["step", "global_step", "iter", "iteration", "epoch"])
    table = pd.DataFrame({name: x for name, x in parse_columns(cells).items() if not isinstance(x, str)})
    if path.name == "trainer_state.json":  # its closing entry has means over the whole run
        table = (
            table[table["train_runtime"].isna()].drop(columns="train_loss", errors="ignore")
            if "train_runtime" in table
            else table
        )
        table = table.rename(columns={"loss": "train_loss"})
    return table[[name for name in table if not TIMING.fullmatch(name) and not is_bookkeeping(name)]]


def scores_at(checkpoint: Checkpoint, log: pd.DataFrame) -> dict[str, float]:
    """The last value of each column among the lines of that step."""
    clocks = [name for name in logs.clocks(log) if logs.counts(name, checkpoint.clock)]
    lines = log[log[clocks[0]] == checkpoint.logged_at] if clocks else log[:0]
    return {
        name: float(values.iloc[-1]) for name in lines if name not in clocks and len(values := lines[name].dropna())
    }
