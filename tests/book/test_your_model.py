import base64
import html
import io
import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import genmetrics
from genmetrics import book, plots

HOSTILE = "=<script>alert(1)</script> $x^$.weight"


def test_the_report_of_a_tuned_a_broken_and_an_unrelated_model(run, rng):
    base = {name: rng.standard_t(3, (40, 20)) for name in (HOSTILE, "h.0.attn.q.weight", "h.1.attn.q.weight")}
    np.savez("base.npz", **base)
    np.savez("tuned.npz", **base | {HOSTILE: base[HOSTILE] * 1.25})
    np.savez("broken.npz", **base | {"h.1.attn.q.weight": np.full((40, 20), np.nan)})
    np.savez("$<script>_$.npz", w=rng.normal(size=(80, 60)))
    shown = run(
        "your_model", models="base.npz,tuned.npz,broken.npz,$<script>_$.npz", xmin="Median", spectra=1, output="out"
    )
    page = Path("out/your_model-report.html").read_text("utf-8")
    assert not re.search(r"<script|<pre|<code|\{glue|Warning", page) and "<script>" not in shown
    assert all(address.startswith("data:") for address in re.findall(r'(?:src|href)="([^"]*)"', page))
    assert page.count("<img") == 3

    findings = html.unescape(page[page.index('class="findings"') : page.index("<h2>")])
    expected = [
        f"{HOSTILE} moved most, by 25%", "Multiplied by 1.25", "Zero or not finite, in broken.npz",
        "no matrix in common", "Looks untrained, in $<script>_$.npz", "differ in size",
        "do not say which model is better",
    ]  # fmt: skip
    assert [text for text in expected if text not in findings] == [] and "vote" not in page
    embedded = re.search(r'download="changes.csv" href="data:text/csv;base64,([^"]*)', page)[1]
    changes = pd.read_csv(io.BytesIO(base64.b64decode(embedded))).set_index(["model", "layer"])["change"]
    assert changes["tuned.npz", f"'{HOSTILE}"] == pytest.approx(0.25)

    record = pd.read_csv("out/your_model-record.csv", index_col="situation")
    runs = genmetrics.load_study("main").query("epoch > 0").groupby("run")
    expected = -np.mean([one["e_tpl_lambda_median"].corr(one["test_bleu"], method="spearman") for _, one in runs])
    assert record["e_tpl_lambda_median"]["epochs"] == pytest.approx(expected) and "not fitted" not in page


def test_the_map_keeps_an_encoder_and_a_decoder_apart():
    names = ["decoder.0.attn.q", "decoder.0.cross_attn.q", "encoder.0.attn.q", "encoder.1.attn.v", "wte"]
    layers = genmetrics.analyze({name: np.eye(12) for name in names}, metrics="stable_rank").layers
    ax = plots.block_map(layers.assign(value=[1, 2, 3, np.nan, 5]), "value")
    assert ax.images[0].get_array().filled(0).tolist() == [[5, 0, 0, 0], [0, 3, 0, 2], [0, 0, 0, 0]]
    assert ax.collections[0].get_offsets().tolist() == [[2, 2]] and ax.get_xlabel() == "block of encoder, then decoder"
    plt.close(ax.figure)


def test_names_of_models():
    assert list(book.named_models("runs/a/model.pt, runs/b/model.pt")) == [str(Path(x, "model.pt")) for x in "ab"]
    assert list(book.named_models(["x/bert-base", "y/bert-base-finetuned-on-something"])) == [
        "bert-base",
        "…-finetuned-on-something",
    ]
