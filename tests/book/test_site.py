"""The built book, opened from its folder in headless Chromium."""

import shutil
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pandas as pd
import pytest

SITE = Path(__file__).parents[2] / "_build/html"
PAGES = sorted([*SITE.glob("notebooks/*.html"), *SITE.glob("book/manual/*.html")])
pytestmark = pytest.mark.skipif(
    not PAGES or not shutil.which("chromium"), reason="needs `make book`, and chromium on the path"
)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )


@pytest.fixture
def page(browser):
    page, trouble = browser.new_page(viewport={"width": 390, "height": 800}, offline=True), []
    page.on("requestfailed", lambda request: trouble.append(request.url))
    page.on("pageerror", lambda error: trouble.append(str(error)))
    yield page
    page.close()
    assert trouble == []


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.stem)
def test_a_page_is_whole_offline_on_a_phone(page, path):
    page.goto(path.as_uri())
    if formulas := page.locator("article .math").count():
        page.evaluate("MathJax.startup.promise")
        assert page.locator("article .math mjx-container > svg").count() == formulas
        assert page.locator("[data-mml-node=merror]").count() == 0
    assert page.eval_on_selector_all(
        "article img", "all => all.every(img => img.naturalWidth > 0 && img.alt.includes(' '))"
    )
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.locator(".stderr, .traceback").count() == 0
    for link in map(urlsplit, set(page.eval_on_selector_all("a[href]", "all => all.map(a => a.href)"))):
        if link.scheme == "file":
            target = Path(unquote(link.path))
            assert target.exists()
            assert not link.fragment or f'id="{unquote(link.fragment)}"' in target.read_text()


def test_the_explorer_follows_its_menus(page):
    page.goto((SITE / "notebooks/explorer.html").as_uri())
    frame = page.frames[1]
    menus = frame.locator("select")
    menus.nth(2).wait_for()
    for number, column in enumerate(["x", "y", "colour"]):
        shown = f"Array.from(Bokeh.documents[0].get_model_by_name('runs').data.{column}).join()"
        before, picture = frame.evaluate(shown), page.locator("iframe").screenshot()
        menus.nth(number).select_option(index=1)
        frame.wait_for_function(f"before => {shown} != before", arg=before)
        assert page.locator("iframe").screenshot() != picture


def test_every_quoted_number_has_one_row():
    results = pd.read_csv(SITE / "results.csv")
    assert results["key"].is_unique and results["key"].str.startswith("verdicts.claim_4").any()
