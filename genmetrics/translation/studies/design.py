"""A study file, checked and expanded into the settings of its runs."""

import itertools
import math
import re
import reprlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from genmetrics.errors import InputError, unknown
from genmetrics.system.files import read_text
from genmetrics.system.locations import data_folders
from genmetrics.translation.corpora import BUILT_IN, Recipe, own_corpus
from genmetrics.translation.studies.drawing import SEEDS, draw
from genmetrics.translation.text import is_numbered

MOST_RUNS = 100_000


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _with_exponent(value: Any) -> Any:
    """YAML leaves 1e5 and 1.6e5 as text."""
    return float(value) if isinstance(value, str) and re.fullmatch(r"\d+(\.\d*)?[eE]\+?\d+", value) else value


def _optimizer(name: Any) -> str:
    """Our Adam decays weights as AdamW does, so they are one optimiser."""
    return "adam" if (lower := str(name).lower()) == "adamw" else lower


Name = Annotated[str, Field(pattern=r"^[\w-]+$")]
Count = Annotated[int, Field(ge=1), BeforeValidator(_with_exponent)]
Share = Annotated[float, Field(ge=0, lt=1)]
Files = Annotated[list[str], BeforeValidator(_listed), Field(min_length=1, max_length=2)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


class Settings(Strict):
    """One run. The defaults are the protocol of the book's own studies."""

    corpus: Name = "multi30k"
    samples: Count | Literal["all"] = "all"
    lr_factor: Annotated[float, Field(gt=0)] = 0.5
    width: Annotated[int, Field(ge=10, multiple_of=2)] = 64
    depth: Count = 2
    dropout: Share = 0.1
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    epochs: Count = 20
    head_size: Count = 16
    batch_tokens: Count = 1000
    warmup: Count = 400
    label_smoothing: Share = 0.1
    vocabulary: Annotated[Count, Field(ge=10)] = 2000
    precision: Literal["float32", "bfloat16"] = "float32"
    weight_decay: Annotated[float, Field(ge=0)] = 0.0
    init_scale: Annotated[float, Field(gt=0)] = 1.0
    optimizer: Annotated[Literal["adam", "muon"], BeforeValidator(_optimizer)] = "adam"


class Section(Strict):
    @model_validator(mode="before")
    @classmethod
    def _empty_means_absent(cls, content: Any) -> Any:
        if not isinstance(content, dict):
            return content
        return {key: value for key, value in content.items() if value is not None or key not in cls.model_fields}


class OwnCorpus(Section):
    train: Files
    validation: Files | None = None
    test: Files | None = None
    shifted: dict[Name, Files] = {}
    columns: tuple[Count, Count] = (1, 2)


class Draw(Section):
    runs: Count
    seed: int
    settings: dict[str, Any]


class Design(Section):
    grid: dict[str, Any] = {}
    one_at_a_time: dict[str, Any] = {}
    random: Draw | None = None
    spectra: Literal["final", "all"] = "final"


class StudyFile(Section):
    description: str = ""
    corpora: dict[Name, OwnCorpus] = {}
    settings: dict[str, Any] = {}
    designs: Annotated[list[Design], BeforeValidator(_listed), Field(min_length=1)] = [Design()]
    device: str = "cpu"
    keep_weights: Literal["none", "final", "all"] = "none"


@dataclass(frozen=True)
class Study:
    name: str
    path: Path
    file: StudyFile
    runs: dict[Settings, bool]  # in the order of the file; True where every epoch's eigenvalues are stored
    recipes: dict[str, Recipe]


class _Loader(yaml.SafeLoader):
    """YAML lets a repeated key silently replace the first. In a study that would drop runs."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise InputError(f"Line {key.start_mark.line + 1} repeats the key {key.value!r}.")
                seen.add(key.value)
        return super().construct_mapping(node, deep)


# YAML would read `010` as eight and a corpus named `no` as false. Left as text, each takes the type of its field.
for _kind in ("bool", "int", "timestamp"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_kind}", lambda _, node: node.value)

SECTIONS: dict[str | int, type[Section]] = {"corpora": OwnCorpus, "designs": Design, "random": Draw}
Model = TypeVar("Model", bound=BaseModel)


def _validate(model: type[Model], content: Any) -> Model:
    try:
        return model.model_validate(content)
    except ValidationError as failure:
        error = min(failure.errors(), key=lambda error: error["type"] != "extra_forbidden")
        place = error["loc"][:1] if model is Settings else error["loc"]
        if error["type"] == "extra_forbidden":
            owner = model if len(place) == 1 else SECTIONS.get(place[-2], SECTIONS[place[0]])
            raise unknown("setting" if model is Settings else "key", place[-1], owner.model_fields) from None
        where = ".".join(map(str, place)) or "the file"
        if error["type"] == "missing":
            raise InputError(f"{where} is missing.") from None
        wanted = "Input should be keys with values" if error["type"] in ("model_type", "dict_type") else error["msg"]
        raise InputError(f"{where} is {reprlib.repr(error['input'])}: {wanted.replace('Input', 'it', 1)}.") from None


def _drawn(asked: Draw, fixed: Iterable[str]) -> list[dict[str, Any]]:
    """Each run draws its own seed too, unless the file sets one."""
    if asked.runs > MOST_RUNS:
        raise InputError(f"It draws {asked.runs:,} runs, over the limit of {MOST_RUNS:,}.")
    choices = {} if "seed" in fixed else {"seed": [SEEDS]}
    choices |= {name: _listed(values) for name, values in asked.settings.items()}
    if empty := [name for name, values in choices.items() if values in ([], [None])]:
        raise InputError(f"{empty[0]} is empty: it should be a value, a range or a list of those.")
    fractional = {name for name, field in Settings.model_fields.items() if field.annotation is float}
    return [
        {name: draw(name, values, name not in fractional, asked.seed, run) for name, values in choices.items()}
        for run in range(asked.runs)
    ]


def _grids(file: StudyFile, design: Design) -> list[dict[str, list[Any]]]:
    """The values of each setting. `one_at_a_time` adds grids that differ from the first in one setting, and
    `random` makes a grid for each draw."""
    base = design.grid | {name: values for name, values in file.settings.items() if name not in design.grid}
    changes = [{}, *({name: values} for name, values in design.one_at_a_time.items())]
    if design.random:
        if len(changes) > 1:
            raise InputError("A design is either `random` or `one_at_a_time`; make a design for each.")
        changes = _drawn(design.random, base)
    grids = [{name: _listed(values) for name, values in (base | change).items()} for change in changes]
    for grid in grids:
        if empty := [name for name, values in grid.items() if values in ([], [None])]:
            raise InputError(f"{empty[0]} is empty: it should be a value or a list of values.")
    return grids


def _runs(file: StudyFile) -> dict[Settings, bool]:
    """Lists are crossed, the first slowest. A file that declares one corpus and names none means that one."""
    grids = [(grid, design) for design in file.designs for grid in _grids(file, design)]
    if (count := sum(math.prod(map(len, grid.values())) for grid, _ in grids)) > MOST_RUNS:
        raise InputError(f"Its lists multiply to {count:,} runs, over the limit of {MOST_RUNS:,}.")
    unnamed = len(file.corpora) == 1 and not any("corpus" in grid for grid, _ in grids)
    defaults = {"corpus": next(iter(file.corpora))} if unnamed else {}
    runs: dict[Settings, bool] = {}
    for grid, design in grids:
        for point in itertools.product(*grid.values()):
            settings = _validate(Settings, defaults | dict(zip(grid, point, strict=True)))
            if settings.width % settings.head_size:
                raise InputError(f"width {settings.width} is not a multiple of head_size {settings.head_size}.")
            runs[settings] = runs.get(settings, False) or design.spectra == "all"
    if len({settings.precision for settings in runs}) > 1:
        raise InputError("A study has one precision; make a study for each.")
    return runs


def _recipe(name: str, file: StudyFile, folder: Path) -> Recipe:
    if name not in file.corpora:
        if name not in BUILT_IN:
            raise unknown("corpus", name, [*file.corpora, *BUILT_IN])
        return BUILT_IN[name]
    own = file.corpora[name]
    if taken := {"train", "val", "test", "batch", "other", "shifted"} & set(own.shifted):
        raise InputError(f"A shifted set cannot be called {taken.pop()!r}, which names other columns.")
    if own.columns[0] == own.columns[1]:
        raise InputError(f"The source and the target of {name} are both column {own.columns[0]}.")

    def paths(names: list[str]) -> list[Path]:
        found = [folder / Path(name).expanduser() for name in names]
        if missing := [path for path in found if not path.is_file()]:
            raise InputError(f"There is no file {missing[0]} (paths start from the study file's folder).")
        return found

    if "columns" not in own.model_fields_set and len(own.train) == 1 and is_numbered(paths(own.train)[0]):
        raise InputError(f"{own.train[0]} has a column of numbers; say with `columns` where source and target are.")
    splits = {"train": own.train, "val": own.validation, "test": own.test}
    return own_corpus(
        {split: paths(names) for split, names in splits.items() if names},
        {split: paths(names) for split, names in own.shifted.items()},
        own.columns,
    )


def study_file(name: str | Path) -> Path:
    """A name is tried as a path, then among the studies of the enclosing compendium, then of the package."""
    if (path := Path(name).expanduser()).is_file():
        return path
    known = {file.stem: file for folder in reversed(data_folders()) for file in (folder / "studies").glob("*.y*ml")}
    if str(name) not in known:
        raise unknown("study or file", str(name), sorted(known))
    return known[str(name)]


def read_study(name: str | Path) -> Study:
    path = study_file(name)
    text = read_text(path)
    try:
        file = _validate(StudyFile, yaml.load(text, _Loader))
        runs = _runs(file)
        recipes = {name: _recipe(name, file, path.parent) for name in dict.fromkeys(run.corpus for run in runs)}
        if unused := [name for name in file.corpora if name not in recipes]:
            raise InputError(
                f"No run uses the corpus {unused[0]!r}; name it under `corpus` in the settings, or remove it."
            )
    except yaml.YAMLError as error:
        line = f" at line {mark.line + 1}" if (mark := getattr(error, "problem_mark", None)) else ""
        raise InputError(f"{path} is not valid YAML{line}: {getattr(error, 'problem', 'unreadable text')}.") from error
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to be a study file.") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return Study(path.stem, path.resolve(), file, runs, recipes)
