import pandas as pd
import pytest

from genmetrics import InputError, correlate

CLEAN = """model,pl_alpha,e_tpl_beta,size,accuracy
a,3.5,1.25,1200,0.71
b,2.75,1.5,900,0.78
c,4.5,,15000,0.64
d,2.5,1.125,3000,0.80
e,3.25,1.75,2500,0.69
f,2.25,1.0,800,0.83
"""
SAVED = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "empty rows": CLEAN.replace("\n", "\n\n,,,,\n"),
    "title": "Accuracy, by model\naccuracy,,,,\n\n" + CLEAN,
    "letter case and spellings": CLEAN.replace("pl_alpha", "PL_alpha")
    .replace("e_tpl_beta", "TPL_alpha")
    .replace("accuracy", " Accuracy"),
    "a footnote": CLEAN + "All runs use one seed\n",
    "missing marks": CLEAN.replace(",,", ",#N/A,"),
    "thousands": CLEAN.replace("15000", '"15,000"').replace("1200", '"1,200"'),
    "percent": CLEAN.replace(",0.", ",").replace("\n", "%\n").replace("accuracy%", "accuracy"),
    "an index column": "".join(
        f"{number - 1 if number else ''},{line}\n" for number, line in enumerate(CLEAN.splitlines())
    ),
}


@pytest.fixture
def ranked(tmp_path):
    def rank(text, **options):
        (tmp_path / "t.csv").write_bytes(text.encode())
        return correlate(tmp_path / "t.csv", "accuracy", **options)

    return rank


def test_the_clean_table(ranked):
    found = ranked(CLEAN).set_index("metric")
    assert list(found.index) == ["pl_alpha", "e_tpl_beta", "size"]
    assert list(found["n"]) == [6, 5, 6]
    assert found["correlation"]["pl_alpha"] == pytest.approx(1 - 6 * 2 / (6 * 35))
    assert (found["low"] <= found["correlation"]).all() and (found["correlation"] <= found["high"]).all()
    assert (
        ranked(CLEAN, lower_is_better=True, metrics="PL_alpha")["correlation"][0] == -found["correlation"]["pl_alpha"]
    )


@pytest.mark.parametrize("form", SAVED)
def test_tables_as_people_save_them(ranked, form):
    pd.testing.assert_frame_equal(ranked(SAVED[form]), ranked(CLEAN))


def test_parquet_and_data_frames(ranked, tmp_path):
    expected, table = ranked(CLEAN), pd.read_csv(tmp_path / "t.csv")
    table.to_parquet(tmp_path / "t.parquet")
    for source in (table, tmp_path / "t.parquet"):
        pd.testing.assert_frame_equal(correlate(source, "accuracy"), expected)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("x;accuracy\n1,234;1\n2,345;2\n", {}, "'1,234' on line 2.*decimal comma"),
        (CLEAN.replace("2.75", "2.7x"), {}, "'pl_alpha' must hold numbers, but line 3 has '2.7x'"),
        (CLEAN.replace("2.75", "2,75"), {}, "Line 3 .* 6 cells"),
        (CLEAN + "Average,3,1,1,0.7\n", {}, "row of totals"),
        (CLEAN.replace("accuracy", "acuracy"), {}, "did you mean 'acuracy'"),
        (CLEAN.replace("size", "TPL_alpha"), {}, "mean the same"),
        (CLEAN, {"by": "sise"}, "did you mean 'size'"),
        (CLEAN, {"method": "pearson"}, "spearman, kendall"),
        ("x,accuracy\n", {}, "no rows"),
    ],
)
def test_bad_tables(ranked, text, options, message):
    with pytest.raises(InputError, match=message):
        ranked(text, **options)


def test_constants_and_pairs_are_nan_with_their_count():
    table = pd.DataFrame({"g": list("aaaabb"), "x": range(6), "flat": 1, "q": [4, 3, 1, 2, 1, 2]})
    found = correlate(table, "q", by="g")
    assert found["correlation"].tolist() == pytest.approx([0.8, *[float("nan")] * 3], nan_ok=True)
    assert found["n"].tolist() == [4, 4, 2, 2] and all(found["note"][1:])


def test_the_epochs_of_one_run_give_no_interval():
    table = pd.DataFrame({"run": "only", "x": [1, 3, 2, 5, 4, 6], "q": range(6)})
    assert correlate(table, "q")[["low", "high"]].isna().all(axis=None)


def test_published_kendall_values(outside):
    expected = pd.read_csv(outside("ww_trends/osmr_expected.csv"))
    expected = expected[expected["statistic"].str.contains("tau|kendal", case=False)]
    found = correlate(
        outside("ww_trends/osmr_models.csv"), "error", lower_is_better=True, by="dataset,series", method="kendall"
    )
    both = expected.merge(found, on=["dataset", "series", "metric", "n"])
    assert len(both) == len(expected) > 40
    assert list(both["correlation"]) == pytest.approx(list(both["published"]), abs=0.0051)
