"""The corpora that a study can name, each as a recipe: how to read it and what identifies its content."""

import html
import re
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from genmetrics.errors import InputError, choose, require
from genmetrics.system.downloads import fetch, registry
from genmetrics.system.files import checksum
from genmetrics.translation.text import Corpus, Pairs, hold_out, read_aligned, read_lines, split_tabs
from genmetrics.translation.toy import toy_corpus, toy_identities
from genmetrics.weights.hub import download

SHIFTED_PAIRS = 500
WMT14_FILES = [f"de-en/train-0000{shard}-of-00003.parquet" for shard in range(3)] + [
    "de-en/validation-00000-of-00001.parquet",
    "de-en/test-00000-of-00001.parquet",
]


@dataclass(frozen=True)
class Recipe:
    read: Callable[[], Corpus]
    identities: Callable[
        [], list[object]
    ]  # of its content, under which a pool may hold it; the first is for a new pool
    shifted_set: str = ""  # the shifted set that is translated at every epoch
    other_set: str = ""  # the set from another corpus whose loss is taken at every epoch


def _multi30k_split(name: str) -> Pairs:
    return read_aligned(fetch(f"multi30k/{name}.de.gz"), fetch(f"multi30k/{name}.en.gz"))


def _tatoeba_splits() -> list[Pairs]:
    with zipfile.ZipFile(fetch("tatoeba/deu-eng.zip")) as archive:
        lines = archive.read("deu.txt").decode("utf-8-sig").rstrip("\n").split("\n")
    return hold_out(split_tabs(lines, (2, 1), "deu.txt"), 2)


def newstest2014() -> Pairs:
    return read_aligned(fetch("news/newstest2014.deu"), fetch("news/newstest2014.eng"))


def _multi30k() -> Corpus:
    shifted = {
        "flickr2017": _multi30k_split("test_2017_flickr"),
        "flickr2018": _multi30k_split("test_2018_flickr"),
        "mscoco": _multi30k_split("test_2017_mscoco"),
        "tatoeba": _tatoeba_splits()[2].sample(SHIFTED_PAIRS),
        "newstest2014": newstest2014().sample(SHIFTED_PAIRS),
    }
    return Corpus(_multi30k_split("train"), _multi30k_split("val"), _multi30k_split("test_2016_flickr"), shifted)


def _tatoeba() -> Corpus:
    train, val, test = _tatoeba_splits()
    shifted = {
        "multi30k": _multi30k_split("test_2016_flickr").sample(SHIFTED_PAIRS),
        "newstest2014": newstest2014().sample(SHIFTED_PAIRS),
    }
    return Corpus(train, val, test, shifted)


def read_parquet(paths: Sequence[Path]) -> Pairs:
    require("parquet", "Reading WMT14", "pyarrow")
    import pyarrow.parquet

    return Pairs.clean(
        (row["de"] or "", row["en"] or "")
        for path in paths
        for batch in pyarrow.parquet.ParquetFile(path).iter_batches(columns=["translation"])
        for row in batch.column(0).to_pylist()
    )


def read_iwslt(path: Path) -> list[Pairs]:
    """Training pairs, dev2010 and all the tst sets of an IWSLT 2017 archive."""
    with zipfile.ZipFile(path) as archive:

        def sentences(member: str) -> list[str]:
            text = archive.read(member).decode()
            if member.endswith(".xml"):
                return [html.unescape(segment) for segment in re.findall(r"<seg[^>]*>(.*?)</seg>", text, re.DOTALL)]
            return [line for line in text.rstrip("\n").split("\n") if not line.lstrip().startswith("<")]

        def split(pattern: str) -> Pairs:
            members = sorted(archive.namelist())
            german, english = (
                [
                    line
                    for m in members
                    if re.search(rf"{pattern}\.de-en\.{language}(\.xml)?$", m)
                    for line in sentences(m)
                ]
                for language in ("de", "en")
            )
            if len(german) != len(english):
                raise InputError(f"{path} has {len(german)} German and {len(english)} English sentences in one split.")
            return Pairs.clean(zip(german, english, strict=True))

        return [split(r"train\.tags"), split("dev2010"), split(r"tst\d+")]


def _wmt14_files() -> list[Path]:
    return [download("wmt/wmt14", name, repo_type="dataset") for name in WMT14_FILES]


def _iwslt17_file() -> Path:
    return download("IWSLT/iwslt2017", "data/2017-01-trnted/texts/de/en/de-en.zip", repo_type="dataset")


def _wmt14() -> Corpus:
    *train, val, test = _wmt14_files()
    shifted = {"iwslt17": read_iwslt(_iwslt17_file())[2].sample(SHIFTED_PAIRS)}
    return Corpus(read_parquet(train), read_parquet([val]), read_parquet([test]), shifted)


def _iwslt17() -> Corpus:
    train, val, test = read_iwslt(_iwslt17_file())
    return Corpus(train, val, test, {"newstest2014": newstest2014().sample(SHIFTED_PAIRS)})


def _pinned(*folders: str) -> list[str]:
    return [entry["sha256"] for name, entry in sorted(registry().items()) if name.startswith(folders)]


BUILT_IN = {
    "multi30k": Recipe(_multi30k, lambda: [_pinned("multi30k", "tatoeba", "news")], "mscoco", "tatoeba"),
    "tatoeba": Recipe(_tatoeba, lambda: [_pinned("multi30k", "tatoeba", "news")], "multi30k", "multi30k"),
    "wmt14": Recipe(_wmt14, lambda: [[checksum(p) for p in (*_wmt14_files(), _iwslt17_file())]], "iwslt17", "iwslt17"),
    "iwslt17": Recipe(
        _iwslt17, lambda: [[checksum(_iwslt17_file()), *_pinned("news")]], "newstest2014", "newstest2014"
    ),
    "toy": Recipe(toy_corpus, toy_identities, "places", "places"),
}


def load_corpus(name: str) -> Corpus:
    """A built-in corpus: `train`, `val`, `test` and the `shifted` sets, each with the lists `source` and `target`."""
    return BUILT_IN[choose("corpus", name, BUILT_IN)].read()


def own_corpus(splits: dict[str, list[Path]], shifted: dict[str, list[Path]], columns: Sequence[int]) -> Recipe:
    """A user's corpus. Each set is one tab-separated file or two aligned ones; `splits` needs only `train`."""

    def read_set(paths: list[Path]) -> Pairs:
        pairs = read_aligned(*paths) if len(paths) == 2 else split_tabs(read_lines(paths[0]), columns, paths[0])
        if not (pairs := pairs.below_heading()):
            raise InputError(f"{paths[0]} holds no sentence pair.")
        return pairs

    def read() -> Corpus:
        sets = {name: read_set(paths) for name, paths in splits.items()}
        others = {name: read_set(paths) for name, paths in shifted.items()}
        given = sets.pop("train")
        train = given.without([*sets.values(), *others.values()])
        overlap = len(given) - len(train)
        if not train:
            raise InputError(f"Every pair of {splits['train'][0]} is also in a validation, test or shifted set.")
        if missing := [name for name in ("val", "test") if name not in sets]:
            train, *held_out = hold_out(train, len(missing))
            sets |= dict(zip(missing, held_out, strict=True))
        return Corpus(train, sets["val"], sets["test"], others, overlap)

    def identities() -> list[object]:
        return [[list(columns), [[name, *map(checksum, paths)] for name, paths in (splits | shifted).items()]]]

    first = next(iter(shifted), "")
    return Recipe(read, identities, first, first)
