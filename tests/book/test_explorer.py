"""The explorer in a browser, at a phone's width."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest

from genmetrics import plots
from genmetrics.runs.format_1 import SETTINGS

HOSTILE = "</script><img src=x onerror=alert(1)>"
MODEL = "Bokeh.documents[0].get_model_by_name('{}')"
PLOT, SHOWN = MODEL.format("plot"), MODEL.format("shown")


@pytest.fixture(scope="module")
def final():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(dict.fromkeys(SETTINGS, 1), range(24)).assign(
        run=[f"run{number}" for number in range(24)],
        samples=np.tile([2000, 500, 12_800], 8),
        corpus=np.repeat(["toy", HOSTILE], 12),
        pl_alpha=rng.uniform(2, 6, 24).round(),
        exp_lambda_median=rng.uniform(100, 200, 24),
        test_bleu=rng.uniform(5, 30, 24),
        test_loss=rng.uniform(2, 3, 24),
    )
    return table.assign(exp_lambda_median=table["exp_lambda_median"].mask(table.index == 5))


@pytest.fixture(scope="module")
def opened(final, tmp_path_factory):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    from playwright.sync_api import sync_playwright

    path = tmp_path_factory.mktemp("explorer") / "page.html"
    path.write_text(plots.explorer_page(final, ["pl_alpha", "exp_lambda_median"], ["test_bleu", "test_loss"]), "utf-8")
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])
        yield browser.new_page(viewport={"width": 360, "height": 800}, offline=True, has_touch=True), path
        browser.close()


@pytest.fixture
def page(opened):
    (page, path), trouble = opened, []
    page.on("pageerror", lambda error: trouble.append(str(error)))
    page.on("requestfailed", lambda request: trouble.append(request.url))
    page.goto(path.as_uri())
    page.get_by_text("24 of 24 runs").wait_for()
    yield page
    assert trouble == [] and page.locator("img").count() == 0


def choose(page, title, value):
    page.get_by_label(re.compile(f"^{title}")).select_option(label=value)


def place(page, row):
    """Where a point is drawn, in the window's pixels."""
    found = page.wait_for_function(
        f"""row => {{
            const view = Bokeh.index.get_one({PLOT}), data = {SHOWN}.data, box = view.el.getBoundingClientRect()
            const x = view.frame.x_scale.compute(data.x[row]), y = view.frame.y_scale.compute(data.y[row])
            return Bokeh.documents[0].is_idle && x > 0 && y > 0 && [box.x + x, box.y + y]
        }}""",
        arg=row,
    )
    return found.json_value()


def test_filters_and_menus_give_the_correlation_of_the_runs_that_remain(page, final):
    def expect(rows, metric, target, sign):
        rows = rows.dropna()
        rho = f"{sign * rows[metric].corr(rows[target], 'spearman'):+.2f}".replace("-", "−")
        page.get_by_text(f"{len(rows)} of 24 runs. Signed correlation: {rho}").wait_for()
        drawn = page.evaluate(f"{SHOWN}.data")
        assert dict(zip(drawn["run"], drawn["x"], strict=True)) == dict(zip(rows["run"], rows[metric], strict=True))

    choose(page, "sample size", "2,000")
    expect(final[final["samples"] == 2000], "pl_alpha", "test_bleu", -1)
    choose(page, "sample size", "all")
    choose(page, "corpus", "toy")
    choose(page, "Metric", "exp_lambda_median")
    choose(page, "Target", "test loss")
    expect(final[final["corpus"] == "toy"], "exp_lambda_median", "test_loss", 1)
    assert list(dict.fromkeys(page.evaluate(f"{SHOWN}.data.group"))) == ["500", "2,000", "12,800"]
    choose(page, "corpus", "all")
    choose(page, "Colour by", "corpus")
    page.get_by_text(f"● {HOSTILE}").wait_for()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_one_setting_can_vary_alone_and_all_runs_come_back(page):
    choose(page, "Vary only", "sample size")
    page.get_by_text("12 of 24 runs").wait_for()
    choose(page, "Vary only", "corpus")
    page.get_by_text("8 of 24 runs").wait_for()
    assert set(page.evaluate(f"{SHOWN}.data.group")) == {"toy", HOSTILE}
    choose(page, "Vary only", "(all runs)")
    page.get_by_text("24 of 24 runs").wait_for()
    page.get_by_text("A smaller pl_alpha is meant to be better.").wait_for()


def test_a_run_shows_its_values_on_hover_and_on_tap(page, final):
    runs = page.evaluate(f"{SHOWN}.data.run")
    for act, number in (
        (page.mouse.move, final["test_bleu"].idxmax()),
        (page.touchscreen.tap, final["test_bleu"].idxmin()),
    ):
        run = final.loc[number]
        act(*place(page, runs.index(run["run"])))
        values = f"pl_alpha {run['pl_alpha']:.4g}, test BLEU {run['test_bleu']:.4g}"
        page.get_by_text(
            f"Run {run['run']}: {values}; corpus {run['corpus']}, sample size {run['samples']:,}"
        ).wait_for()


def test_another_metric_after_a_zoom_shows_all_its_points(page, final):
    span = f"({PLOT}.x_range.end - {PLOT}.x_range.start)"
    place(page, 0)
    whole = page.evaluate(span)
    page.mouse.move(150, 400)
    page.mouse.down()
    page.mouse.move(220, 500, steps=3)
    page.mouse.up()
    page.wait_for_function(f"{span} < {whole / 2}")
    choose(page, "Metric", "exp_lambda_median")
    for axis, name in (("x", "exp_lambda_median"), ("y", "test_bleu")):
        low, high = final[name].agg(["min", "max"])
        page.wait_for_function(f"{PLOT}.{axis}_range.start < {low} && {PLOT}.{axis}_range.end > {high}")
