"""Files of eigenvalues, as `fit` reads them."""

import numpy as np
import pandas as pd
import pytest

from genmetrics import InputError, fit
from genmetrics.tables.values import read_values

VALUES = [1.5, 2.0, 4.25, 1200.5]
SERIES = pd.Series(VALUES, name="eigenvalue")
TEXTS = {
    "a line each": "1.5\n2\n4.25\n1200.5\n",
    "heading and comments": "\ufeff# layer 3\neigenvalue\r\n1.5\r\n\r\n2\r\n4.25e0 # four\r\n1200.5\r\n",
    "a title": "Spectrum of layer 3\n\n1.5\n2\n4.25\n1200.5",
    "a row": "1.5, 2, 4.25, 1200.5",
    "a row without blanks": "1.5,2,4.25,1200.5\n",
    "a row with decimal commas": "1,5; 2; 4,25; 1200,5",
    "as NumPy prints": "[1.5 2.\n 4.25 1200.5]",
    "closing separators": "1.5;\n2;\n4.25;\n1200.5;\n",
    "closing commas": "1.5,\n2,\n4.25,\n1200.5,\n",
    "decimal commas": "1,5\n2\n4,25\n1.200,5\n",
    "thousands": '1.5\n2\n4.25\n"1,200.5"\n',
    "with its index": SERIES.to_csv(),
    "unnamed, with its index": SERIES.rename(None).to_csv(),
    "an index and no heading": SERIES.to_csv(header=False),
    "aligned": SERIES.to_string(),
    "beside other columns": SERIES.to_frame().assign(layer=3, name="q").to_csv(sep=";", decimal=","),
}


@pytest.mark.parametrize("form", TEXTS)
def test_text(tmp_path, form):
    (tmp_path / "x.txt").write_bytes(TEXTS[form].encode())
    assert list(read_values(tmp_path / "x.txt", 9)) == VALUES


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("x.npy", lambda path: np.save(path, VALUES)),
        ("x.xlsx", SERIES.to_excel),
        ("row.xlsx", lambda path: SERIES.to_frame().T.to_excel(path, header=False, index=False)),
        ("x.parquet", SERIES.to_frame().to_parquet),
        ("x.json", lambda path: SERIES.to_json(path, orient="values")),
        ("named.json", lambda path: path.write_text(f'{{"layer": "q", "eigenvalues": {VALUES}}}')),
    ],
)
def test_other_formats(tmp_path, name, save):
    save(tmp_path / name)
    assert fit(tmp_path / name).equals(fit(VALUES))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,5\n2,5\n", "decimal comma"),
        ("1,234\n5,678\n", "decimal commas or thousands"),
        ("1\n2\nthree\n", "line 3 has 'three'"),
        ("9O.5\n2\n3\n", "line 1 has '9O.5'"),
        ("l2.5\n2\n3\n", "line 1 has 'l2.5'"),
        ("1\n#N/A\n3\n", "line 2 has '#N/A'"),
        ("1\nnan\n", "NaN"),
        ("q,k\n1.5,2.5\n3.5,4.5\n", "several columns"),
        (",\n0,\n1,\n2,\n".replace(",\n", ",rank\n", 1), "no eigenvalues"),
        ("layer,eigenvalue\na,1\nb,2\nTotal,3\n", "Total"),
        ("[1. 2. ... 8. 9.]", "entry 3 has '...'"),
        ("[1] 1.5 2.5\n[3] 4.5\n", r"entry 1 has '1\]'"),
        ("", "no eigenvalues"),
        pytest.param("1\n" * 1_100_000, "limit", id="too long"),
    ],
)
def test_bad_text(tmp_path, text, message):
    (tmp_path / "x.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        fit(tmp_path / "x.txt")
