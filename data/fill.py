"""`make fill`: work out the metrics that are newer than the book's runs and models once, so that loading need not."""

from pathlib import Path

import pandas as pd

import genmetrics
from genmetrics.metrics.catalogue import needing_only
from genmetrics.pretrained.series import read_record
from genmetrics.runs.filling import KEPT

DATA = Path(__file__).parent


def keep(file: Path, table: pd.DataFrame, keys: list[str], stored: list[set[str]]) -> None:
    names = [metric.name for metric in needing_only() if any(metric.name not in one for one in stored)]
    values = table.drop_duplicates(keys).set_index(keys)[names].dropna(how="all").sort_index()
    values.to_csv(file, float_format="%.8g", lineterminator="\n")


for kept in (runs := DATA / KEPT, models := DATA / "pretrained" / KEPT):
    kept.unlink(missing_ok=True)
headings = [set(pd.read_csv(path, nrows=0)) for path in DATA.glob("runs/*.csv.gz")]
keep(runs, genmetrics.load_study(DATA), ["run", "epoch"], headings)
recorded = [set(read_record(path)["metrics"]) for path in DATA.glob("pretrained/models/*.json")]
keep(models, genmetrics.load_pretrained(DATA), ["hub_id", "revision"], recorded)
